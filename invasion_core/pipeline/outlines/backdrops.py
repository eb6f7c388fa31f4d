"""The pixels that lie behind an outline: its `image`, or else the mask that it was traced from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.io.location import local_copy, locate
from invasion_core.io.outlines.units import IMAGE, SOURCE
from invasion_core.io.suffixes import MASK_SUFFIXES
from invasion_core.layouts.attributes import FOCUS_Z


def backdrop_path(row: Mapping[str, Any]) -> str:
    """Empty if the outline has none."""
    source = str(row.get(SOURCE) or "")
    return str(row.get(IMAGE) or (source if source.lower().endswith(MASK_SUFFIXES) else ""))


def read_pixels(path: str) -> Any:
    from invasion_core.io.images import read_image

    with local_copy(locate(path)) as file:
        return read_image(file)


def shown_pixels(
    image: Any, row: Mapping[str, Any], window: tuple[slice, slice] = (slice(None), slice(None))
) -> NDArray[np.float64]:
    """The outline's plane within `window`, as grey or RGB from 0 to 1."""
    row = {"z": row.get(FOCUS_Z), **row}
    t, z, channel = (row[name] if isinstance(row.get(name), int) else 0 for name in ("t", "z", "channel"))
    n_times, n_slices, n_channels = image.data.shape[:3]
    # A plain stack does not say whether it runs through time or depth.
    index = t * n_slices + z if min(n_times, n_slices) > 1 else max(t, z)
    planes = image.data.reshape(-1, *image.data.shape[2:])
    plane = planes[np.clip(index, 0, len(planes) - 1)]
    if "n_voxels" in row:
        # A 3D object's outline is that of its projection.
        plane = image.data[min(t, n_times - 1)].max(axis=0)
    is_mask = not row.get(IMAGE) and "n_pixels" in row
    if is_mask and not image.is_rgb:
        plane = plane[np.clip([channel], 0, n_channels - 1)]
    pixels = np.nan_to_num(plane[:, window[0], window[1]].astype(np.float64), posinf=0, neginf=0)
    if is_mask:
        pixels = 0.6 * (pixels != 0)
    else:
        axes = None if image.is_rgb else (1, 2)
        low, high = np.quantile(pixels, [0.005, 0.995], axis=axes, keepdims=True)
        pixels = ((pixels - low) / np.where(high > low, high - low, 1)).clip(0, 1)
    return np.asarray(np.moveaxis(pixels, 0, 2) if image.is_rgb else pixels.max(axis=0))
