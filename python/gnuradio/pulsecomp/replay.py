"""A recording in place of a radio."""

from os import PathLike
from typing import Literal

from pulsecomp._options import count

from . import _replay

__all__ = ["recording_source"]


class recording_source(_replay.RecordingSource):
    """Replays any file that `read` takes, with one port for each channel.

    The first sample, and the first after each gap or retune, are tagged as UHD tags them.
    `format`, `sample_rate` and `channels` say what a raw file cannot, and `override_rate` takes
    `sample_rate` in place of the one that the file states. `sample_type` is "cf32", or the format
    that the file is stored in, which then goes out unconverted. `repeat` starts again at the end,
    with the same timestamps. It runs as fast as the flowgraph takes it.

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
        sample_type: Literal["cf32", "ci16", "ci8", "cu8", "rf32", "ri16"] = "cf32",
        verify: bool = True,
        override_rate: bool = False,
    ) -> None:
        streams = None if channels is None else count("channels", channels)
        super().__init__(
            path, format or "", sample_rate, streams, verify, override_rate, repeat, sample_type
        )
