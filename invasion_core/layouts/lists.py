"""Tables with a row per outline: a list of x and a list of y, or one list of points."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours, offsets_of, span_indices
from invasion_core.errors import InputError
from invasion_core.tables.columns import find_column
from invasion_core.values.arrays import is_number, null_mask, single_chunk, to_numpy

_ListView = pa.ListViewType | pa.LargeListViewType


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | _ListView)


def is_coordinate(kind: pa.DataType) -> bool:
    # A column that holds only empty lists or nulls has the null type.
    return bool(is_number(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind))


def is_point_list(kind: pa.DataType) -> bool:
    if not is_list(kind):
        return False
    point = kind.value_type
    if pa.types.is_struct(point):
        fields = [find_column(point.names, axis) for axis in "xy"]
        return all(name and is_coordinate(point.field(name).type) for name in fields)
    return is_list(point) and is_coordinate(point.value_type)


def unnest(lists: pa.Array) -> tuple[NDArray[np.int64], pa.Array]:
    """Offsets from 0, and the items that they index. `lists.values` alone takes no notice of slicing."""
    if isinstance(lists.type, _ListView):
        return offsets_of(np.where(null_mask(lists), 0, to_numpy(lists.sizes))), lists.flatten()
    if pa.types.is_fixed_size_list(lists.type):
        offsets = np.arange(lists.offset, lists.offset + len(lists) + 1) * lists.type.list_size
    else:
        offsets = to_numpy(lists.offsets).astype(np.int64) if len(lists) else np.zeros(1, np.int64)
    return offsets - offsets[0], lists.values[offsets[0] : offsets[-1]]


def other_columns(schema: pa.Schema, *used: str) -> pa.Schema:
    return pa.schema([field for field in schema if field.name not in used])


class CoordinateLists:
    def __init__(self, schema: pa.Schema, x: str, y: str) -> None:
        for name in (x, y):
            kind = schema.field(name).type
            if not (is_list(kind) and is_coordinate(kind.value_type)):
                raise InputError(f"column {name!r} holds {kind}, not lists of numbers")
        self.x, self.y = x, y
        self.attribute_schema = other_columns(schema, x, y)

    def contours(self, table: pa.Table) -> Contours:
        x_lists, y_lists = single_chunk(table[self.x]), single_chunk(table[self.y])
        (x_offsets, x_items), (y_offsets, y_items) = unnest(x_lists), unnest(y_lists)
        x, y = to_numpy(x_items), to_numpy(y_items)
        attributes = table.select(self.attribute_schema.names)
        if not (x_lists.null_count or y_lists.null_count) and np.array_equal(x_offsets, y_offsets):
            return Contours(x, y, x_offsets, attributes)
        faults = np.zeros(len(table), np.uint8)
        faults[np.diff(x_offsets) != np.diff(y_offsets)] = status.LENGTH_MISMATCH
        faults[null_mask(x_lists) | null_mask(y_lists)] = status.NULL
        lengths = np.where(faults == status.OK, np.diff(x_offsets), 0)
        x, y = x[span_indices(x_offsets[:-1], lengths)], y[span_indices(y_offsets[:-1], lengths)]
        return Contours(x, y, offsets_of(lengths), attributes, faults)


class PointLists:
    def __init__(self, schema: pa.Schema, column: str) -> None:
        if not is_point_list(schema.field(column).type):
            raise InputError(f"column {column!r} holds {schema.field(column).type}, not lists of points")
        self.column = column
        self.attribute_schema = other_columns(schema, column)

    def contours(self, table: pa.Table) -> Contours:
        lists = single_chunk(table[self.column])
        offsets, points = unnest(lists)
        x, y, sizes = point_axes(points)
        faults = np.zeros(len(table), np.uint8)
        if sizes is not None:
            not_pairs = np.flatnonzero((sizes != 2) & ~null_mask(points))
            faults[np.searchsorted(offsets, not_pairs, side="right") - 1] = status.LENGTH_MISMATCH
        if points.null_count:
            x = np.where(null_mask(points), np.nan, x)
        faults[null_mask(lists)] = status.NULL
        return Contours(x, y, offsets, table.select(self.attribute_schema.names), faults)


def point_axes(points: pa.Array) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int64] | None]:
    """x and y, which are NaN where a point lacks them, and how many numbers each has unless all are pairs."""
    if pa.types.is_struct(points.type):
        x, y = (to_numpy(points.field(find_column(points.type.names, axis))) for axis in "xy")
        return x, y, None
    offsets, items = unnest(points)
    values, sizes = to_numpy(items), np.diff(offsets)
    if (sizes == 2).all():
        return values[0::2], values[1::2], None
    places = np.where(sizes >= 2, offsets[:-1], len(values))
    padded = np.append(values, np.full(2, np.nan, np.float32))
    return padded[places], padded[places + 1], sizes
