"""The pixels that lie behind an outline: its `image`, or else the mask that it was traced from."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InvasionError
from invasion_core.io.location import local_copy, locate
from invasion_core.io.outlines.options import ReadOptions
from invasion_core.io.outlines.units import IMAGE, SOURCE
from invasion_core.io.suffixes import MASK_SUFFIXES
from invasion_core.layouts.attributes import FOCUS_Z


class Scene(NamedTuple):
    """The image behind an outline, and that outline's attributes."""

    image: Any
    row: dict[str, Any]
    pixel: NDArray[np.float64]
    """The width and height of a pixel in the outline's coordinates, which may be micrometres."""


class Scenes:
    """Reads the images behind outlines. `named` are the inputs that the user gave."""

    def __init__(self, options: ReadOptions, named: Collection[str]) -> None:
        self._paired, self._named = options.image is not None, named
        self._read = lru_cache(1)(_read_image)
        self.failures: list[str] = []

    def behind(self, outlines: Contours) -> Scene | None:
        """That of the first outline. An image that cannot be used is entered in `failures`."""
        from invasion_core.io.images.placing import pixel_sides

        first = outlines.attributes[:1]
        row: dict[str, Any] = next(iter(first.to_pylist()), {})
        source = str(row.get(SOURCE) or "")
        path = str(row.get(IMAGE) or (source if source.lower().endswith(MASK_SUFFIXES) else ""))
        # A name inside a data file must not make us fetch anything that the user did not ask for.
        if not (path and (self._paired or path in self._named or isinstance(locate(path), Path))):
            return None
        try:
            image = self._read(path)
            sides = pixel_sides(first, image)
        except (InvasionError, OSError) as error:
            self.failures.append(str(error))
            return None
        return Scene(image, row, np.ones(2) if sides is None else sides[0])


def _read_image(path: str) -> Any:
    from invasion_core.io.images import read_image

    with local_copy(locate(path)) as file:
        return read_image(file)


def shown_pixels(scene: Scene, window: tuple[slice, slice] = (slice(None), slice(None))) -> NDArray[np.float64]:
    """The outline's plane within `window`, as grey or RGB from 0 to 1."""
    from invasion_core.io.images.model import as_shown

    row = {"z": scene.row.get(FOCUS_Z), **scene.row}
    is_mask = not row.get(IMAGE) and "n_pixels" in row
    # A palette's indices are a mask's labels, but say nothing of an image's brightness.
    image = scene.image if is_mask else as_shown(scene.image)
    t, z, channel = (row[name] if isinstance(row.get(name), int) else 0 for name in ("t", "z", "channel"))
    n_times, n_slices, n_channels = image.data.shape[:3]
    # A plain stack does not say whether it runs through time or depth.
    index = t * n_slices + z if min(n_times, n_slices) > 1 else max(t, z)
    planes = image.data.reshape(-1, *image.data.shape[2:])
    plane = planes[np.clip(index, 0, len(planes) - 1)]
    if "n_voxels" in row:
        # A 3D object's outline is that of its projection.
        plane = image.data[min(t, n_times - 1)].max(axis=0)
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
