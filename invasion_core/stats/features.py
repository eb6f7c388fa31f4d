"""Where features come from: the columns of a table, its rows, or a matrix."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, ParameterError
from invasion_core.stats.blocks import Scratch
from invasion_core.stats.ordering import Indices, RowNumbers, row_type
from invasion_core.tables.columns import find_column, fold_name, list_names, require_column
from invasion_core.tables.frames import as_table
from invasion_core.tables.joins import Lookup
from invasion_core.tables.results import result_table
from invasion_core.tables.roles import is_unheaded
from invasion_core.values.arrays import Floats, from_numpy, from_strings, is_number, is_text
from invasion_core.values.labels import label_text, label_texts, match_labels, read_labels
from invasion_core.values.numeric import holds_numbers, numbers

_TENSOR_TYPES = frozenset(kind.id for kind in (pa.float64(), pa.float32(), pa.int64(), pa.int32()))


class Features(NamedTuple):
    names: list[str]
    data: Any
    """An Arrow table, or an array (rows, features)."""
    rows: RowNumbers
    """The row of `data` for each row of the score table, or -1."""
    faults: dict[int, str]
    """Why a feature could not be read, once it has been tried. It then has no values."""
    columns: Sequence[int] = ()
    """Where each feature is in a table."""

    def values(self, start: int, stop: int, scratch: Scratch) -> Floats:
        """(features, rows), with NaN for what is missing."""
        if isinstance(self.data, pa.Table) and stop - start == 1:
            # This needs one copy at most, where a tensor needs two.
            lone = self._numeric(start, stop)
            part = numbers(lone, lone.column_names[0])[:, np.newaxis]
        elif isinstance(self.data, pa.Table):
            (batch,) = self._numeric(start, stop).combine_chunks().to_batches()
            part = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        else:
            part = self.data[:, start:stop]
        if part.dtype == np.float64 and part.flags.f_contiguous:
            return part.T
        if abs(part.strides[0]) > abs(part.strides[1]):
            # Transposing straight from a wide matrix would miss the cache at every value.
            near = scratch.get("rows", *part.shape)
            np.copyto(near, part)
            part = near
        values = scratch.get("values", *part.shape[::-1])
        np.copyto(values, part.T)
        return values

    def alone(self) -> "Features":
        """Without the match to the scores, and without a table's other columns, which can then be freed."""
        lean = self._replace(rows=np.empty(0, np.int32))
        if isinstance(self.data, pa.Table):
            return lean._replace(data=self.data.select(self.columns), columns=range(len(self.columns)))
        return lean

    def _numeric(self, start: int, stop: int) -> pa.Table:
        # Done by the chunk, because a look at 20,000 columns beforehand would keep every other thread waiting.
        part = self.data.select(self.columns[start:stop])
        for index in [index for index, kind in enumerate(part.schema.types) if kind.id not in _TENSOR_TYPES]:
            name = self.names[start + index]
            try:
                column = numbers(part.select([index]), name)
            except InputError as error:
                column, self.faults[start + index] = np.full(len(part), np.nan), str(error)
            part = part.set_column(index, name, from_numpy(column))
        return part


def find_features(table: pa.Table, names: Sequence[str] | None, source: Any, id: str, skip: Sequence[str]) -> Features:
    """`skip` names the columns that are no features when a second table's columns are all taken."""
    if source is None:
        if not names:
            raise ParameterError("name what to test with `features`, or give a `feature_table`")
        return _named_columns(table, names, np.arange(len(table), dtype=row_type(len(table))))
    if isinstance(source, np.ndarray):
        return _from_matrix(source, names, len(table))
    source = as_table(source)
    id_column = require_column(table.column_names, id, "id")
    ids, headings = read_labels(table[id_column], id_column), source.column_names
    # Row names, as R writes them. Mere row numbers could match ids by accident.
    row_names = [name for name in headings[:1] if is_unheaded(name) and is_text(source.field(0).type)]
    key = find_column(headings, id)
    if not key and len(headings) > 1 and (match_labels(ids.names, list(map(label_text, headings))) >= 0).any():
        return _from_rows(source, table, id_column, names)
    if key := key or next(iter(row_names), None):
        rows = _match(table, id_column, source.column(headings.index(key)))
        if names:
            return _named_columns(source, names, rows)
        others = set(map(fold_name, (key, *skip, *filter(is_unheaded, headings))))
        chosen = [index for index, heading in enumerate(headings) if fold_name(heading) not in others]
        if not chosen:
            raise InputError("the feature table has no features")
        return Features([headings[index] for index in chosen], source, rows, {}, chosen)
    raise InputError(
        f"the feature table has no column {id!r}, nor a column per id; its columns are {list_names(headings)}. "
        "Name the column that both tables share with `id`"
    )


def _positions(headings: Sequence[str], names: Sequence[str]) -> list[int]:
    counts = Counter(headings)
    places = {heading: index for index, heading in enumerate(headings)}
    found = (places[name if counts[name] == 1 else require_column(headings, name, "feature")] for name in names)
    return list(dict.fromkeys(found))


def _named_columns(table: pa.Table, names: Sequence[str], rows: RowNumbers) -> Features:
    """A feature that was asked for by name must be readable."""
    headings = table.column_names
    chosen = _positions(headings, names)
    for index in chosen:
        if not is_number(table.field(index).type):
            numbers(table.select([index]), headings[index])
    return Features([headings[index] for index in chosen], table, rows, {}, chosen)


def _from_matrix(matrix: np.ndarray, names: Sequence[str] | None, n_rows: int) -> Features:
    if matrix.ndim != 2 or len(matrix) != n_rows or not matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"a matrix of features must hold numbers, in the shape ({n_rows}, features), not {matrix.shape}"
        )
    names = list(names or (f"feature_{number}" for number in range(1, matrix.shape[1] + 1)))
    if len(names) != matrix.shape[1]:
        raise InputError(f"there are {len(names):,} names for {matrix.shape[1]:,} features")
    if isinstance(matrix, np.ma.MaskedArray):
        matrix = np.ma.filled(matrix.astype(np.float64), np.nan)
    return Features(names, np.asarray(matrix), np.arange(n_rows), {})


def _from_rows(source: pa.Table, table: pa.Table, id_column: str, names: Sequence[str] | None) -> Features:
    """An expression matrix: a row per feature and a column per id. The first other column names the features."""
    places = _match(table, id_column, from_strings(source.column_names))
    used = np.unique(places[places >= 0])
    spare = np.setdiff1d(np.arange(source.num_columns), used).tolist()
    naming = [index for index in spare if index == 0 or not holds_numbers(source.column(index))]
    if not (naming and len(source)):
        raise InputError("the feature table has a column per id, but no column that names the features")
    labels = label_texts(source.column(naming[0]))
    chosen = np.array(_positions(labels, names) if names else range(len(labels)))
    matrix, headings = np.empty((len(used), len(chosen))), source.column_names
    for row, index in zip(matrix, used.tolist(), strict=True):
        row[:] = numbers(source.select([index]), headings[index])[chosen]
    return Features(
        [labels[index] for index in chosen], matrix, np.where(places < 0, -1, used.searchsorted(places)), {}
    )


def _match(table: pa.Table, id_column: str, keys: pa.Array | pa.ChunkedArray) -> Indices:
    """For each row of `table`, the position of its id in `keys`, or -1."""
    known = read_labels(keys, id_column)
    counts = np.bincount(known.codes[known.codes >= 0], minlength=1)
    if counts.max() > 1:
        raise InputError(f"the id {known.names[counts.argmax()]!r} is in the feature table more than once")
    rows = Lookup(result_table({id_column: keys}), [id_column]).rows_for(table, [id_column])
    if len(rows) and rows.max() < 0:
        ids = read_labels(table[id_column], id_column)
        raise InputError(
            f"no id is in both tables: the scores have {list_names(ids.names[:3])} "
            f"and the feature table has {list_names(known.names[:3])}"
        )
    return rows


def refuse_shared_ids(features: Features, codes: np.ndarray, usable: np.ndarray, table: pa.Table, id: str) -> None:
    """An id may be a whole group's, for a feature of tumors. In two groups it is two organoids with one name."""
    if features.data is table:
        return
    rows = features.rows[usable]
    owner = np.zeros(len(features.data), codes.dtype)
    owner[rows] = codes
    if (clashes := np.flatnonzero(owner[rows] != codes)).size:
        label = table[require_column(table.column_names, id)][int(np.flatnonzero(usable)[clashes[0]])].as_py()
        raise InputError(f"the id {label!r} is used in more than one group, so its features could belong to either")
