"""Each pair of arms, refitted on its own readings over its own period."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from invasion_core.growth import tables
from invasion_core.growth.bootstrap import Intervals, RateTest, compare_rates, intervals
from invasion_core.growth.curves import Curves
from invasion_core.growth.follow_up import End, fitted_readings, in_period
from invasion_core.growth.mixed import MixedModel, fit_model
from invasion_core.growth.posterior import Pair
from invasion_core.growth.reduction import CAGE, reduce_curves
from invasion_core.growth.splines import SplineContrast, spline_contrast
from invasion_core.runtime.threads import Progress, thread_count, thread_map
from invasion_core.tables.columns import list_names


class Bootstrap(NamedTuple):
    for_tests: int
    for_intervals: int
    confidence: float
    seed: int
    threads: int | None


PairFits = dict[Pair, tuple[Curves, MixedModel]]


def compare_pairs(
    curves: Curves,
    model: MixedModel,
    fits: PairFits,
    spline_df: int,
    bootstrap: Bootstrap,
    progress: Progress | None,
) -> dict[str, pa.Table]:
    """The tables of tests and differences. `model` is the fit to all arms."""
    for_tests, for_intervals, confidence, seed, threads = bootstrap
    overall = compare_rates(model.reduced, for_tests, [seed, 3], threads)
    inner = math.ceil(thread_count(threads) / len(fits))
    random = "slope" if model.reduced.slopes else "intercept"

    def compare(pair: Pair) -> tuple[RateTest, Intervals, SplineContrast | None]:
        readings, own = fits[pair]
        stream = [seed, 5, *pair]
        return (
            compare_rates(own.reduced, for_tests, [*stream, 0], inner) if len(curves.arms) > 2 else overall,
            intervals(own, own.difference_weights(), confidence, for_intervals, [*stream, 1], inner),
            spline_contrast(readings, random, spline_df, confidence, for_intervals, [*stream, 2], inner),
        )

    tests, differences, contrasts = zip(*thread_map(compare, list(fits), threads, progress), strict=True)
    names = [curves.pair_name(*pair) for pair in fits]
    return {
        "tests": tables.tests(overall, names, tests, [curves, *(readings for readings, _ in fits.values())]),
        "differences": tables.differences(names, differences),
        "spline_contrasts": tables.spline_contrasts(names, contrasts),
        "difference_curves": tables.difference_curves(names, contrasts),
    }


def pair_fits(followed: Curves, end: End, random: str, pairs: Sequence[Pair], threads: int | None) -> PairFits:
    def fit_pair(pair: Pair) -> tuple[Curves, MixedModel]:
        readings = fitted_readings(followed.of_arms(*pair), end)
        return readings, fit_model(reduce_curves(readings, random), reml=True)

    return dict(zip(pairs, thread_map(fit_pair, pairs, threads), strict=True))


def pair_notes(followed: Curves, end: End, model: MixedModel, fits: PairFits, for_tests: int) -> list[str]:
    notes = []
    if end is None and not in_period(followed, end).all():
        notes.append(
            f"Follow-up is unequal, and runs to {followed.period_name} {followed.time.max():g}. Arms are compared "
            "while half the animals of each were followed, and each pair over its own such period; `end` sets another."
        )
    uncaged = [followed.pair_name(*pair) for pair, (_, own) in fits.items() if CAGE not in own.reduced.levels]
    if uncaged and CAGE in model.reduced.levels:
        notes.append(f"Cage effects cannot be estimated within {list_names(uncaged)}, and are left out there.")
    if len(fits) / (for_tests + 1) > 0.05:
        notes.append(f"With {for_tests:,} replicates no corrected p-value can fall under 0.05; raise `replicates`.")
    return notes
