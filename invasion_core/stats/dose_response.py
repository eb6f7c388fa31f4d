"""Four-parameter logistic curves, for many series of doses at once."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import fdtrc, logit, stdtr, stdtrit

from invasion_core.tables.results import OK
from invasion_core.values.arrays import Flags, Floats

FEWEST_DOSES = 4
ESTIMATES = ("ec50", "ec50_low", "ec50_high", "hill", "at_no_dose", "at_full_dose", "r_squared")

_LOG_HILLS = np.log([0.2, 10.0])
# How far beyond the tested doses a midpoint is sought: a factor of 100.
_REACH = np.log(100.0)
_MOST_STEPS = 200
_GRID_HILLS = np.log([0.4, 1.0, 2.5, 6.0])
_BLOCK = 64
# An interval that spans more than this factor says nothing.
WIDEST_INTERVAL = 1e4
# A series may be noisier than the rest, so what is known of the variance beforehand counts for no more than this.
_MOST_PRIOR_DF = 12
# The share of the level that goes to the test of the whole curve. The rest goes to that of the highest dose.
_CURVE_SHARE = 0.8


@dataclass(frozen=True)
class DoseResponses:
    """An item per series. The estimates are NaN unless `status` is `ok` or `ec50_uncertain`."""

    ec50: Floats
    ec50_low: Floats
    ec50_high: Floats
    hill: Floats
    at_no_dose: Floats
    at_full_dose: Floats
    r_squared: Floats
    p: Floats
    """Of no response."""
    status: NDArray[np.str_]
    """`ok`, `too_few_doses`, `no_response`, `ec50_below_doses`, `ec50_above_doses` or `ec50_uncertain`."""
    parameters: Floats
    """The best curve, whatever the status: the levels at no dose and at full dose, log EC50 and log Hill slope."""

    def without(self, flat: Flags) -> Self:
        """The same, with no response in the series that are `flat`."""
        estimates = {name: np.where(flat, np.nan, getattr(self, name)) for name in ESTIMATES}
        return replace(self, **estimates, status=np.where(flat, "no_response", self.status))

    def dose_at(self, level: ArrayLike) -> Floats:
        """Where each curve passes `level`: 0 if it starts beyond it, and infinite if it never gets there."""
        start, end, log_ec50, log_hill = self.parameters.T
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            share = np.clip((np.asarray(level) - start) / (end - start), 0, 1)
            return np.exp(log_ec50 + logit(share) / np.exp(log_hill))


def occupancy(log_dose: Floats, log_ec50: Floats, log_hill: Floats) -> Floats:
    """The share of the full effect; 0 at a log dose of minus infinity."""
    return 0.5 + 0.5 * np.tanh(0.5 * np.exp(log_hill) * (log_dose - log_ec50))


def fit_dose_responses(
    dose: ArrayLike,
    response: ArrayLike,
    weight: ArrayLike,
    *,
    variance: ArrayLike,
    df: ArrayLike,
    scatter: ArrayLike = 0.0,
    scatter_df: ArrayLike = 0,
    floor: float = -np.inf,
    alpha: float = 0.05,
) -> DoseResponses:
    """Fit a curve to each row of mean responses, test it against a flat line, and give its EC50 an interval.

    Parameters
    ----------
    dose, response, weight : (series, points), or one series. The first point is the control, at dose 0, and the
        doses ascend. A response has the variance `variance / weight`
    variance, df : that of one replicate, and its degrees of freedom. A curve that fits worse than this widens it
    scatter, scatter_df : the sum of squares of a series' replicates about their means, if it is not in `variance`
    floor : the least that a response can be, such as 0 for a count. No plateau lies below it
    alpha : the level of the test, and 1 - that of the interval
    """
    dose, response, weight = (np.atleast_2d(np.asarray(own, np.float64)) for own in (dose, response, weight))
    count, n_doses = len(dose), dose.shape[1] - 1
    if n_doses < FEWEST_DOSES:
        unknown = np.full(count, np.nan)
        empty = {field.name: unknown for field in fields(DoseResponses) if field.name not in ("status", "parameters")}
        return DoseResponses(**empty, status=np.full(count, "too_few_doses"), parameters=np.full((count, 4), np.nan))
    with np.errstate(divide="ignore"):
        log_dose = np.log(dose)
    # The search works on responses near 1, whatever their unit.
    origin = response[:, :1]
    unit = np.abs(response - origin).max() or 1.0
    lowest = (floor - origin) / unit
    best, misfit, ec50_variance = _fit(log_dose, (response - origin) / unit, weight, lowest)
    best[:, :2] = np.maximum(origin + unit * best[:, :2], floor)
    mean = np.average(response, axis=1, weights=weight, keepdims=True)
    flat_squares = np.vecdot(weight, (response - mean) ** 2) + scatter
    squares = misfit * unit**2 + scatter

    known = np.maximum(variance, (1e-12 * unit) ** 2)
    own_df = np.add(scatter_df, n_doses - 3)
    prior_df = np.minimum(df, _MOST_PRIOR_DF)
    pooled = (prior_df * known + squares) / (prior_df + own_df)
    total_df = np.where(pooled > known, prior_df, df) + own_df
    pooled = np.maximum(pooled, known)
    p_curve = fdtrc(3, total_df, np.maximum(flat_squares - squares, 0) / 3 / pooled)
    # A stray well spoils the fit, and must not hide that the highest dose kills.
    replicates = np.maximum(np.divide(scatter, np.maximum(scatter_df, 1)), known)
    error = np.sqrt(replicates / weight[:, -1] + known / weight[:, 0])
    p_top = 2 * stdtr(prior_df, -np.abs(response[:, -1] - response[:, 0]) / error)
    p = np.minimum(np.minimum(p_curve / _CURVE_SHARE, p_top / (1 - _CURVE_SHARE)), 1)

    at_no_dose, at_full_dose, log_ec50, log_hill = best.T
    margin = stdtrit(total_df, 1 - alpha / 2) * np.sqrt(np.abs(ec50_variance) * pooled) / unit
    # A step between two doses, or a slope that never levels off, leaves the midpoint no interval worth the name.
    margin[~(margin < np.log(WIDEST_INTERVAL) / 2)] = np.nan
    causes = {
        "no_response": ~(p <= alpha),
        "ec50_below_doses": log_ec50 < log_dose[:, 1],
        "ec50_above_doses": log_ec50 > log_dose[:, -1],
        "ec50_uncertain": np.isnan(margin),
    }
    status = np.select(list(causes.values()), list(causes), OK)
    shown = np.where(np.isin(status, [OK, "ec50_uncertain"]), 1.0, np.nan)
    return DoseResponses(
        ec50=shown * np.exp(log_ec50),
        ec50_low=shown * np.exp(log_ec50 - margin),
        ec50_high=shown * np.exp(log_ec50 + margin),
        hill=shown * np.exp(log_hill),
        at_no_dose=shown * at_no_dose,
        at_full_dose=shown * at_full_dose,
        r_squared=1 - squares / (shown * flat_squares),
        p=p,
        status=status,
        parameters=best,
    )


def _fit(log_dose: Floats, response: Floats, weight: Floats, floor: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's parameters, its weighted sum of squares, and the variance of log EC50 for replicates of variance 1.

    The two levels are linear, so they are solved for exactly at each midpoint and slope. Those two start from the
    best of a grid, which keeps the fit out of local minima, and move by Levenberg-Marquardt steps within bounds.
    """
    low, high = log_dose[:, 1], log_dose[:, -1]
    lower = np.c_[low - _REACH, np.full(len(low), _LOG_HILLS[0])]
    upper = np.c_[high + _REACH, np.full(len(low), _LOG_HILLS[1])]
    rows = np.arange(len(low))
    parts = np.split(rows, rows[_BLOCK::_BLOCK])
    shapes = [_best_of_grid(log_dose[part], response[part], weight[part], floor[part]) for part in parts]
    best, misfit = _with_levels(np.vstack(shapes), log_dose, response, weight, floor)

    damping = np.full(len(low), 1e-3)
    for _ in range(_MOST_STEPS):
        x, y, w, now = log_dose[rows], response[rows], weight[rows], best[rows]
        slopes, fitted = _linearize(now, x)
        pull = np.einsum("cdp,cd->cp", slopes, w * (y - fitted))
        pinned_low = (now[:, 2:] <= lower[rows]) & (pull[:, 2:] < 0)
        pinned_high = (now[:, 2:] >= upper[rows]) & (pull[:, 2:] > 0)
        free = np.c_[now[:, :2] > floor[rows], ~(pinned_low | pinned_high)]
        information = _information(slopes * free[:, None], w, damping[rows])
        step = np.linalg.solve(information, (pull * free)[:, :, None])[:, 2:, 0]
        shape = np.clip(now[:, 2:] + step.clip(-1, 1), lower[rows], upper[rows])
        trial, trial_misfit = _with_levels(shape, x, y, w, floor[rows])
        gain = misfit[rows] - trial_misfit
        better = gain > 0
        best[rows[better]], misfit[rows[better]] = trial[better], trial_misfit[better]
        damping[rows] = np.maximum(damping[rows] * np.where(better, 0.2, 8.0), 1e-10)
        rows = rows[np.where(better, gain > 1e-10 * trial_misfit, damping[rows] < 1e6)]
        if not len(rows):
            break
    slopes = _linearize(best, log_dose)[0]
    slopes[:, :, :2] *= (best[:, :2] > floor)[:, None]
    information = _information(slopes, weight, np.full(len(low), 1e-12))
    return best, misfit, np.linalg.inv(information)[:, 2, 2].astype(np.float64)


def _best_of_grid(log_dose: Floats, response: Floats, weight: Floats, floor: Floats) -> Floats:
    """Each row's log EC50 and log Hill slope, among a hundred, that fit best."""
    low, high = log_dose[:, 1:2], log_dose[:, -1:]
    midpoints = low - 1 + (high - low + 2) * np.linspace(0, 1, 25)
    log_ec50 = midpoints.repeat(len(_GRID_HILLS), axis=1)
    shapes = np.stack([log_ec50, np.resize(_GRID_HILLS, log_ec50.shape)], axis=-1)
    _, misfit = _with_levels(shapes, log_dose[:, None], response[:, None], weight[:, None], floor[:, None])
    return shapes[np.arange(len(shapes)), misfit.argmin(axis=1)]


def _with_levels(
    shape: Floats, log_dose: Floats, response: Floats, weight: Floats, floor: Floats
) -> tuple[Floats, Floats]:
    """All four parameters and the misfit, from log EC50 and log Hill slope. The points lie along the last axis."""

    def slope(x: Floats, y: Floats) -> Floats:
        return np.vecdot(weight * x, y)[..., None] / np.maximum(np.vecdot(weight * x, x), 1e-30)[..., None]

    share = occupancy(log_dose, shape[..., :1], shape[..., 1:])
    parts = weight / weight.sum(axis=-1, keepdims=True)
    mean_share, mean = np.vecdot(parts, share)[..., None], np.vecdot(parts, response)[..., None]
    span = slope(share - mean_share, response - mean)
    start = mean - span * mean_share
    end = start + span
    if (np.minimum(start, end) < floor).any():
        # The lower level stops at the floor, and the other is fitted again.
        falls_through, starts_under = (end < floor) & (span < 0), (start < floor) & (span >= 0)
        start = np.maximum(np.where(falls_through, floor + slope(1 - share, response - floor), start), floor)
        end = np.maximum(np.where(starts_under, floor + slope(share, response - floor), end), floor)
    misfit = np.vecdot(weight, (response - start - (end - start) * share) ** 2)
    return np.concatenate([start, end, shape], axis=-1), misfit


def _linearize(parameters: Floats, log_dose: Floats) -> tuple[Floats, Floats]:
    """The curve's derivatives by its four parameters, and its values."""
    start, end, log_ec50, log_hill = parameters.T[:, :, None]
    share = occupancy(log_dose, log_ec50, log_hill)
    steepness = (end - start) * share * (1 - share) * np.exp(log_hill)
    offset = np.where(np.isfinite(log_dose), log_dose - log_ec50, 0.0)
    slopes = np.stack([1 - share, share, -steepness, steepness * offset], axis=-1)
    return slopes, start + (end - start) * share


def _information(slopes: Floats, weight: Floats, damping: Floats) -> Floats:
    matrix = (slopes * weight[:, :, None]).transpose(0, 2, 1) @ slopes
    diagonal = np.einsum("cii->ci", matrix)
    diagonal += damping[:, None] * diagonal + 1e-30
    return matrix
