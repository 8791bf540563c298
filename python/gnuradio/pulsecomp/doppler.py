"""The block that finds targets, and its display."""

from typing import Unpack

from pulsecomp import _compress
from pulsecomp._doppler_options import ChainOptions, chain_arguments, chain_options
from pulsecomp._references import Live, Reference

from . import _doppler
from ._calibrated import tell_calibration_rate
from ._changes import change_reference
from .map_display import range_doppler_display

__all__ = ["pulse_doppler", "range_doppler_display"]


class pulse_doppler(_doppler.pulse_doppler):
    """Finds targets in pulses, each of them one vector item of `samples_per_pulse` samples.

    The arguments are those of `PulseDoppler`. Each channel has one input. For each map, the message
    port `detections` sends a dictionary with its `time` and the vectors `range`, `velocity` and
    `snr_db`. The maps are optional outputs, and leave a GPU only if they are connected. The ports
    `reference` and `status`, and `stats()`, are those of `matched_filter`. A `Live` reference adds
    a last input, as for `pulse_compressor`.

    The tags of `pulse_framer` give the times and the range axis, and keep intervals from spanning
    a break. Without `carrier`, an `rx_freq` tag gives it.
    """

    def __init__(
        self,
        reference: Reference | Live,
        samples_per_pulse: float,
        pulses: float,
        sample_rate: float,
        pri: float,
        **options: Unpack[ChainOptions],
    ) -> None:
        arguments = chain_arguments(reference, samples_per_pulse, pulses, sample_rate, pri)
        settings = _compress.Settings(chain_options(options, sample_rate))
        super().__init__(*arguments, settings.doppler, settings.options)
        tell_calibration_rate(options, self._set_calibration_rate, sample_rate)

    def set_reference(
        self,
        reference: Reference | Live,
        /,
        pulse_index: float | None = None,
        *,
        unless_announced: bool = False,
    ) -> None:
        """Change the reference, from any thread, at one interval that is tagged `new_reference`.

        The flowgraph runs on while this works out the new thresholds. Raises ValueError, and keeps
        the old reference, if the new one is refused. The other arguments are as for
        `pulse_compressor`, and no interval spans `pulse_index`.
        """
        change_reference(self, reference, pulse_index, unless_announced)
