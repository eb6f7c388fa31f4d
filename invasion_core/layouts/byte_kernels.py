"""Hashing values that are stored as bytes, end to end."""

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.jit import lean_kernel

_FNV_PRIME = np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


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
