"""The frequentist results as tables. Rates are in log10 y per unit of time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from invasion_core.growth.bootstrap import Intervals, RateTest
from invasion_core.growth.curves import Curves, names_of
from invasion_core.growth.mixed import MixedModel
from invasion_core.growth.splines import SplineContrast
from invasion_core.stats.multiplicity import holm
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import Floats, to_numpy

_Splines = Sequence[SplineContrast | None]
_BOUNDS = ("difference", "se", "low", "high")


def tests(overall: RateTest, names: list[str], pairs: Sequence[RateTest], fitted: Sequence[Curves]) -> pa.Table:
    """`fitted` are the readings of each row."""
    chi2, df, bootstrap, asymptotic = map(np.array, zip(overall, *pairs, strict=True))
    return result_table(
        {
            "comparison": ["overall", *names],
            "chi2": chi2,
            "df": df,
            "p_value": np.r_[bootstrap[0], holm(bootstrap[1:])],
            "p_bootstrap": bootstrap,
            "p_chi2": asymptotic,
            "p_chi2_holm": np.r_[asymptotic[0], holm(asymptotic[1:])],
            "start": np.array([own.time.min() for own in fitted]),
            "end": np.array([own.time.max() for own in fitted]),
        }
    )


def without_p_values(table: pa.Table) -> pa.Table:
    blanks = {name: np.full(len(table), np.nan) for name in table.column_names if name.startswith("p_")}
    return result_table(blanks, base=table)


def rates(arms: list[str], bounds: Intervals, responses: pa.Table) -> pa.Table:
    """An arm in which most tumors vanished has no doubling or halving time, since a line says little of it."""
    vanished = 2 * to_numpy(responses["complete"]) > to_numpy(responses["animals"])
    steady = np.where(vanished, 0, bounds.estimate)

    def doubling(rate: Floats, defined: Floats) -> Floats:
        return np.log10(2) / np.where((rate > 0) & (defined > 0), rate, np.nan)

    return result_table(
        {
            "treatment": arms,
            "growth_rate": bounds.estimate,
            "se": bounds.se,
            "low": bounds.low,
            "high": bounds.high,
            "doubling_time": doubling(bounds.estimate, steady),
            "doubling_low": doubling(bounds.high, steady),
            "doubling_high": doubling(bounds.low, steady),
            "halving_time": doubling(-bounds.estimate, -steady),
        }
    )


def differences(names: list[str], bounds: Sequence[Intervals]) -> pa.Table:
    return result_table({"comparison": names} | dict(zip(_BOUNDS, np.hstack(bounds), strict=True)))


def spline_contrasts(names: list[str], contrasts: _Splines) -> pa.Table:
    """Null for two arms that were never measured in the same period."""
    columns = ["start", "end", "spline_df", *_BOUNDS, "fold_ratio"]
    values = np.full((len(names), len(columns)), np.nan)
    for row, contrast in zip(values, contrasts, strict=True):
        if contrast:
            change = [part[-1] for part in contrast.bounds]
            row[:] = *contrast.times[[0, -1]], contrast.df, *change, 10 ** change[0]
    return result_table({"comparison": names} | dict(zip(columns, values.T, strict=True)))


def difference_curves(names: list[str], contrasts: _Splines) -> pa.Table:
    comparisons = [name for name, own in zip(names, contrasts, strict=True) if own for _ in own.times]
    curves = [np.vstack([own.times, np.array(own.bounds)[:, :-1]]) for own in contrasts if own]
    columns = zip(("time", *_BOUNDS), np.hstack([np.empty((5, 0)), *curves]), strict=True)
    return result_table({"comparison": comparisons} | dict(columns))


def coefficients(arms: Sequence[str], models: Sequence[MixedModel]) -> pa.Table:
    terms = ["(Intercept)", "time", *(f"{prefix}treatment{arm}" for prefix in ("", "time:") for arm in arms[1:])]
    return pa.concat_tables(
        result_table(
            {
                "method": ["REML" if model.reml else "ML"] * len(terms),
                "term": terms,
                "estimate": model.coefficients,
                "se": np.sqrt(np.diag(model.coefficient_covariance)),
                "log_likelihood": np.full(len(terms), model.log_likelihood),
            }
        )
        for model in models
    )


def variances(model: MixedModel) -> pa.Table:
    covariances = np.array(list(model.random_covariance.values()))
    level, rate = np.sqrt(np.maximum(covariances.diagonal(axis1=1, axis2=2), 0)).T
    correlation = np.clip(covariances[:, 0, 1] / np.where(level * rate > 0, level * rate, np.nan), -1, 1)
    return result_table(
        {
            "source": [*model.random_covariance, "noise"],
            "level_sd": np.append(level, model.noise_variance**0.5),
            "rate_sd": np.append(np.where(model.reduced.slopes, rate, np.nan), np.nan),
            "correlation": np.append(correlation, np.nan),
        }
    )


def units(curves: Curves, model: MixedModel) -> pa.Table:
    codes, effects = model.unit_effects(curves)
    arm = curves.unit_arm[codes]
    return result_table(
        {
            "id": names_of(curves.unit_names, codes),
            "treatment": names_of(curves.arms, arm),
            "growth_rate": (model.rate_weights() @ model.scaled_coefficients)[arm] + effects[:, 1],
            "level_effect": effects[:, 0],
            "rate_effect": effects[:, 1],
        }
    )
