"""With default settings, one target is one detection and no target is none."""

import numpy as np
import pytest
from detection_oracle import cells_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import Scene, near

import pulsecomp

CHIRP = pulsecomp.lfm(0.8, 50, 1)
OFF_ZERO = pulsecomp.lfm(0.3, 50, 1, center=0.25)
# Each with its bins in a resolution cell.
PULSES = {
    "sweep": (CHIRP, 1.25),
    "critical sweep": (pulsecomp.lfm(-1, 100, 1), 1),
    "oversampled sweep": (pulsecomp.lfm(1 / 30, 600, 1), 30),
    "barker": (pulsecomp.barker(13, 3), 3),
    "random code": (np.random.default_rng(0).choice([-1.0, 1.0], 127), 1),
    "plain": (np.ones(150), 150),
}


@pytest.fixture(scope="session")
def search(device):
    def find(scene, reference=None, **options):
        pulses, samples = scene.x.shape
        reference = scene.pulse[0] if reference is None else reference
        options.update(device=device, on_fault="stop", deadline=60)
        radar = pulsecomp.PulseDoppler(reference, samples, pulses, 1, scene.pri, **options)
        return radar(scene.x).targets

    return find


def assert_only(found, pulses, *echoes, bins=1.0):
    assert [near(found, *echo, pulses, bins).sum() for echo in echoes] == [1] * len(echoes)
    assert len(found) == len(echoes)


@settings(max_examples=20)
@given(
    name=st.sampled_from(list(PULSES)),
    pulses=st.sampled_from([1, 4, 16, 33]),
    place=st.floats(0, 1),
    doppler=st.floats(-0.5, 0.5),
    level_db=st.sampled_from([30, 60, 90]),
    noise=st.sampled_from([0, 1]),
    doppler_window=st.sampled_from(["hann", "none", "chebyshev:60"]),
)
def test_one_echo_is_one_detection(
    search, name, pulses, place, doppler, level_db, noise, doppler_window
):
    pulse, cell = PULSES[name]
    samples = int(2 * len(pulse) + 40 * cell)
    start, row = place * (samples - len(pulse)), doppler * pulses
    scene = Scene(pulse, pulses, samples, noise).echo(start, row, level_db)
    found = search(scene, doppler_window=doppler_window, pfa=1e-8)
    assert_only(found, pulses, (start, row), bins=cell)


@pytest.mark.parametrize("window", ["none", "hamming", "blackman"])
@pytest.mark.parametrize("received", [0.9, 0.55, 0.3])
def test_an_echo_that_the_window_cuts_short_is_one_detection(search, window, received):
    start = 300 - received * len(CHIRP)
    found = search(Scene(CHIRP, 16, 300).echo(start, 3.3, 80), window=window)
    assert_only(found, 16, (start, 3.3), bins=2)


@pytest.mark.parametrize("length", [20, 700, 20_000])
def test_the_window_follows_a_plain_pulse_of_any_length(length):
    scene = Scene(np.ones(length), 2, 25 * length).echo(9 * length, 0, 30)
    radar = pulsecomp.PulseDoppler(np.ones(length), 25 * length, 2, 1, scene.pri, device="cpu")
    assert (radar.guard[1], radar.train[1]) == pytest.approx((1.4 * length, 5.3 * length), rel=0.1)
    assert_only(radar(scene.x).targets, 2, (9 * length, 0), bins=length / 10)


def test_without_grouping_every_cell_of_a_wide_echo_is_listed(search):
    scene = Scene(np.ones(100), 1, 4000).echo(1500, 0, 40)
    bins = search(scene, group=False)["range_bin"]
    assert bins.tolist() == list(range(int(bins[0]), int(bins[-1]) + 1))
    assert 1400 < bins[0] < 1415
    assert 1585 < bins[-1] < 1600


def test_without_grouping_sidelobes_are_listed_too(search):
    scene = Scene(pulsecomp.barker(13), 16, 200).echo(100, 4, 60)
    assert {(12, column) for column in range(88, 113, 2)} <= cells_of(search(scene, group=False))


@pytest.mark.parametrize(
    ("name", "window", "bins", "rows"),
    [
        ("sweep", "none", 5, 0),
        ("sweep", "none", -30, 0),
        ("sweep", "hamming", 20, 0),
        ("sweep", "hamming", 0, 7),
        ("barker", "none", 18, 0),
        ("random code", "none", -40, 0),
        ("oversampled sweep", "none", 170, 0),
    ],
)
def test_a_target_10_db_over_the_sidelobes_is_found(search, name, window, bins, rows):
    pulse, cell = PULSES[name]
    samples, start = int(3 * len(pulse) + 60 * cell), len(pulse) + 20.3
    scene = Scene(pulse, 32, samples, noise=0).echo(start, 3.3, 90)
    power = pulsecomp.range_doppler(scene.x, pulse, window=window, device="cpu")
    column, reach = round(start + bins), round(2 * cell)
    sidelobes = power[16 + 3 + rows, column - reach : column + reach + 1].max()
    scene.echo(column, 3 + rows, 10 * np.log10(sidelobes * scene.gain**2) + 10)
    scene.x += scene.white(32, samples)
    found = search(scene, window=window)
    assert_only(found, 32, (start, 3.3), (column, 3 + rows), bins=cell)


@pytest.mark.parametrize("pulses", [1, 32])
@pytest.mark.parametrize("name", ["sweep", "barker", "random code"])
def test_a_strong_echo_casts_no_shadow_past_its_sidelobes(search, name, pulses):
    pulse, cell = PULSES[name]
    row, far = 5 * (pulses > 1), 100 + len(pulse) + round(12 * cell)
    scene = Scene(pulse, pulses, 700, pri=1e6).echo(100, row, 85).echo(far, row, 27)
    assert_only(search(scene), pulses, (100, row), (far, row), bins=cell)


def test_two_strong_echoes_close_together_are_two_detections(search):
    pulse = pulsecomp.lfm(0.1, 200, 1)
    scene = Scene(pulse, 8, 2500).echo(1245.2, -1, 90).echo(1183, -1, 72)
    assert_only(search(scene, window="taylor"), 8, (1245.2, -1), (1183, -1), bins=3)


@pytest.mark.parametrize("delay", [0.15, 0.4, 0.7])
def test_a_sweep_that_is_sampled_without_a_filter_has_no_ghost(search, delay):
    """Its null half a pulse from the peak is not where the reference has it."""
    scene, time = Scene(pulsecomp.lfm(0.5, 200, 1), 1, 800), np.arange(800) - 399.5 - delay
    scene.x += 1000 * (abs(time) < 100) * np.exp(1j * np.pi * time**2 / 400)
    assert_only(search(scene), 1, (300 + delay, 0))


def test_targets_of_like_strength_at_one_range_are_all_found(search):
    scene, echoes = Scene(CHIRP, 64, 300), [(100.3, -30.5 + 5.3 * n) for n in range(12)]
    for echo in echoes:
        scene.echo(*echo, 45)
    assert_only(search(scene), 64, *echoes)


def test_leakage_over_fading_ground_gives_no_ghosts(search):
    pulse, fading = pulsecomp.lfm(0.5, 200, 1), np.minimum(1, (20 / np.arange(1, 801)) ** 1.5)
    for seed in range(3):
        scene = Scene(pulse, 32, 800, seed=seed).ground(57, 0, fading).echo(10.3, 0, 85)
        assert_only(search(scene, pfa=1e-7), 32, (10.3, 0))


@pytest.mark.parametrize("pulses", [1, 16])
def test_a_long_still_ship_is_reported(search, pulses):
    scene = Scene(np.ones(4), pulses, 900).ground(45, 0, abs(np.arange(900) - 400) < 35)
    bins = search(scene)["range_bin"]
    assert len(bins) > 0
    assert abs(bins - 400).max() < 40


def test_a_golay_pairs_traces_are_no_targets(search):
    a, b = np.ones(1), np.ones(1)
    for _ in range(5):
        a, b = np.r_[a, b], np.r_[a, -b]
    scene = Scene([a, b], 32, 300).echo(120.4, 5.2, 70)
    assert_only(search(scene, pulsecomp.Filter([a, b], per_pulse=True)), 32, (120.4, 5.2))


def test_the_mirror_image_in_real_samples_is_no_target(search):
    scene = Scene(OFF_ZERO, 16, 400).echo(150.2, 4.1, 80)
    scene.x = scene.x.real
    assert_only(search(scene), 16, (150.2, 4.1))


def test_phase_noise_spreads_no_targets_in_doppler(search):
    scene = Scene(CHIRP, 64, 300).echo(100, 0, 80)
    scene.x *= np.exp(0.01j * scene.rng.standard_normal((64, 1)))
    assert_only(search(scene), 64, (100, 0))


def test_a_column_of_targets_at_one_speed_are_all_found(search):
    scene, echoes = Scene(CHIRP, 16, 400), [(40 + 11.3 * n, 5) for n in range(15)]
    for echo in echoes:
        scene.echo(*echo, 40)
    assert_only(search(scene, window="hamming"), 16, *echoes)


@pytest.mark.parametrize("method", ["ca", "go", "so", "os"])
@pytest.mark.parametrize(("sway", "row"), [(0, 3), (0, -3), (0.5, 4), (1.5, -8)])
def test_a_slow_target_is_found_beside_ground(search, sway, row, method):
    scene = Scene(CHIRP, 64, 400).ground(50, sway).echo(130, row, 27)
    assert_only(search(scene, cfar=method), 64, (130, row))


def test_a_wide_slow_target_is_found_beside_ground(search):
    scene = Scene(np.ones(60), 32, 3000).ground(30).echo(1300, 3, 27)
    assert_only(search(scene), 32, (1300, 3), bins=15)


@pytest.mark.parametrize("start", [0, 200])
def test_a_still_target_that_stands_over_the_ground_is_reported(search, start):
    levels = []
    for seed in range(5):
        found = search(Scene(CHIRP, 32, 400, seed=seed).ground(30).echo(start, 0, 58))
        assert_only(found, 32, (start, 0))
        levels.append(found["snr_db"][0])
    assert np.median(levels) == pytest.approx(27, abs=1.5)


@pytest.mark.parametrize("window", ["none", "hamming"])
@pytest.mark.parametrize("pulse", [CHIRP, OFF_ZERO, pulsecomp.barker(13, 2)])
def test_a_dc_offset_is_no_target(search, pulse, window):
    scene = Scene(pulse, 32, 400).echo(220, 3, 27)
    scene.x += 5 - 3j
    assert_only(search(scene, window=window), 32, (220, 3), bins=2)


BINS = np.arange(500)
BACKGROUNDS = {
    "faint ground": lambda scene: scene.ground(3),
    "ground": lambda scene: scene.ground(50),
    "swaying ground": lambda scene: scene.ground(40, 1.5),
    "ground that fades with range": lambda scene: scene.ground(55, 0.5, (1 + BINS / 50) ** -1.5),
    "an offset": lambda scene: np.add(scene.x, 2, out=scene.x),
    "a tone": lambda scene: np.add(scene.x, np.exp(1j * np.arange(32))[:, None], out=scene.x),
    "noise that steps up": lambda scene: np.multiply(scene.x, 1 + 9 * (BINS > 250), out=scene.x),
}


# benchmarks/false_alarms.py does this at 1e-6, which takes minutes.
@pytest.mark.parametrize("name", BACKGROUNDS)
def test_the_false_alarm_rate_holds_over(name):
    scenes = [Scene(CHIRP, 32, 500, seed=seed) for seed in range(60)]
    for scene in scenes:
        BACKGROUNDS[name](scene)
    x = np.concatenate([scene.x for scene in scenes])
    radar = pulsecomp.PulseDoppler(CHIRP, 500, 32, 1, 500, pfa=2e-4, group=False, device="cpu")
    assert 0.5 < len(radar(x).targets) / x.size / 2e-4 < 2


def test_the_edges_of_a_hillside_are_no_targets():
    hill = (BINS > 200) & (BINS < 320)
    x = np.concatenate([Scene(CHIRP, 32, 500, seed=n).ground(40, 0, hill).x for n in range(60)])
    radar = pulsecomp.PulseDoppler(CHIRP, 500, 32, 1, 500, pfa=1e-5, device="cpu")
    assert len(radar(x).targets) < 2 * 1e-5 * x.size


@pytest.mark.parametrize("method", ["ca", "go", "so"])
def test_rare_false_alarms_need_no_search_of_every_cell(method, search):
    """From 32 pulses and 1e-5 down only bright cells are tested. That must lose no detection."""
    scene = Scene(CHIRP, 32, 3000)
    for start in range(40, 2900, 40):
        scene.echo(start, scene.rng.uniform(-16, 16), 13)
    scene.x[:, 1500:] *= 3
    few, every = (search(scene, cfar=method, pfa=pfa) for pfa in (1e-5, 1.00001e-5))
    assert cells_of(few) == cells_of(every)
    assert len(few) > 20


@pytest.mark.parametrize(("length", "pulses"), [(40, 1), (40, 16), (300, 4)])
def test_the_false_alarm_rate_holds_for_a_wide_pulse(length, pulses):
    x = Scene([1], 12_000_000 // (60 * length), 60 * length).x.astype(np.complex64)
    options = {"pfa": 2e-3, "group": False, "device": "cpu", "max_detections": 10**5}
    radar = pulsecomp.PulseDoppler(np.ones(length), 60 * length, pulses, 1, 1e6, **options)
    assert 0.5 < len(radar(x).targets) / x.size / 2e-3 < 2


def test_ground_that_is_the_same_in_summed_channels_is_no_target(device):
    ground = Scene(CHIRP, 32, 500, noise=0).ground(40).x
    x = np.stack([Scene(CHIRP, 32, 500, seed=n).echo(99, 4, 22).x + ground for n in range(8)])
    radar = pulsecomp.PulseDoppler(CHIRP, 500, 32, 1, 500, channels=8, device=device)
    assert_only(radar(x).targets, 32, (99, 4))


@pytest.mark.parametrize(("pulses", "samples", "row"), [(32, 400, 9.2), (32, 400, 0), (16, 120, 5)])
def test_vetting_costs_a_lone_target_under_half_a_decibel(pulses, samples, row):
    """The plain window is given a target half a decibel weaker, and must find it less often."""
    trials, start = 500, 40
    noise = Scene([1], trials * pulses, samples).x.reshape(trials, pulses, samples)
    echo = Scene(CHIRP, pulses, samples, noise=0).echo(start, row, 0).x
    radar = pulsecomp.PulseDoppler(CHIRP, samples, pulses, 1, samples, device="cpu")
    correlation = np.fft.fft(np.hanning(pulses) ** 2), np.correlate(CHIRP, CHIRP, "full")[49:]
    for level_db in (14, 16):
        found = radar((noise + 10 ** (level_db / 20) * echo).reshape(-1, samples)).targets
        weaker = noise + 10 ** ((level_db - 0.5) / 20) * echo
        power = pulsecomp.range_doppler(weaker, CHIRP, device="cpu")[..., : samples - 49]
        plain = pulsecomp.cfar(power, radar.guard, radar.train, correlation=correlation)
        seen, seen_plainly = (near(each, start, row, pulses).sum() for each in (found, plain))
        assert 0.3 * trials < seen_plainly < seen


def test_cuda_agrees_with_the_cpu_over_ground(gpu):
    scene = Scene(pulsecomp.lfm(0.1, 100, 1), 32, 1500).ground(35, 0.5).echo(700, 9, 60)
    cpu, cuda = (
        pulsecomp.PulseDoppler(scene.pulse[0], 1500, 32, 1, 1500, pfa=0.01, device=device)(scene.x)
        for device in ("cpu", gpu)
    )
    assert len(cpu.targets) == len(cuda.targets) > 30
    for name in ("range_bin", "doppler_bin", "snr_db"):
        assert cuda.targets[name] == pytest.approx(cpu.targets[name], abs=0.1)
