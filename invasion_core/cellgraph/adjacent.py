"""Which of two or more points are adjacent, whatever their distance: by Delaunay's triangles, or as the nearest."""

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError

# Points that stray from a line or plane by less than this share of their extent lie in it.
_FLAT = 1e-7
# Qhull loses neighbours to rounding where points lie this many times their extent from the origin.
_FAR = 10


def nearest_pairs(points: NDArray[np.float64], count: int) -> NDArray[np.int64]:
    """Each point, with each of the `count` others that are nearest to it."""
    from scipy.spatial import KDTree

    count = min(count, len(points) - 1)
    found = KDTree(points).query(points, count + 1)[1]
    is_other = found != np.arange(len(points))[:, None]
    # Among many points at one place, a point may not find itself.
    is_other[is_other.all(axis=1), -1] = False
    return np.column_stack([np.arange(len(points)).repeat(count), found[is_other]])


def delaunay_pairs(points: NDArray[np.float64]) -> NDArray[np.int64]:
    """Points in a plane are triangulated in it, those on a line form a chain, and a repeated one joins its twin."""
    from scipy.spatial import Delaunay, QhullError

    extents = np.ptp(points, axis=0)
    if extents.any():
        points = points[:, extents > 0]
    centred = points - points.mean(axis=0)
    _, spreads, directions = np.linalg.svd(centred, full_matrices=False)
    rank = np.count_nonzero(spreads > _FLAT * spreads[0])
    if rank < 2:
        chain = np.argsort(centred @ directions[0], kind="stable")
        return np.column_stack([chain[:-1], chain[1:]])
    if rank < points.shape[1]:
        points = centred @ directions[:rank].T
    elif np.abs(points).max() > _FAR * extents.max():
        points = centred
    try:
        mesh = Delaunay(points)
    except QhullError as error:
        raise InputError(f"the nuclei cannot be triangulated: {str(error).splitlines()[0]}") from error
    starts, others = mesh.vertex_neighbor_vertices
    pairs = np.column_stack([np.arange(len(points)).repeat(np.diff(starts)), others])
    twins = mesh.coplanar[:, [0, 2]]
    return np.concatenate([pairs, twins[twins[:, 0] < len(points)]])
