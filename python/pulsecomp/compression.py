"""Pulse compression of arrays."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Unpack

import numpy as np

from . import _compress
from ._arrays import Array, GpuArrays, NumPyArrays, adopted, as_samples, to_host
from ._cache import PlanCache
from ._compress import Filter
from ._options import Options, Reference, Stats, as_filter, calibrated_channels, checked_options


class _Call(NamedTuple):
    """What follows from an input's format and shape."""

    input_format: str
    shape: tuple[int, ...]
    engine: _compress.Engine
    layout: tuple[int, int, int]
    out_shape: tuple[int, ...]


class Compressor:
    """Compresses arrays with one reference, keeping its plans and GPU memory between calls.

    `y[k] = scale * sum(x[k + n] * conj(reference[n]))` along the last axis, so an echo that
    starts at sample k peaks at k. Any thread may call it, and it pickles.

    Args:
        reference: The transmitted pulse or a `Filter`. Two axes make a bank, which adds an axis
            to the output before its last, but a column is one reference.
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

    def __init__(self, reference: Reference, **options: Unpack[Options]) -> None:
        self._filter = as_filter(reference)
        self._reference = reference if isinstance(reference, Filter) else to_host(reference).copy()
        self._options = checked_options(options)
        banked = self._filter.bank > 1 or getattr(self._reference, "shape", ())[:-1] == (1,)
        self._bank_axis = (self._filter.bank,) if banked else ()
        complex_output = self._options.get("output", "complex") == "complex"
        self._dtype = "complex64" if complex_output else "float32"
        self._engines: dict[str, _compress.Engine] = {}
        first = _Call(
            "", (), self._engine(self._options.get("input_format", "cf32")), (0, 0, 0), ()
        )
        # The type and form of an input that the engine can read as it is, and what they lead to.
        self._ready: tuple[type | None, Any, NumPyArrays, _Call] = None, (), NumPyArrays(), first

    def __call__(self, x: Array, out: Array | None = None) -> Array:
        """Return the compressed `x`, in `out` if that is given.

        A CuPy array or CUDA tensor gives one of its own kind, computed on its current stream.
        Anything else gives a NumPy array. The output is complex64, or float32 for the real forms.
        A column is one pulse, and gives a column. Masked samples are zeros.
        """
        kind, form, library, call = self._ready
        if type(x) is not kind or library.form(x) != form:
            library, x = adopted(x)
            x, input_format, shape = as_samples(library, x, self._options.get("input_format"))
            if (call.input_format, call.shape) != (input_format, shape):
                call = self._prepare(input_format, shape)
            self._ready = type(x), library.form(x), library, call
        _, _, engine, layout, out_shape = call

        if out is not None:
            if not isinstance(out, type(x)):
                raise TypeError(f"out must be a {type(x).__name__}, as x is")
            if tuple(out.shape) != out_shape or library.dtype(out) != self._dtype:
                raise ValueError(
                    f"out must be {self._dtype} of shape {out_shape}, "
                    f"not {library.dtype(out)} of shape {tuple(out.shape)}"
                )
        direct = out is not None and library.can_fill(out, x)
        y: Array = out if direct else library.empty(x, out_shape, self._dtype)

        if isinstance(library, GpuArrays):
            card, stream = library.stream(x)
            engine.enqueue(library.address(x), layout, library.address(y), card, stream)
        else:
            engine.run(x, layout, y)
        if out is None or direct:
            return y
        out[...] = y
        return out

    def stats(self) -> Stats:
        """Return the device in use, counts of samples, batches and faults, latency and memory."""
        return self._ready[-1].engine.stats()

    def __reduce__(self) -> tuple[Callable[..., "Compressor"], tuple[Any, ...]]:
        return functools.partial(Compressor, **self._options), (self._reference,)

    def _engine(self, input_format: str) -> _compress.Engine:
        if input_format not in self._engines:
            settings = _compress.Settings({**self._options, "input_format": input_format})
            self._engines[input_format] = _compress.Engine(self._filter, settings.options)
        return self._engines[input_format]

    def _prepare(self, input_format: str, shape: tuple[int, ...]) -> _Call:
        calibrated_channels(self._options, shape)
        engine = self._engine(input_format)
        if len(shape) == 2 and shape[0] > 1 and shape[1] == 1 < self._filter.length:
            call = self._prepare(input_format, shape[:1])
            return call._replace(shape=shape, out_shape=(*call.out_shape, 1))
        if shape[1:] == (2,) and 2 < self._filter.length <= shape[0] and input_format[0] == "r":
            raise ValueError(
                f"x would be {shape[0]} pulses of 2 samples. If its columns are I and Q, give "
                "input_format or make them complex; if they are two channels, pass x.T"
            )
        pulses = shape[-2] if len(shape) > 1 else 1
        layout = (math.prod(shape[:-2]), pulses, shape[-1])
        rows = (pulses // self._options.get("presum", 1),) if len(shape) > 1 else ()
        out_shape = (*shape[:-2], *rows, *self._bank_axis, engine.bins(layout))
        return _Call(input_format, shape, engine, layout, out_shape)


def _frozen(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    # One that is too large to be a reference is about to be refused, and is not worth copying.
    return value.dtype, value.shape, value.tobytes() if value.size <= _MOST_TAPS else None


_MOST_TAPS = _compress.max_filter_samples
_PLAIN = frozenset((str, int, float, bool))
_compressors: PlanCache[Compressor] = PlanCache()


def compress(
    x: Array, reference: Reference, out: Array | None = None, **options: Unpack[Options]
) -> Array:
    """Compress `x` along its last axis: `Compressor(reference, **options)(x, out)`.

    Each thread keeps the plans of its last four references, so repeated calls do not plan again.
    """
    if type(reference) is not np.ndarray and not isinstance(reference, Filter):
        reference = to_host(reference)
    # Plain values stand for themselves, but for a calibration's path: its file may change.
    given: Mapping[str, Any] = options
    settings = given
    if "calibration" in given or not _PLAIN.issuperset(map(type, given.values())):
        given = checked_options(given)
        settings = {name: _frozen(value) for name, value in given.items()}
    key = settings, _frozen(reference)
    compressor = _compressors.find(key) or _compressors.add(key, Compressor, reference, **given)
    return compressor(x, out)
