"""How the command ends: on a signal, beside another run, and with nowhere to report."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from oracle import assert_exact, compressed, noise
from recording_files import command, wav_header, write_sigmf

import pulsecomp

CHIRP = pulsecomp.lfm(5e6, 20e-6, 10e6)
SWEEP = "--sample-rate 10M --bandwidth 5M --duration 20us"
BARKER = "waveform barker --length 13 --sample-rate 1M"
# More than a pipe holds, so that the command is reading by the time that it is all written.
PULSES = (np.pad(CHIRP, (300, 500)) + 0.1 * noise((160, 1000))).astype(np.complex64)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def start(line, **settings):
    def heed_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    return subprocess.Popen(["pulsecomp", *line.split()], preexec_fn=heed_signals, **settings)


def interrupt(line, content, number=signal.SIGINT):
    """Signals a command whose pipe stays open."""
    with start(line, stdin=subprocess.PIPE) as process:
        process.stdin.write(content)
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait(60) == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_pipe_and_keeps_all_that_arrived(number):
    interrupt(f"compress - --format cf32 {SWEEP} -o y.sigmf-meta", PULSES.tobytes(), number)
    assert_exact(pulsecomp.read("y.sigmf-meta").samples, compressed(PULSES.ravel(), CHIRP))


def test_the_programs_on_both_sides_may_die_of_the_same_signal():
    reader, log = os.pipe()
    os.close(reader)
    with start(
        f"compress - --format cf32 {SWEEP} --pri 100us -o y.npy", stdin=subprocess.PIPE, stderr=log
    ) as process:
        os.close(log)
        process.stdin.write(PULSES.tobytes() + bytes(13))
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()
    assert_exact(np.load("y.npy"), compressed(PULSES, CHIRP))


def test_detect_and_calibrate_keep_their_results():
    content = wav_header(0, bits=32, coding=3, rate=10**7) + PULSES.tobytes()
    interrupt(f"detect - {SWEEP} --pri 100us --pulses 16 -o found.jsonl", content)
    rows = map(json.loads, Path("found.jsonl").read_text().splitlines())
    assert {row["interval"] for row in rows if abs(row["range_bin"] - 300) < 1} == set(range(10))
    interrupt(f"calibrate - {SWEEP} --pri 100us -o radio.json", content)
    assert pulsecomp.read_calibration("radio.json").channels[0][0] == pytest.approx(300, abs=0.05)


@pytest.mark.parametrize(
    "subcommand", ["compress", "compress --pri 100us", "detect --pri 100us", "calibrate"]
)
@pytest.mark.parametrize("content", [b"", wav_header(0, rate=10**7)], ids=["nothing", "header"])
def test_an_empty_pipe_is_a_failure_that_keeps_the_old_result(subcommand, content):
    Path("result").write_text("good")
    line = f"{subcommand} - --format ci16_le {SWEEP} --force -o result"
    if content:
        line = line.replace("ci16_le", "wav")
    assert command(*line.split(), input=content).returncode == 1
    assert Path("result").read_text() == "good"


def test_a_source_that_never_pauses_is_ended_too():
    line = "compress /dev/zero --format ci8 --reference r.npy -o - --threads 1"
    np.save("r.npy", CHIRP)
    with start(line, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(8) == bytes(8)
        process.terminate()
        process.stdout.read()
    assert process.returncode == 0


def test_an_interrupted_file_is_no_finished_job():
    with open("a.cs8", "wb") as file:
        file.truncate(1 << 34)
    with start(f"compress a.cs8 {SWEEP} --gate 0:10 -o y.npy") as process:
        while not has_begun_reading(process.pid):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    assert [name for name in os.listdir() if not name.endswith(".partial")] == ["a.cs8"]


def has_begun_reading(pid):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if link.readlink().name == "a.cs8":
                return Path(f"/proc/{pid}/fdinfo/{link.name}").read_text().split()[1] != "0"
    return False


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_force_keeps_the_permissions(mode):
    names = ["a.sigmf-meta", "a.sigmf-data", "b.npy"]
    for name in names:
        Path(name).touch()
        Path(name).chmod(mode)
    assert command(*f"{BARKER} -o a.sigmf-meta --filter b.npy --force".split()).returncode == 0
    assert [Path(name).stat().st_mode & 0o777 for name in names] == [mode] * 3
    assert len(pulsecomp.read("a").samples) == 13


@pytest.mark.parametrize("force", ["", "--force"])
def test_runs_at_once_leave_one_whole_pair(force):
    for turn in range(4):
        line = f"compress - --format cf32 {SWEEP} -o {turn}.sigmf-meta --checksum -q {force}"
        runs = [start(line, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(4)]
        for number, process in enumerate(runs):
            process.stdin.write(PULSES[: 140 + number].tobytes())
            process.stdin.flush()
        for process in runs:
            process.stdin.close()
        winners = [140 + number for number, process in enumerate(runs) if process.wait() == 0]
        assert len(winners) == (4 if force else 1)
        assert len(pulsecomp.read(f"{turn}.sigmf-meta").samples) / 1000 in winners
    assert len(os.listdir()) == 8


@pytest.mark.parametrize("redirection", ["> /dev/full", ">&-"])
@pytest.mark.parametrize(
    "line",
    [
        "--version",
        f"{BARKER} --json",
        f"calibrate a {SWEEP} --pri 100us",
        f"detect a {SWEEP} --pri 100us --pulses 16",
        f"compress a {SWEEP} -o -",
    ],
)
def test_a_report_that_cannot_be_written_is_a_failure(line, redirection):
    write_sigmf("a", PULSES[:16], sample_rate=1e7)
    done = subprocess.run(f"pulsecomp {line} {redirection}", shell=True, capture_output=True)
    assert done.returncode == 1 and b"cannot write standard output" in done.stderr


def test_messages_never_land_in_the_output():
    write_sigmf("a", PULSES.tobytes()[:-1], sample_rate=1e7)
    subprocess.run(
        f"pulsecomp compress a {SWEEP} -o y.cf32 -q <&- >&- 2>&-", shell=True, check=True
    )
    assert_exact(np.fromfile("y.cf32", np.complex64), compressed(PULSES.ravel()[:-1], CHIRP))
