"""Arrow IPC (Feather) files, behind those parts of `ParquetFile` that we use. A record batch stands for a row group."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.io.location import Location, open_input
from invasion_core.tables.frames import conform
from invasion_core.values.arrays import without_view

_OTHER_FORMATS = {b"FEA1": "Feather version 1", b"\xff\xff\xff\xff": "Arrow's stream format"}


class BatchSize(NamedTuple):
    num_rows: int


class ArrowFooter(NamedTuple):
    batches: list[BatchSize]
    file_bytes: int
    num_rows: int
    serialized_size: int

    def row_group(self, index: int) -> BatchSize:
        return self.batches[index]

    def bytes_of(self, index: int) -> int:
        """Roughly, since only reading a batch tells."""
        return self.file_bytes * self.batches[index].num_rows // self.num_rows


def _plain_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema([field.with_type(without_view(field.type)) for field in schema], schema.metadata)


class ArrowFile:
    def __init__(self, source: Any, footer: ArrowFooter | None, encoded: Sequence[str]) -> None:
        self._source, self._encoded = source, encoded
        if footer is None and (other := _OTHER_FORMATS.get(source.read(4))):
            raise InputError(f"it is in {other}, which is not read; save it as Feather version 2 or Parquet")
        reader = pa.ipc.open_file(source)
        self.schema_arrow = _plain_schema(reader.schema)
        self.num_row_groups: int = reader.num_record_batches
        if footer:
            self.metadata = footer

    @cached_property
    def metadata(self) -> ArrowFooter:
        # The file does not list its batches' rows. A flat column is the least that has to be decompressed.
        flat = [field.name for field in self.schema_arrow if pa.types.is_primitive(field.type)]
        reader = self._reader(flat[:1] or self.schema_arrow.names[:1], use_threads=False)
        batches = [BatchSize(len(reader.get_batch(index))) for index in range(self.num_row_groups)]
        return ArrowFooter(batches, self._source.size(), sum(each.num_rows for each in batches), 8 * len(batches))

    def _reader(self, columns: Sequence[str] | None, use_threads: bool) -> pa.RecordBatchFileReader:
        wanted = set(columns or ())
        included = [index for index, name in enumerate(self.schema_arrow.names) if name in wanted]
        options = pa.ipc.IpcReadOptions(included_fields=included, use_threads=use_threads)
        return pa.ipc.open_file(self._source, options=options)

    def _checked(self, table: pa.Table, columns: Sequence[str] | None) -> pa.Table:
        # Nothing is decoded, so nothing else would notice offsets that point outside the file.
        table.validate(full=True)
        table = table if columns is None else table.select(columns)
        table = conform(table, _plain_schema(table.schema), len(table))
        for index, name in enumerate(table.column_names):
            if name in self._encoded:
                table = table.set_column(index, name, table[name].cast(pa.string()).dictionary_encode())
        return table

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        return self._checked(self._reader(columns, use_threads=True).read_all(), columns)

    def iter_batches(
        self, batch_size: int, groups: Sequence[int], columns: Sequence[str] | None, use_threads: bool
    ) -> Iterator[pa.RecordBatch]:
        """Large batches are sliced, which copies nothing, and small ones joined."""
        reader, waiting, n_rows = self._reader(columns, use_threads), [], 0
        for group in groups:
            waiting.append(self._checked(pa.Table.from_batches([reader.get_batch(group)]), columns))
            n_rows += len(waiting[-1])
            if 4 * n_rows >= batch_size or group == groups[-1]:
                yield from pa.concat_tables(waiting).combine_chunks().to_batches(batch_size)
                waiting, n_rows = [], 0


@contextmanager
def open_arrow(path: Location, footer: ArrowFooter | None, encoded: Sequence[str]) -> Iterator[ArrowFile]:
    """A local file is mapped into memory, for as long as any of its columns is in use."""
    with open_input(path) as stream:
        if isinstance(path, Path) and stream.size():
            with pa.memory_map(os.fsencode(path)) as mapped:
                yield ArrowFile(mapped, footer, encoded)
        else:
            yield ArrowFile(stream, footer, encoded)
