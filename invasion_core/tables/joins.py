"""The one join: finding each row's entry in a sample sheet or plate map."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.tables.columns import fold_name, list_names
from invasion_core.tables.groups import Rows, distinct_rows, group_rows
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import columns_with_roles, find_role
from invasion_core.values.arrays import from_strings, is_number, is_text
from invasion_core.values.labels import label_codes, label_text, label_texts, match_labels
from invasion_core.values.numeric import numbers
from invasion_core.values.wells import canonical_well, well_at

_WORD_PLATE = re.compile(r"^(plate|p(?=\d))[\s_:#-]*", re.IGNORECASE)


class Lookup:
    """A table with one row for each combination of its `keys`, such as plate and well.

    Labels match as in `match_labels`. `A1` also finds `A01` in a column of wells, and `1` finds `Plate 1` in one of
    plates. A row may be repeated, but two different rows with one key are an error. `wells` names a key that holds
    wells without saying so in its heading.
    """

    def __init__(self, table: pa.Table, keys: Sequence[str], *, wells: str | None = None) -> None:
        self._table, self.keys = table, list(keys)
        self._wells = [key for key in keys if key == wells or "well" in fold_name(key)]
        self.groups = group_rows(table, keys, wells=self._wells)
        self._refuse_conflicts(table.drop_columns(self.keys))
        self._labels = [label_codes(self.groups.labels[key]) for key in keys]
        combinations = zip(*(codes.tolist() for codes, _ in self._labels), strict=True)
        self._row_of = dict(zip(combinations, self.groups.firsts.tolist(), strict=True))

    def entries(self) -> dict[tuple[str, ...], int]:
        """The row of each combination of keys, by its labels as text."""
        texts = [label_texts(labels) for _, labels in self._labels]
        return {
            tuple(own[code] for own, code in zip(texts, codes, strict=True)): row for codes, row in self._row_of.items()
        }

    def rows_for(self, table: pa.Table, columns: Sequence[str]) -> Rows:
        """For each row of `table`, its row here or -1, to pass to `take`. `columns` answer to `keys`, in order.

        A row's result does not depend on the others, so a large table may be joined in pieces.
        """
        groups, firsts = distinct_rows(table, columns)
        matched = []
        for key, (_, known), name in zip(self.keys, self._labels, columns, strict=True):
            codes, wanted = label_codes(take(table[name], firsts))
            positions = np.append(self._match(key, wanted, known), -1)
            matched.append(positions[codes].tolist())
        rows = [self._row_of.get(combination, -1) for combination in zip(*matched, strict=True)]
        found = np.array(rows, np.intp)[groups]
        # A stored number has no spelling, so 0.5 finds `0.50`, and 2 finds `02` though another row says `2`.
        spelt = [
            key
            for key, name in zip(self.keys, columns, strict=True)
            if is_number(table[name].type) and is_text(self._table[key].type)
        ]
        if spelt and (found < 0).any():
            with suppress(InputError):
                by_value = result_table({key: numbers(self._table, key) for key in spelt}, base=self._table)
                return np.where(found < 0, Lookup(by_value, self.keys).rows_for(table, columns), found)
        return found

    def _match(self, key: str, wanted: pa.Array, known: pa.Array) -> Rows:
        wanted_texts, known_texts = label_texts(wanted), label_texts(known)
        if key in self._wells:
            wanted_texts = [canonical_well(text) or text for text in wanted_texts]
        positions = match_labels(wanted_texts, known_texts, shared=True)
        if (positions >= 0).all() or not columns_with_roles([key], "plate"):
            return positions
        wanted_texts = [_WORD_PLATE.sub("", text) for text in wanted_texts]
        known_texts = [_WORD_PLATE.sub("", text) for text in known_texts]
        if len(set(known_texts)) < len(known_texts):
            return positions
        return np.where(positions < 0, match_labels(wanted_texts, known_texts, shared=True), positions)

    def _refuse_conflicts(self, described: pa.Table) -> None:
        codes, firsts = self.groups.codes, self.groups.firsts
        keyed = np.flatnonzero(codes >= 0)
        for row in keyed[firsts[codes[keyed]] != keyed].tolist():
            first = int(firsts[codes[row]])
            if described.slice(first, 1) != described.slice(row, 1):
                labels = [label_text(column[codes[row]].as_py()) for column in self.groups.labels.columns]
                raise InputError(
                    f"data rows {first + 1:,} and {row + 1:,} differ, but have the same "
                    f"{list_names(self.keys)}: {list_names(labels)}"
                )


def with_wells(table: pa.Table) -> pa.Table:
    """A table that gives its wells as `Row` and `Column` gains a column `well`. Any other is returned as it is."""
    names = table.column_names
    if columns_with_roles(names, "well"):
        return table
    row, column = find_role(names, "row"), find_role(names, "column")
    if row is None or column is None:
        return table
    groups, firsts = distinct_rows(table, [row, column])
    places = list(zip(label_texts(take(table[row], firsts)), label_texts(take(table[column], firsts)), strict=True))
    if any(name == "0" for place in places for name in place):
        raise InputError(f"the columns {row!r} and {column!r} must count from 1, and one holds 0")
    wells = [(well_at(*place) or " ".join(place)) if all(place) else None for place in places]
    return table.append_column("well", take(from_strings(wells), groups))
