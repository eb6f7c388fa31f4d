"""The paper's Kolmogorov-Smirnov tests between groups, with all times pooled."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.cellgraph.study import Study
from invasion_core.runtime.jit import lean_kernel
from invasion_core.tables.groups import sorted_groups


class KolmogorovSmirnov:
    """Tests all pairs of groups. SciPy's p-value depends only on the two sizes and the widest gap, which many share."""

    def __init__(self, study: Study, seed: int) -> None:
        self._study = study
        self._cell = study.group * len(study.time_labels) + study.time
        self.pairs = np.stack(np.triu_indices(len(study.group_labels), 1), axis=1)
        shuffled = np.random.default_rng(seed).permutation(len(study.group))
        self._rows = shuffled[np.argsort(self._cell[shuffled], kind="stable")]
        self._known: dict[tuple[int, ...], float] = {}

    def test(self, metric: int) -> NDArray[np.float64]:
        """A row per pair: its two sizes, statistic and p-value, and whether samples were left out."""
        samples = self._samples(metric)
        quotas, thinned = self._quotas(metric)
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

    def _samples(self, metric: int) -> "_Samples":
        study = self._study
        rows = self._rows[~np.isnan(study.values[metric, self._rows])]
        places = np.arange(len(rows)) - self._cell[rows].searchsorted(self._cell[rows])
        starts = study.group[rows].searchsorted(np.arange(len(study.group_labels) + 1))
        order = np.lexsort((study.values[metric, rows], study.group[rows]))
        return _Samples(study.values[metric, rows[order]], study.time[rows[order]], places[order], starts)

    def _quotas(self, metric: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Groups sampled at different times would differ through time alone, so both of a pair get the same mix."""
        counts = self._study.counts[metric].T.astype(np.int64)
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
