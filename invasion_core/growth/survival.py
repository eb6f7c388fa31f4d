"""Time to an endpoint: Kaplan-Meier curves and log-rank tests."""

import math
import warnings
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import ParameterError
from invasion_core.growth.contrasts import contrast_arms, per_animal
from invasion_core.growth.curves import Curves
from invasion_core.stats.multiplicity import holm
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import Codes, Floats

# With fewer, and most animals censored, the normal approximation rejects up to twice too often.
_FEWEST_EVENTS = 8
_CURVE_COLUMNS = ("time", "at_risk", "events", "survival", "low", "high")
_ARM_COLUMNS = ("animals", "events", "median", "median_low", "median_high", "p_value", "p_uncorrected")


class Events(NamedTuple):
    """For each animal: one of its units, and when it reached the endpoint or else was last measured."""

    unit: Codes
    time: Floats
    reached: NDArray[np.bool_]


def find_events(curves: Curves, endpoint: float | str) -> Events:
    """`endpoint` is a reading, or as `4x` a multiple of each unit's first one."""
    text = str(endpoint).strip().lower()
    try:
        size = float(text.removesuffix("x"))
    except ValueError:
        size = math.nan
    if not (1 if text.endswith("x") else 0) < size < math.inf:
        raise ParameterError(f"`endpoint` must be a reading above 0, or a growth such as '4x', not {endpoint!r}")
    threshold = np.full(len(curves.unit_arm), size)
    if text.endswith("x"):
        firsts = curves.unit_ends()[0]
        threshold[curves.unit[firsts]] *= curves.filled[firsts]
    animal, rows = sorted_groups(curves.unit_animal[curves.unit])
    over = curves.value >= threshold[curves.unit]
    first, last = np.full(len(rows), np.nan), np.full(len(rows), np.nan)
    np.fmin.at(first, animal[over], curves.time[over])
    np.fmax.at(last, animal, curves.time)
    return Events(curves.unit[rows], np.where(np.isnan(first), last, first), ~np.isnan(first))


def log_rank(curves: Curves, events: Events, arm: int) -> float:
    """The p-value of one arm against the first."""
    from scipy.stats import CensoredData, logrank

    kept = np.isin(curves.unit_arm[events.unit], (0, arm))
    unit, time, reached = events.unit[kept], events.time[kept], events.reached[kept]
    treated = curves.unit_arm[unit] == arm
    if not reached.any():
        return math.nan
    if not curves.clustered:
        both_followed = time <= min(time[treated].max(), time[~treated].max())
        if 0 < reached[both_followed].sum() < min(_FEWEST_EVENTS, len(time) / 2):
            return _exact_log_rank(time, reached, treated)
        samples = (CensoredData.right_censored(time[own], ~reached[own]) for own in (treated, ~treated))
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(logrank(*samples).pvalue)
    # Animals of one cluster are no replicates, so their log-rank scores are compared between clusters.
    moments, counts = np.unique(time[reached], return_counts=True)
    hazard = np.cumsum(counts / (len(time) - np.searchsorted(np.sort(time), moments)))
    scores = reached - np.r_[0, hazard][np.searchsorted(moments, time, "right")]
    return contrast_arms(per_animal(curves, unit, scores), {arm: 1, 0: -1}, 0.95).p_value


def _exact_log_rank(time: Floats, reached: NDArray[np.bool_], treated: NDArray[np.bool_]) -> float:
    """From the distribution of the treated arm's events, which at each time is hypergeometric among those at risk."""
    from scipy.stats import hypergeom

    chances = np.ones(1)
    for moment, count in zip(*np.unique(time[reached], return_counts=True), strict=True):
        at_risk = time >= moment
        chances = np.convolve(
            chances, hypergeom.pmf(np.arange(count + 1), at_risk.sum(), treated[at_risk].sum(), count)
        )
    counts = np.arange(len(chances))
    distances = np.abs(counts - counts @ chances)
    return min(float(chances[distances >= distances[reached[treated].sum()] - 1e-9].sum()), 1.0)


def time_to_endpoint(curves: Curves, endpoint: float | str | None, confidence: float) -> tuple[pa.Table, pa.Table]:
    """A row per arm, and the steps of each arm's curve. Both are empty without an endpoint."""
    if endpoint is None:
        return _no_rows(_ARM_COLUMNS), _no_rows(_CURVE_COLUMNS)
    events = find_events(curves, endpoint)
    members = [curves.unit_arm[events.unit] == arm for arm in range(len(curves.arms))]
    steps = [_kaplan_meier(events.time[own], events.reached[own], confidence) for own in members]
    if curves.clustered:
        steps = [own | dict.fromkeys(("low", "high"), np.full(len(own["time"]), np.nan)) for own in steps]
    p = np.array([log_rank(curves, events, arm) for arm in range(1, len(curves.arms))])
    columns = [
        np.array([own.sum() for own in members]),
        np.array([events.reached[own].sum() for own in members]),
        *(np.array([_median(own["time"], own[name]) for own in steps]) for name in ("survival", "low", "high")),
        np.r_[np.nan, holm(p)],
        np.r_[np.nan, p],
    ]
    tables = [
        result_table({"treatment": [name] * len(own["time"])} | own)
        for name, own in zip(curves.arms, steps, strict=True)
    ]
    summary = result_table({"treatment": curves.arms} | dict(zip(_ARM_COLUMNS, columns, strict=True)))
    return summary, pa.concat_tables(tables)


def _no_rows(names: tuple[str, ...]) -> pa.Table:
    return result_table({"treatment": []} | dict.fromkeys(names, np.empty(0)))


def _kaplan_meier(time: Floats, reached: NDArray[np.bool_], confidence: float) -> dict[str, np.ndarray]:
    from scipy.stats import CensoredData, ecdf

    curve = ecdf(CensoredData.right_censored(time, ~reached)).sf
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        # The bounds are undefined while the curve is at 1 or 0.
        bounds = curve.confidence_interval(confidence, method="log-log")
    times = curve.quantiles
    remaining = len(time) - np.searchsorted(np.sort(time), times)
    events = np.bincount(np.searchsorted(times, time[reached]), minlength=len(times))
    columns = times, remaining, events, curve.probabilities, bounds.low.probabilities, bounds.high.probabilities
    return dict(zip(_CURVE_COLUMNS, columns, strict=True))


def _median(times: Floats, survival: Floats) -> float:
    fallen = times[survival <= 0.5 + 1e-12]
    return float(fallen[0]) if len(fallen) else math.nan
