"""Delimited text that is too large to hold, in blocks of whole lines, by the rules of `sheets.py`.

Only regular text is read so: UTF-8 or Windows-1252, with a cell in every row for each heading. For anything else these
raise `ArrowInvalid`, and the file is one for `read_table`.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from invasion_core.io.tables.cells import (
    ABSENT_NUMBER,
    NO_NUMBER,
    NO_VALUE,
    decimal_mark,
    number_readings,
    typed_columns,
)
from invasion_core.io.tables.headers import HEAD_ROWS, Hints, find_header
from invasion_core.io.tables.parser import as_utf8, check_quotes, mark_quoted_words, parse
from invasion_core.io.tables.sheets import file_mark, find_separator, first_lines, lines_in, table_from_text
from invasion_core.tables.columns import fold_name
from invasion_core.values.arrays import from_strings

_LONGEST_LINE = 2**20
_WORDS_FOR_NO_VALUE = from_strings([word for word in NO_VALUE if word])


def line_blocks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    while block := stream.read(size):
        ending = stream.readline(_LONGEST_LINE)
        if len(ending) == _LONGEST_LINE:
            raise pa.ArrowInvalid("a line is too long")
        yield block + ending


def _line_ends(text: bytes) -> np.ndarray:
    # Unlike the methods of bytes, this lets other threads run.
    return np.frombuffer(text, np.uint8) == ord("\n")


class RegularText:
    """The layout of a file, from its first block. That of `n_rows` rows is kept for a sample."""

    def __init__(self, block: bytes, n_rows: int, path: Path, hints: Hints) -> None:
        if b"\0" in block:
            raise pa.ArrowInvalid("it is in UTF-16")
        ends = np.flatnonzero(_line_ends(block))[: n_rows + HEAD_ROWS]
        self.head = block[: ends[-1] + 1] if len(ends) else block
        self._text, self._path, self._hints = mark_quoted_words(as_utf8(self.head)), path, hints
        self._separator, rows = find_separator(first_lines(self._text), path, hints)
        start, names = find_header(rows, hints, self._separator)
        self.names = [name or f"column_{index + 1}" for index, name in enumerate(names)]
        self._header_lines = lines_in(rows[:start])
        marks = {
            decimal_mark(cells) for cells in zip(*(row for row in rows[start:] if len(row) == len(names)), strict=True)
        }
        self._mark = file_mark(marks, self._separator)
        self._shown_mark = self._mark if self._mark in marks else ""

    def sample(self) -> pa.Table:
        return table_from_text(self._text, self._path, self._hints)

    def cells(self, block: bytes, is_first: bool, numbers: Sequence[str], labels: Sequence[str]) -> pa.Table:
        """Some columns as floats, and others as text. See `needs_marks` for those."""
        text = block if block.isascii() else as_utf8(block)
        types = dict.fromkeys(numbers, pa.float64()) | dict.fromkeys(labels, pa.string())
        skipped = self._header_lines if is_first else 0
        columns = parse(
            text,
            self._separator,
            len(self.names),
            types={self.names.index(name): kind for name, kind in types.items()},
            skip_lines=skipped,
            multiline=False,
            decimal_mark=self._mark,
            no_number=NO_NUMBER,
            threaded=False,
        )
        if b'"' in text and skipped + len(columns[0]) < np.count_nonzero(_line_ends(text)):
            check_quotes(text, self._separator)
        return pa.Table.from_arrays(columns, names=list(types))

    def is_cut_short(self, block: bytes) -> bool:
        """Whether the last block of a file ends within a row."""
        last_line = block[block.rfind(b"\n") + 1 :]
        return bool(last_line.strip()) and last_line.count(self._separator.encode()) < len(self.names) - 1

    def typed(self, name: str, cells: pa.ChunkedArray, kind: pa.DataType | None) -> pa.ChunkedArray:
        """Some tidy cells of a column whose `kind` is settled, or else all the different ones that the file has."""
        text = {fold_name(name)} if kind == pa.string() else set()
        return typed_columns([name], [cells], text, self._separator, self._shown_mark)[0]


def plain_type(cells: pa.ChunkedArray) -> pa.DataType | None:
    """String for tidy cells that make text of their column whatever else it holds, and int64 for plain integers."""
    if readings := number_readings(cells):
        return pa.int64() if "" in readings and readings[""].type == pa.int64() else None
    return None if cells.drop_null()[0].as_py().lower() in ABSENT_NUMBER else pa.string()


def settled_type(plain_types: set[pa.DataType | None]) -> pa.DataType | None:
    """That of a column, where the `plain_type` of each of its blocks is enough to tell."""
    if pa.string() in plain_types:
        return pa.string()
    return pa.int64() if plain_types == {pa.int64()} else None


def needs_marks(block: bytes, labels: pa.Table) -> bool:
    """Whether a block must be parsed again after `mark_quoted_words`, which is too slow to give to all."""
    return b'"' in block and any(pc.any(pc.is_in(column, _WORDS_FOR_NO_VALUE)).as_py() for column in labels.columns)
