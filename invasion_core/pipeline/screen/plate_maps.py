"""Reading what each well was given, for `screen profile` and `screen analyze`."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from invasion_core.errors import InputError, blaming
from invasion_core.io.location import PathLike
from invasion_core.io.tables.plate_maps import read_sheet
from invasion_core.screen.analysis.layout import Columns, label_headers
from invasion_core.tables.columns import list_names
from invasion_core.tables.joins import Lookup, with_wells
from invasion_core.tables.roles import USUAL_NAMES, find_heading, find_role
from invasion_core.values.labels import label_text
from invasion_core.values.wells import canonical_well

PlateWell = tuple[str, str]
"""A plate and a well."""


class PlateMap(NamedTuple):
    rows: dict[PlateWell, int]
    """The plate is "" in a map that has no such column, and so describes every plate."""
    columns: pa.Table
    """The columns other than plate and well."""

    @property
    def plates(self) -> list[str]:
        return list(dict.fromkeys(plate for plate, _ in self.rows if plate))


def read_map_table(path: PathLike, columns: Columns | None = None, text: Sequence[str] = ()) -> pa.Table:
    """A plate map with a column of wells, from a file that has one, gives rows and columns, or draws grids."""
    columns = columns or Columns()
    expect = (columns.concentration or "concentration", "row", "column")
    table = read_sheet(path, expect=expect, text=[*label_headers(columns), *text])
    with blaming(path):
        if find_heading(table.column_names, columns.well or "well", *USUAL_NAMES["well"]):
            return table
        table = with_wells(table)
        if "well" not in table.column_names:
            raise InputError(
                "a plate map is a grid, or has a column 'well', or 'row' and 'column'; "
                f"this has {list_names(table.column_names)}"
            )
    return table


def read_plate_map(path: PathLike) -> PlateMap:
    """A plate map in which every row names a real well."""
    table = read_map_table(path)
    with blaming(path):
        if not len(table):
            raise InputError("the plate map has no rows")
        keys = [name for role in ("plate", "well") if (name := find_role(table.column_names, role))]
        for number, row in enumerate(table.select(keys).to_pylist(), 1):
            *plate, well = map(label_text, row.values())
            if canonical_well(well) is None:
                raise InputError(f"data row {number:,}: {well!r} is not a well such as A1 or P24")
            if not all(plate):
                raise InputError(f"column {keys[0]!r}, data row {number:,}: the plate is missing")
        rows = {("".join(plate), well): row for (*plate, well), row in Lookup(table, keys).entries().items()}
    return PlateMap(rows, table.drop_columns(keys))
