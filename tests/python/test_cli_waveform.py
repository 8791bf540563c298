"""`pulsecomp waveform` and `pulsecomp calibrate`."""

import json
import subprocess

import numpy as np
import pytest
from loopback import BANDWIDTH, DURATION, RATE, SWEEP, loopback

import pulsecomp as pc

RAW = f"--format cf32_le --sample-rate {RATE} --bandwidth {BANDWIDTH} --duration {DURATION}"
TB_1000 = "--bandwidth 10MHz --duration 100us"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = subprocess.run(
            ["pulsecomp", *line.split()], capture_output=True, text=True, timeout=120
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.mark.parametrize(
    ("line", "pulse"),
    [
        ("lfm --bandwidth -8M --duration 20us", pc.lfm(-8e6, 20e-6, RATE)),
        ("nlfm --bandwidth 8M --duration 20us", pc.nlfm(8e6, 20e-6, RATE)),
        ("nlfm --bandwidth 8M --duration 20us --shape hann", pc.nlfm(8e6, 20e-6, RATE, "hann")),
        ("barker --length 11 --samples-per-chip 3 --mismatched", pc.barker(11, 3)),
        ("frank --length 16", pc.frank(16)),
        ("p1 --length 16", pc.p1(16)),
        ("p2 --length 16", pc.p2(16)),
        ("p3 --length 16", pc.p3(16)),
        ("p4 --length 16 --window hann", pc.p4(16)),
        ("zadoff-chu --length 63 --root 25", pc.zadoff_chu(63, 25)),
        ("m-sequence --length 31", pc.m_sequence(31)),
        ("golay --length 8", pc.golay(8).taps),
        ("p4 --length 5 --phases 0,90", pc.phase_cycle(pc.p4(5), [0, np.pi / 2]).taps),
    ],
)
def test_waveform_writes_the_pulse_to_transmit(run, line, pulse):
    run(f"waveform {line} --sample-rate 10M -o pulse.sigmf-meta")
    np.testing.assert_array_equal(np.fromfile("pulse.sigmf-data", np.complex64), pulse.ravel())


def test_a_long_phase_cycle_is_stored_as_one_pulse_and_its_phases(run):
    degrees = np.arange(1100) ** 2 % 360
    phases = ",".join(map(str, degrees))
    line = (
        f"waveform p4 --length 1000 --phases {phases} --sample-rate 10M -o pulse.sigmf-meta --json"
    )
    assert json.loads(run(line).stdout)["cycle"] == 1100
    assert np.fromfile("pulse.sigmf-data", np.complex64).size == 1000
    right = np.outer(np.exp(1j * np.radians(degrees)), pc.p4(1000))
    np.testing.assert_allclose(pc.read_reference("pulse.sigmf-meta").taps, right, atol=3e-7)


@pytest.mark.parametrize(
    ("line", "sidelobe", "loss"),
    [
        (f"lfm {TB_1000}", -13.3, 0),
        (f"lfm {TB_1000} --window hamming", -42.5, 1.34),
        (f"lfm {TB_1000} --spectral-window hamming", -42.2, 1.34),
        ("barker --length 13", -22.3, 0),
        ("golay --length 64", -200, 0),
    ],
)
def test_waveform_reports_the_textbook_figures(run, line, sidelobe, loss):
    report = json.loads(run(f"waveform {line} --sample-rate 20M --json").stdout)
    assert report["peak_sidelobe_db"] == pytest.approx(sidelobe, abs=0.3)
    assert report["snr_loss_db"] == pytest.approx(loss, abs=0.02)


def test_waveform_reports_and_plots_in_metres(run, tmp_path):
    line = "lfm --bandwidth 10k --duration 100ms --sample-rate 40k --wave-speed 1500 --plot a.svg"
    assert "0.066" in run(f"waveform {line}").stdout  # 0.886 * 1500 / (2 * 10,000)
    assert "Ambiguity function" in (tmp_path / "a.svg").read_text()


def test_a_written_filter_is_a_reference(run):
    run("waveform barker --length 13 --sample-rate 1M -o code.sigmf-meta")
    run("waveform file --reference code.sigmf-meta --mismatched --filter filter.sigmf-meta")
    np.pad(pc.barker(13), (70, 70)).tofile("in.cf32")
    run("compress in.cf32 --sample-rate 1M --reference filter.sigmf-meta -o out.cf32")
    y = np.fromfile("out.cf32", np.complex64)
    assert y[70] == pytest.approx(1, abs=2e-6)
    assert abs(np.delete(y, 70)).max() < 0.01


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("chirp", 2, "lfm"),
        ("lfm --bandwidth 1k", 2, "--duration is required"),
        ("p4 --length 8 --root 3", 2, "--root does not apply to p4"),
        ("p4 --length 8 --spectral-window hann", 2, "--bandwidth is required"),
        ("p4 --length 8 --window hann --mismatched", 2, "excludes"),
        ("frank --length 8", 1, "square"),
        ("golay --length 8 --phases 0,90", 1, "single pulse"),
        ("file --reference absent.sigmf-meta", 1, "absent"),
        ("p4 --length 8 --filter absent/filter.sigmf-meta", 1, "absent"),
    ],
)
def test_waveform_errors_leave_nothing(run, tmp_path, line, status, message):
    assert message in run(f"waveform {line} --sample-rate 1M -o a.sigmf-meta", status).stderr
    assert list(tmp_path.iterdir()) == []


def test_waveform_writes_neither_file_if_one_is_in_the_way(run, tmp_path):
    (tmp_path / "pulse.cf32").write_text("mine")
    run("waveform p4 --length 8 --sample-rate 1M -o pulse.cf32 --filter filter.sigmf-meta", 1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_calibrate_then_compress(run):
    channels = [(46.3, 0.02j), (165.75, -0.5)]
    trains = [np.concatenate([loopback(*c, 30, seed=n) for n in range(5)]) for c in channels]
    np.stack(trains, axis=1).tofile("loop.cf32")
    options = f"loop.cf32 {RAW} --channels 2 --samples-per-pulse 600"
    table = run(f"calibrate {options} -o radio.json").stdout.splitlines()
    assert [float(cell) for cell in table[1].split()[:4]] == pytest.approx(
        [0, 46.3, -34, 90], abs=0.2
    )
    calibration = pc.read_calibration("radio.json", RATE)
    np.testing.assert_allclose(calibration.channels, channels, rtol=0.01)

    run(f"compress {options} --calibration radio.json -o out.cf32")
    y = np.fromfile("out.cf32", np.complex64).reshape(5, 600, 2)
    np.testing.assert_allclose(y[:, 0], 1, atol=0.02)


def test_calibrate_takes_off_the_cable(run):
    loopback(46.3, 1, 40).tofile("loop.cf32")
    stored = json.loads(run(f"calibrate loop.cf32 {RAW} --path-delay 250ns -o -").stdout)
    assert stored["channels"][0]["delay_samples"] == pytest.approx(43.8, abs=0.01)


def test_calibrate_never_picks_among_pulses_or_replaces_a_file(run, tmp_path):
    np.tile(np.pad(SWEEP, 200), 3).tofile("loop.cf32")
    assert "samples per pulse" in run(f"calibrate loop.cf32 {RAW} -o radio.json", 1).stderr
    assert not (tmp_path / "radio.json").exists()
    run(f"calibrate loop.cf32 {RAW} --samples-per-pulse 600 -o loop.cf32 --force", 1)
    assert (tmp_path / "loop.cf32").stat().st_size == 1800 * 8


def test_calibrate_converts_gr_plasma(run, tmp_path):
    entries = [{"delay": n, "master_clock_rate": n * 1e6, "samp_rate": 1e6} for n in (46, 50)]
    (tmp_path / "delays.JSON").write_text(json.dumps({"B210": entries}))
    assert "2 of its entries" in run("calibrate delays.JSON", 1).stderr
    run("calibrate delays.JSON --radio B210 --master-clock-rate 50M -o radio.json")
    assert pc.read_calibration("radio.json") == pc.Calibration([(50, 1)], 1e6)


def test_calibrate_finds_the_usrp_direct_path(run, recordings):
    folder = recordings / "usrp-radar"
    line = f"{folder}/echoes.sigmf-meta --reference {folder}/replica.sigmf-meta"
    stored = json.loads(run(f"calibrate {line} --samples-per-pulse 2016 -o -").stdout)
    assert round(stored["channels"][0]["delay_samples"]) == 159
