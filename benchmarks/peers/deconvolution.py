"""Deconvolution with NumPy and `scipy.optimize.nnls` for each row and column, scikit-learn, and pandas.

As a script: deconvolution.py simulate GENES OUT, or deconvolution.py unmix|tree FOLDER OUT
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


def held_out_errors(values, most, folds):
    """One of the folds, at k = 1 to `most`."""
    rng = np.random.default_rng(0)
    held = rng.permutation(values.size).reshape(values.shape) % folds == 0
    fits = (descend(np.where(held, np.nan, values), *random_start(values.shape, k, rng)) for k in range(1, most + 1))
    return [np.square(profiles @ fractions - values)[held].mean() for profiles, fractions in fits]


def nmf(values, k, restarts=10):
    """Fractions from the best of several factorisations, with populations scaled to bring each sum nearest to 1."""
    from sklearn.decomposition import NMF

    def fit(seed):
        return NMF(k, init="random", random_state=seed).fit(values)

    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(2) as pool:
        amounts = min(pool.map(fit, range(restarts)), key=lambda model: model.reconstruction_err_).components_
    amounts *= np.abs(np.linalg.lstsq(amounts.T, np.ones(amounts.shape[1]))[0])[:, None]
    return amounts / amounts.sum(axis=0)


def simulate(genes, samples=100, k=3):
    """The bulk matrix, the fractions and the profiles."""
    rng, shape = np.random.default_rng(0), (genes, samples)
    profiles = np.exp2(rng.normal(rng.normal(6, 2.5, (genes // 32, k)).repeat(32, axis=0), 0.5))
    fractions = rng.dirichlet(np.ones(k), samples)
    bulk = profiles @ fractions.T * np.exp2(rng.normal(0, 0.1, shape))
    bulk = np.maximum(bulk + rng.choice([-1, 1], shape) * np.exp2(rng.normal(0, 4, shape)), 0)
    names = [f"gene{number}" for number in range(genes)]
    return pd.DataFrame(bulk, names, copy=False), pd.DataFrame(fractions), pd.DataFrame(profiles, names)


def neighbour_joining(distances):
    """Edges as (node, node, length). Inner nodes are numbered after the leaves."""
    nodes, edges = list(range(len(distances))), []
    for new in range(len(nodes), 2 * len(nodes) - 2):
        spreads = distances.sum(axis=1) / (len(nodes) - 2)
        costs = distances - spreads - spreads[:, None] + np.diag(np.full(len(nodes), np.inf))
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        first = (distances[a, b] + spreads[a] - spreads[b]) / 2
        edges += [(new, nodes[a], first), (new, nodes[b], distances[a, b] - first)]
        kept = [index for index in range(len(nodes)) if index not in (a, b)]
        joined = (distances[a, kept] + distances[b, kept] - distances[a, b]) / 2
        distances = np.block([[distances[np.ix_(kept, kept)], joined[:, None]], [joined, 0]])
        nodes = [*(nodes[index] for index in kept), new]
    return [*edges, (*nodes, distances[0, 1])]


def trees(fractions, profiles, samples):
    """The edges of each distinct tree with their five largest gains and losses, and its ancestors."""
    logs = np.log2(profiles.to_numpy().T + 1)
    between = np.array([np.linalg.norm(logs - row, axis=1) for row in logs])
    present = fractions.groupby(samples["patient"]).max() >= 0.025
    rows, ancestors = [], []
    for number, chosen in enumerate(present.drop_duplicates().to_numpy()):
        edges, count = neighbour_joining(between[np.ix_(chosen, chosen)]), chosen.sum()
        springs = np.zeros((len(edges) + 1,) * 2)
        for a, b, length in edges:
            springs[[a, b, a, b], [a, b, b, a]] += np.array([1, 1, -1, -1]) / max(length, 1e-9)
        ancestors.append(np.linalg.solve(springs[count:, count:], -springs[count:, :count]) @ logs[chosen])
        values = np.vstack([logs[chosen], ancestors[-1]])
        for a, b, length in edges:
            change = values[b] - values[a]
            extremes = np.r_[change.argpartition(5)[:5], change.argpartition(-5)[-5:]]
            rows.append((number, a, b, max(length, 0), " ".join(profiles.index[extremes[abs(change[extremes]) > 1]])))
    edges = pd.DataFrame(rows, columns=["tree", "parent", "child", "length", "changes"])
    return edges, pd.DataFrame(np.vstack(ancestors).T, profiles.index, copy=False)


if __name__ == "__main__":
    command, source, out = sys.argv[1:]

    def read(name):
        return pd.read_csv(Path(source, f"{name}.csv"), index_col=0)

    if command == "simulate":
        results = zip(("bulk", "true_fractions", "true_profiles"), simulate(int(source)), strict=True)
    elif command == "unmix":
        bulk = read("bulk")
        shares = unmix(bulk.to_numpy(), 3).T
        levels = pd.DataFrame([scipy.optimize.nnls(shares, row)[0] for row in bulk.to_numpy()], bulk.index)
        results = [("fractions", pd.DataFrame(shares, bulk.columns)), ("profiles", levels)]
    else:
        results = zip(("edges", "ancestors"), trees(*map(read, ("fractions", "profiles", "samples"))), strict=True)
    for name, frame in results:
        frame.to_csv(Path(out, f"{name}.csv"))
