"""Mean curves, and flags on what looks like a failed measurement or graft. Nothing is removed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import ParameterError
from invasion_core.growth.curves import Codes, Curves, Floats, Results, unit_lines
from invasion_core.growth.preparation import as_curves

DROP, FAILED_GRAFT = "single_point_drop", "failed_graft"
_FLAGS = pa.schema(
    {
        "id": pa.string(),
        "treatment": pa.string(),
        "flag": pa.string(),
        "time": pa.float64(),
        "detail": pa.string(),
        "exclude": pa.string(),
    }
)


@dataclass(frozen=True)
class Exploration(Results):
    flags: pa.Table
    """`exclude` holds what to give `--exclude` in order to act on a flag."""
    arm_curves: pa.Table
    unit_curves: pa.Table
    readings: pa.Table
    curves: Curves
    notes: list[str]


def explore(data: Any, *, drop_fold: float = 3.0, **options: Any) -> Exploration:
    """Summarise a table (with the `options` of `prepare`) at all its times.

    A reading is flagged if it is `drop_fold` times lower than both its neighbours, and that is beyond the noise.
    """
    if not drop_fold > 1:
        raise ParameterError(f"drop_fold must be above 1, not {drop_fold!r}")
    curves = as_curves(data, options)
    dropped, drops = _drops(curves, drop_fold)
    flags = []
    # A drop would tilt its unit's line, and pass for a failed graft too.
    for unit, time, flag, detail in [*_failed_grafts(curves.select(~dropped)), *drops]:
        name = curves.unit_names[unit]
        exclude = name if time is None else f"{name}@{time:.12g}"
        row = name, curves.arms[curves.unit_arm[unit]], flag, time, detail, exclude
        flags.append(dict(zip(_FLAGS.names, row, strict=True)))
    unit_curves = {
        "id": pa.array(curves.unit_names).take(curves.unit),
        "treatment": pa.array(curves.arms).take(curves.arm),
        "time": curves.time,
        "y": curves.value,
        "log10_y": pa.array(curves.log_value, from_pandas=True),
    }
    everything = np.ones(len(curves.time), np.bool_)
    return Exploration(
        pa.Table.from_pylist(flags, _FLAGS),
        arm_curves(curves),
        pa.table(unit_curves),
        curves.counts(everything).drop_columns("outside_period"),
        curves,
        [*curves.notes, *curves.zero_notes(everything)],
    )


def arm_curves(curves: Curves) -> pa.Table:
    """Each arm's mean at each time on both scales. Animals, not their glands, count towards its standard error."""
    times, when = np.unique(curves.time, return_inverse=True)
    cells, cell = np.unique(curves.arm * len(times) + when, return_inverse=True)
    visits, visit = np.unique(curves.unit_animal[curves.unit] * len(cells) + cell, return_inverse=True)
    columns = {"treatment": pa.array(curves.arms).take(cells // len(times)), "time": times[cells % len(times)]}
    for suffix, values in [("", curves.value), ("_log10", curves.log_value)]:
        count, mean, se = _means(visits % len(cells), _means(visit, values)[1])
        columns |= {f"animals{suffix}": count}
        columns |= {f"{name}{suffix}": pa.array(part, from_pandas=True) for name, part in [("mean", mean), ("se", se)]}
    return pa.table(columns)


def _means(group: Codes, values: Floats) -> tuple[Codes, Floats, Floats]:
    size, known = group.max() + 1, ~np.isnan(values)
    group, values = group[known], values[known]
    count = np.bincount(group, minlength=size)
    mean = np.bincount(group, values, size) / np.where(count, count, np.nan)
    squares = np.bincount(group, (values - mean[group]) ** 2, size)
    return count, mean, np.sqrt(squares / np.where(count > 1, count * (count - 1), np.nan))


def _robust_sd(values: Floats) -> float:
    return float(1.4826 * np.median(np.abs(values - np.median(values)))) if len(values) else 0.0


Flag = tuple[int, float | None, str, str]


def _drops(curves: Curves, fold: float) -> tuple[NDArray[np.bool_], list[Flag]]:
    log = curves.log_value
    before, here, after = log[:-2], log[1:-1], log[2:]
    inside = (curves.unit[:-2] == curves.unit[2:]) & ~np.isnan(before + after)
    depth = np.minimum(before, after) - here
    bumps = (here - (before + after) / 2)[inside & ~np.isnan(here)]
    dropped = np.flatnonzero(inside & ~(depth < max(np.log10(fold), 3 * _robust_sd(bumps))))
    details = [
        "zero or less, between positive readings"
        if np.isnan(fall)
        else f"{10**fall:.3g} times lower than its neighbours"
        for fall in depth[dropped]
    ]
    flags: list[Flag] = [
        (curves.unit[at], curves.time[at], DROP, detail) for at, detail in zip(dropped + 1, details, strict=True)
    ]
    return np.isin(np.arange(len(log)), dropped + 1), flags


def _failed_grafts(curves: Curves) -> list[Flag]:
    """Judged before treatment where there are such readings, and otherwise within each arm."""
    n_units, usable = len(curves.unit_arm), curves.loggable()
    silent = np.setdiff1d(curves.unit, curves.unit[curves.value > 0])
    found = dict.fromkeys(silent, "no positive reading")
    overall = unit_lines(usable.unit, usable.time, usable.log_value, n_units).slope
    untreated = len(np.unique(usable.time[usable.time <= 0])) > 2
    for peers in [usable.select(usable.time <= 0)] if untreated else map(usable.of_arms, range(len(curves.arms))):
        lines = unit_lines(peers.unit, peers.time, peers.log_value, n_units)
        units = np.flatnonzero(lines.count > 2)
        if len(units) < 3:
            continue
        rates, levels = lines.slope[units], lines.at(units, float(peers.time.mean()))
        usual, whom = np.median(rates), "units before treatment" if untreated else "its arm"
        # A slow start that picks up later is no failure.
        lags = (usual * np.ptp(peers.time) > np.log10(2)) & (np.maximum(rates, overall[units]) < usual / 4)
        for unit in units[lags & (rates < usual - 2 * _robust_sd(rates))]:
            found.setdefault(unit, f"growth rate {lines.slope[unit]:.2g}, against a median of {usual:.2g} in {whom}")
        gaps = np.median(levels) - levels
        for at in np.flatnonzero(gaps > max(1, 4 * _robust_sd(levels))):
            found.setdefault(units[at], f"{10 ** gaps[at]:.0f} times lower than the median in {whom}")
    return [(unit, None, FAILED_GRAFT, found[unit]) for unit in sorted(found)]
