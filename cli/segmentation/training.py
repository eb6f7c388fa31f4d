"""`invasion-core segment train`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from invasion_core.errors import without_secrets
from invasion_core.tables.columns import list_names
from invasion_core.values.flags import with_flags
from invasion_core.values.wording import counted, format_cell

from .. import options
from ..options import argument, column, option, path
from ..outlines import options as outlines
from ..parsing import Keywords
from ..printing import print_written
from ..terminal import progress_bar
from .options import Channel

if TYPE_CHECKING:
    from invasion_core.pipeline.segmentation.training import TrainingRun

_VALIDATION = "Validation"


def _reading(
    image: Annotated[
        str, path("The traced images: a folder, a file, or a template such as 'dic/{stem}.tif'.", metavar="PATH")
    ],
    pattern: outlines.Pattern = None,
    metadata: outlines.Metadata = None,
    on: outlines.On = None,
    mask_kind: outlines.MaskKind = None,
    x: outlines.X = None,
    y: outlines.Y = None,
    outline: outlines.Outline = None,
    id: outlines.Id = None,
) -> Keywords:
    return {name: value for name, value in locals().items() if value not in (None, [])}


def train(
    tracings: Annotated[list[str], argument("Your tracings, in any format that `batch` reads.")],
    *,
    output: Annotated[Path, options.output("The model to write: a .safetensors file.")],
    reading: Annotated[Keywords, _reading],
    channel: Channel = None,
    steps: Annotated[int | None, option("How long to train.", min=1, unset="under 20 minutes on two cores")] = None,
    pretrained: Annotated[
        str | None, option("The weights to start from: a folder, or a name on the hub.", unset="SAM 2.1 tiny")
    ] = None,
    holdout: Annotated[
        float, option("The share of tracings to hold out. 0 trains on everything.", panel=_VALIDATION)
    ] = 0.2,
    by: Annotated[
        str | None, column("What to hold out whole.", unset="tumors, or else images", panel=_VALIDATION)
    ] = None,
    plot: Annotated[
        Path | None, path("The plot: .pdf, .png or .svg.", unset="<model>.validation.pdf", panel=_VALIDATION)
    ] = None,
    objects: outlines.Objects,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Learn to find organoids from your own tracings, and see how well that agrees with others of them.

    Example: invasion-core segment train traced/tracings.parquet --image traced/images -o model.safetensors
    """
    from invasion_core.imaging.segmentation.sam import PRETRAINED
    from invasion_core.imaging.segmentation.validation import TrainingOptions
    from invasion_core.io.outlines.options import ReadOptions
    from invasion_core.pipeline.segmentation.training import train_from_files

    with progress_bar("Training") as progress:
        settings = TrainingOptions(holdout, steps, pretrained or PRETRAINED, seed, threads, progress)
        run = train_from_files(
            tracings, output, ReadOptions(**reading), objects, settings, by=by, channel=channel, plot=plot
        )
    _print_run(run)
    print_written(output, run.plot, notes=run.notes)
    if run.failure:
        print(f"error: {with_flags(format_cell(without_secrets(run.failure)))}", file=sys.stderr)
        raise typer.Exit(1)


def _print_run(run: "TrainingRun") -> None:
    from invasion_core.report.segmentation import agreement_lines, verdict

    training, validation = run.training, run.training.validation
    learned = f"{counted(training.n_tracings, 'tracing')} in {counted(training.n_images, 'image')}"
    print(f"Trained on {learned}, for {counted(training.steps, 'step')}")
    if not run.held_out:
        print("Nothing was held out, so this model has not been checked.")
    if validation is None:
        return
    held = f"{counted(validation.agreement.n_tracings, 'tracing')} in {counted(len(validation.found), 'image')}"
    units = f"column {run.column!r}" if run.column else "whole images"
    print(f"Held out {held}, by {units}: {without_secrets(list_names(run.held_out))}")
    print("\n".join([*agreement_lines(validation.agreement), verdict(validation.agreement)]))
