"""WAV files as SDR programs and sound recorders leave them, from a file and from a pipe."""

import os
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from recording_files import chunk, piped, wav_header

from pulsecomp import RecordingError, RecordingWarning, read

pytestmark = pytest.mark.filterwarnings("error::pulsecomp.RecordingWarning")

PAIRS = np.random.default_rng(0).integers(-32768, 32768, (70_001, 2)).astype("<i2")
DATA = PAIRS.tobytes()
SAMPLES = PAIRS @ [1, 1j] / 32768
NOTES = chunk(b"LIST", b"INFOINAM\3\0\0\0ab\0") + chunk(b"id3 ", bytes(10))
AUXI = chunk(b"auxi", bytes(32) + struct.pack("<I", 1_296_000_000) + bytes(128))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(content, name="a.wav"):
    Path(name).write_bytes(content)
    return name


@pytest.fixture(params=["file", "pipe"])
def deliver(request):
    return stored if request.param == "file" else lambda content: piped("pipe", content)


@pytest.mark.parametrize("trailer", [b"", NOTES], ids=["bare", "notes"])
@pytest.mark.parametrize(
    ("size", "rf64"),
    [
        *[(size, False) for size in (len(DATA), 0, 2**32 - 1, 2**31, 0x7FFFF000)],
        *[(size, True) for size in (len(DATA), 0)],
    ],
)
def test_every_sample_is_read_whatever_the_sizes(deliver, size, rf64, trailer):
    recording = read(deliver(wav_header(size, rf64=rf64) + DATA + trailer))
    assert recording.sample_rate == 2e6
    assert_array_equal(recording.samples, SAMPLES)


@pytest.mark.parametrize(
    ("trailer", "counted"),
    [(chunk(b"odd!", bytes(9999)), True), (bytes(300), True), (b"TAG" + bytes(125), False)],
    ids=["unknown", "padding", "appended"],
)
def test_what_follows_the_samples_is_left(deliver, trailer, counted):
    header = wav_header(len(DATA), trailer=len(trailer) * counted)
    assert_array_equal(read(deliver(header + DATA + trailer)).samples, SAMPLES)


def write_past_4_gib(size, rf64=False):
    """A sparse file, whose samples after the first 2**30 are SAMPLES."""
    with open("big.wav", "wb") as file:
        file.write(wav_header(size, trailer=len(NOTES), rf64=rf64))
        file.seek(2**32, os.SEEK_CUR)
        file.write(DATA + NOTES)
    return "big.wav"


@pytest.mark.parametrize(
    ("size", "rf64"), [(2**32 + len(DATA), False), (2**32 - 1, False), (2**32 + len(DATA), True)]
)
def test_a_file_past_4_gib(size, rf64):
    assert_array_equal(read(write_past_4_gib(size, rf64), start=2**30).samples, SAMPLES)


def test_a_pipe_goes_on_past_a_size_that_has_wrapped():
    recording = read(piped("pipe", wav_header(4000) + DATA), count=60_000)
    assert_array_equal(recording.samples, SAMPLES[:60_000])


@pytest.mark.parametrize(
    ("size", "more", "message"),
    [
        (len(DATA) + 4000, b"", "cut off after 70001 of its 71001 samples"),
        (4000, b"", "counts 1000 samples, but it holds 70001"),
        (len(DATA) - 40, b"", "counts 69991 samples, but it holds 70001"),
        (len(DATA), wav_header(4) + bytes(4), "another recording follows"),
    ],
    ids=["cut", "stale", "barely stale", "joined"],
)
def test_a_wrong_size_is_reported(deliver, size, more, message):
    with pytest.warns(RecordingWarning, match=message):
        assert_array_equal(read(deliver(wav_header(size) + DATA + more)).samples, SAMPLES)


@pytest.mark.parametrize(
    ("coding", "bits", "values"),
    [
        (1, 8, bytes([192, 0])),
        (1, 24, bytes([0, 0, 0x40, 0, 0, 0x80])),
        (1, 32, struct.pack("<2i", 2**30, -(2**31))),
        (3, 32, struct.pack("<2f", 0.5, -1)),
        (3, 64, struct.pack("<2d", 0.5, -1)),
    ],
)
def test_each_width_of_a_killed_recorder(deliver, coding, bits, values):
    content = wav_header(0, bits=bits, coding=coding) + 5 * values
    assert_array_equal(read(deliver(content)).samples, [0.5 - 1j] * 5)


@pytest.mark.parametrize("odd", [chunk(b"note", b"abc"), chunk(b"note", b"abc")[:-1]])
def test_padding_is_no_sample(deliver, odd):
    header = wav_header(3, odd, 1 + len(NOTES), tracks=1, bits=8)
    assert_array_equal(read(deliver(header + b"\xc0\0\x80\0" + NOTES)).samples, [0.5, -1, 0])


def test_24_bits_keep_their_lowest():
    content = wav_header(6, bits=24) + bytes([1, 0, 0, 255, 255, 255])
    assert_array_equal(read(stored(content)).samples, [(1 - 1j) / 2**23])


def test_companded_samples_are_decoded():
    path = stored(wav_header(2, tracks=1, bits=8, coding=7) + b"\x80\xff")
    assert_array_equal(read(path).samples, [32124 / 32768, 0])
    with pytest.raises(RecordingError, match="does not count them all"):
        read(stored(wav_header(0, tracks=1, bits=8, coding=7) + bytes(100)))


def test_the_tuning_comes_from_auxi(deliver):
    (capture,) = read(deliver(wav_header(len(DATA), AUXI) + DATA)).captures
    assert (capture.frequency, capture.time) == (1.296e9, (0, 0))


def test_auxi_may_follow_the_samples():
    recording = read(stored(wav_header(len(DATA), trailer=len(AUXI)) + DATA + AUXI))
    assert (recording.captures[0].frequency, recording.length) == (1.296e9, len(SAMPLES))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-8"])
def test_sdr_consoles_auxi(encoding):
    xml = '<?xml version="1.0"?><a><b RadioCenterFreq="10368000000" UTCSeconds="1700000000"/></a>'
    recording = read(stored(wav_header(4, chunk(b"auxi", xml.encode(encoding))) + bytes(4)))
    assert recording.metadata["captures"] == [
        {
            "core:sample_start": 0,
            "core:frequency": 10.368e9,
            "core:datetime": "2023-11-14T22:13:20.000Z",
        }
    ]


@pytest.mark.parametrize("options", [{}, {"format": "ci16_le"}])
def test_a_header_is_never_read_as_samples(options):
    path = stored(wav_header(len(DATA)) + DATA, "capture.raw")
    assert_array_equal(read(path, **options).samples, SAMPLES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (wav_header(4, chunk(b"kiwi", bytes(10))) + bytes(4), "KiwiSDR"),
        (wav_header(4)[:-8], "no data chunk"),
        (DATA[:100], "does not begin as a WAV"),
    ],
    ids=["kiwi", "cut", "raw"],
)
def test_what_cannot_be_read_is_named(content, message):
    with pytest.raises(RecordingError, match=f"^a.wav: .*{message}"):
        read(stored(content))


def test_the_block_replays_a_live_pipe_and_can_stop():
    pytest.importorskip("gnuradio.gr")
    from gnuradio import blocks, gr, pulsecomp
    from radio_rig import wait_until

    os.mkfifo("live.wav")
    with open("live.wav", "r+b", buffering=0) as pipe:
        pipe.write(wav_header(0, AUXI) + DATA[:20_000])
        graph, sink = gr.top_block(), blocks.vector_sink_c()
        graph.connect(pulsecomp.recording_source("live.wav"), sink)
        graph.start()
        wait_until(lambda: len(sink.data()) > 3000)
        graph.stop()
        graph.wait()
    assert_array_equal(sink.data(), SAMPLES[: len(sink.data())])
    assert "rx_freq" in {str(tag.key) for tag in sink.tags()}
