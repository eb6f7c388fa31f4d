"""Which rows of a sheet take part, and in which arm, where the rows do not each say so."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.growth.options import StudyOptions
from invasion_core.tables.columns import find_column, require_column
from invasion_core.tables.frames import as_table
from invasion_core.tables.plate_maps import match_wells
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import columns_with_roles, find_role
from invasion_core.values.arrays import from_strings
from invasion_core.values.labels import label_codes, label_text, label_texts
from invasion_core.values.wording import counted

_YES, _NO = {"x", "y", "yes", "true", "1"}, {"n", "no", "false", "0"}


def assigned(table: pa.Table, options: StudyOptions, notes: list[str]) -> pa.Table:
    """The rows that are to be used, each with its arm."""
    if options.plate_map is not None:
        table = _with_plate_map(table, options.plate_map, options)
    if options.treatment is not False:
        table = _with_arms_filled_down(table, options.treatment, notes)
    return _marked_for_use(table, notes)


def _with_plate_map(table: pa.Table, plate_map: Any, options: StudyOptions) -> pa.Table:
    names = table.column_names
    well = find_role(names, "well") or find_column(names, "id") or require_column(names, "well")
    wells = result_table({"well": table[well]}, base=table.select(columns_with_roles(names, "plate")))
    plate_map, lookup, rows = match_wells(wells, as_table(plate_map), find_role(names, "plate"), "well")
    mapped = plate_map.column_names
    added = {name: plate_map[name] for name in mapped if name not in lookup.keys}
    arm = find_role(mapped, "treatment") or find_role(mapped, "compound")
    if arm and not options.treatment:
        del added[arm]
        added["treatment"] = _arm_names(plate_map, arm)
    return result_table({name: take(column, rows) for name, column in added.items()}, base=table)


def _arm_names(plate_map: pa.Table, arm: str) -> pa.Array:
    """Each dose of a compound that has several is an arm of its own."""
    names = label_texts(plate_map[arm])
    if dose := find_role(plate_map.column_names, "concentration"):
        wells = list(zip(names, label_texts(plate_map[dose]), strict=True))
        n_doses = Counter(name for name, _ in set(wells) if name)
        names = [f"{name} {amount}".strip() if n_doses[name] > 1 else name for name, amount in wells]
    return from_strings([name or None for name in names])


def _with_arms_filled_down(table: pa.Table, given: str | None, notes: list[str]) -> pa.Table:
    """A sheet with merged cells names each arm once, beside its first animal."""
    name = find_role(table.column_names, "treatment", given)
    if name is None:
        return table
    codes, arms = label_codes(table[name])
    named = np.flatnonzero(codes >= 0)
    if not 1 < len(arms) == len(named) <= len(table) / 2:
        return table
    notes.append(f"Each {name!r} is written once, and holds for the rows below it.")
    above = np.maximum.accumulate(np.where(codes >= 0, np.arange(len(table)), -1))
    return table.set_column(table.column_names.index(name), name, take(table[name], above))


def _marked_for_use(table: pa.Table, notes: list[str]) -> pa.Table:
    """TumGrowth's sheets tick the animals that count, in a column `Use`."""
    name = find_column(table.column_names, "use", "include")
    if name is None:
        return table
    codes, values = label_codes(table[name])
    marks = [label_text(value).casefold() for value in values.to_pylist()]
    has_ticks = bool(_YES.intersection(marks))
    if not set(marks) <= _YES | _NO or (has_ticks and 2 * (codes >= 0).sum() < len(table)):
        notes.append(f"{name!r} was not applied, as it is not a plain yes or no for most rows; see `exclude`.")
        return table
    # A blank means no among ticks, and yes where only the exceptions are marked.
    used = np.array([*(mark in _YES for mark in marks), not has_ticks])[codes]
    if used.all():
        return table
    notes.append(f"Left out {counted(int((~used).sum()), 'row')} that {name!r} does not tick.")
    return take(table, np.flatnonzero(used))
