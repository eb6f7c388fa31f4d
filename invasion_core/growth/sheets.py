"""Readings as laboratories write them: a row per time, words among the numbers, and calliper pairs."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from invasion_core.errors import InputError
from invasion_core.tables.columns import list_names
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import is_unheaded
from invasion_core.values.arrays import Floats, from_strings, is_number, is_text
from invasion_core.values.labels import label_codes, plain_column
from invasion_core.values.numeric import MISSING_NUMBER, numbers
from invasion_core.values.wells import canonical_well
from invasion_core.values.wording import counted

LENGTH, WIDTH = ("length", "l", "tumor_length", "tumour_length"), ("width", "w", "tumor_width", "tumour_width")
CALLIPER_NOTE = "Volumes are length x width\u00b2 / 2, with the longer side as length; `value` names another reading."

_UNDETECTED = re.compile(
    r"<.*|b[dl][lq]|bql|lod|np|cr|cured?|undetect\w*|(not|non)[ -]?(palpable|detect\w+)|no tumou?r|tumou?r[ -]free"
)
_FATE = re.compile(r"(found )?(dead|died|death|sac|euth|cull|kill|removed|endpoint)")
_SIDES = re.compile(r"(\d+(?:[.,]\d+)?)\s*[x\u00d7*]\s*(\d+(?:[.,]\d+)?)", re.IGNORECASE)
_IMAGE_ENDING = re.compile(r"(?<=[\d)]),?\s*Image \d+$", re.IGNORECASE)
_STATISTIC = re.compile(r"(?<![a-z])(std ?(err|dev)|sem|sd)(?![a-z])|^(mean|average|n)$", re.IGNORECASE)
_REPLICATE_ENDING = re.compile(r"([\s_.:#-]+(rep|mouse|[ymr])?\s*\d+|\s*\(?\b[A-P]\d\d?\)?)$", re.IGNORECASE)


class Words:
    """Takes columns as readings, and keeps count of the words that stood among them."""

    def __init__(self, stars_exclude: bool = False) -> None:
        self.stars_exclude = stars_exclude
        self.has_sides = False
        self.missing: list[str] = []
        self.undetected: list[str] = []

    def readings(self, table: pa.Table, index: int) -> Floats:
        """`dead` is a missing reading, and `not palpable` or `<5` a zero. A mistyped number is still an error."""
        name, column = table.column_names[index], plain_column(table[index])
        if not is_text(column.type):
            return numbers(table.select([index]), name)
        codes, distinct = label_codes(column)
        cells = [str(cell).strip() for cell in distinct.to_pylist()]
        counts = np.bincount(codes[codes >= 0], minlength=len(cells))
        # The reader could not settle the decimal mark of a column that it took for text.
        decimal_comma = any(re.fullmatch(r"-?\d+,(\d\d?|\d{4,})", cell) for cell in cells)
        for code, cell in enumerate(cells):
            if _UNDETECTED.fullmatch(cell.lower()):
                self.undetected += [cell] * counts[code]
                cells[code] = "0"
            elif sides := _SIDES.fullmatch(cell):
                length, width = np.array([side.replace(",", ".") for side in sides.groups()], np.float64)
                cells[code], self.has_sides = f"{calliper_volume(length, width):.12e}", True
            elif not re.search(r"\d", cell) or _FATE.match(cell.lower()) or (self.stars_exclude and cell[-1] == "*"):
                self.missing += [] if cell.lower() in ("", *MISSING_NUMBER) else [cell] * counts[code]
                cells[code] = ""
            elif decimal_comma and "." not in cell:
                cells[code] = cell.replace(",", ".")
        return numbers(result_table({name: take(from_strings(cells), codes)}), name)

    def notes(self) -> list[str]:
        meanings = {"missing": self.missing, "below the detection limit": self.undetected}
        volumes = [CALLIPER_NOTE] if self.has_sides else []
        return volumes + [
            f"Took {counted(len(words), 'reading')} as {meaning}: {list_names(dict.fromkeys(words))}."
            for meaning, words in meanings.items()
            if words
        ]


def calliper_volume(one: Floats, other: Floats) -> Floats:
    return np.maximum(one, other) * np.minimum(one, other) ** 2 / 2


def without_empty_formulas(volumes: Floats, lengths: Floats) -> Floats:
    """A spreadsheet works out a volume of 0 for an animal that was not measured. That is no cure."""
    return np.where((volumes == 0) & np.isnan(lengths), np.nan, volumes)


def from_row_per_time(table: pa.Table, time: str, skipped: Sequence[str], notes: list[str]) -> pa.Table:
    """A long table from one with a column per unit, as Prism and Incucyte write. Headings name the arms."""
    # Prism writes a star after each value that its user excluded.
    names, words = table.column_names, Words(stars_exclude=True)
    chosen = [index for index, name in enumerate(names) if name not in (time, *skipped) and not _STATISTIC.search(name)]
    # Before the first heading stand only the row numbers that pandas and R save.
    start = next((index for index, name in enumerate(names) if not is_unheaded(name)), 0)
    chosen = [index for index in chosen if index >= start and has_digits(table[index])]
    if len(chosen) < 2:
        raise InputError(f"no column 'id'; the columns are {list_names(names)}. Name another with `id`")
    headings: list[str] = []
    for index in chosen:
        # Prism heads only the first of an arm's columns, which may be empty.
        above = (name for name in names[index::-1] if name != time and not is_unheaded(name))
        headings.append(next(above, names[index]).lstrip(": "))
    headings = _as_written(headings)
    readings = np.array([words.readings(table, index) for index in chosen])
    _refuse_summaries(headings, readings)
    if all(map(_IMAGE_ENDING.search, headings)):
        import pandas as pd

        wells = pd.DataFrame(readings).groupby([_IMAGE_ENDING.sub("", heading) for heading in headings]).mean()
        headings, readings = wells.index.tolist(), wells.to_numpy()
        notes.append("The images of each well were averaged.")
    arms = _arms(headings)
    ids = headings if len(set(headings)) == len(headings) else _numbered(headings)
    unit, row = np.divmod(np.arange(readings.size), len(table))
    columns = {"id": take(from_strings(ids), unit)} | ({"treatment": take(from_strings(arms), unit)} if arms else {})
    columns[time] = take(table[time], row)
    columns["y"] = readings.ravel()
    notes.append(f"Each row is a time, from {time!r}, and each of {len(headings):,} columns a unit.")
    if others := [name for index, name in enumerate(names) if index not in chosen and name != time]:
        notes.append(f"These columns were not read as units: {list_names(others)}.")
    notes += words.notes()
    return result_table(columns)


def has_leading_clock(table: pa.Table) -> bool:
    """Prism's first column is X, whatever its heading, and the headings after it repeat or are blank."""
    first, *others = table.column_names
    has_replicates = len(set(_as_written(others))) < len(others) or any(map(is_unheaded, others))
    if not has_replicates or first in others or not is_number(table[first].type):
        return False
    return bool((np.diff(numbers(table, first)) > 0).all())


def _as_written(headings: list[str]) -> list[str]:
    """pandas numbers the headings that repeat, as `Group 1`, `Group 1.1` and `Group 1.2`."""
    written: list[str] = []
    for heading in headings:
        stem, _, number = heading.rpartition(".")
        written.append(stem if stem in written and number == str(written.count(stem)) else heading)
    return written


def _refuse_summaries(headings: list[str], readings: Floats) -> None:
    """Prism's columns of mean, SD and N would pass for three animals."""
    arms = [readings[np.equal(headings, heading)] for heading in dict.fromkeys(headings)]
    if {len(columns) for columns in arms} not in ({2}, {3}):
        return
    for columns in arms:
        mean, spread, *counts = columns[:, np.isfinite(columns).all(axis=0)]
        is_spread = len(mean) > 2 and (spread < mean / 2).mean() > 0.75
        if not is_spread or any((count % 1).any() or (np.diff(count) > 0).any() for count in counts):
            return
    raise InputError(
        "each arm's columns look like a mean with its SD or SEM, and not like animals. Export the single readings"
    )


def has_digits(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(plain_column(column).cast(pa.large_string()), r"^\W*\d")).as_py())


def _arms(headings: list[str]) -> list[str] | None:
    """Headings that repeat are arms, as are those that do once a replicate's number or well is taken off."""
    if all(map(canonical_well, headings)) and len(set(headings)) == len(headings):
        return None
    stems = [_REPLICATE_ENDING.sub("", heading) or heading for heading in headings]
    for arms in (headings, stems, [heading.rstrip("0123456789") or heading for heading in headings]):
        if 1 < len(set(arms)) < len(arms):
            return arms
    return None


def _numbered(headings: list[str]) -> list[str]:
    return [f"{heading} {headings[: place + 1].count(heading)}" for place, heading in enumerate(headings)]
