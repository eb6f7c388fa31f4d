"""Channel names, calibration and bit depth, as each writer of TIFF files states them."""

import math
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

from invasion_core.io.images.model import VoxelSize, real_size, stated_size
from invasion_core.io.images.tiff_sets import is_micro_manager

Description = tuple[list[Any], VoxelSize, int | None]

_TAG_UNITS = {2: 25_400.0, 3: 1e4, 4: 1e3, 5: 1.0}


def describe(tiff: Any, page: Any, index: int, n_channels: int, own_channels: Sequence[int]) -> Description:
    """`index` is the image's place in OME metadata. `own_channels` are those of a set that this file holds."""
    if is_micro_manager(tiff):
        names, size, bits = _micro_manager(tiff, page)
    elif tiff.is_ome and (own_channels or tiff.series[index].kind == "ome"):
        names, size, bits = _ome(tiff.ome_metadata, index)
    elif tiff.is_imagej:
        return *_imagej(tiff.imagej_metadata or {}, page, n_channels), None
    else:
        return [], _metamorph_size(tiff) or _tag_size(page), None
    if own_channels and len(names) > own_channels[-1]:
        names = [names[channel] for channel in own_channels]
    return names, size, bits


def _units_per_pixel(page: Any) -> list[float]:
    tags = [page.tags.valueof(name, (0, 1)) for name in ("XResolution", "YResolution")]
    return [tag[1] / tag[0] if isinstance(tag, tuple) and tag[0] else math.nan for tag in tags]


def _tag_size(page: Any) -> VoxelSize:
    unit = _TAG_UNITS.get(page.resolutionunit, math.nan)
    x, y = (real_size(size * unit, stated=False) for size in _units_per_pixel(page))
    return x, y, None


def _imagej(metadata: dict[str, Any], page: Any, n_channels: int) -> tuple[list[Any], VoxelSize]:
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
        stated_size(width, unit),
        stated_size(height, metadata.get("yunit", unit)),
        stated_size(depth, metadata.get("zunit", unit)),
    )


def _ome(xml: str, index: int) -> Description:
    pixels = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[index]
    x, y, z = (
        stated_size(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "XYZ"
    )
    bits = pixels.get("SignificantBits", "")
    names = [channel.get("Name") for channel in pixels.findall("{*}Channel")]
    return names, (x, y, z), int(bits) if bits.isdecimal() else None


def _micro_manager(tiff: Any, page: Any) -> Description:
    summary = tiff.micromanager_metadata.get("Summary") or {}
    stated = summary | (page.tags.valueof("MicroManagerMetadata") or {})
    size = stated_size(stated.get("PixelSizeUm", stated.get("PixelSize_um")), "um")
    x, y, _ = (size, size, None) if size else _imagej(tiff.imagej_metadata or {}, page, 0)[1]
    # The step is negative for a stack taken downwards.
    step = stated_size(str(summary.get("z-step_um")).lstrip("-"), "um")
    return summary.get("ChNames") or [], (x, y, step), stated.get("BitDepth")


def _metamorph_size(tiff: Any) -> VoxelSize | None:
    """ImageXpress and MetaMorph write MetaSeries XML or, in their older format, private tags."""
    if tiff.is_metaseries:
        stated = tiff.metaseries_metadata.get("PlaneInfo", {})
        on, unit, *sizes = (stated.get(f"spatial-calibration-{key}") for key in ("state", "units", "x", "y"))
    elif tiff.is_stk:
        keys = ("SpatialCalibration", "CalibrationUnits", "XCalibration", "YCalibration")
        on, unit, *sizes = map(tiff.stk_metadata.get, keys)
    else:
        return None
    x, y = (stated_size(size, unit) for size in sizes)
    return (x, y, None) if on and x and y else None
