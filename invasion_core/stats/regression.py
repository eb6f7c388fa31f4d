"""One regression with an intercept per group, run on many features. Every association test is a case of it."""

from typing import Any, NamedTuple

import numpy as np

from invasion_core.runtime import simd
from invasion_core.runtime.jit import inline, lean_kernel
from invasion_core.runtime.simd import WIDTH
from invasion_core.stats.blocks import Scratch, by_feature
from invasion_core.stats.ordering import Indices, RowNumbers, row_type
from invasion_core.stats.significance import neg_log10_p
from invasion_core.stats.terms import Terms, fill_chunk
from invasion_core.values.arrays import Floats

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
# So few keep their terms, which thousands of features would otherwise make again and again.
_FEW_ROWS = 2**14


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
    n_indicators: int = 0
    """How many of the covariates mark a category, and so have no curve."""

    def degree_for(self, df: int) -> int:
        """How closely to follow each covariate's curve. What a fixed degree misses, a larger study would detect."""
        n_curves = max(self.n_covariates - self.n_indicators, 1)
        return self.degree or min(max(int((df / n_curves) ** 0.25), 1), HIGHEST_DEGREE)


class GroupMeans:
    """Of y, of the polynomials in the covariates, and of any features. `Regression` describes the arguments."""

    def __init__(self, rows: RowNumbers, sizes: Indices, known: Floats, degree: int) -> None:
        self.rows = rows.astype(row_type(int(rows.max(initial=0))), copy=False)
        self.sizes, self.offsets = sizes, np.concatenate([[0], np.cumsum(sizes)])
        self.means = Terms.uncentred(known, self.offsets, 1 + (len(known) - 1) * degree).group_totals() / sizes

    def of_features(self, blocks: Floats, scratch: Scratch, name: str) -> Floats:
        """They last until `name` is used again with this scratch space."""
        means = scratch.get(f"{name} means", len(blocks), len(self.sizes), WIDTH)
        _group_means(blocks, self.rows, self.offsets, means)
        return means


class Regression(GroupMeans):
    """The part of a regression that does not depend on the feature.

    Parameters
    ----------
    rows : where each observation is in the blocks of features. Observations are in order of group
    sizes : of the groups, none of them 0
    known : y and the covariates, as rows
    intercepts : whether each group has one
    degree : of the polynomials in the covariates that have `means`. With 1, `known` may hold such terms already
    """

    def __init__(
        self,
        rows: RowNumbers,
        sizes: Indices,
        known: Floats,
        settings: RegressionSettings,
        intercepts: bool = True,
        degree: int = 1,
    ) -> None:
        super().__init__(rows, sizes, known, degree)
        self.intercepts = intercepts
        df = len(rows) - len(sizes) if intercepts else len(rows)
        used = 1 + settings.n_covariates * settings.degree_for(df)
        self._terms = Terms(np.ascontiguousarray(known), self.offsets, self.means[:used] * intercepts)
        self._whole = self._terms.whole() if len(rows) <= _FEW_ROWS else None
        triangle = self._terms.triangle()
        squares = np.square(triangle).sum(axis=1)
        self.basis, y_weights = _orthonormal(triangle, squares + np.square(self._terms.centres) @ sizes)
        self.y = self._terms.combination(y_weights)
        yy = float(self.y @ self.y)
        self.yy = yy if yy > NEGLIGIBLE * squares[0] + len(rows) * settings.noise**2 else 0.0
        self.df, self.n_covariates = df - len(self.basis) - 1, min(settings.n_covariates, len(self.basis))

    def fit(self, blocks: Floats, scratch: Scratch, name: str, residuals_too: bool = False) -> Fit:
        """The means last until `name` is used again with this scratch space. So do the residuals, if asked for."""
        n_residual_blocks = len(blocks) if residuals_too else 0
        residuals = scratch.get(f"{name} residuals", n_residual_blocks, len(self.rows), blocks.shape[2])
        means = scratch.get(f"{name} means", len(blocks), len(self.sizes), WIDTH)
        sums = np.empty((len(blocks), len(Sums._fields), WIDTH))
        shared = np.array([self.yy, self.df, len(self.rows), len(self.sizes), self.n_covariates, 1])
        sums[:, _KERNEL_SUMS:] = shared[:, np.newaxis]
        chunk = self._terms.chunk() if self._whole is None else self._whole
        work = chunk, scratch.get("slopes", 2, self.basis.shape[1], WIDTH)
        _fit(blocks, self.rows, self._terms, float(self.intercepts), self.basis, self.y, *work, residuals, means, sums)
        return Fit(by_feature(sums), residuals, means)

    def fit_uneven(self, blocks: Floats, scratch: Scratch, name: str) -> Floats:
        """The sums, allowing for a scatter of y that follows the covariates, as that of a feature's ranks does."""
        if not (len(self.basis) and self.yy):
            return self.fit(blocks, scratch, name).sums
        sums, residuals, _ = self.fit(blocks, scratch, name, residuals_too=True)
        slopes = self.basis @ self._terms.products(np.square(self.y)) @ self.basis
        scatter = self._terms.combination(slopes * (len(self.y) / self.yy))
        scatter += 1
        weighted = np.zeros((len(blocks), WIDTH))
        weighted[:, : blocks.shape[2]] = np.maximum(scatter, 0, out=scatter) @ np.square(residuals, out=residuals)
        sums[:, -1] = weighted.ravel() / sums[:, 1]
        return sums


def _orthonormal(triangle: Floats, uncentred_squares: Floats) -> tuple[Floats, Floats]:
    """As weights of y and the terms: an orthonormal basis of the terms, and what of y is outside it."""
    basis = np.empty((0, len(triangle)))
    y, *terms = np.eye(len(triangle))

    def outside(weights: Floats) -> Floats:
        for unit in basis:
            weights = weights - (weights @ triangle) @ (unit @ triangle) * unit
        return weights

    for term, squares in zip(terms, uncentred_squares[1:], strict=True):
        weights = outside(term)
        rest = weights @ triangle
        if rest @ rest > NEGLIGIBLE * squares:
            basis = np.vstack([basis, weights / np.sqrt(rest @ rest)])
    return basis, outside(y)


@inline
def _solve(basis: Floats, products: Floats, slopes: Floats) -> None:
    """From eight features' products with the terms to their slopes on them."""
    for term in range(len(slopes)):
        simd.store(slopes, WIDTH * term, simd.splat(0.0))
    for unit in basis:
        shared = simd.splat(0.0)
        for term in range(1, len(unit)):
            shared += simd.load(products, WIDTH * term) * unit[term]
        for term in range(1, len(unit)):
            simd.store(slopes, WIDTH * term, simd.load(slopes, WIDTH * term) + shared * unit[term])


@inline
def _feature(block: Floats, rows: RowNumbers, index: int) -> Any:
    """An observation's eight features."""
    return simd.load(block, block.shape[1] * rows[np.uint64(index)])


@inline
def _moments(block: Floats, rows: RowNumbers, start: int, stop: int) -> tuple[Any, Any]:
    """Eight features' means in a group, and their sums of squares about those."""
    # Measured from the first value, so that a constant leaves exactly nothing.
    first, total, squares = _feature(block, rows, start), simd.splat(0.0), simd.splat(0.0)
    for index in range(start, stop):
        step = _feature(block, rows, index) - first
        total, squares = total + step, squares + step * step
    shift = total * (1 / (stop - start))
    return first + shift, squares - total * shift


@lean_kernel
def _group_means(blocks: Floats, rows: RowNumbers, offsets: Indices, means: Floats) -> None:
    for block in range(len(blocks)):
        for group in range(len(offsets) - 1):
            mean, _ = _moments(blocks[block], rows, offsets[group], offsets[group + 1])
            simd.store(means[block], WIDTH * group, mean)


@inline
def _next_column(terms: Terms, index: int, chunk: Floats, column: int) -> int:
    """Where an observation's terms are, given the `column` of the one before. Refill a chunk that is not whole."""
    if index and column + 1 < chunk.shape[1]:
        return column + 1
    if chunk.shape[1] != terms.known.shape[1]:
        fill_chunk(terms, index, chunk)
    return 0


@lean_kernel
def _fit(
    blocks: Floats,
    rows: RowNumbers,
    terms: Terms,
    intercepts: float,
    basis: Floats,
    y: Floats,
    chunk: Floats,
    work: Floats,
    residuals: Floats,
    all_means: Floats,
    all_sums: Floats,
) -> None:
    zero, lanes, offsets = simd.splat(0.0), blocks.shape[2], terms.offsets
    products, slopes = work[0], work[1]
    for block in range(len(blocks)):
        x, means, sums = blocks[block], all_means[block], all_sums[block]
        unadjusted = zero
        for group in range(len(offsets) - 1):
            start, stop = offsets[group], offsets[group + 1]
            mean, squares = _moments(x, rows, start, stop)
            simd.store(means, WIDTH * group, mean)
            unadjusted += squares
            if not intercepts:
                unadjusted += mean * mean * float(stop - start)
        for term in range(len(chunk)):
            simd.store(products, WIDTH * term, zero)
        column = -1
        for group in range(len(offsets) - 1 if len(basis) else 0):
            centre = simd.load(means, WIDTH * group) * intercepts
            for index in range(offsets[group], offsets[group + 1]):
                column = _next_column(terms, index, chunk, column)
                step = _feature(x, rows, index) - centre
                for term in range(1, len(chunk)):
                    product = step * chunk[np.uint64(term), np.uint64(column)]
                    simd.store(products, WIDTH * term, simd.load(products, WIDTH * term) + product)
        _solve(basis, products, slopes)
        # With this added, a group in which the feature does not vary has a slope of 0 and is not counted.
        floor = unadjusted * NEGLIGIBLE + 1e-300
        xx = xy = slope_total = slope_squares = n_slopes = zero
        for group in range(len(offsets) - 1):
            centre, own_xx, own_xy = simd.load(means, WIDTH * group) * intercepts, zero, zero
            for index in range(offsets[group], offsets[group + 1]):
                residual = _feature(x, rows, index) - centre
                if len(basis):
                    column = _next_column(terms, index, chunk, column)
                    for term in range(1, len(chunk)):
                        residual -= simd.load(slopes, WIDTH * term) * chunk[np.uint64(term), np.uint64(column)]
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
