"""Growth curves as one would analyse them with statsmodels and NumPy."""

import warnings
from itertools import combinations

import numpy as np
from statsmodels.regression.mixed_linear_model import MixedLM


def mixed_lm_arrays(frame):
    """Built once, so that no fit pays for a formula. Scaled time lets the optimiser converge sooner."""
    time = frame["time"].to_numpy() / frame["time"].std()
    line = np.column_stack([np.ones(len(time)), time])
    arms = np.eye(frame["treatment"].nunique())[frame["treatment"].factorize()[0]][:, 1:]
    fixed = np.column_stack([line, arms, arms * time[:, None]])
    return np.log10(frame["y"].to_numpy()), fixed, frame["id"].factorize()[0], line


def statsmodels_fit(arrays):
    """The maximum log-likelihood with random slopes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return MixedLM(*arrays).fit(reml=False).llf


def best_random_split(frame, groups, splits):
    """The lowest imbalance among random assignments, for complete curves in order of id and time."""
    times = np.unique(frame["time"])
    figures = np.polyfit(times - times[-1], np.log10(frame["y"].to_numpy()).reshape(-1, len(times)).T, 1).T
    scores = (figures - figures.mean(axis=0)) / figures.std(axis=0, ddof=1)
    dealt = np.random.default_rng(0).permuted(np.tile(np.arange(len(scores)) % groups, (splits, 1)), axis=1)
    summaries = []
    for group in range(groups):
        count = len(scores[group::groups])
        means = (dealt == group) @ np.hstack([scores, scores**2]) / count
        summaries.append(np.hstack([means[:, :2], np.sqrt((means[:, 2:] - means[:, :2] ** 2) * count / (count - 1))]))
    return sum(np.abs(one - other).sum(axis=1) for one, other in combinations(summaries, 2)).min()
