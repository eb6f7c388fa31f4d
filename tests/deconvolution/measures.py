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


def coverage(result, truth):
    """The share of true fractions that lie in their intervals, in the best order of populations."""
    found = matrix(result.fractions)
    order = linear_sum_assignment(cdist(truth.T, found.T, "sqeuclidean"))[1]
    lower, upper = (result.intervals[end].to_numpy().reshape(found.shape)[:, order] for end in ("lower", "upper"))
    return np.mean((lower <= truth) & (truth <= upper))
