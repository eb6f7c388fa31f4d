"""The convex hull of any points or of a simple ring, and its caliper diameters."""

import math

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime import simd
from invasion_core.runtime.comparisons import greatest, least, where_greater
from invasion_core.runtime.jit import exact_kernel, inline, lean_kernel
from invasion_core.runtime.simd import WIDTH

Points = NDArray[np.float64]
"""A row of x and a row of y."""

# As a share of a chord's length: a vertex no further from it than this is on it, but for rounding.
_ON_CHORD = 1e-14


def points_for(most_vertices: int) -> Points:
    """Room to go round a ring twice, and for a vector to run on past the end."""
    return np.zeros((2, 2 * (most_vertices + WIDTH)))


def feret_and_hull_area(vertices: NDArray[np.float64]) -> tuple[float, float]:
    """The greatest caliper diameter of one outline's (V, 2) vertices, and the area of their convex hull."""
    count = len(vertices)
    points, hull = points_for(count), points_for(count)
    points[:, :count] = (vertices - vertices[-1]).T
    dx, dy, _, area = calipers(hull, convex_hull(points, count, hull))
    return math.hypot(dx, dy), area


@exact_kernel
def _cross(first_x: float, first_y: float, second_x: float, second_y: float) -> float:
    """Fused into one operation, equal products would not cancel."""
    return first_x * second_y - first_y * second_x


@exact_kernel
def _squared(dx: float, dy: float) -> float:
    """Fused into one operation, mirrored chords would not tie."""
    return dx * dx + dy * dy


@inline
def step(points: Points, a: int, b: int) -> tuple[float, float]:
    """From point a to point b."""
    start, end = np.uint64(a), np.uint64(b)
    return points[0, end] - points[0, start], points[1, end] - points[1, start]


@inline
def turn(points: Points, a: int, b: int, c: int) -> float:
    """Twice the signed area of a triangle: positive if c lies to the left of the line from a to b."""
    return _cross(*step(points, a, b), *step(points, a, c))


@inline
def _copy(source: Points, index: int, target: Points, place: int) -> None:
    target[0, np.uint64(place)], target[1, np.uint64(place)] = source[0, np.uint64(index)], source[1, np.uint64(index)]


@inline
def _merge_runs(source: Points, target: Points, count: int, run: int) -> None:
    for low in range(0, count, 2 * run):
        middle, high = min(low + run, count), min(low + 2 * run, count)
        left, right = low, middle
        for place in range(low, high):
            from_left = left < middle and (
                right == high
                or source[0, left] < source[0, right]
                or (source[0, left] == source[0, right] and source[1, left] < source[1, right])
            )
            taken = left if from_left else right
            left, right = left + from_left, right + (not from_left)
            _copy(source, taken, target, place)


@inline
def _drop_dents(points: Points, count: int) -> int:
    """Drop each point that is within the triangle of its neighbours and the mean, and return how many are left.

    In an outline that is most of them, which spares most of the sorting. The mean goes after the points.
    """
    mean_x = mean_y = 0.0
    for i in range(count):
        mean_x, mean_y = mean_x + points[0, i], mean_y + points[1, i]
    points[0, count], points[1, count], kept = mean_x / count, mean_y / count, 0
    for i in range(count):
        while kept > 1:
            dent = turn(points, kept - 2, i, kept - 1)
            if dent * turn(points, i, count, kept - 1) <= 0.0 or dent * turn(points, count, kept - 2, kept - 1) <= 0.0:
                break
            kept -= 1
        _copy(points, i, points, kept)
        kept += 1
    return kept


@lean_kernel
def convex_hull(points: Points, count: int, hull: Points) -> int:
    """Andrew's monotone chain. Use up `points`, put the corners in `hull`, and return their number."""
    count, run = _drop_dents(points, count), 1
    while run < count:
        _merge_runs(points, hull, count, run)
        _merge_runs(hull, points, count, 2 * run)
        run *= 4
    size, kept = 0, 1
    for visit in range(2 * count - 1):
        if visit == count:
            kept = size
        i = visit if visit < count else 2 * count - 2 - visit
        _copy(points, i, hull, size)
        while size > kept and turn(hull, size - 2, size - 1, size) <= 0.0:
            size -= 1
            _copy(points, i, hull, size)
        size += 1
    return size - 1


@inline
def _farthest(points: Points, start: int, stop: int, towards_x: float, towards_y: float) -> tuple[int, float]:
    """The first of the points between `start` and `stop` to lie farthest from `start` in a direction, and how far.

    If none lies that way, 0 and 0.
    """
    x, y = points[0], points[1]
    from_x, from_y = x[np.uint64(start)], y[np.uint64(start)]
    best = where = zero = simd.splat(0.0)
    places, end = simd.lane_numbers() + float(start + 1), simd.splat(float(stop))
    for i in range(start + 1, stop, WIDTH):
        reach = (simd.load(x, i) - from_x) * towards_x + (simd.load(y, i) - from_y) * towards_y
        reach = where_greater(end, places, reach, zero)
        best, where = simd.larger(reach, best), where_greater(reach, best, places, where)
        places += float(WIDTH)
    most = greatest(best)
    return int(least(where_greater(simd.splat(most), best, end, where))), most


@inline
def simple_ring_hull(points: Points, count: int, sense: float, hull: Points, pending: NDArray[np.int32]) -> int:
    """Like `convex_hull`, for a ring that does not touch itself and whose area has the sign `sense`.

    Its corners come in the ring's own order. So Quickhull need only search the vertices between two known corners.
    """
    leftmost = _farthest(points, 0, count, -1.0, 0.0)[0]
    for i in range(leftmost + 1):
        _copy(points, i, points, count + i)
    pending[0], pending[1] = leftmost + count, _farthest(points, leftmost, leftmost + count, 1.0, 0.0)[0]
    corner, size, depth = leftmost, 0, 2
    while depth:
        ahead = pending[np.uint64(depth - 1)]
        if ahead > corner + 1:
            dx, dy = step(points, corner, ahead)
            outer, reach = _farthest(points, corner, ahead, sense * dy, -sense * dx)
            if reach > _ON_CHORD * (dx * dx + dy * dy):
                pending[np.uint64(depth)] = outer
                depth += 1
                continue
        _copy(points, corner, hull, count + size)
        corner, size, depth = ahead, size + 1, depth - 1
    _start_from_left(hull, count, size, int(sense))
    return size


@inline
def _start_from_left(hull: Points, start: int, size: int, sense: int) -> None:
    """Move corners to the front in the order that `convex_hull` gives, which settles ties between chords."""
    corner = start
    for other in range(start + 1, start + size):
        dx, dy = step(hull, corner, other)
        corner = other if (dx < 0.0) | ((dx == 0.0) & (dy < 0.0)) else corner
    for place in range(size):
        _copy(hull, corner, hull, place)
        corner += sense
        corner += size * ((corner < start) - (corner == start + size))


@lean_kernel
def calipers(hull: Points, count: int) -> tuple[float, float, float, float]:
    """The longest chord as dx and dy, the least width, and the area."""
    for corner in range(count + 1):
        _copy(hull, corner, hull, count + corner)
    longest = twice_area = 0.0
    width, far, ends = math.inf, 1, (0, 0)
    for here in range(count):
        edge_x, edge_y = step(hull, here, here + 1)
        far = max(far, here + 1)
        while True:
            # Both ends of both edges, since parallel edges leave a tie that rounding may break either way.
            for pair in ((here, far + 1), (here, far), (here + 1, far + 1), (here + 1, far)):
                chord = _squared(*step(hull, *pair))
                if chord > longest:
                    longest, ends = chord, pair
            step_x, step_y = step(hull, far, far + 1)
            rise = _cross(edge_x, edge_y, step_x, step_y)
            # An edge that is parallel but for rounding, and runs the same way, is not the far side.
            level = edge_x * step_x + edge_y * step_y
            if far >= here + count - 1 or not rise > min(0.0, -1e-9 * level):
                break
            far += 1
        if edge_x != 0.0 or edge_y != 0.0:
            width = min(width, abs(turn(hull, here, here + 1, far)) / math.sqrt(_squared(edge_x, edge_y)))
        twice_area += hull[0, here] * edge_y - hull[1, here] * edge_x
    chord_x, chord_y = step(hull, *ends)
    return chord_x, chord_y, width, 0.5 * twice_area
