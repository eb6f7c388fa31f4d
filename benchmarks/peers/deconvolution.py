"""Deconvolution with NumPy and `scipy.optimize.nnls` for each row and column, or with scikit-learn.

As a script: `BULK.csv K FOLDER`.
"""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import scipy


def simplex_least_squares(design, target):
    """Exact: on the simplex the residual is homogeneous, so the sum can be a soft constraint and then rescaled."""
    system = np.vstack([design - target[:, None], np.ones(design.shape[1])])
    unit = np.zeros(len(system))
    unit[-1] = 1
    x = scipy.optimize.nnls(system, unit)[0]
    return x / x.sum()


def descend(values, profiles, fractions):
    """Phases 1 and 2, from profiles (rows, k) in units of the mean entry and fractions (k, samples)."""
    seen = ~np.isnan(values)
    unit, complete = np.nanmean(values), seen.all()
    bulk = np.where(seen, values / unit, 0)

    def error():
        residuals = bulk - profiles @ fractions
        residuals = residuals if complete else residuals * seen
        return np.vdot(residuals, residuals)

    first = last = error()
    for _ in range(200):
        for _ in range(10):
            fitted = profiles @ (fractions @ fractions.T) if complete else (profiles @ fractions * seen) @ fractions.T
            profiles = profiles * (bulk @ fractions.T) / (fitted + 1e-150)
            fitted = (profiles.T @ profiles) @ fractions if complete else profiles.T @ (profiles @ fractions * seen)
            fractions = fractions * (profiles.T @ bulk) / (fitted + 1e-150)
            fractions /= fractions.sum(axis=0)
        previous, last = last, error()
        if previous - last <= 1e-4 * first:
            break
    rows, columns = ([slice(None)] * len(mask) if complete else mask for mask in (seen, seen.T))
    first = last
    for _ in range(500):
        profiles = np.array(
            [scipy.optimize.nnls(fractions.T[at], row[at])[0] for row, at in zip(bulk, rows, strict=True)]
        )
        solved = [simplex_least_squares(profiles[at], column[at]) for column, at in zip(bulk.T, columns, strict=True)]
        fractions = np.array(solved).T
        previous, last = last, error()
        if previous - last <= 1e-4 * first:
            break
    return profiles * unit, fractions


def random_start(shape, k, rng):
    profiles, fractions = 1 - rng.random((k, shape[0])), 1 - rng.random((k, shape[1]))
    return profiles.T, fractions / fractions.sum(axis=0)


def unmix(values, k, restarts=10, seed=0):
    """Fractions, (k, samples) from the most abundant down, from the same starts as the product's."""
    generators = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(restarts + 1)[1:])
    fits = [descend(values, *random_start(values.shape, k, rng)) for rng in generators]
    fractions = min(fits, key=lambda fit: np.triu(fit[0].T @ fit[0], 1).sum())[1]
    return fractions[np.argsort(-fractions.mean(axis=1))]


def nmf(values, k, restarts=10):
    """Fractions from the best of several factorisations, with populations scaled to bring each sum nearest to 1."""
    from sklearn.decomposition import NMF

    def fit(seed):
        return NMF(k, init="random", random_state=seed).fit(values)

    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(2) as pool:
        amounts = min(pool.map(fit, range(restarts)), key=lambda model: model.reconstruction_err_).components_
    amounts *= np.abs(np.linalg.lstsq(amounts.T, np.ones(amounts.shape[1]))[0])[:, None]
    return amounts / amounts.sum(axis=0)


if __name__ == "__main__":
    bulk, folder = pd.read_csv(sys.argv[1], index_col=0, engine="pyarrow"), Path(sys.argv[3])
    shares = nmf(bulk.to_numpy(), int(sys.argv[2])).T
    levels = [scipy.optimize.nnls(shares, row)[0] for row in bulk.to_numpy()]
    pd.DataFrame(shares, bulk.columns).to_csv(folder / "fractions.csv")
    pd.DataFrame(np.array(levels), bulk.index).to_csv(folder / "profiles.csv")
