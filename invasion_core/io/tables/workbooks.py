"""From a workbook to rows of cells."""

import logging
import zipfile
from contextlib import suppress
from datetime import datetime, time
from pathlib import Path
from typing import Any, NamedTuple
from xml.parsers.expat import ExpatError

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from invasion_core.errors import InputError
from invasion_core.io.tables.cells import STORED_NUMBER
from invasion_core.io.tables.headers import HEAD_ROWS, Hints
from invasion_core.io.tables.ods import Merge, ods_merges
from invasion_core.io.tables.sheets import table_from_rows

logger = logging.getLogger(__name__)

MOST_UNZIPPED_BYTES = 2**31


class _Sheet(NamedTuple):
    name: str
    cells: Any
    merges: list[Merge]


def read_workbook(path: Path, hints: Hints) -> pa.Table:
    sheets = {sheet.name: sheet for sheet in _visible_sheets(path)}
    heads = {name: _sheet_rows(sheet, HEAD_ROWS) for name, sheet in sheets.items()}
    merits = {name: (max(map(hints.found_in, rows), default=-1), len(rows) > 1) for name, rows in heads.items()}
    best = max(merits, key=merits.__getitem__)
    if list(merits.values()).count(merits[best]) > 1:
        logger.warning("%s: several sheets could hold the table; read the first, %r", path, best)
    return table_from_rows(_sheet_rows(sheets[best]), hints, "", True)


def workbook_rows(path: Path, count: int | None) -> dict[str, list[list[str]]]:
    """The first `count` rows of each visible sheet, by its name."""
    return {sheet.name: _sheet_rows(sheet, count) for sheet in _visible_sheets(path)}


def _visible_sheets(path: Path) -> list[_Sheet]:
    is_ods = path.suffix.lower() == ".ods"
    if zipfile.is_zipfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_UNZIPPED_BYTES:
                raise InputError("the workbook unzips to more than the limit of 2 GiB; save the table as CSV")
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            names = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names]
        merges = ods_merges(path) if is_ods else {sheet.name: sheet.merged_cell_ranges for sheet in sheets}
    except (CalamineError, ExpatError, zipfile.BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"the file is truncated, damaged or not a workbook ({error})") from error
    if not sheets:
        raise InputError("the workbook has no visible sheet of cells")
    return [_Sheet(sheet.name, sheet, merges.get(sheet.name) or []) for sheet in sheets]


def _sheet_rows(sheet: _Sheet, count: int | None = None) -> list[list[str]]:
    """A cell merged down a column, as a tumor's name beside its organoids, belongs to each of its rows."""
    rows = [list(map(_cell_text, row)) for row in sheet.cells.to_python(nrows=count)]
    for (top, left), (bottom, right) in sheet.merges if rows else ():
        first, column = top - sheet.cells.start[0], left - sheet.cells.start[1]
        if left == right and first >= 0 and 0 <= column < len(rows[0]):
            for row in rows[first + 1 : first + 1 + bottom - top]:
                row[column] = rows[first][column]
    return rows


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        # Marked, so that a stored 1.234 cannot be taken for a thousand and more.
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value) + STORED_NUMBER
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    return str(value)
