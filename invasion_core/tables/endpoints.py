"""Which time of a time course an analysis is about. A mean over times would dilute an effect with the start."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError, ParameterError
from invasion_core.tables.columns import list_names
from invasion_core.tables.groups import RowGroups, Rows, group_rows, sorted_groups
from invasion_core.tables.roles import columns_named
from invasion_core.values.labels import label_text, match_labels
from invasion_core.values.times import parse_times

ALL_TIMES = "all"
"""As `at`, this asks for the mean over times."""

# The coarsest first. A date is as often the experiment's, and a film's frames are too close to stand alone.
_VISITS = ("week", "day", "days", "hour", "hours", "time", "timepoint")
_FRAMES = ("frame", "t")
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
    headings = _VISITS if at is None else _VISITS + _FRAMES
    found = [name for heading in headings for name in columns_named(names, [heading])]
    if at is not None and set(found) <= set(ignore):
        raise ParameterError("`at` needs a column of times, such as 'day', that plays no other part")
    return [name for name in found if name not in ignore]


def find_endpoint(table: pa.Table, arms: Rows, units: Rows, at: object, ignore: Sequence[str]) -> Endpoint | None:
    """The rows at the time `at`. By default that is the last which every arm has, if most `units` have several.

    `arms` and `units` have a code for each row, or -1. `ignore` are columns that play another part.
    """
    columns = endpoint_columns(table.column_names, at, ignore)
    grouped = {name: group_rows(table, [name]) for name in columns}
    varying = [name for name in columns if len(grouped[name].firsts) > 1]
    if not columns or (at is None and not varying):
        return None
    column = (varying or columns)[0]
    times, names = grouped[column], grouped[column].names()
    if at is not None:
        chosen = int(match_labels([label_text(at)], names)[0])
        if chosen < 0:
            raise InputError(f"column {column!r} has no usable row at {at!r}; its times are {list_names(names)}")
    elif _most_recur(units, times.codes):
        chosen = _last_shared(times, arms, column)
    else:
        return None
    name = f"{column.lower()} {names[chosen]}" if names[chosen][0].isdigit() else names[chosen]
    return Endpoint(times.codes == chosen, name, at is None)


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
