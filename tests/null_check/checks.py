"""What a row of the table is made of."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.05


class Check(NamedTuple):
    """`run(folder, count, rng)` gives, for each shuffle and test, whether it found something, or in what share."""

    command: str
    data: str
    shuffled: str
    count: int
    run: Callable
    level: float = LEVEL


class Rate(NamedTuple):
    test: str
    count: int
    rate: float
    low: float
    high: float


def measure(check, folder, count):
    found = pd.DataFrame(check.run(folder, count, np.random.default_rng(2027)), dtype=float)
    return [_rate(test, found[test].dropna().to_numpy()) for test in found]


def _rate(test, shares):
    """With Wilson's interval. Shares of several tests count for as many shuffles as their scatter is worth."""
    rate, scatter = shares.mean(), shares.var()
    worth = len(shares) * rate * (1 - rate) / scatter if scatter > 0 else len(shares)
    interval = stats.binomtest(round(rate * worth), round(worth)).proportion_ci(method="wilson")
    return Rate(test, len(shares), rate, *interval)


def outcomes(test, rate, count):
    """For the scripts that give a rate."""
    return [{test: number < round(rate * count)} for number in range(count)]


def shuffled_within(values, groups, rng):
    """`values`, each moved to a random row of its own group."""
    values, codes = np.asarray(values), pd.factorize(np.asarray(groups))[0]
    moved = np.empty_like(values)
    moved[np.argsort(codes, kind="stable")] = values[np.lexsort((rng.random(len(codes)), codes))]
    return moved
