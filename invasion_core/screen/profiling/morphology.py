"""Size, shape, invasion spectrum and skeleton: what a colony's mask alone tells."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from invasion_core.contours import Contours
from invasion_core.errors import require
from invasion_core.imaging import trace
from invasion_core.imaging.components import label_pieces
from invasion_core.layouts.attributes import N_HOLES
from invasion_core.screen.profiling.catalog import SPECTRUM_BANDS, band_name
from invasion_core.screen.profiling.moments import RegionMoments
from invasion_core.screen.profiling.regions import Regions, ratio
from invasion_core.shape.hull import feret_and_hull_area
from invasion_core.shape.spectra import spectrum
from invasion_core.values.arrays import Floats, to_numpy

skeletonize = require("skimage.morphology", "screen").skeletonize


def edge_pixels(regions: Regions) -> NDArray[np.bool_]:
    return ~np.logical_and.reduce([regions.neighbours(*step) for step in ((0, 1), (1, 0), (0, -1), (-1, 0))])


def measure_shapes(regions: Regions, moments: RegionMoments, edge: NDArray[np.bool_]) -> dict[str, Floats]:
    """Every feature of the mask, in pixels. Each label must be one 8-connected piece."""
    area, outlines = regions.area.astype(np.float64), trace(regions.labels, kind="labels")
    straight, slanted = (
        sum(regions.mean(~regions.neighbours(*step)) * area for step in steps)
        for steps in (((0, 1), (1, 0)), ((1, 1), (1, -1)))
    )
    perimeter = np.pi / 4 * (straight + slanted / 2**0.5)
    distance = np.abs(moments.places)
    mean, square = (regions.mean(edge * distance**power) / regions.mean(edge) for power in (1, 2))
    feret, convex_area = np.array([feret_and_hull_area(outlines[row]) for row in range(len(regions))]).T
    power = spectrum(outlines, threads=1)
    return {
        "area": area,
        "perimeter": perimeter,
        "diameter": np.sqrt(4 * area / np.pi),
        "feret_diameter": feret,
        "convex_area": convex_area,
        "solidity": area / convex_area,
        "circularity": 4 * np.pi * area / perimeter**2,
        "radial_variation": ratio(np.sqrt(np.maximum(square - mean**2, 0)), mean, 0.0),
        "spectral_power": power.sum(axis=1),
        **{band_name(first, last): power[:, first : last + 1].sum(axis=1) for first, last in SPECTRUM_BANDS},
        **moments.ellipse(),
        **moments.hu(),
        **moments.zernike(regions.reduce(np.maximum, distance) + 0.5),
        **_topology(regions, outlines),
    }


def _thin(regions: Regions) -> tuple[NDArray[np.bool_], Floats]:
    """For each pixel, whether it is on the skeleton, and its distance to the outside.

    Each colony gets a box of its own: touching colonies stay apart, and a thick one costs only its own box.
    """
    on_skeleton, depth = np.empty(len(regions.index), np.bool_), np.empty(len(regions.index))
    for start, stop in zip(regions.offsets[:-1], regions.offsets[1:], strict=True):
        y, x = (place[start:stop] - place[start:stop].min() + 1 for place in (regions.y, regions.x))
        box = np.zeros((y.max() + 2, x.max() + 2), np.bool_)
        box[y, x] = True
        nearest = ndimage.distance_transform_edt(box, return_distances=False, return_indices=True)[:, y, x]
        depth[start:stop] = np.hypot(nearest[0] - y, nearest[1] - x)
        on_skeleton[start:stop] = skeletonize(box)[y, x]
        if not on_skeleton[start:stop].any():
            on_skeleton[start + depth[start:stop].argmax()] = True
    return on_skeleton, depth


def _topology(regions: Regions, outlines: Contours) -> dict[str, Floats]:
    on_skeleton, depth = _thin(regions)
    labels = np.zeros_like(regions.labels)
    labels.put(regions.index[on_skeleton], regions.owner[on_skeleton] + 1)
    skeleton = Regions.of(labels)
    links = {step: skeleton.neighbours(*step) for step in ((0, 1), (1, 0), (0, -1), (-1, 0))}
    for down, right in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        # A diagonal step counts only where no pixel leads round the corner.
        links[down, right] = skeleton.neighbours(down, right) & ~links[down, 0] & ~links[0, right]
    degree = np.sum(list(links.values()), axis=0)
    length = skeleton.reduce(np.add, np.sum([linked * np.hypot(*step) / 2 for step, linked in links.items()], axis=0))
    endpoints = skeleton.reduce(np.add, (degree == 1).astype(np.float64))
    junctions = _count_clusters(skeleton, degree > 2)
    loops = to_numpy(outlines.attributes[N_HOLES]).astype(np.float64)
    # Euler's formula for a connected graph. A plain ring has no node, and is one branch.
    branches = np.maximum(endpoints + junctions - 1 + loops, length > 0)
    radius = regions.reduce(np.maximum, depth)
    return {
        "inscribed_radius": radius,
        "skeleton_length": length,
        "skeleton_reach": length / (2 * radius),
        "endpoints": endpoints,
        "junctions": junctions,
        "branches": branches,
        "loops": loops,
        "branch_length": ratio(length, branches, 0.0),
        "branch_thickness": skeleton.mean(2 * depth[on_skeleton] - 1),
    }


def _count_clusters(skeleton: Regions, chosen: NDArray[np.bool_]) -> Floats:
    """How many groups of touching chosen pixels each object has."""
    index, owner, labels = skeleton.index[chosen], skeleton.owner[chosen], np.zeros_like(skeleton.labels)
    labels.put(index, owner + 1)
    _, leaders = np.unique(label_pieces(labels).take(index), return_index=True)
    return np.bincount(owner[leaders], minlength=len(skeleton)).astype(np.float64)
