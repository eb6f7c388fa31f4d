"""Finding a table's header among titles, notes and blank rows."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from invasion_core.errors import InputError
from invasion_core.io.tables.cells import NUMBER_LIKE, clean_name, heads_labels
from invasion_core.tables.columns import fold_name
from invasion_core.tables.roles import USUAL_NAMES, columns_with_roles

Row = Sequence[str]

HEAD_ROWS = 200
"""How many rows are looked at to learn a table's layout."""


class Hints(NamedTuple):
    """Folded column names, as `read_table` describes them."""

    expected: set[str]
    text: set[str]
    only: bool

    def found_in(self, row: Row) -> int:
        # Folding every cell of a wide table would take longer than reading it.
        text = fold_name(clean_name("".join(row))) if self.expected else ""
        if not any(name in text for name in self.expected):
            return 0
        return len(self.expected.intersection(fold_name(clean_name(cell)) for cell in row))

    def keeps_text(self, name: str) -> bool:
        return bool(self.text) and fold_name(name) in self.text

    def select(self, names: Row) -> list[int]:
        partial = self.only and self.expected and self.found_in(names) == len(self.expected)
        return [index for index, name in enumerate(names) if not partial or fold_name(name) in self.expected]


def filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def find_header(rows: Sequence[Row], hints: Hints, separator: str) -> tuple[int, list[str]]:
    """The number of rows before the data, and the column names. Rows of bare numbers have no header."""
    counts = [filled(row) for row in rows]
    if not any(counts):
        raise InputError("the file is empty")
    usual = Counter(filter(None, counts[len(counts) // 2 :] + counts[-1:])).most_common(1) or [(max(counts), 1)]
    wide = [index for index, count in enumerate(counts) if count and count >= min(usual[0][0] * 0.7, usual[0][0] - 0.5)]
    data_width = Counter(len(rows[index]) for index in wide).most_common(1)[0][0]
    wide = [index for index in wide if len(rows[index]) >= data_width - 1 and not is_remark(rows[index])] or wide
    first = wide[0]
    if first and _lacks_a_corner(rows[first - 1], rows[first:]):
        first -= 1
    # A title or a row of group names is less full than the header just below it.
    while first + 1 < len(rows) and counts[first + 1] > counts[first] and not _has_numbers(rows[first + 1]):
        first += 1
    first = _best_header(rows[:50], counts, first, hints)
    names = [clean_name(cell) for cell in rows[first]]
    if all(NUMBER_LIKE.fullmatch(name) for name in names if name) and names[0]:
        return first, [""] * len(names)
    body = [row for row in rows[first + 1 :] if filled(row)]
    if _has_row_names(names, body, separator):
        names.insert(0, "")
    return first + 1, names


def _has_row_names(names: Row, body: Sequence[Row], separator: str) -> bool:
    """R's write.table gives the row names, which are distinct, no heading."""
    if not all(len(row) == len(names) + 1 for row in body) or not any(row[-1].strip() for row in body):
        return False
    if len({row[0] for row in body}) < len(body):
        return False
    lasts = [row[-1].strip() for row in body]
    if separator != "," or not all(map(str.isdigit, lasts)):
        return True
    # Whole numbers at the end could instead be the decimals of an unquoted `1,5`.
    if any(cell != "0" and cell.startswith("0") for cell in lasts):
        return False
    if any("." in cell and NUMBER_LIKE.fullmatch(cell) for row in body for cell in row[1:]):
        return True
    if len(names) > 1 and len({re.sub(r"\d+", "", name) for name in names}) == 1:
        return True
    # Otherwise it must be a matrix of counts, whose first heading is not that of the names.
    is_matrix = len(names) > 2 and all(not _has_numbers(row[:1]) and _has_numbers(row[1:2]) for row in body)
    names_rows = heads_labels(names[0]) or columns_with_roles(names[:1], *USUAL_NAMES) or "gene" in names[0].lower()
    return is_matrix and not names_rows


def _best_header(rows: Sequence[Row], counts: Sequence[int], likely: int, hints: Hints) -> int:
    """The row with the most expected names, or else the `likely` one."""

    def merit(index: int) -> tuple[int, bool, int]:
        found = hints.found_in(rows[index])
        # One expected name among numbers, below a full header, is data: a gene's row in an expression matrix.
        is_data = found == 1 and index > likely and counts[likely] >= counts[index] - 1 and _has_numbers(rows[index])
        return 0 if is_data else found, index == likely, counts[index]

    best = max(range(len(rows)), key=merit)
    return best if merit(best)[0] else likely


def _lacks_a_corner(above: Row, body: Sequence[Row]) -> bool:
    """Whether `above` heads a matrix, and gives its column of row names no heading."""
    row = body[0]
    if filled(above) != filled(row) - 1 or _has_numbers(above) or not _has_numbers(row[1:]):
        return False
    if len(above) == len(row) and not above[0].strip():
        return True
    # Without an empty first cell to show the gap, a single word is a title. R numbers rows that have no names.
    numbered = [cells[:1] for cells in map(list, body[:3])] == [["1"], ["2"], ["3"]]
    return filled(above) > 1 and (numbered or not _has_numbers(row[:1]))


def _has_numbers(row: Row) -> bool:
    return any(NUMBER_LIKE.fullmatch(cell.strip()) for cell in row)


def is_remark(row: Row) -> bool:
    return row[0].startswith(("```", "sep=", "# "))
