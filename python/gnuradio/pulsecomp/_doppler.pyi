from gnuradio import gr

from pulsecomp._compress import DopplerOptions, Filter, Options
from pulsecomp._options import Stats

class pulse_doppler(gr.basic_block):
    def __init__(
        self,
        reference: Filter,
        samples_per_pulse: int,
        pulses: int,
        sample_rate: float,
        pri: float,
        doppler: DopplerOptions,
        options: Options,
        /,
    ) -> None: ...
    def set_reference(self, reference: Filter, /) -> None: ...
    def stats(self) -> Stats: ...
