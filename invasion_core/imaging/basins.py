"""A watershed that joins peaks across shallow dips, for a plane or a stack."""

import numpy as np
from numpy.typing import NDArray

from invasion_core.imaging.components import LabelImage, root_of
from invasion_core.runtime.jit import inline, kernel

Heights = NDArray[np.float32]


def find_basins(heights: Heights, least_peak: float, least_dip: float) -> tuple[LabelImage, Heights]:
    """Label each pixel by the peak that steepest ascent leads to. Also returns each label's height.

    Two peaks are one if the dip between them is less than `least_dip` of the lower one's height. The label is 0 under
    a peak that is no higher than `least_peak`. A number that is not in use has the height 0.
    """
    stack = np.ascontiguousarray(heights).reshape(-1, *heights.shape[-2:])
    basins, peaks = _climb(stack, least_peak)
    first, second, saddles = _saddles(stack, basins, peaks, least_dip)
    order = np.argsort(-saddles, kind="stable")
    partner = _merge(first[order], second[order], saddles[order], peaks, least_dip)
    return partner.take(basins).reshape(heights.shape), np.where(partner == np.arange(len(peaks)), peaks, np.float32(0))


@inline
def _uphill(heights: Heights, z: int, y: int, x: int) -> int:
    """The flat index of the steepest neighbour, or the pixel's own at a peak."""
    depth, height, width = heights.shape
    steepest, target = np.float32(0), (z * height + y) * width + x
    for plane in range(max(z - 1, 0), min(z + 2, depth)):
        for row in range(max(y - 1, 0), min(y + 2, height)):
            for column in range(max(x - 1, 0), min(x + 2, width)):
                steps = (plane != z) + (row != y) + (column != x)
                slope = heights[plane, row, column] - heights[z, y, x]
                slope *= np.float32(1 if steps < 2 else 0.7071 if steps == 2 else 0.5774)
                if slope > steepest:
                    steepest, target = slope, (plane * height + row) * width + column
    return target


@kernel
def _climb(heights: Heights, least_peak: float) -> tuple[LabelImage, Heights]:
    depth, height, width = heights.shape
    parent = np.empty(heights.size, np.int32)
    basins = np.zeros(heights.size, np.int32)
    peaks = np.zeros(heights.size + 1, np.float32)
    pixel = count = 0
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                parent[pixel] = _uphill(heights, z, y, x)
                if parent[pixel] == pixel and heights[z, y, x] > least_peak:
                    count += 1
                    basins[pixel], peaks[count] = count, heights[z, y, x]
                pixel += 1
    for pixel in range(heights.size):
        basins[pixel] = basins[root_of(parent, pixel)]
    return basins.reshape(heights.shape), peaks[: count + 1]


@kernel
def _saddles(
    heights: Heights, basins: LabelImage, peaks: Heights, least_dip: float
) -> tuple[LabelImage, LabelImage, Heights]:
    """The pairs of basins that meet high enough to be merged, and the height at each such place."""
    depth, height, width = heights.shape
    first, second = np.empty(3 * heights.size, np.int32), np.empty(3 * heights.size, np.int32)
    saddles = np.empty(3 * heights.size, np.float32)
    count = 0
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                here = basins[z, y, x]
                if here == 0:
                    continue
                right, below, behind = min(x + 1, width - 1), min(y + 1, height - 1), min(z + 1, depth - 1)
                for place in ((z, y, right), (z, below, x), (behind, y, x)):
                    there, saddle = basins[place], min(heights[z, y, x], heights[place])
                    if there != 0 and there != here and saddle >= (1 - least_dip) * min(peaks[here], peaks[there]):
                        first[count], second[count], saddles[count] = here, there, saddle
                        count += 1
    return first[:count], second[:count], saddles[:count]


@kernel
def _merge(first: LabelImage, second: LabelImage, saddles: Heights, peaks: Heights, least_dip: float) -> LabelImage:
    """Join basins across shallow dips, from the highest saddle down. Return each basin's highest partner."""
    parent = np.arange(len(peaks), dtype=np.int32)
    for saddle in range(len(saddles)):
        low, high = root_of(parent, first[saddle]), root_of(parent, second[saddle])
        if peaks[low] > peaks[high]:
            low, high = high, low
        if saddles[saddle] >= (1 - least_dip) * peaks[low]:
            parent[low] = high
    for basin in range(len(peaks)):
        parent[basin] = root_of(parent, basin)
    return parent
