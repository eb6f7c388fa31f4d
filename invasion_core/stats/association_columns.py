"""From the sums of association tests to the columns that report them."""

from functools import cache
from typing import Any

import numpy as np

from invasion_core.stats.multiplicity import benjamini_hochberg, holm
from invasion_core.stats.regression import OBSTACLES, Sums
from invasion_core.stats.significance import p_value
from invasion_core.tables.results import OK
from invasion_core.values.arrays import Floats

Columns = dict[str, Any]


def describe_tests(sums: Floats) -> Columns:
    between, within = Sums(*sums[0].T), Sums(*sums[1].T)
    columns: Columns = {"n_groups": within.n_groups.astype(np.int64), "n_obs": within.n_obs.astype(np.int64)}
    columns |= _regression("between", between) | _regression("within", within)
    robust = np.where(np.isnan(columns["within_p"]), np.nan, within.robust_test())
    status = _statuses("between groups", "within groups")[between.obstacle(), within.obstacle()]
    status[(status == OK) & np.isnan(robust)] = "the feature varies within too few groups for the robust test"
    columns["within_robust_sign"] = np.where(np.isnan(robust), np.nan, np.sign(within.slope_total))
    return columns | _significance("within_robust", robust) | {"status": status}


def describe_tails(sums: Floats) -> Columns:
    tail, pooled = Sums(*sums[2::2].T), Sums(*sums[3::2].T)
    columns: Columns = {"n_obs": tail.n_obs.astype(np.int64), "n_pairs": pooled.n_obs.astype(np.int64)}
    significance = pooled.test()[2]
    columns |= _regression("tail", tail)
    columns["pooled_difference"] = np.where(np.isnan(significance), np.nan, pooled.xy / pooled.yy)
    status = _statuses("in the tails", "between pools")[tail.obstacle(), pooled.obstacle()]
    return columns | _significance("pooled", significance) | {"status": status}


def _regression(name: str, sums: Sums) -> Columns:
    slope, r2, significance = sums.test()
    return {f"{name}_slope": slope, f"{name}_r2": r2} | _significance(name, significance)


def _significance(name: str, neg_log10: Floats) -> Columns:
    return {f"{name}_p": p_value(neg_log10), f"{name}_neg_log10_p": neg_log10}


def corrected(name: str, p: Floats) -> Columns:
    return {f"{name}_q": benjamini_hochberg(p), f"{name}_p_holm": holm(p)}


@cache
def _statuses(*places: str) -> np.ndarray:
    """The status for each pair of obstacles of two tests."""
    rows, columns = ([each and f"{each} {place}" for each in OBSTACLES] for place in places)
    return np.array([["; ".join(filter(None, (row, column))) or OK for column in columns] for row in rows], object)
