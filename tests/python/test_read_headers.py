"""SDRangel's files, containers that are not read, and headers that say too little or are wrong."""

import bz2
import gzip
import io
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import noise
from recording_files import command, piped, sdriq_header, wav_header, write_sigmf

import pulsecomp
from pulsecomp import RecordingError, RecordingWarning, read

pytestmark = pytest.mark.filterwarnings("error::pulsecomp.RecordingWarning")

PAIRS = np.random.default_rng(0).integers(-32768, 32768, (500, 2)).astype("<i2")
SAMPLES = PAIRS @ [1, 1j] / 32768


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("bits", "began", "fraction"), [(16, 1_700_000_000, "000"), (24, 1_700_000_000_250, "250")]
)
def test_sdrangel(bits, began, fraction):
    data = PAIRS if bits == 16 else 256 * PAIRS.astype("<i4")
    content = sdriq_header(bits, began=began) + data.tobytes()
    Path("a.sdriq").write_bytes(content)
    for recording in (read("a.sdriq"), read(piped("pipe", content))):
        assert_array_equal(recording.samples, SAMPLES)
        assert recording.sample_rate == 2e6
        assert recording.captures == [(0, 0, (0, 0), 10.368e9)]
        assert recording.metadata["captures"][0]["core:datetime"].endswith(f":13:20.{fraction}Z")


def test_a_damaged_sdrangel_header():
    Path("a.sdriq").write_bytes(b"\1" + sdriq_header()[1:] + PAIRS.tobytes())
    with pytest.raises(RecordingError, match="checksum.*--no-verify"):
        read("a.sdriq")
    with pytest.warns(RecordingWarning, match="checksum"):
        assert_array_equal(read("a.sdriq", verify=False).samples, SAMPLES)
    Path("a.sdriq").write_bytes(sdriq_header(12) + PAIRS.tobytes())
    with pytest.raises(RecordingError, match="12 bits"):
        read("a.sdriq")


def npz():
    np.savez(file := io.BytesIO(), x=SAMPLES)
    return file.getvalue()


CONTAINERS = {
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(100),
    "npz": npz(),
    "gzip": gzip.compress(PAIRS.tobytes()),
    "xz": lzma.compress(PAIRS.tobytes()),
    "bzip2": bz2.compress(PAIRS.tobytes()),
    "FLAC": b"fLaC" + bytes(100),
    "TDMS": b"TDSm" + bytes(100),
    "SoX": b".SoX" + bytes(100),
    "Creative Voice": b"Creative Voice File\x1a" + bytes(100),
    "SPHERE": b"NIST_1A\n" + bytes(100),
    "AVR": b"2BIT" + bytes(100),
    "8SVX": b"FORM\0\0\0\x688SVX" + bytes(100),
    "pickle": pickle.dumps(SAMPLES, 3),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_container_is_named_whatever_the_file_is_called(kind):
    for name, form in [("a.bin", None), ("a.bin", "cf32_le"), ("a.cs16", None), ("a.mat", None)]:
        Path(name).write_bytes(CONTAINERS[kind])
        with pytest.raises(RecordingError, match=kind) as caught:
            read(name, format=form)
        assert "--format" not in str(caught.value)
    with pytest.raises(RecordingError, match=kind):
        read(piped("pipe", CONTAINERS[kind]))


@pytest.mark.parametrize(
    ("kind", "content"), [("MP3", b"\xff\xfb\x90\x64"), ("pickle", pickle.dumps(SAMPLES, 4)[:64])]
)
def test_a_short_signature_yields_to_a_format(kind, content):
    Path("a.bin").write_bytes(content)
    with pytest.raises(RecordingError, match=kind):
        read("a.bin")
    assert_array_equal(read("a.bin", format="ri8").samples * 128, np.frombuffer(content, "i1"))


def test_a_title_is_no_signature():
    Path("a.csv").write_text("TDSm export\n1\n-1\n")
    assert_array_equal(read("a.csv").samples, np.float32([1, -1]), strict=True)


def test_a_format_is_obeyed_or_refused():
    np.save("a.npy", SAMPLES)
    with pytest.raises(RecordingError, match="format is npy, but the one given is wav"):
        read("a.npy", format="wav")
    with pytest.raises(RecordingError, match="does not begin as a WAV"):
        read(write_sigmf("b", PAIRS, "ci16_le"), format="wav")


@pytest.mark.parametrize("x", [noise((30, 4)), noise((30, 2)).real, noise((3, 30)).T])
def test_the_columns_of_an_array_are_channels_if_counted(x):
    np.save("a.npy", x)
    assert_array_equal(read("a.npy", channels=x.shape[1]).samples, x.T)


def record(values, kind, segment, tags=(), rate=1e6, relative_rate=1):
    """Has a File Meta Sink write the values one to an item."""
    pytest.importorskip("gnuradio.gr")
    import pmt
    from gnuradio import blocks, gr

    make = blocks.vector_source_s if values.itemsize == 2 else blocks.vector_source_b
    sink = blocks.file_meta_sink(
        values.itemsize,
        "a.dat",
        rate,
        relative_rate,
        getattr(blocks, kind),
        False,
        segment,
        pmt.make_dict(),
    )
    graph = gr.top_block()
    graph.connect(make(values.ravel().tolist(), False, 1, list(tags)), sink)
    graph.run()
    sink.close()
    return "a.dat"


@pytest.mark.parametrize("segment", [333, 10**6])
def test_a_file_meta_sinks_values_are_i_and_q_if_the_format_says_so(segment):
    recording = read(record(PAIRS, "GR_FILE_SHORT", segment), format="ci16_le", sample_rate=1e6)
    assert_array_equal(recording.samples, SAMPLES)
    assert (recording.length, len(recording.captures)) == (500, 1)
    assert read("a.dat").datatype == "ri16_le"
    with pytest.raises(RecordingError, match="holds ri16_le"):
        read("a.dat", format="cf32_le")

    record(np.uint8([192, 0] * 400), "GR_FILE_BYTE", segment)
    assert_array_equal(read("a.dat", format="cu8", sample_rate=1e6).samples, [0.5 - 1j] * 400)
    assert_array_equal(read("a.dat", format="ci8", sample_rate=1e6).samples, [-0.5] * 400)


def test_a_file_meta_sinks_rate_may_count_pairs_or_values():
    pytest.importorskip("gnuradio.gr")
    import pmt
    from gnuradio import gr
    from radio_rig import stamp

    def found(segment, tags, **options):
        path = record(PAIRS, "GR_FILE_SHORT", segment, tags, relative_rate=2)
        recording = read(path, format="ci16_le", **options)
        return recording.sample_rate, [capture.lost for capture in recording.captures]

    rate = gr.python_to_tag((0, pmt.intern("rx_rate"), pmt.from_double(1e6), pmt.PMT_NIL))
    with pytest.warns(RecordingWarning, match="2000000 pairs.*holds 1000000.*--sample-rate"):
        found(300, [rate])
    gap = [rate, stamp(0, 0, 7), stamp(400, 250e-6, 7)]
    assert found(10**6, gap, sample_rate=1e6) == (1e6, [0, 50])
    # The times show which it is: the sink's own, or a radio's that follows no gap.
    assert found(300, []) == (1e6, [0])
    assert found(10**6, [rate, stamp(0, 0, 7), stamp(400, 200e-6, 7)]) == (1e6, [0])


def test_gaps_are_counted_at_the_true_rate():
    pytest.importorskip("gnuradio.gr")
    from radio_rig import stamp

    path = record(PAIRS, "GR_FILE_SHORT", 90, [stamp(0, 0, 7), stamp(400, 250e-6, 7)], 32e3)
    found = read(path, format="ci16_le", sample_rate=1e6, override_rate=True).captures
    assert [(capture.start, capture.lost) for capture in found] == [(0, 0), (200, 50)]

    times = [f"2024-01-01T00:00:00.{micro:06}Z" for micro in (0, 251)]
    captures = [{"sample_start": 200 * n, "datetime": time} for n, time in enumerate(times)]
    path = write_sigmf("a", PAIRS, "ci16_le", captures, sample_rate=1)
    assert read(path, sample_rate=1e6, override_rate=True).captures[1].lost == 51


def test_a_wrong_rate_can_be_overruled_in_every_interface():
    sweep = pulsecomp.lfm(5e6, 20e-6, 10e6)
    for name, x in {"rx.wav": np.pad(sweep, (300, 500)), "tx.wav": sweep}.items():
        Path(name).write_bytes(wav_header(x.nbytes, bits=32, coding=3) + x.tobytes())
    with pytest.raises(RecordingError, match="2000000 Hz.*override_rate=True"):
        read("rx.wav", sample_rate=10e6)
    with pytest.raises(ValueError, match="needs the true sample_rate"):
        read("rx.wav", override_rate=True)
    assert read("rx.wav", sample_rate=10e6, override_rate=True).sample_rate == 10e6

    line = ["compress", "rx.wav", "--sample-rate", "10M", "--reference", "tx.wav", "-o"]
    line.append("y.sigmf-meta")
    for flag in ("--override-rate", "--override-reference-rate"):
        done = command(*line)
        assert done.returncode == 1 and flag in done.stderr
        line.append(flag)
    assert command(*line).returncode == 0
    result = read("y.sigmf-meta")
    assert (result.sample_rate, abs(result.samples).argmax()) == (10e6, 300)

    blocks = pytest.importorskip("gnuradio.pulsecomp")
    source = blocks.recording_source("rx.wav", sample_rate=10e6, override_rate=True)
    assert source.sample_rate() == 10e6


def test_pulses_are_not_cut_across_a_gap_that_cannot_be_counted():
    captures = [{"sample_start": n, "datetime": f"2024-01-01T00:00:0{n}Z"} for n in (0, 8)]
    path = write_sigmf("a", noise(24), captures=captures)
    with pytest.raises(RecordingError, match="^a.sigmf-meta: .*mid-pulse, at sample 8"):
        read(path, samples_per_pulse=6)
    with pytest.warns(RecordingWarning, match="too coarse"):
        assert read(path, samples_per_pulse=6, verify=False).samples.shape == (4, 6)
        assert read(path, samples_per_pulse=4).samples.shape == (6, 4)
