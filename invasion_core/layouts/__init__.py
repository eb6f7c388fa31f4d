"""The ways in which a table can hold outlines, and how each becomes `Contours`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from invasion_core.contours import Contours
from invasion_core.errors import InputError, NoOutlinesError
from invasion_core.layouts.lists import CoordinateLists, PointLists, is_coordinate, is_list, is_point_list
from invasion_core.layouts.polygons import Geometries, geometry_column, is_geometry
from invasion_core.layouts.vertex_rows import VertexRows
from invasion_core.tables.columns import find_column, list_names, require_column
from invasion_core.tables.frames import as_table

Layout = CoordinateLists | PointLists | Geometries | VertexRows

_AXIS_NAMES = (
    "{}",
    "vertex_{}",
    "{}s",
    "{}_coords",
    "{}_coord",
    "contour_{}",
    "boundary_{}",
    "{}_global_px",
    "{}_local_px",
    *("{}_px", "{} (px)", "{}_um", "{} (um)", "{} (\u00b5m)"),
)
_POINT_LIST_NAMES = ("points", "contour", "outline", "vertices", "boundary", "polygon", "coords", "xy")
_ROWS_WORTH_A_PART = 2_000


@dataclass(frozen=True)
class ColumnNames:
    """The columns that the user has named. The rest are recognised."""

    x: str | None = None
    y: str | None = None
    outline: str | None = None
    ids: tuple[str, ...] = ()


def detect_layout(schema: pa.Schema, named: ColumnNames, sample: Callable[[], pa.Table]) -> Layout:
    """Recognise the layout. `sample` gives the first rows, which only vertex tables need."""
    names = schema.names
    if len(set(names)) < len(names):
        raise InputError(f"more than one column is named {list_names({n for n in names if names.count(n) > 1})}")
    if named.outline:
        column = _named_column(names, named.outline, "outline")
        return Geometries(schema, column) if is_geometry(schema, column) else PointLists(schema, column)
    x, y = axis_column(schema, "x", named.x), axis_column(schema, "y", named.y)
    if x and y and (is_list(schema.field(x).type) or is_list(schema.field(y).type)):
        return CoordinateLists(schema, x, y)
    # Beside a geometry or a list of points, plain x and y are a position and not vertices.
    if not (named.x or named.y) and (geometry := geometry_column(schema)):
        return Geometries(schema, geometry)
    point_lists = [] if named.x or named.y else [field.name for field in schema if is_point_list(field.type)]
    if point_lists:
        chosen = point_lists[0] if len(point_lists) == 1 else find_column(point_lists, *_POINT_LIST_NAMES)
        if chosen is None:
            raise InputError(f"each of {list_names(point_lists)} could be the outlines; choose with `outline`")
        return PointLists(schema, chosen)
    if x is None or y is None:
        missing = "x" if x is None else "y"
        raise (InputError if x or y else NoOutlinesError)(
            f"no column {missing!r} and no list of points; the columns are {list_names(names)}. "
            "Name the coordinates with `x` and `y`"
        )
    for name in (x, y):
        if not is_coordinate(schema.field(name).type):
            raise InputError(f"column {name!r} holds {schema.field(name).type}, not numbers")
    return VertexRows(sample(), x, y, named.ids)


def _named_column(names: list[str], wanted: str, argument: str) -> str:
    try:
        return require_column(names, wanted, argument)
    except InputError as error:
        raise NoOutlinesError(str(error)) from error


def axis_column(schema: pa.Schema, axis: str, named: str | None) -> str | None:
    if named:
        return _named_column(schema.names, named, axis)
    candidates = [pattern.format(axis) for pattern in _AXIS_NAMES]
    lists = [field.name for field in schema if is_list(field.type)]
    return find_column(lists, *candidates) or find_column(schema.names, *candidates)


def contour_parts(data: Contours | Any, named: ColumnNames | None = None) -> list[Contours]:
    """View a table as one or more `Contours`, one for each large chunk so that nothing is copied."""
    if isinstance(data, Contours):
        return [data]
    table = as_table(data)
    layout = detect_layout(table.schema, named or ColumnNames(), lambda: table)
    if isinstance(layout, VertexRows):
        return [layout.whole_table(table)]
    batches = table.to_batches()
    if table.num_rows <= _ROWS_WORTH_A_PART * len(batches):
        return [layout.contours(table)]
    return [layout.contours(pa.Table.from_batches([batch])) for batch in batches]
