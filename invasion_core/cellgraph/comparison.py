"""Trends over time, and Kolmogorov-Smirnov tests between groups."""

import warnings
from collections.abc import Sequence
from itertools import combinations, product
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.study import Study
from invasion_core.columns import make_room

Correction = Literal["holm", "bh", "none"]

MOST_GROUPS = 150
_FLAT_PERCENT = 10
_TREND_FIELDS = {"metric": pa.string(), "early_times": pa.string(), "late_times": pa.string()}
_TREND_FIELDS |= dict.fromkeys(["early", "late", "change", "standard_error", "percent_change"], pa.float64())
_TREND_FIELDS |= {"direction": pa.string()}


def trend_table(study: Study, order: Sequence[int]) -> pa.Table:
    """The change from each group's first two time points to its last two; with under four, from first to last."""
    rows, groups = [], []
    for group in range(len(study.group_labels)):
        for metric in order:
            groups.append(group)
            rows.append({"metric": study.metrics[metric], **_trend(study, metric, group)})
    table = pa.Table.from_pylist(rows, pa.schema(_TREND_FIELDS))
    if study.group_columns is None:
        return table
    labels = study.group_columns.take(groups)
    names = [*make_room(labels.column_names, _TREND_FIELDS), *_TREND_FIELDS]
    return pa.Table.from_arrays([*labels.columns, *table.columns], names=names)


def _trend(study: Study, metric: int, group: int) -> dict[str, object]:
    means, counts = study.means[metric, :, group], study.counts[metric, :, group]
    known = np.flatnonzero(counts)
    if len(known) < 2:
        return {}
    width = 2 if len(known) >= 4 else 1
    first, last = known[:width], known[-width:]
    early, late = float(means[first].mean()), float(means[last].mean())
    both = np.concatenate([first, last])
    error = float(np.sqrt(np.sum(study.deviations[metric, both, group] ** 2 / counts[both]))) / width
    flat = abs(late - early) <= np.fmax(abs(early) * _FLAT_PERCENT / 100, 2 * error)
    return {
        "early_times": " and ".join(study.time_labels[step] for step in first),
        "late_times": " and ".join(study.time_labels[step] for step in last),
        "early": early,
        "late": late,
        "change": late - early,
        "standard_error": None if np.isnan(error) else error,
        "percent_change": 100 * (late - early) / abs(early) if early else None,
        "direction": "flat" if flat else "up" if late > early else "down",
    }


class _TwoSampleTest:
    """SciPy's test. Its p-value depends on the sizes and the statistic alone, so each is asked for once."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int, int], float] = {}

    def __call__(self, first: NDArray, second: NDArray) -> tuple[float, float]:
        first, second, both = np.sort(first), np.sort(second), np.concatenate([first, second])
        gaps = first.searchsorted(both, "right") * len(second) - second.searchsorted(both, "right") * len(first)
        key = len(first), len(second), int(np.abs(gaps).max())
        if key not in self._known:
            from scipy.stats import ks_2samp

            with warnings.catch_warnings():
                # It warns where the exact sum rounds to just above 1, and then uses the asymptotic form.
                warnings.simplefilter("ignore", RuntimeWarning)
                self._known[key] = float(ks_2samp(first, second).pvalue)
        return key[2] / (key[0] * key[1]), self._known[key]


def _periods(study: Study, correction: Correction) -> dict[str, NDArray[np.bool_]]:
    """Pooled over all times, a rising and a falling line look alike, so each half is also tested alone."""
    early = np.arange(len(study.time_labels)) < len(study.time_labels) // 2
    whole = {"all": np.ones(len(early), bool)}
    return whole | {"early": early, "late": ~early} if early.any() and correction != "none" else whole


def _pairwise_tests(
    study: Study, metric: int, period: NDArray, members: Sequence[NDArray], test: _TwoSampleTest
) -> list[tuple[float, ...]]:
    """Each pair's two sizes, statistic and p-value, and whether samples were left out."""
    known = [rows[~np.isnan(study.values[metric, rows]) & period[study.time[rows]]] for rows in members]
    values, times = [study.values[metric, rows] for rows in known], [study.time[rows] for rows in known]
    places = [np.arange(len(steps)) - steps.searchsorted(steps) for steps in times]
    counts = study.counts[metric].T * period
    mixes = [(own / max(own.sum(), 1)).tobytes() for own in counts]
    found: list[tuple[float, ...]] = []
    for pair in combinations(range(len(members)), 2):
        sides = [values[group] for group in pair]
        # Groups sampled at different times would differ through time alone, so both get the same mix.
        if thinned := mixes[pair[0]] != mixes[pair[1]]:
            shared = np.minimum(counts[pair[0]], counts[pair[1]])
            sides = [values[group][places[group] < shared[times[group]]] for group in pair]
        result = test(*sides) if min(map(len, sides)) >= 2 else (np.nan, np.nan)
        found.append((len(sides[0]), len(sides[1]), *result, thinned and len(sides[0]) >= 2))
    return found


def ks_tables(
    study: Study, order: Sequence[int], alpha: float, correction: Correction, seed: int
) -> tuple[pa.Table, pa.Table, int]:
    """A row per test; the matrix of each pair's least p-value; and how many tests left samples out."""
    from invasion_core.stats.multiplicity import benjamini_hochberg, holm

    labels, periods, test = study.group_labels, _periods(study, correction), _TwoSampleTest()
    shuffled = np.random.default_rng(seed).permutation(len(study.group))
    shuffled = shuffled[np.argsort(study.time[shuffled], kind="stable")]
    members = [shuffled[study.group[shuffled] == group] for group in range(len(labels))]
    asked = list(product(order, periods))
    found = np.stack([_pairwise_tests(study, metric, periods[name], members, test) for metric, name in asked], axis=1)

    raw = found[..., 3]
    adjusted = holm(raw) if correction == "holm" else benjamini_hochberg(raw) if correction == "bh" else raw
    n_first, n_second, statistic, p, thinned = found.reshape(-1, 5).T
    upper = np.triu_indices(len(labels), 1)
    tests = {
        "first": pa.array(labels).take(upper[0].repeat(len(asked))),
        "second": pa.array(labels).take(upper[1].repeat(len(asked))),
        "metric": [study.metrics[metric] for metric, _ in asked] * len(found),
        "period": [name for _, name in asked] * len(found),
        "n_first": n_first.astype(np.int64),
        "n_second": n_second.astype(np.int64),
        "statistic": pa.array(statistic, from_pandas=True),
        "p_value": pa.array(p, from_pandas=True),
        "p_adjusted": pa.array(adjusted.ravel(), from_pandas=True),
        "different": pa.array(adjusted.ravel() <= alpha, mask=np.isnan(p)),
    }
    least = np.ones((len(labels), len(labels)))
    least[upper] = least.T[upper] = np.fmin.reduce(adjusted, axis=1)
    columns = [pa.array(labels), *(pa.array(column, from_pandas=True) for column in least)]
    matrix = pa.Table.from_arrays(columns, names=["group", *make_room(labels, ["group"])])
    return pa.table(tests), matrix, int(thinned.sum())
