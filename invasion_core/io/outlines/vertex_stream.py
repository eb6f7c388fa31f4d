"""Streaming a large text table with a row per vertex, on several threads and in flat memory.

One last cell such as `007` makes text of a whole column of ids. So the text is parsed once into a temporary file, and
outlines are made of that when the types are known. Labels are kept once for each run of rows that share them.
"""

import io
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours, offsets_of
from invasion_core.errors import InputError, InvasionError
from invasion_core.io.atomic import describe_os_error
from invasion_core.io.discovery import InputFile
from invasion_core.io.failures import reading
from invasion_core.io.location import open_input
from invasion_core.io.outlines.records import NotStreamable
from invasion_core.io.outlines.text_outlines import expected_names, plain_vertex_rows, without_blank_points
from invasion_core.io.tables.blocks import RegularText, line_blocks
from invasion_core.io.tables.furniture import SUMMARY_WORD
from invasion_core.io.tables.headers import Hints
from invasion_core.layouts import ColumnNames, axis_column
from invasion_core.layouts.row_hashes import repeated_hash, row_hashes
from invasion_core.layouts.vertex_rows import SAMPLE_ROWS, VertexRows
from invasion_core.runtime.lookahead import block_bytes, map_ahead
from invasion_core.tables.changes import changes
from invasion_core.tables.columns import fold_name
from invasion_core.values.arrays import from_numpy, single_chunk, to_numpy

_FIRST_BLOCK_BYTES = 2**23


class _Block(NamedTuple):
    numbers: list[NDArray[Any]]
    """For each vertex."""
    run_lengths: NDArray[np.int64]
    labels: list[pa.DictionaryArray]
    """For each run."""


def stream_vertex_rows(file: InputFile, named: ColumnNames, threads: int) -> Iterator[Contours]:
    """Raises `NotStreamable`, if at all, before it yields."""
    with _temporary_file() as spool:
        with reading(file.place), open_input(file.path) as stored:
            stream = pa.input_stream(stored, compression="gzip") if file.suffix.lower() == ".gz" else stored
            try:
                table = _SpooledTable(io.BufferedReader(stream), spool, Path(file.name), named, threads)
            except pa.ArrowInvalid as error:
                raise NotStreamable("its rows are not regular") from error
        with reading(file.place):
            hashes = [np.empty(0, np.uint64)]
            for contours in table.outlines():
                hashes.append(row_hashes(contours.attributes))
                yield contours
            if (repeated := repeated_hash(np.concatenate(hashes))) is not None:
                table.layout.refuse_repeat(table.outlines(), repeated)


@contextmanager
def _temporary_file() -> Iterator[IO[bytes]]:
    with _writing_temporary():
        spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    with spool:
        yield spool


@contextmanager
def _writing_temporary() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvasionError(
            f"cannot write a temporary file: {describe_os_error(error)}. Set TMPDIR to a folder with more room"
        ) from error


class _SpooledTable:
    def __init__(self, stream: IO[bytes], spool: IO[bytes], path: Path, named: ColumnNames, threads: int) -> None:
        first = next(line_blocks(stream, _FIRST_BLOCK_BYTES), b"")
        hints = Hints(set(map(fold_name, expected_names(named))), set(), False)
        try:
            self._text = RegularText(first, SAMPLE_ROWS, path, hints)
            sample, self.layout = self._learn_layout(named)
        except InputError as error:
            raise NotStreamable("it is no table of vertices") from error
        self._spool, self._numbers, self._labels = spool, self.layout.vertex_columns, self.layout.label_columns
        blocks = enumerate(chain([first], line_blocks(stream, block_bytes(threads))))
        cells = self._write(map_ahead(self._parse, blocks, threads))
        self._starts = [offsets_of(list(map(len, pieces))) for pieces in cells]
        self._values = self._text.typed(self._labels, [pa.chunked_array(pieces) for pieces in cells])
        for name, values in zip(self._labels, self._values, strict=True):
            sample = sample.set_column(sample.column_names.index(name), name, sample[name].cast(values.type))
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
        try:
            table = self._text.cells(text, index == 0, self._numbers, self._labels)
        except pa.ArrowInvalid as error:
            if self._text.is_cut_short(text):
                raise InputError("its last row stops short; the file looks truncated") from error
            raise
        except InputError as error:
            raise NotStreamable("its rows are not regular") from error
        table = without_blank_points(table.combine_chunks(), self.layout.x, self.layout.y)
        is_start = np.append(True, changes(table, self._labels))[: len(table)]
        starts = np.flatnonzero(is_start)
        labels = [single_chunk(table[name].take(from_numpy(starts))).dictionary_encode() for name in self._labels]
        return _Block([to_numpy(table[name]) for name in self._numbers], np.diff(starts, append=len(table)), labels)

    def _write(self, blocks: Iterator[_Block]) -> list[list[pa.Array]]:
        """Returns the different cells of each label column in each block."""
        cells: list[list[pa.Array]] = [[] for _ in self._labels]
        last = None
        for block in blocks:
            if not len(block.run_lengths):
                continue
            last = block
            with _writing_temporary():
                for array in (*block.numbers, block.run_lengths, *(to_numpy(each.indices) for each in block.labels)):
                    np.save(self._spool, array)
            for pieces, labels in zip(cells, block.labels, strict=True):
                pieces.append(labels.dictionary)
        if last is None:
            raise NotStreamable("it has no rows")
        if last.run_lengths[-1] == 1 and any(SUMMARY_WORD.fullmatch(each[-1].as_py().strip()) for each in last.labels):
            raise NotStreamable("it may end in totals")
        return cells

    def _read(self) -> Iterator[tuple[list[NDArray[Any]], NDArray[np.int64], pa.Table]]:
        self._spool.seek(0)
        for block in range(len(self._starts[0]) - 1):
            numbers = [np.load(self._spool) for _ in self._numbers]
            run_lengths = np.load(self._spool)
            labels = [
                values[starts[block] : starts[block + 1]].take(from_numpy(np.load(self._spool)))
                for values, starts in zip(self._values, self._starts, strict=True)
            ]
            yield numbers, run_lengths, pa.Table.from_arrays(labels, names=self._labels)

    def outlines(self) -> Iterator[Contours]:
        """The last outline of a block may go on in the next, and so waits for it."""
        blocks = self._read()
        numbers, run_lengths, labels = next(blocks)
        for more_numbers, more_lengths, more_labels in blocks:
            runs = np.append(0, self.layout.starts(labels))
            rows = offsets_of(run_lengths)[runs]
            if len(runs) > 1:
                yield self._contours(labels, runs, numbers, rows)
            self.layout.refuse_endless(len(numbers[0]) - rows[-1])
            numbers = [np.append(old[rows[-1] :], new) for old, new in zip(numbers, more_numbers, strict=True)]
            run_lengths = np.append(run_lengths[runs[-1] :], more_lengths)
            labels = pa.concat_tables([labels.slice(runs[-1]), more_labels]).combine_chunks()
        runs = np.concatenate([[0], self.layout.starts(labels), [len(labels)]])
        yield self._contours(labels, runs, numbers, offsets_of(run_lengths)[runs])

    def _contours(
        self, labels: pa.Table, runs: NDArray[np.int64], numbers: Sequence[NDArray[Any]], rows: NDArray[np.int64]
    ) -> Contours:
        vertices = pa.Table.from_arrays([from_numpy(column[: rows[-1]]) for column in numbers], names=self._numbers)
        return self.layout.from_runs(labels.slice(0, runs[-1]), runs, vertices, rows)
