"""Run the host code on Numba's real arrays and compiler, for an H100, with a stand-in for the driver.

The simulator's arrays are NumPy's, and it types nothing. Here each launch is compiled to PTX and its arguments
are packed, but nothing is run. The PTX goes to the folder that is given.
"""

import ctypes
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.cudadrv import devices, driver

import invasion_core as ic
from tests.strategies import SQUARE

# The room that the next first launch is to ask for, as if it had met a pixel trace.
put_off = []


class Context:
    device = SimpleNamespace(id=0, compute_capability=(9, 0))

    def __init__(self):
        self.allocations = []

    def memalloc(self, size):
        memory = np.zeros(size, np.uint8)
        pointer = driver.MemoryPointer(self, driver.binding.CUdeviceptr(memory.ctypes.data), size)
        self.allocations.append((memory, pointer))
        return pointer.own()

    def memhostalloc(self, size):
        return bytearray(size)

    def create_stream(self):
        return driver.Stream(driver.binding.CUstream(1))

    def synchronize(self):
        pass


def bind(kernel):
    with Path(sys.argv[1], f"{kernel.py_func.__name__}.ptx").open("a") as file:
        file.write(kernel._codelibrary.get_asm_str(cc=(9, 0)))


def launch(kernel, arguments, grid, block, stream, shared):
    if kernel.py_func.__name__ == "run_rows" and not arguments[1].room and put_off:
        arguments[3].report.copy_to_device(np.array([put_off.pop(), 0]))
    packed, copies = [], []
    for kind, value in zip(kernel.argument_types, arguments, strict=True):
        kernel._prepare_args(kind, value, stream, copies, packed)
    assert not copies, "a host array was passed to a kernel"
    ptx = kernel._codelibrary.get_asm_str(cc=(9, 0))
    widths = re.findall(r"\.param \.[a-z](\d+)", re.search(r"\.entry[^(]*\(([^)]*)", ptx)[1])
    sizes = [{bool: 1, int: 8}.get(type(value)) or ctypes.sizeof(value) for value in packed]
    assert [int(width) // 8 for width in widths] == sizes


def install():
    context = Context()
    devices._runtime.get_or_create_context = lambda _: context
    devices._runtime.ensure_context = nullcontext
    cuda.gpus, cuda.is_available = [nullcontext()], lambda: True
    driver.Stream.synchronize = context.synchronize
    driver._to_core_stream = lambda stream: stream
    for name in ("cuMemcpyHtoD", "cuMemcpyDtoH", "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync"):
        setattr(driver.driver, name, lambda target, source, size, *_: ctypes.memmove(int(target), int(source), size))
    driver.driver.cuPointerGetAttribute = lambda *_: 0
    dispatcher._Kernel.bind, dispatcher._Kernel.launch = bind, launch


if __name__ == "__main__":
    install()
    for n_rows in (0, 1, 3):
        xy, offsets = np.tile(SQUARE, (n_rows, 1)), np.arange(n_rows + 1) * 4
        on_host = ic.Contours.from_ragged(*xy.T.astype("f4"), offsets)
        flat = cuda.to_device(np.append(xy, [0, 0]).astype("u2"))
        on_device = flat[::2], flat[1::2], cuda.to_device(offsets.astype("u4"))
        options = {"device": "cuda", "n_points": 8}
        assert len(ic.score(on_host, spectrum=True, **options)) == n_rows
        assert ic.resample(on_device, **options).shape == (n_rows, 8, 2)
        kept = ic.score(on_host, spectrum=True, keep_on_device=True, **options)
        kept["points"] = ic.resample(on_device, keep_on_device=True, **options)
        for array in kept.values():
            assert array.__cuda_array_interface__["shape"][0] == len(array.copy_to_host()) == n_rows
    # The other branches of the kernel: smoothing, points in global memory, and no resampling.
    put_off.append(1)
    ic.score(on_host, device="cuda", n_points=300)
    assert not put_off
    ic.spectrum(on_host, device="cuda", resample=False)
    driver.driver.cuPointerGetAttribute = lambda *_: 1
    with pytest.raises(ic.InputError, match="on GPU 1, but the current GPU is 0"):
        ic.score(on_device, device="cuda")
