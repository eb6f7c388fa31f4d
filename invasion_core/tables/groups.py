"""Groups of a table's rows that agree in some columns."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.tables.changes import changes
from invasion_core.values.arrays import from_numpy, single_chunk, to_numpy
from invasion_core.values.labels import label_codes, label_texts, natural_order, read_labels

Rows = NDArray[np.intp]

_ROWS_AT_ONCE = 2**13


class RowGroups(NamedTuple):
    codes: Rows
    """Each row's group, or -1 where a label is missing."""
    firsts: Rows
    """Each group's first row."""
    labels: pa.Table
    """A row per group, with the columns that made it."""

    def names(self, separator: str = "/") -> list[str]:
        columns = [label_texts(column) for column in self.labels.columns]
        return [separator.join(parts) for parts in zip(*columns, strict=True)]


def group_rows(
    table: pa.Table, names: Sequence[str], *, natural: bool = False, wells: Collection[str] = ()
) -> RowGroups:
    """Group rows by what their labels mean, in order of appearance or else in `natural` order.

    `wells` are the columns that hold well names. With no `names`, all rows are one group.
    """
    names = list(dict.fromkeys(names))
    stored, firsts = distinct_rows(table, names)
    distinct = table.select(names).take(from_numpy(firsts)) if names else table
    columns = [read_labels(distinct[name], name, wells=name in wells) for name in names]
    labelled = np.ones(len(firsts), np.bool_)
    keys: list[NDArray[np.integer]] = [np.zeros(len(firsts), np.intp)]
    for column in columns:
        labelled &= column.codes >= 0
        ranks = np.append(np.argsort(natural_order(column.values)), -1)[column.codes] if natural else column.codes
        keys.append(ranks)
    kept = np.flatnonzero(labelled)
    merged, leaders = sorted_groups(*(key[kept] for key in keys))
    if not natural:
        merged, leaders = np.argsort(np.argsort(leaders))[merged], np.sort(leaders)
    group_of = np.full(len(firsts), -1, np.intp)
    group_of[kept] = merged
    leaders = kept[leaders]
    labels = [column.values.take(from_numpy(column.codes[leaders])) for column in columns]
    return RowGroups(group_of[stored], firsts[leaders], pa.Table.from_arrays(labels, names))


def sorted_groups(*keys: NDArray[Any]) -> tuple[Rows, Rows]:
    """A code per row for its combination of numeric keys, in their sorted order, and each code's first row."""
    combined = np.zeros(len(keys[0]), np.intp)
    for key in keys:
        distinct, codes = np.unique(key, return_inverse=True)
        _, firsts, combined = np.unique(combined * len(distinct) + codes, return_index=True, return_inverse=True)
    return combined, firsts


def members(codes: NDArray[np.integer], count: int) -> list[Rows]:
    """The rows that have each code."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=count))[:-1])


def largest_rows(values: NDArray[np.float64], codes: Rows) -> Rows:
    """For each code in use, in their order, its first row of the greatest value. NaN is less than any number."""
    greatest = np.full(codes.max(initial=-1) + 1, np.nan)
    np.fmax.at(greatest, codes, values)
    candidates = np.flatnonzero((values == greatest[codes]) | np.isnan(greatest[codes]))
    return candidates[np.unique(codes[candidates], return_index=True)[1]]


def distinct_rows(table: pa.Table, names: Sequence[str]) -> tuple[Rows, Rows]:
    """A code per row for its values exactly as stored, nulls too, and each code's first row, in order of appearance.

    This is for ids and file names. A study's labels go through `group_rows`.
    """
    # A group's rows mostly follow each other, so only the first of each such run is looked up.
    starts_run = np.ones(len(table), bool)
    if not any(pa.types.is_nested(table[name].type) for name in names):
        starts_run[1:] = changes(table, names)
    heads = np.flatnonzero(starts_run)
    codes = np.zeros(len(heads), np.intp)
    for column in map(table.column, names):
        own, labels = label_codes(column.take(from_numpy(heads)) if len(heads) < len(table) else column)
        codes = label_codes(from_numpy(codes * (len(labels) + 1) + own))[0].astype(np.intp)
    # Codes appear in ascending order, so their running maximum steps up at each first row.
    firsts = np.maximum.accumulate(codes).searchsorted(np.arange(codes.max(initial=-1) + 1))
    return codes.repeat(np.append(heads[1:], len(table)) - heads), heads[firsts]


def is_steady(table: pa.Table, name: str, leaders: Rows) -> bool:
    """Whether each row has the same value as row `leaders[row]`, such as the first of its group."""
    column = single_chunk(table[name])

    def agree(start: int) -> bool:
        rows = slice(start, start + _ROWS_AT_ONCE)
        own, led = column[rows], column.take(from_numpy(leaders[rows]))
        # To Arrow, NaN equals nothing.
        return own.equals(led) or (
            pa.types.is_floating(own.type) and np.array_equal(to_numpy(own), to_numpy(led), True)
        )

    return not pa.types.is_nested(column.type) and all(map(agree, range(0, len(column), _ROWS_AT_ONCE)))
