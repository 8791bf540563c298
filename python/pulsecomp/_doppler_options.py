"""Checks the keyword arguments that `PulseDoppler` and the `pulse_doppler` block share."""

import numbers
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from ._compress import Filter
from ._options import Options, Reference, as_filter, checked_options, count
from .calibration import responses

Cells = float | tuple[float, float]
Mti = Literal["none", "two_pulse", "three_pulse"]
CfarMethod = Literal["ca", "go", "so", "os"]

_FOR_DETECTION = ("guard", "train", "pfa", "cfar", "rank", "group", "max_detections")


class DopplerOptions(TypedDict, total=False):
    """The options for maps and detection. `PulseDoppler` describes them."""

    doppler_window: str | ArrayLike
    mti: Mti
    overlap: float
    sum_channels: bool
    detect: bool
    guard: Cells | None
    train: Cells | None
    pfa: float
    cfar: CfarMethod
    rank: float
    group: bool
    max_detections: float
    t0: float
    carrier: float | None
    wave_speed: float


class ChainOptions(DopplerOptions, Options, total=False):
    """The keyword arguments of `PulseDoppler`."""

    channels: int


def cells(name: str, value: Any, axes: int = 2) -> tuple[int, int]:
    """Return `value` as (doppler, range). One number stands for each of the map's `axes`."""
    if np.shape(value) == (2,):
        return count(name, value[0]), count(name, value[1])
    if np.shape(value) not in ((), (1,)):
        raise ValueError(f"{name} must be a number of cells or (doppler, range), not {value!r}")
    each = count(name, np.asarray(value).item())
    return (each if axes == 2 else 0), each


def number(name: str, value: Any) -> float:
    """Return `value`, which must be a real number."""
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def chain_arguments(
    reference: Reference, samples_per_pulse: float, pulses: float, sample_rate: float, pri: float
) -> tuple[Filter, int, int, float, float]:
    """Return the positional arguments as the engine takes them."""
    return (
        as_filter(reference),
        count("samples_per_pulse", samples_per_pulse),
        count("pulses", pulses),
        number("sample_rate", sample_rate),
        number("pri", pri),
    )


def _checked(name: str, value: Any) -> Any:
    if name == "doppler_window":
        return checked_options({"window": value})["window"]
    if name in ("guard", "train"):
        return cells(name, value)
    if name in ("overlap", "max_detections"):
        return count(name, value)
    if name in ("sum_channels", "detect", "group"):
        return bool(value)
    return str(value) if name in ("mti", "cfar") else number(name, value)


def refuse_output(options: Mapping[str, Any]) -> None:
    """Refuse `output`. The engine cannot tell its default from a request for complex maps."""
    if options.get("output") is not None:
        raise ValueError("output does not apply to a range-Doppler map, which is in power")


def split_options(
    options: Mapping[str, Any], sample_rate: float | None = None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return plain values for `_detect.DopplerOptions`, and for `_compress.Options`.

    A calibration that was measured at another `sample_rate` is refused.
    """
    ours = DopplerOptions.__annotations__
    refuse_output(options)
    others = {name: value for name, value in options.items() if name not in ours}
    if others.get("method") in ("ca", "go", "so", "os"):
        raise ValueError(f"method chooses the GPU's FFT here; write cfar={others['method']!r}")
    if others.get("calibration") is not None:
        others["calibration"] = responses(others["calibration"], sample_rate)
    doppler = {
        name: _checked(name, value)
        for name, value in options.items()
        if name in ours and value is not None
    }
    unused = [name for name in _FOR_DETECTION if name in doppler]
    if unused and not doppler.get("detect", True):
        raise ValueError(f"{unused[0]} does not apply with detect=False; leave it out")
    return doppler, checked_options(others, ChainOptions)
