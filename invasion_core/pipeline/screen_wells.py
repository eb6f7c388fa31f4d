"""Matching image files to the wells of a plate map."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from invasion_core.columns import find_column, list_names
from invasion_core.errors import InputError, blaming
from invasion_core.io.atomic import PathLike
from invasion_core.io.sample_sheet import read_plate_grid
from invasion_core.io.tables import read_table
from invasion_core.pipeline.screen_names import USE_A_PATTERN, NamedFile, well_at
from invasion_core.screen.analysis.layout import ALIASES, Columns, find_metadata, label_headers
from invasion_core.wells import canonical_well

Key = tuple[str, str]
"""A plate and a well."""


class PlateMap(NamedTuple):
    rows: dict[Key, int]
    """The plate is "" in a map that has no such column, and so describes every plate."""
    columns: pa.Table
    """The columns other than plate and well."""

    @property
    def plates(self) -> list[str]:
        return list(dict.fromkeys(plate for plate, _ in self.rows if plate))


def read_map_table(path: PathLike, columns: Columns | None = None, text: Sequence[str] = ()) -> pa.Table:
    """A plate map with a column of wells, from a file that has one, gives rows and columns, or draws a grid."""
    columns = columns or Columns()
    expect = (columns.concentration or "concentration", "row", "column")
    table = read_table(path, expect=expect, text=[*label_headers(columns), *text])
    names = table.column_names
    with blaming(path):
        if find_metadata(names, columns.well or "well", *ALIASES["well"]):
            return table
        if (row := find_column(names, "row")) and (column := find_column(names, "column", "col")):
            places = zip(_texts(table, row), _texts(table, column), strict=True)
            return table.append_column("well", pa.array([well_at(*at) or " ".join(at) for at in places], pa.string()))
    if (grid := read_plate_grid(path)) is None:
        raise InputError(f"{path}: a plate map is a grid, or has a column 'well'; this has {list_names(names)}")
    return grid


def read_plate_map(path: PathLike) -> PlateMap:
    table = read_map_table(path)
    with blaming(path):
        plate, well = (find_metadata(table.column_names, *ALIASES[role]) for role in ("plate", "well"))
        typed = _texts(table, well)
        wells = map(canonical_well, typed)
        rows: dict[Key, int] = {}
        for index, (barcode, name) in enumerate(zip(_texts(table, plate), wells, strict=True)):
            if name is None:
                raise InputError(f"data row {index + 1:,}: {typed[index]!r} is not a well such as A1 or P24")
            if plate and not barcode:
                raise InputError(f"column {plate!r}, data row {index + 1:,}: the plate is missing")
            if (first := rows.setdefault((barcode, name), index)) != index:
                raise InputError(f"data rows {first + 1:,} and {index + 1:,} both describe well {name}")
        if not rows:
            raise InputError("the plate map has no rows")
    return PlateMap(rows, table.drop_columns([name for name in (plate, well) if name]))


def _texts(table: pa.Table, column: str | None) -> list[str]:
    cells = table[column].to_pylist() if column else [None] * len(table)
    return ["" if cell is None else str(cell).strip() for cell in cells]


def group_by_well(
    files: Sequence[NamedFile], plates: Sequence[str], stated: bool, notes: list[str]
) -> dict[Key, list[NamedFile]]:
    """Each well's files. `plates` are those expected, and `stated` says that each source is a plate's name."""
    names = _known_plates(files, plates, stated, notes) if plates else _own_plates(files, stated, notes)
    wells: dict[Key, list[NamedFile]] = defaultdict(list)
    seen: dict[tuple[str, ...], Path] = {}
    for file, plate in zip(files, names, strict=True):
        if (first := seen.setdefault((plate, *file[2:]), file.path)) != file.path:
            raise InputError(
                f"{first} and {file.path} both seem to be the same image of plate {plate!r}, well {file.well}. "
                + USE_A_PATTERN
            )
        wells[plate, file.well].append(file)
    return dict(wells)


def _own_plates(files: Sequence[NamedFile], stated: bool, notes: list[str]) -> list[str]:
    """Sources are plates if they repeat a well. Otherwise they are more likely treatments."""
    folder = Path(os.path.commonpath([os.path.dirname(os.path.abspath(file.path)) for file in files])).name or "plate"
    sources = list(dict.fromkeys(file.source for file in files))
    repeated = len({(file.source, file.well) for file in files}) > len({file.well for file in files})
    if stated or repeated or len(sources) == 1:
        return [file.source or folder for file in files]
    notes.append(
        f"no well comes twice, so {list_names(sources)} were taken as one plate; {{plate}} in --pattern parts them"
    )
    return [folder] * len(files)


def _known_plates(files: Sequence[NamedFile], plates: Sequence[str], stated: bool, notes: list[str]) -> list[str]:
    mentions = {plate: _mention(plate) for plate in plates}

    @cache
    def plate_in(text: str) -> str | None:
        if text in mentions:
            return text
        spans = {plate: found.span() for plate, mention in mentions.items() if (found := mention.search(text))}
        # `P1_rep2` is not also a mention of `P1`.
        widest = [
            plate
            for plate, span in spans.items()
            if not any(other != span and other[0] <= span[0] and span[1] <= other[1] for other in spans.values())
        ]
        if len(widest) > 1:
            raise InputError(f"{text!r} could name the plates {list_names(widest)}. {USE_A_PATTERN}")
        return widest[0] if widest else None

    def plate_of(file: NamedFile) -> str | None:
        places = [file.source] if stated else [file.source, *reversed(Path(os.path.abspath(file.path)).parts)]
        return next(filter(None, map(plate_in, places)), None)

    found = [plate_of(file) for file in files]
    if any(found):
        return [
            plate or file.source or file.path.absolute().parent.name for file, plate in zip(files, found, strict=True)
        ]
    if len(plates) > 1 or stated:
        raise InputError(
            f"{files[0].path}: neither this name nor any other holds one of the plates {list_names(plates)}"
        )
    notes.append(f"no file's name holds the plate {plates[0]!r}, so all were taken to be of it")
    return [plates[0]] * len(files)


def _mention(plate: str) -> re.Pattern[str]:
    if plate.isdecimal() and len(plate) < 4:
        # A short number could be anything, unless it stands first or follows the word.
        return re.compile(rf"(?:^|(?<![a-z0-9])p(?:late)?[ _-]*)0*{int(plate)}(?![a-z0-9])", re.I)
    body = "[ _-]?".join(map(re.escape, re.split(r"[ _-]", plate)))
    return re.compile(rf"(?<![a-z0-9]){body}(?![a-z0-9])", re.I)
