"""What a careful user of NumPy, pandas and statsmodels would write."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.stats import rankdata, ttest_1samp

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


def pandas_sums(path):
    """Only the reading and one aggregation, on one scale."""
    columns = ["tumor", "spectral_power"]
    frame = pd.read_csv(path, usecols=columns) if path.suffix == ".csv" else pd.read_parquet(path, columns=columns)
    frame["y"] = np.log10(frame["spectral_power"])
    return frame.groupby("tumor", sort=False)["y"].agg(["count", "mean", "var"])


def statsmodels_loop(y, codes, matrix):
    """Between, within and robust p-values. Demeaning spares statsmodels a column per tumor."""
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
    design, found = np.column_stack([y, np.eye(codes.max() + 1)[codes]]), []
    for feature in matrix.T:
        design[:, 0] = (rankdata(feature) - 0.5) / len(y)
        found.append(sm.OLS(y, design).fit().pvalues[0])
    return np.array(found)
