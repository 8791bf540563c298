"""A recording gives the detections of the live run, through recording_source and the command."""

import json
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recording_files import command, open_with_sigmf, write_sigmf

pytest.importorskip("gnuradio.gr")

import pmt
from gnuradio import blocks, gr, pulsecomp
from radio_rig import capture, run, stamp, stream, tag, wait_until
from scripted_radio import Radio

CHIRP = pulsecomp.lfm(0.5e6, 50e-6, 1e6)
SWEEP = "--bandwidth", "500k", "--duration", "50us"
LENGTH = 256
COLUMNS = "time", "range", "velocity", "snr_db", "lost_pulses"
# The first three spoil a part of a pulse, whole pulses, and more than a framer fills.
GAPS = [(20_100, 45), (50_100, 3345), (80_000, 1_200_000)]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def radio(pri=1e-3, overflows=GAPS, **options):
    options = {"start_time": 100.0004003, "noise": 0.3, "pulses": round(1.4 / pri), **options}
    targets = [(15_000, 10, 0.2), (24_000, -20, 0.2)]
    return pulsecomp.echo_simulator(CHIRP, 1e6, pri, targets, overflows=overflows, **options)


def detect(graph, ports, pri=1e-3, reference=CHIRP, pulses=32, run=run, **options):
    """Runs the graph with a detector on these ports, and returns a row for each detection."""
    detector = pulsecomp.pulse_doppler(
        reference, LENGTH, pulses, 1e6, pri, window="hamming", **options
    )
    store = blocks.message_debug()
    for number, port in enumerate(ports):
        graph.connect(port, (detector, number))
    graph.msg_connect(detector, "detections", store, "store")
    run(graph)
    maps = [pmt.to_python(store.get_message(n)) for n in range(store.num_messages())]
    columns = [np.broadcast_arrays(*(found[name] for name in COLUMNS)) for found in maps]
    return np.concatenate(columns, axis=1).T


def assert_command_finds(live, path, *options, pulses=32):
    done = command("detect", path, "--pulses", pulses, "--window", "hamming", "--json", *options)
    assert done.returncode == 0, done.stderr
    found = np.array(
        [[json.loads(line)[name] for name in COLUMNS] for line in done.stdout.splitlines()], float
    )
    assert found.shape == live.shape
    for column, rounding in enumerate([6e-8, 0.01, 1e-3, 0.011, 0]):
        assert_allclose(found[:, column], live[:, column], rtol=0, atol=rounding)


def assert_same(replayed, live):
    assert len(live) >= 6
    assert_allclose(replayed, live, rtol=1e-13)


def file_meta_sink(detached=False):
    kind = blocks.GR_FILE_FLOAT
    return blocks.file_meta_sink(8 * LENGTH, "a", 1, 1, kind, True, 99, pmt.make_dict(), detached)


@pytest.mark.parametrize("on_gap", ["zero", "drop"])
@pytest.mark.parametrize("pri", [1e-3, 1 / 1500])
@pytest.mark.parametrize("kind", ["recording_sink", "inline", "detached"])
def test_framed_pulses(kind, pri, on_gap):
    ours = kind == "recording_sink"
    sink = pulsecomp.recording_sink("a", LENGTH) if ours else file_meta_sink(kind == "detached")
    framer = pulsecomp.pulse_framer(1e6, pri, LENGTH, start_delay=20e-6, on_gap=on_gap)
    graph = gr.top_block()
    graph.connect(radio(pri), framer, sink)
    live = detect(graph, [framer], pri)
    if not ours:
        sink.close()
    assert live[:, 4].any() == (on_gap == "zero") and not live[:, 4].all()

    source = pulsecomp.recording_source("a", samples_per_pulse=None if ours else LENGTH)
    assert_same(detect(gr.top_block(), [source], pri), live)
    graph, vectors = gr.top_block(), blocks.stream_to_vector(8, LENGTH)
    graph.connect(pulsecomp.recording_source("a", samples_per_pulse=1), vectors)
    assert_same(detect(graph, [vectors], pri), live)
    assert_command_finds(live, "a", *SWEEP)
    assert_command_finds(live, "a", *SWEEP, "--pri", pri)


@pytest.mark.parametrize("pri", [1e-3, 1 / 1500])
@pytest.mark.parametrize("sync", ["time", "count"])
def test_a_stream(sync, pri):
    def framed(source, *sinks):
        graph = gr.top_block()
        framer = pulsecomp.pulse_framer(1e6, pri, LENGTH, sync, start_delay=20e-6)
        for block in (framer, *sinks):
            graph.connect(source, block)
        return detect(graph, [framer], pri)

    source = radio(pri, start_time=100.0004003 if sync == "time" else 100)
    live = framed(source, pulsecomp.recording_sink("a"))
    assert live[:, 4].max() >= 3
    open_with_sigmf("a.sigmf-meta")
    assert_same(framed(pulsecomp.recording_source("a")), live)
    options = "--samples-per-pulse", LENGTH, "--start-delay", "20us", "--sync", sync
    assert_command_finds(live, "a", *SWEEP, "--pri", pri, *options)


@pytest.mark.parametrize("deaf_for, presum", [(0, 1), (2345, 1), (2345, 2)])
@pytest.mark.parametrize("sync", ["time", "count"])
def test_a_stream_that_was_locked(sync, deaf_for, presum):
    air = capture(radio(overflows=[], start_time=0, pulses=330)).data
    source = Radio(air[:127_100], 1e6, deaf_for=deaf_for)
    framers = [pulsecomp.pulse_framer(1e6, 1e-3, LENGTH, sync) for _ in range(2)]
    graph, sink, send = gr.top_block(), pulsecomp.recording_sink("a", carrier=1e9), source.work
    # The radio pauses a pulse short of an interval, so that both branches have read the same.
    source.work = lambda *ports: max(send(*ports), 0)

    def run_through_a_lock(graph):
        graph.start()
        wait_until(lambda: sink.stats()["samples"] == framers[0].stats()["samples"] == 127_100)
        time.sleep(0.2)
        graph.lock()
        source.start = lambda: resume() or Radio.start(source)
        graph.unlock()
        graph.wait()

    def resume():
        source.air, source.work = air, send

    def summed(graph, source, framer):
        sums = pulsecomp.pulse_compressor([1], LENGTH, presum=presum)
        graph.connect(source, framer, sums)
        return [sums]

    graph.connect(source, sink)
    live = detect(graph, summed(graph, source, framers[0]), run=run_through_a_lock, carrier=1e9)
    open_with_sigmf("a.sigmf-meta")
    graph = gr.top_block()
    assert_same(detect(graph, summed(graph, pulsecomp.recording_source("a"), framers[1])), live)
    assert [framers[1].stats()[key] for key in ("breaks", "lost_samples")] == [1, deaf_for]
    options = "--pri", "1ms", "--samples-per-pulse", LENGTH, "--sync", sync
    if presum == 1:
        assert_command_finds(live, "a", *SWEEP, *options)


def test_damaged_pulses_give_no_ghosts():
    """Each overflow takes the echo from one pulse, but leaves it some samples."""
    gaps = [(1000 * (16 * n + 4 + n % 8) + 60, 900) for n in range(12)]
    source = pulsecomp.echo_simulator(
        CHIRP, 1e6, 1e-3, [(15_000, 10, 3)], noise=0.1, pulses=208, overflows=gaps
    )
    graph, framer = gr.top_block(), pulsecomp.pulse_framer(1e6, 1e-3, LENGTH)
    graph.connect(source, pulsecomp.recording_sink("a"))
    graph.connect(source, framer)
    live = detect(graph, [framer], pulses=16, pfa=1e-9)
    assert len(live) == len(set(live[:, 0])) == 13 and live[:, 4].any()
    options = "--pri", "1ms", "--samples-per-pulse", LENGTH, "--pfa", 1e-9
    assert_command_finds(live, "a", *SWEEP, *options, pulses=16)


@pytest.mark.parametrize("kind", ["stream", "pulses", "file_meta"])
def test_a_retune_and_a_new_range_axis(kind):
    x = capture(radio(overflows=[], start_time=0, pulses=200)).data
    tags = [stamp(0, 0, 5), tag(0, "rx_rate", 1e6), tag(0, "rx_freq", 1e9)]
    tags += [tag(50_100, "rx_freq", 2e9), stamp(120_500, 0.1205003, 5)]
    source, framer = stream(x, *tags), pulsecomp.pulse_framer(1e6, 1e-3, LENGTH)
    sink = {
        "stream": lambda: pulsecomp.recording_sink("a"),
        "pulses": lambda: pulsecomp.recording_sink("a", LENGTH),
        "file_meta": file_meta_sink,
    }[kind]()
    graph = gr.top_block()
    graph.connect(source, framer)
    graph.connect(source if kind == "stream" else framer, sink)
    live = detect(graph, [framer])
    if kind == "file_meta":
        sink.close()
    assert live[-1, 1] - live[1, 1] == pytest.approx(45, abs=30)
    assert_command_finds(live, "a", *SWEEP, "--pri", "1ms", "--samples-per-pulse", LENGTH)


@pytest.mark.parametrize("framed", [False, True])
def test_two_radios_that_overflow_apart(framed):
    def wire(graph, ports, block):
        for number, port in enumerate(ports):
            graph.connect(port, (block, number))
        return [(block, 0), (block, 1)]

    def new_framer():
        return pulsecomp.pulse_framer(1e6, 1e-3, LENGTH, channels=2)

    gaps = [[(20_100, 45), (700_000, 2000)], [(40_100, 123), (90_000, 400_000)]]
    graph, radios = gr.top_block(), [radio(overflows=gaps[n], seed=n) for n in range(2)]
    pulses = wire(graph, radios, new_framer())
    sink = pulsecomp.recording_sink("a", LENGTH if framed else None, channels=2)
    wire(graph, pulses if framed else radios, sink)
    live = detect(graph, pulses, channels=2)
    assert {0, 2, 32} <= set(live[:, 4])

    graph, source = gr.top_block(), pulsecomp.recording_source("a")
    ports = [(source, 0), (source, 1)]
    ports = ports if framed else wire(graph, ports, new_framer())
    assert_same(detect(graph, ports, channels=2), live)
    assert_command_finds(live, "a", *SWEEP, "--pri", "1ms", "--samples-per-pulse", LENGTH)


@pytest.mark.parametrize("framed", [False, True])
def test_a_gap_that_also_empties_the_reference_loses_each_pulse_once(framed):
    gaps = [(20_020, 45), (50_100, 3345)]
    echoes = radio(overflows=gaps, start_time=100, pulses=128)
    sent = pulsecomp.echo_simulator(
        CHIRP, 1e6, 1e-3, leakage=1, overflows=gaps, start_time=100, pulses=128
    )
    framer = pulsecomp.pulse_framer(1e6, 1e-3, LENGTH, loopback=LENGTH)
    sink = pulsecomp.recording_sink("a", LENGTH if framed else None, channels=2)
    graph = gr.top_block()
    for port, source in enumerate([echoes, sent]):
        graph.connect(source, (framer, port))
        graph.connect((framer, port) if framed else source, (sink, port))
    live = detect(graph, [(framer, 0), (framer, 1)], reference=pulsecomp.Live(LENGTH))
    assert set(live[:, 4]) == {0, 1, 4}
    options = "--reference-channel", 1, "--pri", "1ms", "--samples-per-pulse", LENGTH
    assert_command_finds(live, "a", *options)


def test_the_same_for_another_programs_recording():
    x = np.zeros((32, LENGTH, 2), np.complex64)
    x[:, 100:150, 0] = x[:, :50, 1] = CHIRP
    x[..., 0] += 0.01 * np.random.default_rng(0).standard_normal((32, LENGTH))
    cut = 5 * LENGTH
    captures = [{"sample_start": 0, "global_index": 0}]
    captures.append({"sample_start": cut, "global_index": cut + 60})
    kept = np.delete(x.reshape(-1, 2), range(cut, cut + 60), axis=0)
    path = write_sigmf("a", kept, captures=captures, num_channels=2)
    options = "--reference-channel", 1, "--samples-per-pulse", LENGTH, "--pulses", 32, "--json"
    rows = command("detect", path, *options).stdout.splitlines()
    assert {json.loads(row)["lost_pulses"] for row in rows} == {1}


def test_one_pulse_in_three():
    framer = pulsecomp.pulse_framer(1e6, 1e-3, LENGTH)
    thinned, graph = blocks.keep_one_in_n(8 * LENGTH, 3), gr.top_block()
    graph.connect(
        radio(overflows=[]), framer, thinned, sink := pulsecomp.recording_sink("a", LENGTH)
    )
    live = detect(graph, [thinned], 3e-3)
    assert sink.stats()["captures"] <= 4
    assert_same(detect(gr.top_block(), [pulsecomp.recording_source("a")], 3e-3), live)
    assert_command_finds(live, "a", *SWEEP)


def record_pulses(reference=CHIRP, on_gap="drop", **options):
    source = pulsecomp.echo_simulator(reference, 1e6, 1e-3, [(15_000,)], pulses=40, **options)
    framer = pulsecomp.pulse_framer(1e6, 1e-3, LENGTH, start_delay=20e-6, on_gap=on_gap)
    graph = gr.top_block()
    graph.connect(source, framer, pulsecomp.recording_sink("a", LENGTH))
    run(graph)


def test_compress_keeps_the_range_axis_and_each_pulses_turn():
    command("waveform", "golay", "--length", 16, "--sample-rate", "1M", "-o", "pair.sigmf-meta")
    record_pulses(pulsecomp.read_reference("pair"), start_time=1e-3, overflows=[(5100, 20)])
    options = "--reference", "pair.sigmf-meta", "--gate", "10:200", "-o", "b.sigmf-meta"
    assert command("compress", "a", *options).returncode == 0
    open_with_sigmf("b.sigmf-meta")
    found = pulsecomp.read("b", samples_per_pulse=190)
    assert found.metadata["global"]["pulsecomp:t0"] == pytest.approx(30e-6)
    assert "pulsecomp:t0" not in found.metadata["captures"][0]
    assert abs(found.samples[:, 70]) == pytest.approx([1] * 5 + [0] + [1] * 34, abs=0.05)


def test_calibrate_counts_from_the_transmission():
    record_pulses(noise=0.01)
    assert command("calibrate", "a", *SWEEP, "-o", "radio.json").returncode == 0
    delay, _ = pulsecomp.read_calibration("radio.json").channels[0]
    assert delay == pytest.approx(100.07, abs=0.05)


def test_compress_tells_of_damaged_pulses():
    record_pulses(on_gap="zero", overflows=[(5100, 20)])
    done = command("compress", "a", *SWEEP, "-o", "b.npy")
    assert done.returncode == 0 and "from its pulse 5 on, some pulses have zeros" in done.stderr


def test_what_contradicts_the_recorded_pulses_is_refused():
    record_pulses()
    for options, words in [
        (("--pri", "2ms"), "0.001 s apart"),
        (("--samples-per-pulse", 9), "256"),
    ]:
        done = command("detect", "a", *SWEEP, "--pulses", 32, *options)
        assert done.returncode == 1 and words in done.stderr
    with pytest.raises(ValueError, match="holds pulses of 256"):
        pulsecomp.recording_source("a", samples_per_pulse=100)
    with pytest.raises(ValueError, match="is a stream"):
        pulsecomp.recording_source(write_sigmf("b", CHIRP), samples_per_pulse=10)


def test_pulses_repeat_with_a_break():
    record_pulses()
    got = capture(pulsecomp.recording_source("a", True), blocks.head(8 * LENGTH, 90))
    assert got.indices == [*range(40), *range(40), *range(10)]
    assert got.tags("pulse_break") == {40: "repeat", 80: "repeat"}


def test_a_file_meta_sinks_pulses_need_no_entry_each():
    """A million real headers would take the sink many seconds, so one is copied."""
    sink = blocks.file_meta_sink(32, "a", 1e6, 1, blocks.GR_FILE_FLOAT, True)
    graph = gr.top_block()
    graph.connect(stream(range(4)), pulsecomp.pulse_framer(1e6, 4e-6, 4, "count"), sink)
    run(graph)
    sink.close()
    one = Path("a").read_bytes()
    place = one.index(b"pulse_index") + len(b"pulse_index") + 1
    time = one.index(b"pulse_time") + len(b"pulse_time") + 15
    count = 2**20 + 5
    segments = np.tile(np.frombuffer(one, np.uint8), (count, 1))
    segments[:, place : place + 8] = np.arange(count, dtype=">u8")[:, None].view(np.uint8)
    segments[:, time : time + 8] = (np.arange(count) * 4e-6).astype(">f8")[:, None].view(np.uint8)
    segments.tofile("a")
    found = pulsecomp.read("a", start=4 * count - 6)
    Path("a").unlink()
    assert (list(found.samples), len(found.captures)) == ([2, 3, 0, 1, 2, 3], 1)
