"""Slow and obviously right: the mixed model with its whole covariance matrix, and every possible assignment."""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize


class Dense:
    def __init__(self, frame, levels=("id",), slopes=True, basis=None):
        self.y, self.time = np.log10(frame["y"].to_numpy()), frame["time"].to_numpy(float)
        self.arms = list(dict.fromkeys(frame["treatment"]))
        dummies = np.column_stack([frame["treatment"] == arm for arm in self.arms]).astype(float)
        line = np.column_stack([np.ones(len(self.y)), self.time])
        self.by_arm = np.hstack([dummies * column[:, None] for column in (line if basis is None else basis).T])
        self.contrasts = np.column_stack([line, dummies[:, 1:], dummies[:, 1:] * self.time[:, None]])
        self.z = line if slopes else line[:, :1]
        self.same = [np.equal.outer(codes, codes) for codes in (frame[name].factorize()[0] for name in levels)]

    def covariance(self, noise_variance, covariances):
        shared = (same * (self.z @ own @ self.z.T) for same, own in zip(self.same, covariances, strict=True))
        return noise_variance * np.eye(len(self.y)) + sum(shared)

    def gls(self, x, covariance, reml):
        """The log-likelihood, the coefficients and their covariance."""
        root = np.linalg.cholesky(covariance)
        white = np.linalg.solve(root, np.column_stack([x, self.y]))
        information = white[:, :-1].T @ white[:, :-1]
        beta = np.linalg.solve(information, white[:, :-1].T @ white[:, -1])
        deviance = 2 * np.log(np.diag(root)).sum() + ((white[:, -1] - white[:, :-1] @ beta) ** 2).sum()
        deviance += (len(x) - reml * len(beta)) * np.log(2 * np.pi) + reml * np.linalg.slogdet(information)[1]
        return -deviance / 2, beta, np.linalg.inv(information)

    def fit(self, x, reml):
        width = self.z.shape[1]
        lower, scale = np.tril_indices(width), np.array([[1], [1 / self.time.std()]])[:width]

        def at(point):
            roots = np.zeros((len(self.same), width, width))
            roots[:, *lower] = point[1:].reshape(len(self.same), -1) / 10
            roots *= scale
            return self.gls(x, self.covariance(np.exp(point[0]), roots @ roots.swapaxes(1, 2)), reml)

        start = np.r_[-4, np.tile(np.eye(width)[lower], len(self.same))]
        return at(minimize(lambda point: -at(point)[0], start, method="BFGS", options={"gtol": 1e-4}).x)


def animal_scores(frame):
    """Standardised growth rates and levels at the last time, by id."""
    lines = {
        name: np.polyfit(own["time"] - frame["time"].max(), np.log10(own["y"]), 1) for name, own in frame.groupby("id")
    }
    figures = np.array(list(lines.values()))
    return list(lines), (figures - figures.mean(axis=0)) / figures.std(axis=0, ddof=1)


def imbalance(scores, assignments):
    """Of each row of group numbers."""
    figures = []
    for group in range(assignments.max() + 1):
        inside = (assignments == group).astype(float)
        count = inside.sum(axis=1, keepdims=True)
        mean = inside @ scores / count
        figures.append(np.hstack([mean, np.sqrt((inside @ scores**2 - count * mean**2) / (count - 1))]))
    return sum(np.abs(one - other).sum(axis=1) for one, other in combinations(figures, 2))


def every_assignment(n, groups):
    """Each split into groups that differ in size by at most one, once."""
    rows = np.zeros((1, 1), np.int8)
    for _ in range(n - 1):
        rows = np.vstack([np.column_stack([rows, np.full(len(rows), group, np.int8)]) for group in range(groups)])
        opens_in_order = rows[:, -1] <= rows[:, :-1].max(axis=1) + 1
        rows = rows[opens_in_order & ((rows == rows[:, -1:]).sum(axis=1) <= -(-n // groups))]
    return rows[evenly_split(rows, groups)]


def evenly_split(assignments, groups):
    return np.ptp([(assignments == group).sum(axis=1) for group in range(groups)], axis=0) <= 1
