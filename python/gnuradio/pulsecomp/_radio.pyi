from collections.abc import Sequence
from typing import Any

from gnuradio import gr

from pulsecomp._compress import Options
from pulsecomp._filter import Filter
from pulsecomp._references import Live

class Framer(gr.basic_block):
    def __init__(
        self, sample_rate: float, pri: float, samples_per_pulse: int, /, **options: Any
    ) -> None: ...
    def stats(self) -> dict[str, Any]: ...

class Source(gr.sync_block):
    def __init__(
        self, reference: Filter, sample_rate: float, pri: float, /, **options: Any
    ) -> None: ...
    def set_reference(self, reference: Filter, /) -> None: ...
    def set_start_time(self, seconds: float, /) -> None: ...
    def pulses(self) -> int: ...

class Simulator(gr.sync_block):
    def __init__(
        self,
        reference: Filter,
        sample_rate: float,
        pri: float,
        targets: Sequence[tuple[float, float, complex]],
        overflows: Sequence[tuple[int, int]],
        /,
        **scene: Any,
    ) -> None: ...
    def stats(self) -> dict[str, int]: ...

class PduCompressor(gr.basic_block):
    def __init__(
        self, reference: Filter | Live | None, pulses: int | None, options: Options, /
    ) -> None: ...
    def set_reference(self, reference: Filter | Live, /) -> None: ...
    def stats(self) -> dict[str, Any]: ...

class FrameTap(gr.sync_block):
    def __init__(self, item_size: int, /) -> None: ...
    def take(self) -> tuple[bytes, Any, int]: ...
