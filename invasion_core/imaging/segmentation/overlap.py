"""How outlines overlap each other and their image."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import require
from invasion_core.imaging.segmentation.found import Found


def overlaps(first: Sequence[NDArray[Any]], second: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    """Intersection over union of each pair of outlines, as a (len(first), len(second)) array."""
    shapely = require("shapely", "formats")
    ones, others = _regions(first), _regions(second)
    rows, columns = shapely.STRtree(others).query(ones)
    shared = shapely.area(shapely.intersection(ones[rows], others[columns]))
    ious = np.zeros((len(first), len(second)))
    ious[rows, columns] = shared / (shapely.area(ones[rows]) + shapely.area(others[columns]) - shared)
    return ious


def shares_inside(outlines: Sequence[NDArray[Any]], width: int, height: int) -> NDArray[np.float64]:
    """How much of each outline's area lies in an image. NaN if it has no area."""
    shapely = require("shapely", "formats")
    regions = _regions(outlines)
    inside = shapely.area(shapely.intersection(regions, shapely.box(0, 0, width, height)))
    with np.errstate(invalid="ignore"):
        return np.asarray(inside / shapely.area(regions))


def without_parts(found: Sequence[Found], most_covered: float, most_area: float = np.inf) -> list[Found]:
    """The surest first, less those of which larger ones cover a share of `most_covered`, and those over `most_area`."""
    shapely = require("shapely", "formats")
    regions = _regions([one.outline for one in found])
    areas = np.nan_to_num(shapely.area(regions))
    tree = shapely.STRtree(regions)
    kept = np.zeros(len(found), np.bool_)
    for index in np.argsort(-areas, kind="stable"):
        if 0 < areas[index] <= most_area:
            near = tree.query(regions[index])
            larger = shapely.union_all(regions[near[kept[near]]])
            kept[index] = larger.intersection(regions[index]).area < most_covered * areas[index]
    return sorted(compress(found, kept), key=lambda one: -one.confidence)


def _regions(outlines: Sequence[NDArray[Any]]) -> NDArray[np.object_]:
    """What each outline encloses, even if it crosses itself. None where it cannot enclose anything."""
    shapely = require("shapely", "formats")
    regions = np.full(len(outlines), None, object)
    for index, outline in enumerate(outlines):
        if len(outline) >= 3 and np.isfinite(outline).all():
            regions[index] = shapely.Polygon(outline)
    return shapely.make_valid(regions, method="structure", keep_collapsed=False)
