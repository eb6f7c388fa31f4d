"""Reading any outlines into memory."""

import logging
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Unpack

from invasion_core.contours import Contours
from invasion_core.io.discovery import survey
from invasion_core.io.location import PathLike
from invasion_core.io.outlines.options import ReadKeywords, ReadOptions
from invasion_core.io.outlines.plan import Plan, make_plan
from invasion_core.io.outlines.units import ReadLog, read_unit
from invasion_core.io.outlines.workers import in_order, repays_processes
from invasion_core.io.suffixes import SUFFIXES
from invasion_core.runtime.keywords import spelled_out
from invasion_core.runtime.threads import thread_count

logger = logging.getLogger(__name__)


@spelled_out(ReadOptions)
def read_contours(
    inputs: PathLike | Sequence[PathLike],
    *,
    skip_unreadable: bool = False,
    threads: int | None = None,
    **options: Unpack[ReadKeywords],
) -> Contours:
    """Read the outlines of files, folders, glob patterns or URLs, in any supported format, into memory.

    Parameters
    ----------
    pattern : takes columns from file names, such as "{tumor}_Day{day}_{organoid}"
    metadata : a sample sheet or plate map to join, on the columns `on` or on all that it shares
    image : the fluorescence image, a folder of them, or a template such as "k14/{stem}.tif"; adds intensities
    rim_width, saturation : for those intensities, as in `imaging.intensity`
    mask_kind : "auto", or how to read masks: "binary", "labels" or "pieces"
    volumes : a row per 3D object of a stack of masks, as in `imaging.trace_volumes`, in place of one per plane
    voxel_size : x, y and z for `volumes`, in place of the file's calibration
    x, y : the coordinate columns, if they are not recognised
    outline : the column or GeoJSON member that holds the outlines, such as "nucleusGeometry"
    id : for a table with a row per vertex, the column or columns that tell outlines apart
    skip_unreadable : log a file that cannot be read and go on, where the default is to raise `InputError`
    """
    files, passed_over = survey(inputs, SUFFIXES)
    return read_planned(make_plan(files, ReadOptions(**options), passed_over), threads, skip_unreadable)


def read_planned(plan: Plan, threads: int | None, skip_unreadable: bool = False) -> Contours:
    log = ReadLog(plan.skipped)
    contours = read_whole_plan(plan, log, thread_count(threads), may_use_processes=True)
    unread = log.skipped | log.passed_over
    if (log.skipped and not skip_unreadable) or all(source.name in unread for source in plan.sources):
        raise log.first_error()
    for message in [*log.skipped.values(), *plan.notes, *log.messages(plan.reading)]:
        logger.warning("%s", message)
    return contours


def read_whole_plan(plan: Plan, log: ReadLog, threads: int, *, may_use_processes: bool = False) -> Contours:
    """The outlines of every file that could be read to its end. The others are entered in `log`."""
    units = plan.units(plan.sources)
    processes = may_use_processes and repays_processes(units, threads)
    with closing(in_order(partial(read_unit, reading=plan.reading), units, log, threads, processes)) as results:
        pieces = list(results)
    kept = [contours for unit, contours in pieces if not log.spoils(unit)]
    if not kept and (log.skipped or log.passed_over):
        raise log.first_error()
    return Contours.concatenate(kept)
