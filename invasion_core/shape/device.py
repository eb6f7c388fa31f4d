"""The door to the GPU path. Nothing of CUDA is imported until a task is run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.contours import NO_ATTRIBUTES
from invasion_core.errors import InputError, ParameterError
from invasion_core.layouts import contour_parts
from invasion_core.runtime.threads import thread_count
from invasion_core.shape.options import ShapeOptions, require_gpu
from invasion_core.tables.frames import as_table

SCORE, RESAMPLE, SPECTRUM = range(3)


class Results(NamedTuple):
    """A task's arrays, on the host or on the device."""

    values: Any  # a row per measure for SCORE, and otherwise a row per outline
    codes: Any
    smoothed: Any
    n_vertices: Any


class DeviceContours:
    """Outlines that are on a GPU already, laid out as for `Contours.from_ragged`. Nothing is copied.

    `x`, `y` and `offsets` have the CUDA array interface, as CuPy's and PyTorch's arrays do. `attributes`
    is a table or a mapping of columns, on the host.
    """

    def __init__(self, x: Any, y: Any, offsets: Any, attributes: Any = None) -> None:
        self.x, self.y, self.offsets = x, y, offsets
        self.attributes = NO_ATTRIBUTES if attributes is None else as_table(attributes)
        n_x, n_y = _flat_length("x", x, "fiu"), _flat_length("y", y, "fiu")
        self._n_outlines = _flat_length("offsets", offsets, "iu") - 1
        if n_x != n_y or self._n_outlines < 0:
            raise InputError(
                f"x has {n_x:,} values, y {n_y:,} and offsets {self._n_outlines + 1:,}; expected V, V and N + 1"
            )
        if self.attributes.num_columns and self.attributes.num_rows != len(self):
            raise InputError(f"{self.attributes.num_rows:,} rows of attributes for {len(self):,} outlines")

    def known_faults(self) -> NDArray[np.uint8]:
        return np.zeros(len(self), np.uint8)

    def __len__(self) -> int:
        return self._n_outlines


def _flat_length(name: str, array: Any, kinds: str) -> int:
    interface = getattr(array, "__cuda_array_interface__", None)
    if interface is None or interface.get("mask") is not None:
        raise InputError(f"{name} must be an unmasked array on the GPU, with the CUDA array interface")
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    if len(shape) != 1 or dtype.kind not in kinds or dtype == np.float16:
        wanted = "float32, float64 or integers" if "f" in kinds else "integers"
        raise InputError(f"{name} must be a flat array of {wanted}, not {dtype} of shape {shape}")
    (stride,) = interface.get("strides") or (dtype.itemsize,)
    # A misaligned read ends the process's use of the GPU, and Numba slices only forward strides correctly.
    if shape[0] > 1 and (stride <= 0 or stride % dtype.itemsize or interface["data"][0] % dtype.itemsize):
        raise InputError(f"{name} is a reversed, broadcast or misaligned view; pass a contiguous copy")
    return int(shape[0])


def parts_for(contours: Any, options: ShapeOptions, keep_on_device: bool) -> list[Any]:
    """The caller's outlines as parts that the chosen device can take."""
    if isinstance(contours, tuple) and len(contours) == 3 and hasattr(contours[0], "__cuda_array_interface__"):
        contours = DeviceContours(*contours)
    on_device = isinstance(contours, DeviceContours)
    if options.device != "cuda" and (on_device or keep_on_device):
        raise ParameterError('outlines or results on the GPU need device="cuda"')
    return [contours] if on_device else contour_parts(contours)


def run_on_gpu(
    parts: Sequence[Any], options: ShapeOptions, task: int, keep_on_device: bool, threads: int | None
) -> Results:
    require_gpu()  # Again, since this may be a worker on another machine.
    from invasion_core.shape.cuda.launch import run_task

    return run_task(parts, options, task, keep_on_device, thread_count(threads))
