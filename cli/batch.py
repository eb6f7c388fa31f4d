"""`invasion-core batch`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import invasion_core as ic
from invasion_core.errors import InputError, ParameterError

from . import options, reading_options
from .printing import print_written
from .runs import finish, print_run
from .terminal import progress_bar


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


@reading_options.with_reading_options
def batch(
    inputs: reading_options.Inputs,
    output: Annotated[
        str | None,
        typer.Option(
            "-o",
            "--output",
            help="One .parquet, .csv or .tsv for all inputs, or OUTDIR/ for a data set that a rerun resumes.",
            show_default="<input>.scores.parquet",
        ),
    ] = None,
    points: options.Points = 256,
    weights: options.WeightsOption = options.Weights.published,
    pixel_size: options.PixelSize = None,
    resample: options.Resample = True,
    smooth: options.Smooth = "auto",
    spectrum: Annotated[bool, typer.Option("--spectrum", help="Add each outline's weighted spectrum.")] = False,
    measures: Annotated[
        bool, typer.Option("--measures", help="Add ImageJ's shape measures, and a flag for self-crossing.")
    ] = False,
    summary: Annotated[
        Path | None, typer.Option(help="Also write a row per image: a spheroid's core and its detached cells.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if any outline cannot be scored.")] = False,
    threads: options.Threads = None,
    device: Annotated[Device, typer.Option(help="Where to score.")] = Device.cpu,
    scheduler: options.Scheduler = None,
    overwrite: reading_options.Overwrite = False,
    **reading: Any,
) -> None:
    """Score organoid outlines for invasiveness.

    Example: invasion-core batch contours.parquet --pixel-size 0.512
    """
    runs = [inputs] if output else _separate_runs(inputs, summary)
    skipped = {}
    for paths in runs:
        try:
            with progress_bar("Scoring") as progress:
                run = ic.batch(
                    paths,
                    output,
                    **options.shape_arguments(points, weights, pixel_size, resample, smooth),
                    **reading,
                    spectrum=spectrum,
                    measures=measures,
                    device=device.value,
                    strict=strict,
                    summary=summary,
                    threads=threads,
                    scheduler=scheduler,
                    overwrite=overwrite,
                    progress=progress,
                )
        except InputError as error:
            if strict or len(runs) == 1:
                raise
            skipped[paths[0]] = str(error)
            continue
        print_run(run)
        skipped |= run.skipped
        if summary:
            print_written(summary)
    finish(skipped)


def _separate_runs(inputs: list[str], summary: Path | None) -> list[list[str]]:
    from invasion_core.pipeline.batch import default_output

    if len(inputs) > 1 and (summary or len({str(default_output(path)) for path in set(inputs)}) < len(set(inputs))):
        raise ParameterError("these inputs would share an output; name one for all of them with -o")
    return [[path] for path in dict.fromkeys(inputs)]
