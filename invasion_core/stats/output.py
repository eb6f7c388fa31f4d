"""Building result tables."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.arrays import from_numpy, from_strings, validity_bitmap

OK = "ok"
_LEFT_OUT = b"left_out"


def result_table(columns: Mapping[str, Any], reasons: Mapping[str, int] | None = None) -> pa.Table:
    """A table from Arrow arrays, NumPy arrays and lists of text, in which NaN is null. `reasons` are for `left_out`."""
    metadata = None if reasons is None else {_LEFT_OUT: json.dumps(reasons)}
    return pa.Table.from_arrays(list(map(_as_arrow, columns.values())), list(columns), metadata=metadata)


def left_out(result: pa.Table) -> dict[str, int]:
    """How many input rows the analysis behind a result left out, by reason."""
    return dict(json.loads((result.schema.metadata or {}).get(_LEFT_OUT, "{}")))


def _as_arrow(column: Any) -> pa.Array:
    if isinstance(column, list):
        return from_strings(column)
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    values = np.array(column, copy=None, ndmin=1)
    missing = values != values
    return from_numpy(values, validity_bitmap(~missing) if np.count_nonzero(missing) else None)
