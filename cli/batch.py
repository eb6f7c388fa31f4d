"""`invasion-core batch`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import invasion_core as ic

from . import options
from .terminal import progress_bar

if TYPE_CHECKING:
    from invasion_core.pipeline.summary import BatchSummary


def batch(
    inputs: Annotated[list[Path], typer.Argument(help="Parquet files, folders or patterns.", readable=False)],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            help="One .parquet, .csv or .tsv for all inputs.",
            show_default="<input>.scores.parquet",
        ),
    ] = None,
    points: options.Points = 256,
    weights: options.WeightsOption = options.Weights.published,
    pixel_size: options.PixelSize = None,
    resample: options.Resample = True,
    spectrum: Annotated[bool, typer.Option("--spectrum", help="Add each outline's weighted spectrum.")] = False,
    threads: options.Threads = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if any outline cannot be scored.")] = False,
    x: options.XColumn = None,
    y: options.YColumn = None,
    outline: options.OutlineColumn = None,
    ids: options.IdColumns = None,
) -> None:
    """Score organoid outlines for invasiveness.

    Example: invasion-core batch contours.parquet --pixel-size 0.512
    """
    sizes = options.parse_sizes(pixel_size or "1", "--pixel-size", 2)
    for paths in [inputs] if output else [[path] for path in inputs]:
        with progress_bar("Scoring") as progress:
            summary = ic.batch(
                paths,
                output,
                n_points=points,
                weights=weights,
                pixel_size=sizes,
                resample=resample,
                spectrum=spectrum,
                x=x,
                y=y,
                outline=outline,
                id=ids or (),
                threads=threads,
                strict=strict,
                progress=progress,
            )
        _print_summary(summary)


def _print_summary(summary: "BatchSummary") -> None:
    rate = summary.n_outlines / summary.seconds
    print(f"Scored {summary.n_scored:,} of {summary.n_outlines:,} outlines in {summary.seconds:.2f} s ({rate:,.0f}/s)")
    if quantiles := summary.quantiles:
        sampled = " (of a random sample)" if summary.sampled_fraction < 1 else ""
        listed = "  ".join(f"{level:.0%}: {value:.3g}" for level, value in quantiles.items())
        print(f"Spectral power quantiles{sampled}  {listed}")
    if summary.not_scored:
        print("Not scored: " + ", ".join(f"{count:,} {cause}" for cause, count in summary.not_scored.most_common()))
    for note in summary.notes:
        print(f"Note: {note}")
    print(f"Wrote {summary.output}")
