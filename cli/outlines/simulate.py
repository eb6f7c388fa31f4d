"""`invasion-core simulate`."""

from pathlib import Path
from typing import Annotated

from .. import options
from ..options import option
from ..printing import print_written
from ..terminal import progress_bar


def simulate(
    output: Annotated[Path, options.output("The .parquet file to write.")],
    outlines: Annotated[int, option("The number of outlines.", "-n", "--outlines")] = 1000,
    tumors: Annotated[int, option("The number of tumors.")] = 20,
    vertices: Annotated[int, option("The median number of vertices.")] = 100,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Make a synthetic cohort of outlines, up to ten billion vertices.

    Example: invasion-core simulate -n 1000 --tumors 20 -o contours.parquet
    """
    from invasion_core.pipeline.outlines.cohort import write_cohort

    with progress_bar("Drawing") as progress:
        write_cohort(
            output, outlines, n_tumors=tumors, vertices=vertices, seed=seed, threads=threads, progress=progress
        )
    print_written(f"{outlines:,} outlines of {min(tumors, outlines):,} tumors to {output}")
