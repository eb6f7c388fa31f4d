"""Finding the columns of a long or wide table, and its readings."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.columns import find_column, fold_name, list_names, require_column
from invasion_core.errors import InputError
from invasion_core.growth.times import Clock, label_kind, parse_times
from invasion_core.values import label_codes, numbers

Names = str | Sequence[str] | None

USUAL_NAMES = {
    "id": ("id", "unit", "gland", "organoid", "organoid_id", "tumor_id", "well"),
    "animal": ("animal", "animal_id", "mouse", "mouse_id"),
    "cage": ("cage", "cage_id"),
    "treatment": ("treatment", "arm", "group", "condition"),
    "time": ("time", "day", "days", "week", "date"),
    "value": ("y", "value", "volume", "flux", "total_flux"),
}
MOST_READINGS = 5_000_000


class Cells(NamedTuple):
    """A reading per entry, with the table's row that it came from."""

    row: NDArray[np.intp]
    clock: Clock
    value: NDArray[np.float64]
    value_name: str
    time_name: str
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


def grouping(table: pa.Table, columns: Sequence[str]) -> Grouping:
    """Group rows by several columns. The order does not depend on that of the rows."""
    codes, names = np.zeros(len(table), np.intp), [""]
    for position, column in enumerate(dict.fromkeys(columns)):
        own, labels = label_codes(table[column])
        texts = [
            f"{label:.0f}" if isinstance(label, float) and label % 1 == 0 else str(label) for label in labels.tolist()
        ]
        ordered = sorted({text.strip() for text in texts} - {""}, key=_natural)
        rank = {text: index for index, text in enumerate(ordered)}
        ranks = np.array([*(rank.get(text.strip(), -1) for text in texts), -1])[own]
        known = (codes >= 0) & (ranks >= 0)
        pairs, merged = np.unique(codes[known] * len(ordered) + ranks[known], return_inverse=True)
        names = [names[pair // len(ordered)] + "/" * (position > 0) + ordered[pair % len(ordered)] for pair in pairs]
        codes = np.full(len(table), -1)
        codes[known] = merged
    return Grouping(codes, names)


def _natural(text: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.casefold()), text


def find_cells(table: pa.Table, time: str | None, value: str | None, date_order: str | None, used: list[str]) -> Cells:
    """`used` are the columns that hold labels."""
    headings: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(table.column_names):
        if name not in used and (kind := label_kind(name)) is not None:
            headings[kind].append(index)
    wide = not time and any(len(indices) > 1 for indices in headings.values())
    if wide and not (
        role_columns(table, "time", None) and find_column(table.column_names, *listed(value) or USUAL_NAMES["value"])
    ):
        return _wide(table, headings, value, date_order, used)
    (time_name,) = role_columns(table, "time", time) or [require_column(table.column_names, "time", "--time")]
    (value_name,) = role_columns(table, "value", value) or [require_column(table.column_names, "y", "--value")]
    _check_size(len(table))
    codes, cells = label_codes(table[time_name])
    try:
        clock = parse_times(cells.to_pylist(), date_order)
    except InputError as error:
        raise InputError(f"column {time_name!r}: {error}") from error
    clock = clock._replace(times=np.append(clock.times, np.nan)[codes])
    return Cells(np.arange(len(table)), clock, numbers(table, value_name), value_name, time_name, [])


def _wide(
    table: pa.Table, headings: dict[str, list[int]], value: str | None, date_order: str | None, used: list[str]
) -> Cells:
    names = table.column_names
    kinds = [kind for kind in headings if value and fold_name(value) in kind] or list(headings)
    if len(kinds) > 1:
        raise InputError(
            f"the headings {list_names(names[headings[kind][0]] for kind in kinds)} are times of different kinds. "
            "Write them all alike, or give --value a word that only the wanted ones hold"
        )
    chosen = headings[kinds[0]]
    _check_size(len(table) * len(chosen))
    clock = parse_times([names[index] for index in chosen], date_order)
    values = np.concatenate([numbers(table.select([index]), names[index]) for index in chosen])
    others = [name for index, name in enumerate(names) if index not in chosen and name not in used]
    notes = [f"These columns were not read as times: {list_names(others)}."] if others else []
    period = next((word for word in ("hour", "day", "week", "month") if word in kinds[0]), "time")
    rows = np.tile(np.arange(len(table)), len(chosen))
    return Cells(rows, clock._replace(times=clock.times.repeat(len(table))), values, value or "y", period, notes)


def _check_size(readings: int) -> None:
    if readings > MOST_READINGS:
        raise InputError(f"{readings:,} readings are more than the limit of {MOST_READINGS:,}")
