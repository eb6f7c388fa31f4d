"""Groups of a table's rows that agree in some columns."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from invasion_core.arrays import from_numpy, single_chunk, to_numpy
from invasion_core.values import label_codes

Rows = NDArray[np.intp]

_ROWS_AT_ONCE = 2**13


def row_groups(table: pa.Table, names: Sequence[str]) -> tuple[Rows, Rows]:
    """Each row's group and each group's first row, in order of appearance. A missing label is one like any other."""
    # A group's rows mostly follow each other, so only the first of each such run is looked up.
    starts_run = np.zeros(len(table), bool)
    starts_run[:1] = True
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
    column = single_chunk(table[name])

    def agree(start: int) -> bool:
        rows = slice(start, start + _ROWS_AT_ONCE)
        own, led = column[rows], column.take(from_numpy(leaders[rows]))
        # To Arrow, NaN equals nothing.
        return own.equals(led) or (
            pa.types.is_floating(own.type) and np.array_equal(to_numpy(own), to_numpy(led), True)
        )

    return not pa.types.is_nested(column.type) and all(map(agree, range(0, len(column), _ROWS_AT_ONCE)))
