"""Whether a ring crosses itself, through a binary tree of bounds on runs of consecutive edges.

A run is bounded by a box, and by a strip along its longest edge. Boxes alone cannot tell slanting edges apart that lie
side by side, as those of a noisy outline do by the thousand.

In a ring, no vertex repeats the one before, and the first is repeated eight times after the last. Edge i runs from
vertex i to the next.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime import simd
from invasion_core.runtime.bits import trailing_zeros, word_size
from invasion_core.runtime.comparisons import ALL_LANES, exceeds, greatest, least, smaller, where_greater
from invasion_core.runtime.jit import inline, lean_kernel
from invasion_core.runtime.simd import WIDTH
from invasion_core.shape.hull import Points, step, turn

SIMPLE, TOUCHES, CROSSES = range(3)

# A strip holds the points p with `_LOW` <= p . (`_ACROSS_X`, `_ACROSS_Y`) <= `_HIGH`.
_LEFT, _RIGHT, _TOP, _BOTTOM, _ACROSS_X, _ACROSS_Y, _LOW, _HIGH = range(8)
# Well above the relative rounding of a product of coordinates.
_SLACK = 1e-14


def tree_for(most_vertices: int) -> NDArray[np.float64]:
    """Room for each node's bounds. Node n has the children 2n and 2n + 1, and a leaf has eight edges."""
    return np.empty((4 * (most_vertices // WIDTH + 1), 8))


@inline
def edges_from(points: Points, first: int) -> Any:
    """Eight edges: the x and y of their starts, and of their ends."""
    x, y = points[0], points[1]
    return simd.load(x, first), simd.load(y, first), simd.load(x, first + 1), simd.load(y, first + 1)


@inline
def _first_lanes(count: int) -> int:
    return (1 << min(count, WIDTH)) - 1


@inline
def winds_once(points: Points, count: int, centre_x: float, centre_y: float, sense: float) -> bool:
    """Whether a ring goes once round a point and never turns back. That shows it to be simple, with no search."""
    zero, rises = simd.splat(0.0), 0
    for first in range(0, count, WIDTH):
        from_x, from_y, to_x, to_y = edges_from(points, first)
        from_x, from_y, to_x, to_y = from_x - centre_x, from_y - centre_y, to_x - centre_x, to_y - centre_y
        size = from_x * from_x + from_y * from_y + to_x * to_x + to_y * to_y + (centre_x**2 + centre_y**2)
        if _first_lanes(count - first) & ~exceeds((from_x * to_y - from_y * to_x) * sense, size * _SLACK):
            return False
        rises += word_size(exceeds(to_y, zero) & ~exceeds(from_y, zero))
    return rises == 1


@lean_kernel
def search(
    points: Points, count: int, tree: NDArray[np.float64], first: int, found: int, enough: int, budget: int
) -> tuple[int, int, int]:
    """Test the edges from `first` on against later ones, until `found` is `enough` or the `budget` of steps is spent.

    Return the edge to go on from, which is `count` or more at the end, the worst that was found, and the budget left.
    """
    leaves = 1
    while leaves * WIDTH < count:
        leaves *= 2
    _fill_tree(points, count, leaves, tree)
    slack = _SLACK * (tree[1, _RIGHT] - tree[1, _LEFT] + tree[1, _BOTTOM] - tree[1, _TOP])
    while first < count and budget > 0:
        edges = edges_from(points, first)
        # Depth first from this leaf to the end of the ring, skipping the nodes that all of its edges miss.
        node = leaves + first // WIDTH
        while node:
            budget -= 1
            if _missing(edges, tree[np.uint64(node)], slack) != ALL_LANES:
                if node < leaves:
                    node *= 2
                    continue
                budget -= WIDTH
                found = max(found, _search_leaves(points, count, edges, first, (node - leaves) * WIDTH, slack))
                if found >= enough:
                    return count, found, budget
            node >>= trailing_zeros(np.uint64(~node))
            node += node > 0
        first += WIDTH
    return first, found, budget


@inline
def _missing(edges: Any, bounds: Any, slack: float) -> int:
    """A bit for each edge that is clear of a box or of a strip."""
    from_x, from_y, to_x, to_y = edges
    across_x, across_y = bounds[_ACROSS_X], bounds[_ACROSS_Y]
    margin = slack * (abs(across_x) + abs(across_y))
    begins, ends = from_x * across_x + from_y * across_y, to_x * across_x + to_y * across_y
    gap_x = _gap(from_x, to_x, bounds[_LEFT], bounds[_RIGHT])
    gap_y = _gap(from_y, to_y, bounds[_TOP], bounds[_BOTTOM])
    gap_across = _gap(begins, ends, bounds[_LOW] - margin, bounds[_HIGH] + margin)
    return exceeds(simd.larger(simd.larger(gap_x, gap_y), gap_across), simd.splat(0.0))


@inline
def _gap(begins: Any, ends: Any, low: float, high: float) -> Any:
    return simd.larger(smaller(begins, ends) - high, simd.splat(low) - simd.larger(begins, ends))


@inline
def _search_leaves(points: Points, count: int, edges: Any, first: int, other: int, slack: float) -> int:
    """The worst meeting of one of `edges`, which start at `first`, with a later one of the eight from `other` on."""
    from_x, from_y, to_x, to_y = edges
    dx, dy, found = to_x - from_x, to_y - from_y, SIMPLE
    margin = (simd.magnitude(dx) + simd.magnitude(dy)) * slack
    left, right = smaller(from_x, to_x), simd.larger(from_x, to_x)
    top, bottom = smaller(from_y, to_y), simd.larger(from_y, to_y)
    for j in range(max(other, first + 1), min(other + WIDTH, count)):
        start, end = np.uint64(j), np.uint64(j + 1)
        start_x, start_y = simd.splat(points[0, start]), simd.splat(points[1, start])
        end_x, end_y = simd.splat(points[0, end]), simd.splat(points[1, end])
        begins = dx * (start_y - from_y) - dy * (start_x - from_x)
        ends = dx * (end_y - from_y) - dy * (end_x - from_x)
        gap_x = simd.larger(smaller(start_x, end_x) - right, left - simd.larger(start_x, end_x))
        gap_y = simd.larger(smaller(start_y, end_y) - bottom, top - simd.larger(start_y, end_y))
        gap = simd.larger(simd.larger(gap_x, gap_y), _gap(begins, ends, 0.0, 0.0) - margin)
        # The edge just before shares a vertex, and meets this one elsewhere only if the two are in line.
        earlier = j - first - (turn(points, j, j + 1, j - 1) != 0.0)
        near = _first_lanes(earlier) & ~exceeds(gap, simd.splat(0.0))
        while near:
            found = max(found, _meeting(points, count, first + trailing_zeros(np.uint64(near)), j))
            near &= near - 1
    return found


@inline
def _fill_tree(points: Points, count: int, leaves: int, tree: NDArray[np.float64]) -> None:
    span, level = WIDTH, leaves
    while level:
        for node in range(level, 2 * level):
            first = (node - level) * span
            _bound(points, first, min(first + span, count), tree[np.uint64(node)])
        span, level = 2 * span, level // 2


@inline
def _bound(points: Points, start: int, stop: int, bounds: NDArray[np.float64]) -> None:
    """Bound a run of edges. Nothing is within the bounds of an empty run."""
    left = top = low = simd.splat(np.inf)
    right = bottom = high = simd.splat(-np.inf)
    longest = where = simd.splat(0.0)
    for first in range(start, stop, WIDTH):
        from_x, from_y, to_x, to_y = edges_from(points, first)
        left, right = smaller(left, smaller(from_x, to_x)), simd.larger(right, simd.larger(from_x, to_x))
        top, bottom = smaller(top, smaller(from_y, to_y)), simd.larger(bottom, simd.larger(from_y, to_y))
        lengths = simd.magnitude(to_x - from_x) + simd.magnitude(to_y - from_y)
        where = where_greater(lengths, longest, simd.lane_numbers() + float(first), where)
        longest = simd.larger(lengths, longest)
    edge = int(greatest(where_greater(simd.splat(greatest(longest)), longest, simd.splat(0.0), where)))
    dx, dy = step(points, edge, edge + 1)
    for first in range(start, stop, WIDTH):
        from_x, from_y, to_x, to_y = edges_from(points, first)
        begins, ends = from_x * dy - from_y * dx, to_x * dy - to_y * dx
        low, high = smaller(low, smaller(begins, ends)), simd.larger(high, simd.larger(begins, ends))
    bounds[_LEFT], bounds[_RIGHT] = least(left), greatest(right)
    bounds[_TOP], bounds[_BOTTOM] = least(top), greatest(bottom)
    bounds[_ACROSS_X], bounds[_ACROSS_Y], bounds[_LOW], bounds[_HIGH] = dy, -dx, least(low), greatest(high)


@inline
def _meeting(points: Points, count: int, i: int, j: int) -> int:
    j_from, j_to = turn(points, i, i + 1, j), turn(points, i, i + 1, j + 1)
    i_from, i_to = turn(points, j, j + 1, i), turn(points, j, j + 1, i + 1)
    if min(j_from, j_to) < 0.0 < max(j_from, j_to) and min(i_from, i_to) < 0.0 < max(i_from, i_to):
        return CROSSES
    found = _meeting_at_vertex(points, count, i, j) if j_from == 0.0 else SIMPLE
    return max(found, _meeting_at_vertex(points, count, j, i)) if i_from == 0.0 else found


@inline
def _meeting_at_vertex(points: Points, count: int, edge: int, vertex: int) -> int:
    """For a vertex on the line through an edge. An edge includes its start and not its end."""
    dx, dy = step(points, edge, edge + 1)
    along = points[np.int64(abs(dx) < abs(dy))]
    begins, here, ends = along[edge], along[vertex], along[edge + 1]
    if not (begins <= here < ends or ends < here <= begins):
        return SIMPLE
    before = (edge - 1) % count if here == begins else edge
    entering = _side(points, before, vertex, edge + 1, (vertex - 1) % count)
    return CROSSES if entering * _side(points, before, vertex, edge + 1, vertex + 1) < 0.0 else TOUCHES


@inline
def _side(points: Points, before: int, corner: int, after: int, point: int) -> float:
    """1 to the left of the path through a corner, -1 to its right, and 0 on it."""
    first, second = turn(points, before, corner, point), turn(points, corner, after, point)
    bend = turn(points, before, corner, after)
    return np.sign(min(first, second) if bend >= 0.0 else max(first, second))
