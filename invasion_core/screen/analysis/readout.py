"""One feature in its own units: effects, dose-response curves and the quality of the assay."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import stdtr, stdtrit

from invasion_core.errors import InputError, ParameterError
from invasion_core.screen.analysis.contrasts import Contrasts, contrast, shared_positions
from invasion_core.screen.analysis.dosing import CONTROL, Dosing, find_treatments
from invasion_core.screen.analysis.references import find_stand_ins
from invasion_core.screen.analysis.settings import Settings
from invasion_core.screen.analysis.well_table import OBJECT_COUNT, WellTable
from invasion_core.screen.analysis.wild_wells import Tail, control_tail
from invasion_core.stats.dose_response import ESTIMATES, FEWEST_DOSES, DoseResponses, fit_dose_responses
from invasion_core.stats.multiplicity import benjamini_hochberg
from invasion_core.stats.summaries import means_by_code
from invasion_core.tables.columns import list_names, require_column
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import OK, result_table, take
from invasion_core.tables.roles import find_heading
from invasion_core.values.arrays import Codes, Flags, Floats, to_numpy
from invasion_core.values.wording import counted

INVASION_READOUTS = ("spectral_power", "weighted_spectral_power", "all_spectral_power_mean")

# How far under zero, as a share of the controls, a signal may lie after its blank was subtracted.
_BLANK_NOISE = 0.25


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
    alpha: float

    def findings(self) -> list[str]:
        """The results in a few sentences."""
        changed = int((to_numpy(self.effects["q"]) <= self.alpha).sum())
        tested = counted(len(self.effects) - self.effects["q"].null_count, "treatment")
        lines = [f"{self.name} differs from the control in {changed:,} of {tested}"]
        if (curves := self.dose_response) is not None:
            responding = int((to_numpy(curves["q"]) <= self.alpha).sum())
            halved = sum(status in (OK, "below_doses", "uncertain") for status in curves["ic50_status"].to_pylist())
            fitted = counted(len(curves) - curves["p"].null_count, "dose series", "dose series")
            lines.append(f"It responds in {responding:,} of {fitted}, and falls to half of the control in {halved:,}")
        if self.z_prime is not None and len(known := to_numpy(self.z_prime["z_prime"].drop_null())):
            lines.append(f"Median Z' of {counted(len(known), 'plate')}: {np.median(known):.2f}")
        return lines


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
    sparseness: Floats
    """At most how many times as much as a control their wells vary, as medians of fewer objects."""
    of_places: Floats
    """The variance that an effect gains as its wells share a place."""
    between_places: Floats
    """The part of an effect's variance that has only `places_df` degrees of freedom."""
    places_df: int
    floor: float
    """The least that the readout can be; minus infinity for one without a zero point, such as a z-score."""
    tail: Tail

    @property
    def whole(self) -> Floats:
        """What counts as 100%."""
        return np.where((self.baseline > 0) & np.isfinite(self.floor), self.baseline, np.nan)

    @property
    def fraction(self) -> Floats:
        """The readout as a share of the control's."""
        return 1 + self.contrasts.effect[:, 0] / self.whole


def analyze_readout(wells: WellTable, is_control: Flags, settings: Settings) -> Readout | None:
    """None if no readout was named, and the wells have several features but no invasion score."""
    names = list(wells.features)
    name = require_column(names, settings.readout) if settings.readout else find_heading(names, *INVASION_READOUTS)
    if name is None and len(names) == 1:
        name = names[0]
    if name is None:
        if settings.positive_control is not None:
            raise ParameterError("Z' is for one feature: name it with `readout`")
        return None
    # An empty well has no shape, but its count of 0 is a reading, and the one that a toxic dose gives.
    wells = replace(wells, measured=wells.measured | (wells.empty & np.isfinite(wells.features[name])))
    dosing = find_treatments(wells, is_control, find_stand_ins(wells, is_control, [wells.features[name]]))
    values = wells.features[name][wells.measured]
    controls = dosing.treatment == CONTROL
    z_prime = None
    if settings.positive_control is not None:
        positives = _positive_wells(wells, dosing, settings.positive_control)
        z_prime = _z_prime(values, dosing.plate, wells.plates.values, controls, positives)

    rows, treatment = dosing.compared()
    values, plate, controls = values[rows], dosing.plate[rows], treatment == CONTROL
    known = np.isfinite(values)
    known &= np.isin(plate, plate[known & controls])
    if controls[known].all() or controls[known].sum() <= len(np.unique(plate[known])):
        raise InputError(f"the readout {name!r} is missing in too many wells to compare any with the controls")
    n_pooled = np.ones(len(rows)) if name == OBJECT_COUNT else np.maximum(wells.n_pooled[wells.measured][rows], 1)
    position = dosing.position[rows]
    fit = _fit(values[known], n_pooled[known], plate[known], position[known], treatment[known], len(dosing.table))
    return Readout(
        name=name,
        control_mean=float(values[known & controls].mean()),
        effects=result_table(_effects(fit, values[known], settings.alpha), base=dosing.table),
        dose_response=_dose_response(dosing, fit, settings.alpha),
        z_prime=z_prime,
        n_missing=int((~known[: len(dosing.plate)]).sum()),
        alpha=settings.alpha,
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


def _fit(values: Floats, n_pooled: Floats, plate: Codes, position: Codes, treatment: Codes, count: int) -> _Fit:
    contrasts = contrast(values[:, None], plate, treatment, count)
    residuals = contrasts.residuals[:, 0]
    treated = treatment != CONTROL
    sizes = np.bincount(treatment[treated], minlength=count)
    squares = _squares(contrasts, treatment)
    baseline = means_by_code(contrasts.control_means[plate[treated]], treatment[treated], count)[:, 0]
    baseline[sizes == 0] = np.nan
    control_variance = (residuals[~treated] ** 2).sum() / contrasts.control_df
    has_zero = values.min() >= -_BLANK_NOISE * max(values[~treated].mean(), 0)
    floor = min(values.min(), 0.0) if has_zero else -np.inf
    if has_zero and (contrasts.control_means[plate] > 0).all():
        # Replicates that each halve their own plate's signal agree, however much the plates differ.
        relative = contrast(values[:, None] / contrasts.control_means[plate], plate, treatment, count)
        squares = np.fmin(squares, _squares(relative, treatment) * baseline**2)
    reciprocals = means_by_code(1 / n_pooled[:, None], treatment + 1, count + 1)[:, 0]
    sparseness = np.fmax(reciprocals[1:] / reciprocals[0], 1)
    places = shared_positions(contrasts, treatment, position)
    varies = contrasts.control_shares > 0
    scatter = control_variance * contrasts.control_df or 1.0
    shares = residuals[~treated][varies] ** 2 / contrasts.control_shares[varies] / scatter
    tail = control_tail(shares, 1, contrasts.control_df)
    return _Fit(contrasts, sizes, squares, baseline, control_variance, sparseness, *places, floor, tail)


def _squares(contrasts: Contrasts, treatment: Codes) -> Floats:
    sums = np.bincount(treatment + 1, contrasts.residuals[:, 0] ** 2, len(contrasts.weight) + 1)
    return sums[1:].astype(np.float64)


def _effects(fit: _Fit, values: Floats, alpha: float) -> dict[str, Floats | Codes]:
    contrasts = fit.contrasts
    weight = np.where(fit.sizes > 0, contrasts.weight, np.nan)
    effect = np.where(fit.sizes > 0, contrasts.effect[:, 0], np.nan)
    # Two or three wells say little of their own variance, so it is the controls' plus any excess that they show.
    own_df = np.maximum(fit.sizes - 1, 1)
    expected = fit.control_variance * fit.sparseness
    excess = contrasts.own_share * np.maximum(fit.squares / own_df - expected, 0.0)
    of_sampling = contrasts.own_share * (expected - fit.control_variance)
    variance = fit.control_variance + of_sampling + excess + weight * fit.of_places
    variance[variance <= (1e-12 * np.abs(values).max()) ** 2] = np.nan
    own, placed = excess / variance, np.minimum(weight * fit.between_places / variance, 1)
    df = 1 / (own**2 / own_df + placed**2 / fit.places_df + np.maximum(1 - own - placed, 0) ** 2 / contrasts.control_df)
    error = np.sqrt(variance / weight)
    # A wild well shows in the scatter of its replicates. A lone one has none.
    lone = fit.sizes == 1
    margin = -stdtrit(df, np.where(lone, fit.tail.nominal(alpha), alpha) / 2) * error
    p = 2 * stdtr(df, -np.abs(effect) / error)
    p = np.where(lone, fit.tail.chance(p), p)
    return {
        "n_wells": fit.sizes,
        "control_mean": fit.baseline,
        "effect": effect,
        "effect_low": effect - margin,
        "effect_high": effect + margin,
        "percent_of_control": 100 * (1 + effect / fit.whole),
        "p": p,
        "q": benjamini_hochberg(p),
    }


def _dose_response(dosing: Dosing, fit: _Fit, alpha: float) -> pa.Table | None:
    rows = np.flatnonzero((fit.sizes > 0) & (dosing.concentration > 0))
    owner, first = sorted_groups(dosing.compound[rows])
    doses = np.bincount(owner)
    if not (doses >= FEWEST_DOSES).any():
        return None
    groups = [rows[first[doses == count, None] + np.arange(count)] for count in np.unique(doses)]
    fitted = [_fit_curves(dosing.concentration[series], series, fit, alpha) for series in groups]
    q = benjamini_hochberg(np.concatenate([each.p for each in fitted]))
    ends = np.cumsum([len(series) for series in groups])
    parts = [
        result_table(_curve_columns(dosing.concentration[series], series, fit, each.without(own > alpha), own))
        for series, each, own in zip(groups, fitted, np.split(q, ends[:-1]), strict=True)
    ]
    curves = take(pa.concat_tables(parts), np.argsort(np.argsort(doses, kind="stable")))
    compounds = take(dosing.table.select(["compound", "moa"]), rows[first])
    return result_table(dict(zip(curves.column_names, curves.columns, strict=True)), base=compounds)


def _fit_curves(dose: Floats, series: Codes, fit: _Fit, alpha: float) -> DoseResponses:
    """For compounds with equally many doses. `series` has a row of treatments for each."""
    weight, own_share = fit.contrasts.weight[series], fit.contrasts.own_share[series]
    effect, fraction = fit.contrasts.effect[series, 0], fit.fraction[series]
    level = fit.baseline[series].mean(axis=1)
    # Doses may lie on plates whose controls differ, and a kill is the same share of each.
    response = np.where(np.isnan(fraction), level[:, None] + effect, level[:, None] * fraction)
    inflation = 1 + weight * fit.of_places[series] / (fit.control_variance or 1.0)
    weight = weight / inflation
    placed = (1 - 1 / inflation).mean(axis=1)
    # The controls are one more point, at no dose, which weighs as much as their wells.
    return fit_dose_responses(
        np.c_[np.zeros(len(dose)), dose],
        np.c_[level, response],
        np.c_[(weight / (1 - own_share)).mean(axis=1), weight / own_share / fit.sparseness[series]],
        variance=fit.control_variance,
        df=1 / (placed**2 / fit.places_df + (1 - placed) ** 2 / fit.contrasts.control_df),
        scatter=(fit.squares / fit.sparseness)[series].sum(axis=1),
        scatter_df=(fit.sizes[series] - 1).sum(axis=1),
        floor=fit.floor,
        alpha=alpha,
    )


def _curve_columns(dose: Floats, series: Codes, fit: _Fit, curves: DoseResponses, q: Floats) -> dict[str, Any]:
    level, fraction = fit.baseline[series].mean(axis=1), fit.fraction[series]
    falls = (curves.status != "no_response") & (curves.parameters[:, 1] < curves.parameters[:, 0])
    ic50 = np.where(falls, curves.dose_at(level / 2), np.inf)
    causes = {
        "no_zero_point": np.isnan(fraction).any(axis=1),
        "too_few_doses": curves.status == "too_few_doses",
        "below_doses": ic50 < dose[:, 0],
        "above_doses": (ic50 > dose[:, -1]) & (fraction[:, -1] > 0.5),
        "uncertain": ~(ic50 <= dose[:, -1]),
    }
    ic50_status = np.select(list(causes.values()), list(causes), OK)
    log_dose = np.log(dose)
    span = np.ptp(log_dose, axis=1)
    return {
        "n_doses": np.full(len(dose), dose.shape[1]),
        **{name: getattr(curves, name) for name in ESTIMATES},
        "p": curves.p,
        "q": q,
        "status": curves.status.tolist(),
        "ic50": np.where(ic50_status == OK, ic50, np.nan),
        "ic50_status": ic50_status.tolist(),
        "auc": np.trapezoid(fraction, log_dose) / np.where(span > 0, span, np.nan),
        "lowest_dose": dose[:, 0],
        "highest_dose": dose[:, -1],
    }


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
