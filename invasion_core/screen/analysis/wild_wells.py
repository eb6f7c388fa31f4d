"""How often a well lies far out by accident, learnt from the controls.

A false discovery rate rests on p-values of a thousandth and less. Real wells stray that far much more often than
normal theory allows, and now and then one fails outright.
"""

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from invasion_core.values.arrays import Codes, Floats

_ONE_IN = 10
_STEEPEST = 4
_FURTHEST = 5
_LEAST_P = 1e-100


class Tail:
    """The furthest tenth of the controls, from each one's p-value against the others.

    A well is no rarer than its rank among them says. Beyond any one of them, its chance falls no faster than the
    fourth power of its distance, which is on the scale of Student's t, and slower if the furthest controls do.
    """

    def __init__(self, p: Floats, df: int) -> None:
        self._df, count = df, len(p) // _ONE_IN
        self._controls = self._distances(np.sort(p[~np.isnan(p)])[:count])[::-1]
        self._shares = np.arange(len(self._controls) + 1, 1, -1) / (len(p) + 1)
        self._power = float(_STEEPEST)
        if len(self._controls) > _FURTHEST and self._controls[0] > 0:
            # Hill's (1975) estimate of the power, from how far the furthest lie beyond the next.
            excess = np.log(self._controls[-_FURTHEST:] / self._controls[-_FURTHEST - 1]).mean()
            self._power = 1 / max(excess, 1 / _STEEPEST)

    def _distances(self, p: Floats) -> Floats:
        return -stdtrit(self._df, np.maximum(p, _LEAST_P) / 2)

    def chance(self, p: Floats) -> Floats:
        """How often an inactive well has such a p-value by normal theory."""
        distances = np.maximum(self._distances(p), _LEAST_P)
        passed = np.searchsorted(self._controls, distances)
        by_rank = np.append(self._shares, 0)[passed]
        reach = np.maximum.accumulate(np.append(0, self._controls * self._shares ** (1 / self._power)))
        return np.maximum(p, np.maximum(by_rank, (reach[passed] / distances) ** self._power))

    def nominal(self, chance: float) -> float:
        """The p-value by normal theory that has this `chance`."""
        reach = self._controls * (self._shares / chance) ** (1 / self._power)
        return min(chance, float(2 * stdtr(self._df, -reach[self._shares > chance].max(initial=0))))


def held_out(shares: Floats) -> Floats:
    """From a control's share of the controls' scatter to its squared distance by the scatter of the others."""
    return shares / np.maximum(1 - shares, np.finfo(float).eps)


def control_tail(shares: Floats, count: int, df: int) -> Tail:
    """Of Mahalanobis distances in `count` variables, from each control's share of the scatter."""
    return Tail(fdtrc(count, df - count, held_out(shares) * (df - count) / count), df)


def least_p(tail: Tail, p: Floats, owner: Codes, count: int) -> Floats:
    """For each of `count` treatments, Fisher's combination of its wells' chances, from their `p` by normal theory.

    Its furthest well counts only as much as the next, so that no one failed well among replicates makes a hit.
    Wells can also fail together, so the nearest of n must lend some support: the result is at least its chance^(n^2).
    """
    order = np.lexsort((p, owner))
    owner, chances = owner[order], tail.chance(p[order])
    sizes = np.bincount(owner, minlength=count)
    furthest = (np.cumsum(sizes) - sizes)[sizes > 1]
    chances[furthest] = chances[furthest + 1]
    # The gap between the two furthest wells is independent of the rest, and takes one well's degrees of freedom along.
    combined = chdtrc(
        2 * np.maximum(sizes - 1, 1), -2 * np.bincount(owner, np.log(np.maximum(chances, _LEAST_P)), count)
    )
    nearest = np.zeros(count)
    np.maximum.at(nearest, owner, chances)
    return np.maximum(combined, nearest ** (sizes**2))
