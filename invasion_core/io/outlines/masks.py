"""Mask files as outlines."""

import logging
from os import PathLike
from pathlib import Path

import numpy as np

from invasion_core.contours import Contours
from invasion_core.imaging.tracing import trace_planes
from invasion_core.io.images import FRAME_COLUMNS
from invasion_core.io.images.formats import open_image
from invasion_core.io.images.masks import mask_planes, mask_values
from invasion_core.io.images.ome_zarr import Part, label_images
from invasion_core.layouts import attributes
from invasion_core.values.arrays import from_numpy, repeat_string
from invasion_core.values.wording import counted

logger = logging.getLogger(__name__)


def read_mask(path: str | PathLike[str], *, kind: str = "auto") -> Contours:
    """Outline the objects in every plane of a mask file, or in all labels of an OME-Zarr store, in pixel coordinates.

    The attributes and `kind` are those of `imaging.trace`. Before them come a store's `well`, `field` and
    `label_name`, and `t`, `z` and `channel`, counted from 0, for each axis longer than 1. After them come
    `image_width` and `image_height`, and `calibration_x`, `calibration_y` and `unit` if the file is calibrated.
    `class`, `inverted`, `background` and `threshold` are there where the values were found to need them.
    """
    return Contours.concatenate([_read_part(part, kind) for part in label_images(Path(path))])


def _read_part(part: Part, kind: str) -> Contours:
    with open_image(part.path) as image:
        data, coloured = mask_values(image)
        if kind == "auto" and image.format == "cellpose":
            kind = "labels"
        traced = trace_planes(mask_planes(data), kind=kind, coloured=coloured)
    if traced.n_joined:
        logger.warning(
            f"{part.path}: {counted(traced.n_joined, 'large piece')} went unscored beside a larger piece of the same "
            "label; `mask_kind='pieces'` gives each a row"
        )
    contours = Contours.concatenate(traced.planes)
    table, n_rows = contours.attributes, len(contours)
    counts = [len(plane) for plane in traced.planes]
    places = np.unravel_index(np.repeat(np.arange(len(counts)), counts), data.shape[:3])
    for axis, name in reversed(list(enumerate(("t", "z", "channel")))):
        if data.shape[axis] > 1:
            table = table.add_column(0, name, from_numpy(places[axis]))
    for name, text in reversed(part.names.items()):
        table = table.add_column(0, name, repeat_string(text, n_rows))
    image_height, image_width = data.shape[3:]
    for name, length in zip(FRAME_COLUMNS, (image_width, image_height), strict=True):
        table = table.append_column(name, from_numpy(np.full(n_rows, length)))
    width, height, _ = image.voxel_size
    if width and height:
        table = table.append_column(attributes.PIXEL_WIDTH, from_numpy(np.full(n_rows, width)))
        table = table.append_column(attributes.PIXEL_HEIGHT, from_numpy(np.full(n_rows, height)))
        table = table.append_column(attributes.UNIT, repeat_string("um", n_rows))
    for name, value in traced.guesses.items():
        table = table.append_column(name, from_numpy(np.full(n_rows, value)))
    return contours.with_attributes(table)
