"""Building result tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.arrays import from_numpy, from_strings, validity_bitmap

OK = "ok"


def result_table(columns: Mapping[str, Any]) -> pa.Table:
    """A table from Arrow arrays, NumPy arrays and lists of text, in which NaN is null."""
    return pa.Table.from_arrays([_as_arrow(column) for column in columns.values()], names=list(columns))


def _as_arrow(column: Any) -> pa.Array:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if isinstance(column, list):
        return from_strings(column)
    values = np.atleast_1d(column)
    missing = values != values
    return from_numpy(values, validity_bitmap(~missing) if np.count_nonzero(missing) else None)
