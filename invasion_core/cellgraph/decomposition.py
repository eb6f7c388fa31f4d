"""Tucker3, PARAFAC and SVD models of arrays whose first axis is the metrics. NaN marks a missing cell."""

from dataclasses import dataclass

import numpy as np

from invasion_core.errors import require
from invasion_core.values.arrays import Floats

EXPLAINED = 0.95
_RANK_ROUNDS = 5
_PARAFAC_STARTS = 3
# A slight ridge keeps PARAFAC from pairs of huge components that cancel.
_RIDGE = 1e-3


@dataclass(frozen=True)
class Decomposition:
    """`factors` has a matrix per axis. `fitted` covers missing cells too; `residuals` is NaN there."""

    factors: list[Floats]
    fitted: Floats
    residuals: Floats
    explained: float

    @property
    def ranks(self) -> tuple[int, ...]:
        return tuple(factor.shape[1] for factor in self.factors)

    @property
    def t_squared(self) -> Floats:
        """Hotelling's T^2 of each metric's scores, about zero, so that a metric's sign cannot matter."""
        scores = self.factors[0]
        return (len(scores) - 1) * np.einsum("ir,ri->i", scores, np.linalg.pinv(scores, 1e-8))

    @property
    def squared_residuals(self) -> Floats:
        """Each metric's sum, scaled up for its missing cells so that metrics compare."""
        rows = self.residuals.reshape(len(self.residuals), -1)
        return np.nanmean(rows**2, axis=1) * rows.shape[1]


def _model(data: Floats, factors: list[Floats], fitted: Floats) -> Decomposition:
    residuals = data - fitted
    return Decomposition(list(factors), fitted, residuals, float(1 - np.nansum(residuals**2) / np.nansum(data**2)))


def standardise(data: Floats) -> Floats:
    """Give each metric a mean of 0 and a standard deviation of 1 over its known cells."""
    others = tuple(range(1, data.ndim))
    return (data - np.nanmean(data, others, keepdims=True)) / np.nanstd(data, others, ddof=1, keepdims=True)


def _components_needed(matrix: Floats) -> int:
    variance = np.linalg.svd(matrix, compute_uv=False) ** 2
    return int(np.searchsorted(np.cumsum(variance), EXPLAINED * variance.sum())) + 1


def _ranks(data: Floats) -> list[int]:
    ranks = [_components_needed(np.moveaxis(data, axis, 0).reshape(size, -1)) for axis, size in enumerate(data.shape)]
    # A core cannot be longer on one axis than the product of its others.
    return [min(rank, int(np.prod(ranks)) // rank) for rank in ranks]


def _first_guess(data: Floats) -> Floats:
    """Missing cells from each metric's main effects. The fits start here, and then replace them."""
    known = ~np.isnan(data)
    guess = np.zeros_like(data)
    for axis in range(1, data.ndim):
        counts = np.maximum(known.sum(axis, keepdims=True), 1)
        guess += np.nansum(data - guess, axis, keepdims=True) / counts
    return np.where(known, data, guess)


def fit_tucker(data: Floats, seed: int = 0) -> Decomposition:
    """Each rank is the number of components that explain 95% of that axis's unfolding.

    With missing cells, the ranks are chosen again from the model's own estimates of them, until they settle.
    """
    tensorly = require("tensorly", "cellgraph")
    known, filled = ~np.isnan(data), _first_guess(data)
    # TensorLy's stopping rule does not allow for a mask.
    options = {"tol": 1e-10, "n_iter_max": 200} if known.all() else {"mask": known * 1.0, "tol": 0, "n_iter_max": 60}
    for _ in range(_RANK_ROUNDS):
        ranks = _ranks(filled)
        core, factors = tensorly.decomposition.tucker(filled, ranks, random_state=seed % 2**32, **options)
        fitted = tensorly.tucker_to_tensor((core, factors))
        filled = np.where(known, data, fitted)
        if _ranks(filled) == ranks:
            break
    return _model(data, factors, fitted)


def fit_parafac(data: Floats, tucker: Decomposition, seed: int = 0) -> Decomposition:
    """As many components as the largest rank of `tucker`; the best of a few random starts."""
    tensorly = require("tensorly", "cellgraph")
    known = ~np.isnan(data)
    filled, mask = np.where(known, data, tucker.fitted), None if known.all() else known * 1.0
    # The line search reaches as good a fit in about a third of the iterations.
    options = {"tol": 1e-7, "l2_reg": _RIDGE, "mask": mask, "linesearch": True}
    models = []
    for start in np.random.SeedSequence(seed).generate_state(_PARAFAC_STARTS).tolist():
        found = tensorly.decomposition.parafac(filled, max(tucker.ranks), 400, "random", random_state=start, **options)
        models.append(_model(data, tensorly.cp_normalize(found).factors, tensorly.cp_to_tensor(found)))
    return max(models, key=lambda model: model.explained)


def fit_svd(data: Floats, seed: int = 0) -> Decomposition:
    """The components that explain 95% of a matrix. The first factor holds the metrics' scores."""
    missing = np.isnan(data)
    filled = np.where(missing, fit_tucker(data, seed).fitted, data) if missing.any() else data
    left, singular, right = np.linalg.svd(filled, full_matrices=False)
    rank = _components_needed(filled)
    scores, loadings = left[:, :rank] * singular[:rank], right[:rank].T
    return _model(data, [scores, loadings], scores @ loadings.T)
