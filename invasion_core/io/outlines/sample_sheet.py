"""Joining a sample sheet or plate map to outlines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, ParameterError, blaming
from invasion_core.io.location import PathLike, locate
from invasion_core.io.suffixes import IMAGE_SUFFIXES, SUFFIXES
from invasion_core.io.tables import read_table
from invasion_core.layouts.attributes import UNIT
from invasion_core.tables.columns import find_column, fold_name, list_names, require_column
from invasion_core.tables.groups import distinct_rows
from invasion_core.values.arrays import is_number
from invasion_core.values.labels import label_codes
from invasion_core.values.wells import PLATE_SHAPES, canonical_well
from invasion_core.values.wording import counted

_GRID_HEADER = [f"{number + 1:0{digits}}" for number in range(PLATE_SHAPES[-1][1]) for digits in (1, 2)]
_FILE_COLUMNS = ("source", "file", "filename")
_MICROSCOPE_SUFFIXES = ".czi .lsm .nd2 .lif .oib .oir .vsi .ims .dv .svs .ndpi .mrxs .scn .qptiff .bmp .ome".split()  # noqa: SIM905
# Only known extensions, since the `.day2` of `T1.day2` is none.
_EXTENSION = re.compile(f"({'|'.join(map(re.escape, (*SUFFIXES, *IMAGE_SUFFIXES, *_MICROSCOPE_SUFFIXES)))})+$")

Key = tuple[str | None, ...]


@dataclass
class Matches:
    """What did and did not match, in one part of a run or in all of it."""

    unmatched: Counter[str] = field(default_factory=Counter)
    used: set[int] = field(default_factory=set)
    keys: Sequence[str] = ()


class SampleSheet:
    """Joined on the columns in `on`, or else on all that the sheet shares with the outlines.

    Keys match whatever their letter case or leading zeros, `A1` matches `A01`, and a column named
    `source`, `file` or `filename` matches the name of the outline's file, with or without its extension.
    """

    def __init__(self, path: PathLike, on: Sequence[str], likely: Sequence[str]) -> None:
        self.name = str(locate(path))
        with blaming(self.name):
            table = read_table(path, expect=on or [*likely, "well", *_FILE_COLUMNS], text=[*on, *likely])
            grid = None if find_column(table.column_names, "well") else read_plate_grid(path)
            self.table = table if grid is None else grid
            self._on = [require_column(self.table.column_names, name, "on") for name in on]
        self._depths = {
            name: _telling_depth(self.table[name])
            for name in self.table.column_names
            if fold_name(name) in _FILE_COLUMNS
        }
        self._indexes: dict[tuple[str, ...], dict[Key, int]] = {}

    def join(self, attributes: pa.Table, matches: Matches) -> pa.Table:
        pairs = self._key_columns(attributes)
        matches.keys = list(pairs)
        index = self._index(tuple(pairs))
        groups, firsts = distinct_rows(attributes, list(pairs.values()))
        columns = []
        for name, own in pairs.items():
            codes, labels = label_codes(attributes[own])
            columns.append(np.array([*self._texts(name, labels), None], object)[codes[firsts]])
        rows = list(map(index.get, zip(*columns, strict=True)))
        for row, first, count in zip(rows, firsts.tolist(), np.bincount(groups).tolist(), strict=True):
            if row is None:
                shown = ", ".join(f"{own} {attributes[own][first].as_py()}" for own in pairs.values())
                matches.unmatched[shown if len(matches.unmatched) < 100 else "..."] += count
        matches.used.update(row for row in rows if row is not None)
        joined = self.table.drop_columns(list(pairs)).take(pa.array(rows, pa.int64()).take(groups))
        # A dose's unit must not pass for that of the lengths.
        taken = {UNIT, *map(fold_name, attributes.column_names)}
        for name, column in zip(joined.column_names, joined.columns, strict=True):
            attributes = attributes.append_column(f"metadata_{name}" if fold_name(name) in taken else name, column)
        return attributes

    def notes(self, matches: Matches, whole_run: bool) -> list[str]:
        notes = []
        if matches.unmatched:
            count = counted(matches.unmatched.total(), "outline")
            notes.append(f"{count} matched no row of {self.name}: {'; '.join(list(matches.unmatched)[:5])}")
        if matches.unmatched and not matches.used and len(matches.keys) > 1 and not self._on:
            notes.append(f"the join was on {list_names(matches.keys)}; choose fewer with --on")
        unused = [row for row in range(len(self.table)) if row not in matches.used]
        if unused and whole_run:
            firsts = self.table.column(0).take(unused).to_pylist()
            notes.append(f"{counted(len(unused), 'row')} of {self.name} matched no outline: {list_names(firsts)}")
        return notes

    def _texts(self, name: str, column: pa.Array | pa.ChunkedArray) -> list[str | None]:
        return [_key_text(name, value, self._depths.get(name)) for value in column.to_pylist()]

    def _own_column(self, name: str, attributes: pa.Table) -> str | None:
        names = attributes.column_names
        # Converted outlines have two files: the one that they came from, and the one that they are in.
        if name in self._depths and (first := find_column(names, "input_source")):
            known = set(self._texts(name, self.table[name]))
            if known.intersection(self._texts(name, label_codes(attributes[first])[1])) - {None}:
                return first
        own = find_column(names, name, *(["source"] if name in self._depths else []))
        if own is None or self._on:
            return own
        # A sheet's `label` of words has nothing to do with a mask's `label` of numbers.
        unlike = own == "label" and is_number(attributes[own].type)
        unlike = unlike and not any(text and text.isdigit() for text in self._texts(name, self.table[name]))
        return None if unlike or own == UNIT else own

    def _key_columns(self, attributes: pa.Table) -> dict[str, str]:
        """The sheet's key columns, each with the outlines' column that it matches."""
        names = attributes.column_names
        pairs = {
            name: own for name in self._on or self.table.column_names if (own := self._own_column(name, attributes))
        }
        if not pairs or len(pairs) < len(self._on):
            raise ParameterError(
                f"{self.name} cannot be joined: it has {list_names(self._on or self.table.column_names)}, and the "
                f"outlines have {list_names(names)}. Take columns from file names with --pattern"
            )
        return pairs

    def _index(self, names: tuple[str, ...]) -> dict[Key, int]:
        if names not in self._indexes:
            index: dict[Key, int] = {}
            columns = [self._texts(name, self.table[name]) for name in names]
            for row, key in enumerate(zip(*columns, strict=True)):
                if None not in key and (earlier := index.setdefault(key, row)) != row:
                    if self.table[earlier : earlier + 1] == self.table[row : row + 1]:
                        continue
                    raise SheetError(
                        f"{self.name}: data rows {earlier + 1} and {row + 1} differ, but have the same "
                        f"{list_names(names)}: {list_names(key)}"
                    )
            self._indexes[names] = index
        return self._indexes[names]


class SheetError(InputError):
    """A fault of the sheet, which is no reason to skip the file that it was being joined to."""

    affects_whole_run = True


def _telling_depth(files: pa.ChunkedArray) -> int:
    """How many names from the end of a path tell these files apart: 2 for `plate1/A01` and `plate2/A01`."""
    counts = [len({_key_text("", file, depth) for file in files.to_pylist()}) for depth in range(1, 9)]
    return counts.index(counts[-1]) + 1


def _key_text(column: str, value: Any, depth: int | None) -> str | None:
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip().casefold()
    if depth:
        text = _EXTENSION.sub("", "/".join(re.split(r"[/\\]", text)[-depth:]))
    if "well" in fold_name(column):
        return canonical_well(text) or text
    return text.lstrip("0") or "0" if text.isdigit() else text


def read_plate_grid(path: PathLike) -> pa.Table | None:
    """A plate drawn as a grid, with row letters down its side, as a `well` column and one of values."""
    try:
        # The header is the column numbers, and not a row that happens to hold a word such as `drug`.
        table = read_table(path, expect=_GRID_HEADER)
    except InputError:
        return None
    corner, *numbers = table.column_names
    if len(numbers) < 2 or not all(map(str.isdigit, numbers)):
        return None
    wells = [canonical_well(f"{letter}{number}") for number in numbers for letter in table[corner].to_pylist()]
    if None in wells:
        return None
    columns = [table[number] for number in numbers if table[number].null_count < len(table)]
    kind = columns[0].type if len({column.type for column in columns}) == 1 else pa.string()
    values = pa.concat_arrays([table[number].combine_chunks().cast(kind) for number in numbers])
    name = "treatment" if fold_name(corner) in ("column1", "row", "well", "<>") else corner
    return pa.table({"well": wells, name: values}).filter(values.is_valid())
