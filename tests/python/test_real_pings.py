"""A real-valued ping as the reference, as a sound card or a sonar plays it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import scipy.io.wavfile
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray
from oracle import assert_exact, compressed
from recording_files import command

import pulsecomp
from pulsecomp import analytic, compress, lfm, measure

Array = NDArray[Any]
SWEEP = lfm(8e3, 20e-3, 48e3, center=12e3)
PING = SWEEP.real


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def echo(gain: complex = 1, delay: float = 1400) -> Array:
    spectrum = np.fft.fft(SWEEP, 4800) * np.exp(-2j * np.pi * np.fft.fftfreq(4800) * delay)
    return np.real(gain * np.fft.ifft(spectrum)).astype(np.float32)


@pytest.mark.parametrize("normalize", ["peak", "none"])
def test_a_real_echo_peaks_as_high_at_any_phase(normalize: Any) -> None:
    height = compress(echo(), PING, normalize=normalize)[1400]
    assert compress(echo(), analytic(PING), normalize=normalize)[1400] == pytest.approx(height)
    y = compress(echo(1j), analytic(PING), normalize=normalize) / height
    assert_allclose(y, 2 * compress(echo(1j), SWEEP), atol=0.005)


def test_padding_cycles_and_designed_filters() -> None:
    x = echo(1j)
    right = compress(x, analytic(PING), window="hamming")
    padded = np.r_[PING, np.full(5000, 1e-4)]
    assert_exact(compress(x, analytic(padded), window="hamming"), right)
    turns = analytic(pulsecomp.phase_cycle(PING, [0, np.pi / 2]))
    assert_exact(compress([x, 1j * x], turns, window="hamming"), [right, right])

    weighted = pulsecomp.spectral_weighting(PING, "hann", 8e3, 48e3, 12e3)
    for designed in (weighted, pulsecomp.Filter(weighted.taps.real, weighted.lead, PING)):
        y = compress(x, analytic(designed))
        assert abs(y).argmax() == 1400 and y[1400] == pytest.approx(1j, abs=0.005)
    with pytest.raises(ValueError, match="this one is complex"):
        analytic(SWEEP)


@pytest.mark.parametrize("window", ["none", "hamming"])
@pytest.mark.parametrize(
    "pulse", [SWEEP, lfm(18e3, 0.1, 48e3, 11e3), lfm(0, 5e-3, 48e3, 12e3), lfm(0, 5e-3, 48e3, 4e3)]
)
def test_the_figures_are_those_of_the_envelope(pulse: Array, window: str) -> None:
    found, right = measure(pulse.real, window), measure(pulse, window, interpolate=True)
    assert found.resolution == pytest.approx(right.resolution, rel=0.02)
    assert found.snr_loss_db == pytest.approx(right.snr_loss_db, abs=0.05)
    assert max(found.peak_sidelobe_db, -40) == pytest.approx(
        max(right.peak_sidelobe_db, -40), abs=0.3
    )
    rows = [pulsecomp.ambiguity(p, [0, 100], 48e3, window)[1] for p in (pulse.real, pulse)]
    assert_allclose(*rows, atol=0.02)


def test_a_mismatched_filter_is_designed_for_the_envelope() -> None:
    designed, right = pulsecomp.mismatched_filter(PING), pulsecomp.mismatched_filter(SWEEP)
    assert_array_equal(pulsecomp.transmitted(designed), PING)
    assert measure(designed).peak_sidelobe_db < -50
    assert measure(designed).snr_loss_db == pytest.approx(measure(right).snr_loss_db, abs=0.05)
    y = compress(echo(1j), designed, normalize="none")
    assert y[1400] == pytest.approx(1j * PING @ PING, rel=0.01)


@pytest.mark.parametrize("per_chip", [1, 4])
def test_a_baseband_pulse_is_rated_as_it_is(per_chip: int) -> None:
    chips = np.random.default_rng(0).choice([-1, 1], (200, 64))
    codes = [
        *(pulsecomp.barker(n) for n in (2, 3, 4, 5, 7, 11, 13)),
        *(pulsecomp.m_sequence(2**m - 1) for m in range(2, 11)),
        *(code for m in range(1, 10) for code in pulsecomp.golay(2**m).taps),
        *(code[: 8 + n % 56] for n, code in enumerate(chips)),
        np.ones(50),
        np.hanning(50),
        np.convolve(np.repeat(pulsecomp.barker(13), 4), np.hanning(7)),
    ]
    for code in codes:
        pulse = np.repeat(code, per_chip)
        right = abs(np.correlate(pulse, pulse, "full")) / np.vdot(pulse, pulse).real
        assert_allclose(pulsecomp.ambiguity(pulse, [0], 1)[1][0, 1:-1], right, atol=1e-5)


@pytest.mark.parametrize(("gain", "delay"), [(0.2j, 1400), (0.2, 1400.3), (-0.1 - 0.1j, 1399.5)])
def test_calibration_finds_the_envelopes_delay_and_the_phase(gain: complex, delay: float) -> None:
    for reference, scale in [(PING, 1), (SWEEP, 0.5)]:
        ((found, factor),) = pulsecomp.calibrate(echo(gain, delay), reference).channels
        assert found == pytest.approx(delay, abs=0.01)
        assert factor == pytest.approx(scale * gain, rel=0.02)


def test_a_short_ping_is_not_drowned_by_its_mirror_image() -> None:
    short = lfm(12e3, 1e-3, 48e3, 12e3)
    for reference in (short, short.real):
        found = pulsecomp.calibrate(np.pad(short.real, 100), reference).channels
        assert found[0][0] == pytest.approx(100, abs=0.01)


@pytest.mark.parametrize("tracks", [[1], [1, 1], [1, 0], [0, 1]])
def test_the_command_takes_the_file_that_was_played(tracks: list[int]) -> None:
    scipy.io.wavfile.write("ping.wav", 48000, np.outer(PING, tracks).astype(np.float32))
    scipy.io.wavfile.write("rx.wav", 48000, x := echo(0.2j))
    assert_array_equal(pulsecomp.read_reference("ping.wav"), PING)

    def run(line: str) -> bytes:
        done = command(*line.split(), "--reference", "ping.wav")
        assert done.returncode == 0, done.stderr
        return bytes(done.stdout)

    run("compress rx.wav -o carrier.npy")
    assert_exact(np.load("carrier.npy"), compressed(x, PING))
    run("compress rx.wav --analytic -o envelope.npy")
    assert np.load("envelope.npy")[1400] == pytest.approx(0.2j, abs=0.001)
    figures = json.loads(run("waveform file --window hamming --json"))
    assert figures["resolution_samples"] == pytest.approx(measure(SWEEP, "hamming")[0], rel=0.01)
    (channel,) = json.loads(run("calibrate rx.wav -o -"))["channels"]
    assert channel["delay_samples"] == pytest.approx(1400, abs=0.01)
    assert channel["phase_degrees"] == pytest.approx(90, abs=1)
