"""TIFF: ImageJ hyperstacks, OME and plain pages."""

import logging
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, require
from invasion_core.io.images.model import Contents, Image, check_one_image, name_channels, narrow_bits
from invasion_core.io.images.planes import check_array, five_axes, is_plain_stack, planes_of, with_channels_last
from invasion_core.io.images.tiff_metadata import describe
from invasion_core.io.images.tiff_rows import TiffRows
from invasion_core.io.images.tiff_sets import own_planes, read_planes

# Its complaints would reach the terminal beside our own message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_MIN_IS_WHITE, _RGB, _PALETTE, _YCBCR = 0, 2, 3, 6
_MOST_PIXELS_AT_ONCE = 2**24
_JPEG = (6, 7, 33007, 34892)
_DESCRIPTION_AND_RESOLUTION = (270, 282, 283)
_SIGNED_16_BITS = {"cf": 0, "c0": -32768, "c1": 1}


@contextmanager
def open_tiff(path: Path) -> Iterator[Contents]:
    with require("tifffile", "formats").TiffFile(path) as tiff:
        yield [("", partial(_image, tiff))]


def _image(tiff: Any) -> Image:
    if not _is_whole(tiff):
        raise InputError("the TIFF file is cut short or damaged: pages or tags are missing")
    data: Any
    if planes := own_planes(tiff):
        _check_segments(plane.page for plane in planes)
        data, axes = read_planes(planes)
        page, from_array, index = planes[0].page, False, planes[0].image
    else:
        chosen = _main_series(tiff)
        data, axes = _read_series(tiff, chosen)
        page, from_array, index = chosen[0].keyframe, chosen[0].kind == "shaped", tiff.series.index(chosen[0])
    plain = is_plain_stack(data.shape, axes)
    signed = _SIGNED_16_BITS.items() <= (tiff.imagej_metadata or {}).items()
    as_meant = partial(_as_meant, signed=signed, photometric=page.photometric, from_array=from_array)
    data = planes_of(data, axes, as_meant) if isinstance(data, TiffRows) else as_meant(five_axes(data, axes))

    # Unless told otherwise, tifffile stores any three or four planes or channels as RGB and alpha.
    mistaken = from_array and (axes.endswith("SYX") or (data.shape[2] == 4 and data.itemsize > 1))
    one_picture = data.shape[2] == page.samplesperpixel and not mistaken
    alpha = None
    if one_picture and tuple(page.extrasamples) in ((1,), (2,)):
        data, alpha = data[:, :, :-1], data[:, :, -1:]
    is_rgb = one_picture and page.photometric in (_RGB, _YCBCR) and data.shape[2] == 3
    # The JPEG decoder has converted its own.
    if is_rgb and page.photometric == _YCBCR and page.compression not in _JPEG:
        data = _from_ycbcr(data)

    names, voxel_size, bits = describe(tiff, page, index, data.shape[2], sorted({plane.c for plane in planes}))
    channel_names = name_channels(data.shape[2], is_rgb, names)
    bits = narrow_bits(bits or page.bitspersample, data.dtype)
    return Image(
        data, channel_names, voxel_size, "tiff", is_rgb, alpha, bits, plain_stack=plain, rois=_stored_rois(tiff)
    )


def _stored_rois(tiff: Any) -> list[bytes]:
    rois: list[bytes] | bytes = []
    # Most files have no such tag, and a damaged one does not spoil the pixels.
    with suppress(Exception):
        rois = tiff.pages.first.tags["IJMetadata"].value["Overlays"]
    return [rois] if isinstance(rois, bytes) else rois


def _as_meant(data: NDArray[Any], *, signed: bool, photometric: int, from_array: bool) -> NDArray[Any]:
    if data.dtype == np.uint16 and signed:
        # ImageJ stores signed values with 32,768 added.
        return (data ^ np.uint16(2**15)).view(np.int16)
    if data.dtype != np.bool_:
        return data
    # tifffile marks every array of booleans MinIsWhite, without meaning that True is black.
    if photometric == _MIN_IS_WHITE and not from_array:
        data = ~data
    return data * np.uint8(1 if photometric == _PALETTE else 255)


def _from_ycbcr(data: NDArray[Any]) -> NDArray[np.uint8]:
    if data.dtype != np.uint8:
        raise InputError("its colours are YCbCr of more than 8 bits. Save it as RGB")
    pillow = require("PIL.Image", "formats")
    colours = np.empty_like(data)
    for index in np.ndindex(data.shape[:2]):
        picture = pillow.merge("YCbCr", [pillow.fromarray(plane) for plane in data[index]])
        colours[index] = np.array(picture.convert("RGB")).transpose(2, 0, 1)
    return colours


def _read_series(tiff: Any, chosen: list[Any]) -> tuple[NDArray[Any] | TiffRows, str]:
    axes, shape = chosen[0].axes, chosen[0].shape
    if chosen[0].kind == "shaped":
        # tifffile stores such an array as many narrow pages.
        axes = with_channels_last(shape, axes)
    if len(chosen) == 1 and chosen[0].size > _MOST_PIXELS_AT_ONCE and TiffRows.suits(chosen[0], axes):
        _check_planes(tiff, chosen[0])
        return TiffRows(tiff, chosen[0]), axes
    if len(chosen) > 1:
        axes, shape = "Q" + axes, (len(chosen), *shape)
    check_array(shape, axes, chosen[0].dtype)
    arrays = [_decode(tiff, each) for each in chosen]
    return np.stack(arrays) if len(chosen) > 1 else arrays[0], axes


def _is_whole(tiff: Any) -> bool:
    """Whether the last page says so, and no tag that we need is lost. tifffile returns whatever it can reach."""
    if not len(tiff.pages):
        return False
    first = tiff.pages.first
    listed = _tag_codes(tiff, first.offset)
    if any((listed == code).sum() > len(first.tags.getall(code, [])) for code in _DESCRIPTION_AND_RESOLUTION):
        return False
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    return tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize) and not _ends_in_zeros(tiff)


def _ends_in_zeros(tiff: Any) -> bool:
    """Where a copy stopped, its zeros read as a last page with empty tags, or as one with room for more behind it."""
    last, file, end = tiff.pages[-1], tiff.filehandle, tiff.pages.next_page_offset
    codes = _tag_codes(tiff, last.offset)
    if not (len(codes) and codes[-1]):
        return True
    used = max(end, *(start + size for start, size in zip(last.dataoffsets, last.databytecounts, strict=True)))
    page_size = end - last.offset + sum(last.databytecounts)
    if file.size - used < page_size:
        return False
    file.seek(end)
    return not file.read(used - end + page_size).strip(b"\0")


def _tag_codes(tiff: Any, offset: int) -> NDArray[np.uint16]:
    file, layout = tiff.filehandle, tiff.tiff
    file.seek(offset)
    (n_tags,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    return np.frombuffer(file.read(n_tags * layout.tagsize), f"{layout.byteorder}u2")[:: layout.tagsize // 2]


def _main_series(tiff: Any) -> list[Any]:
    """The full-size series, without thumbnails, slide labels and lower pyramid levels."""
    largest = max(tiff.series, key=lambda series: series.keyframe.imagewidth * series.keyframe.imagelength).keyframe
    chosen = [series for series in tiff.series if series.keyframe is largest or not _is_preview(series, largest)]
    if chosen[0].kind == "ome" or len({(each.shape, each.dtype) for each in chosen}) > 1:
        check_one_image(len(chosen))
    return chosen


def _is_preview(series: Any, main: Any) -> bool:
    page = series.keyframe
    if page.is_reduced or re.fullmatch(r"(thumbnail|label|macro|overview)( image)?", series.name.lower()):
        return True
    if series.kind in ("ome", "shaped"):
        # Their writers list an image only if they mean it.
        return False
    scale = page.imagewidth / main.imagewidth
    small = 2 * page.imagewidth <= main.imagewidth + 1 and 2 * page.imagelength <= main.imagelength + 1
    same_shape = abs(page.imagelength - scale * main.imagelength) <= 2
    other_type = (page.dtype, page.samplesperpixel) != (main.dtype, main.samplesperpixel)
    return bool(small and (same_shape or other_type))


def _decode(tiff: Any, series: Any) -> NDArray[Any]:
    _check_planes(tiff, series)
    return np.asarray(series.asarray(maxworkers=1)).reshape(series.shape)


def _check_planes(tiff: Any, series: Any) -> None:
    # tifffile fills missing planes with zeros, or returns the planes that it found.
    promised = (tiff.imagej_metadata or {}).get("images", 0) if tiff.is_imagej and series.kind != "ome" else 0
    if promised * series.keyframe.size > series.size * len(tiff.series) or (
        series.kind == "ome" and any(page is None for page in series)
    ):
        raise InputError("some of its planes are missing: it is cut short, or belongs with files that are not there")
    # A series that is stored in one piece has no use for its pages' lists.
    if series.dataoffset is None:
        _check_segments(page for page in series if page is not None)


def _check_segments(pages: Iterable[Any]) -> None:
    """A strip or tile with no place or no size is read as background. One that is meant to be empty takes no room."""
    for page in pages:
        segments = list(zip(page.dataoffsets, page.databytecounts, strict=False))
        edges = {0, *(edge for start, size in segments if size for edge in (start, start + size))}
        is_lost = any(not start if size else start not in edges for start, size in segments)
        if is_lost or len(page.dataoffsets) != len(page.databytecounts):
            raise InputError("the TIFF file is damaged: some of its strips or tiles cannot be found")
