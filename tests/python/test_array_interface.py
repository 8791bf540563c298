"""What `compress` and `Compressor` take, and what they refuse."""

import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import BOUND, assert_exact, compressed, error, noise

import pulsecomp
from pulsecomp import Compressor, Filter, compress

REFERENCE = noise(20, 1)


def read_only(x):
    x.setflags(write=False)
    return x


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[::2, ::3],
        lambda x: x.T,
        lambda x: x[:, ::-1],
        lambda x: x.astype(np.complex128),
        lambda x: x.astype(">c8"),
        lambda x: x.real.astype(np.float64),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), np.complex64, offset=1),
        read_only,
    ],
)
def test_any_layout(view):
    x = view(noise((30, 90)))
    assert error(compress(x, REFERENCE), compressed(x, REFERENCE)) < BOUND


@pytest.mark.parametrize("shape", [(0,), (0, 9), (3, 0), (0, 2, 9)])
def test_empty(shape):
    assert compress(np.empty(shape), REFERENCE).shape == shape


@pytest.mark.parametrize(
    "x, options, value",
    [
        (np.int16([[16384, -32768]]), {"input_format": "ci16"}, 0.5 - 1j),
        (np.int16([16384, -32768]), {"input_format": "ci16"}, 0.5 - 1j),
        (np.uint8([192, 0]), {"input_format": "cu8"}, 0.5 - 1j),
        (np.int16([16384]), {}, 0.5),
        (np.uint8([0]), {}, -1),
        (np.int32([2**30]), {}, 0.5),
        ([3], {}, 3),
    ],
)
def test_integers_scale_as_in_sigmf(x, options, value):
    assert_exact(compress(x, [1], **options), [value])


def test_out_may_be_the_input_or_strided():
    x = noise((3, 50_000))
    right = compressed(x, REFERENCE)
    strided = np.zeros((50_000, 3), np.complex64).T
    assert error(compress(x, REFERENCE, out=strided), right) < BOUND
    assert compress(x, REFERENCE, out=x) is x
    assert error(x, right) < BOUND


def test_a_results_memory_is_reused_only_once_no_view_of_it_is_left():
    x = np.ones(1 << 18, np.complex64)
    y = compress(x, [1])
    address, view = y.ctypes.data, y[5:9]
    del y
    other = compress(2 * x, [1])
    assert other.ctypes.data != address
    assert_exact(view, np.ones(4))
    del view
    assert compress(x, [1]).ctypes.data == address


def test_bank_of_one_keeps_its_axis():
    assert compress(noise((4, 30)), REFERENCE[None]).shape == (4, 1, 30)


def test_a_reference_changed_in_place_is_noticed():
    reference = np.ones(1, np.complex64)
    assert_exact(compress([1], reference, normalize="none"), [1])
    reference[0] = 2
    assert_exact(compress([1], reference, normalize="none"), [2])


def test_repeated_calls_do_not_plan_again(monkeypatch):
    compress(noise(50), REFERENCE, window=np.ones(20))
    monkeypatch.setattr(pulsecomp.compression, "Compressor", None)
    assert compress(noise(50), REFERENCE.copy(), window=np.ones(20)).shape == (50,)


@pytest.mark.parametrize("reference", [REFERENCE[None], Filter(noise((2, 9)), 3, per_pulse=True)])
def test_pickles(reference):
    compressor = Compressor(reference, window="hann", output="power", gate=(2, 30))
    x = noise((4, 50))
    assert np.array_equal(pickle.loads(pickle.dumps(compressor))(x), compressor(x))


def test_threads_share_a_compressor(device):
    compressor = Compressor(REFERENCE, device=device)
    inputs = [noise((n % 3 + 1, 5000), n) for n in range(24)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(compressor, inputs), strict=True):
            assert error(y, compressed(x, REFERENCE)) < BOUND


def test_releases_the_gil():
    x = np.ones(1 << 24, np.complex64)
    out = np.zeros_like(x)
    options = {"out": out, "device": "cpu", "threads": 1}
    thread = threading.Thread(target=compress, args=(x, [1]), kwargs=options)
    thread.start()
    seen_half_done = False
    while thread.is_alive():
        seen_half_done |= out[0] != 0 and out[-1] == 0
    assert seen_half_done


def peak_on_cpu(seed):
    return abs(compress(noise((64, 5000), seed), REFERENCE, device="cpu", threads=2)).max()


def test_works_in_a_forked_child():
    here = peak_on_cpu(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(peak_on_cpu, (1,)).get(60) == here


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"reference": []}, "reference is empty"),
        ({"reference": [0, 0]}, "reference is all zero"),
        ({"reference": [[1, 1], [0, 0]]}, "reference 1 is all zero"),
        ({"reference": [1, np.nan]}, "reference is not finite at sample 1"),
        ({"reference": "chirp"}, "reference must hold numbers"),
        ({"reference": np.ones((2, 2, 2))}, "reference must have 1 axis"),
        ({"reference": np.ones(2**22 + 1)}, "length is 4194305, but must be from 1 to 4194304"),
        ({"reference": [1, 1], "window": "hann"}, "window leaves nothing"),
        ({"x": 1.0}, "x must have at least one axis"),
        ({"x": ["a"]}, "x must hold numbers"),
        ({"windw": "hann"}, "unknown option 'windw'"),
        ({"window": "han"}, "unknown window 'han'"),
        ({"window": "taylor:4"}, "taylor:NBAR,DB"),
        ({"window": [1, 2]}, "window has 2 weights, but 20"),
        ({"normalize": "unit"}, "unknown normalize 'unit'"),
        ({"output": 1}, "output must be a string"),
        ({"device": "cuda:x"}, "unknown device 'cuda:x'"),
        ({"presum": 0}, "presum is 0"),
        ({"presum": 3}, "does not divide the 2 pulses"),
        ({"presum": 1.5}, "presum is 1.5"),
        ({"gate": (5, 5)}, "gate .* is empty"),
        ({"gate": (5, 31)}, "does not fit a pulse of 30"),
        ({"window": np.ones((2, 10))}, "window must be an array of numbers with 1 axis"),
        ({"reference": [0, 1, 1, 1, 0], "window": [1, 2]}, "5 are needed, or 3 for the pulse"),
        ({"x": np.ones((50, 2))}, "50 pulses of 2 samples.*I and Q.*x.T"),
        ({"x": np.broadcast_to(1j, 10**13)}, r"shape \(10000000000000,\) needs \d+ MiB"),
        ({"reference": np.broadcast_to(1j, 10**13)}, "size is 10000000000000, but must be"),
        ({"reference": np.zeros(2**26 + 1, "c8")}, "size is 67108865, but must be from 1 to"),
        ({"resident": "no"}, "resident must be True or False"),
        ({"resident": True, "presum": 2}, "resident kernel cannot presum"),
        ({"resident": True, "method": "cufft"}, "resident kernel cannot presum or use cuFFT"),
        ({"channels": 2}, "unknown option 'channels'"),
        ({"max_latency": 0}, "unknown option 'max_latency'"),
        ({"deadline": 0}, "deadline is 0"),
        ({"input_format": "ci16"}, "must be int16"),
        ({"input_format": "rf32"}, "rf32 input must be float32, not complex64"),
        ({"x": np.ones(4, np.float32), "input_format": "cf32"}, "must be complex64"),
        ({"out": np.zeros((2, 30))}, "out must be complex64 of shape"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compress(**{"x": noise((2, 30)), "reference": REFERENCE, **arguments})


def test_a_result_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match=r"the result needs 1048576 MiB of memory, but \d+ MiB"):
        compress(np.zeros(2**25, np.complex64), np.ones((2**12, 64)))


def test_missing_gpu_is_an_error_that_says_why():
    with pytest.raises(pulsecomp.DeviceError, match="CUDA|driver|card"):
        Compressor([1], device="cuda:99")


def test_lookalikes_in_turn_are_told_apart():
    x, reference = noise((40, 40)), noise(9, 1)
    compressor = Compressor(reference)
    unaligned = np.frombuffer(b"0" + x.tobytes(), np.complex64, offset=1).reshape(x.shape)
    for other in (x.T, x[::-1], x.astype(">c8"), x.real.astype(np.float64), unaligned):
        compressor(x)
        assert error(compressor(other), compressed(other, reference)) < BOUND
