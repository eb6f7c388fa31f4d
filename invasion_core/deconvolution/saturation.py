"""The total expression of each population on arrays whose bright probes saturate.

Normalising such arrays inflates the faint genes of a population whose RNA sits in a few bright ones, so that the sum
to one understates it. Its share of the RNA can still be had, from totals with the saturation undone.
"""

import numpy as np

from invasion_core.deconvolution.solution import Matrix
from invasion_core.deconvolution.solvers import NON_NEGATIVE, solve_rows

_NORMALISED = 0.05
_GENES_PER_BRIGHT, _FEWEST_BRIGHT, _MOST_ENTRIES = 20, 50, 200_000
# Ceilings to try, over the brightest value. Noise and strong probes lift that above the typical ceiling.
_CEILINGS = np.r_[np.inf, 4, 2, 1.4, np.arange(1.2, 0.55, -0.05)]
_FULLEST = 0.97
_LEAST_GAIN = 0.05
_STEPS = 3


def unsaturated_totals(values: Matrix, amounts: Matrix, profiles: Matrix) -> Matrix | None:
    """None unless the samples look normalised, and Langmuir's x / (1 + x / ceiling) fits clearly better than x."""
    seen = ~np.isnan(values)
    values = values if seen.all() else np.where(seen, values, profiles.T @ amounts)
    totals = values.sum(axis=0)
    count = min(len(values) // _GENES_PER_BRIGHT, max(_MOST_ENTRIES // len(totals), _FEWEST_BRIGHT))
    bright = np.argsort(-values.max(axis=1))[:count]
    bright = bright[values[bright].min(axis=1) > 0]
    if totals.std() > _NORMALISED * totals.mean() or len(bright) < _FEWEST_BRIGHT:
        return None
    values, seen = values[bright], seen[bright]
    fits = [_fit(values, seen, amounts, ceiling) for ceiling in _CEILINGS * values.max()]
    error, unsaturated = min(fits, key=lambda fit: fit[0])
    if error >= (1 - _LEAST_GAIN) * fits[0][0]:
        return None
    return profiles.sum(axis=1) + (unsaturated - profiles[:, bright]).sum(axis=1)


def _fit(values: Matrix, seen: Matrix, amounts: Matrix, ceiling: float) -> tuple[float, Matrix]:
    """Gauss-Newton on the log scale, from the inverted values. Returns the mean squared error and the profiles."""
    capped = np.minimum(values, _FULLEST * ceiling)
    fitted = capped / (1 - capped / ceiling)
    for _ in range(1 + _STEPS):
        stretch = fitted * (1 + fitted / ceiling)
        target, weights = fitted + stretch * np.log(capped * stretch / fitted**2), seen / stretch**2
        profiles = solve_rows(target, weights, amounts, NON_NEGATIVE)
        fitted = np.maximum(profiles.T @ amounts, 1e-3 * values)
    return float(np.square(np.log(values / fitted * (1 + fitted / ceiling)))[seen].mean()), profiles
