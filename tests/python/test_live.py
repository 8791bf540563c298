"""References that change with each pulse or each call, on every backend, against float64."""

import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import BOUND, as_amplitude, compressed, correlate, error, noise, stored

import pulsecomp
from pulsecomp import (
    Compressor,
    Filter,
    Live,
    LostDataWarning,
    PulseDoppler,
    _compress,
    compress,
    range_doppler,
)

FORMATS = "cf32", "ci16", "ci8", "cu8", "rf32", "ri16"
ROWS, X = noise((16, 40), 1), noise((16, 300))


def each_compressed(x, rows, window=1.0, normalize="peak", presum=1):
    """Each pulse of `x` with its own row, or with the only one. Unusable rows give zeros."""
    rows = np.broadcast_to(rows, (x.shape[-2], np.shape(rows)[-1])).astype(np.complex128)
    lost = ~(np.isfinite(rows).all(axis=1) & rows.any(axis=1))[:, None]
    rows = np.where(lost, 1, rows)
    divisor = {
        "peak": presum * np.sum(window * abs(rows) ** 2, axis=1, keepdims=True),
        "noise": np.sqrt(presum * np.sum(abs(window * rows) ** 2, axis=1, keepdims=True)),
        "none": 1,
    }[normalize]
    y = correlate(x, np.where(lost, 0, rows * window / divisor))
    return y.reshape(*x.shape[:-2], -1, presum, x.shape[-1]).sum(-2)


def maps_of(y):
    """The maps of compressed pulses, with the default window across them."""
    window = np.hanning(y.shape[-2])[:, None]
    return abs(np.fft.fftshift(np.fft.fft(y * window / window.sum(), axis=-2), axes=-2)) ** 2


def spoiled(rows):
    rows = rows.copy()
    rows[1], rows[2, -1], rows[5, 0] = 0, np.nan, 1j * np.inf
    return rows


@pytest.fixture
def planned(monkeypatch):
    """The type of each reference that an engine is made for, with this thread's plans dropped."""
    kinds, make = [], _compress.Engine

    def watched(reference, options):
        kinds.append(type(reference))
        return make(reference, options)

    monkeypatch.setattr(_compress, "Engine", watched)
    for cache in ("_compressors", "_live_paths"):
        monkeypatch.setattr(pulsecomp.compression, cache, pulsecomp.compression.PlanCache())
    return kinds


@pytest.fixture(params=["emulated", "cupy", "torch"])
def to_gpu(request):
    if request.param == "emulated":
        return request.getfixturevalue("emulated_cupy").array
    request.getfixturevalue("real_gpu")
    library = pytest.importorskip(request.param)
    return library.asarray if request.param == "cupy" else lambda x: library.tensor(x).cuda()


def host(y):
    return y.get() if hasattr(y, "get") else y.cpu().numpy()


@given(data=st.data())
def test_options_together(backend, data):
    pick = lambda *choices: data.draw(st.sampled_from(choices))  # noqa: E731
    length, presum, channels = pick(3, 7, 64, 300, 1500), pick(1, 2, 3), pick(1, 3)
    pulses, shared = presum * pick(1, 2, 5), pick(False, False, True)
    samples = data.draw(st.integers(length // 4 + 8, 3 * length + 600))
    start = data.draw(st.integers(0, samples // 2))
    gate = start, data.draw(st.integers(start + samples // 4, samples))
    input_format, row_format = pick(*FORMATS), pick(*FORMATS)
    normalize, output = pick("peak", "noise", "none"), pick("complex", "magnitude", "db")
    window = pick("none", "hamming", "taylor:4,35", np.linspace(0.2, 1, length))
    raw, x = stored(input_format, (channels, pulses, samples))
    raw_rows, rows = stored(row_format, (1 if shared else pulses, length), 1)
    lost = 0
    if row_format == "cf32" and len(rows) > presum:
        lost, rows[-1] = 1, pick(0, np.nan, np.inf)

    compressor = Compressor(
        Live(length, row_format),
        input_format=input_format,
        window=window,
        normalize=normalize,
        output=output,
        presum=presum,
        gate=gate,
        **backend,
    )
    y = as_amplitude(compressor(raw, references=raw_rows), output)
    weights = pulsecomp.window(window, length) if isinstance(window, str) else window
    right = each_compressed(x, rows, weights, normalize, presum)[..., slice(*gate)]
    assert error(y, right if output == "complex" else abs(right)) < BOUND
    assert compressor.stats()["lost_pulses"] == lost


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    "length, shape, method",
    [
        (1, (3, 50), None),
        (1024, (40, 3072), "fused"),
        (100, (2, 70_000), "fused"),
        (8192, (5, 8192), "fused"),
        (20_000, (3, 12_000), None),
        (20_000, (2, 50_000), "split"),
    ],
)
def test_lengths_that_reach_each_method(backend, length, shape, method, shared):
    x, rows = noise(shape), noise((1 if shared else shape[0], length), 1)
    compressor = Compressor(Live(length), **backend)
    assert error(compressor(x, references=rows), each_compressed(x, rows)) < BOUND
    if backend.get("method") == "cufft":
        assert "cufft" in compressor.stats()["method"]
    elif method and "method" in backend:
        assert method in compressor.stats()["method"]


@pytest.mark.parametrize("length, samples", [(300, 5), (5000, 100), (100_000, 300)])
def test_a_reference_much_longer_than_the_pulse(backend, length, samples):
    x, rows = noise((2, samples)), noise((2, length), 1)
    y = Compressor(Live(length), **backend)(x, references=rows)
    assert error(y, each_compressed(x, rows)) < BOUND


@pytest.mark.parametrize("length", [40, 20_000])
@pytest.mark.parametrize("normalize", ["peak", "noise", "none"])
def test_each_row_may_have_any_amplitude(backend, normalize, length):
    levels = np.float32([[1e-30], [1e-20], [1], [1e20], [1e30]])
    x, rows = noise((5, length + 200)), levels * noise((5, length), 1)
    x *= levels if normalize == "peak" else 1
    y = Compressor(Live(length), normalize=normalize, **backend)(x, references=rows)
    for pulse, right in zip(y, each_compressed(x, rows, normalize=normalize), strict=True):
        assert error(pulse, right) < BOUND


@pytest.mark.parametrize("floor", [0, 1e-3])
def test_a_named_window_spans_the_pulse_within_each_row(backend, floor):
    rows, weights = np.full((3, 300), floor, np.complex64), np.zeros((3, 300))
    for row, (first, count) in enumerate([(0, 300), (50, 100), (0, 171)]):
        rows[row, first : first + count] = np.exp(1j * noise(count, row).real * 9)
        weights[row, first : first + count] = np.hamming(count)
    x = noise((3, 900))
    y = Compressor(Live(300), window="hamming", **backend)(x, references=rows)
    assert error(y, each_compressed(x, rows, weights)) < BOUND


def test_a_loopbacks_noise_is_padding_in_every_row():
    rows, weights = 1e-3 * noise((400, 180)), np.pad(np.hamming(100), 40)
    rows[:, 40:140] += np.exp(9j * noise(100).real)
    x = noise((400, 200), 1)
    y = Compressor(Live(180), window="hamming", device="cpu")(x, references=rows)
    assert error(y, each_compressed(x, rows, weights)) < BOUND


@pytest.mark.parametrize("length", [40, 20_000])
def test_channels_with_a_calibration(backend, length):
    x, rows = noise((2, 3, 2, length + 300)), noise((2, length), 1)
    options = {"calibration": [(0, 1), (5.25, 2j), (-7, 0.5)], "window": "hann"}
    y = Compressor(Live(length), **options, **backend)(x, references=rows)
    for pulse, row in enumerate(rows):
        right = Compressor(row, **options, device="cpu")(x[..., pulse : pulse + 1, :])
        assert error(y[..., pulse : pulse + 1, :], right) < BOUND
    whole = each_compressed(np.pad(x[:, 2], [(0, 0), (0, 0), (7, 0)]), rows, np.hanning(length))
    assert error(y[:, 2], 2 * whole[..., :-7]) < BOUND


@pytest.mark.parametrize("length", [40, 20_000])
def test_an_unusable_row_loses_only_its_own_pulse(backend, length):
    x, rows = noise((2, 6, length + 100)), noise((6, length), 1)
    compressor = Compressor(Live(length), **backend)
    y = compressor(x, references=spoiled(rows))
    assert not y[:, [1, 2, 5]].any()
    assert error(y, each_compressed(x, spoiled(rows))) < BOUND
    assert error(compressor(x, references=rows), each_compressed(x, rows)) < BOUND
    assert compressor.stats()["lost_pulses"] == 3
    assert not compressor(x, references=np.zeros(length, np.complex64)).any()
    assert compressor.stats()["lost_pulses"] == 9


def test_the_type_of_the_references_gives_their_format(backend):
    (raw, x), (raw_rows, rows) = stored("ci16", (4, 90)), stored("ci16", (4, 20), 1)
    compressor = Compressor(Live(20), input_format="ci16", **backend)
    for form in (raw_rows, raw_rows.reshape(4, 40), rows, np.asfortranarray(rows), rows.tolist()):
        assert error(compressor(raw, references=form), each_compressed(x, rows)) < BOUND
    for form in (rows[0], rows[:1], rows[0, :, None]):
        assert error(compressor(raw, references=form), each_compressed(x, rows[0])) < BOUND
    assert error(compressor(raw, references=rows.real), each_compressed(x, rows.real)) < BOUND
    assert compressor.stats()["samples"] == 9 * x.size


def test_the_output_may_replace_the_references(backend):
    x, rows = noise((3000, 64)), noise((3000, 64), 1)
    right = each_compressed(x, rows)
    assert Compressor(Live(64), **backend)(x, rows, references=rows) is rows
    assert error(rows, right) < BOUND


@pytest.mark.parametrize(
    "call, kind, message",
    [
        (lambda: Live(0), ValueError, "length"),
        (lambda: Live(2.5), ValueError, "whole number"),
        (lambda: Live(2**22 + 1), ValueError, "4194304"),
        (lambda: Live(8, "cf64"), ValueError, "choose from cf32"),
        (lambda: Compressor(Live(40))(X), TypeError, "pass references="),
        (lambda: Compressor(ROWS[0])(X, references=ROWS), TypeError, "Live reference"),
        (lambda: Compressor(Live(41))(X, references=ROWS), ValueError, r"\(pulses, 41\)"),
        (lambda: Compressor(Live(40))(X, references=ROWS[:3]), ValueError, "each of the 16"),
        (lambda: Compressor(Live(40), window=np.ones(9)), ValueError, "window"),
        (lambda: compress(X, Live(40)), TypeError, "per_pulse=True"),
        (lambda: range_doppler(X, Live(40)), TypeError, "per_pulse=True"),
        (lambda: pulsecomp.measure(Live(40)), TypeError, "samples"),
        (lambda: PulseDoppler(Live(40), 300, 16, 1, 1)(X, references=ROWS[0]), ValueError, "16"),
        (lambda: Filter(spoiled(ROWS), lead=1, per_pulse=True), ValueError, "1 is all zero"),
        (lambda: Filter(["a"]), TypeError, "numbers"),
    ],
)
def test_mistakes_are_named(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


@pytest.mark.parametrize("cycle, path", [(16, Live), (20, Live), (3, Filter)])
def test_only_a_filter_that_repeats_is_stored(backend, planned, cycle, path):
    x = noise((2, 16, 300))
    for seed in range(3):
        rows = noise((cycle, 40), seed)
        reference, right = (
            Filter(rows, per_pulse=True),
            each_compressed(x, np.resize(rows, (16, 40))),
        )
        rows[...] = 0  # The Filter has its own copy.
        assert error(compress(x, reference, **backend), right) < BOUND
    assert planned.count(Filter) == (3 if path is Filter else 0)
    assert path is Filter or planned == [Live]
    assert error(Compressor(reference, **backend)(x), right) < BOUND
    assert planned[-1] is path
    assert error(range_doppler(x, reference, **backend), maps_of(right)) < 2 * BOUND


def test_a_window_for_the_pulse_alone_keeps_a_filter_stored(backend):
    rows, weights = np.pad(ROWS, [(0, 0), (5, 9)]), np.linspace(1, 2, 40)
    y = compress(X, Filter(rows, per_pulse=True), window=weights, **backend)
    assert error(y, each_compressed(X, rows, np.pad(weights, (5, 9)))) < BOUND


@pytest.mark.parametrize("cycle, lost", [(16, 3), (7, 7)])
def test_a_filters_unusable_rows_are_counted_and_warned_of(backend, cycle, lost):
    reference, x = Filter(spoiled(ROWS)[:cycle], per_pulse=True), noise((2, 16, 300))
    right = each_compressed(x, np.resize(reference.taps, ROWS.shape))
    for function, expected in (compress, right), (range_doppler, maps_of(right)):
        with pytest.warns(LostDataWarning, match=f"^{lost} pulses") as caught:
            assert error(function(x, reference, **backend), expected) < 2 * BOUND
        assert [warning.filename for warning in caught] == [__file__]
    compressor = pickle.loads(pickle.dumps(Compressor(reference, **backend)))
    with warnings.catch_warnings(action="error"):
        assert error(compressor(x), right) < BOUND
    assert compressor.stats()["lost_pulses"] == lost


@pytest.mark.parametrize("by_filter", [False, True])
def test_a_noise_radar_finds_its_target(device, by_filter):
    rows, x = noise((48, 100), 1), 3 * noise((2, 48, 400))
    x[..., 150:250] += rows * np.exp(2j * np.pi * 5 / 32 * np.arange(48))[:, None]
    rows[40] = 0
    options = {"channels": 2, "overlap": 16, "device": device, "on_fault": "stop", "deadline": 30}
    reference = Filter(rows, per_pulse=True) if by_filter else Live(100)
    detector = pickle.loads(pickle.dumps(PulseDoppler(reference, 400, 32, 1e6, 1e-3, **options)))
    with pytest.warns(LostDataWarning, match="interval 1 lost some in 1 of"):
        found = detector(x, maps=True, references=None if by_filter else rows)
    y = each_compressed(x, rows)
    assert (
        error(found.maps, np.stack([maps_of(y[:, n : n + 32]).sum(0) for n in (0, 16)])) < 2 * BOUND
    )
    cells = found.targets[["interval", "range_bin", "doppler_bin", "lost_pulses"]].tolist()
    assert np.round(cells).tolist() == [[0, 150, 21, 0], [1, 150, 21, 1]]
    assert detector.stats()["lost_pulses"] == 1


@pytest.mark.parametrize("length", [40, 5000])
def test_a_reference_that_is_new_at_each_call_is_not_planned(backend, planned, length):
    for seed in range(8):
        reference = noise(length, seed)
        assert error(compress(X, reference, **backend), compressed(X, reference)) < BOUND
    assert planned == [Filter, Live]
    code = np.resize(np.int8([100, -100, 50]), length)
    for _ in range(3):
        assert error(compress(X, code, **backend), compressed(X, code)) < BOUND
    assert planned == [Filter, Live, Filter]


@pytest.mark.parametrize("value, message", [(0, "all zero"), (np.nan, "not finite at sample 0")])
def test_a_new_reference_that_is_unusable_is_refused(backend, value, message):
    x = X.copy()
    for row in ROWS[:3]:
        compress(x, row, **backend)
    with pytest.raises(ValueError, match=message):
        compress(x, np.full(40, value, np.complex64), out=x, **backend)
    assert np.array_equal(x, X)


@pytest.mark.parametrize("window", ["none", "hamming"])
def test_arrays_on_the_gpu(to_gpu, planned, window):
    rows = np.pad(ROWS, [(0, 0), (0, 8)])
    right = each_compressed(X, rows, np.pad(pulsecomp.window(window, 40), (0, 8)))
    x, compressor = to_gpu(X), Compressor(Live(48), window=window, device="cuda")
    for there in (rows, to_gpu(rows), to_gpu(rows.astype(complex))):
        reference = Filter(there, per_pulse=True)
        assert error(host(compressor(x, references=there)), right) < BOUND
        assert error(host(compress(x, reference, window=window)), right) < BOUND
        assert error(host(range_doppler(x, reference, window=window)), maps_of(right)) < 2 * BOUND
        assert error(compress(X, reference, window=window, device="cpu"), right) < BOUND
        assert np.array_equal(pickle.loads(pickle.dumps(reference)).taps, rows)
    assert Filter not in planned


@pytest.mark.parametrize("floor", [0, 1e-3])
def test_the_gpu_finds_the_pulse_within_each_row_as_the_host_does(to_gpu, floor):
    rows, weights = floor * np.exp(9j * noise((6, 700)).real), np.zeros((6, 700))
    for row, (first, count) in enumerate([(0, 700), (50, 100), (0, 171), (300, 400), (333, 100)]):
        rows[row, first : first + count] = np.exp(9j * noise(count, row).real)
        weights[row, first : first + count] = np.hanning(count)
    rows[5], weights[5] = 0, 1
    x, compressor = noise((6, 900)), Compressor(Live(700), window="hann", device="cuda")
    for pulses in np.s_[:], np.s_[::-1]:
        y = compressor(to_gpu(x), references=to_gpu(rows[pulses].astype(np.complex64)))
        assert error(host(y), each_compressed(x, rows[pulses], weights[pulses])) < BOUND


def test_lost_pulses_on_the_gpu(to_gpu):
    for cycle, lost in (16, 3), (7, 7):
        rows = spoiled(ROWS)[:cycle]
        with pytest.warns(LostDataWarning, match=f"^{lost} pulses"):
            y = compress(to_gpu(X), Filter(to_gpu(rows), per_pulse=True))
        assert error(host(y), each_compressed(X, np.resize(rows, ROWS.shape))) < BOUND
    detector = PulseDoppler(Live(40), 300, 16, 1e6, 1e-3)
    with pytest.warns(LostDataWarning, match="3 of its 16"):
        maps = detector(to_gpu(X), maps=True, references=to_gpu(spoiled(ROWS))).maps
    assert error(host(maps)[0], maps_of(each_compressed(X, spoiled(ROWS)))) < 2 * BOUND


def test_references_on_the_gpu_stay_there(to_gpu, planned, monkeypatch):
    x, code = to_gpu(X), np.int8([3, -3, 1])
    with monkeypatch.context() as patch:
        patch.setattr(pulsecomp._arrays, "_fetched", None)
        results = [compress(x, to_gpu(each)) for each in (ROWS[0], ROWS[0], code)]
        results.append(compress(x, Filter(to_gpu(ROWS), per_pulse=True)))
    for y, rows in zip(results, (ROWS[0], ROWS[0], code, ROWS), strict=True):
        assert error(host(y), each_compressed(X, rows)) < BOUND
    assert planned == [Live, Live]
    with pytest.raises(ValueError, match="all zero"):
        compress(x, to_gpu(0 * ROWS[0]))


@pytest.mark.parametrize("phases, length, presum", [(1, 40, 1), (5, 40, 3), (7, 20_000, 2)])
def test_a_phase_cycle_is_its_expanded_taps(backend, phases, length, presum):
    reference = pulsecomp.phase_cycle(noise(length, 1), 9 * noise(phases, 2).real)
    x = noise((2, 6, length + 100))
    rows = np.resize(reference.taps, (6, length))
    y = compress(x, reference, presum=presum, **backend)
    assert error(y, each_compressed(x, rows, presum=presum)) < BOUND
    maps = range_doppler(x, reference, **backend)
    assert error(maps, maps_of(each_compressed(x, rows))) < 2 * BOUND


@pytest.mark.parametrize("cycle", [3, 11, 16])
@pytest.mark.parametrize("phases", [False, True])
def test_a_call_may_begin_anywhere_in_a_cycle(backend, cycle, phases):
    angles = 9 * noise(cycle, 2).real
    rows = np.outer(np.exp(1j * angles), ROWS[0]) if phases else ROWS[:cycle]
    reference = pulsecomp.phase_cycle(ROWS[0], angles) if phases else Filter(rows, per_pulse=True)
    compressor = Compressor(reference, **backend)
    detector = PulseDoppler(reference, 300, 8, 1e6, 1e-3, detect=False, **backend)
    for first in 0, 5, 2**40 + 1:
        right = each_compressed(X[:8], rows[np.arange(first, first + 8) % cycle])
        assert error(compressor(X[:8], first_pulse=first), right) < BOUND
        assert error(detector(X[:8], first_pulse=first).maps[0], maps_of(right)) < 2 * BOUND


def test_a_million_phases_cost_a_number_each(backend):
    pulse, phases = noise(1000, 1), np.random.default_rng(0).uniform(-3, 3, 10**6)
    pickled = pickle.dumps(pulsecomp.phase_cycle(pulse, phases))
    assert len(pickled) < 9 * len(phases)
    reference, x = pickle.loads(pickled), noise((20, 1500))
    assert (reference.cycle, reference.length) == (10**6, 1000)
    compressor = Compressor(reference, **backend)
    assert (
        error(compressor(x), each_compressed(x, np.outer(np.exp(1j * phases[:20]), pulse))) < BOUND
    )
    assert compressor.stats()["host_bytes"] + compressor.stats()["device_bytes"] < 1e8
