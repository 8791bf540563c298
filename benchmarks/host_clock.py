"""Times calls by the host's clock."""

import time
from collections.abc import Callable

import numpy as np


def seconds(call: Callable[[], object], warm: float = 0.0) -> float:
    """Return the median time of a call, after it has run for `warm` seconds."""

    def run_for(span: float, least: int) -> list[float]:
        times: list[float] = []
        while len(times) < least or sum(times) < span:
            began = time.perf_counter()
            call()
            times.append(time.perf_counter() - began)
        return times

    run_for(warm, 3 if warm else 1)
    return float(np.median(run_for(0.1, 2)))
