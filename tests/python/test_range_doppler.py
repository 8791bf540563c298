import pickle

import detection_oracle
import numpy as np
import pytest
from detection_oracle import CANCELLERS, cells_of, chirp_echoes
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import BOUND, error, noise, stored

import pulsecomp

C = 299792458.0


def assert_map(power, right):
    assert power.dtype == np.float32
    assert error(np.sqrt(power), np.sqrt(right)) <= BOUND


@pytest.mark.parametrize("pulses", [1, 2, 5, 16, 31, 64, 100, 256, 513, 1024, 2048, 2100])
def test_maps_match_float64_for_any_pulse_count(pulses, backend):
    x, reference = noise((pulses, 37)), noise(9, 1)
    power = pulsecomp.range_doppler(x, reference, **backend)
    assert_map(power, detection_oracle.range_doppler(x, reference))


@settings(max_examples=15)
@given(
    lead=st.lists(st.integers(1, 3), max_size=2),
    pulses=st.integers(3, 70),
    samples=st.integers(1, 300),
    length=st.integers(1, 90),
    window=st.sampled_from(["none", "hann", "hamming", "blackman"]),
    mti=st.sampled_from(list(CANCELLERS)),
)
def test_any_map_matches_float64(backend, lead, pulses, samples, length, window, mti):
    x, reference = noise((*lead, pulses, samples)), noise(length, 1)
    power = pulsecomp.range_doppler(x, reference, window, mti, **backend)
    assert_map(power, detection_oracle.range_doppler(x, reference, window, mti))


def test_integer_input_and_a_gate(backend):
    raw, x = stored("ci16", (12, 200))
    reference = noise(30)
    power = pulsecomp.range_doppler(raw, reference, input_format="ci16", gate=(20, 190), **backend)
    assert_map(power, detection_oracle.range_doppler(x, reference)[:, 20:190])


def test_a_cycle_of_references_is_followed(backend):
    x, reference, signs = noise((2, 8, 100)), noise(20), np.array([1, 1j, -1])
    cycle = pulsecomp.Filter(np.outer(signs, reference), per_pulse=True)
    power = pulsecomp.range_doppler(x * signs[np.arange(8) % 3, None], cycle, **backend)
    assert_map(power, detection_oracle.range_doppler(x, reference))


@pytest.mark.parametrize("pulses", [16, 17])
def test_a_closing_unit_echo_peaks_at_one_above_the_middle_row(pulses, backend):
    x = chirp_echoes((pulses, 200), 50, 0.5, [(60, 3 / pulses, 1)])
    power = pulsecomp.range_doppler(x, pulsecomp.lfm(0.5, 50, 1), window="hamming", **backend)
    assert np.unravel_index(power.argmax(), power.shape) == (pulses // 2 + 3, 60)
    assert power.max() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("mti", CANCELLERS)
def test_noise_normalisation_keeps_the_mean_power(mti):
    x = noise((64, 4000))
    power = pulsecomp.range_doppler(x, noise(10, 1), "hann", mti, normalize="noise", device="cpu")
    assert power.mean() == pytest.approx(2, rel=0.03)


def test_physical_axes():
    axes = pulsecomp.map_axes((4, 3), 1e6, 1e-3, carrier=C / 0.03, t0=2e-6)
    assert axes.range == pytest.approx(C / 2 * np.array([2e-6, 3e-6, 4e-6]))
    assert axes.doppler == pytest.approx([-500, -250, 0, 250])
    assert axes.velocity == pytest.approx([-7.5, -3.75, 0, 3.75])
    sonar = pulsecomp.PulseDoppler([1], 100, 5, 1e3, 2, gate=(10, 50), wave_speed=1500).axes
    assert (sonar.range[0], len(sonar.range), sonar.doppler[3]) == pytest.approx((7.5, 40, 0.1))
    assert sonar.velocity is None


@pytest.mark.parametrize("mti", ["two_pulse", "three_pulse"])
def test_mti_removes_still_clutter(mti, backend):
    reference = pulsecomp.lfm(0.5, 64, 1)
    clutter = np.tile(noise(400) * 1000, (32, 1))
    before = pulsecomp.range_doppler(clutter, reference, **backend)
    after = pulsecomp.range_doppler(clutter, reference, mti=mti, **backend)
    assert after.sum() < 1e-10 * before.sum()

    x = clutter + noise((32, 400), 1) + chirp_echoes((32, 400), 64, 0.5, [(100, 0.25, 0.5)])
    (target,) = pulsecomp.PulseDoppler(reference, 400, 32, 1, 1, mti=mti, **backend)(x).targets
    assert (target["doppler_bin"], target["range_bin"]) == pytest.approx((24, 100), abs=0.3)


@pytest.mark.parametrize(
    ("bandwidth", "options"),
    [
        (1.0, {"doppler_window": "none"}),
        (-0.8, {"mti": "two_pulse"}),
        (0.5, {"window": "hamming", "doppler_window": "chebyshev:60"}),
    ],
)
def test_targets_at_30_db_are_placed_to_a_tenth_of_a_cell(bandwidth, options, backend):
    rng = np.random.default_rng(3)
    truth = np.c_[np.arange(300, 6300, 300) + rng.random(20), rng.uniform(0.2, 0.45, 20)]
    truth[::2, 1] *= -1
    amplitude = np.sqrt(2 * 1000 / (128 * 24))
    x = noise((24, 6500)) + chirp_echoes((24, 6500), 128, bandwidth, np.c_[truth, [amplitude] * 20])
    reference = pulsecomp.lfm(bandwidth, 128, 1)
    found = pulsecomp.PulseDoppler(reference, 6500, 24, 1, 1, **options, **backend)(x).targets
    nearest = found[[abs(found["range_bin"] - delay).argmin() for delay, _ in truth]]
    assert abs(nearest["range_bin"] - truth[:, 0]).max() * abs(bandwidth) < 0.1
    assert abs(nearest["doppler_bin"] - (12 + 24 * truth[:, 1])).max() < 0.1


@pytest.mark.parametrize("bandwidth", [250e3, -250e3])
@pytest.mark.parametrize("velocity", [12.0, -9.0])
def test_range_and_velocity_of_a_physical_echo(bandwidth, velocity):
    rate, pri, wavelength, delay = 1e6, 500e-6, 0.03, 100e-6
    reference, hertz = pulsecomp.lfm(bandwidth, 300e-6, rate), 2 * velocity / wavelength
    time = np.arange(32 * 500).reshape(32, 500) / rate
    x = np.pad(reference, (100, 100)) * np.exp(2j * np.pi * hertz * time) + noise((32, 500)) / 30
    chain = pulsecomp.PulseDoppler(reference, 500, 32, rate, pri, carrier=C / wavelength, t0=1e-5)
    targets = chain(x).targets
    target = targets[targets["power"].argmax()]
    assert abs(target["range_bin"] - 100) > 0.6  # The sweep's peak moves with Doppler...
    assert target["range"] == pytest.approx(C / 2 * (delay + 1e-5), abs=0.1 * C / 2 / rate)
    assert (target["doppler"], target["velocity"]) == pytest.approx((hertz, velocity), rel=0.005)


@pytest.fixture(scope="module")
def white_noise():
    return np.random.default_rng(5).standard_normal(1 << 24, np.float32).view(np.complex64)


# benchmarks/false_alarms.py does this at 1e-6, which takes minutes.
@pytest.mark.parametrize(
    ("oversampling", "pulses", "options"),
    [
        (1, 1, {}),
        (4, 1, {"guard": (0, 4), "train": (0, 16)}),
        (4, 1, {"cfar": "os"}),
        (2, 1, {"cfar": "so", "window": "hann"}),
        (1, 32, {"doppler_window": "none"}),
        (4, 32, {}),
        (2, 32, {"cfar": "go", "window": "taylor", "channels": 4}),
        (2, 32, {"cfar": "os", "doppler_window": "blackman"}),
        (1, 32, {"mti": "three_pulse"}),
        (1, 16, {"mti": "two_pulse", "doppler_window": "none", "channels": 2}),
    ],
)
def test_the_chain_keeps_its_false_alarm_rate(white_noise, oversampling, pulses, options):
    x = white_noise.reshape(options.get("channels", 1), -1, 512)
    reference = pulsecomp.lfm(1 / oversampling, 128, 1)
    settings = {"pfa": 3e-4, "group": False, "device": "cpu", **options}
    bins = pulsecomp.PulseDoppler(reference, 512, pulses, 1, 1, **settings)(x).targets["range_bin"]
    for first, last in [(0, 512), (0, 64), (384, 512), (448, 512)]:
        rate = np.sum((bins >= first) & (bins < last)) / (x.shape[1] * (last - first))
        assert 0.5 < rate / 3e-4 < 2


@pytest.mark.parametrize("method", ["ca", "go", "so", "os"])
def test_the_backends_agree(method, gpu):
    x, reference = noise((2, 40, 300)), pulsecomp.lfm(0.7, 40, 1)
    options = {"channels": 2, "mti": "two_pulse", "pfa": 0.01, "cfar": method, "overlap": 4}
    options.update(guard=1, train=(1, 4), on_fault="stop", deadline=30)
    cpu, cuda = (
        pulsecomp.PulseDoppler(reference, 300, 16, 1, 1, device=device, **options)(x).targets
        for device in ("cpu", gpu)
    )
    assert len(cpu) == len(cuda) > 30
    for name in ("interval", "range_bin", "doppler_bin", "snr_db", "range"):
        assert cuda[name] == pytest.approx(cpu[name], rel=1e-4, abs=1e-3)


@pytest.mark.parametrize("summed", [True, False])
def test_overlapping_intervals_and_channels(summed, backend):
    x, reference = noise((3, 27, 80)), noise(8, 1)
    x[2, 15:23, 30:38] += 3 * reference
    options = {"overlap": 3, "channels": 3, "sum_channels": summed, **backend}
    targets, _, maps = pulsecomp.PulseDoppler(reference, 80, 8, 1, 1, **options)(x, maps=True)
    intervals = np.stack([x[:, first : first + 8] for first in (0, 5, 10, 15)], axis=1)
    right = detection_oracle.range_doppler(intervals, reference)
    assert_map(maps, right.sum(0) if summed else right)
    best = targets[targets["snr_db"].argmax()]
    assert (best["interval"], best["channel"]) == (3, 0 if summed else 2)


def test_past_the_cap_the_strongest_are_kept_and_the_rest_counted(backend):
    x, options = noise((16, 900)), {"pfa": 0.05, "group": False, **backend}
    every = pulsecomp.PulseDoppler([1], 900, 16, 1, 1, **options)(x)
    capped = pulsecomp.PulseDoppler([1], 900, 16, 1, 1, max_detections=25, **options)(x)
    assert (every.dropped, capped.dropped) == (0, len(every.targets) - 25)
    assert cells_of(capped.targets) == cells_of(np.sort(every.targets, order="snr_db")[-25:])


def test_silence_has_no_detections(backend):
    x = np.zeros((16, 100), np.complex64)
    chain = pulsecomp.PulseDoppler(pulsecomp.lfm(1, 20, 1), 100, 8, 1, 1, **backend)
    assert len(chain(x).targets) == 0


def test_gpu_arrays_stay_on_the_gpu(real_gpu):
    cupy = pytest.importorskip("cupy")
    x = noise((2, 48, 700)) + chirp_echoes((48, 700), 64, 0.5, [(300, 0.25, 1)])
    reference = pulsecomp.lfm(0.5, 64, 1)
    with cupy.cuda.Stream(non_blocking=True):
        power = pulsecomp.range_doppler(cupy.asarray(x), reference)
        found = pulsecomp.cfar(power, (2, 4), (4, 16), 1e-8)
        chain = pulsecomp.PulseDoppler(reference, 700, 48, 1, 1, channels=2, sum_channels=False)
        targets, _, maps = chain(cupy.asarray(x), maps=True)
        assert_map(power.get(), detection_oracle.range_doppler(x, reference))
        assert_map(maps.get()[:, 0], power.get())
    assert cells_of(found) == cells_of(pulsecomp.cfar(power.get(), (2, 4), (4, 16), 1e-8))
    assert targets[targets["power"].argmax()]["range_bin"] == pytest.approx(300, abs=0.1)


def test_real_samples_with_an_analytic_reference():
    reference = pulsecomp.lfm(0.3, 100, 1) * np.exp(0.5j * np.pi * np.arange(100))
    x = noise((1600, 500)).real
    found = pulsecomp.PulseDoppler(reference, 500, 16, 1, 1, pfa=1e-3, group=False)(x).targets
    assert len(found) == pytest.approx(800, rel=0.25)


def test_real_samples_with_the_real_ping_that_was_sent():
    ping = pulsecomp.lfm(0.2, 100, 1, center=0.25)
    x = noise((16, 500)).real + np.outer(1j ** np.arange(16), np.pad(ping, (150, 250))).real
    (target,) = pulsecomp.PulseDoppler(ping.real, 500, 16, 1, 500)(x).targets
    assert (target["range_bin"], target["doppler_bin"]) == pytest.approx((150, 12), abs=0.3)


def test_the_least_pfa_works():
    x = noise((32, 200)) + chirp_echoes((32, 200), 20, 0.8, [(90, 0.25, 2)])
    chain = pulsecomp.PulseDoppler(pulsecomp.lfm(0.8, 20, 1), 200, 32, 1, 200, pfa=1e-20)
    assert chain(x).targets["range_bin"].round().tolist() == [90]


def test_it_pickles():
    chain = pulsecomp.PulseDoppler(noise(8), 64, 8, 1e6, 1e-3, pfa=0.01, window="hann", carrier=1e9)
    x = noise((8, 64))
    assert pickle.loads(pickle.dumps(chain))(x).targets.tolist() == chain(x).targets.tolist() != []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pulses": 0}, "pulses is 0"),
        ({"pulses": 2, "mti": "three_pulse"}, "needs 3 pulses"),
        ({"pulses": 20}, "x has 16 pulses, but an interval needs 20"),
        ({"pulses": 70000}, "from 1 to 65536"),
        ({"samples_per_pulse": 50}, r"shape \(pulses, 50\)"),
        ({"channels": 2}, r"shape \(2, pulses, 64\)"),
        ({"pri": 0}, "pri is 0"),
        ({"carrier": -1}, "carrier is -1"),
        ({"overlap": 16}, "overlap is 16"),
        ({"mti": "four_pulse"}, "unknown mti"),
        ({"method": "os"}, "write cfar='os'"),
        ({"doppler_window": np.ones(5)}, "has 5 weights, but needs 16"),
        ({"reference": np.ones((2, 4))}, "not a bank"),
        ({"presum": 2}, "presum and output do not apply"),
        ({"output": "complex"}, "output does not apply"),
        ({"resident": True}, "resident does not apply"),
        ({"detect": False, "pfa": 0.1}, "pfa does not apply with detect=False"),
        ({"reference": np.ones(30), "pulses": 4}, "leave CFAR no noise to train on"),
        ({"max_detections": 0}, "max_detections is 0"),
        ({"input_format": "ri16"}, "real samples and a real reference"),
        ({"pfs": 1}, "unknown option 'pfs'"),
    ],
)
def test_errors_name_the_argument(changes, message):
    good = {"reference": [1], "samples_per_pulse": 64, "pulses": 16, "sample_rate": 1, "pri": 64}
    with pytest.raises((ValueError, TypeError), match=message):
        pulsecomp.PulseDoppler(**{**good, **changes})(noise((16, 64)))


@pytest.mark.parametrize("option", [{"output": "complex"}, {"resident": True}])
def test_maps_refuse_what_they_cannot_obey(option):
    with pytest.raises(ValueError, match="does not apply"):
        pulsecomp.range_doppler(noise((4, 20)), [1], **option)


def test_axes_past_the_limit_are_refused():
    with pytest.raises(ValueError, match="Doppler cells is 100000000000"):
        pulsecomp.map_axes((10**11, 10), 1, 1)


@pytest.mark.parametrize("window", ["hann", "blackman", "hamming", "kaiser:9"])
@pytest.mark.parametrize("mti", CANCELLERS)
@pytest.mark.parametrize("left", [1, 2, 3, 4, 5])
def test_few_pulses_give_the_right_doppler_or_none(left, mti, window):
    pulses = left + CANCELLERS[mti]
    for doppler in (0.12, -0.3):
        x = chirp_echoes((pulses, 300), 40, 0.8, [(100, doppler, 1000)]) + noise((pulses, 300))
        radar = pulsecomp.PulseDoppler(
            *(pulsecomp.lfm(0.8, 40, 1), 300, pulses, 1, 1000),
            window="hamming",
            doppler_window=window,
            mti=mti,
        )
        found = radar(x).targets
        if mti != "none" and left > 1 and abs(doppler) * pulses < 0.5:
            assert len(found) == 0  # it peaks in the row of zero Doppler, which is not searched
            continue
        best = found[found["power"].argmax()]
        assert best["range_bin"] == pytest.approx(100, abs=0.1)
        right = doppler if left > 1 else np.nan
        assert best["doppler"] * 1000 == pytest.approx(right, abs=0.02, nan_ok=True)
