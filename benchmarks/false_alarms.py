"""Counts the whole chain's false alarms on noise and clutter, as a multiple of the default 1e-6.

Each should be from 0.5 to 2. With CuPy the noise is made on the GPU, which is far quicker.
"""

import argparse
import importlib
import importlib.util
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import pulsecomp

SAMPLES, LENGTH, PFA = 1024, 256, 1e-6
BATCH = 1 << 23
# Samples in a resolution cell, pulses, and options. 0 samples is a plain pulse of 32.
CASES: list[tuple[int, int, dict[str, Any]]] = [
    *((oversampling, pulses, {}) for pulses in (1, 64) for oversampling in (1, 2, 4)),
    (4, 1, {"guard": (0, 4), "train": (0, 16)}),
    (2, 1, {"window": "hamming", "channels": 4}),
    (4, 64, {"window": "taylor", "doppler_window": "chebyshev:60"}),
    (1, 64, {"mti": "two_pulse", "doppler_window": "none"}),
    (2, 64, {"mti": "three_pulse", "window": "hann"}),
    (2, 32, {"mti": "two_pulse", "channels": 4}),
    *((4, pulses, {"cfar": method}) for pulses in (1, 64) for method in ("go", "so", "os")),
    *((oversampling, pulses, {}) for oversampling in (16, 64) for pulses in (1, 64)),
    (0, 1, {}),
    (0, 64, {}),
]
REGIONS = {
    "all": (0, SAMPLES),
    "first 64": (0, 64),
    "partial": (SAMPLES - LENGTH, SAMPLES),
    "last 64": (SAMPLES - 64, SAMPLES),
}


def noise(library: Any, random: Any, *shape: int) -> Any:
    return random.standard_normal((*shape, 2), dtype=np.float32).view(library.complex64)[..., 0]


def ground(level_db: float, sway: float = 0) -> Callable[..., None]:
    """A scatterer in each bin, `level_db` over the noise in the map and `sway` rows wide."""

    def add(library: Any, random: Any, x: Any, reference: Any) -> None:
        intervals, pulses, _ = x.shape
        rows = np.arange(-6, 7) * sway * 2 / 3 if sway else np.zeros(1)
        shape = np.exp(-((rows / (sway or 1)) ** 2) / 4)
        tones = np.exp(2j * np.pi * np.outer(np.arange(pulses), rows) / pulses) * shape
        scale = 10 ** (level_db / 20) / np.linalg.norm(shape) / np.sqrt(pulses * len(reference))
        spectra = noise(library, random, intervals, len(rows), 2 * SAMPLES)
        spectra *= library.asarray(np.fft.fft(reference, 2 * SAMPLES))
        echoes = library.fft.ifft(spectra, norm="ortho")[..., :SAMPLES]
        x += library.asarray(scale * tones, np.complex64) @ echoes.astype(np.complex64)

    return add


def offset(library: Any, random: Any, x: Any, reference: Any) -> None:
    x += 3


def lost_samples(library: Any, random: Any, x: Any, reference: Any) -> None:
    x[random.random(x.shape, dtype=np.float32) < 1e-3] = np.nan


# Each with 2 samples in a resolution cell, and 64 pulses.
BACKGROUNDS = {
    "still ground, 3 dB": ground(3),
    "still ground, 50 dB": ground(50),
    "swaying ground, 40 dB": ground(40, sway=1),
    "a DC offset": offset,
    "one sample in 1,000 is NaN": lost_samples,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=float, default=3e8, help="for each case")
    cells = parser.parse_args().cells
    library = importlib.import_module("cupy" if importlib.util.find_spec("cupy") else "numpy")
    random = library.random.default_rng(0)

    print(f"{'samples':>7}{'pulses':>7}", *(f"{name:>9}" for name in REGIONS), " options")
    warnings.simplefilter("ignore", RuntimeWarning)
    jobs = [(*case, "") for case in CASES] + [(2, 64, {}, name) for name in BACKGROUNDS]
    for oversampling, pulses, options, background in jobs:
        reference = pulsecomp.lfm(1 / oversampling, LENGTH, 1) if oversampling else np.ones(32)
        chain = pulsecomp.PulseDoppler(reference, SAMPLES, pulses, 1, 1, group=False, **options)
        channels = options.get("channels", 1)
        batches = max(1, round(cells * channels / BATCH))
        found = []
        for _ in range(batches):
            x = noise(library, random, BATCH // (pulses * SAMPLES), pulses, SAMPLES)
            if background:
                BACKGROUNDS[background](library, random, x, reference)
            found.append(chain(x.reshape(channels, -1, SAMPLES)).targets["range_bin"])
        bins, rows = np.concatenate(found), batches * BATCH / channels / SAMPLES
        ratios = (
            np.sum((bins >= first) & (bins < last)) / (rows * (last - first) * PFA)
            for first, last in REGIONS.values()
        )
        print(
            f"{oversampling:7}{pulses:7}",
            *(f"{ratio:9.2f}" for ratio in ratios),
            "",
            background or options,
        )


if __name__ == "__main__":
    main()
