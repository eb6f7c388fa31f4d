"""The one writer of tables: Parquet, CSV or TSV, chosen by extension."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from invasion_core import __version__
from invasion_core.errors import ParameterError, without_secrets
from invasion_core.io.atomic import atomic_output
from invasion_core.io.location import Location, PathLike, locate, open_input
from invasion_core.io.suffixes import PARQUET_SUFFIXES

METADATA_KEY = b"invasion_core"
FORMAT_VERSION = 1

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_ROW_GROUP_BYTES = 16 * 2**20

Parameters = Mapping[str, Any]


def check_outline_path(path: PathLike) -> None:
    if locate(path).suffix.lower() not in PARQUET_SUFFIXES:
        raise ParameterError(f"{locate(path)}: the name must end in .parquet, or in .zip or .geojson for a viewer")


def check_table_path(path: PathLike) -> None:
    """Refuse an output name before the work is done, not after."""
    if locate(path).suffix.lower() not in (*PARQUET_SUFFIXES, *_SEPARATORS):
        raise ParameterError(f"{locate(path)}: an output's name must end in .parquet, .csv or .tsv")


def written_by(path: Location) -> str | None:
    """The command that wrote a Parquet file, if it was one of ours."""
    with suppress(OSError, pa.ArrowException, KeyError, TypeError), open_input(path) as file:
        return str(json.loads(pq.read_schema(file).metadata[METADATA_KEY])["parameters"]["command"])
    return None


def is_result(path: Location) -> bool:
    """Whether a file holds scores, or their summary per image, that an earlier run wrote."""
    if path.suffix.lower() not in _SEPARATORS:
        return written_by(path) in ("batch", "batch --summary")
    with suppress(OSError), open_input(path) as file:
        header = file.read(2**20).partition(b"\n")[0]
        return b'"spectral_power"' in header or b'"core_spectral_power"' in header
    return False


def write_table(table: pa.Table, path: PathLike, *, parameters: Parameters | None = None) -> None:
    """Write a table atomically. `parameters` go into Parquet metadata."""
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
            with parquet_writer(file, schema, parameters or {}) as write:
                yield write


@contextmanager
def parquet_writer(file: Any, schema: pa.Schema, parameters: Parameters) -> Iterator[Callable[[pa.Table], None]]:
    """Gather pieces into row groups of a size that reads well and takes little memory."""
    record = {"version": __version__, "format": FORMAT_VERSION, "parameters": parameters}
    schema = schema.with_metadata({METADATA_KEY: without_secrets(json.dumps(record, default=str))})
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
