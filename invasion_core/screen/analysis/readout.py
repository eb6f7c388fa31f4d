"""One feature in its own units: effects, dose-response curves and the quality of the assay."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import fdtrc, stdtr, stdtrit

from invasion_core.errors import InputError, ParameterError
from invasion_core.screen.analysis.arrays import Codes, Flags, Floats, group_means
from invasion_core.screen.analysis.contrasts import Contrasts, contrast
from invasion_core.screen.analysis.dose_response import FEWEST_DOSES, Curves, fit_curves
from invasion_core.screen.analysis.dosing import CONTROL, Dosing, find_treatments
from invasion_core.screen.analysis.settings import Settings
from invasion_core.screen.analysis.well_table import WellTable
from invasion_core.stats.multiplicity import benjamini_hochberg
from invasion_core.tables.columns import list_names, require_column
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import OK, result_table, take
from invasion_core.tables.roles import find_heading

INVASION_READOUTS = ("spectral_power", "all_spectral_power_mean")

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


@dataclass(frozen=True)
class _Fit:
    """The readout's contrasts with the control. The arrays have an item per treatment."""

    contrasts: Contrasts
    sizes: Codes
    """Wells that have a value."""
    squares: Floats
    """The sum of their squared residuals."""
    baseline: Floats
    """The mean of the controls on their plates."""
    control_variance: float


def analyze_readout(wells: WellTable, is_control: Flags, settings: Settings) -> Readout | None:
    """None if no readout was named, and the wells have no invasion score."""
    names = list(wells.features)
    name = require_column(names, settings.readout) if settings.readout else find_heading(names, *INVASION_READOUTS)
    if name is None:
        if settings.positive_control is not None:
            raise ParameterError("Z' is for one feature: name it with `readout`")
        return None
    # An empty well has no shape, but its count of 0 is a reading, and the one that a toxic dose gives.
    wells = replace(wells, measured=wells.measured | (wells.empty & np.isfinite(wells.features[name])))
    dosing = find_treatments(wells, is_control)
    values = wells.features[name][wells.measured]
    controls = dosing.treatment == CONTROL
    z_prime = None
    if settings.positive_control is not None:
        positives = _positive_wells(wells, dosing, settings.positive_control)
        z_prime = _z_prime(values, dosing.plate, wells.plates.values, controls, positives)

    known = np.isfinite(values)
    known &= np.isin(dosing.plate, dosing.plate[known & controls])
    if controls[known].all() or controls[known].sum() <= len(np.unique(dosing.plate[known])):
        raise InputError(f"the readout {name!r} is missing in too many wells to compare any with the controls")
    fit = _fit(values[known], dosing.plate[known], dosing.treatment[known], len(dosing.table))
    return Readout(
        name=name,
        control_mean=float(values[known & controls].mean()),
        effects=result_table(_effects(fit, values[known], settings.alpha), base=dosing.table),
        dose_response=_dose_response(dosing, fit, settings.alpha),
        z_prime=z_prime,
        n_missing=int((~known).sum()),
    )


def _positive_wells(wells: WellTable, dosing: Dosing, compound: object) -> Flags:
    """Which of the measured wells have the highest dose of `compound`."""
    found = wells.compounds.codes[wells.measured] == wells.compounds.find(compound)
    found &= dosing.treatment != CONTROL
    if not found.any():
        compounds = list_names(dosing.table["compound"].unique().to_pylist())
        raise InputError(f"no usable well has the positive control {compound!r}; the compounds are {compounds}")
    doses = np.nan_to_num(wells.concentrations[wells.measured])
    return found & (doses == doses[found].max())


def _fit(values: Floats, plate: Codes, treatment: Codes, count: int) -> _Fit:
    contrasts = contrast(values[:, None], plate, treatment, count)
    residuals = contrasts.residuals[:, 0]
    treated = treatment != CONTROL
    sizes = np.bincount(treatment[treated], minlength=count)
    squares = np.bincount(treatment[treated], residuals[treated] ** 2, count).astype(np.float64)
    baseline = group_means(contrasts.control_means[plate[treated]], treatment[treated], count)[:, 0]
    baseline[sizes == 0] = np.nan
    return _Fit(contrasts, sizes, squares, baseline, (residuals[~treated] ** 2).sum() / contrasts.control_df)


def _effects(fit: _Fit, values: Floats, alpha: float) -> dict[str, Floats | Codes]:
    contrasts = fit.contrasts
    weight = np.where(fit.sizes > 0, contrasts.weight, np.nan)
    effect = np.where(fit.sizes > 0, contrasts.effect[:, 0], np.nan)
    # Two or three wells say little of their own variance, so it is the controls' plus any excess that they show.
    own_df = np.maximum(fit.sizes - 1, 1)
    excess = contrasts.own_share * np.maximum(fit.squares / own_df - fit.control_variance, 0.0)
    variance = fit.control_variance + excess
    variance[variance <= (1e-12 * np.abs(values).max()) ** 2] = np.nan
    df = 1 / ((excess / variance) ** 2 / own_df + (fit.control_variance / variance) ** 2 / contrasts.control_df)
    error = np.sqrt(variance / weight)
    margin = stdtrit(df, 1 - alpha / 2) * error
    p = 2 * stdtr(df, -np.abs(effect) / error)
    # A percentage means nothing for a readout that can be negative, such as a z-score.
    whole = np.where((fit.baseline > 0) & (values.min() >= 0), fit.baseline, np.nan)
    return {
        "n_wells": fit.sizes,
        "control_mean": fit.baseline,
        "effect": effect,
        "effect_low": effect - margin,
        "effect_high": effect + margin,
        "percent_of_control": 100 * (1 + effect / whole),
        "p": p,
        "q": benjamini_hochberg(p),
    }


def _fit_compounds(
    contrasts: Contrasts, concentration: Floats, series: list[Codes], unit: float
) -> tuple[Curves, Floats]:
    """A curve through each of the `series` of treatments, and the misfit of a flat line. NaN for too few doses."""
    parameters = np.full((len(series), 4), np.nan)
    misfit, flat_misfit, ec50_variance = np.full((3, len(series)), np.nan)
    doses = np.array([len(rows) for rows in series])
    for count in np.unique(doses[doses >= FEWEST_DOSES]):
        same = np.flatnonzero(doses == count)
        own = np.array([series[compound] for compound in same])
        # The controls are one more point, at no dose, which weighs as much as their wells.
        controls = (contrasts.weight[own] / (1 - contrasts.own_share[own])).mean(axis=1)
        weight = np.c_[controls, contrasts.weight[own] / contrasts.own_share[own]]
        response = np.c_[np.zeros(len(same)), contrasts.effect[own, 0]]
        log_dose = np.c_[np.full(len(same), -np.inf), np.log(concentration[own])]
        curves = fit_curves(log_dose, response / unit, weight)
        parameters[same] = curves.parameters * [unit, unit, 1, 1]
        misfit[same] = curves.misfit * unit**2
        ec50_variance[same] = curves.log_ec50_variance / unit**2
        level = np.average(response, axis=1, weights=weight, keepdims=True)
        flat_misfit[same] = (weight * (response - level) ** 2).sum(axis=1)
    return Curves(parameters, misfit, ec50_variance), flat_misfit


def _dose_response(dosing: Dosing, fit: _Fit, alpha: float) -> pa.Table | None:
    rows = np.flatnonzero((fit.sizes > 0) & (dosing.concentration > 0))
    owner, first = sorted_groups(dosing.compound[rows])
    doses = np.bincount(owner)
    if not (doses >= FEWEST_DOSES).any():
        return None
    unit = np.abs(fit.contrasts.effect).max() or 1.0
    curves, flat_misfit = _fit_compounds(fit.contrasts, dosing.concentration, np.split(rows, first[1:]), unit)
    at_no_dose, at_full_dose, log_ec50, log_hill = curves.parameters.T

    scatter = np.bincount(owner, fit.squares[rows])
    own_df = np.maximum(np.bincount(owner, fit.sizes[rows]) - 3, 1)
    own_variance = (scatter + curves.misfit) / own_df
    variance = np.maximum(own_variance, max(fit.control_variance, (1e-12 * unit) ** 2))
    df = np.where(own_variance > fit.control_variance, own_df, own_df + fit.contrasts.control_df)
    p = fdtrc(3, df, np.maximum(flat_misfit - curves.misfit, 0) / 3 / variance)
    log_doses = np.log(dosing.concentration[rows])
    margin = stdtrit(df, 1 - alpha / 2) * np.sqrt(np.abs(curves.log_ec50_variance) * variance)
    # A step between two doses, or a slope that never levels off, leaves the midpoint no interval worth the name.
    margin[~(margin < np.log(_WIDEST_INTERVAL) / 2)] = np.nan
    causes = {
        "too_few_doses": doses < FEWEST_DOSES,
        "no_response": p > alpha,
        "ec50_below_doses": log_ec50 < log_doses[first],
        "ec50_above_doses": log_ec50 > log_doses[first + doses - 1],
        "ec50_uncertain": np.isnan(margin),
    }
    status = np.select(list(causes.values()), list(causes), OK)
    has_curve = np.isin(status, [OK, "ec50_uncertain"])
    level = np.bincount(owner, fit.baseline[rows]) / doses
    estimates = {
        "ec50": np.exp(log_ec50),
        "ec50_low": np.exp(log_ec50 - margin),
        "ec50_high": np.exp(log_ec50 + margin),
        "hill": np.exp(log_hill),
        "at_no_dose": level + at_no_dose,
        "at_full_dose": level + at_full_dose,
        "r_squared": 1 - (scatter + curves.misfit) / np.where(p <= alpha, scatter + flat_misfit, np.nan),
    }
    compounds = take(dosing.table.select(["compound", "moa"]), rows[first])
    shown = {name: np.where(has_curve, values, np.nan) for name, values in estimates.items()}
    columns = {"n_doses": doses, **shown, "p": p, "q": benjamini_hochberg(p), "status": status.tolist()}
    return result_table(columns, base=compounds)


def _z_prime(values: Floats, plate: Codes, plate_names: pa.Array, controls: Flags, positives: Flags) -> pa.Table:
    """Zhang, Chung and Oldenburg (1999), for each plate; null without two wells of each kind."""
    columns: dict[str, Floats] = {}
    for kind, flags in (("control", controls), ("positive", positives)):
        by_plate = pd.Series(values).where(flags & np.isfinite(values)).groupby(plate)
        columns[f"n_{kind}"] = by_plate.count().to_numpy(np.float64)
        columns[f"{kind}_mean"] = by_plate.mean().to_numpy()
        columns[f"{kind}_sd"] = by_plate.std().to_numpy()
    window = np.abs(columns["positive_mean"] - columns["control_mean"])
    z_prime = 1 - 3 * (columns["positive_sd"] + columns["control_sd"]) / np.where(window > 0, window, np.nan)
    return result_table({"plate": take(plate_names, np.unique(plate)), **columns, "z_prime": z_prime})
