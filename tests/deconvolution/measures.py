import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist


def matrix(table):
    return np.column_stack(table.columns[1:])


def rmse(found, truth):
    """Between two tables or arrays of samples x populations, in the best order of populations."""
    found, truth = (item if isinstance(item, np.ndarray) else matrix(item) for item in (found, truth))
    assert found.shape == truth.shape
    costs = cdist(found.T, truth.T, "sqeuclidean")
    return np.sqrt(costs[linear_sum_assignment(costs)].sum() / truth.size)


def saturated_arrays(seed, k=3, genes=4000, samples=30):
    """Populations of equal RNA mass, on arrays that saturate and are then quantile-normalised."""
    rng = np.random.default_rng(seed)
    fractions = rng.dirichlet(np.ones(k), samples)
    levels = rng.normal(6.5, 1.8, (genes, 1)) + rng.normal(0, 0.6, (genes, k))
    specific = np.flatnonzero(rng.random(genes) < 0.2)
    owner = rng.integers(k, size=len(specific))
    levels[specific, owner] += np.minimum(rng.exponential(np.linspace(1.2, 2.8, k)[owner]), 9)
    bound = 2**levels * (300 / (2**levels).mean(axis=0)) @ fractions.T * 2 ** rng.normal(0, 0.2, samples)
    signal = (bound / (1 + bound / 1e4) + 8) * 2 ** rng.normal(0, 0.1, bound.shape)
    return np.sort(signal, axis=0).mean(axis=1)[signal.argsort(axis=0).argsort(axis=0)], fractions
