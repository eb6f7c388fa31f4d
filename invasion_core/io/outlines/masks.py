"""Mask files as outlines."""

import logging
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.imaging.tracing import trace_planes
from invasion_core.imaging.volumes import VoxelSize, checked_voxel_size, trace_stacks
from invasion_core.io.images import FRAME_COLUMNS, Image
from invasion_core.io.images.formats import open_image
from invasion_core.io.images.masks import is_slide, mask_planes, mask_values, slide_objects
from invasion_core.io.images.ome_zarr import InnerImage, label_images
from invasion_core.io.outlines.overlays import read_overlay
from invasion_core.io.outlines.records import NotStreamable, Record
from invasion_core.layouts import attributes
from invasion_core.values.arrays import from_numpy, repeat_string
from invasion_core.values.wording import counted

logger = logging.getLogger(__name__)

_BATCH_RINGS = 2**14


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
    return _read_parts(label_images(Path(path)), kind, volumes, voxel_size)


def _read_parts(
    parts: list[InnerImage], kind: str, volumes: bool, voxel_size: float | Sequence[float] | None
) -> Contours:
    outlined: list[Contours] = []
    for part in parts:
        with open_image(part.path) as image:
            outlined += _outlined(image, part, kind, volumes, voxel_size)
    return Contours.concatenate(outlined)


def read_mask_or_overlay(
    path: Path, *, volumes: bool, voxel_size: float | Sequence[float] | None
) -> Contours | list[Record]:
    """The ROIs that were drawn on a TIFF or, without any, what `read_mask` gives."""
    with open_image(path) as image:
        return read_overlay(image) or next(_outlined(image, InnerImage(path, {}), "auto", volumes, voxel_size))


def stream_mask(path: Path, kind: str) -> Iterator[Contours]:
    """What `read_mask` gives. That of a dense slide comes in batches, since its coordinates may take gigabytes."""
    parts = label_images(path)
    if len(parts) != 1:
        # Each may bring other columns.
        yield _read_parts(parts, kind, False, None)
        return
    with open_image(parts[0].path) as image:
        if image.rois:
            raise NotStreamable("its overlay may count in place of its pixels")
        yield from _outlined(image, parts[0], kind, False, None, _BATCH_RINGS)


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
    image: Image,
    part: InnerImage,
    kind: str,
    volumes: bool,
    voxel_size: float | Sequence[float] | None,
    batch_rings: int | None = None,
) -> Iterator[Contours]:
    """Without `batch_rings`, all rows come at once."""
    data, coloured = mask_values(image)
    if kind == "auto" and image.format == "cellpose":
        kind = "labels"
    n_frames, depth, n_channels = data.shape[:3]
    sizes = image.voxel_size if voxel_size is None else checked_voxel_size(voxel_size)
    if volumes or voxel_size is not None:
        layout = n_frames, 1, n_channels
        traced = trace_stacks(
            mask_planes(data), data.shape[:3], _stack_sizes(depth, sizes), kind=kind, coloured=coloured
        )
    elif is_slide(data):
        layout = 1, 1, 1
        traced = slide_objects(data, kind, batch_rings)
    else:
        layout = n_frames, depth, n_channels
        traced = trace_planes(mask_planes(data), kind=kind, coloured=coloured)
    if traced.n_joined:
        logger.warning(
            f"{part.path}: {counted(traced.n_joined, 'large piece')} went unscored beside a larger piece of the same "
            "label; `mask_kind='pieces'` gives each a row"
        )
    batches = traced.planes if layout == (1, 1, 1) else [_stacked(list(traced.planes), layout)]
    for contours in batches:
        yield _described(contours, part, data.shape[3:], sizes, traced.guesses)


def _stacked(planes: list[Contours], layout: tuple[int, int, int]) -> Contours:
    contours = Contours.concatenate(planes)
    table, counts = contours.attributes, [len(plane) for plane in planes]
    places = np.unravel_index(np.repeat(np.arange(len(counts)), counts), layout)
    for axis, name in reversed(list(enumerate(("t", "z", "channel")))):
        if layout[axis] > 1:
            table = table.add_column(0, name, from_numpy(places[axis]))
    return contours.with_attributes(table)


def _described(
    contours: Contours, part: InnerImage, shape: Sequence[int], sizes: Sequence[float | None], guesses: dict[str, Any]
) -> Contours:
    table, n_rows = contours.attributes, len(contours)
    for name, text in reversed(part.names.items()):
        table = table.add_column(0, name, repeat_string(text, n_rows))
    image_height, image_width = shape
    for name, length in zip(FRAME_COLUMNS, (image_width, image_height), strict=True):
        table = table.append_column(name, from_numpy(np.full(n_rows, length)))
    width, height, _ = sizes
    if width and height:
        table = table.append_column(attributes.PIXEL_WIDTH, from_numpy(np.full(n_rows, width)))
        table = table.append_column(attributes.PIXEL_HEIGHT, from_numpy(np.full(n_rows, height)))
        table = table.append_column(attributes.UNIT, repeat_string("um", n_rows))
    for name, value in guesses.items():
        table = table.append_column(name, from_numpy(np.full(n_rows, value)))
    return contours.with_attributes(table)
