"""The CSV of a napari shapes layer: a row per vertex, with rows and columns as the last two axes."""

import math
import re

import numpy as np
import pyarrow as pa

from invasion_core import status
from invasion_core.errors import InputError
from invasion_core.io.outlines.records import Record, Ring, ellipse
from invasion_core.layouts import ColumnNames, attributes, contour_parts
from invasion_core.tables.columns import find_column, fold_name, require_column
from invasion_core.tables.frames import replace_column
from invasion_core.values.arrays import from_numpy
from invasion_core.values.numeric import numbers

_INDEX, _KIND = "index", "shape-type"
_ONE_AXIS = ("z", attributes.STACK_POSITION)


def is_napari(table: pa.Table) -> bool:
    return all(find_column(table.column_names, name) for name in (_INDEX, _KIND, "axis-0", "axis-1"))


def read_napari(table: pa.Table) -> list[Record]:
    *leading, y, x = sorted(
        (name for name in table.column_names if re.fullmatch(r"axis\d", fold_name(name))), key=fold_name
    )
    kind = require_column(table.column_names, _KIND)
    for name in (x, y):
        table = replace_column(table, name, from_numpy(numbers(table, name)))
    (shapes,) = contour_parts(table, ColumnNames(x, y, ids=(_INDEX,)))
    # napari puts the centres of pixels on whole numbers, where all other formats have their corners.
    rings = np.split(np.column_stack([shapes.x, shapes.y]) + 0.5, shapes.offsets[1:-1])
    rows = [row | _plane(row, leading) | {attributes.UNIT: "px"} for row in shapes.attributes.to_pylist()]
    return [_record(ring, str(row.get(kind)).lower(), row) for ring, row in zip(rings, rows, strict=True)]


def _plane(row: dict[str, object], axes: list[str]) -> dict[str, object]:
    """napari does not name its axes. One before y and x is a stack, and two are taken as time and z."""
    places = [round(value) for name in axes if isinstance(value := row.get(name), int | float) and math.isfinite(value)]
    if len(places) != len(axes) or len(places) not in (1, 2):
        return {}
    return dict(zip(("t", "z"), places, strict=True)) if places[1:] else dict.fromkeys(_ONE_AXIS, places[0])


def _record(ring: Ring, kind: str, row: dict[str, object]) -> Record:
    if kind not in ("polygon", "rectangle", "ellipse"):
        return Record([], row, status.NOT_A_POLYGON)
    return Record([[_ellipse(ring) if kind == "ellipse" else ring]], row)


def _ellipse(box: Ring) -> Ring:
    """napari saves the corners of the box around an ellipse."""
    if len(box) != 4:
        raise InputError(f"an ellipse has {len(box):,} rows, and not the four corners of its box")
    return ellipse(box.mean(axis=0), (box[1] - box[0]) / 2, (box[3] - box[0]) / 2)
