"""Finding nuclei: in depth where a stack resolves them, and otherwise by watershed masked clustering."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.imaging.background import NOISE_MULTIPLE, level_and_noise
from invasion_core.imaging.basins import find_basins
from invasion_core.imaging.components import LabelImage, keep_labels, label_pieces, typical_size
from invasion_core.imaging.nuclei import above_otsu, mean_chords, split_nuclei
from invasion_core.imaging.projection import Plane
from invasion_core.runtime.jit import kernel

# A basin holds a nucleus if its smoothed peak is this many of the smoothed background's deviations high.
_PEAK_MULTIPLE = 6.0
# Two peaks are one nucleus if the dip between them is less than this share of the lower one's height.
_LEAST_DIP = 0.1
# A basin's bright class must exceed its dark class by this share of its own height.
_LEAST_CONTRAST = 0.2
# A peak under this share of a typical nucleus's is debris or haze.
_LEAST_BRIGHTNESS = 0.1
# The paper's smoothing, in pixels. It grows for nuclei whose mean chord is more than `_CHORD_SIGMAS` times that.
_LEAST_SIGMA, _CHORD_SIGMAS = 2.0, 8.0
# A stack resolves nuclei in depth if their mean chord has this many slices, and under half of all.
_LEAST_SLICES = 2
# Objects that are this much wider in the slices than in the sharp projection are out-of-focus haze.
_MOST_BLUR = 1.5
# An object of half a typical nucleus's width is a fragment.
_LEAST_VOLUME = 1 / 8


def find_nuclei(stack: NDArray[Any], flat: Plane, least_noise: float, sigma: float | None) -> LabelImage:
    """The nuclei as seen from above. `flat` is the stack's projection, less its background."""
    if sigma is not None:
        return _segment_plane(flat, least_noise, sigma)
    nuclei = _segment_plane(flat, least_noise, _LEAST_SIGMA)
    if nuclei.any() and len(stack) > 2 * _LEAST_SLICES:
        mask = above_otsu(stack)
        depth, *across = mean_chords(mask)
        is_sharp = np.mean(across) < _MOST_BLUR * mean_chords(above_otsu(flat[None])[0]).mean()
        if is_sharp and _LEAST_SLICES <= depth < len(stack) / 2:
            return _from_above(split_nuclei(stack, mask, threads=1))
    sigma = float(mean_chords(nuclei > 0).mean()) / _CHORD_SIGMAS
    return _segment_plane(flat, least_noise, sigma) if sigma > _LEAST_SIGMA else nuclei


def _from_above(labels: LabelImage) -> LabelImage:
    """A flat label image. Where nuclei overlap, a pixel goes to the one whose centre is nearest."""
    volumes = np.bincount(labels[labels > 0])
    least = _LEAST_VOLUME * typical_size(volumes)
    flat, nearest = np.zeros(labels.shape[1:], np.int32), np.full(labels.shape[1:], np.inf)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if volumes[label] >= least:
            y, x = np.nonzero((labels[box] == label).any(axis=0))
            distance = np.hypot(y - y.mean(), x - x.mean())
            y, x = y + box[1].start, x + box[2].start
            closer = distance < nearest[y, x]
            flat[y[closer], x[closer]], nearest[y[closer], x[closer]] = label, distance[closer]
    return _largest_pieces(flat, min_area=1)


def _segment_plane(flat: Plane, least_noise: float, sigma: float) -> LabelImage:
    """Split the smoothed image into basins, then each basin's raw pixels into two classes.

    `flat` has its background subtracted. A nucleus is the largest piece of a basin's bright class, with its
    holes filled.
    """
    smooth = ndimage.gaussian_filter(flat, sigma)
    level, noise = level_and_noise(smooth)
    smooth -= np.float32(level)
    basins, peaks = find_basins(smooth, max(_PEAK_MULTIPLE * noise, NOISE_MULTIPLE * least_noise), _LEAST_DIP)
    basins[(peaks < _LEAST_BRIGHTNESS * typical_size(peaks)).take(basins)] = 0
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
