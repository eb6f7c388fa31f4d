"""Finding colonies in the cell-body channel."""

import numpy as np
from scipy import ndimage

from invasion_core.imaging.components import LabelImage, keep_labels, label_pieces, typical_size
from invasion_core.imaging.projection import Plane
from invasion_core.imaging.threshold import above_background, fill_small_holes, large_pieces, niblack_threshold

# A threshold that misses more than this share of the nuclei's area, though it is stained, has cut through cells.
_MOST_UNCOVERED = 0.2
# The smoothing of a junctional stain, as a share of a nucleus's radius.
_GRAIN = 0.2
# A cell is about twice as wide as its nucleus.
_CELL_AREA = 4
# In nuclear radii: the disc that spans one cell's free surface with little sag.
_BAY = 3


def segment_colonies(
    plane: Plane, background: Plane, least_noise: float, radius: int, min_area: int, nuclei: LabelImage | None
) -> tuple[LabelImage, int]:
    """Median filter, background subtraction and Niblack's threshold. Specks and holes under `min_area` go.

    Also returns the area that the threshold alone gave, before the nuclei had a say.
    """
    flat, floor = above_background(plane, background, least_noise)
    labels = large_pieces(flat > niblack_threshold(flat, radius, floor), min_area)
    stained_area = int(np.count_nonzero(labels))
    if nuclei is not None:
        labels = _fit_to_nuclei(labels, flat, nuclei, floor, radius, min_area)
    return labels, stained_area


def _fit_to_nuclei(
    colonies: LabelImage, body: Plane, nuclei: LabelImage, floor: float, radius: int, min_area: int
) -> LabelImage:
    """Mend colonies by what nuclei show: they lie inside cells, and no colony is smaller than one of them.

    `body` is the colony image less its background, and nothing under `floor` is stained.
    """
    inside = nuclei > 0
    if not inside.any() or not colonies.any():
        return colonies
    area = typical_size(np.bincount(nuclei[inside]))
    stained = body[inside] > floor
    if np.count_nonzero(stained & (colonies[inside] == 0)) > _MOST_UNCOVERED * len(stained):
        # Junctions or membranes outshine the cells. Their light is capped at that of the cells' insides.
        reach = np.sqrt(area / np.pi)
        smooth = ndimage.gaussian_filter(body, _GRAIN * reach)
        capped = np.minimum(smooth, np.quantile(smooth[inside][stained], 0.25))
        mask = (capped > niblack_threshold(capped, radius, floor)) | (colonies > 0)
        mask |= np.isin(nuclei, nuclei[inside & mask])
        colonies = _close_each(label_pieces(fill_small_holes(mask, int(_CELL_AREA * area))), _BAY * reach)
    sizes = np.bincount(colonies.ravel())
    has_nucleus = np.bincount(colonies[inside], minlength=len(sizes)) >= area / 4
    return keep_labels(colonies, (has_nucleus | (sizes >= area)) & (sizes >= min_area))


def _close_each(colonies: LabelImage, radius: float) -> LabelImage:
    """Fill each colony's bays that a disc does not fit, since a cell's free surface has no junctions to stain."""
    margin = int(radius) + 2
    closed = colonies.copy()
    for label, box in enumerate(ndimage.find_objects(colonies), 1):
        near = ndimage.distance_transform_edt(~np.pad(colonies[box] == label, margin)) <= radius
        filled = (ndimage.distance_transform_edt(near) > radius)[margin:-margin, margin:-margin]
        closed[box][filled & (closed[box] == 0)] = label
    return label_pieces(closed)
