"""GeoJSON as QuPath and others write it, and COCO's polygons."""

import json
from itertools import chain
from typing import Any

import numpy as np

from invasion_core import status
from invasion_core.errors import InputError
from invasion_core.io.outlines.records import Part, Record, Ring
from invasion_core.layouts import attributes
from invasion_core.tables.columns import fold_name

_WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")
# How an object is drawn says nothing about it.
_DISPLAY_PROPERTIES = {"color", "colorRGB", "isLocked"}
_QUPATH_PROPERTIES = {"objectType", "object_type", "isLocked"}
_BAD_SHAPE = (TypeError, ValueError, KeyError, AttributeError, IndexError, OverflowError)


def read_json(data: bytes, geometry_key: str | None) -> list[Record]:
    """`geometry_key` names a feature's other geometry to read, such as `nucleusGeometry` or just `nucleus`."""
    try:
        # The standard parser, since QuPath writes a bare NaN and ids can exceed 64 bits.
        document = json.loads(data)
        if isinstance(document, dict) and "annotations" in document and "type" not in document:
            return _coco(document)
        return _geojson(document, fold_name(geometry_key or "").removesuffix("geometry") + "geometry")
    except RecursionError as error:
        raise InputError("its JSON is nested past Python's limit of about 1,000 levels") from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"the file is truncated, damaged or not JSON ({error})") from error


def _geojson(document: Any, geometry_key: str) -> list[Record]:
    features = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(features, list) or not all(isinstance(feature, dict) for feature in features):
        raise InputError("it is JSON, but neither GeoJSON nor COCO")
    records, any_found = [], geometry_key == "geometry"
    for number, feature in enumerate(features, 1):
        if "features" in feature:
            records += _geojson(feature, geometry_key)
            any_found = True
            continue
        if not feature.keys() & {"geometry", "coordinates", "geometries"} and feature.get("type") != "Feature":
            raise InputError(f"it is JSON, but item {number:,} is neither a GeoJSON feature nor a geometry")
        bare = geometry_key == "geometry" and "geometry" not in feature and feature.get("type") != "Feature"
        geometry = feature if bare else next((feature[key] for key in feature if key.lower() == geometry_key), None)
        any_found |= geometry is not None
        try:
            properties = _properties(feature, geometry)
            parts = None if geometry is None else _parts(geometry)
        except _BAD_SHAPE as error:
            raise InputError(f"feature {number:,} is not valid GeoJSON ({error!r})") from error
        if geometry is None:
            records.append(Record([], properties, status.NULL))
        elif parts is None:
            records.append(Record([], properties, status.NOT_A_POLYGON))
        else:
            records.append(Record(parts, properties))
    if features and not any_found:
        raise InputError(f"no feature has a {geometry_key.removesuffix('geometry')}Geometry")
    return records


def _parts(geometry: dict[str, Any]) -> list[Part] | None:
    kind = geometry["type"]
    if kind in _WITHOUT_AREA:
        return None
    if kind == "GeometryCollection":
        return [part for member in geometry["geometries"] for part in _parts(member) or ()] or None
    polygons = {"Polygon": [geometry["coordinates"]], "MultiPolygon": geometry["coordinates"]}[kind]
    return [[_ring(ring) for ring in polygon] for polygon in polygons]


def _ring(points: list[Any]) -> Ring:
    if set(map(len, points)) != {2}:
        points = [(point[0], point[1]) for point in points]
    return np.array(list(chain.from_iterable(points)), float).reshape(len(points), 2)


def _properties(feature: dict[str, Any], geometry: Any) -> dict[str, Any]:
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
    for axis, place in ((geometry or {}).get("plane") or {}).items():
        if axis in ("z", "t"):
            row.setdefault(axis, place)
    if given.keys() & _QUPATH_PROPERTIES:
        row.setdefault(attributes.UNIT, "px")
    return row


def _coco(document: dict[str, Any]) -> list[Record]:
    records: list[Record] = []
    try:
        images = {image["id"]: image.get("file_name") for image in document.get("images", ())}
        classes = {category["id"]: category.get("name") for category in document.get("categories", ())}
        for annotation in document["annotations"]:
            row = {key: annotation.get(key) for key in ("id", "image_id")}
            row |= {"image_name": images.get(row["image_id"]), "class": classes.get(annotation.get("category_id"))}
            row |= {key: annotation[key] for key in ("score", "iscrowd", "attributes") if key in annotation}
            row[attributes.UNIT] = "px"
            polygons = annotation.get("segmentation")
            # A box alone, or a run-length mask, is no polygon.
            if not polygons or isinstance(polygons, dict):
                records.append(Record([], row, status.NOT_A_POLYGON))
                continue
            flat = [np.array(each, float) for each in (polygons if isinstance(polygons[0], list) else [polygons])]
            paired = all(values.size % 2 == 0 for values in flat)
            parts = [[values.reshape(-1, 2)] for values in flat] if paired else []
            records.append(Record(parts, row, status.OK if paired else status.LENGTH_MISMATCH))
    except _BAD_SHAPE as error:
        raise InputError(f"annotation {len(records) + 1:,} is not valid COCO ({error!r})") from error
    return records
