"""Intensity, weighted moments, wavelets and co-occurrence: what one channel tells about each colony."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from invasion_core.errors import require
from invasion_core.imaging.projection import Plane
from invasion_core.screen.profiling.catalog import GREY_LEVELS, PAIR_DISTANCE, WAVELET_LEVELS
from invasion_core.screen.profiling.moments import Complex, RegionMoments
from invasion_core.screen.profiling.regions import Regions, ratio
from invasion_core.values.arrays import Floats

pywt = require("pywt", "screen")

Pairs = list[tuple[NDArray[np.intp], NDArray[np.intp]]]

_QUANTILES = {"min": 0.0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1.0}


def pixel_pairs(regions: Regions) -> Pairs:
    """For each of four directions, the pairs within one object: a pixel of `regions`, and a place in the image."""
    pairs = []
    for down, right in np.array([(0, 1), (1, 0), (1, 1), (1, -1)]) * PAIR_DISTANCE:
        first = np.flatnonzero(regions.neighbours(down, right))
        pairs.append((first, regions.index.take(first) + (down * regions.labels.shape[1] + right)))
    return pairs


def measure_channel(
    regions: Regions, flat: Plane, centre: Complex, edge: NDArray[np.bool_], pairs: Pairs
) -> dict[str, Floats]:
    """The features of an image whose background is subtracted. `centre` is each mask's centroid."""
    values = flat.take(regions.index).astype(np.float64)
    mean, quantiles = regions.mean(values), _quantiles(regions, values)
    weighted = RegionMoments(regions, np.maximum(values, 0))
    return {
        "mean": mean,
        "sd": np.sqrt(regions.mean((values - mean.take(regions.owner)) ** 2)),
        **quantiles,
        "total": mean * regions.area,
        "edge_mean": regions.mean(values * edge) / regions.mean(edge),
        "displacement": np.abs(weighted.centre - centre) / np.sqrt(4 * regions.area / np.pi),
        **weighted.hu(),
        **_wavelets(regions, flat),
        **_cooccurrence(regions, values, quantiles["min"], quantiles["max"], pairs),
    }


def _quantiles(regions: Regions, values: Floats) -> dict[str, Floats]:
    levels = list(_QUANTILES.values())
    found = np.array([np.quantile(part, levels) for part in np.split(values, regions.offsets[1:-1])])
    return dict(zip(_QUANTILES, found.T, strict=True))


def _wavelets(regions: Regions, flat: Plane) -> dict[str, Floats]:
    """Each pixel takes the coefficients of the block that holds it."""
    features, approximation = {}, flat
    for level in range(1, WAVELET_LEVELS + 1):
        approximation, details = pywt.dwt2(approximation, "haar")
        block = (regions.y >> level) * approximation.shape[1] + (regions.x >> level)
        across, down, diagonal = (regions.mean(detail.take(block).astype(np.float64) ** 2) for detail in details)
        features[f"wavelet_{level}_axial"] = np.sqrt((across + down) / 2)
        features[f"wavelet_{level}_diagonal"] = np.sqrt(diagonal)
    return features


def _cooccurrence(regions: Regions, values: Floats, least: Floats, most: Floats, pairs: Pairs) -> dict[str, Floats]:
    """Grey levels span each object's own range, so that texture does not repeat brightness."""
    scaled = (values - least.take(regions.owner)) * ratio(np.array(GREY_LEVELS), most - least, 0.0).take(regions.owner)
    grey = np.minimum(scaled, GREY_LEVELS - 1).astype(np.uint8)
    image = np.zeros(regions.labels.size, np.uint8)
    image[regions.index] = grey
    rows = (regions.owner * GREY_LEVELS + grey) * GREY_LEVELS
    cells = np.concatenate([rows.take(first) + image.take(second) for first, second in pairs])
    counts = np.bincount(cells, minlength=len(regions) * GREY_LEVELS**2).reshape(-1, GREY_LEVELS, GREY_LEVELS)
    both_ways = (counts + counts.transpose(0, 2, 1)).reshape(len(regions), -1)
    share = ratio(both_ways, both_ways.sum(axis=1, keepdims=True))
    first, second = np.indices((GREY_LEVELS, GREY_LEVELS), np.float64).reshape(2, -1)
    contrast, variance = share @ (first - second) ** 2, share @ first**2 - (share @ first) ** 2
    return {
        "contrast": contrast,
        "correlation": 1 - contrast / (2 * np.maximum(variance, 1e-12)),
        "homogeneity": share @ (1 / (1 + (first - second) ** 2)),
        "uniformity": (share**2).sum(axis=1),
        "entropy": entr(share).sum(axis=1),
    }
