"""The one reader of tables: Parquet, Arrow IPC, delimited text and workbooks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from invasion_core.errors import InputError
from invasion_core.io.discovery import find_files, label_fields, with_partitions
from invasion_core.io.failures import reading, reading_parquet
from invasion_core.io.location import PathLike, is_folder, local_copy, locate
from invasion_core.io.parquet import check_rows, open_parquet, read_pieces
from invasion_core.io.suffixes import COLUMNAR_SUFFIXES, PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from invasion_core.io.writer import check_scored_alike
from invasion_core.tables.columns import fold_name
from invasion_core.tables.frames import common_schema, conform, without_views
from invasion_core.values.arrays import is_text

_WORKBOOK_STARTS = (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")
_MARKUP = (b"<html", b"<!doctype", b"<?xml", b"<table")
_PIECE_ROWS = 2**20
_COLUMNS_AT_ONCE = 1000
_FOOTER_BYTES_KEPT = 2**23
_ENCODED_TEXT = pa.dictionary(pa.int32(), pa.string())


def read_table(path: PathLike, *, expect: Sequence[str] = (), text: Sequence[str] = (), only: bool = False) -> pa.Table:
    """Read a Parquet or Arrow file or folder, a workbook, or delimited text (which may be gzipped).

    In text and workbooks the separator, decimal mark, header row and column types are recognised. Blank
    rows are left out, and cells such as `NA` are null. A column stays text unless every cell is a number
    that loses nothing by it, so `007` survives, and so does `1.10` beside `1.1`. `values.numbers` takes any column
    as numbers, or names the cell that is in the way.

    Parameters
    ----------
    expect : names that the header probably holds. They find it below titles, and choose the sheet
    text : columns that must stay as typed, such as ids, where `1.10` is not `1.1`
    only : read just the columns in `expect` and `text`, if all of those are there
    """
    wanted = {fold_name(name) for name in (*expect, *text)}
    if is_parquet(path):
        return without_views(pa.concat_tables(_parquet_pieces(path, wanted if only else set(), None)))
    from invasion_core.io.tables.headers import Hints

    hints = Hints(wanted, {fold_name(name) for name in text}, only)
    with reading(locate(path)), local_copy(locate(path)) as file:
        if is_workbook(file):
            from invasion_core.io.tables.workbooks import read_workbook

            return read_workbook(file, hints)
        from invasion_core.io.tables.sheets import read_delimited

        return read_delimited(file, hints)


def iter_table(path: PathLike, *, expect: Sequence[str] = (), text: Sequence[str] = ()) -> Iterator[pa.Table]:
    """`read_table(..., only=True)` as one or more pieces of one schema. Parquet is never held whole,
    and its `text` columns stay dictionary-encoded.
    """
    if is_parquet(path):
        yield from _parquet_pieces(path, {fold_name(name) for name in (*expect, *text)}, _PIECE_ROWS, text)
    else:
        yield read_table(path, expect=expect, text=text, only=True)


def read_cells(path: PathLike, *, whole: bool, expect: Sequence[str] = ()) -> tuple[dict[str, list[list[str]]], str]:
    """The rows of each sheet as they stand, all or just the first, and the separator of a text file."""
    from invasion_core.io.tables.headers import HEAD_ROWS, Hints
    from invasion_core.io.tables.sheets import delimited_rows

    with reading(locate(path)), local_copy(locate(path)) as file:
        if is_workbook(file):
            from invasion_core.io.tables.workbooks import workbook_rows

            return workbook_rows(file, None if whole else HEAD_ROWS), ""
        rows, separator = delimited_rows(file, Hints(set(expect), set(), False), whole=whole)
        return {"": rows}, separator


def is_workbook(file: Path) -> bool:
    """ImageJ and plate readers give the name `.xls` to plain text."""
    if file.suffix.lower() != ".xls":
        return file.suffix.lower() in WORKBOOK_SUFFIXES
    with file.open("rb") as stream:
        start = stream.read(64)
    if start.removeprefix(b"\xef\xbb\xbf").lstrip().lower().startswith(_MARKUP):
        raise InputError("it is a web page or XML named .xls; open it in a spreadsheet and save it as .xlsx or CSV")
    return start.startswith(_WORKBOOK_STARTS)


def is_parquet(path: PathLike) -> bool:
    place = locate(path)
    with reading_parquet(place):
        return place.suffix.lower() in COLUMNAR_SUFFIXES or is_folder(place)


def parquet_columns(path: PathLike) -> list[str]:
    """The names of the columns of a Parquet file or folder."""
    return list(next(_parquet_pieces(path, set(), 1)).column_names)


def _parquet_pieces(
    path: PathLike, wanted: set[str], piece_rows: int | None, text: Sequence[str] = ()
) -> Iterator[pa.Table]:
    found, schemas, footers = find_files(path, COLUMNAR_SUFFIXES, with_scores=True), [], []
    # Beside Parquet, an Arrow file is likely to be a copy, as a CSV is.
    files = [file for file in found if file.suffix.lower() in PARQUET_SUFFIXES] or found
    for file in files:
        with reading_parquet(file.path), open_parquet(file.path) as opened:
            schemas.append(opened.schema_arrow)
            # Parsing a wide table's footer again would be slow, and keeping those of a large data set costly.
            kept = len(files) == 1 or len(files) * opened.metadata.serialized_size <= _FOOTER_BYTES_KEPT
            footers.append(opened.metadata if kept else None)
    check_scored_alike(zip((file.path for file in files), schemas, strict=True))
    stored = common_schema(schemas)
    labels = {f.name for f in stored if is_text(f.type) and fold_name(f.name) in map(fold_name, text)}
    labels = {name for name in labels if all(name in own.names and is_text(own.field(name).type) for own in schemas)}
    stored = pa.schema([field.with_type(_ENCODED_TEXT) if field.name in labels else field for field in stored])
    fields = [
        *stored,
        *(field for field in label_fields([file.partitions for file in files]) if field.name not in stored.names),
    ]
    if wanted and wanted <= {fold_name(field.name) for field in fields}:
        fields = [field for field in fields if fold_name(field.name) in wanted]
    schema, any_rows = pa.schema(fields), False
    for file, own, footer in zip(files, schemas, footers, strict=True):
        names = None if own.names == schema.names else list(set(schema.names).intersection(own.names))
        with reading_parquet(file.path), open_parquet(file.path, footer, list(labels)) as opened:
            if twice := [name for name, count in Counter(own.names).items() if count > 1 and name in schema.names]:
                raise InputError(f"two columns are named {twice[0]!r}")
            if piece_rows:
                groups = range(opened.num_row_groups)
                tables: Iterable[pa.Table] = chain.from_iterable(
                    read_pieces(opened, piece_rows, [group], names) for group in groups
                )
            else:
                whole = _read_whole(opened, own.names if names is None else names)
                check_rows(opened, len(whole))
                tables = [whole]
            for table in tables:
                any_rows = True
                yield conform(with_partitions(table, file, len(table)), schema, len(table))
    if not any_rows:
        yield schema.empty_table()


def _read_whole(file: pq.ParquetFile, chosen: list[str]) -> pa.Table:
    """Arrow keeps every column's buffers until a read ends, which doubles the memory of a wide table."""
    if len(chosen) <= _COLUMNS_AT_ONCE:
        return file.read(None if chosen == file.schema_arrow.names else chosen)
    columns: dict[str, pa.ChunkedArray] = {}
    for first in range(0, len(chosen), _COLUMNS_AT_ONCE):
        part = file.read(chosen[first : first + _COLUMNS_AT_ONCE])
        columns |= zip(part.column_names, part.columns, strict=True)
    return pa.Table.from_arrays([columns[name] for name in chosen], names=chosen)
