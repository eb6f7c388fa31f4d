"""ImageJ's `.roi` files, as the shapes that ImageJ draws."""

import logging
import struct
from functools import cache
from typing import Any

import numpy as np

from invasion_core import status
from invasion_core.contours import Contours
from invasion_core.errors import InputError, require
from invasion_core.io.outlines.records import OWN_LABELS, Record, Ring, nest, own_labels
from invasion_core.layouts import attributes

_POINTS_PER_QUADRANT, _POINTS_PER_CURVE = 256, 16
MOVE, LINE, _QUADRATIC, _CUBIC, CLOSE = range(5)
"""The kinds of segment in a composite ROI's path."""
_SPLINE_FIT = 1

# It would print a line about each odd field that it passes over.
logging.getLogger("roifile").addHandler(logging.NullHandler())


def read_roi(data: bytes, name: str) -> list[Record]:
    try:
        roi = _roifile().ImagejRoi.frombytes(data)
        kind = roi.roitype.name
        rings = _rings(roi, kind)
        clicks = roi.coordinates() if kind == "POINT" else ()
    except (ValueError, TypeError, struct.error, IndexError, OverflowError) as error:
        raise InputError(f"the file is truncated, damaged or not an ImageJ ROI ({error})") from error
    properties: dict[str, Any] = {"name": roi.name or name}
    # ImageJ counts from 1, and writes 0 for an ROI that belongs to every plane.
    if roi.t_position > 0:
        properties["t"] = roi.t_position - 1
    if (z := roi.z_position or roi.position) > 0:
        properties["z"] = z - 1
        if not (roi.z_position or roi.t_position or roi.c_position):
            properties[attributes.STACK_POSITION] = z - 1
    if roi.c_position > 0:
        properties[attributes.ROI_CHANNEL] = roi.c_position - 1
    properties[attributes.UNIT], properties[attributes.PIXEL_TRACE] = "px", kind == "TRACED"
    carried = own_labels(roi.props.partition(f"{OWN_LABELS}: ")[2].partition("\n")[0]) if roi.props else {}
    properties |= {key: value for key, value in carried.items() if key != "name"}
    if rings is None:
        return [Record([], properties, status.NOT_A_POLYGON, clicks, carried=carried)]
    return [Record(nest(rings), properties, carried=carried)]


def around_pixels(records: list[Record], archive_name: str) -> list[Record]:
    """Cellpose's ROIs run through the centres of boundary pixels. Move such a set out to the pixels' edges.

    ImageJ's own tracings lie on the edges already, and have no diagonal steps.
    """
    diagonal = False
    for record in records:
        if len(record.parts) != 1 or len(record.parts[0]) != 1 or record.properties.get(attributes.PIXEL_TRACE, True):
            return records
        ((ring,),) = record.parts
        if not (np.isfinite(ring).all() and (ring == np.floor(ring)).all()):
            return records
        steps = abs(ring - np.roll(ring, 1, axis=0))
        if (steps > 1).any():
            return records
        diagonal = diagonal or bool(steps.all(axis=1).any())
    if not (diagonal or archive_name.endswith("_rois.zip")):
        return records
    from invasion_core.imaging import pixel_edges

    moved = pixel_edges(Contours.from_arrays(record.parts[0][0] for record in records))
    traced = {attributes.PIXEL_TRACE: True}
    return [Record([[moved[row]]], record.properties | traced) for row, record in enumerate(records)]


@cache
def _roifile() -> Any:
    return require("roifile", "formats")


@np.errstate(all="ignore")
def _rings(roi: Any, kind: str) -> list[Ring] | None:
    if roi.subtype and roi.subtype.name in ("TEXT", "IMAGE"):
        return None
    if roi.multi_coordinates is not None:
        return _path_rings(roi.multi_coordinates.tolist())
    if kind in ("RECT", "OVAL"):
        corner, size = np.array([roi.left, roi.top], float), np.array([roi.right - roi.left, roi.bottom - roi.top])
        if roi.subpixelrect:
            corner, size = np.array([roi.xd, roi.yd]), np.array([roi.widthd, roi.heightd])
        rounding = size if kind == "OVAL" else np.clip(roi.rounded_rect_arc_size, 0, size)
        return [corner + _rounded_box(size, rounding / 2)]
    if kind not in ("POLYGON", "FREEHAND", "TRACED"):
        return None
    vertices = np.asarray(roi.coordinates(), float)
    splined = int(roi.options) & _SPLINE_FIT and len(vertices) > 2 and np.isfinite(vertices).all()
    return [_spline(vertices) if splined else vertices]


def _rounded_box(size: Ring, radii: Ring) -> Ring:
    corners = np.array([(1, 1), (0, 1), (0, 0), (1, 0)])
    if not radii.all():
        return corners * size.astype(float)
    angles = (np.arange(4)[:, None] + np.linspace(0, 1, _POINTS_PER_QUADRANT + 1)) * (np.pi / 2)
    centres = radii + corners * (size - 2 * radii)
    return (centres[:, None] + radii * np.stack([np.cos(angles), np.sin(angles)], axis=-1)).reshape(-1, 2)


def _spline(knots: Ring) -> Ring:
    """ImageJ's closed cubic spline, whose parameter grows by the square root of each chord."""
    from scipy.interpolate import CubicSpline

    ring = np.vstack([knots, knots[:1]])
    times = np.concatenate([[0], np.cumsum(np.maximum(np.hypot(*np.diff(ring, axis=0).T) ** 0.5, 1e-3))])
    steps = np.arange(len(knots) * _POINTS_PER_CURVE) / _POINTS_PER_CURVE
    return np.asarray(CubicSpline(times, ring, bc_type="periodic")(np.interp(steps, np.arange(len(ring)), times)))


def _path_rings(path: list[float]) -> list[Ring]:
    """A composite ROI's Java path. roifile reads only its straight segments."""
    rings: list[list[Any]] = []
    place = 0
    while place < len(path):
        step = int(path[place])
        if not MOVE <= step <= CLOSE:
            raise ValueError(f"unknown path segment {step}")
        count = 0 if step == CLOSE else max(step, 1)
        points = [(path[place + 1 + 2 * index], path[place + 2 + 2 * index]) for index in range(count)]
        place += 1 + 2 * count
        if step == MOVE:
            rings.append([])
        rings[-1] += _bezier([rings[-1][-1], *points]) if step in (_QUADRATIC, _CUBIC) else points
    return [np.array(ring, float) for ring in rings]


def _bezier(controls: list[Any]) -> list[Any]:
    shares, points = np.linspace(0, 1, _POINTS_PER_CURVE + 1)[1:, None], np.array(controls)[:, None]
    while len(points) > 1:
        points = points[:-1] * (1 - shares) + points[1:] * shares
    return list(points[0])
