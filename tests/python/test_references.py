import itertools

import numpy as np
import pytest
from oracle import assert_exact

import pulsecomp

SCIPY_NAMES = {
    "hamming": "hamming",
    "hann": "hann",
    "blackman": "blackman",
    "kaiser": ("kaiser", 6),
    "kaiser:12.5": ("kaiser", 12.5),
    "taylor:4,35": ("taylor", 4, 35),
    "taylor: 9, 50": ("taylor", 9, 50),
    "chebyshev:60": ("chebwin", 60),
    "chebyshev:100": ("chebwin", 100),
}


@pytest.mark.parametrize("name", SCIPY_NAMES)
def test_windows_match_scipy(name):
    signal = pytest.importorskip("scipy.signal")
    for length in (1, 2, 3, 13, 64, 1001, 20_000):
        right = signal.get_window(SCIPY_NAMES[name], length, fftbins=False)
        np.testing.assert_allclose(pulsecomp.window(name, length), right, atol=1e-7)


@pytest.mark.parametrize("bandwidth", [5e6, -5e6])
def test_lfm(bandwidth):
    time = (np.arange(1000) - 499.5) / 1e7
    right = np.exp(1j * np.pi * bandwidth / 1e-4 * time**2)
    assert_exact(pulsecomp.lfm(bandwidth, 1e-4, 1e7), right)


@pytest.mark.parametrize("length", [2, 3, 4, 5, 7, 11, 13])
def test_barker_sidelobes_are_one(length):
    code = pulsecomp.barker(length)
    assert sorted(abs(np.correlate(code, code, "full")))[-2:] == [1, length]
    assert np.array_equal(pulsecomp.barker(length, 3), np.repeat(code, 3))


def test_doppler_bank_shifts_up():
    assert_exact(pulsecomp.doppler_bank([1, 2], [0, 250], 1000), [[1, 2], [1, 2j]])


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: pulsecomp.lfm(1e6, 0, 2e6), "duration"),
        (lambda: pulsecomp.lfm(1e6, 1e3, 2e6), "4194304"),
        (lambda: pulsecomp.lfm(3e6, 1e-4, 2e6), "bandwidth"),
        (lambda: pulsecomp.lfm(1e6, 1e-4, 0), "sample_rate"),
        (lambda: pulsecomp.window("hann", 10**11), "100000000000, but must be from 1 to 4194304"),
        (lambda: pulsecomp.cycle(itertools.repeat(np.ones(2**22))), "references is 17"),
        (lambda: pulsecomp.ambiguity(np.ones(2**17), np.zeros(2**24), 1), "needs \\d+ MiB"),
        (lambda: pulsecomp.barker(6), "no Barker code of length 6"),
        (lambda: pulsecomp.doppler_bank([1], [], 1), "frequencies"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_sweep_off_zero_matches_a_sound_cards_ping():
    t = np.arange(480) / 48e3
    ping = np.pad(np.cos(2 * np.pi * (8e3 * t + 4e5 * t * t)), (700, 820))
    y = abs(pulsecomp.compress(ping, pulsecomp.lfm(8e3, 10e-3, 48e3, center=12e3)))
    assert (y.argmax(), y.max()) == pytest.approx((700, 0.5), abs=0.01)


@pytest.mark.parametrize("center", [21e3, -21e3, 2.4e9, np.nan])
def test_a_sweep_must_lie_within_the_sampled_band(center):
    with pytest.raises(ValueError, match="not the radio's carrier"):
        pulsecomp.lfm(8e3, 10e-3, 48e3, center)
