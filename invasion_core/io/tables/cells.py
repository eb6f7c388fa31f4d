"""From cells of text to typed columns, without guessing at a number that could be read two ways."""

import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from invasion_core.io.delimited_writer import FORMULA_START
from invasion_core.runtime.threads import thread_map
from invasion_core.values.arrays import from_strings, to_numpy
from invasion_core.values.numeric import MISSING_NUMBER

logger = logging.getLogger(__name__)

_MISSING = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
NO_NUMBER = sorted({*_MISSING, *(case(word) for word in MISSING_NUMBER for case in (str.lower, str.upper, str.title))})
STORED_NUMBER = "\1"
NUMBER_LIKE = re.compile(rf"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?{STORED_NUMBER}?")

_BLANKS = " \t\r\n\0\u00a0\u202f\u200b\ufeff"
_GROUPERS = " '\u00a0\u202f\u2019"
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|median|sd|std|stdev|sem)\s*:?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|-")
# No unit starts with a number or holds one as a word, but for reciprocals and powers of ten: 1/um2, x 10^3.
_QUANTITY = re.compile(r"(^\W*| )(?!1 ?/ ?[^\W\d]|10\^)\d")
_PEEK, _ROWS_FOR_THREADS = 64, 100_000
_MISSING_CELLS, _MISSING_NUMBERS, _NULL = from_strings(_MISSING), from_strings(MISSING_NUMBER), pa.nulls(1, "string")[0]
_ONE = from_strings(["1"])[0]
_LETTER = re.compile("[b-df-hj-z]")
# A fraction that cannot be a number of thousands, as 1.234 can.
_CLEAR_FRACTION = re.compile(r"-?(?:0(?=[.,])|[1-9]\d*(?=[.,](?!\d{3}$))|[1-9]\d{3,})([.,])\d+(?:[eE][-+]?\d+)?")


def _number_pattern(mark: str) -> str:
    grouper = "[" + _GROUPERS + ("," if mark == "." else ".") + "]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouper}\d{{3}})+)"
    return rf"(?i)^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)$|{STORED_NUMBER}$"


def clean_name(cell: str) -> str:
    """A heading, without the apostrophe that our writer puts before text that looks like a formula."""
    text = unicodedata.normalize("NFC", cell.removesuffix(STORED_NUMBER).strip().strip(_BLANKS))
    return text[1:] if text.startswith("'") and re.match(f"(?s)'{FORMULA_START}", text) else text


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark of the first cell that can only be a fraction, or ""."""
    return next((found[1] for found in map(_CLEAR_FRACTION.fullmatch, cells) if found), "")


def typed_table(
    names: Sequence[str],
    columns: Sequence[pa.ChunkedArray],
    is_text: Callable[[str], bool],
    separator: str,
    mark: str = "",
) -> pa.Table:
    """Unnamed empty columns are left out.

    `is_text` tells by its name whether a column stays text, and `mark` is the decimal mark of those that
    are numbers already.
    """
    threads = None if len(columns[0]) >= _ROWS_FOR_THREADS else 1
    columns = _without_furniture(thread_map(_tidy, columns, threads))
    named = [
        (name or f"column_{index}", column)
        for index, (name, column) in enumerate(zip(names, columns, strict=True), 1)
        if name or column.null_count < len(column)
    ]
    readings = thread_map(lambda each: {} if is_text(each[0]) else _readings(each[1]), named, threads)
    # A column such as `1,234` reads either way; the file's other columns may show which is meant.
    shown = {mark, *(mark for reading in readings if len(reading) == 1 for mark in reading)} - {""}
    marks = shown or ({"."} if separator != ";" else {","})
    typed = [_choose(column, reading, marks, bool(shown)) for (_, column), reading in zip(named, readings, strict=True)]
    return pa.Table.from_arrays(typed, names=[name for name, _ in named])


def _bytes_within(column: pa.ChunkedArray, least: str, most: str = "~") -> bool:
    """A look at the raw text, which is far quicker than any cell-by-cell step that it can rule out."""
    texts = [np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in column.chunks]
    return all(ord(least) <= text.min() and text.max() <= ord(most) for text in texts if len(text))


def _tidy(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != pa.string():
        return column
    if not _bytes_within(column, "!"):
        column = pc.utf8_trim(column, _BLANKS)
        if not _bytes_within(column, "\0"):
            # An accent stored as a letter of its own, as on macOS, must not make a second label.
            encoded = column.combine_chunks().dictionary_encode()
            composed = [unicodedata.normalize("NFC", label) for label in encoded.dictionary.to_pylist()]
            column = pa.chunked_array([from_strings(composed).take(encoded.indices)])
    return _nulled(column, pc.is_in(column, _MISSING_CELLS)) if any(map(_may_lack_a_value, column.chunks)) else column


def _may_lack_a_value(cells: pa.Array) -> bool:
    """Each word for a missing value is empty, or has one of these letters."""
    text = bytes(cells.buffers()[2] or b"")
    return any(letter in text for letter in b"Nn#") or not to_numpy(pc.binary_length(cells)).all()


def _nulled(column: pa.ChunkedArray, absent: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(absent, _NULL, column) if pc.any(absent).as_py() else column


def _without_furniture(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Leave out blank rows, a row of units under the header, and totals under the data."""
    if all(column.null_count for column in columns):
        filled = reduce(pc.or_, [column.is_valid() for column in columns])
        columns = [column.filter(filled) for column in columns]
    count = len(columns[0])
    if count < 3:
        return columns
    start, stop = int(_starts_with_units(columns)), count
    texts = [column for column in columns if column.type == pa.string()]
    while stop > start + 1:
        cells = [column[stop - 1].as_py() for column in texts]
        words = [cell for cell in cells if isinstance(cell, str) and not NUMBER_LIKE.fullmatch(cell)]
        if len(words) != 1 or not _SUMMARY.fullmatch(words[0]):
            break
        # A label that other rows have too is a group, and not a summary.
        if pc.sum(pc.equal(texts[cells.index(words[0])], words[0])).as_py() > 1:
            break
        logger.warning("left out the row %r below the data", words[0])
        stop -= 1
    if start:
        logger.warning("left out the row of units below the header")
    return columns if stop - start == count else [column[start:stop] for column in columns]


def _starts_with_units(columns: list[pa.ChunkedArray]) -> bool:
    """Whether every cell of the first row is a dash, is in brackets, or is a word above a number.

    Two different words above numbers are proof enough for other words, such as `name`, to stand above text.
    """
    units, above_numbers, captioned, any_numbers, any_words = 0, set(), False, False, False
    for column in columns:
        cell, *rest = column[:_PEEK].to_pylist()
        below = next((each for each in rest if each is not None), None)
        is_number = below is not None and bool(not isinstance(below, str) or NUMBER_LIKE.fullmatch(below))
        any_numbers, any_words = any_numbers or is_number, any_words or not (is_number or below is None)
        if cell is None:
            continue
        if not isinstance(cell, str) or (cell != "-" and cell.lower() in MISSING_NUMBER):
            return False
        if is_number and not _QUANTITY.search(cell):
            above_numbers.add(cell)
        elif not _UNIT.fullmatch(cell):
            if not cell.isalpha():
                return False
            captioned = True
        units += 1
    if captioned:
        return len(above_numbers - {"-"}) > 1
    return any_numbers and (units > 1 or (units == 1 and any_words))


def _readings(column: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """The column as numbers, by the decimal mark that makes it so; by "" if the mark does not matter."""
    if column.type != pa.string():
        return {"": column}
    if column.null_count == len(column):
        return {"": column.cast(pa.float64())}
    peeked = [cell.casefold() for cell in column[:_PEEK].to_pylist() if cell]
    if any(_LETTER.search(cell) and cell.lstrip("+-") not in (*MISSING_NUMBER, "inf", "infinity") for cell in peeked):
        return {}
    # The common cases first, which need no patterns.
    with suppress(pa.ArrowInvalid):
        if decimal_mark(peeked) == ".":
            return {".": column.cast(pa.float64())}
        integers = column.cast(pa.int64())
        # Only a cell with a sign or a zero in front can be other than the number's own spelling.
        doubtful = column.filter(pc.less(column, _ONE))
        if doubtful.cast(pa.int64()).cast(pa.string()).equals(doubtful):
            return {"": integers}
    return _as_decimals(column)


def _as_decimals(column: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    cells = column
    if not _bytes_within(column, "\0"):
        cells = pc.replace_substring(pc.utf8_normalize(column, "NFKC"), "\u2212", "-")
    cells = _nulled(cells, pc.is_in(pc.utf8_lower(cells), _MISSING_NUMBERS))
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
    if _bytes_within(column, "("):
        return column
    if pc.any(pc.or_(pc.starts_with(column, "'"), pc.ends_with(column, STORED_NUMBER))).as_py():
        return pc.replace_substring_regex(pc.utf8_rtrim(column, STORED_NUMBER), f"(?s)^'({FORMULA_START})", r"\1")
    return column
