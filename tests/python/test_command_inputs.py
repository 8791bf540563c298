"""Sweeps off 0 Hz, samples that are not finite, and options that would have no effect."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.io.wavfile
from loopback import loopback
from numpy.testing import assert_allclose, assert_array_equal
from oracle import noise
from recording_files import chunk, command, open_with_sigmf, wav_header, write_sigmf

import pulsecomp

PING = pulsecomp.lfm(8e3, 10e-3, 48e3, center=12e3)
SWEEP = "--bandwidth 8k --duration 10ms"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, status=0):
    done = command(*line.split())
    assert done.returncode == status, done.stderr
    return done


def echo(delay, pulse=PING.real):
    return np.pad(pulse, (delay, 2400 - len(pulse) - delay))


@pytest.mark.parametrize("name", ["rx.wav", "rx.csv", "rx.npy"])
@pytest.mark.parametrize("subcommand", ["compress -o y.npy", "calibrate"])
def test_real_samples_need_a_center(name, subcommand):
    scipy.io.wavfile.write("rx.wav", 48000, echo(700))
    np.savetxt("rx.csv", echo(700))
    np.save("rx.npy", echo(700))
    line = f"{subcommand} {name} --sample-rate 48k {SWEEP}"
    assert "--center" in run(line, 1).stderr
    report = run(f"{line} --center 12k").stdout.split()
    delay = float(report[-6]) if report else abs(np.load("y.npy")).argmax()
    assert delay == pytest.approx(700, abs=0.05)


@pytest.mark.parametrize("kind", ["lfm", "nlfm"])
def test_a_sweep_from_a_file_needs_its_center_too(kind):
    make = f"waveform {kind} {SWEEP} --sample-rate 48k --force -o"
    run(f"{make} centred.npy")
    run(f"{make} ping.npy --center 12k")
    np.save("real.npy", ping := np.load("ping.npy").real)
    np.save("rx.npy", echo(700, ping))
    assert "--center" in run("compress rx.npy --reference centred.npy -o y.npy", 1).stderr
    for name, peak in [("ping.npy", 0.5), ("real.npy", 1)]:
        run(f"compress rx.npy --reference {name} -o y.npy --force")
        assert np.load("y.npy")[700] == pytest.approx(peak, abs=0.01)


def test_the_center_is_recorded_for_readers_of_version_1():
    write_sigmf("a", echo(700, PING.conj()), sample_rate=48e3)
    run("compress a --bandwidth -8k --duration 10ms --center -12k -o y.sigmf-meta")
    y = open_with_sigmf("y.sigmf-meta")
    assert y.read_samples()[700] == pytest.approx(1, abs=1e-5)
    assert y.get_global_field("pulsecomp:center") == -12e3
    assert y.get_global_field("core:extensions")[0]["version"].startswith("1.")


def test_detect_takes_a_center():
    x = np.outer(1j ** np.arange(16), echo(700, PING)) + noise((16, 2400))
    write_sigmf("a", x.astype(np.complex64), sample_rate=48e3)
    line = f"detect a {SWEEP} --center 12k --pri 50ms --pulses 16 --max-detections 1 --json"
    assert json.loads(run(line).stdout)["range_bin"] == pytest.approx(700, abs=0.5)


@pytest.mark.parametrize("right", [700, 699, 900])
def test_a_sound_cards_two_tracks_do_not_pass_for_i_and_q(right):
    tracks = np.c_[echo(700), echo(right)]
    scipy.io.wavfile.write("rx.wav", 48000, tracks)
    sweep = f"rx.wav {SWEEP} --center 12k"
    for line in (f"compress {sweep} -o y.npy", f"detect {sweep} --pri 50ms", f"calibrate {sweep}"):
        assert re.search("sound card.*--channels 2.*--channels 1", run(line, 1).stderr)
    assert re.search("--channels 2.*--center", run(f"compress rx.wav {SWEEP} -o y.npy", 1).stderr)
    assert pulsecomp.read("rx.wav").samples.dtype == np.complex64
    assert not run(f"compress {sweep} --channels 2 -o y.npy -q").stderr
    assert abs(np.load("y.npy")).argmax(-1).ravel().tolist() == [700, right]


@pytest.mark.parametrize("rate", ["", "--sample-rate 48k"])
def test_nor_do_two_columns_of_an_array(rate):
    np.save("rx.npy", np.c_[echo(700), echo(699)])
    np.save("ping.npy", PING.real)
    line = f"compress rx.npy --reference ping.npy {rate} -o y.npy"
    assert "--channels 2" in run(line, 1).stderr
    run(f"{line} --channels 2")
    assert np.load("y.npy").real.argmax(-1).ravel().tolist() == [700, 699]


@pytest.mark.parametrize(
    ("rate", "chunks", "option"),
    [
        (48000, b"", "--channels 1"),
        (48000, b"", ""),
        (48000, chunk(b"auxi", bytes(164)), ""),
        (500_000, b"", ""),
    ],
    ids=["asked", "found", "auxi", "fast"],
)
def test_a_radios_two_tracks_are_i_and_q(rate, chunks, option):
    x = echo(700, sweep := pulsecomp.lfm(8e3, 10e-3, 48e3))
    for name, samples, extra in [("rx.wav", x, chunks), ("tx.wav", sweep, b"")]:
        header = wav_header(samples.nbytes, extra, bits=32, coding=3, rate=rate)
        Path(name).write_bytes(header + samples.tobytes())
    assert not run(f"compress rx.wav --reference tx.wav {option} -o y.npy -q").stderr
    assert np.load("y.npy")[700] == pytest.approx(1, abs=1e-5)
    run("waveform file --reference tx.wav")


def test_an_array_is_not_cut_into_other_pulses():
    np.save("x.npy", x := np.tile(echo(700, PING), (6, 1)))
    sweep = f"x.npy --sample-rate 48k {SWEEP} --center 12k --samples-per-pulse"
    for line in (f"compress -o y.npy {sweep} 1600", f"calibrate {sweep} 1200 --pri 1"):
        assert "its pulses have 2400 samples" in run(line, 1).stderr
    with pytest.raises(pulsecomp.RecordingError, match="2400 samples.* 4800"):
        pulsecomp.read("x.npy", samples_per_pulse=4800)
    assert_array_equal(pulsecomp.read("x.npy", samples_per_pulse=2400).samples, x)
    np.save("streams.npy", x[:, None])
    assert pulsecomp.read("streams.npy", samples_per_pulse=800).samples.shape == (6, 3, 800)


def test_padding_does_not_make_an_array_the_wrong_way_round():
    np.save("padded.npy", np.pad(pulsecomp.barker(13), (0, 100)))
    np.save("x.npy", np.tile(np.pad(pulsecomp.barker(13), (20, 17)), (200, 1)))
    run("compress x.npy --reference padded.npy -o y.npy")
    assert set(abs(np.load("y.npy")).argmax(1)) == {20}


@pytest.mark.parametrize(
    ("subcommand", "name"),
    [
        ("detect", "t.npy"),
        ("detect", "t.sigmf-meta"),
        ("detect --json", "t.cf32"),
        ("compress", "o.json"),
        ("compress", "o.PKL"),
        ("calibrate", "c.csv"),
    ],
)
def test_an_outputs_name_does_not_belie_its_content(subcommand, name):
    np.save("x.npy", echo(700, PING) + 0.01 * noise((64, 2400)))
    line = f"{subcommand} x.npy --sample-rate 48k {SWEEP} --center 12k -o"
    assert f"{name} would mislead" in run(f"{line} {name}", 1).stderr
    run(f"{line} result.dat")
    assert sorted(os.listdir()) == ["result.dat", "x.npy"]


@pytest.mark.parametrize("kind", ["lfm", "nlfm"])
@pytest.mark.parametrize("design", ["", "--spectral-window hamming", "--mismatched"])
def test_a_center_moves_a_waveform_and_leaves_its_figures(kind, design):
    line = f"waveform {kind} {SWEEP} --sample-rate 48k {design} --json"
    plain = json.loads(run(f"{line} -o plain.npy").stdout)
    moved = json.loads(run(f"{line} --center 12k -o moved.npy").stdout)
    carrier = np.exp(2j * np.pi * (np.arange(480) - 239.5) / 4)
    assert_allclose(np.load("moved.npy"), np.load("plain.npy") * carrier, atol=1e-6)
    assert moved == pytest.approx(plain, rel=0.06, abs=0.05)
    assert "center" in run(f"{line} --center 21k", 1).stderr


def test_waveform_reads_a_raw_reference():
    pulsecomp.barker(13).tofile("code.bin")
    run("waveform file --reference code.bin --reference-format cf32 --sample-rate 1M -o a.npy")
    assert_array_equal(np.load("a.npy"), pulsecomp.barker(13))


@pytest.mark.parametrize("output", ["complex", "magnitude", "power", "db"])
@pytest.mark.parametrize("pulses", ["", "--samples-per-pulse 1000"])
def test_compress_counts_what_is_not_finite(pulses, output):
    x = noise((600_000, 2))
    x[[5, 2**19 + 3, 2**19 + 4], [0, 1, 1]] = np.nan, np.inf, complex(1, np.nan)
    write_sigmf("a", x, num_channels=2)
    done = run(
        f"compress a --bandwidth 500k --duration 50us {pulses} --output {output} -o y.npy -q"
    )
    spoiled = np.sum(~np.isfinite(np.load("y.npy")))
    assert spoiled > 0
    assert (
        f"3 of its samples are NaN or infinite, which spoiled {spoiled} of 1200000" in done.stderr
    )
    assert ("in 2 of 600 pulses" in done.stderr) == bool(pulses)


def test_calibrate_counts_what_is_not_finite():
    x = np.stack([loopback(46.3, 1, 30, seed=n) for n in range(5)])
    x[1, 7:10], x[3, 0] = np.nan, np.inf
    np.save("a.npy", x)
    done = run("calibrate a.npy --sample-rate 10M --bandwidth 8M --duration 20us")
    assert "4 of the samples read are NaN or infinite, which spoiled 2 pulses" in done.stderr


COMPRESS = "compress a --reference r.npy -o"
BARKER = "waveform barker --length 13 --sample-rate 1M"


@pytest.mark.parametrize(
    ("line", "option"),
    [
        (f"{COMPRESS} y.npy", "--checksum"),
        (f"{COMPRESS} y.npy", "--wave-speed 1500"),
        (f"{COMPRESS} y.npy --samples-per-pulse 10", "--start-delay 1us"),
        (f"{COMPRESS} y.npy", "--sync count"),
        (f"{COMPRESS} y.npy", "--center 1k"),
        (f"{COMPRESS} y.npy", "--analytic"),
        (f"{COMPRESS} y.npy", "--override-rate"),
        (f"{COMPRESS} y.npy --samples-per-pulse 10 --pri 1ms", "--epoch 1"),
        (f"{COMPRESS} y.npy --device cpu", "--method cufft"),
        ("compress r.npy --reference r.npy -o y.sigmf-meta", "--wave-speed 1500"),
        ("compress pulses.npy --sample-rate 1M --reference r.npy -o y.npy", "--epoch 1"),
        ("calibrate radio.json", "--radio B210"),
        ("calibrate radio.json", "--no-verify"),
        (BARKER, "--center 1k"),
        (BARKER, "--no-verify"),
        (f"{BARKER} --phases 0,90", "--pri 1ms"),
        (f"{BARKER} --plot a.svg", "--pri 1ms"),
        (f"{BARKER} -o -", "--filter -"),
        ("bench", "--on-fault cpu"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(line, option):
    write_sigmf("a", noise(100))
    np.save("r.npy", noise(5))
    np.save("pulses.npy", noise((4, 25)))
    pulsecomp.Calibration([(1, 1)]).save("radio.json")
    before = sorted(os.listdir())
    done = command(*line.split(), *option.split())
    assert done.returncode in (1, 2) and option.split()[0].lstrip("-") in done.stderr
    assert sorted(os.listdir()) == before


def test_a_start_delay_moves_the_cut_even_without_a_range_axis():
    x = noise(100)
    write_sigmf("a", x, captures=[{"sample_start": 0, "global_index": 10}])
    Path("one.txt").write_text("1")
    run("compress a --reference one.txt --pri 10us --start-delay 3us -o y.npy")
    assert_allclose(np.load("y.npy"), x[3:93].reshape(9, 10), atol=1e-5)


def test_read_refuses_to_place_pulses_that_it_does_not_cut():
    with pytest.raises(ValueError, match="need samples_per_pulse"):
        pulsecomp.read(write_sigmf("a", noise(10)), epoch=1)


def test_bench_compares_with_the_radios_rate_in_json():
    sizes = "--reference-length 13 --samples-per-pulse 1k --pulses 8"
    (row,) = json.loads(run(f"bench {sizes} --sample-rate 2M --device cpu --json").stdout)
    assert row["block_over_sample_rate"] == pytest.approx(row["block_samples_per_second"] / 2e6)
