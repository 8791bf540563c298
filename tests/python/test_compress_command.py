"""pulsecomp compress."""

import json
import os
import pty
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import BOUND, as_amplitude, assert_exact, compressed, correlate, error, noise, stored
from recording_files import command, open_with_sigmf, write_sigmf

import pulsecomp

REFERENCE = noise(50, 1)
OUT = "out.sigmf-meta"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("ref.npy", REFERENCE)


def compress(path, *options, out=OUT, **settings):
    options = [str(option) for option in options]
    if not {"--reference", "--bandwidth"} & set(options):
        options += ["--reference", "ref.npy"]
    return command("compress", path, "-o", out, *options, **settings)


def result(path, *options):
    done = compress(path, "--force", *options)
    assert done.returncode == 0, done.stderr
    return pulsecomp.read(OUT).samples


def metadata():
    return json.loads(Path(OUT).read_bytes())


def assert_refused(done, message):
    assert done.returncode in (1, 2)
    assert done.stderr.startswith("pulsecomp: ") and done.stderr.count("\n") == 1
    assert message in done.stderr


@pytest.mark.parametrize("samples", [1, 49, 2**18 + 49, 2**19 + 49, 2**19 + 777])
def test_a_stream_is_whole_across_pieces(device, samples):
    x = noise(samples)
    done = compress("-", "--format", "cf32", "--device", device, out="-", input=x.tobytes())
    y = np.frombuffer(done.stdout, np.complex64)
    assert (done.returncode, len(y)) == (0, samples)
    assert error(y, compressed(x, REFERENCE)) <= BOUND


@pytest.mark.parametrize("input_format", ["cf32", "ci16", "ci8", "cu8", "rf32", "ri16"])
def test_pulses_of_each_format_in_several_channels(device, input_format):
    raw, x = stored(input_format, (7, 100, 3))
    path = write_sigmf("a", raw, input_format, num_channels=3)
    y = result(path, "--samples-per-pulse", 100, "--device", device)
    assert error(y, compressed(x.transpose(2, 0, 1), REFERENCE).reshape(3, -1)) <= BOUND


@pytest.mark.parametrize("output", ["complex", "magnitude", "power", "db"])
def test_gate_presum_and_form_over_many_pieces(output):
    x = noise((301, 1000, 4))
    np.save("bank.npy", bank := noise((2, 30), 2))
    path = write_sigmf("a", x, num_channels=4)
    options = "--samples-per-pulse 1k --gate 10:200 --presum 3 --reference bank.npy --output"
    done = compress(path, *options.split(), output)
    assert "last 1 pulses make no sum of 3" in done.stderr
    summed = x[:300].astype(complex).reshape(100, 3, 1000, 4).mean(axis=1).transpose(2, 0, 1)
    right = compressed(summed, bank)[..., 10:200].transpose(0, 2, 1, 3).reshape(8, -1)
    y = as_amplitude(pulsecomp.read(OUT).samples, output)
    assert error(y, right if output == "complex" else abs(right)) <= BOUND


def test_a_gated_stream_with_a_designed_filter():
    x = noise((200_000, 16))
    fields = {"pulsecomp:filter": {"lead": 20}}
    taps = write_sigmf("filter", REFERENCE, **fields)
    path = write_sigmf("a", x, num_channels=16)
    y = result(path, "--reference", taps, "--normalize", "none", "--gate", "70000:140000")
    assert error(y[::15], correlate(x.T[::15], REFERENCE, 20)[:, 70000:140000]) <= BOUND


def test_a_cycle_and_the_ranges_survive_an_overflow():
    codes = noise((3, 20), 3)
    x = np.zeros((12, 100), np.complex64)
    x[:, 40:60] = np.tile(codes, (4, 1))
    captures = [{"sample_start": 0}, {"sample_start": 270, "global_index": 400}]
    marks = [{"sample_start": 310, "sample_count": 20}]
    path = write_sigmf("a", np.delete(x.ravel(), np.s_[270:400]), "cf32_le", captures, marks)
    cycle = write_sigmf("codes", codes, **{"pulsecomp:filter": {"cycle": 3}})
    y = result(path, "--reference", cycle, "--samples-per-pulse", 100).reshape(12, 100)
    assert_exact(y[:, 40], np.arange(12) != 3)
    assert metadata()["annotations"][0]["core:sample_start"] == 440


@pytest.mark.parametrize("pulses", [1, 200])
def test_an_array_of_several_channels_reads_back_as_it_was_written(pulses):
    x = noise((3, pulses, 1000))
    path = write_sigmf("a", x.reshape(3, -1).T, num_channels=3)
    options = ["--samples-per-pulse", 1000] if pulses > 1 else []
    assert compress(path, *options, out="b.npy").returncode == 0
    assert_exact(np.load("b.npy"), compressed(x, REFERENCE))
    assert_array_equal(pulsecomp.read("b.npy").samples, np.load("b.npy"))
    assert not [name for name in os.listdir() if "partial" in name]


def test_calibration_is_applied_and_checked():
    x = np.zeros(200, np.complex64)
    x[30:80] = 2j * REFERENCE
    with open("delay.json", "w") as file:
        json.dump({"B210": [{"delay": 7, "master_clock_rate": 32e6, "samp_rate": 1e6}]}, file)
    assert abs(result(write_sigmf("a", x), "--calibration", "delay.json")).argmax() == 23
    other = write_sigmf("b", x, sample_rate=2e6)
    done = compress(other, "--calibration", "delay.json", out="b.npy")
    assert done.returncode == 1 and "delay.json" in done.stderr


@pytest.mark.parametrize(
    ("bandwidth", "duration"), [("-500e3", "20e-6"), ("-500k", "20us"), ("-0.5 MHz", "0.02ms")]
)
def test_numbers_with_units(bandwidth, duration):
    x = noise(100)
    y = result(write_sigmf("a", x), "--bandwidth", bandwidth, "--duration", duration)
    assert error(y, compressed(x, pulsecomp.lfm(-5e5, 20e-6, 1e6))) <= BOUND
    fields = metadata()["global"]
    assert (fields["pulsecomp:bandwidth"], fields["pulsecomp:duration"]) == (-5e5, 20e-6)


def test_output_is_valid_sigmf_that_keeps_the_sources_metadata():
    captures = [{"sample_start": 0, "header_bytes": 8, "frequency": 3e9, "datetime": 12345}]
    marks = [{"sample_start": 230, "sample_count": 10, "label": "b"}, {"sample_start": 0}]
    kept = {"author": "Å", "antenna:gain": 3, "version": "0.0.1", "sha512": True}
    path = write_sigmf("a", noise(401), "cf32_le", captures, marks, **kept)
    options = "--samples-per-pulse 200 --gate 20:120 --start-delay 5us --wave-speed 1.5km/s"
    y = result(path, *options.split(), "--window", "hann", "--checksum")

    theirs = open_with_sigmf(OUT)
    assert_array_equal(theirs.read_samples(), y)
    assert theirs.get_annotations()[1] == {
        "core:sample_start": 110,
        "core:sample_count": 10,
        "core:label": "b",
    }
    assert theirs.get_captures()[0]["core:frequency"] == 3e9
    assert theirs.get_captures()[0]["pulsecomp:invalid"] == {"core:datetime": 12345}
    right = {
        "core:author": "Å",
        "antenna:gain": 3,
        "core:datatype": "cf32_le",
        "pulsecomp:samples_per_pulse": 100,
        "pulsecomp:window": "hann",
        "pulsecomp:waveform_file": "ref.npy",
        "pulsecomp:t0": pytest.approx(25e-6),
        "pulsecomp:range_start": pytest.approx(750 * 25e-6),
        "pulsecomp:range_step": 750e-6,
    }
    assert {key: metadata()["global"][key] for key in right} == right
    assert "core:sha512" in metadata()["global"]


def test_other_output_formats_hold_the_same_values():
    path = write_sigmf("a", noise(300))
    y = result(path, "--samples-per-pulse", 100)
    for out in ("b.npy", "b.wav", "b.csv", "b.cf32"):
        assert compress(path, "--samples-per-pulse", 100, out=out).returncode == 0
        assert_array_equal(pulsecomp.read(out).samples.ravel(), y)
    assert_array_equal(np.load("b.npy"), y.reshape(3, 100))
    for out in ("b.cs16", "b.png", "b.sigmf"):
        assert_refused(compress(path, out=out), out)


def test_a_cut_off_recording_gives_what_is_whole():
    x = noise(400)
    path = write_sigmf("a", x, sha512=True)
    os.truncate("a.sigmf-data", 8 * 350 + 3)
    assert_refused(compress(path, "--samples-per-pulse", 100), "checksum")
    assert sorted(os.listdir()) == ["a.sigmf-data", "a.sigmf-meta", "ref.npy"]
    done = compress(path, "--samples-per-pulse", 100, "--no-verify")
    assert "3 bytes were left" in done.stderr and "50 samples were left" in done.stderr
    assert_exact(pulsecomp.read(OUT).samples, compressed(x.reshape(4, 100), REFERENCE)[:3].ravel())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--reference nothing.csv", "nothing.csv"),
        ("--reference slow", "sample rate is 1000 Hz"),
        ("--reference zeros.npy", "zeros.npy"),
        ("--bandwidth 1k", "--duration"),
        ("--bandwidth 20mhz --duration 1ms", "20mhz"),
        ("--bandwidth 1k --duration 10MHz", "10MHz"),
        ("--samples-per-pulse 0", "--samples-per-pulse"),
        ("--samples-per-pulse 2.5", "2.5"),
        ("--samples-per-pulse 1k", "100 samples"),
        ("--samples-per-pulse 10 --gate 5:11", "gate"),
        ("--gate 5:101", "gate"),
        ("--gate 9:3", "gate"),
        ("--presum 2", "--samples-per-pulse"),
        ("--window round", "round"),
        ("--output loud", "loud"),
        ("--format cf33", "cf33"),
        ("--plot a.bmp", "a.bmp"),
        ("--windw hann", "--windw"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(options, message):
    write_sigmf("slow", REFERENCE, sample_rate=1000)
    np.save("zeros.npy", np.zeros(3))
    path = write_sigmf("a", noise(100))
    before = sorted(os.listdir())
    assert_refused(compress(path, *options.split()), message)
    assert sorted(os.listdir()) == before


def test_nothing_is_replaced_without_force_and_inputs_never():
    path = write_sigmf("a", noise(100))
    result(path)
    os.link("a.sigmf-data", "hard.cf32")
    os.symlink("a.sigmf-data", "soft.sigmf-data")
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    assert_refused(compress(path, "--window", "hann"), "--force")
    for out in ("./a.sigmf-meta", "a.sigmf-data", "hard.cf32", "soft.sigmf-meta", "ref.npy"):
        assert_refused(compress(path, "--force", out=out), "is an input")
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before


def test_a_full_disk_leaves_the_old_output():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    result(write_sigmf("a", noise(100)))
    path = write_sigmf("a", noise(100_000))
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    assert_refused(compress(path, "--force", preexec_fn=limit_file_size), "out.sigmf-data")
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before


def test_a_killed_run_shows_progress_and_leaves_no_output():
    terminal, line = pty.openpty()
    arguments = f"pulsecomp compress - -o {OUT} --format cu8 --reference ref.npy".split()
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=line) as process:
        os.close(line)
        process.stdin.write(bytes(4 << 20))
        assert b"MS/s" in os.read(terminal, 1000)
        process.kill()
        process.wait()
    os.close(terminal)
    assert process.returncode == -signal.SIGKILL
    assert [name for name in os.listdir() if not name.endswith(".partial")] == ["ref.npy"]


def test_memory_does_not_grow_with_the_recording():
    def peak_kib(size):
        with open("a.cs8", "wb") as file:
            file.truncate(size)
        arguments = "compress a.cs8 -o /dev/null --reference ref.npy --device cpu --threads 2 -q"
        with subprocess.Popen(["pulsecomp", *arguments.split()]) as process:
            highest = 0
            while process.poll() is None:
                status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
                highest = max(highest, int(status.split()[0]) if status else 0)
        assert process.returncode == 0
        return highest

    assert 0 < peak_kib(100 << 20) < peak_kib(20 << 20) + (32 << 10)


@pytest.mark.parametrize("options", [[], ["--samples-per-pulse", 5000, "--output", "db"]])
def test_the_plot_marks_the_echo_and_keeps_text_as_text(options):
    x = np.zeros(3_000_000, np.complex64)
    x[2_601_000:2_601_050] = REFERENCE
    write_sigmf(r"$\a_$ <b>", x)
    result(r"$\a_$ <b>", "--plot", "a.svg", "--wave-speed", 2000, *options)
    picture = Path("a.svg").read_text()
    assert r"$\a_$ &lt;b&gt;" in picture
    assert f">{1 if options else 2601} m, " in picture


def test_real_radar(recordings, device):
    folder = recordings / "usrp-radar"
    options = ["--samples-per-pulse", 2016, "--normalize", "none", "--device", device]
    y = abs(result(folder / "echoes", "--reference", folder / "replica", *options)).reshape(34, -1)
    assert sorted(y.argmax(axis=1)) == [159] * 33 + [160]
    assert y[27, 159] == pytest.approx(188.45, abs=0.005)
    assert 10 + y[27, 169:].argmax() == 17


@pytest.mark.parametrize("name", ["echoes", "echoes_4ch"])
def test_real_sonar(recordings, device, name):
    folder = recordings / "ek80-sonar"
    options = ["--gate", "589:2356", "--wave-speed", 1485.4, "--device", device]
    y = result(folder / name, "--reference", folder / "replica", *options)
    y = abs(np.atleast_2d(y).mean(axis=0))
    sphere, fields = y[: 1851 - 589].argmax(), metadata()["global"]
    assert (589 + sphere, 589 + y.argmax()) == (975, 2129)
    assert y[sphere] == pytest.approx(0.00989331, rel=1e-5)
    metres = fields["pulsecomp:range_start"] + sphere * fields["pulsecomp:range_step"]
    assert metres == pytest.approx(5.793, abs=5e-4)


def test_real_satellite(recordings, device):
    sweep = ["--bandwidth", "59.40895M", "--duration", "44.17243us", "--device", device]
    y = result(recordings / "sentinel1/echoes", *sweep)
    assert abs(y).argmax() == 30
    half = len(y) // 2
    spectrum = np.fft.fft(y)
    fine = abs(np.fft.ifft(np.insert(spectrum, half, np.zeros(99 * len(y)))))[:6000]
    assert fine.argmax() / 100 == pytest.approx(29.56, abs=0.02)
    assert np.sum(fine > fine.max() / np.sqrt(2)) / 100 == pytest.approx(1.00, abs=0.02)
    sidelobes = np.delete(fine, np.s_[fine.argmax() - 115 : fine.argmax() + 115])
    assert 20 * np.log10(sidelobes.max() / fine.max()) == pytest.approx(-13.1, abs=0.1)


def test_output_from_public_sigmf_is_valid(recordings):
    paths = sorted((recordings / "public-sigmf").rglob("*.sigmf-data"))
    assert paths
    for path in paths:
        y = result(path)
        assert_array_equal(open_with_sigmf(OUT).read_samples(), y.T)
