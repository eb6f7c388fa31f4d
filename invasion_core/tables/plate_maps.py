"""Finding each well of a table in a plate map."""

import pyarrow as pa

from invasion_core.errors import InputError, blaming
from invasion_core.tables.columns import list_names, require_column
from invasion_core.tables.groups import Rows
from invasion_core.tables.joins import Lookup, with_wells
from invasion_core.tables.roles import USUAL_NAMES, find_heading


def match_wells(table: pa.Table, plate_map: pa.Table, plate: str | None, well: str) -> tuple[pa.Table, Lookup, Rows]:
    """The plate map with a column of wells, its lookup, and its row for each of the table's, or -1.

    `plate` and `well` are the table's columns. A map without plates serves every plate.
    """
    with blaming("the plate map"):
        if not find_heading(plate_map.column_names, well):
            plate_map = with_wells(plate_map)
        names = plate_map.column_names
        its_well = find_heading(names, well, *USUAL_NAMES["well"]) or require_column(names, "well")
        its_plate = find_heading(names, plate, *USUAL_NAMES["plate"]) if plate else None
        keys = {its_plate: plate, its_well: well} if plate and its_plate else {its_well: well}
        try:
            lookup = Lookup(plate_map, list(keys), wells=its_well)
        except InputError as error:
            if its_plate:
                raise
            raise InputError(f"{error}. For several plates, both tables need a column 'plate'") from error
    rows = lookup.rows_for(table, list(keys.values()))
    if (rows < 0).all():
        message = "the plate map lists none of the table's plates and wells"
        if its_plate:
            plates = list_names(plate_map[its_plate].unique().to_pylist())
            message += f". It describes {plates}; one that names no plate would serve every plate"
        raise InputError(message)
    return plate_map, lookup, rows
