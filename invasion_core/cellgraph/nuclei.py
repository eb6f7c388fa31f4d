"""From a stack of nuclei, or a label image, to centroids."""

import math
import warnings
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core.errors import InputError, ParameterError, one_of, positive_number, whole_number
from invasion_core.imaging.components import typical_size
from invasion_core.imaging.mask_values import bright_on_dark
from invasion_core.imaging.runs import encode
from invasion_core.runtime.threads import thread_map
from invasion_core.values.wording import counted

Kind = Literal["intensity", "labels"]

# In micrometres. A lymphocyte's nucleus is twice as wide.
_LEAST_DIAMETER = 3.0
_LEAST_SHARE = 1 / 20
# No light microscope has finer pixels, so they would be in another unit.
_FINEST_PIXEL = 0.01
_MOST_LEVELS = 2**16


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
    kind : `intensity` takes the voxels above Otsu's threshold and splits nuclei that touch, and `labels` takes
        each value but 0. The default is `image_kind(image)`
    min_voxels : smaller objects are left out. By default every label is kept, and a thresholded object is a speck
        if it is both under 3 micrometres across and under a twentieth of the typical one. A warning counts those
    """
    points, n_specks = find_centroids(image, voxel_size, kind, min_voxels, threads)
    if n_specks and min_voxels is None:
        warnings.warn(f"left out {counted(n_specks, 'speck')}; `min_voxels=1` keeps every object", stacklevel=2)
    return points


def find_centroids(
    image: ArrayLike, voxel_size: Sequence[float], kind: Kind | None, min_voxels: int | None, threads: int | None
) -> tuple[NDArray[np.float64], int]:
    """`centroids`, and the number of objects left out."""
    stack, axes = _as_stack(image), np.ndim(image)
    if np.ndim(voxel_size) != 1 or not axes <= len(voxel_size) <= 3:
        raise ParameterError(f"`voxel_size` needs a size for each of {', '.join('xyz'[:axes])}, not {voxel_size!r}")
    sizes = [positive_number("a voxel size", size) for size in voxel_size[:axes]]
    one_of("kind", kind, (None, *get_args(Kind)))
    least: float = 1 if min_voxels is None else whole_number("min_voxels", min_voxels, 1)
    if kind is None:
        stack = _as_stack(bright_on_dark(stack))
        kind = image_kind(stack)
    if kind == "labels":
        if not _could_be_labels(stack):
            raise InputError("labels must be whole numbers, with 0 for the background and none below it")
        labels = stack
    else:
        from invasion_core.imaging.nuclei import above_otsu, split_nuclei

        labels = split_nuclei(stack, above_otsu(stack), threads)
    volumes, centres = _volumes_and_centres(labels, threads)
    if min_voxels is None and kind == "intensity" and len(volumes):
        least = _least_voxels(volumes, sizes if len(stack) > 1 else sizes[:2])
    return centres[volumes >= least, :axes] * sizes, int((volumes < least).sum())


def _least_voxels(volumes: NDArray, sizes: Sequence[float]) -> float:
    """A size alone would lose nuclei where the voxel size is a guess, and a share alone those beside a clump."""
    if min(sizes) < _FINEST_PIXEL:
        raise ParameterError(
            f"a voxel size of {min(sizes):g} cannot be in micrometres. Convert it, or give `min_voxels`"
        )
    ball = math.pi / (2 * len(sizes)) * math.prod(_LEAST_DIAMETER / size for size in sizes)
    return min(ball, _LEAST_SHARE * typical_size(volumes))


def _volumes_and_centres(labels: NDArray, threads: int | None) -> tuple[NDArray, NDArray]:
    """Each label's number of voxels and its mean x, y and z, from its runs along x."""

    def runs_in(z: int) -> tuple[NDArray, ...]:
        runs = encode(labels[z])
        wanted = runs.values != 0
        wanted[runs.ends_of_rows] = False
        kept = np.flatnonzero(wanted)
        start, length = runs.starts[kept], runs.starts[kept + 1] - runs.starts[kept]
        y = np.searchsorted(runs.rows, kept, "right") - 1
        return runs.values[kept], length, start + (length - 1) / 2, y, np.full(len(kept), z)

    planes = thread_map(runs_in, range(len(labels)), threads)
    label, length, *middles = (np.concatenate(parts) for parts in zip(*planes, strict=True))
    owners = np.unique(label, return_inverse=True)[1]
    volumes = np.bincount(owners, length)
    return volumes, np.column_stack([np.bincount(owners, length * middle) / volumes for middle in middles])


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
        "Say which it is with `kind='labels'` or `kind='intensity'`"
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
