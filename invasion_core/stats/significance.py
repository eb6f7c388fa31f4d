"""P-values of t and F tests, kept as -log10 p so that none underflows."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from invasion_core.values.arrays import Floats

_TINY = np.finfo(np.float64).tiny
_EPSILON = np.finfo(np.float64).eps
_FAR_TAIL = 1e-280
_MOST_TERMS = 1000


def neg_log10_p(r2: ArrayLike, residual_df: ArrayLike, model_df: ArrayLike = 1) -> Floats:
    """The F test of a model that explains the share `r2` of a sum of squares; with one parameter, the t test."""
    explained, a, b = np.broadcast_arrays(np.atleast_1d(r2), np.divide(residual_df, 2), np.divide(model_df, 2))
    # A perfect fit is only known to be perfect to rounding.
    explained = np.minimum(explained, 1 - _EPSILON)
    p = special.betainc(a, b, 1 - explained)
    logs = np.log(np.maximum(p, _FAR_TAIL))
    if (far := p < _FAR_TAIL).any():
        logs[far] = _log_beta_tail(a[far], b[far], 1 - explained[far])
    return np.abs(logs) / np.log(10)


def p_value(neg_log10: Floats) -> Floats:
    """Stops at the smallest float, 2.2e-308, and not at 0."""
    return np.maximum(10.0**-neg_log10, _TINY)


def _log_beta_tail(a: Floats, b: Floats, x: Floats) -> Floats:
    """ln I_x(a, b) from its continued fraction, by Lentz's method. Far in the tail it needs few terms."""
    upper, lower = np.ones_like(x), 1 / (1 - (a + b) * x / (a + 1))
    fraction = lower.copy()
    for m in range(1, _MOST_TERMS):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            upper, lower = 1 + term / upper, 1 / (1 + term * lower)
            fraction *= upper * lower
        if np.all(np.abs(upper * lower - 1) < 1e-13):
            break
    return a * np.log(x) + b * np.log1p(-x) - np.log(a) - special.betaln(a, b) + np.log(fraction)
