"""The columns, such as a cell line, a day or a run, whose values must not be mixed."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from invasion_core.screen.analysis.layout import INPUT_FILE, ColumnUses, has_objects
from invasion_core.tables.design import run_columns, subject_columns
from invasion_core.tables.groups import distinct_rows
from invasion_core.tables.roles import bare_name, columns_named
from invasion_core.values.arrays import is_text

_WITHIN_WELL = re.compile(
    r"(site|field|fov|tile|position|slice|plane|image|object|cell|[xyz]|height|channel|series|roi|label|status|class)"
    r"(id|no|index|number|name)?|id|index"
)
_FEWEST_WELLS = 3


def donor_columns(table: pa.Table, uses: ColumnUses, excluded: Sequence[str]) -> list[str]:
    """Donors that each had several compounds. Each responds in its own way, so their wells are no replicates."""
    taken = {*uses.roles.values(), *uses.conditions, *excluded}
    place = [uses.roles[role] for role in ("plate", "well") if role in uses.roles] + uses.conditions
    found = []
    for name in subject_columns([name for name in table.column_names if name not in taken]):
        if len(distinct_rows(table, [*place, name])[1]) > len(distinct_rows(table, place)[1]):
            # It changes within a well, so it is for `repeat_columns` to judge.
            continue
        donors, firsts = distinct_rows(table, [name])
        _, pairs = distinct_rows(table, [name, uses.roles["compound"]])
        if len(firsts) > 1 and np.median(np.bincount(donors[pairs])) > 1:
            found.append(name)
    return found[:1]


def repeat_columns(table: pa.Table, uses: ColumnUses, excluded: Sequence[str]) -> list[str]:
    """Columns of no known name under whose values the same wells come again, as the runs of a screen do.

    Sites and objects also repeat a well, but they are named as such, or else their names are each in one well.
    """
    keys = [uses.roles[role] for role in ("plate", "well") if role in uses.roles] + uses.conditions
    rows, firsts = distinct_rows(table, keys)
    n_places = len(firsts)
    if n_places == len(table):
        return []
    most_repeats = np.bincount(rows).max()
    described = [name for role, name in uses.roles.items() if role != "batch"]
    names = [name for name in table.column_names if name not in (*keys, *described, *excluded)]
    if has_objects(table.column_names):
        # Objects have labels of their own, such as a class, that say nothing of their well.
        of_plates = {*subject_columns(names), *run_columns(names), *columns_named(names, ["date", INPUT_FILE])}
        names = [name for name in names if name in of_plates]
    found: list[str] = []
    for name in names:
        if _WITHIN_WELL.fullmatch(bare_name(name)) or pa.types.is_nested(table[name].type):
            continue
        is_label = is_text(table[name].type) or name not in uses.features
        if not is_label and len(table[name][:1000].unique()) > most_repeats:
            continue
        levels, level_firsts = distinct_rows(table, [name])
        _, firsts = distinct_rows(table, [*keys, *found, name])
        # A measurement may have few values too, but it does not number a well's rows.
        numbers_rows = len(firsts) == len(table) and len(level_firsts) <= most_repeats
        spans_wells = np.median(np.bincount(levels[firsts])) >= _FEWEST_WELLS
        if len(firsts) > n_places and spans_wells and (is_label or numbers_rows):
            found.append(name)
            n_places = len(firsts)
    return found
