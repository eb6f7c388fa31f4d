"""The between, within, tail and pooled tests for one set of organoids."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.threads import thread_map
from invasion_core.stats.blocks import Scratch, by_feature, to_blocks
from invasion_core.stats.ordering import Indices, RowNumbers, row_type
from invasion_core.stats.pools import tail_sides, tail_sizes
from invasion_core.stats.regression import NEGLIGIBLE, Fit, GroupMeans, Regression, RegressionSettings, Sums
from invasion_core.values.arrays import Floats

_CACHED_ROWS = 2**16
_MOST_TAILS_AT_ONCE = 2


class Sample(NamedTuple):
    """Organoids in order of group and then of value."""

    input_rows: RowNumbers
    feature_rows: RowNumbers
    codes: NDArray[np.integer]
    known: Floats
    """The value on its scale, and then each covariate, as rows."""

    def where(self, kept: NDArray[np.bool_]) -> "Sample":
        return self if kept.all() else Sample(*(_chosen(field, kept) for field in self))

    def rescaled(self, rank: bool) -> "Sample":
        """For a part of a sample, whose ranks and extremes are its own."""
        if len(self.known) == 1:
            return self
        known = self.known.copy()
        scale_covariates(known, rank)
        return self._replace(known=known)


def _chosen(values: NDArray[Any], kept: NDArray[np.bool_]) -> NDArray[Any]:
    if kept.all():
        return values
    # `compress` would list the kept rows first, at eight bytes each.
    chosen = np.empty((*values.shape[:-1], np.count_nonzero(kept)), values.dtype)
    for source, target in zip(np.atleast_2d(values), np.atleast_2d(chosen), strict=True):
        target[:] = source[kept]
    return chosen


class SampleRegressions:
    """Every test's regression on one sample, ready for any number of features.

    Ranks are taken over the whole sample, and small groups are then left out. One group must be large enough,
    and the covariates must have been through `scale_covariates`.
    """

    def __init__(
        self, sample: Sample, settings: RegressionSettings, fractions: Sequence[float] = (), reused: bool = False
    ) -> None:
        self.settings, self.fractions = settings, fractions
        # Features are taken in their own order, which often needs no copy, and the sample then points into that.
        # Too many rows for the cache are better taken in the sample's order, once for all regressions.
        given = sample.feature_rows
        self._taken = given if len(given) > _CACHED_ROWS else np.sort(given)
        places = np.arange(len(given), dtype=row_type(len(given)))
        self._leading = np.array_equal(self._taken, places)
        if self._taken is not given:
            places[np.argsort(given)] = places.copy()
        sample = sample._replace(feature_rows=places)
        self.degree = settings.degree_for(len(sample.codes))
        sizes = np.bincount(sample.codes)
        self.sample = sample = sample.where((sizes >= settings.min_size)[sample.codes])
        self.sizes = sizes[sizes >= settings.min_size]
        self.within = Regression(sample.feature_rows, self.sizes, sample.known, settings, degree=self.degree)
        self.between = _one_group(np.arange(len(self.sizes)), self.within.means, settings)
        self._unevenness = None if settings.paper else self._variances_of_means()
        if settings.paper and self.within.df > 0:
            self.within.df += len(self.sizes)
        # The tails of all fractions together take several times the memory of the sample.
        self._kept_tails = {fraction: _Tails(self, fraction) for fraction in fractions if reused}

    def _variances_of_means(self) -> Floats | None:
        """How much each group's mean of y varies, over the average. That of a small group varies more."""
        if min(self.within.df, self.between.df) < 0 or not self.between.yy:
            return None
        sampling = self.within.yy / (self.within.df + 1) / self.sizes
        variances = max(self.between.yy / (self.between.df + 1) - sampling.mean(), 0) + sampling
        return variances / variances.mean()

    def blocks(self, values: Floats, scratch: Scratch) -> Floats:
        if not (self._leading and values.shape[1] == len(self._taken)):
            taken = scratch.get("blocks" if len(values) == 1 else "taken", len(values), len(self._taken))
            values = values.take(self._taken, 1, taken, "clip")
        return to_blocks(values, self.settings.rank, scratch)

    def fit(self, blocks: Floats, scratch: Scratch, residuals_too: bool) -> tuple[Fit, Fit]:
        """Between, and within."""
        within = self.within.fit(blocks, scratch, "within", residuals_too)
        between = self.between.fit(within.means, scratch, "between", residuals_too=True)
        if self._unevenness is not None:
            # A small group's means are extreme in the feature and in y alike, which would pass for a link.
            weighted = (self._unevenness @ np.square(between.residuals)).ravel()
            between.sums[:, Sums._fields.index("inflation")] = weighted / between.sums[:, Sums._fields.index("xx")]
        # Means that differ by rounding alone, as those of a feature that was centred by group.
        between.sums[between.sums[:, 0] < NEGLIGIBLE * within.sums[:, 0] / len(self.within.rows), 0] = 0
        return between, within

    def sums(self, values: Floats, scratch: Scratch, threads: int = 1) -> Floats:
        """(tests, features, fields of `Sums`): between, within, and then tail and pooled for each fraction."""
        blocks = self.blocks(values, scratch)
        between, within = self.fit(blocks, scratch, residuals_too=self.settings.paper)

        @np.errstate(all="ignore")
        def tail_sums(fraction: float) -> tuple[Floats, Floats]:
            tails = self._kept_tails.get(fraction) or _Tails(self, fraction)
            return tails.sums(blocks, within, scratch)

        by_fraction = thread_map(tail_sums, self.fractions, min(threads, _MOST_TAILS_AT_ONCE))
        return np.array([between.sums, within.sums, *chain.from_iterable(by_fraction)])[:, : len(values)]

    def points(self, values: Floats) -> tuple[Floats, Floats]:
        """The x of one feature's between and within plots: net of covariates, and for the first about its mean."""
        scratch = Scratch()
        between, within = self.fit(self.blocks(values, scratch), scratch, residuals_too=True)
        origin = 0 if self.settings.rank else values[0, self._taken[0]]
        return by_feature(between.residuals + between.means)[0] + origin, by_feature(within.residuals)[0]


def scale_covariates(known: Floats, rank: bool) -> None:
    """Put the covariates, or their ranks, between -1 and 1, in place. Ranks bend even a straight relation."""
    for covariate in known[1:]:
        if rank:
            covariate[:] = to_blocks(covariate[np.newaxis], True, Scratch()).ravel()
            covariate -= 0.5
            covariate *= 2
        else:
            covariate -= np.median(covariate)
            covariate /= max(np.abs(covariate).max(), 1e-300)


def _one_group(rows: Indices, known: Floats, settings: RegressionSettings, intercept: bool = True) -> Regression:
    return Regression(rows, np.array([len(rows)]), known, settings, intercept)


class _Tails:
    """The extreme-tail test and the pooled test at one fraction."""

    def __init__(self, whole: SampleRegressions, fraction: float) -> None:
        sample, sizes, settings = whole.sample, whole.sizes, whole.settings
        self._paper = settings.paper
        plain = settings._replace(n_covariates=0, noise=0)
        lower, upper = tail_sizes(sizes, fraction)
        extreme = tail_sides(sizes, fraction) != 0
        rows, known = _chosen(sample.feature_rows, extreme), _chosen(sample.known, extreme)
        if self._paper:
            # The paper keeps the deviations from the means of whole groups, and fits one intercept.
            self._tail = _one_group(np.flatnonzero(extreme), whole.within.y[np.newaxis, extreme], plain)
            self._tail.df -= len(whole.within.basis)
            if not whole.within.yy:
                self._tail.yy = 0.0
        else:
            self._tail = Regression(rows, lower + upper, known, settings, degree=whole.degree)
        self._pools = None
        if whole.within.yy:
            if not upper.all():
                paired = np.repeat(upper > 0, lower + upper)
                rows, known = _chosen(rows, paired), _chosen(known, paired)
            pool_sizes = np.column_stack([lower, upper])[upper > 0].ravel()
            self._pools = GroupMeans(rows, pool_sizes, known, whole.degree)
            # A paired t test is the regression of the differences on a constant.
            differences = self._pools.means[:, 1::2] - self._pools.means[:, ::2]
            differences[0] = 1
            # The plain test bears pools of unequal size. One with covariates needs each pair weighted by its precision.
            precision = (lower * upper / (lower + upper))[upper > 0]
            self._weights = np.sqrt(precision) if len(whole.within.basis) else np.ones_like(precision)
            # Pools differ most in the covariates, so their curves need the within test's degree, if pairs suffice.
            affordable = max(len(precision) // (4 * max(settings.n_covariates, 1)), 1)
            degree = settings.degree or min(settings.degree_for(len(sample.codes) - len(sizes)), affordable)
            paired_settings = settings._replace(degree=degree, noise=0)
            self._paired = _one_group(np.arange(len(precision)), differences * self._weights, paired_settings, False)

    def sums(self, blocks: Floats, within: Fit, scratch: Scratch) -> tuple[Floats, Floats]:
        tail = self._tail.fit_uneven(within.residuals if self._paper else blocks, scratch, "tail")
        if self._pools is None:
            # Without variation there are no pools, for the same reason as there is no tail test.
            pooled = tail.copy()
            pooled[:, Sums._fields.index("n_obs")] = 0
            return tail, pooled
        means = self._pools.of_features(blocks, scratch, "tail")
        differences = (means[:, 1::2] - means[:, ::2]) * self._weights[:, np.newaxis]
        return tail, self._paired.fit(differences, scratch, "paired").sums
