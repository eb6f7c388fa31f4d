"""Finding colonies in the cell-body channel."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.imaging.components import LabelImage, keep_labels, label_pieces, typical_size
from invasion_core.screen.profiling.background import NOISE_MULTIPLE, Blocks, flatten
from invasion_core.screen.profiling.projection import Plane, median_filter

_NIBLACK_K = 0.2
# The threshold's bounds, as shares of the brightness of the objects nearby.
_LEAST_SHARE, _MOST_SHARE = 0.25, 0.5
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
    flat, noise = flatten(median_filter(plane), background)
    floor = NOISE_MULTIPLE * max(noise, least_noise)
    mask = flat > niblack_threshold(flat, radius, floor)
    labels = label_pieces(_fill_small_holes(mask, min_area))
    labels = keep_labels(labels, np.bincount(labels[labels > 0], minlength=1) >= min_area)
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
        colonies = _close_each(label_pieces(_fill_small_holes(mask, int(_CELL_AREA * area))), _BAY * reach)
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


def niblack_threshold(flat: Plane, radius: int, floor: float) -> Plane:
    """The local mean plus k standard deviations, bounded.

    Unbounded, it cuts through the noise where a window holds no colony, and through the colony where it holds
    nothing else. E[x^2] / E[x] is the brightness of a window's objects, however little of it they cover.
    """
    blocks = Blocks(flat.shape, radius)
    signal = np.where(flat > floor, flat, np.float32(0))
    mean, square, total, power = (
        ndimage.uniform_filter(blocks.shrink(values**degree), 2 * blocks.radius + 1)
        for values in (flat, signal)
        for degree in (1, 2)
    )
    niblack = mean + _NIBLACK_K * np.sqrt(np.maximum(square - mean**2, 0))
    brightness = np.divide(power, total, out=np.zeros_like(total), where=total > 1e-9 * floor)
    return blocks.enlarge(np.maximum(np.clip(niblack, _LEAST_SHARE * brightness, _MOST_SHARE * brightness), floor))


def _fill_small_holes(mask: NDArray[np.bool_], min_area: int) -> NDArray[np.bool_]:
    gaps = label_pieces(~mask, corners=False)
    small = np.bincount(gaps.ravel()) < min_area
    small[0] = True
    return small.take(gaps)
