"""Telling whether rows agree on some columns, whatever the columns' types.

Numba and `pyarrow.compute` are imported where they are used, since other layouts need neither.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.values.arrays import is_number, null_mask, single_chunk, to_numpy

_PLAIN_TYPES = {pa.null(): "i1", pa.bool_(): "i1", pa.string_view(): "binary", pa.binary_view(): "binary"}


def _plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    array = single_chunk(column)
    array = array.storage if isinstance(array, pa.ExtensionArray) else array
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    return array.cast(_PLAIN_TYPES[array.type]) if array.type in _PLAIN_TYPES else array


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


def changes(table: pa.Table, names: Sequence[str]) -> NDArray[np.bool_]:
    """For each row after the first, whether any of the columns differs from the row before."""
    import pyarrow.compute as pc

    changed = np.zeros(max(len(table) - 1, 0), np.bool_)
    for name in names if len(changed) else ():
        array = single_chunk(table[name])
        distinct = pa.types.is_dictionary(array.type) and len(array.dictionary.unique()) == len(array.dictionary)
        array = array.indices if distinct else _plain(array)
        if is_number(array.type):
            # By bit pattern, so that NaN equals NaN.
            width = array.type.byte_width
            bits = np.frombuffer(array.buffers()[1], f"u{width}", len(array), array.offset * width)
            differs = bits[1:] != bits[:-1]
        else:
            differs = to_numpy(pc.not_equal(array[1:], array[:-1]))
        if array.null_count:
            nulls = null_mask(array)
            differs = np.where(nulls[1:] | nulls[:-1], nulls[1:] != nulls[:-1], differs)
        changed |= differs
    return changed


def row_hashes(table: pa.Table) -> NDArray[np.uint64]:
    """Eight bytes a row, with which repeats can be found in a file too large to hold."""
    from invasion_core.layouts.byte_kernels import mix_in

    hashes = np.zeros(len(table), np.uint64)
    for column in table.columns if len(table) else ():
        array = _plain(column)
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
