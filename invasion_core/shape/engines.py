"""Scoring inside other engines, which hand over their rows as Arrow batches."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NoReturn, Unpack

import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.layouts import ColumnNames, contour_parts, detect_layout
from invasion_core.runtime.keywords import spelled_out
from invasion_core.shape.options import ScoreKeywords, ShapeOptions
from invasion_core.shape.scoring import score_parts
from invasion_core.tables.frames import as_table, conform


@spelled_out(ShapeOptions)
def score_batches(
    batches: Any,
    *,
    x: str | None = None,
    y: str | None = None,
    outline: str | None = None,
    spectrum: bool = False,
    threads: int | None = None,
    **options: Unpack[ScoreKeywords],
) -> pa.RecordBatchReader:
    """Map Arrow batches with a row per outline to batches of scores, lazily and in order.

    Parameters
    ----------
    batches : anything that exports an Arrow stream, such as a `RecordBatchReader`, a DuckDB relation or a
        polars frame, or else an iterable of record batches or tables
    x, y, outline : as for `read_contours`

    The other arguments are those of `score`. Pass `threads=1` where the engine runs several calls at once.
    """
    named, shape = ColumnNames(x, y, outline), ShapeOptions.from_keywords(options)
    if hasattr(batches, "__arrow_c_stream__") and not hasattr(batches, "iloc"):
        reader = pa.RecordBatchReader.from_stream(batches.to_arrow() if hasattr(batches, "lazy") else batches)
        tables: Iterator[pa.Table] = chain([pa.Table.from_batches([], reader.schema)], map(as_table, reader))
    else:
        tables = map(as_table, [batches] if hasattr(batches, "iloc") else batches)

    def scored(table: pa.Table) -> pa.Table:
        detect_layout(table.schema, named, _refuse_vertex_rows)
        return score_parts(contour_parts(table, named), shape, spectrum, threads)

    results = map(scored, tables)
    head = list(islice(results, 1))
    schema = head[0].schema if head else pa.schema([])
    pieces = (conform(table, schema, len(table)) for table in chain(head, results) if len(table))
    return pa.RecordBatchReader.from_batches(schema, (batch for table in pieces for batch in table.to_batches()))


def _refuse_vertex_rows() -> NoReturn:
    raise InputError("with a row per vertex, a batch could cut an outline in two; gather x and y into lists first")
