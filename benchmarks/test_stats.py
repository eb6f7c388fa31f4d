import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import invasion_core as ic
from benchmarks.page import Row, megabytes, verdict
from benchmarks.peers import stats as peers
from benchmarks.processes import run_command
from benchmarks.race import Peer
from invasion_core.io.tables import iter_table, read_table
from invasion_core.io.writer import write_table


@pytest.fixture
def folder(tmp_path):
    """Cleared at once, because these inputs take a gigabyte."""
    yield tmp_path
    for file in tmp_path.iterdir():
        file.unlink()


def scores_of(codes):
    rng, n_tumors = np.random.default_rng(0), codes.max() + 1
    y = rng.normal(0, 0.25, n_tumors)[codes] + rng.normal(0, 0.4, len(codes))
    tumors = pa.array([f"T{code:05}" for code in range(n_tumors)]).take(codes)
    return pa.table({"organoid_id": np.arange(len(codes)), "tumor": tumors, "spectral_power": 10**y})


def shuffled_codes(n_rows, n_tumors):
    return np.random.default_rng(1).permutation(np.arange(n_rows) % n_tumors)


def genes(n_organoids, n_features):
    """(organoids, features), laid out by feature as in a data frame. Every value differs, which is the slow case."""
    matrix = np.random.default_rng(2).standard_normal((n_features, n_organoids))
    return np.exp(matrix, out=matrix).T


def gene_table(matrix):
    return pa.table(
        {"organoid_id": np.arange(len(matrix))} | {f"g{index}": each for index, each in enumerate(matrix.T)}
    )


@pytest.mark.parametrize(("tumors", "target"), [(52, 8), (5000, 8), (50_000, None)])
def test_bootstrap(race, size, tumors, target):
    sizes = np.random.default_rng(3).lognormal(2.45, 0.8, size(tumors, 52)).astype(int) + 1
    table, replicates = scores_of(np.repeat(np.arange(len(sizes)), sizes)), 10_000 if target else 1000
    sums, share = ic.stats.sum_groups(table["spectral_power"], table["tumor"]), 1 if tumors == 52 else 0.1
    moments = sums.comparable()[:3]
    ours, theirs = race(
        f"Bootstrap, {tumors:,} tumors, {replicates:,} replicates, minimum sizes 1 to 10",
        lambda: ic.stats.compare_models(sums, replicates=replicates),
        Peer(
            "batched NumPy",
            lambda: peers.numpy_bootstrap(*moments, int(replicates * share), range(1, 11)),
            speedup=target,
            share=share,
        ),
        rounds=25 if tumors == 52 else 3,
    )
    np.testing.assert_allclose(ours["p_model1"], theirs[:, 1], atol=2.5 / (replicates * share) ** 0.5)
    assert ours.equals(ic.stats.compare_models(sums, replicates=replicates, threads=1))


@pytest.mark.parametrize(
    ("n_rows", "name"), [(10**6, "t.parquet"), (10**7, "t.parquet"), (10**7, "t.csv")], ids=["1M", "10M", "10M CSV"]
)
def test_large_tables(race, size, folder, n_rows, name):
    path = folder / name
    table = scores_of(shuffled_codes(size(n_rows, 1000), size(10_000, 10)))
    (pq.write_table if path.suffix == ".parquet" else write_table)(table, path)

    def both():
        sums = ic.stats.sum_tables(iter_table(path, expect=["spectral_power"], text=["tumor"]))
        return ic.stats.compare_models(sums, replicates=0), ic.stats.variance_components(sums, replicates=0)

    (_, ours), theirs = race(
        f"`models` and `variance` without replicates, {n_rows // 10**6}M rows in 10,000 groups, from {path.suffix}",
        both,
        Peer("pandas and one `groupby`", lambda: peers.pandas_sums(path), speedup=1 if n_rows == 10**7 else None),
        rounds=5 if path.suffix == ".parquet" else 1,
    )
    np.testing.assert_allclose(ours["var_within"], np.average(theirs["var"], weights=theirs["count"] - 1))


@pytest.mark.parametrize(
    ("n_features", "source", "target"), [(2000, "a matrix", None), (20_000, "a matrix", 100), (20_000, "Arrow", 100)]
)
def test_associate(race, size, n_features, source, target):
    codes = shuffled_codes(size(5000, 250), 50)
    table, matrix = scores_of(codes), genes(len(codes), size(n_features, 20))
    features = gene_table(matrix) if source == "Arrow" else matrix
    y, some, few = np.log10(table["spectral_power"].to_numpy()), size(200, 5), size(20, 2)
    ours, lean, textbook = race(
        f"`associate`, {n_features:,} features x 5,000 organoids, from {source}",
        lambda: ic.stats.associate(table, feature_table=features),
        Peer(
            "statsmodels on demeaned data",
            lambda: peers.statsmodels_loop(y, codes, matrix[:, :some]),
            speedup=target,
            share=some / n_features,
        ),
        Peer(
            "statsmodels with a column per tumor",
            lambda: peers.fixed_effects_loop(y, codes, matrix[:, :few]),
            share=few / n_features,
        ),
        rounds=4,
    )
    np.testing.assert_allclose(ours.select(["between_p", "within_p", "within_robust_p"])[:some].to_pandas(), lean, 1e-6)
    np.testing.assert_allclose(ours["within_p"][:few], textbook, 1e-6)


def test_associate_memory(race, rows, size, folder):
    table = scores_of(shuffled_codes(size(5000, 250), 50))
    matrix = genes(len(table), size(20_000, 20))
    write_table(table, folder / "t.parquet")
    pq.write_table(gene_table(matrix), folder / "genes.parquet", use_dictionary=False, compression=None)
    line = [
        "associate",
        folder / "t.parquet",
        "--feature-table",
        folder / "genes.parquet",
        "-o",
        folder / "out.parquet",
    ]
    (finished,) = race(
        "`associate`, the command, 20,000 features x 5,000 organoids", lambda: run_command(*line), rounds=1
    )
    assert pq.read_metadata(folder / "out.parquet").num_rows == matrix.shape[1]
    ratio = finished.peak_bytes / matrix.nbytes
    against = f"the matrix, {megabytes(matrix.nbytes)}"
    rows.append(Row("Its peak memory", "", against, f"{ratio:.2f}x", verdict("under 2x", ratio < 2)))


def test_reading_a_wide_csv(race, size, folder):
    table = gene_table(genes(size(500, 10), size(20_000, 20)).round(3))
    write_table(table, folder / "genes.csv")
    ours, theirs = race(
        "`read_table`, a CSV of 20,000 columns x 500 rows",
        lambda: read_table(folder / "genes.csv"),
        Peer("pandas", lambda: pd.read_csv(folder / "genes.csv")),
        rounds=1,
    )
    np.testing.assert_allclose(ours["g19"], theirs["g19"])


@pytest.mark.parametrize(
    "line", ["models", "variance", "associate --feature organoid_id", "pools", "power --tumors 50 --organoids 100"]
)
def test_commands(race, folder, line):
    command, *options = line.split()
    write_table(scores_of(shuffled_codes(823, 52)), folder / "t.csv")
    race(
        f"`{command}`, the command, 823 organoids in 52 tumors",
        lambda: run_command(command, folder / "t.csv", *options, "-o", folder / "out.csv"),
        rounds=2,
    )
    assert len(read_table(folder / "out.csv"))
