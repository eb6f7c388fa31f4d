"""The whole analysis of a treatment study."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, ParameterError, one_of, whole_number
from invasion_core.growth import outcomes, tables
from invasion_core.growth.bootstrap import RateTest, compare_rates, intervals
from invasion_core.growth.curves import Curves, ResultTables
from invasion_core.growth.findings import findings
from invasion_core.growth.follow_up import End, check_end, fitted_readings, in_period
from invasion_core.growth.mixed import MixedModel, fit_model
from invasion_core.growth.options import StudyKeywords, StudyOptions
from invasion_core.growth.pairs import Bootstrap, compare_pairs, pair_fits, pair_notes
from invasion_core.growth.posterior import Pair, Posterior, draw_posterior, fitted_curves
from invasion_core.growth.predictive import PredictiveCheck, predictive_check
from invasion_core.growth.preparation import as_curves
from invasion_core.growth.priors import Priors
from invasion_core.growth.reduction import ReducedStudy, reduce_curves
from invasion_core.growth.sampler import CHAINS
from invasion_core.growth.survival import time_to_endpoint
from invasion_core.runtime.keywords import spelled_out
from invasion_core.runtime.threads import Progress
from invasion_core.tables.columns import list_names

MOST_ARMS = 50
_USUAL_REPLICATES = 2000
_USUAL_DRAWS = (8000, 32_000)
_MOST_REPLICATES, _MOST_DRAWS = 1_000_000, 200_000


@dataclass(frozen=True)
class GrowthFit(ResultTables):
    responses: pa.Table
    inhibition: pa.Table
    auc: pa.Table
    survival: pa.Table
    survival_curves: pa.Table
    bliss: pa.Table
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
    followed: Curves
    """All readings from time 0 on."""
    end: End
    model: MixedModel
    posterior: Posterior
    predictive: PredictiveCheck
    confidence: float
    replicates: int
    notes: list[str]

    @property
    def findings(self) -> list[str]:
        """What happened, in a few sentences."""
        return findings(self)


@spelled_out(StudyOptions)
def fit(
    data: Any,
    *,
    control: object,
    end: End = None,
    endpoint: float | str | None = None,
    combination: Sequence[object] | None = None,
    random: str = "slope",
    pairs: str = "all",
    replicates: int | None = None,
    confidence: float = 0.95,
    spline_df: int = 3,
    priors: Priors | None = None,
    draws: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[StudyKeywords],
) -> GrowthFit:
    """Fit log10 y ~ time * treatment from time 0 on, and compare the arms' growth rates.

    Parameters
    ----------
    data : a table, with the `options` of `prepare`, or prepared curves
    end : the last time to compare. By default arms are compared while half the animals of each were followed.
        "all" fits every positive reading, as lme4 would
    endpoint : a reading, or a growth such as "4x", for Kaplan-Meier curves and log-rank tests
    combination : the arms of two single agents and of both, where their names do not show it
    random : "slope" gives each unit, animal and cage its own level and rate; "intercept" only its own level
    pairs : "all", or "control" to compare each arm with the control alone
    replicates : of each bootstrap test. By default 2,000, or 40 a pair if that is more, so that a p-value
        can still fall under 0.05 once it is corrected. Intervals take at most 2,000 unless this is given
    confidence : the level of bootstrap and posterior intervals
    spline_df : 1 is a line. Arms with few times get fewer
    draws : from the posterior, over all four chains. By default 8,000, or 32,000 if those do not converge
    """
    whole_number("seed", seed, 0)
    whole_number("spline_df", spline_df, 1, 10)
    if not 0.5 <= confidence < 1:
        raise ParameterError(f"`confidence` must be at least 0.5 and under 1, such as 0.95, not {confidence!r}")
    everything = _arms(data, control, options)
    followed, curves = _fitted(everything, end)
    compared, lengths = _pairs(curves, pairs), _chain_lengths(draws)
    for_tests = _replicates(max(_USUAL_REPLICATES, 40 * len(compared)) if replicates is None else replicates)
    bootstrap = Bootstrap(for_tests, replicates or _USUAL_REPLICATES, confidence, seed, threads)
    reported = _outcomes(followed, end, endpoint, combination, confidence)

    model = fit_model(reduce_curves(curves, random), reml=True)
    fits = pair_fits(followed, end, random, compared, threads)
    reported |= compare_pairs(curves, model, fits, spline_df, bootstrap, progress)
    rates = intervals(model, model.rate_weights(), confidence, bootstrap.for_intervals, [seed, 4], threads)
    draw = partial(draw_posterior, curves, model, fits, priors or Priors(), seed=seed, threads=threads)
    posterior, diagnostics = _draw_until_settled(draw, lengths, confidence)
    predictive = predictive_check(curves, posterior, seed)
    if followed.confounded:
        reported = {name: tables.without_p_values(table) for name, table in reported.items()}

    readings, notes = _accounts(everything, followed, curves, end)
    notes += pair_notes(followed, end, model, fits, for_tests) + _cautions(model.reduced, diagnostics, predictive.table)
    return GrowthFit(
        **reported,
        rates=tables.rates(curves.arms, rates, reported["responses"]),
        effects=posterior.effects(confidence),
        diagnostics=diagnostics,
        fitted_curves=fitted_curves(curves, posterior, confidence),
        predictive_check=predictive.table,
        coefficients=tables.coefficients(curves.arms, [model, fit_model(model.reduced)]),
        variances=tables.variances(model),
        units=tables.units(curves, model),
        readings=readings,
        curves=curves,
        followed=followed,
        end=end,
        model=model,
        posterior=posterior,
        predictive=predictive,
        confidence=confidence,
        replicates=for_tests,
        notes=notes,
    )


def _accounts(everything: Curves, followed: Curves, fitted: Curves, end: End) -> tuple[pa.Table, list[str]]:
    """What became of each arm's readings."""
    treated = everything.time >= 0
    in_window = treated.copy()
    in_window[treated] = in_period(followed, end)
    notes = [*everything.notes, *everything.zero_notes(treated, dropped=end == "all")]
    return everything.counts(in_window, fitted), notes


def _outcomes(
    followed: Curves, end: End, endpoint: float | str | None, combination: Sequence[object] | None, confidence: float
) -> dict[str, pa.Table]:
    """The tables that need no model."""
    inhibition, auc = outcomes.against_control(followed, end, confidence)
    # Censoring allows for unequal follow-up, so only an `end` that was asked for cuts these short.
    observed = followed if end is None else followed.select(in_period(followed, end))
    survival, survival_curves = time_to_endpoint(observed, endpoint, confidence)
    return {
        "responses": outcomes.responses(observed, confidence),
        "inhibition": inhibition,
        "auc": auc,
        "survival": survival,
        "survival_curves": survival_curves,
        "bliss": outcomes.bliss(followed, outcomes.find_combinations(followed, combination), end, confidence),
    }


@spelled_out(StudyOptions)
def mixed_model(
    data: Any,
    *,
    control: object,
    end: End = None,
    random: str = "slope",
    reml: bool = True,
    common_rate: bool = False,
    **options: Unpack[StudyKeywords],
) -> MixedModel:
    """The model alone. With `common_rate` it is the null model, log10 y ~ time + treatment."""
    reduced = reduce_curves(_fitted(_arms(data, control, options), end)[1], random)
    return fit_model(reduced, reml=reml, common_rate=common_rate)


@spelled_out(StudyOptions)
def rate_test(
    data: Any,
    *,
    end: End = None,
    random: str = "slope",
    replicates: int = _USUAL_REPLICATES,
    seed: int = 0,
    threads: int | None = None,
    **options: Unpack[StudyKeywords],
) -> RateTest:
    """The overall test alone, as for a simulation of power."""
    curves = _fitted(as_curves(data, options), end)[1]
    stream = [whole_number("seed", seed, 0), 3]
    test = compare_rates(reduce_curves(curves, random), _replicates(replicates), stream, threads)
    return test._replace(p_bootstrap=math.nan, p_chi2=math.nan) if curves.confounded else test


@spelled_out(StudyOptions)
def sample_posterior(
    data: Any,
    *,
    control: object,
    end: End = None,
    random: str = "slope",
    pairs: str = "all",
    priors: Priors | None = None,
    draws: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    **options: Unpack[StudyKeywords],
) -> Posterior:
    """The Bayesian fit alone."""
    followed, curves = _fitted(_arms(data, control, options), end)
    seed = whole_number("seed", seed, 0)
    model = fit_model(reduce_curves(curves, random), reml=True)
    fits = pair_fits(followed, end, random, _pairs(curves, pairs), threads)
    draw = partial(draw_posterior, curves, model, fits, priors or Priors(), seed=seed, threads=threads)
    return _draw_until_settled(draw, _chain_lengths(draws))[0]


def _replicates(replicates: int) -> int:
    return whole_number("replicates", replicates, 99, _MOST_REPLICATES)


def _chain_lengths(draws: int | None) -> list[int]:
    """The lengths to try in turn."""
    totals = _USUAL_DRAWS if draws is None else [whole_number("draws", draws, 100, _MOST_DRAWS)]
    return [math.ceil(total / CHAINS) for total in totals]


def _draw_until_settled(
    draw: Callable[[int], Posterior], lengths: Sequence[int], confidence: float = 0.95
) -> tuple[Posterior, pa.Table]:
    """The first posterior that converges, or else the last, with its diagnostics."""
    for length in lengths:
        posterior = draw(length)
        diagnostics = posterior.summary(confidence)
        if not _unsettled(diagnostics):
            break
    return posterior, diagnostics


def _unsettled(diagnostics: pa.Table) -> list[str]:
    rows = diagnostics.to_pylist()
    return [row["parameter"] for row in rows if not (row["r_hat"] <= 1.01 and row["ess_bulk"] >= 400)]


def _arms(data: Any, control: object, options: StudyKeywords) -> Curves:
    curves = as_curves(data, options)
    return curves.with_control(control) if len(curves.arms) > 1 else curves


def _pairs(curves: Curves, pairs: str) -> Sequence[Pair]:
    one_of("pairs", pairs, ("all", "control"))
    return [pair for pair in combinations(range(len(curves.arms)), 2) if pairs == "all" or pair[0] == 0]


def _fitted(everything: Curves, end: End) -> tuple[Curves, Curves]:
    """The readings from time 0 on, and those that are fitted, if every arm has enough of them."""
    check_end(end)
    arms, followed = everything.arms, everything.select(everything.time >= 0)
    if len(arms) < 2:
        found = "no column 'treatment'" if arms == ["all"] else f"only the arm {arms[0]!r}"
        raise InputError(
            f"there is {found}, and a fit compares two or more. Name the arms' column with `treatment`, "
            "or say what each well was given with `plate_map`"
        )
    everything.check_arms(MOST_ARMS)
    _check_sizes(followed, "from time 0 on", everything.notes)
    curves = fitted_readings(followed, end)
    zeros = everything.zero_notes(everything.time >= 0, dropped=end == "all")
    _check_sizes(curves, "in the period that `end` sets", [*everything.notes, *zeros])
    return followed, curves


def _check_sizes(curves: Curves, period: str, notes: list[str]) -> None:
    sizes = curves.animals_per_arm(np.flatnonzero(np.bincount(curves.unit) > 1))
    if small := [f"{arm!r} has {size}" for arm, size in zip(curves.arms, sizes, strict=True) if size < 2]:
        message = (
            "too small to fit: an arm needs 2 animals (or units, where no animals are named) with "
            f"readings at 2 times {period}, and {', '.join(small)}."
        )
        raise InputError(" ".join([message, *notes]))


def _cautions(reduced: ReducedStudy, diagnostics: pa.Table, check: pa.Table) -> list[str]:
    notes = []
    if not reduced.slopes:
        notes.append("Without random slopes the tests reject too often wherever units grow at different rates.")
    elif not reduced.residual:
        notes.append("No unit has three readings, so noise and differences in rate are estimated only as a sum.")
    if unsettled := _unsettled(diagnostics):
        notes.append(f"R-hat is over 1.01 or the effective size under 400 for {list_names(unsettled)}; raise `draws`.")
    if misfits := [row["statistic"] for row in check.to_pylist() if row["p_value"] < 0.02]:
        advice = " Growth is not exponential: see the spline contrasts." if "curvature" in misfits else ""
        notes.append(f"New studies from the model differ from this one in: {', '.join(misfits)}.{advice}")
    return notes
