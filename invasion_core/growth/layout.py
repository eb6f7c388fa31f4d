"""Finding the readings of a long or wide table."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.growth.options import StudyOptions
from invasion_core.growth.units import LABEL_NAMES
from invasion_core.layouts.attributes import UNIT
from invasion_core.tables.columns import find_column, fold_name, list_names, require_column
from invasion_core.tables.roles import columns_with_roles, named_column
from invasion_core.values.labels import label_codes
from invasion_core.values.numeric import numbers
from invasion_core.values.times import Clock, label_kind, parse_times

MOST_READINGS = 5_000_000
MEASURE_NAMES = {
    "time": ("time", "day", "days", "week", "date"),
    "value": ("y", "value", "volume", "flux", "total_flux"),
}
"""Headings that leave no doubt, whatever else the table holds. A `timepoint` may only number the visits."""
_TELLING_WORDS = {
    "time": re.compile(r"(?<![a-z])(time|date|hours?|days?|weeks?|months?)(?![a-z])", re.IGNORECASE),
    "value": re.compile(r"(?<![a-z])(vol(ume)?|flux|radiance)(?![a-z])", re.IGNORECASE),
}


class Cells(NamedTuple):
    """A reading per entry, with the table's row that it came from."""

    row: NDArray[np.intp]
    clock: Clock
    value: NDArray[np.float64]
    value_name: str
    time_name: str


def find_cells(table: pa.Table, options: StudyOptions, used: list[str], notes: list[str]) -> Cells:
    """`used` are the columns that hold labels."""
    time, value = options.time, options.value
    headings: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(table.column_names):
        if name not in used and (kind := label_kind(name)) is not None:
            headings[kind].append(index)
    names = table.column_names
    if not time and any(len(indices) > 1 for indices in headings.values()):
        value_names = [value] if value else MEASURE_NAMES["value"]
        if not (find_column(names, *MEASURE_NAMES["time"]) and find_column(names, *value_names)):
            return _wide(table, headings, options, used, notes)
    if value:
        used = [*used, named_column(names, value, "value")]
    time_name = _column(table, "time", time, used, notes)
    value_name = _column(table, "value", value, [*used, time_name], notes)
    _check_size(len(table))
    _refuse_mixed_units(table, value_name)
    codes, cells = label_codes(table[time_name])
    try:
        clock = parse_times(cells.to_pylist(), options.date_order)
    except InputError as error:
        raise InputError(f"column {time_name!r}: {error}") from error
    clock = clock._replace(times=np.append(clock.times, np.nan)[codes])
    kind = label_kind(str(cells[0])) if len(cells) else None
    period = _period(kind) or _period(time_name.lower()) or time_name
    return Cells(np.arange(len(table)), clock, numbers(table, value_name), value_name, period)


def _column(table: pa.Table, role: str, given: str | None, used: list[str], notes: list[str]) -> str:
    """The column that was named, or has a usual name, or is the only candidate, as `Volume (mm3)` may be."""
    if given:
        return named_column(table.column_names, given, role)
    if found := find_column(table.column_names, *MEASURE_NAMES[role]):
        return found
    spare = [name for name in table.column_names if name not in used and table[name].null_count < len(table)]
    candidates = [name for name in spare if _TELLING_WORDS[role].search(name) and label_kind(name) is None]
    if role == "time" and not candidates:
        candidates = columns_with_roles(spare, "time")
    if role == "value" and not candidates:
        others = {fold_name(name) for name in (*LABEL_NAMES, *MEASURE_NAMES["time"])}
        candidates = [name for name in spare if fold_name(name) not in others]
    if len(candidates) != 1:
        return require_column(table.column_names, MEASURE_NAMES[role][0], role)
    notes.append(f"The {role}s are from {candidates[0]!r}; `{role}` names another column.")
    return candidates[0]


def _wide(
    table: pa.Table, headings: dict[str, list[int]], options: StudyOptions, used: list[str], notes: list[str]
) -> Cells:
    names, value = table.column_names, options.value
    kinds = [kind for kind in headings if value and fold_name(value) in kind] or list(headings)
    if len(kinds) > 1:
        raise InputError(
            f"the headings {list_names(names[headings[kind][0]] for kind in kinds)} are times of different kinds. "
            "Write them all alike, or give `value` a word that only the wanted ones hold"
        )
    chosen = headings[kinds[0]]
    _check_size(len(table) * len(chosen))
    clock = parse_times([names[index] for index in chosen], options.date_order)
    values = np.concatenate([numbers(table.select([index]), names[index]) for index in chosen])
    others = [name for index, name in enumerate(names) if index not in chosen and name not in used]
    if others:
        notes.append(f"These columns were not read as times: {list_names(others)}.")
    period = _period(kinds[0]) or "time"
    rows = np.tile(np.arange(len(table)), len(chosen))
    return Cells(rows, clock._replace(times=clock.times.repeat(len(table))), values, value or "y", period)


def _period(kind: str | None) -> str | None:
    return next((word for word in ("hour", "day", "week", "month") if word in (kind or "")), None)


def _refuse_mixed_units(table: pa.Table, value: str) -> None:
    """`batch` gives sizes in pixels for the files that hold no calibration."""
    if UNIT in table.column_names and fold_name(value).endswith(("area", "perimeter", "diameter")):
        units = label_codes(table[UNIT])[1].to_pylist()
        if "px" in units and len(units) > 1:
            raise InputError(f"{value!r} is in several units ({list_names(units)}); score again with a pixel size")


def _check_size(readings: int) -> None:
    if readings > MOST_READINGS:
        raise InputError(f"{readings:,} readings are more than the limit of {MOST_READINGS:,}")
