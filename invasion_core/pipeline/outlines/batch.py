"""The main job: from files of outlines to a file or data set of scores."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from glob import has_magic
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import pyarrow as pa

from invasion_core.errors import ParameterError, require
from invasion_core.io.atomic import atomic_output, no_empty_folder
from invasion_core.io.discovery import (
    EARLIER_RESULT,
    SCORES_SUFFIX,
    InputFile,
    Survey,
    as_paths,
    passed_over_notes,
    survey,
)
from invasion_core.io.location import Location, PathLike, RemotePath, file_stamp, is_folder, locate
from invasion_core.io.naming import NamePattern
from invasion_core.io.outlines.choosing import exclusion_file, read_rules
from invasion_core.io.outlines.options import ReadKeywords, ReadOptions
from invasion_core.io.outlines.plan import Plan, Reading, make_plan
from invasion_core.io.results import Paths, ResultsFolder, check_outputs, lies_in
from invasion_core.io.suffixes import SUFFIXES, VIEWER_SUFFIXES
from invasion_core.io.writer import check_outline_path, is_result, table_writer, written_by
from invasion_core.pipeline.outlines.job import Job
from invasion_core.pipeline.outlines.over_time import TimeKeywords, TimeOptions
from invasion_core.pipeline.outlines.single_file import run_to_file
from invasion_core.pipeline.outlines.summary import BatchSummary
from invasion_core.runtime.keywords import keywords_for, spelled_out
from invasion_core.runtime.threads import Progress, thread_count
from invasion_core.shape.options import CurveKeywords, ScoreKeywords, ShapeOptions
from invasion_core.tables.object_rules import ObjectKeywords, ObjectRules

Inputs = PathLike | Sequence[PathLike]


class ConvertKeywords(ReadKeywords, ObjectKeywords, CurveKeywords, total=False):
    overwrite: bool
    scheduler: Any
    threads: int | None
    progress: Progress | None


class BatchKeywords(ScoreKeywords, ConvertKeywords, TimeKeywords):
    pass


@dataclass(frozen=True)
class RunOptions:
    """How a run is carried out, which changes no result. `convert` describes each."""

    overwrite: bool = False
    scheduler: Any = None
    threads: int | None = None
    progress: Progress | None = None

    def check(self, output: PathLike) -> None:
        if self.scheduler is not None and not is_data_set(output):
            raise ParameterError("workers write their own parts, so a `scheduler` needs a folder as `output`: OUTDIR/")


class _Run(NamedTuple):
    summary: BatchSummary
    plan: Plan
    staged: Path | None
    """Where an output of one file lies until it gets its name."""


@spelled_out(ShapeOptions, ReadOptions, ObjectRules, TimeOptions, RunOptions)
def batch(
    inputs: Inputs,
    output: PathLike | None = None,
    *,
    spectrum: bool = False,
    strict: bool = False,
    summary: PathLike | None = None,
    overlays: PathLike | None = None,
    **options: Unpack[BatchKeywords],
) -> BatchSummary:
    """Score files of any size and number, in flat memory.

    The arguments are those of `score`, `choose_objects` and `convert`, and:

    output : for one input it defaults to `<input>.scores.parquet`
    strict : raise `InputError` at the first outline without a score or file that cannot be read
    summary : a table to which to write `imaging.spheroid_summary` of the scores, with a row for each empty image
    overlays : a folder for a picture of each image with its numbered outlines
    track : link objects over time, as `imaging.track` does. By default, those of masks that have times
    time, series : as in `imaging.track`, for tracks and for the summary's measures against the start
    """
    shape = ShapeOptions.from_keywords(options)
    output = default_output(inputs) if output is None else output
    per_image = None if summary is None else locate(summary)
    pictures = ResultsFolder(overlays, [], command="batch --overlays")
    if overlays is not None:
        require("PIL", "report")
        if lies_in(locate(overlays), locate(output)):
            raise ParameterError(f"{overlays}: the overlays would mix with the scores; choose another folder")
    timing = TimeOptions.from_keywords(options)
    if timing.track and is_data_set(output):
        raise ParameterError("a folder's parts are written alone, so `track` needs one file as `output`")
    rules = read_rules(options)
    if timing.time in ("z", "Z"):
        rules = replace(rules, each_plane=True)
    job_for = partial(Job, shape=shape, spectrum=spectrum, strict=strict, rules=rules, timing=timing)
    with ExitStack() as renames:
        run, plan, staged = _run(inputs, output, job_for, options, renames, per_image)
        job, threads = job_for(plan.reading), thread_count(options.get("threads"))
        if per_image:
            from invasion_core.pipeline.outlines.per_image import summarise_run

            with readable(locate(output), staged) as scores:
                images, notes = summarise_run(_read_scores(scores, options.get("pattern")), plan, job, threads)
            parameters = {"command": "batch --summary", **timing.recorded}
            staged_summary = renames.enter_context(atomic_output(per_image))
            with table_writer(per_image, images.schema, parameters=parameters, staged_at=staged_summary) as write:
                write(images)
            run.notes += notes
        if overlays is not None:
            from invasion_core.pipeline.outlines.viewing import draw_overlays

            run.notes += draw_overlays(plan, job, pictures, threads, with_starts=per_image is not None)
    return run


@spelled_out(ShapeOptions, ReadOptions, ObjectRules, RunOptions)
def convert(inputs: Inputs, output: PathLike, **options: Unpack[ConvertKeywords]) -> BatchSummary:
    """Write outlines of any format as contour Parquet, or for a viewer.

    A file that cannot be read is listed in `skipped`. The options are those of `read_contours`, but for
    `skip_unreadable`; for a viewer, those of `score` and `choose_objects`; and:

    output : a file, or a folder (it exists, or its name ends in "/") for a data set that a rerun resumes.
        `.zip` is for ImageJ and `.geojson` for QuPath, with scores. With `{stem}` in its name, each image gets a file
    overwrite : start such a folder again
    scheduler : for a folder, run on Dask: "local", an address or a `distributed.Client`
    progress : called with how much is done, and the total where it is known
    """
    shape, rules = ShapeOptions.from_keywords(options), read_rules(options)
    to_viewer = _is_for_viewer(output)
    if not to_viewer and (shape != ShapeOptions() or rules.recorded):
        raise ParameterError("Parquet of outlines holds no scores; give the options of scoring and objects to `batch`")
    if not (to_viewer or is_data_set(output)):
        check_outline_path(output)
    job_for = partial(Job, shape=shape, rules=rules) if to_viewer else partial(Job, shape=None)
    with ExitStack() as renames:
        return _run(inputs, output, job_for, options, renames, to_viewer=to_viewer).summary


def _is_for_viewer(output: PathLike) -> bool:
    return not is_data_set(output) and locate(output).suffix.lower() in VIEWER_SUFFIXES


@contextmanager
def readable(output: Location, staged: Path | None) -> Iterator[Location]:
    """The new rows under the output's name, by which a reader knows their format."""
    if staged is None:
        yield output
        return
    with tempfile.TemporaryDirectory() as folder:
        yield Path(shutil.copyfile(staged, Path(folder) / output.name))


def _read_scores(output: Location, pattern: str | None) -> pa.Table:
    """A field of a file's name is never a fraction, so its `1.10` must not come back from CSV as 1.1."""
    from invasion_core.io.tables import read_table

    scores = read_table(output)
    fields = NamePattern(pattern).fields if pattern else []
    respelt = [field.name for field in scores.schema if field.name in fields and pa.types.is_floating(field.type)]
    return read_table(output, text=respelt) if respelt else scores


def _run(
    inputs: Inputs,
    output: PathLike,
    job_for: Callable[[Reading], Job],
    options: ConvertKeywords,
    renames: ExitStack,
    per_image: Location | None = None,
    *,
    to_viewer: bool = False,
) -> _Run:
    """An output of one file gets its name when `renames` closes, together with the run's other outputs."""
    started = time.perf_counter()
    read_options, running = ReadOptions.from_keywords(options), RunOptions(**keywords_for(RunOptions, options))
    threads = thread_count(running.threads)
    target, to_folder = locate(output), is_data_set(output)
    running.check(output)
    side_files = [read_options.metadata, exclusion_file(options)]
    if to_viewer:
        files, passed_over = survey(inputs, SUFFIXES)
    else:
        files, passed_over = _checked_inputs(inputs, side_files, target, to_folder, per_image)
    if listed := exclusion_file(options):
        files = [file for file in files if file.named or file.name != listed.name or not lies_in(file.path, listed)]
    plan = make_plan(files, read_options, passed_over)
    job, staged = job_for(plan.reading), None
    if to_viewer:
        from invasion_core.pipeline.outlines.viewing import run_to_viewer

        run = run_to_viewer(plan, job, target, [*(file.path for file in files), *side_files], threads)
    else:
        run, staged = carry_out(plan, job, output, running, renames)
    # Results of other runs hold no outlines, and lie among the inputs without being a fault.
    failed = [file for file in files if not file.named and str(file.place) in run.skipped]
    earlier = {str(file.place): EARLIER_RESULT for file in failed if is_result(file.path)}
    run.skipped = {name: message for name, message in run.skipped.items() if name not in earlier}
    run.notes += passed_over_notes(earlier)
    if not run.n_earlier:
        run.notes += job.rules.notes(run.exclusions_used)
    run.seconds = time.perf_counter() - started
    return _Run(run, plan, staged)


def carry_out(
    plan: Plan, job: Job, output: PathLike, running: RunOptions, renames: ExitStack
) -> tuple[BatchSummary, Path | None]:
    """Write a data set, or stage one file, which gets its name when `renames` closes."""
    target, threads = locate(output), thread_count(running.threads)
    if not is_data_set(output):
        staged = renames.enter_context(atomic_output(target))
        return run_to_file(plan, job, target, staged, threads, running.progress), staged
    from invasion_core.pipeline.outlines.dataset import run_to_folder

    with no_empty_folder(target):
        run = run_to_folder(
            plan,
            job,
            target,
            overwrite=running.overwrite,
            scheduler=running.scheduler,
            threads=threads,
            progress=running.progress,
        )
    return run, None


def _checked_inputs(
    inputs: Inputs, side_files: Paths, target: Location, to_folder: bool, per_image: Location | None
) -> Survey:
    """The files to read, once it is clear that the outputs can be written and would replace none of them."""
    folders, tables = ([target], []) if to_folder else ([], [target])
    if per_image:
        if lies_in(per_image, target):
            raise ParameterError(f"{per_image}: the summary would replace or mix with the scores; choose another place")
        tables.append(per_image)
    found, passed_over = survey(inputs, SUFFIXES)
    files = _without_earlier_output(found, target, tables)
    if len(files) < len(found):
        kept = {file.place for file in files}
        passed_over |= {str(file.place): EARLIER_RESULT for file in found if file.place not in kept}
    stamps = {file_stamp(table) for table in tables}
    alike = [file.path for file in files if file.stamp in stamps]
    check_outputs(*tables, folders=folders, inputs=[*alike, *side_files])
    return Survey(files, passed_over)


def is_data_set(output: PathLike) -> bool:
    target = locate(output)
    slashed = isinstance(output, str) and output.partition("?")[0].endswith(("/", os.sep))
    return slashed or not target.suffix or (isinstance(target, Path) and is_folder(target))


def default_output(inputs: Inputs) -> Location:
    """`plate.scores.parquet` beside `plate.parquet`, the folder `plate`, or the folder of `plate/*.roi`."""
    path, *others = as_paths(inputs)
    if others:
        raise ParameterError("several inputs need an output to be named")
    if isinstance(path, RemotePath):
        return path.parent / (path.stem + SCORES_SUFFIX)
    if not os.path.lexists(path):
        path = Path(*takewhile(lambda part: not has_magic(part), path.parts))
    if path.is_dir():
        folder = Path(os.path.abspath(path))
        return (folder if folder == Path.cwd() else folder.parent) / (folder.name + SCORES_SUFFIX)
    return path.with_name(path.name.removesuffix(".gz")).with_suffix(SCORES_SUFFIX)


def _without_earlier_output(files: list[InputFile], target: Location, tables: list[Location]) -> list[InputFile]:
    """An output inside an input folder must not be read as input by the next run."""
    names = {table.name for table in tables}

    def is_earlier(file: InputFile) -> bool:
        if not file.named and file.name in names and any(lies_in(file.path, table) for table in tables):
            return is_result(file.path) or written_by(file.path) == "convert"
        return file.name.startswith("part-") and target not in tables and lies_in(file.path, target)

    kept = [file for file in files if not is_earlier(file)]
    if not kept:
        raise ParameterError(f"{target} is the input, and will not be overwritten; choose another output")
    return kept
