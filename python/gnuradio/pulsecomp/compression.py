"""The compression blocks."""

from typing import Unpack

from pulsecomp._options import BLOCK_KEYWORDS, BlockOptions, count, engine_options
from pulsecomp._references import Live, Reference, as_reference

from . import _compression
from ._calibrated import tell_calibration_rate
from ._changes import change_reference


class matched_filter(_compression.matched_filter):
    """Compresses a continuous stream: an echo that starts at sample k peaks at output k.

    Each channel has one input, and one output for each reference of a bank. The message port
    `reference` takes a new reference, and `status` tells of GPU faults. `stats()` gives the device
    in use, counts, latencies, memory and, if the block had to end the flowgraph, the `error`.

    Args:
        reference: The transmitted pulse, a bank of them, or a `Filter`.
        max_latency: Seconds that a slow source's samples may wait for a batch to fill.
        channels: Phase-coherent channels, compressed in one batch.
        options: Those of `Compressor`, but for `gate` and `presum`. `input_format` sets the type of
            the inputs: "cf32", "ci16" (GRC's sc16), "ci8", "cu8", "rf32" or "ri16".
    """

    def __init__(self, reference: Reference, **options: Unpack[BlockOptions]) -> None:
        super().__init__(as_reference(reference), engine_options(options, BLOCK_KEYWORDS))
        tell_calibration_rate(options, self._set_calibration_rate)

    def set_reference(
        self,
        reference: Reference | Live,
        /,
        pulse_index: float | None = None,
        *,
        unless_announced: bool = False,
    ) -> None:
        """Change the reference, from any thread, at one sample that is tagged `new_reference`.

        A continuous stream has no `pulse_index`. `unless_announced` is as for `pulse_compressor`.
        Raises ValueError, and keeps the old reference, if the new one does not fit the block.
        """
        change_reference(self, reference, pulse_index, unless_announced)


class pulse_compressor(_compression.pulse_compressor):
    """Compresses pulses, each of them one vector item of `samples_per_pulse` samples.

    An output item holds the gate's bins for each reference of a bank, and sums `presum` pulses.
    Each channel has one input and one output. The message ports, `stats()` and the other options
    are those of `matched_filter`.

    With `Live(length)` as the reference there is one more input, the last, which takes each pulse's
    own reference as a vector of `length`. One that is all zero or not finite loses its pulse: that
    counts as zeros, is tagged `missing_samples`, and adds to `lost_pulses` in `stats()`.
    """

    def __init__(
        self, reference: Reference | Live, samples_per_pulse: float, **options: Unpack[BlockOptions]
    ) -> None:
        super().__init__(
            as_reference(reference),
            count("samples_per_pulse", samples_per_pulse),
            engine_options(options, BLOCK_KEYWORDS),
        )
        tell_calibration_rate(options, self._set_calibration_rate)

    def set_reference(
        self,
        reference: Reference | Live,
        /,
        pulse_index: float | None = None,
        *,
        unless_announced: bool = False,
    ) -> None:
        """Change the reference, from any thread, at one pulse that is tagged `new_reference`.

        That is the pulse `pulse_index`, or else the next. With `unless_announced` the call does
        nothing while a transmitter is wired to the port `reference`, as a GRC callback needs.
        Raises ValueError, and keeps the old reference, if the new one does not fit the block.
        """
        change_reference(self, reference, pulse_index, unless_announced)
