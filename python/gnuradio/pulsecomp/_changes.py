"""What the blocks share in changing their reference."""

from pulsecomp._options import optional_count
from pulsecomp._references import Live, Reference, as_reference

from . import _compression


def change_reference(
    block: _compression.computing_block,
    reference: Reference | Live,
    pulse_index: float | None,
    unless_announced: bool,
) -> None:
    if not (unless_announced and block.follows_transmitter()):
        _compression.computing_block.set_reference(
            block, as_reference(reference), optional_count("pulse_index", pulse_index)
        )
