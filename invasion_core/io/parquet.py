"""Reading a Parquet file in flat memory, and checked."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from invasion_core.io.arrow_ipc import open_arrow
from invasion_core.io.location import Location, RemotePath, open_input
from invasion_core.io.suffixes import ARROW_SUFFIXES

# What passes through the buffer is copied twice, and the rest of a page once. Remote reads are better few.
_LOCAL_BUFFER, _REMOTE_BUFFER = 2**16, 2**20


@contextmanager
def open_parquet(
    path: Location, metadata: pq.FileMetaData | None = None, encoded: Sequence[str] = ()
) -> Iterator[pq.ParquetFile]:
    """Or an Arrow IPC file, by its extension."""
    opener = open_arrow if path.suffix.lower() in ARROW_SUFFIXES else _open_parquet
    with opener(path, metadata, encoded) as file:
        yield file


@contextmanager
def _open_parquet(path: Location, metadata: pq.FileMetaData | None, encoded: Sequence[str]) -> Iterator[pq.ParquetFile]:
    # Arrow does not close a stream that it is given, and Windows does not replace an open file.
    with open_input(path) as stream:
        # Without these two buffer settings Arrow holds a whole row group, or the whole file.
        file = pq.ParquetFile(
            stream,
            metadata=metadata,
            read_dictionary=encoded or None,
            pre_buffer=False,
            buffer_size=_REMOTE_BUFFER if isinstance(path, RemotePath) else _LOCAL_BUFFER,
            page_checksum_verification=True,
        )
        # Some writers leave the total at zero.
        if metadata is None and file.metadata.num_rows:
            check_rows(file, file.metadata.num_rows)
        yield file


def check_rows(file: pq.ParquetFile, n_rows: int, groups: Iterable[int] | None = None) -> None:
    """Arrow takes a column that damage has cut short for the end of the data, and says nothing."""
    groups = range(file.num_row_groups) if groups is None else groups
    promised = sum(file.metadata.row_group(group).num_rows for group in groups)
    if n_rows != promised:
        raise pa.ArrowInvalid(f"{n_rows:,} rows were found where its footer promises {promised:,}")


def read_pieces(
    file: pq.ParquetFile,
    piece_rows: int,
    groups: Sequence[int] | None = None,
    columns: Sequence[str] | None = None,
    *,
    use_threads: bool = True,
) -> Iterator[pa.Table]:
    """The rows of some row groups, or of all. Raises at the end if any are missing."""
    groups = range(file.num_row_groups) if groups is None else groups
    # Arrow cannot build one batch of nested dictionaries from several row groups.
    singly = len(groups) > 1 and "dictionary" in str(file.schema_arrow)
    spans = [[group] for group in groups] if singly else [groups]
    for span in filter(None, spans):
        n_rows = 0
        for batch in file.iter_batches(piece_rows, span, columns, use_threads=use_threads):
            n_rows += len(batch)
            yield pa.Table.from_batches([batch])
        check_rows(file, n_rows, span)


class _NoPages(io.RawIOBase):
    """A file that seems endless and gives no bytes."""

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return b""

    def seek(self, offset: int, whence: int = 0) -> int:
        return 0

    def tell(self) -> int:
        return 2**62


def check_column_chunks(metadata: pq.FileMetaData) -> None:
    """Call this before `row_group(i).column(j)`, which aborts the process if that entry of the footer is damaged.

    Arrow's reader raises an error for the same damage. Given no pages, it visits every entry and decodes nothing.
    """
    with pq.ParquetFile(_NoPages(), metadata=metadata, pre_buffer=False, buffer_size=64) as file:
        next(file.iter_batches(1, use_threads=False), None)
