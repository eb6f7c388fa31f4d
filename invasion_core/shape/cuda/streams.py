"""A few streams with their buffers, which all callers share so that device memory stays bounded."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import LifoQueue
from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from invasion_core.runtime.cuda import SIMULATED, typed_view

# It takes several threads copying into pinned memory to fill the bus. The simulator cannot run two kernels at once.
N_STREAMS = 1 if SIMULATED else 6

_pools: dict[int, "LifoQueue[Stream]"] = {}
# Numba loads a kernel at its first launch, and two threads that do so at once corrupt the process.
_launching = threading.Lock()


class Stream:
    """A CUDA stream, with named buffers that grow as needed. Copies are complete only after `wait`."""

    def __init__(self) -> None:
        self.handle = cuda.stream()
        self._buffers: dict[tuple[str, Any], Any] = {}

    def _bytes(self, name: str, allocate: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        size, key = math.prod(shape) * np.dtype(dtype).itemsize, (name, allocate)
        if len(self._buffers.get(key, ())) < size:
            # Work under way may still be using the buffer that this replaces.
            self.wait()
            self._buffers[key] = allocate(size + size // 8, np.uint8)
        return typed_view(self._buffers[key], size, shape, dtype)

    def array(self, name: str, shape: tuple[int, ...], dtype: Any) -> Any:
        return self._bytes(name, cuda.device_array, shape, dtype)

    def upload(self, name: str, values: NDArray[Any]) -> Any:
        # Only copies from and to pinned memory overlap with kernels.
        pinned = self._bytes(name, cuda.pinned_array, values.shape, values.dtype)
        array = self.array(name, values.shape, values.dtype)
        np.copyto(pinned, values)
        array.copy_to_device(pinned, stream=self.handle)
        return array

    def download(self, name: str, array: Any) -> NDArray[Any]:
        pinned = self._bytes(name, cuda.pinned_array, tuple(array.shape), array.dtype)
        array.copy_to_host(pinned, stream=self.handle)
        return pinned

    def launch(self, kernel: Any, blocks: int, threads: int, *arguments: Any) -> None:
        with _launching:
            kernel[blocks, threads, self.handle](*arguments)

    def wait(self) -> None:
        self.handle.synchronize()


@contextmanager
def borrowed_stream(gpu: int) -> Iterator[Stream]:
    """Wait for an idle stream, with `gpu` as this thread's device."""
    with cuda.gpus[gpu]:
        if gpu not in _pools:
            pool: LifoQueue[Stream] = LifoQueue()
            for _ in range(N_STREAMS):
                pool.put(Stream())
            _pools.setdefault(gpu, pool)
        stream = _pools[gpu].get()
        try:
            yield stream
        except BaseException:
            # After Ctrl-C, queued work may still use the buffers, and arrays that are about to be freed.
            stream.wait()
            raise
        finally:
            _pools[gpu].put(stream)
