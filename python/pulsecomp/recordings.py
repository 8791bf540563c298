"""Reads recordings and references."""

import json
import math
import warnings
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _options, _recordings
from ._filter import Filter
from ._recordings import RecordingError

__all__ = [
    "Capture",
    "Recording",
    "RecordingError",
    "RecordingWarning",
    "read",
    "read_reference",
]

_PIPE_SAMPLES = 1 << 20


class RecordingWarning(UserWarning):
    """Part of a recording was left out, or looks wrong."""


class Capture(NamedTuple):
    """A run of samples with no gap or retune inside it."""

    start: int
    """Its first sample in the file."""
    lost: int
    """Samples that are missing just before it."""
    time: tuple[int, float] | None
    """Whole and fractional seconds, as in an `rx_time` tag."""
    frequency: float | None


@dataclass(frozen=True, eq=False)
class Recording:
    """What `read` returns."""

    samples: NDArray[Any]
    """complex64, or float32 for real data. Time is the last axis, and channels the first."""
    sample_rate: float | None
    channels: int
    length: int | None
    """Samples of each channel in the whole file. Unknown for a pipe."""
    datatype: str
    """As stored, in SigMF's spelling."""
    samples_per_pulse: int | None
    captures: list[Capture] = field(repr=False)
    metadata: dict[str, Any] = field(repr=False)
    """SigMF metadata. For the other formats it is made from what they hold."""


def _read_samples(
    reader: _recordings.Reader, info: dict[str, Any], start: int, count: int | None
) -> NDArray[Any]:
    """Return `[channels, samples]`."""
    dtype = np.dtype(np.complex64 if info["datatype"].startswith("c") else np.float32)

    def take(size: int) -> NDArray[Any]:
        _recordings.check_host_memory(
            "the recording", min(size * info["channels"] * dtype.itemsize, 2**63)
        )
        block = np.empty((info["channels"], size), dtype)
        return block[:, : reader.read_into(block)]

    reader.skip(start)
    if info["length"] is None:
        left = math.inf if count is None else count
        blocks = [take(int(min(left, _PIPE_SAMPLES)))]
        while blocks[-1].shape[1] == _PIPE_SAMPLES:
            left -= _PIPE_SAMPLES
            blocks.append(take(int(min(left, _PIPE_SAMPLES))))
        return np.concatenate(blocks, axis=1)

    left = max(0, info["length"] - start)
    samples = take(left if count is None else min(left, count))
    if count is None or count >= left:
        take(1)  # meeting the end checks the checksum, and finds a part of a sample
    return samples


def read(
    path: str | PathLike[str],
    *,
    format: str | None = None,
    sample_rate: float | None = None,
    channels: int | None = None,
    samples_per_pulse: float | None = None,
    sync: str = "time",
    epoch: float | None = None,
    start: float = 0,
    count: float | None = None,
    verify: bool = True,
    override_rate: bool = False,
) -> Recording:
    """Read SigMF, raw IQ, WAV, .npy, .mat, .sdriq, File Meta Sink or text.

    "-" is standard input, and "FILE.mat:NAME" is one variable of a MATLAB file.
    `format`, `sample_rate` and `channels` say what a raw file cannot, and `override_rate` takes
    `sample_rate` in place of the one that the file states. `samples_per_pulse` gives the
    samples an axis of pulses, with zeros where samples were lost, so that each keeps its ranges.
    If the file holds the radio's time or count, pulses begin whole intervals after `epoch`, which
    is 0 by default; with `sync="count"` the first sample begins one.
    `start` and `count` pick samples, and so leave the checksum unchecked, as `verify=False` does.

    Raises OSError if a file cannot be read, and RecordingError if its content is wrong. What is
    left out of a file that was cut off is reported as a RecordingWarning.
    """
    if sync not in ("time", "count"):
        raise ValueError(f"unknown sync {sync!r}; choose from time, count")
    if samples_per_pulse is None and (sync != "time" or epoch is not None):
        raise ValueError("sync and epoch place pulses, so they need samples_per_pulse")
    first = _options.count("start", start)
    most = None if count is None else _options.count("count", count)
    whole = first == 0 and most is None
    streams = None if channels is None else _options.count("channels", channels)
    reader = _recordings.Reader(
        path, format or "", sample_rate, streams, verify and whole, override_rate
    )
    length = None
    if samples_per_pulse is not None:
        length = _options.count("samples_per_pulse", samples_per_pulse)
        reader.find_pulses(length, sync == "time", epoch)
        reader.align_pulses(length, 1)
    info = reader.info()
    samples = _read_samples(reader, info, first, most)

    notes = reader.warnings()
    shape = info.pop("shape")
    if length is not None:
        pulses, left = divmod(samples.shape[1], length)
        samples = samples[:, : pulses * length].reshape(len(samples), pulses, length)
        info["samples_per_pulse"] = length
        if left:
            notes.append(f"{path}: it ends in mid-pulse: its last {left} samples were left")
    elif shape and math.prod(shape) == samples.size:
        samples = samples.reshape(1, *shape)
    for note in notes:
        warnings.warn(note, RecordingWarning, stacklevel=2)

    info["captures"] = [Capture(*capture) for capture in info["captures"]]
    info["metadata"] = json.loads(info["metadata"])
    return Recording(samples[0] if len(samples) == 1 else samples, **info)


def read_reference(
    path: str | PathLike[str],
    sample_rate: float | None = None,
    *,
    format: str | None = None,
    verify: bool = True,
) -> NDArray[np.complex64] | Filter:
    """Read a reference from any file that `read` takes.

    It is an array, unless the file holds a designed filter or a reference for each pulse. A file
    that states a sample rate other than `sample_rate` raises RecordingError.
    """
    stored = _recordings.read_reference(path, sample_rate, verify, format or "")
    plain = stored.lead == 0 and stored.cycle == 1 and stored.waveform is None
    return stored.taps.copy() if plain else stored
