"""How each group's metrics change over time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from invasion_core.cellgraph.study import Study
from invasion_core.tables.columns import make_room
from invasion_core.tables.results import result_table, take
from invasion_core.values.arrays import from_strings

_FLAT_SHARE = 0.1


def trend_table(study: Study, order: Sequence[int]) -> pa.Table:
    """The change from each group's first two time points to its last two; with under four, from first to last."""
    # A row per group and metric, and a column per time point.
    means, counts, deviations = (
        cells[order].transpose(2, 0, 1).reshape(-1, len(study.time_labels))
        for cells in (study.means, study.counts, study.deviations)
    )
    known = counts > 0
    place, n_known = known.cumsum(axis=1), known.sum(axis=1)
    width = np.minimum(n_known // 2, 2)
    first = known & (place <= width[:, None])
    last = known & (place > (n_known - width)[:, None])
    with np.errstate(invalid="ignore", divide="ignore"):
        early = means.sum(axis=1, where=first) / width
        late = means.sum(axis=1, where=last) / width
        error = np.sqrt(np.sum(deviations**2 / counts, axis=1, where=first | last)) / width
        change = late - early
        percent = 100 * change / abs(early)
    flat = abs(change) <= np.fmax(abs(early) * _FLAT_SHARE, 2 * error)
    direction = np.select([width == 0, flat, change > 0], [-1, 0, 1], 2)
    times, n_groups = np.array(study.time_labels, object), len(study.group_labels)
    columns = {
        "metric": [study.metrics[metric] for metric in order] * n_groups,
        "early_times": [" and ".join(times[steps]) or None for steps in first],
        "late_times": [" and ".join(times[steps]) or None for steps in last],
        "early": early,
        "late": late,
        "change": change,
        "standard_error": error,
        "percent_change": np.where(np.isfinite(percent), percent, np.nan),
        "direction": take(from_strings(["flat", "up", "down"]), direction),
    }
    groups = np.arange(n_groups).repeat(len(order))
    names = make_room(study.group_columns.column_names, columns)
    labels = {name: take(column, groups) for name, column in zip(names, study.group_columns.columns, strict=True)}
    return result_table(labels | columns)
