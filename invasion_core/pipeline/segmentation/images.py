"""From image files to a file or data set of outlines, through the pipeline that `batch` has."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from invasion_core.errors import InputError, ParameterError, require
from invasion_core.imaging.contrast import FLUORESCENCE, guess_light
from invasion_core.imaging.projection import Plane, project
from invasion_core.imaging.segmentation.outlining import check_light
from invasion_core.imaging.segmentation.sam import PRETRAINED
from invasion_core.io.discovery import InputFile, Reason, Survey, find_files, survey
from invasion_core.io.images.formats import images_in, open_image
from invasion_core.io.location import Location, PathLike, local_copy, locate
from invasion_core.io.outlines.formats import is_overlay
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.outlines.pairing import is_named_as_outlines
from invasion_core.io.outlines.plan import Plan, Source, make_plan
from invasion_core.io.outlines.units import IMAGE
from invasion_core.io.results import ResultsFolder, check_outputs, lies_in
from invasion_core.io.suffixes import COLUMNAR_SUFFIXES, IMAGE_SUFFIXES
from invasion_core.io.tables import iter_table, parquet_columns
from invasion_core.pipeline.outlines.batch import Inputs, RunOptions, carry_out, is_data_set, readable
from invasion_core.pipeline.outlines.summary import BatchSummary
from invasion_core.pipeline.segmentation.job import COMMAND, ImageSource, SegmentJob
from invasion_core.pipeline.segmentation.models import Model
from invasion_core.pipeline.segmentation.pixels import as_segmented, grey_slices
from invasion_core.pipeline.segmentation.prompts import add_prompts, prompt_files
from invasion_core.runtime.threads import Progress, thread_count
from invasion_core.shape.options import ShapeOptions
from invasion_core.tables.object_rules import DEBRIS, EMPTY_IMAGE, LEFT_OUT

_IMAGES_GUESSED_FROM = 16
_MASK = Reason("file that is named as a mask", "files that are named as masks")
_OVERLAY = Reason("overlay of an earlier run", "overlays of earlier runs")
_UNCHECKED = (
    "an untrained model cannot tell organoids from debris, and every outline will count. Check them with `overlays` "
    "and correct them, or mark the organoids with `prompts`"
)


@dataclass
class SegmentRun:
    """The counts are of the whole output, with what earlier runs left in a folder."""

    run: BatchSummary
    """The output, the time, notes, and the files that were skipped."""
    method: str
    n_images: int = 0
    """Each time point is an image."""
    n_organoids: int = 0
    n_debris: int = 0
    """Detached cells and specks, which have rows that statistics leave out."""
    n_missed: int = 0
    """Prompts that led to nothing, whose rows have no vertices."""
    empty: tuple[str, ...] = ()
    """The images in which nothing was found."""


def segment_images(
    inputs: Inputs,
    output: PathLike = "contours.parquet",
    *,
    model: PathLike | None = None,
    prompts: PathLike | None = None,
    light: str = "auto",
    channel: str | None = None,
    each_plane: bool = False,
    pattern: str | None = None,
    metadata: PathLike | None = None,
    on: str | Sequence[str] = (),
    overlays: PathLike | None = None,
    overwrite: bool = False,
    scheduler: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> SegmentRun:
    """Outline the organoids in image files, folders or globs, and write contour Parquet.

    The rows are those of `segment`, with each image's `source`, size and calibration. An image with nothing in it has
    one row, whose `left_out` is `empty_image`. The other arguments are those of `convert`, and:

    model : as for `load_segmenter`. By default fluorescence is thresholded, and other images go to the pretrained model
    prompts : a file, folder or glob with a click or a box for each organoid. Images without any are passed over
    light : "fluorescence" or "transmitted", in place of a guess from a sample of the images
    channel : the name of the channel that shows the organoids, or its number from 1
    each_plane : segment each slice of a stack, and not its projection
    overlays : a folder for a picture of each image with its numbered outlines
    """
    started = time.perf_counter()
    check_light(light)
    running = RunOptions(overwrite, scheduler, threads, progress)
    running.check(output)
    found = survey(inputs, IMAGE_SUFFIXES)
    marks = [] if prompts is None else prompt_files(prompts, found.files)
    pictures = _checked_outputs(output, overlays, [*(file.path for file in [*found.files, *marks]), metadata])
    files, passed_over = _only_images(found)
    plan = make_plan(files, ReadOptions(pattern, metadata, on), passed_over)
    plan.sources = [ImageSource(*source) for source in plan.sources]
    channel = None if channel is None else str(channel)
    job = SegmentJob(plan.reading, None, channel=channel, each_plane=each_plane)
    if marks:
        job = replace(job, prompts_digest=add_prompts(plan, marks))
    job, method = _with_method(job, plan, model, light)
    if job.model and not (marks or job.model.is_trained):
        plan.notes.append(_UNCHECKED)
    if job.model:
        network, workers = job.model.sharing(scheduler, threads)
        job, running = replace(job, model=network), replace(running, threads=workers)
    if progress and not is_data_set(output):
        running = replace(running, progress=_by_file(progress, len(plan.sources)))
    with ExitStack() as renames:
        run, staged = carry_out(plan, job, output, running, renames)
        with readable(run.output, staged) as written:
            result = _counted(SegmentRun(run, method), written)
            if overlays is not None:
                run.notes += _draw(written, plan, job, pictures, thread_count(threads))
    run.seconds = time.perf_counter() - started
    return result


def _checked_outputs(output: PathLike, overlays: PathLike | None, inputs: Sequence[PathLike | None]) -> ResultsFolder:
    target = locate(output)
    if is_data_set(output):
        check_outputs(folders=[target, overlays], inputs=inputs)
    elif target.suffix.lower() in COLUMNAR_SUFFIXES:
        check_outputs(target, folders=[overlays], inputs=inputs)
    else:
        raise ParameterError(f"{target}: the name must end in .parquet or .arrow; `convert` makes viewers' files of it")
    if overlays is not None:
        require("PIL", "report")
        if lies_in(locate(overlays), target):
            raise ParameterError(f"{overlays}: the overlays would mix with the outlines; choose another folder")
    return ResultsFolder(overlays, [], command=COMMAND)


def _only_images(found: Survey) -> Survey:
    """A folder of images may also hold their masks, and our own pictures of them."""
    others = {str(file.place): reason for file in found.files if (reason := _why_no_image(file))}
    images = [file for file in found.files if str(file.place) not in others]
    if not images:
        raise InputError(f"the inputs hold only masks and overlays, such as {min(others)}; name a file to segment it")
    return Survey(images, found.passed_over | others)


def _why_no_image(file: InputFile) -> Reason | None:
    if file.named:
        return None
    if "_overlay" in file.name:
        with suppress(OSError), local_copy(file.path) as local:
            if is_overlay(local):
                return _OVERLAY
    return _MASK if is_named_as_outlines(file.path) else None


def _with_method(job: SegmentJob, plan: Plan, model: PathLike | None, light: str) -> tuple[SegmentJob, str]:
    """One method for the whole run, since scores from two would differ by more than their organoids do."""
    if model is None and light == "auto":
        light = guess_light(_sample(plan.sources, job.channel))
        job = replace(job, check_light=light == FLUORESCENCE)
        kind = "fluorescent" if light == FLUORESCENCE else "in transmitted light"
        plan.notes.insert(0, f"the images were taken to be {kind}; if they are not, give `light`")
    if model is None and light == FLUORESCENCE:
        return job, "a threshold"
    name = PRETRAINED if model is None else model
    return replace(job, model=Model.named(name)), f"the model {name}"


def _sample(sources: Sequence[Source], channel: str | None) -> Iterator[Plane]:
    """The first picture of evenly spread files. One that cannot be read is reported when its turn comes."""
    for index in np.linspace(0, len(sources) - 1, min(len(sources), _IMAGES_GUESSED_FROM)).astype(int):
        with (
            suppress(InputError, OSError),
            local_copy(sources[index].file.path) as local,
            open_image(images_in(local)[0].path) as image,
        ):
            yield project(grey_slices(as_segmented(image, channel), channel))


def _by_file(progress: Progress, n_files: int) -> Progress:
    """The pipeline reports rows after each table, and here a table is a file."""
    done = count(1)
    return lambda *_: progress(next(done), n_files)


def _counted(result: SegmentRun, written: Location) -> SegmentRun:
    stored = parquet_columns(written)
    keys = [name for name in (IMAGE, "t", "z") if name in stored]
    images, empty, reasons = set(), [], Counter[str | None]()
    for table in iter_table(written, expect=[name for name in (*keys, "confidence", LEFT_OUT) if name in stored]):
        for row in table.to_pylist():
            images.add(tuple(row[key] for key in keys))
            reasons[row.get(LEFT_OUT)] += 1
            if row.get(LEFT_OUT) == EMPTY_IMAGE:
                empty.append(row[IMAGE] + "".join(f", {key} = {row[key]}" for key in keys[1:] if row[key] is not None))
            elif row["confidence"] is None:
                result.n_missed += 1
    n_organoids = reasons.total() - reasons[DEBRIS] - len(empty) - result.n_missed
    return replace(result, n_images=len(images), n_organoids=n_organoids, n_debris=reasons[DEBRIS], empty=tuple(empty))


def _draw(written: Location, plan: Plan, job: SegmentJob, pictures: ResultsFolder, threads: int) -> list[str]:
    """From the output, so that the pictures show what was written, by this run or an earlier one."""
    from invasion_core.pipeline.outlines.viewing import draw_overlays

    stored = make_plan(find_files(written, COLUMNAR_SUFFIXES), ReadOptions())
    inputs = [source.name for source in plan.sources]
    return draw_overlays(stored, replace(job, shape=ShapeOptions()), pictures, threads, False, inputs)
