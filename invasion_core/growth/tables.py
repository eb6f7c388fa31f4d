"""The frequentist results as tables. Rates are in log10 y per unit of time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from invasion_core.growth.bootstrap import Intervals, RateTest
from invasion_core.growth.curves import Curves, Floats, names_of, table_of
from invasion_core.growth.mixed import MixedModel
from invasion_core.growth.splines import SplineContrast
from invasion_core.stats.multiplicity import holm

Contrasts = Sequence[SplineContrast | None]


def tests(overall: RateTest, names: Sequence[str], pairs: Sequence[RateTest]) -> pa.Table:
    chi2, df, bootstrap, asymptotic = map(np.array, zip(overall, *pairs, strict=True))
    return pa.table(
        {
            "comparison": ["overall", *names],
            "chi2": chi2,
            "df": df,
            "p_value": np.r_[bootstrap[0], holm(bootstrap[1:])],
            "p_bootstrap": bootstrap,
            "p_chi2": asymptotic,
            "p_chi2_holm": np.r_[asymptotic[0], holm(asymptotic[1:])],
        }
    )


def rates(arms: list[str], bounds: Intervals) -> pa.Table:
    def doubling(rate: Floats, defined: Floats) -> Floats:
        return np.log10(2) / np.where((rate > 0) & (defined > 0), rate, np.nan)

    return table_of(
        {
            "treatment": arms,
            "growth_rate": bounds.estimate,
            "se": bounds.se,
            "low": bounds.low,
            "high": bounds.high,
            "doubling_time": doubling(bounds.estimate, bounds.estimate),
            "doubling_low": doubling(bounds.high, bounds.estimate),
            "doubling_high": doubling(bounds.low, bounds.estimate),
            "halving_time": doubling(-bounds.estimate, -bounds.estimate),
        }
    )


def differences(names: Sequence[str], bounds: Sequence[Intervals]) -> pa.Table:
    estimate, se, low, high = np.concatenate(bounds, axis=1)
    return pa.table({"comparison": names, "difference": estimate, "se": se, "low": low, "high": high})


def spline_contrasts(names: Sequence[str], contrasts: Contrasts) -> pa.Table:
    """Null for two arms that were never measured in the same period."""
    columns = ["start", "end", "spline_df", "difference", "se", "low", "high", "fold_ratio"]
    values = np.full((len(names), len(columns)), np.nan)
    for row, contrast in zip(values, contrasts, strict=True):
        if contrast:
            change = [part[-1] for part in contrast.bounds]
            row[:] = *contrast.times[[0, -1]], contrast.df, *change, 10 ** change[0]
    return table_of({"comparison": list(names)} | dict(zip(columns, values.T, strict=True)))


def difference_curves(names: Sequence[str], contrasts: Contrasts) -> pa.Table:
    columns = ["time", "difference", "se", "low", "high"]
    rows = [
        {"comparison": name} | dict(zip(columns, values, strict=True))
        for name, contrast in zip(names, contrasts, strict=True)
        if contrast
        for values in zip(contrast.times, *(part[:-1] for part in contrast.bounds), strict=True)
    ]
    return pa.Table.from_pylist(rows, pa.schema({"comparison": pa.string()} | dict.fromkeys(columns, pa.float64())))


def coefficients(arms: Sequence[str], models: Sequence[MixedModel]) -> pa.Table:
    terms = ["(Intercept)", "time", *(f"{prefix}treatment{arm}" for prefix in ("", "time:") for arm in arms[1:])]
    return pa.concat_tables(
        pa.table(
            {
                "method": ["REML" if model.reml else "ML"] * len(terms),
                "term": terms,
                "estimate": model.coefficients,
                "se": np.sqrt(np.diag(model.coefficient_covariance)),
                "log_likelihood": [model.log_likelihood] * len(terms),
            }
        )
        for model in models
    )


def variances(model: MixedModel) -> pa.Table:
    rows: list[tuple[str, float, float | None, float | None]] = []
    for name, covariance in model.random_covariance.items():
        level, rate = np.sqrt(np.maximum(np.diag(covariance), 0))
        correlation = float(np.clip(covariance[0, 1] / (level * rate), -1, 1)) if level * rate else None
        rows.append((name, level, rate if model.design.slopes else None, correlation))
    rows.append(("noise", model.noise_variance**0.5, None, None))
    schema = pa.schema({"source": pa.string()} | dict.fromkeys(["level_sd", "rate_sd", "correlation"], pa.float64()))
    return pa.table(list(zip(*rows, strict=True)), schema=schema)


def units(curves: Curves, model: MixedModel) -> pa.Table:
    codes, effects = model.unit_effects(curves)
    arm = curves.unit_arm[codes]
    return pa.table(
        {
            "id": names_of(curves.unit_names, codes),
            "treatment": names_of(curves.arms, arm),
            "growth_rate": (model.rate_weights() @ model.scaled_coefficients)[arm] + effects[:, 1],
            "level_effect": effects[:, 0],
            "rate_effect": effects[:, 1],
        }
    )
