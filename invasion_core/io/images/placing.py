"""Laying outlines on an image: their unit, and what their position in a stack means."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.io.images.model import Image
from invasion_core.layouts import attributes
from invasion_core.tables.frames import replace_column
from invasion_core.values.arrays import from_numpy
from invasion_core.values.numeric import numbers


def pixel_sides(table: pa.Table, image: Image) -> NDArray[np.float64] | None:
    """(N, 2): the width and height of the image's pixels in each row's coordinates. None if all rows are in pixels."""
    if attributes.FRACTIONS in table.column_names and (numbers(table, attributes.FRACTIONS) == 1).any():
        raise InputError("the outlines are fractions of an image; read YOLO's own files with `image` instead")
    if attributes.UNIT not in table.column_names:
        return None
    metric = attributes.names_micrometres(table)
    if attributes.PIXEL_WIDTH in table.column_names:
        # A calibrated row is in pixels until it is scored.
        metric &= np.isnan(numbers(table, attributes.PIXEL_WIDTH))
    if not metric.any():
        return None
    width, height, _ = image.voxel_size
    if not (width and height):
        raise InputError(
            "the outlines are in micrometres, but the image does not state its pixel size. "
            "Calibrate the image or, if the outlines are in pixels, give them a column 'unit' that holds 'px'"
        )
    return np.where(metric[:, None], (width, height), 1.0)


def in_pixels(contours: Contours, image: Image) -> Contours:
    """Convert the rows whose coordinates are micrometres, by the image's calibration."""
    table = contours.attributes
    if (sizes := pixel_sides(table, image)) is None:
        return contours
    span = slice(contours.offsets[0], contours.offsets[-1])
    x, y = (
        values[span] / np.repeat(size, contours.n_vertices)
        for values, size in zip((contours.x, contours.y), sizes.T, strict=True)
    )
    return replace(contours, x=x, y=y, offsets=contours.offsets - span.start, attributes=_scaled_rings(table, sizes))


def _scaled_rings(table: pa.Table, sizes: NDArray[np.float64]) -> pa.Table:
    if attributes.OTHER_RINGS not in table.column_names:
        return table
    rows = [
        [(np.reshape(ring, (-1, 2)) / size).ravel().tolist() for ring in rings or ()]
        for rings, size in zip(table[attributes.OTHER_RINGS].to_pylist(), sizes, strict=True)
    ]
    return replace_column(table, attributes.OTHER_RINGS, pa.array(rows, attributes.OTHER_RINGS_TYPE))


def on_first_plane(contours: Contours, image: Image) -> Contours:
    """QuPath names no plane for an object on the first, so a whole file may be without one."""
    table = contours.attributes
    if "object_type" in table.column_names and not image.plain_stack:
        for axis in {"t", "z"}.difference(table.column_names):
            table = table.append_column(axis, from_numpy(np.zeros(len(table), np.int64)))
    return contours.with_attributes(table)


def in_focus(contours: Contours) -> Contours:
    """Outlines from a stack's projection lie in its sharpest slice."""
    table = contours.attributes
    if attributes.FOCUS_Z not in table.column_names or "z" in table.column_names:
        return contours
    return contours.with_attributes(table.append_column("z", table[attributes.FOCUS_Z]))


def has_stack_positions(contours: Contours) -> bool:
    """Whether every `z` is a bare position in a stack, which is taken for z until an image says otherwise."""
    table = contours.attributes
    names = set(table.column_names)
    if not {"z", attributes.STACK_POSITION} <= names or names & {"t", attributes.ROI_CHANNEL}:
        return False
    return bool(table["z"].null_count == table[attributes.STACK_POSITION].null_count < len(table))


def with_named_axis(contours: Contours, image: Image) -> Contours:
    """Rename `z` where the image shows that the positions count its time points or its channels."""
    if not has_stack_positions(contours):
        return contours
    table = contours.attributes
    n_times, n_slices, n_channels = image.data.shape[:3]
    if n_slices == 1 and n_times > 1:
        axis = "t"
    elif n_slices == 1 and n_channels > max(np.nanmax(numbers(table, "z")), 1) and not image.is_rgb:
        axis = attributes.ROI_CHANNEL
    else:
        return contours
    return contours.with_attributes(table.rename_columns({"z": axis}))
