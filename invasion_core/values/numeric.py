"""Taking a table's column as numbers."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.values.arrays import from_strings, is_number, is_text, to_numpy
from invasion_core.values.labels import label_codes, plain_column

MISSING_NUMBER = ("na", "n/a", "nan", "null", "none", "n.a.", "nd", "n.d.", "-", "--", ".", "?", "\u2013", "\u2014")
"""No value, among numbers. Among names these are names: a control called `None`, or the sodium salt `Na`."""

_NUMBER = r"(?i)^[-+]?([.,]?\d[\d.,'\s]*(e[-+]?\d+)?|inf(inity)?)$"


def numbers(table: pa.Table, name: str) -> NDArray[np.float64]:
    """A column as floats, with NaN for nulls. Text that is no number is an error that names its row."""
    column = table[name]
    column = column if is_number(column.type) else plain_column(column)
    if is_number(column.type) and column.num_chunks > 1:
        # Joined by Arrow, they would take memory that its pool is slow to give back.
        return np.concatenate([to_numpy(chunk) for chunk in column.chunks], dtype=np.float64)
    if is_number(column.type):
        return to_numpy(column).astype(np.float64, copy=False)
    if is_text(column.type):
        return _parse(column.cast(pa.large_string()), name)
    try:
        return to_numpy(column.cast(pa.float64()))
    except pa.ArrowException as error:
        raise InputError(f"column {name!r} holds values of type {column.type}, and not numbers") from error


def is_marked(table: pa.Table, name: str) -> NDArray[np.bool_]:
    """The rows in which a column is true, if there is one. CSV gives `true` as text, and scripts may save it as 1."""
    if name not in table.column_names or table[name].type.num_fields:
        return np.zeros(len(table), np.bool_)
    if pa.types.is_boolean(table[name].type):
        return to_numpy(table[name])
    codes, marks = label_codes(table[name])
    true = [code for code, mark in enumerate(marks.to_pylist()) if str(mark).lower() in ("true", "1", "1.0")]
    return np.isin(codes, true)


def doses_of(table: pa.Table, name: str | None) -> NDArray[np.float64]:
    """A concentration per row; NaN without a column."""
    if name is None:
        return np.full(len(table), np.nan)
    doses = numbers(table, name)
    wrong = (doses < 0) | np.isinf(doses)
    if wrong.any():
        row = wrong.argmax()
        raise InputError(f"column {name!r}, data row {row + 1:,}: {doses[row]:g} is not a concentration")
    # 0.3 and 0.1 * 3 are one dose, also after a trip through float32.
    distinct, codes = np.unique(doses, return_inverse=True)
    return np.array([float(f"{dose:.6g}") for dose in distinct])[codes]


def holds_numbers(column: pa.Array | pa.ChunkedArray) -> bool:
    """Whether a column is of numbers, or is text only because it spells one in two ways, as `1.1` and `1.10`."""
    if not is_text(column.type):
        return is_number(column.type)
    cells = column.cast(pa.large_string())
    if cells.null_count == len(cells) or has_ids(cells):
        return False
    try:
        _parse(cells, "")
    except InputError:
        return False
    return True


def has_ids(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Leading zeros, and more digits than a float holds, mark text as an id and not a number."""
    return bool(pc.any(pc.match_substring_regex(cells, r"^0\d|^\d{16,}$")).as_py())


def _parse(column: pa.ChunkedArray, name: str) -> NDArray[np.float64]:
    cells = pc.utf8_trim_whitespace(column)
    absent = pc.is_in(pc.utf8_lower(cells), from_strings(["", *MISSING_NUMBER]))
    cells = pc.if_else(absent, pa.nulls(1, cells.type)[0], cells)
    # The table reader leaves `1.234` as text where the file suggests that it may mean 1234.
    like_thousands = pc.all(pc.match_substring_regex(cells, r"^-?(\d+|[1-9]\d{0,2}\.\d{3})$")).as_py()
    if not (like_thousands and pc.any(pc.match_substring(cells, ".")).as_py()):
        with suppress(pa.ArrowInvalid):
            return to_numpy(cells.cast(pa.float64()))
    words, commas, others = (
        np.flatnonzero(to_numpy(flags))
        for flags in (
            pc.invert(pc.match_substring_regex(cells, _NUMBER)),
            pc.match_substring(cells, ","),
            pc.match_substring_regex(cells, r"[.'\s]"),
        )
    )
    row = int(next((rows[0] for rows in (words, commas, others) if len(rows)), 0))
    place, cell = f"column {name!r}, data row {row + 1:,}", cells[row].as_py()
    if len(words):
        raise InputError(f"{place}: {cell!r} is not a number")
    raise InputError(
        f"{place}: it is unclear which mark is the decimal one in {cell!r}. "
        "Save the file with commas between cells, decimal points and no thousands separators"
    )
