"""The rank-k subspace of the samples, fitted with a noise level for each entry and little weight on outliers."""

from typing import NamedTuple

import numpy as np

from invasion_core.deconvolution.solution import Matrix
from invasion_core.deconvolution.solvers import FREE, normal_equations, solve_normal, solve_rows
from invasion_core.runtime.jit import kernel

_ROUNDS = 10
_STUDENT_DEGREES = 3.0
_PRIOR_DEGREES = 8.0
_CURVE_POINTS, _CURVE_ENTRIES = 12, 20_000
_MEDIAN_TO_SD = 1.4826
# No measurement is trusted to better than this share of its row's level, which also bounds the weights of exact data.
_LEAST_NOISE = 1e-4
# A fit near zero is itself uncertain, so its noise is read off the curve at this share of the row's level higher.
_LEVEL_SHARE = 0.1
_BEYOND = 4.0 ** np.arange(1, 8)


class Rows(NamedTuple):
    """A matrix of rows x samples, ready to be fitted."""

    values: Matrix
    """Zero where missing."""
    seen: Matrix
    cap: Matrix
    """(rows, 1): where spikes are cut off, for starting points."""
    level: Matrix
    """(rows, 1): the row's mean plus a floor, so that dividing by it does not blow up faint rows."""


class Fit(NamedTuple):
    loadings: Matrix
    """(k, rows)"""
    scores: Matrix
    """(k, samples)"""
    weights: Matrix
    """(rows, samples): inverse variances, lowered for outliers and zero where missing."""


def prepare(values: Matrix) -> Rows:
    values = np.ascontiguousarray(values)
    seen = ~np.isnan(values)
    filled, counts = values if seen.all() else np.where(seen, values, 0), np.maximum(seen.sum(axis=1, keepdims=True), 1)
    high = np.take_along_axis(np.sort(filled, axis=1), values.shape[1] - 1 - counts // 10, axis=1)
    cap = np.where(high > 0, 1.5 * high, np.inf)
    means = np.minimum(filled, cap).sum(axis=1, keepdims=True) / counts
    floor = np.quantile(means[means > 0], 0.25) if means.any() else 1.0
    return Rows(filled, seen, cap, means + floor)


def leading_scores(rows: Rows, seen: Matrix, k: int) -> Matrix:
    """The first k right singular vectors of the scaled rows, with row means in place of unseen entries."""
    scaled = np.minimum(rows.values, rows.cap)
    scaled *= seen
    scaled /= rows.level
    np.copyto(scaled, (scaled.sum(axis=1) / np.maximum(seen.sum(axis=1), 1))[:, None], where=~seen)
    if len(scaled) < scaled.shape[1]:
        return np.linalg.svd(scaled, full_matrices=False)[2][:k]
    return np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1][:, :k].T


def fit_subspace(rows: Rows, start: Matrix, rounds: int = _ROUNDS, move_scores: bool = True) -> Fit:
    """Alternate between weights, scores and loadings. Without `move_scores`, this is a robust regression."""
    scores = start
    loadings = solve_rows(np.minimum(rows.values, rows.cap), rows.seen, scores, FREE)
    entries = np.flatnonzero(rows.seen)
    if len(entries) > _CURVE_ENTRIES:
        entries = entries[np.random.default_rng(0).integers(len(entries), size=_CURVE_ENTRIES)]
    values, level = rows.values.take(entries), rows.level.take(entries // rows.values.shape[1])
    counts = rows.seen.sum(axis=1)
    overfit = np.sqrt(np.median(counts / np.maximum(counts - len(scores), 1)))
    weights = np.empty(rows.values.shape)
    for _ in range(rounds):
        fitted = np.matmul(loadings.T, scores, out=weights).take(entries)
        levels, noise = _noise_curve(np.maximum(fitted, 0) + _LEVEL_SHARE * level, overfit * np.abs(values - fitted))
        _weigh(rows.values, rows.seen, rows.level, len(scores), levels, noise, weights)
        if move_scores:
            scores = np.linalg.qr(solve_normal(*normal_equations(loadings, rows.values, weights), FREE).T)[0].T
        loadings = solve_rows(rows.values, weights, scores, FREE)
    return Fit(loadings, scores, weights)


def _noise_curve(expected: Matrix, errors: Matrix) -> tuple[Matrix, Matrix]:
    """Noise against expression, from the median error in bins of equal count: flat, Poisson or proportional."""
    points = int(np.clip(len(errors) // 100, 1, _CURVE_POINTS))
    bins = np.argsort(expected)[len(errors) % points :].reshape(points, -1)
    levels, centres = expected[bins[:, half := bins.shape[1] // 2]], np.sort(errors[bins])[:, [half, ~half]]
    noise = np.maximum.accumulate(centres.mean(axis=1)) * _MEDIAN_TO_SD
    # Past the last bin, noise grows as the power of expression that it followed over the upper half.
    middle = points // 2
    growing = noise[middle] > 0 and levels[-1] > levels[middle]
    power = np.log(noise[-1] / noise[middle]) / np.log(levels[-1] / levels[middle]) if growing else 0.0
    return np.r_[levels, levels[-1] * _BEYOND], np.r_[noise, noise[-1] * _BEYOND ** min(power, 1)]


@kernel
def _weigh(values: Matrix, seen: Matrix, level: Matrix, k: int, levels: Matrix, noise: Matrix, weights: Matrix) -> None:
    """Turn the fitted values in `weights` into Student-t weights. Noise is the curve times a factor per row."""
    count = values.shape[1]
    variances = np.empty(count)
    for i in range(len(values)):
        for j in range(count):
            variances[j] = noise[0]
        for knot in range(len(levels) - 1):
            start, width = levels[knot] - _LEVEL_SHARE * level[i, 0], levels[knot + 1] - levels[knot]
            slope = (noise[knot + 1] - noise[knot]) / width if width > 0 else 0.0
            for j in range(count):
                variances[j] += slope * min(max(max(weights[i, j], 0.0) - start, 0.0), width)
        spread = observed = 0.0
        for j in range(count):
            variances[j] = max(variances[j], _LEAST_NOISE * level[i, 0]) ** 2
            weights[i, j] = (values[i, j] - weights[i, j]) ** 2 / variances[j]
            spread += min(weights[i, j], 9.0) * seen[i, j]
            observed += seen[i, j]
        factor = max((_PRIOR_DEGREES + spread) / (_PRIOR_DEGREES + max(observed - k, 1.0)), 1.0)
        for j in range(count):
            heavy = variances[j] * (_STUDENT_DEGREES * factor + weights[i, j])
            weights[i, j] = seen[i, j] * (_STUDENT_DEGREES + 1) / heavy


def covariances(grams: Matrix) -> Matrix:
    """The sampling covariance of each solution, from its Gram matrix."""
    return np.linalg.inv(grams + np.eye(grams.shape[1]) * (1e-10 * grams + 1e-100))
