"""GeoJSON as QuPath and others write it."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from invasion_core import status
from invasion_core.errors import InputError
from invasion_core.io.outlines.records import BAD_SHAPE, OWN_LABELS, Part, Record, Ring, own_labels
from invasion_core.layouts import attributes
from invasion_core.tables.columns import fold_name

PLANE_AXES = ("z", "t")

Polygons = Callable[[Any, bool], list[Any]]
"""Makes parts of a geometry's coordinates, told whether they are those of a multi-polygon."""

_WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")
# How an object is drawn says nothing about it.
_DISPLAY_PROPERTIES = {"color", "colorRGB", "isLocked"}
_QUPATH_PROPERTIES = {"objectType", "object_type", "isLocked"}
_GEOJSON_KEYS = {"features", "geometry", "coordinates", "geometries"}


def is_geojson(document: Any) -> bool:
    items = document if isinstance(document, list) else [document]
    return not items or any(isinstance(item, dict) and _is_feature(item) for item in items)


def _is_feature(item: dict[str, Any]) -> bool:
    return not _GEOJSON_KEYS.isdisjoint(item) or item.get("type") == "Feature"


def read_geojson(document: Any, geometry_key: str | None) -> list[Record]:
    records = read_features(document, geometry_key, _polygons)
    if records and all(record.fault == status.NULL for record in records):
        check_none_was_named(geometry_key)
    for axis in PLANE_AXES:
        if any(axis in record.properties for record in records):
            add_first_plane(records, axis)
    return records


def add_first_plane(records: list[Record], axis: str) -> None:
    """QuPath leaves the plane out for objects on the first one."""
    for record in records:
        if record.properties.get(attributes.UNIT) == "px":
            record.properties.setdefault(axis, 0)


def check_none_was_named(geometry_key: str | None) -> None:
    """For a file in which no feature has the geometry."""
    if prefix := _prefix(geometry_key):
        raise InputError(f"no feature has a {prefix}Geometry")


def _prefix(geometry_key: str | None) -> str:
    return fold_name(geometry_key or "").removesuffix("geometry")


def _with_children(features: list[Any]) -> list[Any]:
    """QuPath can nest an object's children among its properties. Each follows its parent here."""
    flat = []
    for feature in features:
        flat.append(feature)
        given = feature.get("properties") if isinstance(feature, dict) else None
        if isinstance(given, dict) and isinstance(given.get("childObjects"), list):
            children = given.pop("childObjects")
            for child in children:
                if "id" in feature and isinstance(child, dict) and isinstance(child.get("properties"), dict):
                    child["properties"].setdefault("parent_id", feature["id"])
            flat += _with_children(children)
    return flat


def read_features(document: Any, geometry_key: str | None, polygons: Polygons) -> list[Record]:
    features = document.get("features", [document]) if isinstance(document, dict) else document
    features = _with_children(features) if isinstance(features, list) else [None]
    if not all(isinstance(feature, dict) for feature in features):
        raise InputError("it is not valid GeoJSON: its features are not a list of objects")
    records, member = [], _prefix(geometry_key) + "geometry"
    for number, feature in enumerate(features, 1):
        if "features" in feature:
            records += read_features(feature, geometry_key, polygons)
            continue
        if not _is_feature(feature):
            raise InputError(f"it is JSON, but item {number:,} is neither a GeoJSON feature nor a geometry")
        bare = member == "geometry" and "geometry" not in feature and feature.get("type") != "Feature"
        geometry = feature if bare else next((feature[key] for key in feature if key.lower() == member), None)
        try:
            carried = _take_carried(feature)
            properties = _properties(feature, geometry, carried)
            parts = None if geometry is None else _parts(geometry, polygons)
        except BAD_SHAPE as error:
            raise InputError(f"feature {number:,} is not valid GeoJSON ({error!r})") from error
        if geometry is None:
            records.append(Record([], properties, status.NULL))
        elif parts is None:
            points = geometry.get("coordinates")
            clicks = {"Point": [points], "MultiPoint": points}.get(geometry["type"], ())
            records.append(Record([], properties, status.NOT_A_POLYGON, clicks))
        else:
            records.append(Record(parts, properties, carried=carried))
    return records


def _parts(geometry: dict[str, Any], polygons: Polygons) -> list[Part] | None:
    kind = geometry["type"]
    if kind in _WITHOUT_AREA:
        return None
    if kind == "GeometryCollection":
        return [part for member in geometry["geometries"] for part in _parts(member, polygons) or ()] or None
    return polygons(geometry["coordinates"], {"Polygon": False, "MultiPolygon": True}[kind])


def _polygons(coordinates: Any, is_multiple: bool) -> list[Part]:
    return [[_ring(ring) for ring in polygon] for polygon in (coordinates if is_multiple else [coordinates])]


def _ring(points: list[Any]) -> Ring:
    if set(map(len, points)) != {2}:
        points = [(point[0], point[1]) for point in points]
    return np.array(list(chain.from_iterable(points)), float).reshape(len(points), 2)


def _take_carried(feature: dict[str, Any]) -> dict[str, Any]:
    """Remove the labels that we wrote for the viewer from the feature's properties, and return them."""
    given = feature.get("properties") or {}
    if not (isinstance(notes := given.get("metadata"), dict) and OWN_LABELS in notes):
        return {}
    if len(notes) == 1:
        del given["metadata"]
    return own_labels(notes.pop(OWN_LABELS))


def _properties(feature: dict[str, Any], geometry: Any, carried: dict[str, Any]) -> dict[str, Any]:
    """A value on which a rule here depends must stay in the skeleton: see `geojson_kernels._kind_of_hole`."""
    given = feature.get("properties") or {}
    row = {"id": feature["id"]} if "id" in feature else {}
    for key, value in given.items():
        if key == "classification":
            names = value.get("names") or [value.get("name")] if isinstance(value, dict) else [value]
            row["input_class" if "class" in given else "class"] = ": ".join(map(str, filter(None, names))) or None
        elif key == "measurements" and isinstance(value, dict | list):
            pairs = value.items() if isinstance(value, dict) else ((item["name"], item["value"]) for item in value)
            for name, number in pairs:
                if isinstance(number, int) or number in ("NaN", "Infinity", "-Infinity"):
                    number = float(number)
                row[f"measured_{name}" if name in row or name in given else str(name)] = number
        elif key == "objectType":
            row["object_type"] = value
        elif key not in _DISPLAY_PROPERTIES:
            row[f"property_{key}" if key in row else key] = value
    # The name and the class can be changed in the viewer.
    row |= {key: value for key, value in carried.items() if key not in ("name", "class")}
    for axis, place in ((geometry or {}).get("plane") or {}).items():
        if axis in PLANE_AXES:
            row.setdefault(axis, place)
    if given.keys() & _QUPATH_PROPERTIES:
        row.setdefault(attributes.UNIT, "px")
    return row
