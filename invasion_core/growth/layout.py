"""Finding the readings of a long or wide table."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.growth.curves import PERIODS
from invasion_core.growth.options import StudyOptions
from invasion_core.growth.sheets import (
    CALLIPER_NOTE,
    LENGTH,
    WIDTH,
    Words,
    calliper_volume,
    from_row_per_time,
    has_digits,
    has_leading_clock,
    without_empty_formulas,
)
from invasion_core.growth.units import LABEL_NAMES
from invasion_core.layouts.attributes import UNIT
from invasion_core.tables.columns import find_column, fold_name, list_names, require_column
from invasion_core.tables.groups import group_rows
from invasion_core.tables.roles import columns_named, columns_with_roles, find_heading, named_column
from invasion_core.values.labels import label_codes
from invasion_core.values.times import Clock, label_kind, parse_times

MOST_READINGS = 5_000_000
MEASURE_NAMES = {
    "time": ("time", "day", "days", "week", "elapsed", "date"),
    "value": ("y", "value", "volume", "flux", "total_flux"),
}
"""Headings that leave no doubt, whatever else the table holds. A `timepoint` may only number the visits."""
_TELLING_WORDS = {
    "time": re.compile(r"(?<![a-z])(time|date|elapsed|hours?|days?|weeks?|months?)(?![a-z])", re.IGNORECASE),
    "value": re.compile(
        r"(?<![a-z])(vol(ume)?|flux|radiance|rlu|bli|luminescence|confluence|tv)(?![a-z])", re.IGNORECASE
    ),
}
_WORD_JOINS = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Cells(NamedTuple):
    """A reading per entry, with the table's row that it came from."""

    row: NDArray[np.intp]
    clock: Clock
    value: NDArray[np.float64]
    value_name: str
    time_name: str


def as_row_per_unit(table: pa.Table, options: StudyOptions, notes: list[str]) -> pa.Table:
    """The table itself, unless it has no labels, and a row for each time."""
    names = table.column_names
    # An arm may itself be called `Treatment`.
    arms = [name for name in columns_with_roles(names, "treatment") if has_digits(table[names.index(name)])]
    labelled = set(columns_named(names, LABEL_NAMES)).difference(arms)
    if labelled or options.id or options.animal or options.treatment or options.value:
        return table
    clocks = _telling(names, "time") + columns_with_roles(names, "time")
    time = named_column(names, options.time, "time") if options.time else find_column(names, *MEASURE_NAMES["time"])
    time = time or next(iter(clocks), None)
    if time is None and has_leading_clock(table):
        notes.append(f"The times are from the first column, {names[0]!r}.")
        table, time = table.rename_columns(["time", *names[1:]]), "time"
    if time is None or len(group_rows(table, [time]).firsts) < len(table) - table[time].null_count:
        return table
    _check_size(len(table) * len(names))
    return from_row_per_time(table, time, clocks, notes)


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
    _check_size(len(table))
    labels = [name for name in used if name != value]
    if not time and not _candidates(table, "time", used) and len(group_rows(table, labels).firsts) == len(table):
        # One baseline reading for each unit.
        values, value_name = _values(table, value, used, notes)
        return Cells(np.arange(len(table)), Clock(np.zeros(len(table))), values, value_name, "time")
    time_name = _column(table, "time", time, used, notes)
    values, value_name = _values(table, value, [*used, time_name], notes)
    codes, cells = label_codes(table[time_name])
    try:
        clock = parse_times(cells.to_pylist(), options.date_order)
    except InputError as error:
        raise InputError(f"column {time_name!r}: {error}") from error
    clock = clock._replace(times=np.append(clock.times, np.nan)[codes])
    kind = label_kind(str(cells[0])) if len(cells) else None
    period = _period(kind) or _period(time_name.lower().replace("elapsed", "hour")) or time_name
    return Cells(np.arange(len(table)), clock, values, value_name, period)


def _values(table: pa.Table, given: str | None, used: list[str], notes: list[str]) -> tuple[NDArray[np.float64], str]:
    """The readings of a long table, and what to call them."""
    names, words = table.column_names, Words()
    sides = [name for name in (find_heading(names, *LENGTH), find_heading(names, *WIDTH)) if name]
    if len(sides) == 2 and not (given or find_column(names, *MEASURE_NAMES["value"]) or _telling(names, "value")):
        values, name = calliper_volume(*(words.readings(table, names.index(side)) for side in sides)), "volume"
        notes.append(CALLIPER_NOTE)
    else:
        name = _column(table, "value", given, used, notes)
        _refuse_mixed_units(table, name)
        values = words.readings(table, names.index(name))
        if len(sides) == 2 and name not in sides:
            values = without_empty_formulas(values, Words().readings(table, names.index(sides[0])))
    notes += words.notes()
    return values, name


def _column(table: pa.Table, role: str, given: str | None, used: list[str], notes: list[str]) -> str:
    """The column that was named, or has a usual name, or is the only candidate, as `Volume (mm3)` may be."""
    if given:
        return named_column(table.column_names, given, role)
    if found := find_column(table.column_names, *MEASURE_NAMES[role]):
        return found
    candidates = _candidates(table, role, used)
    if len(candidates) != 1:
        return require_column(table.column_names, MEASURE_NAMES[role][0], role)
    notes.append(f"The {role}s are from {candidates[0]!r}; `{role}` names another column.")
    return candidates[0]


def _candidates(table: pa.Table, role: str, used: list[str]) -> list[str]:
    columns = zip(table.column_names, table.columns, strict=True)
    spare = [name for name, column in columns if name not in used and column.null_count < len(table)]
    if role == "time":
        return _telling(spare, role) or columns_with_roles(spare, "time")
    others = {fold_name(name) for name in (*LABEL_NAMES, *MEASURE_NAMES["time"])}
    return _telling(spare, role) or [name for name in spare if fold_name(name) not in others]


def _telling(names: list[str], role: str) -> list[str]:
    """The headings with a word for this role, even inside `TumVol` or `DaysPostT0`. `Day 7` is one time."""
    found = [name for name in names if _TELLING_WORDS[role].search(_WORD_JOINS.sub(" ", name))]
    return [name for name in found if label_kind(name) is None or re.search(r"(?i)t0$|mm\^?3", name)]


def _wide(
    table: pa.Table, headings: dict[str, list[int]], options: StudyOptions, used: list[str], notes: list[str]
) -> Cells:
    names, value = table.column_names, options.value
    kinds = [kind for kind in headings if value and fold_name(value) in kind] or list(headings)
    if len(kinds) > 1 and not value:
        kinds = [kind for kind in kinds if _measure(kind) in ("v", "vol", "volume")] or kinds
    calliper = len(kinds) == 2 and {_measure(kind) for kind in kinds} in ({"l", "w"}, {"length", "width"})
    if len(kinds) > 1 and not calliper:
        raise InputError(
            f"the headings {list_names(names[headings[kind][0]] for kind in kinds)} are times of different kinds. "
            "Write them all alike, or give `value` a word that only the wanted ones hold"
        )
    chosen, words = [index for kind in kinds for index in headings[kind]], Words()
    _check_size(len(table) * len(chosen))
    clock, *second = (parse_times([names[index] for index in headings[kind]], options.date_order) for kind in kinds)
    values = np.concatenate([words.readings(table, index) for index in chosen])
    if calliper:
        if not np.array_equal(clock.times, second[0].times):
            raise InputError("the lengths and the widths are not for the same times, in the same order")
        values, value = calliper_volume(*np.split(values, 2)), "volume"
        notes.append(CALLIPER_NOTE)
    lengths = next((indices for kind, indices in headings.items() if _measure(kind) in LENGTH), [])
    if not calliper and len(lengths) == len(chosen):
        values = without_empty_formulas(values, np.concatenate([Words().readings(table, at) for at in lengths]))
    notes += words.notes()
    others = [name for index, name in enumerate(names) if index not in chosen and name not in used]
    if others:
        notes.append(f"These columns were not read as times: {list_names(others)}.")
    period = _period(kinds[0]) or "time"
    rows = np.tile(np.arange(len(table)), len(clock.times))
    return Cells(rows, clock._replace(times=clock.times.repeat(len(table))), values, value or "y", period)


def _measure(kind: str) -> str:
    """What a heading says besides its time and units: `l` for `Day 7 L (mm)`."""
    return re.sub(r"[(\[].*[)\]]|days?|weeks?|hours?|time|tumou?r|\W", "", kind)


def _period(kind: str | None) -> str | None:
    return next((word for word in PERIODS if word in (kind or "")), None)


def _refuse_mixed_units(table: pa.Table, value: str) -> None:
    """`batch` gives sizes in pixels for the files that hold no calibration."""
    if UNIT in table.column_names and fold_name(value).endswith(("area", "perimeter", "diameter")):
        units = label_codes(table[UNIT])[1].to_pylist()
        if "px" in units and len(units) > 1:
            raise InputError(f"{value!r} is in several units ({list_names(units)}); score again with a pixel size")


def _check_size(readings: int) -> None:
    if readings > MOST_READINGS:
        raise InputError(f"{readings:,} readings are more than the limit of {MOST_READINGS:,}")
