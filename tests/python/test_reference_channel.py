"""`--reference-channel`, in `pulsecomp compress` and `pulsecomp detect`."""

import csv
import io
import json
import re
import wave
from pathlib import Path

import numpy as np
import pytest
from detection_oracle import range_doppler
from oracle import BOUND, correlate, error, noise, stored
from recording_files import command, open_with_sigmf, write_sigmf

import pulsecomp

C = 299792458.0
OUT = "out.sigmf-meta"
CHIRP = pulsecomp.lfm(0.8, 40, 1)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(*channels, **fields):
    """Each channel is `[pulses, samples]`."""
    interleaved = np.stack(channels, axis=-1).astype(np.complex64)
    return write_sigmf("in", interleaved, num_channels=len(channels), **fields)


def compress(path, options):
    """Returns the output as `[channels, pulses, bins]`, its extension fields and the messages."""
    done = command("compress", path, "-f", "-o", OUT, *options.split())
    assert done.returncode == 0, done.stderr
    found = json.loads(Path(OUT).read_bytes())["global"]
    fields = {key.removeprefix("pulsecomp:"): value for key, value in found.items()}
    shape = fields["core:num_channels"], -1, fields["samples_per_pulse"]
    return pulsecomp.read(OUT).samples.reshape(shape), fields, done.stderr


def detect(path, options):
    done = command("detect", path, "--pulses", 16, *options.split())
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader(io.StringIO(done.stdout.decode())))
    return {name: [float(row[name] or "nan") for row in rows] for name in rows[0]}, done.stderr


def matched(x, sent, window=1.0):
    """Each pulse against its own reference, in float64."""
    sent = sent.astype(np.complex128)
    return correlate(x, sent * window / np.sum(window * abs(sent) ** 2, axis=-1, keepdims=True))


def magnetron(pulses, start=0, samples=250):
    """Pulses of random phase, and their noisy echoes from bin 100 at a quarter of the PRF."""
    phases = np.exp(2j * np.pi * np.random.default_rng(3).random((pulses, 1)))
    sent = np.pad(phases * CHIRP, [(0, 0), (start, samples - start - len(CHIRP))])
    echoes = np.roll(sent, 100, axis=1) * 1j ** np.arange(pulses)[:, None]
    return echoes + 0.5 * noise(sent.shape), sent


@pytest.mark.parametrize("input_format", ["cf32", "ci16", "ci8", "cu8", "rf32", "ri16"])
def test_each_format_with_the_reference_in_any_channel(device, input_format):
    raw, values = stored(input_format, (7, 100, 3))
    path, x = write_sigmf("in", raw, input_format, num_channels=3), values.transpose(2, 0, 1)
    for channel, length in [(0, 100), (1, 21), (2, 1)]:
        options = f"--reference-channel {channel} --samples-per-pulse 100 --device {device}"
        y, _, _ = compress(path, options + f" --reference-length {length}" * (length < 100))
        right = matched(np.delete(x, channel, axis=0), x[channel, :, :length])
        assert error(y, right) <= BOUND


def test_gate_presum_window_and_form_over_several_pieces():
    x = noise((3, 1203, 1000))
    options = "--reference-channel 1 --reference-length 50 --pri 1ms --gate 30:500 --presum 3"
    y, _, messages = compress(record(*x), f"{options} --window hamming --output magnitude")
    right = matched(x[::2], x[1, :, :50], np.hamming(50))[..., 30:500]
    assert error(y, abs(right.reshape(2, 401, 3, -1).mean(axis=2))) <= BOUND
    assert "warning" not in messages


def test_a_pipe():
    x = noise((5, 100, 2))
    options = "--format cf32 --channels 2 --reference-channel 0 --samples-per-pulse 100"
    done = command("compress", "-", "-o", "-", *options.split(), input=x.tobytes(), check=True)
    y = np.frombuffer(done.stdout, np.complex64).reshape(5, 100)
    assert error(y, matched(x[..., 1], x[..., 0])) <= BOUND


def test_by_default_the_window_finds_the_pulse_among_the_channels_noise():
    echoes, sent = magnetron(4, start=60)
    np.save("in.npy", np.stack([echoes, sent + 1e-3 * noise(sent.shape, 1)]).astype(np.complex64))
    y, _, _ = compress("in.npy", "--reference-channel 1 --window hamming")
    assert error(y[0], matched(echoes, sent, np.pad(np.hamming(40), (60, 150)))) < 0.01


def test_range_counts_from_the_reference_wherever_the_clock_cuts_the_pulses():
    echoes, sent = magnetron(9, start=20)
    # The recording begins 50 samples into a pulse, and a pulse is not a whole number of samples.
    clock = [{"sample_start": 0, "global_index": 1050}]
    path = record(*(each.ravel()[50:] for each in (sent, echoes)), captures=clock)
    options = "--reference-channel 0 --pri 250us --epoch 0.3us --start-delay 30us --gate 10:200"
    y, fields, _ = compress(path, options)
    peaks = abs(y[0]).argmax(axis=1)
    ranges = fields["range_start"] + peaks * fields["range_step"]
    assert ranges == pytest.approx([C / 2 * 130e-6] * len(peaks))
    assert abs(y[0, :, 90]) == pytest.approx(1, abs=0.3)
    assert (fields["waveform"], fields["reference_channel"]) == ("live", 0)
    assert (fields["waveform_length"], fields["lost_pulses"]) == (250, 0)
    open_with_sigmf(OUT)


@pytest.mark.parametrize("normalize", ["peak", "noise", "none"])
def test_a_calibration_of_every_channel_corrects_the_reference_too(normalize):
    true = np.pad(noise((3, 4, 60)), [(0, 0), (0, 0), (20, 48)])
    responses = [(5, 2j), (2, 0.5 - 0.1j), (-3, -1.5)]
    options = f"--reference-channel 1 --samples-per-pulse 128 --normalize {normalize}"
    right, _, _ = compress(record(*true), options)
    pulsecomp.Calibration(responses).save("radio.json")
    seen = [gain * np.roll(x, delay, -1) for x, (delay, gain) in zip(true, responses, strict=True)]
    y, _, _ = compress(record(*seen), f"{options} --calibration radio.json")
    assert error(y, right) <= 2 * BOUND


def test_a_calibration_of_the_echo_channels_applies_as_it_is():
    x = np.pad(noise((3, 4, 60)), [(0, 0), (0, 0), (0, 68)])
    pulsecomp.Calibration([(3, 2j), (0, 4)]).save("radio.json")
    path = record(x[0], 2j * np.roll(x[1], 3, -1), 4 * x[2])
    y, _, _ = compress(path, "--reference-channel 0 --pri 128us --calibration radio.json")
    assert error(y, matched(x[1:], x[0])) <= BOUND


def test_lost_references_are_zeros_and_are_counted_once(device):
    x = noise((3, 8, 100))
    right = matched(x[:2], x[2])
    x[2, 1], x[2, 4, 7], x[2, 5, 0], right[:, [1, 4, 5]] = 0, np.nan, np.inf, 0
    options = f"--reference-channel 2 --pri 100us --presum 2 --device {device}"
    y, fields, messages = compress(record(*x), options)
    assert error(y, right.reshape(2, 4, 2, 100).mean(axis=2)) <= BOUND
    assert fields["lost_pulses"] == 3 and "all zero or not finite in 3 of 8 pulses" in messages
    assert messages.count("warning") == 1


def test_a_length_that_misses_the_pulse_is_told():
    echoes, sent = magnetron(4, start=60)
    path = record(echoes, sent + 1e-3 * noise(sent.shape, 1))
    for length, told in [(40, True), (100, False)]:
        *_, messages = compress(
            path, f"--reference-channel 1 --pri 250us --reference-length {length}"
        )
        assert ("raise --reference-length" in messages) == told


@pytest.mark.parametrize("late", [170, 230], ids=["whole", "across the cut"])
def test_a_late_transmission_is_told_with_the_epoch_that_mends_it(late):
    echoes, sent = (np.roll(each, late) for each in magnetron(9))
    path, options = record(echoes, sent), "--reference-channel 1 --pri 250us"
    *_, messages = compress(path, options)
    assert f"{late} samples into a pulse, so echoes are cut off from bin {250 - late}" in messages
    epoch = re.search(r"add (\S+) to --epoch", messages)[1]
    y, _, messages = compress(path, f"{options} --epoch {epoch}")
    assert abs(y[0]).argmax(axis=1).tolist() == [100] * 8
    assert "--epoch" not in messages and "--sync count" not in messages


def test_a_misfire_is_told_with_the_scale_that_mends_it():
    echoes, sent = magnetron(16)
    echoes[5], sent[5] = 0.5 * noise(250, 1), 0.004 * noise(250, 2) / 2**0.5
    path, options = record(echoes, sent), "--reference-channel 1 --pri 250us"
    *_, messages = compress(path, options)
    assert re.search("(39|40) dB below its mean.*pass --normalize noise", messages)
    *_, messages = compress(path, f"{options} --normalize noise")
    assert "below its mean" not in messages


def test_detect_loses_a_misfire():
    echoes, sent = magnetron(16)
    echoes[5], sent[5] = 0.5 * noise(250, 1), 0.004 * noise(250, 2) / 2**0.5
    found, messages = detect(record(echoes, sent), "--reference-channel 1 --pri 250us --pfa 1e-8")
    assert found["range_bin"] == pytest.approx([100], abs=0.5) and found["lost_pulses"] == [1]
    assert "lost pulses to a misfire" in messages and "--normalize" not in messages


def test_detect_tells_of_a_loopback_that_holds_only_noise():
    path = record(magnetron(16)[0], 0.004 * noise((16, 250), 2))
    done = command("detect", path, "--pulses", 16, "--reference-channel", 1, "--pri", "250us")
    assert done.returncode == 0 and "check that the loopback is connected" in done.stderr


def sonar(pulses):
    """A sound card's two tracks: a real ping of random phase, and a closing echo from bin 150."""
    ping = pulsecomp.lfm(0.2, 200, 1, center=0.25) * np.hanning(200)
    phases = np.exp(2j * np.pi * np.random.default_rng(3).random((pulses, 1)))
    sent = np.pad(0.5 * phases * ping, [(0, 0), (0, 400)])
    echoes = np.roll(sent, 150, axis=1) * 1j ** np.arange(pulses)[:, None]
    tracks = np.stack([echoes + 0.02 * noise(sent.shape), sent], axis=-1).real
    with wave.open("in.wav", "wb") as file:
        file.setparams((2, 2, 48_000, 0, "NONE", ""))
        file.writeframes((tracks * 32767).astype("<i2").tobytes())
    return "in.wav"


@pytest.mark.parametrize("normalize", ["peak", "none"])
def test_analytic_gives_what_it_does_with_a_stored_ping(normalize):
    options = f"--channels 2 --samples-per-pulse 600 --analytic --normalize {normalize}"
    y, _, _ = compress(sonar(1), f"{options} --reference-channel 1")
    np.save("ping.npy", pulsecomp.read("in.wav", channels=2).samples[1])
    right, _, _ = compress("in.wav", f"{options} --reference ping.npy")
    assert error(y, right[:1]) <= 2 * BOUND


def test_detect_tells_the_sign_of_doppler_in_real_samples():
    found, _ = detect(sonar(16), "--channels 2 --reference-channel 1 --samples-per-pulse 600")
    assert found["range_bin"] == pytest.approx([150], abs=0.5)
    assert found["doppler"] == pytest.approx([48_000 / 600 / 4], abs=0.5)


@pytest.mark.parametrize("length", ["", "--reference-length 50"])
def test_detect_is_coherent_with_a_magnetron(device, length):
    echoes, sent = magnetron(32, start=10)
    options = f"--reference-channel 0 {length} --pri 250us --start-delay 10us --device {device}"
    found, _ = detect(record(sent, echoes), f"{options} --pfa 1e-8")
    assert found["range"] == pytest.approx([C / 2 * 110e-6] * 2, abs=20)
    assert found["doppler"] == pytest.approx([1000] * 2, abs=25)
    assert found["lost_pulses"] == found["channel"] == [0, 0]

    cells, _ = detect("in.sigmf-meta", f"{options} --no-group")
    maps = range_doppler(matched(echoes, sent).reshape(2, 16, 250), [1])
    at = tuple(np.array(cells[name], int) for name in ("interval", "doppler_bin", "range_bin"))
    assert abs(cells["power"] - maps[at]).max() <= BOUND * maps.max()


def test_detect_finds_a_weak_target_with_a_noise_waveform_in_a_whole_pulse():
    sent = np.pad(noise((16, 100), 1), [(0, 0), (10, 890)])
    turns = np.exp(2j * np.pi * np.arange(16)[:, None] * 0.2)
    echoes = 0.3 * np.roll(sent, 150, 1) * turns + 0.005 * np.roll(sent, 450, 1) / turns
    path = record(echoes + 0.01 * noise(sent.shape, 2), sent + 1e-3 * noise(sent.shape, 3))
    found, _ = detect(path, "--reference-channel 1 --pri 1ms")
    assert found["range_bin"] == pytest.approx([150, 450], abs=0.5)


def test_detect_keeps_references_with_their_pulses_across_overlap_and_a_retune():
    echoes, sent = magnetron(45)
    sent[30] = 0
    captures = [{"sample_start": n * 250, "frequency": hz} for n, hz in [(0, 1e9), (19, 2e9)]]
    path = record(echoes, sent, noise(sent.shape, 5), captures=captures)
    options = "--reference-channel 1 --pri 250us --overlap 8 --separate-channels --pfa 1e-9"
    found, messages = detect(path, options)
    assert found["doppler"] == pytest.approx([1000] * 3, abs=25)
    assert (found["channel"], found["lost_pulses"]) == ([0, 0, 0], [0, 1, 1])
    assert "non-finite reference" in messages


@pytest.mark.parametrize("subcommand", ["compress", "detect"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("two.sigmf-meta --reference-channel 0", "--samples-per-pulse"),
        ("two.sigmf-meta --reference-channel 2 --pri 100us", "are 0 to 1"),
        ("two.sigmf-meta --reference-channel -1 --pri 100us", "--reference-channel"),
        ("two.sigmf-meta --reference-channel 0 --pri 100us --reference-length 101", "only 100"),
        ("two.sigmf-meta --reference-channel 0 --pri 100us --analytic", "is complex"),
        ("two.sigmf-meta --reference-channel 1 --pri 100us", "every pulse of two.sigmf-meta"),
        ("two.sigmf-meta --reference-channel 0 --reference one.sigmf-meta", "excludes"),
        ("two.sigmf-meta --reference-channel 0 --bandwidth 1k --duration 1ms", "excludes"),
        ("two.sigmf-meta --reference-length 9 --reference one.sigmf-meta", "requires"),
        ("two.sigmf-meta --analytic --bandwidth 1k --duration 1ms", "--analytic requires"),
        ("one.sigmf-meta --reference-channel 0 --pri 100us", "another channel for the echoes"),
        ("in.wav --reference-channel 1 --samples-per-pulse 600", "pass --channels 2"),
    ],
)
def test_refusals(subcommand, options, message):
    write_sigmf("one", noise(6400))
    write_sigmf("two", noise((6400, 2)) * np.float32([1, 0]), num_channels=2)
    sonar(1)
    done = command(subcommand, *options.split(), "-o", "out.csv")
    assert done.returncode in (1, 2) and message in done.stderr.splitlines()[-1], done.stderr
    assert not Path("out.csv").exists()
