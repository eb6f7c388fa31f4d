"""Comparing arms by one number for each animal, between the replicates that the study has."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from invasion_core.growth.curves import Curves
from invasion_core.stats.unit_means import Estimate, mean_of_units
from invasion_core.tables.groups import sorted_groups
from invasion_core.values.arrays import Codes, Floats


class Contrast(NamedTuple):
    estimate: float
    low: float
    high: float
    p_value: float


class AnimalValues(NamedTuple):
    arm: Codes
    cluster: Codes
    """Each animal is its own, where no cages or donors are modelled."""
    value: Floats


def per_animal(curves: Curves, units: Codes, values: Floats) -> AnimalValues:
    """The mean over each animal's units."""
    animal, firsts = sorted_groups(curves.unit_animal[units])
    cluster = curves.unit_cage if curves.clustered else curves.unit_animal
    means = np.bincount(animal, values) / np.bincount(animal)
    return AnimalValues(curves.unit_arm[units[firsts]], cluster[units[firsts]], means)


def contrast_arms(animals: AnimalValues, weights: Mapping[int, float], confidence: float) -> Contrast:
    """A weighted sum of arms' means: a paired t test where clusters hold all these arms, and otherwise Welch's.

    An arm with one replicate gives no interval or p-value.
    """
    clusters, cluster = np.unique(animals.cluster, return_inverse=True)
    means = np.full((len(weights), len(clusters)), np.nan)
    for row, arm in zip(means, weights, strict=True):
        own = animals.arm == arm
        counts = np.bincount(cluster[own], minlength=len(clusters))
        np.divide(np.bincount(cluster[own], animals.value[own], len(clusters)), counts, out=row, where=counts > 0)
    terms = (means * np.array(list(weights.values()))[:, None])[:, :, None]
    if np.isnan(terms).all(axis=1).any():
        return Contrast(np.nan, np.nan, np.nan, np.nan)
    # Pairing a few of the clusters would leave too few degrees of freedom, and ignoring it is safe.
    paired = np.count_nonzero(~np.isnan(terms.sum(axis=0))) >= max(2, 0.75 * len(clusters))
    samples = [terms.sum(axis=0)] if paired else list(terms)
    estimate = reduce(Estimate.plus, (mean_of_units(sample, np.zeros_like(sample)) for sample in samples))
    effect, margin = float(estimate.effect[0]), float(estimate.margin(confidence)[0])
    return Contrast(effect, effect - margin, effect + margin, float(estimate.p_value[0]))
