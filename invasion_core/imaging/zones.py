"""Each outline's pixels in three zones, and the sums of an image over them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.imaging import spans
from invasion_core.imaging.spans import Floats, Places
from invasion_core.runtime.jit import inline, lean_kernel

WHOLE, PART, CENTRE = range(3)
"""Everything that the row's rings bound; what of it lies in the outline; and that less the rim."""

MAX_CROSSINGS = 50_000_000

_LARGEST_COORDINATE = 1e15
_FIRST_ROOM = 2**15


class Shapes(NamedTuple):
    """Outlines, with row i's other rings from `rings[i]` to `rings[i + 1]` in `ring_offsets`."""

    x: Floats
    y: Floats
    offsets: Places
    ring_x: Floats
    ring_y: Floats
    ring_offsets: Places
    rings: Places
    usable: NDArray[np.bool_]


def zone_sums(
    shapes: Shapes, rows: range, image: NDArray[Any], levels: NDArray[Any], rim: tuple[float, float], out: Floats
) -> None:
    """Fill `out[channel, row, zone]` with the count, the sum and the saturated count.

    The rim is as wide as the larger of `rim[0]` effective radii and `rim[1]` pixels.
    """
    _, height, width = image.shape
    cursors, bounds = np.zeros(height + 1, np.int64), np.empty((len(rows), 3, 2), np.int64)
    # Zones are found for as many rows as fit in a buffer that stays in the cache. A large outline enlarges it.
    start, room = rows.start, _FIRST_ROOM
    places, scratch = np.empty(room, np.int64), np.empty((3, room), np.int64)
    while start < rows.stop:
        stop = _find_zones(*shapes, start, rows.stop, height, width, *rim, cursors, scratch, places, bounds)
        if stop > start:
            for plane, level, sums in zip(image, levels, out, strict=True):
                _add_up_zones(plane, places, bounds[: stop - start], level, sums[start:stop])
        elif room < 4 * MAX_CROSSINGS:
            room = min(4 * room, 4 * MAX_CROSSINGS)
            places, scratch = np.empty(room, np.int64), np.empty((3, room), np.int64)
        else:
            raise InputError(f"outline {start + 1:,} crosses rows of pixels over {MAX_CROSSINGS:,} times")
        start = stop


def paint(shapes: Shapes, height: int, width: int) -> NDArray[np.bool_]:
    """The pixels that lie in any usable row."""
    cursors, places = np.zeros(height + 1, np.int64), np.empty(_FIRST_ROOM, np.int64)
    changes = np.zeros(height * (width + 1) + 1, np.int16)
    for row in np.flatnonzero(shapes.usable):
        span = slice(*shapes.offsets[row : row + 2])
        rings = shapes.ring_offsets[shapes.rings[row] : shapes.rings[row + 1] + 1]
        outline = shapes.x[span], shapes.y[span], shapes.ring_x, shapes.ring_y, rings
        while (length := _fill(*outline, height, width, cursors, places)) < 0:
            places = np.empty(4 * len(places), np.int64)
        changes[places[0:length:2]] += 1
        changes[places[1:length:2]] -= 1
    return changes[:-1].cumsum(dtype=np.int16).reshape(height, width + 1)[:, :-1] > 0


@inline
def _in_range(values: Floats) -> bool:
    good = True
    for index in range(len(values)):
        good &= abs(values[index]) < _LARGEST_COORDINATE
    return good


@lean_kernel
def _fill(
    x: Floats,
    y: Floats,
    ring_x: Floats,
    ring_y: Floats,
    rings: Places,
    height: int,
    width: int,
    cursors: Places,
    out: Places,
) -> int:
    """Write the pixels within an outline and rings, and return the set's length, or -1 if `out` is too short."""
    total, top, bottom = spans.count_crossings(y, height, cursors)
    for ring in range(len(rings) - 1):
        count, first, last = spans.count_crossings(ring_y[rings[ring] : rings[ring + 1]], height, cursors)
        total, top, bottom = total + count, min(top, first), max(bottom, last)
    if total + 2 > len(out):
        for row in range(top, bottom + 1):
            cursors[row] = 0
        return -1
    spans.start_rows(cursors, top, bottom)
    spans.place_crossings(x, y, height, width, cursors, out)
    for ring in range(len(rings) - 1):
        span = slice(rings[ring], rings[ring + 1])
        spans.place_crossings(ring_x[span], ring_y[span], height, width, cursors, out)
    return spans.close_rows(cursors, top, bottom, out)


@lean_kernel
def _erode(filled: Places, stride: int, radius: float, out: Places, spare: Places) -> int:
    """Write the pixels further than `radius` from any outside the set, and return the length, or -1 for no room."""
    if len(filled) == 0 or 2 * int(radius) >= len(filled) // 2:
        return 0
    if 2 * len(filled) > len(spare):
        return -1
    length = spans.intersect(filled, filled, 0, int(radius), out)
    for offset in range(int(radius), 0, -1):
        if length + 2 * len(filled) > len(spare):
            return -1
        margin = int(math.sqrt(max(radius * radius - offset * offset, 0.0)))
        length = spans.intersect(out[:length], filled, offset * stride, margin, spare)
        length = spans.intersect(spare[:length], filled, -offset * stride, margin, out)
    return length


@lean_kernel
def _find_zones(
    x: Floats,
    y: Floats,
    offsets: Places,
    ring_x: Floats,
    ring_y: Floats,
    ring_offsets: Places,
    rings: Places,
    usable: NDArray[np.bool_],
    start: int,
    stop: int,
    height: int,
    width: int,
    rim_share: float,
    rim_width: float,
    cursors: Places,
    scratch: Places,
    places: Places,
    bounds: Places,
) -> int:
    """Write zones to `places`, and where they lie to `bounds`. Returns the first row that found no room."""
    used = 0
    for row in range(start, stop):
        span, others = slice(offsets[row], offsets[row + 1]), ring_offsets[rings[row] : rings[row + 1] + 1]
        rest = slice(others[0], others[len(others) - 1])
        whole = part = centre = used
        sound = _in_range(x[span]) & _in_range(y[span]) & _in_range(ring_x[rest]) & _in_range(ring_y[rest])
        if usable[row] and sound:
            filled = places[used:] if len(others) == 1 else scratch[0]
            length = _fill(x[span], y[span], ring_x, ring_y, others[:1], height, width, cursors, filled)
            if length < 0:
                return row
            filled, n_pixels = filled[:length], 0
            for index in range(0, length, 2):
                n_pixels += filled[index + 1] - filled[index]
            radius = max(rim_share * math.sqrt(n_pixels / math.pi), rim_width)
            n_inner = _erode(filled, width + 1, radius, scratch[1], scratch[2])
            n_whole = length
            if len(others) > 1:
                n_whole = _fill(x[span], y[span], ring_x, ring_y, others, height, width, cursors, places[used:])
            if min(n_inner, n_whole) < 0 or used + 3 * n_whole + length + n_inner + 2 > len(places):
                return row
            whole = part = used + n_whole
            if len(others) > 1:
                part += spans.intersect(filled, places[used:whole], 0, 0, places[whole:])
                centre = part + spans.intersect(scratch[1, :n_inner], places[used:whole], 0, 0, places[part:])
            else:
                centre = part + n_inner
                for index in range(n_inner):
                    places[part + index] = scratch[1, index]
        found = bounds[row - start]
        found[WHOLE, 0], found[WHOLE, 1] = used, whole
        found[PART, 0], found[PART, 1] = (whole, part) if len(others) > 1 else (used, whole)
        found[CENTRE, 0], found[CENTRE, 1] = part, centre
        used = centre
    return stop


@lean_kernel
def _add_up_zones(plane: NDArray[Any], places: Places, bounds: Places, level: Any, sums: Floats) -> None:
    for row in range(len(bounds)):
        for zone in range(3):
            start, stop = bounds[row, zone, 0], bounds[row, zone, 1]
            if zone == PART and start == bounds[row, WHOLE, 0]:
                for field in range(3):
                    sums[row, PART, field] = sums[row, WHOLE, field]
            else:
                spans.add_up(plane, places[start:stop], level, sums[row, zone])
