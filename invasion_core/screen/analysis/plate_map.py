"""Adding what each well was given to a table that does not say."""

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, blaming
from invasion_core.screen.analysis.grouping import (
    Codes,
    Labels,
    doses_of,
    group_rows,
    labels_of,
    tabulate,
    take,
    well_labels,
)
from invasion_core.screen.analysis.layout import Columns, find_metadata, find_roles
from invasion_core.tables.columns import find_column, list_names
from invasion_core.values.wording import counted


def join_plate_map(
    table: pa.Table, plate_map: pa.Table, columns: Columns, notes: list[str]
) -> tuple[pa.Table, set[str]]:
    """The table with the plate map's columns in place of its own. A map without plates serves every plate."""
    own = find_roles(table.column_names, Columns(columns.plate, columns.well), ["well"])
    names = plate_map.column_names
    listed = {role: name for role in ("plate", "well") if role in own and (name := find_metadata(names, own[role]))}
    with blaming("the plate map"):
        theirs = find_roles(names, Columns(listed.get("plate"), listed.get("well")), ["well"])
        # A mistyped dose must be reported at its row of the map, and not at a row of the table.
        named = columns.concentration
        doses_of(plate_map, find_metadata(names, named) if named else theirs.get("concentration"))
    by_plate = "plate" in theirs and "plate" in own

    def keys(source: pa.Table, roles: dict[str, str]) -> tuple[list[tuple[str, str] | None], Codes]:
        wells = well_labels(source[roles["well"]])
        plates = labels_of(source[roles["plate"]]) if by_plate else Labels(np.zeros(len(source), np.intp), [""])
        codes, first = group_rows(plates.codes, wells.codes)
        pairs = zip(plates.codes[first], wells.codes[first], strict=True)
        return [(plates.names[p].casefold(), wells.names[w]) if min(p, w) >= 0 else None for p, w in pairs], codes

    mapped, codes = keys(plate_map, theirs)
    row_of: dict[tuple[str, str] | None, int] = {}
    for row, code in enumerate(codes):
        if (key := mapped[code]) and row_of.setdefault(key, row) != row:
            raise InputError(
                f"the plate map, data row {row + 1:,}: well {key[1]} is listed twice. "
                "For several plates, both tables need a column `plate`"
            )
    wanted, codes = keys(table, own)
    rows = np.array([row_of.get(key, -1) for key in wanted], np.intp)[codes]
    if (rows < 0).all():
        raise InputError("the plate map lists none of the table's plates and wells")
    present = set(filter(None, wanted))
    plates = {plate for plate, _ in present}
    if absent := [key[1] for key in row_of if key and key[0] in plates and key not in present]:
        notes.append(
            f"the table has no row for {counted(len(absent), 'well')} of the plate map, "
            f"which a toxic dose may have emptied: {list_names(absent)}"
        )
    # A map's own `status` must not hide which wells could be measured.
    kept = (theirs["well"], theirs.get("plate") if by_plate else None, find_column(names, "status"))
    added = [name for name in names if name not in kept]
    replaced = {own[role] for role in theirs.keys() & own.keys() if theirs[role] in added}
    table = table.drop_columns([name for name in table.column_names if name in replaced or name in added])
    return tabulate(table, **{name: take(plate_map[name], rows) for name in added}), set(added)
