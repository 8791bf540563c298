"""Launches each compression kernel on as little data as selects it, for compute-sanitizer."""

import pytest
from oracle import BOUND, compressed, error, noise, stored

from pulsecomp import Compressor, Live


def run(gpu, length, shape, bank=(), input_format="cf32", presum=1, **options):
    reference, (raw, x) = noise((*bank, length), 1), stored(input_format, shape)
    options.update(device=gpu, on_fault="stop", deadline=600, input_format=input_format)
    compressor = Compressor(reference, presum=presum, **options)
    right = compressed(x.reshape(-1, presum, shape[-1]).mean(1), reference)
    assert error(compressor(raw), right) < BOUND
    return compressor.stats()["method"]


@pytest.mark.parametrize("size", [1 << bits for bits in range(4, 15)])
def test_fused_cuda_kernels(gpu, size):
    many = 1 + 140_000 // size
    assert run(gpu, size // 2, (many, size // 2)) == f"fused {size}"
    assert run(gpu, size // 2, (many // 3 + 1, size // 2), bank=(3,)) == f"fused {size}"
    assert run(gpu, size // 2, (1, size // 2), input_format="ci16") == f"mapped {size}"


@pytest.mark.parametrize("bits", range(15, 25))
def test_split_cuda_kernels(gpu, request, bits):
    if bits > 18:
        request.getfixturevalue("real_gpu")
    length = min(1 << bits - 1, 1 << 22)
    assert run(gpu, length, (1, (1 << bits) - length)).startswith("split")


@pytest.mark.parametrize("pulses, bank", [(37, ()), (1, (5,)), (3, (7,))])
def test_split_cuda_kernel_shares_its_slots(gpu, pulses, bank):
    assert run(gpu, 15_000, (pulses, 17_000), bank) == "split 32768"


def run_live(gpu, length, shape, rows, **options):
    references, x = noise((rows, length), 1), noise(shape)
    compressor = Compressor(Live(length), device=gpu, on_fault="stop", deadline=600, **options)
    y = compressor(x, references=references)
    for pulse in 0, -1:
        assert error(y[pulse], compressed(x[pulse], references[pulse])) < BOUND
    return compressor.stats()["method"]


@pytest.mark.parametrize("size", [1 << bits for bits in range(4, 15)])
def test_fused_cuda_kernels_for_a_live_reference(gpu, size):
    many = 1 + 140_000 // size
    own = " with its reference" if size < 16384 else ""
    assert run_live(gpu, size // 2, (many, size // 2), many) == f"fused {size}{own}"


@pytest.mark.parametrize("bits", range(15, 25))
def test_split_cuda_kernels_for_a_live_reference(gpu, request, bits):
    if bits > 17:
        request.getfixturevalue("real_gpu")
    length = min(1 << bits - 1, 1 << 22)
    assert run_live(gpu, length, (2, (1 << bits) - length), 2).startswith("split")


@pytest.mark.parametrize("size", [1 << bits for bits in range(4, 14)])
def test_cuda_kernels_that_store_a_live_spectrum(real_gpu, gpu, size):
    shape = (1 << 23) // size, size // 2
    assert run_live(gpu, size // 2, shape, 1) == f"fused {size}"


def test_other_cuda_kernels(gpu):
    assert run(gpu, 20_000, (2, 30_000), bank=(2,)).startswith("split")
    assert run(gpu, 100, (6, 900), bank=(2,), presum=3, method="cufft").startswith("cufft")
    assert run(gpu, 100, (1, 900), resident=True).startswith("resident")
