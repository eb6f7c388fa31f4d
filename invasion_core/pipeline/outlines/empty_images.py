"""A row in the summary for each image in which nothing was found."""

from collections import deque

import numpy as np
import pyarrow as pa

from invasion_core.contours import Contours
from invasion_core.io.outlines.plan import Plan, Source
from invasion_core.io.outlines.units import SOURCE, ReadLog, labelled, read_unit
from invasion_core.tables.frames import concatenate
from invasion_core.tables.groups import distinct_rows
from invasion_core.tables.object_rules import EMPTY_IMAGE, LEFT_OUT
from invasion_core.tables.results import result_table, take
from invasion_core.values.labels import label_texts


def with_empty_images(summary: pa.Table, plan: Plan) -> pa.Table:
    """Add the files, and the frames of a mask's time series, that hold no outline. They follow the other rows."""
    if SOURCE not in summary.column_names:
        return summary
    present = set(label_texts(summary[SOURCE]))
    absent = [source for source in plan.sources if source.name not in present and not source.is_parquet]
    # Read again, since a resumed run does not know which of these were empty and which were no outlines at all.
    log = ReadLog()
    for unit in plan.units([source._replace(image=None, images=None) for source in absent]):
        deque(read_unit(unit, plan.reading, log), maxlen=0)
    empty = set(log.empty)
    places = [(source, frame) for source in absent if source.name in empty for frame in _frames(source, summary)]
    places += _missed_frames(summary, plan)
    if not places:
        return summary
    sources, frames = zip(*places, strict=True)
    own = pa.table({"t": pa.array(frames, pa.int64())}) if set(frames) != {None} else None
    nothing = Contours.from_arrays([np.empty((0, 2))] * len(places), own)
    bare = [source._replace(image=None, images=None) for source in sources]
    labels = labelled(nothing, bare, [1] * len(places), plan.reading, ReadLog()).attributes
    counts = {"detached_count": np.zeros(len(places), np.int64), "detached_area": np.zeros(len(places))}
    counts["n_unscored"] = counts["detached_count"]
    rows = result_table(counts | {LEFT_OUT: [EMPTY_IMAGE] * len(places)}, base=labels)
    return concatenate([summary, rows])


def _frames(source: Source, summary: pa.Table) -> list[int | None]:
    """A mask's frames, or one None if it is no time series."""
    from invasion_core.io.images.formats import open_image
    from invasion_core.io.location import local_copy
    from invasion_core.io.suffixes import MASK_SUFFIXES

    if "t" not in summary.column_names or not source.name.lower().endswith(MASK_SUFFIXES) or source.file.is_store:
        return [None]
    with local_copy(source.file.path) as local, open_image(local) as image:
        count = image.data.shape[0]
    return list(range(count)) if count > 1 else [None]


def _missed_frames(summary: pa.Table, plan: Plan) -> list[tuple[Source, int | None]]:
    if "t" not in summary.column_names or "image_width" not in summary.column_names:
        return []
    pairs = take(summary.select([SOURCE, "t"]), distinct_rows(summary, [SOURCE, "t"])[1]).to_pylist()
    seen = {(row[SOURCE], row["t"]) for row in pairs}
    series = {name for name, frame in seen if frame is not None}
    return [
        (source, frame)
        for source in plan.sources
        if source.name in series
        for frame in _frames(source, summary)
        if frame is not None and (source.name, frame) not in seen
    ]
