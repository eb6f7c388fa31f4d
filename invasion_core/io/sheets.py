"""From a text file or a workbook to rows of cells, and from those to a table."""

import codecs
import csv
import io
import logging
import re
import zipfile
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, time
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from invasion_core.arrays import from_strings
from invasion_core.columns import fold_name
from invasion_core.errors import InputError
from invasion_core.io.cells import NO_NUMBER, STORED_NUMBER, decimal_mark, typed_table
from invasion_core.io.headers import Hints, Row, filled, find_header, is_remark

__all__ = ["Hints", "decode", "read_delimited", "read_workbook"]

logger = logging.getLogger(__name__)

MOST_UNZIPPED_BYTES, MOST_TEXT_BYTES = 2**31, 2**33
_SAMPLE_BYTES, _SAMPLE_ROWS = 2**21, 200
_FEWEST_SAMPLE_LINES, _MOST_SAMPLE_BYTES = 4, 2**26
_WIDE = 500
_SEPARATORS = "\t;,| "
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_COUNT = re.compile(r"0|-?[1-9]\d{0,8}")

# The default is too small for an outline written as text in one cell.
csv.field_size_limit(max(csv.field_size_limit(), _MOST_SAMPLE_BYTES))


def decode(data: bytes) -> tuple[str, str]:
    """Text, and the name of its encoding."""
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    # Its ranking is made for prose. Valid UTF-8 is no accident, however odd a table looks in it.
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if match is None or str(match).count("\0") > len(data) // 500 + 2:
        raise InputError("it is not a text file in UTF-8, UTF-16 or Windows-1252, a workbook or Parquet")
    return str(match), match.encoding


def read_delimited(path: Path, hints: Hints) -> pa.Table:
    sample, encoding, whole = _sample(path)
    present = [candidate for candidate in _SEPARATORS if candidate == "\t" or candidate in sample]
    separator = max(present, key=lambda candidate: _separator_merit(sample, candidate, hints))
    try:
        if whole:
            return _from_text(sample, separator, hints)
        with suppress(pa.ArrowInvalid):
            return _read_regular(path, sample, encoding, separator, hints)
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as stream:
            return _from_text(stream.read().removeprefix("\ufeff"), separator, hints)
    except UnicodeError as error:
        raise InputError(f"it starts as {encoding} text and then is not; save it as UTF-8") from error
    except csv.Error as error:
        raise InputError(f"its quotes do not pair up ({error})") from error


def _sample(path: Path) -> tuple[str, str, bool]:
    """The first lines of a file, their encoding, and whether they are all of it."""
    with pa.input_stream(path) as stream:
        head = stream.read(_SAMPLE_BYTES)
        while max(head.count(b"\n"), head.count(b"\r")) < _FEWEST_SAMPLE_LINES and len(head) < _MOST_SAMPLE_BYTES:
            if not (more := stream.read(_SAMPLE_BYTES)):
                break
            head += more
        whole = not stream.read(1)
    if not whole:
        # Cut at a line end, so that no character is cut in two. In UTF-16 that leaves an even length.
        cut = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1 or len(head)
        head = head[: cut + cut % 2 * head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))]
    return *decode(head), whole


def read_workbook(path: Path, hints: Hints) -> pa.Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_UNZIPPED_BYTES:
                raise InputError("the workbook unzips to more than the limit of 2 GiB; save the table as CSV")
    merges = path.suffix.lower() != ".ods"
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            names = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in names]
    except CalamineError as error:
        raise InputError(f"the file is truncated, damaged or not a workbook ({error})") from error
    if not sheets:
        raise InputError("the workbook has no visible sheet of cells")
    heads = [_sheet_rows(sheet, merges, _SAMPLE_ROWS) for sheet in sheets]
    merits = [(max(map(hints.found_in, rows), default=-1), len(rows) > 1) for rows in heads]
    sheet = sheets[merits.index(max(merits))]
    if merits.count(max(merits)) > 1:
        logger.warning("%s: several sheets could hold the table; read the first, %r", path, sheet.name)
    return _from_rows(_sheet_rows(sheet, merges), hints, "", True)


def _sheet_rows(sheet: Any, merges: bool, count: int | None = None) -> list[list[str]]:
    """A cell merged down a column, as a tumor's name beside its organoids, belongs to each of its rows."""
    rows = [list(map(_cell_text, row)) for row in sheet.to_python(nrows=count)]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges and rows else ():
        first, column = top - sheet.start[0], left - sheet.start[1]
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


def _split(text: str | Iterable[str], separator: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="") if isinstance(text, str) else text
    tidied = (line.strip() + "\n" for line in lines) if separator == " " else lines
    return csv.reader(tidied, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator_merit(sample: str, separator: str, hints: Hints) -> tuple[int, float]:
    """The right separator reveals the expected names, and gives most rows the same number of cells."""
    try:
        rows = [row for row in islice(_split(sample, separator), _SAMPLE_ROWS) if any(map(str.strip, row))]
    except csv.Error:
        return -1, 0.0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    regular = max(widths.values(), default=0) / max(len(rows), 1)
    found = max((hints.found_in(row) for row in rows[:50]), default=0)
    if separator == " ":
        # Spaces occur within names too, so they must do much better than any other separator.
        return found - 1 if found else 0, regular * 0.5 - 0.4
    return found, regular * (0.95 if separator in ",|" else 1.0)


def _from_text(text: str, separator: str, hints: Hints) -> pa.Table:
    reader = _split(text, separator)
    rows = list(reader)
    if reader.line_num > len(rows):
        # A cell holds line ends. That is right if its quotes pair up, and otherwise it has swallowed rows.
        rows = list(_split(text, separator, strict=True))
    return _from_rows(rows, hints, separator, text.endswith(("\n", "\r")))


def _from_rows(rows: Sequence[Row], hints: Hints, separator: str, complete: bool) -> pa.Table:
    start, names = find_header(rows[:_SAMPLE_ROWS], hints, separator)
    body = []
    for number, row in enumerate(rows[start:], start + 1):
        if len(row) != len(names):
            if not filled(row) or is_remark(row):
                continue
            if filled(row[len(names) :]):
                raise InputError(
                    f"row {number:,} has {len(row)} cells and the header {len(names)}. "
                    f"A value that holds {separator!r} must be in quotes"
                )
            if number == len(rows) and len(row) < len(names) and not complete:
                raise InputError(
                    f"row {number:,} stops after {len(row)} of {len(names)} cells; the file looks truncated"
                )
        body.append(row)
    columns = list(zip_longest(names, *body, fillvalue=""))
    chosen = hints.select(names)
    cells = [pa.chunked_array([from_strings(columns[index][1:])]) for index in chosen]
    return typed_table([names[index] for index in chosen], cells, hints.text, separator)


def _read_regular(path: Path, sample: str, encoding: str, separator: str, hints: Hints) -> pa.Table:
    """Arrow's parallel reader, for large files whose rows all have the header's width."""
    reader = _split(sample, separator)
    numbered = [(row, reader.line_num) for row in islice(reader, _SAMPLE_ROWS)]
    rows = [row for row, _ in numbered]
    start, names = find_header(rows, hints, separator)
    columns = list(zip(names, *(row for row in rows[start:] if len(row) == len(names)), strict=True))
    chosen = hints.select(names)
    # Parsing straight to floats saves most of the time and memory. If a later cell disagrees, start again.
    samples = {index: columns[index][1:] for index in chosen if fold_name(names[index]) not in hints.text}
    marks = {index: decimal_mark(cells) for index, cells in samples.items()}
    mark = "," if "." not in marks.values() and ("," in marks.values() or separator == ";") else "."
    fractions = {index for index in marks if marks[index] == mark}
    # So it does for counts, but an id such as 007 further down would be lost. Only a matrix is worth that.
    counts = {index for index, cells in samples.items() if len(chosen) > _WIDE and all(map(_is_count, cells))}
    quoted, n_lines = _survey(path)
    skipped = numbered[start - 1][1] if start else 0

    def skip_blank(row: Any) -> str:
        return "skip" if not row.text.strip(f" \t{separator}") or is_remark([row.text]) else "error"

    def read(floats: set[int], handler: Any) -> list[pa.ChunkedArray]:
        keys = [str(index) for index in range(len(names))]
        return arrow_csv.read_csv(
            pa.input_stream(path),
            arrow_csv.ReadOptions(
                column_names=keys,
                skip_rows=skipped,
                encoding=encoding.replace("utf_8", "utf8"),
                block_size=min(max(2**21, 2**12 * len(keys)), 2**28),
            ),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, invalid_row_handler=handler),
            arrow_csv.ConvertOptions(
                column_types={keys[index]: pa.float64() if index in floats else pa.string() for index in chosen},
                include_columns=[keys[index] for index in chosen],
                null_values=NO_NUMBER,
                decimal_point=mark,
            ),
        ).columns

    try:
        cells = read(fractions | counts, None)
    except pa.ArrowInvalid:
        cells, fractions = read(set(), skip_blank), set()
    if quoted and skipped + len(cells[0]) < n_lines:
        # Arrow lets a stray quote swallow the rows after it. The strict reader raises.
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as stream:
            deque(_split(islice(stream, skipped, None), separator, strict=True), 0)
    for place in (place for place, index in enumerate(chosen) if index in counts and cells[place].type == pa.float64()):
        with suppress(pa.ArrowInvalid):
            cells[place] = cells[place].cast(pa.int64())
    return typed_table([names[index] for index in chosen], cells, hints.text, separator, mark if fractions else "")


def _survey(path: Path) -> tuple[bool, int]:
    """Whether a file holds a quote, and at least its number of lines."""
    quoted, feeds, returns, open_ended, size = False, 0, 0, False, 0
    with pa.input_stream(path) as stream:
        while block := stream.read(2**18):
            if (size := size + len(block)) > MOST_TEXT_BYTES:
                raise InputError("it holds more than 8 GiB of text, which is the limit; save the table as Parquet")
            codes = np.frombuffer(block, np.uint8)
            quoted, open_ended = quoted or b'"' in block, block[-1] not in b"\r\n"
            feeds += int(np.count_nonzero(codes == ord("\n")))
            returns += int(np.count_nonzero(codes == ord("\r")))
    return quoted, max(feeds, returns) + open_ended


def _is_count(cell: str) -> bool:
    return bool(_COUNT.fullmatch(cell))
