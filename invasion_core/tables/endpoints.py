"""Which time of a time course an analysis is about. A mean over times would dilute an effect with the start."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError, ParameterError
from invasion_core.tables.columns import list_names
from invasion_core.tables.groups import RowGroups, Rows, group_rows, sorted_groups
from invasion_core.tables.results import take
from invasion_core.tables.roles import FRAME_NAMES, clock_columns, columns_named
from invasion_core.values.labels import label_text, read_labels
from invasion_core.values.times import parse_times

ALL_TIMES = "all"
"""As `at`, this asks for the mean over times."""

_WAYS_OUT = f"Name one time with `at`, or take the mean over all with `at='{ALL_TIMES}'`"


class Endpoint(NamedTuple):
    rows: NDArray[np.bool_]
    name: str
    """Such as `day 2`."""
    was_guessed: bool

    @property
    def reason(self) -> str:
        """Why the other rows are left out."""
        if self.was_guessed:
            return f"from other times than {self.name}, the last that all groups have (`at` names another)"
        return f"from other times than {self.name}"


def endpoint_columns(names: Sequence[str], at: object, ignore: Sequence[str]) -> list[str]:
    """The columns that `find_endpoint` looks at."""
    if at == ALL_TIMES:
        return []
    found = clock_columns(names)
    if at is None:
        # A date is as often the experiment's, and a film's frames are too close to stand alone.
        ignore = [*ignore, *columns_named(found, ["date", *FRAME_NAMES])]
    elif set(found) <= set(ignore):
        raise ParameterError("`at` needs a column of times, such as 'day', that plays no other part")
    return [name for name in found if name not in ignore]


def find_endpoint(table: pa.Table, arms: Rows, units: Rows, at: object, ignore: Sequence[str]) -> Endpoint | None:
    """The rows at the time `at`. By default that is the last which every arm has, if most `units` have several.

    `arms` and `units` have a code for each row, or -1. `ignore` are columns that play another part.
    """
    column = _time_column(table, at, ignore)
    if column is None:
        return None
    if at is not None:
        endpoint = _named_endpoint(table, column, at)
        if not endpoint.rows.any():
            names = list_names(group_rows(table, [column]).names())
            raise InputError(f"column {column!r} has no usable row at {at!r}; its times are {names}")
        return endpoint
    times = group_rows(table, [column])
    if not _most_recur(units, times.codes):
        return None
    last = _last_shared(times, arms, column)
    rows, name = times.codes == last, _time_name(column, times.names()[last])
    # The last day may have several hours.
    clocks = take(table.select(endpoint_columns(table.column_names, None, ignore)), np.flatnonzero(rows))
    if finer := find_endpoint(clocks, arms[rows], units[rows], None, [*ignore, column]):
        rows[np.flatnonzero(rows)] = finer.rows
        name = f"{name} {finer.name}"
    return Endpoint(rows, name, was_guessed=True)


def time_checks(table: pa.Table, at: object, ignore: Sequence[str]) -> dict[str, NDArray[np.bool_]]:
    """For `usable_rows`: the rows of the time `at`, unless that is None. A piece of a table may have none."""
    if at is None or not (column := _time_column(table, at, ignore)):
        return {}
    endpoint = _named_endpoint(table, column, at)
    return {endpoint.reason: endpoint.rows}


def _time_column(table: pa.Table, at: object, ignore: Sequence[str]) -> str | None:
    """The coarsest that has several times."""
    columns = endpoint_columns(table.column_names, at, ignore)
    if len(columns) > 1:
        columns = [name for name in columns if len(read_labels(table[name], name).values) > 1] or columns
    return columns[0] if columns else None


def _named_endpoint(table: pa.Table, column: str, at: object) -> Endpoint:
    times = read_labels(table[column], column)
    code = times.find(at)
    rows = np.zeros(len(table), np.bool_) if code is None else times.codes == code
    return Endpoint(rows, _time_name(column, label_text(at)), was_guessed=False)


def _time_name(column: str, time: str) -> str:
    return f"{column.lower()} {time}" if time[:1].isdigit() else time


def _most_recur(units: Rows, times: Rows) -> bool:
    """Where each mouse or experiment has one day, that is the day of its harvest."""
    firsts = sorted_groups(units, times)[1]
    firsts = firsts[(units[firsts] >= 0) & (times[firsts] >= 0)]
    n_times = np.unique(units[firsts], return_counts=True)[1]
    return bool(2 * np.count_nonzero(n_times > 1) >= max(len(n_times), 1))


def _last_shared(times: RowGroups, arms: Rows, column: str) -> int:
    shared = set(range(len(times.firsts)))
    for arm in np.unique(arms[arms >= 0]):
        shared &= set(np.unique(times.codes[arms == arm]).tolist())
    if not shared:
        raise InputError(f"no time in column {column!r} is shared by all groups. {_WAYS_OUT}")
    try:
        clock = parse_times(times.labels[0].to_pylist(), any_unit=True).times
    except InputError as error:
        raise InputError(f"it is unclear which of {list_names(times.names())} is the last time. {_WAYS_OUT}") from error
    return max(sorted(shared), key=clock.__getitem__)
