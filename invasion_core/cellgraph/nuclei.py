"""From a stack of nuclei, or a label image, to centroids."""

import math
import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core.cellgraph.graphs import positive_number
from invasion_core.cellgraph.voxel_kernels import count_levels, join_runs
from invasion_core.errors import InputError, ParameterError, whole_number
from invasion_core.imaging.runs import encode
from invasion_core.runtime.jit import frozen
from invasion_core.runtime.threads import thread_count, thread_map
from invasion_core.values.wording import counted

Kind = Literal["intensity", "labels"]

_OTSU_BINS = 256
# In micrometres. A lymphocyte's nucleus is twice as wide.
_LEAST_DIAMETER = 3.0
_LEAST_SHARE = 1 / 20
# No light microscope has finer pixels, so they would be in another unit.
_FINEST_PIXEL = 0.01
_MOST_LEVELS = 2**16
_VOXELS_AT_ONCE = 2**20


def centroids(
    image: ArrayLike,
    voxel_size: Sequence[float],
    *,
    kind: Kind | None = None,
    min_voxels: int | None = None,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """The x, y and (for a stack) z of each nucleus, in micrometres.

    Parameters
    ----------
    image : (Z, Y, X) or (Y, X) array
    voxel_size : x, y and (for a stack) z, in micrometres
    kind : `intensity` takes the connected voxels above Otsu's threshold, and `labels` each value but 0.
        The default is `image_kind(image)`
    min_voxels : smaller objects are left out. By default every label is kept, and a thresholded object is a speck
        if it is both under 3 micrometres across and under a twentieth of the typical one. A warning counts those
    """
    points, n_specks = find_nuclei(image, voxel_size, kind, min_voxels, threads)
    if n_specks and min_voxels is None:
        warnings.warn(f"left out {counted(n_specks, 'speck')}; min_voxels=1 keeps every object", stacklevel=2)
    return points


def find_nuclei(
    image: ArrayLike, voxel_size: Sequence[float], kind: Kind | None, min_voxels: int | None, threads: int | None
) -> tuple[NDArray[np.float64], int]:
    """`centroids`, and the number of objects left out."""
    stack, axes = _as_stack(image), np.ndim(image)
    if np.ndim(voxel_size) != 1 or not axes <= len(voxel_size) <= 3:
        raise ParameterError(f"voxel_size needs a size for each of {', '.join('xyz'[:axes])}, not {voxel_size!r}")
    sizes = [positive_number("a voxel size", size) for size in voxel_size[:axes]]
    if kind not in (None, "intensity", "labels"):
        raise ParameterError(f"kind must be 'intensity' or 'labels', not {kind!r}")
    least: float = 1 if min_voxels is None else whole_number("min_voxels", min_voxels, 1)
    height, kind = stack.shape[1], kind or image_kind(stack)
    if kind == "labels":
        if not _could_be_labels(stack):
            raise InputError("labels must be whole numbers, with 0 for the background and none below it")
        row, start, end, label = _runs_above(stack, None, threads)
        owners = np.unique(label, return_inverse=True)[1]
    else:
        row, start, end, _ = _runs_above(stack, otsu_threshold(stack, threads), threads)
        owners = np.arange(len(row))
        join_runs(np.searchsorted(row, np.arange(len(stack) * height + 1)), start, end, height, owners)
    length, (z, y) = (end - start).astype(np.float64), np.divmod(row, height)
    volumes = np.bincount(owners, length)
    sums = [np.bincount(owners, length * middle) for middle in (start + (length - 1) / 2, y, z)[:axes]]
    if min_voxels is None and kind == "intensity" and len(volumes):
        least = _least_voxels(volumes, sizes[: 2 + (len(stack) > 1)])
    return (np.array(sums) / volumes).T[volumes >= least] * sizes, int((volumes < least).sum())


def _least_voxels(volumes: NDArray, sizes: Sequence[float]) -> float:
    """A size alone would lose nuclei where the voxel size is a guess, and a share alone those beside a clump."""
    if min(sizes) < _FINEST_PIXEL:
        raise ParameterError(
            f"a voxel size of {min(sizes):g} cannot be in micrometres. Convert it, or give --min-voxels"
        )
    ball = math.pi / (2 * len(sizes)) * math.prod(_LEAST_DIAMETER / size for size in sizes)
    ascending = np.sort(volumes)
    typical = ascending[ascending.cumsum().searchsorted(volumes.sum() / 2)]
    return min(ball, _LEAST_SHARE * float(typical))


def _in_blocks(stack: NDArray) -> list[tuple[int, NDArray]]:
    """The rows of all planes in pieces that stay in the cache, each with the number of its first row."""
    rows = stack.reshape(-1, stack.shape[2])
    step = max(_VOXELS_AT_ONCE // rows.shape[1], 1)
    return [(first, rows[first : first + step]) for first in range(0, len(rows), step)]


def _runs_above(stack: NDArray, threshold: float | None, threads: int | None) -> list[NDArray]:
    """The row, start, end and value of each run of voxels above a threshold, or else of one label."""
    # Against a float, NumPy would first convert every voxel.
    level = threshold if threshold is None or stack.dtype.kind == "f" else math.floor(threshold)

    def find(block: tuple[int, NDArray]) -> tuple[NDArray, ...]:
        first, voxels = block
        runs = encode(voxels if level is None else voxels > level)
        wanted = runs.values != 0
        wanted[runs.ends_of_rows] = False
        kept = np.flatnonzero(wanted)
        row = np.searchsorted(runs.rows, kept, "right") + (first - 1)
        return row, runs.starts[kept], runs.starts[kept + 1], runs.values[kept]

    return [np.concatenate(parts) for parts in zip(*thread_map(find, _in_blocks(stack), threads), strict=True)]


def _histogram(stack: NDArray, low: np.integer, n_levels: int, threads: int | None) -> NDArray[np.int64]:
    def count(blocks: list[tuple[int, NDArray]]) -> NDArray[np.int64]:
        counts = np.zeros(n_levels, np.int64)
        for _, voxels in blocks:
            count_levels(frozen(voxels, voxels.dtype.newbyteorder("=")).ravel(), int(low.astype(np.int64)), counts)
        return counts

    blocks = _in_blocks(stack)
    n_jobs = min(thread_count(threads), len(blocks))
    return np.sum(thread_map(count, [blocks[job::n_jobs] for job in range(n_jobs)], threads), axis=0)


def otsu_threshold(stack: NDArray, threads: int | None = None) -> float:
    """The grey level that best splits the histogram in two (Otsu 1979). Nuclei lie above it."""
    low, high = stack.min(), stack.max()
    if low == high:
        return float(high)
    if stack.dtype.kind != "f" and (n_levels := int(high) - int(low) + 1) <= _MOST_LEVELS:
        counts = _histogram(stack, low, n_levels, threads)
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

    from scipy import ndimage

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
    if array.itemsize > 8:
        array = array.astype(np.float64)
    array = np.ascontiguousarray(array.view(np.uint8) if array.dtype.kind == "b" else array)
    return array.reshape(-1, *array.shape[-2:])


def _could_be_labels(stack: NDArray) -> bool:
    return bool(stack.min() >= 0) and (stack.dtype.kind != "f" or not any((plane % 1).any() for plane in stack))


def _renumbered(labels: NDArray) -> NDArray:
    """Labels that are small enough to index with."""
    if labels.dtype.kind != "f" and labels.max() <= _MOST_LEVELS:
        return labels
    values = np.unique(np.concatenate([np.zeros(1, labels.dtype), *map(np.unique, labels)]))
    return np.stack([np.searchsorted(values, plane).astype(np.int32) for plane in labels])
