"""Taking a table's columns as the numbers or labels that an analysis needs."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from invasion_core.arrays import is_number, single_chunk, to_numpy
from invasion_core.errors import InputError

_NUMBER = re.compile(r"[-+]?([.,]?\d[\d.,'\s]*(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
_NO_VALUE = re.compile(r"n[./]?[ad]\.?|nan|null|none|[-.?\u2013\u2014]+", re.IGNORECASE)


def numbers(table: pa.Table, name: str) -> NDArray[np.float64]:
    """A column as floats, with NaN for nulls. Text that is no number is an error that names its row."""
    column = table[name]
    if is_number(column.type):
        return to_numpy(column).astype(np.float64, copy=False)
    try:
        return to_numpy(column.cast(pa.float64())) if not _reads_two_ways(column) else _refuse(column, name)
    except pa.ArrowException:
        return _refuse(column, name)


def _reads_two_ways(column: pa.ChunkedArray) -> bool:
    """The table reader leaves `1.234` as text where the file suggests that it may mean 1234."""
    if column.type != pa.string():
        return False
    doubtful = pc.all(pc.match_substring_regex(column, r"^-?(\d+|[1-9]\d{0,2}\.\d{3})$")).as_py()
    return bool(doubtful and pc.any(pc.match_substring(column, ".")).as_py())


def _refuse(column: pa.ChunkedArray, name: str) -> Any:
    cells = [(row, str(cell)) for row, cell in enumerate(column.to_pylist(), 1) if cell is not None]
    for row, cell in cells:
        if not (_NUMBER.fullmatch(cell) or _NO_VALUE.fullmatch(cell)):
            raise InputError(f"column {name!r}, data row {row:,}: {cell!r} is not a number")
    row, cell = next((item for mark in ",." for item in cells if mark in item[1]), cells[0])
    raise InputError(
        f"column {name!r}, data row {row:,}: it is unclear which mark is the decimal one in {cell!r}. "
        "Save the file with commas between cells, decimal points and no thousands separators"
    )


def label_codes(column: pa.Array | pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array]:
    """A code per row, -1 for a missing label, and the distinct labels in order of first appearance."""
    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), pa.scalar(None, column.type), column)
    try:
        encoded = single_chunk(pc.dictionary_encode(column))
    except pa.ArrowException as error:
        raise InputError(f"values of type {column.type} cannot serve as labels") from error
    if pa.types.is_null(column.type):
        return np.full(len(column), -1, np.int32), pa.nulls(0)
    indices = encoded.indices
    return to_numpy(indices.fill_null(-1) if indices.null_count else indices), encoded.dictionary
