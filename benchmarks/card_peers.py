"""The other ways to compress on a GPU, each at its best settings, and a way to time them."""

import ctypes
import functools
import math
import subprocess
from collections.abc import Callable
from typing import Any

import cupy as cp
import numpy as np
import torch

Array = Any


def seconds(call: Callable[[], object], span: float = 0.004) -> float:
    """Return the median time of a call, from runs of calls that keep the card busy."""

    def run(calls: int) -> float:
        start, end = cp.cuda.Event(), cp.cuda.Event()
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        return float(cp.cuda.get_elapsed_time(start, end)) / 1e3 / calls

    run(2)
    calls = math.ceil(span / run(2))
    return float(np.median([run(calls) for _ in range(3)]))


def noise(*shape: int) -> Array:
    """Return white noise on the card."""
    return cp.from_dlpack(torch.randn(shape, dtype=torch.complex64, device="cuda"))


def check(y: Array, right: Array, who: str) -> None:
    """Stop the benchmark if a result that it timed is wrong."""
    error = float(cp.linalg.norm((y - right).ravel()) / cp.linalg.norm(right.ravel()))
    if not error < (2e-6 if who == "pulsecomp" else 1e-4):
        raise SystemExit(f"{who} is wrong by {error:.1e}")


def correlate(x: Array, reference: Array, size: int) -> Array:
    """Return the circular correlation over `size` points, in float64."""
    spectrum = cp.fft.fft(reference.astype(complex), size).conj()
    return cp.fft.ifft(cp.fft.fft(x.astype(complex), size) * spectrum)


def _next_even_smooth(least: int) -> int:
    """Return the first even size from `least` on that has no factor but 2, 3 and 5."""
    odd_parts = (3**threes * 5**fives for threes in range(18) for fives in range(12))
    return min(odd << max(1, ((least - 1) // odd).bit_length()) for odd in odd_parts)


def whole_sizes(samples: int, length: int) -> set[int]:
    """Return the FFT sizes worth trying for a whole padded pulse."""
    least = samples + length - 1
    power = 1 << (least - 1).bit_length()
    smooth = {power * n // 8 for n in (5, 6, 7, 8)} | {_next_even_smooth(least)}
    return {size for size in smooth if size >= least}


def segment_sizes(samples: int, length: int) -> set[int]:
    """Return the powers of two worth trying for overlap-save."""
    powers = {1 << bits for bits in range(5, 25)}
    return {n for n in powers if 1.1 * length < n <= min(samples + length, max(4096, 32 * length))}


@functools.cache
def _three_pass_library() -> Any:
    library = ctypes.CDLL("libthree_pass.so")
    library.three_pass_make.restype = ctypes.c_void_p
    return library


def _pointer(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.data.ptr)


def _unit_spectra(bank: int, size: int) -> Array:
    """Spectra that keep the power, so that running in place again and again stays finite."""
    return (cp.exp(2j * cp.pi * cp.random.random((bank, size))) / size).astype(cp.complex64)


def _three_pass_at(size: int, count: int, bank: int) -> float:
    library = _three_pass_library()
    plan = ctypes.c_void_p(library.three_pass_make(size, count))
    data, spectra = noise(count, size), _unit_spectra(bank, size)
    out = cp.empty((bank, count, size), cp.complex64) if bank > 1 else data[None]
    right = cp.fft.ifft(cp.fft.fft(data[-1].astype(complex)) * spectra[-1]) * size

    def run() -> None:
        if library.three_pass_run(plan, _pointer(data), _pointer(spectra), bank, _pointer(out)):
            raise SystemExit("three-pass cuFFT failed")

    run()
    check(out[-1, -1], right, "three-pass cuFFT")
    time = seconds(run)
    library.three_pass_free(plan)
    return time


def three_pass(pulses: int, samples: int, length: int, bank: int = 1) -> float:
    """Return three-pass cuFFT's time at its best FFT size. Padding and cropping are not counted."""
    sizes = whole_sizes(samples, length) | segment_sizes(samples, length)
    counts = {size: pulses * -(-samples // (size - length + 1)) for size in sizes}
    fewest = min(size * count for size, count in counts.items())
    worth_it = [size for size in sizes if size * counts[size] <= 2 * fewest]
    return min(_three_pass_at(size, counts[size], bank) for size in worth_it)


@functools.cache
def _vkfft_per_point() -> dict[int, float]:
    """Return the time for each point of a large batch, at each size that VkFFT gets right."""
    pipe = subprocess.PIPE
    programs = {
        size: subprocess.Popen(["bench_vkfft", str(size)], stdin=pipe, stdout=pipe, stderr=pipe)
        for size in (1 << bits for bits in range(6, 18))
    }
    for program in programs.values():
        assert program.stdout is not None
        program.stdout.readline()
    times = {}
    for size, program in programs.items():
        output, complaint = program.communicate(b"\n")
        if program.returncode == 0:
            times[size] = float(output)
        else:
            print(f"VkFFT is left out at {size} points: {complaint.decode().strip()}")
    return times


def vkfft(pulses: int, samples: int, length: int) -> float:
    """Return VkFFT's time at its best power of two, from its rate on a large batch of that size."""
    times = [
        per_point * size * pulses * -(-samples // (size - length + 1))
        for size, per_point in _vkfft_per_point().items()
        if size > length
    ]
    return min(times, default=math.nan)


def cupy_compress(x: Array, reference: Array, size: int) -> Array:
    """Compress with CuPy, padded so that nothing wraps."""
    from cupyx.signal import pulse_compression  # CuPy 12 lacks it.

    return pulse_compression(x, reference, nfft=size)[:, : x.shape[1]]


def cupy_and_torch(x: Array, reference: Array) -> tuple[float, float]:
    """Return CuPy's and PyTorch's times at their best sizes. PyTorch has its spectrum ready."""
    samples, tensor = x.shape[1], torch.from_dlpack(x)
    times = []
    for size in whole_sizes(samples, len(reference)):
        spectrum = torch.fft.fft(torch.from_dlpack(reference), size).conj().resolve_conj()

        def with_torch(size: int = size, spectrum: Array = spectrum) -> Array:
            return torch.fft.ifft(torch.fft.fft(tensor, size).mul_(spectrum), norm="forward")

        right = correlate(x[-1], reference, size)[:samples]
        check(cupy_compress(x, reference, size)[-1], right, "CuPy")
        check(cp.from_dlpack(with_torch()[-1, :samples]) / size, right, "PyTorch")
        with_cupy = functools.partial(cupy_compress, x, reference, size)
        times.append((seconds(with_cupy), seconds(with_torch)))
    cupy_times, torch_times = zip(*times, strict=True)
    return min(cupy_times), min(torch_times)
