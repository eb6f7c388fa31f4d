"""The ROIs that ImageJ keeps inside the TIFF on which they were drawn."""

from contextlib import suppress
from pathlib import Path

from invasion_core import status
from invasion_core.errors import InputError, blaming, require
from invasion_core.io.images import read_image
from invasion_core.io.outlines.imagej import read_roi
from invasion_core.io.outlines.records import Record
from invasion_core.layouts import attributes

MOST_OVERLAY_ROIS = 1_000_000

# ImageJ's names for the pieces of a scale bar and of a calibration bar.
_LEGENDS = ("|SB|", "|CB|")


def read_overlay(path: Path) -> list[Record] | None:
    """The overlay, or None if it has no areas or the pixels are a two-valued mask, which is then what counts."""
    records = []
    for number, data in enumerate(_stored_rois(path), 1):
        with blaming(f"ROI {number:,} of its overlay"):
            records += [each for each in read_roi(data, str(number)) if each.properties["name"] not in _LEGENDS]
    if not any(record.fault == status.OK for record in records):
        return None
    image = read_image(path)
    low, high = image.data.min(), image.data.max()
    if low != high and all(((plane == low) | (plane == high)).all() for times in image.data for plane in times):
        return None
    width, height, _ = image.voxel_size
    if width and height:
        for record in records:
            record.properties.update({attributes.PIXEL_WIDTH: width, attributes.PIXEL_HEIGHT: height})
            record.properties[attributes.UNIT] = "um"
    return records


def _stored_rois(path: Path) -> list[bytes]:
    tifffile = require("tifffile", "formats")
    rois: list[bytes] | bytes = []
    # Of a damaged file, the reader of masks gives the better account.
    with suppress(Exception), tifffile.TiffFile(path) as tiff:
        rois = tiff.pages.first.tags["IJMetadata"].value["Overlays"]
    rois = [rois] if isinstance(rois, bytes) else rois
    if len(rois) > MOST_OVERLAY_ROIS:
        raise InputError(f"its overlay has {len(rois):,} ROIs, past the limit of {MOST_OVERLAY_ROIS:,}")
    return rois
