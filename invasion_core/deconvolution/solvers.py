"""Weighted least squares for all rows or all columns of a factorisation, under a choice of constraint.

Both factors are stored with a row per population, so one routine updates either from the other.
"""

from typing import NamedTuple

import numpy as np

from invasion_core.deconvolution.solution import Matrix
from invasion_core.errors import InvasionError
from invasion_core.runtime.jit import inline, kernel, lean_kernel
from invasion_core.runtime.threads import slices

FREE, NON_NEGATIVE, SIMPLEX, MULTIPLY = range(4)

# A relative ridge, far below any noise, that keeps collinear or unobserved populations solvable.
_RIDGE = 1e-12
_TINY = 1e-150
_SLACK = 1e-11
_BLOCK_ENTRIES = 2**14


class Side(NamedTuple):
    """A least-squares problem per column of `weighted`, which holds weights times values."""

    weighted: Matrix
    weights: Matrix
    """Empty where every weight is 1. All problems then share one Gram matrix."""


def side(values: Matrix, weights: Matrix | None) -> Side:
    if weights is None:
        return Side(np.require(values, requirements=["C", "W"]), np.empty((0, 0)))
    return Side(np.multiply(values, weights, order="C"), np.array(weights, np.float64, order="C"))


def solve(problems: Side, known: Matrix, constraint: int) -> Matrix:
    """For each column b, the x that minimises the weighted norm of `b - known.T @ x`. Returns (k, columns)."""
    found = np.full((len(known), problems.weighted.shape[1]), 1 / len(known))
    check_solved(update(problems.weighted, problems.weights, np.array(known, order="C"), found, constraint))
    return found


def _row_blocks(shape: tuple[int, ...]) -> list[slice]:
    """Pieces of a matrix that stay in cache, so that no step needs a second matrix."""
    return slices(shape[0], _BLOCK_ENTRIES // shape[1])


def solve_rows(values: Matrix, weights: Matrix, known: Matrix, constraint: int) -> Matrix:
    """`solve` for each row of `values` instead of each column."""
    return np.hstack([solve(side(values[at].T, weights[at].T), known, constraint) for at in _row_blocks(values.shape)])


def gram_matrices(known: Matrix, weights: Matrix) -> Matrix:
    """(columns, k, k): the left side of the normal equations of each column of `weights`."""
    k = len(known)
    return (weights.T @ (known[:, None] * known).reshape(k * k, -1).T).reshape(-1, k, k)


def normal_equations(known: Matrix, values: Matrix, weights: Matrix) -> tuple[Matrix, Matrix]:
    """All that the columns' problems depend on: their Gram matrices, and (k, columns) right sides."""
    targets = np.zeros((len(known), values.shape[1]))
    for at in _row_blocks(values.shape):
        targets += known[:, at] @ (values[at] * weights[at])
    return gram_matrices(known, weights), targets


def solve_normal(grams: Matrix, targets: Matrix, constraint: int) -> Matrix:
    """`solve`, from the `normal_equations`."""
    k = len(targets)
    found, packed = np.full(targets.shape, 1 / k), np.ascontiguousarray(grams[:, np.tri(k, dtype=np.bool_)].T)
    check_solved(_solve_all(packed, targets, found, constraint, np.empty((k, k)), np.empty((k, k)), np.empty((4, k))))
    return found


def check_solved(solved: bool) -> None:
    if not solved:
        raise InvasionError("a least-squares problem did not converge; try fewer populations")


@kernel
def update(weighted: Matrix, weights: Matrix, known: Matrix, unknown: Matrix, rule: int) -> bool:
    """Overwrite `unknown`, whose columns are feasible starting points. False if any solve failed."""
    k, count = unknown.shape
    shared = weights.size == 0
    targets = np.dot(known, weighted)
    pairs = np.empty((k * (k + 1) // 2, 1 if shared else known.shape[1]))
    _multiply_pairs(known, pairs, shared)
    grams = pairs if shared else np.dot(pairs, weights)
    if rule == MULTIPLY:
        _multiply(grams, targets, unknown, np.zeros((k, count)))
        return True
    return _solve_all(grams, targets, unknown, rule, np.empty((k, k)), np.empty((k, k)), np.empty((4, k)))


@inline
def _multiply_pairs(known: Matrix, pairs: Matrix, summed: bool) -> None:
    pair = 0
    for a in range(len(known)):
        for b in range(a + 1):
            if summed:
                total = 0.0
                for j in range(known.shape[1]):
                    total += known[a, j] * known[b, j]
                pairs[pair, 0] = total
            else:
                for j in range(known.shape[1]):
                    pairs[pair, j] = known[a, j] * known[b, j]
            pair += 1


@inline
def _multiply(grams: Matrix, targets: Matrix, unknown: Matrix, fitted: Matrix) -> None:
    """Lee and Seung's multiplicative step."""
    k, count = unknown.shape
    for a in range(k):
        for b in range(k):
            pair = max(a, b) * (max(a, b) + 1) // 2 + min(a, b)
            if grams.shape[1] == 1:
                product = grams[pair, 0]
                for i in range(count):
                    fitted[a, i] += product * unknown[b, i]
            else:
                for i in range(count):
                    fitted[a, i] += grams[pair, i] * unknown[b, i]
    for a in range(k):
        for i in range(count):
            # The floor keeps values off zero, which they could never leave, and out of slow subnormals.
            unknown[a, i] = max(unknown[a, i] * targets[a, i] / (fitted[a, i] + _TINY), 1e-50)


@lean_kernel
def _solve_all(
    grams: Matrix, targets: Matrix, unknown: Matrix, rule: int, gram: Matrix, factor: Matrix, work: Matrix
) -> bool:
    """A primal active-set method. `support` has a bit for each variable that is not held at zero."""
    k, count = unknown.shape
    x, target, best, ones = work[0], work[1], work[2], work[3]
    factored, solved = -1, True
    for i in range(count):
        if i < grams.shape[1]:
            _unpack(grams, i, gram, rule)
            factored = -1
        support, size = 0, 0.0
        for a in range(k):
            x[a], target[a] = unknown[a, i], targets[a, i]
            size = max(size, abs(target[a]))
            if rule == FREE or x[a] > 0:
                support |= 1 << a
        entered = -1
        for _ in range(30 * k):
            if support != factored:
                _factorise(gram, support, factor)
                factored = support
                if rule == SIMPLEX:
                    for a in range(k):
                        ones[a] = 1.0
                    _substitute(factor, ones)
            multiplier = _minimise_on_support(factor, target, ones, rule == SIMPLEX, best)
            step, blocking = 1.0, -1
            for a in range(k):
                if rule != FREE and best[a] < 0 and x[a] <= step * (x[a] - best[a]):
                    step, blocking = x[a] / (x[a] - best[a]), a
            if blocking >= 0:
                if blocking == entered and step == 0:
                    break  # Its gradient was rounding error.
                for a in range(k):
                    x[a] = max(x[a] + step * (best[a] - x[a]), 0.0)
                x[blocking] = 0.0
                support &= ~(1 << blocking)
                continue
            for a in range(k):
                x[a] = best[a]
            entered = _steepest(gram, target, x, support, multiplier, _SLACK * size)
            if entered < 0:
                break
            support |= 1 << entered
        else:
            solved = False
        for a in range(k):
            unknown[a, i] = x[a]
            solved &= x[a] == x[a]
    return solved


@inline
def _unpack(grams: Matrix, column: int, gram: Matrix, rule: int) -> None:
    k, pair, trace = len(gram), 0, 0.0
    for a in range(k):
        for b in range(a + 1):
            gram[a, b] = gram[b, a] = grams[pair, column]
            pair += 1
        trace += gram[a, a]
    # On the simplex a constant added to every entry changes nothing, and makes an empty profile solvable.
    shift = (trace / k if trace > 0 else 1.0) if rule == SIMPLEX else 0.0
    for a in range(k):
        for b in range(k):
            gram[a, b] += shift
        gram[a, a] += _RIDGE * gram[a, a] + _TINY


@inline
def _factorise(gram: Matrix, support: int, factor: Matrix) -> None:
    """L D L' of the supported block: L below the diagonal, 1/D on it, and zeros for the other variables."""
    for a in range(len(gram)):
        inside = (support >> a) & 1
        pivot = gram[a, a]
        for b in range(a):
            value = gram[a, b] * inside
            for c in range(b):
                value -= factor[c, a] * factor[b, c]
            factor[b, a], factor[a, b] = value, value * factor[b, b]
            pivot -= value * factor[a, b]
        factor[a, a] = inside / max(pivot, _RIDGE * gram[a, a])


@inline
def _substitute(factor: Matrix, x: Matrix) -> None:
    k = len(x)
    for a in range(k):
        for b in range(a):
            x[a] -= factor[a, b] * x[b]
    for a in range(k - 1, -1, -1):
        x[a] *= factor[a, a]
        for b in range(a + 1, k):
            x[a] -= factor[b, a] * x[b]


@inline
def _minimise_on_support(factor: Matrix, target: Matrix, ones: Matrix, simplex: bool, best: Matrix) -> float:
    """Fill `best`, and return the Lagrange multiplier of the sum."""
    for a in range(len(best)):
        best[a] = target[a]
    _substitute(factor, best)
    if not simplex:
        return 0.0
    excess, response = -1.0, 0.0
    for a in range(len(best)):
        excess += best[a]
        response += ones[a]
    multiplier = excess / response
    for a in range(len(best)):
        best[a] -= multiplier * ones[a]
    return multiplier


@inline
def _steepest(gram: Matrix, target: Matrix, x: Matrix, support: int, multiplier: float, least: float) -> int:
    """The variable at zero whose release gains most, or -1 at the optimum."""
    chosen = -1
    for a in range(len(x)):
        if not (support >> a) & 1:
            descent = target[a] - multiplier
            for b in range(len(x)):
                descent -= gram[a, b] * x[b]
            if descent > least:
                chosen, least = a, descent
    return chosen
