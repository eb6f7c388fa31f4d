"""Joining a sample sheet or plate map to outlines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, ParameterError, blaming
from invasion_core.io.location import PathLike, locate
from invasion_core.io.suffixes import IMAGE_SUFFIXES, SUFFIXES
from invasion_core.io.tables.plate_maps import read_sheet
from invasion_core.layouts.attributes import UNIT
from invasion_core.tables.columns import find_column, fold_name, list_names, require_column
from invasion_core.tables.frames import replace_column
from invasion_core.tables.groups import distinct_rows
from invasion_core.tables.joins import Lookup, with_wells
from invasion_core.tables.results import take
from invasion_core.tables.roles import columns_with_roles, find_role
from invasion_core.values.arrays import from_strings, is_number
from invasion_core.values.labels import label_codes, label_text, label_texts, read_labels
from invasion_core.values.wording import counted

_FILE_COLUMNS = ("source", "file", "filename")
_MICROSCOPE_SUFFIXES = ".czi .lsm .nd2 .lif .oib .oir .vsi .ims .dv .svs .ndpi .mrxs .scn .qptiff .bmp .ome".split()  # noqa: SIM905
# Only known extensions, since the `.day2` of `T1.day2` is none.
_EXTENSION = re.compile(f"({'|'.join(map(re.escape, (*SUFFIXES, *IMAGE_SUFFIXES, *_MICROSCOPE_SUFFIXES)))})+$")

_MOST_EXAMPLES = 100
_GROUPING_ROLES = ("treatment", "origin", "line", "animal", "experiment")


@dataclass
class Matches:
    """What did and did not match, in one part of a run or in all of it."""

    unmatched: Counter[str] = field(default_factory=Counter)
    used: set[int] = field(default_factory=set)
    keys: Sequence[str] = ()


class SampleSheet:
    """Joined on the columns in `on`, or else on all that the sheet shares with the outlines.

    Keys match as in `Lookup`. A column named `source`, `file` or `filename` matches the name of the outline's file,
    with or without its extension. Either side may give its wells as `Row` and `Column`.
    """

    def __init__(self, path: PathLike, on: Sequence[str], likely: Sequence[str]) -> None:
        self.name, self._path = str(locate(path)), path
        self._expect, self._text = list(on or [*likely, "well", "row", "column", *_FILE_COLUMNS]), [*on, *likely]
        with blaming(self.name):
            self.table = read_sheet(path, expect=self._expect, text=self._text)
            if find_column(on, "well") and not find_column(self.table.column_names, "well"):
                self.table = with_wells(self.table)
            self._on = [require_column(self.table.column_names, name, "on") for name in on]
            # Refuses `Vehicle` beside `vehicle` before anything is scored.
            for name in columns_with_roles(self.table.column_names, *_GROUPING_ROLES):
                read_labels(self.table[name], name)
        files = [name for name in self.table.column_names if fold_name(name) in _FILE_COLUMNS]
        self._depths = {name: _telling_depth(self.table[name]) for name in files}
        self._lookups: dict[tuple[tuple[str, bool], ...], Lookup] = {}

    def join(self, attributes: pa.Table, matches: Matches) -> pa.Table:
        try:
            sheet, outlines = self._with_shared_wells(attributes)
            pairs = self._key_columns(sheet, outlines)
            keys = pa.table({name: self._comparable(name, outlines[own]) for name, own in pairs.items()})
            lookup = self._lookup(sheet, keys)
        except InputError as error:
            raise SheetError(f"{self.name}: {error}") from error
        rows = lookup.rows_for(keys, list(pairs))
        matches.keys = list(pairs)
        matches.used.update(np.unique(rows[rows >= 0]).tolist())
        _count_unmatched(take(outlines.select(list(pairs.values())), np.flatnonzero(rows < 0)), matches.unmatched)
        # A dose's unit must not pass for that of the lengths.
        taken = {UNIT, *map(fold_name, attributes.column_names)}
        for name, column in zip(self.table.column_names, self.table.columns, strict=True):
            if name not in pairs:
                heading = f"metadata_{name}" if fold_name(name) in taken else name
                attributes = attributes.append_column(heading, take(column, rows))
        return attributes

    def notes(self, matches: Matches, whole_run: bool) -> list[str]:
        notes = []
        if matches.unmatched:
            count = counted(matches.unmatched.total(), "outline")
            notes.append(f"{count} matched no row of {self.name}: {'; '.join(list(matches.unmatched)[:5])}")
        if matches.unmatched and not matches.used and len(matches.keys) > 1 and not self._on:
            notes.append(f"the join was on {list_names(matches.keys)}; choose fewer with `on`")
        unused = [row for row in range(len(self.table)) if row not in matches.used]
        if unused and whole_run:
            keys = [key for key in matches.keys if key in self.table.column_names] or self.table.column_names[:1]
            rows = take(self.table.select(keys), np.array(unused)).to_pylist()
            names = [" ".join(map(label_text, row.values())) for row in rows]
            notes.append(f"{counted(len(unused), 'row')} of {self.name} matched no outline: {list_names(names)}")
        return notes

    def _with_shared_wells(self, outlines: pa.Table) -> tuple[pa.Table, pa.Table]:
        """The sheet and the outlines. Where one has `well` and the other `Row` and `Column`, both have `well`."""
        sheet, both = self.table, (self.table, outlines)
        if not self._on and all(len(columns_with_roles(side.column_names, "row", "column")) > 1 for side in both):
            return sheet, outlines
        if columns_with_roles(self._on or sheet.column_names, "well"):
            return sheet, with_wells(outlines)
        if columns_with_roles(outlines.column_names, "well") and not self._on:
            return with_wells(sheet), outlines
        return sheet, outlines

    def _comparable(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """The values that meet the sheet's column `name`: the same, unless they are paths."""
        return _file_names(column, self._depths[name]) if name in self._depths else column

    def _own_column(self, name: str, sheet: pa.Table, outlines: pa.Table) -> str | None:
        names = outlines.column_names
        # Converted outlines have two files: the one that they came from, and the one that they are in.
        if name in self._depths and (first := find_column(names, "input_source")):
            listed = _distinct(self._comparable(name, sheet[name]))
            if listed & _distinct(self._comparable(name, outlines[first])):
                return first
        own = find_column(names, name, "source") if name in self._depths else find_column(names, name)
        if own is None:
            return _same_place(name, sheet.column_names, names)
        if self._on:
            return own
        # A sheet's `label` of words has nothing to do with a mask's `label` of numbers.
        if own == "label" and is_number(outlines[own].type) and not any(map(str.isdigit, _distinct(sheet[name]))):
            return None
        return None if own == UNIT else own

    def _key_columns(self, sheet: pa.Table, outlines: pa.Table) -> dict[str, str]:
        """The sheet's key columns, each with the outlines' column that it matches."""
        candidates = self._on or sheet.column_names
        pairs = {name: own for name in candidates if (own := self._own_column(name, sheet, outlines))}
        if not pairs or len(pairs) < len(self._on):
            raise ParameterError(
                f"{self.name} cannot be joined: it has {list_names(candidates)}, and the outlines have "
                f"{list_names(outlines.column_names)}. Take columns from file names with `pattern`"
            )
        return pairs

    def _lookup(self, sheet: pa.Table, keys: pa.Table) -> Lookup:
        kinds = tuple((field.name, is_number(field.type)) for field in keys.schema)
        if kinds not in self._lookups:
            # Text must meet the sheet's own spelling: its `1.10` is not the outlines' `1.1`.
            respelt = [name for name, numeric in kinds if not numeric and pa.types.is_floating(sheet[name].type)]
            typed = read_sheet(self._path, expect=self._expect, text=[*self._text, *respelt]) if respelt else sheet
            for name in keys.column_names:
                column = typed[name] if name in respelt else sheet[name]
                sheet = replace_column(sheet, name, self._comparable(name, column))
            self._lookups[kinds] = Lookup(sheet, keys.column_names)
        return self._lookups[kinds]


class SheetError(InputError):
    """A fault of the sheet, which is no reason to skip the file that it was being joined to."""

    affects_whole_run = True


def _same_place(name: str, sheet: Sequence[str], outlines: Sequence[str]) -> str | None:
    """The outlines' plate or well, if that is what the sheet's `name` is under another heading, such as `Plate ID`."""
    for role in ("plate", "well"):
        if role in fold_name(name) and find_role(sheet, role) == name:
            return find_role(outlines, role)
    return None


def _count_unmatched(keys: pa.Table, counts: Counter[str]) -> None:
    groups, firsts = distinct_rows(keys, list(dict.fromkeys(keys.column_names)))
    for row, count in zip(take(keys, firsts).to_pylist(), np.bincount(groups).tolist(), strict=True):
        shown = ", ".join(f"{name} {value}" for name, value in row.items())
        counts[shown if len(counts) < _MOST_EXAMPLES else "..."] += count


def _distinct(column: pa.Array | pa.ChunkedArray) -> set[str]:
    return set(label_texts(label_codes(column)[1]))


def _telling_depth(files: pa.ChunkedArray) -> int:
    """How many names from the end of a path tell these files apart: 2 for `plate1/A01` and `plate2/A01`."""
    counts = [len(_file_names(files, depth).unique()) for depth in range(1, 9)]
    return counts.index(counts[-1]) + 1


def _file_names(paths: pa.ChunkedArray, depth: int) -> pa.Array:
    """The last `depth` names of each path, in lower case and without the extension."""
    codes, distinct = label_codes(paths)
    names = ["/".join(re.split(r"[/\\]", label_text(path).casefold())[-depth:]) for path in distinct.to_pylist()]
    return take(from_strings([_EXTENSION.sub("", name) for name in names]), codes)
