"""From points to graphs. Several samples are built at once, as one graph with no edge between them."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core.cellgraph.adjacent import delaunay_pairs, nearest_pairs
from invasion_core.cellgraph.neighbour_kernels import find_neighbours, grid_keys
from invasion_core.errors import InputError, ParameterError, one_of, positive_number, whole_number
from invasion_core.runtime.jit import frozen

GraphKind = Literal["distance", "delaunay", "knn"]

PAPER_DISTANCE = 75.0
USUAL_NEIGHBOURS = 6
# Both directions of an edge as 32-bit numbers, and half as much again for counting triangles.
BYTES_PER_EDGE = 12
_BYTES_PER_LISTED_EDGE = 40
_BYTES_PER_FOUND_NEIGHBOUR = 100
_DEFAULT_GIGABYTES = 4
# Up to this mean degree, the pass that counts the edges has room to list them too.
_USUAL_DEGREE = 32
_PROBED_NODES = 512
_LARGEST_NUMBER = 1e50


def as_points(points: ArrayLike) -> NDArray[np.float64]:
    """Checked (N, 3) coordinates. Flat ones get a z of 0."""
    try:
        array = np.asarray(points, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"points must be numbers, in an array of shape (N, 2) or (N, 3): {error}") from error
    if array.shape == (0,):
        return np.empty((0, 3))
    if array.ndim != 2 or array.shape[1] not in (2, 3):
        raise InputError(f"points must have the shape (N, 2) or (N, 3), not {array.shape}")
    if array.size and not -_LARGEST_NUMBER < array.min() <= array.max() < _LARGEST_NUMBER:
        row = int(np.argmin((np.abs(array) < _LARGEST_NUMBER).all(axis=1)))
        raise InputError(f"point {row:,} has a coordinate that is missing or too large: {array[row].tolist()}")
    return array if array.shape[1] == 3 else np.column_stack([array, np.zeros(len(array))])


def memory_budget(max_memory: float | None) -> float:
    """The bytes that edges may take."""
    return 1e9 * (_DEFAULT_GIGABYTES if max_memory is None else positive_number("max_memory", max_memory))


def _squared_limit(distance: float) -> float:
    """The least number whose root is not below `distance`, so that comparing squares decides as roots would."""
    limit = distance * distance
    while math.sqrt(limit) >= distance:
        limit = math.nextafter(limit, 0)
    return math.nextafter(limit, math.inf)


@dataclass(frozen=True)
class Rule:
    """Which nuclei are joined. No edge is as long as `distance`, which may be infinite."""

    graph: GraphKind
    distance: float
    neighbours: int

    def build(
        self, points: NDArray, bounds: NDArray, budget: float, bytes_per_edge: int = BYTES_PER_EDGE
    ) -> "Graph | AdjacentGraph":
        if self.graph == "distance":
            return Graph(points, bounds, self.distance, budget, bytes_per_edge)
        return AdjacentGraph(points, bounds, self, budget)


def as_rule(distance: float | None, graph: GraphKind, neighbours: int | None) -> Rule:
    one_of("graph", graph, get_args(GraphKind))
    if neighbours is not None and graph != "knn":
        raise ParameterError("`neighbours` needs `graph='knn'`")
    unset = PAPER_DISTANCE if graph == "distance" else math.inf
    limit = unset if distance is None else positive_number("distance", distance)
    return Rule(graph, limit, whole_number("neighbours", USUAL_NEIGHBOURS if neighbours is None else neighbours, 1))


class Graph:
    """Node i is at `xyz[:, i]`, and is joined to `neighbours()[starts[i]:starts[i + 1]]`.

    Sample s has the nodes from `bounds[s]` up to `bounds[s + 1]`. A dense graph's edges take no memory until asked for.
    """

    def __init__(
        self, points: NDArray, bounds: NDArray, distance: float, budget: float, bytes_per_edge: int = BYTES_PER_EDGE
    ) -> None:
        self.bounds, self._distance = frozen(bounds, np.int64), distance
        self._budget, self._bytes_per_edge = budget, bytes_per_edge
        keys = np.empty(len(points), np.int64)
        grid_keys(frozen(points), self.bounds, distance, keys)
        self.order = keys.argsort()
        self._keys, self.xyz = keys[self.order], np.ascontiguousarray(points.take(self.order, axis=0).T)
        self.n_nodes = len(points)
        # Counting a million nuclei that all touch would itself take minutes.
        if self.n_nodes**2 / 2 * bytes_per_edge > budget and (step := self.n_nodes // _PROBED_NODES) > 1:
            self._refuse_past_budget(self._search(step, 0)[0][::step].mean() * self.n_nodes / 2, slack=1.5)
        room = min(_USUAL_DEGREE * self.n_nodes, int(budget / bytes_per_edge * 2))
        degrees, neighbours = self._search(1, room)
        self.starts = np.zeros(self.n_nodes + 1, np.int64)
        degrees.cumsum(out=self.starts[1:])
        self.n_edges = int(self.starts[-1]) // 2
        self._refuse_past_budget(self.n_edges)
        self._neighbours = neighbours[: 2 * self.n_edges].copy() if 2 * self.n_edges <= room else None

    def _search(self, step: int, room: int) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
        degrees, cursors = np.zeros(self.n_nodes, np.int64), np.zeros((9, 2), np.int64)
        neighbours = np.empty(room + 1, np.uint32)
        find_neighbours(self._keys, self.xyz, _squared_limit(self._distance), step, cursors, degrees, neighbours)
        return degrees, neighbours[:-1]

    def _refuse_past_budget(self, n_edges: float, slack: float = 1.0) -> None:
        needed = n_edges * self._bytes_per_edge
        if needed > self._budget * slack:
            raise InputError(
                f"a distance of {self._distance:g} would join {self.n_nodes:,} nuclei by about {n_edges:,.0f} edges, "
                f"which need {needed / 1e9:,.3g} GB. The limit is {self._budget / 1e9:.3g} GB. Check that "
                "the distance is in the unit of the coordinates, or raise the limit with `max_memory`"
            )

    def neighbours(self) -> NDArray[np.uint32]:
        return self._search(1, 2 * self.n_edges)[1] if self._neighbours is None else self._neighbours


class AdjacentGraph:
    """A Delaunay or nearest-neighbour graph, laid out as a `Graph` is.

    With `one_way`, a node lists only the neighbours that it chose, and not those that chose it.
    """

    def __init__(self, points: NDArray, bounds: NDArray, rule: Rule, budget: float, one_way: bool = False) -> None:
        from scipy.sparse import csr_array
        from scipy.spatial import KDTree

        self.bounds, self.n_nodes = frozen(bounds, np.int64), len(points)
        needed = self.n_nodes * min(rule.neighbours, self.n_nodes) * _BYTES_PER_FOUND_NEIGHBOUR
        if rule.graph == "knn" and needed > budget:
            raise InputError(
                f"{rule.neighbours:,} neighbours for each of {self.n_nodes:,} nuclei need {needed / 1e9:,.3g} GB. "
                f"The limit is {budget / 1e9:.3g} GB; raise it with `max_memory`"
            )
        found, orders = [np.empty((0, 2), np.int64)], [np.empty(0, np.int64)]
        for start, stop in pairwise(self.bounds):
            own = points[start:stop]
            # The searches are fastest where near nodes have near numbers.
            orders.append(start + KDTree(own).indices)
            if len(own) > 1:
                found.append(
                    start + (nearest_pairs(own, rule.neighbours) if rule.graph == "knn" else delaunay_pairs(own))
                )
        pairs, self.order = np.concatenate(found), np.concatenate(orders)
        if rule.distance < math.inf:
            pairs = pairs[_lengths(points, pairs) < rule.distance]
        source, target = np.argsort(self.order)[pairs].T
        matrix = csr_array((np.ones(len(pairs), bool), (source, target)), shape=(self.n_nodes, self.n_nodes))
        both_ways = (matrix + matrix.T).tocsr()
        listed = matrix if one_way else both_ways
        listed.sort_indices()
        self.xyz = np.ascontiguousarray(points[self.order].T)
        self.starts, self._neighbours = listed.indptr.astype(np.int64), listed.indices.astype(np.uint32)
        self.n_edges = int(both_ways.nnz) // 2

    def neighbours(self) -> NDArray[np.uint32]:
        return self._neighbours


def edges(
    points: ArrayLike,
    distance: float | None = None,
    *,
    graph: GraphKind = "distance",
    neighbours: int | None = None,
    max_memory: float | None = None,
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The pairs of rows of `points` that are joined, as a sorted (E, 2) array, and their lengths. See `metrics`."""
    xyz = as_points(points)
    pairs = _sorted_pairs(xyz, as_rule(distance, graph, neighbours), memory_budget(max_memory))
    return pairs, _lengths(xyz, pairs)


def _lengths(xyz: NDArray, pairs: NDArray[np.int64]) -> NDArray[np.float64]:
    # An axis at a time, to stay within the memory that was allowed for.
    squares = np.zeros(len(pairs))
    for axis in xyz.T:
        squares += (axis[pairs[:, 0]] - axis[pairs[:, 1]]) ** 2
    return np.sqrt(squares)


def _sorted_pairs(xyz: NDArray, rule: Rule, budget: float) -> NDArray[np.int64]:
    graph = rule.build(xyz, np.array([0, len(xyz)]), budget, _BYTES_PER_LISTED_EDGE)
    rows = graph.order.astype(np.uint32)
    source, target = rows.repeat(np.diff(graph.starts)), rows[graph.neighbours()]
    upward = source < target
    # One number an edge sorts several times as fast as two.
    codes = source[upward].astype(np.int64) * len(xyz) + target[upward]
    del graph, source, target, upward
    codes.sort()
    return np.column_stack(np.divmod(codes, len(xyz)))
