"""Telling stained objects from their background in fluorescence."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.imaging.background import NOISE_MULTIPLE, Blocks, flatten, level_and_noise
from invasion_core.imaging.components import LabelImage, keep_labels, label_pieces
from invasion_core.imaging.projection import Plane, median_filter

_NIBLACK_K = 0.2
# The threshold's bounds, as shares of the brightness of the objects nearby.
LEAST_SHARE, MOST_SHARE = 0.25, 0.5
_ROWS_SAMPLED, _FEWEST_LEVELS = 16, 8


def above_background(plane: Plane, background: Plane, least_noise: float) -> tuple[Plane, float]:
    """The median-filtered image less its background, and the level under which nothing in it is stained."""
    flat, noise = flatten(median_filter(plane), background)
    step = _grey_step(plane)
    if noise < step / 2:
        # Faint noise falls on a few grey levels, and one of them was taken for all of it. This undoes the rounding.
        jitter = np.random.default_rng(0).random(flat.shape, np.float32) - np.float32(0.5)
        level, noise = level_and_noise(flat + np.float32(step) * jitter)
        flat -= np.float32(level)
    return flat, NOISE_MULTIPLE * max(noise, least_noise)


def _grey_step(plane: Plane) -> float:
    """The gap between grey levels, or 0 for a drawing with only a few."""
    levels = np.unique(plane[:: max(len(plane) // _ROWS_SAMPLED, 1)])
    return float(np.diff(levels).min()) if len(levels) >= _FEWEST_LEVELS else 0.0


def niblack_threshold(flat: Plane, radius: int, floor: float, most_share: float = MOST_SHARE) -> Plane:
    """The local mean plus k standard deviations, bounded.

    Unbounded, it cuts through the noise where a window holds no colony, and through the colony where it holds
    nothing else. E[x^2] / E[x] is the brightness of a window's objects, however little of it they cover.
    """
    blocks = Blocks(flat.shape, radius)
    signal = np.where(flat > floor, flat, np.float32(0))
    mean, square, total, power = (
        ndimage.uniform_filter(blocks.shrink(values**degree), 2 * blocks.radius + 1)
        for values in (flat, signal)
        for degree in (1, 2)
    )
    niblack = mean + _NIBLACK_K * np.sqrt(np.maximum(square - mean**2, 0))
    brightness = np.divide(power, total, out=np.zeros_like(total), where=total > 1e-9 * floor)
    return blocks.enlarge(np.maximum(np.clip(niblack, LEAST_SHARE * brightness, most_share * brightness), floor))


def large_pieces(mask: NDArray[np.bool_], min_area: int) -> LabelImage:
    """Specks and holes under `min_area` go."""
    labels = label_pieces(fill_small_holes(mask, min_area))
    return keep_labels(labels, np.bincount(labels[labels > 0], minlength=1) >= min_area)


def fill_small_holes(mask: NDArray[np.bool_], min_area: int) -> NDArray[np.bool_]:
    gaps = label_pieces(~mask, corners=False)
    small = np.bincount(gaps.ravel()) < min_area
    small[0] = True
    return small.take(gaps)
