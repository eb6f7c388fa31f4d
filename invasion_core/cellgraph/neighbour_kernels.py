"""Finding the pairs of nuclei that are closer than a distance, on a sorted grid."""

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.jit import exact_kernel, inline, kernel

AXIS_BITS = 17
MOST_SAMPLES = 2 ** (63 - 3 * AXIS_BITS)


@kernel
def grid_keys(points: NDArray, bounds: NDArray, distance: float, keys: NDArray) -> None:
    """Pack each point's sample and its grid cell in z, y and x into one number to sort by."""
    for sample in range(len(bounds) - 1):
        start, stop = bounds[sample], bounds[sample + 1]
        for node in range(start, stop):
            keys[node] = sample
        for axis in range(2, -1, -1):
            low, high = np.inf, -np.inf
            for node in range(start, stop):
                low, high = min(low, points[node, axis]), max(high, points[node, axis])
            # A little wider than the distance, so that rounding never puts neighbours two cells apart.
            width = max(distance * (1 + 1e-9), (high - low) / (2**AXIS_BITS - 4))
            for node in range(start, stop):
                keys[node] = (keys[node] << AXIS_BITS) + 1 + int((points[node, axis] - low) / width)


@inline
def _advance(keys: NDArray, place: int, key: int) -> int:
    while place < len(keys) and keys[place] < key:
        place += 1
    return place


@exact_kernel
def find_neighbours(
    keys: NDArray, xyz: NDArray, limit: float, step: int, cursors: NDArray, degrees: NDArray, neighbours: NDArray
) -> None:
    """Count the neighbours of every `step`-th node, and list them in ascending order while `neighbours` has room.

    `limit` bounds the squared distance. `neighbours` needs one spare place, and `cursors` 9 x 2 zeros.
    """
    x, y, z = xyz[0], xyz[1], xyz[2]
    cell, filled, spare = -1, 0, len(neighbours) - 1
    for node in range(0, len(keys), step):
        if keys[node] != cell:
            # The 27 cells around are nine runs of sorted nodes, which only ever move forward.
            cell = keys[node]
            for run in range(9):
                middle = cell + ((run // 3 - 1) << 2 * AXIS_BITS) + ((run % 3 - 1) << AXIS_BITS)
                cursors[run, 0] = _advance(keys, cursors[run, 0], middle - 1)
                cursors[run, 1] = _advance(keys, cursors[run, 1], middle + 2)
        first, own_x, own_y, own_z = filled, x[node], y[node], z[node]
        for run in range(9):
            for other in range(np.uint64(cursors[run, 0]), np.uint64(cursors[run, 1])):
                dx, dy, dz = x[other] - own_x, y[other] - own_y, z[other] - own_z
                neighbours[np.uint64(min(filled, spare))] = other
                filled += (dx * dx + dy * dy + dz * dz < limit) & (other != np.uint64(node))
        degrees[node] = filled - first
