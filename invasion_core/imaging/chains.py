"""From chains of boundary pixels, as Cellpose and OpenCV give them, to outlines along pixel edges."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours, offsets_of
from invasion_core.errors import InputError
from invasion_core.imaging.spans import Floats, Places
from invasion_core.runtime.jit import frozen, lean_kernel

MAX_BOX_PIXELS = 2**31


def pixel_edges(contours: Contours) -> Contours:
    """Move each chain of pixels out to those pixels' outer edges, so that a 5 x 5 block has area 25 and not 16.

    A chain has three or more vertices, all whole numbers, each at most one step from the one before it in x and in
    y, and the last from the first. Other rows, the order and the attributes stay as they are.
    """
    x, y = frozen(contours.x, np.float64), frozen(contours.y, np.float64)
    boxes = np.zeros((len(contours), 4), np.int64)
    _find_chains(x, y, contours.offsets, boxes)
    boxes[contours.known_faults() != status.OK] = 0
    sizes = boxes[:, 2] * boxes[:, 3]
    if not sizes.any():
        return contours
    if sizes.max() > MAX_BOX_PIXELS:
        raise InputError(f"outline {sizes.argmax() + 1:,} spans over {MAX_BOX_PIXELS:,} pixels")
    # A pixel has four edges, so no outline gains more vertices than this.
    room = offsets_of(contours.n_vertices * np.where(sizes > 0, 4, 1))
    new_x, new_y, offsets = np.empty(room[-1]), np.empty(room[-1]), np.zeros_like(room)
    _walk_edges(x, y, contours.offsets, boxes, np.zeros(sizes.max(), np.bool_), new_x, new_y, offsets)
    # Scoring judges collinearity by the rounding of the type.
    dtype: Any = np.float32 if contours.x.dtype == contours.y.dtype == np.float32 else np.float64
    new_x, new_y = (values[: offsets[-1]].astype(dtype) for values in (new_x, new_y))
    return Contours(new_x, new_y, offsets, contours.attributes, contours.faults)


@lean_kernel
def _find_chains(x: Floats, y: Floats, offsets: Places, boxes: Places) -> None:
    """For each chain, the left, top, width and height of its box, with a margin of one pixel."""
    for row in range(len(boxes)):
        start, stop = offsets[row], offsets[row + 1]
        if stop - start < 3:
            continue
        left, top, right, bottom, before = x[start], y[start], x[start], y[start], stop - 1
        for vertex in range(start, stop):
            u, v = x[vertex], y[vertex]
            near = abs(u - x[before]) <= 1 and abs(v - y[before]) <= 1
            if not (near and u == np.floor(u) and v == np.floor(v) and abs(u) + abs(v) < 2.0**50):
                break
            left, top, right, bottom, before = min(left, u), min(top, v), max(right, u), max(bottom, v), vertex
        else:
            boxes[row, 0], boxes[row, 1] = left - 1, top - 1
            boxes[row, 2], boxes[row, 3] = right - left + 3, bottom - top + 3


@lean_kernel
def _walk_edges(
    x: Floats,
    y: Floats,
    offsets: Places,
    boxes: Places,
    painted: NDArray[np.bool_],
    new_x: Floats,
    new_y: Floats,
    new_offsets: Places,
) -> None:
    """Paint each chain and walk round it, which is right whatever its direction and however it doubles back."""
    used = 0
    for row in range(len(boxes)):
        left, top, width = boxes[row, 0], boxes[row, 1], boxes[row, 2]
        first = len(painted)
        for vertex in range(offsets[row], offsets[row + 1]):
            if width:
                place = (int(y[vertex]) - top) * width + int(x[vertex]) - left
                painted[place], first = True, min(first, place)
            else:
                new_x[used], new_y[used] = x[vertex], y[vertex]
                used += 1
        if width:
            # (u, v) is a corner of pixels, and (du, dv) the way in which the walk arrived at it.
            u, v, du, dv, start = first % width, first // width, 0, -1, used
            while used == start or v * width + u != first:
                on_left = painted[(v + (dv - du - 1) // 2) * width + u + (du + dv - 1) // 2]
                on_right = painted[(v + (dv + du - 1) // 2) * width + u + (du - dv - 1) // 2]
                if on_left or not on_right:
                    new_x[used], new_y[used] = u + left, v + top
                    used += 1
                    du, dv = (dv, -du) if on_left else (-dv, du)
                u, v = u + du, v + dv
            for vertex in range(offsets[row], offsets[row + 1]):
                painted[(int(y[vertex]) - top) * width + int(x[vertex]) - left] = False
        new_offsets[row + 1] = used
