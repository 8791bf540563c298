"""What the blocks share in changing their reference."""

from pulsecomp._options import count
from pulsecomp._references import Live, Reference, as_reference

from . import _compression


def first_pulse(pulse_index: float | None) -> int | None:
    return None if pulse_index is None else count("pulse_index", pulse_index)


def change_reference(
    block: _compression.computing_block,
    reference: Reference | Live,
    pulse_index: float | None,
    unless_announced: bool,
) -> None:
    if not (unless_announced and block.follows_transmitter()):
        _compression.computing_block.set_reference(
            block, as_reference(reference), first_pulse(pulse_index)
        )
