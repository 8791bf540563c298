"""Checks the keyword arguments that functions and blocks share, and hands them to the engine.

The options are declared in lib/core/option_table.cpp. The TypedDicts repeat them for type checkers.
"""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _compress
from ._arrays import to_host

InputFormat = Literal["cf32", "ci16", "ci8", "cu8", "rf32", "ri16"]


def keywords(*groups: str) -> dict[str, str]:
    """Return the keyword of each option in these groups of the table, with its kind of value."""
    return {name: kind for name, (group, kind) in _compress.option_table.items() if group in groups}


DEVICE_KEYWORDS = keywords("device")
ARRAY_KEYWORDS = keywords("device", "compression")
BLOCK_KEYWORDS = keywords("device", "compression", "channels", "stream")


class Options(TypedDict, total=False):
    """The keyword arguments of `compress` and `Compressor`, which describes them."""

    window: str | ArrayLike
    normalize: Literal["peak", "noise", "none"]
    input_format: InputFormat
    output: Literal["complex", "magnitude", "power", "db"]
    gate: tuple[float, float] | None
    presum: float
    calibration: Any
    device: str
    method: Literal["auto", "cufft"]
    threads: int
    resident: bool
    on_fault: Literal["cpu", "stop"]
    deadline: float


class BlockOptions(Options, total=False):
    """The keyword arguments of the blocks."""

    max_latency: float
    channels: int


class Stats(TypedDict):
    """What `stats()` returns. Latencies are in seconds."""

    device: str
    device_name: str
    method: str
    note: str
    samples: int
    batches: int
    lost_pulses: int
    faults: int
    last_fault: str
    error: str
    latency_p50: float
    latency_p99: float
    latency_max: float
    host_bytes: int
    device_bytes: int


def count(name: str, value: float) -> int:
    """Return `value` as a count. A float such as `samp_rate * 1e-3` must be all but whole."""
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= value < 2**63 or not math.isclose(value, round(value), rel_tol=1e-12):
        raise ValueError(f"{name} is {value}, but must be a whole number from 0 to 2**63")
    return round(value)


def optional_count(name: str, value: float | None) -> int | None:
    """Return `value` as a count, unless it is None."""
    return None if value is None else count(name, value)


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


def as_vector(name: str, value: ArrayLike) -> NDArray[Any]:
    """Return `value` with one axis. It may be a row or a column, as MATLAB's vectors are."""
    array = to_host(value)
    if array.ndim == 2 and 1 in array.shape:
        array = array.reshape(-1)
    if array.ndim != 1 or array.dtype.kind not in "biufc":
        raise ValueError(f"{name} must be an array of numbers with 1 axis")
    return array


def unmasked(name: str, value: ArrayLike) -> ArrayLike:
    """Return `value`, which holds settings rather than samples, so that 0 cannot fill a gap."""
    if np.ma.getmask(value).any():
        raise ValueError(f"{name} has masked values; leave them out, as with .compressed()")
    return value


def _name(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}")
    return value


def _window(name: str, value: Any) -> str | NDArray[np.float64]:
    if isinstance(value, str):
        return value
    weights = to_host(value)
    if weights.ndim == 0 or weights.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be a name such as 'taylor:4,35', or an array of real weights"
        )
    return as_vector(name, weights).astype(np.float64)


def _flag(name: str, value: Any) -> bool:
    if value not in (False, True):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _gate(name: str, value: Any) -> tuple[int, int]:
    if np.shape(value) != (2,):
        raise ValueError(f"{name} must be a pair of bins (start, stop), not {value!r}")
    return cells(name, value)


def _calibration(_: str, value: Any) -> list[tuple[float, complex]]:
    from . import calibration  # It imports this module.

    return calibration.responses(value)


# For each kind of value, a function of the keyword and the value. The engine checks the range.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "name": _name,
    "window": _window,
    "flag": _flag,
    **dict.fromkeys(("count", "positive_count"), count),
    **dict.fromkeys(("number", "seconds", "hertz", "speed"), number),
    "gate": _gate,
    "cells": cells,
    "calibration": _calibration,
}


def checked_options(
    options: Mapping[str, Any], known: Mapping[str, str] = ARRAY_KEYWORDS
) -> dict[str, Any]:
    """Return `options` as plain values for `_compress.Settings`. None stands for the default."""
    checked = {}
    for name, value in options.items():
        if name not in known:
            raise TypeError(f"unknown option {name!r}; choose from {', '.join(known)}")
        if value is not None:
            checked[name] = _CHECKS[known[name]](name, value)
    return checked


def engine_options(
    options: Mapping[str, Any], known: Mapping[str, str] = ARRAY_KEYWORDS
) -> _compress.Options:
    """Return `options` as the engine's own struct."""
    return _compress.Settings(checked_options(options, known)).options


def calibrated_channels(checked: Mapping[str, Any], shape: tuple[int, ...]) -> int:
    """Return the channels that the calibration tells apart. Samples of `shape` must have them."""
    channels = max(1, len(checked.get("calibration", ())))
    if channels > 1 and shape[-3:-2] != (channels,):
        raise ValueError(
            f"the calibration has {channels} channels, so x must have the shape "
            f"(..., {channels}, pulses, samples), not {shape}"
        )
    return channels
