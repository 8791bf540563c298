"""Lets a block hold its calibration against the sample rate that its input states."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from pulsecomp.calibration import Calibration, read_calibration


def tell_calibration_rate(
    options: Mapping[str, Any], tell: Callable[[float], None], sample_rate: float | None = None
) -> None:
    """Call `tell` with the rate at which the `calibration` option was measured, if it has one.

    `sample_rate` picks the entry of a file that has several.
    """
    calibration = options.get("calibration")
    if isinstance(calibration, str | os.PathLike) and calibration:
        calibration = read_calibration(calibration, sample_rate)
    if isinstance(calibration, Calibration) and calibration.sample_rate is not None:
        tell(calibration.sample_rate)
