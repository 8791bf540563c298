"""Blocks whose reference changes with every pulse: a Live one, and a long cycle of phases."""

import time

import numpy as np
import pytest

pytest.importorskip("gnuradio.gr")

import pmt
from detection_oracle import range_doppler
from doppler_rig import Radar
from flowgraphs import Chain, Sink, Source, sources_for, tag, tags_of, wait_for
from gnuradio import blocks, gr, pulsecomp
from oracle import BOUND, assert_exact, compressed, error, noise, stored
from radio_rig import capture, run, stamp

CHIRP = pulsecomp.lfm(0.8, 20, 1)
ANGLES = np.random.default_rng(2).uniform(0, 2 * np.pi, 1_000_000)


def each_with_its_own(x, references, window=1.0):
    pairs = zip(x, references, strict=True)
    return np.stack([compressed(pulse, reference, window) for pulse, reference in pairs])


def index_tag(offset, index):
    return tag(offset, "pulse_index", pmt.from_uint64(index))


@pytest.mark.parametrize("chunks", [(1 << 30,), (1,), (7, 1, 30)])
@pytest.mark.parametrize("latency", [0, 0.01])
def test_each_pulse_meets_its_own_reference(chunks, latency, backend):
    x, references = noise((2, 45, 300)), noise((45, 70), 1)
    block = pulsecomp.pulse_compressor(
        pulsecomp.Live(70), 300, channels=2, max_latency=latency, **backend
    )
    chain = Chain(block, *x, references, chunks=chunks).run()
    for sink, channel in zip(chain.sinks, x, strict=True):
        assert_exact(sink.data(), each_with_its_own(channel, references).ravel())
    assert (block.stats()["samples"], block.stats()["lost_pulses"]) == (x.size, 0)


@pytest.mark.parametrize("reference_format", [None, "cf32"])
def test_formats_window_gate_and_a_short_last_sum(reference_format, backend):
    raw, x = stored("ci16", (11, 200))
    raw_references, references = stored(reference_format or "ci16", (11, 31), 1)
    options = {"input_format": "ci16", "window": "hamming", "gate": (50, 120), "presum": 4}
    live = pulsecomp.Live(31, reference_format)
    block = pulsecomp.pulse_compressor(live, 200, **options, **backend)
    sink = Chain(block, raw, raw_references, chunks=(3,)).run().sink
    y = np.pad(each_with_its_own(x, references, np.hamming(31)), ((0, 1), (0, 0)))
    assert_exact(sink.data(), y.reshape(3, 4, 200).mean(1)[:, 50:120].ravel())
    assert tags_of(sink, "short_sum") == [(2, 3)]


def test_the_stream_wraps_its_rings_and_ends_with_the_shorter_input():
    x, references = noise((1000, 4096)), noise((990, 100), 1)
    block = pulsecomp.pulse_compressor(pulsecomp.Live(100), 4096, gate=(0, 64), device="cpu")
    sink = Chain(block, x, references, chunks=(77,)).run().sink
    assert_exact(sink.data(), each_with_its_own(x[:990, :200], references)[:, :64].ravel())


@pytest.mark.parametrize("presum", [1, 2])
def test_an_unusable_reference_loses_its_pulse_alone(presum, backend):
    x, references = noise((2, 12, 100)), noise((12, 16), 1)
    right = np.stack([each_with_its_own(channel, references) for channel in x])
    references[3], references[8, 5] = 0, np.nan
    right[:, [3, 8]] = 0
    block = pulsecomp.pulse_compressor(
        pulsecomp.Live(16), 100, channels=2, presum=presum, **backend
    )
    chain = Chain(block, *x, references, chunks=(5,), tags=[tag(3, "missing_samples", 9)])
    chain.sources[-1].marks.append(tag(10, "missing_samples", 4))
    chain.run()
    for sink, channel in zip(chain.sinks, right, strict=True):
        assert_exact(sink.data(), channel.reshape(-1, presum, 100).mean(1).ravel())
        damaged = [(3 // presum, 100), (8 // presum, 100), (10 // presum, 4)]
        assert tags_of(sink, "missing_samples") == damaged
    assert block.stats()["lost_pulses"] == 2


def test_a_detector_downstream_hears_of_a_lost_pulse():
    references = noise((16, 16), 1)
    references[11] = 0
    chain = Chain(pulsecomp.pulse_compressor(pulsecomp.Live(16), 100), noise((16, 100)), references)
    detector, store = pulsecomp.pulse_doppler([1], 100, 8, 1, 1), blocks.message_debug()
    chain.top.connect(chain.block, detector)
    chain.top.msg_connect(detector, "detections", store, "store")
    chain.run()
    assert [pmt.to_python(store.get_message(n))["lost_pulses"] for n in range(2)] == [0, 1]


@pytest.mark.parametrize("chunks", [(1 << 30,), (5, 1)])
def test_maps_of_pulses_with_unknown_phases(chunks, backend):
    x, phases = noise((28, 100)), np.exp(2j * np.pi * np.random.default_rng(1).random((28, 1)))
    references = (CHIRP * phases).astype(np.complex64)
    references[13] = 0
    block = pulsecomp.pulse_doppler(pulsecomp.Live(20), 100, 8, 1, 1, overlap=4, **backend)
    radar = Radar(block, (x * phases).astype(np.complex64), references, maps=1, chunks=chunks)
    radar.sources[1].marks.append(tag(25, "missing_samples", 3))
    radar.run()
    x[13] = 0
    right = np.stack([range_doppler(x[first : first + 8], CHIRP) for first in range(0, 21, 4)])
    assert error(np.sqrt(radar.sinks[0].data(np.float32)), np.sqrt(right.ravel())) <= BOUND
    assert [each["lost_pulses"] for each in radar.detections()] == [0, 0, 1, 1, 0, 1]
    assert block.stats()["lost_pulses"] == 1


def test_pulses_and_references_stay_paired_through_lock_and_unlock():
    # One source feeds both inputs, so whatever the scheduler discards is lost from both.
    x = noise((400, 32))
    block = pulsecomp.pulse_compressor(pulsecomp.Live(32), 32, gate=(0, 1), device="cpu")
    source, sink = Source(x, 256, chunks=(5,), between=lambda _: time.sleep(0.002)), Sink(8)
    top = gr.top_block()
    top.connect(source, block, sink)
    top.connect(source, (block, 1))
    top.start()
    wait_for(lambda: sink.items >= 20)
    top.lock()
    top.unlock()
    top.wait()
    assert sink.items > 300
    assert_exact(sink.data(), np.ones(sink.items))


@pytest.mark.parametrize(("skipped", "events"), [(0, []), (1, ["misaligned"])])
def test_inputs_that_number_their_pulses_differently_are_reported_once(skipped, events):
    block = pulsecomp.pulse_compressor(pulsecomp.Live(8), 32, max_latency=0, device="cpu")
    marks = [index_tag(n, n) for n in range(20)]
    chain = Chain(block, noise((20, 32)), noise((20, 8)), tags=marks, chunks=(2,))
    chain.sources[1].marks = [index_tag(n, n + skipped * (n >= 7)) for n in range(20)]
    assert [message["event"] for message in chain.run().messages()] == events


@pytest.mark.parametrize(
    "make",
    [
        lambda reference: pulsecomp.pulse_compressor(reference, 100, device="cpu"),
        lambda reference: pulsecomp.pulse_doppler(reference, 100, 8, 1, 1, device="cpu"),
    ],
)
def test_the_inputs_cannot_change(make):
    live = make(pulsecomp.Live(20))
    live.set_reference(pulsecomp.Live(20))  # GRC does this whenever a variable changes.
    for other in (CHIRP, pulsecomp.Live(21), pulsecomp.Live(20, "ci16")):
        with pytest.raises(ValueError, match="Live"):
            live.set_reference(other)
    with pytest.raises(ValueError, match="Live"):
        make(CHIRP).set_reference(pulsecomp.Live(20))


@pytest.mark.parametrize("make", [pulsecomp.matched_filter, pulsecomp.pdu_compressor])
def test_blocks_without_a_stream_of_pulses_name_the_one_to_use(make):
    with pytest.raises(ValueError, match="Live.*pulse_compressor"):
        make(pulsecomp.Live(20))
    with pytest.raises(ValueError, match="Live.*pulse_compressor"):
        make(CHIRP).set_reference(pulsecomp.Live(20))


@pytest.mark.parametrize("most_items", [10_000_000, 7])
@pytest.mark.parametrize(("start_delay", "loopback"), [(0, 10), (0, 70), (30, 10), (-8, 50)])
def test_the_framer_cuts_the_loopback_at_the_pulse(start_delay, loopback, most_items):
    x = noise((2, 1000))
    framer = pulsecomp.pulse_framer(1, 100, 40, start_delay=start_delay, loopback=loopback)
    top, sinks = gr.top_block(), [Sink(8 * 40), Sink(8 * loopback)]
    # The stream begins inside pulse 0, and loses samples 505 to 534.
    kept = np.delete(x, np.s_[505:535], axis=1)[:, 5:]
    # GNU Radio crashes unless Python keeps hold of each block that is written in Python.
    sources = sources_for(framer, kept, tags=[stamp(0, 5), stamp(500, 535)], chunks=(most_items,))
    for port, source in enumerate(sources):
        top.connect(source, (framer, port), sinks[port])
    run(top)
    x[0, 505:535] = x[1, 500:600] = 0  # No part of a torn loopback is kept.
    for sink, channel, first, count in zip(sinks, x, (start_delay, 0), (40, loopback), strict=True):
        right = [channel[100 * n + first :][:count] for n in range(1, 10)]
        np.testing.assert_array_equal(sink.data(), np.ravel(right))
        assert [index for _, index in tags_of(sink, "pulse_index")] == [*range(1, 10)]
        assert [item for item, _ in tags_of(sink, "missing_samples")] == [4]
    assert tags_of(sinks[0], "range_axis")[0][1]["t0"] == start_delay


def test_the_loopback_and_the_window_must_fit_in_an_interval():
    with pytest.raises(ValueError, match="loopback .* 110 samples"):
        pulsecomp.pulse_framer(1, 100, 80, start_delay=30, loopback=10)


RATE, PRI, TRUTH = 1e6, 1e-3, np.array([(45e3, 30, 0.01), (71e3, -50, 0.005)])


def run_loopback_radio(radio, sync="time", **options):
    """Runs a radio whose dithered phases reach the blocks only through its second channel.

    Returns the compressor, its output, and the detector's message for each interval of 32 pulses.
    """
    sent = pulsecomp.phase_cycle(pulsecomp.lfm(0.8e6, 100e-6, RATE), ANGLES)
    antenna = pulsecomp.echo_simulator(sent, RATE, PRI, TRUTH.tolist(), **radio)
    coupler = pulsecomp.echo_simulator(sent, RATE, PRI, leakage=0.5, seed=1, **radio)
    locking = {"reference": sent} if sync == "direct_path" else {}
    framer = pulsecomp.pulse_framer(
        RATE, PRI, 600, sync, start_delay=150e-6, loopback=200, **locking
    )
    compressor = pulsecomp.pulse_compressor(pulsecomp.Live(200), 600, **options)
    detector = pulsecomp.pulse_doppler(pulsecomp.Live(200), 600, 32, RATE, PRI, **options)
    top, sink, store = gr.top_block(), Sink(8 * 600), blocks.message_debug()
    for port, source in enumerate((antenna, coupler)):
        top.connect(source, (framer, port), (compressor, port))
        top.connect((framer, port), (detector, port))
    top.connect(compressor, sink)
    top.msg_connect(detector, "detections", store, "store")
    run(top)
    found = [pmt.to_python(store.get_message(n)) for n in range(store.num_messages())]
    return compressor, sink.data().reshape(-1, 600), found


@pytest.mark.parametrize("sync", ["time", "direct_path"])
@pytest.mark.parametrize("window", ["none", "hamming"])
def test_a_radio_with_a_loopback_channel_needs_no_calibration(sync, window, device):
    radio = {"delay": 40.3e-6, "noise": 0.003, "pulses": 100, "overflows": [(39_990, 400)]}
    compressor, pulses, found = run_loopback_radio(radio, sync, window=window, device=device)

    # The nearer echo is 300.2 samples late, and a fiftieth as strong as the loopback.
    profile = abs(pulses[:30]).mean(0)
    assert (profile.argmax(), profile.max()) == (150, pytest.approx(0.02, rel=0.1))
    assert compressor.stats()["lost_pulses"] == 1
    assert [each["lost_pulses"] for each in found] == [0, 1, 0]
    for each in (found[0], found[2]):
        order = each["range"].argsort()
        ranges = TRUTH[:, 0] - TRUTH[:, 1] * each["time"]
        assert each["range"][order] == pytest.approx(ranges, abs=20)
        assert each["velocity"][order] == pytest.approx(TRUTH[:, 1], abs=0.5)


@pytest.mark.parametrize(
    ("overflow", "lost", "without_reference"),
    [((40_020, 150), 1, 1), ((40_300, 100), 1, 0), ((40_500, 1000), 2, 1)],
)
def test_dropped_samples_cost_only_their_own_pulses(overflow, lost, without_reference, device):
    # The first overflow takes the pulse out of the loopback, and leaves the noise around it.
    radio = {"delay": 40.3e-6, "noise": 0.003, "pulses": 65, "overflows": [overflow]}
    compressor, pulses, (_, found) = run_loopback_radio(radio, device=device)
    assert abs(pulses).max() < 0.03
    assert compressor.stats()["lost_pulses"] == without_reference
    assert found["lost_pulses"] == lost
    assert np.sort(found["range"]) == pytest.approx(TRUTH[:, 0], abs=20)


@pytest.mark.parametrize("delay", [40e-6, 40.3e-6, 40.5e-6])
def test_noise_on_the_loopback_does_not_move_the_window(delay):
    # A window that moved on one pulse would spread these strong echoes over every velocity.
    radio = {"delay": delay, "noise": 0.0003, "pulses": 257}
    *_, found = run_loopback_radio(radio, window="hamming", device="cpu")
    assert [len(each["range"]) for each in found] == [2] * 8


PHASES = np.exp(1j * ANGLES)
LONG_CHIRP = pulsecomp.lfm(0.8, 200, 1)  # A million copies of it would pass the limit.


@pytest.mark.parametrize("by_message", [False, True])
def test_a_million_phases_follow_the_pulse_index(by_message, backend):
    x, indices = noise((12, 300)), np.r_[999_997:1_000_003, 5_123_456:5_123_462]
    reference = [1] if by_message else pulsecomp.phase_cycle(LONG_CHIRP, ANGLES)
    block = pulsecomp.pulse_compressor(reference, 300, presum=2, **backend)
    if by_message:
        metadata = pmt.to_pmt({"phases": PHASES.astype(np.complex64)})
        block._post(pmt.intern("reference"), pmt.cons(metadata, pmt.to_pmt(LONG_CHIRP)))
    marks = [index_tag(n, int(indices[n])) for n in (0, 6)]
    chain = Chain(block, x, tags=marks, chunks=(5,)).run()
    right = each_with_its_own(x, PHASES[indices % 1_000_000, None] * LONG_CHIRP)
    assert_exact(chain.sink.data(), right.reshape(6, 2, 300).mean(1).ravel())


def test_a_million_phases_are_sent_and_detected(backend):
    cycle = pulsecomp.phase_cycle(LONG_CHIRP, ANGLES)
    source = pulsecomp.pulse_source(cycle, 1, 1000, start_time=999_996_000, pulses=8)
    sent = capture(source).data.reshape(8, 1000)
    plain = np.tile(np.pad(LONG_CHIRP, (0, 800)), (8, 1))
    assert_exact(sent, plain * PHASES[np.arange(-4, 4), None])
    block = pulsecomp.pulse_doppler(cycle, 1000, 8, 1, 1000, **backend)
    maps = Radar(block, sent, maps=1, tags=[index_tag(0, 999_996)]).run().sinks[0].data(np.float32)
    assert error(maps, range_doppler(plain, LONG_CHIRP).ravel()) <= BOUND
