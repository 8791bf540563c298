"""Samples and cells that are NaN, infinite or masked are reported, and hide no target."""

import detection_oracle
import numpy as np
import pytest
from detection_oracle import cells_of
from oracle import BOUND, error
from scenes import Scene, near

import pulsecomp

CHIRP = pulsecomp.lfm(0.8, 50, 1)


def radar(pulses=16, samples=300, reference=CHIRP, **options):
    return pulsecomp.PulseDoppler(reference, samples, pulses, 1, samples, **options)


@pytest.mark.parametrize("bad", [np.nan, complex(0, -np.inf)])
def test_a_bad_sample_is_a_zero_and_is_counted(bad, backend):
    x = Scene(CHIRP, 40, 300).echo(100, 10, 35).x
    x[3, 120] = x[3, 299] = x[14, :5] = 0
    right = np.stack([detection_oracle.range_doppler(x[n : n + 16], CHIRP) for n in (0, 12, 24)])
    spoiled, chain = np.where(x == 0, bad, x), radar(overlap=4, **backend)
    with pytest.warns(
        pulsecomp.LostDataWarning, match="2 of 3 intervals .* interval 0 lost some in 2 of"
    ):
        targets, _, maps = chain(spoiled, maps=True)
    assert error(maps, right) <= BOUND
    assert targets[["interval", "lost_pulses"]].tolist() == [(0, 2), (1, 1), (2, 0)]
    assert chain(x).targets["lost_pulses"].tolist() == [0, 0, 0]


def test_a_bad_sample_in_one_channel_under_a_long_reference(backend):
    reference = pulsecomp.lfm(0.9, 17_000, 1)
    x = np.stack([Scene(reference, 2, 20_000, seed=n).echo(900, 0, 30).x.real for n in (0, 1)])
    x[1, 1, 5000] = np.nan
    analytic = radar(2, 20_000, reference, channels=2, pfa=1e-9, **backend)
    with pytest.warns(pulsecomp.LostDataWarning):
        (target,) = analytic(x).targets
    assert (round(target["range_bin"]), target["lost_pulses"]) == (900, 1)


def test_whole_lost_pulses_smear_no_targets_from_a_strong_one(device):
    x = Scene(CHIRP, 64, 300).echo(100, 10.3, 70).echo(200, -20, 25).x
    x[[20, 41, 42]] = np.nan
    with pytest.warns(pulsecomp.LostDataWarning):
        found = radar(64, window="hamming", device=device)(x).targets
    assert found["range_bin"].round().tolist() == [100, 200]


@pytest.mark.parametrize("input_format", ["cf32", "cu8"])
def test_masked_samples_are_lost(input_format):
    x = Scene(CHIRP, 32, 300).echo(100, 8, 35).x
    if input_format == "cu8":
        x = np.round(128 + 8 * x.view(float)).astype(np.uint8)
    x[18:21, 200:] = 255
    with pytest.warns(pulsecomp.LostDataWarning, match="1 of 2 intervals"):
        found = radar(input_format=input_format)(np.ma.masked_equal(x, 255)).targets
    assert near(found, 100, 4, 16).all()
    assert found["lost_pulses"].tolist() == [0, 3]


@pytest.mark.parametrize("value", [np.nan, 1e30, 1e-19])
def test_an_interval_that_is_all_lost_is_no_empty_sky(value, backend):
    x = Scene(CHIRP, 32, 300).echo(100, 8, 35).x
    x[:16] *= value
    with pytest.warns(pulsecomp.LostDataWarning, match="interval 0 lost some in 16 of its 16"):
        found = radar(**backend)(x).targets
    assert found[found["lost_pulses"] == 0]["interval"].tolist() == [1]


@pytest.mark.parametrize("method", ["ca", "go", "so", "os"])
@pytest.mark.parametrize("train", [(2, 4), (2, 16)])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_lost_cell_hides_no_neighbour(bad, train, method, device):
    power = np.random.default_rng(0).exponential(size=(2, 32, 300))
    targets = {(1, 145), (2, 151), (30, 150), (20, 20)}
    power[(1, *zip(*targets, strict=True))] = 1e3, 2e3, 1e3, 1e3
    power[1, 1, 150] = bad
    with pytest.warns(pulsecomp.LostDataWarning, match="1 cells were masked"):
        found = pulsecomp.cfar(power, (1, 2), train, 1e-8, method, False, device=device)
    assert cells_of(found) == targets
    assert set(found["map"]) == {1}


@pytest.mark.parametrize("method", ["ca", "os"])
def test_masked_cells_keep_the_false_alarm_rate(method):
    rng = np.random.default_rng(1)
    power = rng.exponential(size=400_000)
    masked = rng.random(power.shape) < 0.4
    power = np.ma.masked_array(np.where(masked, 1e9, power), masked)
    with pytest.warns(pulsecomp.LostDataWarning, match=f"{masked.sum()} cells"):
        found = pulsecomp.cfar(power, 1, 8, 2e-3, method, False, device="cpu")
    assert len(found) == pytest.approx(2e-3 * power.count(), rel=0.15)
