"""Comparing two arms without assuming that growth is exponential."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from invasion_core.growth.bootstrap import Intervals, intervals
from invasion_core.growth.curves import Curves
from invasion_core.growth.mixed import fit_model
from invasion_core.growth.reduction import reduce_curves
from invasion_core.values.arrays import Floats

_CURVE_POINTS = 25


class SplineContrast(NamedTuple):
    """Of the second arm minus the first, in log10 y."""

    df: int
    times: Floats
    bounds: Intervals
    """The difference at each time, and last the change in that difference from the first time to the last."""


def natural_bends(time: Floats, knots: Floats) -> Floats:
    """The columns that, with 1 and time, span the natural cubic splines on `knots`."""
    x, knots = ((values - knots[0]) / (knots[-1] - knots[0]) for values in (time, knots))
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    divided = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return divided[:, :-1] - divided[:, -1:]


def spline_contrast(
    pair: Curves, random: str, df: int, level: float, replicates: int, seed: Sequence[int], threads: int | None
) -> SplineContrast | None:
    """Over the period in which both arms were measured, or None if there is none."""
    arms = np.unique(pair.arm)
    days = [np.unique(pair.time[pair.arm == arm]) for arm in arms]
    start, end = max(own[0] for own in days), min(own[-1] for own in days)
    if start >= end:
        return None
    # Each arm keeps the nearest times that enclose the period, in case the two were measured on different days.
    days = [own[(own >= own[own <= start][-1]) & (own <= own[own >= end][0])] for own in days]
    pair = pair.select(np.where(pair.arm == arms[0], np.isin(pair.time, days[0]), np.isin(pair.time, days[1])))
    sparser = min(days, key=len)
    df = max(min(df, len(sparser) - 1, np.bincount(pair.unit).max() - 1, len(pair.time) // 4 - 1), 1)
    knots = np.quantile(sparser, np.linspace(0, 1, df + 1))
    reduced = reduce_curves(pair, random, (lambda time: natural_bends(time, knots)) if df > 1 else None)
    model = fit_model(reduced, reml=True)

    times = np.linspace(start, end, _CURVE_POINTS)
    basis = np.column_stack(
        [np.ones(len(times)), (times - reduced.origin) / reduced.scale, natural_bends(times, knots)]
    )
    weights = np.zeros((len(times), model.columns.size))
    weights[:, model.columns[1]], weights[:, model.columns[0]] = basis, -basis
    bounds = intervals(model, np.vstack([weights, weights[-1] - weights[0]]), level, replicates, seed, threads)
    return SplineContrast(int(df), times, bounds)
