"""An image file's pixels as a mask's values, for every command that takes masks."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.imaging.components import label_pieces
from invasion_core.imaging.mask_values import surrounds
from invasion_core.imaging.runs import BAND_PIXELS, Runs, check_run_count, encode, side_by_side, stack_bands
from invasion_core.imaging.tracing import as_runs
from invasion_core.io.images.model import Image, as_shown, check_size
from invasion_core.io.images.planes import Planes
from invasion_core.runtime.threads import thread_map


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


def mask_planes(data: NDArray[Any] | Planes) -> Iterator[NDArray[Any] | Runs]:
    """Each plane of (T, Z, C, Y, X) values in turn. A large one comes as runs, and is never held whole."""
    for t, z in np.ndindex(data.shape[:2]):
        if isinstance(data, Planes) and data.read_part and math.prod(data.shape[2:]) > 16 * BAND_PIXELS:
            yield from _runs_by_bands(data, partial(data.read_part, t, z))
        else:
            yield from data[t, z]


def _runs_by_bands(data: Planes, read: Callable[[slice, slice], NDArray[Any]]) -> list[Runs]:
    """Blocks of whole tiles are encoded while they are still in the processor's cache."""
    n_channels, height, width = data.shape[2:]
    tile_height, tile_width = data.tile
    down = max(BAND_PIXELS // (width * tile_height), 1) * tile_height
    across = max(BAND_PIXELS // (down * tile_width), 1) * tile_width
    check_size((n_channels * down, across))
    counts: list[int] = []

    def encode_band(top: int) -> list[Runs]:
        # A photograph would otherwise fill the memory before its last band.
        check_run_count(sum(counts))
        blocks = []
        for left in range(0, width, across):
            blocks.append([as_runs(plane) for plane in read(slice(top, top + down), slice(left, left + across))])
        channels = [side_by_side(channel) for channel in zip(*blocks, strict=True)]
        counts.append(max(len(runs.starts) for runs in channels))
        return channels

    bands = thread_map(encode_band, range(0, height, down))
    return [stack_bands(channel) for channel in zip(*bands, strict=True)]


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
