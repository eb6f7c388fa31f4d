"""Outlines that a reader parses one at a time, and their assembly into `Contours`."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core import status
from invasion_core.contours import Contours, offsets_of
from invasion_core.errors import InputError, require
from invasion_core.io.outlines.properties import property_table
from invasion_core.layouts import attributes
from invasion_core.layouts.polygons import NestedRings, outer_outlines

MOST_FILE_BYTES = 2**30
BAD_SHAPE = (TypeError, ValueError, KeyError, AttributeError, IndexError, OverflowError)
"""What comes of JSON that is not built as its format says."""

OWN_LABELS = "invasion_core"
"""The property in which our own ROIs and GeoJSON carry an object's labels through a viewer, as JSON."""
OVERLAY_SOFTWARE = "invasion-core overlay"
"""Marks our own pictures, which must not be taken for masks."""

_ANGLES = np.linspace(0, 2 * np.pi, 1024, endpoint=False)[:, None]

Ring = NDArray[np.float64]
Part = list[Ring]


class NotStreamable(InputError):
    """A reader of large files has yielded nothing, and leaves the file to the one that holds it whole."""


class Record(NamedTuple):
    """One object. A part is a list of (V, 2) rings, of which the largest is its outside."""

    parts: list[Part]
    properties: dict[str, Any]
    fault: int = status.OK
    clicks: Any = ()
    """The points of an object without an area, as the file has them. Only prompts use these and the box."""
    box: Any = None
    """Left, top, width and height."""
    carried: dict[str, Any] | None = None
    """Those of the properties that we wrote for a viewer, and that came back."""


def read_limited(stream: Any) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(2**16):
        chunks.append(chunk)
        if (size := size + len(chunk)) > MOST_FILE_BYTES:
            raise InputError("it holds more than 1 GiB, the limit for this format; split it, or export Parquet")
    return b"".join(chunks)


def own_labels(text: Any) -> dict[str, Any]:
    """What `OWN_LABELS` holds, or nothing if someone has spoilt it."""
    try:
        return dict(json.loads(text))
    except BAD_SHAPE:
        return {}


def rectangle(left: float, top: float, right: float, bottom: float) -> Ring:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def ellipse(centre: ArrayLike, first_radius: ArrayLike, second_radius: ArrayLike) -> Ring:
    """The radii are the vectors from the centre to the ends of the two axes."""
    return np.asarray(np.cos(_ANGLES) * first_radius + np.sin(_ANGLES) * second_radius + centre)


def mask_parts(mask: NDArray[np.bool_], left: int, top: int) -> list[Part]:
    """The pieces of one object, from the mask of a box that has its corner at `left` and `top`."""
    from invasion_core.imaging import trace

    pieces, corner = trace(mask, kind="binary"), np.array([left, top], float)
    holes = pieces.attributes[attributes.OTHER_RINGS].to_pylist()
    return [
        [pieces[row] + corner, *(np.reshape(hole, (-1, 2)) + corner for hole in holes[row])]
        for row in range(len(pieces))
    ]


def nest(rings: Sequence[Ring]) -> list[Part]:
    """Sort rings into parts and their holes by the even-odd rule, for formats that do not say which is which."""
    if len(rings) < 2 or not all(len(ring) > 2 and np.isfinite(ring).all() for ring in rings):
        return [[ring] for ring in rings]
    shapely = require("shapely", "formats")
    polygons = np.array([shapely.Polygon(ring) for ring in rings])
    areas, inside = shapely.area(polygons), shapely.point_on_surface(polygons)
    around: list[list[int]] = [[] for _ in rings]
    for outer, inner in shapely.STRtree(inside).query(polygons, "contains").T.tolist():
        if areas[outer] > areas[inner]:
            around[inner].append(outer)
    parts = {index: [rings[index]] for index, outers in enumerate(around) if len(outers) % 2 == 0}
    for index, outers in enumerate(around):
        if index not in parts:
            shell = min((outer for outer in outers if outer in parts), key=areas.__getitem__, default=index)
            parts.setdefault(shell, []).append(rings[index])
    return list(parts.values())


def assemble(records: Sequence[Record]) -> Contours:
    parts = [part for record in records for part in record.parts]
    rings = [ring for part in parts for ring in part]
    x, y = np.concatenate([np.empty((2, 0)), *(ring.T for ring in rings)], axis=1)
    levels = (rings, parts, [record.parts for record in records])
    ring_offsets, part_offsets, row_offsets = (offsets_of(list(map(len, items))) for items in levels)
    faults = np.array([record.fault for record in records], np.uint8)
    properties = property_table([record.properties for record in records])
    return outer_outlines(NestedRings(x, y, ring_offsets, part_offsets, row_offsets), faults, properties)
