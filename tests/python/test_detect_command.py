"""pulsecomp detect."""

import csv
import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
from detection_oracle import chirp_echoes
from oracle import noise
from recording_files import command, write_sigmf

import pulsecomp

C = 299792458.0
SWEEP = ("--bandwidth", "800kHz", "--duration", "40us", "--window", "hamming")
CHIRP = pulsecomp.lfm(0.8, 40, 1)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scene(pulses):
    return noise((pulses, 250)) + chirp_echoes((pulses, 250), 40, 0.8, [(100, 0.25, 1.5)])


def detect(path, *options, **settings):
    done = command("detect", path, *SWEEP, "--pulses", 16, *options, **settings)
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout.decode()))), done.stderr


def column(rows, name):
    return [float(row[name]) for row in rows]


def test_csv_has_physical_units(device):
    path = write_sigmf("in", scene(35), captures=[{"sample_start": 0, "frequency": C / 0.1}])
    rows, messages = detect(path, "--pri", "250us", "--start-delay", "10us", "--device", device)
    assert column(rows, "time") == pytest.approx([7.5 * 250e-6, 23.5 * 250e-6])
    assert column(rows, "range") == pytest.approx([C / 2 * 110e-6] * 2, abs=20)
    assert column(rows, "doppler") == pytest.approx([1000] * 2, abs=25)
    assert column(rows, "velocity") == pytest.approx([50] * 2, abs=1.25)
    assert "pulses in no interval, for a gap, a retune or the end: 3" in messages
    assert f"2 detections in 2 intervals on {device}" in messages


@pytest.mark.parametrize("apart", [False, True])
def test_json_lines_match_the_array_interface(apart):
    x = np.stack([scene(40), noise((40, 250), 1)])
    path = write_sigmf("in", np.moveaxis(x, 0, -1), num_channels=2)
    detect(
        *(path, "-o", "out.JSONL", "--samples-per-pulse", 250, "--pri", "1ms", "--overlap", 4),
        *("--mti", "two_pulse", "--cfar", "go", "--guard", "1,3", "--train", 3, "--pfa", 1e-3),
        *("--gate", "20:240", "--doppler-window", "hamming", *["--separate-channels"] * apart),
    )
    rows = [json.loads(line) for line in Path("out.JSONL").read_text().splitlines()]
    options = {"overlap": 4, "mti": "two_pulse", "cfar": "go", "guard": (1, 3), "train": 3}
    options.update(pfa=1e-3, gate=(20, 240), doppler_window="hamming", window="hamming")
    chain = pulsecomp.PulseDoppler(
        CHIRP, 250, 16, 1e6, 1e-3, channels=2, sum_channels=not apart, **options
    )
    targets = chain(x).targets
    for name in ("range", "doppler", "snr_db", "interval", "channel"):
        assert column(rows, name) == pytest.approx(targets[name], abs=0.01)
    assert {(row["version"], row["velocity"]) for row in rows} == {(1, None)}


def test_a_long_pipe_is_searched_to_its_end():
    raw = np.tile((scene(16) * 2000).view(np.float32).astype("<i2"), (2200, 1))
    options = "--format", "ci16_le", "--sample-rate", "1M", "--pri", "250us", "--overlap", 4
    rows, _ = detect("-", *options, input=raw.tobytes())
    assert column(rows, "interval") == list(range((len(raw) - 4) // 12))
    assert column(rows, "range_bin") == pytest.approx([100] * len(rows), abs=0.2)


def test_gaps_and_retunes():
    """100 samples go missing in pulse 20, then pulses 40-49, and at pulse 70 the radio retunes."""
    x = scene(90).ravel()
    starts = [(0, 0, 1e9), (5_010, 5_110, 1e9), (9_900, 12_500, 1e9), (14_900, 17_500, 2e9)]
    captures = [
        {"sample_start": start, "global_index": index, "frequency": frequency}
        for start, index, frequency in starts
    ]
    path = write_sigmf("in", np.r_[x[:5_010], x[5_110:10_000], x[12_500:]], captures=captures)
    rows, messages = detect(path, "--pri", "250us", "--max-detections", 1)
    assert column(rows, "time") == pytest.approx([(n + 7.5) * 250e-6 for n in (0, 16, 50, 70)])
    assert column(rows, "range_bin") == pytest.approx([100] * 4, abs=0.2)
    assert column(rows, "lost_pulses") == [0, 1, 0, 0]
    assert column(rows, "velocity") == pytest.approx([150, 150, 150, 75], rel=0.03)
    assert "pulses that lost samples" in messages


def test_a_nan_is_counted_and_hides_no_target():
    x = scene(32)
    x[20, 110] = np.nan
    rows, messages = detect(write_sigmf("in", x), "--pri", "250us", "--quiet")
    assert column(rows, "lost_pulses") == [0, 1]
    assert "maps that lost NaN" in messages


def test_real_samples_need_a_center():
    ping = pulsecomp.lfm(0.2, 100, 1, center=0.25)
    np.save("in.npy", np.pad(ping.real, (70, 230)) + noise((4, 400)).real / 4)
    line = "detect", "in.npy", "--sample-rate=1k", "--bandwidth=200", "--duration=0.1", "--pulses=4"
    assert "--center" in command(*line).stderr
    (row,) = csv.DictReader(io.StringIO(command(*line, "--center=250").stdout.decode()))
    assert float(row["range_bin"]) == pytest.approx(70, abs=0.3)


def test_the_time_between_receive_windows_is_no_gap():
    captures = [{"sample_start": 250 * n, "global_index": 1000 * (n + (n > 17))} for n in range(34)]
    path = write_sigmf("in", scene(34), captures=captures)
    rows, _ = detect(path, "--samples-per-pulse", 250, "--pri", "1ms")
    assert column(rows, "time") == pytest.approx([7.5e-3, 26.5e-3])
    assert column(rows, "doppler") == pytest.approx([250] * 2, abs=7)


def test_plot():
    pytest.importorskip("matplotlib")
    np.save("in.npy", scene(32))
    detect("in.npy", "--sample-rate", "1M", "--carrier", "1GHz", "--plot", "map.png", "-o", "o.csv")
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")
    assert len(Path("o.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "does not say how long a pulse is"),
        (("--pri", "250us", "--sync", "count", "--epoch", 1), "epoch does not apply"),
        (("--pri", "100us", "--samples-per-pulse", 250), "less than the 250 of a pulse"),
        (("--pri", "250us"), "has 20 pulses, and no run of the 64"),
        (("--pri", "250us", "--cfar", "mean"), "choose from ca, go, so, os"),
        (("--pri", "250us", "--guard", "2,many"), "many"),
        (("--pri", "250us", "--pfa", 2), "pfa is 2"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(options, message):
    path = write_sigmf("in", scene(20))
    done = command("detect", path, *SWEEP, "-o", "out.csv", *options)
    assert done.returncode != 0
    assert message in done.stderr
    assert sorted(os.listdir()) == ["in.sigmf-data", "in.sigmf-meta"]


def test_it_never_replaces_its_input():
    path = write_sigmf("in", scene(64))
    done = command("detect", path, *SWEEP, "--pri", "250us", "--force", "-o", "in.sigmf-data")
    assert done.returncode != 0
    assert Path("in.sigmf-data").read_bytes() == scene(64).tobytes()


def test_a_tsv_file_has_tabs():
    detect(write_sigmf("in", scene(16)), "--pri", "250us", "-o", "out.TSV")
    (row,) = csv.DictReader(Path("out.TSV").read_text().splitlines(), delimiter="\t")
    assert float(row["range_bin"]) == pytest.approx(100, abs=0.2)


def test_one_pulse_left_gives_a_range_and_no_velocity():
    path = write_sigmf("in", scene(2), captures=[{"sample_start": 0, "frequency": 1e9}])
    done = command("detect", path, *SWEEP, "--pri", "250us", "--pulses", 1, "--json")
    row = json.loads(done.stdout.splitlines()[0])
    assert (round(row["range_bin"]), row["doppler"], row["velocity"]) == (100, None, None)
