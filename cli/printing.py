"""Results on stdout."""

from typing import TYPE_CHECKING

from invasion_core.errors import without_secrets
from invasion_core.wording import format_cell

if TYPE_CHECKING:
    import pyarrow as pa


def print_table(table: "pa.Table", most_rows: int = 25) -> None:
    """Aligned columns, with numbers to four digits."""
    columns = [
        [format_cell(cell) for cell in (name, *column.to_pylist())]
        for name, column in zip(table.column_names, table[:most_rows].columns, strict=True)
    ]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    if len(table) > most_rows:
        print(f"... and {len(table) - most_rows:,} more rows")


def print_written(*paths: object) -> None:
    print("Wrote " + ", ".join(format_cell(without_secrets(path)) for path in paths if path))
