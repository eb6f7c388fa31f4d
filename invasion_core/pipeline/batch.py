"""The main job: from files of outlines to a file or data set of scores."""

import os
import time
from collections.abc import Sequence
from glob import has_magic
from itertools import takewhile
from pathlib import Path
from typing import Any

from invasion_core.errors import ParameterError
from invasion_core.io.discovery import SCORES_SUFFIX, InputFile, as_paths, find_files
from invasion_core.io.location import Location, PathLike, RemotePath, absolute, is_folder, locate
from invasion_core.io.plan import ReadOptions, make_plan
from invasion_core.io.suffixes import PARQUET_SUFFIXES, SUFFIXES
from invasion_core.io.writer import check_table_path, is_our_output
from invasion_core.pipeline.job import Job
from invasion_core.pipeline.single_file import run_to_file
from invasion_core.pipeline.summary import BatchSummary
from invasion_core.shape.options import PixelSize, ShapeOptions
from invasion_core.threads import Progress, thread_count

Inputs = PathLike | Sequence[PathLike]


def batch(
    inputs: Inputs,
    output: PathLike | None = None,
    *,
    n_points: int = 256,
    weights: str = "published",
    pixel_size: PixelSize = None,
    resample: bool = True,
    smooth: str | float = "auto",
    spectrum: bool = False,
    measures: bool = False,
    device: str = "cpu",
    strict: bool = False,
    **options: Any,
) -> BatchSummary:
    """Score files of any size and number, in flat memory.

    The arguments are those of `score`, those of `convert`, and:

    output : for one input it defaults to `<input>.scores.parquet`
    strict : raise `InputError` at the first outline without a score or file that cannot be read
    """
    shape = ShapeOptions.checked(
        n_points, weights, pixel_size, resample, smooth=smooth, measures=measures, device=device
    )
    return _run(inputs, default_output(inputs) if output is None else output, (shape, spectrum, strict), **options)


def convert(inputs: Inputs, output: PathLike, **options: Any) -> BatchSummary:
    """Write outlines of any format as contour Parquet. A file that cannot be read is listed in `skipped`.

    The options are those of `read_contours`, but for `skip_unreadable`, and:

    output : a file, or a folder (it exists, or its name ends in "/") for a data set that a rerun resumes
    overwrite : start such a folder again
    scheduler : for a folder, run on Dask: "local", an address or a `distributed.Client`
    progress : called with how much is done, and the total where it is known
    """
    if not is_data_set(output) and locate(output).suffix.lower() not in PARQUET_SUFFIXES:
        raise ParameterError(f"{locate(output)}: outlines are written as Parquet, so the name must end in .parquet")
    return _run(inputs, output, (None, False, False), **options)


def _run(
    inputs: Inputs,
    output: PathLike,
    work: tuple[ShapeOptions | None, bool, bool],
    *,
    overwrite: bool = False,
    scheduler: Any = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **read_options: Any,
) -> BatchSummary:
    started, threads, target, to_folder = (
        time.perf_counter(),
        thread_count(threads),
        locate(output),
        is_data_set(output),
    )
    if not to_folder:
        check_table_path(target)
        if scheduler is not None:
            raise ParameterError("workers write their own parts, so a scheduler needs a folder as output: -o OUTDIR/")
    files = _without_earlier_output(find_files(inputs, SUFFIXES), target, to_folder)
    options = ReadOptions(**read_options)
    plan = make_plan(files, options)
    job = Job(plan.reading, *work)
    if to_folder:
        from invasion_core.pipeline.dataset import run_to_folder

        summary = run_to_folder(
            plan, job, target, overwrite=overwrite, scheduler=scheduler, threads=threads, progress=progress
        )
    else:
        protected = [file.path for file in files] + ([] if options.metadata is None else [locate(options.metadata)])
        summary = run_to_file(plan, job, target, protected, threads, progress)
    summary.seconds = time.perf_counter() - started
    return summary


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


def _without_earlier_output(files: list[InputFile], target: Location, to_folder: bool) -> list[InputFile]:
    """An output inside an input folder must not be read as input by the next run."""
    place = str(absolute(target))
    if to_folder:
        kept = [
            f for f in files if not (f.path.name.startswith("part-") and str(absolute(f.path)).startswith(place + "/"))
        ]
    else:
        own = [f for f in files if not f.named and f.path.name == target.name and str(absolute(f.path)) == place]
        kept = [file for file in files if file not in own] if own and is_our_output(target) else files
    if not kept:
        raise ParameterError(f"{target} is the input, and will not be overwritten; choose another output")
    return kept
