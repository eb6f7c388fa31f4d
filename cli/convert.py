"""`invasion-core convert`."""

from typing import Annotated, Any

import typer

import invasion_core as ic

from . import options, reading_options
from .runs import finish, print_run
from .terminal import progress_bar


@reading_options.with_reading_options
def convert(
    inputs: reading_options.Inputs,
    output: Annotated[str, typer.Option("-o", "--output", help="A .parquet file, or OUTDIR/ for a data set.")],
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    overwrite: reading_options.Overwrite = False,
    **reading: Any,
) -> None:
    """Write ROIs, GeoJSON, masks or text as contour Parquet.

    Example: invasion-core convert rois/ --pattern '{tumor}_{organoid}' -o contours.parquet
    """
    with progress_bar("Converting") as progress:
        run = ic.convert(
            inputs, output, **reading, threads=threads, scheduler=scheduler, overwrite=overwrite, progress=progress
        )
    print_run(run, "Converted")
    finish(run.skipped)
