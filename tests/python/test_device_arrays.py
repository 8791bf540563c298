"""CuPy arrays and PyTorch tensors that are already on the GPU."""

import time

import numpy as np
import pytest
from oracle import BOUND, assert_exact, compressed, correlate, error, noise, stored

import pulsecomp
from pulsecomp import Compressor, Filter, compress

REFERENCE = noise(100, 1)


@pytest.fixture
def cupy(real_gpu):
    return pytest.importorskip("cupy")


@pytest.fixture
def torch(real_gpu):
    return pytest.importorskip("torch")


@pytest.fixture(params=["cupy", "torch"])
def to_gpu(request):
    library = request.getfixturevalue(request.param)
    return library.asarray if request.param == "cupy" else lambda x: library.tensor(x).cuda()


def host(y):
    return y.get() if hasattr(y, "get") else y.cpu().numpy()


@pytest.mark.parametrize("method", ["auto", "cufft"])
@pytest.mark.parametrize(
    "length, shape",
    [(3, (70_000, 16)), (1024, (300, 3072)), (16_384, (40, 150_000)), (100_000, (9_000_000,))],
)
def test_sizes(to_gpu, method, length, shape):
    reference, x = noise(length, 1), noise(shape)
    there = to_gpu(x)
    y = compress(there, to_gpu(reference), method=method)
    assert type(y) is type(there)
    assert error(host(y), compressed(x, reference)) < BOUND


@pytest.mark.parametrize("length, shape", [(4097, (500, 12_291)), (10_175, (120, 125_000))])
def test_a_short_tail_gets_its_own_fft(to_gpu, length, shape):
    reference, x = noise(length, 1), noise(shape)
    compressor = Compressor(reference)
    assert error(host(compressor(to_gpu(x))), compressed(x, reference)) < BOUND
    assert " and " in compressor.stats()["method"]


@pytest.mark.parametrize("length", [100, 20_000])
def test_each_call_sees_the_last_ones_output(to_gpu, length):
    """Kernels that start early must still wait for their input."""
    taps = np.eye(1, length)[0]
    taps[-1] = 1e-12  # Zeros at the end would be dropped.
    delay = Filter(taps, lead=3)
    compressor, x = Compressor(delay, normalize="none"), noise((3, 700_000))
    y = to_gpu(x)
    for _ in range(10):
        y = compressor(y)
    assert error(host(y), np.pad(x, ((0, 0), (30, 0)))[:, :-30]) < 10 * BOUND


def test_strided_real_double_and_empty(to_gpu):
    x = noise((30, 900))
    for view in (lambda a: a[::2, 1::3], lambda a: a.T, lambda a: a.conj(), lambda a: a.imag):
        assert (
            error(host(compress(view(to_gpu(x)), REFERENCE)), compressed(view(x), REFERENCE))
            < BOUND
        )
    wide = to_gpu(x.real.astype(np.float64))
    assert error(host(compress(wide, REFERENCE)), compressed(x.real, REFERENCE)) < BOUND
    assert tuple(compress(to_gpu(x)[:0], REFERENCE).shape) == (0, 900)


def test_integer_pairs_at_an_odd_address(to_gpu):
    y = compress(to_gpu(np.int16([7, 16384, -32768]))[1:], [1], input_format="ci16")
    assert_exact(host(y), [0.5 - 1j])


@pytest.mark.parametrize("length, cycle", [(50, 1), (50, 3), (20_000, 3)])
def test_options_together(to_gpu, length, cycle):
    taps, (raw, x) = noise((cycle, 2, length), 1), stored("ci16", (2, 4, 30_000))
    options = {"input_format": "ci16", "presum": 2, "gate": (5, 29_000), "normalize": "none"}
    y = compress(to_gpu(raw), Filter(taps, 7, per_pulse=True), **options)
    right = correlate(x[:, :, None], taps[np.arange(4) % cycle], 7)
    assert error(host(y), right.reshape(2, 2, 2, 2, -1).sum(2)[..., 5:29_000]) < BOUND


def test_out_is_filled_in_place_even_if_it_is_the_input(to_gpu):
    x = noise((50, 9000))
    there, out = to_gpu(x), to_gpu(np.full_like(x, np.nan))
    for target in (out, there):
        assert compress(there, REFERENCE, out=target) is target
        assert error(host(target), compressed(x, REFERENCE)) < BOUND


def test_lookalikes_in_turn_are_told_apart(to_gpu):
    x, compressor = noise((40, 40)), Compressor(REFERENCE)
    there = to_gpu(x)
    for view in (lambda a: a.T, lambda a: a.conj(), lambda a: a.real):
        compressor(there)
        assert error(host(compressor(view(there))), compressed(view(x), REFERENCE)) < BOUND
    compressor(there)
    assert isinstance(compressor(there.cpu() if hasattr(there, "cpu") else x), np.ndarray)


def test_the_wrong_device_is_refused(to_gpu):
    with pytest.raises(ValueError, match="device is cpu, but the array is on cuda:0"):
        compress(to_gpu(noise(9)), [1], device="cpu")


def test_follows_torchs_streams_and_copies_nothing(torch):
    reference, x = noise(20_000, 1), noise((4, 100_000))
    compressor, there = Compressor(reference), torch.tensor(x).cuda()
    compressor(there)
    results = []
    for factor in (2, 3):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(200_000_000 // factor)
            scaled = there * factor
            before = torch.cuda.memory_allocated()
            torch.cuda.reset_peak_memory_stats()
            results.append((factor, scaled, compressor(scaled)))
            assert torch.cuda.max_memory_allocated() - before < 1.5 * x.nbytes
    torch.cuda.synchronize()
    for factor, _, y in results:
        assert error(host(y), factor * compressed(x, reference)) < BOUND


def test_follows_cupys_streams(cupy):
    x, compressor = noise((4, 1000)), Compressor(REFERENCE)
    there = cupy.asarray(x)
    compressor(there)
    double_slowly = cupy.ElementwiseKernel(
        "T x", "T y", "for (long t = clock64(); clock64() - t < 100000000;); y = x + x"
    )
    with cupy.cuda.Stream(non_blocking=True):
        y = compressor(double_slowly(there)).get()
    assert error(y, 2 * compressed(x, REFERENCE)) < BOUND


@pytest.mark.parametrize("protocol", ["dlpack", "array_interface"])
def test_other_libraries_arrays(cupy, protocol):
    x = cupy.asarray(noise(500))

    class ByDlpack:
        __dlpack__, __dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    class ByInterface:
        @property
        def __cuda_array_interface__(self):
            return {**x.__cuda_array_interface__, "data": (x.data.ptr, True)}  # read-only

    y = compress(ByDlpack() if protocol == "dlpack" else ByInterface(), REFERENCE)
    assert error(y.get(), compressed(x.get(), REFERENCE)) < BOUND


def test_managed_arrays(cupy):
    x = noise((30, 900))
    there = cupy.ndarray(x.shape, x.dtype, cupy.cuda.malloc_managed(x.nbytes))
    there.set(x)
    assert there.__dlpack_device__()[0] == 13

    class Foreign:
        __dlpack__, __dlpack_device__ = there.__dlpack__, there.__dlpack_device__

    for given in (Foreign(), there):
        assert error(compress(given, REFERENCE).get(), compressed(x, REFERENCE)) < BOUND


@pytest.mark.parametrize("protocol", ["dlpack", "array_interface"])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("operation", [compress, pulsecomp.range_doppler])
def test_a_foreign_temporary_lasts_until_it_has_been_read(cupy, protocol, dtype, operation):
    x = noise((16, 1000))
    memory = cupy.asarray(x.astype(dtype))
    ours, theirs = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    delay = cupy.RawKernel(
        'extern "C" __global__ void delay(long long n) '
        "{ for (long long t = clock64(); clock64() - t < n;); }",
        "delay",
    )

    class ByInterface:
        """Its library puts the memory to other use, on its own stream, as soon as it is dropped."""

        @property
        def __cuda_array_interface__(self):
            data = memory.data.ptr, False
            return {"shape": x.shape, "typestr": memory.dtype.str, "data": data, "version": 2}

        def __del__(self):
            cupy.cuda.runtime.memsetAsync(memory.data.ptr, 0xFF, memory.nbytes, theirs.ptr)

    class ByDlpack:
        def __dlpack_device__(self):
            return memory.__dlpack_device__()

        def __dlpack__(self, **options):
            return cupy.asarray(ByInterface()).__dlpack__(**options)

    cupy.cuda.Device().synchronize()
    with ours:
        # Loading code and planning may wait for the card, which would hide the race.
        right = operation(memory, REFERENCE).get()
        delay((1,), (1,), (np.int64(0),))
        cupy.cuda.Device().synchronize()
        delay((1,), (1,), (np.int64(400_000_000),))
        y = operation(ByDlpack() if protocol == "dlpack" else ByInterface(), REFERENCE)
    cupy.cuda.Device().synchronize()
    assert np.isnan(memory.get()).all()
    assert error(y.get(), right) < BOUND


@pytest.fixture(params=["cupy", "torch"])
def graph_round(request):
    """An array on the card, and a function that runs a call in the middle of a graph's capture."""
    library, x = request.getfixturevalue(request.param), noise((16, 1000))

    def with_cupy(call):
        stream, count = library.cuda.Stream(non_blocking=True), library.zeros(1)
        count += 0
        library.cuda.Device().synchronize()
        with stream:
            stream.begin_capture()
            try:
                call()
                count += 1
            finally:
                graph = stream.end_capture()
        graph.launch(stream)
        stream.synchronize()
        assert count.get() == 1

    def with_torch(call):
        graph, count = library.cuda.CUDAGraph(), library.zeros(1, device="cuda")
        count += 0
        with library.cuda.graph(graph):
            call()
            count += 1
        graph.replay()
        assert count.item() == 1

    if request.param == "torch":
        return x, library.tensor(x).cuda(), with_torch
    return x, library.asarray(x), with_cupy


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("method", ["auto", "cufft"])
@pytest.mark.parametrize("operation", ["compress", "detect"])
def test_capture_is_refused_and_harms_nothing(graph_round, warm, method, operation):
    x, there, capture = graph_round
    if operation == "compress":
        engine = call = Compressor(REFERENCE, method=method)
    else:
        engine = pulsecomp.PulseDoppler(REFERENCE, 1000, 16, 1e6, 1e-3, method=method)

        def call(pulses):
            return engine(pulses, maps=True).maps

    def refused():
        with pytest.raises(ValueError, match="cannot be captured in a CUDA graph"):
            call(there)

    if warm:
        call(there)
    capture(refused)
    assert error(host(call(there)), call(x)) < 5 * BOUND
    assert engine.stats()["faults"] == 0


def test_host_arrays_use_the_gpu_beside_a_capture(graph_round):
    x, _, capture = graph_round

    def use_and_free():
        compressor = Compressor(REFERENCE, device="cuda", on_fault="stop", deadline=30)
        assert error(compressor(x), compressed(x, REFERENCE)) < BOUND

    capture(use_and_free)


def test_resident_is_refused_for_an_array_on_the_card(to_gpu):
    with pytest.raises(ValueError, match="resident is for arrays in host memory"):
        compress(to_gpu(noise(9)), [1], resident=True)


def test_a_column_is_one_pulse(to_gpu):
    x = noise(900)
    y = compress(to_gpu(x[:, None]), to_gpu(REFERENCE[:, None]))
    assert error(host(y), compressed(x, REFERENCE)[:, None]) < BOUND


def test_resident_kernel_lets_others_synchronise_and_ends_when_idle(cupy):
    compressor, x = pulsecomp.Compressor(REFERENCE, device="cuda", resident=True), noise(4096)
    for pause in (0, 0.02, 1.3, 0):
        assert error(compressor(x), compressed(x, REFERENCE)) < BOUND
        cupy.cuda.Device().synchronize()  # would never return if the kernel never left
        time.sleep(pause)
    stats = compressor.stats()
    assert stats["method"].startswith("resident") and stats["faults"] == 0
