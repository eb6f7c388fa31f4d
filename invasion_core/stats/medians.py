"""Groups in order of their medians."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.stats.observations import one_column
from invasion_core.stats.ordering import Indices, RowNumbers, order_by_group
from invasion_core.values.arrays import Floats, from_numpy
from invasion_core.values.labels import read_labels


class RankedGroups(NamedTuple):
    """The groups that have a value, from the lowest median to the highest."""

    labels: pa.Array
    sizes: Indices
    medians: Floats
    places: RowNumbers
    """For each given row, its group's position, or -1 if it has no group or no value."""


def rank_groups(values: Any, groups: Any) -> RankedGroups:
    """`values` and `groups` have an item per row."""
    values = np.asarray(values, np.float64)
    codes, labels = read_labels(one_column(groups), "group")
    if len(codes) != len(values):
        raise InputError(f"there are {len(values):,} values and {len(codes):,} group labels")
    usable = (codes >= 0) & np.isfinite(values)
    if not usable.any():
        raise InputError("no row has both a group and a score")
    own_values, own_codes = (values, codes) if usable.all() else (values[usable], codes[usable])
    sizes = np.bincount(own_codes)
    present = np.flatnonzero(sizes)
    counts, rows = sizes[present], order_by_group(own_values, own_codes)
    starts = np.cumsum(counts) - counts
    medians = (own_values[rows[starts + (counts - 1) // 2]] + own_values[rows[starts + counts // 2]]) / 2
    order = present[np.argsort(medians, kind="stable")]
    position = np.zeros(len(labels), np.int32)
    position[order] = np.arange(len(order))
    places = np.where(usable, position[codes], -1)
    return RankedGroups(labels.take(from_numpy(order)), sizes[order], np.sort(medians), places)
