"""TIFF: ImageJ hyperstacks, OME and plain pages."""

import logging
import math
import struct
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, require
from invasion_core.io.images.model import Image, VoxelSize, check_size, name_channels, real_size

# Its complaints would reach the terminal beside our own message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_MIN_IS_WHITE, _RGB, _PALETTE, _YCBCR = 0, 2, 3, 6
_DESCRIPTION_AND_RESOLUTION = (270, 282, 283)
_TAG_UNITS = {2: 25_400.0, 3: 1e4, 4: 1e3, 5: 1.0}
_MICROMETRES = {
    **dict.fromkeys(["um", "\u03bcm", "\\u00b5m", "micron", "microns", "micrometer", "micrometre"], 1.0),
    **dict.fromkeys(["nm", "nanometer", "nanometre"], 1e-3),
    **dict.fromkeys(["mm", "millimeter", "millimetre"], 1e3),
    **dict.fromkeys(["cm", "centimeter", "centimetre"], 1e4),
    **dict.fromkeys(["m", "meter", "metre"], 1e6),
    **dict.fromkeys(["\u00e5", "\\u00c5", "angstrom"], 1e-4),
}


def read_tiff(path: Path) -> Image:
    with require("tifffile", "formats").TiffFile(path) as tiff:
        chosen = _main_series(tiff)
        series, page = chosen[0], chosen[0].keyframe
        axes, shape = series.axes, series.shape
        from_array = series.kind == "shaped"
        if from_array and axes.endswith("QYX") and shape[-1] <= 8 and min(shape[-3:-1]) > 16:
            # An array with its channels last, which tifffile stored as many narrow pages.
            axes = axes[:-3] + "YXC"
        if len(chosen) > 1:
            axes, shape = "Q" + axes, (len(chosen), *shape)
        check_size(shape, math.prod(length for axis, length in zip(axes, shape, strict=True) if axis not in "YXS"))
        if series.dtype.kind not in "buif":
            raise InputError(f"its pixels are of type {series.dtype}, not real numbers")
        arrays = [_decode(tiff, each) for each in chosen]
        data = _five_axes(np.stack(arrays) if len(chosen) > 1 else arrays[0], axes)
        if data.dtype == np.bool_:
            # tifffile marks every array of booleans MinIsWhite, without meaning that True is black.
            if page.photometric == _MIN_IS_WHITE and not from_array:
                data = ~data
            data = data * np.uint8(1 if page.photometric == _PALETTE else 255)

        # Unless told otherwise, tifffile stores any three or four planes or channels as RGB and alpha.
        mistaken = from_array and (axes.endswith("SYX") or (data.shape[2] == 4 and data.itemsize > 1))
        one_picture = data.shape[2] == page.samplesperpixel and not mistaken
        alpha = None
        if one_picture and tuple(page.extrasamples) in ((1,), (2,)):
            data, alpha = data[:, :, :-1], data[:, :, -1:]
        is_rgb = one_picture and page.photometric in (_RGB, _YCBCR) and data.shape[2] == 3

        bits = page.bitspersample
        if series.kind == "ome":
            names, voxel_size, stated_bits = _ome_metadata(tiff.ome_metadata, tiff.series.index(series))
            bits = stated_bits or bits
        elif tiff.is_imagej:
            names, voxel_size = _imagej_metadata(tiff.imagej_metadata or {}, page, data.shape[2])
        else:
            names, voxel_size = [], _tag_size(page)
        narrow = data.dtype.kind == "u" and isinstance(bits, int) and 1 < bits < 8 * data.itemsize
        channel_names = name_channels(data.shape[2], is_rgb, names)
        return Image(data, channel_names, voxel_size, "tiff", is_rgb, alpha, bits if narrow else None)


def _is_whole(tiff: Any) -> bool:
    """Whether the last page says so, and no tag that we need is lost. tifffile returns whatever it can reach."""
    if not len(tiff.pages):
        return False
    file, layout, first = tiff.filehandle, tiff.tiff, tiff.pages.first
    file.seek(first.offset)
    (n_tags,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    listed = np.frombuffer(file.read(n_tags * layout.tagsize), f"{layout.byteorder}u2")[:: layout.tagsize // 2]
    if any((listed == code).sum() > len(first.tags.getall(code, [])) for code in _DESCRIPTION_AND_RESOLUTION):
        return False
    file.seek(tiff.pages.next_page_offset)
    return bool(file.read(layout.offsetsize) == bytes(layout.offsetsize))


def _main_series(tiff: Any) -> list[Any]:
    """The full-size series, without thumbnails, slide labels and lower pyramid levels."""
    if not _is_whole(tiff):
        raise InputError("the TIFF file is cut short or damaged: pages or tags are missing")
    largest = max(tiff.series, key=lambda series: series.keyframe.imagewidth * series.keyframe.imagelength).keyframe
    chosen = [
        series
        for series in tiff.series
        if series.keyframe is largest
        or not (
            series.keyframe.is_reduced
            or series.name.lower() in ("thumbnail", "label", "macro", "overview")
            or 2 * series.keyframe.imagewidth <= largest.imagewidth + 1
        )
    ]
    if len(chosen) > 1 and (chosen[0].kind == "ome" or len({(each.shape, each.dtype) for each in chosen}) > 1):
        raise InputError(f"the file holds {len(chosen):,} separate images. Save each in a file of its own")
    return chosen


def _decode(tiff: Any, series: Any) -> NDArray[Any]:
    # tifffile fills missing planes with zeros, or returns the planes that it found.
    promised = (tiff.imagej_metadata or {}).get("images", 0) if tiff.is_imagej and series.kind != "ome" else 0
    if promised * series.keyframe.size > series.size * len(tiff.series) or (
        series.kind == "ome" and any(page is None for page in series)
    ):
        raise InputError("some of its planes are missing: it is cut short, or belongs with files that are not there")
    return np.asarray(series.asarray(maxworkers=1)).reshape(series.shape)


def _five_axes(data: NDArray[Any], axes: str) -> NDArray[Any]:
    """Unnamed axes become Z, then T, then C, from the innermost outwards."""
    used = [index for index, axis in enumerate(axes) if data.shape[index] > 1 or axis in "YX"]
    kept, data = [axes[index] for index in used], data.reshape([data.shape[index] for index in used])
    unnamed = [index for index, axis in enumerate(kept) if axis not in "TZCSYX"]
    free = [axis for axis in "ZTC" if axis not in kept]
    if len(unnamed) > len(free) or "X" not in kept or "Y" not in kept:
        raise InputError(f"its axes, {axes}, do not fit time, depth, channel, y and x")
    for index, axis in zip(unnamed, sorted(free[: len(unnamed)], key="TZC".index), strict=True):
        kept[index] = axis
    lengths = dict(zip(kept, data.shape, strict=True))
    t, z, channels, samples, y, x = (lengths.get(axis, 1) for axis in "TZCSYX")
    data = data.transpose([kept.index(axis) for axis in "TZCSYX" if axis in kept])
    return data.reshape(t, z, channels * samples, y, x)


def _stated_size(value: Any, unit: Any) -> float | None:
    try:
        return real_size(float(value) * _MICROMETRES[str(unit).strip().casefold()], stated=True)
    except (KeyError, TypeError, ValueError):
        return None


def _units_per_pixel(page: Any) -> list[float]:
    tags = [page.tags.valueof(name, (0, 1)) for name in ("XResolution", "YResolution")]
    return [tag[1] / tag[0] if isinstance(tag, tuple) and tag[0] else math.nan for tag in tags]


def _tag_size(page: Any) -> VoxelSize:
    unit = _TAG_UNITS.get(page.resolutionunit, math.nan)
    x, y = (real_size(size * unit, stated=False) for size in _units_per_pixel(page))
    return x, y, None


def _imagej_metadata(metadata: dict[str, Any], page: Any, n_channels: int) -> tuple[list[Any], VoxelSize]:
    labels = metadata.get("Labels")
    # There is a label per plane. They name channels only if they repeat in step with them.
    names = labels[:n_channels] if isinstance(labels, list) and len(set(labels)) == n_channels > 1 else []
    unit = metadata.get("unit")
    if unit in (None, "inch"):
        return names, _tag_size(page)
    width, height = _units_per_pixel(page)
    # ImageJ saves a spacing of 1 and one that was never set alike, so neither counts as stated.
    depth = metadata.get("spacing")
    return names, (
        _stated_size(width, unit),
        _stated_size(height, metadata.get("yunit", unit)),
        _stated_size(depth, metadata.get("zunit", unit)),
    )


def _ome_metadata(xml: str, index: int) -> tuple[list[Any], VoxelSize, int | None]:
    pixels = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[index]
    x, y, z = (
        _stated_size(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "XYZ"
    )
    bits = pixels.get("SignificantBits", "")
    names = [channel.get("Name") for channel in pixels.findall("{*}Channel")]
    return names, (x, y, z), int(bits) if bits.isdecimal() else None
