"""One warp, which is also one block, and the shared formulas in a form that it can call.

All 32 lanes must reach `shuffle`, `any_lane` and `sync` together. So a branch or a loop around one of
them may depend only on values that are the same in every lane, bit for bit.

Loops are written with `while` and 32-bit counters. Numba's `range` and 64-bit integers cost several times the
instructions and registers.
"""

import threading
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import cuda

from invasion_core.runtime.cache import SafeCache, enable_cache
from invasion_core.shape import formulas as cpu_formulas, traces as cpu_traces

LANES = 32
SIMULATED = bool(cuda.config.ENABLE_CUDASIM)

_ALL_LANES = 0xFFFFFFFF


def gpu_kernel(function: Any, **options: Any) -> Any:
    if SIMULATED:
        return cuda.jit(function)
    from numba.cuda.dispatcher import CUDACache

    dispatcher = cuda.jit(function, **options)
    enable_cache(dispatcher, type("GpuCache", (SafeCache, CUDACache), {}))
    return dispatcher


def device_function(function: Any) -> Any:
    return function if SIMULATED else cuda.jit(function, device=True, forceinline=True)


if SIMULATED:
    # The simulator has no warp operations, so its threads post their values and meet at a barrier.
    _boards: list[list[Any]] = [[None] * LANES, [None] * LANES]

    def _exchange(value: Any) -> list[Any]:
        thread: Any = threading.current_thread()
        thread.board = 1 - getattr(thread, "board", 0)
        _boards[thread.board][thread.thread_id] = value
        thread.syncthreads()
        return _boards[thread.board]

    def shuffle(value: float, source: int) -> float:
        return _exchange(value)[source]

    def any_lane(holds: bool) -> bool:
        return any(_exchange(holds))

    def sync() -> None:
        _exchange(None)

else:

    @device_function
    def shuffle(value: float, source: int) -> float:
        """The value that the lane `source` gives."""
        return cuda.shfl_sync(_ALL_LANES, value, source)

    @device_function
    def any_lane(holds: bool) -> bool:
        return cuda.any_sync(_ALL_LANES, holds)

    @device_function
    def sync() -> None:
        """Order the lanes' reads and writes of memory, which the other operations do not."""
        cuda.syncwarp(_ALL_LANES)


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


def _for_device(module: ModuleType, **imports: ModuleType) -> Any:
    """A copy of a module in which each compiled helper is a device function with the same code."""
    copy = ModuleType(module.__name__)
    namespace = vars(copy)
    namespace |= vars(module) | imports
    for name, helper in vars(module).items():
        if hasattr(helper, "py_func"):
            namespace[name] = device_function(FunctionType(helper.py_func.__code__, namespace))
    return copy


formulas = _for_device(cpu_formulas)
traces = _for_device(cpu_traces, formulas=formulas)
