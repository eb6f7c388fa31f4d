"""The VGG Image Annotator's exports and projects, in versions 1 to 3."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core import status
from invasion_core.errors import InputError
from invasion_core.io.outlines.records import BAD_SHAPE, Record, Ring, ellipse, rectangle
from invasion_core.layouts import attributes

_CSV_COLUMNS = ("filename", "region_shape_attributes", "region_attributes")
_POLYGON, _BY_EXTREMES, _THROUGH_THREE_POINTS = 7, 8, 9
_NUMBERED_SHAPES = {
    1: ("point", "cx", "cy"),
    2: ("rect", "x", "y", "width", "height"),
    3: ("circle", "cx", "cy", "r"),
    4: ("ellipse", "cx", "cy", "rx", "ry"),
}


def is_via(document: Any) -> bool:
    first = next(iter(_images(document)), None)
    return isinstance(first, dict) and "regions" in first and "filename" in first


def _images(document: Any) -> list[Any]:
    if isinstance(document, dict):
        document = document.get("_via_img_metadata", document)
    if isinstance(document, dict):
        return list(document.values())
    return document if isinstance(document, list) else []


def read_via(document: Any) -> list[Record]:
    records: list[Record] = []
    try:
        for image in _images(document):
            regions = image["regions"]
            for region in regions.values() if isinstance(regions, dict) else regions:
                given = (image.get("file_attributes") or {}) | (region.get("region_attributes") or {})
                records.append(_record(image["filename"], region["shape_attributes"], given))
    except BAD_SHAPE as error:
        raise InputError(f"region {len(records) + 1:,} is not valid VIA ({error!r})") from error
    return records


def is_via_3(document: Any) -> bool:
    return isinstance(document, dict) and all(
        isinstance(document.get(key), dict) for key in ("file", "view", "attribute", "metadata")
    )


def read_via_3(document: dict[str, Any]) -> list[Record]:
    """An entry without a shape describes its whole file. In a video, `z` holds the time in seconds."""
    records: list[Record] = []
    try:
        entries = document["metadata"].values()
        of_files = {str(each["vid"]): _named(each, document) for each in entries if not (each["xy"] or each["z"])}
        for entry in (each for each in entries if each["xy"]):
            view = str(entry["vid"])
            file = document["file"][str(document["view"][view]["fid_list"][0])]
            given = of_files.get(view, {}) | _named(entry, document)
            if entry["z"]:
                given["time_s"] = entry["z"][0]
            records.append(_record(file["fname"], _numbered_shape(*entry["xy"]), given))
    except BAD_SHAPE as error:
        raise InputError(f"region {len(records) + 1:,} is not valid VIA ({error!r})") from error
    return records


def _named(entry: dict[str, Any], document: dict[str, Any]) -> dict[str, Any]:
    """Attributes, and the options chosen from their lists, are stored as ids."""
    named = {}
    for key, value in entry["av"].items():
        attribute = document["attribute"].get(key, {})
        options = attribute.get("options")
        chosen = [str(options.get(each, each)) for each in str(value).split(",")] if options else None
        named[str(attribute.get("aname", key))] = ",".join(chosen) if chosen else value
    return named


def _numbered_shape(kind: int, *values: float) -> dict[str, Any]:
    """A shape of version 3, as the earlier versions spell it."""
    x, y = values[::2], values[1::2]
    if kind in _NUMBERED_SHAPES:
        name, *keys = _NUMBERED_SHAPES[kind]
        return dict(zip(keys, values, strict=True), name=name)
    if kind == _POLYGON:
        return {"name": "polygon", "all_points_x": x, "all_points_y": y}
    if kind == _BY_EXTREMES:
        return _numbered_shape(2, min(x), min(y), max(x) - min(x), max(y) - min(y))
    if kind == _THROUGH_THREE_POINTS:
        first, *others = np.array(values, float).reshape(3, 2)
        chords = np.array(others) - first
        to_centre = np.linalg.solve(2 * chords, (chords**2).sum(axis=1))
        return _numbered_shape(3, *(first + to_centre), np.hypot(*to_centre))
    return {"name": "line"}


def is_via_table(table: pa.Table) -> bool:
    return set(_CSV_COLUMNS) <= set(table.column_names)


def read_via_table(table: pa.Table) -> list[Record]:
    """The CSV export has JSON in its cells, and a row with an empty shape for an image without regions."""
    records = []
    for number, row in enumerate(table.select(_CSV_COLUMNS).to_pylist(), 1):
        name, shape, given = row.values()
        try:
            if shape := json.loads(shape):
                records.append(_record(name, shape, json.loads(given or "{}")))
        except (*BAD_SHAPE, RecursionError) as error:
            raise InputError(f"row {number:,} is not valid VIA ({error!r})") from error
    return records


def _record(image_name: str, shape: dict[str, Any], given: dict[str, Any]) -> Record:
    row = {attributes.IMAGE_NAME: image_name, attributes.UNIT: "px"}
    row |= {f"property_{key}" if key in row else key: value for key, value in given.items()}
    if shape["name"] == "polygon" and len(shape["all_points_x"]) != len(shape["all_points_y"]):
        return Record([], row, status.LENGTH_MISMATCH)
    if shape["name"] == "point":
        return Record([], row, status.NOT_A_POLYGON, [(shape.get("cx"), shape.get("cy"))])
    ring = _ring(shape)
    return Record([], row, status.NOT_A_POLYGON) if ring is None else Record([[ring]], row)


@np.errstate(all="ignore")
def _ring(shape: dict[str, Any]) -> Ring | None:
    def numbers(*keys: str) -> list[float]:
        return [float(shape[key]) for key in keys]

    if shape["name"] == "polygon":
        return np.column_stack([list(map(float, shape[key])) for key in ("all_points_x", "all_points_y")])
    if shape["name"] == "rect":
        x, y, width, height = numbers("x", "y", "width", "height")
        return rectangle(x, y, x + width, y + height)
    if shape["name"] in ("circle", "ellipse"):
        a, b = numbers("r", "r") if shape["name"] == "circle" else numbers("rx", "ry")
        turn = float(shape.get("theta", 0))
        return ellipse(numbers("cx", "cy"), (a * np.cos(turn), a * np.sin(turn)), (-b * np.sin(turn), b * np.cos(turn)))
    return None
