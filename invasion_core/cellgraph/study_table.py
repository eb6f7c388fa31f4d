"""Reading an experiment's groups, time points and replicates from a table of metrics."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.names import METRICS, is_mixing
from invasion_core.cellgraph.study import Study, means_by
from invasion_core.cellgraph.units import find_replicates
from invasion_core.errors import InputError, ParameterError
from invasion_core.tables.columns import find_column, list_names, require_column
from invasion_core.tables.design import EACH_ROW
from invasion_core.tables.groups import distinct_rows, group_rows
from invasion_core.tables.left_out import no_usable_rows, usable_rows
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import Names, named_column, named_columns
from invasion_core.values.arrays import is_number, is_text, to_numpy
from invasion_core.values.labels import label_text, match_labels
from invasion_core.values.numeric import numbers
from invasion_core.values.times import parse_times
from invasion_core.values.wording import counted

MOST_CELLS = 20_000


def read_study(
    table: pa.Table,
    by: str | Sequence[str],
    time: str | None,
    time_order: Sequence[str] = (),
    distance: float | None = None,
    date_order: str | None = None,
    unit: Names = None,
) -> tuple[Study, dict[str, int]]:
    """The study, and how many rows it leaves out for each reason."""
    found = {name: column for name in METRICS if (column := find_column(table.column_names, name))}
    found |= {name: name for name in table.column_names if is_mixing(name)}
    if len(found) < 2:
        raise InputError(
            f"expected the output of `cellgraph metrics`, with columns such as {list_names(METRICS[:2])}; "
            f"the columns are {list_names(table.column_names)}"
        )
    keys = named_columns(table.column_names, by, "by")
    time_name = named_column(table.column_names, time, "time") if time else None
    if time_name in keys:
        raise ParameterError(f"{time_name!r} cannot be both `time` and `by`")
    if time_order and not time:
        raise ParameterError("`time_order` needs `time`")
    values = np.array([numbers(table, column) for column in found.values()])
    values[~np.isfinite(values)] = np.nan
    needed = [*keys, time_name] if time_name else keys
    checks = {
        "at another distance": _at_distance(table, distance),
        f"without a value of {', '.join(needed)}": group_rows(table, needed).codes >= 0,
    }
    usable, reasons = usable_rows(len(table), checks)
    if not usable.any():
        raise no_usable_rows(reasons)
    if usable.sum() == 1:
        raise InputError("there is nothing to compare in 1 usable sample")
    table, values = take(table, np.flatnonzero(usable)), values[:, usable]

    # With neither groups nor times, the models are of the samples themselves.
    replicates = find_replicates(table, group_rows(table, keys), unit if needed else unit or EACH_ROW, time_name)
    known = replicates.codes >= 0
    if not known.all():
        reasons[f"without a value of {replicates.column}"] = int(np.count_nonzero(~known))
        table, values = take(table, np.flatnonzero(known)), values[:, known]
    groups = group_rows(table, keys)
    labels = groups.names(" / ") if keys else ["all"]
    steps, times, positions = _time_points(table, time_name, time_order, date_order)
    if len(times) * len(labels) > MOST_CELLS:
        raise InputError(
            f"{counted(len(times), 'time point')} of {counted(len(labels), 'group')} are too many; "
            f"their product may be at most {MOST_CELLS:,}"
        )
    units = replicates.codes[known]
    # In the table's own order.
    cells, firsts = distinct_rows(
        result_table({"group": groups.codes, "time": steps, "unit": units}), ["group", "time", "unit"]
    )
    study = Study(
        table=take(table, firsts),
        metrics=list(found),
        values=means_by(values, cells),
        group=groups.codes[firsts],
        group_columns=groups.labels,
        group_labels=labels,
        time=steps[firsts],
        time_name=time_name,
        time_labels=times,
        time_positions=positions,
        unit=units[firsts],
        replicates=replicates,
    )
    return study, reasons


def _at_distance(table: pa.Table, distance: float | None) -> NDArray[np.bool_]:
    """Graphs of one sample at two distances are no replicates, so a sweep needs a choice."""
    name = find_column(table.column_names, "distance")
    if distance is None and not (name and len(np.unique(numbers(table, name))) > 1):
        return np.ones(len(table), bool)
    distances = numbers(table, require_column(table.column_names, "distance"))
    present = np.unique(distances).tolist()
    if distance not in present:
        choices = ", ".join(map(label_text, present))
        raise ParameterError(f"choose one of the table's distances with `distance`: {choices}")
    return distances == distance


def _time_points(
    table: pa.Table, name: str | None, order: Sequence[str], date_order: str | None
) -> tuple[NDArray, list[str], NDArray]:
    """Each row's time point, and the points' labels and positions from first to last."""
    if name is None:
        return np.zeros(len(table), np.intp), [""], np.zeros(1)
    points = group_rows(table, [name], natural=True)
    labels, column = points.names(), points.labels[name]
    if order:
        positions = _listed_positions(labels, order)
    elif is_text(column.type):
        positions = _written_positions(labels, name, date_order)
    elif is_number(column.type):
        positions = to_numpy(column).astype(np.float64)
    else:
        positions = np.arange(len(labels), dtype=np.float64)
    if not np.isfinite(positions).all():
        raise InputError(f"column {name!r} has an infinite time")
    ascending = np.argsort(positions, kind="stable")
    labels, positions = [labels[index] for index in ascending], positions[ascending]
    if (tied := np.diff(positions) == 0).any():
        at = int(tied.argmax())
        raise InputError(
            f"column {name!r} has both {labels[at]!r} and {labels[at + 1]!r}. Spell them alike if they are "
            "one time point, or list all time points with `time_order` if they are two"
        )
    return np.argsort(ascending)[points.codes], labels, positions


def _listed_positions(labels: list[str], order: Sequence[str]) -> NDArray[np.float64]:
    places = match_labels(labels, list(dict.fromkeys(map(label_text, order))))
    if (places < 0).any():
        raise ParameterError(f"`time_order` lacks {list_names(labels[at] for at in np.flatnonzero(places < 0))}")
    return places.astype(np.float64)


def _written_positions(labels: list[str], name: str, date_order: str | None) -> NDArray[np.float64]:
    try:
        return parse_times(labels, date_order, serials=False, any_unit=True).times
    except InputError as error:
        raise InputError(f"column {name!r}: {error}. Or list the time points in order with `time_order`") from error
