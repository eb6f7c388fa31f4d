"""Recognising and smoothing a pixel trace with a warp. `invasion_core.shape.traces` has the method."""

import math
from typing import Any

import numpy as np

from invasion_core.shape.cuda import walk
from invasion_core.shape.cuda.walk import ARC, INTEGRAL_X, INTEGRAL_Y, Ring, X
from invasion_core.shape.cuda.warp import LANES, any_lane, device_function, running_sum, sync, total, traces

# The working memory holds so many arrays of a value per stretch. The result takes the first two.
ARRAYS = 6


@device_function
def _off_grid(value: float) -> bool:
    return abs(value) < 2.0**52 and 2.0 * value != math.floor(2.0 * value)


@device_function
def _has_pixel_edges(ring: Ring, n_edges: int, lane: int) -> bool:
    off_grid = slanted = long = False
    for i in range(ring.start + lane, min(ring.start + n_edges, ring.stop), LANES):
        x, y, before = np.float64(ring.x[i]), np.float64(ring.y[i]), i - 1 if i > ring.start else ring.stop - 1
        dx, dy = abs(x - np.float64(ring.x[before])), abs(y - np.float64(ring.y[before]))
        off_grid = off_grid or _off_grid(x) or _off_grid(y)
        slanted = slanted or dx * dy != 0.0
        long = long or bool(max(dx, dy) > 1.0)
    return traces.is_trace(1.0 * any_lane(off_grid), 1.0 * any_lane(slanted), 2.0 * any_lane(long))


@device_function
def is_trace(ring: Ring, lane: int) -> bool:
    count = ring.stop - ring.start
    if count < traces.LEAST_VERTICES or _off_grid(ring.last_x):
        return False
    return _has_pixel_edges(ring, LANES, lane) and (count <= LANES or _has_pixel_edges(ring, count, lane))


@device_function
def _integrate(ring: Ring, count: int, stretch: float, work: Any, tile: Any, lane: int) -> tuple[float, float]:
    """Twice the integrals of x and y up to each stretch's end, over whole edges and over the rest, and in all."""
    travelled, so_far_x, so_far_y, placed = 0.0, 0.0, 0.0, 0
    for first in range(ring.start, ring.stop, LANES):
        along_x, along_y = walk.fill_tile(ring, first, True, travelled, tile, lane)
        walk.fill_tile_row(tile, INTEGRAL_X, so_far_x, so_far_x + running_sum(along_x, lane), lane)
        walk.fill_tile_row(tile, INTEGRAL_Y, so_far_y, so_far_y + running_sum(along_y, lane), lane)
        sync()
        travelled, so_far_x, so_far_y = tile[ARC, LANES], tile[INTEGRAL_X, LANES], tile[INTEGRAL_Y, LANES]
        passed = walk.points_passed(ring, first, travelled / stretch + 0.5, count)
        for j in range(placed + lane, passed, LANES):
            column, share = walk.locate(tile, (j + 0.5) * stretch)
            along = (j + 0.5) * stretch - tile[ARC, column]
            for axis in range(2):
                work[axis * count + j] = tile[INTEGRAL_X + axis, column]
                ends = tile[X + axis, column] + walk.between(tile, X + axis, column, share)
                work[(2 + axis) * count + j] = along * ends
        placed = passed
        sync()
    return so_far_x, so_far_y


@device_function
def smooth(
    ring: Ring, count: int, length: float, twice_area: float, sigma: float, work: Any, tile: Any, lane: int
) -> bool:
    """Leave the x and then the y of `count` smoothed vertices in `work`, unless the area cannot be restored."""
    totals = _integrate(ring, count, length / count, work, tile, lane)
    for axis in range(2):
        wholes, parts, means = axis * count, (2 + axis) * count, (4 + axis) * count
        for j in range(lane, count, LANES):
            before = j - 1 if j else count - 1
            whole = work[wholes + j] - work[wholes + before] + (0.0 if j else totals[axis])
            work[means + j] = (whole + (work[parts + j] - work[parts + before])) * (0.5 * count / length)
    sync()
    reach, falloff = traces.gaussian(length, sigma, count)
    for axis in range(2):
        for j in range(lane, count, LANES):
            work[(2 + axis) * count + j] = _blur(work, (4 + axis) * count, count, j + 1, reach, falloff)
    sync()
    crosses = 0.0
    for j in range(lane, count, LANES):
        before = j - 1 if j else count - 1
        crosses += work[2 * count + before] * work[3 * count + j] - work[3 * count + before] * work[2 * count + j]
    scale = traces.restoring_scale(twice_area, total(crosses, lane))
    for axis in range(2):
        shift = (ring.last_y if axis else ring.last_x) + 0.5 * totals[axis] / length * (1.0 - scale)
        for j in range(lane, count, LANES):
            work[axis * count + j] = work[(2 + axis) * count + j] * scale + shift
    sync()
    return scale != 0.0


@device_function
def _blur(work: Any, means: int, count: int, centre: int, reach: int, falloff: float) -> float:
    value, weight, ratio, total_weight = work[means + walk.wrapped(centre, count)], 1.0, falloff, 1.0
    for distance in range(1, reach + 1):
        weight *= ratio
        ratio *= falloff * falloff
        behind, ahead = walk.wrapped(centre + count - distance, count), walk.wrapped(centre + distance, count)
        value += (work[means + behind] + work[means + ahead]) * weight
        total_weight += 2.0 * weight
    return value / total_weight
