"""Arrays on the emulated card, where work runs only once someone waits for it."""

import contextlib

import numpy as np
import pytest
from oracle import BOUND, compressed, error, noise

import pulsecomp
from pulsecomp import Compressor, compress

REFERENCE, X = noise(20, 1), noise((16, 300))


@pytest.fixture
def cupy(emulated_cupy):
    return emulated_cupy


class Foreign:
    """Another library's array, whose memory is put to other use as soon as it is dropped."""

    def __init__(self, memory):
        self.memory = memory
        memory[...] = X

    def __del__(self):
        self.memory[...] = np.nan


class ByDlpack(Foreign):
    __dlpack__ = None

    def __dlpack_device__(self):
        return 2, 0


class Managed(ByDlpack):
    def __dlpack_device__(self):
        return 13, 0


class ByInterface(Foreign):
    __cuda_array_interface__ = None


@contextlib.contextmanager
def capture(cupy):
    cupy.runtime.cudaStreamBeginCapture(cupy.current.handle, 0)
    try:
        yield
    finally:
        result = cupy.runtime.cudaStreamEndCapture(cupy.current.handle, None)
    assert result == 0, "the capture was spoiled, or work was added to it"


def test_cupy_12s_managed_arrays_are_compressed_without_waiting(cupy):
    x = cupy.array(X)
    y = compress(x, REFERENCE)
    assert not y.memory.any()
    assert error(y.get(), compressed(X, REFERENCE)) < BOUND


@pytest.mark.parametrize("kind", [ByDlpack, Managed, ByInterface])
@pytest.mark.parametrize("operation", [compress, pulsecomp.range_doppler])
def test_a_foreign_temporary_lasts_until_it_has_been_read(cupy, kind, operation):
    memory = np.empty_like(X)
    y = operation(kind(memory), REFERENCE)
    assert np.isnan(memory).all()
    assert error(y.get(), operation(X, REFERENCE, device="cpu")) < 5 * BOUND


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("method", ["auto", "cufft"])
def test_capture_is_refused_and_harms_nothing(cupy, warm, method):
    x, compressor = cupy.array(X), Compressor(REFERENCE, method=method)
    detector = pulsecomp.PulseDoppler(REFERENCE, 300, 16, 1e6, 1e-3, method=method)
    calls = [lambda: compressor(x), lambda: detector(x, maps=True).maps]
    for call in calls if warm else ():
        call().get()
    with capture(cupy):
        for call in (*calls, lambda: compressor(ByDlpack(np.empty_like(X)))):
            with pytest.raises(ValueError, match="cannot be captured in a CUDA graph"):
                call()
    assert error(calls[0]().get(), compressed(X, REFERENCE)) < BOUND
    assert error(calls[1]().get(), detector(X, maps=True).maps) < 5 * BOUND
    assert compressor.stats()["faults"] == detector.stats()["faults"] == 0


def test_resident_is_refused_for_an_array_on_the_card(cupy):
    with pytest.raises(ValueError, match="resident is for arrays in host memory"):
        compress(cupy.array(X), REFERENCE, resident=True)
