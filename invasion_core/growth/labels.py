"""Which columns hold a table's labels, and the groups of rows that they make."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from invasion_core.tables.columns import find_column, list_names, require_column
from invasion_core.values.arrays import from_numpy, from_strings, is_text, to_numpy
from invasion_core.values.labels import label_codes, refuse_near_twins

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
_MOST_DIGITS = 20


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
        return [require_column(table.column_names, name, f"{role}") for name in listed(given)]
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
    ids = ids or animals or [require_column(names, "id", "id")]
    own, origin = animals or ids, listed(find_column(names, *ORIGINS))
    if cage is None and not cages and origin and origin != own:
        # Units from one tumor are alike. A column that changes within an animal means something else.
        cages = origin if len(grouping(table, own + origin).names) == len(grouping(table, own).names) else []
    return Roles(ids, animals, arms, cages, notes)


def grouping(table: pa.Table, columns: Sequence[str], blank: Collection[str] = ()) -> Grouping:
    """Group rows by several columns, in an order that the rows' does not affect. `blank` labels count as missing."""
    (codes, names), *others = (_ranked(table, column, blank) for column in dict.fromkeys(columns))
    for ranks, labels in others:
        known = (codes >= 0) & (ranks >= 0)
        pairs, merged = np.unique(codes[known] * len(labels) + ranks[known], return_inverse=True)
        names = [f"{names[pair // len(labels)]}/{labels[pair % len(labels)]}" for pair in pairs.tolist()]
        codes = np.full(len(table), -1)
        codes[known] = merged
    return Grouping(codes, names)


def _ranked(table: pa.Table, column: str, blank: Collection[str]) -> Grouping:
    codes, labels = label_codes(table[column])
    if not (is_text(labels.type) or pa.types.is_integer(labels.type)):
        cells = labels.to_pylist()
        labels = from_strings(
            [f"{cell:.0f}" if isinstance(cell, float) and cell % 1 == 0 else str(cell) for cell in cells]
        )
    texts = pc.utf8_trim_whitespace(labels.cast(pa.string()))
    lower = pc.utf8_lower(texts)
    keys = pa.table({"padded": _padded(lower), "text": texts})
    order = to_numpy(pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]))
    order = order[~to_numpy(pc.is_in(lower, from_strings(["", *blank])))[order]]
    # Labels that trimming has made equal now stand side by side.
    texts, is_new = texts.take(from_numpy(order)), np.ones(len(order), np.bool_)
    is_new[1:] = to_numpy(pc.not_equal(texts[1:], texts[:-1]))
    refuse_near_twins(names := texts.filter(from_numpy(is_new)), column)
    rank = np.full(len(labels) + 1, -1)
    rank[order] = is_new.cumsum() - 1
    return Grouping(rank[codes], names.to_pylist())


def _padded(texts: pa.Array) -> pa.Array:
    """With zeros before the shorter numbers, so that `m2` sorts before `m10`. A regex would take 30 times as long."""
    # The added character keeps one label's digits from running into the next one's.
    _, bounds, content = pc.binary_join_element_wise(texts, *from_strings(["", "\0"])).buffers()
    offsets = np.frombuffer(bounds, np.int32, len(texts) + 1)
    letters = np.frombuffer(content, np.uint8, offsets[-1])
    starts, ends = (
        np.flatnonzero(np.diff((letters >= ord("0")) & (letters <= ord("9")), prepend=False)).reshape(-1, 2).T
    )
    digits = np.minimum(ends - starts, _MOST_DIGITS)
    places = starts.repeat(digits.max(initial=0) - digits)
    offsets, letters = offsets + places.searchsorted(offsets).astype(np.int32), np.insert(letters, places, ord("0"))
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(letters))
