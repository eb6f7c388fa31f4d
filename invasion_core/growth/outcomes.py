"""What preclinical studies report beside rates: responses, growth inhibition, area under the curve and synergy."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import betaincinv

from invasion_core.errors import ParameterError
from invasion_core.growth.contrasts import AnimalValues, contrast_arms, per_animal
from invasion_core.growth.curves import Curves
from invasion_core.growth.follow_up import End, animal_spans, shared_period
from invasion_core.stats.multiplicity import holm
from invasion_core.tables.columns import fold_name, list_names
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import result_table

RESPONSES = ("complete", "partial", "stable", "progressive", "never_detected")
_PARTIAL, _STABLE = 0.5, 1.25
_JOINER = re.compile(r"\s*[+_/&,]\s*|\s+(?:and|plus|with)\s+|[\s-]", re.IGNORECASE)

Combination = tuple[int, int, int]
"""The arms of two single agents, and of both together."""


class Summaries(NamedTuple):
    """Of each animal over one period, in log10."""

    start: float
    stop: float
    change: AnimalValues
    area: AnimalValues
    final: AnimalValues
    carried: int
    """The units that left before `stop`, and keep their last reading."""


def responses(curves: Curves, confidence: float) -> pa.Table:
    """Each arm's animals: those whose tumors vanished at some time, and the rest by last reading against first."""
    animal = curves.unit_animal[curves.unit]
    visit, rows = sorted_groups(animal, curves.time)
    owner, seen = animal[rows], np.bincount(visit, curves.detected) > 0
    sizes = np.bincount(visit, curves.filled) / np.bincount(visit)
    firsts = np.flatnonzero(np.diff(owner, prepend=-1))
    lasts = np.append(firsts[1:], len(owner)) - 1
    earlier: np.ndarray = np.cumsum(seen) - seen
    seen_before = earlier > np.repeat(earlier[firsts], lasts - firsts + 1)
    # One zero between positive readings, of a tumor that was not shrinking, may be a failed measurement.
    credible = np.append(~seen[1:], True) | curves.after_shrinking()[rows]
    credible[lasts] = True
    vanished = np.logical_or.reduceat(seen_before & ~seen & credible, firsts)
    fold, followed = sizes[lasts] / sizes[firsts], lasts > firsts
    never = ~np.logical_or.reduceat(seen, firsts)
    kind = np.select([never, vanished, fold <= _PARTIAL, fold <= _STABLE], [4, 0, 1, 2], 3)
    arm = curves.animal_arm[owner[firsts]]
    counts = np.zeros((len(curves.arms), len(RESPONSES)), np.int64)
    np.add.at(counts, (arm[followed], kind[followed]), 1)
    responders, treated = counts[:, :2].sum(axis=1), counts[:, :4].sum(axis=1)
    tail, others = (1 - confidence) / 2, treated - responders
    # Clopper and Pearson's interval holds only for independent animals.
    known = np.where((treated > 0) & (not curves.clustered), 1.0, np.nan)
    return result_table(
        {"treatment": curves.arms, "animals": counts.sum(axis=1)}
        | dict(zip(RESPONSES, counts.T.copy(), strict=True))
        | {
            "relapsed": np.bincount(arm[vanished & seen[lasts]], minlength=len(curves.arms)),
            "response_rate": responders / np.where(treated > 0, treated, np.nan),
            "low": known * np.where(responders > 0, betaincinv(responders, others + 1, tail), 0),
            "high": known * np.where(others > 0, betaincinv(responders + 1, others, 1 - tail), 1),
        }
    )


def summarise_animals(curves: Curves, end: End) -> Summaries:
    """Up to `end`, or else for as long as about four fifths of each arm remain."""
    start, spans = shared_period(curves)[0], animal_spans(curves)
    if isinstance(end, str) or end is None:
        stop = min(last[math.ceil(len(last) / 5) if len(last) > 2 else 0] for _, last in spans)
        stop = stop if stop > start else shared_period(curves)[1]
    else:
        stop = min(end, *(last[-1] for _, last in spans))
    firsts, lasts = curves.unit_ends()
    usable = (lasts > firsts) & (curves.time[firsts] < stop) & (curves.time[lasts] > start) & (stop > start)
    firsts, lasts, logs = firsts[usable], lasts[usable], np.log10(curves.filled)
    figures = np.empty((len(firsts), 3))
    for row, first, last in zip(figures, firsts, lasts, strict=True):
        times = curves.time[first : last + 1]
        grid = np.r_[start, times[(times > start) & (times < stop)], stop]
        heights = np.asarray(np.interp(grid, times, logs[first : last + 1]))
        row[:] = heights[-1] - heights[0], np.log10(np.trapezoid(10**heights, grid)), heights[-1]
    change, area, final = (per_animal(curves, curves.unit[firsts], column) for column in figures.T)
    return Summaries(start, float(stop), change, area, final, int((curves.time[lasts] < stop).sum()))


def against_control(curves: Curves, end: End, confidence: float) -> tuple[pa.Table, pa.Table]:
    """Growth inhibition, and the area under the curve, of each arm against the first."""
    arms = range(1, len(curves.arms))
    summaries = {arm: summarise_animals(curves.of_arms(0, arm), end) for arm in arms}
    shared = {
        "comparison": [curves.pair_name(0, arm) for arm in arms],
        "start": np.array([own.start for own in summaries.values()]),
        "end": np.array([own.stop for own in summaries.values()]),
    }
    carried = {"carried_forward": np.array([own.carried for own in summaries.values()])}
    changes = _ratios([contrast_arms(own.change, {arm: 1, 0: -1}, confidence) for arm, own in summaries.items()])
    areas = _ratios([contrast_arms(own.area, {arm: 1, 0: -1}, confidence) for arm, own in summaries.items()])
    percent = {
        "inhibition": 100 * (1 - changes["ratio"]),
        "low": 100 * (1 - changes["ratio_high"]),
        "high": 100 * (1 - changes["ratio_low"]),
    }
    treated = 10 ** np.array([contrast_arms(own.area, {arm: 1}, confidence)[:3] for arm, own in summaries.items()])
    means = dict(zip(("auc", "auc_low", "auc_high"), treated.T.copy(), strict=True))
    means["auc_control"] = 10 ** np.array(
        [contrast_arms(own.area, {0: 1}, confidence).estimate for own in summaries.values()]
    )
    return result_table(shared | percent | changes | carried), result_table(shared | means | areas | carried)


def _ratios(contrasts: Sequence[Sequence[float]]) -> dict[str, np.ndarray]:
    estimate, low, high, p = np.array(contrasts, np.float64).reshape(-1, 4).T.copy()
    return {"ratio": 10**estimate, "ratio_low": 10**low, "ratio_high": 10**high, "p_value": holm(p), "p_uncorrected": p}


def bliss(curves: Curves, combinations: Sequence[Combination], end: End, confidence: float) -> pa.Table:
    """Each combination's fold change over the product that independent agents would give. Under 1 is synergy."""
    contrasts, figures = [], []
    for one, other, both in combinations:
        own = summarise_animals(curves.of_arms(0, one, other, both), end)
        excess = contrast_arms(own.change, {both: 1, one: -1, other: -1, 0: 1}, confidence)
        observed = contrast_arms(own.change, {both: 1, 0: -1}, confidence).estimate
        expected_size = contrast_arms(own.final, {both: 1}, confidence).estimate - excess.estimate
        if not curves.detected.all() and expected_size < np.log10(curves.limit):
            # No reading could be that low, so any result would look like antagonism.
            excess = excess._replace(low=np.nan, high=np.nan, p_value=np.nan)
        contrasts.append(excess)
        figures.append([own.start, own.stop, 10**observed, 10 ** (observed - excess.estimate)])
    names = {
        heading: [curves.arms[arms[place]] for arms in combinations]
        for heading, place in (("combination", 2), ("first", 0), ("second", 1))
    }
    columns = zip(("start", "end", "observed", "expected"), np.reshape(figures, (-1, 4)).T.copy(), strict=True)
    return result_table(names | dict(columns) | _ratios(contrasts))


def find_combinations(curves: Curves, named: Sequence[object] | None) -> list[Combination]:
    """The arms that were `named`, or else those whose names join two others', as `Cis+PF384` does."""
    if named is not None:
        arms = [curves.find_arm(name) for name in named]
        if len(arms) != 3 or len({0, *arms}) != 4:
            raise ParameterError(
                f"`combination` takes two single agents and then both together, all besides the control, "
                f"not {list_names(named)}"
            )
        return [(arms[0], arms[1], arms[2])]
    names = {arm: fold_name(name) for arm, name in enumerate(curves.arms) if arm}

    def agent(part: str, both: int) -> int | None:
        wanted = fold_name(part)
        exact = [arm for arm, name in names.items() if name == wanted]
        shortened = [arm for arm, name in names.items() if arm != both and len(wanted) > 2 and name.startswith(wanted)]
        found = exact or shortened
        return found[0] if len(found) == 1 else None

    found = []
    for both, folded in names.items():
        name = curves.arms[both]
        splits = [(agent(name[: at.start()], both), agent(name[at.end() :], both)) for at in _JOINER.finditer(name)]
        if len(names) == 3 and folded in ("combo", "combination", "comb", "both"):
            one, other = (arm for arm in names if arm != both)
            splits = [(one, other)]
        for first, second in splits:
            if first and second and len({first, second, both}) == 3:
                found.append((first, second, both))
                break
    return found
