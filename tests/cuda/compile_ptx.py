"""Compile every kernel for an H100, with no GPU. Arguments: a folder for the PTX, and coordinate layouts."""

import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.typing.typeof import typeof

from invasion_core.shape.cuda import kernels
from invasion_core.shape.cuda.harmonics import Tables
from invasion_core.shape.device import Results
from invasion_core.shape.walk import Outlines

HOPPER = (9, 0)
LAYOUTS = {
    "float64": (np.zeros(4), np.zeros(4, "i8")),
    "float32": (np.zeros(4, "f4"), np.zeros(4, "i4")),
    "strided": (np.zeros(4, "u2")[::2], np.zeros(4, "u8")[::2]),
}


def arguments(coordinates, offsets):
    values, codes, counts = np.zeros(4), np.zeros(4, "u1"), np.zeros(4, "i8")
    return {
        "check_offsets": (offsets, 4, counts),
        "run_rows": (
            Outlines(coordinates, coordinates, offsets, values, values, 1e-16, True),
            kernels.Job(0, 256, 4, True, 2.5, 0, 512, 1, 0),
            Tables(values, values, values),
            kernels.Work(codes, values, counts, counts),
            Results(np.zeros((8, 4)), codes, np.zeros(4, bool), counts),
        ),
    }


if __name__ == "__main__":
    found = {name: each for name, each in vars(kernels).items() if isinstance(each, dispatcher.CUDADispatcher)}
    with mock.patch.object(dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=HOPPER)):
        for layout in sys.argv[2:]:
            for name, kernel in found.items():
                if not kernel.targetoptions.get("device"):
                    signature = tuple(map(typeof, arguments(*LAYOUTS[layout])[name]))
                    ptx, _ = cuda.compile_ptx(kernel.py_func, signature, cc=HOPPER)
                    Path(sys.argv[1], f"{name}.{layout}.ptx").write_text(ptx)
