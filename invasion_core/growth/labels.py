"""Which columns hold a table's labels, and the groups of rows that they make."""

import re
from collections.abc import Collection, Sequence
from itertools import repeat
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.arrays import from_strings
from invasion_core.columns import find_column, list_names, require_column
from invasion_core.values import label_codes, refuse_near_twins

Names = str | Sequence[str] | None

USUAL_NAMES = {
    "id": ("id", "gland", "organoid", "organoid_id", "tumor_id", "well"),
    "animal": ("animal", "animal_id", "mouse", "mouse_id"),
    "cage": ("cage", "cage_id"),
    "treatment": ("treatment", "arm", "group", "condition"),
    "time": ("time", "day", "days", "week", "date"),
    "value": ("y", "value", "volume", "flux", "total_flux"),
}
ORIGINS = ("tumor", "tumour", "tumor_id", "patient")
SUMMARY_ROWS = ("mean", "average", "avg", "median", "sd", "stdev", "sem", "total")


class Roles(NamedTuple):
    id: list[str]
    animal: list[str]
    arm: list[str]
    cage: list[str]
    notes: list[str]


class Grouping(NamedTuple):
    """A code per row, -1 where a label is missing, and the labels in natural order."""

    codes: NDArray[np.intp]
    names: list[str]


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def role_columns(table: pa.Table, role: str, given: Names) -> list[str]:
    """The columns that were named, or else the first with a usual name, if any."""
    if listed(given):
        return [require_column(table.column_names, name, f"--{role}") for name in listed(given)]
    return listed(find_column(table.column_names, *USUAL_NAMES[role]))


def find_roles(
    table: pa.Table, id: Names, animal: Names, treatment: str | Literal[False] | None, cage: str | Literal[False] | None
) -> Roles:
    names, notes = table.column_names, []
    animals, ids = role_columns(table, "animal", animal), role_columns(table, "id", id)
    arms = [] if treatment is False else role_columns(table, "treatment", treatment)
    cages = [] if cage is False else role_columns(table, "cage", cage)
    organoid, well = (listed(find_column(names, *usual)) for usual in [("organoid", "organoid_id"), ("well",)])
    if not id and organoid and "spectral_power" in names:
        # Among scores an `id` names one outline, and does not last from day to day.
        ids = organoid
    if not (id or animals) and ids and ids in (organoid, well):
        # Organoids and wells are numbered afresh in each tumor and plate, and often in each arm.
        outer = listed(find_column(names, *ORIGINS)) + listed(find_column(names, "plate")) + (well or organoid)
        outer = [name for name in outer if table[name].null_count < len(table)] or ids
        if len(grouping(table, [*arms, *outer]).names) > 1.5 * len(grouping(table, outer).names):
            outer = list(dict.fromkeys([*arms, *outer]))
        ids = list(dict.fromkeys(outer + ids))
        notes.append(f"Units are told apart by {list_names(ids)}; --id sets other columns.")
    if not animals and set(well) & set(ids) and (inner := find_column(ids, "organoid", "organoid_id", "label", "name")):
        animals, ids = [name for name in ids if name != inner], [inner]
        notes.append("The units of one well are not independent, so wells count as animals.")
    ids = ids or animals or [require_column(names, "id", "--id")]
    own, origin = animals or ids, listed(find_column(names, *ORIGINS))
    if cage is None and not cages and origin and origin != own:
        # Units from one tumor are alike. A column that changes within an animal means something else.
        cages = origin if len(grouping(table, own + origin).names) == len(grouping(table, own).names) else []
    return Roles(ids, animals, arms, cages, notes)


def grouping(table: pa.Table, columns: Sequence[str], blank: Collection[str] = ()) -> Grouping:
    """Group rows by several columns, in an order that the rows' does not affect. `blank` labels count as missing."""
    codes, names = np.zeros(len(table), np.intp), [""]
    for position, column in enumerate(dict.fromkeys(columns)):
        ranks, labels = _ranked(table, column, blank)
        if not position:
            codes, names = ranks, labels
            continue
        known = (codes >= 0) & (ranks >= 0)
        pairs, merged = np.unique(codes[known] * len(labels) + ranks[known], return_inverse=True)
        names = [f"{names[pair // len(labels)]}/{labels[pair % len(labels)]}" for pair in pairs.tolist()]
        codes = np.full(len(table), -1)
        codes[known] = merged
    return Grouping(codes, names)


def _ranked(table: pa.Table, column: str, blank: Collection[str]) -> Grouping:
    codes, labels = label_codes(table[column])
    texts = [
        f"{label:.0f}" if isinstance(label, float) and label % 1 == 0 else str(label).strip()
        for label in labels.tolist()
    ]
    ordered = _natural_order([text for text in dict.fromkeys(texts) if text and text.lower() not in blank])
    refuse_near_twins(from_strings(ordered), column)
    rank = dict(zip(ordered, range(len(ordered)), strict=True))
    return Grouping(np.array([*map(rank.get, texts, repeat(-1)), -1]).take(codes), ordered)


def _natural_order(texts: list[str]) -> list[str]:
    """`m2` before `m10`. All are padded in one pass, joined by a lone surrogate, which no label can hold."""
    parts = re.split(r"(\d+)", "\ud800".join(texts).casefold())
    parts[1::2] = map(str.zfill, parts[1::2], repeat(20))
    return [text for _, text in sorted(zip("".join(parts).split("\ud800"), texts, strict=False))]
