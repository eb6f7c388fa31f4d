"""`invasion-core simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import print_written
from .terminal import progress_bar


def simulate(
    output: Annotated[Path, typer.Option("-o", "--output", help="The Parquet file to write.")],
    outlines: Annotated[int, typer.Option("-n", "--outlines", help="How many outlines.")] = 1000,
    tumors: Annotated[int, typer.Option(help="How many tumors they come from.")] = 20,
    vertices: Annotated[int, typer.Option(help="The median number of vertices.")] = 100,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Make a synthetic cohort of outlines, of any size.

    Example: invasion-core simulate -n 1000000 --tumors 200 -o contours.parquet
    """
    from invasion_core.pipeline.cohort import write_cohort

    with progress_bar("Drawing") as progress:
        write_cohort(
            output,
            outlines,
            n_tumors=tumors,
            vertices=vertices,
            seed=seed,
            threads=threads,
            progress=progress,
        )
    print_written(f"{outlines:,} outlines of {min(tumors, outlines):,} tumors to {output}")
