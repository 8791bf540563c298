"""Times how promptly a flowgraph answers at each rate, and how long a stall a radio survives.

    python3 benchmarks/promptness.py [--rates 8e3 48e3 ...]

Target: first output, Head, stop() and a change of reference each take at most 0.25 s more than with
stock blocks, beyond the pulses that an output needs.
"""

import argparse
import ctypes
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blocks, filter, gr, pulsecomp

TAPS = np.ones(32) / 32
BINS = 64
PULSES = 8
Chain = list[Any]


def seconds_until(condition: Callable[[], bool]) -> float:
    """Gives up after 20 s."""
    began = time.monotonic()
    while not condition() and time.monotonic() - began < 20:
        time.sleep(0.001)
    return time.monotonic() - began


def started(*chain: Any) -> Any:
    graph = gr.top_block()
    graph.connect(*chain)
    graph.start()
    return graph


def seconds_to_stop(graph: Any) -> float:
    began = time.monotonic()
    graph.stop()
    graph.wait()
    return time.monotonic() - began


def interval(rate: float) -> int:
    """Samples from one pulse to the next, at no more than 10 kHz."""
    return max(BINS, round(rate / 1e4))


def radar(rate: float, detects: bool = False) -> Chain:
    pri = interval(rate) / rate
    framer = pulsecomp.pulse_framer(rate, pri, BINS, "count")
    if detects:
        return [framer, pulsecomp.pulse_doppler(TAPS, BINS, PULSES, rate, pri)]
    return [framer, pulsecomp.pulse_compressor(TAPS, BINS)]


def behind_a_throttle(chain: Chain, rate: float, step: int) -> tuple[float, float, float]:
    """The first output, a Head of 0.25 s, and stop(). An output stands for `step` samples."""
    item = chain[-1].output_signature().sizeof_stream_item(0)
    source = [blocks.null_source(8), blocks.throttle(8, rate)]
    sink = blocks.null_sink(item)
    graph = started(*source, *chain, sink)
    first = seconds_until(lambda: sink.nitems_read(0) > 0) - step / rate
    time.sleep(0.3)
    stop = seconds_to_stop(graph)
    graph.disconnect_all()

    items = int(np.ceil(0.25 * rate / step))
    began = time.monotonic()
    started(*source, *chain, blocks.head(item, items), sink).wait()
    return first, time.monotonic() - began - items * step / rate, stop


def change_is_heard(chain: Chain, change: Callable[[Any], None], rate: float) -> float:
    """The output waits for a Throttle, as it would for a sound card or a transmitter."""
    probe = blocks.probe_signal_c()
    graph = started(*chain, blocks.throttle(8, rate), probe)
    time.sleep(1.2)
    change(-TAPS)
    heard = seconds_until(lambda: probe.level().real < 0)
    seconds_to_stop(graph)
    return heard


def print_delays(rate: float) -> None:
    def ones() -> Any:
        return blocks.vector_source_c(np.ones(4096), True)

    stock, ours = filter.fft_filter_ccc(1, TAPS), pulsecomp.matched_filter(TAPS)
    source = pulsecomp.pulse_source(np.ones(1000), rate, 1000 / rate)
    changes = {
        "fft_filter_ccc": change_is_heard([ones(), stock], stock.set_taps, rate),
        "matched_filter": change_is_heard([ones(), ours], ours.set_reference, rate),
    }
    for name, chain, step in (
        ("fft_filter_ccc", [filter.fft_filter_ccc(1, TAPS)], 1),
        ("matched_filter", [pulsecomp.matched_filter(TAPS)], 1),
        ("framer, pulse_compressor", radar(rate), interval(rate)),
        ("framer, pulse_doppler", radar(rate, detects=True), PULSES * interval(rate)),
    ):
        delays = "".join(f"{delay:8.2f}" for delay in behind_a_throttle(chain, rate, step))
        change = f"{changes[name]:8.2f}" if name in changes else ""
        print(f"{rate:11,.0f}  {name:26}{delays}{change}", flush=True)
    heard = change_is_heard([source], lambda _: source.set_reference(-np.ones(1000)), rate)
    print(f"{rate:11,.0f}  {'pulse_source':50}{heard:8.2f}", flush=True)


class Radio(gr.sync_block):
    """Hands over the samples that are due, as many as there is room for, without writing them."""

    def __init__(self, rate: float) -> None:
        gr.sync_block.__init__(self, "Radio", None, [np.complex64])
        self.rate, self.began, self.sent = rate, 0.0, 0

    def work(self, _: Any, outputs: Any) -> int:
        self.began = self.began or time.monotonic()
        time.sleep(0.0002)
        due = int((time.monotonic() - self.began) * self.rate) - self.sent
        count = min(max(due, 1), len(outputs[0]))
        self.sent += count
        return count


def longest_stall(rate: float, after: float, most: float) -> float:
    """Stalls the block's thread in a signal handler, and sees how long the radio goes on."""
    radio, taken = Radio(rate), []

    @ctypes.CFUNCTYPE(None, ctypes.c_int)
    def stall(_: int) -> None:
        before = radio.sent
        time.sleep(most)
        taken.append(radio.sent - before)

    libc = ctypes.CDLL(None)
    libc.signal(signal.SIGRTMIN, stall)
    graph = started(radio, pulsecomp.matched_filter(TAPS, threads=1), blocks.null_sink(8))
    time.sleep(after)
    [thread] = [
        int(task.name)
        for task in Path("/proc/self/task").iterdir()
        if (task / "comm").read_text().startswith("matched_filter")
    ]
    libc.tgkill(os.getpid(), thread, signal.SIGRTMIN)
    seconds_until(lambda: bool(taken))
    seconds_to_stop(graph)
    return float(taken[0] / rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rates", type=float, nargs="*", default=[8e3, 48e3, 1e6, 1e8])
    arguments = parser.parse_args()
    for rate, after, most in ((50e6, 0.02, 0.1), (50e6, 0.3, 0.1), (2e6, 0.3, 1)):
        stalls = sorted(longest_stall(rate, after, most) for _ in range(5))
        print(
            f"{rate / 1e6:.0f} MS/s, {after} s after the start, survives {stalls[2] * 1e3:.0f} ms"
        )
    print(f"\n{'Samples/s':>11}  {'Delay in seconds':26}   First    Head  stop()  Change")
    for rate in arguments.rates:
        print_delays(rate)


if __name__ == "__main__":
    main()
