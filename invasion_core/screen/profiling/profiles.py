"""A well's profile, from the colonies of its sites."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from invasion_core.imaging.segmentation.found import Segmenter
from invasion_core.screen.profiling.catalog import CLASSES, OBJECT_NAMES, POPULATIONS, PROFILE_NAMES
from invasion_core.screen.profiling.classifier import DEFAULT_CLASSIFIER, Classifier
from invasion_core.screen.profiling.regions import ratio
from invasion_core.screen.profiling.sites import MeasuredSite, ProfileSettings, measure_site
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import Codes, Flags, Floats


class WellProfile(NamedTuple):
    status: str
    """`ok`, or `empty` for a well without a colony."""
    features: dict[str, float]
    """NaN where there is nothing to measure, as for the mean area of branched colonies in a well with none."""
    objects: pa.Table
    """A row per colony."""
    sites: Sequence[MeasuredSite]
    """Each site's projections and label images."""
    n_left_out: int
    """The colonies that the image's edge cuts, and that therefore enter only the counts and the coverage."""


def profile_well(
    colonies: ArrayLike,
    nuclei: ArrayLike | None = None,
    *,
    colony_mask: ArrayLike | None = None,
    nucleus_mask: ArrayLike | None = None,
    model: Segmenter | None = None,
    pixel_size: float = 1.0,
    ball_radius: int = 100,
    min_colony_area: int = 40,
    nucleus_sigma: float | None = None,
    classifier: Classifier = DEFAULT_CLASSIFIER,
) -> WellProfile:
    """Project, segment, class and measure one well, after Di et al. 2014, PLoS ONE.

    Parameters
    ----------
    colonies, nuclei : (Z, Y, X) stacks or (Y, X) images, bright on dark, of cell bodies and of DNA
    colony_mask, nucleus_mask : (Y, X) label or binary images that take the place of segmentation
    model : from `load_segmenter`, to find the colonies in place of the threshold, as bright field and DIC need
    pixel_size : scales lengths and areas; the next three settings stay in pixels
    ball_radius : the scale of the background, and of Niblack's window
    min_colony_area : smaller pieces are dropped, and smaller holes filled
    nucleus_sigma : the smoothing before the watershed, which then runs on the projection. By default the scale comes
        from the image, and a stack that resolves nuclei in depth is split in 3D
    classifier : from `train_classifier`
    """
    settings = ProfileSettings(pixel_size, ball_radius, min_colony_area, nucleus_sigma, classifier)
    return pool_sites([measure_site(colonies, nuclei, (colony_mask, nucleus_mask), settings, model)])


def pool_sites(sites: Sequence[MeasuredSite]) -> WellProfile:
    """The profile of all colonies of a well's sites. Counts are per site, so a lost site does not halve them."""
    objects = {name: np.concatenate([site.objects[name] for site in sites]) for name in sites[0].objects}
    branched = np.concatenate([site.branched for site in sites])
    matrix = np.column_stack([objects[name] for name in OBJECT_NAMES])
    pixels = np.concatenate([np.bincount(site.colonies[site.colonies > 0], minlength=1)[1:] for site in sites])
    groups = dict(zip(POPULATIONS, (np.ones_like(branched), ~branched, branched), strict=True))
    described = _described(objects["touches_border"], pixels)
    weights = np.where(described, pixels, 0)
    n_nuclei, image_area = np.sum([site.n_nuclei for site in sites]), sum(site.colonies.size for site in sites)
    well = {
        **{f"{name}_count": rows.sum() / len(sites) for name, rows in groups.items()},
        **{f"{name}_coverage": pixels[rows].sum() / image_area for name, rows in groups.items()},
        "branched_fraction": ratio(branched[described].sum(), described.sum()),
        "branched_area_fraction": ratio(weights[branched].sum(), weights.sum()),
        "weighted_spectral_power": ratio(weights @ objects["spectral_power"], weights.sum()),
        "nuclei_count": n_nuclei / len(sites),
        "free_nuclei_fraction": 1 - ratio(objects["nuclei"].sum(), n_nuclei),
    }
    summaries = [_summarize(matrix[rows & described]) for rows in groups.values()]
    values = np.concatenate([np.array(list(well.values())), *summaries])
    subpopulation = [CLASSES[flag] for flag in branched.tolist()]
    table = result_table({"colony": objects.pop("colony"), "subpopulation": subpopulation, **objects})
    features = dict(zip(PROFILE_NAMES, values.tolist(), strict=True))
    return WellProfile("ok" if len(matrix) else "empty", features, table, sites, int((~described).sum()))


def _described(is_cut: Flags, pixels: Codes) -> Flags:
    """The colonies whose sizes and shapes describe the well. Those that the image's edge cuts have false ones."""
    # Without a spheroid or a network that reaches the edge, only the specks around it would be left.
    if 2 * pixels[is_cut].sum() > pixels.sum():
        return np.ones_like(is_cut)
    return ~is_cut


def _summarize(matrix: Floats) -> Floats:
    """Each column's mean and sample standard deviation in turn, over the rows that have a value."""
    count = np.count_nonzero(~np.isnan(matrix), axis=0)
    mean = ratio(np.nansum(matrix, axis=0), count)
    return np.column_stack([mean, np.sqrt(ratio(np.nansum((matrix - mean) ** 2, axis=0), count - 1))]).ravel()
