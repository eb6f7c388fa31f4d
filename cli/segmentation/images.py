"""`invasion-core segment images`."""

from pathlib import Path
from typing import Annotated, Literal

import invasion_core as ic
from invasion_core.errors import without_secrets
from invasion_core.values.wording import counted, format_cell

from .. import options
from ..options import argument, option, path
from ..outlines import options as outlines
from ..printing import fail_if_skipped, print_written
from ..terminal import progress_bar
from .options import Channel, Model

_EMPTY_SHOWN = 5


def images(
    inputs: Annotated[list[str], argument("Image files, folders, globs or URLs.")],
    *,
    output: Annotated[
        str, options.output("A .parquet file, or DIR/ for a data set that a rerun resumes.", metavar="FILE|DIR")
    ] = "contours.parquet",
    model: Model = None,
    prompts: Annotated[
        str | None, path("A click or a box for each organoid: ROIs, GeoJSON, COCO or a table.", metavar="PATH")
    ] = None,
    light: Annotated[
        Literal["auto", "fluorescence", "transmitted"], option("How the images were taken, if there is no --model.")
    ] = "auto",
    channel: Channel = None,
    each_plane: Annotated[bool, option("Take a stack's pages for separate images.", "--each-plane")] = False,
    overlays: Annotated[Path | None, path("Also draw numbered outlines on each image.", metavar="DIR")] = None,
    pattern: outlines.Pattern = None,
    metadata: outlines.Metadata = None,
    on: outlines.On = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    overwrite: outlines.Overwrite = False,
) -> None:
    """Outline the organoids in fluorescence, brightfield or DIC images.

    Example: invasion-core segment images plate/images --channel 2 -o found.parquet
    """
    with progress_bar("Segmenting") as progress:
        result = ic.segment_images(
            inputs,
            output,
            model=model,
            prompts=prompts,
            light=light,
            channel=channel,
            each_plane=each_plane,
            pattern=pattern,
            metadata=metadata,
            on=on or (),
            overlays=overlays,
            overwrite=overwrite,
            scheduler=scheduler,
            threads=threads,
            progress=progress,
        )
    run, method = result.run, format_cell(without_secrets(result.method))
    found = f"{counted(result.n_organoids, 'organoid')} in {counted(result.n_images, 'image')}"
    print(f"Outlined {found} with {method}, in {run.seconds:.1f} s")
    if run.n_earlier:
        print(f"Kept {counted(run.n_earlier, 'row')} from earlier runs")
    if result.n_debris:
        print(f"Also outlined {counted(result.n_debris, 'detached cell or speck', 'detached cells or specks')}")
    if result.n_missed:
        print(f"No outline for {counted(result.n_missed, 'prompt')}")
    if result.empty:
        shown = "; ".join(map(format_cell, result.empty[:_EMPTY_SHOWN]))
        more = "; ..." if len(result.empty) > _EMPTY_SHOWN else ""
        print(f"Nothing found in {counted(len(result.empty), 'image')}: {without_secrets(shown)}{more}")
    parts = "" if run.n_parts is None else f" ({counted(run.n_parts, 'part')})"
    print_written(f"{run.output}{parts}", overlays, notes=run.notes)
    fail_if_skipped(run.skipped)
