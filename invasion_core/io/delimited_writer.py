"""CSV and TSV that a spreadsheet can open safely."""

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from invasion_core.values.arrays import from_strings, is_text, single_chunk

# Spreadsheets run a cell that starts like this as a formula, quoted or not. An apostrophe keeps it text.
# Apostrophes that were there already get one more, so that reading can take exactly one off again.
FORMULA_START = r"'*(?:[\t\r]|\s*[=+\-@].)"


def delimited_writer(file: Any, schema: pa.Schema, separator: str) -> Callable[[pa.Table], None]:
    def write(table: pa.Table, header: bool = False) -> None:
        names = _guard_formulas(from_strings(table.column_names)).to_pylist()
        cells = pa.Table.from_arrays([_as_cells(single_chunk(column)) for column in table.columns], names=names)
        csv.write_csv(cells, file, csv.WriteOptions(include_header=header, delimiter=separator))

    write(pa.Table.from_batches([], schema), header=True)
    return write


def _guard_formulas(texts: pa.Array) -> pa.Array:
    # Labels repeat, and hashing a cell costs far less than matching it.
    cells = texts.dictionary_encode()
    guarded = pc.replace_substring_regex(cells.dictionary, f"(?s)^({FORMULA_START})", r"'\1", max_replacements=1)
    return guarded.take(cells.indices)


def _as_cells(array: pa.Array) -> pa.Array:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _as_cells(array.dictionary_decode())
    if pa.types.is_nested(kind):
        return pa.array([None if cell is None else json.dumps(cell, default=str) for cell in array.to_pylist()], "str")
    # Arrow would write a duration as a bare count of its unit.
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_duration(kind):
        return _as_cells(pa.array([None if cell is None else str(cell) for cell in array.to_pylist()], "str"))
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        texts = [None if cell is None else cell.decode(errors="backslashreplace") for cell in array.to_pylist()]
        return _as_cells(pa.array(texts, "str"))
    return _guard_formulas(array.cast(pa.large_string())) if is_text(kind) else array
