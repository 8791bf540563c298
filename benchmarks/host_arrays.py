"""Times NumPy arrays in and out: the CPU beside SciPy, the GPU beside CuPy, and "auto"."""

import argparse
import functools
import importlib.util
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from host_clock import seconds
from scipy import fft, signal

import pulsecomp

Array = Any
CASES = [
    (1, 4096, 1000),
    (128, 9000, 1000),
    (8192, 3072, 1024),
    (100_000, 200, 13),
    (1, 1 << 24, 127),
    (37, 201_733, 5003),
    (4, 3_000_000, 100_000),
]


def by_scipy(x: Array, reference: Array, threads: int) -> dict[str, Callable[[], Array]]:
    """Return SciPy's ways to the same result. The plain FFT has its spectrum ready."""
    samples, length = x.shape[1], len(reference)
    kernel = reference[None, ::-1].conj()
    size = fft.next_fast_len(samples + length - 1)
    spectrum = fft.fft(reference, size).conj()

    def convolve(function: Callable[..., Array]) -> Array:
        with fft.set_workers(threads):
            return function(x, kernel, axes=1)[:, length - 1 :]

    def plain() -> Array:
        product = fft.fft(x, size, workers=threads)
        product *= spectrum
        return fft.ifft(product, overwrite_x=True, workers=threads)[:, :samples]

    return {
        "fftconvolve": functools.partial(convolve, signal.fftconvolve),
        "oaconvolve": functools.partial(convolve, signal.oaconvolve),
        "plain FFT": plain,
    }


def by_cupy(x: Array, reference: Array) -> tuple[float, float]:
    """Return the time of `cp.asnumpy(f(cp.asarray(x)))`, and of the same on pinned memory."""
    import card_peers
    import cupy as cp
    import cupyx

    there = cp.asarray(reference)
    pinned_in, pinned_out = cupyx.empty_like_pinned(x), cupyx.empty_like_pinned(x)
    pinned_in[...] = x
    on_card = cp.asarray(x)
    size = min(
        card_peers.whole_sizes(x.shape[1], len(reference)),
        key=lambda size: card_peers.seconds(lambda: card_peers.cupy_compress(on_card, there, size)),
    )

    def pinned() -> None:
        on_card.set(pinned_in)
        card_peers.cupy_compress(on_card, there, size).get(out=pinned_out)

    plain = seconds(lambda: cp.asnumpy(card_peers.cupy_compress(cp.asarray(x), there, size)))
    return plain, seconds(pinned)


def time_ours(x: Array, reference: Array, right: Array, **options: Any) -> float:
    """Return the time of a call that allocates its output, as the peers' do."""
    compressor = pulsecomp.Compressor(reference, normalize="none", **options)
    time_taken = seconds(lambda: compressor(x), warm=0.1)
    if not np.linalg.norm(compressor(x)[-1] - right) < 4e-6 * np.linalg.norm(right):
        raise SystemExit(f"wrong result with {options}")
    return time_taken


def main() -> None:
    """Print a row for each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", choices=("cpu", "gpu"), help="leave out the other's peer")
    arguments = parser.parse_args()
    threads, random = arguments.threads, np.random.default_rng(0)
    with_gpu = arguments.only != "cpu" and importlib.util.find_spec("cupy")

    for pulses, samples, length in CASES:
        x = random.standard_normal((pulses, 2 * samples), np.float32).view(np.complex64)
        reference = random.standard_normal(2 * length, np.float32).view(np.complex64)
        right = by_scipy(x[-1:], reference, threads)["oaconvolve"]()[0]
        ours = functools.partial(time_ours, x, reference, right, threads=threads)
        cpu = ours(device="cpu")
        line = f"{pulses:>6} x {samples:>8}, {length:>6}: CPU {x.size / cpu / 1e9:5.2f} GS/s"
        if arguments.only != "gpu":
            times = {name: seconds(way) for name, way in by_scipy(x, reference, threads).items()}
            best = min(times, key=times.__getitem__)
            convolution = min(times["fftconvolve"], times["oaconvolve"])
            line += f", {convolution / cpu:5.1f}x SciPy's convolution"
            line += f", {times[best] / cpu:5.1f}x {best}"
        if with_gpu:
            gpu, (plain, pinned) = ours(device="cuda"), by_cupy(x, reference)
            line += f"; GPU {x.size / gpu / 1e9:5.2f} GS/s, {plain / gpu:4.1f}x CuPy"
            line += f", {pinned / gpu:4.1f}x pinned"
            line += f"; auto takes {ours() / min(cpu, gpu):4.2f}x the best"
        print(line)


if __name__ == "__main__":
    main()
