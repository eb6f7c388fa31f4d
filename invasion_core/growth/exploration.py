"""Mean curves, and flags on what looks like a failed measurement or graft. Nothing is removed."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from invasion_core.errors import ParameterError
from invasion_core.growth.curves import Curves, ResultTables, names_of
from invasion_core.growth.lines import unit_lines
from invasion_core.growth.options import StudyKeywords, StudyOptions
from invasion_core.growth.preparation import as_curves
from invasion_core.runtime.keywords import spelled_out
from invasion_core.stats.summaries import MAD_TO_SD
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import Codes, Floats

MOST_ARMS = 1000


@dataclass(frozen=True)
class Exploration(ResultTables):
    flags: pa.Table
    """`exclude` holds what to give the argument of that name in order to act on a flag."""
    arm_curves: pa.Table
    unit_curves: pa.Table
    readings: pa.Table
    curves: Curves
    notes: list[str]


@spelled_out(StudyOptions)
def explore(data: Any, *, drop_fold: float = 3.0, **options: Unpack[StudyKeywords]) -> Exploration:
    """Summarise a table (with the `options` of `prepare`) at all its times.

    A reading is flagged if it is `drop_fold` times lower than both its neighbours, and that is beyond the noise.
    """
    if not drop_fold > 1:
        raise ParameterError(f"`drop_fold` must be above 1, not {drop_fold!r}")
    curves = as_curves(data, options)
    curves.check_arms(MOST_ARMS)
    unit_curves = {
        "id": names_of(curves.unit_names, curves.unit),
        "treatment": names_of(curves.arms, curves.arm),
        "time": curves.time,
        "y": curves.value,
        "log10_y": curves.log_value,
    }
    everything = np.ones(len(curves.time), np.bool_)
    return Exploration(
        result_table(find_flags(curves, drop_fold)),
        arm_curves(curves),
        result_table(unit_curves),
        curves.counts(everything, curves).drop_columns("outside_period"),
        curves,
        [*curves.notes, *curves.zero_notes(everything, dropped=False)],
    )


def find_flags(curves: Curves, drop_fold: float = 3.0, treated_after: float = 0) -> dict[str, Any]:
    """The columns of `Exploration.flags`."""
    drops = _drops(curves, drop_fold)
    # A drop would tilt its unit's line, and pass for a failed graft too.
    sound = np.ones(len(curves.unit), np.bool_)
    sound[list(drops)] = False
    grafts = _failed_grafts(curves.select(sound & (curves.time <= treated_after)), curves.unit[curves.detected])
    units = [*grafts, *curves.unit[~sound]]
    times = np.append(np.full(len(grafts), np.nan), curves.time[~sound])
    names = [curves.unit_names[unit] for unit in units]
    return {
        "id": names,
        "treatment": [curves.arms[arm] for arm in curves.unit_arm[units]],
        "flag": ["failed_graft"] * len(grafts) + ["single_point_drop"] * len(drops),
        "time": times,
        "detail": [*grafts.values(), *drops.values()],
        "exclude": [name if np.isnan(at) else f"{name}@{at:.12g}" for name, at in zip(names, times, strict=True)],
    }


def arm_curves(curves: Curves, heading: str = "treatment") -> pa.Table:
    """Each arm's mean at each time on both scales. Animals, not their glands, count towards its standard error."""
    cell, firsts = sorted_groups(curves.arm, curves.time)
    columns = {heading: names_of(curves.arms, curves.arm[firsts]), "time": curves.time[firsts]}
    scales = {"": curves.value, "_log10": np.log10(curves.filled)}
    if np.bincount(curves.unit_animal).max() > 1:
        visit, visits = sorted_groups(curves.unit_animal[curves.unit], cell)
        scales = {suffix: _means(visit, values)[1] for suffix, values in scales.items()}
        cell = cell[visits]
    for suffix, values in scales.items():
        columns |= zip((f"animals{suffix}", f"mean{suffix}", f"se{suffix}"), _means(cell, values), strict=True)
    return result_table(columns)


def _means(group: Codes, values: Floats) -> tuple[Codes, Floats, Floats]:
    size, known = group.max() + 1, ~np.isnan(values)
    group, values = group[known], values[known]
    count = np.bincount(group, minlength=size)
    mean = np.bincount(group, values, size) / np.where(count, count, np.nan)
    squares = np.bincount(group, (values - mean[group]) ** 2, size)
    return count, mean, np.sqrt(squares / np.where(count > 1, count * (count - 1), np.nan))


def _robust(values: Floats) -> tuple[float, float]:
    """The median, and the SD that the median absolute deviation implies."""
    if not len(values):
        return 0.0, 0.0
    median = np.median(values)
    return float(median), float(MAD_TO_SD * np.median(np.abs(values - median)))


def _drops(curves: Curves, fold: float) -> dict[int, str]:
    """The detail for each flagged reading."""
    log = np.log10(curves.filled)
    before, here, after = log[:-2], log[1:-1], log[2:]
    inside = (curves.unit[:-2] == curves.unit[2:]) & curves.detected[:-2] & curves.detected[2:]
    depth = np.minimum(before, after) - here
    bumps = (here - (before + after) / 2)[inside & curves.detected[1:-1]]
    dropped = np.flatnonzero(
        inside & ~curves.after_shrinking()[1:-1] & (depth >= max(np.log10(fold), 3 * _robust(bumps)[1]))
    )
    return {
        at + 1: f"{10**fall:.3g} times lower than its neighbours"
        if curves.value[at + 1] > 0
        else "zero or less, between positive readings"
        for at, fall in zip(dropped.tolist(), depth[dropped], strict=True)
    }


def _failed_grafts(untreated: Curves, ever_detected: Codes) -> dict[int, str]:
    """Details by unit. Only readings before treatment count, since later ones cannot tell failure from response."""
    usable, measured = untreated.loggable(), np.unique(untreated.unit)
    lines = unit_lines(usable.unit, usable.time, usable.log_value, len(untreated.unit_arm))
    units = np.flatnonzero(lines.count)
    if len(units) < 3 or 2 * len(units) <= len(measured):
        return {}
    found = dict.fromkeys(np.setdiff1d(measured, ever_detected), "never detected, before treatment or after")
    if len(sloped := np.flatnonzero(lines.count > 2)) > 2:
        rates = lines.slope[sloped]
        usual, rate_sd = _robust(rates)
        lags = (usual * np.ptp(usable.time) > np.log10(2)) & (rates < min(usual / 4, usual - 2 * rate_sd))
        for unit in sloped[lags]:
            found[unit] = f"growth rate {lines.slope[unit]:.2g} before treatment, against a median of {usual:.2g}"
    levels = lines.at(units, float(usable.time.mean()))
    level, level_sd = _robust(levels)
    for at in np.flatnonzero(level - levels > max(1, 4 * level_sd)):
        found.setdefault(units[at], f"{10 ** (level - levels[at]):.0f} times lower than the median before treatment")
    return dict(sorted(found.items()))
