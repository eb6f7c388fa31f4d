"""Walking one outline with a warp, 32 consecutive edges at a time.

As on the CPU, coordinates are scaled, and relative to the outline's last vertex.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from invasion_core import status
from invasion_core.runtime.cuda import LANES, device_function, shuffle, sync
from invasion_core.shape.cuda.warp import formulas, onward, order, running_sum, totals
from invasion_core.shape.walk import Walk


class Ring(NamedTuple):
    x: Any
    y: Any
    start: int
    size: Any
    last_x: float
    last_y: float
    scale_x: float
    scale_y: float


class Points(NamedTuple):
    x: Any
    y: Any


class Edge(NamedTuple):
    x: float
    y: float
    dx: float
    dy: float
    length: float


class Share(NamedTuple):
    """The marks from `first` up to `stop` lie on a lane's edge. Lengths are in spacings between marks."""

    first: int
    stop: int
    along: float  # from the edge's start to the first mark
    step_x: float
    step_y: float
    progress: Any  # the length up to the end of the last lane's edge, and what rounding has kept from this lane


@device_function
def at(values: Any, i: int) -> Any:
    """An unsigned index spares the test for a negative one, and 64-bit arithmetic."""
    return values[np.uint32(i)]


@device_function
def put(points: Points, j: int, x: float, y: float) -> None:
    points.x[np.uint32(j)], points.y[np.uint32(j)] = x, y


@device_function
def ring_of(x: Any, y: Any, start: int, stop: int, scale_x: float, scale_y: float) -> Ring:
    last = np.uint64(stop - 1)
    return Ring(x, y, start, np.int32(stop - start), np.float64(x[last]), np.float64(y[last]), scale_x, scale_y)


@device_function
def given_vertex(ring: Ring, i: Any) -> tuple[float, float]:
    """Before the start and past the end lies the last vertex, so idle lanes add edges of no length."""
    i = np.int32(i)
    place = np.uint64(ring.start + np.uint32(i if 0 <= i < ring.size else ring.size - 1))
    return np.float64(ring.x[place]), np.float64(ring.y[place])


@device_function
def vertex(ring: Ring, i: int) -> tuple[float, float]:
    x, y = given_vertex(ring, i)
    return (x - ring.last_x) * ring.scale_x, (y - ring.last_y) * ring.scale_y


@device_function
def edge_to(ring: Ring, i: int, in_pixel_steps: bool) -> Edge:
    (x, y), (to_x, to_y) = vertex(ring, i - 1), vertex(ring, i)
    dx, dy = to_x - x, to_y - y
    return Edge(x, y, dx, dy, max(abs(dx), abs(dy)) if in_pixel_steps else math.sqrt(dx * dx + dy * dy))


@device_function
def edge_sums(ring: Ring, in_pixel_steps: bool, lane: int) -> tuple[float, float, float, float]:
    """The length, twice the signed area, and the two moments."""
    lengths = crosses = moment_x = moment_y = 0.0
    i = lane
    while i < ring.size:
        edge = edge_to(ring, i, in_pixel_steps)
        cross = edge.x * edge.dy - edge.y * edge.dx
        lengths += edge.length
        crosses += cross
        moment_x += (2.0 * edge.x + edge.dx) * cross
        moment_y += (2.0 * edge.y + edge.dy) * cross
        i = onward(i)
    return totals(lengths, crosses, moment_x, moment_y, lane)


@device_function
def _marks_up_to(spacings: float, count: Any) -> Any:
    return min(np.int32(spacings), count)


@device_function
def share_marks(edge: Edge, is_last: bool, density: float, progress: Any, count: int, lane: int) -> Share:
    """Share out `count` marks, of which mark j lies at j + 1 spacings, among 32 consecutive edges."""
    # Rounded to the precision of their total, lengths add up exactly, so each mark falls to just one lane.
    # What the rounding takes is added to the lane's next edge, or it would build up along the outline.
    travelled, owed = progress
    owed += edge.length * density
    length = max((owed + (count + 1.0)) - (count + 1.0), 0.0)
    end = travelled + running_sum(length, lane)
    start, per_spacing = end - length, 1.0 / length if length > 0.0 else 0.0
    first, stop = _marks_up_to(start, count), count if is_last else _marks_up_to(end, count)
    along = first + 1.0 - start
    progress = shuffle(end, LANES - 1), owed - length
    return Share(first, stop, along, edge.dx * per_spacing, edge.dy * per_spacing, progress)


@device_function
def measure(ring: Ring, epsilon: float, lane: int) -> Walk:
    perimeter, twice_area, moment_x, moment_y = edge_sums(ring, False, lane)
    origin_x, origin_y = ring.last_x * ring.scale_x, ring.last_y * ring.scale_y
    code, width = status.OK, formulas.rounding_width(epsilon, origin_x, origin_y, perimeter)
    if not formulas.clearly_encloses(twice_area, perimeter, width):
        code = formulas.doubtful_status(
            ring.x, ring.y, ring.start, ring.start + ring.size, ring.scale_x, ring.scale_y, perimeter, width
        )
    if order.has_long_edges(ring.size, perimeter, twice_area) and code == status.OK:
        code = status.UNORDERED if order.is_unordered(ring.x, ring.y, ring.start, ring.start + ring.size) else status.OK
    return Walk(code, origin_x, origin_y, perimeter, twice_area, moment_x, moment_y, width)


@device_function
def place_points(ring: Ring, perimeter: float, count: int, points: Points, lane: int) -> None:
    """Each lane places the points that lie on its own edge."""
    density, progress = count / perimeter, (0.0, 0.0)
    first = np.int32(0)
    while first < ring.size:
        edge = edge_to(ring, first + lane, False)
        share = share_marks(edge, np.int32(first + lane + 1) == ring.size, density, progress, count, lane)
        j, along, progress = share.first, share.along, share.progress
        while j < share.stop:
            put(points, j, edge.x + share.step_x * along, edge.y + share.step_y * along)
            j, along = np.int32(j + 1), along + 1.0
        first = onward(first)
    sync()


@device_function
def wrapped(index: Any, count: Any) -> Any:
    """`index % count` for an index under twice the count, without the slow division."""
    index, count = np.int32(index), np.int32(count)
    return np.int32(index - count) if index >= count else index
