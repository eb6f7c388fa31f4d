"""What either method finds."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Matrix: TypeAlias = NDArray[Any]


class Solution(NamedTuple):
    fractions: Matrix
    """(k, samples). `restarts` and `anchors` have their populations in any order."""
    profiles: Matrix
    """(k, genes)"""
    restarts: list[Matrix]
    anchors: dict[str, Matrix]
    trust_in_samples: float | None = None
    errors: Matrix | None = None
    """The standard errors of `fractions` from noise alone, if the method models noise."""
    rivals: Sequence[Matrix] = ()
    """Other fractions that fit as well, in the order of `fractions`."""
    equal_totals: bool = False
    """Whether every population was taken to hold the same total expression."""

    def by_abundance(self) -> "Solution":
        order = np.argsort(-self.fractions.mean(axis=1), kind="stable")
        return self._replace(
            fractions=self.fractions[order],
            profiles=self.profiles[order],
            errors=None if self.errors is None else self.errors[order],
            rivals=[rival[order] for rival in self.rivals],
        )


def matching(reference: Matrix, fractions: Matrix) -> NDArray[np.intp]:
    """The order of the rows of `fractions` that brings them closest to `reference`."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(reference @ fractions.T, maximize=True)[1]
