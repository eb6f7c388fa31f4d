"""The CSV of a napari shapes layer: a row per vertex, with rows and columns as the last two axes."""

import re

import numpy as np
import pyarrow as pa

from invasion_core import status
from invasion_core.errors import InputError
from invasion_core.io.outlines.records import Record, Ring
from invasion_core.layouts import ColumnNames, attributes, contour_parts
from invasion_core.tables.columns import find_column, fold_name, require_column
from invasion_core.values.arrays import from_numpy
from invasion_core.values.numeric import numbers

_INDEX, _KIND = "index", "shape-type"
_ELLIPSE_POINTS = 1024


def is_napari(table: pa.Table) -> bool:
    return all(find_column(table.column_names, name) for name in (_INDEX, _KIND, "axis-0", "axis-1"))


def read_napari(table: pa.Table) -> list[Record]:
    *_, y, x = sorted((name for name in table.column_names if re.fullmatch(r"axis\d", fold_name(name))), key=fold_name)
    kind = require_column(table.column_names, _KIND)
    for name in (x, y):
        table = table.set_column(table.column_names.index(name), name, from_numpy(numbers(table, name)))
    (shapes,) = contour_parts(table, ColumnNames(x, y, ids=(_INDEX,)))
    rings = np.split(np.column_stack([shapes.x, shapes.y]), shapes.offsets[1:-1])
    rows = [row | {attributes.UNIT: "px"} for row in shapes.attributes.to_pylist()]
    return [_record(ring, str(row.get(kind)).lower(), row) for ring, row in zip(rings, rows, strict=True)]


def _record(ring: Ring, kind: str, row: dict[str, object]) -> Record:
    if kind not in ("polygon", "rectangle", "ellipse"):
        return Record([], row, status.NOT_A_POLYGON)
    return Record([[_ellipse(ring) if kind == "ellipse" else ring]], row)


def _ellipse(box: Ring) -> Ring:
    """napari saves the corners of the box around an ellipse."""
    if len(box) != 4:
        raise InputError(f"an ellipse has {len(box):,} rows, and not the four corners of its box")
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)[:, None]
    return np.asarray(box.mean(axis=0) + (np.cos(angles) * (box[1] - box[0]) + np.sin(angles) * (box[3] - box[0])) / 2)
