"""Times references that change with each pulse or each call, beside the peers and the targets.

The rows on the card need CuPy and PyTorch. Everyone scales the output so that a unit echo peaks at
1, and everyone's result is checked against float64.
"""

import argparse
import functools
import importlib.util
import itertools
import math
import os
from collections.abc import Callable
from typing import Any

import host_clock
import numpy as np

import pulsecomp

Array = Any
HEADLINE = 8192, 3072, 1024
# Pulses, samples and the reference's length, for a reference that is new at each call.
EACH_CALL = [(128, 9000, 1000), (1, 1 << 22, 1 << 21)]
# More references than `compress` keeps plans for, so that each is new to it when its call comes.
POOL = 7


def report(what: str, ours: float, peer: str, theirs: float, target: float | None) -> None:
    """Print our time, and how many times faster it is than the peer's."""
    ratio = theirs / ours
    verdict = (
        "" if target is None else f"target {target:g}x, {'met' if ratio >= target else 'MISSED'}"
    )
    print(f"  {what:52}{ours * 1e6:10.0f} us {ratio:7.2f}x {peer:10}{verdict}", flush=True)


def sizes_of(pulses: int, samples: int, length: int) -> str:
    """Return the label of a case."""
    return f"{pulses} x {samples}, reference {length}"


def check_on_card(y: Array, x: Array, references: Array, who: str) -> None:
    """Check the first, middle and last pulses of `y`. `references` is one row, or one for each."""
    import card_peers as peers
    import cupy as cp

    pulses, samples = x.shape
    size = max(peers.whole_sizes(samples, references.shape[-1]))
    for pulse in {0, pulses // 2, pulses - 1}:
        reference = cp.asarray(references if references.ndim == 1 else references[pulse])
        energy = cp.linalg.norm(reference.astype(complex)) ** 2
        peers.check(y[pulse], peers.correlate(x[pulse], reference, size)[:samples] / energy, who)


def by_torch(x: Array, references: Array) -> float:
    """Return PyTorch's time with a reference for each pulse, at its best FFT size."""
    import card_peers as peers
    import cupy as cp
    import torch

    pulses, rows = torch.from_dlpack(x), torch.from_dlpack(references)

    def compress(size: int) -> Array:
        # The scale goes on the references, which are the smallest array.
        scale = torch.linalg.vector_norm(rows, dim=1, keepdim=True).square_().mul_(size)
        spectra = torch.fft.fft(rows / scale, size).conj_physical_()
        product = torch.fft.fft(pulses, size).mul_(spectra)
        return torch.fft.ifft(product, norm="forward")[:, : x.shape[1]]

    sizes = peers.whole_sizes(x.shape[1], references.shape[1])
    times = {size: peers.seconds(functools.partial(compress, size)) for size in sizes}
    best = min(times, key=times.__getitem__)
    check_on_card(cp.from_dlpack(compress(best)), x, references, "PyTorch")
    return times[best]


def each_pulse_on_card(pulses: int, samples: int, length: int, headline: bool) -> None:
    """Time a reference for each pulse, with everything on the card."""
    import card_peers as peers

    x, references = peers.noise(pulses, samples), peers.noise(pulses, length)
    live = pulsecomp.Compressor(pulsecomp.Live(length))
    check_on_card(live(x, references=references), x, references, "pulsecomp")
    ours, theirs = peers.seconds(lambda: live(x, references=references)), by_torch(x, references)
    label = f"{sizes_of(pulses, samples, length)}, {live.stats()['method']}"
    report(label, ours, "PyTorch", theirs, 4 if headline else 2)
    if not headline:
        return

    def with_new_filter() -> Array:
        return pulsecomp.compress(x, pulsecomp.Filter(references, per_pulse=True))

    check_on_card(with_new_filter(), x, references, "pulsecomp")
    report("compress() with a new Filter", peers.seconds(with_new_filter), "PyTorch", theirs, 4)
    fixed = pulsecomp.Compressor(references[0])
    fixed_time = peers.seconds(lambda: fixed(x))
    report(f"{x.size / ours / 1e9:.0f} GS/s", ours, "fixed", fixed_time, 0.5)

    tapered = pulsecomp.Compressor(pulsecomp.Live(length), window="hamming")
    report(
        "with a window",
        peers.seconds(lambda: tapered(x, references=references)),
        "fixed",
        fixed_time,
        None,
    )


def each_call_on_card(pulses: int, samples: int, length: int) -> None:
    """Time `compress` with a new reference at each call, from the card and from the host."""
    import card_peers as peers
    import cupy as cp

    x = peers.noise(pulses, samples)

    def by_cupy(size: int, reference: Array) -> Array:
        reference = cp.asarray(reference)
        spectrum = cp.fft.fft(reference, size)
        cp.conj(spectrum, out=spectrum)
        spectrum /= cp.vdot(reference, reference).real * size
        product = cp.fft.fft(x, size)
        product *= spectrum
        return cp.fft.ifft(product, norm="forward")[:, :samples]

    def seconds(compress: Callable[[Array], Array], pool: list[Array], who: str) -> float:
        for reference in pool:
            y = compress(reference)
        check_on_card(y, x, reference, who)
        references = itertools.cycle(pool)
        return peers.seconds(lambda: compress(next(references)), 0.02)

    on_card = [peers.noise(length) for _ in range(POOL)]
    for place, pool in ("card", on_card), ("host", [each.get() for each in on_card]):
        ours = seconds(functools.partial(pulsecomp.compress, x), pool, "pulsecomp")
        theirs = min(
            seconds(functools.partial(by_cupy, size), pool, "CuPy")
            for size in peers.whole_sizes(samples, length)
        )
        report(f"{sizes_of(pulses, samples, length)} on the {place}", ours, "CuPy", theirs, 2)


def each_pulse_on_cpu(pulses: int, samples: int, length: int, threads: int) -> None:
    """Time a reference for each pulse on the CPU, beside a fixed one."""
    random = np.random.default_rng(0)
    x, references = (
        random.standard_normal((pulses, 2 * columns), np.float32).view(np.complex64)
        for columns in (samples, length)
    )
    live = pulsecomp.Compressor(pulsecomp.Live(length), device="cpu", threads=threads)
    fixed = pulsecomp.Compressor(references[0], device="cpu", threads=threads)
    ours = host_clock.seconds(lambda: live(x, references=references), warm=0.5)
    fixed_time = host_clock.seconds(lambda: fixed(x), warm=0.5)

    reference = references[-1].astype(complex)
    right = np.correlate(x[-1], reference, "full")[length - 1 :] / np.linalg.norm(reference) ** 2
    error = np.linalg.norm(live(x, references=references)[-1] - right) / np.linalg.norm(right)
    if not error < 2e-6:
        raise SystemExit(f"pulsecomp is wrong by {error:.1e}")
    report(
        f"{sizes_of(pulses, samples, length)}, threads={threads}", ours, "fixed", fixed_time, 0.5
    )


def random_cases(seed: int, draws: int) -> list[tuple[int, int, int]]:
    """Return pulses, samples and reference lengths. The last reference has 2**20 samples."""
    random = np.random.default_rng(seed)
    cases = []
    # One draw from each of equal bands, so that a few draws cover every method.
    for bits in [*(3 + 17 * (np.arange(draws) + random.random(draws)) / draws), 20]:
        length = round(2**bits)
        samples = round(length * 2 ** random.uniform(0.5, 3))
        cases.append((max(2, math.ceil(2 ** random.uniform(23, 25) / samples)), samples, length))
    return cases


def main() -> None:
    """Print each case's time, and its speed over that of a peer or of a fixed reference."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="for the sizes drawn at random")
    parser.add_argument("--draws", type=int, default=8)
    arguments = parser.parse_args()

    if importlib.util.find_spec("cupy"):
        import cupy as cp

        card = cp.cuda.runtime.getDeviceProperties(0)["name"].decode()
        print(f"A reference for each pulse, on the {card}")
        each_pulse_on_card(*HEADLINE, headline=True)
        print("The same at random sizes")
        for case in random_cases(arguments.seed, arguments.draws):
            each_pulse_on_card(*case, headline=False)
        print("compress() with a new reference at each call, and its input on the card")
        for case in EACH_CALL:
            each_call_on_card(*case)
    print("A reference for each pulse, on the CPU")
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        each_pulse_on_cpu(*HEADLINE, threads)


if __name__ == "__main__":
    main()
