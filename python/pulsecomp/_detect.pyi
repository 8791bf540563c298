from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ._compress import DopplerOptions, Options
from ._filter import Filter
from ._options import Stats
from ._references import Live

_Pair = tuple[int, int]
_Axes = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64] | None]

cell_record: list[tuple[str, str]]
target_record: list[tuple[str, str]]

class Cfar:
    def __init__(
        self,
        shape: _Pair,
        guard: _Pair,
        train: _Pair,
        pfa: float,
        method: str,
        rank: float,
        group: bool,
        looks: int,
        doppler_correlation: Sequence[complex],
        range_correlation: Sequence[complex],
        options: Options,
        /,
    ) -> None: ...
    def run(self, power: int, maps: int, where: _Pair | None, /) -> NDArray[np.uint64]: ...
    def lost_cells(self) -> int: ...
    def stats(self) -> Stats: ...

class Chain:
    def __init__(
        self,
        reference: Filter | Live,
        samples_per_pulse: int,
        pulses: int,
        sample_rate: float,
        pri: float,
        doppler: DopplerOptions,
        options: Options,
        /,
    ) -> None: ...
    def run(
        self,
        x: int,
        pulses: int,
        maps: int,
        references: int,
        first_pulse: int,
        where: _Pair | None,
        /,
    ) -> tuple[NDArray[np.uint64], int, list[int], str]: ...
    def lost_pulses(self) -> int: ...
    def shape(self, pulses: int, /) -> tuple[int, int, int, int]: ...
    def axes(self) -> _Axes: ...
    def window(self) -> tuple[_Pair, _Pair]: ...
    def stats(self) -> Stats: ...

def axes(
    pulses: int,
    bins: int,
    sample_rate: float,
    pri: float,
    t0: float,
    carrier: float | None,
    wave_speed: float,
    /,
) -> _Axes: ...
