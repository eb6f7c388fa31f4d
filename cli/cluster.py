"""`invasion-core cluster`."""

from typing import Annotated, Any

import typer

from invasion_core.wording import counted, format_cell

from . import options, reading_options
from .printing import print_table, print_written
from .runs import finish
from .terminal import progress_bar


@reading_options.with_reading_options
def cluster(
    inputs: Annotated[list[str], typer.Argument(help="Anything that `batch` takes, or scores with a spectrum.")],
    output: Annotated[
        str, typer.Option("-o", "--output", help="Write scores and labels as .parquet, .csv or .tsv.")
    ] = "fingerprints.csv",
    k: Annotated[int | None, typer.Option("-k", "--clusters", help="How many clusters.", show_default="chosen")] = None,
    spectrum: Annotated[bool, typer.Option("--spectrum", help="Also write each outline's spectrum.")] = False,
    points: options.Points = 256,
    pixel_size: options.PixelSize = None,
    resample: options.Resample = True,
    smooth: options.Smooth = "auto",
    seed: options.Seed = 0,
    threads: options.Threads = None,
    **reading: Any,
) -> None:
    """Group organoids by the shape of their spectrum: round, elongated, lobed or finely spiked.

    Example: invasion-core cluster contours.parquet -o fingerprints.csv
    """
    from invasion_core.fingerprints import DISTINCT
    from invasion_core.pipeline.report_clusters import cluster_files

    shape = options.shape_arguments(points, options.Weights.published, pixel_size, resample, smooth)
    del shape["weights"]
    with progress_bar("Clustering") as progress:
        found = cluster_files(
            inputs, output, k=k, seed=seed, spectrum=spectrum, threads=threads, progress=progress, **shape, **reading
        )
    print_table(found.summary)
    if len(found.summary) > 1:
        verdict = "are distinct" if found.silhouette >= DISTINCT else "shade into each other"
        print(f"Silhouette {found.silhouette:.2f}: the clusters {verdict}")
    if found.n_unlabelled:
        print(f"Not labelled: {counted(found.n_unlabelled, 'row')} with no spectrum")
    for note in found.notes:
        print(f"Note: {format_cell(note)}")
    print_written(output)
    finish(found.skipped)
