"""matched_filter and pulse_compressor in real flowgraphs, on every backend."""

import time

import numpy as np
import pmt
import pytest
from flowgraphs import Chain, Sink, Source, tag, tags_of, wait_for
from gnuradio import blocks, gr, pulsecomp
from gnuradio.pulsecomp import Filter, matched_filter, pulse_compressor
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import BOUND, assert_exact, compressed, correlate, error, noise, stored

LATENCIES = [{}, {"max_latency": 0}, {"resident": True}]


def test_stream_equal_to_the_reference(backend):
    reference = pulsecomp.lfm(1e6, 5e-4, 2e6)
    y = Chain(matched_filter(reference, **backend), reference).run().sink.data()
    assert len(y) == 1000
    assert abs(y).argmax() == 0
    assert abs(y[0] - 1) < BOUND


def test_empty_stream_ends(backend):
    assert Chain(matched_filter([1, 2], **backend), []).run().sink.items == 0


def test_known_values(backend):
    block = matched_filter([1, 1j], normalize="none", **backend)
    assert_exact(Chain(block, np.complex64([1, 1j])).run().sink.data(), [2, 1j])
    block = pulse_compressor([1, 1, 1, -1], 16, normalize="none", **backend)
    y = Chain(block, np.complex64(np.pad([1, 1, 1, -1], (0, 12)))).run().sink.data()
    assert_exact(y, np.pad([4, 1, 0, -1], (0, 12)))


@settings(max_examples=15)
@given(
    length=st.integers(1, 2500),
    lead=st.floats(0, 0.999),
    samples=st.integers(1, 40_000),
    chunks=st.lists(st.integers(200, 9000), min_size=1, max_size=4),
    latency=st.sampled_from(LATENCIES),
)
def test_any_stream_in_any_chunks(backend, length, lead, samples, chunks, latency):
    taps, x, lead = noise(length, 1), noise(samples), int(lead * length)
    block = matched_filter(Filter(taps, lead), normalize="none", **latency, **backend)
    y = Chain(block, x, chunks=chunks).run().sink.data()
    assert error(y, correlate(x, taps, lead)) < BOUND


@pytest.mark.parametrize("length", [1024, 70_000])
def test_stream_longer_than_the_rings_keeps_every_tag(backend, length):
    taps, x = noise(length, 1), noise(3_400_001)
    marks = [(offset, offset) for offset in (0, 1, 262_143, 262_144, 1_999_999, len(x) - 1)]
    block = matched_filter(Filter(taps, 300), normalize="none", **backend)
    sink = Chain(block, x, tags=[tag(at, "mark", n) for at, n in marks]).run().sink
    assert error(sink.data(), correlate(x, taps, 300)) < BOUND
    assert tags_of(sink, "mark") == marks
    stats = block.stats()
    assert (stats["samples"], stats["faults"], stats["error"]) == (len(x), 0, "")
    assert stats["device"].startswith(backend["device"])


def test_resident_block_lets_its_core_go_once_pulses_stop():
    used = []

    def pause(sent):
        if sent == 1:
            time.sleep(1.2)
            began = time.process_time()
            time.sleep(0.3)
            used.append(time.process_time() - began)

    x, block = noise((3, 64)), pulse_compressor([1], 64, resident=True, device="cpu")
    y = Chain(block, x, chunks=(1,), between=pause).run().sink.data()
    assert error(y, x.ravel()) < BOUND
    assert used[0] < 0.1


def test_scheduler_grows_both_rings_without_the_users_help():
    block = matched_filter(noise(1024), device="cpu", threads=2, max_latency=60)
    Chain(block, noise(2_000_000)).run()
    assert block.stats()["batches"] <= 9
    assert 24 << 20 <= block.stats()["host_bytes"] < 32 << 20


def test_stream_that_meets_only_the_windows_edge(backend):
    reference, x = pulsecomp.lfm(1e6, 1e-3, 2e6), noise(5)
    y = Chain(matched_filter(reference, window="hann", **backend), x).run().sink.data()
    assert error(y, compressed(x, reference, np.hanning(2000))) < BOUND


@pytest.mark.parametrize("latency", LATENCIES)
@pytest.mark.parametrize("pulses, samples", [(65_537, 16), (1, 1), (700, 1001), (5, 400_000)])
def test_pulses(backend, latency, pulses, samples):
    reference, x = noise(33, 1), noise((pulses, samples))
    y = Chain(pulse_compressor(reference, samples, **latency, **backend), x).run().sink.data()
    assert error(y.reshape(x.shape), compressed(x, reference)) < BOUND


@pytest.mark.parametrize("latency", LATENCIES)
def test_channels_and_bank_on_a_stream(backend, latency):
    bank, (raw, x) = noise((3, 50), 1), stored("cu8", (2, 70_000))
    options = {"input_format": "cu8", "output": "magnitude", "channels": 2, "normalize": "none"}
    calibration = [(0, 1), (0, 2)]
    block = matched_filter(
        Filter(bank, 9), calibration=calibration, **options, **latency, **backend
    )
    chain = Chain(block, *raw, tags=[tag(5, "mark", 1)]).run()
    y = np.reshape([sink.data(np.float32) for sink in chain.sinks], (2, 3, -1))
    assert error(y, abs(correlate(x[:, None] / [[[1]], [[2]]], bank, 9))) < BOUND
    assert [tags_of(sink, "mark") for sink in chain.sinks] == [[(5, 1)]] * 6


def test_channels_end_with_the_shortest(backend):
    x = noise((2, 5000))
    block = matched_filter([1], channels=2, max_latency=60, **backend)
    chain = Chain(block, x[0, :3000], x[1])
    chain.sources[1].chunks = (100,)
    assert [sink.items for sink in chain.run().sinks] == [3000, 3000]


def test_gate_presum_bank_and_channels_on_pulses(backend):
    bank, (raw, x) = noise((2, 40), 1), stored("ci16", (3, 10, 500))
    options = {"input_format": "ci16", "gate": (100, 300), "presum": 4, "channels": 3}
    axis = {"t0": 1.0, "sample_rate": 200.0}
    tags = [tag(0, "range_axis", axis), tag(3, "mark", 3), tag(4, "mark", 4), tag(9, "mark", 9)]
    chain = Chain(pulse_compressor(bank, 500, **options, **backend), *raw, tags=tags).run()

    sums = np.pad(x, ((0, 0), (0, 2), (0, 0))).reshape(3, 3, 4, 500).mean(2)
    y = np.reshape([sink.data() for sink in chain.sinks], (3, 3, 2, 200))
    assert error(y, compressed(sums, bank)[..., 100:300]) < BOUND
    assert tags_of(chain.sinks[2], "mark") == [(0, 3), (1, 4), (2, 9)]
    assert tags_of(chain.sink, "short_sum") == [(2, 2)]
    assert tags_of(chain.sink, "range_axis") == [(0, {"t0": 1.5, "sample_rate": 200.0})]


@pytest.mark.parametrize("latency", LATENCIES)
def test_pulse_index_picks_the_reference_after_a_drop(backend, latency):
    taps, x = noise((3, 20), 1), noise((6, 64))
    block = pulse_compressor(
        Filter(taps, per_pulse=True), 64, normalize="none", **latency, **backend
    )
    y = Chain(block, x, tags=[tag(2, "pulse_index", pmt.from_uint64(7))]).run().sink.data()
    assert error(y.reshape(x.shape), correlate(x, taps[[0, 1, 1, 2, 0, 1]])) < BOUND


def test_fan_out_on_both_sides_and_blocks_in_series(backend):
    first, second, x = noise(100, 1), noise(7, 2), noise(500_000)
    top, source, add = gr.top_block(), Source(x, 8), blocks.add_cc()
    one, two, three = (matched_filter(r, **backend) for r in (first, second, second))
    sinks = [Sink(8) for _ in range(3)]
    top.connect(source, one, two, sinks[0])
    top.connect(source, three, sinks[1])
    top.connect(one, (add, 0))
    top.connect(source, blocks.copy(8), (add, 1))
    top.connect(add, sinks[2])
    top.run()
    assert error(sinks[0].data(), compressed(compressed(x, first), second)) < BOUND
    assert error(sinks[1].data(), compressed(x, second)) < BOUND
    assert error(sinks[2].data(), compressed(x, first) + x) < BOUND


def test_branches_that_meet_again_through_a_small_ring(backend):
    x, top, add, sink = noise(60_000), gr.top_block(), blocks.add_cc(), Sink(8)
    source = Source(x, 8)
    top.connect(source, blocks.copy(8), matched_filter([1, 1], **backend), (add, 0))
    top.connect(source, (add, 1))
    top.connect(add, sink)
    top.run()
    assert error(sink.data(), compressed(x, [1, 1]) + x) < BOUND


@pytest.mark.parametrize("latency", LATENCIES)
def test_slow_source_gets_its_output_and_no_padding(backend, latency):
    reference, x = noise(100, 1), noise(2000)

    def hold_until_the_output_is_there(sent):
        wait_for(lambda: chain.sink.items >= sent - 99)
        counts.append((sent, chain.sink.items))

    counts = []
    block = matched_filter(reference, **latency, **backend)
    chain = Chain(block, x, chunks=(500,), between=hold_until_the_output_is_there)
    assert error(chain.run().sink.data(), compressed(x, reference)) < BOUND
    assert counts == [(0, 0), (500, 401), (1000, 901), (1500, 1401), (2000, 1901)]


def test_output_is_clean_again_after_a_nan(backend):
    reference, x = noise(100, 1), noise(200_000)
    right = compressed(x, reference)
    x[50_000] = np.nan
    y = Chain(matched_filter(reference, **backend), x).run().sink.data()
    spoiled = np.flatnonzero(~np.isfinite(y))
    assert 50_000 in spoiled
    assert np.ptp(spoiled) < 16_384
    assert error(np.delete(y, spoiled), np.delete(right, spoiled)) < BOUND


def test_buffers_that_the_user_has_capped(backend):
    reference, x = noise(1000, 1), noise(50_000)
    chain = Chain(matched_filter(reference, **backend), x)
    chain.block.set_max_noutput_items(100)
    chain.block.set_max_output_buffer(4096)
    assert error(chain.run().sink.data(), compressed(x, reference)) < BOUND
    assert chain.block.stats()["batches"] > 20


def test_a_cap_below_the_reference_is_an_error_that_names_it():
    chain = Chain(matched_filter(noise(20_000), device="cpu"), noise(50_000))
    chain.block.set_max_output_buffer(4096)
    assert "Maxoutbuf" in chain.run().block.stats()["error"]


def test_a_fork_too_small_for_the_reference_is_named():
    top, add, status = gr.top_block(), blocks.add_cc(), blocks.message_debug()
    source, block = blocks.null_source(8), matched_filter(noise(9000), device="cpu")
    source.set_block_alias("the_fork")
    top.connect(source, blocks.copy(8), block, add, blocks.null_sink(8))
    top.connect(source, (add, 1))
    top.msg_connect(block, "status", status, "store")
    top.start()
    wait_for(status.num_messages)
    top.stop()
    top.wait()
    assert "the buffer of the_fork is full" in pmt.to_python(status.get_message(0))["message"]


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: matched_filter([]), "reference is empty"),
        (lambda: matched_filter([1], latency=1), "unknown option 'latency'"),
        (lambda: matched_filter([1], max_latency=-1), "max_latency is -1"),
        (lambda: matched_filter([1], channels=257), "channels is 257, but must be from 1 to 256"),
        (lambda: matched_filter([1], gate=(0, 1)), "use pulse_compressor"),
        (lambda: matched_filter(Filter([[1], [2]], per_pulse=True)), "needs pulse_compressor"),
        (lambda: matched_filter([1], calibration=[(0, 1)] * 2), "calibration has 2 channels"),
        (lambda: pulse_compressor([1], 0), "samples_per_pulse is 0"),
        (lambda: pulse_compressor([1], 2**26 + 1), "is 67108865, but must be from 1 to 67108864"),
        (lambda: pulse_compressor([1], 1_000_001), "3906 MiB.*limit is 2048 MiB.*with 1000448"),
        (lambda: pulse_compressor([1], 2**26, channels=256), "needs 524288 MiB of memory, but"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
