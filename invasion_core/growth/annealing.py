"""Simulated annealing over assignments of animals to groups."""

import math
from typing import NamedTuple

import numpy as np

from invasion_core.growth.curves import Codes, Floats
from invasion_core.jit import lean_kernel

FIGURES = ("growth_rate", "level", "growth_rate_sd", "level_sd")
_COOLING = 1e-3
# A few animals have so few splits that a short, warm run passes through the best, while a cold one only gets stuck.
_FEW_ANIMALS, _FEW_STEPS, _FEW_COOLING = 12, 8000, 0.25
_TRACE_POINTS = 400


class Annealed(NamedTuple):
    group: Codes
    imbalance: float
    steps: Codes
    trace: Floats
    """(steps, 4): the summed pairwise differences in each of FIGURES. The last row is of the kept assignment."""


def deal(block: Codes, n_groups: int, rng: np.random.Generator) -> Codes:
    """A random assignment whose groups differ by at most one animal, overall and within each block."""
    order = np.lexsort((rng.random(len(block)), rng.permutation(block.max() + 1)[block]))
    group = np.empty(len(block), np.intp)
    group[order] = np.arange(len(block)) % n_groups
    return group


def imbalances(scores: Floats, group: Codes) -> Floats:
    """The summed pairwise differences between groups in each of FIGURES."""
    members = [scores[group == index] for index in range(group.max() + 1)]
    figures = np.array([np.r_[own.mean(axis=0), own.std(axis=0, ddof=1)] for own in members])
    return np.abs(figures[:, None] - figures).sum(axis=(0, 1)) / 2


def usual_steps(animals: int) -> int:
    return _FEW_STEPS if animals <= _FEW_ANIMALS else min(max(30_000, 500 * animals), 2_000_000)


def anneal(scores: Floats, block: Codes, n_groups: int, steps: int, rng: np.random.Generator) -> Annealed:
    """`scores` holds each animal's standardised growth rate and level."""
    n, group = len(scores), deal(block, n_groups, rng)
    moments = np.column_stack([np.ones(n), scores, scores**2])
    sums = np.stack([moments[group == index].sum(axis=0) for index in range(n_groups)])
    tally = np.zeros((block.max() + 1, n_groups), np.intp)
    np.add.at(tally, (block, group), 1)

    first, second = rng.integers(n, size=(2, steps))
    if block.max():
        # Most swaps between blocks are not allowed, so most partners come from the same one.
        order, sizes = np.argsort(block, kind="stable"), np.bincount(block)
        mates = order[(np.cumsum(sizes) - sizes)[block[first]] + rng.integers(sizes[block[first]])]
        second = np.where(rng.random(steps) < 0.6, mates, second)
    cooling = _FEW_COOLING if n <= _FEW_ANIMALS else max(_COOLING, 1 / n**1.5)
    # A swap moves two groups' means by about n_groups / n, and each is in n_groups - 1 pairs.
    temperature = n_groups * (n_groups - 1) / n * np.exp(np.linspace(0, math.log(cooling), steps))
    allowance = temperature * rng.standard_exponential(steps)
    every = -(-steps // _TRACE_POINTS)
    recorded, best = np.arange(0, steps, every), group.copy()
    trace, figures = np.empty((len(recorded), 4)), np.empty((n_groups + 1, 4))
    _anneal(moments, block, first, second, allowance, every, group, sums, tally, figures, best, trace)
    final = imbalances(scores, best)
    return Annealed(best, float(final.sum()), np.append(recorded, steps), np.vstack([trace, final]))


@lean_kernel
def _move(moments: Floats, leaving: int, joining: int, group: int, sums: Floats, figures: Floats) -> None:
    size = sums[group, 0]
    for kind in range(2):
        sums[group, 1 + kind] += moments[joining, 1 + kind] - moments[leaving, 1 + kind]
        sums[group, 3 + kind] += moments[joining, 3 + kind] - moments[leaving, 3 + kind]
        mean = sums[group, 1 + kind] / size
        figures[group, kind] = mean
        figures[group, 2 + kind] = math.sqrt(max(sums[group, 3 + kind] - size * mean * mean, 0.0) / (size - 1.0))


@lean_kernel
def _imbalance(figures: Floats, parts: Floats) -> float:
    rate = level = rate_sd = level_sd = 0.0
    for i in range(len(figures) - 1):
        for j in range(i):
            rate += abs(figures[i, 0] - figures[j, 0])
            level += abs(figures[i, 1] - figures[j, 1])
            rate_sd += abs(figures[i, 2] - figures[j, 2])
            level_sd += abs(figures[i, 3] - figures[j, 3])
    parts[0], parts[1], parts[2], parts[3] = rate, level, rate_sd, level_sd
    return rate + level + rate_sd + level_sd


@lean_kernel
def _anneal(
    moments: Floats,
    block: Codes,
    first: Codes,
    second: Codes,
    allowance: Floats,
    every: int,
    group: Codes,
    sums: Floats,
    tally: Codes,
    figures: Floats,
    best: Codes,
    trace: Floats,
) -> None:
    """`figures` has a row per group, and a spare one."""
    for animal in range(len(group)):
        _move(moments, animal, animal, group[animal], sums, figures)
    spare = figures[len(sums)]
    current = lowest = _imbalance(figures, spare)
    for step in range(len(first)):
        if step % every == 0:
            _imbalance(figures, trace[step // every])
        a, b = first[step], second[step]
        g, h, own, other = group[a], group[b], block[a], block[b]
        # Between blocks, only an odd animal out may go, and to a group that lacks one.
        if g == h or (own != other and (tally[own, g] <= tally[own, h] or tally[other, h] <= tally[other, g])):
            continue
        _move(moments, a, b, g, sums, figures)
        _move(moments, b, a, h, sums, figures)
        proposed = _imbalance(figures, spare)
        if proposed > current + allowance[step]:
            _move(moments, b, a, g, sums, figures)
            _move(moments, a, b, h, sums, figures)
            continue
        current, group[a], group[b] = proposed, h, g
        tally[own, g] -= 1
        tally[own, h] += 1
        tally[other, h] -= 1
        tally[other, g] += 1
        if current < lowest:
            lowest = current
            for animal in range(len(group)):
                best[animal] = group[animal]
