"""From a table of centroids to samples, and from samples to tables of metrics, nodes and edges."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.graphs import as_points, edges, positive_number
from invasion_core.cellgraph.measure import metrics_many
from invasion_core.cellgraph.names import METRICS
from invasion_core.errors import InputError, ParameterError
from invasion_core.runtime.threads import Progress
from invasion_core.tables.columns import find_column, make_room, require_column
from invasion_core.tables.frames import as_table
from invasion_core.tables.groups import group_rows, is_steady, members
from invasion_core.tables.left_out import left_out_notes, no_usable_rows, usable_rows
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import USUAL_NAMES, bare_name, columns_with_roles, named_columns, usual_names
from invasion_core.values.numeric import numbers

# `{}` is the axis. Plain names, then those of Imaris, TrackMate, CellProfiler, QuPath and inForm.
_COORDINATES = ["{}", "{} um", "{} µm", "{} (um)", "{} (µm)", "centroid {}", "{} centroid", "center {}", "cell {}"]
_COORDINATES += ["pos {}", "position {}", "location center {}", "centroid {} µm", "cell {} position"]
_SAMPLE_ROLES = ["sample", "image", "field", "organoid", "origin", "animal", "line", "treatment", "replicate"]
_SAMPLE_ROLES += ["plate", "well", "time"]
# In a table of nuclei these often describe one cell, and would cut a tissue into pieces.
_OF_CELLS = {"tumor", "tumour", "group", "gland", "glandid", "glandname", "glandnumber", "barcode"}
TIME_COLUMNS = USUAL_NAMES["time"]
SAMPLE_COLUMNS = (*usual_names(*_SAMPLE_ROLES), "graph_id")
X_COLUMNS, Y_COLUMNS = ([name.format(axis) for name in _COORDINATES] for axis in "xy")
_ADDED = ("graph_id", "distance", "n_nodes", "n_edges", *METRICS, "node", "x", "y", "z", "source", "target", "length")
_EDGES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Samples:
    """Each sample's nuclei as (N, 3) `points`, its value in each column of `labels`, and `notes` on the reading."""

    points: list[NDArray[np.float64]]
    labels: dict[str, pa.ChunkedArray]
    notes: list[str] = field(default_factory=list)

    def metrics(
        self,
        distance: float | Sequence[float] = 75.0,
        *,
        threads: int | None = None,
        max_memory: float | None = None,
        progress: Progress | None = None,
    ) -> pa.Table:
        """A row per sample and distance."""
        distances, ids = as_distances(distance), np.arange(len(self.points))
        tables = {}
        # The largest goes first, since it is the one that may be refused.
        for each in sorted(distances, reverse=True):
            found = metrics_many(self.points, each, threads=threads, max_memory=max_memory, progress=progress)
            columns = dict(zip(found.column_names, found.columns, strict=True))
            tables[each] = self._labelled(ids, {"distance": np.full(len(ids), each), **columns})
        return pa.concat_tables([tables[each] for each in distances])

    def nodes(self) -> pa.Table:
        """A row per nucleus. `node` counts from 0 in each graph."""
        counts = np.array([len(points) for points in self.points], np.int64)
        ids = np.repeat(np.arange(len(counts)), counts)
        node = np.arange(len(ids)) - (counts.cumsum() - counts)[ids]
        x, y, z = np.concatenate([np.empty((0, 3)), *self.points]).T
        return self._labelled(ids, {"node": node, "x": x, "y": y, "z": z})

    def edges(self, distance: float | Sequence[float] = 75.0, *, max_memory: float | None = None) -> Iterator[pa.Table]:
        """A row per edge, in one or more pieces for each graph."""
        for each in as_distances(distance):
            for graph_id, points in enumerate(self.points):
                pairs, lengths = edges(points, each, max_memory=max_memory)
                for start in range(0, max(len(pairs), 1), _EDGES_AT_ONCE):
                    piece = slice(start, start + _EDGES_AT_ONCE)
                    source, target = pairs[piece].T
                    columns = {"distance": np.full(len(source), each), "source": source, "target": target}
                    yield self._labelled(np.full(len(source), graph_id), columns | {"length": lengths[piece]})

    def _labelled(self, ids: NDArray[np.int64], columns: dict[str, Any]) -> pa.Table:
        names = make_room(list(self.labels), _ADDED)
        labels = {name: take(column, ids) for name, column in zip(names, self.labels.values(), strict=True)}
        return result_table(labels | {"graph_id": ids} | columns)


def as_distances(distance: float | Sequence[float]) -> list[float]:
    given: Any = distance if np.ndim(distance) else [distance]
    if not len(given):
        raise ParameterError("no distance was given")
    return list(dict.fromkeys(positive_number("distance", each) for each in given))


def _sample_columns(names: Sequence[str]) -> list[str]:
    """The columns whose headings usually tell samples apart."""
    usual = {*columns_with_roles(names, *_SAMPLE_ROLES), find_column(names, "graph_id")}
    return [name for name in names if name in usual and bare_name(name) not in _OF_CELLS]


def _coordinate_columns(table: pa.Table, x: str | None, y: str | None, z: str | None) -> list[str]:
    names = table.column_names
    first = require_column(names, x or find_column(names, *X_COLUMNS) or "x", "x")

    def sibling(axis: str) -> str | None:
        swapped = [first[: found.start()] + axis + first[found.end() :] for found in re.finditer("[xX]", first)]
        return find_column(names, *swapped, *(name.format(axis) for name in _COORDINATES))

    columns = [first, require_column(names, y or sibling("y") or "y", "y")]
    third = require_column(names, z, "z") if z else sibling("z")
    if third and (z or table[third].null_count < len(table)):
        columns.append(third)
    if len(set(columns)) < len(columns):
        raise ParameterError(f"each axis needs a column of its own, not {', '.join(columns)}")
    return columns


def split_samples(
    table: Any,
    by: str | Sequence[str] | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    z: str | None = None,
    voxel_size: Sequence[float] = (1.0, 1.0, 1.0),
) -> Samples:
    """Split a table of centroids by the columns `by`: by default those with a usual name, and with `()` none.

    Other columns that never vary within a sample are kept as labels. `voxel_size` multiplies x, y and z.
    """
    table = as_table(table)
    axes = _coordinate_columns(table, x, y, z)
    others = [name for name in table.column_names if name not in axes]
    if len(set(others)) < len(others):
        raise InputError("two columns have the same name; rename one")
    filled = [name for name in others if table[name].null_count < len(table)]
    keys = _sample_columns(filled) if by is None else named_columns(table.column_names, by, "by")
    sample = f"a sample is one value of {', '.join(keys)}" if keys else "all rows of a table are one sample"
    notes = [f"Coordinates are {', '.join(axes)}; {sample}."]
    xyz = _scaled_points(table, axes, voxel_size)
    if not len(table) and not keys:
        return Samples([xyz], {}, notes)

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
    return Samples(
        [points[rows] for rows in members(groups.codes[usable], len(groups.firsts))],
        {name: take(table[name], groups.firsts) for name in steady},
        notes + left_out_notes(reasons),
    )


def _scaled_points(table: pa.Table, axes: Sequence[str], voxel_size: Sequence[float]) -> NDArray[np.float64]:
    if np.ndim(voxel_size) != 1 or len(voxel_size) < len(axes):
        raise ParameterError(f"`voxel_size` needs a size for each of {', '.join(axes)}, not {voxel_size!r}")
    xyz = np.zeros((len(table), 3))
    for axis, name in enumerate(axes):
        xyz[:, axis] = positive_number("a voxel size", voxel_size[axis]) * numbers(table, name)
    return xyz


def metrics_table(
    table: Any,
    distance: float | Sequence[float] = 75.0,
    *,
    by: str | Sequence[str] | None = None,
    threads: int | None = None,
    max_memory: float | None = None,
) -> pa.Table:
    """The metrics of a table of centroids, a row per sample and distance. `split_samples` has more options."""
    return split_samples(table, by).metrics(distance, threads=threads, max_memory=max_memory)
