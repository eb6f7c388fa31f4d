"""Makes the simulator refuse what would go wrong on hardware, and gives it the CUDA array interface.

It catches negative indices, lanes that meet at different warp operations, and two lanes that touch one
address, one of them writing, with no `sync` in between. Fresh memory holds rubbish.
"""

import sys
import threading

import numpy as np
from numba import cuda
from numba.cuda.simulator import kernel, kernelapi
from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray


def _touch(array, index, writes):
    thread = threading.current_thread()
    indices = index if isinstance(index, tuple) else (index,)
    if not isinstance(thread, kernel.BlockThread) or isinstance(index, slice):
        return
    assert min(indices) >= 0, f"negative index {index}"
    address = array.ctypes.data + sum(int(i) * stride for i, stride in zip(indices, array.strides, strict=True))
    with _lock:
        users = thread._manager.touched.setdefault((address, getattr(thread, "syncs", 0)), {})
        users[thread] = writes or users.get(thread, False)
        assert len(users) == 1 or not any(users.values()), f"a race at index {index}"


_lock = threading.Lock()


def _run_block(manager, block, *arguments):
    """In place of the simulator's scheduler, which polls and does not mind where its threads wait."""
    manager.touched, manager.places = {}, set()

    def all_at_one_place():
        assert len(manager.places) == 1, "the lanes diverge at a warp operation"
        manager.places.clear()

    def run():
        try:
            manager._f(*arguments)
            _meet(threading.current_thread())
        except threading.BrokenBarrierError:
            pass
        except BaseException as error:
            errors.append(error)
            manager.barrier.abort()

    errors = []
    threads = [kernel.BlockThread(run, manager, block, lane, False) for lane in np.ndindex(*manager._block_dim)]
    manager.barrier = threading.Barrier(len(threads), all_at_one_place)
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


def _meet(thread):
    frame, stack = sys._getframe(1), []
    while frame:
        stack.append((frame.f_code.co_name, frame.f_lineno))
        frame = frame.f_back
    thread.syncs = getattr(thread, "syncs", 0) + (stack[1][0] == "sync")
    thread._manager.places.add(tuple(stack))
    thread._manager.barrier.wait()


def install(patch):
    read, write = FakeCUDAArray.__getitem__, FakeCUDAArray.__setitem__
    allocate, kept = cuda.device_array, {}

    def checked_read(array, index):
        _touch(array._ary, index, False)
        return read(array, index)

    def checked_write(array, index, value):
        # Atomics are called from the simulator's own module.
        if sys._getframe(1).f_globals is not vars(kernelapi):
            _touch(array._ary, index, True)
        write(array, index, value)

    def rubbish(shape, dtype):
        array = allocate(shape, dtype)
        array._ary.reshape(-1).view(np.uint8)[:] = 0xFE
        return array

    def shared_array(_, shape, dtype):
        with _lock:
            return kept.setdefault((sys._getframe(1).f_lineno, shape), rubbish(shape, dtype))

    patch.setattr(FakeCUDAArray, "__getitem__", checked_read)
    patch.setattr(FakeCUDAArray, "__setitem__", checked_write)
    patch.setattr(FakeCUDAArray, "__cuda_array_interface__", property(lambda it: it._ary.__array_interface__), False)
    patch.setattr(kernelapi.FakeCUDAShared, "array", shared_array)
    patch.setattr(kernel.BlockManager, "run", _run_block)
    patch.setattr(kernel.BlockThread, "syncthreads", _meet)
    patch.setattr(cuda, "device_array", rubbish)
    patch.setattr(cuda, "as_cuda_array", lambda array: array, False)
