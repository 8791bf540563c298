"""Waveforms, the filters that lower their sidelobes, and figures of merit.

A code's `length` counts chips, and each chip is held for `samples_per_chip` unit samples.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _design, _recordings
from ._filter import Filter, Samples
from ._options import as_vector, count, engine_options, unmasked
from ._references import Reference, as_filter

__all__ = [
    "Quality",
    "ambiguity",
    "analytic",
    "cycle",
    "frank",
    "golay",
    "m_sequence",
    "measure",
    "mismatched_filter",
    "nlfm",
    "p1",
    "p2",
    "p3",
    "p4",
    "phase_cycle",
    "spectral_weighting",
    "transmitted",
    "zadoff_chu",
]


def _chips(length: float, samples_per_chip: float) -> tuple[int, int]:
    return count("length", length), count("samples_per_chip", samples_per_chip)


def _tapered(reference: Reference, window: str | ArrayLike) -> Filter:
    return _design.tapered(as_filter(reference), engine_options({"window": window}))


def nlfm(
    bandwidth: float, duration: float, sample_rate: float, shape: str | ArrayLike = "taylor:5,40"
) -> Samples:
    """Return a sweep like `lfm` whose power spectrum follows the window `shape`.

    Its matched filter has about that window's sidelobes, without the window's loss.
    """
    return _design.nlfm(bandwidth, duration, sample_rate, engine_options({"window": shape}))


def frank(length: int, samples_per_chip: int = 1) -> Samples:
    """Return the Frank code, whose length is a square."""
    return _design.frank(*_chips(length, samples_per_chip))


def p1(length: int, samples_per_chip: int = 1) -> Samples:
    """Return the P1 code, whose length is a square."""
    return _design.p1(*_chips(length, samples_per_chip))


def p2(length: int, samples_per_chip: int = 1) -> Samples:
    """Return the P2 code, whose length is an even square."""
    return _design.p2(*_chips(length, samples_per_chip))


def p3(length: int, samples_per_chip: int = 1) -> Samples:
    """Return the P3 code of any length."""
    return _design.p3(*_chips(length, samples_per_chip))


def p4(length: int, samples_per_chip: int = 1) -> Samples:
    """Return the P4 code of any length."""
    return _design.p4(*_chips(length, samples_per_chip))


def zadoff_chu(length: int, root: int = 1, samples_per_chip: int = 1) -> Samples:
    """Return a Zadoff-Chu sequence. `root` is less than `length` and shares no factor with it."""
    chips, per_chip = _chips(length, samples_per_chip)
    return _design.zadoff_chu(chips, count("root", root), per_chip)


def m_sequence(length: int, samples_per_chip: int = 1) -> Samples:
    """Return a maximal-length sequence of +1 and -1, of 2**m - 1 chips."""
    return _design.m_sequence(*_chips(length, samples_per_chip))


def golay(length: int, samples_per_chip: int = 1) -> Filter:
    """Return a complementary pair of 2**m chips each, as a cycle. Compress it with `presum=2`."""
    return _design.golay(*_chips(length, samples_per_chip))


def cycle(references: Iterable[ArrayLike]) -> Filter:
    """Return references that take turns from pulse to pulse. Shorter ones end in zeros."""
    return _design.cycle(as_vector("each reference", reference) for reference in references)


def phase_cycle(reference: ArrayLike, phases: ArrayLike) -> Filter:
    """Return a cycle of `reference` with each of `phases` in turn, in radians.

    It holds one pulse and a number for each phase, however long the cycle is.
    """
    angles = as_vector("phases", unmasked("phases", phases))
    if angles.dtype.kind == "c":
        raise ValueError("phases are angles in radians, so they cannot be complex")
    return _design.phase_cycle(as_vector("reference", reference), angles)


def transmitted(reference: Reference) -> Samples:
    """Return the pulses that a filter answers, with a row for each of a cycle or bank."""
    return _design.transmitted(as_filter(reference)).taps


def analytic(reference: Reference) -> Filter:
    """Return the filter that passes only the positive frequencies of a real `reference`.

    A real ping leaves its carrier in the output. This gives the envelope, with a peak as high.
    """
    return _design.analytic(as_filter(reference))


def spectral_weighting(
    reference: Reference,
    window: str | ArrayLike,
    bandwidth: float,
    sample_rate: float,
    center: float = 0.0,
) -> Filter:
    """Return the matched filter with `window` laid over the band `center` ± `bandwidth` / 2.

    Nothing outside that band passes. An array of weights is stretched across it.
    """
    options = engine_options({"window": window})
    return _design.spectral_weighting(as_filter(reference), options, bandwidth, sample_rate, center)


def mismatched_filter(
    reference: Reference,
    length: int | None = None,
    mainlobe: int | None = None,
    regularization: float = 1e-3,
) -> Filter:
    """Return the filter whose output is nearest, in least squares, to a main lobe alone.

    `length` counts taps, by default four times the pulse's. The main lobe covers `mainlobe` lags
    on each side of the peak: by default those within a chip of a code, or within two resolution
    cells of a sweep. More `regularization` gives less SNR loss and higher sidelobes.
    """
    return _design.mismatched_filter(
        as_filter(reference),
        None if length is None else count("length", length),
        None if mainlobe is None else count("mainlobe", mainlobe),
        regularization,
    )


class Quality(NamedTuple):
    """What `measure` returns. `resolution` is the main lobe's half-power width in samples."""

    resolution: float
    peak_sidelobe_db: float
    integrated_sidelobe_db: float
    snr_loss_db: float


def measure(
    reference: Reference, window: str | ArrayLike = "none", interpolate: bool | None = None
) -> Quality:
    """Rate what `compress` makes of one noiseless echo. A cycle's pulses are summed.

    With `interpolate` the response is read between samples too, as suits a sweep. Without, it is
    read at the samples, as suits a code. By default the pulse decides. The floor is -200 dB.
    """
    return Quality(*_design.measure(_tapered(reference, window), interpolate))


def ambiguity(
    reference: Reference,
    frequencies: ArrayLike,
    sample_rate: float,
    window: str | ArrayLike = "none",
    pri: float | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """Return delays in seconds, and the output's magnitude as `[frequencies, delays]`.

    Each row is for a unit echo with that Doppler shift in hertz. A cycle's pulses are summed, and
    are `pri` seconds apart or else back to back.
    """
    taps = _tapered(reference, window)
    shifts = as_vector("frequencies", unmasked("frequencies", frequencies))
    first_lag, row = _design.ambiguity(taps, 0.0, sample_rate, pri)
    _recordings.check_host_memory("the ambiguity function", shifts.size * row.nbytes)
    rows = np.empty((shifts.size, row.size), np.float32)
    for index, shift in enumerate(shifts):
        rows[index] = _design.ambiguity(taps, shift, sample_rate, pri)[1]
    return (first_lag + np.arange(row.size)) / sample_rate, rows
