"""Joining a sample sheet or plate map to outlines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.columns import find_column, fold_name, list_names, require_column
from invasion_core.errors import InputError, ParameterError, blaming
from invasion_core.io.location import PathLike, locate
from invasion_core.io.tables import read_table
from invasion_core.values import label_codes
from invasion_core.wells import canonical_well
from invasion_core.wording import counted

_FILE_COLUMNS = ("source", "file", "filename")
_EXTENSION = re.compile(r"(\.ome)?\.[a-z][a-z0-9]{1,9}(\.gz)?$")

Key = tuple[str | None, ...]


@dataclass
class Matches:
    """What did and did not match, in one part of a run or in all of it."""

    unmatched: Counter[str] = field(default_factory=Counter)
    used: set[int] = field(default_factory=set)


class SampleSheet:
    """Joined on the columns in `on`, or else on all that the sheet shares with the outlines.

    Keys match whatever their letter case or leading zeros, `A1` matches `A01`, and a column named
    `source`, `file` or `filename` matches the name of the outline's file, with or without its extension.
    """

    def __init__(self, path: PathLike, on: Sequence[str], likely: Sequence[str]) -> None:
        self.name = str(locate(path))
        with blaming(self.name):
            self.table = _from_grid(
                read_table(path, expect=on or [*likely, "well", *_FILE_COLUMNS], text=[*on, *likely])
            )
            self._on = [require_column(self.table.column_names, name, "--on") for name in on]
        self._indexes: dict[tuple[str, ...], dict[Key, int]] = {}

    def join(self, attributes: pa.Table, matches: Matches) -> pa.Table:
        pairs = self._key_columns(attributes.column_names)
        index = self._index(tuple(pairs))
        codes, labels = zip(*(label_codes(attributes[own]) for own in pairs.values()), strict=True)
        texts = [
            [*(_key_text(name, v) for v in each.to_pylist()), None] for name, each in zip(pairs, labels, strict=True)
        ]
        combined = np.zeros(len(attributes), np.int64)
        for column in codes:
            combined = np.unique(combined * (len(attributes) + 1) + column + 1, return_inverse=True)[1]
        _, firsts, counts = np.unique(combined, return_index=True, return_counts=True)
        rows = []
        for first, count in zip(firsts.tolist(), counts.tolist(), strict=True):
            rows.append(index.get(tuple(text[column[first]] for text, column in zip(texts, codes, strict=True))))
            if rows[-1] is None:
                shown = ", ".join(f"{own} {attributes[own][first].as_py()}" for own in pairs.values())
                matches.unmatched[shown if len(matches.unmatched) < 100 else "..."] += count
        matches.used.update(row for row in rows if row is not None)
        joined = self.table.drop_columns(list(pairs)).take(pa.array(rows, pa.int64()).take(combined))
        taken = set(map(fold_name, attributes.column_names))
        for name, column in zip(joined.column_names, joined.columns, strict=True):
            attributes = attributes.append_column(f"metadata_{name}" if fold_name(name) in taken else name, column)
        return attributes

    def notes(self, matches: Matches, whole_run: bool) -> list[str]:
        notes = []
        if matches.unmatched:
            count = counted(matches.unmatched.total(), "outline")
            notes.append(f"{count} matched no row of {self.name}: {'; '.join(list(matches.unmatched)[:5])}")
        unused = [row for row in range(len(self.table)) if row not in matches.used]
        if unused and whole_run:
            firsts = self.table.column(0).take(unused).to_pylist()
            notes.append(f"{counted(len(unused), 'row')} of {self.name} matched no outline: {list_names(firsts)}")
        return notes

    def _key_columns(self, names: Sequence[str]) -> dict[str, str]:
        """The sheet's key columns, each with the outlines' column that it matches."""
        pairs = {}
        for name in self._on or self.table.column_names:
            own = find_column(names, name, *(["source"] if fold_name(name) in _FILE_COLUMNS else []))
            if own and (self._on or own != "unit"):
                pairs[name] = own
        if not pairs or len(pairs) < len(self._on):
            raise ParameterError(
                f"{self.name} cannot be joined: it has {list_names(self._on or self.table.column_names)}, and the "
                f"outlines have {list_names(names)}. Take columns from file names with --pattern"
            )
        return pairs

    def _index(self, names: tuple[str, ...]) -> dict[Key, int]:
        if names not in self._indexes:
            index: dict[Key, int] = {}
            columns = [[_key_text(name, value) for value in self.table[name].to_pylist()] for name in names]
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


def _key_text(column: str, value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip().casefold()
    if fold_name(column) in _FILE_COLUMNS:
        text = _EXTENSION.sub("", PurePath(text.replace("\\", "/")).name)
    if "well" in fold_name(column):
        return canonical_well(text) or text
    return text.lstrip("0") or "0" if text.isdigit() else text


def _from_grid(table: pa.Table) -> pa.Table:
    """A plate drawn as a grid, with row letters down its side, as a `well` column and one of values."""
    corner, *numbers = table.column_names
    if len(numbers) < 2 or not all(map(str.isdigit, numbers)):
        return table
    wells = [canonical_well(f"{letter}{number}") for number in numbers for letter in table[corner].to_pylist()]
    if None in wells:
        return table
    columns = [table[number] for number in numbers if table[number].null_count < len(table)]
    kind = columns[0].type if len({column.type for column in columns}) == 1 else pa.string()
    values = pa.concat_arrays([table[number].combine_chunks().cast(kind) for number in numbers])
    name = "treatment" if fold_name(corner) in ("column1", "row", "well", "<>") else corner
    return pa.table({"well": wells, name: values}).filter(values.is_valid())
