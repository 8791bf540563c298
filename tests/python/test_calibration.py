"""Measuring, storing and applying a calibration."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback import RATE, SWEEP, loopback
from oracle import noise

import pulsecomp as pc

PLASMA = {
    "B210": [
        {"delay": 46, "master_clock_rate": 20e6, "samp_rate": 10e6},
        {"delay": 165, "master_clock_rate": 40e6, "samp_rate": 10e6},
        {"delay": 50, "master_clock_rate": 20e6, "samp_rate": 20e6},
    ],
    "X310": [{"delay": 38, "master_clock_rate": 200e6, "samp_rate": 10e6}],
}


@given(st.floats(-40, 450), st.floats(-np.pi, np.pi), st.floats(-80, 20), st.integers(0, 999))
def test_delay_gain_and_phase_at_30_db(delay, phase, level, seed):
    """The sweep may be cut off by either end of the pulse."""
    gain = 10 ** (level / 20) * np.exp(1j * phase)
    [(found, found_gain)] = pc.calibrate(loopback(delay, gain, 30, seed=seed), SWEEP).channels
    assert found == pytest.approx(delay, abs=0.05)
    assert found_gain == pytest.approx(gain, rel=0.02)


def test_delay_when_30_db_is_the_snr_after_compression():
    delays = np.random.default_rng(0).uniform(40, 160, 100)
    snr = 30 - 10 * np.log10(len(SWEEP))
    x = np.stack([[loopback(delay, 1, snr, seed=n)] for n, delay in enumerate(delays)])
    errors = np.array(pc.calibrate(x, SWEEP).channels)[:, 0].real - delays
    bound = 1 / (2 * np.pi * 0.8 / np.sqrt(12) * np.sqrt(2 * 1000))  # Cramér-Rao: 0.015
    assert np.sqrt(np.mean(errors**2)) < 1.2 * bound
    assert abs(errors).max() < 0.05


def test_a_calibrated_loopback_peaks_at_one_at_its_path_delay(backend, tmp_path):
    channels = [(46.3, 0.02j), (165.75, -3), (47, 0.5 - 0.5j)]
    x = np.array([[loopback(*c, 60, seed=n) for n in range(3)] for c in channels])
    calibration = pc.calibrate(x, SWEEP, RATE, path_delay=5 / RATE)
    calibration.save(tmp_path / "radio.json")
    for form in (calibration, calibration.channels, tmp_path / "radio.json"):
        y = pc.compress(x, SWEEP, calibration=form, **backend)
        assert (abs(y).argmax(axis=-1) == 5).all()
        np.testing.assert_allclose(y[..., 5], 1, atol=0.005)


@pytest.mark.parametrize("pair", [pc.golay(64), pc.phase_cycle(pc.p4(64), [1, -2])])
def test_a_cycle_is_followed(pair):
    x = np.pad(pc.transmitted(pair), [(0, 0), (30, 20)])
    [(delay, gain)] = pc.calibrate(2j * np.tile(x, (2, 1)), pair).channels
    assert (delay, gain) == pytest.approx((30, 2j), abs=1e-4)


def test_bad_pulses_are_left_out_with_a_warning():
    x = np.stack([loopback(delay, 1, 40) for delay in (50.2, 50.2, 50.2, 50.2, 50.2, 90)])
    x[0] = 0
    x[1, 7] = np.nan
    with pytest.warns(pc.CalibrationWarning) as caught:
        [(delay, _)] = pc.calibrate(x, SWEEP).channels
    assert delay == pytest.approx(50.2, abs=0.01)
    assert [str(warning.message)[:6] for warning in caught] == ["2 of 6", "1 of 6"]


def test_a_drifting_phase_keeps_delay_and_level():
    x = np.stack([loopback(50.2, 0.5 * np.exp(1j * n), 40) for n in range(6)])
    with pytest.warns(pc.CalibrationWarning, match="phase changes"):
        [(delay, gain)] = pc.calibrate(x, SWEEP).channels
    assert (delay, abs(gain)) == pytest.approx((50.2, 0.5), abs=0.01)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (noise(5000), "above the noise"),
        (loopback(50, 1, 40).conj(), "sweep's direction"),
        (np.tile(loopback(50, 1, 40), 3), "samples per pulse"),
        (np.zeros(500), "all zero"),
        (np.zeros(0), "no samples"),
        (np.stack([[loopback(50, 1, 40)], [np.zeros(600)]]), "channel 1"),
        (np.ones((600, 2), np.int16), "floating-point"),
    ],
)
def test_what_is_no_loopback_is_refused(x, message):
    with pytest.raises(ValueError, match=message):
        pc.calibrate(x, SWEEP)


def test_sentinel1_calibration_pulse(recordings):
    recording = pc.read(recordings / "sentinel1/echoes.sigmf-meta")
    sweep = pc.lfm(59.40895e6, 44.17243e-6, recording.sample_rate)
    [(delay, _)] = pc.calibrate(recording.samples, sweep).channels
    assert delay == pytest.approx(29.56, abs=0.05)


def test_the_file_holds_plain_numbers_and_a_version(tmp_path):
    path = tmp_path / "radio.json"
    pc.Calibration([(46.25, 0.1j)], RATE).save(path)
    assert json.loads(path.read_text()) == {
        "format": "pulsecomp-calibration",
        "version": 1,
        "sample_rate": RATE,
        "channels": [{"delay_samples": 46.25, "gain_db": -20, "phase_degrees": 90}],
    }
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert pc.read_calibration(path, RATE).channels[0] == pytest.approx((46.25, 0.1j))
    with pytest.raises(ValueError, match="calibrate again"):
        pc.read_calibration(path, 2 * RATE)


def own_file(**changes):
    channel = {"delay_samples": 1, "gain_db": 0, "phase_degrees": 0}
    return json.dumps(
        {"format": "pulsecomp-calibration", "version": 1, "channels": [channel], **changes}
    )


BAD_FILES = {
    "version 2": own_file(version=2),
    "channels is 0": own_file(channels=[]),
    '"delay_samples" is missing': own_file(channels=[{"delay_samples": "1"}]),
    "finite gain": own_file(channels=[{"delay_samples": 1, "gain_db": 1e9, "phase_degrees": 0}]),
    "not JSON": own_file()[:-5],
    "neither": '{"global": {}}',
    '"samp_rate" is missing': '{"B210": ' + "[" * 200_000 + "]" * 200_000 + "}",
    "too large": " " * 2**21,
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_named(message, tmp_path):
    (tmp_path / "bad.json").write_text(BAD_FILES[message])
    with pytest.raises(ValueError, match=f"bad.json.*{message}"):
        pc.read_calibration(tmp_path / "bad.json")


def test_a_file_in_another_encoding_is_named(tmp_path):
    (tmp_path / "wide.json").write_text(own_file(), encoding="utf-16")
    with pytest.raises(ValueError, match="wide.json.*UTF-8"):
        pc.read_calibration(tmp_path / "wide.json")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.json"):
        pc.compress([1], [1], calibration=tmp_path / "absent.json")
    with pytest.raises(IsADirectoryError):
        pc.read_calibration(tmp_path)


def test_gr_plasma_entry_is_picked_and_never_guessed(tmp_path):
    path = tmp_path / "delay_calibration.json"
    path.write_text(json.dumps(PLASMA))
    assert pc.read_calibration(path, 20e6) == pc.Calibration([(50, 1)], 20e6)
    assert pc.read_calibration(path, radio="X310").channels == [(38, 1)]
    assert pc.read_calibration(path, 10e6, "B210", 40e6).channels == [(165, 1)]
    with pytest.raises(ValueError, match="(?s)2 of its entries fit.*165 samples"):
        pc.read_calibration(path, 10e6, "B210")
    with pytest.raises(ValueError, match="none of its entries"):
        pc.read_calibration(path, 5e6)


@pytest.mark.parametrize("value", [46, (46, 1), [(46,)], [("46", 1)], [(1j, 1)], [(1, "1")]])
def test_other_values_are_refused(value):
    with pytest.raises(TypeError, match="calibration must be"):
        pc.compress([1], [1], calibration=value)
