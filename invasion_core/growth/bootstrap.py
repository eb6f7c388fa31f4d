"""Parametric bootstraps that draw the sufficient statistics directly, and never the readings."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from invasion_core.growth.mixed import MixedModel, fit_model
from invasion_core.growth.optimizer import Optima, minimise
from invasion_core.growth.reduction import CAGE, ENDS_CAGE, UNIT, ReducedStudy
from invasion_core.runtime.threads import thread_map
from invasion_core.values.arrays import Floats

_TOLERANCE = 1e-5
_BLOCK_REPLICATES, _BLOCK_LEAVES = 250, 200_000
# A variance of zero is a stationary point, from which no search would move.
_LEAST_START = 0.2


class RateTest(NamedTuple):
    """The likelihood-ratio test of one growth rate for all arms."""

    chi2: float
    df: int
    p_bootstrap: float
    p_chi2: float


class Intervals(NamedTuple):
    estimate: Floats
    se: Floats
    low: Floats
    high: Floats


def compare_rates(reduced: ReducedStudy, replicates: int, seed: Sequence[int], threads: int | None) -> RateTest:
    full, null = fit_model(reduced), fit_model(reduced, common_rate=True)
    chi2, df = max(null.deviance - full.deviance, 0.0), len(reduced.arms) - 1
    # Maximum likelihood understates the variances, so the null is simulated from its REML fit.
    truth = fit_model(reduced, reml=True, common_rate=True)

    def statistics(responses: Floats, residuals: Floats) -> Floats:
        nulls = _refit(null, responses, residuals, truth.parameters)
        return nulls.deviance - _refit(full, responses, residuals, nulls.parameters).deviance

    simulated = _replicate(truth, statistics, replicates, seed, threads)
    as_large = np.count_nonzero(~(np.maximum(simulated, 0) < chi2))
    return RateTest(chi2, df, float(1 + as_large) / (1 + replicates), float(chdtrc(df, chi2)))


def intervals(
    model: MixedModel, weights: Floats, level: float, replicates: int, seed: Sequence[int], threads: int | None
) -> Intervals:
    """Symmetric bootstrap-t intervals for each row of `weights` times the scaled coefficients."""

    def pivots(responses: Floats, residuals: Floats) -> Floats:
        errors, se = _estimates(_refit(model, responses, residuals, model.parameters).factor, weights, model.df)
        return np.abs(errors) / se

    (estimate,), (se,) = _estimates(model.factor[None], weights, model.df)
    margin = se * np.quantile(_replicate(model, pivots, replicates, seed, threads), level, axis=0, method="weibull")
    return Intervals(estimate, se, estimate - margin, estimate + margin)


def _estimates(factors: Floats, weights: Floats, df: int) -> tuple[Floats, Floats]:
    whitened = np.linalg.inv(factors[:, :-1, :-1]) @ weights.T
    estimates = np.einsum("rcw,rc->rw", whitened, factors[:, -1, :-1])
    return estimates, np.sqrt((whitened**2).sum(axis=1) / df) * factors[:, -1, -1:]


def _refit(model: MixedModel, responses: Floats, residuals: Floats, starts: Floats) -> Optima:
    """From one start, or from one for each response."""
    diagonal = np.tile([True, False, True] if model.reduced.slopes else [True], len(model.reduced.levels))
    starts = np.where(diagonal & (np.abs(starts) < _LEAST_START), np.copysign(_LEAST_START, starts), starts)
    return minimise(model.reduced, model.columns, responses, residuals, starts, model.reml, _TOLERANCE)


def _replicate(
    model: MixedModel, analyse: Callable[[Floats, Floats], Floats], count: int, seed: Sequence[int], threads: int | None
) -> Floats:
    size = int(np.clip(_BLOCK_LEAVES // len(model.reduced.response), 1, _BLOCK_REPLICATES))

    def block(first: int) -> Floats:
        return analyse(*draw_statistics(model, min(size, count - first), np.random.default_rng([*seed, first])))

    return np.concatenate(thread_map(block, range(0, count, size), threads))


def draw_statistics(model: MixedModel, n: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Responses and residuals of `n` new studies. Coefficients of 0 and noise of 1 change no test or pivot."""
    reduced, tree = model.reduced, model.reduced.tree
    line, leaves = tree.basis[:, :, :2], len(tree.members)
    root = np.linalg.cholesky(np.eye(2) + line @ model.relative_covariance(UNIT) @ line.swapaxes(1, 2))
    r11, r21, r22 = (root * reduced.live[:, :, None]).reshape(-1, 4).T[[0, 2, 3]]
    responses = np.zeros((n, leaves, 5))
    first, second = rng.standard_normal((2, n, leaves)) / np.sqrt(tree.members)
    responses[:, :, 0], responses[:, :, 1] = r11 * first, r21 * first + r22 * second
    for level in reduced.levels[1:]:
        ends = tree.ending == ENDS_CAGE if level == CAGE else tree.ending > 0
        effects = rng.multivariate_normal(
            [0, 0], model.relative_covariance(level), (n, ends.sum()), "ignore", method="eigh"
        )
        effects = effects[:, np.cumsum(ends) - ends]
        responses[:, :, :2] += line[:, :, 0] * effects[:, :, :1] + line[:, :, 1] * effects[:, :, 1:]

    # Bartlett's decomposition of the Wishart scatter within a leaf.
    pooled = np.flatnonzero(tree.members > 1)
    count, shape = tree.members[pooled], (n, len(pooled))
    leading, trailing = np.sqrt(_chi_square(rng, count - 1, shape)), _chi_square(rng, count - 2, shape)
    upper, lower = r11[pooled] * leading, r21[pooled] * leading + r22[pooled] * rng.standard_normal(shape)
    responses[:, pooled, 2:] = np.stack([upper**2, upper * lower, lower**2 + r22[pooled] ** 2 * trailing], axis=2)
    return responses, _chi_square(rng, reduced.n_readings - tree.members @ reduced.live.sum(axis=1), (n,))


def _chi_square(rng: np.random.Generator, df: Floats | float, shape: tuple[int, ...]) -> Floats:
    """Unlike `rng.chisquare`, this allows no degrees of freedom."""
    return 2 * rng.standard_gamma(df / 2, shape)
