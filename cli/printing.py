"""Results on stdout. Commands write their files first, so that a closed pipe loses nothing."""

import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import typer

from invasion_core.errors import without_secrets
from invasion_core.tables.object_rules import REASONS
from invasion_core.values.flags import with_flags
from invasion_core.values.wording import counted, format_cell

if TYPE_CHECKING:
    import pyarrow as pa

    from invasion_core.pipeline.outlines.summary import BatchSummary


def print_table(table: "pa.Table", most_rows: int = 25) -> None:
    """Aligned columns, with numbers to four digits."""
    columns = [
        [format_cell(cell) for cell in (name, *column.to_pylist())]
        for name, column in zip(table.column_names, table[:most_rows].columns, strict=True)
    ]
    widths = [max(map(len, column)) for column in columns]
    print("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)))
    if len(table) > most_rows:
        print(f"... and {len(table) - most_rows:,} more rows")


def print_counts(heading: str, counts: Iterable[tuple[str, int]]) -> None:
    if listed := ", ".join(f"{count:,} {cause}" for cause, count in counts):
        print(f"{heading}: {listed}")


def print_written(*paths: object, notes: Iterable[str] = ()) -> None:
    """How every command ends. A path of None was not asked for."""
    for note in notes:
        print(f"Note: {with_flags(format_cell(note))}")
    if any(paths):
        print("Wrote " + ", ".join(format_cell(without_secrets(path)) for path in paths if path))


def print_folder(folder: object, notes: Iterable[str]) -> None:
    print_written(folder, notes=notes)
    if not folder:
        print("Nothing was saved; -o DIR writes the full results and a report")


def print_run(run: "BatchSummary", verb: str = "Scored") -> None:
    count = f"{run.n_scored:,} of {counted(run.n_outlines, 'outline')}"
    print(f"{verb} {count} in {run.seconds:.2f} s ({run.n_outlines / run.seconds:,.0f}/s)")
    if run.n_earlier:
        print(f"Kept {counted(run.n_earlier, 'outline')} from earlier runs")
    if quantiles := run.quantiles:
        sampled = " (of a random sample)" if run.sampled_fraction < 1 else ""
        print(f"Spectral power quantiles{sampled}  " + "  ".join(f"{q:.0%}: {v:.3g}" for q, v in quantiles.items()))
    print_counts("Not scored", run.not_scored.most_common())
    for reason, n_rows in run.left_out.most_common():
        print(with_flags(f"Statistics will leave out {counted(n_rows, 'row')} {REASONS[reason]}"))
    parts = "" if run.n_parts is None else f" ({counted(run.n_parts, 'part')})"
    print_written(f"{run.output}{parts}", notes=run.notes)


def fail_if_skipped(skipped: Mapping[str, str]) -> None:
    """Name each file that could not be read, and exit 1 if there was one."""
    for message in skipped.values():
        print(f"error: skipped {with_flags(format_cell(message))}", file=sys.stderr)
    if skipped:
        raise typer.Exit(1)
