"""Which readings a comparison rests on. Curves bend, so arms are compared only over the time that they share."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, ParameterError
from invasion_core.growth.curves import Curves
from invasion_core.tables.columns import list_names
from invasion_core.values.arrays import Floats

End = float | Literal["all"] | None


def check_end(end: End) -> None:
    if end not in (None, "all") and (isinstance(end, str) or not 0 < end < math.inf):
        raise ParameterError(f"`end` must be a time after time 0, or 'all', not {end!r}")


def animal_spans(curves: Curves) -> list[tuple[Floats, Floats]]:
    """For each arm that has readings, the sorted first times and the sorted last times of its animals."""
    animal = curves.unit_animal[curves.unit]
    first, last = np.full((2, len(curves.animal_names)), np.nan)
    np.fmin.at(first, animal, curves.time)
    np.fmax.at(last, animal, curves.time)
    arms = [np.unique(animal[curves.arm == arm]) for arm in np.unique(curves.arm)]
    return [(np.sort(first[own]), np.sort(last[own])) for own in arms]


def shared_period(curves: Curves) -> tuple[float, float]:
    """The period in which at least half the animals of every arm were followed."""
    spans = animal_spans(curves)
    start = max(first[(len(first) - 1) // 2] for first, _ in spans)
    stop = min(last[len(last) // 2] for _, last in spans)
    return float(start), float(stop)


def in_period(curves: Curves, end: End) -> NDArray[np.bool_]:
    """Which of these readings, all from time 0 on, are compared."""
    if isinstance(end, str):
        return np.ones(len(curves.time), np.bool_)
    if end is not None:
        return curves.time <= end
    start, stop = shared_period(curves)
    if start >= stop:
        arms = list_names(curves.arms[arm] for arm in np.unique(curves.arm))
        raise InputError(
            f"there is no period in which half the animals of each of {arms} were followed. "
            "`end='all'` compares each arm over its own times"
        )
    kept = np.zeros(len(curves.time), np.bool_)
    for arm in np.unique(curves.arm):
        own = curves.arm == arm
        # Arms that were measured a day apart keep their nearest times.
        times = np.unique(curves.time[own])
        first, last = (times[np.abs(times - moment).argmin()] for moment in (start, stop))
        kept |= own & (curves.time >= first) & (curves.time <= last)
    return kept


def fitted_readings(curves: Curves, end: End) -> Curves:
    """Those of the period, with a value for the undetectable ones. With "all", every one that has a logarithm."""
    if isinstance(end, str):
        return curves.loggable()
    return replace(curves, value=curves.filled).select(in_period(curves, end))


def at_risk(curves: Curves, times: Floats) -> NDArray[np.intp]:
    """(arms with readings, times): how many animals were followed to each time or beyond."""
    return np.array([len(last) - np.searchsorted(last, times) for _, last in animal_spans(curves)])
