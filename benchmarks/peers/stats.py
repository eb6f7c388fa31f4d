"""What a careful user of NumPy, pandas and SciPy would write.

As a script: `variance SCORES OUTPUT`, `compare SCORES OUTPUT` or `associate SCORES OUTPUT FEATURES`.
Each job imports only what it needs.
"""

import os
import sys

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


def pandas_sums(frame):
    """One aggregation, on one scale."""
    return np.log10(frame["spectral_power"]).groupby(frame["tumor"], sort=False).agg(["count", "mean", "var"])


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


def critical_r2(tumors, organoids, alpha=ALPHA):
    from scipy.stats import norm

    needed = (norm.isf(alpha / 2) + norm.ppf(0.8)) ** 2
    return needed / (needed + tumors * (organoids - 1) - 1)


def numpy_associate(y, codes, matrix):
    """Between, within and robust p-values, from blocks of features on all cores. Ties are not averaged."""
    from concurrent.futures import ThreadPoolExecutor

    from scipy.special import stdtr

    order, sizes = np.argsort(codes), np.bincount(codes)
    starts, count, y_means = np.cumsum(sizes) - sizes, len(sizes), np.bincount(codes, y) / sizes
    dy, between_y, ranks = (y - y_means[codes])[order], y_means - y_means.mean(), np.arange(len(y), dtype=float)

    sampling = dy @ dy / (len(y) - count) / sizes
    variances = max(y_means.var(ddof=1) - sampling.mean(), 0) + sampling

    def p_value(xy, xx, yy, df, inflation=1):
        return 2 * stdtr(df, -np.sqrt(df * xy**2 / (xx * yy - xy**2) / inflation))

    def block(first):
        x = matrix.T[first : first + 32].take(order, axis=1)
        np.put_along_axis(x, x.argsort(axis=1), ranks, axis=1)
        means = np.add.reduceat(x, starts, axis=1) / sizes
        xx, xy = np.add.reduceat(x * x, starts, axis=1) - sizes * means**2, np.add.reduceat(x * dy, starts, axis=1)
        slopes, squares = xy / np.sqrt(xx), (means - means.mean(axis=1, keepdims=True)) ** 2
        inflation = squares @ variances / squares.sum(axis=1) / variances.mean()
        return (
            p_value(means @ between_y, squares.sum(axis=1), between_y @ between_y, count - 2, inflation),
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


if __name__ == "__main__":
    command, scores, output = sys.argv[1:4]
    if command == "variance":
        result = variance(pd.read_parquet(scores, columns=COLUMNS))
    elif command == "compare":
        frame = pd.read_parquet(scores, columns=["treatment", *COLUMNS])
        result = np.log10(frame["spectral_power"]).groupby([frame["treatment"], frame["tumor"]]).mean().to_frame()
    else:
        result = associate(pd.read_parquet(scores), pd.read_parquet(sys.argv[4]).set_index("organoid_id"))
    result.to_parquet(output)
