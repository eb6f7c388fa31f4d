"""From a text file to rows of cells, and from those to a table."""

import codecs
import csv
import io
import math
import os
import re
import sys
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from invasion_core.errors import InputError
from invasion_core.io.tables.cells import NO_NUMBER, decimal_mark, typed_table
from invasion_core.io.tables.headers import HEAD_ROWS, Hints, Row, filled, find_header, is_remark
from invasion_core.values.arrays import from_strings

MOST_TEXT_BYTES = 2**33
# What a cell takes in Arrow's reader and in Python's, and the address space of libraries and threads.
_ARROW_CELL_BYTES, _PYTHON_CELL_BYTES, _MAPPED_BYTES = 20, 100, 2**31
_SAMPLE_BYTES, _BYTES_FOR_ARROW = 2**21, 2**17
_FEWEST_SAMPLE_LINES, _MOST_SAMPLE_BYTES = 4, 2**26
_WIDE, _LABEL_COLUMNS = 500, 50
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
        if whole and len(sample) < _BYTES_FOR_ARROW:
            return _from_text(sample, separator, hints)
        with suppress(pa.ArrowInvalid):
            return _read_regular(path, sample, encoding, separator, hints)
        _survey(path, 6 + _PYTHON_CELL_BYTES * (sample.count(separator) + 2 * _n_lines(sample)) / len(sample))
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


def _n_lines(text: str) -> int:
    return max(text.count("\n"), text.count("\r"))


def _split(text: str | Iterable[str], separator: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="") if isinstance(text, str) else text
    tidied = (line.strip() + "\n" for line in lines) if separator == " " else lines
    return csv.reader(tidied, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator_merit(sample: str, separator: str, hints: Hints) -> tuple[int, float]:
    """The right separator reveals the expected names, and gives most rows the same number of cells."""
    try:
        rows = [row for row in islice(_split(sample, separator), HEAD_ROWS) if any(map(str.strip, row))]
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
    return table_from_rows(rows, hints, separator, text.endswith(("\n", "\r")))


def table_from_rows(rows: Sequence[Row], hints: Hints, separator: str, complete: bool) -> pa.Table:
    start, names = find_header(rows[:HEAD_ROWS], hints, separator)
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
    return typed_table([names[index] for index in chosen], cells, hints.keeps_text, separator)


def _read_regular(path: Path, sample: str, encoding: str, separator: str, hints: Hints) -> pa.Table:
    """Arrow's parallel reader, for large files whose rows all have the header's width."""
    reader = _split(sample, separator)
    numbered = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    rows = [row for row, _ in numbered]
    start, names = find_header(rows, hints, separator)
    columns = list(zip(names, *(row for row in rows[start:] if len(row) == len(names)), strict=True))
    chosen = hints.select(names)
    # Parsing straight to floats saves most of the time and memory. If a later cell disagrees, start again.
    samples = {index: columns[index][1:] for index in chosen if not hints.keeps_text(names[index])}
    marks = {index: decimal_mark(cells) for index, cells in samples.items()}
    mark = "," if "." not in marks.values() and ("," in marks.values() or separator == ";") else "."
    fractions = {index for index in marks if marks[index] == mark}
    # So it does for counts, but an id such as 007 further down would be lost. Only the body of a matrix is worth that.
    body = list(samples)[_LABEL_COLUMNS:] if len(chosen) > _WIDE else []
    counts = {index for index in body if all(map(_COUNT.fullmatch, samples[index]))}
    cells_per_byte = len(chosen) * _n_lines(sample) / len(sample)
    quoted, n_lines = _survey(path, 1 + len(chosen) / len(names) + _ARROW_CELL_BYTES * cells_per_byte)
    skipped = numbered[start - 1][1] if start else 0

    def skip_blank(row: Any) -> str:
        return "skip" if not row.text.strip(f" \t{separator}") or is_remark([row.text]) else "error"

    def read(floats: set[int], careful: bool) -> list[pa.ChunkedArray]:
        keys = [str(index) for index in range(len(names))]
        return arrow_csv.read_csv(
            pa.input_stream(path),
            arrow_csv.ReadOptions(
                column_names=keys,
                skip_rows=skipped,
                encoding=encoding.replace("utf_8", "utf8"),
                block_size=min(max(2**21, 2**11 * len(keys)), 2**28),
            ),
            # Expecting line ends in cells costs a pass on one core. Without that, one that cuts a block is an error.
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted and careful,
                invalid_row_handler=skip_blank if careful else None,
            ),
            arrow_csv.ConvertOptions(
                column_types={keys[index]: pa.float64() if index in floats else pa.string() for index in chosen},
                include_columns=[keys[index] for index in chosen],
                null_values=NO_NUMBER,
                decimal_point=mark,
            ),
        ).columns

    try:
        cells = read(fractions | counts, careful=False)
    except pa.ArrowInvalid:
        cells, fractions = read(set(), careful=True), set()
    if quoted and skipped + len(cells[0]) < n_lines:
        # Arrow lets a stray quote swallow the rows after it. The strict reader raises.
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as stream:
            deque(_split(islice(stream, skipped, None), separator, strict=True), 0)
    for place in (place for place, index in enumerate(chosen) if index in counts and cells[place].type == pa.float64()):
        with suppress(pa.ArrowInvalid):
            cells[place] = cells[place].cast(pa.int64())
    return typed_table(
        [names[index] for index in chosen], cells, hints.keeps_text, separator, mark if fractions else ""
    )


def _survey(path: Path, memory_per_byte: float) -> tuple[bool, int]:
    """Whether a file holds a quote, and at least its number of lines. Stops at once if it is too large to read."""
    quoted, feeds, returns, open_ended, size = False, 0, 0, False, 0
    most = min(_memory_bytes() / memory_per_byte, MOST_TEXT_BYTES)
    with pa.input_stream(path) as stream:
        while block := stream.read(2**18):
            if (size := size + len(block)) > most:
                raise InputError(
                    f"it holds more than {most / 1e6:,.0f} MB of text, which is the limit for such a table in this "
                    "much memory; save it as Parquet, or split it"
                )
            codes = np.frombuffer(block, np.uint8)
            quoted, open_ended = quoted or b'"' in block, block[-1] not in b"\r\n"
            feeds += int(np.count_nonzero(codes == ord("\n")))
            returns += int(np.count_nonzero(codes == ord("\r"))) if b"\r" in block else 0
    return quoted, max(feeds, returns) + open_ended


def _memory_bytes() -> float:
    """The machine's, or what `ulimit -v` leaves. Arrow aborts the process when it runs out, so it must be foreseen."""
    if sys.platform == "win32":
        return math.inf
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    room = math.inf if cap == resource.RLIM_INFINITY else max(cap - _MAPPED_BYTES, cap / 16)
    return min(room, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
