"""Markov chains over the variance parameters alone. Given those, the coefficients are drawn exactly.

A point is log(noise SD) and, for each level, log(SD of levels) and with slopes log(SD of rates) and
atanh(correlation). Steps alternate between a random walk and independent draws from a fitted t distribution.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from invasion_core.growth.likelihood import cholesky, scratch, weighted_gram
from invasion_core.growth.mixed import MixedModel
from invasion_core.growth.priors import Priors
from invasion_core.growth.reduction import Tree
from invasion_core.runtime.jit import lean_kernel
from invasion_core.runtime.threads import thread_map
from invasion_core.values.arrays import Codes, Floats

CHAINS = 4
_TAIL_DF = 5.0
_WARM_UP = (25, 25, 50, 100, 200)
_PIECE = 2000
# Walks of several lengths serve both the bulk and a narrow neck.
_WALKS = np.array([0.3, 1.0])


class _Target(NamedTuple):
    tree: Tree
    columns: Codes
    levels: Codes
    response: Floats
    residual: float
    n_readings: float
    prior_gram: Floats
    scales: Floats
    """Of each coordinate's prior: a half-normal scale, or minus the LKJ shape."""


class _Workspace(NamedTuple):
    covariance: Floats
    gram: Floats
    work: Floats
    vectors: Floats


def sample(
    model: MixedModel, priors: Priors, draws: int, seed: Sequence[int], threads: int | None, thinned: bool = True
) -> tuple[Floats, Floats]:
    """Points and scaled coefficients, each of shape (chains, draws, ...).

    Unless `thinned`, fewer steps lie between draws: enough for the coefficients to mix, but not for the points.
    """
    target = _target(model, priors)
    streams = [np.random.default_rng([*seed, chain]) for chain in range(CHAINS)]
    centre = _first_guess(model)
    n, size = len(centre), len(model.factor)
    groups = np.r_[model.reduced.n_readings, model.reduced.level_sizes.repeat((n - 1) // len(target.levels))]
    steps = 2 * max(n - 1, 2) if thinned else 2 * len(target.levels) ** 2
    root = np.diag(groups**-0.5)
    current = np.array([centre + 2 * root @ stream.standard_normal(n) for stream in streams])

    def advance(count: int) -> tuple[Floats, Floats]:
        points, coefficients = np.empty((CHAINS, count, n)), np.empty((CHAINS, count, size - 1))
        standard = np.linalg.solve(root, (current - centre).T).T.copy()

        def run(chain: int) -> None:
            rng, shape, half = streams[chain], (count, steps), (count, steps // 2, 1)
            moves = rng.standard_normal((*shape, n))
            moves[:, 1::2] *= np.sqrt(_TAIL_DF / rng.chisquare(_TAIL_DF, half))
            moves[:, ::2] *= 2.4 / np.sqrt(n) * _WALKS[rng.integers(2, size=half)]
            coefficients[chain] = rng.standard_normal((count, size - 1))
            space = _Workspace(np.zeros((3, 3)), np.zeros((size, size)), scratch(model.columns), np.zeros((2, n)))
            thresholds = -rng.standard_exponential(shape)
            _chain(target, space, centre, root, standard[chain], moves, thresholds, points[chain], coefficients[chain])

        thread_map(run, range(CHAINS), threads)
        current[:] = points[:, -1]
        return points, coefficients

    for count in _WARM_UP:
        seen = advance(count)[0][:, count // 5 :].reshape(-1, n)
        centre, root = seen.mean(axis=0), np.linalg.cholesky(np.cov(seen.T) + 0.02 * root @ root.T)
    points, coefficients = zip(*(advance(min(_PIECE, draws - done)) for done in range(0, draws, _PIECE)), strict=True)
    return np.concatenate(points, axis=1), np.concatenate(coefficients, axis=1)


def _target(model: MixedModel, priors: Priors) -> _Target:
    reduced = model.reduced
    assert priors.level and priors.rate and priors.rate_sd
    n_arms = len(reduced.arms)
    means = np.repeat([priors.level[0] - reduced.centre, priors.rate[0] * reduced.scale], n_arms)
    spreads = np.repeat([priors.level[1], priors.rate[1] * reduced.scale], n_arms)
    rows = np.column_stack([np.eye(2 * n_arms), means]) / spreads[:, None]
    per_level = [priors.level_sd]
    if reduced.slopes:
        per_level += [priors.rate_sd * reduced.scale, -priors.correlation]
    scales = np.array([priors.noise_sd, *per_level * len(reduced.levels)], np.float64)
    readings = float(reduced.n_readings)
    return _Target(
        reduced.tree, model.columns, reduced.levels, reduced.response, reduced.residual, readings, rows.T @ rows, scales
    )


def _first_guess(model: MixedModel) -> Floats:
    variances = model.covariance[model.reduced.levels][:, [0, 2]]
    # Where the readings cannot separate noise from slopes, the fit may have put all of it in the slopes.
    noise = model.noise_variance * (1 if model.reduced.residual else 1 + variances.sum() / 4)
    logs = np.log(model.noise_variance * variances + noise / 25) / 2
    per_level = np.column_stack([logs, np.zeros(len(logs))]) if model.reduced.slopes else logs[:, 0]
    return np.r_[np.log(noise) / 2, per_level.ravel()]


@lean_kernel
def _log_density(target: _Target, space: _Workspace, point: Floats) -> float:
    """Leaves the Cholesky factor of the coefficients' conditional precision in `space.gram`."""
    covariance, gram, values = space.covariance, space.gram, space.vectors[0]
    log_prior = 0.0
    for i in range(len(point)):
        if target.scales[i] > 0.0:
            values[i] = math.exp(point[i])
            log_prior += point[i] - 0.5 * (values[i] / target.scales[i]) ** 2
        else:
            values[i] = math.tanh(point[i])
            log_prior -= target.scales[i] * math.log(1.0 - values[i] ** 2)
    precision, each = 1.0 / values[0] ** 2, (len(point) - 1) // len(target.levels)
    for index, level in enumerate(target.levels):
        at = 1 + each * index
        covariance[level, 0] = values[at] ** 2 * precision
        if each == 3:
            covariance[level, 1] = values[at] * values[at + 1] * values[at + 2] * precision
            covariance[level, 2] = values[at + 1] ** 2 * precision
    log_det = weighted_gram(target.tree, target.columns, target.response, covariance, gram, space.work)
    last = len(gram) - 1
    gram[last, last] += target.residual
    for i in range(last + 1):
        for j in range(i + 1):
            gram[i, j] = gram[i, j] * precision + target.prior_gram[i, j]
    log_det += cholesky(gram)
    density = log_prior - target.n_readings * point[0] - 0.5 * (log_det + gram[last, last] ** 2)
    return density if abs(density) < math.inf else -math.inf


@lean_kernel
def _chain(
    target: _Target,
    space: _Workspace,
    centre: Floats,
    root: Floats,
    standard: Floats,
    moves: Floats,
    thresholds: Floats,
    points: Floats,
    coefficients: Floats,
) -> None:
    """The chain is at `centre + root @ standard`. `coefficients` comes in as standard normal numbers."""
    n, steps, last = len(centre), moves.shape[1], len(space.gram) - 1
    proposal, density = space.vectors[1], -math.inf
    for draw in range(len(points)):
        point = points[draw]
        # Step -1 and the last step stay in place: to learn the density, and to factor the kept point's matrix.
        for step in range(-1 if draw == 0 else 0, steps + 1):
            stays = step < 0 or step == steps
            old = new = 0.0
            for i in range(n):
                proposal[i] = standard[i] if stays else moves[draw, step, i] + (0.0 if step % 2 else standard[i])
                old, new = old + standard[i] ** 2, new + proposal[i] ** 2
                point[i] = centre[i]
                for j in range(i + 1):
                    point[i] += root[i, j] * proposal[j]
            proposed = _log_density(target, space, point)
            ratio = proposed - density
            if step % 2:
                ratio += 0.5 * (_TAIL_DF + n) * math.log((_TAIL_DF + new) / (_TAIL_DF + old))
            if stays or ratio > thresholds[draw, step]:
                density = proposed
                for i in range(n):
                    standard[i] = proposal[i]
                if step == steps - 1:
                    break  # Its matrix is factored already.
        for i in range(last - 1, -1, -1):
            total = coefficients[draw, i] + space.gram[last, i]
            for j in range(i + 1, last):
                total -= space.gram[j, i] * coefficients[draw, j]
            coefficients[draw, i] = total / space.gram[i, i]
