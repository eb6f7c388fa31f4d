"""Telling fluorescence from transmitted light, in which a threshold finds only noise."""

import numpy as np
from scipy import ndimage

from invasion_core.imaging.background import Blocks
from invasion_core.imaging.projection import Plane

# The image is judged on about this many blocks to its shorter side.
_BLOCKS = 64
_WINDOW = 9
# A shadow is deeper than these multiples of the noise, of the ground's brightness, and of the brightest details.
_OF_NOISE, _OF_GROUND, _OF_BRIGHT = 5.0, 0.1, 1 / 3
# A dark floor holds a tenth of the image within this share of its range.
_FLOOR = 0.05
# Stained objects reach over this many times as far above the median as anything lies below it.
_MOST_SKEW = 4.0


def is_transmitted_light(plane: Plane) -> bool:
    """Whether the image is like bright field, phase contrast or DIC: a lit ground on which objects cast shadows."""
    return _has_dark_objects(plane) or _has_shadows(plane)


def has_dark_floor(plane: Plane) -> bool:
    """Whether the image is surely fluorescence. A faint or empty well is not."""
    darkest, tenth, brightest = np.quantile(plane[::4, ::4], [0.01, 0.1, 0.99])
    return bool(tenth - darkest <= _FLOOR / 2 * (brightest - darkest))


def _has_dark_objects(plane: Plane) -> bool:
    low, middle, high = np.quantile(plane[::4, ::4], [0.001, 0.5, 0.999])
    # One grey level below the median is only rounding.
    return bool(middle - low > 5 * (high - middle) and middle - low != 1)


def _has_shadows(plane: Plane) -> bool:
    """A stain only adds light, so the darker half of a fluorescent image has no detail below its surroundings."""
    blocks = Blocks(plane.shape, 8 * max(min(plane.shape) // _BLOCKS, 2))
    coarse = blocks.shrink(plane)
    darkest, tenth, middle, brightest = np.quantile(coarse, [0.01, 0.1, 0.5, 0.99])
    is_skewed = brightest - middle > _MOST_SKEW * (middle - darkest)
    if is_skewed or tenth - darkest <= _FLOOR * (brightest - darkest) or min(coarse.shape) < 3 * _WINDOW:
        return False
    # At the rim, a median cannot follow uneven lighting.
    inner = np.s_[_WINDOW // 2 : -(_WINDOW // 2), _WINDOW // 2 : -(_WINDOW // 2)]
    ground = ndimage.median_filter(coarse, _WINDOW)[inner]
    detail = coarse[inner] - ground
    shadow = -np.quantile(detail[ground <= np.median(ground)], 0.002)
    noise = np.median(np.abs(np.diff(plane[::4]))) / blocks.step
    return bool(shadow > max(_OF_NOISE * noise, _OF_GROUND * abs(middle), _OF_BRIGHT * np.quantile(detail, 0.998)))
