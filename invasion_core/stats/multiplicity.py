"""Corrections for testing many hypotheses at once.

Each takes an array of any shape as one family. NaN marks a test that was not made: it stays NaN and is not counted.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def holm(p: ArrayLike) -> Floats:
    """Holm's step-down p-values, which hold the chance of any false positive."""
    return _adjust(p, lambda ascending, rank: np.maximum.accumulate(ascending * rank[::-1]))


def benjamini_hochberg(p: ArrayLike) -> Floats:
    """Benjamini and Hochberg's q-values, which hold the false discovery rate."""
    return _adjust(p, lambda ascending, rank: np.minimum.accumulate((ascending * len(rank) / rank)[::-1])[::-1])


def _adjust(p: ArrayLike, rule: Callable[[Floats, Floats], Floats]) -> Floats:
    given = np.asarray(p, dtype=np.float64)
    flat = given.ravel()
    # NaN sorts last.
    order = np.argsort(flat)[: np.count_nonzero(~np.isnan(flat))]
    adjusted = np.full(flat.shape, np.nan)
    adjusted[order] = np.minimum(rule(flat[order], np.arange(1.0, len(order) + 1)), 1.0)
    return adjusted.reshape(given.shape)
