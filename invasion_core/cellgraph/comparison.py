"""Tests between each pair of groups, on the means of their replicates."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
import pyarrow as pa

from invasion_core.cellgraph.paper_tests import KolmogorovSmirnov
from invasion_core.cellgraph.study import Study
from invasion_core.stats.multiplicity import benjamini_hochberg, holm
from invasion_core.stats.unit_means import Estimate, compare_units
from invasion_core.tables.columns import make_room
from invasion_core.tables.groups import Rows, sorted_groups
from invasion_core.tables.results import as_column, result_table, take
from invasion_core.values.arrays import Floats, from_numpy, from_strings, repeat_string, validity_bitmap

Correction = Literal["holm", "bh", "none"]

MOST_GROUPS = 150

_CORRECTIONS = {"holm": holm, "bh": benjamini_hochberg}
_ROUNDING = 1e-9


def pair_tables(
    study: Study, order: Sequence[int], alpha: float, correction: Correction, seed: int
) -> tuple[pa.Table, pa.Table, int]:
    """A row per test; the matrix of each pair's least p-value; and how many tests left samples out."""
    labels = from_strings(study.group_labels)
    first, second = np.triu_indices(len(labels), 1)
    if correction == "none":
        periods, tester = ["all"], KolmogorovSmirnov(study, seed)
        found = np.stack([tester.test(metric) for metric in order], axis=1)
        n_first, n_second, statistic, p, thinned = found.reshape(-1, 5).T
        effects = {}
    else:
        periods, thinned = list(study.periods()), np.zeros(1)
        n_first, n_second, *parts = _differences(study, order).reshape(5, -1)
        estimate = Estimate(*parts)
        p, margin = estimate.p_value, estimate.margin()
        statistic = estimate.effect / np.sqrt(np.where(estimate.variance > 0, estimate.variance, np.nan))
        effects = {
            "difference": estimate.effect,
            "difference_low": estimate.effect - margin,
            "difference_high": estimate.effect + margin,
            "df": estimate.df,
        }
    if not study.replicates.testable:
        p = np.full(len(p), np.nan)
        effects = {name: values if name == "difference" else p for name, values in effects.items()}
    adjusted = p if correction == "none" else _CORRECTIONS[correction](p)

    questions = list(product(order, periods))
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
        "test": repeat_string("ks" if correction == "none" else "t", len(p)),
        **effects,
    }
    least = np.ones((len(labels), len(labels)))
    least[first, second] = least[second, first] = np.fmin.reduce(adjusted.reshape(len(first), -1), axis=1)
    names = ["group", *make_room(study.group_labels, ["group"])]
    matrix = pa.Table.from_arrays([labels, *map(as_column, least)], names=names)
    return result_table(tests), matrix, int(thinned.sum())


def _differences(study: Study, order: Sequence[int]) -> Floats:
    """(5, pairs, metrics, periods): the two groups' numbers of units, then the fields of their `Estimate`."""
    n_units = len(np.unique(study.unit))
    paired = len(sorted_groups(study.unit, study.group)[1]) > n_units
    followed = len(sorted_groups(study.unit, study.time)[1]) > n_units
    holders = np.zeros_like(study.group) if paired else study.group
    slots = _places(study.unit, holders if followed else holders * len(study.time_labels) + study.time)
    grid = np.full((slots.max() + 1, len(study.time_labels), len(study.group_labels), len(order)), np.nan)
    grid[slots, study.time, study.group] = study.values[list(order)].T

    found = []
    for group in range(len(study.group_labels) - 1):
        own, later = np.broadcast_arrays(grid[:, :, group : group + 1], grid[:, :, group + 1 :])
        tests = [_compare(own[:, times], later[:, times], paired, followed) for times in study.periods().values()]
        found.append(np.stack(tests, axis=-1))
    return np.concatenate(found, axis=1)


def _places(units: Rows, holders: Rows) -> Rows:
    """Each row's unit, numbered from 0 within its holder."""
    codes, firsts = sorted_groups(holders, units)
    return codes - holders[firsts].searchsorted(holders)


def _compare(first: Floats, second: Floats, paired: bool, followed: bool) -> Floats:
    """Test (slots, times, pairs, metrics) values. If units are `followed`, a slot is one unit at every time."""
    shape = first.shape[2:]
    both = np.stack([first, second]).reshape(2, *first.shape[:2], -1)
    scale = np.fmax.reduce(np.abs(both), axis=(0, 1, 2))
    # Groups that were sampled at different times would differ through time alone.
    common = (~np.isnan(both)).any(axis=1).all(axis=0)
    both = np.where(common, both - _mean(both, (0, 1)), np.nan)
    means = _mean(both, 2) if followed else both.reshape(2, -1, both.shape[-1])
    sizes = np.sum(~np.isnan(means), axis=1)
    control, treated = means
    if not paired:
        absent = np.full_like(control, np.nan)
        control, treated = np.concatenate([control, absent]), np.concatenate([absent, treated])
    effect, variance, df = compare_units(control, treated)
    if not (followed or paired):
        # Each time point's mean has used up a degree of freedom.
        n_free = sizes.sum(axis=0) - 1 - common.sum(axis=0)
        kept = np.where(n_free > 0, n_free, np.nan) / np.maximum(sizes.sum(axis=0) - 2, 1)
        variance, df = variance / kept, df * kept
    variance = np.where(variance <= (_ROUNDING * scale) ** 2, 0, variance)
    return np.stack([*sizes, effect, variance, df]).reshape(5, *shape)


def _mean(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis) / np.sum(~np.isnan(values), axis))
