"""Mask files as outlines."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.imaging.tracing import trace_planes
from invasion_core.imaging.volumes import VoxelSize, checked_voxel_size, trace_stacks
from invasion_core.io.images import FRAME_COLUMNS, Image
from invasion_core.io.images.formats import open_image
from invasion_core.io.images.masks import mask_planes, mask_values
from invasion_core.io.images.ome_zarr import Part, label_images
from invasion_core.io.outlines.overlays import read_overlay
from invasion_core.io.outlines.records import Record
from invasion_core.layouts import attributes
from invasion_core.values.arrays import from_numpy, repeat_string
from invasion_core.values.wording import counted

logger = logging.getLogger(__name__)


def read_mask(
    path: str | PathLike[str],
    *,
    kind: str = "auto",
    volumes: bool = False,
    voxel_size: float | Sequence[float] | None = None,
) -> Contours:
    """Outline the objects in every plane of a mask file, or in all labels of an OME-Zarr store, in pixel coordinates.

    The attributes and `kind` are those of `imaging.trace`. Before them come a store's `well`, `field` and
    `label_name`, and `t`, `z` and `channel`, counted from 0, for each axis longer than 1. After them come
    `image_width` and `image_height`, and `calibration_x`, `calibration_y` and `unit` if the file is calibrated.
    `class`, `inverted`, `background` and `threshold` are there where the values were found to need them.

    With `volumes` or a `voxel_size`, the rows are those of `imaging.trace_volumes`, and have no `z`.
    """
    parts = []
    for part in label_images(Path(path)):
        with open_image(part.path) as image:
            parts.append(_outlined(image, part, kind, volumes, voxel_size))
    return Contours.concatenate(parts)


def read_mask_or_overlay(
    path: Path, *, volumes: bool, voxel_size: float | Sequence[float] | None
) -> Contours | list[Record]:
    """The ROIs that were drawn on a TIFF or, without any, what `read_mask` gives."""
    with open_image(path) as image:
        return read_overlay(image) or _outlined(image, Part(path, {}), "auto", volumes, voxel_size)


def _stack_sizes(depth: int, stated: Sequence[float | None]) -> VoxelSize:
    if depth == 1:
        raise InputError("the mask has one plane in z, so its objects have no volume")
    if None in stated:
        raise InputError(
            "the file does not state its pixel size and the distance between its planes. "
            "Give x, y and z with `voxel_size`, or one number if the voxels are cubes"
        )
    return checked_voxel_size([size for size in stated if size])


def _outlined(
    image: Image, part: Part, kind: str, volumes: bool, voxel_size: float | Sequence[float] | None
) -> Contours:
    data, coloured = mask_values(image)
    if kind == "auto" and image.format == "cellpose":
        kind = "labels"
    n_frames, depth, n_channels = data.shape[:3]
    width, height, _ = sizes = image.voxel_size if voxel_size is None else checked_voxel_size(voxel_size)
    if volumes or voxel_size is not None:
        layout = n_frames, 1, n_channels
        traced = trace_stacks(
            mask_planes(data), data.shape[:3], _stack_sizes(depth, sizes), kind=kind, coloured=coloured
        )
    else:
        layout = n_frames, depth, n_channels
        traced = trace_planes(mask_planes(data), kind=kind, coloured=coloured)
    if traced.n_joined:
        logger.warning(
            f"{part.path}: {counted(traced.n_joined, 'large piece')} went unscored beside a larger piece of the same "
            "label; `mask_kind='pieces'` gives each a row"
        )
    contours = Contours.concatenate(traced.planes)
    table, n_rows = contours.attributes, len(contours)
    counts = [len(plane) for plane in traced.planes]
    places = np.unravel_index(np.repeat(np.arange(len(counts)), counts), layout)
    for axis, name in reversed(list(enumerate(("t", "z", "channel")))):
        if layout[axis] > 1:
            table = table.add_column(0, name, from_numpy(places[axis]))
    for name, text in reversed(part.names.items()):
        table = table.add_column(0, name, repeat_string(text, n_rows))
    image_height, image_width = data.shape[3:]
    for name, length in zip(FRAME_COLUMNS, (image_width, image_height), strict=True):
        table = table.append_column(name, from_numpy(np.full(n_rows, length)))
    if width and height:
        table = table.append_column(attributes.PIXEL_WIDTH, from_numpy(np.full(n_rows, width)))
        table = table.append_column(attributes.PIXEL_HEIGHT, from_numpy(np.full(n_rows, height)))
        table = table.append_column(attributes.UNIT, repeat_string("um", n_rows))
    for name, value in traced.guesses.items():
        table = table.append_column(name, from_numpy(np.full(n_rows, value)))
    return contours.with_attributes(table)
