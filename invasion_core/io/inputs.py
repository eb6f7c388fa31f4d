"""Reading any outlines into memory."""

import logging
from collections.abc import Sequence
from typing import Any

from invasion_core.contours import Contours
from invasion_core.io.discovery import find_files
from invasion_core.io.location import PathLike
from invasion_core.io.plan import ReadOptions, Unit, make_plan
from invasion_core.io.suffixes import SUFFIXES
from invasion_core.io.units import ReadLog, read_unit, verify_files
from invasion_core.threads import thread_count, thread_map

logger = logging.getLogger(__name__)


def read_contours(
    inputs: PathLike | Sequence[PathLike],
    *,
    skip_unreadable: bool = False,
    threads: int | None = None,
    **options: Any,
) -> Contours:
    """Read the outlines of files, folders, glob patterns or URLs, in any supported format, into memory.

    Parameters
    ----------
    pattern : takes columns from file names, such as "{tumor}_Day{day}_{organoid}"
    metadata : a sample sheet or plate map to join, on the columns `on` or on all that it shares
    image : the fluorescence image, a folder of them, or a template such as "k14/{stem}.tif"; adds intensities
    rim_width, saturation : for those intensities, as in `imaging.intensity`
    mask_kind : "auto", or how to read masks: "binary", "labels" or "pieces"
    x, y : the coordinate columns, if they are not recognised
    outline : the column or GeoJSON member that holds the outlines, such as "nucleusGeometry"
    id : for a table with a row per vertex, the column or columns that tell outlines apart
    skip_unreadable : log a file that cannot be read and go on, where the default is to raise `InputError`
    """
    plan = make_plan(find_files(inputs, SUFFIXES), ReadOptions(**options))
    units, threads = plan.units(plan.sources), thread_count(threads)

    def read(unit: Unit) -> tuple[list[Contours], ReadLog]:
        log = ReadLog()
        return list(read_unit(unit, plan.reading, log, max(threads // len(units), 1))), log

    results, log = thread_map(read, units, threads), ReadLog(plan.skipped)
    for _, unit_log in results:
        log.merge(unit_log)
    verify_files(units, log)
    whole = [not (unit.streamed and unit.sources[0].name in log.skipped) for unit in units]
    pieces = [piece for (pieces, _), kept in zip(results, whole, strict=True) if kept for piece in pieces]
    if log.skipped and not (skip_unreadable and pieces):
        raise log.first_error()
    for message in [*log.skipped.values(), *plan.notes, *log.messages(plan.reading)]:
        logger.warning("%s", message)
    return Contours.concatenate(pieces, threads)
