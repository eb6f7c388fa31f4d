"""The rank-k subspace of the samples, fitted with a noise level for each entry and little weight on outliers."""

from typing import NamedTuple

import numpy as np

from invasion_core.deconvolution.noise import NoisyRows, weigh
from invasion_core.deconvolution.solution import Matrix
from invasion_core.deconvolution.solvers import FREE, normal_equations, solve_normal, solve_rows

# The brightest rows hold most of the expression, and faint probes are bent by background and normalisation.
FITTED_ROWS = 1000
_ROUNDS = 10


class Subspace(NamedTuple):
    loadings: Matrix
    """(k, rows)"""
    scores: Matrix
    """(k, samples)"""
    weights: Matrix
    """(rows, samples): inverse variances, lowered for outliers and zero where missing."""


def leading_scores(rows: NoisyRows, seen: Matrix, k: int) -> Matrix:
    """The first k right singular vectors of the scaled rows, with row means in place of unseen entries."""
    scaled = np.minimum(rows.values, rows.cap)
    scaled *= seen
    scaled /= rows.level
    np.copyto(scaled, (scaled.sum(axis=1) / np.maximum(seen.sum(axis=1), 1))[:, None], where=~seen)
    if len(scaled) < scaled.shape[1]:
        return np.linalg.svd(scaled, full_matrices=False)[2][:k]
    return np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1][:, :k].T


def fit_subspace(rows: NoisyRows, start: Matrix, rounds: int = _ROUNDS, move_scores: bool = True) -> Subspace:
    """Alternate between weights, scores and loadings. Without `move_scores`, this is a robust regression."""
    scores = start
    loadings = solve_rows(np.minimum(rows.values, rows.cap), rows.seen, scores, FREE)
    weights = np.empty(rows.values.shape)
    for _ in range(rounds):
        weigh(rows, np.matmul(loadings.T, scores, out=weights), len(scores))
        if move_scores:
            scores = np.linalg.qr(solve_normal(*normal_equations(loadings, rows.values, weights), FREE).T)[0].T
        loadings = solve_rows(rows.values, weights, scores, FREE)
    return Subspace(loadings, scores, weights)


def covariances(grams: Matrix) -> Matrix:
    """The sampling covariance of each solution, from its Gram matrix."""
    return np.linalg.inv(grams + np.eye(grams.shape[1]) * (1e-10 * grams + 1e-100))
