"""An image file's pixels as a mask's values, for every command that takes masks."""

import math
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.imaging.components import label_pieces
from invasion_core.imaging.mask_values import corner_values, surrounds
from invasion_core.imaging.runs import BAND_PIXELS, Runs, check_run_count, encode, side_by_side, stack_bands
from invasion_core.imaging.tracing import Traced, as_runs, trace_planes, trace_slide
from invasion_core.io.images.model import Image, as_shown, check_size
from invasion_core.io.images.planes import Planes
from invasion_core.runtime.threads import ordered_chain, thread_count

# Up to here, a plane's runs and what is made of them take about 200 MB.
_MOST_RUNS_AT_ONCE = 2**22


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
    for corner in np.unique(corner_values(planes[0])):
        if corner and surrounds(planes, corner):
            # Black is then an object's colour like any other.
            return colours ^ corner, True
    return colours, True


def mask_planes(data: NDArray[Any] | Planes) -> Iterator[NDArray[Any] | Runs]:
    """Each plane of (T, Z, C, Y, X) values in turn. A large one comes as runs, and is never held whole."""
    for t, z in np.ndindex(data.shape[:2]):
        if isinstance(data, Planes) and _is_read_in_bands(data):
            yield from [stack_bands(channel) for channel in zip(*_bands(data, t, z), strict=True)]
        else:
            yield from data[t, z]


def is_slide(data: NDArray[Any] | Planes) -> TypeGuard[Planes]:
    return isinstance(data, Planes) and data.shape[:3] == (1, 1, 1) and _is_read_in_bands(data)


def slide_objects(data: Planes, kind: str, batch_rings: int | None) -> Traced:
    """Trace one large plane. The runs of a dense one are not all held, unless its values take a second look."""
    with closing(_bands(data, 0, 0)) as bands:
        held, n_runs = deque[Runs](), 0
        for (band,) in bands:
            held.append(band)
            n_runs += len(band.starts)
            if n_runs > _MOST_RUNS_AT_ONCE:
                break
        else:
            return trace_planes([stack_bands(held)], kind=kind)
        again = chain((held.popleft() for _ in range(len(held))), (band for (band,) in bands))
        traced = trace_slide(again, data.shape[3], kind, batch_rings)
    return traced or trace_planes(mask_planes(data), kind=kind)


def _is_read_in_bands(data: Planes) -> bool:
    return data.read_part is not None and math.prod(data.shape[2:]) > 16 * BAND_PIXELS


def _bands(data: Planes, t: int, z: int) -> Generator[list[Runs], None, None]:
    """The runs of each channel in each band. Blocks of tiles are encoded while they are in the processor's cache."""
    assert data.read_part
    read = partial(data.read_part, t, z)
    n_channels, height, width = data.shape[2:]
    tile_height, tile_width = data.tile
    down = max(BAND_PIXELS // (width * tile_height), 1) * tile_height
    across = max(BAND_PIXELS // (down * tile_width), 1) * tile_width
    check_size((n_channels * down, across))

    def encode_band(top: int) -> Iterator[list[Runs]]:
        blocks = []
        for left in range(0, width, across):
            blocks.append([as_runs(plane) for plane in read(slice(top, top + down), slice(left, left + across))])
        yield [side_by_side(channel) for channel in zip(*blocks, strict=True)]

    n_runs, streams = 0, [partial(encode_band, top) for top in range(0, height, down)]
    with closing(ordered_chain(streams, thread_count(), _count_runs, BAND_PIXELS)) as bands:
        for band in bands:
            # A photograph would otherwise fill the memory before its last band.
            n_runs += _count_runs(band)
            check_run_count(n_runs)
            yield band


def _count_runs(channels: list[Runs]) -> int:
    return max(len(runs.starts) for runs in channels)


def _is_indexed_from_background(image: Image) -> bool:
    """Whether a palette's first entry is the background, so that the indices are labels."""
    assert image.palette is not None
    if image.alpha is not None and not image.alpha.all():
        return not image.alpha[image.data == 0].any()
    runs = encode(image.data[0, 0, 0])
    for corner in np.unique(corner_values(runs)):
        if surrounds([runs], corner):
            return bool(corner == 0)
    used = np.unique(runs.values)
    black = used[~image.palette[used].any(axis=1)]
    return 0 in black or not len(black)
