"""A block of GeoJSON features as columns, with no Python object for each feature.

Features mostly differ only in their values. A kernel takes those out, and `geojson.py` reads each distinct skeleton
that is left, with a `Hole` for each value. Its rules then say which hole goes into which column.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours, offsets_of, span_indices
from invasion_core.errors import InputError
from invasion_core.io.outlines import geojson_kernels as kernels
from invasion_core.io.outlines.geojson import PLANE_AXES, add_first_plane, read_features
from invasion_core.io.outlines.properties import cell_kinds, typed_column
from invasion_core.io.outlines.records import NotStreamable, Record
from invasion_core.layouts.polygons import NestedRings, outer_outlines, with_areas
from invasion_core.values.arrays import from_numpy, to_numpy, validity_bitmap

_MOST_DEPTH = 512
# A number that no program writes, so that the parser's hook for numbers finds the holes.
_HOLE_NUMBER = "-0.0E-0000"
_MISSING = -1
_KIND_NAMES = {kernels.INTEGER: "int", kernels.FLOAT: "float", kernels.LONG_FLOAT: "float", kernels.TEXT: "text"}


@dataclass(frozen=True, slots=True)
class Hole:
    index: int


class Template(NamedTuple):
    """The rows that a skeleton gives. Each part of a record is a hole's index, and whether it is a multi-polygon."""

    records: list[Record]
    axes: set[str]
    """Those of `PLANE_AXES` that it states. The records have the first plane for the others."""


def read_skeleton(skeleton: bytes, geometry_key: str | None) -> Template:
    holes = count()

    def number(text: str) -> float | Hole:
        return Hole(next(holes)) if text == _HOLE_NUMBER else float(text)

    def polygons(coordinates: Any, is_multiple: bool) -> list[Any]:
        if not isinstance(coordinates, Hole):
            raise NotStreamable("its coordinates are not plain arrays of numbers")
        return [(coordinates.index, is_multiple)]

    marker = bytes([kernels.HOLE])
    try:
        feature = json.loads(skeleton.replace(marker, f" {_HOLE_NUMBER} ".encode()), parse_float=number)
        records = read_features([feature], geometry_key, polygons)
    except (ValueError, RecursionError) as error:
        raise NotStreamable("one of its features is not valid GeoJSON") from error
    if next(holes) != skeleton.count(marker):
        raise NotStreamable("one of its features is not valid GeoJSON")
    axes = {axis for record in records for axis in PLANE_AXES if axis in record.properties}
    for axis in PLANE_AXES:
        add_first_plane(records, axis)
    return Template(records, axes)


class FeatureBlock:
    """`n_features` whole features, which start at byte `start` of their file.

    A cell is known by an index: from 0 that of a hole, and below 0 that of a constant from a skeleton.
    """

    _kinds: NDArray[np.uint8]

    def __init__(
        self, text: NDArray[np.uint8], n_features: int, start: int, template_of: Callable[[bytes], Template]
    ) -> None:
        self._text, self._start = text, start
        skeletons, first_holes = self._take_apart(n_features)
        templates = [template_of(skeleton) for skeleton in skeletons.dictionary.to_pylist()]
        self._records = [record for template in templates for record in template.records]
        self.axes = {axis for template in templates for axis in template.axes}
        self.has_geometry = any(record.fault != status.NULL for record in self._records)

        chosen, sizes = to_numpy(skeletons.indices), np.array([len(template.records) for template in templates])
        self._record_of_row = span_indices(offsets_of(sizes)[chosen], sizes[chosen])
        self._first_hole_of_row = np.repeat(first_holes, sizes[chosen])
        self._constants: list[Any] = [None]
        self._cells: dict[str, NDArray[np.int64]] = defaultdict(partial(np.full, len(self._records), _MISSING))
        for index, record in enumerate(self._records):
            for name, cell in record.properties.items():
                self._cells[name][index] = cell.index if isinstance(cell, Hole) else self._constant(cell)
        constant_kinds = np.full(len(self._constants), kernels.OTHER, np.uint8)
        constant_kinds[_MISSING] = kernels.NULL
        self._kinds = np.concatenate([self._kinds, constant_kinds])

    def _take_apart(self, n_features: int) -> tuple[pa.DictionaryArray, NDArray[np.int32]]:
        # Each hole is the value of a key.
        room = self._count(":")
        spans, kinds, values = np.empty((room, 2), np.int32), np.empty(room, np.uint8), np.empty(room)
        skeletons, places = np.empty_like(self._text), np.empty(_MOST_DEPTH, np.uint8)
        offsets, holes = np.zeros((2, n_features + 1), np.int32)
        if not kernels.take_apart(self._text, places, skeletons, offsets[1:], holes[1:], spans, kinds, values):
            raise NotStreamable("one of its features is not valid JSON")
        self._spans, self._values = spans[: holes[-1]], values[: holes[-1]]
        self._kinds = kinds[: holes[-1]]
        return _binary_array(skeletons, offsets).dictionary_encode(), holes[:-1]

    def _count(self, letter: str) -> int:
        return int(np.count_nonzero(self._text == ord(letter)))

    def _constant(self, cell: Any) -> int:
        if cell is None:
            return _MISSING
        self._constants.append(cell)
        return -len(self._constants)

    def _column_cells(self, name: str) -> NDArray[np.int64]:
        own = self._cells[name][self._record_of_row]
        return np.where(own < 0, own, own + self._first_hole_of_row)

    def _python_cell(self, index: int) -> Any:
        if index < 0:
            return self._constants[~index]
        if self._kinds[index] == kernels.FLOAT:
            return float(self._values[index])
        start, end = self._spans[index]
        try:
            return json.loads(self._text[start:end].tobytes())
        except ValueError as error:
            raise InputError(f"it is damaged at byte {self._start + int(start):,}") from error

    def column_kinds(self) -> dict[str, set[str]]:
        """The `cell_kinds` of each column."""
        found = {}
        for name in self._cells:
            cells = self._column_cells(name)
            kinds = self._kinds[cells]
            present = np.flatnonzero(np.bincount(kinds)).tolist()
            found[name] = {_KIND_NAMES[kind] for kind in present if kind in _KIND_NAMES}
            if kernels.OTHER in present:
                others = set(cells[kinds == kernels.OTHER].tolist())
                found[name] |= cell_kinds([self._python_cell(index) for index in others])
        return found

    def contours(self, types: Mapping[str, pa.DataType]) -> Contours:
        long = np.flatnonzero(self._kinds == kernels.LONG_FLOAT)
        self._values[long] = self._floats(self._spans[long])
        self._kinds[long] = kernels.FLOAT
        table = pa.Table.from_arrays([self._column(name, kind) for name, kind in types.items()], names=list(types))
        faults = np.array([record.fault for record in self._records], np.uint8)[self._record_of_row]
        return outer_outlines(self._rings(), faults, table)

    def _column(self, name: str, kind: pa.DataType) -> pa.Array:
        if name not in self._cells:
            return pa.nulls(len(self._record_of_row), kind)
        cells = self._column_cells(name)
        kinds = self._kinds[cells]
        valid = kinds != kernels.NULL
        if not valid.any():
            return pa.nulls(len(cells), kind)
        if kind in (pa.float64(), pa.int64()) and kinds.max() <= kernels.FLOAT:
            values = np.where(valid, self._values[cells], 0)
            return from_numpy(values if kind == pa.float64() else values.astype(np.int64), validity_bitmap(valid))
        if (kinds[valid] == kernels.TEXT).all():
            unquoted = self._spans[cells[valid]] + np.array([1, -1], np.int32)
            return self._strings(unquoted).take(from_numpy(np.cumsum(valid) - 1, validity_bitmap(valid)))
        distinct, rows = np.unique(cells, return_inverse=True)
        return typed_column([self._python_cell(index) for index in distinct.tolist()], kind).take(from_numpy(rows))

    def _strings(self, spans: NDArray[np.int32]) -> pa.Array:
        # As offsets, the spans mark out the wanted texts and the gaps between them, which are never looked at.
        with_gaps = _binary_array(self._text, np.append(spans, np.int32(len(self._text))))
        return with_gaps.take(from_numpy(np.arange(0, spans.size, 2))).cast(pa.string())

    def _floats(self, spans: NDArray[np.int32]) -> NDArray[np.float64]:
        return to_numpy(self._strings(spans).cast(pa.float64())) if len(spans) else np.empty(0)

    def _rings(self) -> NestedRings:
        listed = np.array([part for record in self._records for part in record.parts], np.int64).reshape(-1, 2)
        sizes = np.array([len(record.parts) for record in self._records], np.int64)
        per_row = sizes[self._record_of_row]
        holes, is_multiple = listed[span_indices(offsets_of(sizes)[self._record_of_row], per_row)].T
        spans = self._spans[holes + np.repeat(self._first_hole_of_row, per_row)]

        # Each point, ring and part opens a bracket.
        room = self._count("[")
        points, long_floats = np.empty(2 * room), np.empty((2 * room, 3), np.int32)
        ring_ends, part_ends = np.empty(room, np.int32), np.empty(room, np.int32)
        array_offsets = np.zeros(len(spans) + 1, np.int32)
        n_sound, n_long = kernels.read_coordinates(
            self._text, spans, is_multiple.astype(bool), points, ring_ends, part_ends, array_offsets[1:], long_floats
        )
        if n_sound < len(spans):
            place = self._start + int(spans[n_sound, 0])
            raise InputError(f"it is not valid GeoJSON: the coordinates at byte {place:,} are not those of a polygon")
        points[long_floats[:n_long, 2]] = self._floats(long_floats[:n_long, :2])
        part_offsets = np.append(0, part_ends[: array_offsets[-1]]).astype(np.int64)
        ring_offsets = np.append(0, ring_ends[: part_offsets[-1]]).astype(np.int64)
        x, y = points[: 2 * ring_offsets[-1]].reshape(-1, 2).T.copy()
        return with_areas(
            NestedRings(x, y, ring_offsets, part_offsets, array_offsets[offsets_of(per_row)].astype(np.int64))
        )


def _binary_array(data: NDArray[np.uint8], offsets: NDArray[np.int32]) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])
