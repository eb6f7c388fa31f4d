"""Outlines as ImageJ's ROI sets and QuPath's GeoJSON, with their labels and scores, to be corrected and read again."""

import json
import math
import re
import zipfile
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any, NamedTuple
from uuid import NAMESPACE_OID, UUID, uuid5

import numpy as np
import pyarrow as pa

from invasion_core.contours import Contours, has_polygon
from invasion_core.errors import require
from invasion_core.io.outlines.image_labels import labels_of_images
from invasion_core.io.outlines.imagej import CLOSE, LINE, MOVE
from invasion_core.io.outlines.records import OWN_LABELS, Part, Ring, nest
from invasion_core.layouts import attributes
from invasion_core.tables.columns import find_column
from invasion_core.tables.groups import Rows
from invasion_core.tables.object_rules import LEFT_OUT
from invasion_core.tables.roles import usual_names
from invasion_core.values.file_names import path_in_cell
from invasion_core.values.labels import label_text, label_texts

# These would be out of date after a correction. The reader works them out again.
_OF_THE_SHAPE = {"n_pixels", attributes.N_PARTS, attributes.N_HOLES, attributes.NET_AREA, attributes.OTHER_AREA}
_PLANES = ("z", "t", attributes.STACK_POSITION, attributes.ROI_CHANNEL)
_LEFT_OUT_COLOUR = (213, 94, 0)
# ImageJ stores a corner and a count of vertices in 16 bits each.
_LEAST_CORNER, _MOST_SHORT = -5000, 32_767


class _Object(NamedTuple):
    name: str
    parts: list[Part]
    labels: dict[str, Any]
    measures: dict[str, float]

    def place(self, axis: str) -> int | None:
        place = self.labels.get(axis)
        return place if isinstance(place, int) and place >= 0 else None


def object_names(table: pa.Table, n_rows: int) -> list[str]:
    """What a picture or a viewer calls each outline: its id, or else its place from 1."""
    own = find_column(table.column_names, "EntityID", "label", *usual_names("id"))
    ids = label_texts(table[own]) if own else [""] * n_rows
    return [text or str(number) for number, text in enumerate(ids, 1)]


def drawable(contours: Contours) -> list[int]:
    """The rows that have a polygon to show."""
    whole = np.flatnonzero(has_polygon(contours))
    return [row for row in whole.tolist() if np.isfinite(contours[row]).all()]


def viewer_bytes(contours: Contours, scores: pa.Table, suffix: str) -> bytes:
    """A file of the `drawable` outlines, in their own coordinates."""
    objects = _objects(contours, scores)
    if suffix.lower() == ".zip":
        return _roi_set(objects)
    features = ",\n".join(json.dumps(_feature(each, number), default=str) for number, each in enumerate(objects))
    return f'{{"type": "FeatureCollection", "features": [\n{features}\n]}}\n'.encode()


def image_label_bytes(contours: Contours, images: Iterable[Rows]) -> list[bytes]:
    """For the rows of each image, what `with_image_labels` gives to the outlines that are drawn in the viewer."""
    labels = _flat_labels(contours)
    shared = labels_of_images([[_known(labels[row]) for row in rows] for rows in images])
    return [json.dumps(each, default=str).encode() for each in shared]


def _flat_labels(contours: Contours) -> list[dict[str, Any]]:
    given = contours.attributes
    flat = [field.name for field in given.schema if not field.type.num_fields and field.name not in _OF_THE_SHAPE]
    return given.select(flat).to_pylist() or [{} for _ in range(len(contours))]


def _objects(contours: Contours, scores: pa.Table) -> Iterator[_Object]:
    given, labels = contours.attributes, _flat_labels(contours)
    results = scores.schema.names[scores.schema.names.index("spectral_power") :]
    measures = scores.select(results).to_pylist()
    others = given[attributes.OTHER_RINGS] if attributes.OTHER_RINGS in given.column_names else None
    names = object_names(given, len(contours))
    if labels and "source" in labels[0] and len(given["source"].unique()) > 1:
        stems = [path_in_cell(row["source"]).stem for row in labels]
        names = [name if stem in name else f"{stem}: {name}" for stem, name in zip(stems, names, strict=True)]
    for row in drawable(contours):
        rings = [np.asarray(contours[row], np.float64)]
        if others is not None:
            rings += [np.reshape(ring, (-1, 2)) for ring in others[row].as_py() or () if len(ring) >= 6]
        own = labels[row] | {LEFT_OUT: measures[row].get(LEFT_OUT)}
        numbers = {name: value for name, value in measures[row].items() if type(value) in (int, float)}
        yield _Object(names[row], nest(rings), _known(own), _known(numbers))


def _known(cells: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    kept = {name: cell for name, cell in cells.items() if cell is not None}
    return {name: cell for name, cell in kept.items() if not isinstance(cell, float) or math.isfinite(cell)}


def _carried(each: _Object) -> str:
    """The labels that the format has no place for, in their own types."""
    return json.dumps({name: cell for name, cell in each.labels.items() if name not in _PLANES}, default=str)


def _feature(each: _Object, number: int) -> dict[str, Any]:
    polygons = [[_closed(ring) for ring in sorted(part, key=_box_area, reverse=True)] for part in each.parts]
    geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": polygons}
    if len(polygons) == 1:
        geometry = {"type": "Polygon", "coordinates": polygons[0]}
    if each.place("z") is not None or each.place("t") is not None:
        geometry["plane"] = {"c": -1, "z": each.place("z") or 0, "t": each.place("t") or 0}
    # Other programs show plain properties. QuPath drops them, but keeps `metadata`.
    plain = {name: cell for name, cell in each.labels.items() if name not in ("id", "class", "object_type", *_PLANES)}
    properties = plain | {"objectType": "annotation", "name": each.name, "measurements": each.measures}
    properties["metadata"] = {OWN_LABELS: _carried(each)}
    if "class" in each.labels:
        properties["classification"] = {"name": label_text(each.labels["class"])}
    if LEFT_OUT in each.labels:
        properties["color"] = _LEFT_OUT_COLOUR
    return {"type": "Feature", "id": _uuid(each, number), "geometry": geometry, "properties": properties}


def _uuid(each: _Object, number: int) -> str:
    """QuPath's ids must be UUIDs."""
    try:
        return str(UUID(str(each.labels.get("id"))))
    except ValueError:
        return str(uuid5(NAMESPACE_OID, f"{each.labels.get('source')}/{each.name}/{number}"))


def _box_area(ring: Ring) -> float:
    return float(np.ptp(ring, axis=0).prod())


def _closed(ring: Ring) -> list[list[float]]:
    points: list[list[float]] = ring.tolist()
    return [*points, points[0]]


def _roi_set(objects: Iterator[_Object]) -> bytes:
    file, taken = BytesIO(), set[str]()
    with zipfile.ZipFile(file, "w") as archive:
        for number, each in enumerate(objects, 1):
            # ImageJ lists an ROI by its name in the archive.
            name = re.sub(r'[\\/:*?"<>|\x00-\x1f]+ ?', "_", each.name)[:150].lstrip(".")
            while name.casefold() in taken or not name:
                name = f"{name}-{number}"
            taken.add(name.casefold())
            archive.writestr(zipfile.ZipInfo(f"{name}.roi"), _roi(each).tobytes(), zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _roi(each: _Object) -> Any:
    roifile = require("roifile", "formats")
    rings = [ring for part in each.parts for ring in part]
    points = np.concatenate(rings)
    low, high = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))
    roi = roifile.ImagejRoi(name=each.name, version=228)
    roi.left, roi.top, roi.right, roi.bottom = map(int, np.clip([*low, *high], _LEAST_CORNER, _MOST_SHORT))
    if len(rings) > 1 or len(points) > _MOST_SHORT:
        roi.roitype, roi.multi_coordinates = roifile.ROI_TYPE.RECT, np.concatenate(list(map(_path, rings)))
        roi.shape_roi_size = len(roi.multi_coordinates)
    else:
        whole = (points == np.floor(points)).all() and low.min() >= 0 and high.max() <= _MOST_SHORT
        traced = whole and each.labels.get(attributes.PIXEL_TRACE)
        roi.roitype = roifile.ROI_TYPE.TRACED if traced else roifile.ROI_TYPE.POLYGON
        roi.n_coordinates = len(points)
        roi.integer_coordinates = np.clip(points - low, 0, _MOST_SHORT).astype(np.int32)
        if not whole:
            roi.options, roi.subpixel_coordinates = roifile.ROI_OPTIONS.SUB_PIXEL_RESOLUTION, points.astype(np.float32)
    # ImageJ counts from 1, and has 0 for no place.
    z, t, position, channel = (0 if place is None else place + 1 for place in map(each.place, _PLANES))
    if position and not (t or channel):
        roi.position = position
    else:
        roi.z_position, roi.t_position, roi.c_position = z, t, channel
    if LEFT_OUT in each.labels:
        roi.stroke_color = bytes([255, *_LEFT_OUT_COLOUR])
    lines = [f"{name}: {value}" for name, value in each.measures.items()]
    roi.props = "\n".join([*lines, f"{OWN_LABELS}: {_carried(each)}", ""])
    return roi


def _path(ring: Ring) -> Any:
    steps = np.column_stack([np.full(len(ring), LINE), ring])
    steps[0, 0] = MOVE
    return np.append(steps, CLOSE).astype(np.float32)
