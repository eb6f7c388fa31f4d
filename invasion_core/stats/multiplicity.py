"""Corrections for testing many hypotheses at once.

Each takes an array of any shape as one family. NaN marks a test that was not made: it stays NaN and is not counted.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core.stats.ordering import float_order

Floats = NDArray[np.float64]


def holm(p: ArrayLike) -> Floats:
    """Holm's step-down p-values, which hold the chance of any false positive."""
    return _adjust(p, _holm)


def benjamini_hochberg(p: ArrayLike) -> Floats:
    """Benjamini and Hochberg's q-values, which hold the false discovery rate."""
    return _adjust(p, _benjamini_hochberg)


def _adjust(p: ArrayLike, rule: Callable[[Floats], Floats]) -> Floats:
    given = np.asarray(p, dtype=np.float64)
    if not (missing := np.isnan(given)).any():
        return rule(given.ravel()).reshape(given.shape)
    adjusted = given.copy()
    adjusted[~missing] = rule(given[~missing])
    return adjusted


def _holm(p: Floats) -> Floats:
    # While half the tests remain, a p-value of 2 / n or more becomes 1. Those need no sorting.
    small = (p < 2 / max(len(p), 1)).nonzero()[0]
    order = small[p[small].argsort()] if 2 * len(small) < len(p) else float_order(p)
    adjusted = np.ones(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), len(p) - len(order), -1.0)), 1)
    return adjusted


def _benjamini_hochberg(p: Floats) -> Floats:
    order = float_order(p)[::-1]
    scaled, adjusted = p[order], np.empty(len(p))
    scaled *= len(p)
    scaled /= np.arange(len(p), 0, -1.0)
    adjusted[order] = np.minimum.accumulate(scaled, out=scaled)
    return adjusted
