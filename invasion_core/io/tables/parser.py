"""From the bytes of a text file to cells. Arrow's CSV reader is the one parser."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import charset_normalizer
import pyarrow as pa
from pyarrow import csv

from invasion_core.errors import InputError
from invasion_core.io.tables.cells import NO_VALUE, QUOTED

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_LARGEST_BLOCK = 2**30
_INSIDE_QUOTES = rb'(?:[^"]++|"")*+'
_QUOTED_NO_VALUE = re.compile(b'"(' + b"|".join(re.escape(word).encode() for word in NO_VALUE if word) + b')"')


def as_utf8(data: bytes) -> bytes:
    """Text in UTF-8, UTF-16 or Windows-1252, as UTF-8 without a byte-order mark."""
    # The library rates how much a sample looks like prose, which a table does not. With a sample of one letter, the
    # first encoding that fits the whole file wins.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, threshold=100.0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    # Most files need no copy.
    text = data if match is not None and match.encoding == "utf_8" and not match.bom else str(match).encode()
    if match is None or (b"\0" in text and text.count(b"\0") > len(data) // 500 + 2):
        raise InputError("it is not a text file in UTF-8, UTF-16 or Windows-1252, a workbook or Parquet")
    return text


def mark_quoted_words(text: bytes) -> bytes:
    """R writes a missing value as a bare NA, and the label as "NA", as we do. Parsing would lose the difference."""

    def mark(found: re.Match[bytes]) -> bytes:
        # A doubled quote is one inside a cell.
        is_inside = text[found.end() : found.end() + 1] == b'"'
        return found[0] if is_inside else b'"' + found[1] + QUOTED.encode() + b'"'

    return _QUOTED_NO_VALUE.sub(mark, text) if b'"' in text else text


def parse(
    text: bytes,
    separator: str,
    width: int,
    *,
    types: dict[int, pa.DataType] | None = None,
    skip_lines: int = 0,
    multiline: bool = True,
    on_odd_row: Callable[[Any], str] | None = None,
    decimal_mark: str = ".",
    no_number: list[str] | None = None,
    threaded: bool = True,
) -> list[pa.ChunkedArray]:
    """The columns in `types`, or else all as text, of the rows that have `width` cells.

    Any other row raises `ArrowInvalid`, unless `on_odd_row` returns "skip" for it.
    """
    names = [str(index) for index in range(width)]
    types = types or dict.fromkeys(range(width), pa.string())
    # Rows are numbered only on one thread, where a single block lets a row be of any length.
    serial = on_odd_row is not None
    block = min(len(text) + 1, _LARGEST_BLOCK) if serial else min(max(2**21, 2**11 * width), _LARGEST_BLOCK)
    return list(
        csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(
                column_names=names, skip_rows=skip_lines, block_size=block, use_threads=threaded and not serial
            ),
            csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=multiline,
                ignore_empty_lines=not serial,
                invalid_row_handler=on_odd_row,
            ),
            csv.ConvertOptions(
                column_types={names[index]: kind for index, kind in types.items()},
                include_columns=[names[index] for index in types],
                null_values=no_number or [],
                decimal_point=decimal_mark,
                check_utf8=False,
            ),
        ).columns
    )


def split_rows(text: bytes, separator: str) -> list[list[str]]:
    """Every row, whatever its number of cells. Arrow reads one width at a time."""
    if not text.strip():
        return []
    text = _without_padding(text, separator)
    odd: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: Any) -> str:
        odd[row.actual_columns][row.number] = row.text
        return "skip"

    def rows_of(lines: bytes, width: int) -> list[list[str]]:
        columns = [column.to_pylist() for column in parse(lines, separator, width, on_odd_row=set_aside)]
        return [list(cells) for cells in zip(*columns, strict=True)]

    # Any width would do. That of the last line is likely to spare a second pass.
    last_line = re.split(rb"[\r\n]", text.rstrip()[-(2**16) :])[-1]
    usual = rows_of(text, last_line.count(separator.encode()) + 1 if b'"' not in last_line else 1)
    others: dict[int, list[str]] = {}
    for width, lines in list(odd.items()):
        others |= zip(lines, rows_of("\n".join(lines.values()).encode(), width), strict=True)
    remaining = iter(usual)
    return [others.get(number) or next(remaining) for number in range(1, len(usual) + len(others) + 1)]


def _without_padding(text: bytes, separator: str) -> bytes:
    """Arrow sees a quote only at the very start of a cell, and a cell between any two spaces."""
    if separator == " ":
        text = b"\n".join(line.strip() for line in text.splitlines())
    elif b" " not in text:
        return text
    at_start = b"(?<![^" + re.escape(separator).encode() + rb"\r\n])"
    return re.sub(at_start + b'(?: *+("' + _INSIDE_QUOTES + b'")| ++)', rb"\1", text)


def check_quotes(text: bytes, separator: str) -> None:
    """A cell may hold line ends if its quotes pair up. A stray quote would swallow the rows after it."""
    inside_cell = b"[^" + re.escape(separator).encode() + rb"\r\n]"
    cell = b'"(?<!' + inside_cell + b'")(' + _INSIDE_QUOTES + b')("(?!' + inside_cell + b"))?"
    for found in re.finditer(cell, _without_padding(text, separator) if b' "' in text else text):
        content, closed = found.groups()
        if found.end() == len(found.string):
            content = content.rstrip()
        if not closed and (b"\n" in content or b"\r" in content):
            line = len(found.string[: found.start() + 1].splitlines())
            raise InputError(f"its quotes do not pair up, from line {line:,} on")
