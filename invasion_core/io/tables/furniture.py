"""Leaving out the rows of a table that are not data: blank rows, units under the header, and totals at the end."""

import logging
import re
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from invasion_core.io.tables.cells import ABSENT_NUMBER, NUMBER_LIKE, number_readings
from invasion_core.tables.roles import AVERAGE_WORDS, SPREAD_WORDS
from invasion_core.values.arrays import from_strings, to_numpy

logger = logging.getLogger(__name__)

_PEEK = 64
SUMMARY_WORD = re.compile(rf"(?:grand )?({'|'.join(AVERAGE_WORDS + SPREAD_WORDS)})\s*:?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|-")
# No unit starts with a number or holds one as a word, but for reciprocals and powers of ten: 1/um2, x 10^3.
_QUANTITY = re.compile(r"(^\W*| )(?!1 ?/ ?[^\W\d]|10\^)\d")


def without_furniture(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    if all(column.null_count for column in columns):
        filled = reduce(pc.or_, [column.is_valid() for column in columns])
        columns = [column.filter(filled) for column in columns]
    count = len(columns[0])
    if count < 3:
        return columns
    if _starts_with_units(columns):
        logger.warning("left out the row of units below the header")
        columns = [column[1:] for column in columns]
    stop = _end_of_data(columns)
    return columns if stop == len(columns[0]) else [column[:stop] for column in columns]


def _end_of_data(columns: list[pa.ChunkedArray]) -> int:
    """The first of the rows such as `Mean` and `SD` that end a table, or else its length."""
    count = len(columns[0])
    texts = [(place, column) for place, column in enumerate(columns) if column.type == pa.string()]
    captions: dict[int, tuple[int, str]] = {}
    for row in range(count - 1, 0, -1):
        cells = [(place, column[row].as_py()) for place, column in texts]
        words = [(place, cell) for place, cell in cells if cell and not NUMBER_LIKE.fullmatch(cell)]
        if len(words) != 1 or not SUMMARY_WORD.fullmatch(words[0][1]):
            break
        place, word = words[0]
        # A label that other rows have too is a group.
        if pc.sum(pc.equal(columns[place], from_strings([word])[0])).as_py() > 1:
            break
        captions[row] = place, word
    stop = next((row for row in sorted(captions) if _is_summary(columns, row, *captions[row])), count)
    for row in range(stop, count):
        logger.warning("left out the row %r below the data", captions[row][1])
    return stop


def _is_summary(columns: list[pa.ChunkedArray], row: int, place: int, word: str) -> bool:
    """The word is no proof, since `SD` is also stable disease. It must stand among numbers, or beside ids that are
    blank, or beside numbers that sum up those above.
    """
    above = columns[place][:row]
    could_be_response = word.upper() == "SD"
    if above.null_count == row:
        return not (could_be_response and columns[0][row].is_valid and place > 0)
    if number_readings(above):
        return True
    others = columns[:place] + columns[place + 1 :]
    blank = [column for column in others if not column[row].is_valid and not column[:row].null_count]
    starts_row = not any(column[row].is_valid for column in columns[:place])
    lacks_id = any(column is columns[0] for column in blank)
    lacks_label = any(not number_readings(column[:row]) for column in blank)
    if starts_row and (lacks_id or (lacks_label and not could_be_response)):
        return True
    among_ids = bool(pc.all(pc.match_substring_regex(above, r"\d")).as_py())
    agreements = []
    for column in others:
        if column[row].is_valid and (readings := number_readings(column[: row + 1])):
            agreements.append(any(_sums_up(to_numpy(values), word, among_ids) for values in readings.values()))
    if not agreements:
        return len(blank) > 1 or word.endswith(":")
    return 2 * sum(agreements) > len(agreements) or (starts_row and any(agreements)) or word.endswith(":")


def _sums_up(values: NDArray[np.float64], word: str, among_ids: bool) -> bool:
    """Whether the last value is what `word` says of the others."""
    stated = values[-1]
    data = values[:-1][np.isfinite(values[:-1])]
    if len(data) < 2 or not np.isfinite(stated):
        return False
    word = word.lower().rstrip(": ")
    decimals = len(np.format_float_positional(float(stated), trim="-").partition(".")[2])
    rounding = 0.5 * 10.0**-decimals
    if word in ("sd", "std", "stdev"):
        # Among words the tolerance is narrow, since a patient's value could be near the others' spread.
        spreads = [data.std(), data.std(ddof=1)]
        return bool(np.isclose(stated, spreads, rtol=0.02, atol=rounding if among_ids else 0).any())
    statistics = {"mean": data.mean(), "average": data.mean(), "avg": data.mean(), "median": np.median(data)}
    statistics["sem"] = data.std(ddof=1) / np.sqrt(len(data))
    return bool(np.isclose(stated, statistics.get(word, data.sum()), rtol=0.01, atol=rounding))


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
        if not isinstance(cell, str) or (cell != "-" and cell.lower() in ABSENT_NUMBER):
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
