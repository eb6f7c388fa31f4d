"""Many input files, read as one sequence of outlines with one set of columns."""

from collections.abc import Generator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from invasion_core.arrays import common_schema, conform, repeat_string
from invasion_core.columns import make_room
from invasion_core.contours import Contours
from invasion_core.errors import blaming
from invasion_core.io.atomic import PathLike
from invasion_core.io.discovery import InputFile, find_files, partition_fields, with_partitions
from invasion_core.io.parquet import ParquetSource
from invasion_core.io.source import Source
from invasion_core.io.writer import PARQUET_SUFFIXES
from invasion_core.layouts import ColumnNames
from invasion_core.threads import thread_count, thread_map

SUFFIXES = PARQUET_SUFFIXES

Unit = tuple[int, int]


def read_contours(
    inputs: PathLike | Sequence[PathLike],
    *,
    x: str | None = None,
    y: str | None = None,
    outline: str | None = None,
    id: str | Sequence[str] = (),
    threads: int | None = None,
) -> Contours:
    """Read the outlines of Parquet files, folders or glob patterns into memory.

    Parameters
    ----------
    x, y : the coordinate columns, if they are not recognised
    outline : the column that holds lists of points, if there are several
    id : for a table with a row per vertex, the column or columns that tell outlines apart
    """
    files = OutlineFiles(find_files(inputs, SUFFIXES), ColumnNames.of(x, y, outline, id))
    threads = thread_count(threads)
    pieces = thread_map(lambda unit: list(files.read(unit, files.threads_per_unit(threads))), files.units, threads)
    files.verify()
    return Contours.concatenate([piece for unit in pieces for piece in unit] or [files.empty()])


class OutlineFiles:
    """Adds partition columns and, for several files, `source`. A column that a file lacks is null."""

    def __init__(self, files: Sequence[InputFile], named: ColumnNames) -> None:
        self.files = files
        self.sources: list[Source] = [ParquetSource(file.path, named) for file in files]
        self.units: list[Unit] = [(i, unit) for i, source in enumerate(self.sources) for unit in range(source.n_units)]
        self.notes = list(dict.fromkeys(note for source in self.sources for note in source.notes))
        counts = [source.n_outlines for source in self.sources]
        self.n_outlines = None if None in counts else sum(filter(None, counts))
        stored = common_schema([source.attribute_schema for source in self.sources])
        partitions = [field for field in partition_fields(files) if field.name not in stored.names]
        self._own_schema = pa.schema([*stored, *partitions])
        self.attribute_schema = self._own_schema
        if len(files) > 1:
            names = make_room(self._own_schema.names, ["source"])
            fields = [field.with_name(name) for field, name in zip(self._own_schema, names, strict=True)]
            self.attribute_schema = pa.schema([*fields, pa.field("source", pa.string())])

    def threads_per_unit(self, threads: int) -> int:
        return max(threads // max(len(self.units), 1), 1)

    def read(self, unit: Unit, threads: int) -> Generator[Contours, None, None]:
        file, source = self.files[unit[0]], self.sources[unit[0]]
        for contours in source.read(unit[1], threads):
            count = len(contours)
            with blaming(file.path):
                arrays = conform(with_partitions(contours.attributes, file, count), self._own_schema, count).columns
            if len(self.files) > 1:
                arrays.append(repeat_string(str(file.path), count))
            yield replace(contours, attributes=pa.Table.from_arrays(arrays, schema=self.attribute_schema))

    def verify(self) -> None:
        for source in self.sources:
            source.verify()

    def empty(self) -> Contours:
        attributes = pa.Table.from_batches([], self.attribute_schema)
        return Contours(np.empty(0), np.empty(0), np.zeros(1, np.int64), attributes)
