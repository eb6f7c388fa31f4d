"""Simulating and analysing cultures with NumPy, pandas, TensorLy, SciPy and matplotlib, for a balanced design.

As a script: cultures.py simulate LINES NUCLEI.csv, or cultures.py analyze METRICS.csv NODES.parquet FOLDER.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

HOURS = np.array([10, 16, 24, 72, 120, 168])
BEHAVIOURS = {"clustering": (0, 0.95), "dispersing": (0.95, 0), "static": (0.5, 0.5)}


def simulate(lines, replicates=5, cells=150):
    rng, box, n_colonies = np.random.default_rng(0), np.array([900.0, 900, 100]), cells // 15
    line, time, replicate = np.indices((lines, len(HOURS), replicates)).reshape(3, -1)
    first, last = np.array(list(BEHAVIOURS.values()))[line % 3].T
    share = first + (last - first) * (HOURS[time] - HOURS[0]) / np.ptp(HOURS)
    xyz = rng.random((len(line) * cells, 3)) * box
    rows = np.flatnonzero(rng.random((len(line), cells)) < share[:, None])
    colony = rows // cells * n_colonies + rng.integers(n_colonies, size=len(rows))
    near = (rng.random((len(line) * n_colonies, 3)) * box)[colony] + rng.normal(0, 18, (len(rows), 3))
    xyz[rows] = box - np.abs(box - np.abs(near))
    labels = {
        "line": pd.Categorical.from_codes(line.repeat(cells), [f"line_{each}" for each in range(lines)]),
        "behaviour": pd.Categorical.from_codes((line % 3).repeat(cells), list(BEHAVIOURS)),
        "time": HOURS[time].repeat(cells),
        "replicate": (replicate + 1).repeat(cells),
    }
    return pd.DataFrame(labels | dict(zip("xyz", xyz.round(2).T, strict=True)))


def ks_tests(values):
    """Metric x pair, from metric x line x sample. SciPy is asked once for each value of the statistic."""
    from scipy.stats import ks_2samp

    n, (first, second) = values.shape[2], np.triu_indices(values.shape[1], 1)
    both = np.concatenate([values[:, first], values[:, second]], axis=2).reshape(-1, 2 * n)
    order = both.argsort(axis=1)
    steps = np.diff(np.take_along_axis(both, order, 1)) > 0
    gaps = (np.abs(np.where(order < n, 1, -1).cumsum(axis=1))[:, :-1] * steps).max(axis=1)
    _, examples, inverse = np.unique(gaps, return_index=True, return_inverse=True)
    p = np.array([ks_2samp(both[row, :n], both[row, n:]).pvalue for row in examples])
    return p[inverse].reshape(len(values), -1)


def analyze(frame):
    """The models, the ranking, the trends and the tests, with Holm's correction."""
    import tensorly
    from tensorly.decomposition import parafac, tucker

    metrics = frame.loc[:, "average_degree":]
    metrics = metrics.loc[:, metrics.nunique() > 1]
    values = metrics.to_numpy(float).T.reshape(metrics.shape[1], frame["line"].nunique(), len(HOURS), -1)
    means = values.mean(axis=3)
    data = (means - means.mean((1, 2), keepdims=True)) / means.std((1, 2), ddof=1, keepdims=True)
    variances = [np.linalg.svd(tensorly.unfold(data, axis), compute_uv=False) ** 2 for axis in range(3)]
    ranks = [int(np.searchsorted(each.cumsum(), 0.95 * each.sum())) + 1 for each in variances]
    core = tucker(data, ranks, tol=1e-10, n_iter_max=200)
    options = {"tol": 1e-7, "l2_reg": 1e-3, "linesearch": True}
    starts = [parafac(data, max(ranks), 400, "random", random_state=each, **options) for each in range(3)]
    best = tensorly.cp_normalize(min(starts, key=lambda model: np.linalg.norm(model.to_tensor() - data)))
    ranking = pd.DataFrame(index=metrics.columns)
    for name, model in (("tucker", core), ("parafac", best)):
        scores = model.factors[0]
        ranking[f"{name}_t_squared"] = (len(scores) - 1) * np.diag(scores @ np.linalg.pinv(scores))
        ranking[f"{name}_residual"] = ((model.to_tensor() - data) ** 2).sum(axis=(1, 2))
    ranking["influence"] = (ranking / ranking.max()).mean(axis=1)
    trends = pd.DataFrame(means[..., -2:].mean(axis=2) - means[..., :2].mean(axis=2), metrics.columns)

    periods = values, values[:, :, :3], values[:, :, 3:]
    p = np.stack([ks_tests(period.reshape(*values.shape[:2], -1)) for period in periods]).ravel()
    order, adjusted = p.argsort(), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    matrix = np.ones((values.shape[1],) * 2)
    matrix[np.triu_indices(len(matrix), 1)] = adjusted.reshape(3 * len(values), -1).min(axis=0)
    tests = pd.DataFrame({"p_value": p, "p_adjusted": adjusted})
    return {"ranking": ranking, "trends": trends, "ks_tests": tests, "ks_matrix": pd.DataFrame(matrix * matrix.T)}


def figures(frame, nodes, results):
    """The same five as in our report."""
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from scipy.spatial import cKDTree

    def panels(rows, columns, width, height):
        figure = Figure((width * columns, height * rows), layout="constrained")
        return figure, figure.subplots(rows, columns, squeeze=False).ravel()

    shown = frame[(frame["replicate"] == 1) & frame["time"].isin(HOURS[[0, 2, 5]])][:36]
    figure, cells = panels(len(shown) // 3, 3, 2.9, 2.9)
    for axes, row in zip(cells, shown.itertuples(), strict=True):
        xyz = nodes.loc[nodes["graph_id"] == row.graph_id, ["x", "y", "z"]].to_numpy()
        axes.add_collection(LineCollection(xyz[cKDTree(xyz).query_pairs(75, output_type="ndarray"), :2], lw=0.5))
        axes.scatter(xyz[:, 0], xyz[:, 1], s=9)
        axes.set(title=f"{row.line}, time {row.time}", aspect="equal")
        axes.set_axis_off()
    yield figure
    ranking = results["ranking"].sort_values("influence")
    figure, (axes,) = panels(1, 1, 7, 5)
    axes.barh(ranking.index, ranking["influence"])
    yield figure
    figure, cells = panels(1, 2, 4.3, 3.6)
    for axes, name in zip(cells, ("tucker", "parafac"), strict=True):
        points = ranking[[f"{name}_t_squared", f"{name}_residual"]].to_numpy()
        axes.scatter(*points.T)
        for rank, point in enumerate(points[::-1], 1):
            axes.annotate(rank, point)
    yield figure
    figure, cells = panels(2, 3, 3.1, 2.5)
    for axes, name in zip(cells, ranking.index[-6:], strict=True):
        courses = frame.groupby(["line", "time"], sort=False)[name].agg(["mean", "std"]).to_numpy()
        for course in courses.reshape(-1, len(HOURS), 2)[:21]:
            axes.errorbar(HOURS, *course.T, fmt="o-")
        axes.set_title(name)
    figure.legend(axes.containers, frame["line"].unique()[:21], loc="outside lower center", ncols=3)
    yield figure
    figure, (axes,) = panels(1, 1, 7, 5)
    axes.imshow(results["ks_matrix"] <= 0.1)
    yield figure


def write_csv(frame, path):
    import pyarrow.csv

    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), path)


if __name__ == "__main__" and sys.argv[1] == "simulate":
    write_csv(simulate(int(sys.argv[2])), sys.argv[3])
elif __name__ == "__main__":
    table, folder = pd.read_csv(sys.argv[2]), Path(sys.argv[4])
    found = analyze(table)
    for title, result in found.items():
        write_csv(result, folder / f"{title}.csv")
    for number, drawn in enumerate(figures(table, pd.read_parquet(sys.argv[3]), found)):
        drawn.savefig(folder / f"{number}.png", dpi=130)
