"""How often cell types are neighbours, against what shuffling a sample's labels would give.

The mean and variance over all shuffles follow from the degrees and the numbers of cells (Cliff and Ord's join counts),
so nothing is drawn at random.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from invasion_core.cellgraph.graphs import AdjacentGraph, GraphKind, Rule, as_points, as_rule, memory_budget
from invasion_core.cellgraph.names import MIXING_SCORE, PAIR_MEASURES
from invasion_core.errors import InputError
from invasion_core.runtime.jit import lean_kernel
from invasion_core.runtime.threads import thread_map
from invasion_core.tables.frames import as_table
from invasion_core.tables.results import result_table, take
from invasion_core.values.arrays import Floats, from_strings
from invasion_core.values.labels import Labels, read_labels
from invasion_core.values.wording import natural_key

MOST_TYPES = 100
PAIR_COLUMNS = ("cell_type", "neighbour_type", "n_cells", "n_neighbour_cells", "contacts", "expected", *PAIR_MEASURES)

# A variance below this share of the squared mean is rounding error.
_ROUNDING = 1e-13


class Contacts(NamedTuple):
    """Arrays are (samples, types, types): how often a cell of one type has a neighbour of another."""

    names: list[str]
    one_way: bool
    n_edges: NDArray[np.int64]
    n_cells: NDArray[np.int64]
    observed: NDArray[np.int64]
    expected: Floats
    deviation: Floats

    def _measures(self) -> dict[str, Floats]:
        mixing = self.observed / np.where(self.expected > 0, self.expected, np.nan)
        return {"enrichment": (self.observed - self.expected) / self.deviation, "mixing": mixing}

    def by_sample(self) -> dict[str, Floats]:
        """Columns with a row per sample. A pair stands once, unless its two directions differ."""
        unlike = ~np.eye(len(self.names), dtype=bool)
        observed, expected = self.observed[:, unlike].sum(axis=1), self.expected[:, unlike].sum(axis=1)
        columns = {MIXING_SCORE: observed / np.where(expected > 0, expected, np.nan)}
        pairs = [pair for pair in np.ndindex(unlike.shape) if self.one_way or pair[0] <= pair[1]]
        for measure, values in self._measures().items():
            for first, second in pairs:
                columns[f"{measure}:{self.names[first]}:{self.names[second]}"] = values[:, first, second]
        return columns

    def by_pair(self) -> tuple[NDArray[np.intp], dict[str, Any]]:
        """Each row's sample, and columns with a row for each ordered pair of the types that a sample has."""
        present = self.n_cells > 0
        cells = np.nonzero(present[:, :, None] & present[:, None, :])
        sample, first, second = cells
        names = from_strings(self.names)
        columns = [take(names, first), take(names, second), self.n_cells[sample, first], self.n_cells[sample, second]]
        columns += [values[cells] for values in (self.observed, self.expected, *self._measures().values())]
        return sample, dict(zip(PAIR_COLUMNS, columns, strict=True))


def neighbourhoods(
    points: ArrayLike,
    cell_types: Any,
    distance: float | None = None,
    *,
    graph: GraphKind = "distance",
    neighbours: int | None = None,
    max_memory: float | None = None,
) -> pa.Table:
    """A row for each ordered pair of one sample's cell types. The graph is that of `metrics`.

    `contacts` counts the neighbours of `neighbour_type` over all cells of `cell_type`, and `expected` is its mean over
    all shuffles of the labels. `enrichment` is its z-score, as in squidpy, and `mixing` is `contacts / expected`.

    Examples
    --------
    >>> neighbourhoods([(0, 0), (50, 0), (100, 0), (150, 0)], ["a", "a", "b", "b"])["contacts"].to_pylist()
    [2, 1, 1, 2]
    """
    xyz = as_points(points)
    types = read_labels(as_table({"cell_types": cell_types})["cell_types"], "cell_types")
    if len(types.codes) != len(xyz):
        raise InputError(f"there are {len(xyz):,} points, but {len(types.codes):,} cell types")
    contacts = count_contacts([xyz], [types], as_rule(distance, graph, neighbours), 1, max_memory)
    return result_table(contacts.by_pair()[1])


def count_contacts(
    samples: Sequence[Floats], types: Sequence[Labels], rule: Rule, threads: int | None, max_memory: float | None
) -> Contacts:
    names, codes = shared_codes(types)
    budget, one_way = memory_budget(max_memory), rule.graph == "knn"

    def count(sample: int) -> tuple[Any, ...]:
        points = samples[sample]
        bounds = np.array([0, len(points)])
        graph = AdjacentGraph(points, bounds, rule, budget, True) if one_way else rule.build(points, bounds, budget)
        # Cells without a type come last, and are shuffled like the others.
        observed = np.zeros((len(names) + 1, len(names) + 1), np.int64)
        _count(graph.starts, graph.neighbours(), codes[sample][graph.order], observed)
        outward = np.diff(graph.starts)
        inward = np.bincount(graph.neighbours(), minlength=len(points)) if one_way else outward
        n_cells = np.bincount(codes[sample], minlength=len(names) + 1)[:-1]
        n_mutual = 2 * (int(graph.starts[-1]) - graph.n_edges)
        return graph.n_edges, n_cells, observed[:-1, :-1], *_under_shuffling(n_cells, outward, inward, n_mutual)

    # The memory limit is for one graph, so large samples take turns.
    largest = max(map(len, samples))
    found = thread_map(count, range(len(samples)), threads if 4 * largest**2 < budget / 16 else 1)
    return Contacts(names, one_way, *map(np.array, zip(*found, strict=True)))


def shared_codes(types: Sequence[Labels]) -> tuple[list[str], list[NDArray[np.uint8]]]:
    """The types of all samples in natural order, and each cell's place among them."""
    # The samples of one table share their list of labels.
    tables = {id(labels.values): labels for labels in types}
    if (most := max(len(labels.values) for labels in types)) <= MOST_TYPES:
        own_names = {key: labels.names for key, labels in tables.items()}
        joined = read_labels(from_strings([name for own in own_names.values() for name in own]), "cell_type")
        most = len(joined.values)
    if not 0 < most <= MOST_TYPES:
        raise InputError(f"there are {most:,} cell types, and there must be 1 to {MOST_TYPES}. Check `cell_type`")
    names = sorted(joined.names, key=natural_key)
    places = {key: np.array([*map(names.index, own), len(names)], np.uint8) for key, own in own_names.items()}
    return names, [places[id(labels.values)][labels.codes] for labels in types]


def _under_shuffling(n_cells: NDArray, outward: NDArray, inward: NDArray, n_mutual: int) -> tuple[Floats, Floats]:
    """The mean and standard deviation of each pair's count. The latter is NaN where no shuffle changes the count."""
    n_nodes, n_links = len(outward), float(outward.sum())
    # Ordered pairs of links, by what they share: their start, their end, the end of one as the other's start, nothing.
    forks, joins = float(outward @ (outward - 1)), float(inward @ (inward - 1))
    chains = 2.0 * (inward @ outward - n_mutual)
    apart = n_links**2 - n_links - n_mutual - forks - joins - chains

    def draws(count: Any, size: int) -> Any:
        return np.prod([count - step * 1.0 for step in range(size)], axis=0)

    def chance(n_first: int, n_second: int) -> Floats:
        """That so many given cells have the first type, and so many others the second."""
        ways = np.outer(draws(n_cells, n_first), draws(n_cells, n_second))
        np.fill_diagonal(ways, draws(n_cells, n_first + n_second))
        return np.asarray(ways / max(draws(n_nodes, n_first + n_second), 1))

    mean = n_links * chance(1, 1)
    square = mean + forks * chance(1, 2) + joins * chance(2, 1) + apart * chance(2, 2)
    # Only within one type can a cell be the start of one link and the end of another.
    square += np.eye(len(n_cells)) * (n_mutual * chance(1, 1) + chains * chance(1, 2))
    variance = square - mean**2
    return mean, np.sqrt(np.where(variance > _ROUNDING * square, variance, np.nan))


@lean_kernel
def _count(starts: NDArray, neighbours: NDArray, types: NDArray, counts: NDArray) -> None:
    for node in range(len(types)):
        for other in neighbours[starts[node] : starts[node + 1]]:
            counts[types[node], types[other]] += 1
