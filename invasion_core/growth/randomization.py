"""Assigning whole animals to groups whose curves before treatment are alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, ParameterError, whole_number
from invasion_core.growth.annealing import FIGURES, anneal, group_figures
from invasion_core.growth.curves import Curves, ResultTables, names_of
from invasion_core.growth.exploration import arm_curves, find_flags
from invasion_core.growth.lines import unit_lines
from invasion_core.growth.options import StudyKeywords, StudyOptions
from invasion_core.growth.preparation import as_curves
from invasion_core.runtime.keywords import spelled_out
from invasion_core.tables.columns import list_names, make_room
from invasion_core.tables.left_out import left_out_notes
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import Codes, Floats, from_numpy
from invasion_core.values.labels import label_text

MOST_GROUPS, MOST_ANIMALS = 50, 100_000


@dataclass(frozen=True)
class Randomization(ResultTables):
    assignment: pa.Table
    balance: pa.Table
    trace: pa.Table
    group_curves: pa.Table
    imbalance: float
    """The sum over the four figures, in SDs between animals, of the differences between each pair of groups."""
    curves: Curves
    """The readings that were used, with the groups as arms and time 0 at the last measurement."""
    seed: int
    notes: list[str]


@spelled_out(StudyOptions)
def randomize(
    data: Any,
    groups: int | Sequence[str],
    *,
    steps: int | None = None,
    seed: int = 0,
    **options: Unpack[StudyKeywords],
) -> Randomization:
    """Balance growth rate, level at the last measurement, and the spread of each.

    Parameters
    ----------
    data : a table, with the `options` of `prepare` (`block` among them), or prepared curves. If it has
        negative times, readings after time 0 are left out
    groups : how many, or their names. Names are drawn at random once the groups are made
    steps : proposed swaps. By default 20,000 for up to 12 animals, and otherwise 120,000 or 1,200 an animal
    """
    names, seed = _group_names(groups), whole_number("seed", seed, 0)
    if not isinstance(data, Curves):
        options.setdefault("treatment", False)
        options.setdefault("cage", False)
    everything = as_curves(data, options)
    untreated = everything.time <= (0 if everything.time.min() < 0 else np.inf)
    curves = everything.select(untreated).loggable()
    animals, figures = _animal_figures(everything, curves)
    if not 2 * len(names) <= len(animals) <= MOST_ANIMALS:
        raise InputError(
            f"{len(names)} groups need {2 * len(names)} to {MOST_ANIMALS:,} animals, and there are {len(animals):,}"
        )
    usual = 20_000 if len(animals) <= 12 else min(max(120_000, 1200 * len(animals)), 8_000_000)
    length = whole_number("steps", usual if steps is None else steps, 1, 10**7)
    spread = figures.std(axis=0, ddof=1)
    scores = np.nan_to_num((figures - figures.mean(axis=0)) / np.where(spread > 1e-12, spread, np.inf))
    block = np.unique(curves.animal_block[animals], return_inverse=True)[1]

    rng = np.random.default_rng(seed)
    best = anneal(scores, block, len(names), length, rng)
    group = rng.permutation(len(names))[best.group]

    added = {"group": names_of(names, group), "growth_rate": figures[:, 0], "level": figures[:, 1]}
    added["seed"] = [str(seed)] * len(group) if seed >= 2**63 else np.full(len(group), seed)
    labels = curves.animal_labels.take(from_numpy(animals))
    assignment = result_table(dict(zip(make_room(labels.column_names, added), labels.columns, strict=True)) | added)
    summaries, total = group_figures(figures, group).T, best.trace.sum(axis=1)
    animal_group = np.zeros(len(curves.animal_names), np.intp)
    animal_group[animals] = group
    grouped = replace(
        curves, arms=names, unit_arm=animal_group[curves.unit_animal], time=curves.time - curves.time.max()
    )
    return Randomization(
        assignment,
        result_table({"group": names, "animals": np.bincount(group)} | dict(zip(FIGURES, summaries, strict=True))),
        result_table({"step": best.steps} | dict(zip(FIGURES, best.trace.T, strict=True)) | {"total": total}),
        arm_curves(grouped, "group"),
        float(total[-1]),
        grouped,
        seed,
        _notes(everything, untreated),
    )


def _group_names(groups: int | Sequence[str]) -> list[str]:
    if isinstance(groups, str) or not isinstance(groups, Sequence):
        return [f"Group {number}" for number in range(1, whole_number("groups", groups, 2, MOST_GROUPS) + 1)]
    names = [label_text(name) for name in groups]
    whole_number("the number of groups", len(names), 2, MOST_GROUPS)
    if len({name.casefold() for name in names} - {""}) < len(names):
        raise ParameterError(f"the groups need distinct names, not {list_names(names)}")
    return names


def _animal_figures(everything: Curves, curves: Curves) -> tuple[Codes, Floats]:
    """The animals, and the mean over each one's units of the growth rate and the line's level at the last time."""
    lines = unit_lines(curves.unit, curves.time, curves.log_value, len(curves.unit_arm))
    # With one baseline reading each, only the levels are balanced.
    has_rates = 2 * np.count_nonzero(lines.count > 1) > np.count_nonzero(lines.count)
    units = np.flatnonzero(lines.count >= (2 if has_rates else 1))
    animals, animal = np.unique(curves.unit_animal[units], return_inverse=True)
    if len(lacking := np.setdiff1d(everything.unit_animal[everything.unit], animals)):
        names = list_names(curves.animal_names[code] for code in lacking)
        figure, need = ("growth rate", "positive readings at 2 times") if has_rates else ("level", "a positive reading")
        raise InputError(
            f"no {figure} can be found for {names}: that needs {need} before treatment. "
            "Leave out each such animal with `exclude`"
        )
    if has_rates:
        per_unit = lines.slope[units], lines.at(units, float(curves.time.max()))
    else:
        per_unit = np.full(len(units), np.nan), curves.log_value[curves.unit_ends()[1]]
    return animals, np.column_stack([np.bincount(animal, values) / np.bincount(animal) for values in per_unit])


def _notes(everything: Curves, untreated: np.ndarray) -> list[str]:
    notes = [note for note in everything.notes if "`start`" not in note] + everything.zero_notes(untreated)
    if np.ptp(everything.time[untreated]) == 0:
        notes.append("With one baseline reading, the groups are balanced on its mean and spread alone.")
    elif everything.time.min() >= 0:
        notes.append("No time is negative, so all readings count as before treatment; `start` leaves out later ones.")
    reasons = {
        "with no value": everything.left_out["missing"].sum(),
        "named in `exclude`": everything.left_out["excluded"].sum(),
        "after time 0": np.count_nonzero(~untreated),
    }
    notes += left_out_notes(reasons, "reading")
    readings = np.bincount(everything.unit_animal[everything.unit], minlength=len(everything.animal_names))
    if len(absent := np.flatnonzero(readings == 0)):
        notes.append(f"Not assigned: {list_names(everything.animal_names[code] for code in absent)}.")
    if flagged := dict.fromkeys(find_flags(everything.select(untreated), treated_after=np.inf)["exclude"]):
        notes.append(f"Flagged as a failed graft or a drop, and kept unless given to `exclude`: {list_names(flagged)}.")
    return notes
