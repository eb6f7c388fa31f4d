"""Comparing and hashing values that are stored as bytes, end to end."""

import numpy as np
from numpy.typing import NDArray

from invasion_core.jit import inline, lean_kernel

_STRETCH = 64
_FNV_PRIME = np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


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
def compare_neighbours(data: NDArray[np.uint8], offsets: NDArray[np.int32], differs: NDArray[np.bool_]) -> None:
    for first in range(0, len(differs), _STRETCH):
        if not _all_equal(data, offsets[first : first + _STRETCH + 2]):
            for row in range(first, min(first + _STRETCH, len(differs))):
                differs[row] = not _all_equal(data, offsets[row : row + 3])


@lean_kernel
def mix_in(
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
