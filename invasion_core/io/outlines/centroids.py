"""Telling a table of objects' centres from a table of vertices, by where its points lie."""

import numpy as np
import pyarrow as pa

from invasion_core.errors import NoOutlinesError
from invasion_core.io.outlines.records import Ring
from invasion_core.layouts.polygons import geometry_column
from invasion_core.layouts.vertex_rows import recognise_id
from invasion_core.tables.changes import changes
from invasion_core.tables.groups import distinct_rows, members
from invasion_core.values.numeric import numbers

_CLASS_NAMES = ("label", "name")
_SAMPLE_ROWS, _MOST_GROUPS, _MOST_EDGES = 10_000, 20, 50
# A bow-tie has four.
_FEWEST_POINTS = 5


def refuse_scatter(table: pa.Table, x: str, y: str) -> None:
    """Where no column is surely an outline's id, the points of most groups must not leap about and cross their path."""
    table = table.slice(0, _SAMPLE_ROWS)
    others = [name for name in table.column_names if name not in (x, y)]
    label = recognise_id(others)
    if (label and label.lower() not in _CLASS_NAMES) or geometry_column(table.schema):
        return
    keys = [name for name in others if name == label or changes(table, [name]).sum() < len(table) / 3]
    if not keys:
        # Outlines may take turns, vertex by vertex.
        keys = [name for name in others if len(table[name].unique()) <= len(table) / 3][:1]
    codes = distinct_rows(table, keys)[0] if keys else np.zeros(len(table), np.int64)
    points = np.column_stack([numbers(table, x), numbers(table, y)])
    groups = [points[rows] for rows in members(codes, 0)[:_MOST_GROUPS]]
    if 2 * sum(len(group) for group in groups if _is_scatter(group)) > sum(map(len, groups)):
        raise NoOutlinesError(
            "its points leap about and cross their own path, so they are the centres of objects and not outlines. "
            "If they are outlines, name the column that tells them apart with `id`"
        )


def has_long_steps(points: Ring) -> bool:
    steps = np.hypot(*np.diff(points, axis=0).T)
    return bool(np.median(steps) > 0.2 * np.ptp(points, axis=0).max())


def _is_scatter(points: Ring) -> bool:
    if len(points) < _FEWEST_POINTS or not np.isfinite(points).all() or not has_long_steps(points):
        return False
    starts = points[:_MOST_EDGES]
    ends = np.roll(starts, -1, axis=0)
    # Outlines that follow each other without an id also take long steps, but cross far less.
    sides = [_side(starts, ends, others) for others in (starts, ends)]
    straddles = sides[0] * sides[1] < 0
    n_crossings = np.count_nonzero(straddles & straddles.T) // 2
    return bool(n_crossings >= max(1, len(starts) ** 2 // 40))


def _side(starts: Ring, ends: Ring, points: Ring) -> Ring:
    """For each edge and point, the side of the edge on which the point lies, as a sign."""
    along, towards = (ends - starts)[:, None], points - starts[:, None]
    return np.asarray(np.sign(along[..., 0] * towards[..., 1] - along[..., 1] * towards[..., 0]))
