"""Kolmogorov-Smirnov tests between groups."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, product
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.study import Study
from invasion_core.stats.multiplicity import benjamini_hochberg, holm
from invasion_core.tables.columns import make_room
from invasion_core.tables.groups import members
from invasion_core.tables.results import as_column, result_table, take
from invasion_core.values.arrays import from_numpy, from_strings, validity_bitmap

Correction = Literal["holm", "bh", "none"]

MOST_GROUPS = 150

_CORRECTIONS = {"holm": holm, "bh": benjamini_hochberg}


class _Pair(NamedTuple):
    """Two groups' values of a metric, in ascending order."""

    first: NDArray[np.float64]
    second: NDArray[np.float64]
    thinned: bool


def ks_tables(
    study: Study, order: Sequence[int], alpha: float, correction: Correction, seed: int
) -> tuple[pa.Table, pa.Table, int]:
    """A row per test; the matrix of each pair's least p-value; and how many tests left samples out."""
    labels, periods = from_strings(study.group_labels), _periods(study, correction)
    questions = list(product(order, periods))
    first, second = np.triu_indices(len(labels), 1)
    shuffled = np.random.default_rng(seed).permutation(len(study.group))
    tester = _Tester()
    found = np.empty((len(first), len(questions), 5))
    for index, (metric, period) in enumerate(questions):
        found[:, index] = [tester.test(pair) for pair in _pairs(study, metric, periods[period], shuffled)]
    n_first, n_second, statistic, p, thinned = found.reshape(-1, 5).T
    adjusted = p if correction == "none" else _CORRECTIONS[correction](p)

    pair_of, question_of = np.divmod(np.arange(len(p)), len(questions))
    tests = {
        "first": take(labels, first[pair_of]),
        "second": take(labels, second[pair_of]),
        "metric": take(from_strings([study.metrics[metric] for metric, _ in questions]), question_of),
        "period": take(from_strings([period for _, period in questions]), question_of),
        "n_first": n_first.astype(np.int64),
        "n_second": n_second.astype(np.int64),
        "statistic": statistic,
        "p_value": p,
        "p_adjusted": adjusted,
        "different": from_numpy(adjusted <= alpha, validity_bitmap(~np.isnan(p))),
    }
    least = np.ones((len(labels), len(labels)))
    least[first, second] = least[second, first] = np.fmin.reduce(adjusted.reshape(len(first), -1), axis=1)
    names = ["group", *make_room(study.group_labels, ["group"])]
    matrix = pa.Table.from_arrays([labels, *map(as_column, least)], names=names)
    return result_table(tests), matrix, int(thinned.sum())


def _periods(study: Study, correction: Correction) -> dict[str, NDArray[np.bool_]]:
    """Pooled over all times, a rising and a falling line look alike, so each half is also tested alone."""
    n_times = len(study.time_labels)
    periods = {"all": np.ones(n_times, bool)}
    if n_times > 1 and correction != "none":
        early = np.arange(n_times) < n_times // 2
        periods |= {"early": early, "late": ~early}
    return periods


def _pairs(study: Study, metric: int, period: NDArray[np.bool_], shuffled: NDArray[np.intp]) -> Iterator[_Pair]:
    """Groups sampled at different times would differ through time alone, so both of a pair get the same mix.

    Of a time point that has too many samples, those that come first in `shuffled` are kept.
    """
    values, n_times, n_groups = study.values[metric], len(study.time_labels), len(study.group_labels)
    rows = shuffled[~np.isnan(values[shuffled]) & period[study.time[shuffled]]]
    cells = members(study.group[rows] * n_times + study.time[rows], n_groups * n_times)
    counts = np.reshape([len(cell) for cell in cells], (n_groups, n_times))
    mixes = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).tolist()
    quotas = [tuple(own) for own in counts.tolist()]

    @cache
    def drawn(group: int, quota: tuple[int, ...]) -> NDArray[np.float64]:
        kept = [cells[group * n_times + step][:count] for step, count in enumerate(quota)]
        return np.sort(values[rows[np.concatenate(kept)]])

    for first, second in combinations(range(n_groups), 2):
        if mixes[first] == mixes[second]:
            yield _Pair(drawn(first, quotas[first]), drawn(second, quotas[second]), False)
        else:
            shared = tuple(map(min, quotas[first], quotas[second]))
            yield _Pair(drawn(first, shared), drawn(second, shared), True)


class _Tester:
    """SciPy's test depends only on the two sizes and the widest gap. Thousands of tests share a few of those."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int, int], tuple[float, float]] = {}

    def test(self, pair: _Pair) -> tuple[int, int, float, float, bool]:
        """The two sizes, the statistic, the p-value, and whether the test left samples out."""
        first, second, thinned = pair
        if min(len(first), len(second)) < 2:
            return len(first), len(second), np.nan, np.nan, False
        both = np.concatenate([first, second])
        gaps = first.searchsorted(both, "right") * len(second) - second.searchsorted(both, "right") * len(first)
        key = len(first), len(second), int(np.abs(gaps).max())
        if key not in self._known:
            self._known[key] = _ks_test(first, second)
        return len(first), len(second), *self._known[key], thinned


def _ks_test(first: NDArray, second: NDArray) -> tuple[float, float]:
    from scipy.stats import ks_2samp

    with warnings.catch_warnings():
        # It warns where the exact sum rounds to just above 1, and then uses the asymptotic form.
        warnings.simplefilter("ignore", RuntimeWarning)
        result = ks_2samp(first, second)
    return float(result.statistic), float(result.pvalue)
