"""Telling whether rows agree on some columns, whatever the columns' types."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.arrays import is_number, null_mask, single_chunk, to_numpy
from invasion_core.jit import frozen, inline, lean_kernel

_STRETCH = 64
_FNV_PRIME = np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _plain(column: pa.ChunkedArray) -> pa.Array:
    array = single_chunk(column)
    array = array.storage if isinstance(array, pa.ExtensionArray) else array
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _as_bytes(array: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """The bytes of all values, and where each value's begin and end."""
    if pa.types.is_null(array.type) or pa.types.is_boolean(array.type):
        array = array.cast(pa.int8())
    if pa.types.is_primitive(array.type) or isinstance(array.type, pa.FixedSizeBinaryType):
        width = array.type.byte_width
        offsets = np.arange(len(array) + 1, dtype=np.int32) * np.int32(width)
        data = np.frombuffer(array.buffers()[1], np.uint8)[array.offset * width :]
    else:
        array = array if array.type in (pa.string(), pa.binary()) else array.cast(pa.binary())
        offsets = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)
        data = np.frombuffer(array.buffers()[2] or b"", np.uint8)
    return frozen(data), frozen(offsets)


def changes(table: pa.Table, names: Sequence[str]) -> NDArray[np.bool_]:
    """For each row after the first, whether any of the columns differs from the row before."""
    changed = np.zeros(max(len(table) - 1, 0), np.bool_)
    for name in names if len(changed) else ():
        array = _plain(table[name])
        if is_number(array.type) and not array.null_count:
            # By bit pattern, so that NaN equals NaN.
            bits = to_numpy(array).view(f"u{array.type.byte_width}")
            differs = bits[1:] != bits[:-1]
        else:
            differs = np.zeros_like(changed)
            _compare_neighbours(*_as_bytes(array), differs)
        if array.null_count:
            nulls = null_mask(array)
            differs = np.where(nulls[1:] | nulls[:-1], nulls[1:] != nulls[:-1], differs)
        changed |= differs
    return changed


def row_hashes(table: pa.Table) -> NDArray[np.uint64]:
    """Eight bytes a row, with which repeats can be found in a file too large to hold."""
    hashes = np.zeros(len(table), np.uint64)
    for column in table.columns if len(table) else ():
        array = _plain(column)
        _mix_in(*_as_bytes(array), null_mask(array), hashes)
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


@inline
def _all_equal(data: NDArray[np.uint8], offsets: NDArray[np.int32]) -> bool:
    """Values of one length are all equal if their bytes equal themselves shifted by that length."""
    length, mismatch = offsets[1] - offsets[0], 0
    for row in range(len(offsets) - 1):
        mismatch |= offsets[np.uint64(row + 1)] - offsets[row] - length
    if mismatch:
        return False
    earlier, later = data[offsets[0] : offsets[-2]], data[offsets[1] : offsets[-1]]
    for i in range(len(later)):
        mismatch |= earlier[i] ^ later[i]
    return mismatch == 0


@lean_kernel
def _compare_neighbours(data: NDArray[np.uint8], offsets: NDArray[np.int32], differs: NDArray[np.bool_]) -> None:
    for first in range(0, len(differs), _STRETCH):
        if not _all_equal(data, offsets[first : first + _STRETCH + 2]):
            for row in range(first, min(first + _STRETCH, len(differs))):
                differs[row] = not _all_equal(data, offsets[row : row + 3])


@lean_kernel
def _mix_in(
    data: NDArray[np.uint8], offsets: NDArray[np.int32], nulls: NDArray[np.bool_], hashes: NDArray[np.uint64]
) -> None:
    for row in range(len(hashes)):
        value = hashes[row] + _GOLDEN + np.uint64(nulls[row])
        if not nulls[row]:
            for i in range(offsets[row], offsets[row + 1]):
                value = (value ^ data[i]) * _FNV_PRIME
                value ^= value >> np.uint64(29)
        value *= _GOLDEN
        hashes[row] = value ^ (value >> np.uint64(32))
