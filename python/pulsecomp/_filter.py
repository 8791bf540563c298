"""`Filter`: a stored reference with a lead, a transmitted pulse, or a row for each pulse."""

import functools
import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _compress
from ._arrays import Array, NumPyArrays, adopted, dense_on_host, library_of, to_host

Samples = NDArray[np.complex64]


class FilterFields(NamedTuple):
    """The members of the engine's Filter, as bindings/convert.h passes them. Arrays are flat."""

    taps: Samples
    bank: int
    cycle: int
    lead: int
    waveform: Samples
    phases: Samples


_NO_SAMPLES: Samples = np.empty(0, np.complex64)


class PulseRows:
    """A plain reference for each pulse in turn, `[cycle, length]`, on the host or a GPU."""

    def __init__(self, rows: Array) -> None:
        self._rows = rows
        self._placed: tuple[object, Array] = None, None

    def are_stored_for(self, pulses: int) -> bool:
        """Return whether the rows repeat within this many pulses, and can be stored."""
        return self._rows.shape[0] < pulses and self._can_be_stored

    def beside(self, library: NumPyArrays, x: Array, pulses: int, first: int = 0) -> Array:
        """Return a row for each of the `pulses` of `x`, from pulse `first` on, where `x` is."""
        # The last answer is kept, so that the rows cross to a GPU once for many calls.
        cycle = self._rows.shape[0]
        first %= cycle
        place = type(library), library.card(x), pulses, first
        known, rows = self._placed
        if known != place:
            rows, end = self._rows, first + pulses
            if (first, end) != (0, cycle):
                rows = rows[first:end] if end <= cycle else rows[np.arange(first, end) % cycle]
            rows = library.beside(rows, x)
            self._placed = place, rows
        return rows

    @functools.cached_property
    def _can_be_stored(self) -> bool:
        if self._rows.shape[0] * self._rows.shape[1] > _compress.max_filter_samples:
            return False
        rows = to_host(self._rows)
        return bool(np.isfinite(rows).all() and rows.any(axis=1).all())


class Filter:
    """A reference with more to it than its samples.

    `taps` has 1 axis, or 2 for a bank; a column is one reference. With `per_pulse`, a first axis
    holds a reference for each pulse, and they repeat if there are more pulses. `lead` taps come
    before the echo's first sample. `waveform` is the transmitted pulse, where that differs from
    the taps.

    The samples are copied, with one exception. Plain `per_pulse` references in a CuPy array or CUDA
    tensor stay where they are, so do not change them while the Filter is in use.
    """

    _taps: Array
    """`[cycle, bank, length]`, without the phases."""
    _lead: int
    _waveform: Samples
    _phases: Samples
    _pulse_rows: PulseRows | None

    def __init__(
        self,
        taps: ArrayLike,
        lead: int = 0,
        waveform: ArrayLike | None = None,
        per_pulse: bool = False,
    ) -> None:
        library = library_of(taps)
        given: Array = adopted(taps)[1] if library.on_gpu else to_host(taps)
        if not library.holds_numbers(given):
            raise TypeError(f"reference must hold numbers, not {library.dtype(given)}")
        cycle, bank, length = _dimensions(tuple(given.shape), per_pulse)
        if not (isinstance(lead, numbers.Real) and 0 <= lead < 1e18 and lead == int(lead)):
            raise ValueError("lead must be a whole number, zero or more")

        self._lead = int(lead)
        self._phases = _NO_SAMPLES
        self._waveform = _NO_SAMPLES
        if waveform is not None:
            self._waveform = dense_on_host(waveform, "complex64").flatten()
        # Such rows can take the live path, where one that is unusable only loses its pulse.
        plain_rows = per_pulse and bank == 1 and not lead and waveform is None
        if plain_rows:
            _compress.check_size("the reference's length", length, _compress.max_reference_length)
        else:
            # A recording in a reference's place may be too large to copy.
            size = cycle * bank * length
            _compress.check_size("the reference's size", size, _compress.max_filter_samples)

        if plain_rows and library.on_gpu:
            held = library.dense(given, "complex64")
        else:
            library, given = NumPyArrays(), to_host(given)
            held = library.empty(given, given.shape, "complex64")
            held[...] = given
        self._taps = held.reshape(cycle, bank, length)
        self._pulse_rows = PulseRows(held.reshape(cycle, length)) if plain_rows else None
        if not plain_rows:
            _compress.check_filter(self)

    @property
    def taps(self) -> Samples:
        """The taps as a read-only `[cycle, bank, length]`, less a cycle or bank of one."""
        return self._shown(self._expanded()._taps)

    @property
    def waveform(self) -> Samples | None:
        """The transmitted pulses that a designed filter answers, with the axes of `taps`."""
        return self._shown(self._expanded()._waveform) if self._waveform.size else None

    @property
    def length(self) -> int:
        """The taps in one reference."""
        return int(self._taps.shape[2])

    @property
    def lead(self) -> int:
        """The taps that come before the echo's first sample."""
        return self._lead

    @property
    def bank(self) -> int:
        """The references that are all applied to each pulse."""
        return int(self._taps.shape[1])

    @property
    def cycle(self) -> int:
        """The pulses after which the references, and their phases, repeat."""
        return self._phases.size or int(self._taps.shape[0])

    def __repr__(self) -> str:
        return (
            f"Filter(length={self.length}, lead={self.lead}, bank={self.bank}, cycle={self.cycle})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return filter_of, (*self._fields(), self._pulse_rows is not None)

    def _fields(self) -> FilterFields:
        cycle, bank, _ = self._taps.shape
        taps = to_host(self._taps).reshape(-1)
        return FilterFields(taps, bank, cycle, self._lead, self._waveform, self._phases)

    def _expanded(self) -> "Filter":
        return _compress.expanded(self) if self._phases.size else self

    def _shown(self, values: Array) -> Samples:
        axes = (axis for axis in (self.cycle, self.bank) if axis > 1)
        rows = to_host(values).reshape(*axes, -1)
        rows.setflags(write=False)
        return rows


def filter_of(
    taps: Samples,
    bank: int,
    cycle: int,
    lead: int,
    waveform: Samples,
    phases: Samples,
    per_pulse: bool = False,
) -> Filter:
    """Return the Filter with these `FilterFields`, which it neither checks nor copies."""
    made = Filter.__new__(Filter)
    made._taps = taps.reshape(cycle, bank, -1)
    made._lead, made._waveform, made._phases = lead, waveform, phases
    plain = bank == 1 and not (lead or waveform.size or phases.size)
    has_rows = plain and (per_pulse or cycle > 1)
    made._pulse_rows = PulseRows(taps.reshape(cycle, -1)) if has_rows else None
    return made


def _dimensions(shape: tuple[int, ...], per_pulse: bool) -> tuple[int, int, int]:
    """Return the cycle, bank and length of taps that have this shape."""
    one_pulse = shape[1:] if per_pulse else shape
    if len(one_pulse) not in (1, 2):
        raise ValueError(
            "a reference for each pulse must have 2 axes, or 3 for a bank"
            if per_pulse
            else "reference must have 1 axis, or 2 for a bank"
        )
    if 0 in shape:
        raise ValueError("reference is empty")
    bank, length = (1, *one_pulse)[-2:]
    cycle = shape[0] if per_pulse else 1
    return (cycle, 1, bank) if length == 1 else (cycle, bank, length)
