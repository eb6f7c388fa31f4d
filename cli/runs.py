"""How a run over files of outlines ends."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

import typer

from invasion_core.wording import counted, format_cell

from .printing import print_written

if TYPE_CHECKING:
    from invasion_core.pipeline.summary import BatchSummary


def print_run(run: "BatchSummary", verb: str = "Scored") -> None:
    count = f"{run.n_scored:,} of {counted(run.n_outlines, 'outline')}"
    print(f"{verb} {count} in {run.seconds:.2f} s ({run.n_outlines / run.seconds:,.0f}/s)")
    if run.n_earlier:
        print(f"Kept {counted(run.n_earlier, 'outline')} from earlier runs")
    if quantiles := run.quantiles:
        sampled = " (of a random sample)" if run.sampled_fraction < 1 else ""
        print(f"Spectral power quantiles{sampled}  " + "  ".join(f"{q:.0%}: {v:.3g}" for q, v in quantiles.items()))
    if run.not_scored:
        print("Not scored: " + ", ".join(f"{count:,} {cause}" for cause, count in run.not_scored.most_common()))
    for note in run.notes:
        print(f"Note: {format_cell(note)}")
    print_written(run.output if run.n_parts is None else f"{run.output} ({counted(run.n_parts, 'part')})")


def finish(skipped: Mapping[str, str]) -> None:
    """Name each file that could not be read, and exit 1 if there was one."""
    for message in skipped.values():
        print(f"error: skipped {format_cell(message)}", file=sys.stderr)
    if skipped:
        raise typer.Exit(1)
