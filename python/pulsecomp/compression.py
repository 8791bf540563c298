"""Pulse compression of arrays."""

import collections
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Unpack

import numpy as np

from . import _compress
from ._arrays import Array, GpuArrays, NumPyArrays, adopted, as_samples, library_of, to_host
from ._cache import PlanCache
from ._engines import Engines
from ._filter import Filter, PulseRows
from ._options import Options, Stats, calibrated_channels, checked_options, count
from ._references import (
    Live,
    Reference,
    as_filter,
    as_reference,
    pulse_rows,
    suits_live_path,
    warn_of_unusable_references,
)


class _Call(NamedTuple):
    """What follows from an input's format and shape."""

    input_format: str
    shape: tuple[int, ...]
    layout: tuple[int, int, int]
    """Channels, pulses and samples."""
    out_shape: tuple[int, ...]
    stored: _compress.Engine | None = None
    """The engine, if such an input takes the stored path."""


def _engine(reference: Filter | Live, settings: _compress.Settings) -> _compress.Engine:
    return _compress.Engine(reference, settings.options)


def _is_column(shape: tuple[int, ...], length: int) -> bool:
    """Return whether samples of this shape are one pulse, for a reference of this length."""
    return len(shape) == 2 and shape[0] > 1 and shape[1] == 1 < length


class Compressor:
    """Compresses arrays with one reference, keeping its plans and GPU memory between calls.

    `y[k] = scale * sum(x[k + n] * conj(reference[n]))` along the last axis, so an echo that
    starts at sample k peaks at k. Any thread may call it, and it pickles.

    Args:
        reference: The transmitted pulse, a `Filter` or a `Live`. Two axes make a bank, which adds
            an axis to the output before its last, but a column is one reference.
        window: A taper for the pulse, less the silence that pads it: "none", "hamming", "hann",
            "blackman", "kaiser:6", "taylor:4,35", "chebyshev:60" or an array.
        normalize: "peak" (a unit echo peaks at 1), "noise" (noise keeps its power) or "none".
        input_format: "ci16", "ci8" or "cu8" for integer I and Q on the last axis. Other formats
            follow from the array's type.
        output: "complex", "magnitude", "power" or "db".
        gate: `(start, stop)`, the only bins to compute.
        presum: Pulses, along the last axis but one, to sum coherently into each output pulse.
        calibration: A calibration or its file. With several channels, they are the third axis
            from the end.
        device: "auto", "cpu", "cuda" or "cuda:N".
        method: "cufft" makes the GPU use cuFFT in place of our kernels.
        threads: CPU threads; 0 takes one for each core.
        resident: Keep a kernel waiting on the GPU, for the lowest latency on small arrays in
            host memory. It is refused with `presum` or "cufft".
        on_fault: When the GPU fails, "cpu" warns and finishes there; "stop" raises DeviceError.
        deadline: Seconds after which an unfinished GPU batch counts as a fault.
    """

    def __init__(self, reference: Reference | Live, **options: Unpack[Options]) -> None:
        given = reference if isinstance(reference, Filter | Live) else to_host(reference)
        self._reference = as_reference(given)
        self._options = checked_options(options)
        bank = self._reference.bank if isinstance(self._reference, Filter) else 1
        # An array of one row is a bank of one, which a Filter cannot tell from a lone reference.
        banked = bank > 1 or getattr(given, "shape", ())[:-1] == (1,)
        self._bank_axis = (bank,) if banked else ()
        complex_output = self._options.get("output", "complex") == "complex"
        self._dtype = "complex64" if complex_output else "float32"
        self._engines = Engines(self._reference, self._options, _engine)
        # The type and form of an input that the engine can read as it is, and what they lead to.
        no_call = _Call("", (), (0, 0, 0), ())
        self._ready: tuple[type | None, Any, NumPyArrays, _Call] = None, (), NumPyArrays(), no_call

    def __call__(
        self,
        x: Array,
        out: Array | None = None,
        *,
        references: Array | None = None,
        first_pulse: int = 0,
    ) -> Array:
        """Return the compressed `x`, in `out` if that is given.

        A CuPy array or CUDA tensor gives one of its own kind, computed on its current stream.
        Anything else gives a NumPy array. The output is complex64, or float32 for the real forms.
        A column is one pulse, and gives a column. Masked samples are zeros.

        With a `Live` reference, `references` is `[pulses, length]`, or one row for all the pulses.
        A pulse whose row is all zero or not finite gives zeros, and `stats()` counts it as lost.

        `first_pulse` is the number of the first pulse of `x`, which picks its place in a cycle.
        """
        first = first_pulse and count("first_pulse", first_pulse)
        y, _ = self._compute(x, out, references, first)
        return y if out is None else _delivered(y, out)

    def stats(self) -> Stats:
        """Return the device in use, counts of samples, batches and faults, latency and memory."""
        return self._engines.stats()

    def __reduce__(self) -> tuple[Callable[..., "Compressor"], tuple[Any, ...]]:
        reference: Any = self._reference
        if self._bank_axis == (1,):
            reference = reference.taps[None]
        return functools.partial(Compressor, **self._options), (reference,)

    def _compute(
        self, x: Array, out: Array | None, references: Array | None, first: int = 0
    ) -> tuple[Array, int]:
        """Return the result, which is `out` if the engine can write there, and the pulses lost."""
        kind, form, library, call = self._ready
        if type(x) is not kind or library.form(x) != form:
            library, x = adopted(x)
            x, input_format, shape = as_samples(library, x, self._options.get("input_format"))
            if (call.input_format, call.shape) != (input_format, shape):
                call = self._prepare(input_format, shape)
            self._ready = type(x), library.form(x), library, call
        input_format, _, layout, out_shape, engine = call
        live, rows = None, 0
        if engine is None or references is not None:
            pulses = layout[1]
            engine, live, rows = self._engines.for_call(
                library, x, input_format, pulses, references, first
            )
            if live is None:
                self._ready = type(x), library.form(x), library, call._replace(stored=engine)
            elif rows not in (1, pulses):
                raise ValueError(
                    f"references has {rows} rows, but needs one for each of the {pulses} pulses, "
                    "or one for them all"
                )

        direct = False
        if out is not None:
            if not isinstance(out, type(x)):
                raise TypeError(f"out must be a {type(x).__name__}, as x is")
            if tuple(out.shape) != out_shape or library.dtype(out) != self._dtype:
                raise ValueError(
                    f"out must be {self._dtype} of shape {out_shape}, "
                    f"not {library.dtype(out)} of shape {tuple(out.shape)}"
                )
            direct = library.can_fill(out, x) and (live is None or library.can_fill(out, live))
        y: Array = out if direct else library.empty(x, out_shape, self._dtype)

        if not isinstance(library, GpuArrays):
            return y, engine.run(x, layout, y, live, rows, first)
        address = library.address
        card, stream = library.stream(x)
        start = 0 if live is None else address(live)
        return y, engine.enqueue(address(x), layout, address(y), start, rows, first, card, stream)

    def _prepare(self, input_format: str, shape: tuple[int, ...]) -> _Call:
        calibrated_channels(self._options, shape)
        if _is_column(shape, self._reference.length):
            call = self._prepare(input_format, shape[:1])
            return call._replace(shape=shape, out_shape=(*call.out_shape, 1))
        if shape[1:] == (2,) and 2 < self._reference.length <= shape[0] and input_format[0] == "r":
            raise ValueError(
                f"x would be {shape[0]} pulses of 2 samples. If its columns are I and Q, give "
                "input_format or make them complex; if they are two channels, pass x.T"
            )
        pulses = shape[-2] if len(shape) > 1 else 1
        layout = (math.prod(shape[:-2]), pulses, shape[-1])
        rows = (pulses // self._options.get("presum", 1),) if len(shape) > 1 else ()
        out_shape = (*shape[:-2], *rows, *self._bank_axis, self._engines.latest.bins(layout))
        return _Call(input_format, shape, layout, out_shape)


def _delivered(y: Array, out: Array | None) -> Array:
    if out is None or y is out:
        return y
    out[...] = y
    return out


def _frozen(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    # One that is too large to be a reference is about to be refused, and is not worth copying.
    return value.dtype, value.shape, value.tobytes() if value.size <= _MOST_TAPS else None


_MOST_TAPS = _compress.max_filter_samples
_PLAIN = frozenset((str, int, float, bool))
# This many samples tell references apart, and cost nothing to compare beside the work.
_GLANCE = 2048
# From this length on, sending a reference to the GPU is quicker than finding its stored plan,
# unless a window has to be laid over it.
_LONG_REFERENCE = 1 << 18


class _LivePath:
    """Serves `compress` for the references of one length, with one set of options.

    Each method that compresses returns None if the call is better left to the stored path.
    """

    def __init__(self, length: int, options: Mapping[str, Any]) -> None:
        self._length = length
        self._options = checked_options(options)
        self._always_sent = length >= _LONG_REFERENCE and "window" not in self._options
        self._recent: collections.deque[bytes] = collections.deque(maxlen=PlanCache.KEPT)

    def with_each_row(self, x: Array, rows: PulseRows, out: Array | None) -> Array | None:
        """Compress each pulse with its own row, and warn of those that are lost."""
        library, x = adopted(x)
        x, _, shape = as_samples(library, x, self._options.get("input_format"))
        pulses = 1 if len(shape) < 2 or _is_column(shape, self._length) else shape[-2]
        if rows.are_stored_for(pulses):
            return None
        y, lost = self._compressor._compute(x, out, rows.beside(library, x, pulses))
        warn_of_unusable_references(lost)
        return _delivered(y, out)

    def with_one_row(self, x: Array, reference: Array, out: Array | None) -> Array | None:
        """Compress with a reference that is on the GPU, or that keeps changing."""
        library = library_of(reference)
        sent_anyway = self._always_sent and library_of(x).on_gpu
        if not (library.on_gpu or sent_anyway or self._is_new(reference)):
            return None
        if library.dtype(reference) != "complex64":
            if not library.holds_numbers(reference):
                return None
            # The integers of a reference are its values, and are not scaled as a radio's are.
            reference = library.dense(reference, "complex64")
        y, lost = self._compressor._compute(x, out, reference)
        # The stored path says what is wrong with a reference that is unusable.
        return None if lost else _delivered(y, out)

    @functools.cached_property
    def _compressor(self) -> Compressor:
        return Compressor(Live(self._length, "cf32"), **self._options)

    def _is_new(self, reference: Array) -> bool:
        """Return whether `reference` follows others, and is like none of the last few.

        The answer affects only speed, so a long reference is judged by some of its samples.
        """
        glance = reference[:: self._length // _GLANCE | 1].tobytes()
        if glance in self._recent:
            return False
        self._recent.append(glance)
        return len(self._recent) > 1


_compressors: PlanCache[Compressor] = PlanCache()
_live_paths: PlanCache[_LivePath] = PlanCache()


def _live_path(length: int, options: Mapping[str, Any], settings: object) -> _LivePath:
    key = length, settings
    return _live_paths.find(key) or _live_paths.add(key, _LivePath, length, options)


def compress(
    x: Array, reference: Reference, out: Array | None = None, **options: Unpack[Options]
) -> Array:
    """Compress `x` along its last axis: `Compressor(reference, **options)(x, out)`.

    Each thread keeps the plans of its last four references, so repeated calls do not plan again.
    Nor do calls whose reference is new each time, or lies on the GPU: the device transforms it.
    Pulses that are lost to an unusable row of a `per_pulse` Filter give a `LostDataWarning`.
    """
    # Plain values stand for themselves, but for a calibration's path: its file may change.
    given: Mapping[str, Any] = options
    settings = given
    if "calibration" in given or not _PLAIN.issuperset(map(type, given.values())):
        given = checked_options(given)
        settings = {name: _frozen(value) for name, value in given.items()}

    # The commonest call repeats a short reference, so that is looked for first.
    short = type(reference) is np.ndarray and reference.size <= _GLANCE
    if short and (compressor := _compressors.find((settings, _frozen(reference)))):
        return compressor(x, out)

    y = None
    taps: Any = reference
    if isinstance(taps, (Filter, Live)):
        if rows := pulse_rows(as_filter(taps), given):
            y = _live_path(taps.length, given, settings).with_each_row(x, rows, out)
    else:
        if type(taps) is not np.ndarray:
            library = library_of(taps)
            taps = library.adopt(taps) if library.on_gpu and library_of(x).on_gpu else to_host(taps)
        if len(taps.shape) == 1 and suits_live_path(given, length := taps.shape[0]):
            y = _live_path(length, given, settings).with_one_row(x, taps, out)
        if y is None:
            taps = to_host(taps)
    if y is not None:
        return y
    key = settings, _frozen(taps)
    compressor = _compressors.find(key) or _compressors.add(key, Compressor, taps, **given)
    return compressor(x, out)
