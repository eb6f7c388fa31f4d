"""Kolmogorov-Smirnov tests between groups."""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.study import Study
from invasion_core.runtime.jit import lean_kernel
from invasion_core.stats.multiplicity import benjamini_hochberg, holm
from invasion_core.tables.columns import make_room
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import as_column, result_table, take
from invasion_core.values.arrays import from_numpy, from_strings, validity_bitmap

Correction = Literal["holm", "bh", "none"]

MOST_GROUPS = 150

_CORRECTIONS = {"holm": holm, "bh": benjamini_hochberg}


def ks_tables(
    study: Study, order: Sequence[int], alpha: float, correction: Correction, seed: int
) -> tuple[pa.Table, pa.Table, int]:
    """A row per test; the matrix of each pair's least p-value; and how many tests left samples out."""
    labels, periods = from_strings(study.group_labels), _periods(study, correction)
    questions = list(product(order, periods))
    tester = _Tester(study, seed)
    first, second = tester.pairs.T
    found = np.stack([tester.test(metric, periods[period]) for metric, period in questions], axis=1)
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


class _Tester:
    """Tests all pairs of groups. SciPy's p-value depends only on the two sizes and the widest gap, which many share."""

    def __init__(self, study: Study, seed: int) -> None:
        self._study = study
        self._cell = study.group * len(study.time_labels) + study.time
        self.pairs = np.stack(np.triu_indices(len(study.group_labels), 1), axis=1)
        shuffled = np.random.default_rng(seed).permutation(len(study.group))
        self._rows = shuffled[np.argsort(self._cell[shuffled], kind="stable")]
        self._known: dict[tuple[int, ...], float] = {}

    def test(self, metric: int, period: NDArray[np.bool_]) -> NDArray[np.float64]:
        """A row per pair: its two sizes, statistic and p-value, and whether samples were left out."""
        samples = self._samples(metric, period)
        quotas, thinned = self._quotas(metric, period)
        sizes = quotas.sum(axis=2)
        gaps = np.empty(len(self.pairs), np.int64)
        _widest_gaps(*samples, self.pairs, quotas, sizes, gaps)
        alike, examples = sorted_groups(*sizes.T, gaps)
        p = np.full(len(examples), np.nan)
        for kind, pair in enumerate(examples):
            key = (*sizes[pair].tolist(), int(gaps[pair]))
            if key not in self._known and sizes[pair].min() >= 2:
                self._known[key] = _p_value(*map(samples.kept, self.pairs[pair], quotas[pair]))
            p[kind] = self._known.get(key, np.nan)
        tested = sizes.min(axis=1) >= 2
        statistic = np.where(tested, gaps / np.maximum(sizes.prod(axis=1), 1), np.nan)
        return np.column_stack([sizes, statistic, p[alike], thinned & tested])

    def _samples(self, metric: int, period: NDArray[np.bool_]) -> "_Samples":
        study = self._study
        rows = self._rows[~np.isnan(study.values[metric, self._rows]) & period[study.time[self._rows]]]
        places = np.arange(len(rows)) - self._cell[rows].searchsorted(self._cell[rows])
        starts = study.group[rows].searchsorted(np.arange(len(study.group_labels) + 1))
        order = np.lexsort((study.values[metric, rows], study.group[rows]))
        return _Samples(study.values[metric, rows[order]], study.time[rows[order]], places[order], starts)

    def _quotas(self, metric: int, period: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Groups sampled at different times would differ through time alone, so both of a pair get the same mix."""
        counts = (self._study.counts[metric].T * period).astype(np.int64)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        mixes = np.unique(shares, axis=0, return_inverse=True)[1].ravel()
        thinned = mixes[self.pairs[:, 0]] != mixes[self.pairs[:, 1]]
        quotas = counts.take(self.pairs, axis=0)
        quotas[thinned] = quotas[thinned].min(axis=1, keepdims=True)
        return quotas, thinned


class _Samples(NamedTuple):
    """Group g's ascending values begin at `starts[g]`. `places` shuffle the samples of each group and time."""

    values: NDArray[np.float64]
    times: NDArray[np.intp]
    places: NDArray[np.intp]
    starts: NDArray[np.intp]

    def kept(self, group: int, quota: NDArray[np.int64]) -> NDArray[np.float64]:
        own = slice(self.starts[group], self.starts[group + 1])
        return self.values[own][self.places[own] < quota[self.times[own]]]


def _p_value(first: NDArray, second: NDArray) -> float:
    from scipy.stats import ks_2samp

    with warnings.catch_warnings():
        # It warns where the exact sum rounds to just above 1, and then uses the asymptotic form.
        warnings.simplefilter("ignore", RuntimeWarning)
        return float(ks_2samp(first, second).pvalue)


@lean_kernel
def _widest_gaps(
    values: NDArray,
    times: NDArray,
    places: NDArray,
    starts: NDArray,
    pairs: NDArray,
    quotas: NDArray,
    sizes: NDArray,
    gaps: NDArray,
) -> None:
    """Each pair's statistic, times both its sizes. With 150 groups, a loop in Python would take most of the run.

    A sample counts if its place among those of its group and time is below the quota for that pair, side and time.
    """
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        i, j, gap, widest = starts[first], starts[second], 0, 0
        while i < starts[first + 1] and j < starts[second + 1]:
            level = min(values[i], values[j])
            while i < starts[first + 1] and values[i] == level:
                gap += sizes[pair, 1] * (places[i] < quotas[pair, 0, times[i]])
                i += 1
            while j < starts[second + 1] and values[j] == level:
                gap -= sizes[pair, 0] * (places[j] < quotas[pair, 1, times[j]])
                j += 1
            widest = max(widest, abs(gap))
        gaps[pair] = widest
