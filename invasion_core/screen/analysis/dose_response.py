"""Four-parameter logistic curves, for all compounds at once."""

from dataclasses import dataclass

import numpy as np

from invasion_core.screen.analysis.arrays import Floats, blocks

FEWEST_DOSES = 4

_LOG_HILLS = np.log([0.2, 10.0])
# How far beyond the tested doses a midpoint is sought: a factor of 100.
_REACH = np.log(100.0)
_MOST_STEPS = 200
_GRID_HILLS = np.log([0.4, 1.0, 2.5, 6.0])
_BLOCK = 64


@dataclass(frozen=True)
class Curves:
    """`parameters` has a row per compound: the levels at no dose and at full dose, log EC50 and log Hill slope."""

    parameters: Floats
    misfit: Floats
    """The weighted sum of squares."""
    log_ec50_variance: Floats
    """For wells of variance 1."""


def occupancy(log_dose: Floats, log_ec50: Floats, log_hill: Floats) -> Floats:
    """The share of the full effect; 0 at a log dose of minus infinity."""
    return 0.5 + 0.5 * np.tanh(0.5 * np.exp(log_hill) * (log_dose - log_ec50))


def fit_curves(log_dose: Floats, response: Floats, weight: Floats) -> Curves:
    """A row per compound, whose first column is the control and whose doses ascend.

    The two levels are linear, so they are solved for exactly at each midpoint and slope. Those two start from the
    best of a grid, which keeps the fit out of local minima, and move by Levenberg-Marquardt steps within bounds.
    """
    low, high = log_dose[:, 1], log_dose[:, -1]
    lower = np.c_[low - _REACH, np.full(len(low), _LOG_HILLS[0])]
    upper = np.c_[high + _REACH, np.full(len(low), _LOG_HILLS[1])]
    shapes = [_best_of_grid(log_dose[part], response[part], weight[part]) for part in blocks(len(low), _BLOCK)]
    best, misfit = _with_levels(np.vstack(shapes), log_dose, response, weight)

    damping = np.full(len(low), 1e-3)
    rows = np.arange(len(low))
    for _ in range(_MOST_STEPS):
        x, y, w, now = log_dose[rows], response[rows], weight[rows], best[rows]
        slopes, fitted = _linearize(now, x)
        pull = np.einsum("cdp,cd->cp", slopes, w * (y - fitted))
        pinned_low = (now[:, 2:] <= lower[rows]) & (pull[:, 2:] < 0)
        pinned_high = (now[:, 2:] >= upper[rows]) & (pull[:, 2:] > 0)
        pinned = pinned_low | pinned_high
        slopes[:, :, 2:] *= ~pinned[:, None]
        pull[:, 2:] *= ~pinned
        step = np.linalg.solve(_information(slopes, w, damping[rows]), pull[:, :, None])[:, 2:, 0]
        shape = np.clip(now[:, 2:] + step.clip(-1, 1), lower[rows], upper[rows])
        trial, trial_misfit = _with_levels(shape, x, y, w)
        gain = misfit[rows] - trial_misfit
        better = gain > 0
        best[rows[better]], misfit[rows[better]] = trial[better], trial_misfit[better]
        damping[rows] = np.maximum(damping[rows] * np.where(better, 0.2, 8.0), 1e-10)
        rows = rows[np.where(better, gain > 1e-10 * trial_misfit, damping[rows] < 1e6)]
        if not len(rows):
            break
    information = _information(_linearize(best, log_dose)[0], weight, np.full(len(low), 1e-12))
    return Curves(best, misfit, np.linalg.inv(information)[:, 2, 2].astype(np.float64))


def _best_of_grid(log_dose: Floats, response: Floats, weight: Floats) -> Floats:
    """Each row's log EC50 and log Hill slope, among a hundred, that explain the most."""
    low, high = log_dose[:, 1:2], log_dose[:, -1:]
    midpoints = low - 1 + (high - low + 2) * np.linspace(0, 1, 25)
    log_ec50 = midpoints.repeat(len(_GRID_HILLS), axis=1)
    log_hill = np.tile(_GRID_HILLS, midpoints.shape[1])
    shares = occupancy(log_dose[:, :, None], log_ec50[:, None], log_hill)
    parts = weight / weight.sum(axis=1)[:, None]
    shares -= parts[:, None] @ shares
    explained = ((parts * response)[:, None] @ shares) ** 2 / np.maximum(parts[:, None] @ shares**2, 1e-30)
    best = explained[:, 0].argmax(axis=1)
    return np.c_[log_ec50[np.arange(len(best)), best], log_hill[best]]


def _with_levels(shape: Floats, log_dose: Floats, response: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """All four parameters and the misfit, from log EC50 and log Hill slope."""
    share = occupancy(log_dose, shape[:, :1], shape[:, 1:])
    mean_share = np.average(share, axis=1, weights=weight)
    mean = np.average(response, axis=1, weights=weight)
    x, y = share - mean_share[:, None], response - mean[:, None]
    span = np.vecdot(weight * x, y) / np.maximum(np.vecdot(weight * x, x), 1e-30)
    start = mean - span * mean_share
    return np.column_stack([start, start + span, shape]), np.vecdot(weight, (y - span[:, None] * x) ** 2)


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
