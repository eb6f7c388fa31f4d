"""Label images: a number for each connected piece. `tracing` finds the same pieces, as outlines."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import require
from invasion_core.runtime.jit import inline

LabelImage = NDArray[np.int32]


def label_pieces(ids: NDArray[Any], *, corners: bool = True) -> LabelImage:
    """Number each connected piece of one value from 1, in raster order, in a plane or a stack. 0 stays 0.

    Without `corners`, pixels are joined only by a side.
    """
    pieces = require("skimage.measure", "formats").label(ids, connectivity=ids.ndim if corners else 1)
    return pieces.astype(np.int32, copy=False)


@inline
def root_of(parent: NDArray[Any], node: int) -> int:
    """For kernels that join pieces: the node that stands for this one's piece. It shortens the way there."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


def keep_labels(labels: LabelImage, kept: NDArray[np.bool_]) -> LabelImage:
    """Number the labels for which `kept` is true from 1, and clear the others."""
    kept = np.concatenate([[False], kept[1:]])
    return np.where(kept, np.cumsum(kept), 0).astype(np.int32).take(labels)


def typical_size(sizes: NDArray[Any]) -> float:
    """The median with each object weighted by its size, so that a swarm of specks does not set the standard."""
    if not sizes.any():
        return 0.0
    return float(np.quantile(sizes, 0.5, weights=sizes, method="inverted_cdf"))
