"""Walking one outline with a warp, 32 consecutive edges at a time.

As on the CPU, coordinates are scaled, and relative to the outline's last vertex.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from invasion_core import status
from invasion_core.shape.cuda.warp import LANES, device_function, formulas, running_sum, sync, total
from invasion_core.shape.walk import Walk

# A tile in shared memory has a column for where its first edge starts, then one for each edge's end.
ARC, X, Y, INTEGRAL_X, INTEGRAL_Y = range(5)
TILE_SHAPE = 5, LANES + 1


class Ring(NamedTuple):
    x: Any
    y: Any
    start: int
    stop: int
    last_x: float
    last_y: float
    scale_x: float
    scale_y: float


@device_function
def ring_of(x: Any, y: Any, start: int, stop: int, scale_x: float, scale_y: float) -> Ring:
    return Ring(x, y, start, stop, np.float64(x[stop - 1]), np.float64(y[stop - 1]), scale_x, scale_y)


@device_function
def vertex(ring: Ring, i: int) -> tuple[float, float]:
    """Before the start and past the end lies the last vertex, so idle lanes add edges of no length."""
    if i < ring.start or i >= ring.stop:
        return 0.0, 0.0
    return (np.float64(ring.x[i]) - ring.last_x) * ring.scale_x, (np.float64(ring.y[i]) - ring.last_y) * ring.scale_y


@device_function
def edge(ring: Ring, i: int, in_pixel_steps: bool) -> tuple[float, float, float, float, float]:
    """Both ends and the length of the edge that ends at vertex i."""
    from_x, from_y = vertex(ring, i - 1)
    to_x, to_y = vertex(ring, i)
    dx, dy = to_x - from_x, to_y - from_y
    return from_x, from_y, to_x, to_y, max(abs(dx), abs(dy)) if in_pixel_steps else math.sqrt(dx * dx + dy * dy)


@device_function
def edge_sums(ring: Ring, in_pixel_steps: bool, lane: int) -> tuple[float, float, float, float]:
    """The length, twice the signed area, and the two moments."""
    lengths = crosses = moment_x = moment_y = 0.0
    for i in range(ring.start + lane, ring.stop, LANES):
        from_x, from_y, to_x, to_y, length = edge(ring, i, in_pixel_steps)
        cross = from_x * (to_y - from_y) - from_y * (to_x - from_x)
        lengths += length
        crosses += cross
        moment_x += (from_x + to_x) * cross
        moment_y += (from_y + to_y) * cross
    return total(lengths, lane), total(crosses, lane), total(moment_x, lane), total(moment_y, lane)


@device_function
def fill_tile_row(tile: Any, row: int, first: float, value: float, lane: int) -> None:
    if lane == 0:
        tile[row, 0] = first
    tile[row, lane + 1] = value


@device_function
def fill_tile(ring: Ring, first: int, in_pixel_steps: bool, travelled: float, tile: Any, lane: int) -> Any:
    """Take in the edges from `first` on. Return twice the integrals of x and y along this lane's edge."""
    from_x, from_y, to_x, to_y, length = edge(ring, first + lane, in_pixel_steps)
    fill_tile_row(tile, ARC, travelled, travelled + running_sum(length, lane), lane)
    fill_tile_row(tile, X, from_x, to_x, lane)
    fill_tile_row(tile, Y, from_y, to_y, lane)
    return (from_x + to_x) * length, (from_y + to_y) * length


@device_function
def points_passed(ring: Ring, first: int, spacings: float, count: int) -> int:
    """How many points lie up to a tile's end. The last tile takes all that rounding has left."""
    return count if first + LANES >= ring.stop else min(int(spacings), count)


@device_function
def locate(tile: Any, arc: float) -> tuple[int, float]:
    """The column where the edge under a point starts, and the share of that edge before the point."""
    column = 0
    for step in (16, 8, 4, 2, 1):
        if tile[ARC, column + step] < arc:
            column += step
    along, length = arc - tile[ARC, column], tile[ARC, column + 1] - tile[ARC, column]
    return column, max(along, 0.0) / length if length > max(along, 0.0) else 1.0


@device_function
def between(tile: Any, row: int, column: int, share: float) -> float:
    return tile[row, column] + (tile[row, column + 1] - tile[row, column]) * share


@device_function
def walk(ring: Ring, epsilon: float, n_points: int, resample: bool, points: Any, tile: Any, lane: int) -> Walk:
    """Measure an outline and, if it is sound and to be resampled, put x, y, x, y, ... in `points`."""
    perimeter, twice_area, moment_x, moment_y = edge_sums(ring, False, lane)
    origin_x, origin_y = ring.last_x * ring.scale_x, ring.last_y * ring.scale_y
    code, width = status.OK, formulas.rounding_width(epsilon, origin_x, origin_y, perimeter)
    if not formulas.clearly_encloses(twice_area, perimeter, width):
        x, y = ring.x, ring.y
        code = formulas.doubtful_status(x, y, ring.start, ring.stop, ring.scale_x, ring.scale_y, perimeter, width)
    if code == status.OK and resample:
        spacing, travelled, placed = perimeter / n_points, 0.0, 0
        for first in range(ring.start, ring.stop, LANES):
            fill_tile(ring, first, False, travelled, tile, lane)
            sync()
            travelled = tile[ARC, LANES]
            passed = points_passed(ring, first, travelled / spacing, n_points)
            for j in range(placed + lane, passed, LANES):
                column, share = locate(tile, (j + 1) * spacing)
                points[2 * j], points[2 * j + 1] = between(tile, X, column, share), between(tile, Y, column, share)
            placed = passed
            sync()
    return Walk(code, origin_x, origin_y, perimeter, twice_area, moment_x, moment_y, width)


@device_function
def wrapped(index: int, count: int) -> int:
    """`index % count` for an index not far past the end, without the slow division."""
    while index >= count:
        index -= count
    return index
