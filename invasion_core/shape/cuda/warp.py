"""Sums over one warp, which is also one block, and the shared formulas in a form that it can call.

Loops are written with `while` and 32-bit counters. Numba's `range` and 64-bit integers cost several times the
instructions and registers.
"""

from typing import Any

import numpy as np

from invasion_core.runtime.cuda import LANES, device_function, for_device, shuffle
from invasion_core.shape import formulas as cpu_formulas, order as cpu_order, traces as cpu_traces


@device_function
def onward(i: Any) -> Any:
    """A lane's next index."""
    return np.int32(i + LANES)


@device_function
def _halves(low: float, high: float, step: int, lane: int) -> float:
    """With the lane `step` away: the lower lane gets the sum of both `low`, and the upper that of both `high`."""
    kept, sent = (high, low) if lane & step else (low, high)
    return kept + shuffle(sent, lane ^ step)


@device_function
def totals(a: float, b: float, c: float, d: float, lane: int) -> tuple[float, float, float, float]:
    """Four sums over the warp, for half the shuffles of four reductions: a quarter of the lanes finishes each."""
    value = _halves(_halves(a, c, 16, lane), _halves(b, d, 16, lane), 8, lane)
    for step in (4, 2, 1):
        value += shuffle(value, lane ^ step)
    return shuffle(value, 0), shuffle(value, 8), shuffle(value, 16), shuffle(value, 24)


@device_function
def running_sum(value: float, lane: int) -> float:
    for step in (1, 2, 4, 8, 16):
        earlier = shuffle(value, max(lane - step, 0))
        if lane >= step:
            value += earlier
    return value


formulas = for_device(cpu_formulas)
order = for_device(cpu_order)
traces = for_device(cpu_traces, formulas=formulas)
