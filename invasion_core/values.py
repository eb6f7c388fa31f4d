"""Taking a table's columns as the numbers or labels that an analysis needs."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from invasion_core.arrays import from_numpy, from_strings, is_number, is_text, single_chunk, to_numpy
from invasion_core.errors import InputError

MISSING_NUMBER = ("na", "n/a", "nan", "null", "none", "n.a.", "nd", "n.d.", "-", "--", ".", "?", "\u2013", "\u2014")
"""No value, among numbers. Among names these are names: a control called `None`, or the sodium salt `Na`."""

_NUMBER = r"(?i)^[-+]?([.,]?\d[\d.,'\s]*(e[-+]?\d+)?|inf(inity)?)$"


def numbers(table: pa.Table, name: str) -> NDArray[np.float64]:
    """A column as floats, with NaN for nulls. Text that is no number is an error that names its row."""
    column = table[name]
    column = column if is_number(column.type) else plain_column(column)
    if is_number(column.type):
        return to_numpy(column).astype(np.float64, copy=False)
    if is_text(column.type):
        return _parse(column.cast(pa.large_string()), name)
    try:
        return to_numpy(column.cast(pa.float64()))
    except pa.ArrowException as error:
        raise InputError(f"column {name!r} holds values of type {column.type}, and not numbers") from error


def _parse(column: pa.ChunkedArray, name: str) -> NDArray[np.float64]:
    cells = pc.utf8_trim_whitespace(column)
    absent = pc.is_in(pc.utf8_lower(cells), from_strings(["", *MISSING_NUMBER]))
    cells = pc.if_else(absent, pa.nulls(1, cells.type)[0], cells)
    # The table reader leaves `1.234` as text where the file suggests that it may mean 1234.
    like_thousands = pc.all(pc.match_substring_regex(cells, r"^-?(\d+|[1-9]\d{0,2}\.\d{3})$")).as_py()
    if not (like_thousands and pc.any(pc.match_substring(cells, ".")).as_py()):
        with suppress(pa.ArrowInvalid):
            return to_numpy(cells.cast(pa.float64()))
    words, commas, others = (
        np.flatnonzero(to_numpy(flags))
        for flags in (
            pc.invert(pc.match_substring_regex(cells, _NUMBER)),
            pc.match_substring(cells, ","),
            pc.match_substring_regex(cells, r"[.'\s]"),
        )
    )
    row = int(next((rows[0] for rows in (words, commas, others) if len(rows)), 0))
    place, cell = f"column {name!r}, data row {row + 1:,}", cells[row].as_py()
    if len(words):
        raise InputError(f"{place}: {cell!r} is not a number")
    raise InputError(
        f"{place}: it is unclear which mark is the decimal one in {cell!r}. "
        "Save the file with commas between cells, decimal points and no thousands separators"
    )


def label_codes(column: pa.Array | pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array]:
    """A code per row, -1 for a missing label, and the distinct labels in order of first appearance."""
    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if pa.types.is_null(column.type):
        return np.full(len(column), -1, np.int32), pa.nulls(0)
    if pa.types.is_dictionary(column.type) and column.num_chunks == 1 and not column.null_count:
        # Hashing the indices spares hashing the text of every row.
        codes, used = label_codes(column.chunk(0).indices)
        merged, labels = label_codes(plain_column(column.chunk(0).dictionary).take(used))
        return codes if len(labels) == len(used) else merged[codes], labels
    column = plain_column(column)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), pa.nulls(1, column.type)[0], column)
    try:
        encoded = pc.dictionary_encode(column)
    except pa.ArrowException as error:
        raise InputError(f"values of type {column.type} cannot serve as labels") from error
    if not encoded.num_chunks:
        return np.empty(0, np.int32), pa.nulls(0, column.type)
    # The chunks share one dictionary.
    indices = single_chunk(pa.chunked_array([chunk.indices for chunk in encoded.chunks]))
    # `fill_null(-1)` would import pandas.
    absent = from_numpy(np.array([-1], np.int32))[0]
    return to_numpy(indices.fill_null(absent) if indices.null_count else indices), encoded.chunks[-1].dictionary


def plain_column(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """In a type that Arrow can take from and compare."""
    if pa.types.is_dictionary(column.type):
        kind = _plain_type(column.type.value_type)
        return column.cast(pa.dictionary(column.type.index_type, kind)).cast(kind)
    return column.cast(_plain_type(column.type))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    return pa.large_string() if kind == pa.string_view() else kind


def refuse_near_twins(labels: pa.Array, name: str) -> None:
    """Distinct labels such as `T1` and `t1` are more likely a slip of the hand than two groups, but could be either."""
    if not is_text(labels.type):
        return
    upper = pc.utf8_upper(pc.utf8_normalize(labels.cast(pa.string()), "NFKD"))
    # Arrow's capital of a sharp s is one letter, where people type two.
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pc.replace_substring(upper, "\u1e9e", "SS")))
    codes, folded = label_codes(pc.utf8_rtrim(pc.binary_join(words, from_strings([" "])[0]), "."))
    if len(folded) < len(labels):
        second = (codes != np.arange(len(codes))).argmax()
        raise InputError(
            f"column {name!r} has both {labels[codes[second]].as_py()!r} and {labels[second].as_py()!r}. "
            "Spell them alike if they are one group, or rename one if they are two"
        )
