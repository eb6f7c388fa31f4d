"""From files of tracings and their images to a model's file, and a plot of its validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from invasion_core.errors import ParameterError, require
from invasion_core.imaging.segmentation.threads import torch_threads
from invasion_core.imaging.segmentation.validation import Training, TrainingOptions, choose_held_out, train, validated
from invasion_core.io.location import Location, PathLike, file_stamp, locate
from invasion_core.io.outlines.choosing import exclusion_file, read_rules
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.results import check_outputs, write_files
from invasion_core.io.segmenter_files import check_model_path, write_segmenter
from invasion_core.pipeline.segmentation.tracings import Tracings, read_tracings

_PLOT_SUFFIXES = (".pdf", ".png", ".svg")
# Not a PNG, which would be taken for an image or a mask if it lay among them.
_PLOT_ENDING = ".validation.pdf"


@dataclass(frozen=True)
class TrainingRun:
    training: Training
    column: str | None
    """That which named the groups, such as `tumor`. None if whole image files were held out."""
    held_out: list[str]
    """The names of those groups or files."""
    plot: Location | None
    notes: list[str]
    failure: str | None
    """What went wrong after the training. The model was saved all the same."""


def train_from_files(
    inputs: Sequence[PathLike],
    output: PathLike,
    reading: ReadOptions,
    objects: dict[str, Any],
    options: TrainingOptions,
    *,
    by: str | None = None,
    channel: str | None = None,
    plot: PathLike | None = None,
) -> TrainingRun:
    """`reading` must name the `image`, and `objects` has the keywords of `choose_objects`."""
    check_model_path(output)
    plot_path = _plot_path(locate(output), plot, options.holdout)
    outputs = [output, plot_path if options.holdout else None]
    check_outputs(files=outputs, inputs=[*inputs, reading.metadata, reading.image, exclusion_file(objects)])
    require("matplotlib", "report")
    tracings = read_tracings(inputs, reading, read_rules(objects), by=by, channel=channel, threads=options.threads)
    check_outputs(files=outputs, inputs=tracings.files)
    held = choose_held_out(tracings.images, tracings.units, options.holdout, options.seed)
    training, figure, failure = train(tracings.images, held, options), None, None
    try:
        with torch_threads(options.threads):
            training = validated(training, tracings.images, held, tracings.units if tracings.column else None)
        figure = _plotted(training, tracings, plot_path)
    except Exception as error:
        # Whatever it is, it must not cost the minutes of training.
        failure = f"the model was saved, but could not be {'plotted' if training.validation else 'validated'}: {error}"
    write_segmenter(training, output)
    try:
        write_files([(plot_path, figure)])
    except OSError as error:
        figure, failure = None, f"the model was saved, but not its plot: {error}"
    notes = list(tracings.notes)
    if figure is None and file_stamp(plot_path):
        notes.append(f"{plot_path} is of an earlier model")
    held_out = [tracings.unit_names[unit] for unit in np.unique(tracings.units[held])]
    return TrainingRun(training, tracings.column, held_out, plot_path if figure else None, notes, failure)


def _plot_path(model: Location, plot: PathLike | None, holdout: float) -> Location:
    if plot is None:
        return model.parent / f"{model.stem}{_PLOT_ENDING}"
    if not holdout:
        raise ParameterError("`plot` shows the tracings that are held out, and with `holdout=0` there are none")
    if locate(plot).suffix.lower() not in _PLOT_SUFFIXES:
        raise ParameterError(f"{plot}: the plot's name must end in .pdf, .png or .svg")
    return locate(plot)


def _plotted(training: Training, tracings: Tracings, path: Location) -> bytes | None:
    from invasion_core.report.segmentation.figures import validation_figure
    from invasion_core.report.style import render

    if training.validation is None:
        return None
    return render(validation_figure(training.validation, tracings.images), path.suffix.lower().removeprefix("."))
