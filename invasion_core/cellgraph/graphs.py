"""From points to graphs. Several samples are built at once, as one graph with no edge between them."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core.cellgraph.memory import available_bytes
from invasion_core.cellgraph.neighbour_kernels import find_neighbours, grid_keys
from invasion_core.errors import InputError, ParameterError
from invasion_core.jit import frozen

# Both directions of an edge as 32-bit numbers, and half as much again for counting triangles.
BYTES_PER_EDGE = 12
_BYTES_PER_LISTED_EDGE = 64
# Asking the system would take longer than measuring so few.
_ALWAYS_FITTING_NODES = 1000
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
    usable = np.abs(array) < _LARGEST_NUMBER
    if not usable.all():
        row = int(np.argmin(usable.all(axis=1)))
        raise InputError(f"point {row:,} has a coordinate that is missing or too large: {array[row].tolist()}")
    return array if array.shape[1] == 3 else np.concatenate([array, np.zeros((len(array), 1))], axis=1)


def positive_number(name: str, value: object) -> float:
    if isinstance(value, Real) and 1 / _LARGEST_NUMBER < float(value) < _LARGEST_NUMBER:
        return float(value)
    raise ParameterError(f"{name} must be a finite number above 0, not {value!r}")


def memory_budget(max_memory: float | None, n_nodes: int) -> float:
    """The bytes that edges may take: half of what is available, which leaves room for the work on them."""
    asked = math.inf if max_memory is None else positive_number("max_memory", max_memory) * 1e9
    return asked if n_nodes <= _ALWAYS_FITTING_NODES else min(asked, available_bytes() / 2)


def _squared_limit(distance: float) -> float:
    """The least number whose root is not below `distance`, so that comparing squares decides as roots would."""
    limit = distance * distance
    while math.sqrt(limit) >= distance:
        limit = math.nextafter(limit, 0)
    return math.nextafter(limit, math.inf)


@dataclass(frozen=True)
class Graph:
    """Node i is at `xyz[:, i]` and joined to `neighbours[starts[i]:starts[i + 1]]`."""

    xyz: NDArray[np.float64]
    starts: NDArray[np.int64]
    neighbours: NDArray[np.uint32]
    bounds: NDArray[np.int64]
    """Sample s has the nodes from `bounds[s]` up to `bounds[s + 1]`."""


class GraphPlan:
    """Sorted nodes and their degrees: all that can be known before memory is spent on edges."""

    def __init__(
        self, points: NDArray, bounds: NDArray, distance: float, budget: float, bytes_per_edge: int = BYTES_PER_EDGE
    ) -> None:
        self._bounds, self._distance = frozen(bounds, np.int64), distance
        self._budget, self._bytes_per_edge = budget, bytes_per_edge
        keys = np.empty(len(points), np.int64)
        grid_keys(frozen(points), self._bounds, distance, keys)
        self.order = np.argsort(keys)
        self._keys, self._xyz = keys[self.order], np.ascontiguousarray(points.take(self.order, axis=0).T)
        self.n_nodes = len(points)
        # Counting a million nuclei that all touch would itself take minutes.
        if self.n_nodes**2 / 2 * bytes_per_edge > budget and (step := self.n_nodes // _PROBED_NODES) > 1:
            self._refuse_past_budget(self._search(step)[::step].mean() * self.n_nodes / 2, slack=1.5)
        self._starts = np.concatenate([[0], np.cumsum(self._search())])
        self.n_edges = int(self._starts[-1]) // 2
        self._refuse_past_budget(self.n_edges)

    def _search(self, step: int = 1, neighbours: NDArray | None = None) -> NDArray[np.int64]:
        degrees, cursors = np.zeros(self.n_nodes, np.int64), np.zeros((9, 2), np.int64)
        listed = np.empty(0, np.uint32) if neighbours is None else neighbours
        find_neighbours(self._keys, self._xyz, _squared_limit(self._distance), step, cursors, degrees, listed)
        return degrees

    def _refuse_past_budget(self, n_edges: float, slack: float = 1.0) -> None:
        needed = n_edges * self._bytes_per_edge
        if needed > self._budget * slack:
            raise InputError(
                f"a distance of {self._distance:g} would join {self.n_nodes:,} nuclei by about {n_edges:,.0f} edges, "
                f"which need {needed / 1e9:,.3g} GB. The limit is {self._budget / 1e9:.3g} GB: half of the available "
                "memory, or --max-memory if less. Check that the distance is in the unit of the coordinates"
            )

    def build(self) -> Graph:
        neighbours = np.empty(2 * self.n_edges + 1, np.uint32)
        self._search(neighbours=neighbours)
        return Graph(self._xyz, self._starts, neighbours[:-1], self._bounds)


def edges(
    points: ArrayLike, distance: float = 75.0, *, max_memory: float | None = None
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The pairs of rows of `points` that are closer than `distance`, as a sorted (E, 2) array, and their lengths."""
    xyz, distance = as_points(points), positive_number("distance", distance)
    plan = GraphPlan(
        xyz, np.array([0, len(xyz)]), distance, memory_budget(max_memory, len(xyz)), _BYTES_PER_LISTED_EDGE
    )
    graph = plan.build()
    first, second = np.repeat(plan.order, np.diff(graph.starts)), plan.order[graph.neighbours]
    forward = first < second
    codes = np.sort(first[forward] * len(xyz) + second[forward])
    del first, second
    pairs = np.stack(np.divmod(codes, max(len(xyz), 1)), axis=1)
    return pairs, np.sqrt(sum((axis[pairs[:, 0]] - axis[pairs[:, 1]]) ** 2 for axis in xyz.T))
