"""From a stack of nuclei, or a label image, to centroids."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core.cellgraph.graphs import positive_number
from invasion_core.errors import InputError, ParameterError, whole_number

Kind = Literal["intensity", "labels"]

_OTSU_BINS = 256
_MOST_LEVELS = 2**16


def centroids(
    image: ArrayLike, voxel_size: Sequence[float], *, kind: Kind | None = None, min_voxels: int = 1
) -> NDArray[np.float64]:
    """The x, y and (for a stack) z of each nucleus, in the unit of `voxel_size`.

    Parameters
    ----------
    image : (Z, Y, X) or (Y, X) array
    voxel_size : x, y and (for a stack) z
    kind : `intensity` takes the connected voxels above Otsu's threshold, and `labels` each value but 0.
        The default is `image_kind(image)`
    min_voxels : smaller objects are left out
    """
    least = whole_number("min_voxels", min_voxels, 1)
    points, volumes = find_nuclei(image, voxel_size, kind)
    return points[volumes >= least]


def find_nuclei(image: ArrayLike, voxel_size: Sequence[float], kind: Kind | None) -> tuple[NDArray, NDArray]:
    """Every object's centroid and its number of voxels."""
    from scipy import ndimage

    stack, axes = _as_stack(image), np.ndim(image)
    if np.ndim(voxel_size) != 1 or not axes <= len(voxel_size) <= 3:
        raise ParameterError(f"voxel_size needs a size for each of {', '.join('xyz'[:axes])}, not {voxel_size!r}")
    sizes = [positive_number("a voxel size", size) for size in voxel_size[:axes]]
    if kind not in (None, "intensity", "labels"):
        raise ParameterError(f"kind must be 'intensity' or 'labels', not {kind!r}")
    if (kind or image_kind(stack)) == "labels":
        if not _could_be_labels(stack):
            raise InputError("labels must be whole numbers, with 0 for the background and none below it")
        labels = _renumbered(stack)
    else:
        labels = ndimage.label(stack > otsu_threshold(stack), np.ones((3, 3, 3)))[0]
    sums = np.zeros((4, int(labels.max()) + 1))
    for z, plane in enumerate(labels):
        y, x = np.nonzero(plane)
        owners = plane[y, x].astype(np.intp)
        counts = np.bincount(owners)
        sums[:, : len(counts)] += np.bincount(owners, x), np.bincount(owners, y), z * counts, counts
    sums = sums[:, sums[3] > 0]
    return (sums[:axes] / sums[3]).T * sizes, sums[3].astype(np.int64)


def otsu_threshold(stack: NDArray) -> float:
    """The grey level that best splits the histogram in two (Otsu 1979). Nuclei lie above it."""
    low, high = stack.min(), stack.max()
    if low == high:
        return float(high)
    if stack.dtype.kind != "f" and (n_levels := int(high) - int(low) + 1) <= _MOST_LEVELS:
        counts = sum(np.bincount(plane.ravel().astype(np.int64) - int(low), minlength=n_levels) for plane in stack)
        levels = np.arange(n_levels) + float(low)
    else:
        counts, borders = np.histogram(stack, _OTSU_BINS, (float(low), float(high)))
        levels = (borders[:-1] + borders[1:]) / 2
    weight, moment = np.cumsum(counts, dtype=float), np.cumsum(counts * levels)
    below, above = weight[:-1], weight[-1] - weight[:-1]
    gap = moment[:-1] / below - (moment[-1] - moment[:-1]) / above
    return float(levels[np.argmax(below * above * gap**2)])


def image_kind(image: ArrayLike) -> Kind:
    """`labels` where each value forms one compact, flat patch on a background of 0. A mask counts as `intensity`."""
    from scipy import ndimage

    stack = _as_stack(image)
    if stack.min() != 0 or not _could_be_labels(stack):
        return "intensity"
    touching = alike = 0
    for plane in stack:
        both = (plane[:, 1:] > 0) & (plane[:, :-1] > 0)
        touching += int(np.count_nonzero(both))
        alike += int(np.count_nonzero(both & (plane[:, 1:] == plane[:, :-1])))
    if alike < 0.5 * touching:
        return "intensity"
    labels = _renumbered(stack)
    boxes = ndimage.find_objects(labels)
    volumes = sum(np.bincount(plane.ravel().astype(np.intp), minlength=len(boxes) + 1) for plane in labels)
    volumes = np.asarray(volumes)[1:]
    if np.count_nonzero(volumes) < 2:
        return "intensity"
    room = np.array([labels[box].size if box else 0 for box in boxes])
    if volumes[volumes >= 0.1 * room].sum() >= 0.9 * volumes.sum():
        return "labels"
    if alike < 0.9 * touching:
        return "intensity"
    raise InputError(
        "the image has flat patches as a label image does, but the same value in far-apart places. "
        "Say which it is with --kind labels or --kind intensity"
    )


def _as_stack(image: ArrayLike) -> NDArray:
    array = np.asarray(image)
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif" or not array.size:
        raise InputError(f"an image must be numbers with axes (Z, Y, X) or (Y, X), not {array.dtype} {array.shape}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError("the image has voxels that are NaN or infinite; set them to the background's value")
    return (array.view(np.uint8) if array.dtype.kind == "b" else array).reshape(-1, *array.shape[-2:])


def _could_be_labels(stack: NDArray) -> bool:
    return bool(stack.min() >= 0) and (stack.dtype.kind != "f" or not any((plane % 1).any() for plane in stack))


def _renumbered(labels: NDArray) -> NDArray:
    """Labels that are small enough to index with."""
    if labels.dtype.kind != "f" and labels.max() <= _MOST_LEVELS:
        return labels
    values = np.unique(np.concatenate([np.zeros(1, labels.dtype), *map(np.unique, labels)]))
    return np.stack([np.searchsorted(values, plane).astype(np.int32) for plane in labels])
