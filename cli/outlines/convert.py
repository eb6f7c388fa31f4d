"""`invasion-core convert`."""

from typing import Annotated

import invasion_core as ic

from .. import options
from ..parsing import shown_first
from ..printing import fail_if_skipped, print_run
from ..terminal import progress_bar
from . import options as outlines


@shown_first("output", "pattern", "metadata")
def convert(
    inputs: outlines.Inputs,
    output: Annotated[
        str,
        options.output(
            "A .parquet file or DIR/; .zip for ImageJ; .geojson for QuPath. {stem}.zip is one per image.",
            metavar="FILE|DIR",
        ),
    ],
    shape: outlines.Shape,
    reading: outlines.Reading,
    objects: outlines.Objects,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    overwrite: outlines.Overwrite = False,
) -> None:
    """Write ROIs, GeoJSON, masks or text as contour Parquet, or with scores for ImageJ or QuPath.

    Example: invasion-core convert rois/ --pattern '{tumor}_Day{day}_{organoid}' -o outlines.parquet
    """
    with progress_bar("Converting") as progress:
        run = ic.convert(
            inputs,
            output,
            **shape,
            **reading,
            **objects,
            threads=threads,
            scheduler=scheduler,
            overwrite=overwrite,
            progress=progress,
        )
    print_run(run, "Converted")
    fail_if_skipped(run.skipped)
