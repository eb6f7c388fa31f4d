"""The whole analysis of a treatment study."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, ParameterError, whole_number
from invasion_core.growth import tables
from invasion_core.growth.bootstrap import Intervals, RateTest, compare_rates, intervals
from invasion_core.growth.curves import Curves, Results
from invasion_core.growth.mixed import MixedModel, fit_model
from invasion_core.growth.options import StudyKeywords, StudyOptions
from invasion_core.growth.posterior import Pair, Posterior, draw_posterior, fitted_curves
from invasion_core.growth.predictive import PredictiveCheck, predictive_check
from invasion_core.growth.preparation import as_curves
from invasion_core.growth.priors import Priors
from invasion_core.growth.reduction import CAGE, ReducedStudy, reduce_curves
from invasion_core.growth.sampler import CHAINS
from invasion_core.growth.splines import SplineContrast, spline_contrast
from invasion_core.runtime.keywords import spelled_out
from invasion_core.runtime.threads import Progress, thread_count, thread_map
from invasion_core.tables.columns import list_names

MOST_ARMS = 50
_USUAL_REPLICATES = 2000
_MOST_REPLICATES, _MOST_DRAWS = 1_000_000, 200_000


@dataclass(frozen=True)
class GrowthFit(Results):
    tests: pa.Table
    rates: pa.Table
    differences: pa.Table
    spline_contrasts: pa.Table
    difference_curves: pa.Table
    effects: pa.Table
    diagnostics: pa.Table
    fitted_curves: pa.Table
    predictive_check: pa.Table
    coefficients: pa.Table
    variances: pa.Table
    units: pa.Table
    readings: pa.Table
    curves: Curves
    """The readings that were fitted."""
    model: MixedModel
    posterior: Posterior
    predictive: PredictiveCheck
    confidence: float
    replicates: int
    notes: list[str]


@spelled_out(StudyOptions)
def fit(
    data: Any,
    *,
    control: object,
    random: str = "slope",
    pairs: str = "all",
    replicates: int | None = None,
    confidence: float = 0.95,
    spline_df: int = 3,
    priors: Priors | None = None,
    draws: int = 8000,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[StudyKeywords],
) -> GrowthFit:
    """Fit log10 y ~ time * treatment from time 0 on, and compare the arms' growth rates.

    Parameters
    ----------
    data : a table, with the `options` of `prepare`, or prepared curves
    random : "slope" gives each unit, animal and cage its own level and rate; "intercept" only its own level
    pairs : "all", or "control" to compare each arm with the control alone
    replicates : of each bootstrap test. By default 2,000, or 40 a pair if that is more, so that a p-value
        can still fall under 0.05 once it is corrected. Intervals take at most 2,000 unless this is given
    confidence : the level of bootstrap and posterior intervals
    spline_df : 1 is a line. Arms with few times get fewer
    draws : from the posterior, over all four chains
    """
    whole_number("seed", seed, 0)
    whole_number("spline_df", spline_df, 1, 10)
    if not 0.5 <= confidence < 1:
        raise ParameterError(f"`confidence` must be at least 0.5 and under 1, such as 0.95, not {confidence!r}")
    everything = _arms(data, control, options)
    curves, treated = _fitted(everything), everything.time >= 0
    compared = _pairs(curves, pairs)
    for_tests = _replicates(max(_USUAL_REPLICATES, 40 * len(compared)) if replicates is None else replicates)
    for_intervals = replicates or _USUAL_REPLICATES
    length = _chain_length(draws)

    reduced = reduce_curves(curves, random)
    model = fit_model(reduced, reml=True)
    overall = compare_rates(reduced, for_tests, [seed, 3], threads)
    rates = intervals(model, model.rate_weights(), confidence, for_intervals, [seed, 4], threads)
    models = _pair_models(curves, random, compared, threads)
    inner = math.ceil(thread_count(threads) / len(compared))

    def compare(pair: Pair) -> tuple[RateTest, Intervals, SplineContrast | None]:
        own, stream = models[pair], [seed, 5, *pair]
        return (
            compare_rates(own.reduced, for_tests, [*stream, 0], inner) if len(curves.arms) > 2 else overall,
            intervals(own, own.difference_weights(), confidence, for_intervals, [*stream, 1], inner),
            spline_contrast(curves.of_arms(*pair), random, spline_df, confidence, for_intervals, [*stream, 2], inner),
        )

    tests, differences, contrasts = zip(*thread_map(compare, compared, threads, progress), strict=True)
    posterior = draw_posterior(curves, model, models, priors or Priors(), length, seed, threads)
    predictive = predictive_check(curves, posterior, seed)
    diagnostics = posterior.summary(confidence)

    names = posterior.labels["effect"][1]
    notes = [*everything.notes, *everything.zero_notes(treated), *_cautions(reduced, diagnostics, predictive.table)]
    uncaged = [name for name, own in zip(names, models.values(), strict=True) if CAGE not in own.reduced.levels]
    if uncaged and CAGE in reduced.levels:
        notes.append(f"Cage effects cannot be estimated within {list_names(uncaged)}, and are left out there.")
    if len(compared) / (for_tests + 1) > 0.05:
        notes.append(f"With {for_tests:,} replicates no corrected p-value can fall under 0.05; raise `replicates`.")
    return GrowthFit(
        tests=tables.tests(overall, names, tests),
        rates=tables.rates(curves.arms, rates),
        differences=tables.differences(names, differences),
        spline_contrasts=tables.spline_contrasts(names, contrasts),
        difference_curves=tables.difference_curves(names, contrasts),
        effects=posterior.effects(confidence),
        diagnostics=diagnostics,
        fitted_curves=fitted_curves(curves, posterior, confidence),
        predictive_check=predictive.table,
        coefficients=tables.coefficients(curves.arms, [model, fit_model(reduced)]),
        variances=tables.variances(model),
        units=tables.units(curves, model),
        readings=everything.counts(treated),
        curves=curves,
        model=model,
        posterior=posterior,
        predictive=predictive,
        confidence=confidence,
        replicates=for_tests,
        notes=notes,
    )


@spelled_out(StudyOptions)
def mixed_model(
    data: Any,
    *,
    control: object,
    random: str = "slope",
    reml: bool = True,
    common_rate: bool = False,
    **options: Unpack[StudyKeywords],
) -> MixedModel:
    """The model alone. With `common_rate` it is the null model, log10 y ~ time + treatment."""
    reduced = reduce_curves(_fitted(_arms(data, control, options)), random)
    return fit_model(reduced, reml=reml, common_rate=common_rate)


@spelled_out(StudyOptions)
def rate_test(
    data: Any,
    *,
    random: str = "slope",
    replicates: int = _USUAL_REPLICATES,
    seed: int = 0,
    threads: int | None = None,
    **options: Unpack[StudyKeywords],
) -> RateTest:
    """The overall test alone, as for a simulation of power."""
    reduced = reduce_curves(_fitted(as_curves(data, options)), random)
    return compare_rates(reduced, _replicates(replicates), [whole_number("seed", seed, 0), 3], threads)


@spelled_out(StudyOptions)
def sample_posterior(
    data: Any,
    *,
    control: object,
    random: str = "slope",
    pairs: str = "all",
    priors: Priors | None = None,
    draws: int = 8000,
    seed: int = 0,
    threads: int | None = None,
    **options: Unpack[StudyKeywords],
) -> Posterior:
    """The Bayesian fit alone."""
    curves = _fitted(_arms(data, control, options))
    seed = whole_number("seed", seed, 0)
    model = fit_model(reduce_curves(curves, random), reml=True)
    models = _pair_models(curves, random, _pairs(curves, pairs), threads)
    return draw_posterior(curves, model, models, priors or Priors(), _chain_length(draws), seed, threads)


def _replicates(replicates: int) -> int:
    return whole_number("replicates", replicates, 99, _MOST_REPLICATES)


def _chain_length(draws: int) -> int:
    return math.ceil(whole_number("draws", draws, 100, _MOST_DRAWS) / CHAINS)


def _arms(data: Any, control: object, options: StudyKeywords) -> Curves:
    curves = as_curves(data, options)
    return curves.with_control(control) if len(curves.arms) > 1 else curves


def _pairs(curves: Curves, pairs: str) -> Sequence[Pair]:
    if pairs not in ("all", "control"):
        raise ParameterError(f"`pairs` must be 'all' or 'control', not {pairs!r}")
    return [pair for pair in combinations(range(len(curves.arms)), 2) if pairs == "all" or pair[0] == 0]


def _pair_models(curves: Curves, random: str, pairs: Sequence[Pair], threads: int | None) -> dict[Pair, MixedModel]:
    models = thread_map(lambda pair: fit_model(reduce_curves(curves.of_arms(*pair), random), reml=True), pairs, threads)
    return dict(zip(pairs, models, strict=True))


def _fitted(everything: Curves) -> Curves:
    """The readings from time 0 on that have logarithms, if every arm has enough of them."""
    arms, treated = everything.arms, everything.time >= 0
    if len(arms) < 2:
        found = "no column 'treatment'" if arms == ["all"] else f"only the arm {arms[0]!r}"
        raise InputError(f"there is {found}, and a fit compares two or more. Name the arms' column with `treatment`")
    everything.check_arms(MOST_ARMS)
    curves = everything.select(treated).loggable()
    sizes = curves.animals_per_arm(np.flatnonzero(np.bincount(curves.unit) > 1))
    if small := [f"{arm!r} has {size}" for arm, size in zip(arms, sizes, strict=True) if size < 2]:
        message = (
            "too small to fit: an arm needs 2 animals (or units, where no animals are named) with positive "
            f"readings at 2 times from time 0 on, and {', '.join(small)}."
        )
        raise InputError(" ".join([message, *everything.notes, *everything.zero_notes(treated)]))
    return curves


def _cautions(reduced: ReducedStudy, diagnostics: pa.Table, check: pa.Table) -> list[str]:
    notes = []
    if not reduced.slopes:
        notes.append("Without random slopes the tests reject too often wherever units grow at different rates.")
    elif not reduced.residual:
        notes.append("No unit has three readings, so noise and differences in rate are estimated only as a sum.")
    rows = diagnostics.to_pylist()
    if unsettled := [row["parameter"] for row in rows if not (row["r_hat"] <= 1.01 and row["ess_bulk"] >= 400)]:
        notes.append(f"R-hat is over 1.01 or the effective size under 400 for {list_names(unsettled)}; raise `draws`.")
    if misfits := [row["statistic"] for row in check.to_pylist() if row["p_value"] < 0.02]:
        advice = " Growth is not exponential: see the spline contrasts." if "curvature" in misfits else ""
        notes.append(f"New studies from the model differ from this one in: {', '.join(misfits)}.{advice}")
    return notes
