"""The engines behind one `Compressor` or `PulseDoppler`, and the choice of one for each call."""

from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar, get_args

from . import _compress, _detect
from ._arrays import STORED_AS, Array, NumPyArrays, adopted, as_samples
from ._filter import Filter
from ._options import Stats
from ._references import Live, pulse_rows

Engine = TypeVar("Engine", _compress.Engine, _detect.Chain)
_Count = Literal["samples", "batches", "lost_pulses", "faults"]
_COUNTS: tuple[_Count, ...] = get_args(_Count)


class Engines(Generic[Engine]):
    """Makes an engine for each input format and kind of reference, when it is first needed.

    The first is made at once, for calls of `pulses` pulses, so that bad options are refused early.
    """

    def __init__(
        self,
        reference: Filter | Live,
        options: dict[str, Any],
        make: Callable[[Filter | Live, _compress.Settings], Engine],
        pulses: int = 1,
    ) -> None:
        self._reference = reference
        self._options = options
        self._make: Callable[[Filter | Live, _compress.Settings], Engine] = make
        self._rows = pulse_rows(reference, options)
        # By the input's format and the live references', which is None on the stored path.
        self._made: dict[tuple[str, str | None], Engine] = {}
        live_format = None
        if isinstance(reference, Live):
            live_format = reference.format or "cf32"
        elif self._rows and not self._rows.are_stored_for(pulses):
            live_format = "cf32"
        self.latest: Engine = self._engine(options.get("input_format", "cf32"), live_format)

    def for_call(
        self,
        library: NumPyArrays,
        x: Array,
        input_format: str,
        pulses: int,
        given: Array | None,
        first_pulse: int,
    ) -> tuple[Engine, Array | None, int]:
        """Return the engine for `x`, with any live references beside `x` and their number.

        `given` is the call's `references`. Keep the references until the work is done.
        """
        references, live_format, rows = None, None, 0
        if isinstance(self._reference, Live):
            references, live_format, rows = _live_samples(self._reference, given, input_format)
            references = library.beside(references, x)
        elif given is not None:
            raise TypeError("references is for a Live reference, but this one is stored")
        elif self._rows and not self._rows.are_stored_for(pulses):
            references = self._rows.beside(library, x, pulses, first_pulse)
            live_format, rows = "cf32", pulses
        engine = self.latest = self._engine(input_format, live_format)
        return engine, references, rows

    def stats(self) -> Stats:
        """Return the latest engine's statistics, with the counts of them all."""
        stats = self.latest.stats()
        for other in [
            each.stats() for each in list(self._made.values()) if each is not self.latest
        ]:
            for name in _COUNTS:
                stats[name] += other[name]
        return stats

    def _engine(self, input_format: str, live_format: Any) -> Engine:
        engine = self._made.get((input_format, live_format))
        if engine is None:
            reference = self._reference
            engine = self._made[input_format, live_format] = self._make(
                Live(reference.length, live_format) if live_format else reference,
                _compress.Settings({**self._options, "input_format": input_format}),
            )
        return engine


def _live_samples(live: Live, references: Array | None, like: str) -> tuple[Array, str, int]:
    """Return `references` as dense memory, with their format and their number.

    If their type is the one that the input's format `like` has, then that is their format too.
    """
    if references is None:
        raise TypeError("a Live reference needs its samples in each call: pass references=")
    library, rows = adopted(references)
    named = live.format or (like if library.dtype(rows) == STORED_AS[like] else None)
    rows, live_format, shape = as_samples(library, rows, named, "references")
    if shape in ((live.length,), (live.length, 1)):
        return rows, live_format, 1
    if shape[1:] != (live.length,):
        raise ValueError(f"references must have the shape (pulses, {live.length}), not {shape}")
    return rows, live_format, shape[0]
