"""A study's design: which columns group its rows, how each stands to the treatment, and which holds the replicates.

Only labels are read, so a table with a row per combination of labels has the same design as the table of all rows.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.tables.groups import Rows, distinct_rows, group_rows, sorted_groups
from invasion_core.tables.roles import (
    USUAL_NAMES,
    Names,
    columns_named,
    columns_with_roles,
    find_heading,
    listed,
    named_columns,
    numbered_headings,
    usual_names,
    with_parts,
)
from invasion_core.values.wording import counted

Relation = Literal["nested", "crossed", "confounded", "single"]

EACH_ROW = "row"
"""As `unit`, this says that every row is a replicate."""


class Tier(IntEnum):
    SUBJECT = 0
    """What a finding should hold for: a donor or a mouse."""
    RUN = 1
    """What was housed or handled together: a cage, an experiment or a plate."""
    PART = 2
    """What has one treatment, and a name that only counts within those above: a well or an image."""
    OBJECT = 3


class _Kind(NamedTuple):
    noun: str
    tier: Tier
    headings: Sequence[str]


def _kinds(tier: Tier, *nouns: str) -> list[_Kind]:
    """Each noun goes by its role's usual headings, and by itself with an ending."""
    return [_Kind(noun, tier, [*numbered_headings(noun), *_OTHER_HEADINGS.get(noun, ())]) for noun in nouns]


_OTHER_HEADINGS = {role: USUAL_NAMES[role] for role in ("plate", "gel", "well", "image")} | {
    "animal": USUAL_NAMES["animal"],
    "experiment": ("exp", "exp_id", "experiment_date"),
    "replicate": (*USUAL_NAMES["replicate"], "biological_replicate", "bio_replicate", "bio_rep"),
}
_SERIES = _Kind("field", Tier.PART, ["image_series"])
# Where the labels leave it open which of two columns holds the other, the earlier one does.
_KINDS = (
    *_kinds(Tier.SUBJECT, "patient", "donor", "person", "subject", "case"),
    _Kind("model", Tier.SUBJECT, USUAL_NAMES["model"]),
    *_kinds(Tier.SUBJECT, "mouse", "animal", "tumor", "tumour", "biopsy", "specimen"),
    *_kinds(Tier.RUN, "litter", "cage", "experiment", "batch", "plate", "replicate", "gel", "sample"),
    _Kind("line", Tier.RUN, [*USUAL_NAMES["line"], "organoid_line"]),
    *_kinds(Tier.PART, "well", "image"),
    _SERIES,
    _Kind("source file", Tier.PART, ["source"]),
    _Kind("field", Tier.PART, ["field", "fov", "fov_id"]),
    _Kind("organoid", Tier.OBJECT, usual_names("organoid")),
    _Kind("object", Tier.OBJECT, ["track", "track_id", "object_id", "label", "label_id", "id"]),
)
_PLURALS = {
    "mouse": "mice",
    "batch": "batches",
    "person": "people",
    "biopsy": "biopsies",
}
_ANIMALS = ("mouse", "animal", "cage")
# Ear marks start again in each cage, and plates' numbers in each experiment.
_NUMBERED_WITHIN = {"mouse": ("litter", "cage"), "animal": ("litter", "cage"), "plate": ("experiment",)}
# An animal has only one of each.
_TRAITS = ("genotype", "strain", "model", "sex")
_REPEATS = (*USUAL_NAMES["time"], "slice", "plane", "z")


@dataclass(frozen=True)
class Level:
    """One column that groups rows."""

    column: str
    noun: str
    tier: Tier
    relation: Relation
    """`nested`: a unit has one arm. `crossed`: some have several. `confounded`: one unit an arm. `single`: one unit."""
    codes: Rows
    """Each row's unit, from 0, or -1 without a label. Units that only share a name have different codes."""

    @property
    def n_units(self) -> int:
        return int(self.codes.max(initial=-1)) + 1

    def counted(self, count: int) -> str:
        """`1 mouse`, or `4 mice`."""
        return counted(count, self.noun, _PLURALS.get(self.noun))

    def stands_for_objects(self, n_units: int, n_objects: int) -> bool:
        """An image that holds one object goes by the object's name."""
        return n_units == n_objects and self.noun in ("field", "source file", "organoid")


@dataclass(frozen=True)
class StudyDesign:
    arms: Rows
    """Each row's arm, or -1."""
    arm_names: list[str]
    """In natural order."""
    levels: tuple[Level, ...]
    """Every column that groups rows."""
    unit: Level | None
    """The replicates, or None if no column has any. If they are `confounded`, nothing can be tested."""
    inner: Level | None
    """The wells or images within a unit's arm."""
    blocks: tuple[Level, ...]
    """Batches or litters that hold whole units of several arms."""
    repeated: Level | None
    """The objects, if they stand in several rows each."""
    notes: tuple[str, ...]

    def replicates(self) -> Level:
        """`unit`, or else an error that says how to name it."""
        if self.unit is None:
            raise InputError(
                "no column tells the replicates apart, such as mouse, donor, experiment or well. Name it with `unit`. "
                f"If every row was treated and grown by itself, say so with `unit='{EACH_ROW}'`"
            )
        return self.unit

    def describe(
        self, counts: NDArray[np.integer] | None = None, arms: Sequence[int] | None = None, noun: str = "organoid"
    ) -> str:
        """`4 + 4 mice, 1,577 organoids`, of all arms or of `arms`. A row stands for `counts` observations, or one."""
        arms = range(len(self.arm_names)) if arms is None else arms
        counts = np.ones(len(self.arms), np.intp) if counts is None else counts
        used = np.isin(self.arms, arms) & (counts > 0)
        if self.unit is None:
            return counted(int(counts[used].sum()), noun)
        used &= self.unit.codes >= 0
        n_obs = len(np.unique(self.repeated.codes[used])) if self.repeated else int(counts[used].sum())
        per_arm = [len(np.unique(self.unit.codes[used & (self.arms == arm)])) for arm in arms]
        n_units = len(np.unique(self.unit.codes[used]))
        units = counted(n_units, noun) if self.unit.stands_for_objects(n_units, n_obs) else self.unit.counted(n_units)
        sizes = " + ".join(f"{size:,}" for size in per_arm)
        if sum(per_arm) == n_units:
            parts = [f"{sizes} {units.partition(' ')[2]}"]
        elif min(per_arm) == n_units:
            parts = [f"{units} in {'both' if len(arms) == 2 else f'all {len(arms)}'} arms"]
        else:
            parts = [f"{units} ({sizes} by arm)"]
        if self.inner:
            n_inner = len(np.unique(self.inner.codes[used]))
            if not self.inner.stands_for_objects(n_inner, n_obs):
                parts.append(self.inner.counted(n_inner))
        if n_obs > n_units and self.unit.tier != Tier.OBJECT:
            parts.append(counted(n_obs, noun))
        return ", ".join(parts)


def design_columns(names: Sequence[str], unit: Names = None, ignore: Sequence[str] = ()) -> list[str]:
    """The columns that `find_design` looks at, beside the treatment. Sums over their combinations lose nothing.

    Objects' ids are among them only if they are named, or if a column of times or slices says that objects recur.
    """
    named = [] if is_each_row(names, unit) else named_columns(names, unit, "unit")
    others = _lasting([name for name in names if name not in ignore])
    recur = bool(time_columns(others))
    kinds = [kind for kind in _KINDS if recur or kind.tier != Tier.OBJECT]
    found = [name for kind in kinds for name in columns_named(others, kind.headings)]
    return list(dict.fromkeys([*named, *found]))


def object_noun(names: Sequence[str]) -> str:
    """What a table with these columns has in its rows."""
    return "spheroid" if columns_named(names, ["spheroid", "spheroid_id", "spheroid_area"]) else "organoid"


def subject_columns(names: Sequence[str]) -> list[str]:
    """The columns of donors, mice or tumors, outermost first."""
    return [name for kind in _KINDS if kind.tier == Tier.SUBJECT for name in columns_named(names, kind.headings)]


def run_columns(names: Sequence[str]) -> list[str]:
    """The columns of experiments, batches or replicates, each of which may have its own plate 1."""
    kinds = [kind for kind in _KINDS if kind.noun in ("experiment", "batch", "replicate")]
    return [name for kind in kinds for name in columns_named(names, kind.headings)]


def _lasting(names: list[str]) -> list[str]:
    """Once images are linked over time, a file and a label are one moment of a field and of an object."""
    passing = ["source", "image_id", "label"] if "image_series" in names else []
    return [name for name in names if name not in passing]


def time_columns(names: Sequence[str]) -> list[str]:
    """The columns of times or slices, along which one object may have several rows."""
    return columns_named(names, _REPEATS)


def grouping_only(table: pa.Table, columns: Sequence[str], keep: Names) -> list[str]:
    """`columns`, less the names of files and objects that each have one row of `table`, and so group nothing."""
    kept = columns_named(columns, with_parts(keep))
    kinds = [kind for kind in _KINDS if kind.tier >= Tier.PART and kind.noun != "well" and kind is not _SERIES]
    ids = [name for kind in kinds for name in columns_named(columns, kind.headings) if name not in kept]
    grouping = [name for name in columns if name not in ids]
    for name in ids:
        if len(distinct_rows(table, [*grouping, name])[1]) < len(table):
            grouping.append(name)
    return grouping


def find_design(
    table: pa.Table,
    treatment: str,
    *,
    unit: Names = None,
    ignore: Sequence[str] = (),
    counts: NDArray[np.integer] | None = None,
) -> StudyDesign:
    """Find the replicates on which a difference between the arms in the column `treatment` can be tested.

    Parameters
    ----------
    unit : the columns that group rows, outermost first, in place of those found by name. With the treatment among
        them, ids start again in each arm. `"row"` makes each row a replicate
    ignore : columns that play another part
    counts : how many rows each row stands for, in a table of sums
    """
    names = table.column_names
    grouped = group_rows(table, [treatment], natural=True)
    arms = grouped.codes
    each_row = is_each_row(names, unit)
    named = [] if each_row else named_columns(names, unit, "unit")
    others = _lasting([name for name in names if name not in (treatment, *ignore)])
    found = [name for kind in _KINDS for name in columns_named(others, kind.headings)]
    columns = [name for name in dict.fromkeys([*named, *found]) if name != treatment]
    levels = _read_levels(table, columns, treatment, arms, restarting=named if treatment in named else [])

    guess = _choose([level for level in levels if level.tier != Tier.OBJECT], arms)
    if each_row:
        chosen: Level | None = _level(EACH_ROW, "row", Tier.OBJECT, np.arange(len(table)), arms)
    elif set(named) - {treatment}:
        own = [level for level in levels if level.column in named]
        chosen = _choose(own, arms) or guess
    else:
        chosen = guess
        if chosen and _may_restart(table, chosen, arms):
            if columns_named([treatment], _TRAITS):
                return find_design(table, treatment, unit=[treatment, chosen.column], ignore=ignore, counts=counts)
            raise InputError(
                f"column {chosen.column!r} counts from 1 in each arm. If one number is the same {chosen.noun} in every "
                f"arm, say so with `unit={chosen.column!r}`; if not, with `unit='{treatment},{chosen.column}'`"
            )
    if chosen is None:
        return StudyDesign(arms, grouped.names(), tuple(levels), None, None, (), None, ())

    cells = _combined(chosen.codes, arms)
    below = [
        replace(level, codes=_combined(cells, level.codes + 1))
        for level in levels
        if level is not chosen and (level.tier >= chosen.tier or _holds(cells, level.codes))
    ]
    # A spheroid that is alone in its well recurs all the same.
    tracked = [level for level in below if level.column == "track"]
    below = [level for level in below if level.n_units > cells.max() + 1]
    inner = next((level for level in below if level.tier != Tier.OBJECT), None)
    objects = (level for level in below + tracked if level.tier == Tier.OBJECT)
    n_rows = np.count_nonzero(cells >= 0) if counts is None else counts[cells >= 0].sum()
    repeated = next((level for level in objects if level.n_units < n_rows), None)
    blocks = tuple(
        level
        for level in levels
        if chosen.relation == "nested"
        and level.relation == "crossed"
        and level.tier < Tier.PART
        and _holds(level.codes, chosen.codes)
    )
    notes = _notes(levels, chosen, guess, arms)
    if _may_restart(table, chosen, arms):
        notes += (
            f"One number in {chosen.column!r} is taken as the same {chosen.noun} in every arm. "
            f"If it is not, add `unit={treatment!r}`.",
        )
    return StudyDesign(arms, grouped.names(), tuple(levels), chosen, inner, blocks, repeated, notes)


def is_each_row(names: Sequence[str], unit: Names) -> bool:
    return listed(unit) == [EACH_ROW] and not find_heading(names, EACH_ROW)


def _read_levels(
    table: pa.Table, columns: Sequence[str], treatment: str, arms: Rows, restarting: Sequence[str]
) -> list[Level]:
    kinds = {name: next((kind for kind in _KINDS if columns_named([name], kind.headings)), None) for name in columns}
    # A column that only the user knows keeps its place after the one named before it.
    ranks, rank = {}, -1
    for name, kind in kinds.items():
        ranks[name] = rank = _KINDS.index(kind) if kind else rank
    # Before and after are the only arms that one well can have.
    over_time = bool(columns_with_roles([treatment], "time"))
    above = np.zeros(len(table), np.intp) if over_time else arms
    levels = []
    for name in sorted(columns, key=ranks.__getitem__):
        kind = kinds[name] or _Kind(f"{name} unit", _KINDS[max(ranks[name], 0)].tier, [])
        own = group_rows(table, [name], wells=columns_with_roles([name], "well")).codes
        if not (own[arms >= 0] >= 0).any():
            continue
        above = _combined(above, own + 1)
        codes = _combined(own, arms) if name in restarting else own
        for outer, its_kind in kinds.items():
            if its_kind and its_kind.noun in _NUMBERED_WITHIN.get(kind.noun, ()):
                places = group_rows(table, [outer]).codes
                codes = codes if _holds(places, codes) else _combined(codes, places + 1)
        if kind.tier >= Tier.PART:
            codes = np.where(own >= 0, above, -1)
        levels.append(_level(name, kind.noun, kind.tier, codes, arms))
    return levels


def _level(column: str, noun: str, tier: Tier, codes: Rows, arms: Rows) -> Level:
    codes = _combined(np.where(arms >= 0, codes, -1))
    n_units = codes.max(initial=-1) + 1
    relation: Relation = "nested"
    if n_units == 1:
        relation = "single"
    elif not _holds(arms, codes):
        relation = "crossed"
    elif _holds(codes, arms):
        relation = "confounded"
    return Level(column, noun, tier, relation, codes)


def _combined(*codes: Rows) -> Rows:
    """A code per row for its combination of codes, or -1 where any is."""
    known = np.min(codes, axis=0) >= 0
    combined = np.full(len(known), -1, np.intp)
    combined[known] = sorted_groups(*(own[known] for own in codes))[0]
    return combined


def _holds(outer: Rows, inner: Rows) -> bool:
    """Whether each inner group lies within one outer group."""
    known = (outer >= 0) & (inner >= 0)
    holder = np.zeros(inner.max(initial=0) + 1, np.intp)
    holder[inner[known]] = outer[known]
    return bool((holder[inner[known]] == outer[known]).all())


def _choose(levels: Sequence[Level], arms: Rows) -> Level | None:
    """The outermost level whose units could each have responded in their own way."""
    several = [level for level in levels if level.relation != "single"]
    # A line for each arm, such as a knock-out and its parent, is the treatment under another name.
    several = [level for level in several if (level.noun, level.relation) != ("line", "confounded")] or several
    if not several:
        return None
    chosen = several[0]
    for level in several[1:]:
        # `sample` and `line` mean too many things to overrule a column that is more exact.
        if level.tier >= Tier.PART or level.noun in ("sample", "line"):
            continue
        cells = _combined(chosen.codes, arms)
        if level.noun in ("replicate", "gel") and level.relation != "crossed" and not _holds(level.codes, cells):
            # Several in one donor's arm only number its parts.
            continue
        if level.relation == "crossed":
            wider = level.tier == chosen.tier and level.n_units < chosen.n_units and _holds(level.codes, chosen.codes)
        else:
            # Mice that were treated by the cage are no more replicates than their cages.
            wider = level.n_units <= cells.max()
        if wider:
            chosen = level
    return chosen


def _may_restart(table: pa.Table, level: Level, arms: Rows) -> bool:
    """Mouse 1 of each arm is as often another animal as it is one whose organoids were shared out."""
    if level.relation != "crossed" or level.noun not in _ANIMALS:
        return False
    grouped = group_rows(table, [level.column])
    endings = [re.search(r"\d{1,9}$", name) for name in grouped.names()]
    numbers = np.array([int(ending[0]) if ending else -1 for ending in endings])
    labelled = grouped.codes >= 0
    lowest = [numbers[grouped.codes[labelled & (arms == arm)]].min(initial=2) for arm in range(arms.max() + 1)]
    return set(lowest) <= {0, 1}


def _notes(levels: Sequence[Level], chosen: Level, guess: Level | None, arms: Rows) -> tuple[str, ...]:
    notes = []
    single = next((level for level in levels if level.relation == "single" and level.tier <= chosen.tier), None)
    if single and chosen.tier != Tier.SUBJECT:
        notes.append(f"All rows are from one {single.noun}, so the finding holds for this {single.noun} only.")
    if chosen.relation == "confounded":
        notes.append(
            f"Each arm is one {chosen.noun} (column {chosen.column!r}), so the treatment cannot be told from the "
            f"{chosen.noun}, and there is no p-value. If it does not group rows, name the replicates with `unit`."
        )
    cells = _combined(chosen.codes, arms)
    if guess and guess.n_units < chosen.n_units and _holds(guess.codes, cells):
        notes.append(
            f"As `unit` asks, the replicates are not the {guess.counted(guess.n_units)} of column {guess.column!r}. "
            "The finding holds for these only, and may reflect how they differ."
        )
    return tuple(notes)
