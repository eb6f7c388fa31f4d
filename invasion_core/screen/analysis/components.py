"""Principal components, found without regard to which wells are treated."""

from dataclasses import dataclass

import numpy as np

from invasion_core.screen.analysis.grouping import Codes, Flags, Floats, blocks, group_means

MOST_COMPONENTS = 50

_EXPLAINED = 0.9
_NEGLIGIBLE = 1e-10
_CHANCE = 1e-3
_BLOCK = 2048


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
    return group_means(values, plate, int(plate.max()) + 1), len(plate) - len(np.unique(plate))


def principal_components(profiles: Floats, plate: Codes, reference: Flags, count: int | None) -> Components:
    """`count` components, or those that hold 90% of the variance and at least three.

    Directions and scales that were fitted to the controls alone would flatter the controls, and every other well
    would then look active. So wells are centred on their whole plate, and scaled by the spread of all wells. Only
    where that is more than the controls could hide by chance is the feature left large, as one that responds.
    """
    from scipy.special import chdtri

    (means, df), (n_wells, n_features) = _plate_means(profiles, plate), profiles.shape

    def centered(wells: slice) -> Floats:
        block = means[plate[wells]]
        return np.subtract(profiles[wells], block, out=block)

    steady = profiles[reference]
    control_means, control_df = _plate_means(steady, plate[reference])
    steady -= control_means[plate[reference]]
    most_variance = np.einsum("ij,ij->j", steady, steady) / chdtri(control_df, 1 - _CHANCE)
    if wide := n_wells < n_features:
        scaled = centered(slice(None))
        scale = np.minimum(np.einsum("ij,ij->j", scaled, scaled) / df, most_variance) ** -0.5
        scaled *= scale
        scatter = scaled @ scaled.T
    else:
        scatter = np.zeros((n_features, n_features))
        for block in map(centered, blocks(n_wells, _BLOCK)):
            scatter += block.T @ block
        scale = np.minimum(np.diag(scatter) / df, most_variance) ** -0.5
        scatter *= np.outer(scale, scale)
    values, vectors = np.linalg.eigh(scatter)
    values, vectors = values[::-1], vectors[:, ::-1]
    explained = values / np.trace(scatter)
    if count is None:
        count = min(max(int(np.searchsorted(np.cumsum(explained), _EXPLAINED)) + 1, 3), MOST_COMPONENTS)
    count = min(count, int((explained > _NEGLIGIBLE).sum()))
    loadings = scaled.T @ vectors[:, :count] / np.sqrt(values[:count]) if wide else vectors[:, :count]
    loadings = loadings * np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(count)])
    axes, offsets, squares = loadings * scale[:, None], np.empty((n_wells, count)), np.empty((n_wells, 1))
    for wells in blocks(n_wells, _BLOCK):
        block = centered(wells)
        offsets[wells], squares[wells, 0] = block @ axes, np.square(block, out=block) @ scale**2
    along = offsets**2
    remainders = squares - np.cumsum(along, axis=1)
    remainders[remainders < _NEGLIGIBLE * squares] = 0.0
    # A well pulls the components towards itself, which shrinks its remainder as leverage does a residual.
    leverage = 1 / np.bincount(plate)[plate, None] + np.cumsum(along / values[:count], axis=1)
    remainders /= np.maximum(1 - leverage, _NEGLIGIBLE)
    return Components(offsets + (means @ axes)[plate], loadings, explained[:count], remainders)
