"""Mask files as outlines."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError, blaming
from invasion_core.imaging.mask_values import surrounds
from invasion_core.imaging.runs import encode
from invasion_core.imaging.tracing import trace_planes
from invasion_core.io.images import FRAME_COLUMNS, Image, read_image
from invasion_core.layouts import attributes
from invasion_core.values.arrays import from_numpy, repeat_string


def read_mask(path: str | PathLike[str], *, kind: str = "auto") -> Contours:
    """Outline the objects in every plane of a TIFF or PNG mask, in pixel coordinates.

    The attributes and `kind` are those of `imaging.trace`. Before them come `t`, `z` and `channel`, counted from 0,
    for each axis longer than 1. After them come `image_width` and `image_height`; `calibration_x`, `calibration_y`
    and `unit` if the file is calibrated; and `inverted` if `auto` took the brighter of two values for the background.
    """
    image = read_image(path)
    with blaming(path):
        if image.format == "jpeg":
            raise InputError("JPEG compression changes pixel values, so it cannot hold a mask. Use PNG or TIFF")
        data, coloured = _mask_values(image)
        guess = kind == "auto"
        planes, inverted = trace_planes(
            (data[index] for index in np.ndindex(data.shape[:3])),
            kind="pieces" if coloured and guess else kind,
            find_background=guess and not coloured,
            check=guess,
        )
    contours = Contours.concatenate(planes)
    table, n_rows = contours.attributes, len(contours)
    places = np.unravel_index(np.repeat(np.arange(len(planes)), [len(plane) for plane in planes]), data.shape[:3])
    for axis, name in reversed(list(enumerate(("t", "z", "channel")))):
        if data.shape[axis] > 1:
            table = table.add_column(0, name, from_numpy(places[axis]))
    for name, length in zip(FRAME_COLUMNS, data.shape[:2:-1], strict=True):
        table = table.append_column(name, from_numpy(np.full(n_rows, length)))
    width, height, _ = image.voxel_size
    if width and height:
        table = table.append_column(attributes.PIXEL_WIDTH, from_numpy(np.full(n_rows, width)))
        table = table.append_column(attributes.PIXEL_HEIGHT, from_numpy(np.full(n_rows, height)))
        table = table.append_column(attributes.UNIT, repeat_string("um", n_rows))
    if inverted:
        table = table.append_column("inverted", from_numpy(np.ones(n_rows, np.bool_)))
    return replace(contours, attributes=table)


def _mask_values(image: Image) -> tuple[NDArray[Any], bool]:
    """One value per pixel, and whether it stands for a colour. Colours get reused, so they are not ids."""
    data, visible = image.data, None
    if image.alpha is not None and not image.alpha.all():
        visible = image.alpha != 0
        data = data * visible
        if not data.any():
            return visible, False
    if not image.is_rgb:
        return data, False
    red, green, blue = np.split(data, 3, axis=2)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return red, False
    if data.dtype not in (np.uint8, np.uint16):
        return data, False
    bits = 8 * data.itemsize
    colours = (red.astype(f"u{4 * data.itemsize}") << bits | green) << bits | blue
    if visible is not None:
        return colours + visible, True
    planes = [encode(colours[index]) for index in np.ndindex(colours.shape[:3])]
    for corner in np.unique(colours[0, 0, 0][[0, 0, -1, -1], [0, -1, 0, -1]]):
        if corner and surrounds(planes, corner):
            # Black is then an object's colour like any other.
            return colours ^ corner, True
    return colours, True
