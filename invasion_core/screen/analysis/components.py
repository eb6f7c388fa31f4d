"""Principal components, found without regard to which wells are treated."""

from dataclasses import dataclass

import numpy as np

from invasion_core.screen.analysis.grouping import Codes, Flags, Floats, group_means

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


def within_plates(values: Floats, plate: Codes) -> tuple[Floats, int]:
    """Rows less the mean of their plate, and the degrees of freedom that are left."""
    centered = group_means(values, plate, int(plate.max()) + 1)[plate]
    return np.subtract(values, centered, out=centered), len(plate) - len(np.unique(plate))


def principal_components(profiles: Floats, plate: Codes, reference: Flags, count: int | None) -> Components:
    """`count` components, or those that hold 90% of the variance and at least three.

    Directions and scales that were fitted to the controls alone would flatter the controls, and every other well
    would then look active. So wells are centred on their whole plate, and scaled by the spread of all wells. Only
    where that is more than the controls could hide by chance is the feature left large, as one that responds.
    """
    from scipy.special import chdtri

    centered, df = within_plates(profiles, plate)
    steady, control_df = within_plates(profiles[reference], plate[reference])
    variance = np.minimum(
        np.einsum("ij,ij->j", centered, centered) / df,
        np.einsum("ij,ij->j", steady, steady) / chdtri(control_df, 1 - _CHANCE),
    )
    scale = 1 / np.sqrt(variance)
    centered *= scale
    wide = len(centered) < centered.shape[1]
    values, vectors = np.linalg.eigh(centered @ centered.T if wide else centered.T @ centered)
    values, vectors = values[::-1], vectors[:, ::-1]
    explained = values / values.sum()
    if count is None:
        count = min(max(int(np.searchsorted(np.cumsum(explained), _EXPLAINED)) + 1, 3), MOST_COMPONENTS)
    count = min(count, int((explained > _NEGLIGIBLE).sum()))
    loadings = centered.T @ vectors[:, :count] / np.sqrt(values[:count]) if wide else vectors[:, :count]
    loadings = loadings * np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(count)])
    squares = np.einsum("ij,ij->i", centered, centered)[:, None]
    along = (centered @ loadings) ** 2
    remainders = squares - np.cumsum(along, axis=1)
    remainders[remainders < _NEGLIGIBLE * squares] = 0.0
    # A well pulls the components towards itself, which shrinks its remainder as leverage does a residual.
    leverage = 1 / np.bincount(plate)[plate, None] + np.cumsum(along / values[:count], axis=1)
    remainders /= np.maximum(1 - leverage, _NEGLIGIBLE)
    return Components(profiles @ (loadings * scale[:, None]), loadings, explained[:count], remainders)
