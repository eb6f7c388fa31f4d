"""How strongly each metric's replicates show that groups differ, for ranking the metrics."""

import numpy as np

from invasion_core.cellgraph.study import Study, means_by
from invasion_core.tables.groups import Rows, sorted_groups
from invasion_core.values.arrays import Floats


def evidence(study: Study) -> tuple[Floats, Floats]:
    """Each metric's -log10 p from ranks, and its largest F ratio from values, which settles ties.

    With one group, the time points are compared. NaN where there are no replicates.
    """
    if len(study.group_labels) == 1:
        found = [_omnibus(study.values, study.time, study.unit)]
    else:
        # What all groups do over time says nothing of how they differ.
        values = study.values - means_by(study.values, study.time)[:, study.time]
        found = []
        for period in study.periods().values():
            rows = period[study.time]
            found.append(_omnibus(values[:, rows], study.group[rows], study.unit[rows]))
    log_p, ratios = np.stack(found, axis=1)
    return np.maximum(np.fmax.reduce(-log_p) / np.log(10) - np.log10(len(found)), 0), np.fmax.reduce(ratios)


def _omnibus(values: Floats, arms: Rows, units: Rows) -> Floats:
    """The log of Kruskal and Wallis's p-value on the means of units, and the F ratio of those means."""
    from scipy.stats import chi2, rankdata

    cells, firsts = sorted_groups(arms, units)
    means, arms, units = means_by(values, cells), arms[firsts], units[firsts]
    shared = np.bincount(units)[units] > 1
    blocks = np.zeros(len(units), np.intp)
    if shared.mean() > 0.5:
        # Units that hold several arms are compared with themselves (Hodges and Lehmann's aligned ranks).
        means, arms, blocks = means[:, shared], arms[shared], units[shared]
        means = means - means_by(means, blocks)[:, blocks]
    # Rounding error must not put equal values in order.
    scale = np.fmax.reduce(np.abs(values), axis=1, keepdims=True)
    means = np.round(means / np.where(scale > 0, scale, 1), 10)
    between, total, n_between, n_total = _squares(rankdata(means, axis=1, nan_policy="omit"), arms, blocks)
    plain_between, plain_total, _, _ = _squares(means, arms, blocks)
    with np.errstate(invalid="ignore", divide="ignore"):
        log_p = chi2.logsf(np.where(total > 0, n_total * between / total, 0), n_between)
        ratio = plain_between / n_between / (np.maximum(plain_total - plain_between, 0) / (n_total - n_between))
    return np.where(n_total > n_between, [np.maximum(log_p, np.log(1e-300)), ratio], np.nan)


def _squares(values: Floats, arms: Rows, blocks: Rows) -> tuple[Floats, Floats, Floats, Floats]:
    """The sums of squares between arms and in all, within blocks, and their degrees of freedom."""
    known = ~np.isnan(values)
    block_means = means_by(values, blocks)
    centred = values - block_means[:, blocks]
    arm_means = means_by(centred, arms)
    between = np.sum(arm_means[:, arms] ** 2, axis=1, where=known)
    n_arms, n_blocks = (np.sum(~np.isnan(means), axis=1) for means in (arm_means, block_means))
    return between, np.nansum(centred**2, axis=1), n_arms - 1.0, 1.0 * known.sum(axis=1) - n_blocks
