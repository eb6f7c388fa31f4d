"""From a file's own axes to (T, Z, C, Y, X), whole or a plane at a time."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, NoOutlinesError
from invasion_core.io.images.model import MAX_STORED_PIXELS, check_one_image, check_size, decoding

_AXES = "TZCSYX"
"""S is the samples of one pixel, such as its colours."""
_POSITION_AXES = "RMP"


class Planes:
    """A (T, Z, C, Y, X) array that stays in its file. `planes[t, z]` reads one plane with all its channels.

    With `read_part(t, z, rows, columns)`, part of a plane can be read too, from any thread. It is stored in `tile`s.
    """

    def __init__(
        self,
        shape: Sequence[int],
        dtype: Any,
        read: Callable[[int, int], NDArray[Any]],
        read_part: Callable[[int, int, slice, slice], NDArray[Any]] | None = None,
        tile: tuple[int, int] = (1, 1),
    ) -> None:
        self.shape, self.dtype, self._read = tuple(shape), np.dtype(dtype).newbyteorder("="), read
        self.read_part, self.tile = read_part, tile

    def __getitem__(self, index: tuple[int, int]) -> NDArray[Any]:
        self._check_size(self.shape[2:])
        with decoding():
            return self._read(int(index[0]), int(index[1])).astype(self.dtype, copy=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        self._check_size(self.shape)
        if self.shape[:2] == (1, 1):
            return self[0, 0][np.newaxis, np.newaxis]
        whole = np.empty(self.shape, self.dtype)
        for t, z in np.ndindex(self.shape[:2]):
            whole[t, z] = self[t, z]
        return whole

    def _check_size(self, shape: Sequence[int]) -> None:
        check_size([length for length in shape[:-2] if length > 1] + list(shape[-2:]))


def planes_of(array: Any, axes: str, convert: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray) -> Planes:
    """Read an array of a library that slices as NumPy does. The last block is kept, so no chunk is decoded twice."""
    check_array(array.shape, axes, array.dtype, MAX_STORED_PIXELS)
    named = _name_axes(array.shape, axes)
    chunks = dict(zip(named, getattr(array, "chunks", None) or [1] * len(named), strict=True))
    check_size(list(chunks.values()))
    shape = five_lengths(array.shape, named)
    t_step, z_step = chunks.get("T", 1), chunks.get("Z", 1)
    kept: dict[tuple[int, int], NDArray[Any]] = {}

    def block(ranges: dict[str, slice]) -> NDArray[Any]:
        return five_axes(convert(array[tuple(ranges.get(axis, slice(None)) for axis in named)]), named)

    def read(t: int, z: int) -> NDArray[Any]:
        first_t, first_z = t - t % t_step, z - z % z_step
        if (first_t, first_z) not in kept:
            kept.clear()
            check_size((min(t_step, shape[0]) * min(z_step, shape[1]), *shape[2:]))
            kept[first_t, first_z] = block(
                {"T": slice(first_t, first_t + t_step), "Z": slice(first_z, first_z + z_step)}
            )
        return kept[first_t, first_z][t - first_t, z - first_z]

    def read_part(t: int, z: int, rows: slice, columns: slice) -> NDArray[Any]:
        with decoding():
            return block({"T": slice(t, t + 1), "Z": slice(z, z + 1), "Y": rows, "X": columns})[0, 0]

    dtype = convert(np.empty(0, array.dtype)).dtype
    return Planes(shape, dtype, read, read_part, (min(chunks["Y"], shape[3]), min(chunks["X"], shape[4])))


def check_array(shape: Sequence[int], axes: str, dtype: np.dtype[Any], most: int | None = None) -> None:
    """Refuse an image by its header."""
    lengths = list(zip(axes, shape, strict=True))
    check_size(shape, math.prod(length for axis, length in lengths if axis not in "YXS"), most)
    check_one_image(math.prod(length for axis, length in lengths if axis in _POSITION_AXES))
    if dtype.kind not in "buif":
        raise InputError(f"its pixels are of type {dtype}, not real numbers")


def bare_axes(shape: Sequence[int], dtype: np.dtype[Any]) -> str:
    """The axes of an array that comes with no names for them."""
    axes = with_channels_last(shape, "Q" * (len(shape) - 2) + "YX")
    # A list of points or a table of a few columns is no image.
    if len(shape) < 2 or dtype.kind not in "buif" or min(shape[axes.index(axis)] for axis in "YX") <= 4:
        raise NoOutlinesError(f"it holds an array of {dtype} and shape {tuple(shape)}, which is not an image")
    return axes


def with_channels_last(shape: Sequence[int], axes: str) -> str:
    if axes.endswith("QYX") and shape[-1] <= 8 and (min(shape[-3:-1]) > 16 or shape[-1] == 1):
        return axes[:-3] + "YXC"
    return axes


def is_plain_stack(shape: Sequence[int], axes: str) -> bool:
    """Whether the planes lie along a single axis, which has no name."""
    long = [axis for axis, length in zip(axes, shape, strict=True) if length > 1 and axis not in "YX"]
    return len(long) == 1 and long[0] not in _AXES


def five_axes(data: NDArray[Any], axes: str) -> NDArray[Any]:
    named = _name_axes(data.shape, axes)
    order = sorted(range(data.ndim), key=lambda index: _AXES.find(named[index]))
    return data.transpose(order).reshape(five_lengths(data.shape, named))


def five_lengths(shape: Sequence[int], axes: str) -> tuple[int, ...]:
    lengths = dict(zip(_name_axes(shape, axes), shape, strict=True))
    t, z, channels, samples, y, x = (lengths.get(axis, 1) for axis in _AXES)
    return t, z, channels * samples, y, x


def _name_axes(shape: Sequence[int], axes: str) -> str:
    """Unnamed axes become Z, then T, then C, from the innermost outwards. Those of length 1 become `-`."""
    named = [axis if length > 1 or axis in "YX" else "-" for axis, length in zip(axes, shape, strict=True)]
    unnamed = [index for index, axis in enumerate(named) if axis not in _AXES + "-"]
    free = [axis for axis in "ZTC" if axis not in named]
    if len(unnamed) > len(free) or "X" not in named or "Y" not in named:
        raise InputError(f"its axes, {axes}, do not fit time, depth, channel, y and x")
    for index, axis in zip(unnamed, sorted(free[: len(unnamed)], key="TZC".index), strict=True):
        named[index] = axis
    return "".join(named)
