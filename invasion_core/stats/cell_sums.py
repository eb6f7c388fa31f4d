"""A table reduced to sums over each combination of its labels, which is all that a comparison needs."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.runtime.threads import Progress
from invasion_core.stats.pieces import PIECE_ROWS, reduce_pieces
from invasion_core.stats.summaries import sums_by_code
from invasion_core.tables.groups import Rows, distinct_rows
from invasion_core.tables.left_out import usable_rows
from invasion_core.tables.object_rules import REASONS
from invasion_core.tables.objects import AT_START, object_checks
from invasion_core.tables.widths import width_sums
from invasion_core.values.arrays import Floats, from_numpy, single_chunk, to_numpy
from invasion_core.values.labels import label_codes, plain_column
from invasion_core.values.numeric import numbers

NO_LOGARITHM = "with a {} of zero or less, which has no logarithm"

_SIZE = re.compile(r"area|volume|perimeter|diameter|radius|length|size", re.IGNORECASE)


@dataclass(frozen=True)
class CellSums:
    labels: pa.Table
    """A row per cell."""
    products: Floats
    """(cells, values, terms, terms) sums of products of the terms 1, the value and each covariate."""
    origins: Floats
    """(values, terms): what was taken from each term, so that large numbers keep the digits in which they differ."""
    left_out: Counter[str]
    widths: Floats
    """(cells, values, sums), as `tables.widths` has them."""


def sum_cells(
    tables: Iterable[pa.Table],
    keys: Sequence[str],
    values: Sequence[str],
    covariates: Sequence[str],
    scale: str,
    threads: int | None = None,
    progress: Progress | None = None,
) -> CellSums:
    """Reduce the pieces of a table, holding a few at a time. The next is fetched meanwhile."""
    reduce = partial(_sum_piece, keys=keys, values=values, covariates=covariates, scale=scale)
    parts: list[CellSums] = []
    with closing(reduce_pieces(reduce, tables, threads, progress, read_ahead=True)) as reduced:
        for part in reduced:
            parts.append(part)
            if sum(len(each.labels) for each in parts[1:]) > max(len(parts[0].labels), PIECE_ROWS // 4):
                parts = [_merged(parts)]
    return _merged(parts)


def _sum_piece(
    table: pa.Table, keys: Sequence[str], values: Sequence[str], covariates: Sequence[str], scale: str
) -> CellSums:
    codes, n_rows, examples = _cells(table, keys)
    present = np.flatnonzero(n_rows)
    n_terms = len(covariates) + 2
    products = np.zeros((len(present), len(values), n_terms, n_terms))
    origins = np.zeros((len(values), n_terms))
    left_out, widths = Counter[str](), []
    for index, value in enumerate(values):
        terms, usable, reasons = _terms(table, value, covariates, scale)
        # An object that does not count is told of once, however many values there are.
        told = {*REASONS.values(), AT_START}.intersection(left_out)
        left_out += Counter({why: count for why, count in reasons.items() if why not in told})
        widths.append(width_sums(table, codes, usable, len(n_rows))[present])
        own = codes[usable] if reasons else codes
        if not len(own):
            continue
        origins[index, 1:] = [term[0] for term in terms]
        terms = [term - term[0] for term in terms]
        weights = {(0, place): term for place, term in enumerate(terms, 1)}
        for first, second in combinations_with_replacement(range(len(terms)), 2):
            weights[first + 1, second + 1] = terms[first] * terms[second]
        products[:, index, 0, 0] = (np.bincount(own, minlength=len(n_rows)) if reasons else n_rows)[present]
        for (first, second), weight in weights.items():
            sums = np.bincount(own, weight, len(n_rows))[present]
            products[:, index, first, second] = products[:, index, second, first] = sums
    labels = table.select(keys).take(from_numpy(examples[present]))
    labels = pa.Table.from_arrays([plain_column(column) for column in labels.columns], keys)
    return CellSums(labels, products, origins, left_out, np.stack(widths, axis=1))


def _terms(
    table: pa.Table, value: str, covariates: Sequence[str], scale: str
) -> tuple[list[Floats], NDArray[np.bool_], Counter[str]]:
    """The value and covariates of the usable rows. Sizes go on the value's scale."""
    names = [value, *covariates]
    columns = [numbers(table, name) for name in names]
    logged = [scale == "log10" and (name == value or bool(_SIZE.search(name))) for name in names]
    checks = object_checks(table, value)
    for name, column, is_logged in zip(names, columns, logged, strict=True):
        checks[f"with a missing or infinite {name}"] = np.isfinite(column)
        if is_logged:
            checks[NO_LOGARITHM.format(name)] = column > 0
    usable, reasons = usable_rows(len(table), checks)
    columns = [column[usable] for column in columns] if reasons else columns
    terms = [np.log10(column) if is_logged else column for column, is_logged in zip(columns, logged, strict=True)]
    return terms, usable, reasons


def _cells(table: pa.Table, keys: Sequence[str]) -> tuple[Rows, Rows, Rows]:
    """A code per row, and for each code its number of rows and one of them. Unused codes save hashing."""
    codes, count = np.zeros(len(table), np.intp), 1
    for name in keys:
        column = single_chunk(table[name])
        if pa.types.is_dictionary(column.type) and not column.null_count:
            own, size = to_numpy(column.indices), len(column.dictionary)
        else:
            own, labels = label_codes(column)
            own, size = own + 1, len(labels) + 1
        codes *= size
        codes += own
        count *= size
        if count > PIECE_ROWS:
            dense, distinct = label_codes(from_numpy(codes))
            codes, count = dense.astype(np.intp), len(distinct)
    examples = np.zeros(count, np.intp)
    examples[codes] = np.arange(len(codes))
    return codes, np.bincount(codes, minlength=count), examples


def _merged(parts: Sequence[CellSums]) -> CellSums:
    origins = parts[0].origins
    for part in reversed(parts):
        counts = part.products[:, :, 0, :1].sum(axis=0)
        origins = np.where(counts > 0, part.origins, origins)
    moved = []
    for part in parts:
        shift = np.tile(np.eye(origins.shape[1]), (len(origins), 1, 1))
        shift[:, :, 0] += part.origins - origins
        moved.append(shift @ part.products @ shift.transpose(0, 2, 1))
    labels = pa.concat_tables([part.labels for part in parts])
    codes, firsts = distinct_rows(labels, labels.column_names)
    left_out = sum((part.left_out for part in parts), Counter[str]())
    widths = sums_by_code(np.concatenate([part.widths for part in parts]), codes)
    return CellSums(
        labels.take(from_numpy(firsts)), sums_by_code(np.concatenate(moved), codes), origins, left_out, widths
    )
