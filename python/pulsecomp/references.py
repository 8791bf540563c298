"""The basic references and their windows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _compress
from ._options import as_vector, count, unmasked


def lfm(
    bandwidth: float, duration: float, sample_rate: float, center: float = 0.0
) -> NDArray[np.complex64]:
    """Return a linear sweep of `round(duration * sample_rate)` unit samples.

    It passes `center` hertz at its middle: a sound card's ping from 8 to 16 kHz has a `bandwidth`
    of 8e3 and a `center` of 12e3. A negative bandwidth sweeps down.
    """
    return _compress.lfm(bandwidth, duration, sample_rate, center)


def barker(length: int = 13, samples_per_chip: int = 1) -> NDArray[np.complex64]:
    """Return the Barker code of 2, 3, 4, 5, 7, 11 or 13 chips."""
    return _compress.barker(count("length", length), count("samples_per_chip", samples_per_chip))


def doppler_bank(
    reference: ArrayLike, frequencies: ArrayLike, sample_rate: float
) -> NDArray[np.complex64]:
    """Return a bank with one row for each frequency: `reference` shifted up by that many hertz."""
    samples, shifts = as_vector("reference", reference), unmasked("frequencies", frequencies)
    return _compress.doppler_bank(samples, shifts, sample_rate).reshape(-1, samples.size)


def window(name: str, length: int) -> NDArray[np.float64]:
    """Return the weights that the option `window=name` gives a pulse of this length."""
    return _compress.window(name, count("length", length))
