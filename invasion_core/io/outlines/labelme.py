"""labelme's JSON, which has a file for each image."""

from base64 import b64decode
from io import BytesIO
from typing import Any

import numpy as np

from invasion_core import status
from invasion_core.errors import InputError, require
from invasion_core.io.outlines.records import BAD_SHAPE, Part, Record, ellipse, mask_parts, rectangle
from invasion_core.layouts import attributes

MOST_MASK_PIXELS = 2**26

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("shapes"), list) and "imagePath" in document


def read_labelme(document: dict[str, Any]) -> list[Record]:
    """Shapes that share a label and a `group_id` are the parts of one object."""
    objects: dict[object, tuple[list[Part], dict[str, Any], list[Any]]] = {}
    for number, shape in enumerate(document["shapes"], 1):
        try:
            group = shape.get("group_id")
            row = {attributes.IMAGE_NAME: document["imagePath"], "class": shape.get("label"), "group_id": group}
            row |= {attributes.UNIT: "px", attributes.PIXEL_TRACE: shape.get("shape_type") == "mask"}
            parts, _, clicks = objects.setdefault(number if group is None else (row["class"], group), ([], row, []))
            parts += _parts(shape)
            if shape.get("shape_type") in ("point", "points"):
                clicks += shape["points"]
        except InputError as error:
            raise InputError(f"shape {number:,}: {error}") from error
        except (*BAD_SHAPE, OSError) as error:
            raise InputError(f"shape {number:,} is not valid labelme ({error!r})") from error
    return [
        Record(parts, row, status.OK if parts else status.NOT_A_POLYGON, clicks)
        for parts, row, clicks in objects.values()
    ]


@np.errstate(all="ignore")
def _parts(shape: dict[str, Any]) -> list[Part]:
    points = np.array(shape["points"], float).reshape(len(shape["points"]), 2)
    kind = shape.get("shape_type") or "polygon"
    if kind == "circle":
        centre, on_rim = points
        radius = np.hypot(*(on_rim - centre))
        return [[ellipse(centre, (radius, 0), (0, radius))]]
    if kind == "rectangle" and len(points) == 2:
        return [[rectangle(*points.ravel())]]
    if kind == "mask":
        return mask_parts(_mask(shape["mask"]), int(points[0, 0]), int(points[0, 1]))
    if kind in ("polygon", "rectangle", "oriented_rectangle"):
        return [[points]]
    if kind not in _WITHOUT_AREA:
        raise InputError(f"its shape_type {kind!r} is not one of labelme's")
    return []


def _mask(text: str) -> Any:
    """A PNG of the shape's box, as base64."""
    picture = require("PIL.PngImagePlugin", "formats")
    try:
        with picture.PngImageFile(BytesIO(b64decode(text))) as png:
            if png.width * png.height > MOST_MASK_PIXELS:
                raise InputError(f"its mask has more pixels than the limit of {MOST_MASK_PIXELS:,}")
            return np.asarray(png.convert("L")) > 0
    except SyntaxError as error:
        raise InputError("its mask is not a PNG") from error
