"""Mask files as outlines."""

from dataclasses import replace
from os import PathLike

import numpy as np

from invasion_core.contours import Contours
from invasion_core.errors import blaming
from invasion_core.imaging.tracing import trace_planes
from invasion_core.io.images import FRAME_COLUMNS, read_image
from invasion_core.io.images.masks import mask_values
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
        data, coloured = mask_values(image)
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
    image_height, image_width = data.shape[3:]
    for name, length in zip(FRAME_COLUMNS, (image_width, image_height), strict=True):
        table = table.append_column(name, from_numpy(np.full(n_rows, length)))
    width, height, _ = image.voxel_size
    if width and height:
        table = table.append_column(attributes.PIXEL_WIDTH, from_numpy(np.full(n_rows, width)))
        table = table.append_column(attributes.PIXEL_HEIGHT, from_numpy(np.full(n_rows, height)))
        table = table.append_column(attributes.UNIT, repeat_string("um", n_rows))
    if inverted:
        table = table.append_column("inverted", from_numpy(np.ones(n_rows, np.bool_)))
    return replace(contours, attributes=table)
