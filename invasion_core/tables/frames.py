"""Taking any kind of table as Arrow, changing its columns, and giving several tables one schema."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.tables.columns import make_room
from invasion_core.values.arrays import without_view


def as_table(data: Any) -> pa.Table:
    """Take an Arrow, pandas or polars table, or a mapping of columns. A named pandas index is kept."""
    try:
        if isinstance(data, pa.Table):
            return without_views(data)
        if hasattr(type(data), "to_wkb") and getattr(data, "ndim", None) == 1:
            return _from_pandas(data.to_frame("geometry"))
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
    for index, kind in enumerate(table.schema.types):
        if without_view(kind) is not kind:
            field = table.field(index).with_type(without_view(kind))
            table = table.set_column(index, field, table.column(index).cast(field.type))
    return table


def _from_pandas(frame: Any) -> pa.Table:
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    frame = frame.set_axis([str(name) for name in frame.columns], axis="columns")
    frame = frame.assign(**{str(name): frame.index.get_level_values(name) for name in levels})
    # A GeoDataFrame's shapes become WKB, with the active column named as GeoParquet names it.
    metadata = None
    if hasattr(type(frame), "to_wkb"):
        metadata = {"geo": json.dumps({"primary_column": frame.active_geometry_name, "columns": {}})}
        frame = frame.to_wkb()
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1).replace_schema_metadata(metadata)


def with_columns(table: pa.Table, added: Mapping[str, pa.Array | pa.ChunkedArray]) -> pa.Table:
    """The table's columns and then those `added`. One of its own that has such a name is kept, as `input_<name>`."""
    names = [*make_room(table.column_names, added), *added]
    return pa.Table.from_arrays([*table.columns, *added.values()], names=names)


def replace_column(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, values)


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
    tails = (own[own.index(tail_from) :] for own in (schema.names for schema in schemas) if tail_from in own)
    tail = [name for name in dict.fromkeys(name for own in tails for name in own) if name in variants]
    names = [name for name in variants if name not in tail] + tail
    return pa.schema([_common_field(list(variants[name].values())) for name in names])


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of all, in their `common_schema`."""
    schema = common_schema([table.schema for table in tables])
    return pa.concat_tables([conform(table, schema, len(table)) for table in tables])


def _common_field(fields: Sequence[pa.Field]) -> pa.Field:
    if len(fields) == 1:
        return fields[0]
    try:
        return pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive").field(0)
    except pa.ArrowException:
        return pa.field(fields[0].name, pa.string())
