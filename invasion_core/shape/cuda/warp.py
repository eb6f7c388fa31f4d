"""One warp, which is also one block, and the shared formulas in a form that it can call.

All 32 lanes must reach `shuffle`, `any_lane` and `sync` together. So a branch or a loop around one of
them may depend only on values that are the same in every lane, bit for bit.
"""

import threading
from types import FunctionType, ModuleType
from typing import Any

from numba import cuda

from invasion_core.shape import formulas as cpu_formulas
from invasion_core.shape import traces as cpu_traces

LANES = 32
SIMULATED = bool(cuda.config.ENABLE_CUDASIM)

_ALL_LANES = 0xFFFFFFFF


def warp_kernel(function: Any) -> Any:
    # Left alone, the compiler takes nearly 200 registers, and too few warps fit on a multiprocessor.
    return cuda.jit(function) if SIMULATED else cuda.jit(function, max_registers=128)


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
def total(value: float, lane: int) -> float:
    for step in (16, 8, 4, 2, 1):
        value += shuffle(value, lane ^ step)
    # A product fused into the first addition can leave the lanes a bit apart.
    return shuffle(value, 0)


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
