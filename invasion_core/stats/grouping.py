"""Whether groups may be compared by their organoids, or hold replicates that the test must count instead."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.stats.one_time import RepeatCheck
from invasion_core.tables.columns import fold_name, require_column
from invasion_core.tables.design import Level, design_columns, find_design, grouping_only, is_each_row, subject_columns
from invasion_core.tables.frames import concatenate
from invasion_core.tables.groups import distinct_rows, sorted_groups
from invasion_core.tables.roles import Names, columns_with_roles, listed, named_columns
from invasion_core.values.arrays import from_numpy


def is_subject(group: str) -> bool:
    """A tumor, donor or mouse is a replicate itself, however many images or wells it has."""
    return bool(subject_columns([group]))


def is_treatment(group: str) -> bool:
    return fold_name(group) != "group" and bool(columns_with_roles([group], "treatment", "compound", "concentration"))


def unit_columns(names: Sequence[str], group: str, unit: Names = None) -> list[str]:
    """The columns that could hold replicates inside or across the groups."""
    if is_each_row(names, unit):
        return []
    if listed(unit):
        named = named_columns(names, unit, "unit")
        return [name for name in named if name != group]
    if is_subject(group):
        return []
    if design_columns([group]):
        return subject_columns(names)
    return design_columns(names, ignore=[group, *columns_with_roles(names, "time")])


def units_in_groups(table: pa.Table, group: str, unit: Names = None) -> Level | None:
    """The replicates that lie inside or across the groups. With `unit=group` there are none.

    It is an error if the groups are treatments and nothing tells what their replicates are.
    """
    group = require_column(table.column_names, group, "group")
    columns = unit_columns(table.column_names, group, unit)
    needs_units = is_treatment(group) and not listed(unit)
    if not len(table) or not (columns or needs_units):
        return None
    grouping = grouping_only(table, [group, *columns], unit)
    # Whether ids start again in each group makes no difference here. Naming the columns spares the question.
    design = find_design(table.select(grouping), group, unit=grouping[1:])
    if len(design.arm_names) < 2:
        return None
    found = design.replicates() if needs_units else design.unit
    if found is None:
        return None
    known = found.codes >= 0
    if found.n_units == np.count_nonzero(known):
        # A file or a well for each organoid.
        return None
    n_cells = len(sorted_groups(found.codes[known], design.arms[known])[1])
    # Groups that each lie within one tumor are that tumor, or its parts, under another name.
    return found if n_cells > len(design.arm_names) or is_treatment(group) else None


def refuse_units_in_groups(table: pa.Table, group: str, unit: Names = None) -> None:
    if not (found := units_in_groups(table, group, unit)):
        return
    place = "across" if found.relation == "crossed" else "inside"
    raise InputError(
        f"{found.counted(found.n_units)} (column {found.column!r}) lie {place} the groups of column {group!r}. The "
        f"organoids of one {found.noun} are alike, so counting each would find differences where there are none. "
        f"To test {group!r}, use `invasion-core compare` or `ic.stats.compare`, which count the replicates. "
        f"Or analyse by `group={found.column!r}`. If each group is itself one replicate, as a tumor is, "
        f"add `unit={group!r}`"
    )


def checking_units(
    tables: Iterable[pa.Table], group: str, value: str, unit: Names = None, at: object = None
) -> Iterator[pa.Table]:
    """Pass on the pieces of a table, and then refuse its units in groups and its repeated organoids."""
    kept, repeats = [], RepeatCheck(group, value, unit, at)
    for table in tables:
        repeats.add(table)
        column = require_column(table.column_names, group, "group")
        columns = unit_columns(table.column_names, column, unit)
        if columns or is_treatment(column):
            labels = table.select([column, *columns])
            codes, firsts = distinct_rows(labels, labels.column_names)
            # A second row shows that a unit has several.
            lasts = firsts.copy()
            np.maximum.at(lasts, codes, np.arange(len(codes)))
            kept.append(labels.take(from_numpy(np.union1d(firsts, lasts))))
        yield table
    if kept:
        refuse_units_in_groups(concatenate(kept), group, unit)
    repeats.refuse()
