"""The histogram of a stack, and its connected objects from runs of voxels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.jit import inline, lean_kernel


@lean_kernel
def count_levels(voxels: NDArray[Any], low: int, counts: NDArray[np.int64]) -> None:
    """Add to `counts`, whose first level is `low`."""
    last = np.uint64(len(counts) - 1)
    for index in range(len(voxels)):
        counts[min(np.uint64(np.int64(voxels[index]) - low), last)] += 1


@lean_kernel
def join_runs(
    rows: NDArray[np.int64], starts: NDArray[np.int32], ends: NDArray[np.int32], height: int, owners: NDArray[np.int64]
) -> None:
    """Number the objects in order of their first voxel. Runs that share a face, an edge or a corner are one.

    Row `z * height + y` has the runs from `rows[row]` to `rows[row + 1]`. `owners` comes in as 0, 1, 2, ...
    """
    for row in range(len(rows) - 1):
        y = row % height
        for step in range(4):
            # The row above, and three of the plane before.
            dy = step - 2 if step else -1
            other = row + dy - (height if step else 0)
            if other < 0 or not 0 <= y + dy < height:
                continue
            a, b = rows[row], rows[other]
            while a < rows[row + 1] and b < rows[other + 1]:
                if starts[a] <= ends[b] and starts[b] <= ends[a]:
                    one, two = _root(owners, a), _root(owners, b)
                    owners[max(one, two)] = min(one, two)
                if ends[a] < ends[b]:
                    a += 1
                else:
                    b += 1
    # A run's parent comes before it, and so has its number already.
    count = 0
    for run in range(len(owners)):
        if owners[run] == run:
            owners[run] = count
            count += 1
        else:
            owners[run] = owners[owners[run]]


@inline
def _root(parents: NDArray[np.int64], run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run
