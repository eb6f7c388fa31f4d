"""From a user's table to a named matrix on a known scale."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from invasion_core.deconvolution.solution import Matrix
from invasion_core.errors import InputError
from invasion_core.tables.columns import find_column, fold_name, list_names, repeated_names
from invasion_core.tables.frames import as_table
from invasion_core.tables.groups import members
from invasion_core.tables.left_out import left_out_notes
from invasion_core.tables.results import as_column, take
from invasion_core.tables.roles import USUAL_NAMES, is_unheaded
from invasion_core.values.arrays import from_strings, is_number, is_text
from invasion_core.values.labels import label_text, label_texts, plain_column, read_labels, refuse_near_twins
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted

GENE_COLUMNS = ("gene", "gene_id", "gene_symbol", "symbol", "hugo_symbol", "gene_name", "feature", "id_ref", "probe")
SAMPLE_COLUMNS = USUAL_NAMES["sample"]
MOST_ENTRIES, MOST_SAMPLES, MOST_POPULATIONS = 10**8, 20_000, 30

_OTHER_LABELS = ("module", "pathway", "name", "id", "entrez_gene_id", "entrez_id", "entrez")
# What featureCounts, GCT and cBioPortal put between the names and the samples.
_ANNOTATIONS = {fold_name(name) for name in (*GENE_COLUMNS, *_OTHER_LABELS, "chr", "start", "end", "strand", "length")}
_AMOUNT = r"^[-+]?[\d.,]+([eE][-+]?\d+)?( \S+)?$"


class NamedMatrix(NamedTuple):
    """`values` is rows x columns, with NaN where an entry is missing."""

    values: Matrix
    label: str
    rows: pa.Array
    columns: list[str]

    def row_names(self) -> list[str]:
        return label_texts(self.rows)

    def table(self) -> pa.Table:
        return pa.table([self.rows, *map(as_column, self.values.T)], names=[self.label, *self.columns])


def named_matrix(data: Any, noun: str, notes: list[str], labels: Sequence[str] = GENE_COLUMNS) -> NamedMatrix:
    """Take a two-dimensional array, or a table with a column of names. `noun` is what a row is."""
    if isinstance(data, np.ndarray):
        if data.ndim != 2 or data.dtype.kind not in "iuf":
            raise InputError(f"expected a two-dimensional array of numbers, with a row per {noun}")
        rows, columns = ([str(index) for index in range(size)] for size in data.shape)
        return _checked(
            NamedMatrix(np.ma.filled(data.astype(np.float64), np.nan), noun, from_strings(rows), columns), noun
        )
    if hasattr(data, "iloc") and not any(data.index.names) and not _has_own_names(data, labels):
        data = data.rename_axis(noun if data.index.nlevels == 1 else None)
    table = as_table(data)
    names = table.column_names
    if repeated := repeated_names(map(label_text, names)):
        raise InputError(f"the column names {list_names(repeated)} are repeated; give each its own")
    if len(names) < 2 or not len(table):
        raise InputError(f"expected a column of {noun} names, columns of numbers, and at least one row")
    if len(table) * len(names) > MOST_ENTRIES:
        raise InputError(f"{len(table):,} rows by {len(names):,} columns is over the limit of {MOST_ENTRIES:,} entries")
    index = data.index.names[0] if hasattr(data, "iloc") and any(data.index.names) else None
    label = str(index) if index else _label_column(table, noun, labels)
    # pandas and R save row numbers without a heading. In a file with no header, though, the samples have none either.
    row_numbers = [] if is_unheaded(label) else list(filter(is_unheaded, names))
    ignored = [name for name in names if name != label and (name in row_numbers or _is_annotation(table, name))]
    notes += left_out_notes({f"of annotation: {list_names(ignored)}": len(ignored)}, "column")
    columns = [name for name in names if name != label and name not in ignored]
    if not columns:
        raise InputError(f"no column holds numbers; the columns are {list_names(names)}")
    refuse_near_twins(from_strings(columns), label, "the header beside")
    values = np.column_stack([numbers(table, name) for name in columns])
    rows = plain_column(table[label]).combine_chunks()
    return _checked(NamedMatrix(values, noun if is_unheaded(label) else label, rows, columns), noun)


def _has_own_names(frame: Any, labels: Sequence[str]) -> bool:
    """Whether a pandas table's names are in a column, not in its unnamed index."""
    names = [str(name) for name in frame.columns]
    return bool(names and (find_column(names, *labels, *_OTHER_LABELS) or frame.dtypes.iloc[0].kind == "O"))


def _label_column(table: pa.Table, noun: str, labels: Sequence[str]) -> str:
    first = table.column_names[0]
    if labels != SAMPLE_COLUMNS and find_column([first], *SAMPLE_COLUMNS):
        raise InputError(f"the first column is {first!r}, but each row must be a {noun}; transpose it, or rename that")
    if find_column([first], *labels, *_OTHER_LABELS):
        return first
    if label := find_column(table.column_names, *labels):
        return label
    if not is_unheaded(first) and is_number(table[first].type):
        raise InputError(f"the first column, {first!r}, holds numbers. If they are names, head it {labels[0]!r}")
    return first


def _is_annotation(table: pa.Table, name: str) -> bool:
    """A sample with a mistyped cell, or units in its cells, must be refused by that cell, not left out."""
    column = table[name]
    if fold_name(name) in _ANNOTATIONS:
        return True
    if not is_text(column.type) or column.null_count == len(column):
        return False
    amounts = pc.mean(pc.match_substring_regex(column, _AMOUNT)).as_py()
    words = pc.any(pc.match_substring_regex(column, r"\pL")).as_py()
    return bool(amounts < 0.1 and words)


def _checked(matrix: NamedMatrix, noun: str) -> NamedMatrix:
    if not matrix.values.size:
        raise InputError("the matrix is empty")
    if (wrong := np.abs(matrix.values) > 1e100).any():
        row, column = np.argwhere(wrong)[0]
        place = f"{noun} {matrix.rows[row].as_py()!r}, column {matrix.columns[column]!r}"
        raise InputError(f"{place}: {matrix.values[row, column]} is not a measurement; leave the cell empty")
    return matrix


def required_labels(column: pa.Array | pa.ChunkedArray, name: str) -> list[str]:
    """Each row's label, in a column where none may be missing."""
    labels = read_labels(column, name)
    if (labels.codes < 0).any():
        raise InputError(f"column {name!r}, data row {labels.codes.argmin() + 1:,}: no name")
    names = labels.names
    return [names[code] for code in labels.codes]


def merge_repeats(matrix: NamedMatrix, notes: list[str]) -> NamedMatrix:
    """Average the rows that share a name, and leave out rows with none."""
    codes, names = read_labels(matrix.rows, matrix.label, ids=True)
    if len(names) == len(codes):
        return matrix
    if not len(names):
        raise InputError(f"column {matrix.label!r} holds no names")
    unnamed, *groups = members(codes + 1, len(names) + 1)
    notes += left_out_notes({"without a name": len(unnamed)})
    values = matrix.values[[group[0] for group in groups]]
    if len(repeated := np.flatnonzero([len(group) > 1 for group in groups])):
        examples = list_names(take(names, repeated[:5]).to_pylist())
        notes.append(f"Averaged the rows of {counted(len(repeated), 'repeated name')}, such as {examples}.")
        values[repeated] = [mean_row(matrix.values[groups[code]]) for code in repeated]
    return matrix._replace(values=values, rows=names)


def mean_row(values: Matrix) -> Matrix:
    """The mean of some rows. A missing entry does not shift it, even if its row is much brighter than the others."""
    seen = ~np.isnan(values)
    if seen.all():
        return values.mean(axis=0)
    filled, measured = np.where(seen, values, 0)[seen.any(axis=1)], seen[seen.any(axis=1)]
    if not len(filled):
        return values[0]
    levels = filled.sum(axis=1) / measured.sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        if filled.min() < 0 or not levels.any():
            return levels.mean() + (filled.sum(axis=0) - levels @ measured) / measured.sum(axis=0)
        return levels.mean() * filled.sum(axis=0) / (levels @ measured)
