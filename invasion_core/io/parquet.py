"""Opening a Parquet file so that it is read in flat memory, and checked."""

from collections.abc import Sequence

import pyarrow.parquet as pq

from invasion_core.io.location import Location, open_input

_READ_BUFFER = 2**20


def open_parquet(
    path: Location, metadata: pq.FileMetaData | None = None, encoded: Sequence[str] = ()
) -> pq.ParquetFile:
    # Without these two buffer settings Arrow holds a whole row group, or the whole file.
    return pq.ParquetFile(
        open_input(path),
        metadata=metadata,
        read_dictionary=encoded or None,
        pre_buffer=False,
        buffer_size=_READ_BUFFER,
        page_checksum_verification=True,
    )
