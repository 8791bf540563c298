import numpy as np
import pytest
from cfar_oracle import detection_probability, factor_for, margins
from detection_oracle import cells_of
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import noise

import pulsecomp

METHODS = ["ca", "go", "so", "os"]


@pytest.fixture
def on(device):
    return {"device": device, "on_fault": "stop", "deadline": 30}


def exponential(shape, seed=0):
    return np.random.default_rng(seed).standard_exponential(shape, np.float32)


def assert_matches_oracle(power, guard, train, pfa, method, on):
    found = cells_of(pulsecomp.cfar(power, guard, train, pfa, method, group=False, **on))
    margin = margins(power, guard, train, pfa, method)
    assert {*zip(*np.nonzero(margin > 1.001), strict=True)} <= found
    assert found <= {*zip(*np.nonzero(margin > 0.999), strict=True)}
    return found


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("shape", "guard", "train"),
    [((1, 1300), (0, 2), (0, 11)), ((37, 530), (1, 2), (3, 5)), ((15, 39), (1, 0), (6, 0))],
)
def test_matches_the_textbook_cell_by_cell(shape, guard, train, method, on):
    power = exponential(shape) * np.where(np.arange(shape[1]) % 200 < 70, 30, 1)
    assert len(assert_matches_oracle(power, guard, train, 0.05, method, on)) > 3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("train", [(0, 17), (1, 16), (3, 13), (5, 12), (7, 20)])
def test_rare_detections_match_the_textbook(train, method, on):
    """A low false-alarm probability lets the backends clear most cells by a shortcut."""
    power = exponential((19, 470)) * np.where(np.arange(470) % 200 < 70, 30, 1)
    power *= np.where(exponential(power.shape, 1) > 5, 30, 1)
    assert len(assert_matches_oracle(power, (0, 2), train, 1e-7, method, on)) > 3


@settings(max_examples=25)
@given(data=st.data(), method=st.sampled_from(METHODS), columns=st.integers(6, 40))
def test_any_window_matches_the_textbook(device, data, method, columns):
    guard = data.draw(st.tuples(st.integers(0, 2), st.integers(0, 4)))
    train = data.draw(st.tuples(st.integers(0, 3), st.integers(1, 24)))
    rows = 2 * (guard[0] + train[0]) + data.draw(st.integers(1, 4))
    power = exponential((rows, columns), columns) ** 2
    assert_matches_oracle(power, guard, train, 0.1, method, {"device": device, "on_fault": "stop"})


@pytest.fixture(scope="module")
def hundred_million_cells():
    """Narrow maps, so that an eighth of their cells are at an edge."""
    return exponential((200, 2500, 200))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("guard", "train"), [((0, 2), (0, 10)), ((1, 2), (2, 10))])
def test_false_alarm_rate(hundred_million_cells, guard, train, method):
    found = pulsecomp.cfar(hundred_million_cells, guard, train, 1e-4, method, False, device="cpu")
    assert len(found) / 1e8 == pytest.approx(1e-4, rel=0.1)
    at_edges = np.sum((found["range_bin"] < 12) | (found["range_bin"] >= 188))
    assert at_edges / 12e6 == pytest.approx(1e-4, rel=0.1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("looks", [3, 40])
def test_false_alarm_rate_with_looks(method, looks):
    power = np.random.default_rng(looks).standard_gamma(looks, 2_000_000, np.float32)
    found = pulsecomp.cfar(power, 1, 8, 1e-3, method, False, looks=looks, device="cpu")
    assert len(found) == pytest.approx(2000, rel=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_correlation_restores_the_false_alarm_rate(method):
    white = noise(2_000_003)
    power = abs(white[3:] + white[2:-1] + white[1:-2] + white[:-3]) ** 2
    arguments = (power, 4, 16, 1e-3, method, False)
    assert len(pulsecomp.cfar(*arguments, device="cpu")) > 3000
    found = pulsecomp.cfar(*arguments, correlation=[4, 3, 2, 1], device="cpu")
    assert len(found) == pytest.approx(2000, rel=0.25)


@pytest.mark.parametrize("fluctuating", [False, True])
@pytest.mark.parametrize("snr_db", [8, 12, 16])
def test_detection_probability_follows_theory(snr_db, fluctuating):
    trials, snr = 20000, 10 ** (snr_db / 10)
    cells = noise((trials, 1, 25), 1) / np.sqrt(2)
    cells[:, 0, 12] += np.sqrt(snr) * (noise(trials, 2) / np.sqrt(2) if fluctuating else 1)
    found = pulsecomp.cfar(abs(cells) ** 2, 0, 12, 1e-4, group=False, device="cpu")
    theory = detection_probability(snr, fluctuating, 1e-4, 24)
    assert np.sum(found["range_bin"] == 12) / trials == pytest.approx(theory, abs=0.012)


@pytest.mark.parametrize("method", METHODS)
class TestExtremes:
    def test_zeros_give_nothing(self, method, on):
        assert len(pulsecomp.cfar(np.zeros((16, 100)), 1, 4, 0.1, method, False, **on)) == 0

    def test_a_huge_cell_leaves_no_trace_beyond_its_window(self, method, on):
        power = np.ones(4000, np.float32)
        power[100] = 1e9
        threshold = factor_for(method, 1e-6, 16)
        over, under = np.arange(111, 3900, 44), np.arange(133, 3900, 44)
        power[over], power[under] = threshold * 1.0001, threshold * 0.9999
        found = pulsecomp.cfar(power, 2, 8, method=method, group=False, **on)
        assert found["range_bin"].tolist() == [100, *over]


def test_an_ordered_statistic_sees_past_a_neighbouring_target(on):
    power = np.ones(200)
    power[[100, 105]] = 1e4, 100
    assert pulsecomp.cfar(power, 2, 8, **on)["range_bin"].tolist() == [100]
    assert pulsecomp.cfar(power, 2, 8, method="os", **on)["range_bin"].tolist() == [100, 105]


@pytest.mark.parametrize("row", [10.3, 31.3, -0.2])
def test_a_peak_is_one_interpolated_detection(row, on):
    down = (np.arange(32) - row + 16) % 32 - 16
    power = 1e-9 + np.exp(-np.add.outer(down**2, (np.arange(90) - 40.8) ** 2))
    (peak,) = pulsecomp.cfar(power, 6, 3, **on)
    assert (peak["doppler_bin"], peak["range_bin"]) == pytest.approx((row, 40.8), abs=1e-3)
    assert peak["snr_db"] == pytest.approx(10 * np.log10(power.max() / 1e-9), abs=0.01)
    assert len(pulsecomp.cfar(power, 6, 3, group=False, **on)) > 9


def test_noise_on_a_wide_peak_makes_no_more_detections(on):
    cells = noise(9199) / np.sqrt(2)
    cells[4000:4200] += 2
    power = abs(np.correlate(cells, np.ones(200))) ** 2
    (peak,) = pulsecomp.cfar(power, 200, 300, 1e-3, correlation=np.arange(200, 0, -1), **on)
    assert peak["range_bin"] == pytest.approx(4000, abs=15)


def test_equal_neighbours_are_one_detection_between_them(on):
    power = np.ones((16, 50))
    power[4:6, 20:22] = 1000
    assert pulsecomp.cfar(power, 2, 3, **on)[["doppler_bin", "range_bin"]].tolist() == [(4.5, 20.5)]


def test_stacked_and_crowded_maps_lose_nothing(on):
    power = np.ones((2, 3, 1, 3000))
    power[1, 1, 0, ::10] = 1e6
    power[0, 2, 0, 7] = 1e6
    found = pulsecomp.cfar(power, 1, 4, **on)
    assert found[["map", "range_bin"]].tolist() == [(2, 7), *((4, k) for k in range(0, 3000, 10))]


def test_an_empty_array_has_no_detections():
    assert pulsecomp.cfar(np.zeros((0, 8, 8)), 1, 1).dtype.names[:3] == (
        "doppler_bin",
        "range_bin",
        "snr_db",
    )


@pytest.mark.parametrize("train", [(2, 2), (2, 16)])
def test_decibels_are_refused(train, on):
    with pytest.raises(ValueError, match="linear power, not dB"):
        pulsecomp.cfar(10 * np.log10(exponential((8, 64))), 1, train, **on)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"power": np.ones((16, 64), complex)}, "must be real"),
        ({"train": 0}, "needs a training cell"),
        ({"train": (7, 1)}, "span 17 Doppler cells, but the map has 16"),
        ({"train": (0, 600)}, "may reach 512"),
        ({"guard": (0, 63), "train": (0, 1)}, "leaves no training cell"),
        ({"guard": -1}, "guard is -1"),
        ({"guard": (1, 2, 3)}, r"\(doppler, range\)"),
        ({"pfa": 0}, "pfa is 0"),
        ({"pfa": np.nan}, "pfa is nan"),
        ({"method": "mean"}, "choose from ca, go, so, os"),
        ({"rank": 24}, "rank is 24"),
        ({"rank": 0.5}, "rank applies only to the CFAR method os"),
        ({"looks": 0}, "looks is 0"),
        ({"correlation": [0.5, 1, 0.5]}, "start at lag 0"),
        ({"window": "hann"}, "unknown option 'window'"),
    ],
)
def test_errors_name_the_argument(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pulsecomp.cfar(**{"power": np.ones((16, 64)), "guard": 1, "train": 2, **changes})
