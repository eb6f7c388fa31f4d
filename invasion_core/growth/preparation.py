"""From a table to checked curves."""

from datetime import date
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError, ParameterError
from invasion_core.growth.curves import Codes, Curves, Floats, distinct
from invasion_core.growth.labels import SUMMARY_ROWS, Grouping, Names, find_roles, grouping, listed
from invasion_core.growth.layout import Cells, find_cells
from invasion_core.tables.columns import fold_name, list_names, require_column
from invasion_core.tables.frames import as_table
from invasion_core.values.arrays import from_numpy
from invasion_core.values.labels import plain_column
from invasion_core.values.times import date_text, parse_times
from invasion_core.values.wording import counted


def prepare(
    data: Any,
    *,
    id: Names = None,
    treatment: str | Literal[False] | None = None,
    time: str | None = None,
    value: str | None = None,
    animal: Names = None,
    cage: str | Literal[False] | None = None,
    block: Names = None,
    start: float | str | date | None = None,
    date_order: str | None = None,
    exclude: Names = None,
    floor: float | None = None,
    average_repeats: bool = False,
) -> Curves:
    """Check a long table, or a wide one with a column per time.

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
    """
    if floor is not None and not 0 < floor < np.inf:
        raise ParameterError(f"floor must be above 0, not {floor!r}")
    table = as_table(data)
    if not len(table):
        raise InputError("the table has no rows")
    id_columns, animal_columns, arm_columns, cage_columns, notes = find_roles(table, id, animal, treatment, cage)
    block_columns = [require_column(table.column_names, name, "block") for name in listed(block)]
    labels = [*animal_columns, *id_columns, *arm_columns, *cage_columns, *block_columns]
    cells = find_cells(table, time, value, date_order, labels)

    units = grouping(table, [*animal_columns, *id_columns], SUMMARY_ROWS)
    if animal_columns:
        # Ids that do not start again in each animal name their units alone.
        ids = grouping(table, id_columns)
        short = [ids.names[code] for code in ids.codes[_first_rows(units.codes)]]
        units = units._replace(names=short) if len(set(short)) == len(short) else units
    animals = grouping(table, animal_columns, SUMMARY_ROWS) if animal_columns else units
    if not units.names:
        raise InputError(f"no row has a label in {list_names(dict.fromkeys([*animal_columns, *id_columns]))}")
    first_rows = _first_rows(units.codes)
    unit_animal, animal_rows = animals.codes[first_rows], _first_rows(animals.codes) if animal_columns else first_rows
    option, own_columns = ("--animal", animal_columns) if animal_columns else ("--id", id_columns)

    def per_animal(columns: list[str], plural: str, other_remedy: str = "") -> Grouping:
        if not columns:
            return Grouping(np.zeros(len(animals.names), np.intp), ["all"])
        again = " ".join(f"{option} {name}" for name in [*columns, *own_columns])
        remedy = f"Correct the label or, if the numbering starts again in each, add: {again}{other_remedy}"
        return _per_animal(animals, grouping(table, columns), plural, remedy)

    arms = per_animal(arm_columns, "arms", ". If it is a tumor that several arms share, name it with --cage")
    cages = per_animal(cage_columns, "cages", ". If it was moved, add --ignore-cages")
    blocks = per_animal(block_columns, "blocks")

    notes += cells.notes
    unit = units.codes[cells.row]
    unit_arm, animal_of = arms.codes[unit_animal], unit_animal[unit]
    arm = np.append(unit_arm, -1)[unit]
    placed = (arm >= 0) & np.isfinite(cells.clock.times)
    gaps = {"id (or one such as 'Mean')": unit < 0, "treatment": (unit >= 0) & (arm < 0), "time": (arm >= 0) & ~placed}
    for what, lacking in gaps.items():
        if lacking.any():
            rows = np.unique(cells.row[lacking])
            notes.append(f"Left out {counted(len(rows), 'row')} with no {what}, from data row {rows[0] + 1:,} on.")
    measured = placed & np.isfinite(cells.value)
    if not measured.any():
        raise InputError(" ".join([f"no row has a time, a treatment and a number for {cells.value_name!r}.", *notes]))
    times = _from_start(cells, start, animal_of, measured, notes)
    excluded = measured & _excluded(listed(exclude), units.names, animals.names, unit, animal_of, times)
    left_out = {
        reason: np.bincount(arm[which], minlength=len(arms.names))
        for reason, which in [("missing", placed & ~measured), ("excluded", excluded)]
    }

    kept = np.flatnonzero(measured & ~excluded)
    if not len(kept):
        raise InputError("every reading is excluded")
    kept, values = _in_order(cells, kept, unit, times, units.names, average_repeats)

    present = distinct(unit_animal[distinct(unit[kept])])
    if len(unblocked := present[blocks.codes[present] < 0]):
        raise InputError(
            f"no {list_names(block_columns)} is given for {list_names(animals.names[a] for a in unblocked)}"
        )
    if 0 < len(uncaged := present[cages.codes[present] < 0]) < len(present):
        notes.append(
            f"With no cage named, these count as living alone: {list_names(animals.names[a] for a in uncaged)}."
        )
    animal_cage = np.where(cages.codes >= 0, cages.codes, len(cages.names) + np.arange(len(animals.names)))
    if not (
        cage_columns and _cages_count(animal_cage[present], arms.codes[present], cage_columns[0], bool(cage), notes)
    ):
        animal_cage[:] = 0
    label_rows = dict.fromkeys(own_columns, animal_rows)
    for name in block_columns:
        label_rows.setdefault(name, _first_rows(grouping(table, block_columns).codes)[blocks.codes])
    animal_labels = {name: plain_column(table[name]).take(from_numpy(rows)) for name, rows in label_rows.items()}
    return Curves(
        unit=unit[kept],
        time=times[kept],
        value=values,
        unit_names=units.names,
        unit_arm=unit_arm,
        unit_animal=unit_animal,
        unit_cage=animal_cage[unit_animal],
        arms=arms.names,
        animal_names=animals.names,
        animal_labels=pa.table(animal_labels),
        animal_block=blocks.codes,
        left_out=left_out,
        notes=notes,
        value_name=cells.value_name,
        time_name="day" if cells.clock.date_order is not None else cells.time_name,
        floor=floor,
    )


def as_curves(data: Any, options: dict[str, Any]) -> Curves:
    if not isinstance(data, Curves):
        return prepare(data, **options)
    if options:
        raise ParameterError(f"give {list_names(options)} to prepare(), since these curves are prepared already")
    return data


def _first_rows(codes: Codes) -> Codes:
    rows = np.full(codes.max() + 2, len(codes))
    np.minimum.at(rows, codes, np.arange(len(codes)))
    return rows[:-1]


def _per_animal(animals: Grouping, groups: Grouping, plural: str, remedy: str) -> Grouping:
    """Each animal's group. A label on one of its rows is enough."""
    known = (animals.codes >= 0) & (groups.codes >= 0)
    animal, group = animals.codes[known], groups.codes[known]
    codes = np.full(len(animals.names), -1)
    codes[animal] = group
    if len(split := distinct(animal[codes[animal] != group])):
        names = list_names(groups.names[code] for code in np.unique(group[animal == split[0]]))
        more = f", as are {list_names(animals.names[code] for code in split[1:])}" if len(split) > 1 else ""
        raise InputError(f"{animals.names[split[0]]!r} is in two or more {plural} ({names}){more}. {remedy}")
    return Grouping(codes, groups.names)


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
            raise ParameterError(f"--start: {error}") from error
        if (start_order is None) != (order is None) or not np.isfinite(origin[0]):
            raise ParameterError(f"--start must be a {'number' if order is None else 'date'}, as the times are")
    elif order is not None:
        origin = times[measured].min()
        notes.append(f"Day 0 is the first date, {date_text(float(origin))}; --start sets another.")
    else:
        return times
    return np.round(times - origin, 9)


def _excluded(
    wanted: list[str], units: list[str], animals: list[str], unit: Codes, animal: Codes, times: Floats
) -> NDArray[np.bool_]:
    excluded = np.zeros(len(unit), np.bool_)
    for item in map(str, wanted):
        name, _, moment = (item, "", "") if item in units or item in animals else item.rpartition("@")
        if name in animals:
            hit = animal == animals.index(name)
        elif name in units:
            hit = unit == units.index(name)
        else:
            raise InputError(f"--exclude {item}: no unit or animal has that name; the units are {list_names(units)}")
        if moment:
            hit &= np.isclose(times, parse_times([moment], serials=False).times[0], rtol=1e-9, atol=1e-9)
            if not hit.any():
                raise InputError(f"--exclude {item}: {name!r} has no reading at that time, counted from time 0")
        excluded |= hit
    return excluded


def _in_order(
    cells: Cells, kept: Codes, unit: Codes, times: Floats, names: list[str], average: bool
) -> tuple[Codes, Floats]:
    """One of the `kept` cells for each unit and time, in that order, and their values."""
    # Complex numbers sort by both parts and, unlike with lexsort, quickly where rows are in order already.
    keys = np.empty(len(kept), np.complex128)
    keys.real, keys.imag = unit[kept], times[kept]
    order = keys.argsort(kind="stable")
    kept, keys = kept.take(order), keys.take(order)
    repeated = keys[1:] == keys[:-1]
    if not repeated.any():
        return kept, cells.value[kept]
    if not average:
        at = repeated.argmax()
        raise InputError(_repeat_message(cells, kept[at : at + 2], names[unit[kept[at]]], int(repeated.sum())))
    firsts = np.flatnonzero(np.r_[True, ~repeated])
    return kept[firsts], np.add.reduceat(cells.value[kept], firsts) / np.diff(firsts, append=len(kept))


def _repeat_message(cells: Cells, pair: Codes, name: str, count: int) -> str:
    moment = cells.clock.times[pair[0]]
    when = f"time {moment:g}" if cells.clock.date_order is None else date_text(moment)
    rows = " and ".join(f"{row + 1:,}" for row in np.unique(cells.row[pair]))
    return (
        f"{name!r} has repeated readings at {when} (data row {rows}); the table has {counted(count, 'such repeat')}. "
        "If they are of different units, repeat --id with each column that tells units apart. "
        "If they are of one, add --average-repeats"
    )


def _cages_count(cage: Codes, arm: Codes, column: str, asked: bool, notes: list[str]) -> bool:
    """Whether cages enter the model. Unasked, they do where leaving them out would overstate the evidence."""
    arm_of_each_cage = np.unique(np.column_stack([arm, cage]), axis=0)[:, 0]
    if len(arm_of_each_cage) == len(np.unique(arm)):
        if len(np.unique(cage)) > 1:
            notes.append(f"Each arm has a single {column!r}, whose effect cannot be told from the treatment's.")
        return False
    if asked or len(arm_of_each_cage) < len(cage):
        if "cage" not in column.lower():
            notes.append(f"Each {column!r} is modelled as a cage: a cluster with its own random effects.")
        return True
    if len(np.unique(cage)) < len(cage):
        notes.append(f"No {column!r} holds two animals of one arm, so it is not modelled; --cage adds it.")
    return False
