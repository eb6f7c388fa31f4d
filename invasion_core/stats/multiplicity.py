"""Corrections for testing many hypotheses at once.

Each takes an array of any shape as one family. NaN marks a test that was not made: it stays NaN and is not counted.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from invasion_core.values.arrays import Floats


def holm(p: ArrayLike) -> Floats:
    """Holm's step-down p-values, which hold the chance of any false positive."""
    return _adjust(p, _holm)


def benjamini_hochberg(p: ArrayLike) -> Floats:
    """Benjamini and Hochberg's q-values, which hold the false discovery rate."""
    return _adjust(p, _benjamini_hochberg)


def _adjust(p: ArrayLike, rule: Callable[[Floats], Floats]) -> Floats:
    adjusted = np.array(p, dtype=np.float64)
    tested = ~np.isnan(adjusted)
    if np.count_nonzero(tested) > 1:
        adjusted[tested] = rule(adjusted[tested])
    return adjusted


def _holm(p: Floats) -> Floats:
    order = np.argsort(p)
    remaining = np.arange(len(p), 0, -1)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * remaining)
    return np.minimum(adjusted, 1)


def _benjamini_hochberg(p: Floats) -> Floats:
    """As `scipy.stats.false_discovery_control`, whose import takes longer than most analyses."""
    order = np.argsort(p)[::-1]
    rank = np.arange(len(p), 0, -1)
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum.accumulate(p[order] * (len(p) / rank))
    return np.minimum(adjusted, 1)
