"""From a text file to a table: its separator, its header and its rows."""

import math
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.io.tables.cells import NO_NUMBER, decimal_mark, heads_labels, tidy_columns, typed_columns
from invasion_core.io.tables.furniture import without_furniture
from invasion_core.io.tables.headers import HEAD_ROWS, Hints, Row, filled, find_header, is_remark
from invasion_core.io.tables.parser import as_utf8, check_quotes, mark_quoted_words, parse, split_rows
from invasion_core.values.arrays import from_strings

MOST_TEXT_BYTES = 2**33
# What a cell takes in Arrow and as a Python string, and the address space of libraries and threads.
_ARROW_CELL_BYTES, _PYTHON_CELL_BYTES, _MAPPED_BYTES = 20, 100, 2**31
_COPIES_WHILE_DECODING = 4
_SAMPLE_BYTES, _LARGE_BYTES = 2**21, 2**17
_FEWEST_SAMPLE_LINES = 4
_WIDE, _LABEL_COLUMNS = 500, 50
_MOST_LABELS = 50
_SEPARATORS = "\t;,| "
_COUNT = re.compile(r"0|-?[1-9]\d{0,8}")
_LINE_END = re.compile(rb"\r\n?|\n")


def read_delimited(path: Path, hints: Hints) -> pa.Table:
    return table_from_text(_read_text(path), path, hints)


def table_from_text(text: bytes, path: Path, hints: Hints) -> pa.Table:
    sample = first_lines(text)
    separator, head = find_separator(sample, path, hints)
    if len(text) >= _LARGE_BYTES:
        with suppress(pa.ArrowInvalid):
            return _read_regular(text, head, len(text) / len(sample), separator, hints)
    rows = head
    if len(sample) < len(text):
        _require_memory(6 * len(text) + _PYTHON_CELL_BYTES * (text.count(separator.encode()) + 2 * _n_lines(text)))
        rows = split_rows(text, separator)
    if b'"' in text:
        check_quotes(text, separator)
    return table_from_rows(rows, hints, separator, text.endswith((b"\n", b"\r")))


def delimited_rows(path: Path, hints: Hints, *, whole: bool) -> tuple[list[list[str]], str]:
    """The cells of all rows or just the first, with no header sought, and their separator."""
    text = _read_text(path)
    separator, head = find_separator(first_lines(text), path, hints)
    if whole and b'"' in text:
        check_quotes(text, separator)
    return split_rows(text, separator) if whole else head, separator


def _read_text(path: Path) -> bytes:
    blocks, size = [], 0
    with pa.input_stream(path) as stream:
        while block := stream.read(2**20):
            size += len(block)
            if size > MOST_TEXT_BYTES:
                raise InputError("it holds more than the limit of 8 GiB of text; save it as Parquet, or split it")
            _require_memory(size * _COPIES_WHILE_DECODING)
            blocks.append(block)
    data = b"".join(blocks)
    blocks.clear()
    return mark_quoted_words(as_utf8(data))


def first_lines(text: bytes) -> bytes:
    for count, end in enumerate(_LINE_END.finditer(text), 1):
        if count == HEAD_ROWS or (count >= _FEWEST_SAMPLE_LINES and end.end() > _SAMPLE_BYTES):
            return text[: end.end()]
    return text


def _n_lines(text: bytes) -> int:
    ends = max(text.count(b"\n"), text.count(b"\r") if b"\r" in text else 0)
    return ends if text.endswith((b"\n", b"\r")) else ends + 1


def find_separator(sample: bytes, path: Path, hints: Hints) -> tuple[str, list[list[str]]]:
    """The separator, and the sample's rows."""
    splits = {each: split_rows(sample, each) for each in _SEPARATORS if each.encode() in sample}
    merits = {"\t": (0, 0.0)} | {each: _separator_merit(rows, each, hints) for each, rows in splits.items()}
    if "\t" not in splits:
        # Without its separator, each line is one cell.
        merits["\t"] = max((hints.found_in([line]) for line in sample.decode().splitlines()[:50]), default=0), 0.0
    best = max(merits, key=merits.__getitem__)
    named_tsv = ".tsv" in (suffix.lower() for suffix in path.suffixes[-2:])
    if named_tsv and best != "\t" and "\t" not in splits and _is_one_column(splits[best], hints):
        best = "\t"
    return best, splits.get(best) or split_rows(sample, best)


def _separator_merit(rows: Sequence[Row], separator: str, hints: Hints) -> tuple[int, float]:
    """The right separator reveals the expected names, and gives most rows the same number of cells."""
    rows = [row for row in rows if any(map(str.strip, row))]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    regular = max(widths.values(), default=0) / max(len(rows), 1)
    found = max((hints.found_in(row) for row in rows[:50]), default=0)
    if separator == " ":
        if rows and len(rows[-1]) > 1 and all(cell.endswith((",", ";")) for cell in rows[-1][:-1]):
            # These spaces only follow the real separator.
            return 0, -1.0
        # Spaces occur within names too, so they must do much better than any other separator.
        return max(found - 1, 0), regular * 0.5 - 0.4
    return found, regular * (0.95 if separator in ",|" else 1.0)


def _is_one_column(rows: Sequence[Row], hints: Hints) -> bool:
    """Whether a lone first cell is the heading of the lines below, and not a title above a header."""
    if len(rows) < 2 or len(rows[0]) > 1 or is_remark(rows[0]) or not filled(rows[1]):
        return False
    return not any(map(hints.found_in, rows[1:50]))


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
    return _typed_table([names[index] for index in chosen], cells, hints, separator)


def _read_regular(text: bytes, head: Sequence[Row], scale: float, separator: str, hints: Hints) -> pa.Table:
    """A large file whose rows all have the header's width, in parallel. It is `scale` times as long as `head`."""
    start, names = find_header(head, hints, separator)
    chosen = hints.select(names)
    _require_memory(2 * len(text) + _ARROW_CELL_BYTES * len(chosen) * len(head) * scale)
    columns = list(zip(names, *(row for row in head[start:] if len(row) == len(names)), strict=True))
    samples = {index: columns[index][1:] for index in chosen if not hints.keeps_text(names[index])}
    marks = {index: decimal_mark(cells) for index, cells in samples.items()}
    mark = file_mark(set(marks.values()), separator)
    # Parsing straight to numbers saves most of the time and memory, but loses spellings such as 1.10 and 007.
    # That is safe in the body of a matrix, and for fractions that are too varied to be labels.
    body = set(list(samples)[_LABEL_COLUMNS:]) if len(chosen) > _WIDE else set()
    counts = {index for index in body if all(map(_COUNT.fullmatch, samples[index]))}
    fractions = {index for index in marks if marks[index] == mark}
    fractions = {index for index in fractions if index in body or _is_measured(names[index], samples[index], mark)}
    skipped = lines_in(head[:start])

    def skip_blank(row: Any) -> str:
        return "skip" if not row.text.strip(f" \t{separator}") or is_remark([row.text]) else "error"

    types = {index: pa.float64() if index in fractions or index in counts else pa.string() for index in chosen}
    try:
        # Expecting line ends in cells costs a pass on one core. Without that, one that cuts a block is an error.
        cells = parse(
            text,
            separator,
            len(names),
            types=types,
            skip_lines=skipped,
            multiline=False,
            decimal_mark=mark,
            no_number=NO_NUMBER,
        )
        may_hide_rows = b'"' in text and skipped + len(cells[0]) < _n_lines(text)
    except pa.ArrowInvalid:
        types, fractions = dict.fromkeys(chosen, pa.string()), set()
        cells = parse(text, separator, len(names), types=types, skip_lines=skipped, on_odd_row=skip_blank)
        may_hide_rows = b'"' in text
    if may_hide_rows:
        check_quotes(text, separator)
    for place, index in enumerate(chosen):
        if index in counts and cells[place].type == pa.float64():
            with suppress(pa.ArrowInvalid):
                cells[place] = cells[place].cast(pa.int64())
    return _typed_table([names[index] for index in chosen], cells, hints, separator, mark if fractions else "")


def file_mark(shown: set[str], separator: str) -> str:
    """The decimal mark, given those that columns show."""
    return "," if "." not in shown and ("," in shown or separator == ";") else "."


def lines_in(rows: Sequence[Row]) -> int:
    return len(rows) + sum(len(_LINE_END.findall(cell.encode())) for row in rows for cell in row)


def _typed_table(
    names: Sequence[str], cells: Sequence[pa.ChunkedArray], hints: Hints, separator: str, mark: str = ""
) -> pa.Table:
    """Unnamed empty columns are left out."""
    cells = without_furniture(tidy_columns(cells))
    kept = [index for index, column in enumerate(cells) if names[index] or column.null_count < len(column)]
    names = [names[index] or f"column_{index + 1}" for index in kept]
    columns = typed_columns(names, [cells[index] for index in kept], hints.text, separator, mark)
    return pa.Table.from_arrays(columns, names=names)


def _is_measured(name: str, cells: Sequence[str], mark: str) -> bool:
    """Whether a column's first cells are many different numbers, each in one spelling."""
    spellings = set(cells).difference(NO_NUMBER)
    if heads_labels(name) or len(spellings) < min(_MOST_LABELS, len(cells) / 2):
        return False
    try:
        return len({float(cell.replace(mark, ".")) for cell in spellings}) == len(spellings)
    except ValueError:
        return False


def _require_memory(n_bytes: float) -> None:
    if n_bytes > (room := _memory_bytes()):
        raise InputError(
            f"it holds too much text to read in this much memory, {room / 1e6:,.0f} MB; save it as Parquet, or split it"
        )


def _memory_bytes() -> float:
    """The machine's, or what `ulimit -v` leaves. Arrow aborts the process when it runs out, so it must be foreseen."""
    if sys.platform == "win32":
        return math.inf
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    room = math.inf if cap == resource.RLIM_INFINITY else max(cap - _MAPPED_BYTES, cap / 16)
    return min(room, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
