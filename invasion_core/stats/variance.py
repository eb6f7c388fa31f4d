"""How much of the variance lies between tumors, and how much within them."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import special

from invasion_core.errors import InputError, between_0_and_1, whole_number
from invasion_core.runtime.simd import WIDTH
from invasion_core.runtime.threads import Progress, thread_map
from invasion_core.stats import bootstrap
from invasion_core.stats.bootstrap import GROUPS, MEAN_SQUARE, SIZE, TOTAL, WITHIN
from invasion_core.stats.groups import as_group_sums
from invasion_core.stats.significance import neg_log10_p, p_value
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import Floats

FEWEST_GROUPS_FOR_INTERVALS = 5
ESTIMATES = ("f_statistic", "var_total", "var_within", "var_between", "fraction_between")


def variance_components(
    values: Any,
    groups: Any = None,
    replicates: int = 10_000,
    seed: int = 0,
    *,
    confidence: float = 0.95,
    scale: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pa.Table:
    """One-way analysis of variance, with intervals from resampling whole groups.

    Takes its data as `compare_models` does. Returns one row: `n_groups`, `n_obs`, `p_value`, `neg_log10_p`, and
    `f_statistic`, `var_total`, `var_within`, `var_between` and `fraction_between`, each with a `_low` and a
    `_high`. The intervals are null with no replicates, or with fewer than 5 groups.

    >>> row = variance_components([1, 2, 3, 5, 6, 7], list("aaabbb"), scale="linear").to_pylist()[0]
    >>> row["f_statistic"], row["var_within"]
    (24.0, 1.0)
    """
    replicates = whole_number("replicates", replicates, 0, bootstrap.MOST_REPLICATES)
    between_0_and_1("confidence", confidence)
    key = bootstrap.stream_key(seed)
    sums = as_group_sums(values, groups, scale)
    terms = bootstrap.group_terms(sums.comparable())
    whole, n_groups = terms.sum(axis=0), len(terms)
    estimates, n_obs = _estimates(whole), int(whole[SIZE])
    bounds = np.full((len(ESTIMATES), 2), np.nan)
    if replicates and n_groups >= FEWEST_GROUPS_FOR_INTERVALS:
        resampled = _resample(terms, replicates, key, threads, progress)
        jackknife = _estimates(whole - terms)
        bounds[:] = [_interval(*each, confidence) for each in zip(estimates, resampled, jackknife, strict=True)]
        normal = _normal_intervals(estimates, n_groups, n_obs, confidence)
        bounds = np.column_stack([np.fmin(bounds[:, 0], normal[:, 0]), np.fmax(bounds[:, 1], normal[:, 1])])
    between = estimates[0] * (n_groups - 1)
    significance = neg_log10_p(between / (between + n_obs - n_groups), n_obs - n_groups, n_groups - 1)
    shown = np.maximum(np.column_stack([estimates, bounds]), 0)
    columns: dict[str, Any] = {"n_groups": n_groups, "n_obs": n_obs, ESTIMATES[0]: shown[0, 0]}
    columns |= {"p_value": p_value(significance), "neg_log10_p": significance}
    columns |= dict(zip(ESTIMATES, shown[:, 0], strict=True))
    for name, (_, low, high) in zip(ESTIMATES, shown, strict=True):
        columns |= {f"{name}_low": low, f"{name}_high": high}
    return result_table(columns, sums.left_out)


def variance_ratio(values: Any, groups: Any = None, *, scale: str | None = None) -> float:
    """`var_within / var_between` of a pilot study, for the power of the between-tumor test."""
    terms = bootstrap.group_terms(as_group_sums(values, groups, scale).comparable())
    _, _, within, between, _ = _estimates(terms.sum(axis=0))
    if between <= 0:
        raise InputError("the pilot shows no variance between groups, so it gives no ratio; choose one with `ratio`")
    return float(within / between)


def _estimates(sums: Floats) -> Floats:
    """`ESTIMATES` along the first axis, from summed terms along the last. They may be negative, or undefined."""
    size, n_groups, within = sums[..., SIZE], sums[..., GROUPS], sums[..., WITHIN]
    with np.errstate(invalid="ignore", divide="ignore"):
        between = np.maximum(sums[..., MEAN_SQUARE] - sums[..., TOTAL] * (sums[..., TOTAL] / size), 0)
        var_total, var_within = (within + between) / (size - 1), within / (size - n_groups)
        excess = var_total - var_within
        return np.array([between / (n_groups - 1) / var_within, var_total, var_within, excess, excess / var_total])


def _resample(terms: Floats, replicates: int, key: np.uint64, threads: int | None, progress: Progress | None) -> Floats:
    def run(span: range) -> Floats:
        sums = np.empty(len(span) * WIDTH)
        bootstrap.resample_sums(terms, key, span.start, len(span), *bootstrap.draw_buffers(len(terms)), sums)
        return _estimates(sums.reshape(-1, WIDTH))

    return np.concatenate(
        thread_map(run, bootstrap.split_replicates(replicates, len(terms)), threads, progress), axis=1
    )


def _normal_intervals(estimates: Floats, n_groups: int, n_obs: int, confidence: float) -> Floats:
    """The intervals for normal data. A few groups that happen to agree would make the bootstrap's far too short."""
    f_statistic, _, var_within, _, _ = estimates
    levels, within_df = np.array([1 + confidence, 1 - confidence]) / 2, n_obs - n_groups
    ratio = f_statistic / special.fdtri(n_groups - 1, within_df, levels)
    excess = (ratio - 1) * (n_groups - 1) / (n_obs - 1)
    within = var_within * within_df / special.chdtri(within_df, 1 - levels)
    return np.array([ratio, var_within * (1 + excess), within, var_within * excess, excess / (1 + excess)])


def _interval(estimate: float, resampled: Floats, jackknife: Floats, confidence: float) -> Floats:
    """Efron's bias-corrected and accelerated interval, widened as Student's t widens that of a mean."""
    n_groups = len(jackknife)
    resampled, jackknife = np.sort(resampled[~np.isnan(resampled)]), jackknife[np.isfinite(jackknife)]
    if not (len(resampled) and len(jackknife)):
        return np.full(2, np.nan)
    # With few groups some replicates are the data themselves, to within rounding. They count half.
    margin = 1e-9 * abs(estimate)
    below = (resampled.searchsorted(estimate - margin) + resampled.searchsorted(estimate + margin, "right") + 1) / 2
    bias = special.ndtri(below / (len(resampled) + 1))
    influence = jackknife.mean() - jackknife
    influence /= np.abs(influence).max() or 1
    acceleration = np.sum(influence**3) / (6 * np.sum(influence**2) ** 1.5 or 1)
    reach = special.stdtrit(n_groups - 1, (1 + confidence) / 2) * np.sqrt(n_groups / (n_groups - 1))
    shifted = bias + np.array([-reach, reach])
    levels = special.ndtr(bias + shifted / np.maximum(1 - acceleration * shifted, 1e-9))
    return resampled[np.rint(levels * (len(resampled) - 1)).astype(int)]
