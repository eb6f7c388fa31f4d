"""The ROIs that ImageJ keeps inside the TIFF on which they were drawn."""

import numpy as np

from invasion_core import status
from invasion_core.errors import InputError, blaming
from invasion_core.io.images import Image
from invasion_core.io.images.model import decoding
from invasion_core.io.outlines.imagej import read_roi
from invasion_core.io.outlines.records import Record
from invasion_core.layouts import attributes

MOST_OVERLAY_ROIS = 1_000_000

# ImageJ's names for the pieces of a scale bar and of a calibration bar.
_LEGENDS = ("|SB|", "|CB|")


def read_overlay(image: Image) -> list[Record] | None:
    """The overlay, or None if it has no areas or the pixels are a two-valued mask, which is then what counts."""
    if len(image.rois) > MOST_OVERLAY_ROIS:
        raise InputError(f"its overlay has {len(image.rois):,} ROIs, past the limit of {MOST_OVERLAY_ROIS:,}")
    records = []
    for number, data in enumerate(image.rois, 1):
        with blaming(f"ROI {number:,} of its overlay"):
            records += [each for each in read_roi(data, str(number)) if each.properties["name"] not in _LEGENDS]
    if not any(record.fault == status.OK for record in records):
        return None
    with decoding():
        pixels = np.asarray(image.data)
    low, high = pixels.min(), pixels.max()
    if low != high and all(((plane == low) | (plane == high)).all() for times in pixels for plane in times):
        return None
    width, height, _ = image.voxel_size
    if width and height:
        for record in records:
            record.properties.update({attributes.PIXEL_WIDTH: width, attributes.PIXEL_HEIGHT: height})
            record.properties[attributes.UNIT] = "um"
    return records
