"""Reading a table whose times may look like decimal numbers."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from invasion_core.io.location import PathLike, file_stamp, locate
from invasion_core.io.tables import read_table
from invasion_core.tables.roles import bare_name


def read_with_times(path: PathLike, times: Sequence[str], *, expect: Sequence[str], text: Sequence[str]) -> pa.Table:
    """`read_table`, but a column of `times` stays text if two of its spellings are one number, as 1.1 and 1.10 are."""
    table, wanted = read_table(path, expect=expect, text=text), set(map(bare_name, times))
    decimal = [field.name for field in table.schema if pa.types.is_floating(field.type)]
    decimal = [name for name in decimal if bare_name(name) in wanted]
    stamp = file_stamp(locate(path))
    # A pipe has no size, and can be read only once.
    if not decimal or not stamp or not stamp[0]:
        return table
    typed = read_table(path, expect=expect, text=[*text, *decimal])
    for name in decimal:
        # Whatever is missing as a number, such as NA, stays missing.
        spelt = pc.if_else(pc.is_valid(table[name]), typed[name], None)
        if pc.count_distinct(spelt).as_py() > pc.count_distinct(table[name]).as_py():
            table = table.set_column(table.column_names.index(name), name, spelt)
    return table
