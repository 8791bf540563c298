"""recording_sink: what it stores, how its metadata grows, and how it ends."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import noise
from recording_files import open_with_sigmf, write_sigmf

pytest.importorskip("gnuradio.gr")

import pmt
from flowgraphs import Source
from gnuradio import blocks, gr, pulsecomp
from radio_rig import capture, run, stamp, stream, tag, wait_until

pytestmark = pytest.mark.filterwarnings("error::pulsecomp.RecordingWarning")

CHIRP = pulsecomp.lfm(0.5e6, 20e-6, 1e6)
PULSE_TAGS = "pulse_index", "lost_samples", "missing_samples", "pulse_break"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(*chain, most_items=10_000_000):
    graph = gr.top_block()
    graph.connect(*chain)
    run(graph, most_items)
    assert chain[-1].stats()["error"] == ""
    return json.loads(Path("a.sigmf-meta").read_text())


def pulse_time(offset, seconds, fraction):
    made = stamp(offset, fraction, seconds)
    made.key = pmt.intern("pulse_time")
    return made


def times_of(got):
    times = np.array(list(got.tags("pulse_time").values()))
    return times[:, 0] - times[0, 0] + times[:, 1], times[0, 0]


@pytest.mark.parametrize("length", [None, 50])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("sample_type", "datatype", "size"),
    [
        *(("cf32", "cf32_le", 8), ("ci16", "ci16_le", 4), ("ci8", "ci8", 2), ("cu8", "cu8", 2)),
        *(("rf32", "rf32_le", 4), ("ri16", "ri16_le", 2)),
    ],
)
def test_samples_are_stored_as_they_come(sample_type, datatype, size, channels, length):
    x = np.random.default_rng(0).integers(0, 64, (channels, 60_000, size), np.uint8)
    sink = pulsecomp.recording_sink(
        "a", length, sample_type=sample_type, channels=channels, sample_rate=2e6, carrier=9e9
    )
    graph, sources = gr.top_block(), [Source(own, size * (length or 1)) for own in x]
    for port, source in enumerate(sources):
        graph.connect(source, (sink, port))
    run(graph)
    assert sink.stats() == {"samples": 60_000, "lost_samples": 0, "captures": 1, "error": ""}
    assert Path("a.sigmf-data").read_bytes() == x.swapaxes(0, 1).tobytes()
    assert Path("a.sigmf-data").stat().st_blocks * 512 < x.size + 2**20
    assert open_with_sigmf("a.sigmf-meta").sample_count == 60_000
    found = pulsecomp.read("a")
    assert (found.datatype, found.channels, found.sample_rate) == (datatype, channels, 2e6)
    assert (found.samples_per_pulse, found.captures[0].frequency) == (length, 9e9)


@pytest.mark.parametrize("most_items", [7, 100_000])
def test_a_streams_events_come_back_and_needless_stamps_do_not(most_items):
    tags = [stamp(0, 0.25 + 3e-7, 1_800_000_000), tag(0, "rx_rate", 1e6), tag(0, "rx_freq", 1e9)]
    tags += [stamp(n, 0.25 + 3e-7 + n / 1e6, 1_800_000_000) for n in range(10, 300, 10)]
    tags += [stamp(300, 0.26 + 3e-7, 1_800_000_000), tag(400, "rx_freq", 2e9), stamp(500, 0.5, 7)]
    tags += [tag(600, "rx_rate", 2e6)]
    sink = pulsecomp.recording_sink("a.sigmf-meta", sample_rate=3e6)
    meta = record(stream(x := noise(700), *tags), sink, most_items=most_items)
    assert [capture["core:sample_start"] for capture in meta["captures"]] == [0, 300, 400, 500, 600]
    assert meta["captures"][1]["core:global_index"] == 1_800_000_000_260_000
    assert (meta["global"]["core:sample_rate"], sink.stats()["lost_samples"]) == (1e6, 9700)

    got = capture(pulsecomp.recording_source("a"))
    assert_array_equal(got.data, x)
    times = {0: (1_800_000_000, 0.25 + 3e-7), 300: (1_800_000_000, 0.26 + 3e-7), 500: (7, 0.5)}
    assert got.tags("rx_time") == times
    assert (got.tags("rx_freq")[400], got.tags("rx_rate")[600]) == (2e9, 2e6)
    with pytest.raises(pulsecomp.RecordingError, match="at sample 600 its rate changes"):
        pulsecomp.read("a", samples_per_pulse=10)


def test_a_radio_without_a_clock_gets_none():
    rates = [tag(n, "rx_rate", 1e6) for n in (0, 250)]
    record(stream(noise(500), *rates), pulsecomp.recording_sink("a"))
    got = capture(pulsecomp.recording_source("a"))
    assert (got.tags("rx_time"), got.tags("rx_rate")) == ({}, {0: 1e6, 250: 1e6})


@pytest.mark.parametrize("on_gap", ["zero", "drop"])
@pytest.mark.parametrize("pri", [100e-6, 1 / 3000, 123.456789e-6])
def test_pulses_keep_their_tags_in_a_few_captures(pri, on_gap):
    def framed():
        gaps = [(20_010, 30), (50_020, 400_000), (70_000, 1_500_000)]
        radio = pulsecomp.echo_simulator(
            CHIRP, 1e6, pri, [(900,)], start_time=1.8e9 + 3e-7, pulses=25_000, overflows=gaps
        )
        return radio, pulsecomp.pulse_framer(1e6, pri, 32, start_delay=3e-6, on_gap=on_gap)

    meta = record(*framed(), pulsecomp.recording_sink("a", 32))
    assert len(meta["captures"]) <= 12
    open_with_sigmf("a.sigmf-meta")
    live, replayed = capture(*framed()), capture(pulsecomp.recording_source("a"))
    assert_array_equal(replayed.data, live.data)
    for key in (*PULSE_TAGS, "range_axis"):
        assert replayed.tags(key) == live.tags(key)
    assert replayed.tags("rx_freq") == {0: 1e9}
    assert times_of(replayed)[1] == times_of(live)[1]
    assert times_of(replayed)[0] == pytest.approx(times_of(live)[0], rel=0, abs=1e-12)


@pytest.mark.parametrize("jitter", [0, 0.6])
def test_times_that_wander_do_not_swell_the_metadata(jitter):
    """The direct path drifts by 80 ppm, and noise moves its peak between two samples."""
    n = np.arange(5000)
    samples = np.round(n * 2400.192 + np.random.default_rng(0).uniform(-jitter, jitter, len(n)) + 9)
    tags = [pulse_time(int(k), 5, sample / 48e3) for k, sample in zip(n, samples, strict=True)]
    source = blocks.vector_source_c([0j] * 4 * len(n), False, 4, tags)
    meta = record(source, pulsecomp.recording_sink("a", 4, sample_rate=48e3))
    assert len(meta["captures"]) <= (110 if jitter else 1)
    found = times_of(capture(pulsecomp.recording_source("a")))[0] * 48e3
    assert found == pytest.approx(samples, rel=0, abs=2.01 if jitter else 1e-6)


def test_a_week_at_100_khz_opens_with_its_events():
    """The data is a sparse file, and the metadata has a gap every three seconds."""
    pulses, length = 7 * 86400 * 100_000, 2
    meta = record(
        blocks.vector_source_s([0] * 2 * length, False, length, [pulse_time(0, 9, 0)]),
        pulsecomp.recording_sink("a", length, sample_type="ri16", sample_rate=1e7),
    )
    meta["captures"] = [
        meta["captures"][0] | {"core:sample_start": n * length, "pulsecomp:pulse_index": 2 * n}
        for n in range(0, pulses, 250_000)
    ]
    Path("a.sigmf-meta").write_text(json.dumps(meta))
    assert Path("a.sigmf-meta").stat().st_size > 32 << 20
    with open("a.sigmf-data", "r+b") as data:
        data.truncate(2 * length * pulses)
    found = pulsecomp.read("a", start=length * pulses - 10)
    assert (found.length, len(found.samples)) == (length * pulses, 10)
    assert len(found.captures) == len(meta["captures"])


def test_the_metadata_is_whole_after_every_write():
    tags = [stamp(10 * n, n * 20e-6) for n in range(400)]
    seen = []

    def look(_):
        seen.append(len(json.loads(Path("a.sigmf-meta").read_text())["captures"]))

    def wait_and_look(sent):
        wait_until(lambda: sink.stats()["samples"] == sent)
        look(sent)

    sink = pulsecomp.recording_sink("a", sample_rate=1e6)
    source = Source(noise(4000), 8, tags, chunks=[10, 130, 70], between=wait_and_look)
    meta = record(source, sink)
    assert source.failure is None and seen[:4] == [1, 1, 14, 21] and seen[-1] == 400
    assert len(meta["captures"]) == 400 and not Path("a.sigmf-meta").read_text().count(" " * 500)


RADAR = """
import resource, sys
from gnuradio import blocks, gr, pulsecomp
radio = pulsecomp.echo_simulator([1], 1e6, 1e-3, [(3000,)], overflow_rate=50)
framer, sink = pulsecomp.pulse_framer(1e6, 1e-3, 300), pulsecomp.recording_sink("a", 300)
graph = gr.top_block()
graph.connect(radio, blocks.throttle(8, float(sys.argv[1])), framer, sink)
graph.connect(framer, blocks.null_sink(8 * 300))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
graph.run()
print(sink.stats()["error"], file=sys.stderr)
"""


def assert_replays_whole(least):
    got = capture(pulsecomp.recording_source("a"))
    assert len(got.data) >= least and got.tags("missing_samples")
    assert set(abs(got.undamaged).argmax(1)) == {20}


def test_a_killed_recorder_leaves_all_that_it_took():
    data = Path("a.sigmf-data")
    with subprocess.Popen([sys.executable, "-c", RADAR, "1e6", "-1"]) as radar:
        try:
            wait_until(lambda: data.exists() and data.stat().st_size > 0)
            time.sleep(1)
        finally:
            radar.send_signal(signal.SIGKILL)
    pytest.importorskip("sigmf").validate.validate(json.loads(Path("a.sigmf-meta").read_text()))
    assert_replays_whole(300)


def test_a_full_disk_ends_the_flowgraph_and_leaves_whole_pulses():
    line = [sys.executable, "-c", RADAR, "1e7", "1000003"]
    done = subprocess.run(line, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0 and "a.sigmf-data: File too large" in done.stderr
    assert Path("a.sigmf-data").stat().st_size == 416 * 2400
    open_with_sigmf("a.sigmf-meta")
    assert_replays_whole(416)


def test_a_failure_is_told_on_the_status_port():
    Path("a.sigmf-data").symlink_to("/dev/full")
    sink, status, graph = pulsecomp.recording_sink("a"), blocks.message_debug(), gr.top_block()
    graph.connect(blocks.null_source(8), sink)
    graph.msg_connect(sink, "status", status, "store")
    run(graph)
    assert "No space left" in sink.stats()["error"]
    assert pmt.to_python(status.get_message(0))["message"] == sink.stats()["error"]


def test_a_recording_is_replaced_only_if_asked_and_only_by_a_run():
    write_sigmf("a", old := noise(5))
    with pytest.raises(ValueError, match="exists; pass overwrite=True"):
        pulsecomp.recording_sink("a")
    sink = pulsecomp.recording_sink("a", overwrite=True)
    assert_array_equal(pulsecomp.read("a").samples, old)
    record(stream([1, 2]), sink)
    assert_array_equal(pulsecomp.read("a").samples, [1, 2])
    assert sorted(path.name for path in Path().iterdir()) == ["a.sigmf-data", "a.sigmf-meta"]


@pytest.mark.parametrize("timestamps", [False, True])
def test_a_lock_moves_no_target(timestamps):
    x = np.tile(np.pad(CHIRP, (30, 50)), 10_000)
    sink, graph = pulsecomp.recording_sink("a", sample_rate=1e6), gr.top_block()
    source = Source(x, 8, [stamp(0, 0, 3)] if timestamps else [])
    graph.connect(source, blocks.throttle(8, 2e6), sink)
    graph.start()
    wait_until(lambda: sink.stats()["samples"] > 100_000)
    graph.lock()
    graph.unlock()
    graph.wait()
    assert sink.stats()["samples"] + sink.stats()["lost_samples"] == len(x)
    got = capture(pulsecomp.recording_source("a"), pulsecomp.pulse_framer(1e6, 1e-4, 100, "count"))
    assert len(got.undamaged) > 5000 and (got.undamaged == x[:100]).all()


def test_channels_that_come_apart_end_it():
    sink, graph = pulsecomp.recording_sink("a", 2, channels=2), gr.top_block()
    for port in range(2):
        index = tag(0, "pulse_index")
        index.value = pmt.from_uint64(port)
        graph.connect(blocks.vector_source_c([0, 0], False, 2, [index]), (sink, port))
    run(graph)
    assert "pulse 0 of input 0 came beside pulse 1 of input 1" in sink.stats()["error"]


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        (["a.wav"], {}, ValueError, "end it in .sigmf-meta"),
        ([""], {}, ValueError, "needs a name"),
        (["nowhere/a"], {}, FileNotFoundError, "nowhere"),
        (["a", 0], {}, ValueError, "samples_per_pulse"),
        (["a"], {"channels": 257}, ValueError, "channels"),
        (["a"], {"sample_rate": -1}, ValueError, "sample_rate"),
        (["a"], {"carrier": np.nan}, ValueError, "carrier"),
        (["a"], {"sample_type": "ci12"}, ValueError, "ci12"),
    ],
)
def test_wrong_arguments_are_named(arguments, options, error, words):
    with pytest.raises(error, match=words):
        pulsecomp.recording_sink(*arguments, **options)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("key", "value"),
    [("time", 5), ("grid", [1, 0, 0]), ("pulse_index", -1), ("t0", "far"), ("index_step", 0)],
)
def test_damaged_fields_are_named(key, value):
    meta = record(blocks.vector_source_c([0] * 8, False, 4), pulsecomp.recording_sink("a", 4))
    meta["captures"][0][f"pulsecomp:{key}"] = value
    Path("a.sigmf-meta").write_text(json.dumps(meta))
    with pytest.raises(pulsecomp.RecordingError, match=f"pulsecomp:{key}"):
        pulsecomp.read("a")
