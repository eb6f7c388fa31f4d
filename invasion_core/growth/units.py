"""Which unit, animal, arm, cage and block each of a table's rows belongs to."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.growth.curves import is_cage
from invasion_core.growth.options import StudyOptions
from invasion_core.imaging.series import clock_columns
from invasion_core.imaging.tracks import TRACK_NAMES
from invasion_core.tables.columns import list_names, require_column
from invasion_core.tables.design import find_design, run_columns
from invasion_core.tables.groups import group_rows
from invasion_core.tables.results import take
from invasion_core.tables.roles import (
    AVERAGE_WORDS,
    SPREAD_WORDS,
    Names,
    columns_with_roles,
    find_heading,
    find_role,
    listed,
    named_columns,
    usual_names,
)
from invasion_core.values.arrays import Codes
from invasion_core.values.labels import label_codes, label_text, plain_column

_CLUSTERS = ("origin", "model", "litter", "experiment", "batch", "plate", "replicate", "gel")
LABEL_NAMES = [
    "id",
    *TRACK_NAMES,
    *usual_names("organoid", "well", "animal", "cage", "treatment", "sample", *_CLUSTERS),
]
"""The headings that can play one of these roles unasked."""


class LabelColumns(NamedTuple):
    id: list[str]
    animal: list[str]
    arm: list[str]
    cage: list[str]
    block: list[str]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for role in self for name in role))


class Units(NamedTuple):
    """Everything is numbered in natural order, so that the order of rows has no effect. -1 is a missing label."""

    of_row: Codes
    names: list[str]
    animal: Codes
    animal_names: list[str]
    animal_labels: pa.Table
    arms: list[str]
    animal_arm: Codes
    animal_cage: Codes
    animal_block: Codes


def find_label_columns(table: pa.Table, options: StudyOptions, notes: list[str]) -> LabelColumns:
    """The columns that were named, or else those with usual headings."""
    measures = [find_heading(table.column_names, name) for name in (options.time, options.value) if name]
    filled = zip(table.column_names, table.columns, strict=True)
    spare = [name for name, column in filled if name not in measures and column.null_count < len(table)]

    def columns(role: str, given: Names | Literal[False] = None) -> list[str]:
        if given is False:
            return []
        return named_columns(table.column_names, given or None, role) or listed(find_role(spare, role))

    animals = columns("animal", options.animal)
    arms, cages = columns("treatment", options.treatment), columns("cage", options.cage)
    origin, well = columns("origin"), columns("well")
    ids = named_columns(table.column_names, options.id, "id")
    if not ids:
        # A gland keeps its name throughout a study, unlike an organoid.
        organoid = columns("organoid")
        lasting = listed(find_heading(spare, "id", "gland"))
        ids = lasting or organoid or listed(find_heading(spare, "tumor_id")) or well
        if organoid and "spectral_power" in spare:
            # Among scores an `id` names one outline, and does not last from day to day.
            ids = organoid
        if ids and ids != lasting and ids in (organoid, well) and not animals:
            ids = _with_outer_columns(
                table, ids, origin + columns("experiment") + columns("plate") + (well or organoid), arms
            )
            notes.append(f"Units are told apart by {list_names(ids)}; `id` sets other columns.")
    if not animals and set(well) & set(ids) and (inner := find_heading(ids, *usual_names("organoid"), "label", "name")):
        animals, ids = [name for name in ids if name != inner], [inner]
        notes.append("The units of one well are not independent, so wells count as animals.")
    if (
        not ids
        and not animals
        and (others := origin + columns("experiment") + columns("replicate") + columns("sample"))
    ):
        ids = _with_outer_columns(table, others, others, arms)
        notes.append(f"Units are told apart by {list_names(ids)}; `id` sets other columns.")
    if not options.id and (track := find_heading(spare, *TRACK_NAMES)):
        places = list(dict.fromkeys(animals + ids))
        readings = places + clock_columns(table.column_names, options.time)
        if not places or _count(table, readings) < _count(table, [*readings, track]):
            if ids and not animals:
                animals, ids = ids, []
                notes.append(f"The tracks of one {animals[-1]!r} are not independent, so those count as animals.")
            ids = [*ids, track]
            notes.append(f"Objects are told apart by {track!r}; `id` sets other columns.")
    ids = ids or animals or [require_column(table.column_names, "id", "id")]
    if options.cage is None and arms:
        clusters = {*columns_with_roles(spare, *_CLUSTERS), *run_columns(spare)}
        cages = _cluster(table, animals or ids, arms[0], cages, [name for name in spare if name in clusters])
    if not arms and options.treatment is None:
        notes.append("No column of arms was found, so all units are taken as one; `treatment` names it.")
    return LabelColumns(ids, animals, arms, cages, named_columns(table.column_names, options.block, "block"))


def _cluster(table: pa.Table, own: list[str], arm: str, cages: list[str], others: list[str]) -> list[str]:
    """The column that holds the study's replicates, if they are larger than the animals that `own` tells apart."""
    if not others:
        return cages
    n_animals = _count(table, own)
    # A column that changes within an animal means something else.
    others = [
        name for name in others if name != arm and _count(table, [name]) < n_animals == _count(table, [*own, name])
    ]
    if not others:
        return cages
    replicates = find_design(table.select([arm, *cages, *others]), arm, unit=cages + others).unit
    return [replicates.column] if replicates else (cages + others)[:1]


def _with_outer_columns(table: pa.Table, ids: list[str], outer: list[str], arms: list[str]) -> list[str]:
    """Organoids and wells are numbered afresh in each tumor and plate, and often in each arm."""
    outer = [name for name in outer if table[name].null_count < len(table)] or ids
    if _count(table, arms + outer) > 1.5 * _count(table, outer):
        outer = arms + outer
    return list(dict.fromkeys(outer + ids))


def _count(table: pa.Table, columns: list[str]) -> int:
    return len(group_rows(table, columns).firsts)


def find_units(table: pa.Table, columns: LabelColumns) -> Units:
    unit_columns = [*columns.animal, *columns.id]
    labels = take(table.select(columns.names), np.where(_summary_rows(table, unit_columns), -1, np.arange(len(table))))
    units = group_rows(labels, unit_columns, natural=True)
    if not len(units.firsts):
        raise InputError(f"no row has a label in {list_names(dict.fromkeys(unit_columns))}")
    animals, unit_names = units, units.names()
    if columns.animal:
        animals = group_rows(labels, columns.animal, natural=True)
        # Ids that do not start again in each animal name their units alone.
        ids = group_rows(units.labels, columns.id).names()
        if len(ids) == len(unit_names):
            unit_names = ids
    animal_names = animals.names()
    argument, own = ("animal", columns.animal) if columns.animal else ("id", columns.id)
    label_rows = dict.fromkeys(own, animals.firsts)

    def per_animal(names: list[str], plural: str, other_remedy: str = "") -> tuple[Codes, list[str], Codes]:
        """Each animal's group, the groups' names, and their first rows. A label on one row is enough."""
        if not names:
            return np.zeros(len(animal_names), np.intp), ["all"], np.zeros(1, np.intp)
        groups = group_rows(labels, names, natural=True)
        known = (animals.codes >= 0) & (groups.codes >= 0)
        animal, group = animals.codes[known], groups.codes[known]
        codes = np.full(len(animal_names), -1)
        codes[animal] = group
        if len(split := np.unique(animal[codes[animal] != group])):
            found = list_names(np.array(groups.names(), object)[np.unique(group[animal == split[0]])])
            more = f", as are {list_names(animal_names[code] for code in split[1:])}" if len(split) > 1 else ""
            raise InputError(
                f"{animal_names[split[0]]!r} is in two or more {plural} ({found}){more}. Correct the label or, if the "
                f"numbering starts again in each, add `{argument}='{','.join([*names, *own])}'`{other_remedy}"
            )
        return codes, groups.names(), groups.firsts

    arm, arms, _ = per_animal(columns.arm, "arms", ". If it is a tumor that several arms share, name it with `cage`")
    cage, _, _ = per_animal(columns.cage, "cages", ". If it was moved, add `cage=False`")
    block, _, block_rows = per_animal(columns.block, "blocks")
    for name in columns.block:
        label_rows.setdefault(name, np.append(block_rows, -1)[block])
    return Units(
        of_row=units.codes,
        names=unit_names,
        animal=animals.codes[units.firsts],
        animal_names=animal_names,
        animal_labels=pa.table({name: take(plain_column(table[name]), rows) for name, rows in label_rows.items()}),
        arms=arms,
        animal_arm=arm,
        animal_cage=cage,
        animal_block=block,
    )


def _summary_rows(table: pa.Table, names: Sequence[str]) -> NDArray[np.bool_]:
    """A sheet's own statistics. With no average beside it, `SD` is somebody's name."""
    found = np.zeros(len(table), np.bool_)
    for name in names:
        codes, values = label_codes(table[name])
        words = [label_text(value).casefold() for value in values.to_pylist()]
        if any(word in AVERAGE_WORDS for word in words):
            found |= np.isin(codes, [code for code, word in enumerate(words) if word in AVERAGE_WORDS + SPREAD_WORDS])
    return found


def modelled_cages(
    units: Units, present: Codes, columns: LabelColumns, asked: bool, notes: list[str]
) -> tuple[Codes, bool]:
    """Each animal's cage, or zeros where cages stay out of the model, and whether each arm is one cage or donor.

    `present` are the animals with readings.
    Unasked, cages enter where leaving them out would overstate the evidence.
    """
    column, uncaged = columns.cage[0], units.animal_cage < 0
    if 0 < len(alone := present[uncaged[present]]) < len(present):
        names = list_names(units.animal_names[animal] for animal in alone)
        notes.append(f"With no cage named, these count as living alone: {names}.")
    cages = np.where(uncaged, units.animal_cage.max() + 1 + np.arange(len(uncaged)), units.animal_cage)
    cage, arm = cages[present], units.animal_arm[present]
    n_cages, n_cages_by_arm = len(set(cage)), len(set(zip(arm, cage, strict=True)))
    if n_cages_by_arm == len(set(arm)):
        if n_cages == n_cages_by_arm > 1 and column not in columns.arm:
            notes.append(
                f"The effect of each arm's one {column!r} cannot be told from the treatment's. "
                "If you know that it has none, add `cage=False` for p-values."
            )
            return np.zeros_like(cages), True
        if n_cages > 1:
            notes.append(f"Each arm has a single {column!r}, whose effect cannot be told from the treatment's.")
        elif not is_cage(column) and not uncaged.all():
            notes.append(f"There is one {column!r}, so the findings hold for it alone.")
    elif asked or n_cages_by_arm < len(present) or (n_cages < len(present) and not is_cage(column)):
        return cages, False
    elif n_cages < len(present):
        notes.append(f"No {column!r} holds two animals of one arm, so it is not modelled; `cage` adds it.")
    return np.zeros_like(cages), False
