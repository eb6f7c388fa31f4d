"""Array types, and sums over the rows that share a code."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

Floats = NDArray[np.float64]
Codes = NDArray[np.integer]
Flags = NDArray[np.bool_]

MAD_TO_SD = 1.482602218505602


def group_sums(values: Floats, codes: Codes, count: int) -> Floats:
    """The sum of the rows of `values` that have each code."""
    n_rows = len(codes)
    membership = csc_array((np.ones(n_rows), codes, np.arange(n_rows + 1)), shape=(count, n_rows))
    return membership @ values


def group_means(values: Floats, codes: Codes, count: int) -> Floats:
    """Zero for a code without rows."""
    sizes = np.bincount(codes, minlength=count)
    return group_sums(values, codes, count) / np.maximum(sizes, 1)[:, None]
