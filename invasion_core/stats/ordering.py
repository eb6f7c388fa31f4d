"""Stable orders from NumPy's `sort`, which is several times as fast as its stable `argsort` or `lexsort`."""

import numpy as np
from numpy.typing import NDArray


def integer_order(keys: NDArray[np.integer]) -> NDArray[np.int64]:
    """The stable order of keys that leave room in 63 bits for their position."""
    bits = len(keys).bit_length()
    return np.sort(np.left_shift(keys, bits, dtype=np.int64) | np.arange(len(keys))) & (2**bits - 1)


def float_order(values: NDArray[np.float64]) -> NDArray[np.int64]:
    """The stable order of values without NaN."""
    # Adding 0 makes the two zeros one. A key sorts as its value does, but has its position for last digits.
    keys, last = (values + 0.0).view(np.int64), 2 ** len(values).bit_length() - 1
    keys[keys < 0] ^= 2**63 - 1
    keys &= ~last
    keys |= np.arange(len(keys))
    keys.sort()
    close = np.zeros(len(keys), np.bool_)
    close[1:] = (keys[1:] ^ keys[:-1]).view(np.uint64) <= last
    close[:-1] |= close[1:]
    keys &= last
    rows = keys[close]
    keys[close] = rows[np.argsort(values[rows], kind="stable")]
    return keys
