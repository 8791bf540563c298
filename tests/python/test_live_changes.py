"""Blocks whose reference, flowgraph or thread changes under them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pmt
import pytest
from flowgraphs import Chain, Sink, tag, tags_of, wait_for
from gnuradio import blocks, fft, gr, pulsecomp
from gnuradio.pulsecomp import Filter, matched_filter, pulse_compressor
from oracle import BOUND, compressed, correlate, error, noise


@pytest.mark.parametrize("latency", [{}, {"max_latency": 0}, {"resident": True}])
def test_each_reference_holds_from_its_tag(backend, latency):
    filters = [(noise(n, n + lead), lead) for n, lead in [(50, 0), (50, 0), (900, 700), (3, 0)]]
    filters[1] = (2j * filters[1][0], 0)
    x = noise(40_000)

    def change(sent):
        wait_for(lambda: chain.sink.items >= sent - 900)
        if sent in (10_000, 20_000, 30_000):
            block.set_reference(Filter(*filters[sent // 10_000]))

    block = matched_filter(Filter(*filters[0]), normalize="none", **latency, **backend)
    chain = Chain(block, x, chunks=(2000,), between=change)
    y = chain.run().sink.data()
    starts, numbers = zip(*tags_of(chain.sink, "new_reference"), strict=True)
    assert numbers == (1, 2, 3)
    for (taps, lead), first, end in zip(filters, (0, *starts), (*starts, len(x)), strict=True):
        assert error(y[first:end], correlate(x, taps, lead)[first:end]) < BOUND


@pytest.mark.parametrize(
    "message",
    [
        pmt.init_c32vector(2, [2, 0]),
        pmt.cons(pmt.make_dict(), pmt.to_pmt(np.float64([2]))),
        pmt.cons(pmt.to_pmt({"lead": 1}), pmt.to_pmt([0, 2])),
    ],
)
def test_reference_by_message(backend, message):
    block = pulse_compressor([1], 8, normalize="none", max_latency=3, **backend)

    def change(sent):
        wait_for(lambda: chain.sink.items == sent)
        if sent == 2:
            block._post(pmt.intern("reference"), message)
            wait_for(lambda: block.nmsgs(pmt.intern("reference")) == 0)

    chain = Chain(block, np.ones((4, 8), np.complex64), chunks=(2,), between=change)
    assert error(chain.run().sink.data(), np.repeat([1.0, 2.0], 16)) < BOUND
    assert tags_of(chain.sink, "new_reference") == [(2, 1)]


def test_the_stream_goes_on_while_a_messages_reference_is_prepared():
    x, long = noise(1000), noise(700_000, 1)
    block = matched_filter([1], device="cpu", threads=1)

    def change(sent):
        wait_for(lambda: chain.sink.items == sent)
        if sent == 500:
            block._post(pmt.intern("reference"), pmt.to_pmt(long))
            wait_for(lambda: block.nmsgs(pmt.intern("reference")) == 0)

    chain = Chain(block, x, chunks=(500,), between=change)
    assert error(chain.run().sink.data(), x) < BOUND


def test_a_strobe_of_references_does_not_keep_the_stream_from_starting():
    chirp = pulsecomp.lfm(0.8, 100, 1)
    block = pulsecomp.pulse_doppler(chirp, 1000, 32, 1, 1000, device="cpu")
    strobe, found = blocks.message_strobe(pmt.to_pmt(chirp), 1), blocks.message_debug()
    top = gr.top_block()
    top.connect(blocks.null_source(8000), blocks.throttle(8000, 200), block)
    top.msg_connect(strobe, "strobe", block, "reference")
    top.msg_connect(block, "detections", found, "store")
    top.start()
    try:
        wait_for(lambda: found.num_messages() > 0, 20)
    finally:
        top.stop()
        top.wait()


def test_ten_thousand_flips_from_another_thread(backend):
    class Check(gr.sync_block):
        def __init__(self):
            gr.sync_block.__init__(self, "Check", [np.complex64], None)
            self.seen = set()

        def work(self, inputs, _):
            self.seen |= set(np.unique(inputs[0].round(5)))
            return len(inputs[0])

    top, check = gr.top_block(), Check()
    block = matched_filter([1], normalize="none", **backend)
    top.connect(blocks.vector_source_c([1] * 4096, True), blocks.throttle(8, 4e6), block, check)
    top.start()
    for flip in range(10_000):
        block.set_reference([1 + flip % 2])
        if flip % 1001 == 0:
            done = block.stats()["batches"]
            wait_for(lambda done=done: block.stats()["batches"] > done + 7)
    top.stop()
    top.wait()
    assert check.seen == {1, 2}
    assert block.stats()["error"] == ""


@pytest.mark.parametrize(
    "reference, message",
    [(np.ones(2**20), "1048576 samples, but .* allow 786432"), (np.eye(2), "bank"), ([0], "zero")],
)
def test_a_refused_reference_leaves_the_old_one(reference, message):
    block, x = matched_filter([1, 2], device="cpu"), noise(100)
    with pytest.raises(ValueError, match=message):
        block.set_reference(reference)
    assert error(Chain(block, x).run().sink.data(), compressed(x, [1, 2])) < BOUND


def test_malformed_messages_are_reported_and_ignored(backend):
    junk = [
        pmt.PMT_NIL,
        pmt.intern("chirp"),
        pmt.to_pmt({"a": 1}),
        pmt.to_pmt(["a"]),
        pmt.init_c32vector(0, []),
        pmt.init_f32vector(1, [np.nan]),
        pmt.cons(pmt.to_pmt({"lead": -1}), pmt.init_f32vector(1, [1])),
        pmt.cons(pmt.to_pmt({"cycle": 0}), pmt.init_f32vector(1, [1])),
    ]

    def post(sent):
        if sent == 0:
            for message in junk:
                block._post(pmt.intern("reference"), message)
            block._post(pmt.intern("system"), pmt.PMT_T)
            wait_for(lambda: len(chain.messages()) > len(junk))

    block, x = matched_filter([1, 2], **backend), noise(1000)
    chain = Chain(block, x, between=post)
    assert error(chain.run().sink.data(), compressed(x, [1, 2])) < BOUND
    assert [message["event"] for message in chain.messages()] == ["ignored"] * (len(junk) + 1)


def test_echoes_peak_on_their_tags_after_a_second_run(backend):
    reference = pulsecomp.lfm(1e6, 1e-4, 2e6)
    source = blocks.vector_source_c(np.pad(reference, (700, 100)), tags=[tag(700, "echo", 0)])
    top, block = gr.top_block(), matched_filter(reference, **backend)
    sink = blocks.vector_sink_c()
    top.connect(source, block, sink)
    for _ in range(2):
        source.rewind()
        sink.reset()
        top.run()
        assert np.argmax(np.abs(sink.data())) == 700
        assert tags_of(sink, "echo") == [(700, 0)]


def test_echoes_peak_on_their_tags_after_lock_and_unlock(backend):
    reference = pulsecomp.lfm(1e6, 1e-4, 2e6)
    period = np.pad(reference, (700, 100))
    source = blocks.vector_source_c(period, True, tags=[tag(700, "echo", 0)])
    top, block, sink = gr.top_block(), matched_filter(reference, **backend), Sink(8)
    top.connect(source, block, sink)
    source.set_max_noutput_items(1000)
    top.start()
    retired = []  # a Python block must outlive its thread
    for _ in range(3):
        retired.append(sink)
        wait_for(lambda sink=sink: sink.items > 5000)
        top.lock()
        top.disconnect(block, sink)
        sink = Sink(8)
        top.connect(block, sink)
        top.unlock()
    wait_for(lambda: sink.items > 5000)
    top.stop()
    top.wait()
    first = sink.nitems_read(0) - sink.items
    peaks = np.flatnonzero(abs(sink.data()) > 0.999) + first
    assert len(peaks) >= 4
    assert [at for at, _ in tags_of(sink, "echo")] == list(peaks)


def test_two_references_of_one_size_beside_a_planning_fft_block(backend):
    references, x = noise((2, 300), 1), noise(400_000)
    done = threading.Event()

    def plan_stock_ffts():
        size = 100
        while not done.is_set() and size < 200:
            fft.fft_vcc(size := size + 1, True, [], False, 2)

    def run(reference):
        return Chain(matched_filter(reference, **backend), x).run().sink.data()

    with ThreadPoolExecutor(3) as pool:
        pool.submit(plan_stock_ffts)
        outputs = list(pool.map(run, references))
        done.set()
    assert error(np.array(outputs), compressed(x, references)) < BOUND


def test_built_run_and_destroyed_on_three_threads(backend):
    x, held = noise(10_000), {}
    steps = [
        lambda: held.update(chain=Chain(matched_filter([1, 2], **backend), x)),
        lambda: held.update(y=held["chain"].run().sink.data()),
        lambda: held.pop("chain").top.disconnect_all(),
    ]
    for step in steps:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(step).result()
    assert error(held["y"], compressed(x, [1, 2])) < BOUND
