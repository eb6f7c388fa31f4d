"""How each group's metrics change over time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from invasion_core.cellgraph.study import Study
from invasion_core.tables.columns import make_room
from invasion_core.values.arrays import from_numpy, from_strings, validity_bitmap

_FLAT_SHARE = 0.1


def trend_table(study: Study, order: Sequence[int]) -> pa.Table:
    """The change from each group's first two time points to its last two; with under four, from first to last."""
    means, counts, deviations = (
        cells[order].transpose(2, 0, 1).reshape(-1, len(study.time_labels))
        for cells in (study.means, study.counts, study.deviations)
    )
    known = counts > 0
    place, n_known = known.cumsum(axis=1), known.sum(axis=1, keepdims=True)
    width = np.minimum(n_known // 2, 2)
    first, last, width = known & (place <= width), known & (place > n_known - width), width[:, 0]
    with np.errstate(invalid="ignore", divide="ignore"):
        early, late = (means.sum(axis=1, where=end) / width for end in (first, last))
        error = np.sqrt(np.sum(deviations**2 / counts, axis=1, where=first | last)) / width
        change = late - early
        found = {"early": early, "late": late, "change": change, "standard_error": error}
        found["percent_change"] = 100 * change / abs(early)
    flat = abs(change) <= np.fmax(abs(early) * _FLAT_SHARE, 2 * error)
    times, n_groups = np.array(study.time_labels, object), len(study.group_labels)
    columns = {
        "metric": from_strings([study.metrics[metric] for metric in order] * n_groups),
        "early_times": from_strings([" and ".join(times[steps]) or None for steps in first]),
        "late_times": from_strings([" and ".join(times[steps]) or None for steps in last]),
        **{name: from_numpy(values, validity_bitmap(np.isfinite(values))) for name, values in found.items()},
        "direction": from_strings(["down", "up", "flat"]).take(
            from_numpy(np.where(flat, 2, change > 0), validity_bitmap(width > 0))
        ),
    }
    groups = from_numpy(np.arange(n_groups).repeat(len(order)))
    labels = [column.take(groups) for column in study.group_columns.columns]
    names = [*make_room(study.group_columns.column_names, columns), *columns]
    return pa.Table.from_arrays([*labels, *columns.values()], names=names)
