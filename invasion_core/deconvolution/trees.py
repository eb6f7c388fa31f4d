"""Neighbour joining, and the ancestors that minimise a tree's elastic potential."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from invasion_core.deconvolution.solution import Matrix

# An edge of no length is a rigid rod. This share of the longest edge stands in for it.
_SHORTEST = 1e-9


class Edge(NamedTuple):
    """Leaves are numbered first, then ancestors in the order of their joining."""

    parent: int
    child: int
    length: float


def distances_between(rows: Matrix) -> Matrix:
    return np.array([np.linalg.norm(rows - row, axis=1) for row in rows])


def join_neighbours(distances: Matrix) -> list[Edge]:
    """Saitou and Nei's unrooted tree. Negative lengths become zero."""
    count = len(distances)
    distances = np.pad(distances, (0, count))
    active, edges = list(range(count)), []
    for node in range(count, 2 * count - 2):
        between = distances[np.ix_(active, active)]
        spreads = between.sum(axis=1) / (len(active) - 2)
        costs = between - spreads - spreads[:, None]
        np.fill_diagonal(costs, np.inf)
        # With three or four nodes left, ties are certain, and rounding must not be what breaks them.
        a, b = np.argwhere(costs <= costs.min() + 1e-10 * between.max())[0]
        first = (between[a, b] + spreads[a] - spreads[b]) / 2
        edges += [Edge(node, active[a], first), Edge(node, active[b], between[a, b] - first)]
        distances[node, active] = distances[active, node] = (between[a] + between[b] - between[a, b]) / 2
        active = [other for other in active if other not in (active[a], active[b])] + [node]
    if len(active) == 2:
        edges.append(Edge(active[1], active[0], distances[active[0], active[1]]))
    return [edge._replace(length=max(float(edge.length), 0.0)) for edge in edges]


def infer_ancestors(leaves: Matrix, edges: Sequence[Edge]) -> Matrix:
    """The rows of the inner nodes that minimise the sum over edges of squared change over length."""
    count, nodes = len(leaves), len(edges) + 1
    longest = max((edge.length for edge in edges), default=0) or 1
    laplacian = np.zeros((nodes, nodes))
    for a, b, length in edges:
        stiffness = 1 / max(length / longest, _SHORTEST)
        laplacian[[a, b, a, b], [a, b, b, a]] += stiffness * np.array([1, 1, -1, -1])
    mixing = np.linalg.solve(laplacian[count:, count:], -laplacian[count:, :count])
    return mixing / mixing.sum(axis=1, keepdims=True) @ leaves


def rooted(edges: Sequence[Edge], root: int, parent: int = -1) -> list[Edge]:
    """The edges, pointing away from `root`, depth first."""
    neighbours = [(b if a == root else a, length) for a, b, length in edges if root in (a, b)]
    directed = []
    for child, length in sorted(neighbours):
        if child != parent:
            directed += [Edge(root, child, length), *rooted(edges, child, root)]
    return directed


def newick(edges: Sequence[Edge], root: int, names: Sequence[str]) -> str:
    """The root is a sampled population, so it labels the outermost node."""

    def clade(node: int) -> str:
        children = ",".join(f"{clade(child)}:{length:.8g}" for parent, child, length in edges if parent == node)
        label = names[node] if re.fullmatch(r"[A-Za-z0-9.-]+", names[node]) else _quoted(names[node])
        return f"({children}){label}" if children else label

    return clade(root) + ";"


def _quoted(name: str) -> str:
    return "'" + " ".join(name.splitlines()).replace("'", "''") + "'"
