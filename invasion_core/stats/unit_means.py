"""Tests on the means of replicates, for many values at once.

Each replicate counts by how well it is known, and the error comes from how much the replicates differ. With equal
weights these are the paired t test and, for arms with as many units, Welch's.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, stdtr, stdtrit

from invasion_core.values.arrays import Codes, Floats

# Weights use a high estimate of the variance between units. Too high a one only leads back to the plain t test,
# and too low a one gives false positives.
_CHANCE_OF_MORE = 0.1
_STEPS = 12
_LENT_DF = 2


class Estimate(NamedTuple):
    """An entry per value. `variance` and `df` are NaN where there are too few units to tell."""

    effect: Floats
    variance: Floats
    df: Floats

    @property
    def p_value(self) -> Floats:
        """Two-sided. NaN where the units do not vary at all."""
        error = np.sqrt(np.where(self.variance > 0, self.variance, np.nan))
        return np.asarray(2 * stdtr(self.df, -np.abs(self.effect) / error))

    def margin(self, confidence: float = 0.95) -> Floats:
        """Half the width of the interval."""
        return np.asarray(stdtrit(self.df, (1 + confidence) / 2) * np.sqrt(self.variance))

    def scaled(self, factor: Floats | float) -> "Estimate":
        return Estimate(self.effect * factor, self.variance * factor**2, self.df)

    def plus(self, other: "Estimate") -> "Estimate":
        """The sum of two independent estimates, with Satterthwaite's degrees of freedom."""
        variance = self.variance + other.variance
        with np.errstate(invalid="ignore"):
            df = variance**2 / (self.variance**2 / self.df + other.variance**2 / other.df)
        return Estimate(self.effect + other.effect, variance, df)

    def where(self, chosen: NDArray[np.bool_], other: "Estimate") -> "Estimate":
        return Estimate(*(np.where(chosen, own, others) for own, others in zip(self, other, strict=True)))


def compare_units(control: Floats, treated: Floats, noise: tuple[Floats, Floats] | None = None) -> Estimate:
    """`treated - control`, for nested, paired and partly paired units.

    Parameters
    ----------
    control, treated : (units, values) means. A row is the same unit in both, and NaN where it lacks that arm
    noise : the variance of each of those means that comes from within its unit. Without it, units count alike
    """
    control_noise, treated_noise = noise or (np.zeros(control.shape), np.zeros(treated.shape))
    differences = treated - control
    is_pair = ~np.isnan(differences)
    apart = _two_samples(control, treated, control_noise, treated_noise)
    if noise:
        apart = _with_exact_df(apart, np.stack([control, treated]), np.stack(noise))
    has_pairs = is_pair.sum(axis=0) >= 2
    if not has_pairs.any():
        return apart
    paired = mean_of_units(differences, control_noise + treated_noise)
    # Units with one arm give a second, independent estimate. All of an arm's units tell how much they vary.
    lone = [_mean_of_lone(means, is_pair) for means in (control, treated)]
    unpaired = lone[1].plus(lone[0].scaled(-1))
    return paired.where(np.isnan(unpaired.variance), _pooled(paired, unpaired)).where(has_pairs, apart)


def mean_of_units(means: Floats, noise: Floats) -> Estimate:
    """The mean over the rows of (units, values) `means`, which are NaN where a unit has none."""
    return _weighted_mean(means, noise + _variance_between([(means, noise)]))[0]


def regress_units(means: Floats, term: Floats, others: Floats) -> Estimate:
    """The least-squares slope of (units, values) `means` on `term`, with the (units, columns) `others` held fixed."""
    stacked = np.column_stack([term, means])
    coefficients, _, rank, _ = np.linalg.lstsq(others, stacked)
    remainder = stacked - others @ coefficients
    x, y = remainder[:, 0], remainder[:, 1:]
    spread = x @ x if x @ x > 1e-12 * (term @ term) else np.nan
    df = len(term) - rank - 1 if len(term) > rank + 1 else np.nan
    slope = x @ y / spread
    variance = ((y - np.outer(x, slope)) ** 2).sum(axis=0) / df / spread
    return Estimate(slope, variance, np.full(len(slope), float(df)))


def by_unit(means: Floats, units: Codes, chosen: NDArray[np.bool_]) -> Floats:
    """The `chosen` rows of `means`, each in the row of its unit, and NaN for other units."""
    placed = np.full((units.max() + 1, *means.shape[1:]), np.nan)
    placed[units[chosen]] = means[chosen]
    return placed


def _two_samples(control: Floats, treated: Floats, control_noise: Floats, treated_noise: Floats) -> Estimate:
    between = _variance_between([(control, control_noise), (treated, treated_noise)])
    first, first_weight = _weighted_mean(control, control_noise + between)
    second, second_weight = _weighted_mean(treated, treated_noise + between)
    first = first.scaled(-1)
    # Welch's test errs twice as often as it should on 3 + 12 real tumors, because three may agree by chance. So the
    # smaller arm is not believed to vary less than the larger, which also lends it a little certainty.
    first_is_smaller = first.df < second.df
    small, large = first.where(first_is_smaller, second), second.where(first_is_smaller, first)
    scales = [first.variance * first_weight, second.variance * second_weight]
    small_scale, large_scale = np.where(first_is_smaller, scales, scales[::-1])
    df = small.df + large.df
    scale = (small.df * small_scale + large.df * large_scale) / df
    pooled = Estimate(first.effect + second.effect, scale / first_weight + scale / second_weight, df)
    apart = small._replace(df=np.minimum(small.df + _LENT_DF, large.df)).plus(large)
    return pooled.where((small_scale < large_scale) & (small.df < large.df), apart)


def _with_exact_df(estimate: Estimate, means: Floats, noise: Floats) -> Estimate:
    """A balanced design has the degrees of freedom of its analysis of variance, which unequal spreads barely upset."""
    present = ~np.isnan(means)
    counts = present.sum(axis=1)
    least = noise.min(axis=(0, 1), where=present, initial=np.inf)
    most = noise.max(axis=(0, 1), where=present, initial=0)
    balanced = (counts[0] == counts[1]) & (counts[0] > 1) & (least > 0) & (most <= least * (1 + 1e-9))
    return estimate._replace(df=np.where(balanced, counts.sum(axis=0) - 2, estimate.df))


def _weighted_mean(means: Floats, variances: Floats) -> tuple[Estimate, Floats]:
    """Hartung and Knapp's, for which the weights need only be right in proportion, and the sum of the weights."""
    count = np.count_nonzero(~np.isnan(means), axis=0)
    df = np.where(count > 1, count - 1.0, np.nan)
    mean, weights, squares = _fit_mean(means, variances)
    with np.errstate(invalid="ignore"):
        return Estimate(mean, (weights * squares).sum(axis=0) / weights.sum(axis=0) / df, df), weights.sum(axis=0)


def _fit_mean(means: Floats, variances: Floats) -> tuple[Floats, Floats, Floats]:
    """The weighted mean, and each unit's weight and squared distance from it."""
    present = ~np.isnan(means)
    weights = present / np.where(variances > 0, variances, 1)
    values = np.where(present, means, 0)
    with np.errstate(invalid="ignore"):
        mean = (weights * values).sum(axis=0) / weights.sum(axis=0)
    return mean, weights, np.where(present, values - mean, 0) ** 2


def _variance_between(samples: list[tuple[Floats, Floats]]) -> Floats:
    """An upper confidence limit from Cochran's Q (Viechtbauer 2007), by Newton's steps on 1 / Q."""
    df = sum(np.maximum(np.count_nonzero(~np.isnan(means), axis=0) - 1, 0) for means, _ in samples)
    target = chdtri(np.maximum(df, 1), 1 - _CHANCE_OF_MORE)
    between = np.zeros(samples[0][0].shape[1])
    for _ in range(_STEPS):
        fits = [_fit_mean(means, noise + between)[1:] for means, noise in samples]
        q = sum((weights * squares).sum(axis=0) for weights, squares in fits)
        fall = sum((weights**2 * squares).sum(axis=0) for weights, squares in fits)
        between = np.maximum(between + (q / target - 1) * q / np.where(fall > 0, fall, np.inf), 0)
    return between


def _mean_of_lone(means: Floats, is_pair: NDArray[np.bool_]) -> Estimate:
    alike = np.ones(means.shape)
    whole, _ = _weighted_mean(means, alike)
    mean, weights, _ = _fit_mean(np.where(is_pair, np.nan, means), alike)
    count = weights.sum(axis=0)
    return Estimate(mean, whole.variance * (whole.df + 1) / np.where(count > 0, count, np.nan), whole.df)


def _pooled(first: Estimate, second: Estimate) -> Estimate:
    """Two estimates of one effect, with Meier's (1953) allowance for weights that are themselves estimated."""
    with np.errstate(invalid="ignore"):
        share = second.margin() ** 2 / (first.margin() ** 2 + second.margin() ** 2)
    both = first.scaled(share).plus(second.scaled(1 - share))
    allowance = 1 + 4 * share * (1 - share) * (1 / first.df + 1 / second.df)
    # The first has most weight when its variance came out too low, so its few degrees of freedom still bind.
    with np.errstate(divide="ignore"):
        return Estimate(both.effect, both.variance * allowance, np.minimum(both.df, first.df / share**2))
