"""Finding nuclei in a stack or a plane, and splitting those that touch. The scale comes from the image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.errors import require
from invasion_core.imaging.basins import find_basins
from invasion_core.imaging.components import LabelImage, label_pieces
from invasion_core.runtime.threads import thread_map

Mask = NDArray[np.bool_]
Spacing = NDArray[np.float64]

_OTSU_BINS = 256
_MOST_LEVELS = 2**16
# In pixels. A thinner object has no shape to split it by.
_LEAST_RADIUS = 2.5
# As shares of the brightness around them: a gap surely lies between nuclei, and a seam may.
_GAP, _SEAM = 0.85, 0.95
# A neck parts two lobes if it is this much narrower than the smaller.
_LEAST_DIP = 0.05
# A lobe that is thinner than this share of its clump's thickest is no nucleus of its own.
_LEAST_LOBE = 0.4
# As a share of a nucleus's radius: finer detail is chromatin or noise.
_GRAIN = 0.2
# A piece whose gaps leave it under this share of its thickness is many nuclei in haze, and needs its own threshold.
_LUMP = 0.5
# In pixels. A wider Gaussian would only cost time.
_WIDEST_WINDOW = 10


def above_otsu(stack: NDArray[Any]) -> Mask:
    """The voxels above Otsu's threshold. scikit-image's own histogram would copy the whole stack at 8 bytes a voxel."""
    threshold_otsu = require("skimage.filters", "formats").threshold_otsu
    low, high = stack.min(), stack.max()
    if low == high:
        return np.zeros(stack.shape, np.bool_)
    if stack.dtype.kind != "f" and (n_levels := int(high) - int(low) + 1) <= _MOST_LEVELS:
        offset = low.astype(np.int64)
        counts = sum(np.bincount(plane.ravel().astype(np.int64) - offset, minlength=n_levels) for plane in stack)
        return stack > int(low) + int(threshold_otsu(hist=counts))
    counts, borders = np.histogram(stack, _OTSU_BINS, (float(low), float(high)))
    return stack > float(threshold_otsu(hist=(counts, (borders[:-1] + borders[1:]) / 2)))


def mean_chords(mask: Mask) -> Spacing:
    """The mean length of the mask's runs along each axis, in voxels."""
    ends = [np.count_nonzero(np.diff(mask, axis=axis, prepend=False, append=False)) for axis in range(mask.ndim)]
    return 2 * np.count_nonzero(mask) / np.maximum(ends, 1)


def split_nuclei(stack: NDArray[Any], mask: Mask, threads: int | None = None) -> LabelImage:
    """Label the nuclei in `mask`, which marks the bright voxels of a (Z, Y, X) stack, from 1.

    Each connected piece is cut at its necks and along its dark seams, and lobes that make up one ellipsoid are joined
    again. The slices' spacing is taken as that which makes nuclei round on average. That needs no calibration, and
    allows for a microscope's blur along z.
    """
    labels = label_pieces(mask)
    if not mask.any():
        return labels
    chords = mean_chords(mask)
    spacing = np.array([chords[1:].mean() / chords[0], 1, 1])
    background = float(np.median(stack[~mask])) if not mask.all() else 0.0
    boxes = list(enumerate(ndimage.find_objects(labels), 1))
    wide = [(label, box) for label, box in boxes if min(labels[box].shape[1:]) >= 2 * _LEAST_RADIUS]

    def split(item: tuple[int, tuple[slice, ...]]) -> LabelImage | None:
        label, box = item
        return _split_piece(stack[box].astype(np.float32) - background, labels[box] == label, spacing)

    count = len(boxes)
    for (label, box), parts in zip(wide, thread_map(split, wide, threads), strict=True):
        if parts is not None:
            labels[box][(labels[box] == label) & (parts == 0)] = 0
            # The first part keeps the piece's label.
            labels[box][parts > 1] = parts[parts > 1] + count - 1
            count += int(parts.max()) - 1
    return labels


def _without_gaps(brightness: NDArray[np.float32], piece: Mask) -> Mask:
    """The piece less its clearly dark gaps."""
    chords = mean_chords(piece)
    return _brighter_than(_GAP, brightness, piece, chords / chords.max(), np.minimum(chords / 2, _WIDEST_WINDOW))


def _brighter_than(share: float, brightness: NDArray[np.float32], mask: Mask, fine: Spacing, wide: Spacing) -> Mask:
    """Where the mask, smoothed by `fine`, is brighter than a share of its mean over `wide`."""
    return mask & (_local_mean(brightness, mask, fine) >= share * _local_mean(brightness, mask, wide))


def _split_piece(brightness: NDArray[np.float32], piece: Mask, spacing: Spacing) -> LabelImage | None:
    """The piece's nuclei, numbered from 1 with 0 for haze between them, or None if it is one."""
    radius = float(_depth(piece, spacing).max())
    if radius < _LEAST_RADIUS:
        return None
    bright = piece
    if _depth(_without_gaps(brightness, piece), spacing).max() < _LUMP * radius:
        bright = piece & (brightness > require("skimage.filters", "formats").threshold_otsu(brightness[piece]))
        radius = max(float(_depth(bright, spacing).max()), _LEAST_RADIUS)
    grain = _GRAIN * radius / spacing
    # Capped, or the ring round each bright spot of chromatin would pass for a seam.
    capped = np.minimum(brightness, np.quantile(brightness[bright], 0.75))
    cores = _without_holes(bright & _brighter_than(_SEAM, capped, piece, grain / 2, radius / 2 / spacing))
    depth = ndimage.gaussian_filter(_depth(cores, spacing), grain, mode="constant")
    lobes, peaks = find_basins(depth, _LEAST_LOBE * float(depth.max()), _LEAST_DIP)
    lobes[~cores] = 0
    if np.count_nonzero(peaks) < 2 or not lobes.any():
        return None
    nearest = ndimage.distance_transform_edt(lobes == 0, spacing, return_distances=False, return_indices=True)
    lobes = lobes[tuple(nearest)]
    nucleus = _join_lobes(lobes * _without_holes(bright))
    parts = np.zeros(piece.shape, np.int32)
    parts[bright] = np.unique(nucleus[lobes[bright]], return_inverse=True)[1] + 1
    return parts


def _join_lobes(lobes: LabelImage) -> NDArray[np.intp]:
    """Each lobe's nucleus. Two that touch are one if the ellipsoid of both is no larger than their own two."""
    owner = lobes[lobes > 0]
    places = [np.ones(len(owner)), *np.nonzero(lobes)]
    sums = np.array([[np.bincount(owner, first * second) for first in places] for second in places]).T
    nucleus, pairs = np.arange(len(sums)), _touching(lobes)
    while len(pairs):
        cost = _ellipsoid(sums[pairs].sum(axis=1)) / _ellipsoid(sums[pairs]).sum(axis=1)
        if cost.min() > 1:
            break
        joined: set[int] = set()
        partner = np.arange(len(sums))
        for first, second in pairs[np.argsort(cost, kind="stable")[: np.count_nonzero(cost <= 1)]].tolist():
            if joined.isdisjoint((first, second)):
                joined.update((first, second))
                partner[second] = first
                sums[first] += sums[second]
        nucleus, pairs = partner[nucleus], partner[pairs]
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return nucleus


def _ellipsoid(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """In proportion to the volume of the ellipsoid of equal moments, from sums of the products of 1, z, y and x."""
    means = sums / sums[..., :1, :1]
    covariance = means[..., 1:, 1:] - means[..., 1:, :1] * means[..., :1, 1:]
    # A voxel has a variance of its own.
    return np.sqrt(np.linalg.det(covariance + np.eye(3) / 12))


def _touching(labels: LabelImage) -> NDArray[np.integer[Any]]:
    """The pairs of labels that share a face."""
    pairs = []
    for axis in range(labels.ndim):
        turned = np.moveaxis(labels, axis, 0)
        here, there = turned[:-1], turned[1:]
        meet = (here != there) & (here > 0) & (there > 0)
        pairs.append(np.column_stack([here[meet], there[meet]]))
    return np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)


def _without_holes(mask: Mask) -> Mask:
    """Nucleoli are dark, and would make a ring of a nucleus."""
    return ndimage.binary_fill_holes(mask[0])[None] if len(mask) == 1 else ndimage.binary_fill_holes(mask)


def _depth(mask: Mask, spacing: Spacing) -> NDArray[np.float32]:
    """Each voxel's distance to the outside. That of a flat piece is taken within its plane."""
    if len(mask) == 1:
        return ndimage.distance_transform_edt(np.pad(mask[0], 1))[None, 1:-1, 1:-1].astype(np.float32)
    return ndimage.distance_transform_edt(np.pad(mask, 1), spacing)[1:-1, 1:-1, 1:-1].astype(np.float32)


def _local_mean(values: NDArray[np.float32], mask: Mask, sigma: Spacing) -> NDArray[np.float32]:
    total = ndimage.gaussian_filter(values * mask, sigma, mode="constant", truncate=2.5)
    weight = ndimage.gaussian_filter(mask.astype(np.float32), sigma, mode="constant", truncate=2.5)
    return total / np.maximum(weight, np.float32(1e-6))
