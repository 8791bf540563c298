from pulsecomp._compress import DopplerOptions, Options
from pulsecomp._filter import Filter
from pulsecomp._references import Live

from ._compression import computing_block

class pulse_doppler(computing_block):
    def __init__(
        self,
        reference: Filter | Live,
        samples_per_pulse: int,
        pulses: int,
        sample_rate: float,
        pri: float,
        doppler: DopplerOptions,
        options: Options,
        /,
    ) -> None: ...
