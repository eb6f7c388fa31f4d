"""How Numba compiles for a GPU, and what its simulator and its public interface lack.

All 32 lanes of a warp must reach `shuffle`, `any_lane` and `sync` together. So a branch or a loop around one of
them may depend only on values that are the same in every lane, bit for bit.
"""

import math
import threading
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import cuda

from invasion_core.runtime.cache import SafeCache, enable_cache

LANES = 32
SIMULATED = bool(cuda.config.ENABLE_CUDASIM)

_ALL_LANES = 0xFFFFFFFF


def gpu_kernel(function: Any, max_registers: int | None = None) -> Any:
    if SIMULATED:
        return cuda.jit(function)
    from numba.cuda.dispatcher import CUDACache

    dispatcher = cuda.jit(function, max_registers=max_registers)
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


def for_device(module: ModuleType, **imports: ModuleType) -> Any:
    """A copy of a module in which each compiled helper is a device function with the same code."""
    copy = ModuleType(module.__name__)
    namespace = vars(copy)
    namespace |= vars(module) | imports
    for name, helper in vars(module).items():
        if hasattr(helper, "py_func"):
            namespace[name] = device_function(FunctionType(helper.py_func.__code__, namespace))
    return copy


def typed_view(buffer: Any, size: int, shape: tuple[int, ...], dtype: Any) -> Any:
    """The first `size` bytes of a buffer, on the host or the device, as an array."""
    if SIMULATED or isinstance(buffer, np.ndarray):
        return buffer[:size].view(dtype).reshape(shape)
    # Numba's own slicing and reshaping take longer than a small kernel.
    strides = tuple(np.dtype(dtype).itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return type(buffer)(shape, strides, np.dtype(dtype), gpu_data=buffer.gpu_data.view(0, size))


def current_gpu() -> int:
    return 0 if SIMULATED else int(cuda.get_current_device().id)


def gpu_of(array: Any) -> int:
    """The device that holds an array, which the CUDA array interface does not say."""
    if SIMULATED:
        return 0
    from numba.cuda.cudadrv.driver import binding, driver

    attribute = binding.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(driver.cuPointerGetAttribute(attribute, array.__cuda_array_interface__["data"][0]))
