"""pulse_framer on the grid: by time and by count."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("gnuradio.gr")

from gnuradio import blocks, gr, pulsecomp
from radio_rig import C, capture, peak_bins, run, stamp, stream, tag, wait_until

RATE, PRI = 1e6, 1e-3
CHIRP = pulsecomp.lfm(0.5e6, 50e-6, RATE)


def ramp(length):
    """Item n holds n + 1, so that zero means missing."""
    return np.arange(1, length + 1)


@pytest.mark.parametrize("rate", [1e6, 200e6])
@pytest.mark.parametrize("seconds", [0, 1_800_000_000])
@pytest.mark.parametrize("lost", [250, 0])
def test_a_stamp_that_differs_from_the_prediction_is_a_gap(rate, seconds, lost):
    framer = pulsecomp.pulse_framer(rate, 1000 / rate, 1000)
    stamps = stamp(0, 0, seconds), stamp(2500, (2500 + lost) / rate, seconds)
    out = capture(stream(ramp(5000 - lost), *stamps), framer)

    expected = np.insert(ramp(5000 - lost), 2500, np.zeros(lost))
    np.testing.assert_array_equal(out.data.ravel(), expected)
    assert out.data[3, 0] - 1 == (2750 if lost else 3000)
    assert out.tags("lost_samples") == out.tags("missing_samples") == ({2: 250} if lost else {})
    assert out.tags("pulse_break") == {}
    assert out.indices == [seconds * int(rate) // 1000 + n for n in range(5)]
    assert out.tags("pulse_time")[3] == (seconds, pytest.approx(3000 / rate, abs=1e-15))
    assert out.tags("range_axis") == {0: {"t0": 0, "sample_rate": rate}}
    assert (framer.stats()["lost_samples"], framer.stats()["gaps"]) == (lost, lost > 0)


@given(
    interval=st.fractions(8, 60, max_denominator=7),
    short=st.integers(0, 5),
    delay=st.integers(-7, 90),
    epoch=st.integers(0, 50),
    begin=st.integers(0, 200),
    seconds=st.sampled_from([0, 1_800_000_000]),
    gaps=st.dictionaries(st.integers(1, 599), st.integers(0, 200), max_size=8),
    on_gap=st.sampled_from(["zero", "drop"]),
    chunk=st.sampled_from([1, 7, 10_000]),
)
def test_pulses_match_an_exact_model(
    interval, short, delay, epoch, begin, seconds, gaps, on_gap, chunk
):
    length = int(interval) - short
    lost = np.zeros(600, int)
    lost[list(gaps)] = list(gaps.values())
    places = begin + np.arange(600) + lost.cumsum()
    stamps = [stamp(item, places[item] / RATE, seconds) for item in (0, *gaps)]
    framer = pulsecomp.pulse_framer(
        RATE,
        float(interval) / RATE,
        length,
        on_gap=on_gap,
        start_delay=delay / RATE,
        epoch=epoch / RATE,
    )
    out = capture(stream(ramp(600), *stamps), framer, most_items=chunk)

    timeline = np.zeros(places[-1] + 1)
    timeline[places] = ramp(600)
    zero = seconds * int(RATE)
    expected = {}
    first = max(0, int((zero - 200) / interval))
    for index in range(first, first + 400):
        opens = epoch + int(index * interval + Fraction(1, 2)) + delay - zero
        if begin <= opens <= len(timeline) - length:
            pulse = timeline[opens : opens + length]
            if on_gap == "zero" or pulse.all():
                expected[index] = pulse
    assert out.indices == list(expected)
    np.testing.assert_array_equal(out.data, np.reshape(list(expected.values()), (-1, length)))
    missing = {n: (pulse == 0).sum() for n, pulse in enumerate(out.data) if not pulse.all()}
    assert out.tags("missing_samples") == missing
    assert framer.stats()["lost_samples"] == lost.sum()


@pytest.mark.parametrize("on_gap", ["zero", "drop"])
def test_a_thousand_overflows_move_no_target(on_gap):
    random = np.random.default_rng(5)
    items = random.choice(np.arange(1, 600_000), 1000, replace=False)
    losses = random.integers(1, 600, 1000)
    pri = 250.25 / RATE
    simulator = pulsecomp.echo_simulator(
        CHIRP,
        RATE,
        pri,
        [(117 * C / 2 / RATE, 0, 0.5)],
        noise=0.05,
        start_time=1_800_000_000.123,
        overflows=zip(items, losses, strict=True),
        pulses=3700,
    )
    framer = pulsecomp.pulse_framer(RATE, pri, 200, on_gap=on_gap)
    out = capture(simulator, framer)

    assert len(out.undamaged) > 1000
    assert set(peak_bins(out.undamaged, CHIRP)) == {117}
    assert framer.stats()["gaps"] == 1000
    assert framer.stats()["lost_samples"] == sum(out.tags("lost_samples").values()) == losses.sum()
    assert len(out.undamaged) + framer.stats()["damaged_pulses"] == 3700
    assert len(out.data) == (3700 if on_gap == "zero" else len(out.undamaged))


def test_a_long_gap_keeps_the_grid_and_is_not_filled():
    framer = pulsecomp.pulse_framer(RATE, PRI, 1000)
    out = capture(stream(ramp(4000), stamp(0, 0), stamp(1500, 0.00025, 3600)), framer)
    assert out.indices == [0, 1, 3_600_001]
    assert out.data[2, 0] - 1 == 1500 + 750
    assert out.tags("pulse_break") == {2: "long gap"}
    lost = 3_600_000_250 - 1500
    assert out.tags("lost_samples") == {1: 500, 2: lost - 500}
    assert framer.stats()["lost_samples"] == lost


def test_a_jump_backwards_is_a_break():
    framer = pulsecomp.pulse_framer(RATE, PRI, 1000)
    out = capture(stream(ramp(4000), stamp(0, 0, 5), stamp(2000, 0.0009, 2)), framer)
    assert out.indices == [5000, 5001, 2001]
    assert out.data[2, 0] - 1 == 2100
    assert out.tags("pulse_break") == {2: "time went back"}
    assert framer.stats()["lost_samples"] == 0


def test_a_new_rate_is_a_break_and_changes_the_axis():
    tags = stamp(0, 0), stamp(2000, 0.002), tag(2000, "rx_rate", 2e6)
    out = capture(stream(ramp(5000), *tags), pulsecomp.pulse_framer(RATE, PRI, 1000))
    assert list(out.data[:, 0].real - 1) == [0, 1000, 2000, 4000]
    assert out.indices == [0, 1, 2, 3]
    assert out.tags("pulse_break") == {2: "new rate"}
    assert {n: axis["sample_rate"] for n, axis in out.tags("range_axis").items()} == {
        0: 1e6,
        2: 2e6,
    }


def test_the_rate_that_the_radio_chose_wins():
    actual = 100e6 / 99
    framer = pulsecomp.pulse_framer(RATE, 99e-5, 900)
    out = capture(stream(ramp(3000), tag(0, "rx_rate", actual), stamp(0, 0, 99)), framer)
    assert list(out.data[:, 0].real - 1) == [0, 1000, 2000]
    assert out.tags("pulse_break") == {}
    assert framer.stats()["sample_rate"] == actual


def test_sampling_midway_between_grid_samples_invents_no_gap_and_shows_in_the_axis():
    stamps = [stamp(n * 700, (n * 700 + 0.5 - 1e-5 * (-1) ** n) / RATE) for n in range(7)]
    framer = pulsecomp.pulse_framer(RATE, PRI, 1000)
    out = capture(stream(ramp(5000), *stamps), framer)
    np.testing.assert_array_equal(out.data.ravel(), ramp(5000))
    assert out.tags("range_axis") == {0: {"t0": pytest.approx(0.5e-6, 1e-3), "sample_rate": RATE}}


def test_counting_does_not_drift_and_honours_gaps():
    framer = pulsecomp.pulse_framer(RATE, 10 / 3e6, 2, "count", start_delay=1e-6)
    out = capture(stream(ramp(30_000), stamp(0, 0.123456, 7), stamp(10, 0.123476, 7)), framer)
    opens = np.round(np.arange(6, len(out.data)) * 10 / 3) + 1
    np.testing.assert_array_equal(out.data[6:, 0].real - 1, opens - 10)
    assert len(out.data) == 9003
    assert out.tags("pulse_time")[3] == (7, pytest.approx(0.123466))
    assert out.tags("range_axis")[0]["t0"] == 1e-6


def test_counting_flags_an_overflow_of_unknown_length():
    tags = tag(0, "rx_rate", RATE), tag(1500, "rx_rate", RATE)
    out = capture(stream(ramp(3000), *tags), pulsecomp.pulse_framer(RATE, PRI, 1000, "count"))
    assert out.tags("pulse_break") == {1: "unknown loss"}


def test_the_axis_is_repeated_for_a_receiver_that_joins_late():
    out = capture(stream(ramp(3000)), pulsecomp.pulse_framer(1000, 0.1, 10, "count"))
    assert list(out.tags("range_axis")) == [0, 10, 20]


@pytest.mark.parametrize("endless", [False, True])
def test_time_without_timestamps_stops_and_names_the_other_modes(endless):
    framer = pulsecomp.pulse_framer(RATE, PRI, 1000)
    out = capture(blocks.null_source(8) if endless else stream(ramp(3000)), framer)
    assert out.data.size == 0
    assert all(mode in framer.stats()["error"] for mode in ("'tag'", "'count'", "'direct_path'"))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (tag(1500, "rx_time", "noon"), "tuple"),
        (tag(1500, "rx_time", (1, float("nan"))), "out of range"),
        (tag(1500, "rx_rate", 0.0), "sample_rate"),
        (tag(1500, "rx_rate", 0.5e6), "only 500 fit"),
    ],
)
def test_a_tag_that_cannot_be_followed_stops_the_block(bad, message):
    framer = pulsecomp.pulse_framer(RATE, PRI, 1000)
    out = capture(stream(ramp(5000), stamp(0, 0), bad), framer)
    assert len(out.undamaged) <= 1
    assert message in framer.stats()["error"]


def test_other_tags_ride_on_the_next_pulse():
    tags = tag(10, "rx_freq", 1e9), tag(900, "note", "between")
    out = capture(stream(ramp(3000), *tags), pulsecomp.pulse_framer(RATE, PRI, 500, "count"))
    assert (out.tags("rx_freq"), out.tags("note")) == ({0: 1e9}, {1: "between"})


@pytest.mark.parametrize(
    ("name", "size"), [("cf32", 8), ("ci16", 4), ("ci8", 2), ("cu8", 2), ("rf32", 4), ("ri16", 2)]
)
def test_each_format_and_channel(name, size):
    samples = np.random.default_rng(1).integers(0, 256, (3, 290, size), np.uint8)
    framer = pulsecomp.pulse_framer(RATE, 1e-4, RATE * 1e-4, input_format=name, channels=3)
    sinks = [blocks.vector_sink_b(100 * size) for _ in samples]
    graph = gr.top_block()
    for channel, sink in enumerate(sinks):
        tags = [stamp(0, 0), stamp(150, 160e-6)]
        source = blocks.vector_source_b(samples[channel].ravel().tolist(), False, size, tags)
        graph.connect(source, (framer, channel), sink)
    run(graph)
    expected = np.insert(samples, [150] * 10, 128 if name == "cu8" else 0, axis=1)
    np.testing.assert_array_equal([sink.data() for sink in sinks], expected.reshape(3, -1))
    assert all("missing_samples" in [str(t.key) for t in sink.tags()] for sink in sinks)


def test_a_pulse_longer_than_the_input_ring():
    simulator = pulsecomp.echo_simulator(CHIRP, RATE, 0.4, [(300_000 * C / 2 / RATE,)], pulses=2)
    out = capture(simulator, pulsecomp.pulse_framer(RATE, 0.4, 393_216))
    assert list(peak_bins(out.data, CHIRP)) == [300_000] * 2


def test_a_slow_stream_arrives_in_small_pieces():
    pulses = pulsecomp.pulse_framer(48e3, 0.01, 480, "count")
    source = stream(ramp(1000))
    capture(source, pulses)
    assert source.max_output_buffer(0) <= 8192


def test_a_target_keeps_its_bin_across_lock_and_unlock():
    simulator = pulsecomp.echo_simulator(CHIRP, RATE, 0.3, [(117 * C / 2 / RATE,)])
    framer = pulsecomp.pulse_framer(RATE, 0.3, 256)
    sink = blocks.vector_sink_c(256)
    graph = gr.top_block()
    graph.connect(simulator, framer, sink)
    graph.start()
    wait_until(lambda: framer.stats()["pulses"] > 3)
    graph.lock()
    graph.unlock()
    before = len(sink.data())
    wait_until(lambda: len(sink.data()) > before + 10 * 256)
    graph.stop()
    graph.wait()
    assert set(peak_bins(np.reshape(sink.data(), (-1, 256)), CHIRP)) == {117}
    assert "restart" in [str(t.value) for t in sink.tags()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"samples_per_pulse": 1001}, "only 1000 fit"),
        ({"samples_per_pulse": 0}, "samples_per_pulse"),
        ({"samples_per_pulse": 99.5}, "whole number"),
        ({"sample_rate": float("nan")}, "sample_rate"),
        ({"pri": 0}, "pri"),
        ({"sync": "clock"}, "time, tag, count, direct_path"),
        ({"on_gap": "skip"}, "zero, drop"),
        ({"sync": "tag"}, "tag="),
        ({"tag": "go"}, "sync='tag'"),
        ({"sync": "direct_path"}, "reference="),
        ({"reference": CHIRP}, "sync='direct_path'"),
        ({"sync": "count", "epoch": 1}, "no epoch"),
        ({"sync": "direct_path", "reference": np.ones((2, 5))}, "one reference"),
        ({"sync": "tag", "tag": "go", "start_delay": -1e-6}, "start_delay"),
        ({"channels": 0}, "channels"),
        ({"max_gap": float("inf")}, "max_gap"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pulsecomp.pulse_framer(
            **{"sample_rate": RATE, "pri": PRI, "samples_per_pulse": 10, **arguments}
        )
