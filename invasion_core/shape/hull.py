"""The convex hull of any points, and its caliper diameters."""

import math

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.jit import exact_kernel

Points = NDArray[np.float64]


def feret_and_hull_area(vertices: Points) -> tuple[float, float]:
    """The greatest caliper diameter of one outline's (V, 2) vertices, and the area of their convex hull."""
    count = len(vertices)
    points, hull = np.empty((count + 1, 2)), np.empty((2 * count, 2))
    points[:count] = vertices - vertices[-1]
    dx, dy, _, area = calipers(hull, convex_hull(points, count, hull))
    return math.hypot(dx, dy), area


@exact_kernel
def turn(points: Points, a: int, b: int, c: int) -> float:
    """Twice the signed area of a triangle: positive if c lies to the left of the line from a to b."""
    x, y = points[a, 0], points[a, 1]
    return (points[b, 0] - x) * (points[c, 1] - y) - (points[b, 1] - y) * (points[c, 0] - x)


@exact_kernel
def _merge_runs(source: Points, target: Points, count: int, run: int) -> None:
    for low in range(0, count, 2 * run):
        middle, high = min(low + run, count), min(low + 2 * run, count)
        left, right = low, middle
        for place in range(low, high):
            from_left = left < middle and (
                right == high
                or source[left, 0] < source[right, 0]
                or (source[left, 0] == source[right, 0] and source[left, 1] < source[right, 1])
            )
            taken = left if from_left else right
            left, right = left + from_left, right + (not from_left)
            target[place, 0], target[place, 1] = source[taken, 0], source[taken, 1]


@exact_kernel
def _drop_dents(points: Points, count: int) -> int:
    """Drop each point that is within the triangle of its neighbours and the mean, and return how many are left.

    In an outline that is most of them, which spares most of the sorting. The mean goes in `points[count]`.
    """
    mean_x = mean_y = 0.0
    for i in range(count):
        mean_x, mean_y = mean_x + points[i, 0], mean_y + points[i, 1]
    points[count, 0], points[count, 1], kept = mean_x / count, mean_y / count, 0
    for i in range(count):
        while kept > 1:
            dent = turn(points, kept - 2, i, kept - 1)
            if dent * turn(points, i, count, kept - 1) <= 0.0 or dent * turn(points, count, kept - 2, kept - 1) <= 0.0:
                break
            kept -= 1
        points[kept, 0], points[kept, 1] = points[i, 0], points[i, 1]
        kept += 1
    return kept


@exact_kernel
def convex_hull(points: Points, count: int, hull: Points) -> int:
    """Andrew's monotone chain. Use up `points`, put the corners in `hull`, and return their number."""
    count, run = _drop_dents(points, count), 1
    while run < count:
        _merge_runs(points, hull, count, run)
        _merge_runs(hull, points, count, 2 * run)
        run *= 4
    size, kept = 0, 1
    for step in range(2 * count - 1):
        if step == count:
            kept = size
        i = step if step < count else 2 * count - 2 - step
        hull[size, 0], hull[size, 1] = points[i, 0], points[i, 1]
        while size > kept and turn(hull, size - 2, size - 1, size) <= 0.0:
            size -= 1
            hull[size, 0], hull[size, 1] = points[i, 0], points[i, 1]
        size += 1
    return size - 1


@exact_kernel
def calipers(hull: Points, count: int) -> tuple[float, float, float, float]:
    """The longest chord as dx and dy, the least width, and the area."""
    chord_x = chord_y = twice_area = 0.0
    width, far = math.inf, 1
    for here in range(count):
        ahead = (here + 1) % count
        edge_x, edge_y = hull[ahead, 0] - hull[here, 0], hull[ahead, 1] - hull[here, 1]
        far = max(far, here + 1)
        while True:
            near, beyond = far % count, (far + 1) % count
            # Both ends of both edges, since parallel edges leave a tie that rounding may break either way.
            for pair in range(4):
                a, b = here if pair < 2 else ahead, near if pair % 2 else beyond
                dx, dy = hull[b, 0] - hull[a, 0], hull[b, 1] - hull[a, 1]
                if dx * dx + dy * dy > chord_x * chord_x + chord_y * chord_y:
                    chord_x, chord_y = dx, dy
            step_x, step_y = hull[beyond, 0] - hull[near, 0], hull[beyond, 1] - hull[near, 1]
            rise = edge_x * step_y - edge_y * step_x
            # An edge that is parallel but for rounding, and runs the same way, is not the far side.
            level = edge_x * step_x + edge_y * step_y
            if far >= here + count - 1 or not rise > min(0.0, -1e-9 * level):
                break
            far += 1
        if edge_x != 0.0 or edge_y != 0.0:
            width = min(width, abs(turn(hull, here, ahead, near)) / math.hypot(edge_x, edge_y))
        twice_area += hull[here, 0] * edge_y - hull[here, 1] * edge_x
    return chord_x, chord_y, width, 0.5 * twice_area
