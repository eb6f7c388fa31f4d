"""From a table of centroids to samples, and from samples to tables of metrics, nodes and edges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.cell_types import PAIR_COLUMNS, Contacts, count_contacts, shared_codes
from invasion_core.cellgraph.graphs import GraphKind, Rule, as_points, as_rule, edges
from invasion_core.cellgraph.headings import coordinate_columns, sample_columns
from invasion_core.cellgraph.measure import metrics_many
from invasion_core.cellgraph.names import METRICS, MIXING_SCORE
from invasion_core.cellgraph.overlap import refuse_crowding, refuse_overlap
from invasion_core.errors import InputError, ParameterError, positive_number
from invasion_core.runtime.threads import Progress
from invasion_core.tables.columns import list_names, make_room, repeated_names
from invasion_core.tables.frames import as_table
from invasion_core.tables.groups import group_rows, is_steady, members
from invasion_core.tables.left_out import left_out_notes, no_usable_rows, usable_rows
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import named_column, named_columns
from invasion_core.values.arrays import from_strings, repeat_string
from invasion_core.values.labels import Labels, read_labels
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted

Distances = float | Sequence[float] | None

_ADDED = ("graph_id", "distance", "n_nodes", "n_edges", *METRICS, "node", "x", "y", "z", "source", "target", "length")
_ADDED_BY_OPTIONS = ("graph_kind", "n_neighbours", MIXING_SCORE, *PAIR_COLUMNS)
_EDGES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Samples:
    """Each sample's nuclei as (N, 3) `points`, its value in each column of `labels`, and `notes` on the reading.

    `types` has each sample's cell types, if they were asked for. `guessed` says that no one named the samples.
    """

    points: list[NDArray[np.float64]]
    labels: dict[str, pa.ChunkedArray]
    notes: list[str] = field(default_factory=list)
    types: list[Labels] = field(default_factory=list)
    guessed: bool = False

    def metrics(
        self,
        distance: Distances = None,
        *,
        graph: GraphKind = "distance",
        neighbours: int | None = None,
        types_only: bool = False,
        threads: int | None = None,
        max_memory: float | None = None,
        progress: Progress | None = None,
    ) -> pa.Table:
        """A row per sample and distance. `types_only` skips the 20 metrics, whose paths are slow in a whole slide."""
        if types_only and not self.types:
            raise ParameterError("`types_only` needs `cell_type`")
        rules, ids = as_rules(distance, graph, neighbours), np.arange(len(self.points))
        if self.guessed and graph == "distance":
            refuse_crowding(self.points, min(rule.distance for rule in rules.values()))
        tables = {}
        # The largest goes first, since it is the one that may be refused.
        for each, rule in sorted(rules.items(), key=lambda item: -item[1].distance):
            columns: dict[str, Any] = {"distance": _distance_column(rule, len(ids))}
            if not types_only:
                found = metrics_many(
                    self.points,
                    each,
                    graph=graph,
                    neighbours=neighbours,
                    threads=threads,
                    max_memory=max_memory,
                    progress=progress,
                )
                columns |= dict(zip(found.column_names, found.columns, strict=True))
            if self.types:
                contacts = self._contacts(rule, threads, max_memory)
                sizes = np.array([len(points) for points in self.points], np.int64)
                columns |= {"n_nodes": sizes, "n_edges": contacts.n_edges, **contacts.by_sample()}
            if graph != "distance":
                columns["graph_kind"] = repeat_string(graph, len(ids))
            if graph == "knn":
                columns["n_neighbours"] = np.full(len(ids), rule.neighbours)
            tables[each] = self._labelled(ids, columns)
        return pa.concat_tables([tables[each] for each in rules])

    def neighbourhoods(
        self,
        distance: Distances = None,
        *,
        graph: GraphKind = "distance",
        neighbours: int | None = None,
        threads: int | None = None,
        max_memory: float | None = None,
    ) -> pa.Table:
        """A row per sample, distance and pair of cell types, with the columns of `cellgraph.neighbourhoods`."""
        if not self.types:
            raise ParameterError("name the column of cell types with `cell_type`")
        tables = []
        for rule in as_rules(distance, graph, neighbours).values():
            ids, columns = self._contacts(rule, threads, max_memory).by_pair()
            tables.append(self._labelled(ids, {"distance": _distance_column(rule, len(ids)), **columns}))
        return pa.concat_tables(tables)

    def _contacts(self, rule: Rule, threads: int | None, max_memory: float | None) -> Contacts:
        return count_contacts(self.points, self.types, rule, threads, max_memory)

    def nodes(self) -> pa.Table:
        """A row per nucleus. `node` counts from 0 in each graph. With types, `cell_type` follows."""
        counts = np.array([len(points) for points in self.points], np.int64)
        ids = np.repeat(np.arange(len(counts)), counts)
        node = np.arange(len(ids)) - (counts.cumsum() - counts)[ids]
        x, y, z = np.concatenate([np.empty((0, 3)), *self.points]).T
        columns: dict[str, Any] = {"node": node, "x": x, "y": y, "z": z}
        if self.types:
            names, codes = shared_codes(self.types)
            places = np.concatenate(codes).astype(np.intp)
            columns["cell_type"] = take(from_strings(names), np.where(places < len(names), places, -1))
        return self._labelled(ids, columns)

    def edges(
        self,
        distance: Distances = None,
        *,
        graph: GraphKind = "distance",
        neighbours: int | None = None,
        max_memory: float | None = None,
    ) -> Iterator[pa.Table]:
        """A row per edge, in one or more pieces for each graph."""
        for each, rule in as_rules(distance, graph, neighbours).items():
            for graph_id, points in enumerate(self.points):
                pairs, lengths = edges(points, each, graph=graph, neighbours=neighbours, max_memory=max_memory)
                for start in range(0, max(len(pairs), 1), _EDGES_AT_ONCE):
                    piece = slice(start, start + _EDGES_AT_ONCE)
                    source, target = pairs[piece].T
                    columns = {"distance": _distance_column(rule, len(source)), "source": source, "target": target}
                    yield self._labelled(np.full(len(source), graph_id), columns | {"length": lengths[piece]})

    def _labelled(self, ids: NDArray[np.int64], columns: dict[str, Any]) -> pa.Table:
        names = make_room(list(self.labels), [*_ADDED, *(name for name in _ADDED_BY_OPTIONS if name in columns)])
        labels = {name: take(column, ids) for name, column in zip(names, self.labels.values(), strict=True)}
        return result_table(labels | {"graph_id": ids} | columns)


def as_rules(distance: Distances, graph: GraphKind, neighbours: int | None) -> dict[float | None, Rule]:
    """The rule for each of the distances that were given."""
    given: Any = distance if distance is not None and np.ndim(distance) else [distance]
    if not len(given):
        raise ParameterError("no distance was given")
    rules = [as_rule(each, graph, neighbours) for each in given]
    return dict(zip(given, rules, strict=True))


def _distance_column(rule: Rule, count: int) -> NDArray[np.float64]:
    return np.full(count, rule.distance if np.isfinite(rule.distance) else np.nan)


def _axis_name(columns: Sequence[str]) -> str:
    return columns[0] if len(columns) == 1 else f"the middle of {' and '.join(columns)}"


def split_samples(
    table: Any,
    by: str | Sequence[str] | None = None,
    *,
    one_sample: bool = False,
    cell_type: str | None = None,
    x: str | None = None,
    y: str | None = None,
    z: str | None = None,
    voxel_size: Sequence[float] = (1.0, 1.0, 1.0),
) -> Samples:
    """Split a table of centroids by the columns `by`: by default those with a usual name, and with `one_sample` none.

    Samples that were guessed must not lie over each other. `cell_type` names the column of cell types.
    Other columns that never vary within a sample are kept as labels. `voxel_size` multiplies x, y and z.
    """
    table = as_table(table)
    if one_sample and by:
        raise ParameterError("give `by` or `one_sample`, not both")
    by = () if one_sample else by
    axes = coordinate_columns(table, x, y, z)
    type_name = named_column(table.column_names, cell_type, "cell_type") if cell_type else None
    taken = {type_name, *(name for axis in axes for name in axis)}
    others = [name for name in table.column_names if name not in taken]
    if repeated := repeated_names(others):
        raise InputError(f"two columns have the same name, {list_names(repeated)}; rename one")
    filled = [name for name in others if table[name].null_count < len(table)]
    keys = sample_columns(table, filled) if by is None else named_columns(table.column_names, by, "by")
    sample = f"a sample is one value of {', '.join(keys)}" if keys else "all rows of a table are one sample"
    notes = [f"Coordinates are {', '.join(map(_axis_name, axes))}; {sample}."]
    types = read_labels(table[type_name], type_name) if type_name else None
    xyz = _scaled_points(table, axes, voxel_size)
    if not len(table) and not keys:
        return Samples([xyz], {}, notes, [types] if types else [])

    groups = group_rows(table, keys)
    checks: dict[str, Any] = {
        f"without a value of {', '.join(keys)}": groups.codes >= 0,
        "without a coordinate": np.isfinite(xyz).all(axis=1),
    }
    usable, reasons = usable_rows(len(table), checks)
    if not usable.any():
        raise no_usable_rows(reasons)
    points = as_points(xyz[usable])
    # A row that is left out is compared with itself, so that it cannot make a column vary.
    leaders = np.where(usable, groups.firsts[groups.codes], np.arange(len(table)))
    steady = [name for name in filled if name in keys or is_steady(table, name, leaders)]
    if by is None:
        unused = table.select([name for name in filled if name not in steady])
        refuse_overlap(points, groups.codes[usable], unused, np.flatnonzero(usable), keys)
    rows = members(groups.codes[usable], len(groups.firsts))
    sample_types = []
    if types:
        codes = types.codes[usable]
        sample_types = [Labels(codes[own], types.values) for own in rows]
        if untyped := np.count_nonzero(codes < 0):
            notes.append(f"{counted(int(untyped), 'cell')} without a type stay in the graphs, but are in no pair.")
    labels = {name: take(table[name], groups.firsts) for name in steady}
    return Samples([points[own] for own in rows], labels, notes + left_out_notes(reasons), sample_types, by is None)


def _scaled_points(table: pa.Table, axes: Sequence[Sequence[str]], voxel_size: Sequence[float]) -> NDArray[np.float64]:
    if np.ndim(voxel_size) != 1 or len(voxel_size) < len(axes):
        raise ParameterError(
            f"`voxel_size` needs a size for each of {', '.join(map(_axis_name, axes))}, not {voxel_size!r}"
        )
    xyz = np.zeros((len(table), 3))
    for axis, names in enumerate(axes):
        middle = sum(numbers(table, name) for name in names) / len(names)
        xyz[:, axis] = positive_number("a voxel size", voxel_size[axis]) * middle
    return xyz


def metrics_table(
    table: Any,
    distance: Distances = None,
    *,
    by: str | Sequence[str] | None = None,
    one_sample: bool = False,
    cell_type: str | None = None,
    graph: GraphKind = "distance",
    neighbours: int | None = None,
    threads: int | None = None,
    max_memory: float | None = None,
) -> pa.Table:
    """The metrics of a table of centroids, a row per sample and distance. `split_samples` has more options."""
    samples = split_samples(table, by, one_sample=one_sample, cell_type=cell_type)
    return samples.metrics(distance, graph=graph, neighbours=neighbours, threads=threads, max_memory=max_memory)
