"""One linear mixed model, fitted by maximum likelihood or REML."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from invasion_core.errors import InputError
from invasion_core.growth.curves import Curves
from invasion_core.growth.optimizer import minimise
from invasion_core.growth.reduction import ReducedStudy
from invasion_core.values.arrays import Codes, Floats

_STARTS = 8
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class MixedModel:
    """A fitted model of log10 y, with its `coefficients`, `random_covariance`, `noise_variance` and `log_likelihood`.

    Those are in the data's unit of time. The fields hold the optimiser's result, in which time is scaled.
    """

    reduced: ReducedStudy
    columns: Codes
    reml: bool
    deviance: float
    parameters: Floats
    covariance: Floats
    factor: Floats

    @property
    def df(self) -> int:
        n_coefficients = len(self.factor) - 1
        return self.reduced.n_readings - (n_coefficients if self.reml else 0)

    @property
    def log_likelihood(self) -> float:
        rescaling = len(set(self.columns[:, 1])) * np.log(self.reduced.scale) if self.reml else 0
        return float(-self.deviance / 2 - rescaling)

    @property
    def noise_variance(self) -> float:
        return float(self.factor[-1, -1] ** 2 / self.df)

    @cached_property
    def scaled_coefficients(self) -> Floats:
        return np.linalg.solve(self.factor[:-1, :-1].T, self.factor[-1, :-1]).astype(np.float64)

    @property
    def coefficients(self) -> Floats:
        """In R's order for `time * treatment`: intercept, time, each later arm, and each later arm by time."""
        coefficients = self._contrasts() @ self.scaled_coefficients
        coefficients[0] += self.reduced.centre
        return coefficients

    @property
    def coefficient_covariance(self) -> Floats:
        whitened = np.linalg.solve(self.factor[:-1, :-1], self._contrasts().T)
        return self.noise_variance * whitened.T @ whitened

    @property
    def random_covariance(self) -> dict[str, Floats]:
        """By level, the 2 x 2 covariance of the level at time 0 and the growth rate."""
        unscale = self._unscale()
        return {
            self.reduced.level_names[level]: self.noise_variance * unscale @ self.relative_covariance(level) @ unscale.T
            for level in self.reduced.levels
        }

    def relative_covariance(self, level: int) -> Floats:
        return self.covariance[level][[[0, 1], [1, 2]]]

    def rate_weights(self) -> Floats:
        """(arms, coefficients): the combination of scaled coefficients that is each arm's growth rate."""
        return np.eye(len(self.factor) - 1)[self.columns[:, 1]] / self.reduced.scale

    def difference_weights(self) -> Floats:
        """Likewise for each later arm's rate minus the first one's."""
        rates = self.rate_weights()
        return rates[1:] - rates[0]

    def unit_effects(self, curves: Curves) -> tuple[Codes, Floats]:
        """The units, and each one's predicted departure from its arm in level at time 0 and growth rate."""
        reduced = self.reduced
        units, unit = np.unique(curves.unit, return_inverse=True)
        line = np.column_stack([np.ones(len(unit)), (curves.time - reduced.origin) / reduced.scale])
        fixed = self.scaled_coefficients[self.columns[np.searchsorted(reduced.arms, curves.arm)]]
        residual = curves.log_value - reduced.centre - (line * fixed).sum(axis=1)
        # Up the tree, each node sums Z' V^-1 [Z r] over its children. Down it, each adds its own effect.
        terms = line[:, :, None] * np.column_stack([line, residual])[:, None]
        node, steps = np.arange(len(unit)), []
        for level in reduced.levels:
            labels = (curves.unit, curves.unit_block[curves.unit], curves.unit_cage[curves.unit])[level]
            above = np.unique(labels, return_inverse=True)[1]
            parent, sums = np.empty(len(terms), np.intp), np.zeros((above.max() + 1, 2, 3))
            parent[node] = above
            np.add.at(sums, parent, terms)
            covariance = self.relative_covariance(level)
            terms, node = np.linalg.solve(np.eye(2) + sums[:, :, :2] @ covariance, sums), above
            steps.append((covariance @ terms, parent))
        effects = np.zeros((len(terms), 2))
        for level, (gain, parent) in reversed(list(enumerate(steps))):
            effects += gain[:, :, 2] - np.einsum("nij,nj->ni", gain[:, :, :2], effects)
            effects = effects[parent] if level else effects
        return units, effects @ self._unscale().T

    def _unscale(self) -> Floats:
        return np.array([[1, -self.reduced.origin / self.reduced.scale], [0, 1 / self.reduced.scale]])

    def _contrasts(self) -> Floats:
        rates = self.rate_weights()
        levels = np.eye(rates.shape[1])[self.columns[:, 0]] - self.reduced.origin * rates
        rows = np.vstack([levels[0], rates[0], levels[1:] - levels[0], self.difference_weights()])
        return rows[: rates.shape[1]]


def fit_model(reduced: ReducedStudy, *, reml: bool = False, common_rate: bool = False) -> MixedModel:
    """The best of several fixed starts, since small unbalanced studies can have more than one optimum."""
    columns = reduced.columns(common_rate)
    if reduced.n_readings <= columns.max() + 1:
        raise InputError(f"{reduced.n_readings} readings are too few for {columns.max() + 1} coefficients")
    usual = np.tile([0.8, 0.0, 0.5] if reduced.slopes else [0.8], len(reduced.levels))
    starts = np.vstack([usual, usual / 4, usual * 4, np.random.default_rng(0).normal(size=(_STARTS - 3, len(usual)))])
    responses, residuals = np.tile(reduced.response, (_STARTS, 1, 1)), np.full(_STARTS, reduced.residual)
    # A second pass forgets the curvature that the first gathered far from the optimum.
    for _ in range(2):
        optima = minimise(reduced, columns, responses, residuals, starts, reml, _TOLERANCE)
        starts = optima.parameters
    best = int(optima.deviance.argmin())
    if not np.isfinite(optima.deviance[best]):
        raise InputError("the model cannot be fitted: the readings do not determine each arm's curve")
    return MixedModel(reduced, columns, reml, float(optima.deviance[best]), *(part[best] for part in optima[1:]))
