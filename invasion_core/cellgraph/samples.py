"""From a table of centroids to samples, and from samples to tables of metrics, nodes and edges."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.graphs import as_points, edges, positive_number
from invasion_core.cellgraph.measure import metrics_many
from invasion_core.cellgraph.names import METRICS
from invasion_core.errors import InputError, ParameterError
from invasion_core.runtime.threads import Progress
from invasion_core.tables.columns import find_column, fold_name, make_room, require_column
from invasion_core.tables.frames import as_table
from invasion_core.tables.groups import distinct_rows, is_steady
from invasion_core.values.arrays import from_numpy
from invasion_core.values.labels import label_codes, refuse_near_twins
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted

# `{}` is the axis. Plain names, then those of Imaris, TrackMate, CellProfiler, QuPath and inForm.
_COORDINATES = ["{}", "{} um", "{} µm", "{} (um)", "{} (µm)", "centroid {}", "{} centroid", "center {}", "cell {}"]
_COORDINATES += ["pos {}", "position {}", "location center {}", "centroid {} µm", "cell {} position"]
_UNITS = ("sample", "image", "file", "patient", "person", "embryo", "organoid", "spheroid", "slide", "roi", "fov")
TIME_COLUMNS = ("time", "timepoint", "t", "day", "hour", "hours", "frame")
SAMPLE_COLUMNS = (
    *(unit + ending for unit in _UNITS for ending in ("", " id", " name", " number")),
    *("line", "cell line", "condition", "treatment", *TIME_COLUMNS),
    *("replicate", "rep", "plate", "well", "field", "site", "graph id"),
)
X_COLUMNS, Y_COLUMNS = ([name.format(axis) for name in _COORDINATES] for axis in "xy")
_ADDED = ("graph_id", "distance", "n_nodes", "n_edges", *METRICS, "node", "x", "y", "z", "source", "target", "length")


@dataclass(frozen=True)
class Samples:
    """Sets of (N, 3) points, with a row of `labels` for each, and what a user should know of their reading."""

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
        distances, ids, tables = as_distances(distance), np.arange(len(self.points)), {}
        # The largest goes first, since it is the one that may be refused.
        for each in sorted(distances, reverse=True):
            found = metrics_many(self.points, each, threads=threads, max_memory=max_memory, progress=progress)
            columns = dict(zip(found.column_names, found.columns, strict=True))
            tables[each] = self._labelled(ids, {"distance": from_numpy(np.full(len(ids), each)), **columns})
        return pa.concat_tables([tables[each] for each in distances])

    def nodes(self) -> pa.Table:
        """A row per nucleus. `node` counts from 0 in each graph."""
        counts = np.array([len(points) for points in self.points], np.int64)
        ids = np.repeat(np.arange(len(counts)), counts)
        node = np.arange(len(ids)) - (counts.cumsum() - counts)[ids]
        columns = {"node": node, **dict(zip("xyz", np.concatenate([np.empty((0, 3)), *self.points]).T, strict=True))}
        return self._labelled(ids, {name: from_numpy(values) for name, values in columns.items()})

    def edges(self, distance: float | Sequence[float] = 75.0, *, max_memory: float | None = None) -> Iterator[pa.Table]:
        """A row per edge, in one or more pieces for each graph."""
        piece_rows = 2**18
        for each in as_distances(distance):
            for graph_id, points in enumerate(self.points):
                pairs, lengths = edges(points, each, max_memory=max_memory)
                for start in range(0, max(len(pairs), 1), piece_rows):
                    (source, target), length = pairs[start : start + piece_rows].T, lengths[start : start + piece_rows]
                    columns = {"distance": np.full(len(length), each), "source": source, "target": target}
                    arrays = {name: from_numpy(values) for name, values in (columns | {"length": length}).items()}
                    yield self._labelled(np.full(len(length), graph_id), arrays)

    def _labelled(self, ids: NDArray[np.int64], columns: dict[str, Any]) -> pa.Table:
        rows = from_numpy(ids)
        labels = zip(make_room(list(self.labels), _ADDED), self.labels.values(), strict=True)
        return pa.table({name: column.take(rows) for name, column in labels} | {"graph_id": rows} | columns)


def as_distances(distance: float | Sequence[float]) -> list[float]:
    given: Any = distance if np.ndim(distance) else [distance]
    if not len(given):
        raise ParameterError("no distance was given")
    return list(dict.fromkeys(positive_number("distance", each) for each in given))


def group_codes(table: pa.Table, names: Sequence[str]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row's group, or -1 where a label is missing, and each group's first row, in order of appearance."""
    codes, firsts = distinct_rows(table, names)
    labelled = np.ones(len(firsts), bool)
    for name in names:
        own, labels = label_codes(table[name].take(from_numpy(firsts)))
        refuse_near_twins(labels, name)
        labelled &= own >= 0
    return codes if labelled.all() else np.where(labelled, labelled.cumsum() - 1, -1)[codes], firsts[labelled]


def named_columns(table: pa.Table, wanted: str | Sequence[str], option: str) -> list[str]:
    """A name that is no column may be several, with commas between them."""
    names = table.column_names
    listed = [wanted] if isinstance(wanted, str) else wanted
    parts = [part for name in listed for part in ([name] if find_column(names, name) else name.split(","))]
    return list(dict.fromkeys(require_column(names, part.strip(), option) for part in parts))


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
    table, notes = as_table(table), []
    axes = _coordinate_columns(table, x, y, z)
    if np.ndim(voxel_size) != 1 or len(voxel_size) < len(axes):
        raise ParameterError(f"voxel_size needs a size for each of {', '.join(axes)}, not {voxel_size!r}")
    scales = [positive_number("a voxel size", size) for size in voxel_size[: len(axes)]]
    others = [name for name in table.column_names if name not in axes]
    if len(set(others)) < len(others):
        raise InputError("two columns have the same name; rename one")
    if by is None:
        usual = set(map(fold_name, SAMPLE_COLUMNS))
        keys = [name for name in others if fold_name(name) in usual and table[name].null_count < len(table)]
    else:
        keys = named_columns(table, by, "by")
    notes.append(
        f"coordinates are {', '.join(axes)}; "
        + (f"a sample is one value of {', '.join(keys)}" if keys else "all rows of a table are one sample")
    )
    codes, firsts = group_codes(table, keys)
    xyz, placed = np.zeros((len(table), 3)), codes >= 0
    for axis, (name, scale) in enumerate(zip(axes, scales, strict=True)):
        placed &= np.isfinite(np.multiply(numbers(table, name), scale, out=xyz[:, axis]))
    n_labelled, n_placed = np.count_nonzero(codes >= 0), np.count_nonzero(placed)
    for lacking, count in (
        (f"a value of {', '.join(keys)}", len(table) - n_labelled),
        ("a coordinate", n_labelled - n_placed),
    ):
        if count:
            notes.append(f"left out {counted(int(count), 'row')} without {lacking}")
    if not n_placed and (len(table) or keys):
        raise InputError(f"no row has a value in each of {', '.join([*keys, *axes])}")
    if not len(table):
        return Samples([xyz], {}, notes)
    leaders = firsts[codes]
    if n_placed < len(table) or (codes[1:] < codes[:-1]).any():
        leaders[~placed] = np.flatnonzero(~placed)
        kept = np.flatnonzero(placed)[np.argsort(codes[placed], kind="stable")]
        xyz, codes = xyz.take(kept, axis=0), codes[kept]
    xyz, bounds = as_points(xyz), codes.searchsorted(np.arange(len(firsts) + 1)).tolist()
    filled = [name for name in others if table[name].null_count < len(table)]
    labels = {
        name: table[name].take(from_numpy(firsts)) for name in filled if name in keys or is_steady(table, name, leaders)
    }
    return Samples([xyz[start:stop] for start, stop in pairwise(bounds)], labels, notes)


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
