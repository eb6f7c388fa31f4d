"""The rolling-ball background of an image, and the noise about it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.imaging.projection import Plane

NOISE_MULTIPLE = 4.0
"""Nothing fainter than this many times the noise is an object."""

# The ball rolls on block means, this many blocks to its radius.
_BLOCKS_PER_RADIUS = 8
# The ball's height as a share of the image's range, so that the unit of intensity does not matter.
_BALL_HEIGHT = 0.02
# Lighting changes gently. A surface that climbs this share of the range in two blocks has entered an object.
_STEEPEST = 0.15
# How far the surface may be off, as a share of its own range.
_BACKGROUND_ERROR = 0.02
# With fewer blocks to each of its terms, a surface would bend around the colonies.
_BLOCKS_PER_TERM = 16
_SAMPLE = 50_000


class Blocks:
    """A coarse grid over an image, for quantities that vary slowly."""

    def __init__(self, shape: tuple[int, ...], radius: int) -> None:
        self.shape, self.step = shape, max(radius // _BLOCKS_PER_RADIUS, 1)
        self.radius = round(radius / self.step)
        self.edges = [np.linspace(0, size, max(size // self.step, 1) + 1).astype(np.intp) for size in shape]

    def shrink(self, plane: NDArray[Any]) -> NDArray[np.float64]:
        rows, columns = self.edges
        sums = np.add.reduceat(np.add.reduceat(plane, columns[:-1], axis=1), rows[:-1], axis=0, dtype=np.float64)
        return sums / np.outer(np.diff(rows), np.diff(columns))

    def enlarge(self, coarse: NDArray[np.float64]) -> Plane:
        """Interpolate linearly between the blocks' centres."""
        values = coarse.astype(np.float32)
        for axis in (1, 0):
            edges = self.edges[axis]
            centres = (edges[:-1] + edges[1:] - 1) / 2
            place = np.interp(np.arange(self.shape[axis]), centres, np.arange(len(centres)))
            lower = place.astype(np.intp)
            rise = np.diff(values, axis=axis, append=values.take([-1], axis)).take(lower, axis)
            rise *= np.expand_dims((place - lower).astype(np.float32), 1 - axis)
            values = values.take(lower, axis)
            values += rise
        return values


def rolling_ball(plane: Plane, radius: int) -> Plane:
    """The surface that a flattened ball touches as it rolls beneath the image.

    A ball that fits inside a colony would erase it, so the radius doubles for as long as that happens.
    """
    blocks = Blocks(plane.shape, radius)
    coarse = blocks.shrink(plane)
    if (shadow := coarse < _shadow_level(coarse)).any():
        # Two more blocks take in the shadow's soft edge, unless they are bright.
        edge = ndimage.binary_dilation(shadow, np.ones((5, 5)))
        coarse = np.where(edge, np.maximum(coarse, np.quantile(coarse[~shadow], 0.3)), coarse)
    # A ball cannot follow a slope up to the image's edge, so uneven lighting is levelled first.
    trend = _lighting(coarse)
    levelled = coarse - trend
    reach = blocks.radius
    while True:
        grid = Blocks(coarse.shape, reach)
        surface = _open(grid.shrink(levelled), grid.radius)
        raised = np.maximum(surface, np.median(surface))
        if ndimage.morphological_gradient(raised, size=3).max() <= _STEEPEST * np.ptp(levelled):
            return blocks.enlarge(trend + grid.enlarge(surface))
        reach *= 2


def _shadow_level(values: NDArray[Any]) -> float:
    """Anything this far below most of the image is the well's wall or dirt, and not the background."""
    low, middle = np.quantile(values, [0.3, 0.5])
    return float(middle - 8 * (middle - low))


def _open(values: NDArray[np.float64], radius: int) -> NDArray[np.float64]:
    y, x = np.ogrid[-1 : 1 : (2 * radius + 1) * 1j, -1 : 1 : (2 * radius + 1) * 1j]
    room = 1 - x * x - y * y
    ball = _BALL_HEIGHT * np.ptp(values) * np.sqrt(np.maximum(room, 0))
    return ndimage.grey_opening(values, footprint=room > -1e-9, structure=ball, mode="nearest")


def _lighting(coarse: NDArray[np.float64]) -> NDArray[np.float64]:
    """A level, quadratic or quartic surface through the darker blocks."""
    y, x = (axis.ravel() for axis in np.meshgrid(*(np.linspace(-1, 1, size) for size in coarse.shape), indexing="ij"))
    values, best = coarse.ravel(), np.zeros(coarse.size)
    quadratic = [np.ones_like(x), x, y, x * x, x * y, y * y]
    for terms in map(np.column_stack, (quadratic, [*quadratic, x**4, (x * y) ** 2, y**4])):
        if len(values) < _BLOCKS_PER_TERM * terms.shape[1]:
            break
        kept = np.ones(len(values), np.bool_)
        for _ in range(8):
            chosen = terms[kept]
            surface = terms @ np.linalg.lstsq(chosen.T @ chosen, chosen.T @ values[kept])[0]
            kept = values - surface <= np.quantile(values - surface, 0.4)
        # A fit that has climbed onto a large colony describes the darkest blocks no better than a simpler one.
        new, old = (np.ptp(np.quantile(values - fit, [0.01, 0.25])) for fit in (surface, best))
        best = surface if new < 0.8 * old else best
    return best.reshape(coarse.shape)


def level_and_noise(plane: Plane) -> tuple[float, float]:
    """The centre and standard deviation of the histogram's lowest mode, which is the background."""
    step = max(int((plane.size / _SAMPLE) ** 0.5), 1)
    values = np.sort(plane[::step, ::step], axis=None)
    values = values[values >= _shadow_level(values)]
    count = max(len(values) // 5, 1)
    for _ in range(30):
        level = float(values[count // 2])
        noise = level - float(values[int(count * 0.1587)])
        earlier, count = count, max(int(np.searchsorted(values, np.float32(level + 3 * noise), "right")), 1)
        if count == earlier:
            break
    return level, noise


def least_noise(stack: NDArray[Any], plane: Plane, background: Plane) -> float:
    """A floor for the noise: rounding, the background's own error, and noise whose lower half was clipped."""
    lowest, highest, rows = float(plane.min()), float(plane.max()), plane[::4]
    rounding = max(0.0 if stack.dtype.kind == "f" else 0.5, 1e-3 * (highest - lowest), 1e-5 * abs(highest))
    clipped = float(np.median(np.abs(np.diff(rows)))) if np.mean(rows == lowest) > 0.05 else 0.0
    return max(rounding, _BACKGROUND_ERROR * float(np.ptp(background)), clipped)


def flatten(plane: Plane, background: Plane) -> tuple[Plane, float]:
    """An image whose background is zero on average, and that background's noise."""
    flat = plane - background
    level, noise = level_and_noise(flat)
    flat -= np.float32(level)
    return flat, noise
