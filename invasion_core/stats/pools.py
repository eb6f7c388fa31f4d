"""The least and the most invasive organoids of each tumor."""

from collections import Counter
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import ParameterError
from invasion_core.stats.observations import observe
from invasion_core.stats.one_time import refuse_repeats
from invasion_core.stats.ordering import Indices
from invasion_core.tables.columns import make_room, require_column
from invasion_core.tables.frames import as_table
from invasion_core.tables.left_out import no_usable_rows
from invasion_core.tables.objects import judged
from invasion_core.tables.results import result_table
from invasion_core.tables.roles import Names
from invasion_core.values.arrays import from_numpy, from_strings

BEST_FRACTION = 0.27


def check_fraction(fraction: float) -> None:
    if not 0 < fraction <= 0.5:
        raise ParameterError(f"a tail's fraction must be above 0 and at most 0.5, such as 0.27, not {fraction}")


def tail_sizes(sizes: Indices, fraction: float) -> tuple[Indices, Indices]:
    """The lower tail takes ceil(fraction * size), and the upper the same but no more than remain."""
    check_fraction(fraction)
    # In floats 0.07 * 100 is just over 7.
    exact = Fraction(float(fraction)).limit_denominator(10**6)
    lower = np.maximum(-(-sizes * exact.numerator // exact.denominator), 1)
    return lower, np.minimum(lower, sizes - lower)


def tail_sides(sizes: Indices, fraction: float) -> NDArray[np.int8]:
    """For rows in order of group and then of value: -1 in a lower tail, 1 in an upper tail, and 0 between."""
    lower, upper = tail_sizes(sizes, fraction)
    sides = np.tile(np.array([-1, 0, 1], np.int8), len(sizes))
    return np.repeat(sides, np.column_stack([lower, sizes - lower - upper, upper]).ravel())


def assign_pools(
    table: Any,
    fraction: float = BEST_FRACTION,
    *,
    group: str = "tumor",
    value: str = "spectral_power",
    scale: str = "log10",
    unit: Names = None,
    at: object = None,
) -> pa.Table:
    """The rows that go in each group's lower and upper pool, by group and then by value.

    Returns the group, `pool` (`lower` or `upper`), `pool_size`, `rank_in_group` (1 is the lowest), `input_row`
    (from 1) and the input's other columns. Of equal values, the earlier row ranks higher. Rows of several times
    are refused, unless `at` chooses one, or `unit="row"` says that each is another organoid.

    >>> scores = {"tumor": ["a"] * 3, "spectral_power": [0.9, 0.1, 0.5]}
    >>> assign_pools(scores).select(["pool", "input_row"]).to_pydict()
    {'pool': ['lower', 'upper'], 'input_row': [2, 1]}
    """
    check_fraction(fraction)
    table = judged(as_table(table))
    seen = observe(table, group, value, scale, at=at)
    refuse_repeats(table, group, value, unit, at)
    sizes = np.bincount(seen.codes)
    order = seen.order()
    sizes = sizes[sizes > 0]
    ends = np.cumsum(sizes)
    varies = seen.values[order[ends - sizes]] < seen.values[order[ends - 1]]
    order = order[np.repeat(varies, sizes)]
    reasons = seen.left_out + Counter(
        {
            "in a group of one": int(np.sum(sizes == 1)),
            "in a group whose values are all equal": int(sizes[~varies & (sizes > 1)].sum()),
        }
    )
    if not len(order):
        raise no_usable_rows(reasons)
    sizes = sizes[varies]
    sides = tail_sides(sizes, fraction)
    ranks = np.arange(1, len(order) + 1) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    pooled = sides != 0
    rows = np.flatnonzero(seen.usable)[order[pooled]]
    pool_sizes = np.column_stack(tail_sizes(sizes, fraction)).ravel()
    pools = from_strings(["lower", "upper"]).take(from_numpy((sides[pooled] > 0).astype(np.int8)))
    added = {
        "pool": pools,
        "pool_size": np.repeat(pool_sizes, pool_sizes),
        "rank_in_group": ranks[pooled],
        "input_row": rows + 1,
    }
    first = table.column_names.index(require_column(table.column_names, group))
    names, columns = make_room(table.column_names, added), table.take(from_numpy(rows)).columns
    listed = result_table({names.pop(first): columns.pop(first), **added}, reasons)
    # An input may have two columns of one name.
    return pa.table(listed.columns + columns, listed.column_names + names, metadata=listed.schema.metadata)
