from os import PathLike
from typing import Any

from gnuradio import gr

class RecordingSource(gr.sync_block):
    def __init__(
        self,
        path: str | PathLike[str],
        format: str,
        sample_rate: float | None,
        channels: int | None,
        verify: bool,
        override_rate: bool,
        repeat: bool,
        sample_type: str,
        samples_per_pulse: int | None,
        /,
    ) -> None: ...
    def sample_rate(self) -> float | None: ...
    def channels(self) -> int: ...
    def length(self) -> int | None: ...
    def stats(self) -> dict[str, Any]: ...

class RecordingSink(gr.basic_block):
    def __init__(
        self,
        path: str | PathLike[str],
        samples_per_pulse: int | None,
        sample_type: str,
        channels: int,
        sample_rate: float | None,
        carrier: float | None,
        overwrite: bool,
        /,
    ) -> None: ...
    def stats(self) -> dict[str, Any]: ...
