"""Principal components, found without regard to which wells are treated."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from invasion_core.stats.summaries import means_by_code
from invasion_core.values.arrays import Codes, Flags, Floats

MOST_COMPONENTS = 50

_EXPLAINED = 0.9
_NEGLIGIBLE = 1e-10
_CHANCE = 1e-3


@dataclass(frozen=True)
class Components:
    scores: Floats
    """Wells by components, with the controls near the origin."""
    loadings: Floats
    """Features by components."""
    explained: Floats
    """Each component's share of the variance."""
    remainders: Floats
    """For each well and component, the well's squared distance from its plate's mean outside the components so far."""

    @property
    def names(self) -> list[str]:
        return [f"pc{number}" for number in range(1, len(self.explained) + 1)]


def _plate_means(values: Floats, plate: Codes) -> tuple[Floats, int]:
    """Each plate's mean row, and the degrees of freedom that are left."""
    return means_by_code(values, plate, int(plate.max()) + 1), len(plate) - len(np.unique(plate))


def principal_components(profiles: Floats, plate: Codes, reference: Flags, count: int | None) -> Components:
    """`count` components, or those that hold 90% of the variance and at least three.

    Directions and scales that were fitted to the controls alone would flatter the controls, and every other well
    would then look active. So wells are centred on their whole plate, and scaled by the spread of all wells. Only
    where that is more than the controls could hide by chance is the feature left large, as one that responds.
    """
    means, df = _plate_means(profiles, plate)
    scaled = profiles - means[plate]
    variance = np.einsum("ij,ij->j", scaled, scaled) / df
    scale = np.minimum(variance, _most_variance(profiles[reference], plate[reference])) ** -0.5
    scaled *= scale
    loadings, eigenvalues, explained = _leading_axes(scaled, count)

    offsets = scaled @ loadings
    squares = np.vecdot(scaled, scaled)[:, None]
    along = offsets**2
    remainders = squares - np.cumsum(along, axis=1)
    remainders[remainders < _NEGLIGIBLE * squares] = 0.0
    # A well pulls the components towards itself, which shrinks its remainder as leverage does a residual.
    leverage = 1 / np.bincount(plate)[plate, None] + np.cumsum(along / eigenvalues, axis=1)
    remainders /= np.maximum(1 - leverage, _NEGLIGIBLE)
    plate_scores = (means * scale) @ loadings
    return Components(offsets + plate_scores[plate], loadings, explained, remainders)


def _most_variance(controls: Floats, plate: Codes) -> Floats:
    """The upper confidence limit of each feature's variance among the controls of a plate."""
    means, df = _plate_means(controls, plate)
    return ((controls - means[plate]) ** 2).sum(axis=0) / chdtri(df, 1 - _CHANCE)


def _leading_axes(centered: Floats, count: int | None) -> tuple[Floats, Floats, Floats]:
    """The loadings, and each component's sum of squares and share of the variance."""
    n_wells, n_features = centered.shape
    # Both products have the same eigenvalues, so the smaller one serves.
    wide = n_wells < n_features
    scatter = centered @ centered.T if wide else centered.T @ centered
    values, vectors = np.linalg.eigh(scatter)
    values, vectors = values[::-1], vectors[:, ::-1]
    explained = values / np.trace(scatter)
    if count is None:
        enough = int(np.searchsorted(np.cumsum(explained), _EXPLAINED)) + 1
        count = min(max(enough, 3), MOST_COMPONENTS)
    count = min(count, int((explained > _NEGLIGIBLE).sum()))
    loadings = vectors[:, :count]
    if wide:
        loadings = centered.T @ loadings / np.sqrt(values[:count])
    largest = loadings[np.abs(loadings).argmax(axis=0), np.arange(count)]
    return loadings * np.sign(largest), values[:count], explained[:count]
