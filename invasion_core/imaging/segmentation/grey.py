"""From an array of any usual shape to the grey stack that is segmented."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core.imaging.projection import checked_stack


def grey_stack(image: ArrayLike) -> NDArray[Any]:
    """(Z, Y, X), from that or (Y, X), with or without a last axis of RGB or RGBA. `project` makes one plane of it."""
    pixels = np.asarray(image)
    if pixels.ndim > 2 and pixels.shape[-1] in (1, 3, 4) and pixels.dtype.kind in "buif":
        mean = pixels[..., :3].mean(axis=-1, dtype=np.float32)
        # Whole numbers stay whole, since the threshold allows for their rounding.
        pixels = mean if pixels.dtype.kind == "f" else np.rint(mean).astype(np.int64)
    return checked_stack(pixels, "the image")
