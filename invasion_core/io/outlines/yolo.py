"""YOLO's labels: a line for each object, with its class and then x and y as fractions of the image's size."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from invasion_core import status
from invasion_core.errors import InputError, require
from invasion_core.io.location import Location, local_copy
from invasion_core.io.outlines.records import Record
from invasion_core.layouts import attributes

# A class, then a box or at least three points. Tracking adds an id after them.
_CLASS = rb"\d{1,9}(?:\.0++)?+"
_FRACTION = rb"[ \t]++-?[01]?(?:\.\d*+)?+(?:e-\d++)?+(?<![ \t])(?!\d)"
_FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+" + _CLASS + rb"(?:" + _FRACTION + rb"){4,}+(?:[ \t]++\d++)?+\s++")
_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
_LEAST_POLYGON_VALUES = 6
# Exporters let a vertex lie a little outside its image.
_MOST_OVERHANG = 0.25
_EXIF_ORIENTATION, _TURNED_A_QUARTER = 274, (5, 6, 7, 8)


def is_yolo(data: bytes) -> bool:
    line = data[: 2**20].lstrip().partition(b"\n")[0].partition(b"\r")[0] + b"\n"
    return b"." in line and bool(_FIRST_LINE.fullmatch(line))


def read_yolo(data: bytes, path: Location, image: Location | None) -> list[Record]:
    """In pixels if the image is given or lies where YOLO looks for it, and otherwise marked as fractions."""
    image = image or _own_image(path)
    size = _size(image) if image else (1, 1)
    shared: dict[str, Any] = {attributes.UNIT: "px"} if image else {attributes.FRACTIONS: True}
    records: list[Record] = []
    lines = data.decode("utf-8-sig", errors="replace").splitlines()
    tracked = _is_tracked(lines)
    for number, line in enumerate(lines, 1):
        if not (words := line.split()):
            continue
        try:
            row: dict[str, Any] = {"label": len(records) + 1, "class": int(re.sub(r"\.0+$", "", words[0]))}
            if tracked:
                row["track_id"] = int(words.pop())
            values = np.array(words[1:], float)
        except ValueError as error:
            raise InputError(f"line {number:,} is not a YOLO label of a class and then numbers") from error
        if len(values) % 2:
            values, row["score"] = values[:-1], float(values[-1])
        if not (abs(values - 0.5) <= 0.5 + _MOST_OVERHANG).all():
            raise InputError(f"line {number:,} has a coordinate that is no fraction of the image, as YOLO's are")
        if len(values) < _LEAST_POLYGON_VALUES:
            # A detector's line holds the centre and the size of a box.
            centre, extent = np.resize(values, (2, 2)) * size
            box = (*(centre - extent / 2), *extent) if len(values) == 4 else None
            records.append(Record([], row | shared, status.NOT_A_POLYGON, box=box))
        else:
            records.append(Record([[values.reshape(-1, 2) * size]], row | shared))
    return records


def _is_tracked(lines: list[str]) -> bool:
    """Whether each line ends in a whole number, and some of those can be no fraction."""
    ends = {line.rsplit(maxsplit=1)[-1] for line in lines if line.strip()}
    return all(end.isdecimal() for end in ends) and bool(ends - {"0", "1"})


def _own_image(path: Location) -> Path | None:
    """Beside the labels, under `images` in place of `labels`, or above `labels` as after a prediction."""
    if not isinstance(path, Path):
        return None
    folders, parts = [path.parent], path.absolute().parent.parts
    if "labels" in parts:
        place = len(parts) - 1 - parts[::-1].index("labels")
        folders += [Path(*parts[:place], "images", *parts[place + 1 :]), Path(*parts[:place])]
    endings = [*_PICTURES, *map(str.upper, _PICTURES)]
    candidates = (folder / (path.stem + ending) for folder in folders for ending in endings)
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _size(image: Location) -> tuple[int, int]:
    """From the header where Pillow knows the format, and turned as YOLO turns a photograph."""
    pillow = require("PIL.Image", "formats")
    with local_copy(image) as local:
        try:
            with pillow.open(local) as picture:
                turned = picture.format == "JPEG" and picture.getexif().get(_EXIF_ORIENTATION) in _TURNED_A_QUARTER
                return (picture.height, picture.width) if turned else (picture.width, picture.height)
        except (OSError, pillow.DecompressionBombError):
            from invasion_core.io.images import read_image

            height, width = read_image(local).data.shape[3:]
            return width, height
