"""`invasion-core batch`."""

from pathlib import Path
from typing import Annotated, Literal

import invasion_core as ic
from invasion_core.errors import InputError, ParameterError

from .. import options
from ..options import RUNNING, option
from ..parsing import shown_first
from ..printing import fail_if_skipped, print_run, print_written
from ..terminal import progress_bar
from . import options as outlines


@shown_first("output", "pixel_size", "pattern", "metadata", "image", others="Further results and checks")
def batch(
    inputs: outlines.Inputs,
    *,
    output: Annotated[
        str | None,
        options.output(
            "One .parquet, .arrow, .csv or .tsv for all inputs, or DIR/ for a data set that a rerun resumes.",
            metavar="FILE|DIR",
            unset="<input>.scores.parquet",
        ),
    ] = None,
    spectrum: outlines.Spectrum = False,
    measures: Annotated[
        bool, option("Add ImageJ's shape measures, and a flag for self-crossing.", "--measures")
    ] = False,
    protrusions: outlines.Protrusions = False,
    summary: Annotated[
        Path | None, options.path("Also write a row per image: a spheroid, its cells, and invasion since its start.")
    ] = None,
    overlays: Annotated[Path | None, options.path("Also draw numbered outlines on each image.", metavar="DIR")] = None,
    strict: Annotated[bool, option("Fail if any outline cannot be scored.", "--strict")] = False,
    shape: outlines.Shape,
    weights: outlines.Weights = "published",
    reading: outlines.Reading,
    objects: outlines.Objects,
    timing: outlines.Timing,
    threads: options.Threads = None,
    device: Annotated[Literal["cpu", "cuda"], option("Where to score.", panel=RUNNING)] = "cpu",
    scheduler: options.Scheduler = None,
    overwrite: outlines.Overwrite = False,
) -> None:
    """Score organoid outlines for invasiveness.

    Example: invasion-core batch contours.parquet --pixel-size 0.512 -o scores.parquet
    """
    runs = [inputs] if output else _separate_runs(inputs, summary or overlays)
    skipped = {}
    for paths in runs:
        try:
            with progress_bar("Scoring") as progress:
                run = ic.batch(
                    paths,
                    output,
                    **shape,
                    **reading,
                    **objects,
                    **timing,
                    weights=weights,
                    spectrum=spectrum,
                    measures=measures,
                    protrusions=protrusions,
                    device=device,
                    strict=strict,
                    summary=summary,
                    overlays=overlays,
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
        print_written(summary, overlays)
        skipped |= run.skipped
    fail_if_skipped(skipped)


def _separate_runs(inputs: list[str], shared: Path | None) -> list[list[str]]:
    from invasion_core.io.results import check_outputs
    from invasion_core.pipeline.outlines.batch import default_output

    outputs = {default_output(path) for path in inputs}
    if len(inputs) > 1:
        if shared or len(outputs) < len(set(inputs)):
            raise ParameterError("these inputs would share an output; name one for all of them with -o")
        check_outputs(*outputs)
    return [[path] for path in dict.fromkeys(inputs)]
