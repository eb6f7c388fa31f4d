"""Typed columns from the properties that a file gives its objects, whose values may be of any kind."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.values.arrays import from_numpy, from_strings, validity_bitmap

MOST_PROPERTIES = 10_000

_TYPES = (
    (set[str](), pa.null()),
    ({"bool"}, pa.bool_()),
    ({"int", "long"}, pa.int64()),
    ({"int", "float"}, pa.float64()),
)
_NUMPY_TYPES = {pa.bool_(): np.bool_, pa.int64(): np.int64, pa.float64(): np.float64}


def property_table(rows: Sequence[dict[str, Any]]) -> pa.Table:
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_property_count(len(names))
    columns = ([row.get(name) for row in rows] for name in names)
    return pa.Table.from_arrays([typed_column(cells, column_type(cell_kinds(cells))) for cells in columns], names=names)


def check_property_count(count: int) -> None:
    if count > MOST_PROPERTIES:
        raise InputError(f"its objects have {count:,} different properties, past the limit of {MOST_PROPERTIES:,}")


def cell_kinds(cells: Sequence[Any]) -> set[str]:
    """Which there are of "bool", "int", "float", "long" for an integer that no float holds, and "text" for the rest."""
    types = set(map(type, cells)) - {type(None)}
    kinds = {each.__name__ if each in (bool, int, float) else "text" for each in types}
    if int in types and (largest := max(abs(cell) for cell in cells if type(cell) is int)) >= 2**53:
        kinds.add("long" if largest < 2**63 else "text")
    return kinds


def column_type(kinds: set[str]) -> pa.DataType:
    """Cells of one plain type keep it. Mixed or nested cells become text, which loses nothing."""
    return next((kind for held, kind in _TYPES if kinds <= held), pa.string())


def typed_column(cells: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if kind == pa.null():
        return pa.nulls(len(cells))
    if kind == pa.string():
        return from_strings(
            [cell if isinstance(cell, str | None) else json.dumps(cell, ensure_ascii=False) for cell in cells]
        )
    values: NDArray[Any] = np.array([False if cell is None else cell for cell in cells], _NUMPY_TYPES[kind])
    return from_numpy(values, validity_bitmap(np.array([cell is not None for cell in cells])))
