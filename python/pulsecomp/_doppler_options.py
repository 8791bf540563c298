"""Checks the keyword arguments that `PulseDoppler` and the `pulse_doppler` block share."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict, get_args

from numpy.typing import ArrayLike

from ._filter import Filter
from ._options import Options, checked_options, count, keywords, number
from ._references import Live, Reference, as_reference
from .calibration import responses

Cells = float | tuple[float, float]
Mti = Literal["none", "two_pulse", "three_pulse"]
CfarMethod = Literal["ca", "go", "so", "os"]

CHAIN_KEYWORDS = keywords("device", "compression", "channels", "maps", "detection")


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


def chain_arguments(
    reference: Reference | Live,
    samples_per_pulse: float,
    pulses: float,
    sample_rate: float,
    pri: float,
) -> tuple[Filter | Live, int, int, float, float]:
    """Return the positional arguments as the engine takes them."""
    return (
        as_reference(reference),
        count("samples_per_pulse", samples_per_pulse),
        count("pulses", pulses),
        number("sample_rate", sample_rate),
        number("pri", pri),
    )


def refuse_output(options: Mapping[str, Any]) -> None:
    """Refuse `output`. The engine cannot tell its default from a request for complex maps."""
    if options.get("output") is not None:
        raise ValueError("output does not apply to a range-Doppler map, which is in power")


def chain_options(options: Mapping[str, Any], sample_rate: float) -> dict[str, Any]:
    """Return the keyword arguments of `PulseDoppler` as `checked_options` does.

    A calibration that was measured at another `sample_rate` is refused.
    """
    refuse_output(options)
    if options.get("method") in get_args(CfarMethod):
        raise ValueError(f"method chooses the GPU's FFT here; write cfar={options['method']!r}")
    if options.get("calibration") is not None:
        options = {**options, "calibration": responses(options["calibration"], sample_rate)}
    checked = checked_options(options, CHAIN_KEYWORDS)
    unused = [name for name in keywords("detection") if name in checked]
    if unused and not checked.get("detect", True):
        raise ValueError(f"{unused[0]} does not apply with detect=False; leave it out")
    return checked
