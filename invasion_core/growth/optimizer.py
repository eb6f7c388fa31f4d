"""Minimising the profiled deviance by BFGS, for many responses in one call."""

import math
from typing import NamedTuple

import numpy as np

from invasion_core.growth.likelihood import cholesky, scratch, weighted_gram
from invasion_core.growth.reduction import ReducedStudy, Tree
from invasion_core.runtime.jit import lean_kernel
from invasion_core.values.arrays import Codes, Floats

_STEP = 1e-6
_MOST_ITERATIONS = 400
_LARGEST = 16.0


class Optima(NamedTuple):
    """A row per response."""

    deviance: Floats
    parameters: Floats
    covariance: Floats
    """(n, 3, 3): the entries 11, 12 and 22 at each level, over the noise variance."""
    factor: Floats
    """The Cholesky factor of [X y]' V^-1 [X y]."""


class _Problem(NamedTuple):
    tree: Tree
    columns: Codes
    levels: Codes
    mean_time: float
    df: float
    reml: bool
    work: Floats


def minimise(
    reduced: ReducedStudy,
    columns: Codes,
    responses: Floats,
    residuals: Floats,
    starts: Floats,
    reml: bool,
    tolerance: float,
) -> Optima:
    """Fit response i from `starts[i]`, or all from one start: one parameter a level, or three with slopes."""
    n, n_parameters, size = len(responses), starts.shape[-1], columns.max() + 2
    optima = Optima(np.empty(n), np.full((n, n_parameters), starts), np.zeros((n, 3, 3)), np.zeros((n, size, size)))
    df = float(reduced.n_readings - (size - 1 if reml else 0))
    problem = _Problem(reduced.tree, columns, reduced.levels, reduced.mean_time, df, bool(reml), scratch(columns))
    # The deviance curves about twice as sharply as there are groups to learn a variance from.
    reach = (0.5 / reduced.level_sizes).repeat(n_parameters // len(reduced.levels))
    work = np.empty((n_parameters + 5, n_parameters))
    _minimise_each(problem, np.ascontiguousarray(responses), residuals, reach, tolerance, optima, work)
    return optima


@lean_kernel
def _deviance(
    problem: _Problem, response: Floats, residual: float, point: Floats, covariance: Floats, gram: Floats
) -> float:
    # A Cholesky factor about the mean time. sinh is linear near the boundary, where a variance may vanish,
    # and logarithmic far from it.
    for index, level in enumerate(problem.levels):
        if len(point) == len(problem.levels):
            covariance[level, 0] = math.sinh(point[index]) ** 2 + 1e-300
        else:
            a, d = math.sinh(point[3 * index]), math.sinh(point[3 * index + 2])
            c, shift = math.sinh(point[3 * index + 1]) * math.sqrt(1.0 + d * d), problem.mean_time
            covariance[level, 0] = (a - shift * c) ** 2 + (shift * d) ** 2 + 1e-300
            covariance[level, 1] = (a - shift * c) * c - shift * d * d
            covariance[level, 2] = c * c + d * d
    log_det = weighted_gram(problem.tree, problem.columns, response, covariance, gram, problem.work)
    last = len(gram) - 1
    gram[last, last] += residual
    fixed = cholesky(gram)
    fit = problem.df * (1.0 + math.log(2.0 * math.pi * gram[last, last] ** 2 / problem.df))
    deviance = log_det + fit + (fixed if problem.reml else 0.0)
    return deviance if abs(deviance) < math.inf else math.inf


@lean_kernel
def _minimise_each(
    problem: _Problem, responses: Floats, residuals: Floats, reach: Floats, tolerance: float, out: Optima, work: Floats
) -> None:
    n = len(reach)
    gradient, change, step, trial, image = work[n], work[n + 1], work[n + 2], work[n + 3], work[n + 4]
    for index in range(len(responses)):
        response, residual = responses[index], residuals[index]
        point, covariance, gram = out.parameters[index], out.covariance[index], out.factor[index]
        # The first n rows of `work` are the inverse Hessian.
        for i in range(n):
            gradient[i] = step[i] = 0.0
            for j in range(n):
                work[i, j] = reach[i] if i == j else 0.0
        value, gain = _deviance(problem, response, residual, point, covariance, gram), math.inf
        for iteration in range(_MOST_ITERATIONS):
            for i in range(n):
                kept = point[i]
                point[i] = kept + _STEP
                slope = (_deviance(problem, response, residual, point, covariance, gram) - value) / _STEP
                point[i], change[i], gradient[i] = kept, slope - gradient[i], slope
            if iteration:
                _update(work, step, change, image)
            descent = longest = 0.0
            for i in range(n):
                step[i] = 0.0
                for j in range(n):
                    step[i] -= work[i, j] * gradient[j]
                descent, longest = descent - step[i] * gradient[i], max(longest, abs(step[i]))
            if not descent > 0.0 or (descent < tolerance and gain < 100.0 * tolerance):
                break
            length, gain = min(1.0, 1.0 / longest), -1.0
            while gain < 1e-4 * length * descent and length * descent > 1e-3 * tolerance:
                length *= 1.0 if gain == -1.0 else 0.3
                for i in range(n):
                    trial[i] = min(max(point[i] + length * step[i], -_LARGEST), _LARGEST)
                gain = max(value - _deviance(problem, response, residual, trial, covariance, gram), -0.5)
            if not gain > 0.0:
                break
            value -= gain
            for i in range(n):
                step[i], point[i] = trial[i] - point[i], trial[i]
        out.deviance[index] = _deviance(problem, response, residual, point, covariance, gram)


@lean_kernel
def _update(inverse: Floats, step: Floats, change: Floats, image: Floats) -> None:
    n, curvature, weighted = len(step), 0.0, 0.0
    for i in range(n):
        image[i] = 0.0
        for j in range(n):
            image[i] += inverse[i, j] * change[j]
        curvature, weighted = curvature + step[i] * change[i], weighted + image[i] * change[i]
    for i in range(n):
        for j in range(n):
            if curvature > 0.0:
                outer = (1.0 + weighted / curvature) * step[i] * step[j]
                inverse[i, j] += (outer - image[i] * step[j] - step[i] * image[j]) / curvature
            else:
                # On a saddle, as near a variance of zero, lengthen the steps to get away.
                inverse[i, j] *= 3.0
