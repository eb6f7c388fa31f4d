"""Forward feature selection, and the paper's classifiers. Every class has the same prior."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn import config_context
from sklearn.linear_model import ridge_regression
from sklearn.neighbors import KDTree
from sklearn.svm import SVC

from invasion_core.tables.groups import members
from invasion_core.values.arrays import Codes, Floats

# Features arrive with a variance of 1 within classes, so this is a small share of it.
_RIDGE = 1e-3
_CONSTANT = 1e-6
_MOST_SVC_WELLS = 500


class TrainingWells:
    """Wells with classes 0, 1, ..., each of which occurs."""

    def __init__(self, values: Floats, classes: Codes) -> None:
        self.values = values
        self.classes = classes
        self.sizes = np.bincount(classes)
        self.members = members(classes, len(self.sizes))
        self.means = np.array([values[rows].mean(axis=0) for rows in self.members])
        self.residuals = values - self.means[classes]
        self.df = max(len(classes) - len(self.sizes), 1)

    def pooled_covariance(self) -> Floats:
        return self.residuals.T @ self.residuals / self.df + _RIDGE * np.eye(self.values.shape[1])


def select_forward(training: TrainingWells, count: int) -> tuple[Codes, Floats]:
    """Features in the order in which they add most to the summed Mahalanobis distances between class means.

    Also returns every feature's spread within classes. Each step is one step of a pivoted Cholesky
    factorisation, which gives the gain of all the remaining features at once.
    """
    within = np.einsum("ij,ij->j", training.residuals, training.residuals) / training.df
    between = training.means - training.means.mean(axis=0)
    spread = np.sqrt(within + _RIDGE * (between**2).mean(axis=0))
    # Dividing a constant by its rounding error gives numbers on which the SVC never converges.
    spread[spread < _CONSTANT] = 1.0
    between = between / spread
    left = within / spread**2 + _RIDGE
    factor = np.zeros((count, len(spread)))
    chosen = np.zeros(count, np.intp)
    for step in range(count):
        gains = (between**2).sum(axis=0) / left
        gains[chosen[:step]] = -1.0
        best = gains.argmax()
        chosen[step] = best
        covariances = training.residuals[:, best] @ training.residuals / (training.df * spread * spread[best])
        factor[step] = (covariances - factor[:step, best] @ factor[:step]) / np.sqrt(left[best])
        between = between - np.outer(between[:, best] / np.sqrt(left[best]), factor[step])
        left = np.maximum(left - factor[step] ** 2, _RIDGE)
    return chosen, spread


def _nearest(rows: Floats, targets: Floats) -> Codes:
    """By a tree, because scikit-learn's exhaustive search starts OpenMP, which forked children do not survive."""
    return KDTree(targets).query(rows, return_distance=False)[:, 0]


def nearest_neighbor(training: TrainingWells, rows: Floats) -> Codes:
    return training.classes[_nearest(rows, training.values)]


def nearest_mean(training: TrainingWells, rows: Floats) -> Codes:
    return _nearest(rows, training.means)


def linear_bayes(training: TrainingWells, rows: Floats) -> Codes:
    """The nearest mean by Mahalanobis distance. Unlike scikit-learn's discriminant, it takes one well for a class."""
    whitener = np.linalg.inv(np.linalg.cholesky(training.pooled_covariance())).T
    return _nearest(rows @ whitener, training.means @ whitener)


def quadratic_bayes(training: TrainingWells, rows: Floats) -> Codes:
    """A class may have fewer wells than features, so it borrows a well's worth of pooled covariance per feature.

    scikit-learn's quadratic discriminant cannot borrow, and refuses such a class.
    """
    borrowed = rows.shape[1]
    prior = borrowed * training.pooled_covariance()
    own = [training.residuals[part] for part in training.members]
    factors = np.linalg.cholesky([(part.T @ part + prior) / (len(part) - 1 + borrowed) for part in own])
    white = np.linalg.inv(factors) @ (rows.T - training.means[:, :, None])
    volumes = 2 * np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    return ((white**2).sum(axis=1) + volumes[:, None]).argmin(axis=0)


def fisher(training: TrainingWells, rows: Floats) -> Codes:
    """Least squares of each class against the rest."""
    indicators = np.eye(len(training.sizes))[training.classes]
    center = training.means.mean(axis=0)
    weights = 1 / training.sizes[training.classes]
    slopes = ridge_regression(training.values - center, indicators, _RIDGE, sample_weight=weights, check_input=False)
    return ((rows - center) @ slopes.T).argmax(axis=1)


def _svc(kernel: str, training: TrainingWells, rows: Floats) -> Codes:
    """Its time grows with the square of the wells, so large classes are thinned evenly."""
    n_classes = len(training.sizes)
    counts = np.minimum(training.sizes, max(_MOST_SVC_WELLS // n_classes, 10))
    thinned = [
        part[np.linspace(0, len(part) - 1, count).astype(int)]
        for part, count in zip(training.members, counts, strict=True)
    ]
    kept = np.concatenate(thinned)
    classes = training.classes[kept]
    weights = len(kept) / n_classes / counts
    # Scaled so that C = 1 means the same for any number of features.
    scale = 1 / np.sqrt(rows.shape[1])
    model = SVC(kernel=kernel, random_state=0).fit(training.values[kept] * scale, classes, weights[classes])
    return model.predict(rows * scale)


CLASSIFIERS: dict[str, Callable[[TrainingWells, Floats], Codes]] = {
    "nearest_neighbor": nearest_neighbor,
    "linear_bayes": linear_bayes,
    "quadratic_bayes": quadratic_bayes,
    "nearest_mean": nearest_mean,
    "fisher": fisher,
    "svc_linear": partial(_svc, "linear"),
    "svc_rbf": partial(_svc, "rbf"),
}


def predict_fold(values: Floats, classes: Codes, unseen: Floats, sizes: list[int]) -> tuple[Codes, Codes]:
    """Learn from `values` alone, with each of the ascending `sizes` of features.

    Returns the chosen features, and the classes of the `unseen` wells by classifier, size and well.
    """
    seen, own = np.unique(classes, return_inverse=True)
    chosen, spread = select_forward(TrainingWells(values, own), sizes[-1])
    center = values[:, chosen].mean(axis=0)
    values = (values[:, chosen] - center) / spread[chosen]
    unseen = (unseen[:, chosen] - center) / spread[chosen]
    guesses = np.zeros((len(CLASSIFIERS), len(sizes), len(unseen)), np.intp)
    if len(seen) > 1:
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for column, size in enumerate(sizes):
                training = TrainingWells(values[:, :size], own)
                guesses[:, column] = [classify(training, unseen[:, :size]) for classify in CLASSIFIERS.values()]
    return chosen, seen[guesses]
