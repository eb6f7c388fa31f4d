"""From cells of text to typed columns, without guessing at a number that could be read two ways."""

import logging
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from invasion_core.columns import fold_name
from invasion_core.io.delimited_writer import FORMULA_START

logger = logging.getLogger(__name__)

MISSING = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
# In a column of names, these are names: a control called `None`, or the sodium salt `Na`.
_MISSING_NUMBER = ("na", "n/a", "nan", "null", "none", "n.a.", "nd", "n.d.", "-", "--", ".", "?", "\u2013", "\u2014")
STORED_NUMBER = "\1"
NUMBER_LIKE = re.compile(rf"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?{STORED_NUMBER}?")

_BLANKS = " \t\r\n\0\u00a0\u202f\u200b\ufeff"
_GROUPERS = " '\u00a0\u202f\u2019"
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|median|sd|std|stdev|sem)\s*:?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]")
_PEEK = 64


def _number_pattern(mark: str) -> str:
    grouper = "[" + _GROUPERS + ("," if mark == "." else ".") + "]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouper}\d{{3}})+)"
    return rf"(?i)^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)$|{STORED_NUMBER}$"


def unguard(text: str) -> str:
    """Take off the apostrophe that our writer puts before text that looks like a formula."""
    return text[1:] if re.match(f"(?s)'{FORMULA_START}", text) else text


def typed_table(
    names: Sequence[str], columns: Sequence[pa.ChunkedArray], text: Collection[str], separator: str
) -> pa.Table:
    """`text` holds the folded names of the columns that stay text. Unnamed empty columns are left out."""
    columns = _without_furniture([_tidy(column) for column in columns])
    named = [
        (name or f"column_{index}", column)
        for index, (name, column) in enumerate(zip(names, columns, strict=True), 1)
        if name or column.null_count < len(column)
    ]
    readings = [{} if fold_name(name) in text else _readings(column) for name, column in named]
    # A column such as `1,234` reads either way; the file's other columns may show which is meant.
    shown = {mark for reading in readings if len(reading) == 1 for mark in reading} - {""}
    marks = shown or ({"."} if separator != ";" else {","})
    typed = [_choose(column, reading, marks, bool(shown)) for (_, column), reading in zip(named, readings, strict=True)]
    return pa.Table.from_arrays(typed, names=[name for name, _ in named])


def _tidy(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != pa.string():
        return column
    return _nulled(pc.utf8_trim(column, _BLANKS), MISSING)


def _nulled(column: pa.ChunkedArray, missing: Sequence[str], key: pa.ChunkedArray | None = None) -> pa.ChunkedArray:
    absent = pc.is_in(column if key is None else key, pa.array(missing))
    return pc.if_else(absent, pa.scalar(None, pa.string()), column) if pc.any(absent).as_py() else column


def _without_furniture(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Leave out blank rows, a row of units under the header, and totals under the data."""
    if all(column.null_count for column in columns):
        filled = reduce(pc.or_, [column.is_valid() for column in columns])
        columns = [column.filter(filled) for column in columns]
    count = len(columns[0])
    if count < 3:
        return columns
    second = [column[1].as_py() for column in columns]
    worded = [isinstance(cell, str) and not NUMBER_LIKE.fullmatch(cell) for cell in second]
    first = [(column[0].as_py(), is_word) for column, is_word in zip(columns, worded, strict=True)]
    units = [
        isinstance(cell, str) and bool(_UNIT.fullmatch(cell) or not (is_word or re.search(r"^\W*\d| \d", cell)))
        for cell, is_word in first
        if cell is not None
    ]
    start = int(all(units) and not all(worded) and (len(units) > 1 or any(worded)))
    stop = count
    while stop > start + 1:
        cells = [column[stop - 1].as_py() for column in columns]
        words = [cell for cell in cells if isinstance(cell, str) and not NUMBER_LIKE.fullmatch(cell)]
        if len(words) != 1 or not _SUMMARY.fullmatch(words[0]):
            break
        # A label that other rows have too is a group, and not a summary.
        if pc.sum(pc.equal(columns[cells.index(words[0])], words[0])).as_py() > 1:
            break
        logger.warning("left out the row %r below the data", words[0])
        stop -= 1
    if start:
        logger.warning("left out the row of units below the header")
    return [column[start:stop] for column in columns]


def _readings(column: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """The column as numbers, by the decimal mark that makes it so; by "" if the mark does not matter."""
    if column.type != pa.string():
        return {".": column}
    if column.null_count == len(column):
        return {"": column.cast(pa.float64())}
    peeked = [cell.casefold() for cell in column[:_PEEK].to_pylist() if cell]
    if any(
        re.search("[b-df-hj-z]", cell) and cell.lstrip("+-") not in (*_MISSING_NUMBER, "inf", "infinity")
        for cell in peeked
    ):
        return {}
    with suppress(pa.ArrowInvalid):
        integers = column.cast(pa.int64())
        return {"": integers} if integers.cast(pa.string()).equals(column) else _as_decimals(column)
    return _as_decimals(column)


def _as_decimals(column: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    cells = pc.replace_substring(pc.utf8_normalize(column, "NFKC"), "\u2212", "-")
    cells = _nulled(cells, _MISSING_NUMBER, pc.utf8_lower(cells))
    # Leading zeros, and more digits than a float holds, mark an id.
    if cells.null_count == len(cells) or pc.any(pc.match_substring_regex(cells, r"^0\d|^\d{16,}$")).as_py():
        return {}
    stored = pc.ends_with(cells, STORED_NUMBER)
    readings = {}
    for mark, other in (".,", ",."):
        if pc.all(pc.match_substring_regex(cells, _number_pattern(mark))).as_py():
            plain = pc.replace_substring(pc.replace_substring_regex(cells, rf"^\+|[{_GROUPERS}{other}]", ""), ",", ".")
            readings[mark] = pc.if_else(stored, pc.utf8_rtrim(cells, STORED_NUMBER), plain).cast(pa.float64())
    return {"": readings["."]} if len(readings) == 2 and readings["."].equals(readings[","]) else readings


def _choose(
    column: pa.ChunkedArray, readings: dict[str, pa.ChunkedArray], marks: set[str], shown: bool
) -> pa.ChunkedArray:
    if len(readings) == 1:
        return next(iter(readings.values()))
    if readings:
        written = "." if pc.any(pc.match_substring(column, ".")).as_py() else ","
        # Without evidence, a mark is a decimal one if it is the usual one beside this separator.
        if len(marks) == 1 and (shown or written in marks):
            return readings[min(marks)]
    if pc.any(pc.or_(pc.starts_with(column, "'"), pc.ends_with(column, STORED_NUMBER))).as_py():
        return pc.replace_substring_regex(pc.utf8_rtrim(column, STORED_NUMBER), f"(?s)^'({FORMULA_START})", r"\1")
    return column
