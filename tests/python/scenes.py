"""Scenes for the detector, from a model that shares no code with the product's simulator."""

import numpy as np
from scipy import signal


class Scene:
    """Pulses at one sample a second. Levels are dB over unit noise, after ideal integration."""

    def __init__(self, pulse, pulses, samples, noise=1, seed=0, pri=None):
        self.pulse, self.pri = np.atleast_2d(pulse), pri or samples
        self.rng = np.random.default_rng(seed)
        self.x = noise * self.white(pulses, samples)
        self.gain = np.sqrt(pulses * np.sum(abs(self.pulse[0]) ** 2))

    def white(self, *shape):
        return self.rng.standard_normal((*shape, 2)).view(complex)[..., 0] / np.sqrt(2)

    def echo(self, start, row, level_db):
        """Add an echo `row` rows from zero Doppler, through a band-limited receiver."""
        pulses, samples = self.x.shape
        size = 2 * (samples + self.pulse.shape[1])
        turn = np.exp(-2j * np.pi * np.fft.fftfreq(size) * start)
        delayed = np.fft.ifft(np.fft.fft(self.pulse, size) * turn)[:, :samples]
        time = np.add.outer(np.arange(pulses), np.arange(samples) / self.pri)
        phase = np.exp(2j * np.pi * (row / pulses * time + self.rng.random()))
        self.x += (
            10 ** (level_db / 20) / self.gain * delayed[np.arange(pulses) % len(delayed)] * phase
        )
        return self

    def ground(self, level_db, sway=0.0, profile=1.0):
        """Add a scatterer in every bin, each with a Gaussian spectrum of `sway` rows."""
        pulses, samples = self.x.shape
        length = self.pulse.shape[1]
        scatterers = self.white(1, samples + length)
        if sway:
            rows = np.fft.fftfreq(4 * pulses) * pulses
            shape = np.exp(-((rows / sway) ** 2) / 4)
            spectra = self.white(4 * pulses, samples + length) * shape[:, None]
            scatterers = np.fft.fft(spectra, axis=0)[:pulses] / np.linalg.norm(shape)
        scatterers = scatterers * np.pad(np.broadcast_to(profile, samples), (length, 0), "edge")
        echoes = signal.fftconvolve(scatterers, self.pulse[:1], axes=1)
        self.x += 10 ** (level_db / 20) / self.gain * echoes[:, length : length + samples]
        return self


def near(found, start, row, pulses, bins=1.0, rows=1.0):
    """Which of these detections lie at an echo."""
    away = (found["doppler_bin"] - pulses // 2 - row + pulses / 2) % pulses - pulses / 2
    return (abs(found["range_bin"] - start) <= bins) & (abs(away) <= rows)
