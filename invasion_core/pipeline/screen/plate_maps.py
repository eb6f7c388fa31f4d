"""Reading what each well was given, from a table or a grid."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from invasion_core.errors import InputError, blaming
from invasion_core.io.atomic import PathLike
from invasion_core.io.outlines.sample_sheet import read_plate_grid
from invasion_core.io.tables import read_table
from invasion_core.pipeline.screen.file_names import well_at
from invasion_core.screen.analysis.layout import ALIASES, Columns, find_metadata, label_headers
from invasion_core.tables.columns import find_column, list_names
from invasion_core.values.arrays import from_strings
from invasion_core.values.wells import canonical_well

Key = tuple[str, str]
"""A plate and a well."""


class PlateMap(NamedTuple):
    rows: dict[Key, int]
    """The plate is "" in a map that has no such column, and so describes every plate."""
    columns: pa.Table
    """The columns other than plate and well."""

    @property
    def plates(self) -> list[str]:
        return list(dict.fromkeys(plate for plate, _ in self.rows if plate))


def read_map_table(path: PathLike, columns: Columns | None = None, text: Sequence[str] = ()) -> pa.Table:
    """A plate map with a column of wells, from a file that has one, gives rows and columns, or draws a grid."""
    columns = columns or Columns()
    expect = (columns.concentration or "concentration", "row", "column")
    table = read_table(path, expect=expect, text=[*label_headers(columns), *text])
    names = table.column_names
    with blaming(path):
        if find_metadata(names, columns.well or "well", *ALIASES["well"]):
            return table
        if (row := find_column(names, "row")) and (column := find_column(names, "column", "col")):
            places = zip(_texts(table, row), _texts(table, column), strict=True)
            return table.append_column("well", from_strings([well_at(*at) or " ".join(at) for at in places]))
    if (grid := read_plate_grid(path)) is None:
        raise InputError(f"{path}: a plate map is a grid, or has a column 'well'; this has {list_names(names)}")
    return grid


def read_plate_map(path: PathLike) -> PlateMap:
    table = read_map_table(path)
    with blaming(path):
        plate, well = (find_metadata(table.column_names, *ALIASES[role]) for role in ("plate", "well"))
        typed = _texts(table, well)
        wells = map(canonical_well, typed)
        rows: dict[Key, int] = {}
        for index, (barcode, name) in enumerate(zip(_texts(table, plate), wells, strict=True)):
            if name is None:
                raise InputError(f"data row {index + 1:,}: {typed[index]!r} is not a well such as A1 or P24")
            if plate and not barcode:
                raise InputError(f"column {plate!r}, data row {index + 1:,}: the plate is missing")
            if (first := rows.setdefault((barcode, name), index)) != index:
                raise InputError(f"data rows {first + 1:,} and {index + 1:,} both describe well {name}")
        if not rows:
            raise InputError("the plate map has no rows")
    return PlateMap(rows, table.drop_columns([name for name in (plate, well) if name]))


def _texts(table: pa.Table, column: str | None) -> list[str]:
    cells = table[column].to_pylist() if column else [None] * len(table)
    return ["" if cell is None else str(cell).strip() for cell in cells]
