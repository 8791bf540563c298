"""Times compression of data that is already on the card, beside each peer.

Needs CuPy and PyTorch, and the build's bin/ on PATH and lib/ on LD_LIBRARY_PATH.
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

import card_peers as peers
import cupy as cp
import numpy as np

import pulsecomp

REFERENCES = (13, 127, 1000, 4097, 16_384, 100_000)
Case = tuple[str, int, int, int, int]


def cases(seed: int, draws: int) -> list[Case]:
    """Return each case's kind, pulses, samples, reference length and bank."""
    chosen = [("headline", 8192, 3072, 1024, 1), ("small", 128, 9000, 1000, 1)]
    chosen += [("bank", 1024, 3072, 1024, 32), ("bank", 4, 500_000, 4000, 32)]
    for length in REFERENCES:
        for samples, total in (
            (3 * length, 25),
            (30 * length, 25),
            (30 * length, 22),
            (1 << 25, 25),
        ):
            chosen.append(("grid", max(1, (1 << total) // samples), samples, length, 1))
    random = np.random.default_rng(seed)
    for _ in range(draws):
        length = round(2 ** random.uniform(3, 20))
        samples = round(length * 2 ** random.uniform(0.5, 5))
        chosen.append(
            ("random", math.ceil(2 ** random.uniform(23, 26) / samples), samples, length, 1)
        )
    return chosen


def measure(case: Case, with_vkfft: bool) -> dict[str, Any]:
    """Return the case with each contender's time in seconds."""
    kind, pulses, samples, length, bank = case
    x, references = peers.noise(pulses, samples), peers.noise(bank, length)
    reference = references if bank > 1 else references[0]
    compressor = pulsecomp.Compressor(reference, normalize="none")
    y = compressor(x)
    right = peers.correlate(x[-1], references[-1], max(peers.whole_sizes(samples, length)))
    peers.check(y.reshape(-1, samples)[-1], right[:samples], "pulsecomp")

    row: dict[str, Any] = dict(
        zip(("kind", "pulses", "samples", "length", "bank"), case, strict=True)
    )
    row["method"] = compressor.stats()["method"]
    row["pulsecomp"] = peers.seconds(lambda: compressor(x))
    row["three_pass"] = peers.three_pass(pulses, samples, length, bank)
    if bank == 1:
        row["copy"] = peers.seconds(lambda: y.data.copy_from_device_async(x.data, x.nbytes))
        row["cupy"], row["torch"] = peers.cupy_and_torch(x, reference)
        if with_vkfft and length <= 16_384 and kind != "small":
            row["vkfft"] = peers.vkfft(pulses, samples, length)
    if kind == "small":
        on_host = reference.get()
        row["compress"] = peers.seconds(lambda: pulsecomp.compress(x, on_host, normalize="none"))
    return row


def main() -> None:
    """Print a row for each case, with each peer's time over ours."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="for the sizes drawn at random")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--no-vkfft", action="store_true")
    parser.add_argument("--json", type=Path, help="where to save the times, for plot.py")
    arguments = parser.parse_args()

    card = cp.cuda.runtime.getDeviceProperties(0)["name"].decode()
    others = ("copy", "three_pass", "cupy", "torch", "vkfft", "compress")
    print(f"{card}\n{'':9}{'pulses x samples':>19} {'reference':>10} {'method':16}  GS/s", *others)
    rows = []
    for case in cases(arguments.seed, arguments.draws):
        row = measure(case, not arguments.no_vkfft)
        rows.append(row)
        ours = row["pulsecomp"]
        print(
            "{kind:9}{pulses:>8} x {samples:>8} {length:>7}x{bank:<2} {method:16}".format(**row),
            f"{row['pulses'] * row['samples'] / ours / 1e9:5.1f}",
            *(f"{row[peer] / ours:6.2f}" if peer in row else "     -" for peer in others),
        )
        if arguments.json:
            arguments.json.write_text(json.dumps({"card": card, "rows": rows}))


if __name__ == "__main__":
    main()
