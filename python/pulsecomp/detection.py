"""Range-Doppler maps, and the detection of targets in them."""

import functools
import math
import pickle
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _compress, _detect
from ._arrays import Array, GpuArrays, NumPyArrays, adopted, as_samples, to_host
from ._cache import PlanCache
from ._doppler_options import (
    CHAIN_KEYWORDS,
    Cells,
    CfarMethod,
    ChainOptions,
    Mti,
    chain_arguments,
    chain_options,
    refuse_output,
)
from ._engines import Engines
from ._filter import Filter
from ._options import (
    DEVICE_KEYWORDS,
    Options,
    Stats,
    calibrated_channels,
    cells,
    checked_options,
    count,
    number,
)
from ._references import Live, Reference, as_filter, pulse_rows, warn_of_unusable_references
from ._warnings import LostDataWarning, warn

__all__ = ["Detections", "MapAxes", "PulseDoppler", "cfar", "map_axes", "range_doppler"]

_CELL = np.dtype(_detect.cell_record)
_TARGET = np.dtype(_detect.target_record)

_chains: PlanCache[_detect.Chain] = PlanCache()
_detectors: PlanCache[_detect.Cfar] = PlanCache()


class MapAxes(NamedTuple):
    """What the bins of a map measure. A target that closes has positive Doppler and velocity."""

    range: NDArray[np.float64]
    """Metres, for each column."""
    doppler: NDArray[np.float64]
    """Hertz, for each row."""
    velocity: NDArray[np.float64] | None
    """Metres a second, for each row; None without a carrier."""


class Detections(NamedTuple):
    """What `PulseDoppler` returns."""

    targets: NDArray[np.void]
    """`range`, `doppler`, `velocity`, `snr_db`, `power`, both bins, `interval`, `channel` and
    `lost_pulses`."""
    dropped: int
    """Detections that were past a map's `max_detections`."""
    maps: Array | None
    """If asked for, `[interval, doppler, range]`, after any axis for separate channels."""


class DeviceOptions(TypedDict, total=False):
    """The keyword arguments that choose and supervise a device, as for `Compressor`."""

    device: str
    threads: int
    on_fault: Literal["cpu", "stop"]
    deadline: float


def map_axes(
    shape: tuple[int, ...],
    sample_rate: float,
    pri: float,
    carrier: float | None = None,
    t0: float = 0.0,
    wave_speed: float = 299792458.0,
) -> MapAxes:
    """Return the physical axes of maps of this `shape`.

    `pri` is the time from one pulse to the next, and `t0` the round-trip time of range bin 0.
    """
    if len(shape) < 2:
        raise ValueError(f"shape must end in (doppler, range), not {shape}")
    return MapAxes(*_detect.axes(shape[-2], shape[-1], sample_rate, pri, t0, carrier, wave_speed))


def _address(library: NumPyArrays, x: Array | None) -> int:
    if x is None:
        return 0
    return library.address(x) if isinstance(library, GpuArrays) else int(x.ctypes.data)


def _stream(library: NumPyArrays, x: Array) -> tuple[int, int] | None:
    return library.stream(x) if isinstance(library, GpuArrays) else None


def _warn_of_lost_pulses(lost: list[int], pulses: int) -> None:
    worst = lost.index(max(lost))
    message = (
        f"{np.count_nonzero(lost)} of {len(lost)} intervals lost samples that were masked, NaN, or "
        f"too large or small for float32 power, or whose reference was unusable; interval {worst} "
        f"lost some in {lost[worst]} of its {pulses} pulses"
    )
    warn(message, LostDataWarning)


class PulseDoppler:
    """Finds targets in pulses: compression, MTI, the Doppler transform and CFAR in one trip.

    It sets each cell's threshold from the noise correlation that its own filters cause, and keeps
    its plans and GPU memory between calls. Any thread may call it, and it pickles. It takes the
    options of `Compressor`, but for `output`, `presum` and `resident`, and those below.

    Args:
        reference: The transmitted pulse, a `Filter` or a `Live`.
        samples_per_pulse: The length of the receive window.
        pulses: Pulses in each interval, which is the number of Doppler bins.
        sample_rate: In hertz.
        pri: Seconds from one pulse to the next.
        doppler_window: A taper across the pulses, named or given as `window` is.
        mti: "none", "two_pulse" or "three_pulse".
        overlap: Pulses that each interval shares with the next.
        channels: Receive channels.
        sum_channels: Sum their powers into one map, or else keep a map for each.
        detect: False makes only maps.
        guard: Cells on each side, (doppler, range). By default 2 cells and 2 resolution cells.
        train: As `guard`. By default 4 cells and 8 resolution cells.
        pfa: The probability that a cell of noise is over its threshold.
        cfar: "ca", "go", "so" or "os", as the `method` of `cfar`.
        rank: For "os", the share of the training cells at or below the one that it uses.
        group: One interpolated detection for each peak, or else one for each cell.
        max_detections: For each map. The strongest are kept, and the rest counted.
        t0: The round-trip time of a pulse's first sample, in seconds.
        carrier: In hertz. Without it, velocities are NaN.
        wave_speed: In metres a second.
    """

    def __init__(
        self,
        reference: Reference | Live,
        samples_per_pulse: float,
        pulses: float,
        sample_rate: float,
        pri: float,
        **options: Unpack[ChainOptions],
    ) -> None:
        self._arguments = chain_arguments(reference, samples_per_pulse, pulses, sample_rate, pri)
        self._options = chain_options(options, sample_rate)
        make = functools.partial(_chain, self._arguments[1:])
        self._engines = Engines(self._arguments[0], self._options, make, self._arguments[2])

    def __call__(
        self, x: Array, maps: bool = False, *, references: Array | None = None, first_pulse: int = 0
    ) -> Detections:
        """Search each whole interval of `x`: `[pulses, samples]`, after any axis for channels.

        The maps of a CuPy array or CUDA tensor are of its own kind, and stay on its GPU. Samples
        that are masked, NaN or infinite count as zeros, and give a `LostDataWarning`.

        With a `Live` reference, `references` is `[pulses, length]`. A pulse whose row is all zero,
        not finite or a misfire's faint noise is lost in the same way.

        `first_pulse` is the number of the first pulse of `x`, which picks its place in a cycle.
        """
        mask = np.ma.getmask(x)
        library, x = adopted(x)
        x, input_format, shape = as_samples(library, x, self._options.get("input_format"))
        _, samples, least, _, _ = self._arguments
        channels = self._options.get("channels", 1)
        if len(shape) < 2 or (math.prod(shape[:-2]), shape[-1]) != (channels, samples):
            wanted = f"{channels}, " * (channels > 1) + f"pulses, {samples}"
            raise ValueError(f"x must have the shape ({wanted}), not {shape}")
        if shape[-2] < least:
            raise ValueError(f"x has {shape[-2]} pulses, but an interval needs {least}")

        pulses = shape[-2]
        first = count("first_pulse", first_pulse)
        engine, live, rows = self._engines.for_call(
            library, x, input_format, pulses, references, first
        )
        if live is not None and rows != pulses:
            raise ValueError(
                f"references has {rows} rows, but needs one for each of the {pulses} pulses"
            )
        power = None
        if maps or not self._options.get("detect", True):
            apart = not self._options.get("sum_channels", True)
            power = library.empty(x, engine.shape(pulses)[0 if apart else 1 :], "float32")
        found, dropped, lost, advice = engine.run(
            _address(library, x),
            pulses,
            _address(library, power),
            _address(library, live),
            first,
            _stream(library, x),
        )
        targets = found.view(_TARGET)
        if mask is not np.ma.nomask and lost:
            masked = np.reshape(mask, (channels, pulses, -1)).any(axis=(0, 2))
            step = least - self._options.get("overlap", 0)
            lost = [
                min(least, known + int(masked[interval * step :][:least].sum()))
                for interval, known in enumerate(lost)
            ]
            targets["lost_pulses"] = np.array(lost)[targets["interval"]]
        if any(lost):
            _warn_of_lost_pulses(lost, least)
        if advice:
            warn(advice, LostDataWarning)
        return Detections(targets, dropped, power)

    @property
    def axes(self) -> MapAxes:
        """The physical axes of the maps."""
        return MapAxes(*self._engines.latest.axes())

    @property
    def guard(self) -> tuple[int, int]:
        """The guard cells on each side, (doppler, range)."""
        return self._engines.latest.window()[0]

    @property
    def train(self) -> tuple[int, int]:
        """The training cells on each side, (doppler, range)."""
        return self._engines.latest.window()[1]

    def stats(self) -> Stats:
        """Return the device in use, counts of samples, batches and faults, latency and memory."""
        return self._engines.stats()

    def __reduce__(self) -> tuple[Callable[..., "PulseDoppler"], tuple[Any, ...]]:
        return functools.partial(PulseDoppler, **self._options), self._arguments


def _chain(
    arguments: tuple[int, int, float, float], reference: Filter | Live, settings: _compress.Settings
) -> _detect.Chain:
    return _detect.Chain(reference, *arguments, settings.doppler, settings.options)


def range_doppler(
    x: Array,
    reference: Reference,
    doppler_window: str | ArrayLike = "hann",
    mti: Mti = "none",
    **options: Unpack[Options],
) -> Array:
    """Return the power maps `[..., doppler, range]` of `x`, which is `[..., pulses, samples]`.

    A map has `pulses` rows, with zero Doppler in row `pulses // 2` and closing targets after it.
    `map_axes` gives its axes in metres and hertz. By default a unit echo peaks at 1; with `mti`,
    one at half the pulse rate does. The options are those of `Compressor`, but for `output`,
    `presum` and `resident`. A CuPy array or CUDA tensor gives one of its own kind, on its current
    stream. Pulses that are lost to an unusable row of a `per_pulse` Filter give a
    `LostDataWarning`.
    """
    refuse_output(options)
    checked = checked_options(options)
    checked |= checked_options({"doppler_window": doppler_window, "mti": mti}, CHAIN_KEYWORDS)
    library, x = adopted(x)
    x, input_format, shape = as_samples(library, x, checked.get("input_format"))
    if len(shape) < 2:
        raise ValueError(f"x must have the shape (..., pulses, samples), not {shape}")
    channels = calibrated_channels(checked, shape)
    stored = as_filter(reference)
    pulses, samples = shape[-2:]
    rows = pulse_rows(stored, checked)
    live = rows.beside(library, x, pulses) if rows and not rows.are_stored_for(pulses) else None
    taps = stored if live is None else Live(stored.length, "cf32")
    checked.update(detect=False, sum_channels=False, input_format=input_format, channels=channels)
    arguments = samples, pulses, 1.0, 1.0
    key = pickle.dumps((taps, arguments, checked))
    engine = _chains.find(key) or _chains.add(
        key, _chain, arguments, taps, _compress.Settings(checked)
    )

    bins = engine.shape(pulses)[-1]
    power = library.empty(x, (*shape[:-1], bins), "float32")
    sets = math.prod(shape[:-2]) // channels
    # Intervals that lie end to end go in one call.
    together = sets if channels == 1 and live is None and pulses % stored.cycle == 0 else 1
    lost_before = engine.lost_pulses()
    for first in range(0, sets, max(together, 1)):
        engine.run(
            _address(library, x) + x.nbytes // sets * first,
            together * pulses,
            _address(library, power) + power.nbytes // sets * first,
            _address(library, live),
            0,
            _stream(library, x),
        )
    # Every set of channels meets the same references.
    warn_of_unusable_references((engine.lost_pulses() - lost_before) // max(sets, 1))
    return power


def _detector(arguments: tuple[Any, ...], options: dict[str, Any]) -> _detect.Cfar:
    every: tuple[Any, ...] = (*arguments, _compress.Settings(options).options)
    return _detect.Cfar(*every)


def _correlations(correlation: Any) -> tuple[tuple[complex, ...], ...]:
    if correlation is None:
        return (), ()
    pair = len(correlation) == 2 and all(each is None or np.ndim(each) == 1 for each in correlation)
    if not pair and np.ndim(correlation) != 1:
        raise ValueError("correlation must be one sequence for range, or (doppler, range)")
    return tuple(
        () if each is None else tuple(to_host(each).astype(complex).tolist())
        for each in (correlation if pair else (None, correlation))
    )


def cfar(
    power: Array,
    guard: Cells,
    train: Cells,
    pfa: float = 1e-6,
    method: CfarMethod = "ca",
    group: bool = True,
    *,
    rank: float = 0.75,
    looks: int = 1,
    correlation: Any = None,
    **options: Unpack[DeviceOptions],
) -> NDArray[np.void]:
    """Return the detections in a range profile, or in power maps `[..., doppler, range]`.

    Doppler wraps round, and at the ends of the range axis the cells that exist set the threshold.
    The result has the fields `doppler_bin`, `range_bin`, `snr_db`, `power` and `map`, which is the
    flat index over the leading axes. It is ordered by map, then range, then Doppler. Cells that are
    masked, NaN or infinite are left out, with a `LostDataWarning`.

    Args:
        power: Linear power, on the host or a GPU.
        guard: Cells on each side that are left out, (doppler, range). One number is for each axis.
        train: Cells on each side, beyond the guard, that estimate the noise.
        pfa: The probability that a cell of noise is over its threshold.
        method: The estimate: "ca" (the mean), "go" or "so" (the greater or smaller of the means
            before and after) or "os" (the cell at `rank`).
        group: One interpolated detection for each peak, or else one for each cell.
        rank: For "os", the share of the training cells at or below the one that it uses.
        looks: Independent maps whose powers were summed into `power`.
        correlation: The complex cells' correlation at lags 0, 1, 2...: one sequence for range, or
            (doppler, range), where None is independent. Oversampling and windows correlate cells.
    """
    mask = np.ma.getmask(power)
    library, power = adopted(power)
    if not library.dtype(power).startswith(("float", "bfloat", "int", "uint")):
        raise TypeError(f"power must be real, such as abs(y) ** 2, not {library.dtype(power)}")
    shape = tuple(power.shape)
    if not shape:
        raise ValueError("power must have at least one axis")
    axes = 2 if len(shape) > 1 and shape[-2] > 1 else 1
    arguments: tuple[Any, ...] = (
        (1, *shape)[-2:],
        cells("guard", guard, axes),
        cells("train", train, axes),
        number("pfa", pfa),
        str(method),
        number("rank", rank),
        bool(group),
        count("looks", looks),
        *_correlations(correlation),
    )
    checked = checked_options(options, DEVICE_KEYWORDS)
    if 0 in shape:
        return np.empty(0, _CELL)
    key = arguments, checked
    engine = _detectors.find(key) or _detectors.add(key, _detector, arguments, checked)
    power = library.dense(power, "float32")
    if mask is not np.ma.nomask:
        power = np.where(mask, np.float32("nan"), power).astype(np.float32, order="C")
    lost = engine.lost_cells()
    found = engine.run(_address(library, power), math.prod(shape[:-2]), _stream(library, power))
    if lost := engine.lost_cells() - lost:
        message = f"{lost} cells were masked, NaN or infinite, and so were not searched"
        warn(message, LostDataWarning)
    return found.view(_CELL)
