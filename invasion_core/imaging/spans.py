"""Sets of pixels as sorted spans.

A set is an array start, stop, start, stop, ... of places. Pixel (r, c) has the place r * (width + 1) + c: the spare
column keeps rows apart, so that a whole set is shifted by one addition and intersected by one merge.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.jit import inline

Places = NDArray[np.int64]
Floats = NDArray[np.float64]


@inline
def first_centre(coordinate: float, length: int) -> int:
    """The first pixel whose centre is at or after a coordinate, from 0 to `length`."""
    return math.ceil(min(max(coordinate - 0.5, 0.0), float(length)))


@inline
def count_crossings(y: Floats, height: int, changes: Places) -> tuple[int, int, int]:
    """Add to `changes[r]` how many more edges of a ring cross row r than row r - 1.

    Returns the number of crossings, the first row, and the row after the last.
    """
    total, top, bottom = 0, height, 0
    before = first_centre(y[len(y) - 1], height) if len(y) else 0
    for vertex in range(len(y)):
        row = first_centre(y[vertex], height)
        changes[min(before, row)] += 1
        changes[max(before, row)] -= 1
        total, top, bottom, before = total + abs(row - before), min(top, row), max(bottom, row), row
    return total, top, bottom


@inline
def start_rows(cursors: Places, top: int, bottom: int) -> None:
    """Turn the changes of `count_crossings` into the index of each row's first crossing."""
    in_row = start = 0
    for row in range(top, bottom + 1):
        in_row += cursors[row]
        cursors[row] = start
        start += in_row


@inline
def place_crossings(x: Floats, y: Floats, height: int, width: int, cursors: Places, places: Places) -> None:
    before = len(y) - 1
    for vertex in range(len(y)):
        # From the upper end, so that neighbours who share an edge divide its pixels between them.
        upper, lower = (before, vertex) if y[before] < y[vertex] else (vertex, before)
        before = vertex
        x0, y0, across, down = x[upper], y[upper], x[lower] - x[upper], y[lower] - y[upper]
        column = first_centre(x0, width)
        for row in range(first_centre(y0, height), first_centre(y[lower], height)):
            if across:
                column = first_centre(x0 + (row + 0.5 - y0) * across / down, width)
            places[cursors[row]] = row * (width + 1) + column
            cursors[row] += 1


@inline
def close_rows(cursors: Places, top: int, bottom: int, places: Places) -> int:
    """Make a set of the crossings, by the even-odd rule, and return its length. Leaves `cursors` zero."""
    start = length = 0
    for row in range(top, bottom + 1):
        stop, cursors[row] = cursors[row], 0
        if stop - start == 2:
            low, high = min(places[start], places[start + 1]), max(places[start], places[start + 1])
            places[length], places[length + 1] = low, high
            length += 2 * (low != high)
        else:
            _shell_sort(places[start:stop])
            for index in range(start, stop):
                if length and places[length - 1] == places[index]:
                    length -= 1
                else:
                    places[length] = places[index]
                    length += 1
        start = stop
    return length


@inline
def _shell_sort(values: Places) -> None:
    """Numba's own sort allocates, and most rows hold four values."""
    gap = len(values)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 12 else 1
        for index in range(gap, len(values)):
            value = values[index]
            while index >= gap and values[index - gap] > value:
                values[index] = values[index - gap]
                index -= gap
            values[index] = value


@inline
def intersect(first: Places, second: Places, shift: int, margin: int, out: Places) -> int:
    """Intersect with `second`, shifted and with `margin` off both ends of each span. `out` must have room for both."""
    i = j = length = 0
    while i < len(first) and j < len(second):
        stop, other_stop = first[i + 1], second[j + 1] + shift - margin
        low, high = max(first[i], second[j] + shift + margin), min(stop, other_stop)
        out[length], out[length + 1] = low, high
        length += 2 * (low < high)
        if stop < other_stop:
            i += 2
        else:
            j += 2
    return length


@inline
def add_up(plane: NDArray[Any], places: Places, level: Any, sums: Floats) -> None:
    """The count, the sum, and the count at `level` or above, of a set's pixels that are not NaN."""
    stride = plane.shape[1] + 1
    count, total, saturated = 0, 0.0, 0
    row = origin = 0
    for span in range(0, len(places), 2):
        if places[span] >= origin + 2 * stride:
            row = places[span] // stride
        else:
            row += places[span] >= origin + stride
        origin = row * stride
        values = plane[row, places[span] - origin : places[span + 1] - origin]
        for index in range(len(values)):
            value = values[index]
            count += value == value
            total += value if value == value else 0
            saturated += value >= level
    sums[0], sums[1], sums[2] = count, total, saturated
