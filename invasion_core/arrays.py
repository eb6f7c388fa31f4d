"""Moving between Arrow and NumPy without a copy.

`pa.array`, `pa.scalar` and `to_numpy` import pandas, which takes longer than a small run.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError

_NUMBERS = {pa.from_numpy_dtype(dtype).id: dtype for dtype in map(np.dtype, np.typecodes["AllInteger"] + "efd")}


def is_number(kind: pa.DataType) -> bool:
    return kind.id in _NUMBERS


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
    if (dtype := _NUMBERS.get(array.type.id)) is None:
        if pa.types.is_boolean(array.type):
            return _bits(array, 1) & ~null_mask(array) if len(array) else np.empty(0, np.bool_)
        return to_numpy(array.cast(pa.float64()))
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


def from_strings(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    offsets = pa.py_buffer(np.cumsum([0, *map(len, encoded)], dtype=np.int32))
    validity = validity_bitmap(np.array([text is not None for text in texts], np.bool_))
    return pa.StringArray.from_buffers(len(encoded), offsets, pa.py_buffer(b"".join(encoded)), validity)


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
            return without_views(data)
        if hasattr(data, "iloc") and data.ndim == 2:
            return _from_pandas(data)
        if hasattr(data, "to_arrow"):
            return pa.table(data.to_arrow())
        if isinstance(data, dict) or hasattr(data, "__arrow_c_stream__"):
            return without_views(pa.table(data))
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(f"the table cannot be converted to Arrow: {error}") from error
    raise InputError(f"expected an Arrow, pandas or polars table, not {type(data).__name__}")


def without_views(table: pa.Table) -> pa.Table:
    """Arrow can neither take from nor filter a column of string or binary views."""
    plain = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}
    for index, kind in enumerate(table.schema.types):
        if kind.id in plain:
            field = table.field(index).with_type(plain[kind.id])
            table = table.set_column(index, field, table.column(index).cast(field.type))
    return table


def _from_pandas(frame: Any) -> pa.Table:
    """`Table.from_pandas` takes several times as long, to find NaNs and to describe each column for the way back."""
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    columns = {}
    for name, values in [*frame.items(), *((name, frame.index.get_level_values(name)) for name in levels)]:
        if str(name) in columns:
            raise ValueError(f"more than one column is named {name!r}")
        if values.dtype == np.float64:
            floats = np.ascontiguousarray(values.to_numpy())
            columns[str(name)] = from_numpy(floats, validity_bitmap(floats == floats))
            continue
        try:
            columns[str(name)] = pa.array(values, from_pandas=True)
        except pa.ArrowException as error:
            raise ValueError(f"column {name!r}: {error}") from error
    return pa.table(columns)


def conform(table: pa.Table, schema: pa.Schema, n_rows: int) -> pa.Table:
    """Give a table the columns of `schema`, with nulls for those that it lacks."""
    if table.schema.equals(schema):
        return table
    present = {name.casefold(): name for name in set(table.column_names).difference(schema.names)}
    exact = set(table.column_names)
    columns = []
    for field in schema:
        try:
            name = field.name if field.name in exact else present.get(field.name.casefold())
            columns.append(table[name].cast(field.type) if name is not None else pa.nulls(n_rows, field.type))
        except pa.ArrowException as error:
            raise InputError(f"column {field.name!r} does not fit the other inputs' type: {error}") from error
    return pa.Table.from_arrays(columns, schema=schema)


def common_schema(schemas: Sequence[pa.Schema], tail_from: str | None = None) -> pa.Schema:
    """The union of several tables' columns, each in a type that holds every table's values, or else as text.

    Names that differ between tables only in letter case are one.
    The column `tail_from`, and those that follow it, stay last.
    """
    variants: dict[str, dict[pa.DataType, pa.Field]] = {}
    for index, schema in enumerate(schemas):
        if index and schema.equals(schemas[index - 1]):
            continue
        respelt = {name.casefold(): name for name in variants.keys() - schema.names}
        for field in schema:
            name = field.name if field.name in variants else respelt.pop(field.name.casefold(), field.name)
            variants.setdefault(name, {}).setdefault(field.type, field.with_name(name).with_nullable(True))
    tail = schemas[0].names[schemas[0].names.index(tail_from) :] if tail_from in schemas[0].names else []
    names = [name for name in variants if name not in tail] + tail
    return pa.schema([_common_field(list(variants[name].values())) for name in names])


def _common_field(fields: Sequence[pa.Field]) -> pa.Field:
    if len(fields) == 1:
        return fields[0]
    try:
        return pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive").field(0)
    except pa.ArrowException:
        return pa.field(fields[0].name, pa.string())
