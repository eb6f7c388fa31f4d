"""A screen's analysis with pandas, SciPy and scikit-learn. As a script: `PROFILES FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.covariance import ledoit_wolf
from sklearn.decomposition import PCA

METADATA = ["plate", "well", "compound", "concentration", "moa"]


def plain_normalize(table):
    features, is_control = table.columns.drop(METADATA), (table.compound == "DMSO").to_numpy()
    centers = table.loc[is_control, features].groupby(table.plate).median()
    z = table[features].to_numpy() - centers.loc[table.plate].to_numpy()
    # As ours must: a missing control spoils no feature, and a constant feature gives no infinity.
    spreads = 1.4826 * np.nanmedian(np.abs(z[is_control]), axis=0)
    z /= np.where(spreads > 0, spreads, np.nan)
    z[np.isinf(z)] = np.nan
    return pd.concat([table[METADATA], pd.DataFrame(z, table.index, features, copy=False)], axis=1), z


def plain_analysis(table):
    """Normalised profiles, Mahalanobis tests on the principal components, and nearest neighbours."""
    (normalized, z), is_control = plain_normalize(table), (table.compound == "DMSO").to_numpy()
    soft = 3 * np.arcsinh(z / 3)
    treatments = table[~is_control].groupby(["compound", "concentration"])
    results, codes = treatments.agg(moa=("moa", "first"), n=("well", "size")).reset_index(), treatments.ngroup()
    means = pd.DataFrame(soft[~is_control]).groupby(codes.to_numpy()).mean().to_numpy()

    pca = PCA(0.9).fit(soft)
    m = int(is_control.sum())
    k = min(pca.n_components_, 50, m // 4)
    controls = pca.transform(soft[is_control])[:, :k]
    offsets = pca.transform(means)[:, :k] - controls.mean(axis=0)
    squared = (offsets * np.linalg.solve(np.cov(controls.T), offsets.T).T).sum(axis=1)
    p = stats.f.sf(squared / (1 / results.n + 1 / m) * (m - k) / (k * (m - 1)), k, m - k)
    results["active"] = stats.false_discovery_control(p) <= 0.05

    white = np.linalg.solve(np.linalg.cholesky(ledoit_wolf(soft[is_control])[0]), means.T).T
    white /= np.linalg.norm(white, axis=1, keepdims=True)
    compounds, known = pd.factorize(results.compound)[0], np.flatnonzero(results.moa.notna())
    cosines = white @ white[known].T
    cosines[compounds[:, None] == compounds[known]] = -np.inf
    results["predicted_moa"] = results.moa.to_numpy()[known[cosines.argmax(axis=1)]]
    return normalized, results


if __name__ == "__main__":
    normalized, results = plain_analysis(pd.read_parquet(sys.argv[1]))
    normalized.to_parquet(Path(sys.argv[2]) / "normalized.parquet")
    results.to_csv(Path(sys.argv[2]) / "hits.csv", index=False)
