"""Recording what a radio delivers, and replaying it in place of the radio."""

from os import PathLike
from typing import Literal

from pulsecomp._options import count, optional_count

from . import _replay

__all__ = ["recording_sink", "recording_source"]

_SampleType = Literal["cf32", "ci16", "ci8", "cu8", "rf32", "ri16"]


class recording_sink(_replay.RecordingSink):
    """Records a stream, or framed pulses of `samples_per_pulse` samples, as a SigMF pair.

    It has one port for each of the `channels`, and stores their `sample_type` unconverted. The
    times, gaps, lost samples, range axis and carrier come from the tags. `sample_rate` and
    `carrier` stand in where no tag gives them. `recording_source` and `pulsecomp detect` replay the
    recording to the detections of the live run, and can open it even if this process is killed.

    A recording that exists raises ValueError, unless `overwrite` is set. A full disk ends the
    flowgraph with `stats()["error"]`.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        samples_per_pulse: float | None = None,
        *,
        sample_type: _SampleType = "cf32",
        channels: float = 1,
        sample_rate: float | None = None,
        carrier: float | None = None,
        overwrite: bool = False,
    ) -> None:
        length = optional_count("samples_per_pulse", samples_per_pulse)
        streams = count("channels", channels)
        super().__init__(path, length, sample_type, streams, sample_rate, carrier, overwrite)


class recording_source(_replay.RecordingSource):
    """Replays any file that `read` takes, with one port for each channel.

    The first sample, and the first after each gap or retune, are tagged as UHD tags them.
    `format`, `sample_rate` and `channels` say what a raw file cannot, and `override_rate` takes
    `sample_rate` in place of the one that the file states. `sample_type` is "cf32", or the format
    that the file is stored in, which then goes out unconverted. `repeat` starts again at the end,
    with the same timestamps. It runs as fast as the flowgraph takes it.

    Framed pulses come with the framer's tags. Those from `recording_sink` come as vectors, ready
    for `pulse_compressor` or `pulse_doppler`. `samples_per_pulse` asks for vectors from any other
    recording of pulses, such as a File Meta Sink's, or with 1 for single samples.

    A checksum that fails raises RecordingError here, or for over 2**25 samples ends the replay with
    `stats()["error"]`. `sample_rate()`, `channels()` and `length()` describe the recording.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        repeat: bool = False,
        *,
        format: str | None = None,
        sample_rate: float | None = None,
        channels: float | None = None,
        sample_type: _SampleType = "cf32",
        samples_per_pulse: float | None = None,
        verify: bool = True,
        override_rate: bool = False,
    ) -> None:
        streams = optional_count("channels", channels)
        length = optional_count("samples_per_pulse", samples_per_pulse)
        super().__init__(
            path,
            format or "",
            sample_rate,
            streams,
            verify,
            override_rate,
            repeat,
            sample_type,
            length,
        )
