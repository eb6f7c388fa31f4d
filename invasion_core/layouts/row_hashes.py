"""Finding rows that occur twice, in a file that may be too large to hold."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.tables.changes import comparable
from invasion_core.values.arrays import null_mask


def _as_bytes(array: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """The bytes of all values, and where each value's begin and end."""
    if pa.types.is_primitive(array.type) or isinstance(array.type, pa.FixedSizeBinaryType):
        width = array.type.byte_width
        offsets = np.arange(len(array) + 1, dtype=np.int32) * np.int32(width)
        data = np.frombuffer(array.buffers()[1], np.uint8)[array.offset * width :]
    else:
        array = array if array.type in (pa.string(), pa.binary()) else array.cast(pa.binary())
        offsets = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)
        data = np.frombuffer(array.buffers()[2] or b"", np.uint8)
    data.flags.writeable = offsets.flags.writeable = False
    return data, offsets


def row_hashes(table: pa.Table) -> NDArray[np.uint64]:
    """Eight bytes for each row."""
    # Here, since other layouts need no Numba.
    from invasion_core.layouts.byte_kernels import mix_in

    hashes = np.zeros(len(table), np.uint64)
    if not len(table):
        return hashes
    for column in table.columns:
        array = comparable(column)
        mix_in(*_as_bytes(array), null_mask(array), hashes)
    return hashes


def repeated_hash(hashes: NDArray[np.uint64]) -> np.uint64 | None:
    """A value that occurs twice, or None. Sorts `hashes` in place, to need no second copy."""
    hashes.sort()
    return next(iter(hashes[1:][hashes[1:] == hashes[:-1]]), None)


def first_repeat(table: pa.Table) -> int | None:
    """The position of a row that occurs twice, or None."""
    hashes = row_hashes(table)
    repeated = repeated_hash(hashes.copy())
    return None if repeated is None else int(np.argmax(hashes == repeated))
