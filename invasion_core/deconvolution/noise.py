"""How far each entry can be trusted.

The variance at an expected value m is a + b m + c m^2: an array's background, the Poisson noise of counts in any
unit, and noise in proportion to the signal. The three terms are fitted, so the kind of data need not be known.
"""

from typing import NamedTuple

import numpy as np

from invasion_core.deconvolution.solution import Matrix
from invasion_core.deconvolution.solvers import NON_NEGATIVE, solve_rows
from invasion_core.runtime.jit import kernel

# Residuals beyond three standard deviations count as outliers.
_OUTLYING_SQUARE = 9.0
_PRIOR_DEGREES = 8.0
_SAMPLED_ENTRIES, _STEPS = 20_000, 6
# No measurement is trusted to better than this share of its row's level, which also bounds the weights of exact data.
_LEAST_NOISE = 1e-4
# A fit near zero is itself uncertain, so its noise is that of a value higher by this share of the row's level.
_LEVEL_SHARE = 0.1


class NoisyRows(NamedTuple):
    """A matrix of rows x samples, ready to be fitted."""

    values: Matrix
    """Zero where missing."""
    seen: Matrix
    cap: Matrix
    """(rows, 1): where spikes are cut off, for starting points."""
    level: Matrix
    """(rows, 1): the row's mean plus a floor, so that dividing by it does not blow up faint rows."""

    def brightest_places(self, count: int) -> Matrix:
        return np.sort(np.argsort(self.level[:, 0], kind="stable")[-count:])

    def brightest(self, count: int) -> "NoisyRows":
        if len(self.values) <= count:
            return self
        kept = self.brightest_places(count)
        return NoisyRows(*(field[kept] for field in self))


def prepare(values: Matrix) -> NoisyRows:
    values = np.ascontiguousarray(values)
    seen = ~np.isnan(values)
    filled = values if seen.all() else np.where(seen, values, 0)
    counts = np.maximum(seen.sum(axis=1, keepdims=True), 1)
    high = np.take_along_axis(np.sort(filled, axis=1), values.shape[1] - 1 - counts // 10, axis=1)
    cap = np.where(high > 0, 1.5 * high, np.inf)
    means = np.minimum(filled, cap).sum(axis=1, keepdims=True) / counts
    floor = np.quantile(means[means > 0], 0.25) if means.any() else 1.0
    return NoisyRows(filled, seen, cap, means + floor)


def weigh(rows: NoisyRows, fitted: Matrix, fitted_per_row: int) -> Matrix:
    """Overwrite `fitted` with inverse variances, lowered for noisy rows and outliers, and zero where missing."""
    entries = np.arange(fitted.size) if fitted.size <= _SAMPLED_ENTRIES else _some_entries(fitted.size)
    entries = entries[rows.seen.take(entries)]
    row = entries // fitted.shape[1]
    expected = np.maximum(fitted.take(entries), 0) + _LEVEL_SHARE * rows.level.take(row)
    counts = rows.seen.sum(axis=1)[row]
    overfit = counts / np.maximum(counts - fitted_per_row, 1)
    terms = variance_terms(expected, overfit * np.square(rows.values.take(entries) - fitted.take(entries)))
    _weigh(rows.values, rows.seen, rows.level, fitted_per_row, terms, fitted)
    return fitted


def _some_entries(size: int) -> Matrix:
    return np.random.default_rng(0).integers(size, size=_SAMPLED_ENTRIES)


def variance_terms(expected: Matrix, squares: Matrix) -> Matrix:
    """a, b and c, by a gamma regression of squared residuals in which outliers are cut off."""
    unit = np.median(expected)
    powers = (expected / unit) ** np.arange(3)[:, None]
    squares = np.maximum(squares / unit**2, 1e-30 * powers[2])
    variances = powers[1] * np.median(squares / powers[1])
    for _ in range(_STEPS):
        ratios = np.minimum(squares / variances, _OUTLYING_SQUARE)[None]
        terms = solve_rows(ratios, np.ones(ratios.shape), powers / variances, NON_NEGATIVE)[:, 0]
        variances = terms @ powers
    return terms * [unit**2, unit, 1]


@kernel
def _weigh(values: Matrix, seen: Matrix, level: Matrix, k: int, terms: Matrix, weights: Matrix) -> None:
    count = values.shape[1]
    variances = np.empty(count)
    for i in range(len(values)):
        spread = observed = 0.0
        for j in range(count):
            expected = max(weights[i, j], 0.0) + _LEVEL_SHARE * level[i, 0]
            variance = terms[0] + expected * (terms[1] + expected * terms[2])
            variances[j] = max(variance, (_LEAST_NOISE * level[i, 0]) ** 2)
            weights[i, j] = (values[i, j] - weights[i, j]) ** 2 / variances[j]
            spread += min(weights[i, j], _OUTLYING_SQUARE) * seen[i, j]
            observed += seen[i, j]
        factor = max((_PRIOR_DEGREES + spread) / (_PRIOR_DEGREES + max(observed - k, 1.0)), 1.0)
        for j in range(count):
            weights[i, j] = seen[i, j] / (variances[j] * max(factor, weights[i, j] / _OUTLYING_SQUARE))
