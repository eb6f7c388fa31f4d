"""Groups of a table's rows that agree in some columns."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from invasion_core.arrays import from_numpy, to_numpy
from invasion_core.values import label_codes

Rows = NDArray[np.intp]


def row_groups(table: pa.Table, names: Sequence[str]) -> tuple[Rows, Rows]:
    """Each row's group and each group's first row, in order of appearance. A missing label is one like any other."""
    # A group's rows mostly follow each other, so only the first of each such run is looked up.
    starts_run = np.arange(len(table)) == 0
    for column in map(table.column, names):
        comparable = pa.types.is_integer(column.type) or column.type in (pa.string(), pa.large_string())
        starts_run[1:] |= ~to_numpy(pc.equal(column[1:], column[:-1])) if comparable else True
    heads = np.flatnonzero(starts_run)
    codes = np.zeros(len(heads), np.intp)
    for column in map(table.column, names):
        own, labels = label_codes(column.take(from_numpy(heads)) if len(heads) < len(table) else column)
        codes = label_codes(from_numpy(codes * (len(labels) + 1) + own))[0].astype(np.intp)
    # Codes appear in ascending order, so their running maximum steps up at each first row.
    firsts = np.maximum.accumulate(codes).searchsorted(np.arange(codes.max(initial=-1) + 1))
    return codes.repeat(np.append(heads[1:], len(table)) - heads), heads[firsts]


def is_steady(table: pa.Table, name: str, leaders: Rows) -> bool:
    """Whether each row has the same value as row `leaders[row]`, such as the first of its group."""
    column = table[name]
    if pa.types.is_nested(column.type):
        return False
    values = to_numpy(column) if pa.types.is_floating(column.type) else row_groups(table, [name])[0]
    return bool(np.array_equal(values, values[leaders], equal_nan=values.dtype.kind == "f"))
