"""Reading images, whatever their format, and measuring them within outlines."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError, InvasionError, blaming, require
from invasion_core.io.images.model import Image, name_channels
from invasion_core.io.images.pictures import JPEG_SIGNATURE, PNG_SIGNATURE, read_jpeg, read_png
from invasion_core.io.images.tiff import read_tiff
from invasion_core.io.suffixes import IMAGE_SUFFIXES
from invasion_core.values.arrays import from_numpy
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted

__all__ = ["FRAME_COLUMNS", "IMAGE_SUFFIXES", "Image", "measure_image", "read_image"]

FRAME_COLUMNS = ("image_width", "image_height")
"""The size of the mask that an outline came from, which an image must share to be measured with it."""

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_image(path: str | PathLike[str]) -> Image:
    """Read a TIFF, PNG or JPEG file, known by its content, on one thread. `data` has axes (T, Z, C, Y, X)."""
    require("imagecodecs", "formats")
    with blaming(path):
        try:
            return _read(Path(path))
        except InvasionError:
            raise
        except MemoryError as error:
            raise InputError("the image does not fit in memory") from error
        except Exception as error:
            # Decoders raise errors of every type on damaged files.
            cause = getattr(error, "strerror", None) or f"the image is damaged or of an unsupported kind ({error})"
            raise InputError(cause) from error


def _read(path: Path) -> Image:
    with path.open("rb") as file:
        start = file.read(len(PNG_SIGNATURE))
    if start.startswith(_TIFF_SIGNATURES):
        return read_tiff(path)
    if start == PNG_SIGNATURE:
        return read_png(path)
    if start.startswith(JPEG_SIGNATURE):
        return read_jpeg(path)
    raise InputError("not a TIFF, PNG or JPEG image" if start else "the file is empty")


def measure_image(
    contours: Contours,
    path: str | PathLike[str],
    *,
    rim_width: float | None = None,
    saturation: float | None = None,
    threads: int | None = None,
) -> pa.Table:
    """`imaging.intensity` of an image file, with each row in the plane that its `t` and `z` name, counted from 0."""
    # Here, so that reading an image does not load Numba.
    from invasion_core.imaging import intensity
    from invasion_core.tables.groups import members

    image = _as_shown(read_image(path))
    if saturation is None and image.significant_bits and image.data.max() < 2**image.significant_bits:
        saturation = 2**image.significant_bits - 1
    with blaming(path):
        _check_frame(contours.attributes, image)
        planes = _planes(contours, *image.data.shape[:2])
        used, codes = np.unique(planes if len(planes) else [0], return_inverse=True)
        groups = members(codes, len(used))
        tables = [
            intensity(
                contours.take(rows) if len(groups) > 1 else contours,
                image.data[divmod(plane, image.data.shape[1])],
                channel_names=image.channel_names,
                rim_width=rim_width,
                saturation=saturation,
                threads=threads,
            )
            for plane, rows in zip(used, groups, strict=True)
        ]
    if len(groups) == 1:
        return tables[0]
    return pa.concat_tables(tables).take(from_numpy(np.argsort(np.concatenate(groups))))


def _as_shown(image: Image) -> Image:
    """Replace palette indices with their greys or colours."""
    if image.palette is None:
        return image
    is_rgb = bool((image.palette != image.palette[:, :1]).any())
    colours = image.palette.T if is_rgb else image.palette.T[:1]
    data = colours[:, image.data[0, 0, 0]][np.newaxis, np.newaxis]
    return replace(image, data=data, channel_names=name_channels(data.shape[2], is_rgb), is_rgb=is_rgb, palette=None)


def _check_frame(table: pa.Table, image: Image) -> None:
    if set(FRAME_COLUMNS) <= set(table.column_names):
        height, width = image.data.shape[3:]
        widths, heights = (numbers(table, name) for name in FRAME_COLUMNS)
        differs = abs(widths - width) + abs(heights - height) > 0
        if differs.any():
            row = differs.argmax()
            raise InputError(
                f"the image is {width} x {height} pixels, but the mask was {widths[row]:.0f} x {heights[row]:.0f}"
            )


def _planes(contours: Contours, n_times: int, n_slices: int) -> NDArray[np.int64]:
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
