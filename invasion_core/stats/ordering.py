"""Putting rows in order of group and value, in little memory."""

import numpy as np
from numpy.typing import NDArray

from invasion_core.values.arrays import Floats

Indices = NDArray[np.int64]
RowNumbers = NDArray[np.signedinteger]
"""Row numbers, in a `row_type`."""


def row_type(count: int) -> type[np.signedinteger]:
    """The smaller type that can number so many rows."""
    return np.int32 if count < 2**31 else np.int64


def order_by_group(values: Floats, codes: NDArray[np.int32]) -> RowNumbers:
    """By group and then by value. Of equal values the earlier row ranks higher, as in the paper's results."""
    # Stable sorts take several times as long as these.
    order = values.argsort().astype(row_type(len(values)))
    if not (rises := _rises(values[order])).all():
        last = len(order) - 1
        order = last - _sorted_by(rises.cumsum(dtype=order.dtype) - 1, last - order)
    return order[_sorted_by(codes[order], np.arange(len(order), dtype=order.dtype))]


def _rises(ascending: Floats) -> NDArray[np.bool_]:
    """Which values differ from the one before."""
    rises = np.ones(len(ascending), np.bool_)
    np.greater(ascending[1:], ascending[:-1], out=rises[1:])
    return rises


def _sorted_by(keys: NDArray[np.integer], rows: RowNumbers) -> RowNumbers:
    """`rows` in order of their keys and then of themselves, by sorting both in one number."""
    shift = len(rows).bit_length()
    both = np.left_shift(keys, shift, dtype=np.int64)
    both |= rows
    both.sort()
    both &= (1 << shift) - 1
    return both.astype(rows.dtype)
