"""Rings act as small as the stream is slow, and a flowgraph never hangs on them.

The time bounds are many times what a quiet machine needs. benchmarks/promptness.py has the targets.
"""

import os
import re
import threading
import time
from contextlib import contextmanager

import numpy as np
import pmt
import pytest
from flowgraphs import Sink, wait_for
from gnuradio import blocks, gr, pulsecomp
from oracle import BOUND, compressed, error, noise

CHIRP = pulsecomp.lfm(0.5, 32, 1)


def matched(reference=CHIRP):
    return pulsecomp.matched_filter(reference, device="cpu")


def chain(*parts):
    graph = gr.top_block()
    graph.connect(*parts)
    return graph


@contextmanager
def running(graph):
    graph.start()
    try:
        yield graph
    finally:
        graph.stop()
        graph.wait()


def assert_ends(graph, seconds=15):
    waiter = threading.Thread(target=graph.wait)
    waiter.start()
    waiter.join(seconds)
    hung = waiter.is_alive()
    graph.stop()
    waiter.join()
    assert not hung


def run(graph, seconds=15):
    graph.start()
    assert_ends(graph, seconds)


def detector(rate):
    framer = pulsecomp.pulse_framer(rate, 256 / rate, 256, "count")
    return framer, pulsecomp.pulse_doppler(CHIRP, 256, 16, rate, 256 / rate, device="cpu")


@pytest.mark.parametrize("make", [lambda: [matched()], lambda: detector(48e3)])
def test_a_head_ends_a_slow_flowgraph(make):
    parts = make()
    item = parts[-1].output_signature().sizeof_stream_item(0)
    source = blocks.null_source(8), blocks.throttle(8, 48e3)
    run(chain(*source, *parts, blocks.head(item, 2), blocks.null_sink(item)), 4)


def test_a_slow_pipe_is_not_held_back():
    out, into = os.pipe()
    sink = blocks.null_sink(8)
    with running(chain(blocks.file_source(8, f"/dev/fd/{out}"), matched(), sink)):
        try:
            for _ in range(40):
                os.write(into, bytes(8 * 500))
                time.sleep(0.01)
            wait_for(lambda: sink.nitems_read(0) > 15_000, 5)
        finally:
            os.close(into)
    os.close(out)


@pytest.mark.parametrize(
    "make",
    [
        lambda: [blocks.null_source(8), matched()],
        lambda: [pulsecomp.pulse_source(CHIRP, 48e3, 0.01)],
        lambda: [pulsecomp.echo_simulator(CHIRP, 48e3, 0.01, noise=1)],
    ],
)
def test_little_waits_for_a_slow_reader(make):
    """Each ring could hold five seconds or more."""
    parts, throttle = make(), blocks.throttle(8, 48e3)
    held = []
    with running(chain(*parts, throttle, blocks.null_sink(8))):
        time.sleep(0.5)
        for _ in range(10):
            held.append(parts[0].nitems_written(0) - throttle.nitems_read(0))
            time.sleep(0.03)
    assert max(held) < 48e3 * 0.5 and min(held) < 48e3 * 0.2


def test_rings_shrink_when_a_fast_stream_slows_down():
    source, throttle = pulsecomp.pulse_source(CHIRP, 1e6, 1e-3), blocks.throttle(8, 1e9)

    def held():
        return source.nitems_written(0) - throttle.nitems_read(0)

    with running(chain(source, throttle, blocks.null_sink(8))):
        wait_for(lambda: held() > 200_000, 10)
        throttle.set_sample_rate(4e5)
        time.sleep(1.2)
        wait_for(lambda: held() < 50_000, 10)
        time.sleep(0.2)
        assert held() < 100_000


class SlowCallSink(gr.sync_block):
    """Takes as long over one item as over thousands, as a sink that draws a plot does."""

    def __init__(self):
        gr.sync_block.__init__(self, "SlowCallSink", [np.complex64], None)
        self.calls = 0

    def work(self, inputs, _):
        time.sleep(0.12)
        self.calls += 1
        return len(inputs[0])


def test_a_reader_with_slow_calls_is_not_fed_ever_less():
    sink = SlowCallSink()
    run(chain(pulsecomp.pulse_source(CHIRP, 1e6, 1e-3, pulses=30), sink))
    assert sink.calls < 25


class Radio(gr.sync_block):
    """Gives samples at its own pace, as far as there is room for them."""

    def __init__(self, rate):
        gr.sync_block.__init__(self, "Radio", None, [np.complex64])
        self.rate, self.sent = rate, 0

    def work(self, _, outputs):
        time.sleep(0.005)
        count = min(round(0.005 * self.rate), len(outputs[0]))
        outputs[0][:count] = 0
        self.sent += count
        return count


class StallingSink(gr.sync_block):
    def __init__(self):
        gr.sync_block.__init__(self, "StallingSink", [np.complex64], None)
        self.flowing = threading.Event()
        self.flowing.set()

    def work(self, inputs, _):
        self.flowing.wait()
        return len(inputs[0])


def test_a_radio_goes_on_through_a_stall_far_longer_than_the_window():
    radio, sink = Radio(100e3), StallingSink()
    with running(chain(radio, matched(), sink)):
        wait_for(lambda: radio.sent > 40_000)
        sink.flowing.clear()
        try:
            wait_for(lambda: radio.sent > 140_000, 10)
        finally:
            sink.flowing.set()


def test_a_lock_loses_little():
    source, sink = blocks.vector_source_c(np.ones(300_000, "c8")), Sink(8)
    graph = chain(source, matched([1]), blocks.throttle(8, 3e5), sink)
    graph.start()
    wait_for(lambda: sink.items > 100_000)
    graph.lock()
    graph.unlock()
    assert_ends(graph)
    assert sink.items > 220_000


class Gatherer(gr.basic_block):
    """Needs many items at once, and says so only in forecast()."""

    def __init__(self, count):
        gr.basic_block.__init__(self, "Gatherer", [np.complex64], [np.complex64])
        self.count = count

    def forecast(self, _, inputs):
        return [self.count] * inputs

    def general_work(self, inputs, outputs):
        outputs[0][0] = inputs[0][0]
        self.consume_each(self.count)
        return 1


@pytest.mark.parametrize("make", [Gatherer, lambda count: blocks.stream_to_vector(8, count)])
def test_a_reader_that_needs_much_gets_it(make):
    reader = make(20_000)
    sink = Sink(reader.output_signature().sizeof_stream_item(0))
    run(chain(pulsecomp.pulse_source(CHIRP, 1e6, 1e-3, pulses=60), reader, sink))
    assert sink.items == 3


def fork_and_join(x, branch, fork=None):
    """Adds `x` to what `branch` makes of it, behind a ring that our blocks cannot enlarge."""
    source, add, sink = blocks.vector_source_c(x), blocks.add_cc(), Sink(8)
    source.set_block_alias(f"fork{source.unique_id()}")
    if fork:
        source.set_min_output_buffer(fork)
    graph = chain(source, blocks.copy(8), *branch, add, sink)
    graph.connect(source, (add, 1))
    run(graph)
    return source.alias(), sink


def test_the_cure_that_a_deadlock_names_works():
    x, reference = noise(100_000), noise(20_000, 1)
    block = matched(reference)
    name, _ = fork_and_join(x, [block])
    cure = re.search(rf"Give {name} a min_output_buffer .* of (\d+),", block.stats()["error"])
    block = matched(reference)
    _, sink = fork_and_join(x, [block], int(cure[1]))
    assert block.stats()["error"] == ""
    assert error(sink.data(), compressed(x, reference) + x) < BOUND


def test_a_block_that_would_wait_for_a_whole_batch_is_hurried():
    x, block = noise(20_000), pulsecomp.matched_filter([1], max_latency=60, device="cpu")
    _, sink = fork_and_join(x, [block])
    assert error(sink.data(), 2 * x) < BOUND


def test_a_branch_may_lag_by_all_that_our_ring_holds():
    x, reference = noise(200_000), noise(50_000, 1)
    source, add, sink = blocks.vector_source_c(x), blocks.add_cc(), Sink(8)
    graph = chain(source, blocks.copy(8), matched(reference), add, sink)
    graph.connect(source, blocks.copy(8), matched([1]), (add, 1))
    run(graph)
    assert error(sink.data(), compressed(x, reference) + x) < BOUND


class PausedSink(gr.basic_block):
    def __init__(self):
        gr.basic_block.__init__(self, "PausedSink", [np.complex64], None)
        self.until = time.monotonic() + 2.5

    def general_work(self, inputs, _):
        time.sleep(0.002)
        self.consume_each(len(inputs[0]) if time.monotonic() > self.until else 0)
        return 0


def test_a_third_branch_that_pauses_is_no_deadlock():
    source, block = blocks.vector_source_c(noise(50_000)), matched()
    add, sink, paused = blocks.add_cc(), Sink(8), PausedSink()
    graph = chain(source, blocks.copy(8), block, add, sink)
    graph.connect(source, (add, 1))
    graph.connect(source, paused)
    run(graph)
    assert (sink.items, block.stats()["error"]) == (50_000, "")


def added_under_lock(graph, source, block, sink):
    wait_for(lambda: source.nitems_written(0) > 0)
    graph.lock()
    graph.connect(source, block, sink)
    graph.unlock()


def test_a_block_added_under_lock_works_and_leaves_no_trace():
    source, block, sink = blocks.vector_source_c([1] * 64, True), matched([1] * 99), Sink(8)
    kept = blocks.null_sink(8)
    with running(chain(source, blocks.throttle(8, 1e6), kept)) as graph:
        added_under_lock(graph, source, block, sink)
        wait_for(lambda: sink.items > 50_000)
        graph.lock()
        graph.disconnect(source, block, sink)
        graph.unlock()
        del block
        wait_for(lambda: kept.nitems_read(0) > 100_000)
    assert error(sink.data(), np.ones(sink.items)) < BOUND


def test_a_block_too_large_to_add_under_lock_says_so():
    source, block, status = blocks.null_source(8), matched(noise(9000)), blocks.message_debug()
    with running(chain(source, blocks.throttle(8, 1e6), blocks.null_sink(8))) as graph:
        graph.lock()
        graph.connect(source, block, blocks.null_sink(8))
        graph.msg_connect(block, "status", status, "store")
        graph.unlock()
        wait_for(status.num_messages, 10)
    assert "connected under lock()" in pmt.to_python(status.get_message(0))["message"]
    assert source.alias() in block.stats()["error"]
