"""Waveforms, designed filters and their figures of merit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import BOUND, assert_exact, correlate, error, noise

import pulsecomp as pc


def whole_response(pulse, taps, lead=0):
    """The output at every lag, and the index of the echo's first sample."""
    return np.correlate(pulse.astype(complex), taps.astype(complex), "full"), len(taps) - 1 - lead


def periodic_sidelobes(code):
    return np.fft.ifft(abs(np.fft.fft(code.astype(complex))) ** 2)[1:]


def echo_of(pulse, start, samples):
    x = np.zeros(samples, np.complex64)
    x[start : start + len(pulse)] = pulse
    return x


@pytest.mark.parametrize("m", [2, 4, 6, 10])
def test_square_codes_follow_their_definitions(m):
    j, i = np.divmod(np.arange(m * m), m)
    j, i = j + 1, i + 1
    assert_exact(pc.frank(m * m), np.exp(2j * np.pi * (i - 1) * (j - 1) / m))
    p1 = -np.pi / m * (m - (2 * j - 1)) * ((j - 1) * m + (i - 1))
    assert_exact(pc.p1(m * m), np.exp(1j * p1))
    p2 = (np.pi / 2 * (m - 1) / m - np.pi / m * (i - 1)) * (m + 1 - 2 * j)
    assert_exact(pc.p2(m * m), np.exp(1j * p2))


@given(st.integers(2, 3000), st.integers(1, 4))
def test_quadratic_codes_follow_their_definitions(length, per_chip):
    n = np.repeat(np.arange(length), per_chip)
    assert_exact(pc.p3(length, per_chip), np.exp(1j * np.pi * n**2 / length))
    assert_exact(pc.p4(length, per_chip), np.exp(1j * np.pi * (n**2 / length - n)))
    root = length - 1
    phase = -np.pi * root * n * (n + length % 2) / length
    assert_exact(pc.zadoff_chu(length, root, per_chip), np.exp(1j * phase))


@pytest.mark.parametrize(
    ("make", "arguments"),
    [(pc.frank, [81]), (pc.p1, [81]), (pc.p4, [77]), (pc.zadoff_chu, [2**20, 2**20 - 3])],
)
def test_perfect_codes_have_no_periodic_sidelobes(make, arguments):
    code = make(*arguments)
    assert abs(periodic_sidelobes(code)).max() < 1e-6 * len(code)


@pytest.mark.parametrize("degree", range(2, 23))
def test_m_sequences_are_maximal(degree):
    bits = (pc.m_sequence(2**degree - 1).real < 0).astype(np.uint32)
    ring = np.concatenate([bits, bits[:degree]])
    states = sum(ring[shift : shift + len(bits)] << shift for shift in range(degree))
    assert (np.bincount(states, minlength=2**degree)[1:] == 1).all()


def test_m_sequence_sidelobes_are_minus_one():
    np.testing.assert_allclose(periodic_sidelobes(pc.m_sequence(1023)), -1, atol=1e-9)


@pytest.mark.parametrize(("bandwidth", "duration"), [(4e5, 1e-3), (-1e6, 100.4e-6), (1e5, 1e-6)])
def test_nlfm_with_a_flat_spectrum_is_lfm(bandwidth, duration):
    assert_exact(pc.nlfm(bandwidth, duration, 1e6, "none"), pc.lfm(bandwidth, duration, 1e6))


@pytest.mark.parametrize("shape", ["taylor:5,40", "hann", "blackman", [0, 1, 3, 1, 0]])
def test_nlfm_is_a_symmetric_unit_sweep(shape):
    pulse = pc.nlfm(4e5, 1e-3, 1e6, shape)
    frequency = np.angle(pulse[1:] * pulse[:-1].conj()) / (2 * np.pi) * 1e6
    assert_exact(abs(pulse), np.ones(1000))
    assert_exact(pulse, pulse[::-1])
    assert (np.diff(frequency) > 0).all()
    assert abs(frequency).max() < 2e5


LFM = pc.lfm(10e6, 100e-6, 20e6)  # a time-bandwidth product of 1,000


def test_textbook_lfm():
    quality = pc.measure(LFM)
    assert quality.peak_sidelobe_db == pytest.approx(-13.3, abs=0.06)
    assert quality.integrated_sidelobe_db == pytest.approx(-9.7, abs=0.1)
    assert quality.resolution == pytest.approx(0.886 * 2, abs=0.01)
    assert quality.snr_loss_db == pytest.approx(0, abs=1e-9)


def test_textbook_hamming_in_time_and_over_the_band():
    for quality in (
        pc.measure(LFM, "hamming"),
        pc.measure(pc.spectral_weighting(LFM, "hamming", 10e6, 20e6)),
    ):
        assert -43 < quality.peak_sidelobe_db < -42
        assert quality.snr_loss_db == pytest.approx(1.34, abs=0.02)
        assert quality.resolution == pytest.approx(1.30 * 2, abs=0.03)


@pytest.mark.parametrize("per_chip", [1, 2, 5])
def test_textbook_barker(per_chip):
    code = pc.barker(13, per_chip)
    assert pc.measure(code).peak_sidelobe_db == pytest.approx(-22.28, abs=0.01)
    mismatched = pc.measure(pc.mismatched_filter(code))
    assert mismatched.peak_sidelobe_db < -40
    assert mismatched.snr_loss_db < 0.25


@pytest.mark.parametrize("length", [2, 3, 4, 5, 7, 11, 13])
def test_barker_sidelobes_are_one_chip_high(length):
    quality = pc.measure(pc.barker(length))
    assert quality.peak_sidelobe_db == pytest.approx(-20 * np.log10(length), abs=1e-4)
    merit = length**2 / (2 * (length // 2))
    assert quality.integrated_sidelobe_db == pytest.approx(-10 * np.log10(merit), abs=1e-4)


def test_nlfm_has_low_sidelobes_without_loss():
    quality = pc.measure(pc.nlfm(10e6, 100e-6, 20e6))
    assert quality.peak_sidelobe_db < -38
    assert quality.snr_loss_db == pytest.approx(0, abs=1e-9)


def test_a_window_on_a_code_widens_the_main_lobe():
    assert pc.measure(pc.p4(1000), "hamming").peak_sidelobe_db < -40


@pytest.mark.parametrize("length", [1, 2, 64, 1024])
def test_golay_sidelobes_cancel(length, backend):
    pair = pc.golay(length)
    assert pc.measure(pair).peak_sidelobe_db == -200
    x = np.stack([echo_of(pulse, 1100, 2500) for pulse in pc.transmitted(pair)] * 2)
    y = pc.compress(x, pair, presum=2, **backend)
    assert_exact(y, np.stack([echo_of([1], 1100, 2500)] * 2))


def test_each_pulse_meets_its_own_reference(backend):
    references = [pc.lfm(4e5, 1e-4, 1e6), pc.lfm(-4e5, 1e-4, 1e6), pc.barker(13)]
    x = noise((7, 300))
    right = [correlate(x[n], references[n % 3]) for n in range(7)]
    y = pc.compress(x, pc.cycle(references), normalize="none", **backend)
    assert error(y, np.array(right)) < BOUND


def test_a_phase_cycle_is_undone(backend):
    code, phases = pc.barker(13), [0, 1, -2.5]
    x = np.stack([echo_of(code * np.exp(1j * phase), 9, 40) for phase in phases * 2])
    assert_exact(pc.compress(x, pc.phase_cycle(code, phases), **backend)[:, 9], np.ones(6))


def test_a_phase_cycle_is_designed_and_rated_as_its_rows_would_be():
    code, phases = pc.barker(13), np.array([0, 1, -2.5, 3, 0.5])
    compact = pc.mismatched_filter(pc.phase_cycle(code, phases))
    rows = pc.mismatched_filter(pc.cycle(np.outer(np.exp(1j * phases), code)))
    assert (compact.cycle, compact.lead) == (5, rows.lead)
    np.testing.assert_allclose(compact.taps, rows.taps, atol=1e-5)
    np.testing.assert_allclose(compact.waveform, rows.waveform, atol=1e-6)
    assert pc.measure(compact) == pytest.approx(pc.measure(rows), abs=0.01)
    shifts = [0, 70, -330, 1000, 2500]
    ours, right = (pc.ambiguity(each, shifts, 1e6, pri=1e-3)[1] for each in (compact, rows))
    np.testing.assert_allclose(ours, right, atol=1e-5)


@given(st.integers(2, 24), st.integers(0, 40), st.sampled_from([1e-3, 0.1]), st.integers(1, 3))
def test_mismatched_filter_is_the_least_squares_solution(chips, more, regularization, per_chip):
    phases = np.repeat(np.random.default_rng(more).random(chips), per_chip)
    pulse = np.exp(2j * np.pi * phases).astype(np.complex64)
    length = len(pulse) + more
    designed = pc.mismatched_filter(pulse, length, per_chip - 1, regularization)

    lags = np.stack([whole_response(pulse, unit)[0] for unit in np.eye(length)], axis=1)
    peak = length - 1 - designed.lead
    triangle = np.maximum(1 - abs(np.arange(len(lags)) - peak) / per_chip, 0)
    rows = np.vstack([lags, np.sqrt(regularization * len(pulse)) * np.eye(length)])
    weights = np.linalg.lstsq(rows, np.pad(triangle, (0, length)), rcond=None)[0]
    assert error(designed.taps, np.conj(weights * len(pulse) / (lags[peak] @ weights))) < 1e-4


def test_a_mismatched_filter_beats_a_window_on_a_short_sweep():
    sweep = pc.lfm(10e6, 5e-6, 20e6)
    assert pc.measure(sweep, "hamming").peak_sidelobe_db > -37
    assert pc.measure(pc.mismatched_filter(sweep)).peak_sidelobe_db < -50


OFF_CENTRE = pc.lfm(2e5, 5e-4, 1e6) * np.exp(2j * np.pi * 0.3 * np.arange(500))
DESIGNS = {
    "barker": lambda: pc.mismatched_filter(pc.barker(13)),
    "barker, even length": lambda: pc.mismatched_filter(pc.barker(13, 3), 100),
    "frank": lambda: pc.mismatched_filter(pc.frank(64)),
    "m-sequence": lambda: pc.mismatched_filter(pc.m_sequence(63, 2)),
    "sweep": lambda: pc.mismatched_filter(pc.lfm(1e5, 3e-4, 1e6)),
    "sweep off centre": lambda: pc.mismatched_filter(OFF_CENTRE),
    "weighted": lambda: pc.spectral_weighting(pc.lfm(8e5, 2e-4, 1e6), "taylor", 8e5, 1e6),
    "off centre": lambda: pc.spectral_weighting(OFF_CENTRE, [0, 1, 1, 0], 2e5, 1e6, center=3e5),
}


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("start", [0, 700])
def test_designed_filters_peak_on_the_first_sample(name, start, backend):
    designed = DESIGNS[name]()
    pulse = pc.transmitted(designed)
    y = pc.compress(echo_of(pulse, start, 2000), designed, **backend)
    assert abs(y).argmax() == start
    assert y[start] == pytest.approx(1, abs=BOUND)
    assert pc.measure(designed).peak_sidelobe_db < pc.measure(pulse).peak_sidelobe_db - 3


def test_filters_are_designed_for_each_pulse_of_a_cycle():
    pulses = [pc.barker(13), pc.p4(13)]
    designed = pc.mismatched_filter(pc.cycle(pulses))
    assert designed.cycle == 2
    assert_exact(designed.taps, np.stack([pc.mismatched_filter(pulse).taps for pulse in pulses]))


def test_ambiguity_is_the_response_to_a_shifted_echo():
    designed = pc.mismatched_filter(pc.p4(20))
    shifts = [-3e4, 0, 1e4]
    delays, rows = pc.ambiguity(designed, shifts, 1e6)
    for shift, row in zip(shifts, rows, strict=True):
        echo = pc.p4(20) * np.exp(2j * np.pi * shift / 1e6 * np.arange(20))
        y, peak = whole_response(echo, designed.taps, designed.lead)
        assert_exact(row, np.pad(abs(y) / 20, 1))
        assert delays[peak + 1] == 0


def test_doppler_between_pulses_undoes_a_golay_pair():
    delays, rows = pc.ambiguity(pc.golay(16), [0, 500], 1e6, pri=1e-3)  # half a turn a pulse
    np.testing.assert_allclose(rows[:, delays == 0].ravel(), [1, 0], atol=1e-6)
    assert rows[1].max() > 0.2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pc.frank(15), "square, such as 16"),
        (lambda: pc.p2(25), "even square, such as 36"),
        (lambda: pc.p4(0), "length is 0"),
        (lambda: pc.p4(2**40), "length is"),
        (lambda: pc.p3(2**20, 2**20), "samples_per_chip"),
        (lambda: pc.zadoff_chu(12, 3), "root is 3"),
        (lambda: pc.m_sequence(128), "such as 255"),
        (lambda: pc.golay(12), "such as 16"),
        (lambda: pc.nlfm(1e5, 1e-3, 1e6, [1, -1, 1]), "negative"),
        (lambda: pc.nlfm(1e5, 1e-3, 1e6, []), "length is 0"),
        (lambda: pc.cycle([]), "number of references"),
        (lambda: pc.cycle([[1], []]), "reference 1 is all zero"),
        (lambda: pc.phase_cycle([1], [np.nan]), "finite"),
        (lambda: pc.phase_cycle([1], [1j]), "radians"),
        (lambda: pc.mismatched_filter(pc.barker(13), 12), "length is 12"),
        (lambda: pc.mismatched_filter(pc.barker(13), mainlobe=13), "mainlobe is 13"),
        (lambda: pc.mismatched_filter(pc.barker(13), regularization=0), "regularization"),
        (lambda: pc.spectral_weighting(LFM, "hann", 10e6, 20e6, center=6e6), "bandwidth"),
        (lambda: pc.spectral_weighting(LFM, "hann", 1e6, 20e6, center=9e6), "check center"),
        (lambda: pc.spectral_weighting(LFM, "hann", 1e-9, 20e6), "length"),
        (lambda: pc.spectral_weighting(LFM, [], 10e6, 20e6), "window"),
        (lambda: pc.measure(np.ones((2, 4))), "bank"),
        (lambda: pc.ambiguity([1], [0], 0), "sample_rate"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
