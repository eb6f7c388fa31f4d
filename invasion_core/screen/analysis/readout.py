"""One feature in its own units: effects, dose-response curves and the quality of the assay."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.screen.analysis.design import CONTROL, Contrasts, Design, contrast
from invasion_core.screen.analysis.dose_response import FEWEST_DOSES, fit_curves
from invasion_core.screen.analysis.grouping import Codes, Flags, Floats, group_rows, tabulate, take
from invasion_core.stats.multiplicity import benjamini_hochberg

_WIDEST_INTERVAL = 1e4


@dataclass(frozen=True)
class Readout:
    name: str
    control_mean: float
    effects: pa.Table
    dose_response: pa.Table | None
    """None if no compound has enough doses."""
    z_prime: pa.Table | None
    n_missing: int
    """Wells that have no value, or whose plate's controls have none."""


def analyze_readout(
    name: str, values: Floats, design: Design, plates: pa.ChunkedArray, positive: Flags | None, alpha: float
) -> Readout:
    """`values`, `plates` and `positive` have an item per measured well."""
    from scipy.special import stdtr, stdtrit

    known = np.isfinite(values)
    known &= np.isin(design.plate, design.plate[known & (design.treatment == CONTROL)])
    plate, treatment, count = design.plate[known], design.treatment[known], len(design.table)
    is_control = treatment == CONTROL
    if is_control.all() or is_control.sum() - len(np.unique(plate)) < 1:
        raise InputError(f"the readout {name!r} is missing in too many wells to compare any with the controls")
    fitted = contrast(values[known, None], plate, treatment, count)
    sizes = np.bincount(treatment + 1, minlength=count + 1)[1:]
    squares = np.bincount(treatment + 1, fitted.residuals[:, 0] ** 2, count + 1).astype(np.float64)
    control_variance, own_df = squares[0] / fitted.control_df, np.maximum(sizes - 1, 1)
    weight = np.where(sizes > 0, fitted.weight, np.nan)
    effect = np.where(sizes > 0, fitted.effect[:, 0], np.nan)

    # Two or three wells say little of their own variance, so it is the controls' plus any excess that they show.
    excess = fitted.own_share * np.maximum(squares[1:] / own_df - control_variance, 0.0)
    variance = control_variance + excess
    variance[variance <= (1e-12 * np.abs(values[known]).max()) ** 2] = np.nan
    df = 1 / ((excess / variance) ** 2 / own_df + (control_variance / variance) ** 2 / fitted.control_df)
    error = np.sqrt(variance / weight)
    margin, p = stdtrit(df, 1 - alpha / 2) * error, 2 * stdtr(df, -np.abs(effect) / error)

    treated = treatment[~is_control]
    baseline = np.bincount(treated, fitted.control_means[plate[~is_control], 0], count) / np.maximum(sizes, 1)
    baseline[sizes == 0] = np.nan
    # A percentage means nothing for a readout that can be negative, such as a z-score.
    whole = np.where((baseline > 0) & (values[known].min() >= 0), baseline, np.nan)
    effects = tabulate(
        design.table,
        n_wells=sizes,
        control_mean=baseline,
        effect=effect,
        effect_low=effect - margin,
        effect_high=effect + margin,
        percent_of_control=100 * (1 + effect / whole),
        p=p,
        q=benjamini_hochberg(p),
    )
    control_mean = float(values[known][is_control].mean())
    curves = _dose_response(design, fitted, sizes, squares[1:], control_variance, baseline, alpha)
    quality = None if positive is None else _z_prime(values, design, plates, positive)
    return Readout(name, control_mean, effects, curves, quality, int((~known).sum()))


def _dose_response(
    design: Design,
    fitted: Contrasts,
    sizes: Codes,
    squares: Floats,
    control_variance: float,
    baseline: Floats,
    alpha: float,
) -> pa.Table | None:
    from scipy.special import fdtrc, stdtrit

    rows = np.flatnonzero((sizes > 0) & (design.concentration > 0))
    if not len(rows):
        return None
    owner, first = group_rows(design.compound[rows])
    doses, wells = np.bincount(owner), np.bincount(owner, sizes[rows])
    if doses.max() < FEWEST_DOSES:
        return None
    parameters = np.full((len(first), 4), np.nan)
    misfit, flat_misfit, ec50_variance = np.full((3, len(first)), np.nan)
    unit = np.abs(fitted.effect).max() or 1.0
    for count in np.unique(doses[doses >= FEWEST_DOSES]):
        same = np.flatnonzero(doses == count)
        own = rows[first[same, None] + np.arange(count)]
        # The controls are one more point, at no dose, which weighs as much as their wells.
        controls = (fitted.weight[own] / (1 - fitted.own_share[own])).mean(axis=1)
        weight = np.c_[controls, fitted.weight[own] / fitted.own_share[own]]
        response = np.c_[np.zeros(len(same)), fitted.effect[own, 0]]
        log_dose = np.c_[np.full(len(same), -np.inf), np.log(design.concentration[own])]
        curves = fit_curves(log_dose, response / unit, weight)
        parameters[same], misfit[same] = curves.parameters * [unit, unit, 1, 1], curves.misfit * unit**2
        ec50_variance[same] = curves.log_ec50_variance / unit**2
        level = np.average(response, axis=1, weights=weight, keepdims=True)
        flat_misfit[same] = (weight * (response - level) ** 2).sum(axis=1)

    df, scatter = np.maximum(wells - 3, 1), np.bincount(owner, squares[rows])
    noisier = (scatter + misfit) / df > control_variance
    variance = np.maximum((scatter + misfit) / df, max(control_variance, (1e-12 * unit) ** 2))
    df = np.where(noisier, df, df + fitted.control_df)
    p = fdtrc(3, df, np.maximum(flat_misfit - misfit, 0) / 3 / variance)
    log_ec50, log_doses = parameters[:, 2], np.log(design.concentration[rows])
    margin = stdtrit(df, 1 - alpha / 2) * np.sqrt(np.abs(ec50_variance) * variance)
    # A step between two doses, or a slope that never levels off, leaves the midpoint no interval worth the name.
    margin[~(margin < np.log(_WIDEST_INTERVAL) / 2)] = np.nan
    causes = {
        "too_few_doses": doses < FEWEST_DOSES,
        "no_response": p > alpha,
        "ec50_below_doses": log_ec50 < log_doses[first],
        "ec50_above_doses": log_ec50 > log_doses[first + doses - 1],
        "ec50_uncertain": np.isnan(margin),
    }
    status = np.select(list(causes.values()), list(causes), "ok")
    has_curve = np.isin(status, ["ok", "ec50_uncertain"])
    level = np.bincount(owner, baseline[rows]) / doses
    estimates = {
        "ec50": np.exp(log_ec50),
        "ec50_low": np.exp(log_ec50 - margin),
        "ec50_high": np.exp(log_ec50 + margin),
        "hill": np.exp(parameters[:, 3]),
        "at_no_dose": level + parameters[:, 0],
        "at_full_dose": level + parameters[:, 1],
        "r_squared": 1 - (scatter + misfit) / np.where(p <= alpha, scatter + flat_misfit, np.nan),
    }
    compounds = take(design.table.select(["compound", "moa"]), rows[first])
    shown = {name: np.where(has_curve, values, np.nan) for name, values in estimates.items()}
    return tabulate(compounds, n_doses=doses, **shown, p=p, q=benjamini_hochberg(p), status=status.tolist())


def _z_prime(values: Floats, design: Design, plates: pa.ChunkedArray, positive: Flags) -> pa.Table:
    """Zhang, Chung and Oldenburg (1999), for each plate; null without two wells of each kind."""
    plate, first = group_rows(design.plate)
    columns: dict[str, Floats] = {}
    for kind, flags in (("control", design.treatment == CONTROL), ("positive", positive)):
        rows = flags & np.isfinite(values)
        own, readings = plate[rows], values[rows]
        count = np.bincount(own, minlength=len(first)).astype(np.float64)
        mean = np.bincount(own, readings, len(first)) / np.where(count > 0, count, np.nan)
        squares = np.bincount(own, (readings - mean[own]) ** 2, len(first))
        spread = np.sqrt(squares / np.where(count > 1, count - 1, np.nan))
        columns |= {f"n_{kind}": count, f"{kind}_mean": mean, f"{kind}_sd": spread}
    window = np.abs(columns["positive_mean"] - columns["control_mean"])
    z_prime = 1 - 3 * (columns["positive_sd"] + columns["control_sd"]) / np.where(window > 0, window, np.nan)
    return tabulate(plate=take(plates, first), **columns, z_prime=z_prime)
