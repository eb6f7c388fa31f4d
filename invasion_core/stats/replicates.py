"""From the sums of cells to a mean for each replicate in each arm, and from those to the effect of an arm."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from invasion_core.stats.summaries import sums_by_code
from invasion_core.stats.unit_means import Estimate, by_unit, compare_units, regress_units
from invasion_core.tables.design import StudyDesign
from invasion_core.tables.groups import Rows, sorted_groups
from invasion_core.values.arrays import Floats

# Sums of squares this far below those that they were taken from are rounding errors.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Replicates:
    """An entry for each unit in each of its arms."""

    arms: Rows
    units: Rows
    cells: Rows
    """One of its cells, for its labels."""
    n_obs: Floats
    means: Floats
    """At the same value of each covariate that varies within units."""
    noise: Floats
    """The variance of the mean that comes from within the unit."""
    fixed: Floats
    """(entries, columns): its blocks, and the covariates that do not vary within units."""
    covariates: Floats
    """(entries, covariates): the means of those that do."""
    slope_errors: Floats
    """(units, covariates): each unit's pull on their slopes."""

    def contrast(self, control: int, arm: int) -> Estimate:
        """`arm - control`, with one entry."""
        sides = self.arms == control, self.arms == arm
        before, after = (by_unit(self.means[:, None], self.units, side) for side in sides)
        noise = [by_unit(self.noise[:, None], self.units, side) for side in sides]
        estimate = compare_units(before, after, (noise[0], noise[1]))
        pairs = ~np.isnan(after - before)[:, 0]
        both = sides[0] | sides[1]
        if pairs.sum() >= 2:
            changes = by_unit(self.fixed, self.units, sides[1]) - by_unit(self.fixed, self.units, sides[0])
            if not np.allclose(changes[pairs], 0):
                estimate = regress_units((after - before)[pairs], np.ones(pairs.sum()), changes[pairs])
        elif self.fixed.shape[1] and np.ptp(self.fixed[both], axis=0).any():
            estimate = self.regress(sides[1].astype(np.float64), both)
        if self.covariates.shape[1] and estimate.variance[0] > 0:
            gap = self.covariates[sides[1]].mean(axis=0) - self.covariates[sides[0]].mean(axis=0)
            df = len(self.slope_errors) - 1
            variance = np.sum((self.slope_errors @ gap) ** 2) * (df + 1) / df
            estimate = estimate.plus(Estimate(np.zeros(1), np.array([variance]), np.array([df], np.float64)))
        return estimate

    def regress(self, term: Floats, chosen: NDArray[np.bool_]) -> Estimate:
        others = np.column_stack([np.ones(len(term)), self.fixed])
        return regress_units(self.means[chosen, None], term[chosen], others[chosen])


def replicate_means(products: Floats, design: StudyDesign) -> Replicates:
    """`products` are one value's, for cells that each have a unit and a usable row."""
    unit = design.replicates()
    cells = np.arange(len(products))
    if design.repeated:
        objects, cells = sorted_groups(design.repeated.codes)
        totals = sums_by_code(products[:, 0], objects)
        each = totals / totals[:, :1]
        products = each[:, :, None] * each[:, None, :]
    entry_of_cell, firsts = sorted_groups(design.arms, unit.codes)
    groups, leaders = sorted_groups((design.inner.codes if design.inner else entry_of_cell)[cells])
    entries = entry_of_cell[cells[leaders]]
    units = np.unique(unit.codes[firsts], return_inverse=True)[1]

    sums = sums_by_code(products, groups)
    sizes = sums[:, 0, 0]
    means = sums[:, 0, 1:] / sizes[:, None]
    scatter = sums[:, 1:, 1:] - sizes[:, None, None] * means[:, :, None] * means[:, None, :]
    varies = np.diag(scatter.sum(axis=0)) > _NEGLIGIBLE * np.diag(sums.sum(axis=0))[1:]
    within, steady = 1 + np.flatnonzero(varies[1:]), 1 + np.flatnonzero(~varies[1:])

    # Slopes come from within wells or units, where the treatment cannot bias them.
    inverse = np.linalg.pinv(scatter.sum(axis=0)[np.ix_(within, within)])
    slopes = inverse @ scatter[:, within, 0].sum(axis=0)
    pulls = scatter[:, within, 0] - scatter[:, within][:, :, within] @ slopes
    squares = scatter[:, 0, 0].sum() - slopes @ scatter[:, within, 0].sum(axis=0)
    variance = max(squares, 0) * varies[0] / max(sizes.sum() - len(sizes) - len(within), 1)
    adjusted = means[:, 0] - (means[:, within] - np.average(means, axis=0, weights=sizes)[within]) @ slopes

    noise = variance / sizes
    noise += _variance_within(adjusted, noise, entries)
    weights = 1 / noise if noise.all() else np.ones(len(noise))
    total = sums_by_code(weights, entries)
    averaged = sums_by_code(weights[:, None] * np.column_stack([adjusted, means[:, 1:]]), entries) / total[:, None]
    blocks = [level.codes[firsts, None] == np.arange(-1, level.n_units) for level in design.blocks]
    return Replicates(
        arms=design.arms[firsts],
        units=units,
        cells=firsts,
        n_obs=sums_by_code(sizes, entries),
        means=averaged[:, 0],
        noise=noise.all() / total,
        fixed=np.column_stack([averaged[:, steady], *blocks]),
        covariates=averaged[:, within],
        slope_errors=sums_by_code(pulls, units[entries]) @ inverse,
    )


def _variance_within(means: Floats, noise: Floats, entries: Rows) -> float:
    """How much the wells of one unit and arm differ, beyond their `noise`."""
    counts = np.bincount(entries)[entries]
    df = len(means) - int(entries.max()) - 1
    squares = np.sum((means - sums_by_code(means, entries)[entries] / counts) ** 2)
    return max(float(squares - noise @ (1 - 1 / counts)), 0) / max(df, 1)
