"""Sheets with two rows of headings: the days above, and under each day what was measured, as `L`, `W` and `V`."""

from collections import Counter
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from invasion_core.io.tables import is_parquet, read_cells
from invasion_core.io.tables.cells import clean_name
from invasion_core.tables.columns import fold_name
from invasion_core.values.times import label_kind


def with_times_above(path: Path, table: pa.Table) -> pa.Table:
    """The `table` read from `path`, with headings that repeat named for the time above them, as `V 7`."""
    names = table.column_names
    repeats = Counter(names)
    if max(repeats.values(), default=0) < 2 or not (above := _row_above(path, names)):
        return table
    renamed, time, under_time = [], "", set[str]()
    for name, upper in zip(names, above, strict=True):
        # A merged cell holds its time in the first of its columns alone.
        if upper or name in under_time:
            time, under_time = upper if label_kind(upper) is not None else "", set()
        under_time.add(name)
        if time and repeats[name] > 1:
            name = f"{name} {time}" if label_kind(time) else f"{name} time {time}"
        elif fold_name(upper) in ("id", "use"):
            name = upper
        renamed.append(name)
    return table.rename_columns(renamed)


def with_sparse_headings(path: Path, table: pa.Table) -> pa.Table:
    """Prism heads only the first of each arm's columns, and so empty a row passes for a title."""
    names = table.column_names
    if names != [f"column_{number + 1}" for number in range(len(names))]:
        return table
    for above, row in pairwise(_head_rows(path, len(names))):
        if row and row[0][:1].isdigit():
            is_header = not above[0][:1].isdigit() and sum(map(bool, above[1:])) > 1
            headings = [upper or name for upper, name in zip(above, names, strict=False)]
            return table.rename_columns(headings) if is_header else table
    return table


def _row_above(path: Path, names: list[str]) -> list[str]:
    for above, row in pairwise(_head_rows(path, len(names))):
        if any(row) and all(cell in ("", name) for cell, name in zip(row, names, strict=False)):
            return above[: len(names)]
    return []


def _head_rows(path: Path, width: int) -> list[list[str]]:
    if is_parquet(path):
        return []
    # Above each sheet's first row stands a blank one, and not the end of another sheet.
    rows = [row for sheet in read_cells(path, whole=False)[0].values() for row in [[], *sheet]]
    return [[clean_name(cell) for cell in row] + [""] * (width - len(row)) for row in rows]
