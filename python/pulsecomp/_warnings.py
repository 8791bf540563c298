"""The types of the package's warnings, by which a program can filter them."""

import sys
import warnings


class GpuFaultWarning(RuntimeWarning):
    """The GPU failed, so the CPU did the work. The result is right."""


class LostDataWarning(RuntimeWarning):
    """Samples, cells or a pulse's reference were unusable: masked, NaN, silent or out of range."""


class CalibrationWarning(UserWarning):
    """Pulses of a loopback had to be left out, or its phase did not hold still."""


def warn(message: str, category: type[Warning]) -> None:
    """Give a warning that points at the line which called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
