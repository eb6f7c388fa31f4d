"""The main job: from files of outlines to a file or data set of scores."""

import os
import time
from collections.abc import Sequence
from glob import has_magic
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from invasion_core.errors import ParameterError
from invasion_core.io.atomic import no_empty_folder
from invasion_core.io.discovery import SCORES_SUFFIX, InputFile, as_paths, find_files
from invasion_core.io.location import Location, PathLike, RemotePath, file_stamp, is_folder, locate
from invasion_core.io.outlines.plan import ReadOptions, make_plan
from invasion_core.io.results import check_outputs, lies_in
from invasion_core.io.suffixes import SUFFIXES
from invasion_core.io.writer import check_outline_path, is_result, write_table, written_by
from invasion_core.pipeline.outlines.job import Job
from invasion_core.pipeline.outlines.single_file import run_to_file
from invasion_core.pipeline.outlines.summary import BatchSummary
from invasion_core.runtime.threads import Progress, thread_count

if TYPE_CHECKING:
    from invasion_core.shape.options import ShapeOptions

Inputs = PathLike | Sequence[PathLike]


def batch(
    inputs: Inputs,
    output: PathLike | None = None,
    *,
    n_points: int = 256,
    weights: str = "published",
    pixel_size: float | Sequence[float] | None = None,
    resample: bool = True,
    smooth: str | float = "auto",
    spectrum: bool = False,
    measures: bool = False,
    device: str = "cpu",
    strict: bool = False,
    summary: PathLike | None = None,
    **options: Any,
) -> BatchSummary:
    """Score files of any size and number, in flat memory.

    The arguments are those of `score`, those of `convert`, and:

    output : for one input it defaults to `<input>.scores.parquet`
    strict : raise `InputError` at the first outline without a score or file that cannot be read
    summary : a table to which to write `imaging.spheroid_summary` of the scores
    """
    # Here, so that `convert` does not load Numba.
    from invasion_core.shape.options import ShapeOptions

    shape = ShapeOptions.checked(
        n_points, weights, pixel_size, resample, smooth=smooth, measures=measures, device=device
    )
    output = default_output(inputs) if output is None else output
    return _run(inputs, output, (shape, spectrum, strict), None if summary is None else locate(summary), **options)


def convert(inputs: Inputs, output: PathLike, **options: Any) -> BatchSummary:
    """Write outlines of any format as contour Parquet. A file that cannot be read is listed in `skipped`.

    The options are those of `read_contours`, but for `skip_unreadable`, and:

    output : a file, or a folder (it exists, or its name ends in "/") for a data set that a rerun resumes
    overwrite : start such a folder again
    scheduler : for a folder, run on Dask: "local", an address or a `distributed.Client`
    progress : called with how much is done, and the total where it is known
    """
    if not is_data_set(output):
        check_outline_path(output)
    return _run(inputs, output, (None, False, False), None, **options)


def _run(
    inputs: Inputs,
    output: PathLike,
    work: tuple["ShapeOptions | None", bool, bool],
    per_image: Location | None,
    *,
    overwrite: bool = False,
    scheduler: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **read_options: Any,
) -> BatchSummary:
    started, threads = time.perf_counter(), thread_count(threads)
    target, to_folder = locate(output), is_data_set(output)
    if scheduler is not None and not to_folder:
        raise ParameterError("workers write their own parts, so a scheduler needs a folder as output: -o OUTDIR/")
    tables = ([] if to_folder else [target]) + ([per_image] if per_image else [])
    if per_image and lies_in(per_image, target):
        raise ParameterError(f"{per_image}: the summary would replace or mix with the scores; choose another place")
    files, options = _without_earlier_output(find_files(inputs, SUFFIXES), target, tables), ReadOptions(**read_options)
    stamps = {file_stamp(table) for table in tables}
    alike = [file.path for file in files if file.stamp in stamps]
    check_outputs(*tables, folders=[target] * to_folder, inputs=[*alike, options.metadata])
    plan = make_plan(files, options)
    job = Job(plan.reading, *work)
    if to_folder:
        from invasion_core.pipeline.outlines.dataset import run_to_folder

        with no_empty_folder(target):
            run = run_to_folder(
                plan, job, target, overwrite=overwrite, scheduler=scheduler, threads=threads, progress=progress
            )
    else:
        run = run_to_file(plan, job, target, threads, progress)
    # Results of other runs hold no outlines, and lie among the inputs without being a fault.
    for file in files if run.skipped else ():
        if not file.named and str(file.path) in run.skipped and is_result(file.path):
            del run.skipped[str(file.path)]
    run.seconds = time.perf_counter() - started
    if per_image:
        from invasion_core.imaging import spheroid_summary
        from invasion_core.io.tables import read_table

        write_table(spheroid_summary(read_table(target)), per_image, parameters={"command": "batch --summary"})
    return run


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
