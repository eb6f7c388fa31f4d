"""Measuring an image file within outlines."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError
from invasion_core.io.images.formats import open_image
from invasion_core.io.images.model import Image, as_shown, pages_as_channels
from invasion_core.io.images.ome_zarr import field_of_rows
from invasion_core.io.images.placing import in_focus, in_pixels, on_first_plane, with_named_axis
from invasion_core.values.arrays import from_numpy
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted

FRAME_COLUMNS = ("image_width", "image_height")
"""The size of the mask that an outline came from, which an image must share to be measured with it."""

_MOST_PAGES_AS_CHANNELS = 100


def measure_image(
    contours: Contours,
    path: str | PathLike[str],
    *,
    rim_width: float | None = None,
    saturation: float | None = None,
    threads: int | None = None,
) -> pa.Table:
    """`imaging.intensity` of an image file, with each row in the plane that its `t` and `z` name, counted from 0.

    In an OME-Zarr plate, each row is measured in the image of its `well` and `field`. Rows whose `unit` is `um`
    and that carry no calibration of their own are converted by the image's.
    """
    tables, groups = [], []
    for place, rows in field_of_rows(Path(path), contours.attributes, len(contours)).items():
        part = contours if len(rows) == len(contours) else contours.take(rows)
        with open_image(place) as image:
            part = with_named_axis(in_pixels(part, image), image)
            part = on_first_plane(in_focus(part), image)
            for in_plane, table in _measure_planes(part, image, rim_width, saturation, threads):
                groups.append(rows[in_plane])
                tables.append(table)
    if len(tables) == 1:
        return tables[0]
    return pa.concat_tables(tables, promote_options="default").take(from_numpy(np.argsort(np.concatenate(groups))))


def _measure_planes(
    contours: Contours, image: Image, rim_width: float | None, saturation: float | None, threads: int | None
) -> Iterator[tuple[NDArray[np.int64], pa.Table]]:
    """The rows of each plane, and their intensities."""
    # Here, so that reading an image does not load Numba.
    from invasion_core.imaging import intensity
    from invasion_core.tables.groups import members

    image = _pages_as_channels(as_shown(image), contours.attributes)
    check_frame(contours.attributes, image)
    planes = planes_of_rows(contours, *image.data.shape[:2])
    used, codes = np.unique(planes if len(planes) else [0], return_inverse=True)
    for plane, rows in zip(used, members(codes, len(used)), strict=True):
        pixels, ceiling = image.data[divmod(plane, image.data.shape[1])], saturation
        if ceiling is None and image.significant_bits and pixels.max() < 2**image.significant_bits:
            ceiling = 2**image.significant_bits - 1
        part = contours.take(rows) if len(used) > 1 else contours
        names = image.channel_names
        table = intensity(part, pixels, channel_names=names, rim_width=rim_width, saturation=ceiling, threads=threads)
        yield rows[: len(part)], table


def _pages_as_channels(image: Image, table: pa.Table) -> Image:
    """Outlines that name no plane lie in all pages of a plain stack, so the pages are its channels."""
    placed = any(not np.isnan(numbers(table, name)).all() for name in "tz" if name in table.column_names)
    if placed or not image.plain_stack or image.data.shape[1] > _MOST_PAGES_AS_CHANNELS:
        return image
    return pages_as_channels(image)


def check_frame(table: pa.Table, image: Image) -> None:
    if set(FRAME_COLUMNS) <= set(table.column_names):
        height, width = image.data.shape[3:]
        widths, heights = (numbers(table, name) for name in FRAME_COLUMNS)
        differs = abs(widths - width) + abs(heights - height) > 0
        if differs.any():
            row = differs.argmax()
            raise InputError(
                f"the image is {width} x {height} pixels, but the mask was {widths[row]:.0f} x {heights[row]:.0f}"
            )


def planes_of_rows(contours: Contours, n_times: int, n_slices: int) -> NDArray[np.int64]:
    """Each row's t * n_slices + z."""
    table, faulty = contours.attributes, contours.known_faults() != 0
    given = {name: numbers(table, name) for name in "tz" if name in table.column_names}
    given = {name: values for name, values in given.items() if not np.isnan(values).all()}
    axes = {"t": (n_times, "time point"), "z": (n_slices, "slice")}
    # A plain stack does not say whether it runs through time or depth.
    if (list(given), n_times > 1, n_slices > 1) in ((["z"], True, False), (["t"], False, True)):
        axes = {"z": axes["t"], "t": axes["z"]}
    planes = np.zeros(len(contours), np.int64)
    for name, (length, noun) in axes.items():
        places = np.where(faulty, 0, given.get(name, np.nan))
        if length > 1 and np.isnan(places).any():
            raise InputError(
                f"the image has {counted(length, noun)}, but outline {np.isnan(places).argmax() + 1:,} has no {name!r} "
                "to say which is its own. Give one plane or a projection instead"
            )
        if length == 1 and len(np.unique(places[~faulty & ~np.isnan(places)])) == 1:
            # Outlines drawn on one plane of a stack, and that plane or a projection saved by itself.
            places[:] = 0
        places[np.isnan(places)] = 0
        outside = (places < 0) | (places >= length) | (places != np.floor(places))
        if outside.any():
            row = outside.argmax()
            raise InputError(
                f"outline {row + 1:,} has {name} = {places[row]:g}, but the image has {counted(length, noun)}, "
                "counted from 0"
            )
        planes = planes * length + places.astype(np.int64)
    return planes
