#!/usr/bin/env python3
"""Times `recording_sink` beside GNU Radio's File Sink, on the same stream and the same disk.

Each pair runs in turn, and the best of several runs counts. The files go to the page cache if they
fit, so the rates are those of the sinks and not of the disk.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from gnuradio import blocks, gr, pulsecomp

RATE = 100e6
# The samples in a pulse, or None for a stream, and the number of channels.
CASES = [(None, 1), (3072, 1), (256, 1), (None, 4), (3072, 4)]


def seconds_to_record(folder, size, length, channels, ours):
    graph = gr.top_block()
    samples = size // 8 // channels
    ports = [blocks.head(8, samples) for _ in range(channels)]
    for head in ports:
        graph.connect(blocks.null_source(8), head)
    if length:
        framer = pulsecomp.pulse_framer(RATE, length / RATE, length, "count", channels=channels)
        for port, head in enumerate(ports):
            graph.connect(head, (framer, port))
        ports = [(framer, port) for port in range(channels)]
    if ours:
        sink = pulsecomp.recording_sink(folder / "x", length, channels=channels, sample_rate=RATE)
        inputs = [(sink, port) for port in range(channels)]
    else:
        inputs = [blocks.file_sink(8 * (length or 1), f"{folder}/{n}") for n in range(channels)]
    for port, into in zip(ports, inputs, strict=True):
        graph.connect(port, into)

    began = time.perf_counter()
    graph.run()
    seconds = time.perf_counter() - began
    written = sum(path.stat().st_size for path in folder.iterdir())
    if written < 0.99 * size:
        sys.exit(f"only {written} of {size} bytes were written")
    for path in folder.iterdir():
        path.unlink()
    os.sync()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--folder", help="by default, the one for temporary files")
    arguments = parser.parse_args()
    size = int(arguments.gigabytes * 1e9)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        for length, channels in CASES:
            times = [
                [seconds_to_record(Path(folder), size, length, channels, n) for n in (True, False)]
                for _ in range(arguments.runs)
            ]
            ours, theirs = (size / 1e9 / min(column) for column in zip(*times, strict=True))
            print(
                f"{f'pulses of {length}' if length else 'a stream'} in {channels} channel(s): "
                f"{ours:.2f} GB/s; file_sink {theirs:.2f} GB/s; {ours / theirs:.0%} (target 80%)"
            )


if __name__ == "__main__":
    main()
