"""Which rows are sections of one object in a stack."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.tables.groups import Rows, distinct_rows, sorted_groups
from invasion_core.tables.object_rules import is_vizgen
from invasion_core.values.arrays import Floats
from invasion_core.values.numeric import is_marked, numbers


def stacked_objects(table: pa.Table, images: Rows, area: Floats) -> Rows | None:
    """A code per row for its object, or None if no rows are planes. `images` has a code for each stack."""
    names = table.column_names
    if is_vizgen(names):
        own = distinct_rows(table, ["EntityID"])[0]
        return _apart(sorted_groups(images, own)[0], ~np.isfinite(numbers(table, "ZIndex")))
    if not {"n_pixels", "z", "label"} <= set(names):
        return None
    z, label = numbers(table, "z"), numbers(table, "label")
    in_stack = np.isfinite(z) & np.isfinite(numbers(table, "n_pixels"))
    objects = _apart(sorted_groups(images, label)[0], ~in_stack)
    # Labels that run from 1 to n in every plane were given plane by plane, and say nothing of identity.
    planes = sorted_groups(images, z)[0]
    highest = np.zeros(planes.max(initial=0) + 1)
    np.fmax.at(highest, planes, label)
    has_gaps = (highest != np.bincount(planes, minlength=len(highest)))[planes]
    renumbered = in_stack & ~np.isin(images, images[has_gaps])
    renumbered |= in_stack & is_marked(table, "binary")
    rows = np.flatnonzero(renumbered & np.isfinite(area))
    if len(rows) and {"centroid_x", "centroid_y"} <= set(names):
        centres = np.column_stack([numbers(table, "centroid_x"), numbers(table, "centroid_y")])
        linked = _link(centres[rows], np.sqrt(area[rows] / np.pi), images[rows], z[rows])
        objects[rows] = objects.max() + 1 + linked
    return sorted_groups(objects)[0]


def _apart(objects: Rows, alone: NDArray[np.bool_]) -> Rows:
    return np.where(alone, len(objects) + np.arange(len(objects)), objects)


def _link(centres: Floats, radii: Floats, images: Rows, z: Floats) -> Rows:
    """Join each section to the nearest in the plane above and below, if either one's disc holds the other's centre."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    reach = radii.max() + 1
    # Planes and stacks lie too far apart for a search to stray into another.
    points = np.column_stack([centres, 2 * reach * z, 2 * reach * images])
    tree, pairs = KDTree(points), []
    for step in (-1, 1):
        distances, nearest = tree.query(points + np.array([0, 0, 2 * reach * step, 0]), distance_upper_bound=reach)
        rows = np.flatnonzero(np.isfinite(distances))
        rows = rows[distances[rows] <= np.maximum(radii[rows], radii[nearest[rows]])]
        pairs.append([rows, nearest[rows]])
    first, second = np.concatenate(pairs, axis=1)
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(len(z), len(z)))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)
