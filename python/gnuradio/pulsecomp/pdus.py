"""Compression of pulses that travel as messages."""

from typing import Unpack

from pulsecomp._options import Options, count, engine_options
from pulsecomp._references import Live, Reference, as_reference

from . import _radio
from ._calibrated import tell_calibration_rate


class pdu_compressor(_radio.PduCompressor):
    """Compresses PDUs that hold pulses back to back, as gr-plasma's do, from port `in` to `out`.

    The pulse count comes from the metadata (`n_pulse_cpi`, `radar:n_pulse_cpi` or
    `radar:num_pulse_cpi`), else from `pulses`, else from `core:sample_rate` and `radar:prf`; with
    none of them a PDU is one pulse. `reference` may be left out and sent to the port of that name.
    The options are those of `Compressor`. `stats()` adds "refused", the messages that were
    reported and ignored. The port `status` tells of those and of GPU faults.
    """

    def __init__(
        self,
        reference: Reference | None = None,
        pulses: float | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(
            None if reference is None else as_reference(reference),
            None if pulses is None else count("pulses", pulses),
            engine_options(options),
        )
        tell_calibration_rate(options, self._set_calibration_rate)

    def set_reference(self, reference: Reference | Live) -> None:
        """Use `reference` from the next PDU on. A `Live` one is refused."""
        super().set_reference(as_reference(reference))
