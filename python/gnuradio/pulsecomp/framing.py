"""The transmitter's and the receiver's ends of the pulse grid."""

from typing import Literal

import numpy as np

from pulsecomp import _design
from pulsecomp._options import count, optional_count
from pulsecomp._references import Reference, as_filter

from . import _radio


def _sent_pulse(reference: Reference | None) -> list[complex]:
    if reference is None:
        return []
    # The search ignores phase, so of a phase cycle it needs only the one pulse that is stored.
    sent = _design.transmitted(as_filter(reference))._taps
    if sent.shape[:2] != (1, 1):
        raise ValueError("the direct path needs one reference, not a bank or one for each pulse")
    return list(np.trim_zeros(sent[0, 0], "b").tolist())


class pulse_framer(_radio.Framer):
    """Cuts a receiver's stream into one vector of `samples_per_pulse` for each pulse.

    `pri`, `start_delay` (from a pulse to its first sample kept), `epoch` and `max_gap` are in
    seconds. `sync` says where pulses begin:

    - "time": pulse n at `epoch + n * pri` on the radio's clock, from `rx_time` tags;
    - "tag": at each tag named `tag`;
    - "count": every `pri` from the first sample;
    - "direct_path": at the transmit leakage, found by correlating with `reference`.

    `tag`, `reference` and `epoch` are refused where `sync` has no use for them.

    Each channel is placed by its own timestamps, so two radios on one clock stay aligned.

    With `loopback`, one more input takes a channel that carries what is sent. Its output has that
    many samples from each pulse's beginning, for a block whose reference is `Live(loopback)`.
    If any of them is lost, all are zeros.

    A pulse that lost samples is filled with zeros, or with `on_gap="drop"` left out. A gap longer
    than `max_gap` (one second, or 16 intervals if longer) is not filled. Each pulse is tagged
    `pulse_index` and `pulse_time`, and where they apply `lost_samples`, `missing_samples`,
    `pulse_break` and `range_axis`. `stats()` gives the totals, and under "error" the reason if the
    block has stopped the flowgraph. The port `status` tells of that too.
    """

    def __init__(
        self,
        sample_rate: float,
        pri: float,
        samples_per_pulse: float,
        sync: Literal["time", "tag", "count", "direct_path"] = "time",
        on_gap: Literal["zero", "drop"] = "zero",
        *,
        start_delay: float = 0.0,
        epoch: float = 0.0,
        max_gap: float | None = None,
        tag: str = "",
        reference: Reference | None = None,
        input_format: Literal["cf32", "ci16", "ci8", "cu8", "rf32", "ri16"] = "cf32",
        channels: float = 1,
        loopback: float = 0,
    ) -> None:
        super().__init__(
            sample_rate,
            pri,
            count("samples_per_pulse", samples_per_pulse),
            sync=sync,
            on_gap=on_gap,
            start_delay=start_delay,
            epoch=epoch,
            max_gap=max_gap,
            tag=tag,
            reference=_sent_pulse(reference),
            input_format=input_format,
            channels=count("channels", channels),
            loopback=count("loopback", loopback),
        )


class pulse_source(_radio.Source):
    """Sends `reference` at `epoch + n * pri` seconds, from `start_time` on the radio's clock.

    `mode="continuous"` puts zeros between the pulses; `"burst"` sends only the pulses. Each
    transmission is tagged `tx_sob`, `tx_time` and `tx_eob` for UHD's sink, and each burst with its
    length if `length_tag` names a tag. The stream ends after `pulses`, if that is given.

    `set_start_time(seconds)` takes effect at the next pulse, and `pulses()` counts those begun. The
    message port `reference` announces each new waveform: wire it to the framer or the compressor.
    """

    def __init__(
        self,
        reference: Reference,
        sample_rate: float,
        pri: float,
        mode: Literal["continuous", "burst"] = "continuous",
        *,
        start_time: float = 0.0,
        epoch: float = 0.0,
        amplitude: float = 1.0,
        pulses: float | None = None,
        length_tag: str = "",
    ) -> None:
        super().__init__(
            as_filter(reference),
            sample_rate,
            pri,
            mode=mode,
            start_time=start_time,
            epoch=epoch,
            amplitude=amplitude,
            pulses=None if pulses is None else count("pulses", pulses),
            length_tag=length_tag,
        )

    def set_reference(self, reference: Reference, pulse_index: float | None = None) -> int:
        """Send `reference` from pulse `pulse_index` on, and return that index.

        By default it is the next pulse that suits the blocks on the port `reference`, which hear of
        the change. Raises ValueError, and changes nothing, if any of them refuses it.
        """
        return super().set_reference(
            as_filter(reference), optional_count("pulse_index", pulse_index)
        )
