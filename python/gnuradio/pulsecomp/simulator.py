"""A radio and its targets, simulated."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pulsecomp._options import count, optional_count
from pulsecomp._references import Reference, as_filter

from . import _radio

SPEED_OF_LIGHT = 299_792_458.0


class Target(NamedTuple):
    """A point target, in metres and metres a second. One that closes has a positive velocity."""

    range: float
    velocity: float = 0.0
    amplitude: complex = 1.0


def _target(given: Any) -> Target:
    try:
        target = Target(**given) if isinstance(given, Mapping) else Target(*given)
        return Target(float(target.range), float(target.velocity), complex(target.amplitude))
    except (TypeError, ValueError):
        raise TypeError(
            f"targets is a list, in which a target is (range, velocity, amplitude), not {given!r}"
        ) from None


def _overflow(given: Any) -> tuple[int, int]:
    if np.shape(given) != (2,):
        raise TypeError(f"overflows is a list of pairs (item, samples lost), but holds {given!r}")
    return count("overflows", given[0]), count("overflows", given[1])


class echo_simulator(_radio.Simulator):
    """The stream that a radio would receive while it sends `reference` every `pri` seconds.

    Each of `targets` is a `Target`, or its fields as a tuple or dictionary. `leakage` is the
    amplitude of the direct path, `clutter` the RMS amplitude of a still scatterer in each range
    bin, and `noise` the RMS amplitude in each sample. `delay` is the radio's own, in seconds.

    Reception begins at `start_time` on the radio's clock and lasts for `pulses` intervals, or
    without end. It runs as fast as the flowgraph takes it. `overflows` lists pairs (output item,
    samples lost before it), and `overflow_rate` adds that many random ones a second, each of up to
    `overflow_length` seconds (two intervals). The first sample and the first after each overflow
    are tagged as UHD tags them, unless `timestamps` is false. `stats()` counts what was lost.
    """

    def __init__(
        self,
        reference: Reference,
        sample_rate: float,
        pri: float,
        targets: Iterable[Sequence[complex] | Mapping[str, complex]] = (),
        *,
        center_frequency: float = 1e9,
        wave_speed: float = SPEED_OF_LIGHT,
        leakage: float = 0.0,
        clutter: float = 0.0,
        noise: float = 0.0,
        delay: float = 0.0,
        start_time: float = 0.0,
        epoch: float = 0.0,
        pulses: float | None = None,
        timestamps: bool = True,
        overflows: Iterable[tuple[float, float]] = (),
        overflow_rate: float = 0.0,
        overflow_length: float | None = None,
        channels: float = 1,
        seed: int = 0,
        threads: int = 0,
    ) -> None:
        super().__init__(
            as_filter(reference),
            sample_rate,
            pri,
            [_target(target) for target in targets],
            [_overflow(overflow) for overflow in overflows],
            center_frequency=center_frequency,
            wave_speed=wave_speed,
            leakage=leakage,
            clutter=clutter,
            noise=noise,
            delay=delay,
            start_time=start_time,
            epoch=epoch,
            pulses=None if pulses is None else count("pulses", pulses),
            timestamps=timestamps,
            overflow_rate=overflow_rate,
            overflow_length=overflow_length,
            channels=count("channels", channels),
            seed=count("seed", seed),
            threads=count("threads", threads),
        )

    def set_reference(self, reference: Reference, pulse_index: float | None = None) -> int:
        """Change the waveform and announce it on the port `reference`, as `pulse_source` does."""
        return super().set_reference(
            as_filter(reference), optional_count("pulse_index", pulse_index)
        )
