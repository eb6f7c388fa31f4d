"""Moving between Arrow and NumPy without a copy.

`pa.array`, `pa.scalar` and `to_numpy` import pandas, which takes longer than a small run.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.integer]

_NUMBERS = {pa.from_numpy_dtype(dtype).id: dtype for dtype in map(np.dtype, np.typecodes["AllInteger"] + "efd")}
_FOR_VIEWS = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}


def is_number(kind: pa.DataType) -> bool:
    return kind.id in _NUMBERS


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def retyped(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """With `change` made to the type, or to those inside its lists and structs. The same object if nothing changes."""
    if not kind.num_fields:
        return change(kind)
    fields = [kind.field(index) for index in range(kind.num_fields)]
    changed = [field.with_type(retyped(field.type, change)) for field in fields]
    if changed == fields:
        return kind
    if pa.types.is_struct(kind):
        return pa.struct(changed)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(changed[0], kind.list_size)
    if pa.types.is_list(kind):
        return pa.list_(changed[0])
    return pa.large_list(changed[0]) if pa.types.is_large_list(kind) else kind


def without_view(kind: pa.DataType) -> pa.DataType:
    """Arrow can neither take from nor filter string or binary views. Polars has them in categories and lists too."""
    return retyped(kind, _stored_whole)


def _stored_whole(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind) and kind.value_type.id in _FOR_VIEWS:
        return pa.dictionary(kind.index_type, _FOR_VIEWS[kind.value_type.id], kind.ordered)
    return _FOR_VIEWS.get(kind.id, kind)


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
