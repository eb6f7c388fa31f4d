"""Moving between Arrow and NumPy without a copy.

`pa.array`, `pa.scalar` and `to_numpy` import pandas, which takes longer than a small run.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def single_chunk(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _bits(array: pa.Array, buffer: int) -> NDArray[np.bool_]:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[first:]
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(np.bool_)


def null_mask(array: pa.Array) -> NDArray[np.bool_]:
    if array.null_count in (0, len(array)):
        return np.full(len(array), array.null_count > 0)
    return ~_bits(array, 0)


def to_numpy(column: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """View numbers or booleans as NumPy. Null numbers become NaN, and null booleans False."""
    array = single_chunk(column)
    kind = array.type
    if pa.types.is_boolean(kind):
        return _bits(array, 1) & ~null_mask(array) if len(array) else np.empty(0, np.bool_)
    if not is_number(kind):
        return to_numpy(array.cast(pa.float64()))
    letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
    dtype = np.dtype(f"{letter}{kind.byte_width}")
    if len(array) == 0:
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    return np.where(null_mask(array), np.nan, values) if array.null_count else values


def validity_bitmap(valid: NDArray[np.bool_]) -> pa.Buffer | None:
    return None if valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))


def from_numpy(values: NDArray[Any], validity: pa.Buffer | None = None) -> pa.Array:
    """View a one-dimensional array of numbers or booleans as Arrow."""
    data = np.packbits(values, bitorder="little") if values.dtype == np.bool_ else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(data)])


def from_strings(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def repeat_string(text: str, count: int) -> pa.Array:
    return pa.repeat(from_strings([text])[0], count)


def list_array(offsets: NDArray[np.integer], values: NDArray[Any], validity: pa.Buffer | None = None) -> pa.Array:
    """A list column whose row i is `values[offsets[i]:offsets[i + 1]]`."""
    items = from_numpy(values)
    large = len(values) >= 2**31
    kind = pa.large_list(items.type) if large else pa.list_(items.type)
    buffers = [validity, pa.py_buffer(offsets.astype(np.int64 if large else np.int32))]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers, children=[items])


def as_table(data: Any) -> pa.Table:
    """Take an Arrow, pandas or polars table, or a mapping of columns. A named pandas index is kept."""
    try:
        if isinstance(data, pa.Table):
            return data
        if hasattr(data, "iloc"):
            return pa.Table.from_pandas(data, preserve_index=any(data.index.names))
        if hasattr(data, "to_arrow"):
            return pa.table(data.to_arrow())
        if isinstance(data, dict) or hasattr(data, "__arrow_c_stream__"):
            return pa.table(data)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(f"the table cannot be converted to Arrow: {error}") from error
    raise InputError(f"expected an Arrow, pandas or polars table, not {type(data).__name__}")


def conform(table: pa.Table, schema: pa.Schema, n_rows: int) -> pa.Table:
    """Give a table the columns of `schema`, with nulls for those that it lacks."""
    if table.schema.equals(schema):
        return table
    present = set(table.column_names)
    columns = []
    for field in schema:
        try:
            found = field.name in present
            columns.append(table[field.name].cast(field.type) if found else pa.nulls(n_rows, field.type))
        except pa.ArrowException as error:
            raise InputError(f"column {field.name!r} does not fit the other inputs' type: {error}") from error
    return pa.Table.from_arrays(columns, schema=schema)


def common_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """The union of several tables' columns, in types that hold every table's values."""
    try:
        union = pa.unify_schemas(schemas, promote_options="permissive") if len(schemas) > 1 else schemas[0]
    except pa.ArrowException as error:
        raise InputError(f"the inputs disagree on the type of a column: {error}") from error
    return pa.schema([field.with_nullable(True) for field in union])
