"""Writes the fuzzers' first inputs into the folder named on the command line."""

import io
import json
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pmt


def sigmf():
    fields = {
        "core:datatype": "ci16_le",
        "core:sample_rate": 1e6,
        "core:offset": 1,
        "core:num_channels": 1,
        "core:trailing_bytes": 2,
        "core:extensions": [{"name": "pulsecomp", "version": "1.0.0", "optional": True}],
        "core:geolocation": {"type": "Point", "coordinates": [1, 2]},
        "pulsecomp:filter": {"bank": 1, "cycle": 1, "lead": 0, "transmitted": [[1, 0]]},
    }
    by_index = [{"core:global_index": 7, "core:header_bytes": 4}, {"core:global_index": 19}]
    by_time = [{"core:datetime": f"2024-01-02T03:04:05.0000{n}Z"} for n in ("01", "13")]
    for more in ({}, {"core:sha512": "00"}, {"core:dataset": "input.sigmf-data"}):
        for captures in (by_index, by_time):
            meta = {
                "global": {**fields, **more},
                "captures": [
                    {"core:sample_start": 1 + 3 * n, "core:frequency": n, **capture}
                    for n, capture in enumerate(captures)
                ],
                "annotations": [{"core:sample_start": 2, "core:sample_count": 5, "x:y": None}],
            }
            yield json.dumps(meta, separators=(",", ":")).encode() + bytes(range(47))
    yield from flowgraph_sigmf()


def flowgraph_sigmf() -> Iterator[bytes]:
    stamp = {"time": [5, 0.25], "lost_samples": 3, "sample_rate": 2e6}
    pulses = {"pulse_index": 7, "index_step": 2, "pri": 1e-3, "grid": [10, 3, 1], "break": "a"}
    for content, own in [("stream", {"absent_channels": [1]}), ("pulses", pulses | {"t0": 0})]:
        fields = {"core:datatype": "ci8", "core:sample_rate": 1e6, "core:num_channels": 2}
        fields |= {"pulsecomp:content": content, "pulsecomp:samples_per_pulse": 2}
        captures = [
            {"core:sample_start": start, **{f"pulsecomp:{key}": held[key] for key in held}}
            for start, held in [(0, stamp), (2, stamp | own), (6, own)]
        ]
        yield json.dumps({"global": fields, "captures": captures}).encode() + bytes(range(41))


def npy():
    for dtype in ("<c8", ">c16", "<i2", "u1", ">f4", "<i8"):
        values = np.arange(12).astype(dtype)
        for array in (values, values.reshape(6, 2), values.reshape(3, 4).T):
            file = io.BytesIO()
            np.save(file, array)
            yield file.getvalue()


def file_meta():
    def segment(seconds, size, extra, item=8):
        tags = pmt.serialize_str(pmt.to_pmt(extra))
        header = pmt.to_pmt({"version": 0, "rx_rate": 8.0, "size": item, "type": 5, "cplx": True})
        for key, value in {
            "rx_time": pmt.make_tuple(pmt.from_uint64(seconds), pmt.from_double(0.25)),
            "strt": pmt.from_uint64(149 + len(tags)),
            "bytes": pmt.from_uint64(size),
        }.items():
            header = pmt.dict_add(header, pmt.intern(key), value)
        return pmt.serialize_str(header) + tags + bytes(size)

    extra = {"rx_freq": 1e9, "a": [1, "b", 2j], "c": np.ones(2, np.float32), "d": {"e": (2**40,)}}
    yield segment(1, 24, {}) + segment(3, 16, extra) + segment(3, 0, {"rx_freq": 2e9}) + bytes(8)
    pulse = {"pulse_break": "a", "range_axis": {"t0": 0.5, "sample_rate": 8.0}}
    yield b"".join(
        segment(0, 16, {"pulse_index": n, "pulse_time": (1, n / 3)} | pulse, 16) for n in (1, 2, 4)
    )


def text():
    yield from (
        b"1\n-1\n1\n",
        b"# re im\n1.0e+00 -2.5e-01\n0.5 0.5\n",
        b" (1.0+2.0j)\n (3.0+-4.0j)\n",
        b"1 + 2i   3 - 4i   -j\n",
        b'\xef\xbb\xbfTitle\r\n\r\nI;Q\r\n"0,5";\xe2\x88\x921,234\r\n;\r\n',
        b",0,1\n0,1.5,2\n1,3,4\n",
        b"time\tamplitude\n0\t1\n1\t2\n2\t1\n3\t0\n",
        b"[1, 1, -1];\n% done\n",
        b"0,25\n-1,5\n#N/A\n",
    )


def wav() -> Iterator[bytes]:
    def chunk(name: bytes, content: bytes) -> bytes:
        return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)

    xml = '<?xml version="1.0"?><a RadioCenterFreq="7" UTCSeconds="9"/>'.encode("utf-16-le")
    extensible = struct.pack("<HHIH14x", 22, 32, 3, 3)
    for coding, bits, more in [(1, 8, b""), (1, 16, b""), (1, 24, b""), (0xFFFE, 32, extensible)]:
        form = chunk(b"fmt ", struct.pack("<HHIIHH", coding, 2, 8, 0, bits // 4, bits) + more)
        for radio, size in [(bytes(range(41)), 48), (xml, 0), (b"", 2**32 - 1)]:
            sizes = chunk(b"ds64", struct.pack("<QQQI", 0, 48, 0, 0)) if size > 48 else b""
            data = b"data" + struct.pack("<I", size) + bytes(range(48))
            body = sizes + form + chunk(b"auxi", radio) + data + chunk(b"LIST", b"INFO.")
            yield chunk(b"RIFF", b"WAVE" + body)


def sdriq() -> Iterator[bytes]:
    for bits in (16, 24):
        header = struct.pack("<IQQII", 8, 10**9, 10 ** (bits // 2), bits, 0)
        yield header + struct.pack("<I", zlib.crc32(header)) + bytes(range(27))


if __name__ == "__main__":
    formats = {"sigmf-meta": sigmf, "npy": npy, "dat": file_meta, "csv": text}
    for name, seeds in {**formats, "wav": wav, "sdriq": sdriq}.items():
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (folder / f"seed-{number}").write_bytes(seed)
