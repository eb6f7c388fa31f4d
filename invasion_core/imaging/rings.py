"""From runs to the rings that bound every label, in one walk.

Side 2i is the left end of run i, walked upwards, and side 2i + 1 its right end, walked downwards. The object is
always on the walker's right, so a piece's outer ring has a positive area and a hole a negative one.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from invasion_core.contours import offsets_of
from invasion_core.imaging.runs import Runs
from invasion_core.runtime.jit import inline, lean_kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Numbers = NDArray[np.int64]


class Rings(NamedTuple):
    """Rings in the raster order of their first corners."""

    corners: Indices
    """x and y of every second corner of all rings. The corner before each has its y, and the x of the one before."""
    first: Numbers
    """Where a ring starts in `corners`."""
    n_vertices: Numbers
    label: Numbers
    outer: Numbers
    """The outer ring of the 8-connected piece that each ring bounds."""
    area: Numbers
    border: Numbers
    """The length that lies on the image's border."""

    def coordinates(self, chosen: Numbers) -> tuple[Floats, Floats, Numbers]:
        """x, y and offsets of the chosen rings."""
        offsets = offsets_of(self.n_vertices[chosen])
        return *spread_corners(self.corners, self.first[chosen], offsets), offsets

    def take(self, chosen: Numbers) -> Self:
        """The rings of whole pieces, by their ascending numbers."""
        rings = type(self)(self.corners, *(column[chosen] for column in self[1:]))
        return rings._replace(outer=chosen.searchsorted(rings.outer))


def spread_corners(corners: Indices, first: Numbers, offsets: Numbers) -> tuple[Floats, Floats]:
    """x and y of all corners of the rings that start at `first`."""
    x, y = np.empty((2, offsets[-1]))
    _copy_rings(corners, first, offsets, x, y)
    return x, y


def find_rings(runs: Runs, labels: Numbers) -> Rings:
    """`labels` has a value per run: 0 for background and empty runs, and otherwise unlike its neighbours'."""
    return walk_rings(runs, labels)[0]


def walk_rings(runs: Runs, labels: Numbers) -> tuple[Rings, Numbers, Indices]:
    """The rings, the side on which each starts, and for each side of an object -1 less its piece's outer ring."""
    n_sides = 2 * int(np.count_nonzero(labels))
    following = np.empty(2 * len(labels), np.int32)
    _link_sides(runs.rows, runs.starts, labels, following)
    # Upper bounds. Pages that are never written cost nothing.
    corners, records = np.empty(2 * n_sides + 2, np.int32), np.empty((n_sides // 2, 7), np.int64)
    count = _walk(runs.rows, runs.starts, labels, runs.width, following, corners, records)
    *columns, seeds = np.ascontiguousarray(records[:count].T)
    return Rings(corners, *columns), seeds, following


@inline
def _after_right(starts: Indices, labels: Numbers, run: int, under: int, first_under: int) -> int:
    """The side after a run's right end. `under` holds the pixel below and to the right of that end."""
    label = labels[run]
    if labels[under] == label:
        other = run + 1
        while starts[other] <= starts[under + 1]:
            if labels[other] == label:
                return 2 * other
            if starts[other] >= starts[first_under - 1]:
                break
            other += 1
        return 2 * under + 1
    while under > first_under and starts[under] >= starts[run]:
        under -= 1
        if labels[under] == label:
            return 2 * under + 1
    return 2 * run


@inline
def _after_left(starts: Indices, labels: Numbers, run: int, over: int, first: int) -> int:
    """The side after a run's left end. `over` holds the pixel above and to the left of that end."""
    label = labels[run]
    if labels[over] == label:
        other = run
        while other > first and starts[other] >= starts[over]:
            other -= 1
            if labels[other] == label:
                return 2 * other + 1
        return 2 * over
    while over + 1 < first and starts[over + 1] <= starts[run + 1]:
        over += 1
        if labels[over] == label:
            return 2 * over
    return 2 * run + 1


@lean_kernel
def _link_sides(rows: Numbers, starts: Indices, labels: Numbers, following: Indices) -> None:
    height = len(rows) - 1
    for y in range(height):
        first, first_under = rows[y], rows[y + 1]
        over, under = rows[max(y - 1, 0)], first_under
        for run in range(first, first_under - 1):
            if labels[run] == 0:
                continue
            after_left, after_right = 2 * run + 1, 2 * run
            if y > 0:
                while starts[over + 1] < starts[run]:
                    over += 1
                after_left = _after_left(starts, labels, run, over, first)
            if y + 1 < height:
                while under + 1 < rows[y + 2] and starts[under + 1] <= starts[run + 1]:
                    under += 1
                after_right = _after_right(starts, labels, run, under, first_under)
            following[2 * run], following[2 * run + 1] = after_left, after_right


@lean_kernel
def _walk(
    rows: Numbers, starts: Indices, labels: Numbers, width: int, following: Indices, corners: Indices, records: Numbers
) -> int:
    """Write each ring's corners and record. A walked side's link becomes -1 less its piece's outer ring."""
    height = len(rows) - 1
    ring = vertex = 0
    for row in range(height):
        for run in range(rows[row], rows[row + 1] - 1):
            if labels[run] == 0:
                continue
            for seed in range(2 * run, 2 * run + 2):
                if following[seed] < 0:
                    continue
                # A hole is first met at a right end, whose run's left end has been walked already.
                outer = -1 - following[seed - 1] if seed & 1 else ring
                side, first, area, border = seed, vertex, 0, 0
                x, y = starts[(seed + 1) >> 1], row + 1 - (seed & 1)
                while following[side] >= 0:
                    step = 2 * (side & 1) - 1
                    after = following[side]
                    following[side] = -1 - outer
                    next_x = starts[(after + 1) >> 1]
                    y += step
                    area += step * x
                    border += ((x == 0) | (x == width)) + ((y == 0) | (y == height)) * abs(next_x - x)
                    corners[vertex], corners[vertex + 1] = next_x, y
                    vertex += 2 * (next_x != x)
                    side, x = after, next_x
                for field, value in enumerate((first, vertex - first, labels[run], outer, area, border, seed)):
                    records[ring, field] = value
                ring += 1
    return ring


@lean_kernel
def _copy_rings(corners: Indices, first: Numbers, offsets: Numbers, x: NDArray, y: NDArray) -> None:
    for ring in range(len(first)):
        source, ring_x, ring_y = corners[first[ring] :], x[offsets[ring] :], y[offsets[ring] :]
        n_vertices = offsets[ring + 1] - offsets[ring]
        last_x = source[n_vertices - 2]
        for vertex in range(0, n_vertices, 2):
            ring_x[vertex] = last_x
            ring_x[vertex + 1] = last_x = source[vertex]
            ring_y[vertex] = ring_y[vertex + 1] = source[vertex + 1]
