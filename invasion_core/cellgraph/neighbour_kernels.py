"""Finding the pairs of nuclei that are closer than a distance, on a sorted grid."""

import numpy as np
from numpy.typing import NDArray

from invasion_core.jit import exact_kernel, inline, kernel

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


@exact_kernel
def list_edges(xyz: NDArray, starts: NDArray, neighbours: NDArray, rows: NDArray) -> tuple[NDArray, NDArray]:
    """Each edge as the ascending pair of its nodes' `rows`, and its length. A counting sort orders the pairs."""
    cursors, nodes = np.zeros(len(rows) + 1, np.int64), np.empty(len(rows), np.uint32)
    for node, row in enumerate(rows):
        nodes[row] = node
        for other in neighbours[starts[node] : starts[node + 1]]:
            cursors[row + 1] += rows[other] > row
    for row in range(len(rows)):
        cursors[row + 1] += cursors[row]
    pairs, lengths = np.empty((cursors[-1], 2), np.int64), np.empty(cursors[-1])
    lower = np.empty(len(rows), np.uint32)
    for row, node in enumerate(nodes):
        # Picked out first, since a branch would go wrong half of the time.
        count = 0
        for other in neighbours[starts[node] : starts[node + 1]]:
            lower[count] = other
            count += rows[other] < row
        for other in lower[:count]:
            dx, dy, dz = xyz[0, other] - xyz[0, node], xyz[1, other] - xyz[1, node], xyz[2, other] - xyz[2, node]
            place = cursors[rows[other]]
            pairs[place, 0], pairs[place, 1], lengths[place] = rows[other], row, np.sqrt(dx * dx + dy * dy + dz * dz)
            cursors[rows[other]] += 1
    return pairs, lengths
