"""Building result tables."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.tables.left_out import METADATA_KEY
from invasion_core.values.arrays import from_numpy, from_strings, validity_bitmap

OK = "ok"


def result_table(
    columns: Mapping[str, Any], reasons: Mapping[str, int] | None = None, *, base: pa.Table | None = None
) -> pa.Table:
    """A table from Arrow arrays, NumPy arrays and lists of text, after the columns of `base`.

    NaN becomes null. `reasons` are kept for `left_out`.
    """
    arrays = {} if base is None else dict(zip(base.column_names, base.columns, strict=True))
    arrays |= {name: as_column(values) for name, values in columns.items()}
    metadata = None if reasons is None else {METADATA_KEY: json.dumps(reasons)}
    return pa.Table.from_arrays(list(arrays.values()), list(arrays), metadata=metadata)


def as_column(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, list):
        return from_strings(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    array = np.array(values, copy=None, ndmin=1)
    return from_numpy(array, validity_bitmap(array == array))


def take(source: Any, rows: NDArray[np.integer]) -> Any:
    """Rows of an Arrow column or table, with nulls for a row of -1."""
    return source.take(from_numpy(rows, validity_bitmap(rows >= 0)))
