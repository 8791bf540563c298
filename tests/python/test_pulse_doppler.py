import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("gnuradio.gr")

import pmt
from detection_oracle import chirp_echoes, range_doppler
from doppler_rig import Radar
from flowgraphs import tag, tags_of, wait_for
from gnuradio import blocks, gr, pulsecomp
from oracle import BOUND, error, noise, stored

C = 299792458.0
CHIRP = pulsecomp.lfm(0.8, 20, 1)


def assert_maps(sink, x, starts, pulses, reference=CHIRP):
    right = np.stack([range_doppler(x[first : first + pulses], reference) for first in starts])
    assert error(np.sqrt(sink.data(np.float32)), np.sqrt(right.ravel())) <= BOUND


@pytest.mark.parametrize("chunks", [(1 << 30,), (1,), (7, 1, 30)])
@pytest.mark.parametrize(("overlap", "maps"), [(0, 1), (9, 1), (4, 0)])
def test_any_chunking_gives_what_arrays_do(chunks, overlap, maps, backend):
    x = noise((77, 100))
    arguments, options = (CHIRP, 100, 12, 1e6, 1e-3), {"overlap": overlap, "pfa": 0.01, **backend}
    radar = Radar(pulsecomp.pulse_doppler(*arguments, **options), x, maps=maps, chunks=chunks).run()
    starts = range(0, 66, 12 - overlap)
    found = radar.detections()
    assert [each["pulse_index"] for each in found] == list(starts)
    assert [each["time"] for each in found] == pytest.approx([(n + 5.5) * 1e-3 for n in starts])
    right = pulsecomp.PulseDoppler(*arguments, **options)(x).targets
    for name in ("range", "doppler", "snr_db", "range_bin", "doppler_bin", "power"):
        assert np.concatenate([each[name] for each in found]) == pytest.approx(right[name], 1e-3)
    if maps:
        assert_maps(radar.sinks[0], x, starts, 12)
        assert [item for item, _ in tags_of(radar.sinks[0], "detections")] == [*range(len(starts))]


def test_a_stream_wraps_its_rings():
    raw, x = stored("ci16", (64 * 20, 4096))
    block = pulsecomp.pulse_doppler(CHIRP, 4096, 64, 1, 1, input_format="ci16", gate=(900, 964))
    maps = Radar(block, raw, maps=1, chunks=(50,)).run().sinks[0].data(np.float32)
    right = range_doppler(x[:, 900:1000].reshape(20, 64, 100), CHIRP)[..., :64]
    assert error(np.sqrt(maps), np.sqrt(right.ravel())) <= BOUND


@pytest.mark.parametrize("maps", [0, 1])
@pytest.mark.parametrize("pulses", [0, 7])
def test_a_stream_shorter_than_an_interval_ends(pulses, maps):
    block = pulsecomp.pulse_doppler(CHIRP, 64, 8, 1, 1)
    assert Radar(block, noise((pulses, 64)), maps=maps).run().detections() == []


@pytest.mark.parametrize(("summed", "maps"), [(True, 1), (False, 3), (False, 1)])
def test_channels(summed, maps, backend):
    x = noise((3, 16, 64))
    x[1] += chirp_echoes((16, 64), 20, 0.8, [(10, 0.25, 2)])
    block = pulsecomp.pulse_doppler(CHIRP, 64, 8, 1, 1, channels=3, sum_channels=summed, **backend)
    radar = Radar(block, *x, maps=maps).run()
    right = range_doppler(x.reshape(3, 2, 8, 64), CHIRP)
    for sink, each in zip(radar.sinks, [right.sum(0)] if summed else right[:maps], strict=True):
        assert error(sink.data(np.float32), each.ravel()) <= BOUND
    seen = [
        (each["interval"], each["channel"]) for each in radar.detections() if each["range"].size
    ]
    assert seen == [(0, 0 if summed else 1), (1, 0 if summed else 1)]


@pytest.mark.parametrize("chunks", [(1 << 30,), (3,)])
def test_no_interval_spans_a_break_or_a_dropped_pulse(chunks, backend):
    x = noise((50, 64))
    marks = [
        tag(0, "pulse_index", pmt.from_uint64(100)),
        tag(1, "note", "kept"),
        tag(11, "pulse_break", "slip"),
        tag(13, "missing_samples", 5),
        tag(14, "missing_samples", 64),
        tag(22, "pulse_index", pmt.from_uint64(125)),
        tag(31, "pulse_index", "malformed"),
    ]
    block = pulsecomp.pulse_doppler(CHIRP, 64, 8, 1, 1, **backend)
    radar = Radar(block, x, maps=1, tags=marks, chunks=chunks).run()
    assert_maps(radar.sinks[0], x, [0, 11, 22, 30, 38], 8)
    told = [(e["pulse_index"], e["lost_pulses"], e["skipped_pulses"]) for e in radar.detections()]
    assert told == [(100, 0, 0), (111, 2, 3), (125, 0, 6), (133, 0, 0), (141, 0, 0)]
    assert tags_of(radar.sinks[0], "note") == [(0, "kept")]


def test_a_cycle_follows_the_pulse_index(backend):
    x, signs = noise((20, 64)), np.array([1, 1j, -1])
    cycle = pulsecomp.Filter(np.outer(signs, CHIRP), per_pulse=True)
    sent = (x * signs[(np.arange(20) + 5) % 3, None]).astype(np.complex64)
    block = pulsecomp.pulse_doppler(cycle, 64, 8, 1, 1, overlap=4, **backend)
    radar = Radar(block, sent, maps=1, tags=[tag(0, "pulse_index", pmt.from_uint64(5))]).run()
    assert_maps(radar.sinks[0], x, [0, 4, 8, 12], 8)


@pytest.mark.parametrize("on_gap", ["zero", "drop"])
def test_simulated_targets_through_an_overflow(on_gap, device):
    rate, pri, carrier = 2e6, 500e-6, 1.3e9
    chirp = pulsecomp.lfm(1.6e6, 50e-6, rate)
    truth = np.array([(20_000, 60, 0.06), (31_234, -85, 0.06)])
    radio = pulsecomp.echo_simulator(
        chirp,
        rate,
        pri,
        truth.tolist(),
        center_frequency=carrier,
        noise=0.1,
        pulses=130,
        overflows=[(40_300, 1_500)],
    )
    framer = pulsecomp.pulse_framer(rate, pri, 600, start_delay=100e-6, on_gap=on_gap)
    block = pulsecomp.pulse_doppler(chirp, 600, 32, rate, pri, window="hamming", device=device)
    graph, store = gr.top_block(), blocks.message_debug()
    graph.connect(radio, framer, block)
    graph.msg_connect(block, "detections", store, "store")
    graph.run()

    found = [pmt.to_python(store.get_message(n)) for n in range(store.num_messages())]
    told = [(each["lost_pulses"], each["skipped_pulses"]) for each in found]
    assert told == (
        [(0, 0), (2, 0), (0, 0), (0, 0)] if on_gap == "zero" else [(0, 0), (0, 10), (0, 0)]
    )
    for each in (found[0], found[-1]):
        best = np.sort(each["snr_db"].argsort()[-2:])
        ranges = truth[:, 0] - truth[:, 1] * each["time"]
        assert each["range"][best] == pytest.approx(ranges, abs=0.1 * C / 2 / rate)
        cell = C / carrier / 2 / (32 * pri)
        assert each["velocity"][best] == pytest.approx(truth[:, 1], abs=0.1 * cell)


def test_a_nan_is_counted_and_hides_no_target(backend):
    x = noise((16, 100)) + chirp_echoes((16, 100), 20, 0.8, [(30, 0.25, 2)])
    x[11, 40] = np.nan
    found = Radar(pulsecomp.pulse_doppler(CHIRP, 100, 8, 1, 1, **backend), x).run().detections()
    assert [(each["lost_pulses"], each["range"].size) for each in found] == [(0, 1), (1, 1)]


def test_the_window_follows_a_new_reference():
    x = noise((4, 6000))
    x[:, 2000:2200] += 2
    block = pulsecomp.pulse_doppler(CHIRP, 6000, 4, 1, 6000)
    block.set_reference(np.ones(200))
    (found,) = Radar(block, x).run().detections()
    assert found["range_bin"] == pytest.approx([2000], abs=10)


def test_the_cap_is_in_the_message():
    block = pulsecomp.pulse_doppler([1], 500, 8, 1, 1, pfa=0.1, group=False, max_detections=3)
    (found,) = Radar(block, noise((8, 500))).run().detections()
    assert found["range"].size == 3
    assert found["dropped"] == pytest.approx(400, rel=0.2)


def test_a_new_reference_starts_at_a_tagged_interval(backend):
    x, other = noise((32, 64)), noise(31, 4)
    block = pulsecomp.pulse_doppler(CHIRP, 64, 8, 1, 1, **backend)

    def change(sent):
        if sent == 16:
            wait_for(lambda: radar.sinks[0].items == 2)
            with pytest.raises(ValueError, match="zero"):
                block.set_reference([0, 0])
            block.set_reference(other)

    radar = Radar(block, x, maps=1, chunks=(8,), between=change)
    block._post(pmt.intern("reference"), pmt.intern("no reference"))
    maps = radar.run().sinks[0].data(np.float32)
    pairs = zip(x.reshape(4, 8, 64), [CHIRP, CHIRP, other, other], strict=True)
    assert error(maps, np.ravel([range_doppler(*pair) for pair in pairs])) <= BOUND
    assert tags_of(radar.sinks[0], "new_reference") == [(2, 1)]
    assert [each["event"] for each in radar.messages()] == ["ignored"]


def test_no_map_is_misplaced_by_lock_and_unlock(backend):
    x = noise((400, 64))
    marks = [tag(0, "range_axis", {"t0": 7.0, "sample_rate": 1.0}), tag(0, "rx_freq", 1e9)]
    block = pulsecomp.pulse_doppler(CHIRP, 64, 8, 1, 1, overlap=2, **backend)

    def number(sent):
        # The scheduler empties the rings and zeroes their counters.
        source = radar.sources[0]
        source.add_item_tag(0, tag(source.nitems_written(0), "pulse_index", pmt.from_uint64(sent)))
        time.sleep(0.002)

    radar = Radar(block, x, maps=1, tags=marks, chunks=(5,), between=number)
    radar.top.start()
    wait_for(lambda: radar.sinks[0].items >= 3)
    radar.top.lock()
    radar.top.unlock()
    radar.top.wait()
    starts = [found["pulse_index"] for _, found in tags_of(radar.sinks[0], "detections")]
    assert starts[-1] > 386
    assert {(axes["t0"], axes["carrier"]) for _, axes in tags_of(radar.sinks[0], "map_axes")} == {
        (7, 1e9)
    }
    assert_maps(radar.sinks[0], x, starts, 8)


def test_a_second_run_starts_afresh():
    x = noise((20, 64))
    source = blocks.vector_source_c(x.ravel().tolist(), vlen=64)
    block, sink = pulsecomp.pulse_doppler(CHIRP, 64, 8, 1, 1), blocks.vector_sink_f(8 * 64)
    graph = gr.top_block()
    graph.connect(source, block, sink)
    for _ in range(2):
        graph.run()
        source.rewind()
    right = range_doppler(x[:16].reshape(2, 8, 64), CHIRP).ravel()
    assert error(np.array(sink.data()), np.tile(right, 2)) <= BOUND


def test_the_python_example_finds_its_movers():
    example = Path(__file__).parents[2] / "examples/python/doppler_radar.py"
    lines = subprocess.check_output([sys.executable, example], text=True, timeout=60).splitlines()
    found = np.array([line.split()[2:5:2] for line in lines if "m/s" in line], float)
    for truth in [(9000, 60), (12000, -150), (22000, 210)]:
        assert (abs(found - truth) < (30, 1)).all(axis=1).sum() == 3


@pytest.mark.parametrize("make", [pulsecomp.PulseDoppler, pulsecomp.pulse_doppler])
def test_a_calibration_from_another_rate_is_refused(make, tmp_path):
    calibration = pulsecomp.Calibration([(46, 1)], sample_rate=5e6)
    calibration.save(tmp_path / "radio.json")
    for given in (calibration, tmp_path / "radio.json"):
        make(CHIRP, 100, 16, 5e6, 1e-3, calibration=given, device="cpu")
        with pytest.raises(ValueError, match="measured at 5000000 .* not 10000000"):
            make(CHIRP, 100, 16, 10e6, 1e-3, calibration=given, device="cpu")
