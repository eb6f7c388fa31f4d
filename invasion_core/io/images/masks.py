"""An image file's pixels as a mask's values, for every command that takes masks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.imaging.components import label_pieces
from invasion_core.imaging.mask_values import surrounds
from invasion_core.imaging.runs import encode
from invasion_core.io.images.model import Image, as_shown


def mask_labels(image: Image) -> NDArray[Any]:
    """The (T, Z, C, Y, X) values of a mask, in which each connected piece of a colour has a number of its own."""
    values, coloured = mask_values(image)
    if not coloured:
        return values
    return np.stack([label_pieces(frame[:, 0]) for frame in values])[:, :, np.newaxis]


def mask_values(image: Image) -> tuple[NDArray[Any], bool]:
    """The (T, Z, C, Y, X) values of a mask, and whether they stand for colours. Colours get reused, so are not ids."""
    if image.format == "jpeg":
        raise InputError("JPEG compression changes pixel values, so it cannot hold a mask. Use PNG or TIFF")
    if image.palette is not None and not _is_indexed_from_background(image):
        image = as_shown(image)
    data, visible = image.data, None
    if image.alpha is not None and not image.alpha.all():
        visible = image.alpha != 0
        data = data * visible
        if not data.any():
            return image.alpha if image.alpha.max() == 255 else visible, False
    if not image.is_rgb:
        return data, False
    data = np.asarray(data)
    red, green, blue = np.split(data, 3, axis=2)
    # Greys, or shades of one pure colour.
    first, *others = [channel for channel in (red, green, blue) if channel.any()] or [red]
    if all(np.array_equal(first, other) for other in others) and (visible is None or len(others) == 2):
        return first, False
    if data.dtype not in (np.uint8, np.uint16):
        return data, False
    bits = 8 * data.itemsize
    colours = (red.astype(f"u{4 * data.itemsize}") << bits | green) << bits | blue
    if visible is not None:
        return colours + visible, True
    planes = [encode(colours[index]) for index in np.ndindex(colours.shape[:3])]
    for corner in np.unique(colours[0, 0, 0][[0, 0, -1, -1], [0, -1, 0, -1]]):
        if corner and surrounds(planes, corner):
            # Black is then an object's colour like any other.
            return colours ^ corner, True
    return colours, True


def _is_indexed_from_background(image: Image) -> bool:
    """Whether a palette's first entry is the background, so that the indices are labels."""
    assert image.palette is not None
    if image.alpha is not None and not image.alpha.all():
        return not image.alpha[image.data == 0].any()
    runs = encode(image.data[0, 0, 0])
    for corner in np.unique(image.data[0, 0, 0][[0, 0, -1, -1], [0, -1, 0, -1]]):
        if surrounds([runs], corner):
            return bool(corner == 0)
    used = np.unique(runs.values)
    black = used[~image.palette[used].any(axis=1)]
    return 0 in black or not len(black)
