"""Streaming outlines from a Parquet or Arrow IPC file, in flat memory whatever the size of its row groups."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import blaming
from invasion_core.io.arrow_ipc import ArrowFooter
from invasion_core.io.failures import reading_parquet
from invasion_core.io.location import Location
from invasion_core.io.parquet import check_column_chunks, open_parquet, read_pieces
from invasion_core.layouts import ColumnNames, detect_layout
from invasion_core.layouts.row_hashes import repeated_hash, row_hashes
from invasion_core.layouts.vertex_rows import SAMPLE_ROWS, VertexRows
from invasion_core.tables.columns import list_names

# Counted in values of the longest column, which is to say in vertices. Each batch holds the GIL for a millisecond
# or two, and past 2**20 values Arrow doubles its buffers once more.
_BATCH_VALUES = 1_000_000
_UNIT_VALUES, _FEWEST_UNITS = 4_000_000, 16
_MOST_BATCH_ROWS = 262_144
_PEEK_ROWS = 4_096
_VERTEX_BYTES = 16
_SMALL_DICTIONARY = 2**13


class ParquetSource:
    """A file of outlines, in units that are runs of row groups and can be read in any order."""

    def __init__(self, path: Location, named: ColumnNames, unit_values: int | None = None) -> None:
        self.path = path
        with reading_parquet(path), open_parquet(path) as file:
            self._metadata, self._schema = file.metadata, file.schema_arrow
            self._groups = [g for g in range(file.num_row_groups) if self._metadata.row_group(g).num_rows]
            if isinstance(self._metadata, ArrowFooter):
                counted = self._values = [self._metadata.bytes_of(group) // _VERTEX_BYTES + 1 for group in self._groups]
            else:
                check_column_chunks(self._metadata)
                counted = [self._count_values(group) for group in self._groups]
                self._values = list(map(max, counted, map(self._count_packed, self._groups)))
            self._layout = detect_layout(self._schema, named, self._sample)
        self.n_values = sum(self._values)
        # A small file is cut finer, so that every core has a share of it.
        shared = min(max(self.n_values // _FEWEST_UNITS, _BATCH_VALUES), _UNIT_VALUES)
        # A data set's parts are numbered by these cuts, so a run that resumes must make the same ones.
        self._cuts = _unit_cuts(counted, unit_values) if unit_values else _unit_cuts(self._values, shared)
        self._hashes: dict[int, NDArray[np.uint64]] = {}
        self.attribute_schema = self._layout.attribute_schema
        self.n_units = len(self._cuts) - 1
        self.n_outlines: int | None = self._metadata.num_rows
        self.notes: Sequence[str] = []
        if isinstance(self._layout, VertexRows):
            self.n_outlines = None
            if self._layout.dropped:
                self.notes = [f"left out, as they vary by vertex: {list_names(self._layout.dropped)}"]

    def read(self, unit: int, threads: int) -> Iterator[Contours]:
        first, stop = self._cuts[unit], self._cuts[unit + 1]
        with reading_parquet(self.path):
            if not isinstance(self._layout, VertexRows):
                yield from map(self._layout.contours, self._tables(first, stop, threads))
                return
            hashes = [np.empty(0, np.uint64)]
            for contours in self._stitched(self._layout, first, stop, threads):
                hashes.append(row_hashes(contours.attributes))
                yield contours
            self._hashes[unit] = np.concatenate(hashes)

    def verify(self) -> None:
        """Once every unit has been read, refuse a file in which an outline's id comes back."""
        if not (isinstance(self._layout, VertexRows) and self._hashes):
            return
        # A piece at a time, so that the hashes are never held twice.
        hashes = np.empty(sum(map(len, self._hashes.values())), np.uint64)
        filled = 0
        while self._hashes:
            _, piece = self._hashes.popitem()
            hashes[filled : filled + len(piece)] = piece
            filled += len(piece)
        if (repeated := repeated_hash(hashes)) is None:
            return
        with blaming(self.path):
            pieces = (piece for unit in range(self.n_units) for piece in self.read(unit, 1))
            self._layout.refuse_repeat(pieces, repeated)

    def _count_values(self, group: int) -> int:
        chunks = self._metadata.row_group(group)
        return max((chunks.column(column).num_values for column in range(chunks.num_columns)), default=0)

    def _count_packed(self, group: int) -> int:
        """The vertices that the largest column could hold as WKB, where a whole outline is one value."""
        chunks = self._metadata.row_group(group)
        sizes = (chunks.column(column).total_uncompressed_size for column in range(chunks.num_columns))
        return max(sizes, default=0) // _VERTEX_BYTES

    def _sample(self) -> pa.Table:
        tables = self._tables(0, len(self._groups), 1, SAMPLE_ROWS)
        return next(tables, pa.Table.from_batches([], self._schema))

    def _few_labels(self, groups: Sequence[int]) -> list[str]:
        """Text columns with small dictionaries, which need not be spelt out for every vertex."""
        names = {field.name for field in self._schema if field.type == pa.string()}
        if not names or isinstance(self._metadata, ArrowFooter):
            return []
        for chunks in map(self._metadata.row_group, groups):
            for chunk in map(chunks.column, range(chunks.num_columns)):
                start = chunk.dictionary_page_offset
                if not (start and chunk.data_page_offset - start < _SMALL_DICTIONARY):
                    names.discard(chunk.path_in_schema)
        return list(names)

    def _tables(
        self,
        first: int,
        stop: int,
        threads: int,
        rows: int | None = None,
        columns: Sequence[str] | None = None,
        encoded: Sequence[str] = (),
    ) -> Iterator[pa.Table]:
        groups = self._groups[first:stop]
        if not groups:
            return
        with open_parquet(self.path, self._metadata, encoded) as file:
            if rows is None:
                group_rows = [file.metadata.row_group(group).num_rows for group in groups]
                density = max(
                    values / count for values, count in zip(self._values[first:stop], group_rows, strict=True)
                )
                rows = int(np.clip(_BATCH_VALUES / max(density, 1), 1, _MOST_BATCH_ROWS))
            for table in read_pieces(file, rows, groups, columns, use_threads=threads > 1):
                yield table.replace_schema_metadata()

    def _stitched(self, layout: VertexRows, first: int, stop: int, threads: int) -> Iterator[Contours]:
        """Whole outlines from rows that straddle batches and units.

        A unit leaves the outline that holds its first row to the unit before, and reads on past its own
        end to finish that of the next. No unit then has to wait for another.
        """
        skipping, encoded = first > 0, self._few_labels(self._groups[first:stop])
        carried: list[pa.Table] = []
        for table in self._tables(first, stop, threads, None, layout.columns, encoded):
            table = pa.concat_tables([*carried, table]).combine_chunks()
            starts = layout.starts(table)
            offsets = starts if skipping else np.concatenate([[0], starts])
            if len(offsets) > 1:
                yield layout.contours(table, offsets)
            skipping = len(offsets) == 0
            carried = [table.slice(len(table) - 1 if skipping else offsets[-1])]
            layout.refuse_endless(sum(map(len, carried)))
        for table in self._tables(stop, len(self._groups), 1, _PEEK_ROWS, layout.columns, encoded):
            last_row = carried[-1].slice(len(carried[-1]) - 1)
            ends = layout.starts(pa.concat_tables([last_row, table])) - 1
            ends = ends[ends > 0] if len(carried) == 1 else ends
            carried.append(table.slice(0, ends[0]) if len(ends) else table)
            layout.refuse_endless(sum(map(len, carried)))
            if len(ends):
                break
        table = pa.concat_tables(carried)
        offsets = np.concatenate([[0], layout.starts(table), [len(table)]])
        if skipping:
            offsets = offsets[1:]
        if len(offsets) > 1:
            yield layout.contours(table, offsets)


def _unit_cuts(values: Sequence[int], unit_values: int) -> list[int]:
    cuts, gathered = [0], 0
    for index, count in enumerate(values, 1):
        gathered += count
        if gathered >= unit_values or index == len(values):
            cuts.append(index)
            gathered = 0
    return cuts
