"""The columns that `associate` adjusts for, as numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.tables.columns import require_column
from invasion_core.values.arrays import Floats, from_strings, is_text
from invasion_core.values.labels import plain_column, read_labels
from invasion_core.values.numeric import holds_numbers, numbers

_MOST_CATEGORIES = 50


class Covariates(NamedTuple):
    columns: list[Floats]
    """A column of categories becomes one of 0 and 1 for each category but the first."""
    n_indicators: int
    checks: dict[str, NDArray[np.bool_]]
    """For `usable_rows`: the rows that have each covariate."""


def read_covariates(table: pa.Table, names: Sequence[str]) -> Covariates:
    columns, n_indicators, checks = [], 0, {}
    for name in names:
        column = require_column(table.column_names, name, "adjust")
        try:
            values = numbers(table, column)
        except InputError:
            if (codes := _categories(table, column)) is None:
                raise
            columns += [(codes == code).astype(np.float64) for code in range(1, codes.max() + 1)]
            n_indicators += int(codes.max())
            checks[f"with no {name}"] = codes >= 0
        else:
            columns.append(values)
            checks[f"with no {name}"] = np.isfinite(values)
    return Covariates(columns, n_indicators, checks)


def _categories(table: pa.Table, name: str) -> NDArray[np.int32] | None:
    """Each row's category, or None if the column is of numbers with a slip among them."""
    column = plain_column(table[name])
    if not is_text(column.type):
        return None
    labels = read_labels(column, name)
    first = labels.names[:_MOST_CATEGORIES]
    if 2 * sum(holds_numbers(from_strings([label])) for label in first) > len(first):
        return None
    if len(labels.values) > _MOST_CATEGORIES:
        raise InputError(
            f"column {name!r} has {len(labels.values):,} categories, and `adjust` takes at most {_MOST_CATEGORIES}"
        )
    return labels.codes
