"""`invasion-core simulate`."""

from pathlib import Path
from typing import Annotated

from invasion_core.errors import ParameterError

from .. import options
from ..options import option
from ..printing import print_written
from ..terminal import progress_bar

_OUTLINES, _TUMORS, _VERTICES = 1000, 20, 100


def simulate(
    output: Annotated[Path, options.output("The .parquet file to write, or with --spheroids a folder.")],
    outlines: Annotated[int, option("The number of outlines.", "-n", "--outlines")] = _OUTLINES,
    tumors: Annotated[int, option("The number of tumors.")] = _TUMORS,
    vertices: Annotated[int, option("The median number of vertices.")] = _VERTICES,
    spheroids: Annotated[
        bool, option("Make the tutorial's masks of spheroids on two days, and their sample sheet.", "--spheroids")
    ] = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Make a synthetic cohort of outlines, up to ten billion vertices, or a spheroid assay.

    Example: invasion-core simulate -n 1000 --tumors 20 -o contours.parquet
    """
    from invasion_core.pipeline.outlines.cohort import write_assay, write_cohort

    if spheroids:
        if (outlines, tumors, vertices) != (_OUTLINES, _TUMORS, _VERTICES):
            raise ParameterError("--outlines, --tumors and --vertices do not apply to --spheroids")
        print_written(f"{write_assay(output, seed=seed)} masks and their sample sheet to {output}")
        return
    with progress_bar("Drawing") as progress:
        write_cohort(
            output, outlines, n_tumors=tumors, vertices=vertices, seed=seed, threads=threads, progress=progress
        )
    print_written(f"{outlines:,} outlines of {min(tumors, outlines):,} tumors to {output}")
