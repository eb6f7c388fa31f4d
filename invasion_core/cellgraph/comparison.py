"""Kolmogorov-Smirnov tests between groups."""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.study import Study
from invasion_core.runtime.jit import lean_kernel
from invasion_core.stats.multiplicity import benjamini_hochberg, holm
from invasion_core.tables.columns import make_room
from invasion_core.values.arrays import from_numpy, from_strings, validity_bitmap

Correction = Literal["holm", "bh", "none"]

MOST_GROUPS = 150


def ks_tables(
    study: Study, order: Sequence[int], alpha: float, correction: Correction, seed: int
) -> tuple[pa.Table, pa.Table, int]:
    """A row per test; the matrix of each pair's least p-value; and how many tests left samples out."""
    labels, periods = from_strings(study.group_labels), _periods(study, correction)
    tester, asked = _Tester(study, seed), list(product(order, periods))
    found = np.stack([tester.test(metric, periods[name]) for metric, name in asked], axis=2)
    n_first, n_second, statistic, p, thinned = found.reshape(5, -1)
    adjusted = holm(p) if correction == "holm" else benjamini_hochberg(p) if correction == "bh" else p
    made, (first, second) = validity_bitmap(~np.isnan(p)), tester.pairs.T
    question = from_numpy(np.arange(len(p)) % len(asked))
    tests = {
        "first": labels.take(from_numpy(first.repeat(len(asked)))),
        "second": labels.take(from_numpy(second.repeat(len(asked)))),
        "metric": from_strings([study.metrics[metric] for metric, _ in asked]).take(question),
        "period": from_strings([name for _, name in asked]).take(question),
        "n_first": from_numpy(n_first.astype(np.int64)),
        "n_second": from_numpy(n_second.astype(np.int64)),
        "statistic": from_numpy(statistic, made),
        "p_value": from_numpy(p, made),
        "p_adjusted": from_numpy(adjusted, made),
        "different": from_numpy(adjusted <= alpha, made),
    }
    least = np.ones((len(labels), len(labels)))
    least[first, second] = least[second, first] = np.fmin.reduce(adjusted.reshape(len(first), -1), axis=1)
    columns = [labels, *(from_numpy(column, validity_bitmap(~np.isnan(column))) for column in least)]
    matrix = pa.Table.from_arrays(columns, names=["group", *make_room(study.group_labels, ["group"])])
    return pa.table(tests), matrix, int(thinned.sum())


def _periods(study: Study, correction: Correction) -> dict[str, NDArray[np.bool_]]:
    """Pooled over all times, a rising and a falling line look alike, so each half is also tested alone."""
    early = np.arange(len(study.time_labels)) < len(study.time_labels) // 2
    whole = {"all": np.ones(len(early), bool)}
    return whole | {"early": early, "late": ~early} if early.any() and correction != "none" else whole


class _Tester:
    """Tests all pairs of groups. A p-value depends on the sizes and the statistic alone, so SciPy is asked once."""

    def __init__(self, study: Study, seed: int) -> None:
        self._study, self._cell = study, study.group * len(study.time_labels) + study.time
        self.pairs = np.stack(np.triu_indices(len(study.group_labels), 1), axis=1)
        shuffled = np.random.default_rng(seed).permutation(len(study.group))
        self._rows = shuffled[np.argsort(self._cell[shuffled], kind="stable")]
        self._known: dict[tuple[int, ...], float] = {}

    def test(self, metric: int, period: NDArray[np.bool_]) -> NDArray[np.float64]:
        """A column per pair: its two sizes, statistic and p-value, and whether samples were left out."""
        study = self._study
        rows = self._rows[~np.isnan(study.values[metric, self._rows]) & period[study.time[self._rows]]]
        places = np.arange(len(rows)) - self._cell[rows].searchsorted(self._cell[rows])
        by_value = np.lexsort((study.values[metric, rows], study.group[rows]))
        values, times, places = study.values[metric, rows[by_value]], study.time[rows[by_value]], places[by_value]
        starts = study.group[rows].searchsorted(np.arange(len(study.group_labels) + 1))

        # Groups sampled at different times would differ through time alone, so both get the same mix.
        counts = (study.counts[metric].T * period).astype(np.int64)
        mixes = np.unique(counts / np.maximum(np.diff(starts), 1)[:, None], axis=0, return_inverse=True)[1].ravel()
        thinned, quotas = mixes[self.pairs[:, 0]] != mixes[self.pairs[:, 1]], counts.take(self.pairs, axis=0)
        quotas[thinned] = np.minimum(quotas[thinned, :1], quotas[thinned, 1:])
        sizes, gaps = np.einsum("pst->ps", quotas, order="C"), np.empty(len(self.pairs), np.int64)
        _widest_gaps(values, times, places, starts, self.pairs, quotas, sizes, gaps)

        def p_value(pair: int) -> float:
            if (key := (*sizes[pair].tolist(), int(gaps[pair]))) not in self._known:
                spans = [slice(starts[group], starts[group + 1]) for group in self.pairs[pair]]
                sides = [
                    values[at][places[at] < quota[times[at]]] for at, quota in zip(spans, quotas[pair], strict=True)
                ]
                self._known[key] = _scipy_p_value(*sides) if min(key[:2]) >= 2 else np.nan
            return self._known[key]

        kinds = np.unique(sizes[:, 0] * (len(rows) + 1) + sizes[:, 1], return_inverse=True)[1]
        _, examples, alike = np.unique(kinds * (gaps.max() + 1) + gaps, return_index=True, return_inverse=True)
        p = np.array([p_value(pair) for pair in examples])[alike]
        return np.array([*sizes.T, gaps / np.maximum(sizes[:, 0] * sizes[:, 1], 1), p, thinned & (sizes[:, 0] >= 2)])


def _scipy_p_value(first: NDArray, second: NDArray) -> float:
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
    """Each pair's statistic, times both its sizes. Group g has ascending `values` from `starts[g]` on.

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
