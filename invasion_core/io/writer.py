"""The one writer of tables: Parquet, Arrow IPC, CSV or TSV, chosen by extension."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from invasion_core import __version__
from invasion_core.errors import InputError, ParameterError, without_secrets
from invasion_core.io.atomic import atomic_output
from invasion_core.io.location import Location, PathLike, locate, open_input
from invasion_core.io.parquet import open_parquet
from invasion_core.io.suffixes import ARROW_SUFFIXES, COLUMNAR_SUFFIXES
from invasion_core.tables.frames import conform
from invasion_core.values.arrays import retyped

METADATA_KEY = b"invasion_core"
FORMAT_VERSION = 1

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_ROW_GROUP_BYTES = 16 * 2**20

Parameters = Mapping[str, Any]


def check_outline_path(path: PathLike) -> None:
    if locate(path).suffix.lower() not in COLUMNAR_SUFFIXES:
        raise ParameterError(
            f"{locate(path)}: the name must end in .parquet or .arrow, or .zip or .geojson for viewers"
        )


def check_table_path(path: PathLike) -> None:
    """Refuse an output name before the work is done, not after."""
    if locate(path).suffix.lower() not in (*COLUMNAR_SUFFIXES, *_SEPARATORS):
        raise ParameterError(f"{locate(path)}: an output's name must end in .parquet, .arrow, .csv or .tsv")


def written_by(path: Location) -> str | None:
    """The command that wrote a Parquet or Arrow file, if it was one of ours."""
    with suppress(OSError, pa.ArrowException, KeyError, TypeError), open_parquet(path) as file:
        return str(json.loads(file.schema_arrow.metadata[METADATA_KEY])["parameters"]["command"])
    return None


def check_scored_alike(files: Iterable[tuple[PathLike, pa.Schema]]) -> None:
    """Scores from other numbers of points, or other weights, are on other scales, and must not be pooled."""
    first_with: dict[str, PathLike] = {}
    for path, schema in files:
        with suppress(KeyError, TypeError, ValueError):
            parameters = json.loads(schema.metadata[METADATA_KEY])["parameters"]
            if parameters["command"] == "batch":
                first_with.setdefault(
                    f"{parameters['n_points']} points and the weights {parameters['weights']!r}", path
                )
    if len(first_with) > 1:
        one, other = [f"{locate(path)} was scored with {how}" for how, path in first_with.items()][:2]
        raise InputError(f"{one}, but {other}. Score them alike to use them together")


def is_result(path: Location) -> bool:
    """Whether a file holds scores, or their summary per image, that an earlier run wrote."""
    if path.suffix.lower() not in _SEPARATORS:
        return written_by(path) in ("batch", "batch --summary")
    with suppress(OSError), open_input(path) as file:
        header = file.read(2**20).partition(b"\n")[0]
        return b'"spectral_power"' in header or b'"core_spectral_power"' in header
    return False


def write_table(table: pa.Table, path: PathLike, *, parameters: Parameters | None = None) -> None:
    """Write a table atomically. `parameters` go into Parquet's or Arrow's metadata."""
    with table_writer(path, table.schema, parameters=parameters) as write:
        write(table)


@contextmanager
def table_writer(
    path: PathLike, schema: pa.Schema, *, parameters: Parameters | None = None, staged_at: Path | None = None
) -> Iterator[Callable[[pa.Table], None]]:
    """Like `write_table`, but yields a function that takes the table a piece at a time.

    `staged_at` is a temporary file to write, for a caller that does the renaming itself.
    """
    check_table_path(path)
    separator = _SEPARATORS.get(locate(path).suffix.lower())
    staging = nullcontext(staged_at) if staged_at else atomic_output(path)
    with staging as temporary, pa.OSFile(bytes(temporary), "wb") as file:
        if separator:
            from invasion_core.io.delimited_writer import delimited_writer

            yield delimited_writer(file, schema, separator)
        else:
            writer = arrow_writer if locate(path).suffix.lower() in ARROW_SUFFIXES else parquet_writer
            with writer(file, schema, parameters or {}) as write:
                yield write


def _recording(schema: pa.Schema, parameters: Parameters) -> pa.Schema:
    record = {"version": __version__, "format": FORMAT_VERSION, "parameters": parameters}
    return schema.with_metadata({METADATA_KEY: without_secrets(json.dumps(record, default=str))})


def _decoded(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


@contextmanager
def arrow_writer(file: Any, schema: pa.Schema, parameters: Parameters) -> Iterator[Callable[[pa.Table], None]]:
    """Without compression, so that a reader can map the file into memory."""
    # A file has one dictionary for a column, and pieces may each bring their own.
    fields = [each.with_type(retyped(each.type, _decoded)) for each in schema]
    schema = _recording(pa.schema(fields), parameters)
    writer = pa.ipc.new_file(file, schema)

    def write(table: pa.Table) -> None:
        if len(table):
            batch_rows = max(len(table) * _ROW_GROUP_BYTES // (table.nbytes + 1), 1)
            writer.write_table(conform(table, schema, len(table)), batch_rows)

    # After a failure the file is discarded, and needs no footer.
    yield write
    writer.close()


@contextmanager
def parquet_writer(file: Any, schema: pa.Schema, parameters: Parameters) -> Iterator[Callable[[pa.Table], None]]:
    """Gather pieces into row groups of a size that reads well and takes little memory."""
    schema = _recording(schema, parameters)
    # Measured floats neither repeat nor compress, and trying takes most of the time of a write.
    labels = [field.name for field in schema if not (pa.types.is_floating(field.type) or field.type.num_fields)]
    writer = pq.ParquetWriter(
        file,
        schema,
        use_dictionary=labels,
        compression=dict.fromkeys(labels, "snappy"),
        dictionary_pagesize_limit=2**16,
        write_page_checksum=True,
    )
    waiting: list[pa.Table] = []
    waiting_bytes = 0

    def flush() -> None:
        nonlocal waiting_bytes
        if waiting:
            table = pa.concat_tables(waiting)
            writer.write_table(table, row_group_size=max(len(table) * _ROW_GROUP_BYTES * 2 // (waiting_bytes + 1), 1))
        waiting.clear()
        waiting_bytes = 0

    def write(table: pa.Table) -> None:
        nonlocal waiting_bytes
        if len(table):
            waiting.append(table)
            waiting_bytes += table.nbytes
        if waiting_bytes >= _ROW_GROUP_BYTES:
            flush()

    try:
        yield write
        flush()
        writer.close()
    finally:
        # After a failure the file is discarded, and a second error would hide the first.
        with suppress(OSError, pa.ArrowException):
            writer.close()
        writer.is_open = False
