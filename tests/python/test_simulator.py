import numpy as np
import pytest

pytest.importorskip("gnuradio.gr")

from gnuradio import blocks, gr, pulsecomp
from radio_rig import C, capture, peak_bins, run

RATE, PRI = 1e6, 1e-3
METRES = C / 2 / RATE
CHIRP = pulsecomp.lfm(0.5e6, 100e-6, RATE)


def smooth_pulse(t):
    """Band-limited, so that its value between samples is known."""
    return np.exp(-(((t - 50) / 12) ** 2) + 0.01j * (t - 50) ** 2)


def simulate(*targets, reference=CHIRP, most_items=100_000, **scene):
    simulator = pulsecomp.echo_simulator(reference, RATE, PRI, targets, **scene)
    return capture(simulator, most_items=most_items)


@pytest.mark.parametrize("start", [0, 1_800_000_000.25])
def test_echoes_match_a_float64_model(start):
    targets = [(200.37 * METRES, 0, 0.5j), (930.8 * METRES, 9e3, 1), (2400 * METRES, -300, 0.1)]
    scene = {"center_frequency": 2e7, "delay": 3.25e-6, "leakage": 2, "start_time": start}
    out = simulate(*targets, reference=smooth_pulse(np.arange(100)), pulses=8, **scene)

    t = np.arange(8000)
    expected = np.zeros(8000, complex)
    for metres, velocity, amplitude in [(0, 0, 2), *targets]:
        doppler = np.exp(2j * np.pi * (2 * velocity / C * 2e7) * t / RATE)
        for sent in range(-3000 if start else 0, 8000, 1000):
            delay = 3.25 + (metres - velocity * sent / RATE) / METRES
            scale = 1 - 2 * velocity / C
            expected += amplitude * doppler * smooth_pulse((t - sent - delay) / scale)
    np.testing.assert_allclose(out.data, expected, atol=5e-4)


def test_a_closing_target_has_positive_doppler_in_sonar_too():
    target = pulsecomp.Target(range=0.15, velocity=1.5)
    out = simulate(target, wave_speed=1500, center_frequency=50e3, pulses=3)
    compressed = pulsecomp.compress(out.data.reshape(3, 1000), CHIRP, device="cpu")
    assert list(abs(compressed).argmax(axis=1)) == [200, 198, 196]
    turn = np.angle(compressed[1, 198] / compressed[0, 200]) / (2 * np.pi)
    assert turn / PRI == pytest.approx(100, rel=0.01)


@pytest.mark.parametrize("velocity", [30, -30])
def test_a_fast_targets_echo_is_squeezed_or_stretched(velocity):
    pulses = smooth_pulse(np.arange(100)) * [[1], [-1j]]
    scene = {"wave_speed": 1500, "center_frequency": 0, "pulses": 2}
    out = simulate((0.15, velocity), reference=pulsecomp.cycle(pulses), **scene)
    sent_at = (np.arange(2000) - 200) / (1 - 2 * velocity / 1500)
    expected = smooth_pulse(sent_at) - 1j * smooth_pulse(sent_at - 1000)
    np.testing.assert_allclose(out.data, expected, atol=1e-3)


def test_every_path_carries_each_pulses_phase():
    phases = np.random.default_rng(0).uniform(-3, 3, 10**6)
    scene = {"leakage": 1, "clutter": 0.01, "pulses": 5, "seed": 3}
    dithered = simulate((50e3, 900), reference=pulsecomp.phase_cycle(CHIRP, phases), **scene)
    rows = pulsecomp.cycle(np.outer(np.exp(1j * phases[:5]), CHIRP))
    np.testing.assert_allclose(
        dithered.data, simulate((50e3, 900), reference=rows, **scene).data, atol=1e-5
    )


def test_a_target_ends_at_range_zero():
    out = simulate({"range": 25, "velocity": 10e3}, pulses=5)
    assert list(abs(out.data.reshape(5, 1000)[:, 40:60]).max(axis=1) > 0) == [1, 1, 1, 0, 0]


def test_noise_is_white_gaussian_and_differs_by_channel_and_seed():
    simulator = pulsecomp.echo_simulator(CHIRP, RATE, PRI, noise=2, channels=2, pulses=500)
    graph = gr.top_block()
    sinks = [blocks.vector_sink_c() for _ in range(2)]
    for channel, sink in enumerate(sinks):
        graph.connect((simulator, channel), sink)
    run(graph)
    noise = np.array([sink.data() for sink in sinks]) / 2
    assert np.mean(abs(noise) ** 2) == pytest.approx(1, abs=0.005)
    assert np.mean(abs(noise) ** 2 > 7) == pytest.approx(np.exp(-7), rel=0.1)
    reseeded = simulate(noise=1, pulses=500, seed=1).data
    for other in (1, noise[1], noise[0].conj(), np.roll(noise[0], 1), reseeded):
        assert abs(np.mean(noise[0] * np.conj(other))) < 0.005


def test_clutter_is_still_and_has_its_level():
    pulses = simulate(reference=[1, 1j], clutter=0.1, pulses=4).data.reshape(4, 1000)
    np.testing.assert_allclose(pulses[1], pulses[3], atol=1e-6)
    assert np.mean(abs(pulses[1]) ** 2) == pytest.approx(2 * 0.1**2, rel=0.15)


def test_overflows_cut_the_same_stream_and_are_tagged_as_uhd_does():
    scene = {"noise": 0.1, "clutter": 0.01, "leakage": 1, "start_time": 5, "pulses": 20}
    whole = simulate((50e3, 200), threads=3, **scene).data
    simulator = pulsecomp.echo_simulator(
        CHIRP, RATE, PRI, [(50e3, 200)], overflows=[(2500, 250)], overflow_rate=300, **scene
    )
    out = capture(simulator, most_items=333)

    places = np.arange(len(out.data))
    for item, (seconds, fraction) in out.tags("rx_time").items():
        places[item:] += round((seconds - 5 + fraction) * RATE) - places[item]
    np.testing.assert_array_equal(out.data, whole[places])
    assert 2500 in out.tags("rx_time")
    assert out.tags("rx_rate") == dict.fromkeys(out.tags("rx_time"), RATE)
    assert out.tags("rx_freq") == dict.fromkeys(out.tags("rx_time"), 1e9)
    assert simulator.stats() == {
        "samples": len(places),
        "overflows": len(out.tags("rx_time")) - 1,
        "lost_samples": places[-1] + 1 - len(places),
    }
    assert simulator.stats()["overflows"] > 1


def test_without_timestamps_there_are_no_tags():
    out = simulate((200 * METRES,), timestamps=False, overflows=[(500, 30)], pulses=2)
    assert out.all_tags == []
    assert peak_bins(out.data[1000:], CHIRP) == 170


@pytest.mark.parametrize(
    ("targets", "scene", "error", "message"),
    [
        ([(-1,)], {}, ValueError, "range"),
        ([(1, C)], {}, ValueError, "velocity"),
        ([(1, 0, float("nan"))], {}, ValueError, "amplitude"),
        ([1000], {}, TypeError, "a target is"),
        ((1000, 0, 1), {}, TypeError, "targets is a list"),
        ([], {"overflows": (100, 5)}, TypeError, "overflows is a list"),
        ([], {"noise": -1}, ValueError, "noise"),
        ([], {"noise": "loud"}, TypeError, "noise"),
        ([], {"overflow_length": 1e-3}, ValueError, "overflow_rate"),
        ([], {"channels": 1000}, ValueError, "channels"),
    ],
)
def test_bad_arguments_are_named(targets, scene, error, message):
    with pytest.raises(error, match=message):
        pulsecomp.echo_simulator(CHIRP, RATE, PRI, targets, **scene)
