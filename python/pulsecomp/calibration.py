"""Each receive channel's delay, gain and phase, for the `calibration` option."""

import numbers
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from numpy.typing import ArrayLike

from . import _design
from ._arrays import to_host
from ._references import Reference, as_filter
from ._warnings import CalibrationWarning

__all__ = ["Calibration", "calibrate", "read_calibration"]

Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Calibration:
    """`channels` holds what each channel adds: a delay in samples, and a complex gain.

    `sample_rate` is the rate that they were measured at, if it is known.
    """

    channels: list[tuple[float, complex]]
    sample_rate: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", _pairs(self.channels))
        _design.check_calibration(self.channels, self.sample_rate, None)

    def save(self, path: Path) -> None:
        """Write a calibration file, replacing any that is there."""
        _design.write_calibration(_encoded(path), self.channels, self.sample_rate)


def _encoded(path: Path) -> bytes:
    return os.fsencode(os.path.expanduser(path))


def _pairs(channels: Iterable[tuple[float, complex]]) -> list[tuple[float, complex]]:
    def pair(delay: complex, gain: complex) -> tuple[float, complex]:
        # An array of pairs holds its delays as complex numbers.
        if not isinstance(gain, numbers.Number) or delay.imag != 0:
            raise TypeError
        return float(delay.real), complex(gain)

    try:
        return [pair(*channel) for channel in channels]
    except (TypeError, AttributeError):
        raise TypeError(
            "calibration must be a path, a Calibration, or a list with (delay in samples, gain) "
            f"for each channel, not {channels!r}"
        ) from None


def read_calibration(
    path: Path,
    sample_rate: float | None = None,
    radio: str | None = None,
    master_clock_rate: float | None = None,
) -> Calibration:
    """Read a calibration file, or the one entry of gr-plasma's delay file that fits the arguments.

    It is an error if the file was made at a rate other than `sample_rate`.
    """
    channels, rate = _design.read_calibration(
        _encoded(path), sample_rate, radio or "", master_clock_rate
    )
    return Calibration(list(channels), rate)


def calibrate(
    x: ArrayLike, reference: Reference, sample_rate: float | None = None, path_delay: float = 0.0
) -> Calibration:
    """Measure a loopback: `[samples]`, `[pulses, samples]` or `[channels, pulses, samples]`.

    Compressed with the result, the loopback peaks at 1 + 0j at its `path_delay`, in seconds.
    Pulses that had to be left out, and a phase that does not hold still, get a CalibrationWarning.
    """
    samples = to_host(x)
    if not 1 <= samples.ndim <= 3 or samples.dtype.kind not in "fc":
        raise ValueError("x must be a floating-point or complex array with 1, 2 or 3 axes")
    if samples.shape[1:] == (1,):
        samples = samples[:, 0]
    if path_delay and not sample_rate:
        raise ValueError("path_delay is in seconds, so it needs sample_rate")
    notes: list[str] = []
    channels = _design.calibrate(
        samples.reshape((1,) * (3 - samples.ndim) + samples.shape),
        as_filter(reference),
        path_delay * (sample_rate or 0),
        notes,
    )
    for note in notes:
        warnings.warn(note, CalibrationWarning, stacklevel=2)
    return Calibration(list(channels), sample_rate)


def responses(
    value: Path | Calibration | Iterable[tuple[float, complex]], sample_rate: float | None = None
) -> list[tuple[float, complex]]:
    """Return each channel's (delay in samples, gain), for any form of the `calibration` option.

    An empty name or list means no calibration. Pass `sample_rate` where it is known.
    """
    if isinstance(value, str | os.PathLike):
        return read_calibration(value, sample_rate).channels if value else []
    if not isinstance(value, Calibration):
        if not (channels := _pairs(value)):
            return []
        value = Calibration(channels)
    _design.check_calibration(value.channels, value.sample_rate, sample_rate)
    return list(value.channels)
