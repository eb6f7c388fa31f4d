"""Outlines in text: two columns of x and y, Cellpose's line per outline, and tables with a row per vertex."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours, offsets_of
from invasion_core.errors import InputError, NoOutlinesError
from invasion_core.io.outlines.centroids import has_long_steps, refuse_scatter
from invasion_core.io.outlines.napari import is_napari, read_napari
from invasion_core.io.outlines.records import NotStreamable, Record, Ring
from invasion_core.io.outlines.via import is_via_table, read_via_table
from invasion_core.layouts import ColumnNames, attributes, axis_column, contour_parts, detect_layout
from invasion_core.layouts.vertex_rows import MICROMETRE_HEADING, VertexRows, recognise_id
from invasion_core.tables.frames import replace_column
from invasion_core.values.arrays import from_numpy, is_number, repeat_string, to_numpy
from invasion_core.values.numeric import numbers

_NUMBER = rb"-?\d++(?:\.\d++)?+(?:[eE][-+]?\d++)?+"
_XY_LINES = re.compile(rb"(?:\s*+" + _NUMBER + rb"[ \t]++" + _NUMBER + rb"[ \t]*+(?:[\r\n]|\Z))++\s*+")
_CELLPOSE_TEXT = re.compile(r"[-\d,\r\n]*")
_CELLPOSE_LINE = re.compile(r"(-?\d{1,9}(,-?\d{1,9})*+,?)?")
_ROW_NUMBER = re.compile(r"column_\d+|n|no\.?|#|index|point|vertex", re.IGNORECASE)
# Its column of row numbers is headed by one space.
_IMAGEJ_RESULTS = re.compile(rb" [,\t]")
_BLANK_LINE = re.compile(rb"\n[ \t\r]*+\n")


def plain_xy(data: bytes) -> Ring | None:
    """The vertices of a file that is nothing but lines of x and y, which needs no table reader."""
    if not _XY_LINES.fullmatch(data):
        return None
    blocks = _BLANK_LINE.split(data)
    if len(blocks) > 1 and (count := sum(len(block.split()) >= 6 for block in blocks)) > 1:
        raise InputError(
            f"blank lines cut its points into {count:,} blocks. If those are one outline, remove the blank lines; "
            "if several, give each a file, or add a column of ids"
        )
    return np.fromstring(data, sep=" ").reshape(-1, 2)


def is_cellpose(name: str, data: bytes) -> bool:
    """Lines of bare integers are Cellpose's if one is long enough for a triangle, or if the name says so."""
    if name.lower().endswith("cp_outlines.txt"):
        return True
    head = data[: 2**16].removeprefix(b"\xef\xbb\xbf").decode("latin-1").replace(", ", ",")
    return bool(_CELLPOSE_TEXT.fullmatch(head)) and any(line.count(",") >= 5 for line in head.splitlines())


def read_cellpose(data: bytes) -> Contours:
    """Line n is label n, so a blank line between others is a row too."""
    from invasion_core.imaging import pixel_edges

    lines = [line.replace(" ", "") for line in data.decode("utf-8-sig", errors="replace").rstrip().splitlines()]
    for number, line in enumerate(lines, 1):
        if not _CELLPOSE_LINE.fullmatch(line):
            raise InputError(f"line {number:,} is not a Cellpose outline of whole numbers x,y,x,y,...")
    values = [np.fromstring(line.rstrip(","), np.int64, sep=",") for line in lines]
    odd = np.array([len(each) % 2 for each in values], bool)
    values = [each[:0] if is_odd else each for each, is_odd in zip(values, odd, strict=True)]
    points = np.concatenate([np.empty(0), *values])
    columns = {
        "label": from_numpy(np.arange(1, len(lines) + 1)),
        attributes.UNIT: repeat_string("px", len(lines)),
        attributes.PIXEL_TRACE: from_numpy(np.ones(len(lines), bool)),
    }
    table = pa.Table.from_arrays(list(columns.values()), names=list(columns))
    faults = np.where(odd, status.LENGTH_MISMATCH, status.OK).astype(np.uint8)
    return pixel_edges(
        Contours(points[::2], points[1::2], offsets_of([len(each) // 2 for each in values]), table, faults)
    )


def read_tabular(path: Path, named: ColumnNames) -> Contours | list[Record] | Ring:
    """The outlines of a table, or the vertices of its single outline if it has no ids."""
    from invasion_core.io.tables import read_table

    given = named != ColumnNames()
    try:
        table = read_table(path, expect=expected_names(named))
    except InputError as error:
        if _is_prose(path):
            raise NoOutlinesError("it is text, but no table of coordinates") from error
        raise
    if not len(table):
        has_axes = all(axis_column(table.schema, axis, None) for axis in "xy")
        raise (InputError if has_axes else NoOutlinesError)("the table has no rows")
    if is_via_table(table):
        return read_via_table(table)
    if not given and is_napari(table):
        return read_napari(table)
    if table.column_names == ["column_1", "column_2"]:
        table = table.rename_columns(["x", "y"])
    elif table.column_names == ["column_1", "column_2", "column_3"] and not given and _is_steady(table["column_3"]):
        table = table.rename_columns(["x", "y", "value"])
    whole, axes = _with_numeric_axes(table, named)
    table = without_blank_points(whole, *axes)
    if not given and all(axes) and is_imagej_results(path):
        _refuse_measurements(np.column_stack([numbers(table, str(name)) for name in axes]))
    others = [name for name in table.column_names if name not in axes]
    if all(axes) and not named.ids and _all_incidental(table, others):
        points = _in_outline_order(np.column_stack([numbers(table, str(name)) for name in axes]))
        if MICROMETRE_HEADING.search(str(axes[0])):
            return Contours.from_arrays([points]).with_attributes(pa.table({attributes.UNIT: repeat_string("um", 1)}))
        return points
    if all(axes) and not given:
        refuse_scatter(table, str(axes[0]), str(axes[1]))
    try:
        if len(table) < len(whole):
            layout = detect_layout(table.schema, named, lambda: table)
            if isinstance(layout, VertexRows):
                return layout.whole_table(whole, has_points(whole, layout.x, layout.y))
        return Contours.concatenate(contour_parts(table, named))
    except NoOutlinesError as error:
        # Bare numbers without headings may well be outlines, so such a file is never passed over.
        if table.column_names[0] == "column_1" and all(map(is_number, table.schema.types)):
            raise InputError(str(error)) from error
        raise


def expected_names(named: ColumnNames) -> list[str]:
    given = [name for name in (named.x, named.y, named.outline, *named.ids) if name]
    return [*given, "x", "y", "vertex_x", "vertex_y", "geometry"]


def plain_vertex_rows(table: pa.Table, head: bytes, named: ColumnNames) -> tuple[pa.Table, VertexRows]:
    """The first rows of a file and their layout, if `read_tabular` would take them for vertices with ids."""
    if not (is_via_table(table) or is_napari(table) or _IMAGEJ_RESULTS.match(head)):
        table, (x, y) = _with_numeric_axes(table, named)
        table = without_blank_points(table, x, y)
        if x and y and named == ColumnNames():
            refuse_scatter(table, x, y)
        layout = detect_layout(table.schema, named, lambda: table)
        if isinstance(layout, VertexRows):
            return table, layout
    raise NotStreamable("it is a table of another kind")


def _with_numeric_axes(table: pa.Table, named: ColumnNames) -> tuple[pa.Table, list[str | None]]:
    x, y = axis_column(table.schema, "x", named.x), axis_column(table.schema, "y", named.y)
    for name in filter(None, (x, y)):
        table = replace_column(table, name, from_numpy(numbers(table, name)))
    return table, [x, y]


def has_points(table: pa.Table, x: str, y: str) -> NDArray[np.bool_]:
    return np.asarray(~(np.isnan(to_numpy(table[x])) & np.isnan(to_numpy(table[y]))))


def without_blank_points(table: pa.Table, x: str | None, y: str | None) -> pa.Table:
    if not (x and y):
        return table
    filled = has_points(table, x, y)
    return table if filled.all() else table.filter(from_numpy(filled))


def is_imagej_results(path: Path) -> bool:
    return bool(_IMAGEJ_RESULTS.match(_head(path)))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**16)


def _is_steady(column: pa.ChunkedArray) -> bool:
    return len(column.unique()) == 1


def _refuse_measurements(points: Ring) -> None:
    """In ImageJ's Results, X and Y are centroids, unless they advance in the small steps of a listed outline."""
    if len(points) < 3 or has_long_steps(points):
        raise NoOutlinesError(
            "it is a Results table of ImageJ, whose X and Y are the centres of objects. "
            "If they are the corners of an outline, say so by naming them with `x` and `y`"
        )


def _is_prose(path: Path) -> bool:
    """A log or a note, where a table of coordinates would be mostly digits."""
    head = _head(path)
    return path.suffix.lower() == ".txt" and len(re.findall(rb"[A-Za-z]", head)) > len(re.findall(rb"\d", head))


def _in_outline_order(points: Ring) -> Ring:
    """Refuse a lone list of points that runs across its shape, as centroids and saved pixels do."""
    travelled = abs(np.diff(points, axis=0)).sum(axis=0) if len(points) > 4 and np.isfinite(points).all() else 0
    # Once round a convex outline is twice its extent, so most files need neither a closer look nor Numba.
    if np.any(travelled) and (travelled > 2.5 * np.ptp(points, axis=0)).any():
        from invasion_core.shape.scoring import score

        if score(Contours.from_arrays([points]), threads=1)["status"][0].as_py() == status.NAMES[status.UNORDERED]:
            raise NoOutlinesError("its points are not in outline order: they may be centroids, or pixels row by row")
    return points


def _all_incidental(table: pa.Table, names: Iterable[str]) -> bool:
    """Beside x and y, a lone outline has at most constants, row numbers, or the pixel values that ImageJ adds."""

    def is_incidental(name: str) -> bool:
        values = table[name].drop_null()
        count = len(values.unique())
        # A closing vertex may repeat the first number. More repeats count outlines, as in napari's `index`.
        return count <= 1 or name.lower() == "value" or bool(_ROW_NUMBER.fullmatch(name) and count >= len(values) - 1)

    return not recognise_id(table.column_names) and all(map(is_incidental, names))
