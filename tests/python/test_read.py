"""pulsecomp.read on SigMF, raw, WAV and .npy files."""

import json
import os
import shutil
import tarfile
import threading
import warnings
import wave
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from oracle import noise
from recording_files import write_sigmf

import pulsecomp
from pulsecomp import RecordingError, RecordingWarning, read

pytestmark = pytest.mark.filterwarnings("error::pulsecomp.RecordingWarning")

X = noise(12)
DATATYPES = [
    f"{field}{kind}{order}"
    for field in "cr"
    for kind in ("f64", "f32", "i32", "u32", "i16", "u16", "i8", "u8")
    for order in (["_le", "_be"] if kind[1:] != "8" else [""])
]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("datatype", DATATYPES)
def test_every_datatype_scales_by_the_convention(datatype):
    kind, bits = datatype[1], int(datatype[2:].split("_")[0])
    dtype = np.dtype(f"{'>' if datatype.endswith('be') else '<'}{kind}{bits // 8}")
    rng = np.random.default_rng(0)
    if kind == "f":
        stored = values = rng.standard_normal(120_000).astype(dtype)
    else:
        limits = np.iinfo(dtype)
        stored = rng.integers(limits.min, limits.max + 1, 120_000).astype(dtype)
        stored[:2] = limits.min, limits.max
        values = (stored - (2.0 ** (bits - 1) if kind == "u" else 0.0)) / 2.0 ** (bits - 1)
    values = values.astype(np.float32).view(np.complex64 if datatype[0] == "c" else np.float32)
    recording = read(write_sigmf("a", stored, datatype, num_channels=3, sha512=True))
    assert (recording.datatype, recording.samples.dtype) == (datatype, values.dtype)
    assert_array_equal(recording.samples, values.reshape(-1, 3).T)


def write_wav(path, frames, tracks=2, width=2):
    with wave.open(path, "wb") as file:
        file.setparams((tracks, width, 2_000_000, 0, "NONE", ""))
        file.writeframes(frames)
    return path


def test_ci16_reads_the_same_from_every_format():
    pair = np.array([16384, -32768], "<i2")
    pair.tofile("a.cs16")
    pair.tofile("a.bin")
    np.save("a.npy", np.tile(pair, (2, 1)))
    for path in ("a.cs16", "a.npy", write_wav("a.wav", pair), write_sigmf("b", pair, "ci16_le")):
        assert read(path).samples[0] == 0.5 - 1j
    assert read("a.bin", format="ci16_le").samples == [0.5 - 1j]


@pytest.mark.parametrize(
    ("name", "datatype"),
    [("a.cfile", "cf32_le"), ("a.CF32", "cf32_le"), ("a.cs8", "ci8"), ("a.cu8", "cu8")],
)
def test_extension_gives_a_raw_files_format(name, datatype):
    X.tofile(name)
    recording = read(name, sample_rate=2e6)
    assert (recording.datatype, recording.sample_rate) == (datatype, 2e6)
    assert_array_equal(recording.samples, read(write_sigmf("b", X, datatype)).samples)


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 5)), min_size=1, max_size=5),
    st.integers(0, 9),
    st.sampled_from([0, 1000]),
)
def test_headers_and_trailers_are_left_out(segments, trailing, offset):
    x = noise(sum(length for _, length in segments))
    data, captures, start = b"", [], 0
    for header, length in segments:
        captures.append({"sample_start": offset + start, "header_bytes": header})
        data += b"\xff" * header + x[start : start + length].tobytes()
        start += length
    data += b"\xff" * trailing
    path = write_sigmf(
        "a", data, captures=captures, trailing_bytes=trailing, offset=offset, sha512=True
    )
    assert_array_equal(read(path).samples, x)
    assert_array_equal(read(path, start=2, count=3).samples, x[2:5])


def test_two_captures_behind_headers_in_a_named_dataset():
    captures = [{"sample_start": start, "header_bytes": 4} for start in (0, 2)]
    data = b"HEAD" + X[:2].tobytes() + b"HEAD" + X[2:4].tobytes()
    write_sigmf("a", data, captures=captures, dataset="a.dat")
    os.rename("a.sigmf-data", "a.dat")
    for name in ("a", "a.sigmf-meta", "a.dat"):
        assert_array_equal(read(name).samples, X[:4])


@pytest.mark.parametrize("ending", ["", ".", ".sigmf-", ".SIGMF-META", ".Sigmf-Data"])
def test_any_name_of_an_everyday_pair(ending):
    stem = "запись 雷达 1.5"
    meta = json.loads(write_sigmf(stem, X).read_text())
    os.remove(f"{stem}.sigmf-meta")
    os.rename(f"{stem}.sigmf-data", f"{stem}.Sigmf-Data")
    with open(f"{stem}.SIGMF-META", "w", encoding="utf-8-sig", newline="\r\n") as file:
        json.dump(meta, file, indent=2)
    assert_array_equal(read(stem + ending).samples, X)


def archive(path, *names, mode="w"):
    with tarfile.open(path, mode) as tar:
        for name in names:
            tar.add(name, f"folder/{name}")
    return path


def test_archives():
    write_sigmf("é", X, sha512=True)
    write_sigmf("b", X[:3])
    pair = ["é.sigmf-data", "é.sigmf-meta"]
    with zipfile.ZipFile("c.sigmf.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        for name in ("b.sigmf-data", "b.sigmf-meta"):
            packed.write(name)
    archive("d.sigmf", *pair)
    archive("e.sigmf.gz", *pair[::-1], mode="w:gz")
    archive("f.sigmf", *pair, "b.sigmf-meta", "b.sigmf-data")
    for name in ("d.sigmf", "d", "e.sigmf.gz", "f.sigmf/é"):
        assert_array_equal(read(name).samples, X)
    for name in ("c.sigmf.zip", "f.sigmf/b"):
        assert_array_equal(read(name).samples, X[:3])
    with pytest.raises(RecordingError, match="several recordings .*'b'"):
        read("f.sigmf")
    with pytest.raises(RecordingError, match="no data file"):
        read(archive("g.sigmf", pair[1]))


def test_an_archive_that_was_cut_off():
    x = noise(4096)
    write_sigmf("a", x)
    with tarfile.open(archive("b.sigmf", "a.sigmf-meta", "a.sigmf-data")) as tar:
        os.truncate("b.sigmf", tar.getmembers()[1].offset_data + 8 * 1024)
    with pytest.raises(RecordingError, match="damaged"):
        read("b.sigmf")
    with pytest.warns(RecordingWarning, match="after 1024 of its 4096"):
        assert_array_equal(read("b.sigmf", verify=False).samples, x[:1024])


@pytest.mark.parametrize(
    ("first", "second", "lost", "times"),
    [
        ({"global_index": 0}, {"global_index": 258}, 250, [(0, 0), (0, 258e-6)]),
        ({}, {"global_index": 8}, 0, [(0, 0), (0, 8e-6)]),
        (
            {"global_index": 18 * 10**14 + 1},
            {"global_index": 18 * 10**14 + 259},
            250,
            [(18 * 10**8, 1e-6), (18 * 10**8, 259e-6)],
        ),
        (
            {"datetime": "2024-12-31T23:59:59.999999Z"},
            {"datetime": "2025-01-01T01:00:00.000257+01:00"},
            250,
            [(0, 0), (0, 258e-6)],
        ),
        (
            {"datetime": "2024-01-01T00:00:00Z"},
            {"datetime": "2024-01-01T00:00:02.000009Z"},
            2_000_001,
            [(0, 0), (2, 9e-6)],
        ),
        (
            {"datetime": "2024-01-01T00:00:00.000Z"},
            {"datetime": "2024-01-01T00:00:00.001Z"},
            0,
            [(0, 0), (0, 8e-6)],
        ),
    ],
)
def test_gaps_between_captures(first, second, lost, times):
    captures = [{"sample_start": 0, **first}, {"sample_start": 8, **second}]
    found = read(write_sigmf("a", X, captures=captures)).captures
    assert [(capture.start, capture.lost) for capture in found] == [(0, 0), (8, lost)]
    assert [capture.time for capture in found] == times


def test_a_gap_that_cannot_be_counted_is_reported():
    captures = [{"sample_start": n, "datetime": f"2024-01-01T00:00:0{n}Z"} for n in (0, 8)]
    with pytest.warns(RecordingWarning, match="too coarse"):
        assert read(write_sigmf("a", X, captures=captures)).captures[1].lost == 0


@pytest.mark.parametrize(("start", "lost"), [(6, 3), (4, 1), (5, 9)])
def test_pulses_keep_their_ranges_across_a_gap(start, lost):
    stream = np.tile(np.array([[192, 128], [128, 128], [128, 128], [128, 64]], np.uint8), (6, 1))
    captures = [{"sample_start": 0}, {"sample_start": start, "global_index": start + lost}]
    path = write_sigmf("a", np.delete(stream, np.s_[start : start + lost], 0), "cu8", captures)
    with pytest.warns(RecordingWarning, match=f"{lost % 4} zeros"):
        pulses = read(path, samples_per_pulse=4).samples
    right = np.tile([0.5, 0, 0, -0.5j], 6 - lost // 4)
    right[start : start + lost % 4] = 0
    assert_array_equal(pulses, right.reshape(-1, 4))


def test_receive_windows_are_not_padded():
    captures = [{"sample_start": 4 * n, "global_index": 11 * n} for n in range(3)]
    path = write_sigmf("a", X, captures=captures)
    assert_array_equal(read(path, samples_per_pulse=4).samples, X.reshape(3, 4))


def test_what_is_whole_survives_a_cut():
    write_sigmf("a", X, sha512=True)
    np.save("b.npy", X)
    write_wav("c.wav", bytes(48))
    for name in ("a.sigmf-data", "b.npy", "c.wav"):
        os.truncate(name, os.path.getsize(name) - 3)
    with pytest.raises(RecordingError, match="a: .*checksum"):
        read("a")
    with pytest.warns(RecordingWarning, match="last 5 bytes were left"):
        assert_array_equal(read("a", verify=False).samples, X[:-1])
    with pytest.warns(RecordingWarning) as caught:
        assert_array_equal(read("b.npy", samples_per_pulse=4).samples, X[:8].reshape(2, 4))
    assert "last 3 samples were left" in str(caught[-1].message)
    with pytest.warns(RecordingWarning, match="cut off"):
        assert len(read("c.wav").samples) == 11


@pytest.mark.parametrize(
    "array",
    [X, X.astype(">c16"), X.reshape(3, 4), X.reshape(3, 4).T, X.real.reshape(2, 2, 3), X[:0]],
)
def test_npy_reads_as_numpy_loads_it(array):
    np.save("a.npy", array)
    assert_array_equal(read("a.npy").samples, array, strict=array.dtype.isnative)


def test_npy_codes_and_columns():
    np.save("code.npy", np.array([[1], [1], [-1]]))
    np.save("columns.npy", np.stack([X.real, X.imag]).T)
    np.save("objects.npy", np.array([None]))
    assert_array_equal(read("code.npy").samples, [1, 1, -1])
    assert_array_equal(read("columns.npy").samples, X)
    with pytest.raises(RecordingError, match="dtype"):
        read("objects.npy")


def test_wav_tracks():
    write_wav("a.wav", bytes([0, 0, 0x40, 0, 0, 0x80]), width=3)
    assert (read("a.wav").samples, read("a.wav").sample_rate) == ([0.5 - 1j], 2e6)
    assert_array_equal(read("a.wav", channels=2).samples, [[0.5], [-1]])
    assert_array_equal(read(write_wav("b.wav", b"\xc0\0", 1, 1)).samples, [0.5, -1])


def test_a_pipe_that_delivers_odd_pieces():
    x = noise(2**20 + 5)
    os.mkfifo("pipe")

    def feed():
        with open("pipe", "wb", buffering=0) as pipe:
            for piece in np.array_split(x.view(np.uint8), 1001):
                pipe.write(piece)

    threading.Thread(target=feed, daemon=True).start()
    assert_array_equal(read("pipe", format="cf32").samples, x)


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({"datatype": "cf16_le"}, {}, "core:datatype is .*cf16_le"),
        ({"datatype": None}, {}, "lacks core:datatype"),
        ({"num_channels": 0}, {}, "core:num_channels"),
        ({"sample_rate": "fast"}, {}, "core:sample_rate"),
        ({"trailing_bytes": 1000}, {}, "core:trailing_bytes"),
        ({"dataset": "../a.sigmf-data"}, {}, "same folder"),
        ({"captures": [{"sample_start": 5}, {"sample_start": 1}]}, {}, "not in order"),
        ({"captures": [{"header_bytes": -1}]}, {}, "core:header_bytes"),
        ({"extensions": [{"name": "pulsecomp", "version": "2.0.0"}]}, {}, "newer"),
        ({"x:deep": json.loads("[" * 70 + "]" * 70)}, {}, "64 levels"),
        ({}, {"format": "cu8"}, "holds cf32_le"),
        ({}, {"channels": 2}, "holds 1 channel"),
        ({}, {"sample_rate": 2e6}, "1000000 Hz.*2000000 Hz"),
    ],
)
def test_an_error_names_the_file_and_the_field(fields, options, message):
    with pytest.raises(RecordingError, match=f"^a.sigmf-meta: .*{message}"):
        read(write_sigmf("a", X, **fields), **options)


def test_missing_and_oversized_files():
    with pytest.raises(FileNotFoundError, match="nothing"):
        read("nothing")
    write_sigmf("a", X)
    shutil.copy("a.sigmf-meta", "b.sigmf-meta")
    shutil.copy("a.sigmf-data", "c.sigmf-data")
    shutil.copy("a.sigmf-data", "d.bin")
    with pytest.raises(FileNotFoundError, match="b.sigmf-data is missing"):
        read("b")
    with pytest.raises(FileNotFoundError, match="c.sigmf-meta is missing"):
        read("c.sigmf-data")
    assert_array_equal(read("c.sigmf-data", format="cf32_le").samples, X)
    with pytest.raises(RecordingError, match="format"):
        read("d.bin")
    os.truncate("a.sigmf-meta", 2**36)
    with pytest.raises(RecordingError, match="limit of 32 MiB"):
        read("a")


def test_public_sigmf_reads_as_the_sigmf_package_reads_it(recordings):
    sigmf = pytest.importorskip("sigmf")
    paths = sorted((recordings / "public-sigmf").rglob("*.sigmf-meta"))
    assert paths
    for path in paths:
        if not path.with_suffix(".sigmf-data").exists():
            with pytest.raises(FileNotFoundError, match=f"{path.stem}.sigmf-data is missing"):
                read(path)
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            theirs, ours = sigmf.fromfile(str(path)), pulsecomp.read(path)
            assert_array_equal(ours.samples.T, theirs.read_samples(), strict=True)
        assert ours.sample_rate == theirs.get_global_field("core:sample_rate")
