"""Streaming a large text table with a row per vertex, on several threads and in flat memory.

One last cell such as `007` makes text of a whole column of ids. So the text is parsed once into a temporary file, and
outlines are made of that when the types are known. Labels are kept once for each run of rows that share them.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours, offsets_of
from invasion_core.errors import InputError
from invasion_core.io.discovery import InputFile
from invasion_core.io.failures import reading
from invasion_core.io.location import open_input
from invasion_core.io.outlines.archives import gunzipped
from invasion_core.io.outlines.records import NotStreamable
from invasion_core.io.outlines.text_outlines import expected_names, has_points, plain_vertex_rows, without_blank_points
from invasion_core.io.spool import Spool, temporary_spool
from invasion_core.io.tables.blocks import RegularText, line_blocks, needs_marks, plain_type, settled_type
from invasion_core.io.tables.cells import tidy_columns
from invasion_core.io.tables.furniture import SUMMARY_WORD
from invasion_core.io.tables.headers import Hints
from invasion_core.io.tables.parser import mark_quoted_words
from invasion_core.layouts import ColumnNames, axis_column
from invasion_core.layouts.row_hashes import repeated_hash, row_hashes
from invasion_core.layouts.vertex_rows import SAMPLE_ROWS, VertexRows
from invasion_core.runtime.lookahead import block_bytes, map_ahead
from invasion_core.tables.changes import changes
from invasion_core.tables.columns import fold_name
from invasion_core.tables.frames import replace_column
from invasion_core.values.arrays import from_numpy, single_chunk, to_numpy

_FIRST_BLOCK_BYTES = 2**23


class _Labels(NamedTuple):
    """One column of a block."""

    codes: NDArray[np.int32]
    """For each run, its place in `cells`."""
    cells: pa.ChunkedArray
    plain_type: pa.DataType | None


class _Block(NamedTuple):
    numbers: list[NDArray[Any]]
    run_lengths: NDArray[np.int64]
    """Rows whose x and y are blank do not count."""
    labels: list[_Labels]


class _Stored(NamedTuple):
    """Where the spool has each array of a block."""

    numbers: list[int]
    run_lengths: int
    codes: list[int]
    cells: list[int]


def stream_vertex_rows(file: InputFile, named: ColumnNames, threads: int) -> Iterator[Contours]:
    """Raises `NotStreamable`, if at all, before it yields."""
    with temporary_spool() as spool:
        with reading(file.place), open_input(file.path) as stored:
            stream = gunzipped(stored, file)
            try:
                table = _SpooledTable(io.BufferedReader(stream), spool, Path(file.name), named, threads)
            except pa.ArrowInvalid as error:
                raise NotStreamable("its rows are not regular") from error
        with reading(file.place):
            hashes, n_outlines = np.empty(table.n_runs, np.uint64), 0
            for contours in table.outlines():
                hashes[n_outlines : n_outlines + len(contours)] = row_hashes(contours.attributes)
                n_outlines += len(contours)
                yield contours
            if (repeated := repeated_hash(hashes[:n_outlines])) is not None:
                table.layout.refuse_repeat(table.outlines(), repeated)


class _SpooledTable:
    def __init__(self, stream: IO[bytes], spool: Spool, path: Path, named: ColumnNames, threads: int) -> None:
        first = next(line_blocks(stream, _FIRST_BLOCK_BYTES), b"")
        hints = Hints(set(map(fold_name, expected_names(named))), set(), False)
        try:
            self._text = RegularText(first, SAMPLE_ROWS, path, hints)
            sample, self.layout = self._learn_layout(named)
        except InputError as error:
            raise NotStreamable("it is no table of vertices") from error
        self._spool, self._numbers, self._labels = spool, self.layout.vertex_columns, self.layout.label_columns
        blocks = enumerate(chain([first], line_blocks(stream, block_bytes(threads))))
        self._stored: list[_Stored] = []
        self.n_runs = 0
        kinds = self._write(map_ahead(self._parse, blocks, threads))
        self._values = [self._typed(column, kind) for column, kind in enumerate(kinds)]
        for name, values in zip(self._labels, self._values, strict=True):
            sample = replace_column(sample, name, sample[name].cast(values(0).type))
        self.layout = VertexRows(sample, self.layout.x, self.layout.y, named.ids)
        if (self.layout.vertex_columns, self.layout.label_columns) != (self._numbers, self._labels):
            raise NotStreamable("its first rows are unlike the rest")

    def _learn_layout(self, named: ColumnNames) -> tuple[pa.Table, VertexRows]:
        headings = pa.schema([(name, pa.string()) for name in self._text.names])
        x, y = axis_column(headings, "x", named.x), axis_column(headings, "y", named.y)
        if not (x and y):
            raise InputError("no coordinates")
        quick = without_blank_points(self._text.cells(self._text.head, True, [x, y], []), x, y)
        sample, layout = plain_vertex_rows(self._text.sample(), self._text.head, named)
        if not all(np.array_equal(to_numpy(quick[axis]), to_numpy(sample[axis]), equal_nan=True) for axis in (x, y)):
            raise InputError("the coordinates need more than parsing")
        return sample, layout

    def _parse(self, item: tuple[int, bytes]) -> _Block:
        index, text = item
        table, starts, runs = self._runs(text, index == 0)
        if needs_marks(text, runs):
            table, starts, runs = self._runs(mark_quoted_words(text), index == 0)
        filled, lengths = has_points(table, self.layout.x, self.layout.y), np.diff(starts, append=len(table))
        if not filled.all():
            table, lengths = table.filter(from_numpy(filled)), np.add.reduceat(filled, starts, dtype=np.int64)
        numbers = [to_numpy(table[name]) for name in self._numbers]
        return _Block(numbers, lengths, list(map(_encoded, runs.columns)))

    def _runs(self, text: bytes, is_first: bool) -> tuple[pa.Table, NDArray[np.intp], pa.Table]:
        """A block's rows, those at which any label changes, and the labels there."""
        try:
            table = self._text.cells(text, is_first, self._numbers, self._labels)
        except pa.ArrowInvalid as error:
            if self._text.is_cut_short(text):
                raise InputError("its last row stops short; the file looks truncated") from error
            raise
        except InputError as error:
            raise NotStreamable("its rows are not regular") from error
        table = table.combine_chunks()
        is_start = np.append(True, changes(table, self._labels))[: len(table)]
        starts = np.flatnonzero(is_start)
        return table, starts, table.select(self._labels).take(from_numpy(starts))

    def _write(self, blocks: Iterator[_Block]) -> list[pa.DataType | None]:
        """Returns the `settled_type` of each label column."""
        plain_types: list[set[pa.DataType | None]] = [set() for _ in self._labels]
        spool, last = self._spool, None
        for block in blocks:
            if not len(block.run_lengths):
                continue
            last = block
            self.n_runs += len(block.run_lengths)
            numbers = [spool.put(column) for column in block.numbers]
            codes = [spool.put(labels.codes) for labels in block.labels]
            cells = [spool.put_text(labels.cells) for labels in block.labels]
            self._stored.append(_Stored(numbers, spool.put(block.run_lengths), codes, cells))
            for seen, labels in zip(plain_types, block.labels, strict=True):
                seen.add(labels.plain_type)
        if last is None:
            raise NotStreamable("it has no rows")
        last_cells = [labels.cells[labels.codes[-1]].as_py() or "" for labels in last.labels]
        if last.run_lengths[-1] <= 1 and any(map(SUMMARY_WORD.fullmatch, last_cells)):
            raise NotStreamable("it may end in totals")
        return list(map(settled_type, plain_types))

    def _typed(self, column: int, kind: pa.DataType | None) -> Callable[[int], pa.ChunkedArray]:
        """A function that gives a column's values in a block. Only a column of no settled type is held whole."""
        name, text, spool = self._labels[column], self._text, self._spool
        places = [block.cells[column] for block in self._stored]
        if kind is not None:
            return lambda block: text.typed(name, pa.chunked_array([spool.text_at(places[block])]), kind)
        pieces = list(map(spool.text_at, places))
        starts, values = offsets_of(list(map(len, pieces))), text.typed(name, pa.chunked_array(pieces), None)
        return lambda block: values[starts[block] : starts[block + 1]]

    def _read(self) -> Iterator[tuple[list[NDArray[Any]], NDArray[np.int64], pa.Table]]:
        for index, block in enumerate(self._stored):
            codes = [from_numpy(self._spool.at(place)) for place in block.codes]
            labels = [values(index).take(each) for values, each in zip(self._values, codes, strict=True)]
            numbers = list(map(self._spool.at, block.numbers))
            yield numbers, self._spool.at(block.run_lengths), pa.Table.from_arrays(labels, names=self._labels)

    def outlines(self) -> Iterator[Contours]:
        """The last outline of a block may go on in the next, and so waits for it."""
        blocks = self._read()
        numbers, run_lengths, labels = next(blocks)
        for more_numbers, more_lengths, more_labels in blocks:
            labels, run_lengths = self._without_padding(labels, run_lengths)
            runs = np.append(0, self.layout.starts(labels))
            rows = offsets_of(run_lengths)[runs]
            if len(runs) > 1:
                yield self._contours(labels, runs, numbers, rows)
            self.layout.refuse_endless(len(numbers[0]) - rows[-1])
            numbers = [np.append(old[rows[-1] :], new) for old, new in zip(numbers, more_numbers, strict=True)]
            run_lengths = np.append(run_lengths[runs[-1] :], more_lengths)
            labels = pa.concat_tables([labels.slice(runs[-1]), more_labels]).combine_chunks()
        labels, run_lengths = self._without_padding(labels, run_lengths)
        runs = np.concatenate([[0], self.layout.starts(labels), [len(labels)]])
        yield self._contours(labels, runs, numbers, offsets_of(run_lengths)[runs])

    def _without_padding(self, labels: pa.Table, lengths: NDArray[np.int64]) -> tuple[pa.Table, NDArray[np.int64]]:
        if lengths.all():
            return labels, lengths
        kept = self.layout.telling_rows(labels, lengths > 0)
        return labels.take(from_numpy(kept)), lengths[kept]

    def _contours(
        self, labels: pa.Table, runs: NDArray[np.int64], numbers: Sequence[NDArray[Any]], rows: NDArray[np.int64]
    ) -> Contours:
        vertices = pa.Table.from_arrays([from_numpy(column[: rows[-1]]) for column in numbers], names=self._numbers)
        return self.layout.from_runs(labels.slice(0, runs[-1]), runs, vertices, rows)


def _encoded(runs: pa.ChunkedArray) -> _Labels:
    encoded = single_chunk(runs).dictionary_encode()
    (cells,) = tidy_columns([pa.chunked_array([encoded.dictionary])])
    return _Labels(to_numpy(encoded.indices), cells, plain_type(cells))
