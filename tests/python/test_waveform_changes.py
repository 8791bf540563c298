"""A new waveform begins on the same pulse at the transmitter and the receiver."""

import time

import numpy as np
import pmt
import pytest
from flowgraphs import Chain, Sink, tag, tags_of, wait_for
from gnuradio import blocks, gr, pulsecomp
from oracle import BOUND, compressed, error, noise

RATE, PRI, BINS = 1e6, 5e-4, 400
METRES_PER_BIN = 299_792_458 / 2 / RATE
# Each of these is deaf to the others.
SWEEPS = [
    pulsecomp.lfm(bandwidth, duration, RATE)
    for bandwidth, duration in [(8e5, 1e-4), (3e5, 1e-4), (6e5, 1.5e-4), (7e5, 4e-5)]
]


def numbered(indices):
    return [tag(n, "pulse_index", pmt.from_uint64(index)) for n, index in enumerate(indices)]


def change_message(reference, index):
    return pmt.cons(pmt.to_pmt({"pulse_index": index}), pmt.to_pmt(np.complex64(reference)))


@pytest.mark.parametrize("by_message", [False, True])
def test_each_change_waits_for_its_pulse(backend, by_message):
    """Pulse 30 is dropped, and the change for pulse 50 is overruled by one for 40."""
    indices = [index for index in range(10, 70) if index != 30]
    x, references = noise((len(indices), 64)), [noise(n, n) for n in (5, 5, 9, 3, 20)]
    references[1] = references[1][::-1]
    block = pulsecomp.pulse_compressor(references[0], 64, **backend)
    for reference, index in zip(references[1:], (17, 30, 50, 40), strict=True):
        if by_message:
            block._post(pmt.intern("reference"), change_message(reference, index))
        else:
            block.set_reference(reference, index)
    sink = Chain(block, x, tags=numbered(indices)).run().sink
    used = [0 if n < 17 else 1 if n < 30 else 2 if n < 40 else 4 for n in indices]
    right = [compressed(pulse, references[n]) for pulse, n in zip(x, used, strict=True)]
    assert error(sink.data(), np.ravel(right)) < BOUND
    assert [item for item, _ in tags_of(sink, "new_reference")] == [7, 20, 29]


def test_no_sum_spans_a_change():
    block = pulsecomp.pulse_compressor([1], 4, presum=4, normalize="none", device="cpu")
    block.set_reference([-1], pulse_index=6)
    sink = Chain(block, np.ones((14, 4), "c8"), tags=numbered(range(14))).run().sink
    assert error(sink.data()[::4] / sink.data()[0], np.array([1, 0.5, -1, -1])) < BOUND
    assert tags_of(sink, "short_sum") == [(1, 2)]


def test_a_continuous_stream_has_no_pulse_to_name():
    with pytest.raises(ValueError, match="no pulse_index"):
        pulsecomp.matched_filter([1], device="cpu").set_reference([2], 5)


def wired(transmitter, framer, receiver, sink):
    graph = gr.top_block()
    graph.connect(transmitter, blocks.throttle(8, RATE), framer, receiver, sink)
    graph.msg_connect(transmitter, "reference", framer, "reference")
    graph.msg_connect(framer, "reference", receiver, "reference")
    return graph


def slide(graph, transmitter, receiver, sink, sweeps, pulses_an_item=1):
    """Changes the waveform at both ends, as GRC's callbacks do, some of them in quick turn."""
    graph.start()
    try:
        for number, sweep in enumerate(sweeps):
            if number % 2 == 0:
                wait_for(lambda seen=sink.items: sink.items > seen)
            receiver.set_reference(sweep, unless_announced=True)
            transmitter.set_reference(sweep)
            time.sleep(0.01)
        last = transmitter.set_reference(SWEEPS[0])
        wait_for(lambda: sink.items * pulses_an_item > last + 50)
    finally:
        graph.stop()
        graph.wait()


def simulator(**scene):
    target = [(100 * METRES_PER_BIN, 0, 0.25)]
    return pulsecomp.echo_simulator(SWEEPS[0], RATE, PRI, target, noise=0.001, **scene)


@pytest.mark.parametrize(
    "make, sync, peak",
    [
        (lambda: pulsecomp.pulse_source(SWEEPS[0], RATE, PRI, amplitude=0.25), "count", 0),
        (simulator, "time", 100),
    ],
)
def test_a_slider_loses_no_pulse(backend, make, sync, peak):
    transmitter, sink = make(), Sink(8 * BINS)
    framer = pulsecomp.pulse_framer(RATE, PRI, BINS, sync)
    receiver = pulsecomp.pulse_compressor(SWEEPS[0], BINS, **backend)
    slide(wired(transmitter, framer, receiver, sink), transmitter, receiver, sink, SWEEPS[1:] * 2)
    assert abs(sink.data().reshape(-1, BINS)[:, peak]) == pytest.approx(0.25, abs=0.01)
    assert [index for _, index in tags_of(sink, "pulse_index")] == list(range(sink.items))
    assert len(tags_of(sink, "new_reference")) >= 3


def test_a_slider_loses_no_pulse_on_the_direct_path():
    """Without timestamps, the framer's pulse 0 is the transmitter's pulse 20."""
    transmitter = simulator(leakage=1, delay=3e-5, start_time=20 * PRI, timestamps=False)
    framer = pulsecomp.pulse_framer(RATE, PRI, BINS, "direct_path", reference=SWEEPS[0])
    receiver, sink = pulsecomp.pulse_compressor(SWEEPS[0], BINS, device="cpu"), Sink(8 * BINS)
    slide(wired(transmitter, framer, receiver, sink), transmitter, receiver, sink, SWEEPS[1:] * 2)
    assert abs(sink.data().reshape(-1, BINS)[:, 0]) == pytest.approx(1, abs=0.05)
    assert [framer.stats()[key] for key in ("damaged_pulses", "breaks", "gaps")] == [0, 0, 0]
    assert len(tags_of(sink, "new_reference")) >= 3


@pytest.mark.parametrize("overlap", [0, 4])
def test_a_detector_changes_between_two_intervals(overlap):
    transmitter, sink = simulator(), Sink(4 * BINS * 12)
    framer, found = pulsecomp.pulse_framer(RATE, PRI, BINS), blocks.message_debug()
    receiver = pulsecomp.pulse_doppler(
        SWEEPS[0], BINS, 12, RATE, PRI, overlap=overlap, device="cpu"
    )
    graph = wired(transmitter, framer, receiver, sink)
    graph.msg_connect(receiver, "detections", found, "store")
    slide(graph, transmitter, receiver, sink, SWEEPS[1:3], 12 - overlap)
    peaks = sink.data(np.float32).reshape(-1, 12, BINS)[:, :, 100].max(1)
    assert peaks == pytest.approx(peaks[0], rel=0.05)
    maps = [pmt.to_python(found.get_message(n)) for n in range(found.num_messages())]
    assert {each["skipped_pulses"] for each in maps} == {0}


def test_a_detector_behind_a_presum_changes_between_two_intervals():
    transmitter, sink, graph = simulator(), Sink(4 * BINS * 12), gr.top_block()
    framer, found = pulsecomp.pulse_framer(RATE, PRI, BINS), blocks.message_debug()
    presum = pulsecomp.pulse_compressor([1], BINS, presum=3, device="cpu")
    receiver = pulsecomp.pulse_doppler(SWEEPS[0], BINS, 12, RATE, PRI, device="cpu")
    graph.connect(transmitter, blocks.throttle(8, RATE), framer, presum, receiver, sink)
    graph.msg_connect(transmitter, "reference", framer, "reference")
    graph.msg_connect(framer, "reference", receiver, "reference")
    graph.msg_connect(receiver, "detections", found, "store")
    slide(graph, transmitter, receiver, sink, SWEEPS[1:] * 2, 36)
    peaks = sink.data(np.float32).reshape(-1, 12, BINS)[:, :, 100].max(1)
    assert peaks == pytest.approx(peaks[0], rel=0.05)
    maps = [pmt.to_python(found.get_message(n)) for n in range(found.num_messages())]
    assert [each["pulse_index"] for each in maps] == list(range(0, 36 * len(maps), 36))


def test_a_change_before_the_start_is_announced_with_its_designed_filter():
    source = pulsecomp.pulse_source(SWEEPS[0], RATE, PRI, pulses=8)
    designed = pulsecomp.mismatched_filter(SWEEPS[3])
    assert source.set_reference(designed, 5) == 5
    framer, sink = pulsecomp.pulse_framer(RATE, PRI, BINS, "count"), Sink(8 * BINS)
    receiver = pulsecomp.pulse_compressor(SWEEPS[0], BINS, device="cpu")
    wired(source, framer, receiver, sink).run()
    y = sink.data().reshape(8, BINS)
    assert abs(y[:5, 0]) == pytest.approx(1, abs=1e-4)
    sent = np.pad(SWEEPS[3], (0, BINS - len(SWEEPS[3])))
    assert error(y[5:], np.tile(pulsecomp.compress(sent, designed), (3, 1))) < BOUND
    with pytest.raises(ValueError, match="pulses before 8 have been made"):
        source.set_reference(SWEEPS[1], 7)


def test_a_waveform_that_the_receiver_refuses_is_not_sent():
    source, sink = pulsecomp.pulse_source(SWEEPS[0], RATE, PRI), Sink(8 * BINS)
    receiver = pulsecomp.pulse_compressor(SWEEPS[0], BINS, window=np.ones(100), device="cpu")
    graph = wired(source, pulsecomp.pulse_framer(RATE, PRI, BINS, "count"), receiver, sink)
    graph.start()
    try:
        with pytest.raises(ValueError, match="window"):
            source.set_reference(SWEEPS[2])
        sent = source.pulses()
        wait_for(lambda: sink.items > sent + 5)
    finally:
        graph.stop()
        graph.wait()
    assert abs(sink.data()[::BINS]) == pytest.approx(1, abs=1e-4)


def test_the_simulator_still_returns_the_old_pulses_from_beyond_the_interval():
    far = [(620 * METRES_PER_BIN, 0, 1)]
    radio, sink = pulsecomp.echo_simulator(SWEEPS[0], RATE, PRI, far, pulses=5), Sink(8)
    radio.set_reference(SWEEPS[1], 2)
    graph = gr.top_block()
    graph.connect(radio, sink)
    graph.run()
    echoes = sink.data().reshape(5, 500)[1:, 120:220]
    assert abs(echoes - np.array(SWEEPS[:2])[[0, 0, 1, 1]]).max() < 1e-3
