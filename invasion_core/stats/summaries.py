"""Sums and means over the rows that share a code, and the robust spread."""

import math

import numpy as np
from numpy.typing import NDArray

from invasion_core.values.arrays import Codes, Floats

MAD_TO_SD = 1.482602218505602
"""Turns the median absolute deviation of normal data into their standard deviation."""


def sums_by_code(values: NDArray, codes: Codes, count: int | None = None) -> Floats:
    """The sum of the rows of `values` that have each code from 0, up to `count` or else to the highest."""
    # Some commands need only the constant above, and nothing else of SciPy.
    from scipy.sparse import csc_array

    n_rows, *shape = values.shape
    count = int(codes.max(initial=-1)) + 1 if count is None else count
    membership = csc_array((np.ones(n_rows), codes, np.arange(n_rows + 1)), shape=(count, n_rows))
    return (membership @ values.reshape(n_rows, math.prod(shape))).reshape(count, *shape)


def means_by_code(values: Floats, codes: Codes, count: int) -> Floats:
    """Zero for a code without rows."""
    sizes = np.bincount(codes, minlength=count)
    return sums_by_code(values, codes, count) / np.maximum(sizes, 1)[:, None]
