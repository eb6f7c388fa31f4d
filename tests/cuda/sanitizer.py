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
    is_view = len(indices) < array.ndim or any(isinstance(each, slice) for each in indices)
    if is_view or not isinstance(thread, kernel.BlockThread):
        return
    assert min(indices) >= 0, f"negative index {index}"
    address = array.ctypes.data + sum(int(i) * stride for i, stride in zip(indices, array.strides, strict=True))
    users = thread._manager.touched.setdefault((address, getattr(thread, "syncs", 0)), {})
    users[thread] = writes or users.get(thread, False)
    assert len(users) == 1 or not any(users.values()), f"a race at index {index}"


def _run_block(manager, block, *arguments):
    """In place of the simulator's scheduler, which polls and does not mind where its threads wait.

    Lanes take turns from one warp operation to the next, which is far cheaper than a barrier.
    """
    manager.touched, manager.places, manager.errors = {}, set(), []

    def run():
        thread = threading.current_thread()
        try:
            _await_turn(thread)
            manager._f(*arguments)
            _meet(thread)
        except BaseException as error:
            manager.errors.append(error)
        finally:
            thread.next.turn.release()

    threads = [kernel.BlockThread(run, manager, block, lane, False) for lane in np.ndindex(*manager._block_dim)]
    for thread, following in zip(threads, threads[1:] + threads[:1], strict=True):
        thread.next, thread.is_last, thread.turn = following, following is threads[0], threading.Lock()
        thread.turn.acquire()
        thread.start()
    threads[0].turn.release()
    for thread in threads:
        thread.join()
    if manager.errors:
        raise manager.errors[0]


def _await_turn(thread):
    thread.turn.acquire()
    assert not thread._manager.errors, "another lane has failed"


def _meet(thread):
    frame, stack, places = sys._getframe(1), [], thread._manager.places
    thread.syncs = getattr(thread, "syncs", 0) + (frame.f_back.f_code.co_name == "sync")
    while frame:
        stack.append((id(frame.f_code), frame.f_lineno))
        frame = frame.f_back
    places.add(tuple(stack))
    if thread.is_last:
        assert len(places) == 1, "the lanes diverge at a warp operation"
        places.clear()
    thread.next.turn.release()
    _await_turn(thread)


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
        return kept.setdefault((sys._getframe(1).f_lineno, shape), rubbish(shape, dtype))

    patch.setattr(FakeCUDAArray, "__getitem__", checked_read)
    patch.setattr(FakeCUDAArray, "__setitem__", checked_write)
    patch.setattr(FakeCUDAArray, "__cuda_array_interface__", property(lambda it: it._ary.__array_interface__), False)
    patch.setattr(kernelapi.FakeCUDAShared, "array", shared_array)
    patch.setattr(kernel.BlockManager, "run", _run_block)
    patch.setattr(kernel.BlockThread, "syncthreads", _meet)
    patch.setattr(cuda, "device_array", rubbish)
    patch.setattr(cuda, "as_cuda_array", lambda array: array, False)
