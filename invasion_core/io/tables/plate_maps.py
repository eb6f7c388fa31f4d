"""The one reader of sample sheets and plate maps: a table, or plates drawn as grids."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.io.failures import reading
from invasion_core.io.location import PathLike, locate
from invasion_core.io.tables import is_parquet, read_cells, read_table
from invasion_core.io.tables.cells import clean_name, tidy_columns, typed_columns
from invasion_core.io.tables.headers import Row, filled
from invasion_core.tables.columns import fold_name
from invasion_core.tables.roles import columns_with_roles
from invasion_core.values.arrays import from_strings
from invasion_core.values.labels import label_text
from invasion_core.values.wells import ROW_NAMES, well_at

_FIRST_COLUMNS = ("1", "2", "01", "02")
_DEFAULT_VARIABLE = "treatment"
_SAYS_NOTHING = re.compile(r"|<>|rows?|wells?|column_?1|(sheet|tabelle|feuille?|hoja|foglio|blad) ?\d*", re.IGNORECASE)
_PLATE_NAME = re.compile(r"plate[\s_:#-]*(\S*\d\S*|[a-z])|p?\d+|[a-z]*\d{5,}", re.IGNORECASE)

Sheets = Mapping[str, Sequence[Row]]


class _Grid(NamedTuple):
    corner: str
    title: str
    sheet: str
    cells: dict[str, str]
    """What each well holds, but for the empty ones."""

    @property
    def names(self) -> list[str]:
        return [name for name in (self.corner, self.title, self.sheet) if not _SAYS_NOTHING.fullmatch(name)]


def read_sheet(path: PathLike, *, expect: Sequence[str] = (), text: Sequence[str] = ()) -> pa.Table:
    """Read a sample sheet or plate map, which may draw its plates as grids.

    Grids become a column `well`, one of plates if they name any, and one for each thing drawn. The arguments are those
    of `read_table`.
    """
    if is_parquet(path):
        return read_table(path, expect=expect, text=text)
    with reading(locate(path)):
        sheets, separator = read_cells(path, whole=False, expect=_FIRST_COLUMNS)
        if any(_find_grids(sheets)) and not _lists_wells(sheets):
            grids = list(_find_grids(read_cells(path, whole=True, expect=_FIRST_COLUMNS)[0]))
            return _grid_table(grids, {fold_name(name) for name in text}, separator)
    return read_table(path, expect=expect, text=text)


def _lists_wells(sheets: Sheets) -> bool:
    """Whether there is a table with a column of wells, beside which a grid is only a picture."""
    for rows in sheets.values():
        for row in rows[:50]:
            cells = [fold_name(cell) for cell in row]
            if "well" in cells and filled(row) > 1 and not _column_numbers(row, cells.index("well")):
                return True
    return False


def _find_grids(sheets: Sheets) -> Iterator[_Grid]:
    """A grid has column numbers to the right of its corner, and row letters below it."""
    for sheet, rows in sheets.items():
        for top, header in enumerate(rows[:-1]):
            below = next(filter(filled, rows[top + 1 : top + 4]), [])
            end = 0
            for left in range(len(header) - 2):
                if left < end or not _is_row_letter(_cell(below, left)) or _is_row_letter(_cell(header, left)):
                    continue
                numbers = _column_numbers(header, left)
                if numbers and (grid := _grid_at(rows, top, left, numbers, sheet)):
                    end = left + 1 + len(numbers)
                    yield grid


def _grid_at(rows: Sequence[Row], top: int, left: int, numbers: list[str], sheet: str) -> _Grid | None:
    span = slice(left, left + 1 + len(numbers))
    above = next((row[span] for row in reversed(rows[max(top - 2, 0) : top]) if filled(row[span])), [])
    follows_grid = _is_row_letter(_cell(above, 0))
    if top and filled(rows[top - 1][span]) > len(numbers) and not follows_grid:
        # These are rows in the middle of a table.
        return None
    cells: dict[str, str] = {}
    body = [row for row in rows[top + 1 : top + 1 + 2 * len(ROW_NAMES)] if filled(row[span])]
    for row in takewhile(lambda row: _is_row_letter(_cell(row, left)), body):
        for number, cell in zip(numbers, row[span][1:], strict=False):
            well = well_at(_cell(row, left), number)
            if well is None:
                return None
            if cell.strip() and cells.setdefault(well, cell) != cell:
                raise InputError(f"a grid gives well {well} twice")
    title = clean_name("".join(above)) if filled(above) == 1 and not follows_grid else ""
    return _Grid(_cell(rows[top], left), title, label_text(sheet), cells)


def _cell(row: Row, index: int) -> str:
    return clean_name(row[index]) if index < len(row) else ""


def _is_row_letter(cell: str) -> bool:
    return cell.upper() in ROW_NAMES


def _column_numbers(header: Row, left: int) -> list[str]:
    """The rising numbers to the right of a corner, if there are at least two."""
    numbers = list(takewhile(str.isdecimal, map(clean_name, header[left + 1 :])))
    values = [int(number[:9]) for number in numbers]
    return numbers if len(values) > 1 and values == sorted(set(values)) else []


def _name_grids(grids: Sequence[_Grid]) -> list[tuple[str, str]]:
    """Each grid's plate, or "" if it describes every plate, and its variable."""
    plates = [next(filter(_PLATE_NAME.fullmatch, grid.names), "") for grid in grids]
    if len(grids) == 1:
        # A lone grid's title is as likely to name the experiment as what is drawn.
        corner = grids[0].corner
        names_variable = not (_SAYS_NOTHING.fullmatch(corner) or _PLATE_NAME.fullmatch(corner))
        return [(plates[0], corner if names_variable else _DEFAULT_VARIABLE)]
    words = [[name for name in grid.names if not _PLATE_NAME.fullmatch(name)] for grid in grids]
    variables = [names[0] if names else _DEFAULT_VARIABLE for names in words]
    if not any(plates) and len(set(map(fold_name, variables))) < len(grids):
        # Grids of one variable are plates, whatever their titles or sheets are called.
        plates = [names[-1] if len(names) > 1 else "" for names in words]
    return list(zip(plates, variables, strict=True))


def _grid_table(grids: Sequence[_Grid], text: set[str], separator: str) -> pa.Table:
    headings: dict[str, str] = {}
    drawn: dict[tuple[str, str], dict[str, str]] = {}
    for (plate, variable), grid in zip(_name_grids(grids), grids, strict=True):
        variable = headings.setdefault(fold_name(variable), variable)
        if drawn.setdefault((plate, variable), grid.cells) != grid.cells:
            raise InputError(
                f"several grids give {variable!r}. Name each in its corner, title or sheet, "
                "after what it shows, such as 'dose', or after its plate, such as 'Plate 2'"
            )
    plates = list(dict.fromkeys(plate for plate, _ in drawn if plate)) or [""]
    keys: list[tuple[str, str]] = []
    for plate in plates:
        wells = {well for (own, _), cells in drawn.items() if own in (plate, "") for well in cells}
        keys += [(plate, well) for well in sorted(wells, key=lambda well: (well[-2:], len(well), well))]
    if not keys:
        raise InputError("its grid is empty")
    names, columns = list(headings.values()), []
    for name in names:
        given = {plate: drawn.get((plate, name)) or drawn.get(("", name), {}) for plate in plates}
        columns.append(pa.chunked_array([from_strings([given[plate].get(well, "") for plate, well in keys])]))
    table = pa.Table.from_arrays(typed_columns(names, tidy_columns(columns), text, separator), names)
    table = table.add_column(0, "well", from_strings([well for _, well in keys]))
    if any(plates) and not columns_with_roles(names, "plate"):
        table = table.add_column(1, "plate", from_strings([plate for plate, _ in keys]))
    return table
