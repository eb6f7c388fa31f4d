"""The scalar rules for recognising and smoothing pixel traces, apart from how their sums are computed.

A trace is cut into equal stretches, each stretch gives its mean position, and a Gaussian runs over those
means. Lengths along a trace count pixel steps, so an edge is as long as the larger of |dx| and |dy|.
"""

import math
from typing import Any

import numpy as np

from invasion_core.runtime.jit import inline
from invasion_core.shape import formulas

# Codes beside those of `invasion_core.status`, for rows that a kernel is to leave alone for now.
SUSPECTED, DECLARED, ELSEWHERE = 253, 254, 255

# The measures that smoothing leaves as the given vertices have them.
GIVEN = formulas.POLYGON_AREA, formulas.CENTROID_X, formulas.CENTROID_Y

_LEAST_VERTICES, _LEAST_OF_CHAINS = 16, 8
MOST_STRETCHES = 65_536
LONGEST_REACH = 12
SMOOTHED_EPSILON = 2.0**-52


@inline
def has_enough_vertices(x: Any, y: Any, start: int, stop: int) -> bool:
    """To tell a trace from a drawn box or octagon. Fewer will do where a diagonal and a short edge show a chain."""
    if not _LEAST_OF_CHAINS <= stop - start < _LEAST_VERTICES:
        return stop - start >= _LEAST_VERTICES
    diagonal = short = False
    for i in range(start, stop):
        before = i - 1 if i > start else stop - 1
        dx, dy = abs(np.float64(x[i]) - np.float64(x[before])), abs(np.float64(y[i]) - np.float64(y[before]))
        diagonal = diagonal or bool(dx == dy and dx > 0.0)
        short = short or bool(0.0 < max(dx, dy) <= 2.0)
    return diagonal and short


@inline
def is_trace(off_grid: float, slant: float, longest: float) -> bool:
    """Judge by the sums of distances from the half-pixel grid and of slants, and by the longest edge.

    An edge's slant is |dx dy (|dx| - |dy|)|, which is 0 along a row, a column or a diagonal of pixels.
    """
    return off_grid == 0.0 and (slant == 0.0 or longest <= 1.0)


@inline
def stop_at_corner(x: Any, y: Any, start: int, stop: int) -> int:
    """Drop the vertices after the last corner, so that listing them does not move the start."""
    ahead = start
    while ahead < stop - 1 and x[ahead] == x[stop - 1] and y[ahead] == y[stop - 1]:
        ahead += 1
    out_x, out_y = np.float64(x[ahead]) - x[stop - 1], np.float64(y[ahead]) - y[stop - 1]
    while stop - start > 3:
        in_x, in_y = np.float64(x[stop - 1]) - x[stop - 2], np.float64(y[stop - 1]) - y[stop - 2]
        if in_x * out_y != in_y * out_x or in_x * out_x + in_y * out_y < 0.0:
            break
        stop -= 1
    return stop


@inline
def has_area(twice_area: float, length: float, origin_x: float, origin_y: float, epsilon: float) -> bool:
    """Whether there is an area to restore. Faulty outlines have none, and get their status unsmoothed."""
    return formulas.clearly_encloses(twice_area, length, formulas.rounding_width(epsilon, origin_x, origin_y, length))


@inline
def count_stretches(length: float, sigma: float) -> int:
    """A multiple of 8. A stretch is at most 3 sigma long, and shorter where that would leave a coarse polygon."""
    sigmas = length / sigma
    wanted = max(32.0, min(sigmas / 2.0, 64.0), min(sigmas * (1 / 3), float(MOST_STRETCHES)))
    return 8 * int(wanted / 8.0 + (1.0 - 1e-6))


@inline
def gaussian(length: float, sigma: float, n_stretches: int) -> tuple[int, float]:
    """The reach in stretches, and q such that the weight at a distance of j stretches is q^(j^2)."""
    # Any wider, and a tiny trace would shrink to rounding noise.
    width = n_stretches * min(sigma / length, 0.125)
    return int(3.0 * width + 0.01), math.exp(-0.5 / max(width * width, 0.01))


@inline
def restoring_scale(twice_area: float, twice_smoothed_area: float) -> float:
    """The enlargement that gives the area back, or 0 where loops cancel and the area says nothing of size."""
    kept = twice_smoothed_area / twice_area
    return 1.0 / math.sqrt(kept) if 0.25 < kept < 4.0 else 0.0


@inline
def given_measures(twice_area: float, moments: Any, origin: Any, scale_x: float, scale_y: float) -> Any:
    """The measures in GIVEN, from a trace's unscaled sums."""
    return (
        0.5 * abs(twice_area) * scale_x * scale_y,
        (origin[0] + moments[0] / (3.0 * twice_area)) * scale_x,
        (origin[1] + moments[1] / (3.0 * twice_area)) * scale_y,
    )
