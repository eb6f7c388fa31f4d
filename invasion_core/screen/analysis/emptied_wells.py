"""Wells that a table of objects lacks because they held none."""

import numpy as np
import pyarrow as pa

from invasion_core.screen.analysis.layout import has_objects
from invasion_core.tables.frames import conform
from invasion_core.tables.groups import distinct_rows, group_rows, is_steady
from invasion_core.tables.joins import Lookup
from invasion_core.tables.results import result_table, take
from invasion_core.values.arrays import Flags, from_strings, repeat_string
from invasion_core.values.labels import label_text
from invasion_core.values.wells import PLATE_SHAPES, well_name, well_position


def with_emptied_wells(table: pa.Table, lookup: Lookup, plate: str | None, well: str) -> pa.Table:
    """Scores gain a row with the status `empty` for each well of the plate map that was imaged, and has no object.

    A well counts as imaged if there are objects on both sides of it, so the rest of an unfinished plate does not.
    """
    if not has_objects(table.column_names) or "status" not in table.column_names:
        return table
    by_plate = [plate] if plate else []
    plates = group_rows(table, by_plate)
    _, firsts = distinct_rows(table, [*by_plate, well])
    occupied = np.zeros((len(plates.firsts), *PLATE_SHAPES[-1]), bool)
    for code, name in zip(plates.codes[firsts], take(table[well], firsts).to_pylist(), strict=True):
        if code >= 0 and (position := well_position(label_text(name))):
            occupied[code, *position] = True
    holes = np.argwhere((_is_between(occupied, axis=1) | _is_between(occupied, axis=2)) & ~occupied)
    if not len(holes):
        return table

    leaders = plates.firsts[plates.codes]
    of_plate = [name for name in table.column_names if name == plate or is_steady(table, name, leaders)]
    own = {
        well: from_strings([well_name(row, column) for _, row, column in holes]),
        "status": repeat_string("empty", len(holes)),
    }
    added = result_table(own, base=take(table.select(of_plate), plates.firsts[holes[:, 0]]) if of_plate else None)
    is_listed = lookup.rows_for(added, [*by_plate, well][-len(lookup.keys) :]) >= 0
    added = take(added, np.flatnonzero(is_listed))
    return pa.concat_tables([table, conform(added, table.schema, len(added))])


def _is_between(occupied: Flags, axis: int) -> Flags:
    before = np.logical_or.accumulate(occupied, axis)
    after = np.flip(np.logical_or.accumulate(np.flip(occupied, axis), axis), axis)
    return before & after
