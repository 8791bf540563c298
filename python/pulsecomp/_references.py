"""The kinds of reference, and the choice between the stored path and the live one.

On the stored path the engine transforms each reference once, on the host and in float64, and keeps
its spectrum. On the live path the references come with each call, and the device transforms them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _compress
from ._arrays import STORED_AS
from ._filter import Filter, PulseRows
from ._options import InputFormat, count
from ._warnings import LostDataWarning, warn

Reference = Filter | ArrayLike


@dataclass(frozen=True)
class Live:
    """A reference that comes with each pulse: from a loopback channel, or a noise waveform.

    A block takes each one on its last input, as a vector of `length` samples. `Compressor` and
    `PulseDoppler` take them as `references` in each call. `format` says how they are stored, in the
    words of `input_format`. By default a block's are like its input, and an array's type decides.
    """

    length: int
    format: InputFormat | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", count("length", self.length))
        _compress.check_size("the reference's length", self.length, _compress.max_reference_length)
        if self.format is not None and self.format not in STORED_AS:
            raise ValueError(f"format is {self.format!r}; choose from {', '.join(STORED_AS)}")


def as_filter(reference: Reference | Live) -> Filter:
    """Return `reference` as a Filter, for work that needs its samples beforehand."""
    if isinstance(reference, Live):
        raise TypeError(
            "this needs the reference's samples, which a Live reference does not hold; for a "
            "reference that changes with each pulse, pass Filter(references, per_pulse=True)"
        )
    return reference if isinstance(reference, Filter) else Filter(reference)


def as_reference(reference: Reference | Live) -> Filter | Live:
    """Return `reference` in a form that the engine takes."""
    return reference if isinstance(reference, Live) else as_filter(reference)


def suits_live_path(options: Mapping[str, Any], length: int) -> bool:
    """Return whether references of this length can take the live path with the checked options."""
    window = options.get("window")
    spans_row = not isinstance(window, np.ndarray) or window.size == length
    fits = 0 < length <= _compress.max_reference_length
    return fits and spans_row and not options.get("resident")


def pulse_rows(reference: Filter | Live, options: Mapping[str, Any]) -> PulseRows | None:
    """Return the rows of a Filter that may take the live path with the checked options."""
    if isinstance(reference, Filter) and suits_live_path(options, reference.length):
        return reference._pulse_rows
    return None


def warn_of_unusable_references(lost: int) -> None:
    """Warn of any pulses that the live path has lost, in a function that has no `stats()`."""
    if lost:
        message = (
            f"{lost} pulses had a reference that was all zero or not finite, and count as zeros"
        )
        warn(message, LostDataWarning)
