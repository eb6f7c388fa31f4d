"""Finding nuclei by watershed masked clustering."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.imaging.components import LabelImage, keep_labels, label_pieces, typical_size
from invasion_core.runtime.jit import inline, kernel
from invasion_core.screen.profiling.background import NOISE_MULTIPLE, level_and_noise
from invasion_core.screen.profiling.projection import Plane

# A basin holds a nucleus if its smoothed peak is this many of the smoothed background's deviations high.
_PEAK_MULTIPLE = 6.0
# Two peaks are one nucleus if the dip between them is less than this share of the lower one's height.
_LEAST_DIP = 0.1
# A basin's bright class must exceed its dark class by this share of its own height.
_LEAST_CONTRAST = 0.2
# A peak under this share of a typical nucleus's is debris or haze.
_LEAST_BRIGHTNESS = 0.1


def segment_nuclei(flat: Plane, least_noise: float, sigma: float) -> LabelImage:
    """Split the smoothed image into basins, then each basin's raw pixels into two classes.

    `flat` has its background subtracted. A nucleus is the largest piece of a basin's bright class, with its
    holes filled.
    """
    smooth = ndimage.gaussian_filter(flat, sigma)
    level, noise = level_and_noise(smooth)
    smooth -= np.float32(level)
    basins, peaks = _basins(smooth, max(_PEAK_MULTIPLE * noise, NOISE_MULTIPLE * least_noise))
    first, second, heights = _saddles(smooth, basins, peaks, _LEAST_DIP)
    order = np.argsort(-heights, kind="stable")
    partner = _merge(first[order], second[order], heights[order], peaks, _LEAST_DIP)
    typical = typical_size(peaks[np.unique(partner)])
    partner[peaks[partner] < _LEAST_BRIGHTNESS * typical] = 0
    basins = partner.take(basins)
    index = np.flatnonzero(basins.ravel() > 0)
    owner, values = basins.take(index), flat.take(index)
    bright = values > _two_means(values, owner, len(peaks), _LEAST_CONTRAST).take(owner)
    basins.ravel()[index[~bright]] = 0
    return _largest_pieces(basins, min_area=2 * sigma**2 + 2)


def _largest_pieces(classes: LabelImage, min_area: float) -> LabelImage:
    pieces = label_pieces(classes, corners=False)
    index = np.flatnonzero(pieces.ravel() > 0)
    area = np.bincount(pieces.take(index), minlength=1)
    basin = np.zeros(len(area), np.int32)
    basin[pieces.take(index)] = classes.take(index)
    by_size = np.argsort(-area, kind="stable")
    kept = np.zeros(len(area), np.bool_)
    kept[by_size[np.unique(basin[by_size], return_index=True)[1]]] = True
    nuclei = keep_labels(pieces, kept & (area >= min_area))
    gaps = label_pieces(nuclei == 0, corners=False)
    _fill_holes(nuclei, gaps, int(gaps.max()))
    return nuclei


@inline
def _root(parent: LabelImage, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _basins(smooth: Plane, least_peak: float) -> tuple[LabelImage, Plane]:
    """Label each pixel by the peak that steepest ascent leads to, or 0 if that peak is low. Also the peaks' heights."""
    height, width = smooth.shape
    parent = np.empty(height * width, np.int32)
    basins = np.zeros((height, width), np.int32)
    peaks = np.zeros(height * width + 1, np.float32)
    count = 0
    for y in range(height):
        for x in range(width):
            steepest, target = np.float32(0), y * width + x
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    slope = (smooth[row, column] - smooth[y, x]) * np.float32(1 if row == y or column == x else 0.7071)
                    if slope > steepest:
                        steepest, target = slope, row * width + column
            parent[y * width + x] = target
            if steepest == 0 and smooth[y, x] > least_peak:
                count += 1
                basins[y, x], peaks[count] = count, smooth[y, x]
    flat = basins.reshape(height * width)
    for pixel in range(height * width):
        flat[pixel] = flat[_root(parent, pixel)]
    return basins, peaks[: count + 1]


@kernel
def _saddles(smooth: Plane, basins: LabelImage, peaks: Plane, least_dip: float) -> tuple[LabelImage, LabelImage, Plane]:
    """The pairs of basins that meet high enough to be merged, and the height at each such place."""
    height, width = smooth.shape
    first, second = np.empty(2 * smooth.size, np.int32), np.empty(2 * smooth.size, np.int32)
    heights = np.empty(2 * smooth.size, np.float32)
    count = 0
    for y in range(height):
        for x in range(width):
            here = basins[y, x]
            if here == 0:
                continue
            for row, column in ((y, min(x + 1, width - 1)), (min(y + 1, height - 1), x)):
                there, saddle = basins[row, column], min(smooth[y, x], smooth[row, column])
                if there != 0 and there != here and saddle >= (1 - least_dip) * min(peaks[here], peaks[there]):
                    first[count], second[count], heights[count] = here, there, saddle
                    count += 1
    return first[:count], second[:count], heights[:count]


@kernel
def _merge(first: LabelImage, second: LabelImage, heights: Plane, peaks: Plane, least_dip: float) -> LabelImage:
    """Join basins across shallow dips, from the highest saddle down. Return each basin's highest partner."""
    parent = np.arange(len(peaks), dtype=np.int32)
    for saddle in range(len(heights)):
        low, high = _root(parent, first[saddle]), _root(parent, second[saddle])
        if peaks[low] > peaks[high]:
            low, high = high, low
        if heights[saddle] >= (1 - least_dip) * peaks[low]:
            parent[low] = high
    for basin in range(len(peaks)):
        parent[basin] = _root(parent, basin)
    return parent


@kernel
def _two_means(values: Plane, owner: LabelImage, n_basins: int, least_contrast: float) -> NDArray[np.float64]:
    """Each basin's threshold between its two classes, or infinity where they barely differ."""
    thresholds, faint = np.zeros(n_basins), np.zeros(n_basins, np.bool_)
    for round_ in range(30):
        sums, counts = np.zeros((n_basins, 2)), np.zeros((n_basins, 2))
        for pixel in range(len(values)):
            side = 1 if values[pixel] > thresholds[owner[pixel]] else 0
            sums[owner[pixel], side] += values[pixel]
            counts[owner[pixel], side] += 1
        moved = False
        for basin in range(n_basins):
            dark, bright = sums[basin, 0] / max(counts[basin, 0], 1), sums[basin, 1] / max(counts[basin, 1], 1)
            middle = (dark + bright) / 2
            if round_ == 0:
                middle = (sums[basin, 0] + sums[basin, 1]) / max(counts[basin, 0] + counts[basin, 1], 1)
            moved |= middle != thresholds[basin]
            thresholds[basin], faint[basin] = middle, bright - dark < least_contrast * bright
        if not moved:
            break
    for basin in range(n_basins):
        if faint[basin]:
            thresholds[basin] = np.inf
    return thresholds


@kernel
def _fill_holes(nuclei: LabelImage, gaps: LabelImage, n_gaps: int) -> None:
    """Give each gap that a single nucleus surrounds to that nucleus."""
    height, width = nuclei.shape
    around = np.zeros(n_gaps + 1, np.int32)
    for y in range(height):
        for x in range(width):
            gap = gaps[y, x]
            if gap == 0 or around[gap] < 0:
                continue
            if y == 0 or x == 0 or y == height - 1 or x == width - 1:
                around[gap] = -1
                continue
            for nucleus in (nuclei[y - 1, x], nuclei[y + 1, x], nuclei[y, x - 1], nuclei[y, x + 1]):
                if nucleus != 0 and around[gap] != nucleus:
                    around[gap] = nucleus if around[gap] == 0 else -1
    for y in range(height):
        for x in range(width):
            if around[gaps[y, x]] > 0:
                nuclei[y, x] = around[gaps[y, x]]
