"""Reading images, whatever their format, and measuring them within outlines."""

from invasion_core.io.images.formats import read_image
from invasion_core.io.images.measuring import FRAME_COLUMNS, measure_image
from invasion_core.io.images.model import Image

__all__ = ["FRAME_COLUMNS", "Image", "measure_image", "read_image"]
