"""Finding the rings in well-known binary (WKB), and measuring rings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.runtime.jit import exact_kernel, inline, lean_kernel
from invasion_core.runtime.raw_bytes import float64_at, uint32_at

_POINT, _LINE, _POLYGON, _MULTIPOINT, _COLLECTION = 1, 2, 3, 4, 7
# PostGIS flags further axes and a reference system in the type's high bits. ISO adds 1000 for z and 2000 for m.
_HAS_Z, _HAS_M, _HAS_SRID = 0x80000000, 0x40000000, 0x20000000
_HEADER_BYTES, _COUNT_BYTES, _AXIS_BYTES = 5, 4, 8

START, LENGTH, STRIDE, BIG_ENDIAN = range(4)
"""The columns of a table of rings: the first byte, the number of vertices, the bytes in each, and their order."""


@inline
def _header(data: NDArray[np.uint8], at: int, end: int) -> tuple[int, int, bool, int]:
    """A geometry's kind (0 if damaged), the bytes in a vertex, their order, and where its content starts."""
    if end - at < _HEADER_BYTES or data[at] > 1:
        return 0, 0, False, at
    big_endian = data[at] == 0
    code = uint32_at(data, at + 1, big_endian)
    thousands, kind = divmod(code & 0xFFFF, 1000)
    has_z = code & _HAS_Z != 0 or thousands in (1, 3)
    has_m = code & _HAS_M != 0 or thousands in (2, 3)
    at += _HEADER_BYTES + (_COUNT_BYTES if code & _HAS_SRID else 0)
    return kind, _AXIS_BYTES * (2 + has_z + has_m), big_endian, at


@inline
def _count(data: NDArray[np.uint8], at: int, end: int, big_endian: bool, item_bytes: int) -> int:
    """The number of items that follow, or -1 if they would run past `end`."""
    if end - at < _COUNT_BYTES:
        return -1
    count = uint32_at(data, at, big_endian)
    return count if count * item_bytes <= end - at - _COUNT_BYTES else -1


@inline
def _walk(
    data: NDArray[np.uint8],
    at: int,
    end: int,
    rings: NDArray[np.int64],
    part_ends: NDArray[np.int64],
    n_rings: int,
    n_parts: int,
) -> tuple[bool, int, int]:
    """Whether a value is sound and holds polygons or nothing at all, and the counts of rings and parts after it."""
    earlier_parts, any_points = n_parts, False
    # A collection's members simply follow it, so a count does the work of recursion.
    awaited = 1
    while awaited:
        awaited -= 1
        kind, stride, big_endian, at = _header(data, at, end)
        if kind == _POINT and end - at >= stride:
            any_points |= not np.isnan(float64_at(data, at, big_endian))
            at += stride
            continue
        count = _count(data, at, end, big_endian, stride if kind == _LINE else _COUNT_BYTES)
        if count < 0 or not _LINE <= kind <= _COLLECTION:
            return False, 0, 0
        at += _COUNT_BYTES
        if kind >= _MULTIPOINT:
            awaited += count
        elif kind == _LINE:
            any_points |= count > 0
            at += count * stride
        else:
            for _ in range(count):
                length = _count(data, at, end, big_endian, stride)
                if length < 0:
                    return False, 0, 0
                at += _COUNT_BYTES
                if length and n_rings < len(rings):
                    rings[n_rings, START], rings[n_rings, LENGTH] = at, length
                    rings[n_rings, STRIDE], rings[n_rings, BIG_ENDIAN] = stride, big_endian
                n_rings += length > 0
                at += length * stride
            if n_parts < len(part_ends):
                part_ends[n_parts] = n_rings
            n_parts += 1
    return n_parts > earlier_parts or not any_points, n_rings, n_parts


@lean_kernel
def list_wkb_rings(
    data: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    faults: NDArray[np.uint8],
    rings: NDArray[np.int64],
    part_ends: NDArray[np.int64],
    row_ends: NDArray[np.int64],
) -> tuple[int, int]:
    """Count the rings and parts, list as many as there is room for, and add the rows without a polygon to `faults`."""
    n_rings = n_parts = 0
    for row in range(len(faults)):
        if faults[row] == status.OK:
            start, end = max(offsets[row], 0), min(offsets[row + 1], len(data))
            is_areal, more_rings, more_parts = _walk(data, start, end, rings, part_ends, n_rings, n_parts)
            if is_areal:
                n_rings, n_parts = more_rings, more_parts
            else:
                faults[row] = status.NOT_A_POLYGON
        row_ends[row] = n_parts
    return n_rings, n_parts


@lean_kernel
def copy_rings(
    data: NDArray[np.uint8], rings: NDArray[np.int64], x: NDArray[np.float64], y: NDArray[np.float64]
) -> None:
    filled = 0
    for ring in rings:
        start, stride, big_endian = ring[START], ring[STRIDE], ring[BIG_ENDIAN] != 0
        own_x, own_y = x[filled:], y[filled:]
        for vertex in range(ring[LENGTH]):
            own_x[vertex] = float64_at(data, start + vertex * stride, big_endian)
            own_y[vertex] = float64_at(data, start + vertex * stride + _AXIS_BYTES, big_endian)
        filled += ring[LENGTH]


@exact_kernel
def open_rings(x: NDArray[Any], y: NDArray[Any], offsets: NDArray[np.int64], areas: NDArray[np.float64]) -> None:
    """Measure each ring, and close the gap that leaving out its closing vertex makes, all in place."""
    start = filled = 0
    for ring in range(len(areas)):
        own_x, own_y = x[start : offsets[ring + 1]], y[start : offsets[ring + 1]]
        length = len(own_x)
        start += length
        twice_area = 0.0
        if length > 1:
            x0, y0 = np.float64(own_x[0]), np.float64(own_y[0])
            for i in range(length - 1):
                twice_area += (own_x[i] - x0) * (own_y[i + 1] - y0) - (own_x[i + 1] - x0) * (own_y[i] - y0)
            length -= own_x[0] == own_x[-1] and own_y[0] == own_y[-1]
        areas[ring] = abs(twice_area) / 2
        kept_x, kept_y = x[filled:], y[filled:]
        for i in range(length):
            kept_x[i], kept_y[i] = own_x[i], own_y[i]
        filled += length
        offsets[ring + 1] = filled
