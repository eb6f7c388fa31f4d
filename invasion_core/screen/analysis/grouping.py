"""Rows in groups: codes for labels, and sums and medians by code."""

import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.values.arrays import from_numpy, from_strings, validity_bitmap
from invasion_core.values.labels import label_codes
from invasion_core.values.numeric import numbers
from invasion_core.values.wells import canonical_well

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Flags = NDArray[np.bool_]


class Labels(NamedTuple):
    """A code per row, -1 where the label is missing, and each code's first spelling."""

    codes: Codes
    names: list[str]

    def find(self, name: object) -> int | None:
        wanted = _fold(name)
        return next((code for code, own in enumerate(self.names) if _fold(own) == wanted), None)


def _spell(label: object) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label).strip()


def _fold(label: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", _spell(label)).casefold().split()).removesuffix(".")


def labels_of(column: pa.ChunkedArray) -> Labels:
    """`DMSO`, `dmso` and `DMSO. ` are one label, and blank text is none."""
    codes, distinct = label_codes(column)
    seen: dict[str, int] = {}
    names: list[str] = []
    merged = []
    for label in distinct.to_pylist():
        if (folded := _fold(label)) and folded not in seen:
            seen[folded] = len(names)
            names.append(_spell(label))
        merged.append(seen.get(folded, -1))
    return Labels(np.array([*merged, -1], np.intp)[codes], names)


def well_labels(column: pa.ChunkedArray) -> Labels:
    """`A1` and `A01` are one label. Names that are no well of a plate, such as numbers, stay as they are."""
    written = labels_of(column)
    spelled = [canonical_well(text) or text for text in written.names]
    code_of = {well: code for code, well in enumerate(dict.fromkeys(spelled))}
    return Labels(np.array([*map(code_of.get, spelled), -1], np.intp)[written.codes], list(code_of))


def doses_of(table: pa.Table, name: str | None) -> Floats:
    """A concentration per row; NaN without a column."""
    if name is None:
        return np.full(len(table), np.nan)
    doses = numbers(table, name)
    if (wrong := np.flatnonzero((doses < 0) | np.isinf(doses))).size:
        raise InputError(f"column {name!r}, data row {wrong[0] + 1:,}: {doses[wrong[0]]:g} is not a concentration")
    # 0.3 and 0.1 * 3 are one dose, also after a trip through float32.
    distinct, codes = np.unique(doses, return_inverse=True)
    return np.array([float(f"{dose:.6g}") for dose in distinct])[codes]


def group_rows(*keys: NDArray[Any]) -> tuple[Codes, Codes]:
    """A code per row for its combination of keys, in the keys' sorted order, and each code's first row."""
    combined = np.zeros(len(keys[0]), np.intp)
    for key in keys:
        distinct, codes = np.unique(key, return_inverse=True)
        _, first, combined = np.unique(combined * len(distinct) + codes, return_index=True, return_inverse=True)
    return combined, first


def group_sums(values: Floats, codes: Codes, count: int) -> Floats:
    """The sum of the rows of `values` that have each code."""
    from scipy.sparse import csc_array

    return csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (count, len(codes))) @ values


def group_means(values: Floats, codes: Codes, count: int) -> Floats:
    """Zero for a code without rows."""
    sums = group_sums(values, codes, count)
    return np.divide(sums, np.maximum(np.bincount(codes, minlength=count), 1)[:, None], out=sums)


def members(codes: Codes, count: int) -> list[Codes]:
    """The rows that have each code."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=count))[:-1])


def blocks(count: int, size: int) -> list[slice]:
    """Pieces of work that do not depend on the number of threads, so that no sum does."""
    return [slice(start, start + max(size, 1)) for start in range(0, count, max(size, 1))]


def sorted_at(ordered: Floats, index: Codes) -> Floats:
    """Each row's value at its own index, as a column."""
    return ordered[np.arange(len(ordered)), np.clip(index, 0, ordered.shape[1] - 1)][:, None]


def row_medians(values: Floats) -> Floats:
    """Each row's median without its NaNs; NaN if it has nothing else. Sorts `values` in place."""
    values.sort(axis=1)
    count = values.shape[1] - np.isnan(values).sum(axis=1)
    return (sorted_at(values, (count - 1) // 2) / 2 + sorted_at(values, count // 2) / 2)[:, 0]


def nullable(values: Floats) -> pa.Array:
    """An Arrow column with nulls in place of NaN and infinity."""
    return from_numpy(values, validity_bitmap(np.isfinite(values)))


def nullable_rows(values: Floats) -> list[pa.Array]:
    """`nullable` of each row. Those without a gap are slices of one array, which is far cheaper."""
    whole, width = from_numpy(values.ravel()), values.shape[1]
    return [
        whole.slice(row * width, width) if complete else nullable(values[row])
        for row, complete in enumerate(np.ravel(np.isfinite(values).all(axis=1)))
    ]


def tabulate(base: pa.Table | None = None, /, **added: Any) -> pa.Table:
    """A table with these columns after those of `base`. Each is Arrow, a list of texts, or NumPy with NaN for null."""
    columns = {} if base is None else dict(zip(base.column_names, base.columns, strict=True))
    for name, values in added.items():
        values = nullable(values) if isinstance(values, np.ndarray) else values
        columns[name] = from_strings(values) if isinstance(values, list) else values
    return pa.table(columns)


def take(column: Any, rows: Codes) -> Any:
    """Rows of an Arrow column or table; null for a row of -1."""
    return column.take(from_numpy(rows, validity_bitmap(rows >= 0)))
