"""One regression with an intercept per group, run on many features. Every association test is a case of it."""

from typing import NamedTuple

import numpy as np

from invasion_core.runtime import simd
from invasion_core.runtime.jit import lean_kernel
from invasion_core.runtime.simd import WIDTH
from invasion_core.stats.blocks import Scratch, by_feature
from invasion_core.stats.observations import Floats, Indices
from invasion_core.stats.significance import neg_log10_p

# What remains of a sum of squares when nothing should.
NEGLIGIBLE = 1e-20
HIGHEST_DEGREE = 10
OBSTACLES = (
    None,
    "too few values",
    "the value does not vary",
    "the feature does not vary",
    "the feature is too large to square",
    "the covariates explain the feature",
)
_KERNEL_SUMS = 6


class Sums(NamedTuple):
    """An array per field, with a value per feature. `xx`, `xy` and `yy` are net of groups and covariates."""

    unadjusted_xx: Floats
    xx: Floats
    xy: Floats
    slope_total: Floats
    """Of each group's own slope, times the root of its own `xx`."""
    slope_squares: Floats
    n_slopes: Floats
    yy: Floats
    df: Floats
    n_obs: Floats
    n_groups: Floats
    n_covariates: Floats
    inflation: Floats
    """How many times its usual estimate the slope's variance is."""

    def obstacle(self) -> Indices:
        """The position in `OBSTACLES` of the first that each feature meets."""
        met = [
            np.zeros(self.df.shape, np.bool_),
            self.df < 1,
            self.yy == 0,
            self.unadjusted_xx == 0,
            ~np.isfinite(self.unadjusted_xx),
            self.xx <= NEGLIGIBLE * self.unadjusted_xx,
        ]
        return np.array(met).argmax(axis=0)

    def test(self) -> tuple[Floats, Floats, Floats]:
        """The slope, R^2 and -log10 p; NaN where there is an obstacle."""
        slope = self.xy / np.where(self.obstacle(), np.nan, self.xx)
        r2 = np.minimum(slope * self.xy / self.yy, 1)
        return slope, r2, neg_log10_p(r2 / (r2 + (1 - r2) * self.inflation), self.df)

    def robust_test(self) -> Floats:
        """-log10 p of a one-sample t test of the groups' own scaled slopes."""
        count = np.round(self.n_slopes)
        # The groups share each covariate's slope, and so are not quite independent.
        df = count - 1 - self.n_covariates
        shared = self.slope_total**2 / count
        scatter = np.where(df > 0, np.maximum(self.slope_squares - shared, 0) / (count - 1), np.nan)
        return neg_log10_p(shared / (shared + df * scatter), df)


class Fit(NamedTuple):
    sums: Floats
    """(features, fields of `Sums`), with a row for each spare lane too."""
    residuals: Floats
    means: Floats


class RegressionSettings(NamedTuple):
    rank: bool
    min_size: int
    paper: bool
    noise: float
    """A spread of y that counts as none."""
    n_covariates: int
    degree: int | None

    def degree_for(self, df: int) -> int:
        """How closely to follow each covariate's curve. What a fixed degree misses, a larger study would detect."""
        return self.degree or min(max(int((df / max(self.n_covariates, 1)) ** 0.25), 1), HIGHEST_DEGREE)


class Regression:
    """The part of a regression that does not depend on the feature.

    Parameters
    ----------
    rows : where each observation is in the blocks of features. Observations are in order of group
    sizes : of the groups, none of them 0
    known : (1 + terms, observations): y, the covariates, and then any terms of theirs of higher degree
    intercepts : whether each group has one
    """

    def __init__(
        self, rows: Indices, sizes: Indices, known: Floats, settings: RegressionSettings, intercepts: bool = True
    ) -> None:
        self.rows, self.sizes, self.intercepts = rows, sizes, intercepts
        self.offsets = np.concatenate([[0], np.cumsum(sizes)])
        self.means = np.add.reduceat(known, self.offsets[:-1], axis=1) / sizes
        df = len(rows) - len(sizes) if intercepts else len(rows)
        used = 1 + settings.n_covariates * settings.degree_for(df)
        y, *terms = known[:used] - np.repeat(self.means[:used], sizes, axis=1) if intercepts else known[:used]
        basis: list[Floats] = []
        for term, uncentred in zip(terms, known[1:used], strict=True):
            rest = _orthogonal(term, basis)
            if rest @ rest > NEGLIGIBLE * (uncentred @ uncentred):
                basis.append(rest / np.sqrt(rest @ rest))
        self.basis = np.array(basis).reshape(len(basis), len(rows))
        self.y = np.ascontiguousarray(_orthogonal(y, basis))
        yy = float(self.y @ self.y)
        self.yy = yy if yy > NEGLIGIBLE * (y @ y) + len(rows) * settings.noise**2 else 0.0
        self.df, self.n_covariates = df - len(basis) - 1, min(settings.n_covariates, len(basis))

    def fit(self, blocks: Floats, scratch: Scratch, name: str, residuals_too: bool = False) -> Fit:
        """The means last until `name` is used again with this scratch space. So do the residuals, if asked for."""
        n_residual_blocks = len(blocks) if residuals_too else 0
        residuals = scratch.get(f"{name} residuals", n_residual_blocks, len(self.rows), blocks.shape[2])
        means = scratch.get(f"{name} means", len(blocks), len(self.sizes), WIDTH)
        sums = np.empty((len(blocks), len(Sums._fields), WIDTH))
        shared = np.array([self.yy, self.df, len(self.rows), len(self.sizes), self.n_covariates, 1])
        sums[:, _KERNEL_SUMS:] = shared[:, np.newaxis]
        slopes, intercepts = scratch.get("slopes", len(self.basis), WIDTH), float(self.intercepts)
        _fit(blocks, self.rows, self.offsets, intercepts, self.basis, self.y, slopes, residuals, means, sums)
        return Fit(by_feature(sums), residuals, means)

    def fit_uneven(self, blocks: Floats, scratch: Scratch, name: str) -> Floats:
        """The sums, allowing for a scatter of y that follows the covariates, as that of a feature's ranks does."""
        if not (len(self.basis) and self.yy):
            return self.fit(blocks, scratch, name).sums
        sums, residuals, _ = self.fit(blocks, scratch, name, residuals_too=True)
        scatter = 1 + (self.basis @ self.y**2) @ self.basis * (len(self.y) / self.yy)
        weighted = np.zeros((len(blocks), WIDTH))
        weighted[:, : blocks.shape[2]] = np.maximum(scatter, 0) @ np.square(residuals, out=residuals)
        sums[:, -1] = weighted.ravel() / sums[:, 1]
        return sums


def _orthogonal(vector: Floats, basis: list[Floats]) -> Floats:
    for unit in basis:
        vector = vector - (vector @ unit) * unit
    return vector


@lean_kernel
def _fit(
    blocks: Floats,
    rows: Indices,
    offsets: Indices,
    intercepts: float,
    basis: Floats,
    y: Floats,
    slopes: Floats,
    residuals: Floats,
    all_means: Floats,
    all_sums: Floats,
) -> None:
    zero, lanes = simd.splat(0.0), blocks.shape[2]
    for block in range(len(blocks)):
        x, means, sums = blocks[block], all_means[block], all_sums[block]
        unadjusted = zero
        for group in range(len(offsets) - 1):
            start, stop = offsets[group], offsets[group + 1]
            # Measured from the first value, so that a constant leaves exactly nothing.
            first, total, squares = simd.load(x, lanes * rows[start]), zero, zero
            for index in range(start, stop):
                step = simd.load(x, lanes * rows[np.uint64(index)]) - first
                total, squares = total + step, squares + step * step
            shift = total * (1 / (stop - start))
            simd.store(means, WIDTH * group, first + shift)
            unadjusted += squares - total * shift
            if not intercepts:
                unadjusted += (first + shift) * (first + shift) * float(stop - start)
        for term in range(len(basis)):
            unit, shared = basis[term], zero
            for group in range(len(offsets) - 1):
                centre = simd.load(means, WIDTH * group) * intercepts
                for index in range(offsets[group], offsets[group + 1]):
                    shared += (simd.load(x, lanes * rows[np.uint64(index)]) - centre) * unit[np.uint64(index)]
            simd.store(slopes, WIDTH * term, shared)
        # With this added, a group in which the feature does not vary has a slope of 0 and is not counted.
        floor = unadjusted * NEGLIGIBLE + 1e-300
        xx = xy = slope_total = slope_squares = n_slopes = zero
        for group in range(len(offsets) - 1):
            centre, own_xx, own_xy = simd.load(means, WIDTH * group) * intercepts, zero, zero
            for index in range(offsets[group], offsets[group + 1]):
                residual = simd.load(x, lanes * rows[np.uint64(index)]) - centre
                for term in range(len(basis)):
                    residual -= simd.load(slopes, WIDTH * term) * basis[term, np.uint64(index)]
                if len(residuals):
                    simd.store(residuals, lanes * (block * len(rows) + index), residual)
                own_xx += residual * residual
                own_xy += residual * y[np.uint64(index)]
            inverse_root = simd.splat(1.0) / simd.sqrt(own_xx + floor)
            slope = own_xy * inverse_root
            xx, xy = xx + own_xx, xy + own_xy
            slope_total, slope_squares = slope_total + slope, slope_squares + slope * slope
            n_slopes += own_xx * inverse_root * inverse_root
        simd.store(sums, 0, unadjusted)
        simd.store(sums, WIDTH, xx)
        simd.store(sums, 2 * WIDTH, xy)
        simd.store(sums, 3 * WIDTH, slope_total)
        simd.store(sums, 4 * WIDTH, slope_squares)
        simd.store(sums, 5 * WIDTH, n_slopes)
