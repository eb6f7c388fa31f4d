"""Attribute columns through which readers tell later steps what a source knew about its outlines.

Being ordinary columns, they survive `take`, concatenation and a round trip through contour Parquet.
Each may be absent, or null in some rows.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

PIXEL_TRACE = "pixel_trace"
"""bool: traced from pixels, however few its vertices. Consumed by scoring."""

OTHER_RINGS, OTHER_RINGS_TYPE = "other_rings", pa.list_(pa.list_(pa.float64()))
"""The object's holes and other parts, each as x0, y0, x1, y1, ... With the outline, they bound the object by
the even-odd rule. Used for intensity, and left out of scores."""

PIXEL_WIDTH, PIXEL_HEIGHT, UNIT = "calibration_x", "calibration_y", "unit"
"""The length of a coordinate unit in `unit`, from the file. Scoring applies it unless given a pixel size."""

MICROMETRES = ("um", "\u00b5m", "\u03bcm", "micron", "microns")
"""Their spellings in the column `unit`. Readers write the first. Letter case counts, since `uM` is a dose's unit."""

FRACTIONS = "image_fractions"
"""bool: x and y are fractions of an image whose size is not known. Scoring then needs that as the pixel size."""

IMAGE_NAME = "image_name"
"""The file name of the image on which the outline was drawn."""

STACK_POSITION = "stack_position"
"""The plane in a stack, from 0, where the source does not say whether that runs through z, time or channels."""

FOCUS_Z = "focus_z"
"""For an outline from a stack's projection, the stack's sharpest slice, from 0. It is shown and measured there."""

ROI_CHANNEL = "roi_channel"
"""The channel on which an ROI was drawn, from 0. It is measured in every channel all the same."""

N_PARTS, N_HOLES = "n_parts", "n_holes"
NET_AREA, OTHER_AREA = "net_area", "other_area"
"""In squared coordinate units: the scored part less its holes, and all other parts less theirs. Scoring
scales both like `area`, where `n_parts` and `n_holes` show that they came from a reader."""


def names_micrometres(table: pa.Table) -> NDArray[np.bool_]:
    """The rows whose `unit` is micrometres, of a table that has this column."""
    return np.array([unit in MICROMETRES for unit in table[UNIT].to_pylist()], np.bool_)
