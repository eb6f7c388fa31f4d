"""Telling fluorescence from transmitted light, in which a threshold finds only noise."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.errors import InputError
from invasion_core.imaging.background import Blocks
from invasion_core.imaging.projection import Plane

FLUORESCENCE, TRANSMITTED = "fluorescence", "transmitted"

# The image is judged on about this many blocks to its shorter side.
_BLOCKS = 64
_WINDOW = 9
# A shadow is deeper than these multiples of the noise, of the ground's brightness, and of the brightest details.
_OF_NOISE, _OF_GROUND, _OF_BRIGHT = 5.0, 0.1, 1 / 3
# A dark floor holds a tenth of the image within this share of its range.
_FLOOR = 0.05
# Stained objects reach over this many times as far above the median as anything lies below it.
_MOST_SKEW = 4.0
# Fewer dissenting images than this share are taken for mistakes of the guess.
_MOST_DISSENT = 0.25
# Block means that span fewer than this many times their noise show nothing.
_BLANK = 12.0


def guess_light(planes: Iterable[Plane]) -> str:
    """`FLUORESCENCE` or `TRANSMITTED`, for images that were taken in one way. Blank ones have no say."""
    votes = [_light_of(plane) for plane in planes if not is_blank(plane)]
    n_stained, n_lit = votes.count(FLUORESCENCE), votes.count(TRANSMITTED)
    if min(n_stained, n_lit) > _MOST_DISSENT * (n_stained + n_lit):
        raise InputError(
            f"of the images looked at, {n_stained} seem to be fluorescent and {n_lit} to be in transmitted light. "
            "Segment each kind by itself, or say which they all are with `light`"
        )
    if votes and not (n_stained or n_lit):
        raise InputError("this could be fluorescence or transmitted light; say which with `light`")
    return TRANSMITTED if n_lit > n_stained else FLUORESCENCE


def is_transmitted_light(plane: Plane) -> bool:
    """Whether the image is like bright field, phase contrast or DIC: a lit ground on which objects cast shadows."""
    return _has_dark_objects(plane) or _has_shadows(plane)


def has_dark_floor(plane: Plane) -> bool:
    """Whether the image is surely fluorescence. A faint or empty well is not."""
    darkest, tenth, brightest = np.quantile(plane[::4, ::4], [0.01, 0.1, 0.99])
    return bool(tenth - darkest <= _FLOOR / 2 * (brightest - darkest))


def _light_of(plane: Plane) -> str | None:
    if is_transmitted_light(plane):
        return TRANSMITTED
    darkest, middle, brightest = np.quantile(_coarse(plane)[1], [0.001, 0.5, 0.999])
    # A bright organoid in DIC skews the image too, but then some of it is far darker than the ground.
    is_weak_stain = brightest - middle > _MOST_SKEW * (middle - darkest) and darkest > middle / 2
    return FLUORESCENCE if has_dark_floor(plane) or is_weak_stain else None


def is_blank(plane: Plane) -> bool:
    """Whether the image is only noise."""
    blocks, coarse = _coarse(plane)
    return bool(np.ptp(coarse) <= _BLANK * np.mean(np.abs(np.diff(plane[::4]))) / blocks.step)


def _coarse(plane: Plane) -> tuple[Blocks, NDArray[np.float64]]:
    blocks = Blocks(plane.shape, 8 * max(min(plane.shape) // _BLOCKS, 2))
    return blocks, blocks.shrink(plane)


def _has_dark_objects(plane: Plane) -> bool:
    low, middle, high = np.quantile(plane[::4, ::4], [0.001, 0.5, 0.999])
    # One grey level below the median is only rounding.
    return bool(middle - low > 5 * (high - middle) and middle - low != 1)


def _has_shadows(plane: Plane) -> bool:
    """A stain only adds light, so the darker half of a fluorescent image has no detail below its surroundings."""
    blocks, coarse = _coarse(plane)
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
