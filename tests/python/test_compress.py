"""Arrays, on every backend, against float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import BOUND, as_amplitude, assert_exact, compressed, correlate, error, noise, stored

import pulsecomp
from pulsecomp import Filter, compress


def test_known_values(backend):
    assert_exact(compress([1, 1j], [1, 1j], normalize="none", **backend), [2, 1j])


def test_nothing_wraps(backend):
    pulse = np.pad([1, 1, 1, -1], (0, 12))
    y = compress(pulse, [1, 1, 1, -1], normalize="none", **backend)
    assert_exact(y, np.pad([4, 1, 0, -1], (0, 12)))


@given(length=st.integers(1, 3000), samples=st.integers(1, 9000), pulses=st.integers(1, 5))
def test_any_lengths(backend, length, samples, pulses):
    reference, x = noise(length, 1), noise((pulses if samples > 1 else 1, samples))
    x[0, samples // 3 :][:length] += 30 * reference[: samples - samples // 3]
    assert error(compress(x, reference, **backend), compressed(x, reference)) < BOUND


@pytest.mark.parametrize(
    "length, shape",
    [(2**bits // 2, (9, 2**bits // 2)) for bits in range(3, 18)]
    + [(1, (300_001,)), (13, (2_500_000,)), (4097, (3, 50_000)), (100_000, (2, 420_000))],
)
def test_every_fft_size(backend, length, shape):
    reference, x = noise(length, 1), noise(shape)
    assert error(compress(x, reference, **backend), compressed(x, reference)) < BOUND


@pytest.mark.parametrize("bits", range(17, 23))
def test_longest_references(backend, request, bits):
    if backend["device"] != "cpu":
        request.getfixturevalue("real_gpu")
    elif bits not in (18, 21):
        pytest.skip("the CPU has no kernel for each size")
    reference, x = noise(2**bits, 1), noise(2**bits + (2**bits if bits == 22 else -5))
    assert error(compress(x, reference, **backend), compressed(x, reference)) < BOUND


def test_pulse_that_meets_only_the_windows_edge(backend):
    reference, x = pulsecomp.lfm(1e6, 1e-3, 2e6), noise((4, 5))
    y = compress(x, reference, window="hann", **backend)
    assert error(y, compressed(x, reference, np.hanning(2000))) < BOUND


def test_every_one_of_65537_pulses_is_written(backend):
    x = noise((65_537, 16))
    out = np.full_like(x, np.nan)
    assert compress(x, [1, 1, 1, -1], out=out, **backend) is out
    assert error(out, compressed(x, [1, 1, 1, -1])) < BOUND


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_sample_spoils_only_its_pulse(backend, bad):
    x, reference = noise((40, 20)), noise(5, 1)
    right = np.delete(compressed(x, reference), 7, 0)
    x[7, 3] = bad
    assert error(np.delete(compress(x, reference, **backend), 7, 0), right) < BOUND


@pytest.mark.parametrize("resident", [False, True])
def test_small_calls_never_show_an_earlier_result(backend, resident):
    if resident and backend.get("method") == "cufft":
        pytest.skip("cuFFT has no resident kernel")
    reference = noise(50, 1)
    compressor = pulsecomp.Compressor(reference, resident=resident, **backend)
    for seed in range(60):
        x = noise(((5, 8, 6, 8, 7)[seed % 5], 1100), seed)
        if seed % 7 == 0:
            x.view(np.uint32)[0] = 0xFFFFFFFF  # the NaN that marks output as not yet written
        y = compressor(x)
        assert np.isnan(y[0]).all() == (seed % 7 == 0)
        assert error(y[1:], compressed(x[1:], reference)) < BOUND


@pytest.mark.parametrize("window", ["none", "hamming", "taylor:4,35", np.linspace(1, 2, 200)])
def test_unit_echo_peaks_at_one(backend, window):
    reference = 3 * pulsecomp.lfm(1e6, 1e-4, 2e6)
    y = compress(np.pad(reference, (70, 30)), reference, window=window, **backend)
    assert abs(y).argmax() == 70
    assert abs(y[70] - 1) < BOUND


@pytest.mark.parametrize("presum", [1, 4])
def test_noise_keeps_its_power(backend, presum):
    options = {"normalize": "noise", "window": "hann", "presum": presum, "gate": (0, 20_000)}
    y = compress(noise((8, 20_100)), 5 * noise(50, 1), **options, **backend)
    assert np.mean(abs(y) ** 2) == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("output", ["complex", "magnitude", "power", "db"])
@pytest.mark.parametrize("input_format", ["cf32", "ci16", "ci8", "cu8", "rf32", "ri16"])
def test_formats_and_forms(backend, input_format, output):
    (raw, x), reference = stored(input_format, (3, 701)), noise(90, 1)
    y = compress(raw, reference, input_format=input_format, output=output, **backend)
    right = compressed(x, reference)
    assert y.dtype == (np.complex64 if output == "complex" else np.float32)
    assert error(as_amplitude(y, output), right if output == "complex" else abs(right)) < BOUND


def test_silence_in_db_is_finite_and_a_faint_signal_is_true(backend):
    y = compress([[0, 0], [1e-36, 1e-36]], [1], output="db", **backend)
    np.testing.assert_allclose(y, [[-379.3, -379.3], [-720, -720]], atol=0.01)


@pytest.mark.parametrize("output", ["magnitude", "db"])
@pytest.mark.parametrize("length, cycle", [(90, 1), (90, 2), (20_000, 1)])
def test_magnitude_is_right_at_every_scale_that_complex_output_is(backend, output, length, cycle):
    scales = np.array([[1e-30], [1e-22], [1e-19], [1], [1e19], [1e22], [1e30]])
    x, taps = noise((cycle, length + 701)), noise((cycle, length), 1)
    options = {"output": output, "normalize": "noise", "presum": cycle, **backend}
    y = compress(scales[:, None] * x, Filter(taps, per_pulse=True), **options)[:, 0]
    right = abs(correlate(x, taps / np.linalg.norm(taps, axis=1)[:, None]).sum(0)) / cycle**0.5
    # A float32 holds 600 dB only to 3e-5 dB, and the logarithm to little better.
    bound = BOUND if output == "magnitude" else 2e-5
    for row in as_amplitude(y, output) / scales:
        assert error(row, right) < bound


@pytest.mark.parametrize("output", ["magnitude", "db"])
def test_a_nan_shows_in_the_real_forms(backend, output):
    y = compress([[np.nan, 1], [1, 1]], [1], output=output, **backend)
    assert np.isnan(y[0, 0]) and np.isfinite(y[1]).all()


@given(data=st.data())
def test_options_together(backend, data):
    pick = lambda *choices: data.draw(st.sampled_from(choices))  # noqa: E731
    length, bank, cycle, presum = pick(1, 7, 300, 20_000), pick(1, 3), pick(1, 2, 3), pick(1, 2, 5)
    length += length == 1 < bank  # That would be a column.
    samples = data.draw(st.integers(1, 2 * length + 900))
    lead = data.draw(st.integers(0, length - 1))
    start = data.draw(st.integers(0, samples - 1))
    stop = data.draw(st.integers(start + 1, samples))
    input_format, output = pick("cf32", "ci16", "cu8"), pick("complex", "power")
    taps = noise((cycle, bank, length), 1)
    raw, x = stored(input_format, (2, 2 * presum, samples))

    y = compress(
        raw,
        Filter(taps, lead=lead, per_pulse=True),
        normalize="none",
        presum=presum,
        gate=(start, stop),
        input_format=input_format,
        output=output,
        **backend,
    )
    right = correlate(x[:, :, None], taps[np.arange(2 * presum) % cycle], lead)
    right = right.reshape(2, 2, presum, bank, samples).sum(2)[..., start:stop]
    right = right if bank > 1 else right[:, :, 0]
    assert error(as_amplitude(y, output), right if output == "complex" else abs(right)) < BOUND


@pytest.mark.parametrize("length, shape", [(100, (70, 400)), (5000, (9000,)), (30, (300_000,))])
def test_bank(backend, length, shape):
    bank, x = noise((17, length), 1), noise(shape)
    assert error(compress(x, bank, **backend), compressed(x, bank)) < BOUND


def test_long_presum_keeps_its_precision(backend):
    x = np.full((20_000, 8), 0.1 + 0.3j, np.complex64)
    assert_exact(compress(x, [1], presum=20_000, **backend), x[:1])


def test_calibration_undoes_each_channels_delay_and_gain(backend):
    channels = [(0.0, 1), (11.37, 0.5j), (-4.5, -2), (30.0, 1 + 1j)]
    reference = pulsecomp.lfm(1e6, 1e-4, 2e6) * np.hanning(200)
    echo = np.fft.fft(np.pad(reference, (300, 524)))
    shifts = [gain * np.exp(-2j * np.pi * np.fft.fftfreq(1024) * d) for d, gain in channels]
    x = np.fft.ifft(echo * shifts)[:, None]
    y = compress(x, reference, calibration=channels, **backend)
    assert abs(y - compressed(x[0], reference)).max() < 1e-4
    with pytest.raises(ValueError, match="4 channels"):
        compress(x[:, 0], reference, calibration=channels, **backend)


def test_lengths_that_keep_changing_come_to_share_a_plan(backend):
    reference, methods = noise(300, 1), []
    compressor = pulsecomp.Compressor(reference, **backend)
    for samples in [*range(400, 405), *range(2049, 4097, 157)]:
        x = noise((3, samples))
        assert error(compressor(x), compressed(x, reference)) < BOUND
        methods.append((compressor.stats()["method"], compressor.stats()["host_bytes"]))
    assert len(set(methods[5:])) == 1


def test_one_compressor_takes_many_shapes(backend):
    reference = noise(40, 1)
    compressor = pulsecomp.Compressor(reference, **backend)
    for shape in [(100,), (3, 100), (4, 100), (7,), (2, 2, 50), (900,), (3, 100), (100,)]:
        x = noise(shape)
        assert error(compressor(x), compressed(x, reference)) < BOUND
    stats = compressor.stats()
    assert stats["device"].startswith(backend["device"])
    assert stats["method"].startswith("cufft") == (backend.get("method") == "cufft")
    assert (stats["samples"], stats["faults"]) == (2307, 0)
    assert 0 < stats["latency_p50"] <= stats["latency_p99"] <= stats["latency_max"]
