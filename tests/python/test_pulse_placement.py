"""No pulse is misplaced: by two radios, a lock, a decimator, or a wrong interval or rate."""

import time

import numpy as np
import pytest

pytest.importorskip("gnuradio.gr")

import flowgraphs
import pmt
from doppler_rig import Radar
from gnuradio import blocks, gr, pulsecomp
from oracle import noise
from radio_rig import capture, run, stamp, stream, tag, wait_until
from scripted_radio import PulseSink, Radio

RATE, PRI = 1e6, 1e-3
CHIRP = pulsecomp.lfm(0.5e6, 50e-6, RATE)


def clock(length):
    """Each sample holds its place on the radio's clock plus one, so that zero means missing."""
    return np.arange(1, length + 1).astype(np.complex64)


def listen(graph, block, port="status"):
    """Returns a function that gives the messages from a block's port so far."""
    store = blocks.message_debug()
    graph.msg_connect(block, port, store, "store")
    return lambda: [pmt.to_python(store.get_message(n)) for n in range(store.num_messages())]


def frame(framer, *sources, most_items=10_000_000):
    graph = gr.top_block()
    size_of = framer.output_signature().sizeof_stream_item
    sinks = [PulseSink(size_of(port) // 8) for port in range(len(sources))]
    for port, source in enumerate(sources):
        graph.connect(source, (framer, port), sinks[port])
    run(graph, most_items)
    return sinks


def assert_in_place(sink):
    """Each sample of `clock` that is not missing must lie where the pulse's time says."""
    assert sink.pulses
    for samples, tags in sink.pulses:
        right = round(sum(tags["pulse_time"]) * RATE) + clock(len(samples))
        assert "missing_samples" in tags or samples.all()
        np.testing.assert_array_equal(samples[samples != 0], right[samples != 0])


def indices(sink, key="pulse_index"):
    return [tags["pulse_index"] for _, tags in sink.pulses if key in tags]


@pytest.mark.parametrize("most_items", [1, 10_000])
@pytest.mark.parametrize("sync", ["time", "count", "tag"])
def test_each_radio_is_placed_by_its_own_losses(sync, most_items):
    losses = [{2100: 50, 7100: 20}, {4100: 1200, 7110: 30}, {}]
    radios = [Radio(clock(10_000), RATE, each, marks=range(0, 10_000, 1000)) for each in losses]
    named = {"tag": "tx"} if sync == "tag" else {}
    framer = pulsecomp.pulse_framer(RATE, PRI, 500, sync, channels=3, **named)
    sinks = frame(framer, *radios, most_items=most_items)
    for sink in sinks:
        assert_in_place(sink)
        assert indices(sink) == list(range(10))
        assert indices(sink, "missing_samples") == [2, 4, 5, 7]
    assert sinks[0].pulses[4][0].all()
    assert framer.stats()["lost_samples"] == 50 + 1200 + 40


@pytest.mark.parametrize("late", [0, 1])
def test_the_stream_begins_when_both_radios_have(late):
    radios = [Radio(clock(6000), RATE, {0: 2300} if n == late else {}) for n in range(2)]
    framer = pulsecomp.pulse_framer(RATE, PRI, 500, channels=2)
    for sink in frame(framer, *radios):
        assert_in_place(sink)
        assert indices(sink) == [3, 4, 5]
    assert [framer.stats()[key] for key in ("lost_samples", "skipped_pulses")] == [0, 0]


def test_a_channel_without_timestamps_loses_what_the_first_does():
    framer = pulsecomp.pulse_framer(RATE, PRI, 500, channels=2)
    same = stream(np.delete(clock(6000), np.s_[2100:2150]))
    assert_in_place(frame(framer, Radio(clock(6000), RATE, {2100: 50}), same)[1])


@pytest.mark.parametrize(
    ("other", "reason"),
    [({"rate": RATE, "seconds": 90}, "90 s apart"), ({"rate": 2e6}, "one rate")],
)
def test_radios_that_cannot_be_aligned_stop_the_block(other, reason):
    framer = pulsecomp.pulse_framer(RATE, PRI, 500, channels=2)
    sinks = frame(framer, Radio(clock(6000), RATE), Radio(clock(6000), **other))
    assert reason in framer.stats()["error"]
    assert sinks[0].pulses == []


@pytest.mark.parametrize("losing", [0, 1])
def test_the_direct_path_is_followed_on_a_loopback_from_another_radio(losing):
    airs = clock(12_000), np.tile(np.pad(CHIRP, (0, 950)), 12)
    radios = [Radio(air, RATE, {4200: 123} if n == losing else {}) for n, air in enumerate(airs)]
    framer = pulsecomp.pulse_framer(RATE, PRI, 500, "direct_path", reference=CHIRP, loopback=50)
    echoes, _ = frame(framer, *radios)
    assert_in_place(echoes)
    assert (indices(echoes), indices(echoes, "missing_samples")) == (list(range(12)), [4])


def run_through_a_lock(source, framer, meanwhile=None):
    graph, throttle, sink = gr.top_block(), blocks.throttle(8, 2e6), PulseSink(500)
    graph.connect(source, throttle, framer, sink)
    graph.start()
    wait_until(lambda: len(sink.pulses) > 20)
    graph.lock()
    if meanwhile:
        meanwhile(graph, throttle)
    graph.unlock()
    graph.wait()
    return sink


@pytest.mark.parametrize("rewired", [False, True])
@pytest.mark.parametrize("kind", ["radio by time", "radio by count", "file"])
def test_a_lock_keeps_the_grid_and_counts_its_cost(kind, rewired, tmp_path):
    air = clock(800_000)
    air.tofile(tmp_path / "x")
    from_file = blocks.file_source(8, str(tmp_path / "x"))
    source = from_file if kind == "file" else Radio(air, RATE, deaf_for=12_345)
    framer = pulsecomp.pulse_framer(RATE, PRI, 500, "time" if "time" in kind else "count")

    def rewire(graph, throttle):
        graph.disconnect(throttle, framer)
        graph.connect(throttle, blocks.copy(8), framer)

    sink = run_through_a_lock(source, framer, rewire if rewired else None)
    assert_in_place(sink)
    stats = framer.stats()
    assert [tags["pulse_break"] for _, tags in sink.pulses if "pulse_break" in tags] == ["restart"]
    assert stats["samples"] + stats["lost_samples"] == len(air)
    assert len(sink.pulses) + stats["skipped_pulses"] == 800 > len(sink.pulses)


def test_a_radio_that_does_not_restate_its_time_after_a_lock_stops_the_block():
    radio = Radio(clock(800_000), RATE)
    radio.start = lambda: True
    framer = pulsecomp.pulse_framer(RATE, PRI, 500)
    assert_in_place(run_through_a_lock(radio, framer))
    assert "lock()" in framer.stats()["error"]


def test_a_missing_timestamp_is_told_once_however_many_locks_follow():
    radio = Radio(clock(3_000_000), RATE, chunk=20_000, pace=4e6)
    radio.start = lambda: True
    graph, framer = gr.top_block(), pulsecomp.pulse_framer(RATE, PRI, 500)
    graph.connect(radio, framer, blocks.null_sink(4000))
    status = listen(graph, framer)
    graph.start()
    for _ in range(3):
        enough = framer.stats()["samples"] + 100_000
        wait_until(lambda enough=enough: framer.stats()["samples"] > enough)
        graph.lock()
        graph.unlock()
    graph.wait()
    assert [each["event"] for each in status()] == ["stopped"]
    assert "lock()" in framer.stats()["error"]


def test_a_framer_added_under_a_lock_says_if_its_ring_is_too_small():
    graph, source = gr.top_block(), blocks.null_source(8)
    graph.connect(source, blocks.null_sink(8))
    graph.start()
    graph.lock()
    framer = pulsecomp.pulse_framer(RATE, 0.1, 500, "direct_path", reference=CHIRP)
    graph.connect(source, framer, blocks.null_sink(4000))
    graph.unlock()
    wait_until(lambda: framer.stats()["error"])
    graph.stop()
    graph.wait()
    assert f"buffer of {source.alias()}" in framer.stats()["error"]


def mover(pulses, spacing, hertz=50, sent=(1,)):
    """Intervals of `spacing` samples, with an echo in bin 100 whose Doppler shift is `hertz`."""
    x = 0.01 * noise((pulses, spacing))
    turns = np.exp(2j * np.pi * hertz * spacing / RATE * np.arange(pulses))
    x[:, 100:150] += np.outer(turns * np.resize(sent, pulses), CHIRP)
    return x


def detect(*chain):
    graph = gr.top_block()
    graph.connect(*chain)
    maps = listen(graph, chain[-1], "detections")
    run(graph)
    return maps()


def assert_mover(maps, count):
    assert len(maps) == count
    for found in maps:
        best = found["power"].argmax()
        assert found["range_bin"][best] == pytest.approx(100, abs=0.1)
        assert found["doppler"][best] == pytest.approx(50, abs=0.2)


@pytest.mark.parametrize("pri", [PRI, 3 * PRI])
@pytest.mark.parametrize("thinning", ["presum", "keep_one_in_n"])
def test_maps_from_every_third_pulse(thinning, pri, backend):
    sums = thinning == "presum"
    phases = [1, 1j, -1, 1, -1j]
    signs, cycle = (pulsecomp.Filter(np.outer(phases, x), per_pulse=True) for x in ([1], CHIRP))
    maps = detect(
        stream(mover(192, 1000, sent=phases).ravel()),
        pulsecomp.pulse_framer(RATE, PRI, 256, "count"),
        pulsecomp.pulse_compressor(signs, 256, presum=3) if sums else blocks.keep_one_in_n(2048, 3),
        pulsecomp.pulse_doppler(CHIRP if sums else cycle, 256, 16, RATE, pri, **backend),
    )
    assert_mover(maps, 4)
    middles = np.arange(4) * 48 + (23.5 if sums else 24.5)
    assert [found["time"] for found in maps] == pytest.approx(middles * PRI)
    assert [found["skipped_pulses"] for found in maps] == [0] * 4


def test_a_sum_across_a_dropped_pulse_is_a_break():
    framer = pulsecomp.pulse_framer(RATE, PRI, 200, on_gap="drop")
    radio = Radio(clock(9000), RATE, {3100: 5})
    out = capture(radio, framer, pulsecomp.pulse_compressor([1], 200, presum=2))
    assert out.indices == [0, 2, 5, 7]
    assert [sum(t) / PRI for t in out.tags("pulse_time").values()] == pytest.approx(
        [0.5, 3, 5.5, 7.5]
    )
    assert list(out.tags("pulse_break")) == [1, 2]


def marked(spacing, pulses, *tags, kept=None):
    x = mover(pulses, spacing)[:, :kept]
    return stream(x.ravel(), *tags, *(tag(n * x.shape[1], "tx") for n in range(pulses)))


@pytest.mark.parametrize("timestamps", [0, 1])
@pytest.mark.parametrize(
    ("spacing", "sync"),
    [(n, sync) for n in (700, 1240, 2000) for sync in ("tag", "direct_path")],
)
def test_pulses_at_another_interval_stop_with_the_reason(spacing, sync, timestamps):
    found_by = {"tag": "tx"} if sync == "tag" else {"reference": CHIRP}
    framer = pulsecomp.pulse_framer(RATE, PRI, 256, sync, **found_by)
    detector = pulsecomp.pulse_doppler(CHIRP, 256, 64, RATE, PRI)
    assert detect(marked(spacing, 80, *[stamp(0, 0)] * timestamps), framer, detector) == []
    error = framer.stats()["error"] + detector.stats()["error"]
    assert "pri is 0.001 s" in error
    assert sync == "direct_path" or f"{spacing / RATE:g} s" in error


def test_marked_pulses_at_any_spacing_are_framed_for_compression():
    framer = pulsecomp.pulse_framer(RATE, PRI, 256, "tag", tag="tx")
    times = capture(marked(1240, 40), framer).tags("pulse_time").values()
    assert [sum(time) for time in times] == pytest.approx(np.arange(40) * 1240 / RATE)


def test_bursts_without_timestamps_are_pri_apart():
    framer = pulsecomp.pulse_framer(RATE, PRI, 256, "tag", tag="tx")
    detector = pulsecomp.pulse_doppler(CHIRP, 256, 32, RATE, PRI)
    maps = detect(marked(1000, 64, kept=256), framer, detector)
    assert_mover(maps, 2)
    assert maps[1]["time"] == pytest.approx(47.5 * PRI)


@pytest.mark.parametrize(("pri", "maps"), [(1.008e-3, 2), (1.2e-3, 0), (0.5e-3, 0)])
def test_the_detector_follows_a_pri_that_is_nearly_right_and_refuses_another(pri, maps):
    detector = pulsecomp.pulse_doppler(CHIRP, 256, 32, RATE, pri)
    framer = pulsecomp.pulse_framer(RATE, PRI, 256, "count")
    assert_mover(detect(stream(mover(64, 1000).ravel()), framer, detector), maps)
    assert ("0.001 s apart" in detector.stats()["error"]) == (maps == 0)


@pytest.mark.parametrize("seconds", [0, 1_800_000_000])
@pytest.mark.parametrize("off", [-3.1234567e-9, 3.1234567e-9, -9e-7])
def test_a_rate_that_is_a_trifle_off_is_followed(off, seconds):
    rate = RATE * (1 + off)
    framer = pulsecomp.pulse_framer(RATE, PRI, 1000)
    (sink,) = frame(framer, Radio(clock(1_500_000), rate, {700_000: 0}, seconds=seconds))
    stats = framer.stats()
    assert (stats["error"], stats["sample_rate"]) == ("", rate)
    assert (stats["damaged_pulses"], stats["gaps"], stats["breaks"]) == (0, 0, 0)
    assert len(sink.pulses) >= 1499
    for samples, tags in sink.pulses:
        sent = (tags["pulse_index"] - 1000 * seconds) * PRI
        assert abs(samples[0].real - 1 - sent * rate) <= 1


@pytest.mark.parametrize("sync", ["time", "count"])
def test_a_trifling_change_of_rate_is_no_break(sync):
    tags = stamp(0, 0, 1000), tag(2500, "rx_rate", RATE * (1 + 4e-9))
    out = capture(stream(clock(5000), *tags), pulsecomp.pulse_framer(RATE, PRI, 1000, sync))
    np.testing.assert_array_equal(out.data.ravel(), clock(5000))
    assert out.tags("pulse_break") == {}


@pytest.mark.parametrize("rate", [10e6, 10e6 * (1 + 3e-9), 20e6])
@pytest.mark.parametrize("kind", ["matched_filter", "pulse_compressor", "pulse_doppler"])
def test_a_calibration_is_held_against_the_rate_in_the_tags(kind, rate, tmp_path):
    pulsecomp.Calibration([(3, 1)], sample_rate=10e6).save(tmp_path / "radio.json")
    sizes = {"matched_filter": (), "pulse_compressor": (64,), "pulse_doppler": (64, 8, 10e6, PRI)}
    block = getattr(pulsecomp, kind)([1], *sizes[kind], calibration=tmp_path / "radio.json")
    axis = flowgraphs.tag(0, "range_axis", {"t0": 0.0, "sample_rate": rate})
    stated = tag(0, "rx_rate", rate) if kind == "matched_filter" else axis
    chain = (
        flowgraphs.Chain(block, noise((16, 64)), tags=[stated])
        if kind != "pulse_doppler"
        else Radar(block, noise((16, 64)), maps=1, tags=[stated])
    )
    chain.run()
    assert ("calibrate again" in block.stats()["error"]) == (rate == 20e6)
    assert (chain.sinks[0].items == 0) == (rate == 20e6)


def test_a_pdu_at_another_rate_than_the_calibration_is_refused():
    block = pulsecomp.pdu_compressor([1], calibration=pulsecomp.Calibration([(3, 1)], 10e6))
    graph = gr.top_block()
    out, status = listen(graph, block, "out"), listen(graph, block)
    graph.start()
    for rate in (20e6, 10e6):
        pdu = pmt.cons(pmt.to_pmt({"core:sample_rate": rate}), pmt.to_pmt(clock(16)))
        block._post(pmt.intern("in"), pdu)
    wait_until(lambda: out() and status())
    graph.stop()
    graph.wait()
    assert len(out()) == 1
    assert "calibrate again" in status()[0]["message"]


@pytest.mark.parametrize("length", [100, 150_000])
def test_a_tag_on_every_other_sample_is_kept(length):
    marks = blocks.stream_to_tagged_stream(8, 1, 2, "mark")
    framer = pulsecomp.pulse_framer(1e7, length / 1e7, length, "count")
    out = capture(blocks.null_source(8), blocks.head(8, 300_000), marks, framer)
    assert len(out.all_tags) - 2 * len(out.data) - 1 == 150_000


@pytest.mark.parametrize("input_format", ["rf32", "cf32"])
@pytest.mark.parametrize("drift", [-100e-6, 60e-6])
def test_a_real_ping_is_followed_as_the_clocks_drift(drift, input_format):
    def ping(t):
        return np.where(t < 4e-3, np.sin(2 * np.pi * (9e3 + 7e5 * t) * t), 0)

    sent = np.arange(200_000) / 48e3 * (1 + drift) - 0.01
    heard = ping(sent % 0.025) + 0.01 * np.random.default_rng(2).standard_normal(len(sent))
    reference = ping(np.arange(192) / 48e3)
    framer = pulsecomp.pulse_framer(
        48e3, 0.025, 1024, "direct_path", reference=reference, input_format=input_format
    )
    real = input_format == "rf32"
    graph = gr.top_block()
    source = blocks.vector_source_f(heard) if real else stream(heard)
    graph.connect(source, framer, blocks.null_sink(1024 * (4 if real else 8)))
    run(graph)
    assert [framer.stats()[key] for key in ("pulses", "damaged_pulses", "breaks")] == [166, 0, 0]


@pytest.mark.parametrize("why", ["no marks", "all dropped"])
def test_a_framer_that_finds_no_pulse_says_so(why):
    marks = [tag(n, "tx") for n in range(0, 3000, 5)] * (why == "all dropped")
    framer = pulsecomp.pulse_framer(1000, 0.02, 10, "tag", "drop", tag="tx")
    graph = gr.top_block()
    graph.connect(stream(clock(3000), *marks), framer, blocks.null_sink(80))
    status = listen(graph, framer)
    run(graph)
    assert [each["event"] for each in status()] == ["no_pulses"]


@pytest.mark.parametrize("pulses", [12, 100])
def test_a_detector_whose_intervals_never_fill_says_so(pulses):
    breaks = [tag(n, "pulse_break", "slip") for n in range(0, pulses, 5)]
    block = pulsecomp.pulse_doppler(CHIRP, 64, 8, RATE, PRI)
    radar = Radar(block, noise((pulses, 64)), tags=breaks).run()
    assert [each["event"] for each in radar.messages()] == ["no_maps"]


class Silence(gr.sync_block):
    def __init__(self, item_bytes):
        gr.sync_block.__init__(self, "Silence", None, [(np.uint8, item_bytes)])

    def work(self, *_):
        time.sleep(0.01)
        return 0


@pytest.mark.parametrize("kind", ["pulse_framer", "pulse_compressor"])
def test_a_block_with_a_silent_input_says_so(kind):
    if kind == "pulse_framer":
        block = pulsecomp.pulse_framer(RATE, PRI, 64, "count", loopback=16)
    else:
        block = pulsecomp.pulse_compressor(pulsecomp.Live(16), 64)
    graph, inputs, outputs = gr.top_block(), block.input_signature(), block.output_signature()
    graph.connect(blocks.null_source(inputs.sizeof_stream_item(0)), (block, 0))
    graph.connect(silence := Silence(inputs.sizeof_stream_item(1)), (block, 1))
    for port in range(outputs.min_streams()):
        graph.connect((block, port), blocks.null_sink(outputs.sizeof_stream_item(port)))
    status = listen(graph, block)
    graph.start()
    wait_until(status)
    graph.stop()
    graph.wait()
    assert silence.nitems_written(0) == 0
    assert "input 1 has had none" in status()[0]["message"]
