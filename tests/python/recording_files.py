"""Makes small recordings, and runs the command on them."""

import contextlib
import hashlib
import json
import os
import struct
import subprocess
import threading
import warnings
import zlib
from pathlib import Path

import numpy as np
import pytest


def write_sigmf(stem, data, datatype="cf32_le", captures=None, annotations=(), **fields):
    """Writes a pair. Keys of `fields` and of the segments that lack a namespace are core ones."""

    def core(given):
        return {key if ":" in key else f"core:{key}": value for key, value in given.items()}

    data = data if isinstance(data, bytes) else np.ascontiguousarray(data).tobytes()
    if fields.get("sha512") is True:
        fields["sha512"] = hashlib.sha512(data).hexdigest()
    meta = {
        "global": core({"datatype": datatype, "version": "1.0.0", "sample_rate": 1e6, **fields}),
        "captures": [core(capture) for capture in captures or [{"sample_start": 0}]],
        "annotations": [core(annotation) for annotation in annotations],
    }
    Path(f"{stem}.sigmf-data").write_bytes(data)
    Path(f"{stem}.sigmf-meta").write_text(json.dumps(meta))
    return Path(f"{stem}.sigmf-meta")


def chunk(name: bytes, content: bytes) -> bytes:
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def wav_header(
    size: int,
    chunks: bytes = b"",
    trailer: int = 0,
    *,
    tracks: int = 2,
    bits: int = 16,
    coding: int = 1,
    rate: int = 2_000_000,
    rf64: bool = False,
) -> bytes:
    """A header that claims `size` bytes of samples, and `trailer` bytes after them."""
    frame = tracks * bits // 8
    form = struct.pack("<HHIIHH", coding, tracks, rate, rate * frame, frame, bits)
    chunks = chunk(b"fmt ", form) + chunks
    whole = 12 + len(chunks) + size + trailer
    if rf64:
        sizes = chunk(b"ds64", struct.pack("<QQQI", whole + 36, size, size // frame, 0))
        return b"RF64\xff\xff\xff\xffWAVE%b%bdata\xff\xff\xff\xff" % (sizes, chunks)
    riff, data = (struct.pack("<I", value % 2**32) for value in (whole, size))
    return b"RIFF%bWAVE%bdata%b" % (riff, chunks, data)


def sdriq_header(bits: int = 16, rate: int = 2_000_000, began: int = 1_700_000_000_250) -> bytes:
    fields = struct.pack("<IQQII", rate, 10_368_000_000, began, bits, 0)
    return fields + struct.pack("<I", zlib.crc32(fields))


def piped(name: str, content: bytes) -> str:
    """A named pipe that delivers `content` once."""
    os.mkfifo(name)

    def feed() -> None:
        with contextlib.suppress(BrokenPipeError):
            Path(name).write_bytes(content)

    threading.Thread(target=feed, daemon=True).start()
    return name


def open_with_sigmf(path):
    """Opens a recording with the sigmf package, and checks that it is valid."""
    sigmf = pytest.importorskip("sigmf")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        sigmf.validate.validate(json.loads(Path(path).read_bytes()))
        return sigmf.fromfile(str(path))


def command(*arguments, **settings):
    """Runs `pulsecomp`, and returns the finished process with its messages as text."""
    done = subprocess.run(
        ["pulsecomp", *map(str, arguments)], capture_output=True, timeout=120, **settings
    )
    done.stderr = done.stderr.decode(errors="replace")
    return done
