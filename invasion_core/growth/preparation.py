"""From a table to checked curves."""

from datetime import date
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError, ParameterError
from invasion_core.growth.assignment import assigned
from invasion_core.growth.curves import Curves, is_cage
from invasion_core.growth.layout import Cells, as_row_per_unit, find_cells
from invasion_core.growth.options import StudyKeywords, StudyOptions
from invasion_core.growth.tracked import merged_rows, tracked_objects
from invasion_core.growth.units import LabelColumns, Units, find_label_columns, find_units, modelled_cages
from invasion_core.runtime.keywords import spelled_out
from invasion_core.tables.columns import fold_name, list_names
from invasion_core.tables.frames import as_table
from invasion_core.tables.groups import group_rows, sorted_groups
from invasion_core.tables.left_out import left_out_notes, usable_rows
from invasion_core.tables.roles import listed
from invasion_core.values.arrays import Codes, Floats
from invasion_core.values.labels import label_text, match_labels
from invasion_core.values.times import date_text, parse_times
from invasion_core.values.wording import counted


@spelled_out(StudyOptions)
def prepare(data: Any, **options: Unpack[StudyKeywords]) -> Curves:
    """Check a long table, a wide one with a column per time, or one with a row per time.

    Parameters
    ----------
    id, treatment, time, value, animal, cage : column names, where they are not the usual ones. `id` and
        `animal` may be several columns. False ignores the treatment or the cage
    block : the columns within which `randomize` splits animals
    start : the time or date that becomes time 0, or "first" for each animal's first reading
    date_order : "dmy", "mdy" or "ymd", for dates that could be read two ways
    exclude : units or animals to leave out, or single readings as "name@time"
    floor : a detection limit, to which lower readings are raised
    average_repeats : take the mean of a unit's readings at one time, which are otherwise an error
    plate_map : a table with a row per well, for readings whose wells name no arm
    """
    given = StudyOptions(**options)
    table = as_table(data)
    if not len(table):
        raise InputError("the table has no rows")
    notes: list[str] = []
    table = as_row_per_unit(tracked_objects(table, given, notes), given, notes)
    table = assigned(table, given, notes)
    columns = find_label_columns(table, given, notes)
    cells = find_cells(table, given, columns.names, notes)
    columns = _with_cages_in_ids(table, columns, cells, given, notes)
    units = find_units(table, columns)
    unit, unit_arm = units.of_row[cells.row], units.animal_arm[units.animal]

    placed = _placed_rows(cells, units, notes)[cells.row]
    measured = placed & np.isfinite(cells.value) & ~merged_rows(table, columns.id, notes)[cells.row]
    if not measured.any():
        raise InputError(" ".join([f"no row has a time, a treatment and a number for {cells.value_name!r}.", *notes]))
    times = _from_start(cells, given.start, units.animal[unit], measured, notes)
    excluded = measured & _excluded(listed(given.exclude), units, unit, times)
    used = np.flatnonzero(measured & ~excluded)
    if not len(used):
        raise InputError("every reading is excluded")
    kept, values = _in_order(cells, used, unit, times, units.names, given.average_repeats)

    present = np.unique(units.animal[unit[kept]])
    if len(unblocked := present[units.animal_block[present] < 0]):
        names = list_names(units.animal_names[code] for code in unblocked)
        raise InputError(f"no {list_names(columns.block)} is given for {names}")
    cages, confounded = units.animal_cage, False
    if columns.cage:
        cages, confounded = modelled_cages(units, present, columns, bool(given.cage), notes)
    left_out = {"missing": placed & ~measured, "excluded": excluded}
    return Curves(
        unit=unit[kept],
        time=times[kept],
        value=values,
        unit_names=units.names,
        unit_arm=unit_arm,
        unit_animal=units.animal,
        unit_cage=cages[units.animal],
        arms=units.arms,
        animal_names=units.animal_names,
        animal_labels=units.animal_labels,
        animal_block=units.animal_block,
        left_out={
            why: np.bincount(unit_arm[unit[which]], minlength=len(units.arms)) for why, which in left_out.items()
        },
        notes=notes,
        value_name=cells.value_name,
        time_name="day" if cells.clock.date_order is not None else cells.time_name,
        floor=given.floor,
        limit=given.floor or float(values[values > 0].min() if (values > 0).any() else 1),
        cluster=columns.cage[0] if columns.cage else None,
        confounded=confounded,
    )


def as_curves(data: Any, options: StudyKeywords) -> Curves:
    if not isinstance(data, Curves):
        return prepare(data, **options)
    if options:
        raise ParameterError(f"give {list_names(options)} to prepare(), since these curves are prepared already")
    return data


def _with_cages_in_ids(
    table: pa.Table, columns: LabelColumns, cells: Cells, given: StudyOptions, notes: list[str]
) -> LabelColumns:
    """Ear marks start again in each cage. That shows where one mark is read twice at a time, but never in one cage."""
    if given.id or given.animal or not columns.cage or not is_cage(columns.cage[0]):
        return columns

    def repeats(names: list[str]) -> bool:
        codes = group_rows(table, names).codes[cells.row]
        known = (codes >= 0) & np.isfinite(cells.clock.times)
        return len(sorted_groups(codes[known], cells.clock.times[known])[1]) < known.sum()

    own = [*columns.animal, *columns.id]
    if not repeats(own) or repeats(columns.cage + own):
        return columns
    notes.append(f"Names start again in each {columns.cage[0]!r}, which tells animals apart too.")
    if columns.animal:
        return columns._replace(animal=columns.cage + columns.animal)
    return columns._replace(id=columns.cage + columns.id)


def _placed_rows(cells: Cells, units: Units, notes: list[str]) -> NDArray[np.bool_]:
    """The table's rows that have a unit, an arm and a time."""
    named = units.of_row >= 0
    treated = units.animal_arm[units.animal[units.of_row]] >= 0
    timed = np.zeros_like(named)
    timed[cells.row] = np.isfinite(cells.clock.times)
    checks = {
        "with no id (or one such as 'Mean')": named,
        "with no treatment": treated | ~named,
        "with no time": timed | ~(named & treated),
    }
    located = {f"{reason}, from data row {passes.argmin() + 1:,} on": passes for reason, passes in checks.items()}
    placed, reasons = usable_rows(len(named), located)
    notes += left_out_notes(reasons)
    return placed


def _from_start(
    cells: Cells, start: float | str | date | None, animal: Codes, measured: NDArray[np.bool_], notes: list[str]
) -> Floats:
    times, order = cells.clock
    if isinstance(start, str) and fold_name(start) == "first":
        firsts = np.full(animal.max() + 1, np.nan)
        np.fmin.at(firsts, animal[measured], times[measured])
        origin = firsts[animal]
    elif start is not None:
        try:
            origin, start_order = parse_times([start], order or None, serials=order is not None)
        except InputError as error:
            raise ParameterError(f"`start`: {error}") from error
        if (start_order is None) != (order is None) or not np.isfinite(origin[0]):
            raise ParameterError(f"`start` must be a {'number' if order is None else 'date'}, as the times are")
    elif order is not None:
        origin = times[measured].min()
        notes.append(f"Day 0 is the first date, {date_text(float(origin))}; `start` sets another.")
    else:
        return times
    return np.round(times - origin, 9)


def _excluded(wanted: list[str], units: Units, unit: Codes, times: Floats) -> NDArray[np.bool_]:
    """The readings of the units and animals in `wanted`, where `name@time` is a single one."""
    known = dict.fromkeys([*units.animal_names, *units.names])
    items = [label_text(item) for item in wanted]
    parts = [(item, "") if item in known or "@" not in item else item.rsplit("@", 1) for item in items]
    names, spellings = list(dict.fromkeys(name for name, _ in parts)), list(known)
    matches = dict(zip(names, match_labels(names, spellings), strict=True))
    animal = units.animal[unit]
    excluded = np.zeros(len(unit), np.bool_)
    for item, (typed, moment) in zip(items, parts, strict=True):
        if matches[typed] < 0:
            raise InputError(
                f"`exclude` {item}: no unit or animal has that name; the units are {list_names(units.names)}"
            )
        name = spellings[matches[typed]]
        hit = (
            animal == units.animal_names.index(name) if name in units.animal_names else unit == units.names.index(name)
        )
        if moment:
            hit &= np.isclose(times, parse_times([moment], serials=False).times[0], rtol=1e-9, atol=1e-9)
            if not hit.any():
                raise InputError(f"`exclude` {item}: {name!r} has no reading at that time, counted from time 0")
        excluded |= hit
    return excluded


def _in_order(
    cells: Cells, kept: Codes, unit: Codes, times: Floats, names: list[str], average: bool
) -> tuple[Codes, Floats]:
    """One of the `kept` cells for each unit and time, in that order, and their values."""
    reading, firsts = sorted_groups(unit[kept], times[kept])
    counts = np.bincount(reading)
    if counts.max() > 1 and not average:
        pair = kept[reading == np.argmax(counts > 1)][:2]
        raise InputError(_repeat_message(cells, pair, names[unit[pair[0]]], len(kept) - len(firsts)))
    return kept[firsts], np.bincount(reading, cells.value[kept]) / counts


def _repeat_message(cells: Cells, pair: Codes, name: str, count: int) -> str:
    moment = cells.clock.times[pair[0]]
    when = f"time {moment:g}" if cells.clock.date_order is None else date_text(moment)
    rows = " and ".join(f"{row + 1:,}" for row in np.unique(cells.row[pair]))
    return (
        f"{name!r} has repeated readings at {when} (data row {rows}); the table has {counted(count, 'such repeat')}. "
        "If they are of different units, give `id` each column that tells units apart. "
        "If they are of one, add `average_repeats=True`"
    )
