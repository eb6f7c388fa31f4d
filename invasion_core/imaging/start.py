"""A spheroid's invasion beyond the boundary that it had in its first image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import NO_ATTRIBUTES, Contours
from invasion_core.imaging.brightness import shapes_of
from invasion_core.imaging.series import Series
from invasion_core.imaging.zones import Shapes, paint
from invasion_core.runtime.jit import frozen
from invasion_core.runtime.threads import thread_map
from invasion_core.shape.calibration import declared_traces, row_scales
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.scoring import score_parts
from invasion_core.tables.groups import Rows, distinct_rows, members
from invasion_core.tables.results import take
from invasion_core.values.labels import label_text
from invasion_core.values.numeric import numbers

Floats = NDArray[np.float64]

BEYOND = ("invaded_area", "invasion_distance_mean", "invasion_distance_p95", "invasion_distance_max")

# Pixels along the longer side of the grid on which an image's outlines are painted, unless it is a mask's own.
_DRAWN_SIDE, _LONGEST_SIDE = 1500, 4096


class Picture(NamedTuple):
    """The sound outlines of one image."""

    outlines: Contours
    core: int
    centre: Floats
    """The core's centroid, in the outlines' coordinates."""
    scale: Floats
    """The length of a unit of x and of y."""


def first_images(series: Series, has_core: NDArray[np.bool_]) -> Rows:
    """For each image, the first of its series that shows a spheroid. It is -1 before that, and in a series of one."""
    starts = np.full(len(has_core), -1)
    for images in members(series.codes + 1, series.codes.max() + 2)[1:]:
        images = images[np.argsort(series.steps[images])]
        images = images[np.logical_or.accumulate(has_core[images])]
        if len(images) > 1:
            starts[images] = images[0]
    return starts


def pictures_of(
    outlines: Contours, images: pa.Table, keys: Sequence[str], pixel_size: tuple[float, float] | None
) -> list[Picture | None]:
    """For each row of `images`, the outlines that agree with it in `keys`."""
    keys = [name for name in keys if name in outlines.attributes.column_names]
    plain = score_parts([outlines.with_attributes(NO_ATTRIBUTES)], ShapeOptions(smooth="off"), False, None)
    area = np.nan_to_num(numbers(plain, "polygon_area"))
    centres = np.column_stack([numbers(plain, "centroid_x"), numbers(plain, "centroid_y")])
    scales = np.column_stack([np.broadcast_to(each, len(area)) for each in row_scales(outlines.attributes, pixel_size)])
    codes, firsts = distinct_rows(outlines.attributes, keys) if keys else (np.zeros(len(area), np.intp), np.arange(1))
    found = {}
    for key, rows in zip(
        _key_texts(take(outlines.attributes, firsts), keys), members(codes, len(firsts)), strict=False
    ):
        if len(rows := rows[area[rows] > 0]):
            core = int(area[rows].argmax())
            found[key] = Picture(outlines.take(rows), core, centres[rows[core]], scales[rows[core]])
    return [found.get(key) for key in _key_texts(images, keys)]


def _key_texts(table: pa.Table, keys: Sequence[str]) -> list[tuple[str, ...]]:
    return [tuple(map(label_text, row.values())) for row in table.select(keys).to_pylist()]


def first_boundary(first: Picture, later: Picture) -> Floats:
    """The first core's outline as (V, 2) coordinates of the later image, centroid on centroid."""
    return later.centre + (first.outlines[first.core] - first.centre) * first.scale / later.scale


def beyond_start(pictures: Sequence[Picture | None], starts: Rows) -> dict[str, Floats]:
    """The columns of `BEYOND`, with NaN where an image or its start has no outlines."""

    def measure(image: int) -> Sequence[float]:
        first, later = pictures[starts[image]], pictures[image]
        return _beyond(first, later) if starts[image] >= 0 and first and later else [np.nan] * len(BEYOND)

    return dict(zip(BEYOND, np.array(thread_map(measure, range(len(pictures)), None)).T, strict=True))


def _beyond(first: Picture, later: Picture) -> Sequence[float]:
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
        return [np.nan] * len(BEYOND)
    if not invaded.any():
        return [0.0] * len(BEYOND)
    sides = pixel * later.scale
    distances = distance_transform_edt(outside, sampling=sides[::-1])[invaded]
    return len(distances) * sides.prod(), distances.mean(), np.quantile(distances, 0.95), distances.max()
