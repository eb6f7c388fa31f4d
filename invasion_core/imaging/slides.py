"""Tracing a plane whose runs would not fit in memory, a window of rows at a time.

A piece that reaches a window's last row may go on below, so its runs are carried into the next window. The rings of
the other pieces are final, and are kept in about a byte for each vertex.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.contours import offsets_of
from invasion_core.errors import InputError
from invasion_core.imaging.mask_values import (
    Meaning,
    count_contacts,
    find_shells,
    interpret_rings,
    labelled_runs,
    refuse_photograph,
)
from invasion_core.imaging.rings import Indices, Numbers, Rings, spread_corners, walk_rings
from invasion_core.imaging.runs import Runs, stack_bands
from invasion_core.runtime.jit import lean_kernel

Bytes = NDArray[np.uint8]

WINDOW_RUNS = 2**18

_MOST_BYTES_OF_A_STEP = 5
# Of the fields of `Rings`. The limit on runs keeps the narrow ones in range.
_COLUMN_TYPES = (np.uint8, np.int64, np.int32, np.int64, np.int32, np.int64, np.int64)


class PackedRings(Rings):
    """`corners` holds the steps from corner to corner, in seven bits to a byte."""

    def coordinates(self, chosen: Numbers) -> tuple[NDArray[np.float64], NDArray[np.float64], Numbers]:
        offsets = offsets_of(self.n_vertices[chosen])
        corners = np.empty(offsets[-1], np.int32)
        _unpack(self.corners.view(np.uint8), self.first[chosen], offsets, corners)
        return *spread_corners(corners, offsets[:-1], offsets), offsets


class Slide(NamedTuple):
    rings: Rings
    meaning: Meaning


def trace_bands(bands: Iterable[Runs], height: int, kind: str) -> Slide | None:
    """What `interpret_planes` finds in these bands, or None unless they are plainly objects on a background of 0."""
    store, waiting = _Store(), list[Runs]()
    top = bottom = n_fresh = n_carried = 0
    contacts = np.zeros(2, np.int64)
    for band in (part for whole in bands for part in whole.bands(WINDOW_RUNS)):
        waiting.append(band)
        bottom, n_fresh = bottom + band.height, n_fresh + len(band.starts)
        # Waiting for as many runs as are carried keeps a tall piece from being walked over and over.
        if bottom < height and n_fresh < max(WINDOW_RUNS // 2, n_carried):
            continue
        try:
            window, labels = labelled_runs(stack_bands(waiting), Meaning(False))
            rings, seeds, links = walk_rings(window, labels)
            fresh = count_contacts(labels[n_carried:])
            if kind == "auto":
                # A photograph has a ring for each pixel, which would fill the memory before its last row.
                refuse_photograph(fresh, rings)
        except InputError:
            return None
        contacts += fresh
        goes_on = np.zeros(len(rings.area), np.bool_)
        if bottom < height:
            last_row = slice(window.rows[-2], None)
            goes_on[-1 - links[::2][last_row][labels[last_row] != 0]] = True
        rows = window.rows.searchsorted(seeds // 2, "right") - 1
        places = ((top + rows) * window.width + window.starts[seeds // 2]) * 2 + seeds % 2
        store.add(rings, ~goes_on[rings.outer], places, top)
        # An empty row above keeps the window's edge from counting as the image's.
        first_row = max(rows[goes_on].min(initial=window.height) - 1, 0)
        waiting = [_carried(window, labels, links, goes_on, first_row)]
        top, n_fresh, n_carried = top + first_row, 0, len(waiting[0].starts)
    del window, labels, links
    rings = store.in_raster_order()
    meaning = interpret_rings(rings, (height, band.width), band.values.dtype, kind)
    if meaning is None:
        return None
    if kind == "auto" and not meaning.binary:
        refuse_photograph(contacts.tolist(), rings)
        if find_shells(rings).any():
            return None
    return Slide(rings, meaning)


def _carried(window: Runs, labels: Numbers, links: Indices, goes_on: NDArray[np.bool_], first_row: int) -> Runs:
    """The window from a row on, with only the pieces that go on."""
    own = slice(window.rows[first_row], None)
    starts, shown = window.starts[own], labels[own] != 0
    shown[shown] = goes_on[-1 - links[::2][own][shown]]
    kept = shown | np.roll(shown, 1) | (starts == 0) | (starts == window.width)
    starts, values = starts[kept], np.where(shown, window.values[own], 0)[kept]
    return Runs(np.append(np.flatnonzero(starts == 0), len(starts)), starts, values, window.width)


class _Store:
    """The final rings of all windows. Growing a `bytearray` needs no second copy, as joining arrays would."""

    def __init__(self) -> None:
        self._columns = [bytearray() for _ in Rings._fields]
        self._places = bytearray()
        self._n_rings = 0

    def add(self, rings: Rings, chosen: NDArray[np.bool_], places: Numbers, top: int) -> None:
        """`places` sort the rings of all windows."""
        own = rings.take(np.flatnonzero(chosen))
        steps, first = np.empty(_MOST_BYTES_OF_A_STEP * own.n_vertices.sum(), np.uint8), np.empty_like(own.first)
        steps = steps[: _pack(own.corners, own.first, own.n_vertices, top, steps, first)]
        own = own._replace(corners=steps, first=first + len(self._columns[0]), outer=own.outer + self._n_rings)
        for column, values, dtype in zip(self._columns, own, _COLUMN_TYPES, strict=True):
            column += np.asarray(values, dtype).data
        self._places += places[chosen].data
        self._n_rings += len(first)

    def in_raster_order(self) -> Rings:
        order = np.argsort(np.frombuffer(self._places, np.int64), kind="stable")
        self._places = bytearray()
        rings = PackedRings(*map(np.frombuffer, self._columns, _COLUMN_TYPES))
        rings.outer[:] = np.argsort(order, kind="stable")[rings.outer]
        for column in rings[1:]:
            column[:] = column[order]
        return rings


@lean_kernel
def _pack(corners: Indices, first: Numbers, n_vertices: Numbers, top: int, steps: Bytes, first_step: Numbers) -> int:
    """Write the steps, along x and y in turn, and count the bytes. A step's lowest bit is its sign."""
    size = 0
    for ring in range(len(first)):
        first_step[ring] = size
        before, other = 0, -top
        for value in corners[first[ring] : first[ring] + n_vertices[ring]]:
            step = value - before
            code = (step << 1) ^ (step >> 63)
            while code > 127:
                steps[size] = code & 127 | 128
                size, code = size + 1, code >> 7
            steps[size] = code
            size += 1
            before, other = other, value
    return size


@lean_kernel
def _unpack(steps: Bytes, first: Numbers, offsets: Numbers, corners: Indices) -> None:
    for ring in range(len(first)):
        place, before, other = first[ring], 0, 0
        for vertex in range(offsets[ring], offsets[ring + 1]):
            code = shift = 0
            while steps[place] > 127:
                code |= (steps[place] & 127) << shift
                place, shift = place + 1, shift + 7
            code |= steps[place] << shift
            place += 1
            before, other = other, before + ((code >> 1) ^ -(code & 1))
            corners[vertex] = other
