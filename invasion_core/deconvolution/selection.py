"""Choosing the number of populations by masking entries and predicting them."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from invasion_core.deconvolution import noise, rad, subspace
from invasion_core.deconvolution.solution import Matrix
from invasion_core.deconvolution.solvers import FREE, side, solve
from invasion_core.runtime.threads import Progress, thread_map
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import Flags

MOST_ROWS, MOST_SAMPLES = subspace.FITTED_ROWS, 200
_SWEEPS, _WEIGHT_ROUNDS = 4, 4
_LEAST_GAIN = 0.01

Scorer = Callable[[int, Flags], list[float]]
"""From a fold's number and its held-out entries to the summed loss at each k."""


def choose_k(
    values: Matrix,
    most: int,
    folds: int,
    published: bool,
    seed: np.random.SeedSequence,
    threads: int | None,
    progress: Progress | None,
) -> tuple[int, pa.Table]:
    """The chosen k, and the held-out error at k = 1 to `most`. A large matrix is represented by a random part."""
    rng = np.random.default_rng(seed)
    if not published:
        values = values[noise.prepare(values).brightest_places(MOST_ROWS)]
    values = _random_part(values, rng)
    seen = ~np.isnan(values)
    folds = min(folds, int(seen.sum()))
    fold_of = np.full(values.shape, -1)
    fold_of[seen] = rng.permutation(int(seen.sum())) % folds
    score = _published(values, most, seed.spawn(folds)) if published else _weighted(values, most, threads)

    def run(fold: int) -> Matrix:
        held = fold_of == fold
        return np.array(score(fold, held)) / held.sum()

    errors = np.array(thread_map(run, range(folds), threads, progress))
    means, spreads = errors.mean(axis=0), errors.std(axis=0, ddof=1) / np.sqrt(folds)
    k = int(means.argmin()) + 1 if published else _sharpest_bend(errors, values.shape[1])
    sizes = np.arange(1, most + 1)
    return k, result_table({"k": sizes, "error": means, "standard_error": spreads, "chosen": sizes == k})


def _random_part(values: Matrix, rng: np.random.Generator) -> Matrix:
    if len(values) > MOST_ROWS:
        # Most rows of a count matrix are barely detected, and say little about k.
        means = np.nanmean(values, axis=1)
        bright = np.argsort(means)[-max(len(values) // 2, MOST_ROWS) :]
        values = values[np.sort(rng.choice(bright, MOST_ROWS, replace=False))]
    if values.shape[1] > MOST_SAMPLES:
        values = values[:, np.sort(rng.choice(values.shape[1], MOST_SAMPLES, replace=False))]
    return values


def _published(values: Matrix, most: int, seeds: list[np.random.SeedSequence]) -> Scorer:
    def score(fold: int, held: Flags) -> list[float]:
        problem, rng = rad.masked_problem(np.where(held, np.nan, values)), np.random.default_rng(seeds[fold])
        fits = (rad.descend(problem, rad.random_start(values.shape, k, rng)) for k in range(1, most + 1))
        return [np.square((fit.profiles.T @ fit.fractions - values)[held]).sum() for fit in fits]

    return score


def _weighted(values: Matrix, most: int, threads: int | None) -> Scorer:
    """Anchoring does not change predictions, so only the subspace is refitted, from a start blind to the fold."""
    rows = noise.prepare(_at_one_depth(values))
    start = subspace.leading_scores(rows, rows.seen, most)
    weights = thread_map(
        lambda k: subspace.fit_subspace(rows, start[:k], _WEIGHT_ROUNDS).weights, range(1, most + 1), threads
    )

    def score(fold: int, held: Flags) -> list[float]:
        kept, (row, column) = rows.seen & ~held, np.nonzero(held)
        blind, losses = subspace.leading_scores(rows, kept, most), []
        for k in range(1, most + 1):
            masked, scores = weights[k - 1] * kept, blind[:k]
            by_row, by_sample = side(rows.values.T, masked.T), side(rows.values, masked)
            for _ in range(_SWEEPS):
                loadings = solve(by_row, scores, FREE)
                scores = solve(by_sample, loadings, FREE)
            predicted = (loadings[:, row] * scores[:, column]).sum(axis=0)
            losses.append(np.log1p(np.square((predicted - rows.values[held]) / rows.level[row, 0])).sum())
        return losses

    return score


def _at_one_depth(values: Matrix) -> Matrix:
    """So that deep samples do not outweigh the others, and spikes do not count as depth."""
    rows = noise.prepare(values)
    depth = np.minimum(rows.values, rows.cap).sum(axis=0) / np.maximum(rows.level[:, 0] @ rows.seen, 1e-300)
    return values / np.where(depth > 0, depth, 1)


def _sharpest_bend(errors: Matrix, samples: int) -> int:
    """Of the k that improve on all smaller ones beyond chance, that whose gain is the most times the next one's.

    The least error lies at too large a k, because lanes, batches and saturation are predictable too. This is the
    eigenvalue ratio of Ahn and Horenstein (2013, doi:10.3982/ECTA8968), on held-out gains.
    """
    means = errors.mean(axis=0)
    gains = np.r_[0, -np.diff(np.minimum.accumulate(means)), 0]
    negligible = max(_LEAST_GAIN * gains.sum(), 1e-12)
    # One dimension of pure noise holds about this much.
    floor = max(negligible, means.min() / samples)
    bends = np.zeros(len(means))
    for index in range(1, len(means)):
        by_fold = errors[:, means[:index].argmin()] - errors[:, index]
        if gains[index] > max(negligible, 2 * by_fold.std(ddof=1) / np.sqrt(len(by_fold))):
            bends[index] = gains[index] / max(gains[index + 1 :].max(), floor)
    return int(bends.argmax()) + 1
