"""The 20 metrics from SciPy's k-d tree and igraph, each by its fastest call. The tests use it as an oracle.

As a script: `POINTS.csv METRICS.csv`, for a table with `line`, `time` and `replicate`.
"""

import sys
import warnings
from multiprocessing import get_context

import igraph
import numpy as np
from scipy.spatial import cKDTree


def igraph_metrics(points, distance=75.0):
    """NaN stands for an undefined metric."""
    n = np.float64(len(points))
    pairs = cKDTree(points).query_pairs(distance * (1 + 1e-12), output_type="ndarray")
    lengths = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
    pairs, lengths = pairs[lengths < distance], lengths[lengths < distance]
    graph = igraph.Graph(len(points), pairs.tolist())
    degree = np.bincount(pairs.ravel(), minlength=len(points))
    joined = degree > 0
    c = np.array(graph.transitivity_local_undirected(mode="zero"))
    d = (c * degree * (degree - 1) + 2 * degree) / np.maximum(degree * (degree + 1), 1)
    eccentricity = np.array(graph.eccentricity())[joined]
    radius = eccentricity.min() if len(pairs) else np.nan
    central = (eccentricity == radius).sum()
    # The raw counts, without the Python histogram that the wrapper builds of them.
    pairs_at = np.array(igraph.GraphBase.path_length_hist(graph, False)[0], float)
    hops = np.arange(1, len(pairs_at) + 1)
    sizes = np.bincount(np.array(igraph.GraphBase.connected_components(graph), int))
    with np.errstate(invalid="ignore", divide="ignore"):
        centred = np.log(hops) - np.log(hops).sum() / len(hops)
        mean = lengths.sum() / len(lengths)
        offsets = lengths - mean
        squares = offsets * offsets
        second, third, fourth = np.array([squares.sum(), squares @ offsets, squares @ squares]) / len(lengths)
        varied = second > (1e-9 * mean) ** 2
        return {
            "average_degree": degree.sum() / n,
            "clustering_coefficient_c": c.sum() / n,
            "clustering_coefficient_d": d.sum() / n,
            "clustering_coefficient_e": c.sum() / joined.sum(),
            "average_eccentricity": eccentricity.sum() / joined.sum(),
            "diameter": eccentricity.max(initial=0) if n else np.nan,
            "radius": radius,
            "average_path_length": pairs_at @ hops / pairs_at.sum(),
            "hop_plot_exponent": centred @ np.log(pairs_at.cumsum()) / (centred @ centred),
            "giant_component_ratio": sizes.max(initial=0) / n,
            "connected_components": (sizes > 1).sum(),
            "average_component_size": joined.sum() / (sizes > 1).sum(),
            "percent_isolated_points": 100 * (degree == 0).sum() / n,
            "percent_end_points": 100 * (degree == 1).sum() / n,
            "central_points": central,
            "percent_central_points": 100 * central / n,
            "edge_length_mean": mean,
            "edge_length_sd": np.sqrt(second),
            "edge_length_skewness": third / second**1.5 if varied else np.nan,
            "edge_length_kurtosis": fourth / second**2 if varied else np.nan,
        }


def spheroid(n, degree=15.0, distance=75.0, seed=0):
    """Nuclei scattered in a ball whose size gives the mean degree, allowing for those near the surface."""
    rng = np.random.default_rng(seed)
    ratio = (degree / n) ** (1 / 3)
    for _ in range(10):
        ratio = (degree / n / (1 - 9 * ratio / 16 + ratio**3 / 32)) ** (1 / 3)
    directions = rng.normal(size=(n, 3))
    return directions * (distance / ratio * rng.random(n) ** (1 / 3) / np.linalg.norm(directions, axis=1))[:, None]


def typed_section(n, seed=0):
    """Cells about 10 apart, of ten types. Three in ten have the type of the stripe that they lie in."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 10 * n**0.5, (n, 2))
    return points, np.where(rng.random(n) < 0.3, points[:, 0].astype(int) // 40 % 10, rng.integers(10, size=n))


def squidpy_enrichment(points, types, distance, shuffles):
    """The z-scores and counts of each pair of types."""
    import anndata
    import pandas as pd
    import squidpy

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cells = anndata.AnnData(obs={"type": pd.Categorical(types)}, obsm={"spatial": points})
        squidpy.gr.spatial_neighbors(cells, coord_type="generic", radius=distance)
        return squidpy.gr.nhood_enrichment(cells, "type", n_perms=shuffles, seed=0, copy=True, show_progress_bar=False)


def pandas_samples(frame):
    xyz = frame[["x", "y", "z"]].to_numpy()
    groups = frame.groupby(["line", "time", "replicate"], sort=False).indices
    return {key: xyz[rows] for key, rows in sorted(groups.items(), key=lambda group: group[1][0])}


def igraph_table(frame, pool):
    """igraph holds the GIL, so it gets a process per core."""
    import pandas as pd

    samples = pandas_samples(frame)
    return pd.DataFrame(pool.map(igraph_metrics, samples.values()), pd.MultiIndex.from_tuples(samples))


if __name__ == "__main__":
    import pandas as pd

    with get_context("fork").Pool() as workers:
        igraph_table(pd.read_csv(sys.argv[1], engine="pyarrow"), workers).to_csv(sys.argv[2])
