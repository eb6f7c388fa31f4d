"""Finding the table in a text file or workbook, among titles, notes and blank rows."""

import csv
import io
import logging
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, time
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import pyarrow as pa
from pyarrow import csv as arrow_csv

from invasion_core.columns import fold_name
from invasion_core.errors import InputError
from invasion_core.io.cells import MISSING, NUMBER_LIKE, STORED_NUMBER, typed_table, unguard

logger = logging.getLogger(__name__)

MOST_UNZIPPED_BYTES = 2**31
_SAMPLE_BYTES, _SAMPLE_ROWS = 2**21, 200
_SEPARATORS = "\t;,| "
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PLAIN_FRACTION = re.compile(r"-?(0\.\d+|[1-9]\d*\.(\d{1,2}|\d{4,}))([eE][-+]?\d+)?")

Row = Sequence[str]


class Hints(NamedTuple):
    """Folded column names, as `read_table` describes them."""

    expected: set[str]
    text: set[str]
    only: bool

    def found_in(self, row: Row) -> int:
        return len(self.expected.intersection(map(fold_name, row)))

    def select(self, names: Row) -> list[int]:
        partial = self.only and self.expected and self.found_in(names) == len(self.expected)
        return [index for index, name in enumerate(names) if not partial or fold_name(name) in self.expected]


def decode(data: bytes) -> tuple[str, str]:
    """Text, and the name of its encoding."""
    match = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None or str(match).count("\0") > len(data) // 500 + 2:
        raise InputError("it is not a text file in UTF-8, UTF-16 or Windows-1252, a workbook or Parquet")
    return str(match), match.encoding


def read_delimited(path: Path, hints: Hints) -> pa.Table:
    with pa.input_stream(path) as stream:
        head = stream.read(_SAMPLE_BYTES)
    whole = len(head) < _SAMPLE_BYTES
    # Cut at a line end, so that no character is cut in two. In UTF-16 that leaves an even length.
    cut = (head.rfind(b"\n") + 1 or len(head)) + head.endswith(b"\0") * (head.rfind(b"\n\0") > 0)
    sample, encoding = decode(head if whole else head[: cut - cut % 2 * (b"\0" in head[:4])])
    separator = max(_SEPARATORS, key=lambda candidate: _separator_merit(sample, candidate, hints))
    try:
        if whole:
            return _from_rows(_split(sample, separator), hints, separator, sample.endswith(("\n", "\r")))
        with suppress(pa.ArrowInvalid):
            return _read_regular(path, sample, encoding, separator, hints)
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as stream:
            content = stream.read().removeprefix("\ufeff")
        return _from_rows(_split(content, separator), hints, separator, content.endswith(("\n", "\r")))
    except UnicodeDecodeError as error:
        raise InputError(f"it starts as {encoding} text and then is not; save it as UTF-8") from error
    except csv.Error as error:
        raise InputError(f"its quotes do not pair up ({error})") from error


def read_workbook(path: Path, hints: Hints) -> pa.Table:
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_UNZIPPED_BYTES:
                raise InputError("the workbook unzips to more than the limit of 2 GiB; save the table as CSV")
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
            heads = [
                (sheet, [list(map(_cell_text, row)) for row in sheet.to_python(nrows=_SAMPLE_ROWS)]) for sheet in sheets
            ]
            merits = [(max(map(hints.found_in, rows), default=-1), len(rows) > 1) for _, rows in heads]
            sheet = sheets[merits.index(max(merits))]
            if merits.count(max(merits)) > 1:
                logger.warning("%s: several sheets could hold the table; read the first, %r", path, sheet.name)
            rows = [list(map(_cell_text, row)) for row in sheet.to_python()]
    except CalamineError as error:
        raise InputError(f"the file is truncated, damaged or not a workbook ({error})") from error
    return _from_rows(rows, hints, "", True)


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        # Marked, so that a stored 1.234 cannot be taken for a thousand and more.
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value) + STORED_NUMBER
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    return str(value)


def _split(text: str, separator: str) -> Iterable[Row]:
    lines = io.StringIO(text, newline="")
    tidied = (line.strip() + "\n" for line in lines) if separator == " " else lines
    return csv.reader(tidied, delimiter=separator, skipinitialspace=True)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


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


def _find_header(rows: Sequence[Row], hints: Hints) -> tuple[int, list[str]]:
    """The number of rows before the data, and the column names. Rows of bare numbers have no header."""
    counts = [_filled(row) for row in rows]
    if not any(counts):
        raise InputError("the file is empty")
    usual = Counter(filter(None, counts[len(counts) // 2 :] + counts[-1:])).most_common(1) or [(max(counts), 1)]
    wide = [index for index, count in enumerate(counts) if count and count >= min(usual[0][0] * 0.7, usual[0][0] - 0.5)]
    data_width = Counter(len(rows[index]) for index in wide).most_common(1)[0][0]
    wide = [index for index in wide if len(rows[index]) >= data_width - 1 and not _is_remark(rows[index])] or wide
    first = wide[0]
    # A title or a row of group names is less full than the header just below it.
    while first + 1 < len(rows) and counts[first + 1] > counts[first] and not _has_numbers(rows[first + 1]):
        first += 1
    first = max(
        range(min(len(rows), 50)), key=lambda index: (hints.found_in(rows[index]), index == first, counts[index])
    )
    names = [unguard(cell.removesuffix(STORED_NUMBER).strip()) for cell in rows[first]]
    if all(NUMBER_LIKE.fullmatch(name) for name in names if name) and names[0]:
        return first, [""] * len(names)
    body = [row for row in rows[first + 1 :] if _filled(row)]
    if body and all(len(row) == len(names) + 1 for row in body) and any(row[-1].strip() for row in body):
        # R's write.table gives the row names no heading. They are distinct, and not plain measurements.
        labels = [row[0] for row in body]
        if len(set(labels)) == len(labels) and not all(row[-1].strip().isdigit() for row in body):
            names.insert(0, "")
    return first + 1, names


def _has_numbers(row: Row) -> bool:
    return any(NUMBER_LIKE.fullmatch(cell.strip()) for cell in row)


def _is_remark(row: Row) -> bool:
    return row[0].startswith(("```", "sep=", "# "))


def _from_rows(lines: Iterable[Row], hints: Hints, separator: str, complete: bool) -> pa.Table:
    rows = list(lines)
    start, names = _find_header(rows[:_SAMPLE_ROWS], hints)
    body = []
    for number, row in enumerate(rows[start:], start + 1):
        if len(row) != len(names):
            if not _filled(row) or _is_remark(row):
                continue
            if _filled(row[len(names) :]):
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
    cells = [pa.chunked_array([pa.array(columns[index][1:], pa.string())]) for index in chosen]
    return typed_table([names[index] for index in chosen], cells, hints.text, separator)


def _read_regular(path: Path, sample: str, encoding: str, separator: str, hints: Hints) -> pa.Table:
    """Arrow's parallel reader, for large files whose rows all have the header's width."""
    reader: Any = _split(sample, separator)
    numbered = [(row, reader.line_num) for row in islice(reader, _SAMPLE_ROWS)]
    rows = [row for row, _ in numbered]
    start, names = _find_header(rows, hints)
    body = [row for row in rows[start:] if len(row) == len(names)]
    keys, chosen = [str(index) for index in range(len(names))], hints.select(names)
    # Parsing straight to floats saves most of the time and memory. If a later cell disagrees, start again.
    fractions = {
        keys[index]: pa.float64()
        for index in chosen
        if fold_name(names[index]) not in hints.text and any(_PLAIN_FRACTION.fullmatch(row[index]) for row in body)
    }

    def read(types: dict[str, pa.DataType]) -> pa.Table:
        return arrow_csv.read_csv(
            pa.input_stream(path),
            arrow_csv.ReadOptions(
                column_names=keys,
                skip_rows=numbered[start - 1][1] if start else 0,
                encoding=encoding.replace("utf_8", "utf8"),
                block_size=max(2**21, 2**11 * len(keys)),
            ),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values='"' in sample),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()) | types,
                include_columns=[keys[index] for index in chosen],
                null_values=list(MISSING),
            ),
        )

    try:
        table = read(fractions)
    except pa.ArrowInvalid:
        table = read({})
    return typed_table([names[index] for index in chosen], table.columns, hints.text, separator)
