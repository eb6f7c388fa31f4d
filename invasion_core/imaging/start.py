"""A spheroid's invasion beyond the boundary that it had in its first image."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import NO_ATTRIBUTES, Contours
from invasion_core.errors import InputError
from invasion_core.imaging.brightness import shapes_of
from invasion_core.imaging.series import Series, find_series
from invasion_core.imaging.zones import Shapes, paint
from invasion_core.layouts.attributes import UNIT
from invasion_core.runtime.jit import frozen
from invasion_core.runtime.threads import thread_map
from invasion_core.shape.calibration import declared_traces, row_scales
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.scoring import score_parts
from invasion_core.tables.columns import make_room
from invasion_core.tables.groups import Rows, distinct_rows, members
from invasion_core.tables.object_rules import SERIES
from invasion_core.tables.objects import BEYOND_START, IS_START
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import Names, columns_with_roles
from invasion_core.values.arrays import Floats
from invasion_core.values.labels import NearTwinsError, label_texts
from invasion_core.values.numeric import numbers
from invasion_core.values.wells import canonical_well
from invasion_core.values.wording import counted

# Pixels along the longer side of the grid on which an image's outlines are painted, unless it is a mask's own.
_DRAWN_SIDE, _LONGEST_SIDE = 1500, 4096


class Starts(NamedTuple):
    rows: Rows
    """For each image, the first of its series that shows a spheroid. It is -1 before that, and in a series of one."""
    series: Series


class ImageOutlines(NamedTuple):
    """The sound outlines of one image."""

    outlines: Contours
    rows: Rows
    """Their places among all outlines."""
    core: int
    centre: Floats
    """The core's centroid, in the outlines' coordinates."""
    scale: Floats
    """The length of a unit of x and of y."""


def find_starts(summary: pa.Table, time: Names = None, series: Names = None) -> tuple[Starts | None, list[str]]:
    """Each image's start, if the summary has times, and a note on how the starts were chosen or why none was."""
    try:
        found = find_series(summary, time, series)
    except InputError as error:
        if time or series or isinstance(error, NearTwinsError):
            raise
        return None, [f"spheroids were not measured against their start: {error}"]
    if found is None:
        return None, []
    has_core, starts = np.isfinite(numbers(summary, "core_x")), np.full(len(summary), -1)
    units = distinct_rows(summary, [name for name in summary.column_names if name == UNIT])[0]
    notes: dict[str, None] = {}
    for images in members(found.codes, found.codes.max() + 1):
        images = images[found.steps[images] >= 0]
        images = images[np.argsort(found.steps[images])]
        images = images[np.logical_or.accumulate(has_core[images])]
        if len(set(units[images[has_core[images]]])) > 1:
            notes["a spheroid whose images differ in their unit has no start; give them all a `pixel_size`"] = None
        elif len(images) > 1:
            starts[images] = images[0]
    if (starts < 0).all():
        return None, [*notes] or [
            f"no spheroid has two images {found.description}, so none was measured against its start"
        ]
    count = counted(len(np.unique(starts[starts >= 0])), "spheroid was", "spheroids were")
    return Starts(starts, found), [f"{count} measured against the first image {found.description}", *notes]


def with_start(summary: pa.Table, starts: Starts, pictures: Sequence[ImageOutlines | None] | None) -> pa.Table:
    """Add the measures against the start to a summary. Those of `BEYOND_START` need each image's outlines."""
    rows = starts.rows
    spheroid = numbers(summary, "spheroid_area")
    total = spheroid + numbers(summary, "detached_area")
    start_area, start_total = (np.where(rows < 0, np.nan, values[rows]) for values in (spheroid, total))
    core = np.where(rows < 0, spheroid, np.minimum(spheroid, start_area))
    columns = {"core_area": core, SERIES: starts.series.numbers}
    columns |= {f"start_{name}": take(summary[name], rows) for name in starts.series.time_columns}
    columns |= {IS_START: rows == np.arange(len(rows)), "start_area": start_area, "area_gained": total - start_total}
    if pictures is not None:

        def measure(image: int) -> Sequence[float]:
            first, later = pictures[rows[image]], pictures[image]
            return _beyond(first, later) if rows[image] >= 0 and first and later else [np.nan] * len(BEYOND_START)

        columns |= zip(BEYOND_START, np.array(thread_map(measure, range(len(rows)), None)).T, strict=True)
    added = [name for name in columns if name != "core_area"]
    return result_table(columns, base=summary.rename_columns(make_room(summary.column_names, added)))


def pictures_of(
    outlines: Contours, summary: pa.Table, keys: Sequence[str], pixel_size: tuple[float, float] | None
) -> list[ImageOutlines | None]:
    """For each row of a summary, the outlines that agree with it in `keys`."""
    table = outlines.attributes
    keys = [name for name in keys if name in table.column_names and name in summary.column_names]
    if not keys:
        raise InputError("the `outlines` lack the columns that tell the images of the scores apart")
    plain = score_parts([outlines.with_attributes(NO_ATTRIBUTES)], ShapeOptions(smooth="off"), False, None)
    centres = np.column_stack([numbers(plain, "centroid_x"), numbers(plain, "centroid_y")])
    scales = np.broadcast_to(np.column_stack(np.broadcast_arrays(*row_scales(table, pixel_size))), centres.shape)
    sizes = numbers(plain, "polygon_area")
    codes, firsts = distinct_rows(table, keys)
    rows_of: dict[tuple[str, ...], Rows] = defaultdict(lambda: np.empty(0, np.intp))
    # The summary has one spelling of each label, where the outlines may have several.
    for key, rows in zip(_key_texts(take(table, firsts), keys), members(codes, len(firsts)), strict=False):
        rows_of[key] = np.union1d(rows_of[key], rows)
    cores = np.column_stack([numbers(summary, name) for name in ("core_x", "core_y", "spheroid_area")])
    pictures: list[ImageOutlines | None] = []
    for key, (x, y, area) in zip(_key_texts(summary, keys), cores, strict=True):
        rows = rows_of[key]
        rows = rows[np.isfinite(centres[rows, 0])]
        if not len(rows) or np.isnan(area):
            pictures.append(None)
            continue
        near = np.linalg.norm(centres[rows] * scales[rows] - (x, y), axis=1) < np.sqrt(area) / 4
        if not near.any():
            raise InputError("the `outlines` do not lie where the scores say; give the scores' `pixel_size`")
        core = int(np.where(near, sizes[rows], 0).argmax())
        pictures.append(ImageOutlines(outlines.take(rows), rows, core, centres[rows[core]], scales[rows[core]]))
    return pictures


def _key_texts(table: pa.Table, keys: Sequence[str]) -> list[tuple[str, ...]]:
    columns = {name: label_texts(table[name]) for name in keys}
    for name in columns_with_roles(keys, "well"):
        columns[name] = [canonical_well(text) or text for text in columns[name]]
    return list(zip(*columns.values(), strict=True))


def first_boundary(first: ImageOutlines, later: ImageOutlines) -> Floats:
    """The first core's outline as (V, 2) coordinates of the later image, centroid on centroid."""
    return later.centre + (first.outlines[first.core] - first.centre) * first.scale / later.scale


def _beyond(first: ImageOutlines, later: ImageOutlines) -> Sequence[float]:
    from scipy.ndimage import distance_transform_edt

    boundary, shapes = first_boundary(first, later), shapes_of(later.outlines)
    points = np.vstack(
        [boundary, np.column_stack([shapes.x, shapes.y]), np.column_stack([shapes.ring_x, shapes.ring_y])]
    )
    low, extent = points.min(axis=0), np.ptp(points, axis=0)
    pixel = extent.max() / _DRAWN_SIDE
    if (traced := declared_traces(later.outlines.attributes)) is not None and traced.all():
        low, pixel = np.floor(low), np.ceil(extent.max() / _LONGEST_SIDE)
    width, height = (extent / pixel + 2).astype(int).tolist()

    def painted(each: Shapes) -> NDArray[np.bool_]:
        x, ring_x = (frozen((values - low[0]) / pixel) for values in (each.x, each.ring_x))
        y, ring_y = (frozen((values - low[1]) / pixel) for values in (each.y, each.ring_y))
        return paint(each._replace(x=x, y=y, ring_x=ring_x, ring_y=ring_y), height, width)

    outside = ~painted(shapes_of(Contours.from_arrays([boundary])))
    invaded = outside & painted(shapes)
    if outside.all():
        return [np.nan] * len(BEYOND_START)
    if not invaded.any():
        return [0.0] * len(BEYOND_START)
    sides = pixel * later.scale
    distances = distance_transform_edt(outside, sampling=sides[::-1])[invaded]
    return len(distances) * sides.prod(), distances.mean(), np.quantile(distances, 0.95), distances.max()
