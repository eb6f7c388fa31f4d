"""An organoid that was imaged at several times is one organoid, so the statistics of tumors take one time."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError, ParameterError
from invasion_core.tables.columns import list_names, require_column
from invasion_core.tables.design import is_each_row
from invasion_core.tables.frames import concatenate
from invasion_core.tables.groups import distinct_rows
from invasion_core.tables.left_out import usable_rows
from invasion_core.tables.object_rules import SERIES, TRACK
from invasion_core.tables.objects import object_checks
from invasion_core.tables.results import take
from invasion_core.tables.roles import Names, columns_with_roles, find_role
from invasion_core.values.labels import label_text, label_texts, read_labels

_REMEDY = (
    "Choose one time with `at`, or use `invasion-core compare` to test a treatment. "
    "If every row is another organoid, add `unit='row'`"
)


def time_checks(table: pa.Table, at: object) -> dict[str, NDArray[np.bool_]]:
    """For `usable_rows`: the rows of the time `at`, unless that is None."""
    if at is None:
        return {}
    if not (column := find_role(table.column_names, "time")):
        raise ParameterError("`at` needs a column of times, such as 'day' or 'time'")
    times = read_labels(table[column], column)
    code = times.find(at)
    chosen = np.zeros(len(table), np.bool_) if code is None else times.codes == code
    return {f"with another {column} than {label_text(at)}": chosen}


class RepeatCheck:
    """Looks through the pieces of a judged table for organoids that may stand in several rows."""

    def __init__(self, group: str, value: str, unit: Names = None, at: object = None) -> None:
        self._group, self._value, self._unit, self._at = group, value, unit, at
        self._tracks: list[pa.Table] = []
        self._times: list[pa.Table] = []

    def add(self, table: pa.Table) -> None:
        names = table.column_names
        group = require_column(names, self._group, "group")
        tracked = {TRACK, SERIES}.issubset(names)
        keys = [SERIES, TRACK] if tracked else columns_with_roles(names, "time")
        if not keys or is_each_row(names, self._unit):
            return
        usable, _ = usable_rows(len(table), object_checks(table, self._value) | time_checks(table, self._at))
        rows = take(table.select(list(dict.fromkeys([group, *keys]))), np.flatnonzero(usable))
        if tracked:
            self._tracks.append(rows.drop_null())
        else:
            self._times.append(_distinct(rows))

    def refuse(self) -> None:
        if self._tracks:
            rows = concatenate(self._tracks)
            if (n_tracks := len(_distinct(rows))) < len(rows):
                raise InputError(
                    f"{len(rows):,} rows show the same {n_tracks:,} organoids at several times (column {TRACK!r}), so "
                    f"they are not independent. {_REMEDY}"
                )
        if self._times:
            rows = concatenate(self._times)
            group, *clocks = rows.column_names
            for clock in clocks:
                pairs = _distinct(rows.select([group, clock]).drop_null())
                if len(_distinct(pairs.select([group]))) < len(pairs):
                    times = list_names(label_texts(_distinct(pairs.select([clock]))[clock]))
                    raise InputError(
                        f"one {group!r} has rows of several times (column {clock!r}: {times}), which may show the same "
                        f"organoids and so are not independent. {_REMEDY}"
                    )


def refuse_repeats(table: pa.Table, group: str, value: str, unit: Names = None, at: object = None) -> None:
    check = RepeatCheck(group, value, unit, at)
    check.add(table)
    check.refuse()


def _distinct(rows: pa.Table) -> pa.Table:
    return take(rows, distinct_rows(rows, rows.column_names)[1])
