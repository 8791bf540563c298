from gnuradio import gr

from pulsecomp._compress import Options
from pulsecomp._filter import Filter
from pulsecomp._options import Stats
from pulsecomp._references import Live

class computing_block(gr.basic_block):
    def set_reference(self, reference: Filter | Live, pulse_index: int | None, /) -> None: ...
    def follows_transmitter(self) -> bool: ...
    def stats(self) -> Stats: ...
    def _set_calibration_rate(self, sample_rate: float, /) -> None: ...

class matched_filter(computing_block):
    def __init__(self, reference: Filter | Live, options: Options, /) -> None: ...

class pulse_compressor(computing_block):
    def __init__(
        self, reference: Filter | Live, samples_per_pulse: int, options: Options, /
    ) -> None: ...
