"""The summary of a run's scores, with a row per image."""

import pyarrow as pa

from invasion_core.imaging.spheroids import image_keys, summarise_images
from invasion_core.imaging.start import find_starts, pictures_of, with_start
from invasion_core.io.outlines.inputs import read_whole_plan
from invasion_core.io.outlines.plan import Plan
from invasion_core.io.outlines.units import ReadLog
from invasion_core.pipeline.outlines.empty_images import with_empty_images
from invasion_core.pipeline.outlines.job import Job


def summarise_run(scores: pa.Table, plan: Plan, job: Job, threads: int) -> tuple[pa.Table, list[str]]:
    """The summary, and notes. Only with times are the outlines read again, for what lies beyond the first boundary."""
    keys = image_keys(scores, job.timing.time, job.timing.series)
    summary = with_empty_images(summarise_images(scores, keys), plan)
    starts, notes = find_starts(summary, job.timing.time, job.timing.series)
    if starts is None:
        return summary, notes
    outlines = read_whole_plan(plan, ReadLog(dict(plan.skipped)), threads)
    return with_start(summary, starts, pictures_of(outlines, summary, keys, job.scoring.pixel_size)), notes
