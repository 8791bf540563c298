import numpy as np
import pytest

pytest.importorskip("gnuradio.gr")

import pmt
from gnuradio import gr, pulsecomp
from radio_rig import capture, run, stamp, stream

RATE = 1e6
CHIRP = pulsecomp.lfm(0.5e6, 50e-6, RATE)


@pytest.mark.parametrize("chunk", [7, 100_000])
def test_continuous_train_is_on_the_grid(chunk):
    source = pulsecomp.pulse_source(CHIRP, RATE, 1 / 3000, amplitude=0.5, pulses=30)
    out = capture(source, most_items=chunk)
    starts = np.round(np.arange(30) * 1000 / 3).astype(int)
    expected = np.zeros(10_000, np.complex64)
    expected[starts[:, None] + np.arange(50)] = 0.5 * CHIRP
    np.testing.assert_array_equal(out.data, expected)
    assert out.tags("pulse_index") == {start: n for n, start in enumerate(starts)}
    assert out.tags("tx_time") == {0: (0, 0.0)}
    assert (out.tags("tx_sob"), out.tags("tx_eob")) == ({0: True}, {9999: True})
    assert source.pulses() == 30


def test_bursts_carry_the_tags_of_uhds_sink():
    source = pulsecomp.pulse_source(
        CHIRP, RATE, 1e-3, "burst", epoch=250e-6, pulses=3, length_tag="packet_len"
    )
    source.set_start_time(1_800_000_000.9985)
    out = capture(source, most_items=16)
    np.testing.assert_array_equal(out.data, np.tile(CHIRP, 3))
    assert out.tags("tx_time") == {
        0: (1_800_000_000, 0.99925),
        50: (1_800_000_001, 0.00025),
        100: (1_800_000_001, 0.00125),
    }
    assert list(out.tags("tx_sob")) == [0, 50, 100]
    assert list(out.tags("tx_eob")) == [49, 99, 149]
    assert out.tags("packet_len") == {0: 50, 50: 50, 100: 50}


class BurstSink(gr.sync_block):
    """Takes one burst at a time, as UHD's sink does, and notes how many were waiting."""

    def __init__(self, length):
        gr.sync_block.__init__(self, "BurstSink", [np.complex64], None)
        self.length, self.most_waiting, self.items = length, 0, 0

    def work(self, inputs, _):
        waiting = self.get_tags_in_window(0, 0, len(inputs[0]), pmt.intern("tx_time"))
        self.most_waiting = max(self.most_waiting, len(waiting))
        taken = min(self.length, len(inputs[0]))
        self.items += taken
        return taken


def bursts_that_wait(source, length):
    sink, graph = BurstSink(length), gr.top_block()
    graph.connect(source, sink)
    run(graph)
    assert sink.items == source.pulses() * length > 0
    return sink.most_waiting


@pytest.mark.parametrize(("length", "most"), [(13, 40), (64, 10), (264, 10), (5000, 10)])
def test_few_bursts_wait_for_a_sink_that_copies_all_their_tags(length, most):
    source = pulsecomp.pulse_source([1], 20e6, 1e-3, "burst", pulses=200, length_tag="packet_len")
    source.set_reference(np.ones(length))
    assert bursts_that_wait(source, length) <= most


def test_the_users_ring_size_holds_for_bursts():
    source = pulsecomp.pulse_source(np.ones(264), 20e6, 1e-3, "burst", pulses=200)
    source.set_min_output_buffer(0, 1 << 16)
    assert bursts_that_wait(source, 264) > 100


def test_continuous_mode_keeps_its_large_ring():
    source = pulsecomp.pulse_source(CHIRP, RATE, 1e-3, pulses=1)
    capture(source)
    assert source.max_output_buffer(0) == 262_144


def test_the_framer_agrees_on_every_pulse_of_a_cycle():
    cycle = np.array([CHIRP, CHIRP.conj(), -CHIRP])
    reference = pulsecomp.Filter(cycle, per_pulse=True)
    settings = {"start_time": 1_800_000_000.5, "epoch": 0.25}
    sent = capture(pulsecomp.pulse_source(reference, RATE, 1 / 7001, pulses=50, **settings))
    seconds, fraction = sent.tags("tx_time")[0]
    framer = pulsecomp.pulse_framer(RATE, 1 / 7001, 50, epoch=0.25)
    out = capture(stream(sent.data, stamp(0, fraction, seconds)), framer)
    assert out.indices == sent.indices
    np.testing.assert_array_equal(out.data, cycle[np.array(out.indices) % 3])


def test_a_phase_cycle_sends_each_pulse_with_its_phase():
    phases = np.random.default_rng(0).uniform(-3, 3, 10**6)
    reference = pulsecomp.mismatched_filter(pulsecomp.phase_cycle(CHIRP, phases))
    sent = capture(pulsecomp.pulse_source(reference, RATE, 1e-3, "burst", pulses=9, start_time=2e3))
    right = np.outer(np.exp(1j * phases[np.array(sent.indices) % 10**6]), CHIRP)
    np.testing.assert_allclose(sent.data, right.ravel(), atol=1e-6)


def test_a_designed_filter_sends_its_waveform_and_a_refused_one_changes_nothing():
    source = pulsecomp.pulse_source([1], RATE, 1e-4, "burst", pulses=1)
    source.set_reference(pulsecomp.Filter(np.ones(200), lead=20, waveform=CHIRP))
    with pytest.raises(ValueError, match="only 100 fit"):
        source.set_reference(np.ones(101))
    np.testing.assert_array_equal(capture(source).data, CHIRP)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": []}, "empty"),
        ({"reference": np.ones((2, 5))}, "bank"),
        ({"mode": "timed"}, "continuous, burst"),
        ({"length_tag": "n"}, "burst"),
        ({"start_time": float("nan")}, "start_time"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pulsecomp.pulse_source(**{"reference": [1], "sample_rate": RATE, "pri": 1e-3, **arguments})
