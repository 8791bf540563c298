from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._filter import Filter
from ._options import Stats
from ._references import Live

_Shape = tuple[int, int, int]

max_reference_length: int
max_filter_samples: int
option_table: dict[str, tuple[str, str]]

class DeviceError(RuntimeError): ...
class Options: ...
class DopplerOptions: ...

class Settings:
    def __init__(self, checked: dict[str, Any], /) -> None: ...
    @property
    def options(self) -> Options: ...
    @property
    def doppler(self) -> DopplerOptions: ...

class Engine:
    def __init__(self, reference: Filter | Live, options: Options, /) -> None: ...
    def bins(self, shape: _Shape, /) -> int: ...
    def run(
        self,
        x: NDArray[Any],
        shape: _Shape,
        out: NDArray[Any],
        references: NDArray[Any] | None,
        rows: int,
        first_pulse: int,
        /,
    ) -> int: ...
    def enqueue(
        self,
        x: int,
        shape: _Shape,
        out: int,
        references: int,
        rows: int,
        first_pulse: int,
        device: int,
        stream: int,
        /,
    ) -> int: ...
    def stats(self) -> Stats: ...

class RecycledPages:
    def __init__(self, size: int, /) -> None: ...

def check_size(name: str, asked: int, allowed: int, /) -> None: ...
def check_filter(reference: Filter, /) -> None: ...
def expanded(reference: Filter, /) -> Filter: ...
def lfm(
    bandwidth: float, duration: float, sample_rate: float, center: float, /
) -> NDArray[np.complex64]: ...
def barker(length: int, samples_per_chip: int, /) -> NDArray[np.complex64]: ...
def doppler_bank(
    reference: ArrayLike, frequencies: ArrayLike, sample_rate: float, /
) -> NDArray[np.complex64]: ...
def window(window: str | ArrayLike, length: int, /) -> NDArray[np.float64]: ...
