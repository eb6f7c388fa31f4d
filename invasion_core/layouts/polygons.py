"""Polygons with holes and several parts: WKB, WKT and GeoArrow columns, and the rings of any other format."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core import status
from invasion_core.contours import Contours, offsets_of, span_indices
from invasion_core.errors import require
from invasion_core.layouts import attributes
from invasion_core.layouts.lists import is_list, is_point_list, other_columns, point_axes, unnest
from invasion_core.tables.columns import find_column
from invasion_core.tables.frames import with_columns
from invasion_core.values.arrays import from_numpy, is_text, list_array, null_mask, single_chunk, validity_bitmap

_GEOMETRY_NAMES = ("geometry", "geom", "wkb", "wkt", "wkb_geometry")
# PostgreSQL puts these before bytes in hexadecimal digits, and before WKT.
_PREFIX = re.compile(r"^(\\x|SRID=\d+;)", re.IGNORECASE)
_HEXADECIMAL = ("00", "01")


class NestedRings(NamedTuple):
    """Rows of parts of rings of vertices. Each array of offsets indexes the level below it."""

    x: NDArray[Any]
    y: NDArray[Any]
    ring_offsets: NDArray[np.int64]
    part_offsets: NDArray[np.int64]
    row_offsets: NDArray[np.int64]
    areas: NDArray[np.float64] | None = None
    """Of each ring, once `with_areas` has been at them."""


def with_areas(rings: NestedRings) -> NestedRings:
    """Do the work on vertices in a kernel, for readers of large files. Overwrites the vertices and their offsets."""
    from invasion_core.layouts.ring_kernels import open_rings

    areas = np.empty(len(rings.ring_offsets) - 1)
    open_rings(rings.x, rings.y, rings.ring_offsets, areas)
    end = rings.ring_offsets[-1]
    return rings._replace(x=rings.x[:end], y=rings.y[:end], areas=areas)


def outer_outlines(rings: NestedRings, faults: NDArray[np.uint8], table: pa.Table) -> Contours:
    """A row's outline is its largest ring, wherever that is listed. The other rings become attributes.

    The closing vertex that these formats require is left out, so that an outline scores alike in all formats.
    """
    x, y, ring_offsets, part_offsets, row_offsets, areas = rings
    starts, lengths = ring_offsets[:-1], np.diff(ring_offsets)
    if areas is None:
        # Small files, such as ROIs, would not repay loading Numba.
        long = np.flatnonzero(lengths > 1)
        ends = ring_offsets[long + 1] - 1
        lengths[long] -= (x[starts[long]] == x[ends]) & (y[starts[long]] == y[ends])
        areas = _ring_areas(x, y, ring_offsets)
    n_rows, rings_per_part = len(faults), np.diff(part_offsets)
    ring_part = np.repeat(np.arange(len(rings_per_part)), rings_per_part)
    part_row = np.repeat(np.arange(n_rows), np.diff(row_offsets))
    rings_per_row = np.diff(part_offsets[row_offsets])
    filled = rings_per_row > 0

    # A ring that is not finite sorts first, so that its row is reported and not silently scored.
    by_size = np.lexsort([-np.nan_to_num(areas, nan=np.inf), part_row[ring_part]])
    chosen = by_size[part_offsets[row_offsets[:-1]][filled]]
    shells = np.zeros(len(rings_per_part))
    np.fmax.at(shells, ring_part, areas)
    with np.errstate(invalid="ignore", over="ignore"):
        net = 2 * shells - np.bincount(ring_part, areas, len(shells))
        net_area, n_holes = np.zeros(n_rows), np.zeros(n_rows, np.int64)
        net_area[filled], n_holes[filled] = net[ring_part[chosen]], rings_per_part[ring_part[chosen]] - 1
        net[ring_part[chosen]] = 0
    valid = validity_bitmap(filled & (faults == status.OK) & np.isfinite(net_area))
    others = np.setdiff1d(np.arange(len(areas)), chosen, assume_unique=True)
    theirs = span_indices(starts[others], lengths[others])
    other_rings = rings_column(x[theirs], y[theirs], offsets_of(lengths[others]), np.maximum(rings_per_row - 1, 0))
    added = {
        attributes.N_PARTS: from_numpy(np.bincount(part_row[rings_per_part > 0], minlength=n_rows), valid),
        attributes.N_HOLES: from_numpy(n_holes, valid),
        attributes.NET_AREA: from_numpy(net_area, valid),
        attributes.OTHER_AREA: from_numpy(np.bincount(part_row, net, n_rows).astype(float), valid),
        attributes.OTHER_RINGS: other_rings,
    }
    n_vertices = np.zeros(n_rows, np.int64)
    n_vertices[filled] = lengths[chosen]
    if n_vertices.sum() < len(x):
        vertices = span_indices(starts[chosen], lengths[chosen])
        x, y = x[vertices], y[vertices]
    return Contours(x, y, offsets_of(n_vertices), with_columns(table, added), faults)


def _ring_areas(x: NDArray[Any], y: NDArray[Any], offsets: NDArray[np.int64]) -> NDArray[np.float64]:
    ring = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    # Relative to a ring's first vertex, the closing edge adds nothing.
    with np.errstate(invalid="ignore", over="ignore"):
        dx, dy = (np.subtract(values, values[offsets[ring]], dtype=float) for values in (x, y))
        crosses = np.where(ring[1:] == ring[:-1], dx[:-1] * dy[1:] - dx[1:] * dy[:-1], 0)
        return np.abs(np.bincount(ring[1:], crosses, len(offsets) - 1)) / 2


def rings_column(x: NDArray[Any], y: NDArray[Any], offsets: NDArray[np.int64], per_row: NDArray[np.int64]) -> pa.Array:
    """`attributes.OTHER_RINGS`, from rings that lie end to end and the number of them in each row."""
    rings = list_array(2 * offsets, np.column_stack([x, y]).astype(float, copy=False).ravel())
    return pa.ListArray.from_arrays(from_numpy(offsets_of(per_row).astype(np.int32)), rings)


def _storage(kind: pa.DataType) -> pa.DataType:
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def _ring_depth(kind: pa.DataType) -> int:
    """1 for a list of rings, 2 for a list of polygons, otherwise 0."""
    for depth in (1, 2):
        if not is_list(kind):
            break
        if is_point_list(kind := kind.value_type):
            return depth
    return 0


def _geo_columns(schema: pa.Schema) -> tuple[str | None, Mapping[str, Any]]:
    try:
        geo = json.loads((schema.metadata or {})[b"geo"])
        return geo["primary_column"], geo["columns"]
    except (KeyError, TypeError, ValueError):
        return None, {}


def _encoding(schema: pa.Schema, name: str) -> str:
    """Such as "wkb" or "linestring", from GeoParquet's or GeoArrow's metadata; "" without any."""
    field = schema.field(name)
    extension = (
        getattr(field.type, "extension_name", "") or (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    )
    declared = _geo_columns(schema)[1].get(name, {}).get("encoding", "")
    return str(declared).lower() or (extension.removeprefix("geoarrow.") if extension.startswith("geoarrow.") else "")


def is_geometry(schema: pa.Schema, name: str) -> bool:
    kind = _storage(schema.field(name).type)
    serialised = kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or is_text(kind)
    return bool(serialised or _ring_depth(kind) or _encoding(schema, name))


def geometry_column(schema: pa.Schema) -> str | None:
    primary = _geo_columns(schema)[0]
    if primary in schema.names:
        return primary
    declared = [field.name for field in schema if _encoding(schema, field.name) or _ring_depth(field.type)]
    declared = [name for name in declared if name != attributes.OTHER_RINGS]
    named = find_column([name for name in schema.names if is_geometry(schema, name)], *_GEOMETRY_NAMES)
    return named or next(iter(declared), None)


class Geometries:
    def __init__(self, schema: pa.Schema, column: str) -> None:
        self.column = column
        # Lines and multi-points are nested exactly as rings and polygons are.
        self._areal = _encoding(schema, column) in ("", "wkb", "wkt", "polygon", "multipolygon")
        self._others = other_columns(schema, column)
        self.attribute_schema = self.contours(pa.Table.from_batches([], schema)).attributes.schema

    def contours(self, table: pa.Table) -> Contours:
        array = single_chunk(table[self.column])
        array = array.storage if isinstance(array, pa.ExtensionArray) else array
        faults = np.where(null_mask(array), status.NULL, status.OK).astype(np.uint8)
        if not self._areal or not len(array):
            faults[faults == status.OK] = status.NOT_A_POLYGON
            none = np.zeros(1, np.int64)
            rings = NestedRings(np.empty(0), np.empty(0), none, none, np.zeros(len(array) + 1, np.int64))
        else:
            rings = _nested_rings(array) if is_list(array.type) else _wkb_rings(_as_wkb(array), faults)
        return outer_outlines(rings, faults, table.select(self._others.names))


def _nested_rings(array: pa.Array) -> NestedRings:
    levels = [np.arange(len(array) + 1)] if _ring_depth(array.type) == 1 else []
    while len(levels) < 3:
        offsets, array = unnest(array)
        levels.append(offsets)
    x, y, _ = point_axes(array)
    row_offsets, part_offsets, ring_offsets = levels
    dtype = np.float32 if x.dtype == y.dtype == np.float32 else np.float64
    return with_areas(NestedRings(x.astype(dtype), y.astype(dtype), ring_offsets, part_offsets, row_offsets))


def _as_wkb(array: pa.Array) -> pa.Array:
    """Binary WKB, of WKT and of WKB in hexadecimal digits too. What cannot be parsed becomes an empty value."""
    first = next((value.as_py() for value in array if value.is_valid), b"")
    if is_text(array.type) or first[:2].decode("latin-1") in _HEXADECIMAL:
        shapely = require("shapely", "formats")
        cells = (cell.decode("latin-1") if isinstance(cell, bytes) else cell or "" for cell in array.to_pylist())
        texts = np.array([_PREFIX.sub("", cell) for cell in cells], object)
        is_hex = np.array([text.startswith(_HEXADECIMAL) for text in texts], np.bool_)
        shapes = np.empty_like(texts)
        with np.errstate(invalid="ignore", over="ignore"):
            shapes[is_hex] = shapely.from_wkb(texts[is_hex], on_invalid="fix")
            shapes[~is_hex] = shapely.from_wkt(texts[~is_hex], on_invalid="fix")
        values = shapely.to_wkb(shapes)
        return pa.array([value or b"" for value in values], pa.large_binary())
    return array if array.type in (pa.binary(), pa.large_binary()) else array.cast(pa.large_binary())


def _wkb_rings(array: pa.Array, faults: NDArray[np.uint8]) -> NestedRings:
    """Adds to `faults` the rows that hold no polygon."""
    from invasion_core.layouts.ring_kernels import LENGTH, copy_rings, list_wkb_rings
    from invasion_core.runtime.jit import frozen

    _, offset_buffer, data_buffer = array.buffers()
    width = 4 if array.type == pa.binary() else 8
    offsets = frozen(np.frombuffer(offset_buffer, f"i{width}", len(array) + 1, width * array.offset), np.int64)
    data = frozen(np.frombuffer(data_buffer or b"", np.uint8))
    row_offsets = np.zeros(len(array) + 1, np.int64)
    # Once to count, and once to list.
    n_rings = n_parts = 0
    for _ in range(2):
        rings, part_offsets = np.empty((n_rings, 4), np.int64), np.zeros(n_parts + 1, np.int64)
        n_rings, n_parts = list_wkb_rings(data, offsets, faults, rings, part_offsets[1:], row_offsets[1:])
    ring_offsets = offsets_of(rings[:, LENGTH])
    x, y = np.empty((2, ring_offsets[-1]))
    copy_rings(data, rings, x, y)
    return with_areas(NestedRings(x, y, ring_offsets, part_offsets, row_offsets))
