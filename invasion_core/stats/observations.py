"""Which rows an analysis can use, and their values on the chosen scale."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError, one_of
from invasion_core.stats.one_time import time_checks
from invasion_core.stats.ordering import RowNumbers, order_by_group
from invasion_core.tables.columns import require_column
from invasion_core.tables.left_out import left_out as left_out, usable_rows
from invasion_core.tables.objects import judged, object_checks
from invasion_core.values.arrays import Floats, from_numpy
from invasion_core.values.labels import read_labels
from invasion_core.values.numeric import numbers

RELIABLE_SIZE = 5
"""Smaller groups favour model 2 even where all share one variance. Among pairs it nearly always wins."""
SCALES = ("log10", "linear")
ROUNDING = 4 * np.finfo(np.float64).eps
"""A relative spread below this is noise in the last digits, and counts as none."""


class Observations(NamedTuple):
    """The rows that have a group and a value that the scale can take."""

    values: Floats
    codes: NDArray[np.int32]
    labels: pa.Array
    usable: NDArray[np.bool_]
    """Over all the table's rows."""
    left_out: Counter[str]

    def order(self) -> RowNumbers:
        return order_by_group(self.values, self.codes)


def one_column(data: Any) -> Any:
    """A list, or a NumPy, Arrow, pandas or polars column, as Arrow."""
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return data
    if hasattr(data, "to_arrow"):
        return data.to_arrow()
    if type(data) is np.ndarray and data.ndim == 1 and data.dtype.kind in "iuf" and data.dtype.isnative:
        return from_numpy(data)
    try:
        return pa.array(data, from_pandas=True)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"values and groups must each be one column of one type: {error}") from error


def check_scale(scale: str) -> None:
    one_of("scale", scale, SCALES)


def observe(
    table: pa.Table,
    group: str,
    value: str,
    scale: str,
    needs: Mapping[str, NDArray[np.bool_]] | None = None,
    at: object = None,
) -> Observations:
    """`needs` maps further reasons for leaving a row out to the rows that pass. A row counts under its first."""
    check_scale(scale)
    table = judged(table)
    group = require_column(table.column_names, group, "group")
    codes, labels = read_labels(table[group], group)
    values = numbers(table, require_column(table.column_names, value, "value"))
    checks = time_checks(table, at) | object_checks(table, value)
    checks |= {
        "with no group": codes >= 0,
        "with a missing or infinite value": np.isfinite(values),
    }
    if scale == "log10":
        checks["with a value of zero or less, which has no logarithm"] = values > 0
    usable, reasons = usable_rows(len(table), checks | dict(needs or {}))
    if reasons:
        values, codes = values[usable], codes[usable]
    return Observations(values, codes, labels, usable, reasons)


def from_reference(values: Floats, reference: float, scale: str) -> Floats:
    """`values - reference`, or `log10(values / reference)`.

    Measured from a typical value, values near 1e9 keep the digits in which they differ.
    """
    with np.errstate(over="ignore", divide="ignore"):
        if scale == "linear":
            return values - reference
        if reference / 2 < values.min() and values.max() < reference * 2:
            return np.log1p((values - reference) / reference) / np.log(10)
        ratios = values / reference
        return np.log10(ratios, out=ratios)


def origin_of(reference: float, scale: str) -> float:
    """What to add to `from_reference` for the value on its scale."""
    return reference if scale == "linear" else float(np.log10(reference))


def rounding_noise(deviations: Any, reference: float, scale: str) -> Any:
    """The spread that rounding alone could give to values this far from the reference."""
    return ROUNDING * (np.abs(deviations) + (abs(reference) if scale == "linear" else 1))
