"""Simulated annealing over assignments of animals to groups."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.jit import inline, lean_kernel
from invasion_core.values.arrays import Codes, Floats

FIGURES = ("growth_rate", "level", "growth_rate_sd", "level_sd")
_TRACE_POINTS = 400


class Annealed(NamedTuple):
    group: Codes
    steps: Codes
    trace: Floats
    """(steps, 4): the summed pairwise differences in each of FIGURES. The last row is of the kept assignment."""


class _State(NamedTuple):
    group: Codes
    tally: Codes
    """(blocks, groups)"""
    sums: Floats
    """(groups, 6): of both scores and their squares, then 1 / size and 1 / (size - 1)."""
    figures: Floats


def group_figures(values: Floats, group: Codes) -> Floats:
    """(groups, 4): the means of both columns, and their SDs."""
    size = np.bincount(group)
    means = np.array([np.bincount(group, column) for column in values.T]) / size
    squares = np.array([np.bincount(group, column) for column in (values.T - means[:, group]) ** 2])
    return np.hstack([means.T, np.sqrt(squares / (size - 1)).T])


def anneal(scores: Floats, block: Codes, n_groups: int, steps: int, rng: np.random.Generator) -> Annealed:
    """`scores` holds each animal's standardised growth rate and level."""
    n = len(scores)
    # Late in a run only like animals can be swapped, so each block is lined up in strips of like animals.
    block = rng.permutation(block.max() + 1)[block]
    sizes = np.bincount(block)
    strip = np.floor(scores[:, 0] * np.sqrt(sizes[block]) / 8 + rng.random())
    order = np.lexsort((scores[:, 1] * (-1) ** strip, strip, block))
    scores, block = scores[order], block[order]
    # Dealing in turn makes the groups differ by at most one animal, overall and within each block.
    group = np.empty(n, np.intp)
    group[np.argsort(block + rng.random(n))] = np.arange(n) % n_groups
    tally = np.bincount(block * n_groups + group, minlength=len(sizes) * n_groups).reshape(-1, n_groups)
    size = tally.sum(axis=0)
    sums = [np.bincount(group, column) for column in (*scores.T, *scores.T**2)]
    state = _State(group, tally, np.column_stack([*sums, 1 / size, 1 / (size - 1)]), group_figures(scores, group))

    # Near and far partners are tried alike, on a log scale.
    reach = np.exp(rng.random(steps, np.float32) * math.log(n // 2 + 1)).astype(np.int32)
    # A few animals have so few splits that a warm run passes through the best, while a cold one only gets stuck.
    first, last = (0.9, 0.45) if n <= 16 else (0.5, 2 / n)
    # A swap moves two groups' means by about n_groups / n, and each is in n_groups - 1 pairs.
    heat, cooling = first * n_groups * (n_groups - 1) / n, (last / first) ** (1 / steps)
    every = math.ceil(steps / _TRACE_POINTS)
    recorded = np.arange(0, steps, every)
    best, trace = group.copy(), np.empty((len(recorded) + 1, 4))
    luck = rng.standard_exponential(steps, np.float32)
    _anneal(scores, block, np.cumsum(sizes) - sizes, sizes, reach, luck, heat, cooling, every, state, best, trace)
    figures = group_figures(scores, best)
    trace[-1] = np.abs(figures[:, None] - figures).sum(axis=(0, 1)) / 2
    return Annealed(best[np.argsort(order)], np.append(recorded, steps), trace)


@inline
def _figures(sums: Floats, group: int, rate: float, level: float, rate2: float, level2: float) -> tuple[float, ...]:
    """Of a group, once these changes are added to its sums."""
    rate, level, share = rate + sums[group, 0], level + sums[group, 1], sums[group, 4]
    rate_sd = math.sqrt(abs(rate2 + sums[group, 2] - rate * rate * share) * sums[group, 5])
    level_sd = math.sqrt(abs(level2 + sums[group, 3] - level * level * share) * sums[group, 5])
    return rate * share, level * share, rate_sd, level_sd


@inline
def _row(figures: Floats, group: int) -> tuple[float, ...]:
    return figures[group, 0], figures[group, 1], figures[group, 2], figures[group, 3]


@inline
def _gap(a: tuple[float, ...], b: tuple[float, ...]) -> float:
    return abs(a[0] - b[0]) + abs(a[1] - b[1]) + abs(a[2] - b[2]) + abs(a[3] - b[3])


@lean_kernel
def _anneal(
    scores: Floats,
    block: Codes,
    starts: Codes,
    sizes: Codes,
    reach: NDArray[np.int32],
    luck: NDArray[np.float32],
    heat: float,
    cooling: float,
    every: int,
    state: _State,
    best: Codes,
    trace: Floats,
) -> None:
    """Each animal in turn is offered the one that stands `reach` places further on."""
    group, tally, sums, figures = state
    n, a, above_best = len(group), 0, 0.0
    for point in range(len(trace) - 1):
        for kind in range(4):
            trace[point, kind] = 0.0
            for g in range(len(figures)):
                for h in range(g):
                    trace[point, kind] += abs(figures[g, kind] - figures[h, kind])
        for step in range(point * every, min((point + 1) * every, len(reach))):
            a, heat = a + 1 if a + 1 < n else 0, heat * cooling
            b = a + reach[step] - n * (a + reach[step] >= n)
            g, h, own, other = group[a], group[b], block[a], block[b]
            # Between blocks, only an odd animal out may go, and to a group that lacks one.
            if own != other and (tally[own, g] <= tally[own, h] or tally[other, h] <= tally[other, g]):
                b = starts[own] + (a - starts[own] + reach[step]) % sizes[own]
                h, other = group[b], own
            if g == h:
                continue
            rate, level = scores[b, 0] - scores[a, 0], scores[b, 1] - scores[a, 1]
            rate2, level2 = rate * (scores[b, 0] + scores[a, 0]), level * (scores[b, 1] + scores[a, 1])
            new_g, old_g = _figures(sums, g, rate, level, rate2, level2), _row(figures, g)
            new_h, old_h = _figures(sums, h, -rate, -level, -rate2, -level2), _row(figures, h)
            # The loop also sets the new figures against the two old rows, which this takes back.
            rise = _gap(new_g, new_h) + _gap(old_g, old_h)
            rise -= _gap(new_g, old_g) + _gap(new_g, old_h) + _gap(new_h, old_g) + _gap(new_h, old_h)
            for third in range(len(figures)):
                row = _row(figures, third)
                rise += _gap(new_g, row) + _gap(new_h, row) - _gap(old_g, row) - _gap(old_h, row)
            if rise > heat * luck[step]:
                continue
            for kind, change in enumerate((rate, level, rate2, level2)):
                sums[g, kind] += change
                sums[h, kind] -= change
                figures[g, kind], figures[h, kind] = new_g[kind], new_h[kind]
            group[a], group[b] = h, g
            tally[own, g] -= 1
            tally[own, h] += 1
            tally[other, h] -= 1
            tally[other, g] += 1
            above_best += rise
            if above_best < 0:
                above_best = 0.0
                for animal in range(n):
                    best[animal] = group[animal]
