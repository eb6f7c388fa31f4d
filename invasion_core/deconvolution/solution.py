"""What either method finds."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Matrix: TypeAlias = NDArray[Any]


class Solution(NamedTuple):
    fractions: Matrix
    """(k, samples). The other fractions here have their populations in any order."""
    profiles: Matrix
    """(k, genes)"""
    restarts: list[Matrix]
    anchors: dict[str, Matrix]
    trust_in_samples: float | None = None
    uneven_depth: bool = False
    saturated: bool = False


def matching(reference: Matrix, fractions: Matrix) -> NDArray[np.intp]:
    """The order of the rows of `fractions` that brings them closest to `reference`."""
    products = reference @ fractions.T
    nearest = (products - np.square(fractions).sum(axis=1) / 2).argmax(axis=1)
    # This usual case spares importing SciPy's optimisers, which takes longer than a small fit.
    if len(set(nearest)) == len(nearest):
        return nearest
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(products, maximize=True)[1]
