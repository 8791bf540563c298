"""The types of the package's warnings, by which a program can filter them."""


class GpuFaultWarning(RuntimeWarning):
    """The GPU failed, so the CPU did the work. The result is right."""


class LostDataWarning(RuntimeWarning):
    """Samples or cells could not be searched, because they were masked, NaN or out of range."""


class CalibrationWarning(UserWarning):
    """Pulses of a loopback had to be left out, or its phase did not hold still."""
