"""From cells of text to typed columns, without guessing at a number that could be read two ways."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from invasion_core.errors import InputError
from invasion_core.io.delimited_writer import FORMULA_START
from invasion_core.runtime.threads import thread_map
from invasion_core.tables.columns import fold_name
from invasion_core.tables.roles import bare_name, columns_with_roles, usual_names
from invasion_core.values.arrays import from_strings, to_numpy
from invasion_core.values.numeric import MISSING_NUMBER, has_ids, numbers

NO_VALUE = (
    *("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
STORED_NUMBER = "\1"
"""Follows a number that a workbook stored as one."""
QUOTED = "\2"
"""Follows a word such as `NA` that stood in quotes. It is a label among labels, and missing among numbers."""
_MARKS = STORED_NUMBER + QUOTED
_QUOTED_WORDS = [word + QUOTED for word in NO_VALUE]
ABSENT_NUMBER = sorted({*MISSING_NUMBER, *map(str.lower, _QUOTED_WORDS)})
NO_NUMBER = sorted(
    {*NO_VALUE, *_QUOTED_WORDS, *(case(word) for word in MISSING_NUMBER for case in (str.lower, str.upper, str.title))}
)
NUMBER_LIKE = re.compile(rf"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?{STORED_NUMBER}?")

_BLANKS = " \t\r\n\0\u00a0\u202f\u200b\ufeff"
_GROUPERS = " '\u00a0\u202f\u2019"
_LABEL_ROLES = ("origin", "line", "animal", "cage", "organoid", "sample", "image", "field", "batch", "plate")
_OTHER_LABELS = (
    "id",
    "label",
    "name",
    "code",
    "group",
    "clone",
    "strain",
    "genotype",
    "construct",
    "guide",
    "experiment",
)
_LABEL_HEADINGS = frozenset(map(bare_name, (*_OTHER_LABELS, *usual_names(*_LABEL_ROLES))))
_PEEK, _ROWS_FOR_THREADS = 64, 100_000
_MISSING_CELLS, _MISSING_NUMBERS, _NULL = from_strings(NO_VALUE), from_strings(ABSENT_NUMBER), pa.nulls(1, "string")[0]
_ONE = from_strings(["1"])[0]
_LETTER = re.compile("[b-df-hj-z]")
_NUMBERING = re.compile(r"[1-9]\d*\.[1-9]\d?")
# A fraction that cannot be a number of thousands, as 1.234 can.
_CLEAR_FRACTION = re.compile(r"-?(?:0(?=[.,])|[1-9]\d*(?=[.,](?!\d{3}$))|[1-9]\d{3,})([.,])\d+(?:[eE][-+]?\d+)?")


def _number_pattern(mark: str) -> str:
    grouper = "[" + _GROUPERS + ("," if mark == "." else ".") + "]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouper}\d{{3}})+)"
    return rf"(?i)^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)$|{STORED_NUMBER}$"


def clean_name(cell: str) -> str:
    """A heading, without the apostrophe that our writer puts before text that looks like a formula."""
    text = unicodedata.normalize("NFC", cell.rstrip(_MARKS).strip().strip(_BLANKS))
    return text[1:] if text.startswith("'") and re.match(f"(?s)'{FORMULA_START}", text) else text


def heads_labels(name: str) -> bool:
    """Whether a heading, such as `patient` or `cell_id`, is that of names and not of measurements."""
    return bare_name(name) in _LABEL_HEADINGS or name.lower().endswith(("_id", " id"))


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark of the first cell that can only be a fraction, or ""."""
    return next((found[1] for found in map(_CLEAR_FRACTION.fullmatch, cells) if found), "")


def tidy_columns(columns: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Without outer spaces, with accents composed, and with nulls for cells such as `NA`."""
    return thread_map(_tidy, columns, _threads(columns))


def typed_columns(
    names: Sequence[str], columns: Sequence[pa.ChunkedArray], text: Collection[str], separator: str, mark: str = ""
) -> list[pa.ChunkedArray]:
    """Tidy columns as numbers, where that loses nothing.

    `text` holds the folded names of those that stay text, and `mark` is the decimal mark of those that are numbers
    already.
    """

    def read(index: int) -> dict[str, pa.ChunkedArray]:
        return {} if text and fold_name(names[index]) in text else number_readings(columns[index])

    readings = thread_map(read, range(len(names)), _threads(columns))
    # A column such as `1,234` reads either way; the file's other columns may show which is meant.
    shown = {mark, *(mark for reading in readings if len(reading) == 1 for mark in reading)} - {""}
    marks = shown or ({"."} if separator != ";" else {","})

    def settle(index: int) -> pa.ChunkedArray:
        values = _choose(columns[index], readings[index], marks, bool(shown))
        return _keep_spellings(names[index], columns[index], values)

    return thread_map(settle, range(len(names)), _threads(columns))


def _threads(columns: Sequence[pa.ChunkedArray]) -> int | None:
    return None if columns and len(columns[0]) >= _ROWS_FOR_THREADS else 1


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


def number_readings(column: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    """The column as numbers, by the decimal mark that makes it so; by "" if the mark does not matter."""
    if column.type != pa.string():
        return {"": column}
    if column.null_count == len(column):
        return {"": column.cast(pa.float64())}
    peeked = [cell.casefold() for cell in column[:_PEEK].to_pylist() if cell]
    if any(_LETTER.search(cell) and cell.lstrip("+-") not in (*ABSENT_NUMBER, "inf", "infinity") for cell in peeked):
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
    if cells.null_count == len(cells) or has_ids(cells):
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
    return _as_typed(column)


def _as_typed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without our marks, and the apostrophe that our writer puts before text that looks like a formula."""
    if _bytes_within(column, "("):
        return column
    column = pc.utf8_rtrim(column, _MARKS)
    if pc.any(pc.starts_with(column, "'")).as_py():
        return pc.replace_substring_regex(column, f"(?s)^'({FORMULA_START})", r"\1")
    return column


def _keep_spellings(name: str, cells: pa.ChunkedArray, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text in place of numbers that would merge labels, as of `1.1` and `1.10`, or respell an id such as `1E5`."""
    if cells.type != pa.string() or values.type != pa.float64():
        return values
    if heads_labels(name) and pc.any(pc.ends_with(cells, QUOTED)).as_py():
        return _as_typed(cells)
    spellings = pc.utf8_rtrim(_nulled(cells, values.is_null()), STORED_NUMBER)
    are_labels = heads_labels(name) or _look_like_numbering(name, spellings)
    if not (are_labels and pc.any(pc.match_substring_regex(spellings, r"[.,]\d+0$|\d[eE]")).as_py()):
        n_values = pc.count_distinct(values).as_py()
        if n_values == len(values) - values.null_count or n_values == pc.count_distinct(spellings).as_py():
            return values
    # The column may be a measurement all the same, so `numbers` must be able to read it.
    spellings = pc.replace_substring(spellings, ",", ".")
    with suppress(InputError):
        if np.array_equal(numbers(pa.table([spellings], [name]), name), to_numpy(values), equal_nan=True):
            return spellings
    return values


def _look_like_numbering(name: str, spellings: pa.ChunkedArray) -> bool:
    """Whether cells count on as 1.9 and 1.10 do, or are one label throughout.

    A measurement has no closing zeros, or else the same number of decimals in each row.
    """
    if not all(_NUMBERING.fullmatch(cell) for cell in spellings[:_PEEK].to_pylist() if cell):
        return False
    distinct = spellings.drop_null().unique().to_pylist()
    if columns_with_roles([name], "concentration", "time") or not all(map(_NUMBERING.fullmatch, distinct)):
        return False
    n_decimals = {len(cell.partition(".")[2]) for cell in distinct}
    return len(n_decimals) > 1 or len(distinct) == 1 < len(spellings)
