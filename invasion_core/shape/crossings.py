"""Whether a ring crosses itself, through a binary tree of boxes around runs of consecutive edges."""

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.jit import exact_kernel
from invasion_core.shape.hull import Points, turn

_LEAF = 4


def tree_for(most_vertices: int) -> NDArray[np.float64]:
    """Room for each node's least x and y and greatest x and y. Node n has the children 2n and 2n + 1."""
    return np.empty((4 * (most_vertices // _LEAF + 1), 4))


@exact_kernel
def crosses_itself(points: Points, count: int, touching_counts: bool, tree: NDArray[np.float64]) -> bool:
    """For a ring in which no vertex repeats the one before. Edge i runs from vertex i to the next."""
    leaves = 1
    while leaves * _LEAF < count:
        leaves *= 2
    _fill_tree(points, count, leaves, tree)
    for leaf in range(leaves, leaves + (count + _LEAF - 1) // _LEAF):
        # Depth first from this leaf to the end of the ring, skipping the boxes that miss its own.
        node = leaf
        while True:
            overlaps = (
                tree[node, 0] <= tree[leaf, 2]
                and tree[leaf, 0] <= tree[node, 2]
                and tree[node, 1] <= tree[leaf, 3]
                and tree[leaf, 1] <= tree[node, 3]
            )
            if overlaps and node < leaves:
                node *= 2
                continue
            if overlaps:
                first, other = (leaf - leaves) * _LEAF, (node - leaves) * _LEAF
                for i in range(first, min(first + _LEAF, count)):
                    for j in range(max(other, i + 1), min(other + _LEAF, count)):
                        if _edges_meet(points, count, i, j, touching_counts):
                            return True
            while node % 2:
                node //= 2
            if node == 0:
                break
            node += 1
    return False


@exact_kernel
def _fill_tree(points: Points, count: int, leaves: int, tree: NDArray[np.float64]) -> None:
    for node in range(2 * leaves - 1, 0, -1):
        for axis in range(2):
            low, high = np.inf, -np.inf
            if node < leaves:
                low = min(tree[2 * node, axis], tree[2 * node + 1, axis])
                high = max(tree[2 * node, axis + 2], tree[2 * node + 1, axis + 2])
            else:
                first = (node - leaves) * _LEAF
                for i in range(first, min(first + _LEAF, count) + 1):
                    value = points[i if i < count else 0, axis]
                    low, high = min(low, value), max(high, value)
            tree[node, axis], tree[node, axis + 2] = low, high


@exact_kernel
def _edges_meet(points: Points, count: int, i: int, j: int, touching_counts: bool) -> bool:
    after_i, after_j = i + 1, j + 1 if j + 1 < count else 0
    j_from, j_to = turn(points, i, after_i, j), turn(points, i, after_i, after_j)
    i_from, i_to = turn(points, j, after_j, i), turn(points, j, after_j, after_i)
    if min(j_from, j_to) < 0.0 < max(j_from, j_to) and min(i_from, i_to) < 0.0 < max(i_from, i_to):
        return True
    return (j_from == 0.0 and _meets_at_vertex(points, count, i, j, touching_counts)) or (
        i_from == 0.0 and _meets_at_vertex(points, count, j, i, touching_counts)
    )


@exact_kernel
def _meets_at_vertex(points: Points, count: int, edge: int, vertex: int, touching_counts: bool) -> bool:
    """For a vertex on the line through an edge. An edge includes its start and not its end."""
    end = (edge + 1) % count
    axis = np.int64(abs(points[end, 0] - points[edge, 0]) < abs(points[end, 1] - points[edge, 1]))
    begins, here, ends = points[edge, axis], points[vertex, axis], points[end, axis]
    if not (begins <= here < ends or ends < here <= begins):
        return False
    if touching_counts:
        return True
    before = (edge - 1) % count if here == begins else edge
    entering = _side(points, before, vertex, end, (vertex - 1) % count)
    return entering * _side(points, before, vertex, end, (vertex + 1) % count) < 0.0


@exact_kernel
def _side(points: Points, before: int, corner: int, after: int, point: int) -> float:
    """1 to the left of the path through a corner, -1 to its right, and 0 on it."""
    first, second = turn(points, before, corner, point), turn(points, corner, after, point)
    bend = turn(points, before, corner, after)
    return np.sign(min(first, second) if bend >= 0.0 else max(first, second))
