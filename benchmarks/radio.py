"""Times the framer and the source beside `blocks.copy`, then simulator, framer and compressor.

    python3 benchmarks/radio.py [--device auto] [--seconds 0.5] [--bursts-only]

It first times the source's bursts into a stand-in for UHD's sink, which is `bench_bursts`.

Targets: 50,000 of the USRP example's bursts a second, 80% of `blocks.copy`'s rate, and 200 MS/s for
the chain on a GPU host.
"""

import argparse
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gnuradio import blocks, gr, pulsecomp

RATE = 200e6
CHIRP = pulsecomp.lfm(160e6, 1024 / RATE, RATE)
METRES_PER_BIN = 299_792_458 / 2 / RATE
Chain = list[Any]


def rate_of(make: Callable[[], Chain], seconds: float) -> float:
    """Return the median of three runs, in millions of samples a second out of the first block."""
    rates = []
    for _ in range(3):
        chain = make()
        sink = blocks.null_sink(chain[-1].output_signature().sizeof_stream_item(0))
        graph = gr.top_block()
        graph.connect(*chain, sink)
        graph.start()
        time.sleep(seconds / 4)
        first, start = chain[0].nitems_written(0), time.perf_counter()
        time.sleep(seconds)
        rates.append((chain[0].nitems_written(0) - first) / (time.perf_counter() - start) / 1e6)
        graph.stop()
        graph.wait()
        if hasattr(chain[-1], "stats") and chain[-1].stats().get("error"):
            raise SystemExit(chain[-1].stats()["error"])
    return statistics.median(rates)


def print_burst_rates(seconds: float) -> None:
    """Each is the median of three runs. The USRP example's bursts have 264 samples."""
    program = shutil.which("bench_bursts")
    if not program:
        raise SystemExit("bench_bursts is not on the PATH: build with -DENABLE_BENCHMARKS=ON")
    print(f"{'Into a sink that handles tags as UHD does':52} {'Bursts/s':>8}")
    for length in (13, 64, 264, 4096):
        command = [program, str(length), str(seconds)]
        rate = statistics.median(float(subprocess.check_output(command)) for _ in range(3))
        print(f"{f'pulse_source, bursts of {length}':54} {rate:6.0f}")


def copy(ring: int | None) -> Chain:
    chain = [blocks.null_source(8), blocks.copy(8)]
    for block in chain if ring else ():
        block.set_min_output_buffer(0, ring)
    return chain


def framer(interval: float, length: int) -> Chain:
    """Counting runs the code that timestamps do, and `null_source` has none."""
    return [blocks.null_source(8), pulsecomp.pulse_framer(RATE, interval / RATE, length, "count")]


def source(interval: float, mode: Any) -> Chain:
    return [pulsecomp.pulse_source(CHIRP[: round(interval) // 4], RATE, interval / RATE, mode)]


def radar(stages: int, sync: Any = "time", device: str = "auto", **scene: Any) -> Chain:
    """The first `stages` of simulator, framer and compressor."""
    pri = 8192 / RATE
    targets = [(1500 * METRES_PER_BIN, 0, 0.3), (2000, 250, 0.1), (4000, -30, 0.03)]
    scene |= {"leakage": 1, "clutter": 0.003, "noise": 0.1, "overflow_rate": 20}
    leakage = CHIRP if sync == "direct_path" else None
    makers = [
        partial(pulsecomp.echo_simulator, CHIRP, RATE, pri, targets, **scene),
        partial(pulsecomp.pulse_framer, RATE, pri, 8192, sync, "drop", reference=leakage),
        partial(pulsecomp.pulse_compressor, CHIRP, 8192, device=device, on_fault="stop"),
    ]
    return [make() for make in makers[:stages]]


def checked_device(device: str) -> str:
    """Return the name of the device, once the chain has put the target in its bin on it."""
    chain, sink = radar(3, device=device, pulses=100), blocks.vector_sink_c(8192)
    graph = gr.top_block()
    graph.connect(*chain, sink)
    graph.run()
    bins = 100 + np.abs(np.reshape(sink.data(), (-1, 8192))[:, 100:]).argmax(axis=1)
    if set(bins) != {1500}:
        raise SystemExit(f"wrong result: the target is in bins {set(bins)}")
    return str(chain[-1].stats()["device_name"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each run")
    parser.add_argument("--bursts-only", action="store_true")
    arguments = parser.parse_args()
    print_burst_rates(arguments.seconds)
    if arguments.bursts_only:
        return

    measure = partial(rate_of, seconds=arguments.seconds)
    stock = measure(partial(copy, None))
    best = max(stock, *(measure(partial(copy, 1 << bits)) for bits in (16, 18, 20)))
    print(f"\n{'':54} {'MS/s':>6} {'of copy':>8} {'of copy at its best rings':>26}")
    cases: dict[str, Callable[[], Chain]] = {}
    for interval, length in ((256, 256), (1000, 1000), (8192.5, 8192), (200_000, 200_000)):
        cases[f"pulse_framer, {length} samples of each {interval}"] = partial(
            framer, interval, length
        )
    for interval in (256, 1000, 8192.5, 200_000):
        cases[f"pulse_source, continuous, an interval of {interval}"] = partial(
            source, interval, "continuous"
        )
    cases["pulse_source, bursts of 1024"] = partial(source, 8192, "burst")
    print(f"{'blocks.copy':54} {stock:6.0f}\n{'blocks.copy at its best rings':54} {best:6.0f}")
    for name, make in cases.items():
        rate = measure(make)
        print(f"{name:54} {rate:6.0f} {rate / stock:8.0%} {rate / best:26.0%}")

    print(f"\nThree targets, clutter, noise and overflows; {checked_device(arguments.device)}")
    for name, make in {
        "simulator": partial(radar, 1),
        "simulator, framer on the direct path": partial(radar, 2, "direct_path"),
        "simulator, framer, compressor": partial(radar, 3, device=arguments.device),
    }.items():
        print(f"{name:54} {measure(make):6.0f}")


if __name__ == "__main__":
    main()
