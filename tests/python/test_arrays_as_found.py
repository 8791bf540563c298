"""Columns as MATLAB leaves them, pulses padded for a transmitter, and netCDF's masks."""

import pickle

import numpy as np
import pytest
from oracle import BOUND, assert_exact, compressed, error, noise, stored

import pulsecomp
from pulsecomp import Compressor, Filter, compress

CHIRP = pulsecomp.lfm(5e6, 20e-6, 10e6)
COLUMN = CHIRP[:, None]
ECHO = np.pad(CHIRP, (300, 500))


def test_a_column_is_one_reference(backend):
    right = compressed(ECHO, CHIRP, np.hamming(200))
    for reference in (COLUMN, COLUMN.tolist(), Filter(COLUMN), Filter(COLUMN, waveform=COLUMN)):
        compressor = Compressor(reference, window=np.hamming(200)[:, None], **backend)
        assert_exact(pickle.loads(pickle.dumps(compressor))(ECHO), right)


@pytest.mark.parametrize("vector", [COLUMN, COLUMN.T])
@pytest.mark.parametrize(
    "use",
    [
        lambda pulse: pulsecomp.doppler_bank(pulse, [0, 1e4], 10e6),
        lambda pulse: pulsecomp.cycle([pulse, pulse]).taps,
        lambda pulse: pulsecomp.phase_cycle(pulse, [0, 1]).taps,
        lambda pulse: pulsecomp.transmitted(pulse),
        lambda pulse: pulsecomp.mismatched_filter(pulse).taps,
        lambda pulse: pulsecomp.spectral_weighting(pulse, "hann", 5e6, 10e6).taps,
        lambda pulse: pulsecomp.measure(pulse),
        lambda pulse: pulsecomp.ambiguity(pulse, [0, 1e4], 10e6)[1],
        lambda pulse: pulsecomp.calibrate(ECHO, pulse).channels,
        lambda pulse: pulsecomp.range_doppler(np.tile(ECHO, (8, 1)), pulse),
    ],
)
def test_whatever_takes_one_reference_takes_a_column_or_a_row(use, vector):
    assert np.array_equal(use(vector), use(CHIRP))


def test_columns_may_take_turns():
    turns = Filter(np.stack([COLUMN, -COLUMN]), per_pulse=True)
    assert (turns.cycle, turns.bank, turns.length) == (2, 1, 200)
    assert Filter([[1], [-1]], per_pulse=True).cycle == 2


@pytest.mark.parametrize(
    "columns",
    [
        np.c_[CHIRP, CHIRP.conj()],
        np.c_[CHIRP.real, CHIRP.imag],
        np.c_[np.ones(20), np.zeros(20)],
        pulsecomp.doppler_bank(CHIRP, np.arange(8) * 1e4, 10e6).T,
    ],
)
def test_references_in_columns_are_no_bank_of_tiny_ones(columns, tmp_path):
    message = f"bank of {len(columns)} references of {columns.shape[1]} samples.*transpose"
    with pytest.raises(ValueError, match=message):
        compress(ECHO, columns)
    if np.iscomplexobj(columns):
        np.save(tmp_path / "a.npy", columns)
        with pytest.raises(pulsecomp.RecordingError, match=message):
            pulsecomp.read_reference(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "bank",
    [
        pulsecomp.doppler_bank(pulsecomp.barker(13), np.arange(64), 1000),
        pulsecomp.doppler_bank(pulsecomp.barker(5), np.arange(500), 1000),
        noise((64, 13)),
        np.array([[1, 1], [1, -1]]),
        np.pad(noise((200, 2)), [(0, 0), (0, 13)]),
    ],
)
def test_a_bank_may_have_more_references_than_samples(bank):
    assert_exact(compress(ECHO, bank), compressed(ECHO, bank))


def test_a_column_of_samples_is_one_pulse(backend):
    compressor = Compressor(COLUMN, **backend)
    for _ in range(2):
        assert_exact(compressor(ECHO[:, None]), compressed(ECHO, CHIRP)[:, None])
    bank = np.stack([CHIRP, CHIRP.conj()])
    y = compress(ECHO[:, None], bank, gate=(200, 400), **backend)
    assert_exact(y, compressed(ECHO, bank)[:, 200:400, None])


def test_a_loopback_may_be_a_column():
    assert pulsecomp.calibrate(ECHO[:, None], CHIRP) == pulsecomp.calibrate(ECHO, CHIRP)


@pytest.mark.parametrize("padding", [(0, 800), (70, 0), (70, 33)])
def test_a_window_spans_the_pulse_and_not_its_padding(backend, padding):
    weights = np.hamming(200)
    right = compressed(ECHO, np.pad(CHIRP, padding), np.pad(weights, padding))
    for window in ("hamming", weights, np.pad(weights, padding), np.pad(weights, (padding[0], 0))):
        assert_exact(compress(ECHO, np.pad(CHIRP, padding), window=window, **backend), right)


RANDOM = np.random.default_rng(0)
NEAR_SILENCE = {
    "16-bit dither": lambda n: np.round(RANDOM.triangular(-1, 0, 1, n)) / 32768,
    "8-bit dither": lambda n: np.round(RANDOM.triangular(-1, 0, 1, n)) / 128,
    "cu8 127": lambda n: np.full(n, -1 - 1j) / 128,
    "cu8 127.5": lambda n: RANDOM.integers(-1, 1, (n, 2)) @ [1, 1j] / 128,
    "noise": lambda n: RANDOM.standard_normal(n) / 1000,
}


@pytest.mark.parametrize("kind", NEAR_SILENCE)
@pytest.mark.parametrize("padding", [(0, 20_000), (100, 0), (300, 700)])
def test_near_silent_padding_is_no_part_of_the_pulse(kind, padding):
    before, after = map(NEAR_SILENCE[kind], padding)
    right = compressed(ECHO, np.pad(CHIRP / 2, padding), np.pad(np.hamming(200), padding))
    assert_exact(compress(ECHO, np.r_[before, CHIRP / 2, after], window="hamming"), right)


def test_near_silent_padding_leaves_a_code_a_code():
    code = pulsecomp.barker(13, 4)
    padded = pulsecomp.measure(np.r_[code, NEAR_SILENCE["16-bit dither"](500)])
    assert padded == pytest.approx(pulsecomp.measure(code), abs=0.01)


@pytest.mark.parametrize(
    "shape",
    [
        lambda t: np.cos(np.pi / 2 * t),
        lambda t: np.cos(np.pi / 2 * t) ** 2,
        lambda t: np.blackman(len(t) + 2)[1:-1],
        lambda t: np.kaiser(len(t), 6),
        lambda t: np.exp(-4.5 * t**2),
        lambda t: np.exp(-32 * t**2),
        lambda t: np.exp(-4 * (t + 1)),
        lambda t: np.sinc(20 * t),
        lambda t: np.sinc(4 * t) * np.cos(np.pi / 2 * t) ** 2,
    ],
)
@pytest.mark.parametrize("length", [100, 1000, 20_000])
def test_a_pulses_own_faint_ends_are_not_padding(shape, length):
    sweep = pulsecomp.lfm(0.1, length, 1, center=0.2)
    envelope = shape(np.linspace(-1, 1, length + 2)[1:-1])
    x = noise(length + 500)
    for pulse in (envelope, envelope * sweep, envelope * sweep.real):
        assert_exact(compress(x, pulse, window="hamming"), compressed(x, pulse, np.hamming(length)))


def test_nor_are_a_designed_filters():
    designed = pulsecomp.mismatched_filter(CHIRP)
    weights = np.hamming(designed.length)
    for form in (designed, Filter(designed.taps, designed.lead)):
        tapered = Filter(weights * form.taps, form.lead)
        right = compress(ECHO, tapered, normalize="none")
        assert_exact(compress(ECHO, form, window="hamming", normalize="none"), right)


def test_each_row_of_a_bank_or_cycle_has_its_own_span(backend):
    short = pulsecomp.lfm(5e6, 8e-6, 10e6)
    turns = pulsecomp.cycle([CHIRP, short])
    right = [compressed(ECHO, pulse, np.hanning(len(pulse))) for pulse in (CHIRP, short)]
    assert_exact(compress(ECHO, turns.taps, window="hann", **backend), right)
    assert_exact(compress([ECHO, ECHO], turns, window="hann", **backend), right)


def test_a_designed_filters_window_leaves_out_the_padding(backend):
    plain, padded = (
        pulsecomp.spectral_weighting(pulse, "hann", 5e6, 10e6)
        for pulse in (CHIRP, np.pad(CHIRP, (50, 800)))
    )
    right = compress(ECHO, plain, window="hamming", **backend)
    y = compress(ECHO, padded, window="hamming", **backend)
    assert abs(y[:-50] - right[50:]).max() < 1e-4


@pytest.mark.parametrize(
    "pulse, window", [(CHIRP, "hamming"), (pulsecomp.barker(13, 4), "none"), ([1, 1, -1], "none")]
)
def test_padding_does_not_change_a_pulses_figures(pulse, window):
    padded = pulsecomp.measure(np.pad(pulse, (7, 801)), window)
    assert padded == pytest.approx(pulsecomp.measure(pulse, window), abs=0.01)


def test_padding_does_not_lengthen_the_fft(backend):
    plain, padded = (Compressor(pulse, **backend) for pulse in (CHIRP, np.pad(CHIRP, (0, 30_000))))
    x = noise(40_000)
    assert np.array_equal(padded(x), plain(x))
    assert padded.stats()["method"] == plain.stats()["method"]


@pytest.mark.parametrize("input_format", ["cf32", "ci16", "ci8", "cu8", "rf32", "ri16"])
def test_masked_samples_are_zeros(backend, input_format):
    raw, x = stored(input_format, (3, 700))
    compressor = Compressor(CHIRP, input_format=input_format, **backend)
    compressor(raw)  # An array of this form now skips the checks.
    masked = np.ma.array(raw.copy())
    masked[1, 100:400] = np.ma.masked
    x = x.copy()
    x[1, 100:400] = 0
    for given in (masked, list(masked)):
        assert error(compressor(given), compressed(x, CHIRP)) < BOUND
    assert np.array_equal(masked.data, raw)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64, np.int32, bool])
def test_masked_integers_are_silent(dtype):
    assert not compress(np.ma.array(np.ones(9, dtype), mask=True), [1]).any()


def test_the_mask_of_a_netcdf_variable_is_honoured():
    class Variable:
        def __array__(self, dtype=None, copy=None):
            return np.ma.masked_greater([1, 9.96921e36], 1e30)

    assert_exact(compress(Variable(), [1]), [1, 0])


def test_masked_samples_of_a_reference_are_zeros(backend):
    spoiled = np.ma.masked_invalid(np.r_[CHIRP, [np.nan] * 9])
    for reference in (spoiled, Filter(spoiled), pulsecomp.doppler_bank(spoiled, [0], 1)[0]):
        y = compress(ECHO, reference, window="hann", **backend)
        assert_exact(y, compressed(ECHO, CHIRP, np.hanning(200)))


def test_a_mask_changed_in_place_is_noticed():
    reference = np.ma.array([1.0, 1.0])
    assert_exact(compress([1, 1], reference, normalize="none"), [2, 1])
    reference[1] = np.ma.masked
    assert_exact(compress([1, 1], reference, normalize="none"), [1, 1])


def test_a_masked_out_is_assigned_to_so_no_old_mask_hides_the_result(backend):
    x = np.ma.masked_invalid(np.r_[ECHO[:900], np.full(100, np.nan, np.complex64)])
    assert compress(x, CHIRP, out=x, **backend) is x
    assert x.count() == 1000
    assert_exact(x.data, compressed(ECHO, CHIRP))


@pytest.mark.parametrize(
    "use",
    [
        lambda values: pulsecomp.doppler_bank(CHIRP, values, 1),
        lambda values: pulsecomp.phase_cycle(CHIRP, values),
        lambda values: pulsecomp.ambiguity(CHIRP, values, 1),
    ],
)
def test_masked_frequencies_and_phases_are_refused(use):
    with pytest.raises(ValueError, match="has masked values; leave them out"):
        use(np.ma.masked_equal([0.1, 0.2], 0.2))
