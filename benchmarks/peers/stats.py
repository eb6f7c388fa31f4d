"""What a careful user of NumPy, pandas, SciPy and statsmodels would write.

As a script: `stats.py COMMAND SCORES OUTPUT [FEATURES]`. Each job imports only what it needs.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

COLUMNS = ["tumor", "spectral_power"]
ALPHA = 0.05 / 20_000

# Draws per batch, chosen so that the counts stay in the cache.
_BATCH_DRAWS = 2**16


def numpy_bootstrap(sizes, means, squares, replicates, min_sizes, seed=0):
    """Mean posteriors per minimum size: counts of draws times per-group sums, once per distinct set of groups."""
    rng, found = np.random.default_rng(seed), {}
    for min_size in min_sizes:
        kept = sizes >= min_size
        if kept.sum() not in found:
            found[kept.sum()] = _posterior(rng, sizes[kept], means[kept] - means.mean(), squares[kept], replicates)
    return np.array([found[np.sum(sizes >= min_size)] for min_size in min_sizes])


def _posterior(rng, sizes, means, squares, replicates):
    count, varies = len(sizes), squares > 0
    log_variances = sizes * np.log(np.where(varies, squares / sizes, 1))
    terms = np.array([sizes, sizes * means, sizes * means**2, squares, np.log(sizes), log_variances, sizes * ~varies])
    batch, sums = max(_BATCH_DRAWS // count, 1), []
    shifts, ones = count * np.arange(batch)[:, None], np.ones(batch * count)
    for start in range(0, replicates, batch):
        draws = rng.integers(count, size=(min(batch, replicates - start), count))
        draws += shifts[: len(draws)]
        sums.append(terms @ np.bincount(draws.ravel(), ones[: draws.size], draws.size).reshape(draws.shape).T)
    n, total, square, within, log_sizes, log_variance, constant = np.concatenate(sums, axis=1)
    log_n, log_within = np.log(n), np.log(within / n)
    scores = -0.5 * np.array(
        [
            n * np.log((within + square - total**2 / n) / n) + 2 * log_n,
            n * log_within + log_n + log_sizes,
            log_variance + constant * log_within + 2 * log_sizes,
        ]
    )
    weights = np.exp(scores - scores.max(axis=0))
    return (weights / weights.sum(axis=0)).mean(axis=1)


def read(path, columns=None):
    if path.suffix == ".csv":
        return pd.read_csv(path, usecols=columns, engine="pyarrow")
    return pd.read_parquet(path, columns=columns)


def pandas_sums(frame):
    """One aggregation, on one scale."""
    return np.log10(frame["spectral_power"]).groupby(frame["tumor"], sort=False).agg(["count", "mean", "var"])


def polars_sums(frame):
    """Of a lazy frame."""
    import polars as pl

    y = pl.col("spectral_power").log10()
    return frame.group_by("tumor").agg(count=y.count(), mean=y.mean(), var=y.var()).collect()


def moments(frame):
    sizes, means, variances = pandas_sums(frame).fillna(0).to_numpy().T
    return sizes, means, variances * (sizes - 1)


def models(frame, replicates=10_000):
    return pd.DataFrame(numpy_bootstrap(*moments(frame), replicates, range(1, 11))).add_prefix("p_model")


def _components(count, n, total, square, within):
    between = square - total**2 / n
    var_total, var_within = (within + between) / (n - 1), within / (n - count)
    excess = var_total - var_within
    return np.array([between / (count - 1) / var_within, var_total, var_within, excess, excess / var_total])


def numpy_variance(sizes, means, squares, replicates=10_000):
    """F and the four components, with percentile intervals."""
    count, rng = len(sizes), np.random.default_rng(0)
    terms, batch, sums = np.array([sizes, sizes * means, sizes * means**2, squares]), max(_BATCH_DRAWS // count, 1), []
    for start in range(0, replicates, batch):
        draws = rng.integers(count, size=(min(batch, replicates - start), count))
        draws += count * np.arange(len(draws))[:, None]
        sums.append(terms @ np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).T.astype(float))
    low, high = np.quantile(_components(count, *np.concatenate(sums, axis=1)), [0.025, 0.975], axis=1)
    return pd.DataFrame({"estimate": _components(count, *terms.sum(axis=1)), "low": low, "high": high})


def variance(frame):
    """With the F test, whose p-value is the command's first result."""
    from scipy.special import fdtrc

    sizes, means, squares = moments(frame)
    found = numpy_variance(sizes, means, squares)
    return found.assign(p_value=fdtrc(len(sizes) - 1, sizes.sum() - len(sizes), found["estimate"][0]))


def variance_ratio(frame):
    sizes, means, squares = moments(frame)
    _, _, within, between, _ = _components(len(sizes), sizes.sum(), sizes @ means, sizes @ means**2, squares.sum())
    return within / between


def pools(frame, fraction=0.27):
    ordered = frame.sort_values(COLUMNS)
    groups = ordered.groupby("tumor", sort=False)
    rank, size = groups.cumcount() + 1, groups["tumor"].transform("size")
    lower = np.ceil(fraction * size - 1e-9)
    listed = ordered.assign(pool=np.where(rank <= lower, "lower", "upper"), rank_in_group=rank)
    return listed[(size > 1) & ((rank <= lower) | (rank > size - lower))]


def holm(p):
    order, adjusted = p.argsort(), np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted


def pooling_efficiency(fraction):
    from scipy.stats import norm

    return 2 * norm.pdf(norm.isf(fraction)) ** 2 / fraction


def critical_r2(tumors, organoids, alpha=ALPHA):
    from scipy.stats import norm

    needed = (norm.isf(alpha / 2) + norm.ppf(0.8)) ** 2
    return needed / (needed + tumors * (organoids - 1) - 1)


def t_test_power(r2, information, df):
    from statsmodels.stats.power import ttest_power

    return ttest_power(np.sqrt(r2 / (1 - r2)), information, ALPHA / 2, df, "larger")


def detectable_r2(tumors, organoids, ratio=2.6):
    """For the between, within and pooled t tests."""
    from scipy.optimize import brentq
    from scipy.stats import nct, t

    def least(information, df):
        threshold = t.isf(ALPHA / 2, df)
        needed = brentq(lambda shift: nct.sf(threshold, df, shift) - 0.8, threshold / 2, 2 * threshold) ** 2
        return needed / (needed + information)

    within = tumors * (organoids - 1) - 1
    between = (1 + ratio / organoids) * least(tumors - 1, tumors - 2)
    return np.array([between, least(within, within), least(pooling_efficiency(0.27) * within, tumors - 1)])


def numpy_associate(y, codes, matrix):
    """Between, within and robust p-values, from blocks of features on all cores. Ties are not averaged."""
    from concurrent.futures import ThreadPoolExecutor

    from scipy.special import stdtr

    order, sizes = np.argsort(codes), np.bincount(codes)
    starts, count, y_means = np.cumsum(sizes) - sizes, len(sizes), np.bincount(codes, y) / sizes
    dy, between_y, ranks = (y - y_means[codes])[order], y_means - y_means.mean(), np.arange(len(y), dtype=float)

    def p_value(xy, xx, yy, df):
        return 2 * stdtr(df, -np.sqrt(df * xy**2 / (xx * yy - xy**2)))

    def block(first):
        x = matrix.T[first : first + 32].take(order, axis=1)
        np.put_along_axis(x, x.argsort(axis=1), ranks, axis=1)
        means = np.add.reduceat(x, starts, axis=1) / sizes
        xx, xy = np.add.reduceat(x * x, starts, axis=1) - sizes * means**2, np.add.reduceat(x * dy, starts, axis=1)
        slopes = xy / np.sqrt(xx)
        return (
            p_value(means @ between_y, count * means.var(axis=1), between_y @ between_y, count - 2),
            p_value(xy.sum(axis=1), xx.sum(axis=1), dy @ dy, len(y) - count - 1),
            p_value(slopes.sum(axis=1), (slopes**2).sum(axis=1), count, count - 1),
        )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.concatenate(list(pool.map(block, range(0, matrix.shape[1], 32))), axis=1).T


def associate(frame, features):
    """`features` is indexed by `organoid_id`."""
    y, codes = np.log10(frame["spectral_power"].to_numpy()), pd.factorize(frame["tumor"])[0]
    found = numpy_associate(y, codes, features.reindex(frame["organoid_id"]).to_numpy())
    return pd.DataFrame(found, features.columns, ["between_p", "within_p", "within_robust_p"])


def statsmodels_loop(y, codes, matrix):
    """Between, within and robust p-values. Demeaning spares statsmodels a column per tumor."""
    import statsmodels.api as sm
    from scipy.stats import rankdata, ttest_1samp

    sizes = np.bincount(codes)
    y_means = np.bincount(codes, y) / sizes
    dy, found = y - y_means[codes], []
    for feature in matrix.T:
        x = (rankdata(feature) - 0.5) / len(y)
        x_means = np.bincount(codes, x) / sizes
        dx = x - x_means[codes]
        within = sm.OLS(dy, dx)
        within.df_resid = len(y) - len(sizes) - 1
        between = sm.OLS(y_means, sm.add_constant(x_means)).fit()
        robust = ttest_1samp(np.bincount(codes, dx * dy) / np.sqrt(np.bincount(codes, dx * dx)), 0)
        found.append([between.pvalues[1], within.fit().pvalues[0], robust.pvalue])
    return np.array(found)


def fixed_effects_loop(y, codes, matrix):
    """The within p-value alone, as textbooks compute it: with a column per tumor."""
    import statsmodels.api as sm
    from scipy.stats import rankdata

    design, found = np.column_stack([y, np.eye(codes.max() + 1)[codes]]), []
    for feature in matrix.T:
        design[:, 0] = (rankdata(feature) - 0.5) / len(y)
        found.append(sm.OLS(y, design).fit().pvalues[0])
    return np.array(found)


if __name__ == "__main__":
    scores, output, *second = map(Path, sys.argv[2:])
    result = {
        "models": lambda: models(read(scores, COLUMNS)),
        "variance": lambda: variance(read(scores, COLUMNS)),
        "associate": lambda: associate(read(scores), read(*second).set_index("organoid_id")),
        "power": lambda: pd.DataFrame({"t_test_r2": detectable_r2(50, 100, variance_ratio(read(scores, COLUMNS)))}),
        "pools": lambda: pools(read(scores)),
    }[sys.argv[1]]()
    result.to_parquet(output)
