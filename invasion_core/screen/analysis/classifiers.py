"""Forward feature selection, and the paper's classifiers. Every class has the same prior."""

from collections.abc import Callable
from functools import partial

import numpy as np

from invasion_core.screen.analysis.grouping import Codes, Floats, blocks, members

# Features arrive with a variance of 1 within classes, so this is a small share of it.
_RIDGE = 1e-3
_CONSTANT = 1e-6
_MOST_SVC_WELLS = 500


class Training:
    """Wells with classes 0, 1, ..., each of which occurs."""

    def __init__(self, values: Floats, classes: Codes) -> None:
        self.values, self.classes, self.sizes = values, classes, np.bincount(classes)
        self.members = members(classes, len(self.sizes))
        self.means = np.array([values[rows].mean(axis=0) for rows in self.members])
        self.residuals = values - self.means[classes]
        self.df = max(len(classes) - len(self.sizes), 1)

    def pooled_covariance(self) -> Floats:
        return self.residuals.T @ self.residuals / self.df + _RIDGE * np.eye(self.values.shape[1])


def select_forward(training: Training, count: int) -> tuple[Codes, Floats]:
    """Features in the order in which they add most to the summed Mahalanobis distances between class means.

    Also returns every feature's spread within classes. Each step is one step of a pivoted Cholesky
    factorisation, which gives the gain of all the remaining features at once.
    """
    within = np.einsum("ij,ij->j", training.residuals, training.residuals) / training.df
    between = training.means - training.means.mean(axis=0)
    spread = np.sqrt(within + _RIDGE * (between**2).mean(axis=0))
    # Dividing a constant by its rounding error gives numbers on which the SVC never converges.
    spread[spread < _CONSTANT] = 1.0
    between, left = between / spread, within / spread**2 + _RIDGE
    factor, chosen = np.zeros((count, len(spread))), np.zeros(count, np.intp)
    for step in range(count):
        gains = (between**2).sum(axis=0) / left
        gains[chosen[:step]] = -1.0
        best = chosen[step] = gains.argmax()
        covariances = training.residuals[:, best] @ training.residuals / (training.df * spread * spread[best])
        factor[step] = (covariances - factor[:step, best] @ factor[:step]) / np.sqrt(left[best])
        between = between - np.outer(between[:, best] / np.sqrt(left[best]), factor[step])
        left = np.maximum(left - factor[step] ** 2, _RIDGE)
    return chosen, spread


def _nearest(rows: Floats, targets: Floats) -> Codes:
    return ((targets**2).sum(axis=1) - 2 * rows @ targets.T).argmin(axis=1)


def nearest_neighbor(training: Training, rows: Floats) -> Codes:
    return training.classes[np.concatenate([_nearest(rows[part], training.values) for part in blocks(len(rows), 256)])]


def nearest_mean(training: Training, rows: Floats) -> Codes:
    return _nearest(rows, training.means)


def linear_bayes(training: Training, rows: Floats) -> Codes:
    weights = np.linalg.solve(training.pooled_covariance(), training.means.T)
    return (rows @ weights - (training.means.T * weights).sum(axis=0) / 2).argmax(axis=1)


def quadratic_bayes(training: Training, rows: Floats) -> Codes:
    """A class may have fewer wells than features, so it borrows a well's worth of pooled covariance per feature."""
    pooled, borrowed = training.pooled_covariance(), rows.shape[1]
    own = [training.residuals[part] for part in training.members]
    factors = np.linalg.cholesky([(part.T @ part + borrowed * pooled) / (len(part) - 1 + borrowed) for part in own])
    white = np.linalg.inv(factors) @ (rows.T - training.means[:, :, None])
    volumes = 2 * np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    return ((white**2).sum(axis=1) + volumes[:, None]).argmin(axis=0)


def fisher(training: Training, rows: Floats) -> Codes:
    """Least squares of each class against the rest."""
    center = training.means.mean(axis=0)
    centered = training.values - center
    scatter = centered.T @ (centered / training.sizes[training.classes, None]) + _RIDGE * np.eye(len(center))
    return ((rows - center) @ np.linalg.solve(scatter, (training.means - center).T)).argmax(axis=1)


def _svc(kernel: str, training: Training, rows: Floats) -> Codes:
    """Its time grows with the square of the wells, so large classes are thinned evenly."""
    from sklearn import config_context
    from sklearn.svm import SVC

    own, most = training.members, max(_MOST_SVC_WELLS // len(training.sizes), 10)
    kept = np.concatenate([part[np.linspace(0, len(part) - 1, min(len(part), most)).astype(int)] for part in own])
    # Scaled so that C = 1 means the same for any number of features.
    scale = 1 / np.sqrt(rows.shape[1])
    weights = len(kept) / len(own) / np.minimum(training.sizes, most)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        model = SVC(kernel=kernel, random_state=0)
        model.fit(training.values[kept] * scale, training.classes[kept], weights[training.classes[kept]])
        return model.predict(rows * scale)


CLASSIFIERS: dict[str, Callable[[Training, Floats], Codes]] = {
    "nearest_neighbor": nearest_neighbor,
    "linear_bayes": linear_bayes,
    "quadratic_bayes": quadratic_bayes,
    "nearest_mean": nearest_mean,
    "fisher": fisher,
    "svc_linear": partial(_svc, "linear"),
    "svc_rbf": partial(_svc, "rbf"),
}
