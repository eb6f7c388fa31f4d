"""Recognising and smoothing a pixel trace with a warp. `invasion_core.shape.traces` has the method."""

import math
from typing import Any

import numpy as np

from invasion_core.runtime.cuda import LANES, any_lane, device_function, shuffle, sync
from invasion_core.shape.cuda.walk import Points, Ring, at, edge_to, given_vertex, put, share_marks, wrapped
from invasion_core.shape.cuda.warp import onward, running_sum, totals, traces

# The working memory holds so many arrays of a value per stretch.
ARRAYS = 6


@device_function
def points_in(memory: Any, index: int, count: int) -> Points:
    """The pair of arrays number `index`, in memory that is cut into arrays of `count` values."""
    start = 2 * index * count
    return Points(memory[start : start + count], memory[start + count : start + 2 * count])


@device_function
def _off_grid(value: float) -> bool:
    return abs(value) < 2.0**52 and 2.0 * value != math.floor(2.0 * value)


@device_function
def may_be_trace(ring: Ring) -> bool:
    """A first look, at the last two vertices."""
    if _off_grid(ring.last_x) or _off_grid(ring.last_y):
        return False
    if not traces.has_enough_vertices(ring.x, ring.y, ring.start, ring.start + ring.size):
        return False
    x, y = given_vertex(ring, ring.size - 2)
    dx, dy = abs(ring.last_x - x), abs(ring.last_y - y)
    return traces.is_trace(0.0, dx * dy * abs(dx - dy), max(dx, dy))


@device_function
def is_trace(ring: Ring, lane: int) -> bool:
    off_grid = slanted = long = False
    i = lane
    while i < ring.size:
        (from_x, from_y), (x, y) = given_vertex(ring, i - 1), given_vertex(ring, i)
        dx, dy = abs(x - from_x), abs(y - from_y)
        off_grid = off_grid or _off_grid(x) or _off_grid(y)
        slanted = slanted or dx * dy * (dx - dy) != 0.0
        long = long or bool(max(dx, dy) > 1.0)
        i = onward(i)
    return traces.is_trace(1.0 * any_lane(off_grid), 1.0 * any_lane(slanted), 2.0 * any_lane(long))


@device_function
def _integrate(ring: Ring, length: float, wholes: Points, parts: Points, lane: int) -> tuple[float, float]:
    """Twice the integrals of x and y up to each stretch's end, over whole edges and over the rest, and in all."""
    count = np.int32(len(wholes.x))
    stretch, density, progress, so_far_x, so_far_y = length / count, count / length, (0.5, 0.0), 0.0, 0.0
    first = np.int32(0)
    while first < ring.size:
        edge = edge_to(ring, first + lane, True)
        share = share_marks(edge, np.int32(first + lane + 1) == ring.size, density, progress, count, lane)
        own_x, own_y = (2.0 * edge.x + edge.dx) * edge.length, (2.0 * edge.y + edge.dy) * edge.length
        after_x, after_y = so_far_x + running_sum(own_x, lane), so_far_y + running_sum(own_y, lane)
        j, along, progress = share.first, share.along, share.progress
        while j < share.stop:
            ends_x, ends_y = 2.0 * edge.x + share.step_x * along, 2.0 * edge.y + share.step_y * along
            put(wholes, j, after_x - own_x, after_y - own_y)
            put(parts, j, along * stretch * ends_x, along * stretch * ends_y)
            j, along = np.int32(j + 1), along + 1.0
        so_far_x, so_far_y = shuffle(after_x, LANES - 1), shuffle(after_y, LANES - 1)
        first = onward(first)
    sync()
    return so_far_x, so_far_y


@device_function
def _integral(wholes: Any, parts: Any, total: float, j: int) -> float:
    before = j - 1 if j else len(wholes) - 1
    return at(wholes, j) - at(wholes, before) + (0.0 if j else total) + (at(parts, j) - at(parts, before))


@device_function
def smooth(ring: Ring, count: int, length: float, twice_area: float, sigma: float, memory: Any, lane: int) -> bool:
    """Leave `count` smoothed vertices as the first points in `memory`, unless the area cannot be restored."""
    first, second, means = points_in(memory, 0, count), points_in(memory, 1, count), points_in(memory, 2, count)
    (total_x, total_y), weight = _integrate(ring, length, first, second, lane), 0.5 * count / length
    j = lane
    while j < count:
        put(
            means,
            j,
            weight * _integral(first.x, second.x, total_x, j),
            weight * _integral(first.y, second.y, total_y, j),
        )
        j = onward(j)
    sync()
    reach, falloff = traces.gaussian(length, sigma, count)
    j = lane
    while j < count:
        x, y = _blur(means, j + 1, reach, falloff)
        put(second, j, x, y)
        j = onward(j)
    sync()
    crosses = 0.0
    j = lane
    while j < count:
        before = j - 1 if j else count - 1
        crosses += at(second.x, before) * at(second.y, j) - at(second.y, before) * at(second.x, j)
        j = onward(j)
    scale = traces.restoring_scale(twice_area, totals(crosses, 0.0, 0.0, 0.0, lane)[0])
    weight = 0.5 * (1.0 - scale) / length
    shift_x, shift_y = ring.last_x + total_x * weight, ring.last_y + total_y * weight
    j = lane
    while j < count:
        put(first, j, at(second.x, j) * scale + shift_x, at(second.y, j) * scale + shift_y)
        j = onward(j)
    sync()
    return scale != 0.0


@device_function
def _blur(means: Points, centre: int, reach: int, falloff: float) -> tuple[float, float]:
    count = len(means.x)
    x, y = at(means.x, wrapped(centre, count)), at(means.y, wrapped(centre, count))
    distance, weight, ratio, total_weight = np.int32(0), 1.0, falloff, 1.0
    while distance < reach:
        distance, weight, ratio = np.int32(distance + 1), weight * ratio, ratio * (falloff * falloff)
        behind, ahead = wrapped(centre + count - distance, count), wrapped(centre + distance, count)
        x += (at(means.x, behind) + at(means.x, ahead)) * weight
        y += (at(means.y, behind) + at(means.y, ahead)) * weight
        total_weight += 2.0 * weight
    return x / total_weight, y / total_weight
