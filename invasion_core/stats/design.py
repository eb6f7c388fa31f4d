"""The between, within, tail and pooled tests for one set of organoids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.stats.blocks import Scratch, by_feature, normalised_ranks, to_blocks
from invasion_core.stats.observations import Floats, Indices
from invasion_core.stats.pools import tail_sides, tail_sizes
from invasion_core.stats.regression import NEGLIGIBLE, Fit, Regression, Sums


class Sample(NamedTuple):
    """Organoids in order of group and then of value."""

    input_rows: Indices
    feature_rows: Indices
    codes: NDArray[np.int32]
    known: Floats
    """The value on its scale, and then each covariate, as rows."""

    def where(self, kept: NDArray[np.bool_]) -> "Sample":
        return Sample(self.input_rows[kept], self.feature_rows[kept], self.codes[kept], self.known[:, kept])


class Settings(NamedTuple):
    rank: bool
    min_size: int
    paper: bool
    noise: float


class Design:
    """Ranks are taken over the whole sample, and small groups are then left out. One group must be large enough."""

    def __init__(self, sample: Sample, settings: Settings, fractions: Sequence[float] = ()) -> None:
        self.settings, self.fractions = settings, fractions
        # Features are taken in their own order, which often needs no copy, and the sample then points into that.
        order = np.argsort(sample.feature_rows)
        self._taken, places = sample.feature_rows[order], np.empty_like(order)
        places[order] = np.arange(len(order))
        self._leading = np.array_equal(self._taken, np.arange(len(order)))
        sample = sample._replace(feature_rows=places)
        y, *covariates = sample.known
        covariates = [normalised_ranks(each) if settings.rank else each - np.median(each) for each in covariates]
        sizes = np.bincount(sample.codes)
        self.sample = sample._replace(known=np.array([y, *covariates])).where(sizes[sample.codes] >= settings.min_size)
        self.sizes = sizes[sizes >= settings.min_size]
        self.within = Regression(self.sample.feature_rows, self.sizes, self.sample.known, settings.noise)
        self.between = _one_group(np.arange(len(self.sizes)), self.within.means, settings.noise)
        if settings.paper and self.within.df > 0:
            self.within.df += len(self.sizes)
        self._tails = [_Tails(self, fraction) for fraction in fractions]

    def blocks(self, values: Floats, scratch: Scratch) -> Floats:
        if not (self._leading and values.shape[1] == len(self._taken)):
            values = values.take(self._taken, 1, scratch.get("taken", len(values), len(self._taken)), "clip")
        return to_blocks(values, self.settings.rank, scratch)

    def fit(self, blocks: Floats, scratch: Scratch) -> tuple[Fit, Fit]:
        """Between, and within."""
        within = self.within.fit(blocks, scratch, "within", residuals_too=self.settings.paper)
        between = self.between.fit(within.means, scratch, "between")
        # Means that differ by rounding alone, as those of a feature that was centred by group.
        between.sums[between.sums[:, 0] < NEGLIGIBLE * within.sums[:, 0] / len(self.within.rows), 0] = 0
        return between, within

    def sums(self, values: Floats, scratch: Scratch) -> Floats:
        """(tests, features, fields of `Sums`): between, within, and then tail and pooled for each fraction."""
        blocks = self.blocks(values, scratch)
        between, within = self.fit(blocks, scratch)
        tails = [sums for each in self._tails for sums in each.sums(blocks, within, scratch)]
        return np.array([between.sums, within.sums, *tails])[:, : len(values)]

    def points(self, values: Floats) -> tuple[Floats, Floats]:
        """The x of one feature's between and within plots: net of covariates, and for the first about its mean."""
        scratch = Scratch()
        between, within = self.fit(self.blocks(values, scratch), scratch)
        origin = 0 if self.settings.rank else values[0, self._taken[0]]
        return by_feature(between.residuals + between.means)[0] + origin, by_feature(within.residuals)[0]


def _one_group(rows: Indices, known: Floats, noise: float = 0, intercept: bool = True) -> Regression:
    return Regression(rows, np.array([len(rows)]), known, noise, intercept)


class _Tails:
    """The extreme-tail test and the pooled test at one fraction."""

    def __init__(self, design: Design, fraction: float) -> None:
        sample, sizes, self._paper = design.sample, design.sizes, design.settings.paper
        lower, upper = tail_sizes(sizes, fraction)
        extreme = tail_sides(sizes, fraction) != 0
        if self._paper:
            # The paper keeps the deviations from the means of whole groups, and fits one intercept.
            self._tail = _one_group(np.flatnonzero(extreme), design.within.y[np.newaxis, extreme])
            self._tail.df -= len(design.within.basis)
            self._tail.yy *= design.within.yy > 0
        else:
            tails = sample.where(extreme)
            self._tail = Regression(tails.feature_rows, lower + upper, tails.known, design.settings.noise)
        self._pools = None
        if design.within.yy:
            pooled = sample.where(extreme & np.repeat(upper > 0, sizes))
            self._pools = Regression(
                pooled.feature_rows, np.column_stack([lower, upper])[upper > 0].ravel(), pooled.known
            )
            # A paired t test is the regression of the differences on a constant.
            differences = self._pools.means[:, 1::2] - self._pools.means[:, ::2]
            differences[0] = 1
            # The plain test bears pools of unequal size. One with covariates needs each pair weighted by its precision.
            precision = (lower * upper / (lower + upper))[upper > 0]
            self._weights = np.sqrt(precision) if len(design.within.basis) else np.ones_like(precision)
            self._paired = _one_group(np.arange(differences.shape[1]), differences * self._weights, intercept=False)

    def sums(self, blocks: Floats, within: Fit, scratch: Scratch) -> tuple[Floats, Floats]:
        tail = self._tail.fit(within.residuals if self._paper else blocks, scratch, "tail").sums
        if self._pools is None:
            # Without variation there are no pools, for the same reason as there is no tail test.
            return tail, tail * [field != "n_obs" for field in Sums._fields]
        means = self._pools.fit(blocks, scratch, "tail").means
        differences = (means[:, 1::2] - means[:, ::2]) * self._weights[:, np.newaxis]
        return tail, self._paired.fit(differences, scratch, "paired").sums
