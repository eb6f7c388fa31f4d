"""Adding what each well was given to a table that does not say."""

import numpy as np
import pyarrow as pa

from invasion_core.errors import blaming
from invasion_core.screen.analysis.emptied_wells import with_emptied_wells
from invasion_core.screen.analysis.layout import Columns
from invasion_core.tables.columns import find_column, list_names, require_column
from invasion_core.tables.groups import Rows
from invasion_core.tables.joins import Lookup
from invasion_core.tables.plate_maps import match_wells
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import USUAL_NAMES, find_heading, find_role
from invasion_core.values.arm_names import doses_with_units
from invasion_core.values.wording import counted

_DESCRIBED = ("compound", "concentration", "moa", "batch")


def join_plate_map(
    table: pa.Table, plate_map: pa.Table, columns: Columns, notes: list[str]
) -> tuple[pa.Table, set[str]]:
    """The table with the plate map's columns in place of its own. A map without plates serves every plate."""
    names = table.column_names
    own_plate = find_role(names, "plate", columns.plate)
    own_well = find_role(names, "well", columns.well) or require_column(names, "well", "well")
    plate_map, lookup, rows = match_wells(table, plate_map, own_plate, own_well)
    mapped = plate_map.column_names
    with blaming("the plate map"):
        # A mistyped dose must be reported at its row of the map, and not at a row of the table.
        headings = [columns.concentration] if columns.concentration else USUAL_NAMES["concentration"]
        doses_with_units(plate_map, find_heading(mapped, *headings))
    completed = with_emptied_wells(table, lookup, own_plate, own_well)
    if len(completed) > len(table):
        notes.append(
            f"wells without a row, between wells that have objects, count as empty: {len(completed) - len(table):,}"
        )
        table = completed
        plate_map, lookup, rows = match_wells(table, plate_map, own_plate, own_well)
    if absent := _absent_wells(lookup, rows):
        notes.append(
            f"the table has no row for {counted(len(absent), 'well')} of the plate map, "
            f"which a toxic dose may have emptied: {list_names(absent)}"
        )
    # A map's own `status` must not hide which wells could be measured.
    added = [name for name in mapped if name not in (*lookup.keys, find_column(mapped, "status"))]
    others = [name for name in names if name not in (own_plate, own_well)]
    replaced = {find_role(others, role) for role in _DESCRIBED if find_role(added, role)}
    table = table.drop_columns([name for name in names if name in replaced or name in added])
    return result_table({name: take(plate_map[name], rows) for name in added}, base=table), set(added)


def _absent_wells(lookup: Lookup, rows: Rows) -> list[str]:
    """The map's wells that no row found, on plates that the table has."""
    found = np.isin(lookup.groups.firsts, rows)
    absent = ~found
    if len(lookup.keys) > 1:
        plates = np.array(lookup.groups.labels.column(0).to_pylist(), object)
        absent &= np.isin(plates, list(set(plates[found])))
    return [name for name, is_absent in zip(lookup.groups.names(" "), absent, strict=True) if is_absent]
