"""RAD as published (Tao et al. 2020): warm start, coordinate descent and minimum-similarity selection."""

from typing import NamedTuple

import numpy as np

from invasion_core.deconvolution.solution import Matrix, Solution
from invasion_core.deconvolution.solvers import MULTIPLY, NON_NEGATIVE, SIMPLEX, Side, check_solved, side, solve, update
from invasion_core.runtime.jit import inline, kernel
from invasion_core.runtime.threads import thread_map

_TOLERANCE = 1e-4
# Each phase's rule for profiles and for fractions, its steps between checks, and its most checks.
_PHASES = ((MULTIPLY, MULTIPLY, 10, 200), (NON_NEGATIVE, SIMPLEX, 1, 500))


class Factors(NamedTuple):
    profiles: Matrix
    """(k, rows)"""
    fractions: Matrix
    """(k, samples)"""


class Problem(NamedTuple):
    by_row: Side
    by_sample: Side
    unit: float


def unmix_published(
    values: Matrix, gene_values: Matrix, k: int, seeds: list[np.random.SeedSequence], threads: int | None
) -> Solution:
    """Fit `values`, which are modules or the genes themselves, and then recover every gene with fractions fixed."""
    problem = masked_problem(values)
    starts = [random_start(values.shape, k, np.random.default_rng(seed)) for seed in seeds]
    fits = thread_map(lambda start: descend(problem, start), starts, threads)
    fractions = min(fits, key=similarity).fractions
    genes = problem if gene_values is values else masked_problem(gene_values)
    profiles = solve(genes.by_row, fractions, NON_NEGATIVE) * genes.unit
    return Solution(fractions, profiles, [fit.fractions for fit in fits], {})


def masked_problem(values: Matrix) -> Problem:
    """`values` is rows x samples, with NaN where an entry is missing or held out."""
    seen = ~np.isnan(values)
    filled = np.where(seen, values, 0)
    unit = float(filled.sum() / max(seen.sum(), 1)) or 1.0
    filled /= unit
    mask = None if seen.all() else seen
    return Problem(side(filled.T, None if mask is None else mask.T), side(filled, mask), unit)


def random_start(shape: tuple[int, ...], k: int, rng: np.random.Generator) -> Factors:
    profiles, fractions = 1 - rng.random((k, shape[0])), 1 - rng.random((k, shape[1]))
    return Factors(profiles, fractions / fractions.sum(axis=0))


def descend(problem: Problem, start: Factors) -> Factors:
    """Phases 1 and 2. The start's profiles are in units of the mean entry."""
    profiles, fractions = start.profiles.copy(), start.fractions.copy()
    for phase in _PHASES:
        check_solved(_alternate(*problem.by_row, *problem.by_sample, profiles, fractions, *phase))
    return Factors(profiles * problem.unit, fractions)


def similarity(factors: Factors) -> float:
    """Phase 3 keeps the restart with the least sum of inner products between different profiles."""
    return float(np.triu(factors.profiles @ factors.profiles.T, 1).sum())


@kernel
def _alternate(
    transposed: Matrix,
    transposed_mask: Matrix,
    values: Matrix,
    mask: Matrix,
    profiles: Matrix,
    fractions: Matrix,
    profile_rule: int,
    fraction_rule: int,
    steps: int,
    checks: int,
) -> bool:
    scratch = np.empty(values.shape[1])
    first = last = _squared_error(values, mask, profiles, fractions, scratch)
    for _ in range(checks):
        for _ in range(steps):
            solved = update(transposed, transposed_mask, fractions, profiles, profile_rule)
            if not (solved and update(values, mask, profiles, fractions, fraction_rule)):
                return False
            _normalise_columns(fractions, scratch)
        error = _squared_error(values, mask, profiles, fractions, scratch)
        if last - error <= _TOLERANCE * first:
            break
        last = error
    return True


@inline
def _normalise_columns(fractions: Matrix, sums: Matrix) -> None:
    k, count = fractions.shape
    for j in range(count):
        sums[j] = 0.0
    for a in range(k):
        for j in range(count):
            sums[j] += fractions[a, j]
    for a in range(k):
        for j in range(count):
            fractions[a, j] /= sums[j]


@inline
def _squared_error(values: Matrix, mask: Matrix, profiles: Matrix, fractions: Matrix, residuals: Matrix) -> float:
    total, count = 0.0, len(residuals)
    for i in range(len(values)):
        for j in range(count):
            residuals[j] = values[i, j]
        for a in range(len(profiles)):
            level = profiles[a, i]
            for j in range(count):
                residuals[j] -= level * fractions[a, j]
        if mask.size:
            for j in range(count):
                residuals[j] *= mask[i, j]
        for j in range(count):
            total += residuals[j] * residuals[j]
    return total
