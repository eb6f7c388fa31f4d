"""The scalar rules for points that are not in outline order, such as pixels listed row by row or shuffled.

A real tracing may cross itself, but in small loops. In a list of points, edges cut across the whole shape.
"""

from typing import Any

import numpy as np

from invasion_core.runtime.jit import inline

_LEAST_VERTICES, _LEAST_SHUFFLED = 5, 12
_PROBES, _MOST_CLEAN_PROBES = 8, 3


@inline
def has_long_edges(n_vertices: int, perimeter: float, twice_area: float) -> bool:
    """A glance, which clears nearly every real outline: their edges are short beside their area."""
    return n_vertices >= _LEAST_VERTICES and perimeter * perimeter > 2.0 * n_vertices * abs(twice_area)


@inline
def is_unordered(x: Any, y: Any, start: int, stop: int) -> bool:
    count = stop - start
    # A last vertex that repeats the first would hide the edge that closes the ring.
    if x[start] == x[stop - 1] and y[start] == y[stop - 1]:
        count -= 1
    scanned = _sweeps(x, y, start, start + count) or _sweeps(y, x, start, start + count)
    if count < (_LEAST_VERTICES if scanned else _LEAST_SHUFFLED):
        return False
    clean = 0
    for probe in range(_PROBES):
        crossings = _crossings(x, y, start, count, probe * count // _PROBES)
        # The first probe is the closing edge, which runs back over all the rows of a scan.
        if probe == 0 and scanned and crossings >= 2:
            return True
        if crossings < max(3, count // 16):
            clean += 1
        if clean > _MOST_CLEAN_PROBES or count < _LEAST_SHUFFLED:
            return False
    return True


@inline
def _sweeps(across: Any, along: Any, start: int, stop: int) -> bool:
    """Whether the points advance along one axis, with little going back, while they zigzag on the other."""
    low = high = np.float64(across[start])
    sideways = onwards = 0.0
    for i in range(start + 1, stop):
        here = np.float64(across[i])
        low, high = min(low, here), max(high, here)
        sideways += abs(here - np.float64(across[i - 1]))
        onwards += abs(np.float64(along[i]) - np.float64(along[i - 1]))
    advance = abs(np.float64(along[stop - 1]) - np.float64(along[start]))
    return bool(sideways > 2.5 * (high - low) and onwards <= 2.0 * advance)


@inline
def _crossings(x: Any, y: Any, start: int, count: int, vertex: int) -> int:
    """How many edges cross the one that ends at a vertex."""
    before = start + (vertex if vertex else count) - 1
    origin_x, origin_y = np.float64(x[before]), np.float64(y[before])
    dx, dy = np.float64(x[start + vertex]) - origin_x, np.float64(y[start + vertex]) - origin_y
    from_x, from_y = np.float64(x[start + count - 1]) - origin_x, np.float64(y[start + count - 1]) - origin_y
    crossings = 0
    for i in range(start, start + count):
        to_x, to_y = np.float64(x[i]) - origin_x, np.float64(y[i]) - origin_y
        from_side, to_side = dx * from_y - dy * from_x, dx * to_y - dy * to_x
        if (from_side > 0.0) != (to_side > 0.0):
            # Where along the probe they meet. Its neighbours meet it at its ends.
            reach = (from_x * to_y - from_y * to_x) / (to_side - from_side)
            if 1e-9 < reach < 1.0 - 1e-9:
                crossings += 1
        from_x, from_y = to_x, to_y
    return crossings
