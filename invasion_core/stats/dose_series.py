"""One treatment at several doses: the test of a trend and the curve, both on a study's replicates."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from invasion_core.stats.dose_response import WIDEST_INTERVAL, DoseResponses, fit_dose_responses
from invasion_core.stats.replicates import Replicates
from invasion_core.stats.unit_means import Estimate, by_unit, mean_of_units
from invasion_core.tables.results import OK
from invasion_core.values.arrays import Floats

_SWEEPS = 50


def describe_series(
    replicates: Replicates, arms: list[int], doses: Floats, origin: float, scale: str, confidence: float
) -> dict[str, Any]:
    """`arms` has the control and then the ascending `doses`. `origin` was taken from the means."""
    means = np.column_stack([by_unit(replicates.means, replicates.units, replicates.arms == arm) for arm in arms])
    means = origin + means[~np.isnan(means).all(axis=1)]
    n_doses = np.count_nonzero(~np.isnan(means), axis=1)
    crossed = np.count_nonzero(n_doses > 1) >= 2
    if crossed:
        means = means[n_doses > 1]
        trend = _trend_within_units(means)
        means = _without_offsets(means)
    else:
        steps = np.zeros(len(replicates.arms))
        for step, arm in enumerate(arms):
            steps[replicates.arms == arm] = step
        trend = replicates.regress(steps, np.isin(replicates.arms, arms))
    tested = np.flatnonzero(~np.isnan(means).all(axis=0))
    means, doses = means[:, tested], doses[tested]
    counts = np.count_nonzero(~np.isnan(means), axis=0)
    df = counts.sum() - len(doses) - (len(means) - 1 if crossed else 0)
    found = {"trend_per_dose": 10 ** trend.effect[0] if scale == "log10" else trend.effect[0]}
    if df < 1 or 0 not in tested:
        return found | {"curve_status": "too_few_units"}
    centres = np.nanmean(means, axis=0)
    variance = np.nansum((means - centres) ** 2) / df

    def fit(levels: Floats) -> DoseResponses:
        # An EC50 is half way on the scale of the response, and not of its logarithm.
        response = 10**levels if scale == "log10" else levels
        weight = counts / (np.log(10) * response) ** 2 if scale == "log10" else np.broadcast_to(counts, levels.shape)
        floor = 0 if scale == "log10" else -np.inf
        all_doses = np.broadcast_to(doses, levels.shape)
        return fit_dose_responses(
            all_doses, response, weight, variance=variance, df=df, floor=floor, alpha=1 - confidence
        )

    curve = fit(centres[None])
    names = ("ec50", "ec50_low", "ec50_high", "hill", "at_no_dose", "at_full_dose")
    found |= {name: getattr(curve, name)[0] for name in names}
    status = str(curve.status[0])
    if crossed and status == OK:
        # A donor that is more sensitive is so at every dose, which the scatter about the curve does not show.
        others = centres - np.nan_to_num(means - centres) / np.maximum(counts - 1, 1)
        error = np.sqrt((len(means) - 1) * fit(others).parameters[:, 2].var())
        margin = stdtrit(len(means) - 1, (1 + confidence) / 2) * error
        if margin < np.log(WIDEST_INTERVAL) / 2:
            found["ec50_low"] = min(found["ec50_low"], found["ec50"] / np.exp(margin))
            found["ec50_high"] = max(found["ec50_high"], found["ec50"] * np.exp(margin))
        else:
            found["ec50_low"] = found["ec50_high"] = np.nan
            status = "ec50_uncertain"
    return found | {"trend_p_value": trend.p_value[0], "curve_status": status}


def _trend_within_units(means: Floats) -> Estimate:
    """The mean of each unit's own slope on the rank of the dose."""
    steps = np.where(np.isnan(means), np.nan, np.arange(means.shape[1]))
    steps -= np.nanmean(steps, axis=1, keepdims=True)
    slopes = np.nansum(steps * means, axis=1) / np.nansum(steps**2, axis=1)
    return mean_of_units(slopes[:, None], np.zeros((len(slopes), 1)))


def _without_offsets(means: Floats) -> Floats:
    """Take from (units, doses) `means` how far each unit lies above the rest. Gaps make that take several sweeps."""
    counts = np.maximum(np.count_nonzero(~np.isnan(means), axis=0), 1)
    for _ in range(_SWEEPS):
        offsets = np.nanmean(means - np.nansum(means, axis=0) / counts, axis=1, keepdims=True)
        means = means - (offsets - offsets.mean())
    return means
