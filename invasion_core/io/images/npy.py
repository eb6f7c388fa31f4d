"""NumPy's .npy: a plain array, or Cellpose's pickled `_seg.npy`."""

import pickle
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, NoOutlinesError
from invasion_core.io.images.model import Image, name_channels
from invasion_core.io.images.planes import Planes, bare_axes, check_array, five_axes, is_plain_stack, planes_of

MAX_PICKLE_BYTES = 2**32
_DATA_MODULES = ("numpy", "pathlib", "collections", "datetime")
_DATA_BUILTINS = ("set", "frozenset", "slice", "range", "complex", "bytearray")


def read_npy(path: Path) -> Image:
    with path.open("rb") as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
        if dtype.kind == "O":
            if (size := path.stat().st_size) > MAX_PICKLE_BYTES:
                raise InputError(f"it has {size:,} bytes; the limit for a pickle is {MAX_PICKLE_BYTES:,}. Save a TIFF")
            masks = _cellpose_masks(file)
            axes = "Z" * (masks.ndim - 2) + "YX"
            check_array(masks.shape, axes, masks.dtype)
            return Image(five_axes(masks, axes), name_channels(1, False), format="cellpose")
    axes = bare_axes(shape, dtype)
    check_array(shape, axes, dtype)
    data = planes_of(_Mapped(path, shape, dtype), axes)
    is_rgb = _is_picture(data, axes)
    names = name_channels(data.shape[2], is_rgb)
    return Image(data, names, format="npy", is_rgb=is_rgb, plain_stack=is_plain_stack(shape, axes))


def _is_picture(data: Planes, axes: str) -> bool:
    return axes == "YXC" and data.shape[2] == 3 and data.dtype == np.uint8


class _Mapped:
    """Maps the file anew for each slice, so that the planes already read leave the memory."""

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.path, self.shape, self.dtype = path, shape, dtype

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        return np.array(np.load(self.path, mmap_mode="r")[index])


class _Inert:
    """Stands for every class and function that a pickle names, and only records what it was given."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        """An ordered dictionary is filled this way. We need none of them."""


class _DataUnpickler(pickle._Unpickler):
    """Imports and calls nothing, not even NumPy. The C unpickler would allocate whatever a damaged index asks for."""

    def find_class(self, module: str, name: str) -> type[_Inert]:
        if module.partition(".")[0] in _DATA_MODULES or (module == "builtins" and name in _DATA_BUILTINS):
            return _Inert
        raise InputError(f"it is a pickle that asks to run {module}.{name}, which no mask needs. Nothing was run")


def _cellpose_masks(file: BinaryIO) -> NDArray[Any]:
    """An array's state ends in its shape, type, order and content. Cellpose saves an array of one dictionary."""
    content = _DataUnpickler(file).load().state[-1]
    if len(content) != 1 or not isinstance(content[0], dict) or "masks" not in content[0]:
        raise NoOutlinesError("it holds Python objects, but not the 'masks' of a Cellpose file")
    shape, stored_type, fortran, pixels = content[0]["masks"].state[-4:]
    dtype = np.dtype(str(stored_type.state[1]) + str(stored_type.arguments[0]))
    return np.frombuffer(pixels, dtype).reshape(shape, order="F" if fortran else "C")
