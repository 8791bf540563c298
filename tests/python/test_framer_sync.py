"""pulse_framer where the stream itself shows the pulses: by tag and by the direct path."""

import numpy as np
import pytest

pytest.importorskip("gnuradio.gr")

from gnuradio import blocks, gr, pulsecomp
from radio_rig import C, capture, peak_bins, run, stamp, stream, tag

RATE, PRI = 1e6, 1e-3
CHIRP = pulsecomp.lfm(0.5e6, 100e-6, RATE)
TARGET = (300 * C / 2 / RATE, 0, 0.2)


def train(before, pulses=6):
    interval = np.zeros(1000, complex)
    interval[:100] = CHIRP
    interval[300:400] = 0.2 * CHIRP
    return np.concatenate([np.zeros(before), np.tile(interval, pulses)])


def by_direct_path(pri=PRI, length=1000, reference=CHIRP, **options):
    return pulsecomp.pulse_framer(RATE, pri, length, "direct_path", reference=reference, **options)


def echo_bins(pulses):
    return list(peak_bins(pulses, CHIRP, start=110))


@pytest.mark.parametrize("before", [0, 137, 999, 2950])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_tag_and_direct_path_find_the_same_bin(before, noise):
    samples = train(before)
    samples += noise * np.random.default_rng(0).standard_normal(2 * samples.size).view(complex)
    marks = [tag(before + 1000 * n, "go") for n in range(6)]
    by_tag = capture(
        stream(samples, *marks), pulsecomp.pulse_framer(RATE, PRI, 1000, "tag", tag="go")
    )
    by_leakage = capture(stream(samples), by_direct_path())
    for out in (by_tag, by_leakage):
        np.testing.assert_array_equal(out.data.ravel(), samples[before:].astype(np.complex64))
        assert echo_bins(out.data) == [300] * 6
        assert out.indices == list(range(6))
        assert out.tags("pulse_break") == out.tags("missing_samples") == {}


@pytest.mark.parametrize("start", [0, 137e-6, 999e-6, 12.3456789, 1_800_000_000.4321])
@pytest.mark.parametrize("sync", ["time", "direct_path"])
@pytest.mark.parametrize("pri", [PRI, 1 / 1300])
def test_the_bin_does_not_depend_on_when_reception_begins(start, sync, pri):
    simulator = pulsecomp.echo_simulator(
        CHIRP, RATE, pri, [TARGET], leakage=1, noise=0.05, start_time=start, pulses=20
    )
    leakage = CHIRP if sync == "direct_path" else None
    out = capture(simulator, pulsecomp.pulse_framer(RATE, pri, 700, sync, reference=leakage))
    assert echo_bins(out.data) == [300] * 20
    assert list(np.diff(out.indices)) == [1] * 19
    assert out.tags("pulse_break") == {}


def test_bursts_are_no_loss_but_a_missing_one_is():
    times = [0, 1, 2, 5]
    stamps = [stamp(400 * n, 0.000_123 + time * PRI, 9) for n, time in enumerate(times)]
    framer = pulsecomp.pulse_framer(RATE, PRI, 400, "tag", tag="rx_time")
    out = capture(stream(np.repeat([1, 2, 3, 4], 400), *stamps), framer)
    assert list(out.data[:, 0]) == [1, 2, 3, 0, 0, 4]
    assert out.indices == list(range(9000, 9006))
    assert out.tags("lost_samples") == {3: 400, 4: 400}
    assert out.tags("pulse_time")[5] == (9, pytest.approx(0.005_123))
    assert framer.stats()["lost_samples"] == 800


def by_stamps(stamped, bursts=8, length=400, window=400):
    """Frames bursts, one an interval, in which only the items in `stamped` have their time.

    Each sample holds its place on the radio's clock, plus one.
    """
    places = np.add.outer(1000 * np.arange(bursts), np.arange(length)).ravel()
    framer = pulsecomp.pulse_framer(RATE, PRI, window, "tag", tag="rx_time")
    stamps = [stamp(item, places[item] / RATE) for item in stamped]
    return capture(stream(places + 1, *stamps), framer), framer.stats()


@pytest.mark.parametrize("window", [400, 150])
@pytest.mark.parametrize(
    "stamped",
    [[0], [0, 400, 1200, 1600], [0, 400, 900, 1300], [0, 500, 900, 1300]],
    ids=["all queued at once", "one burst without", "later inside bursts", "inside bursts"],
)
def test_bursts_that_uhd_does_not_stamp_stop_the_block_and_misplace_nothing(stamped, window):
    out, stats = by_stamps(stamped, window=window)
    assert "sync='time'" in stats["error"]
    assert len(out.data) > 0
    np.testing.assert_array_equal(
        out.data - 1, np.add.outer(1000 * np.array(out.indices), range(window))
    )


def test_a_continuous_stream_is_not_framed_by_its_stamps():
    out, stats = by_stamps([0, 4321], length=1000)
    assert "continuous" in stats["error"]
    assert out.indices == [0]


@pytest.mark.parametrize("window", [400, 150])
def test_a_stamp_inside_a_burst_begins_no_pulse(window):
    out, stats = by_stamps([0, 100, 400, 700, 800, 1200], bursts=4, window=window)
    np.testing.assert_array_equal(out.data - 1, np.add.outer(range(0, 4000, 1000), range(window)))
    assert (stats["error"], stats["lost_samples"], stats["breaks"]) == ("", 0, 0)


def test_an_overflow_inside_a_burst_is_a_loss():
    samples = np.arange(1, 1201)
    stamps = stamp(0, 0), stamp(400, PRI), stamp(500, PRI + 150e-6), stamp(750, 2 * PRI)
    framer = pulsecomp.pulse_framer(RATE, PRI, 400, "tag", tag="rx_time")
    out = capture(stream(np.delete(samples, np.s_[500:550]), *stamps), framer)
    samples[500:550] = 0
    np.testing.assert_array_equal(out.data.ravel(), samples)
    assert out.tags("lost_samples") == out.tags("missing_samples") == {1: 50}
    assert out.tags("pulse_break") == {}


def test_whole_bursts_off_the_grid_are_breaks():
    stamps = [stamp(400 * n, time * PRI) for n, time in enumerate([0, 1.1, 1.8, 2.8])]
    framer = pulsecomp.pulse_framer(RATE, PRI, 400, "tag", tag="rx_time")
    out = capture(stream(np.repeat([1, 2, 3, 4], 400), *stamps), framer)
    np.testing.assert_array_equal(out.data.ravel(), np.repeat([1, 2, 3, 4], 400))
    assert out.tags("pulse_break") == {1: "uneven", 2: "uneven"}


@pytest.mark.parametrize(
    "options", [{"sync": "tag", "tag": "go"}, {"sync": "direct_path", "reference": CHIRP}]
)
def test_the_epoch_numbers_the_pulses_or_stops_the_block(options):
    marks = [tag(1000 * n, "go") for n in range(6)]
    framer = pulsecomp.pulse_framer(RATE, PRI, 600, epoch=5, **options)
    assert capture(stream(train(0), stamp(0, 0, 7), *marks), framer).indices[0] == 2000
    framer = pulsecomp.pulse_framer(RATE, PRI, 600, epoch=5, **options)
    assert capture(stream(train(0), *marks), framer).data.size == 0
    assert "leave epoch out" in framer.stats()["error"]


def test_a_short_burst_is_padded_and_a_late_one_is_a_break():
    marks = [tag(item, "go") for item in (0, 1000, 1300)]
    framer = pulsecomp.pulse_framer(RATE, PRI, 400, "tag", tag="go", start_delay=10e-6)
    out = capture(stream(np.arange(2000), stamp(0, 0), *marks), framer)
    assert list(out.data[:, 0]) == [10, 1010, 1310]
    assert out.tags("missing_samples") == {1: 100}
    assert out.tags("pulse_break") == {2: "uneven"}


@pytest.mark.parametrize("lost", [1, 2, 3, 137, 700, 999])
@pytest.mark.parametrize("where", [3050, 3200, 3900])
@pytest.mark.parametrize("clock", [False, True], ids=["Pluto", "LimeSDR"])
def test_direct_path_locks_again_after_a_slip(lost, where, clock):
    framer = by_direct_path(length=600)
    samples = np.delete(train(0, 10), np.s_[where : where + lost])
    out = capture(stream(samples, *[stamp(0, 0)] * clock), framer)
    assert set(echo_bins(out.undamaged)) == {300}
    assert set(peak_bins(out.undamaged, CHIRP)) == {0}
    assert len(out.undamaged) >= 7
    assert set(out.tags("pulse_break").values()) == {"slip"}
    assert framer.stats()["lost_samples"] == lost
    assert out.indices[-1] == 9
    assert out.tags("pulse_time")[len(out.data) - 1] == (0, pytest.approx(9 * PRI))


@pytest.mark.parametrize("reported", [0, 50, 900])
@pytest.mark.parametrize("late", [-300, 300], ids=["unreported loss", "late transmitter"])
def test_the_next_stamp_settles_what_a_slip_lost(late, reported):
    """The pulses slip after the third, and `reported` samples go missing within the seventh."""
    air = np.concatenate([train(0, 3), np.zeros(max(late, 0)), train(0, 9)])
    unreported = range(3000 + min(late, 0), 3000)
    resumes = 6200 + max(late, 0) + reported
    kept = np.delete(np.arange(len(air)), [*unreported, *range(resumes - reported, resumes)])
    stamps = stamp(0, 0), stamp(int(np.searchsorted(kept, resumes)), resumes / RATE)
    framer = by_direct_path(length=600)
    out = capture(stream(air[kept], *stamps), framer)
    assert set(echo_bins(out.undamaged)) == {300}
    assert len(out.undamaged) >= 8
    assert set(out.tags("pulse_break").values()) == {"slip"}
    assert framer.stats()["lost_samples"] == len(unreported) + reported
    last = out.tags("pulse_time")[len(out.data) - 1]
    assert last == (0, pytest.approx((11_000 + max(late, 0)) / RATE))


def test_a_pulse_that_was_not_sent_is_no_loss_where_there_is_a_clock():
    samples = train(0, 8)
    samples[3000:4000] = 0
    framer = by_direct_path(length=600)
    out = capture(stream(samples, stamp(0, 0)), framer)
    assert out.indices == list(range(8))
    assert framer.stats()["lost_samples"] == 0


def test_whole_intervals_lost_are_a_break_if_the_radio_signals_an_overflow():
    tags = tag(0, "rx_rate", RATE), tag(2700, "rx_rate", RATE)
    out = capture(stream(train(0), *tags), by_direct_path(length=600))
    assert out.tags("pulse_break") == {3: "unknown loss"}


@pytest.mark.parametrize("timestamps", [False, True])
def test_direct_path_through_many_overflows(timestamps):
    scene = {"leakage": 1, "noise": 0.02, "overflow_rate": 100, "timestamps": timestamps}
    simulator = pulsecomp.echo_simulator(CHIRP, RATE, PRI, [TARGET], pulses=1000, **scene)
    framer = by_direct_path(length=600)
    out = capture(simulator, framer)
    assert simulator.stats()["overflows"] > 50
    assert len(out.undamaged) > 700
    assert set(echo_bins(out.undamaged[:-1])) == {300}
    if timestamps:
        assert out.indices == list(range(1000))
        assert framer.stats()["lost_samples"] == simulator.stats()["lost_samples"]


def test_a_peak_midway_between_samples_does_not_flit():
    simulator = pulsecomp.echo_simulator(
        CHIRP, RATE, PRI, leakage=1, noise=0.1, delay=20.5e-6, pulses=200
    )
    out = capture(simulator, by_direct_path(length=500))
    starts = [round(time[1] * RATE) for time in out.tags("pulse_time").values()]
    assert set(np.diff(starts)) == {1000}


@pytest.mark.parametrize("closing", [3000, -3000])
def test_direct_path_follows_a_drifting_clock(closing):
    simulator = pulsecomp.echo_simulator(
        CHIRP, RATE, PRI, [(30e3, closing)], center_frequency=0, pulses=300
    )
    out = capture(simulator, by_direct_path())
    assert len(out.undamaged) == len(out.data) == 299
    assert max(peak_bins(out.data, CHIRP)) <= 1
    assert out.tags("pulse_break") == {}


def test_noise_alone_gives_no_pulse():
    simulator = pulsecomp.echo_simulator(CHIRP, RATE, PRI, noise=1, pulses=300)
    assert capture(simulator, by_direct_path()).data.size == 0


def test_a_nan_or_a_pause_does_not_move_the_lock():
    samples = np.concatenate([train(0), np.zeros(5000), train(0)])
    samples[2000:2003] = np.nan
    out = capture(stream(samples), by_direct_path())
    np.testing.assert_array_equal(out.data.ravel(), samples.astype(np.complex64))
    assert list(out.tags("missing_samples")) == [6, 7, 8, 9, 10]


def test_direct_path_on_integers_frames_every_channel_by_the_first():
    samples = np.round(train(137).view(float) * 10_000).astype(np.int16)
    framer = by_direct_path(input_format="ci16", channels=2)
    graph = gr.top_block()
    sinks = [blocks.vector_sink_s(2000) for _ in range(2)]
    for channel, values in enumerate([samples, samples[::-1]]):
        source = blocks.vector_source_s(values.tolist(), False, 2)
        graph.connect(source, (framer, channel), sinks[channel])
    run(graph)
    np.testing.assert_array_equal(sinks[0].data(), samples[274:])
    np.testing.assert_array_equal(sinks[1].data(), samples[::-1][274:])


def test_usrp_radar_record_27(recordings):
    echoes, replica = (
        np.fromfile(recordings / "usrp-radar" / f"{name}.sigmf-data", np.complex64)
        for name in ("echoes", "replica")
    )
    for samples, record, count in [(echoes, 27, 34), (echoes[27 * 2016 : 28 * 2016], 0, 1)]:
        framer = pulsecomp.pulse_framer(56e6, 2016 / 56e6, 1800, "direct_path", reference=replica)
        out = capture(stream(samples), framer)
        assert len(out.undamaged) == count
        assert peak_bins(out.data[record], replica) == 0
        assert peak_bins(out.data[record], replica, start=10) == 17
