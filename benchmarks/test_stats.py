import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import false_discovery_control
from statsmodels.stats.multitest import multipletests

import invasion_core as ic
from benchmarks.page import megabytes
from benchmarks.peers import stats as peers
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer, ladder
from invasion_core.io.tables import iter_table, read_table
from invasion_core.io.writer import write_table

P_VALUES = ["between_p", "within_p", "within_robust_p"]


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


def study(n_rows, most_tumors=10_000):
    return scores_of(shuffled_codes(n_rows, int(np.clip(n_rows // 100, 52, most_tumors))))


def summed_tumors(count):
    sizes = np.random.default_rng(3).lognormal(2.45, 0.8, count).astype(int) + 1
    table = scores_of(np.repeat(np.arange(count), sizes))
    return ic.stats.sum_groups(table["spectral_power"], table["tumor"])


@ladder("ic.stats.compare_models", "tumors", 52, 5000)
def test_compare_models(race, n):
    sums, replicates = summed_tumors(n), {52: 10_000, 5000: 1000, 50_000: 200}[n]
    ours, theirs = race(
        lambda: ic.stats.compare_models(sums),
        Peer(
            "batched NumPy",
            lambda: peers.numpy_bootstrap(*sums.comparable()[:3], replicates, range(1, 11)),
            speedup=8 if n <= 5000 else None,
            share=replicates / 10_000,
        ),
    )
    np.testing.assert_allclose(ours["p_model1"], theirs[:, 1], atol=2.5 / replicates**0.5)


@ladder("ic.stats.variance_components", "tumors", 52, 5000)
def test_variance_components(race, n):
    sums, replicates = summed_tumors(n), min(10**7 // n, 10_000)
    ours, theirs = race(
        lambda: ic.stats.variance_components(sums),
        Peer(
            "batched NumPy", lambda: peers.numpy_variance(*sums.comparable()[:3], replicates), share=replicates / 10_000
        ),
    )
    np.testing.assert_allclose(ours["fraction_between"], theirs["estimate"][4])
    np.testing.assert_allclose(ours["var_within_high"], theirs["high"][2], rtol=0.05)


@ladder("ic.stats.sum_groups", "rows", 1000, 1_000_000)
def test_sum_groups(race, n):
    table = study(n)
    frame, lazy = table.to_pandas(), pl.from_arrow(table).lazy()
    ours, *theirs = race(
        lambda: ic.stats.sum_groups(table["spectral_power"], table["tumor"]),
        Peer("pandas", lambda: peers.pandas_sums(frame)),
        Peer("polars", lambda: peers.polars_sums(lazy)),
    )
    for sums in theirs:
        np.testing.assert_allclose(ours.comparable().squares.sum(), (sums["var"] * (sums["count"] - 1)).sum())


def race_file(race, path, n, target, **naming):
    (pq.write_table if path.suffix == ".parquet" else write_table)(study(n), path)
    scan = pl.scan_parquet if path.suffix == ".parquet" else pl.scan_csv
    ours, *theirs = race(
        lambda: ic.stats.sum_tables(iter_table(path, expect=["spectral_power"], text=["tumor"])),
        Peer("pandas", lambda: peers.pandas_sums(peers.read(path, peers.COLUMNS)), speedup=target),
        Peer("polars", lambda: peers.polars_sums(scan(path))),
        **naming,
    )
    for sums in theirs:
        np.testing.assert_allclose(ours.comparable().squares.sum(), (sums["var"] * (sums["count"] - 1)).sum())


@ladder("ic.stats.sum_tables", "rows of Parquet", 1000, 1_000_000)
def test_sum_tables(race, folder, n):
    race_file(race, folder / "t.parquet", n, 1 if n == 10**7 else None)


def test_sum_tables_from_csv(race, size, folder):
    race_file(race, folder / "t.csv", size(10**7, 1000), 1, case="`ic.stats.sum_tables`, 10,000,000 rows of CSV")


@ladder("ic.stats.variance_ratio", "rows", 1000, 1_000_000)
def test_variance_ratio(race, n):
    table = study(n)
    frame = table.to_pandas()
    ours, theirs = race(
        lambda: ic.stats.variance_ratio(table["spectral_power"], table["tumor"]),
        Peer("pandas", lambda: peers.variance_ratio(frame)),
    )
    assert ours == pytest.approx(theirs)


@ladder("ic.stats.assign_pools", "rows", 1000, 200_000)
def test_assign_pools(race, n):
    table = study(n)
    frame = table.to_pandas()
    ours, theirs = race(lambda: ic.stats.assign_pools(table), Peer("pandas", lambda: peers.pools(frame)))
    np.testing.assert_array_equal(np.sort(ours["organoid_id"]), np.sort(theirs["organoid_id"]))


def race_associate(race, size, n, arrange, **naming):
    codes = shuffled_codes(size(5000, 250), 50)
    table, matrix = scores_of(codes), genes(len(codes), n)
    y, some, features = np.log10(table["spectral_power"].to_numpy()), min(size(100, 5), n), arrange(matrix)
    ours, batched, lean = race(
        lambda: ic.stats.associate(table, feature_table=features),
        Peer("batched NumPy", lambda: peers.numpy_associate(y, codes, matrix[:, :5000]), share=min(5000 / n, 1)),
        Peer(
            "statsmodels on demeaned data",
            lambda: peers.statsmodels_loop(y, codes, matrix[:, :some]),
            speedup=100 if n == 20_000 else None,
            share=some / n,
        ),
        **naming,
    )
    for theirs in (batched, lean):
        np.testing.assert_allclose(ours.select(P_VALUES)[: len(theirs)].to_pandas(), theirs, 1e-6)
    np.testing.assert_allclose(ours["within_p"][:2], peers.fixed_effects_loop(y, codes, matrix[:, :2]), 1e-6)


@ladder("ic.stats.associate", "features of 5,000 organoids", 20, 2000)
def test_associate(race, size, n):
    race_associate(race, size, n, np.asarray)


def test_associate_from_arrow(race, size):
    race_associate(race, size, size(20_000, 20), gene_table, case="`ic.stats.associate`, 20,000 features from Arrow")


def p_values(count):
    """A tenth of the hypotheses are false."""
    return np.random.default_rng(4).random(count) ** np.where(np.arange(count) % 10, 1, 20)


@ladder("ic.stats.holm", "p-values", 1000, 500_000)
def test_holm(race, n):
    p = p_values(n)
    ours, theirs = race(lambda: ic.stats.holm(p), Peer("NumPy", lambda: peers.holm(p)))
    np.testing.assert_allclose(ours, theirs)


@ladder("ic.stats.benjamini_hochberg", "p-values", 1000, 500_000)
def test_benjamini_hochberg(race, n):
    p = p_values(n)
    ours, *theirs = race(
        lambda: ic.stats.benjamini_hochberg(p),
        Peer("SciPy", lambda: false_discovery_control(p)),
        Peer("statsmodels", lambda: multipletests(p, method="fdr_bh")[1]),
    )
    np.testing.assert_allclose([ours, ours], theirs)


@ladder("ic.stats.left_out", "calls", 100, 10_000)
def test_left_out(race, n):
    result = ic.stats.assign_pools({"tumor": ["a", "a", None], "spectral_power": [1, 2, 3]})
    text = json.dumps({"with no group": 1})
    ours, theirs = race(
        lambda: [ic.stats.left_out(result) for _ in range(n)],
        Peer("parsing alone", lambda: [json.loads(text) for _ in range(n)], floor=True),
    )
    assert ours == theirs


@ladder("ic.stats.pooling_efficiency", "fractions", 100, 500_000)
def test_pooling_efficiency(race, n):
    fractions = np.linspace(0.01, 0.5, n)
    ours, theirs = race(
        lambda: ic.stats.pooling_efficiency(fractions), Peer("SciPy", lambda: peers.pooling_efficiency(fractions))
    )
    np.testing.assert_allclose(ours, theirs)


def designs(count):
    return np.geomspace(5, 200, count // 100), np.geomspace(5, 1000, 100)[:, None]


@ladder("ic.stats.critical_r2", "designs", 1000, 1_000_000)
def test_critical_r2(race, n):
    grid = designs(n)
    ours, theirs = race(lambda: ic.stats.critical_r2(*grid), Peer("SciPy", lambda: peers.critical_r2(*grid)))
    np.testing.assert_allclose(ours, theirs)


@ladder("ic.stats.study_power", "designs, with `t_test=True`", 100, 20_000)
def test_study_power(race, n):
    tumors, organoids = designs(n)
    df = tumors * (organoids - 1) - 1
    ours, theirs = race(
        lambda: ic.stats.study_power(0.002, tumors, organoids, t_test=True),
        Peer("statsmodels", lambda: peers.t_test_power(0.002, df, df)),
    )
    np.testing.assert_allclose(ours, np.nan_to_num(theirs, nan=1), atol=1e-6)


@ladder("ic.stats.solve_power", "calls", 1, 20)
def test_solve_power(race, n):
    ours, theirs = race(
        lambda: [ic.stats.solve_power(tumors=50 + more, organoids=100) for more in range(n)],
        Peer("SciPy", lambda: [peers.detectable_r2(50 + more, 100) for more in range(n)]),
    )
    np.testing.assert_allclose([table["t_test_r2"] for table in ours], theirs, 1e-5)


def test_reading_a_wide_csv(race, size, folder):
    write_table(gene_table(genes(size(500, 10), size(20_000, 20)).round(3)), folder / "genes.csv")
    ours, theirs = race(
        lambda: read_table(folder / "genes.csv"),
        Peer("pandas", lambda: pd.read_csv(folder / "genes.csv"), speedup=1),
        case="Reading a CSV of 20,000 columns and 500 rows",
    )
    np.testing.assert_allclose(ours["g19"], theirs["g19"])


def race_command(race, folder, command, table, *options, second=()):
    """What the command and the script wrote."""
    scores, ours, theirs = (folder / f"{name}.parquet" for name in ("scores", "ours", "theirs"))
    pq.write_table(table, scores)
    race(
        lambda: run_command(command, scores, *options, *second, "-o", ours),
        Peer("a pandas script", lambda: run_peer("stats.py", command, scores, theirs, *second)),
    )
    return pd.read_parquet(ours), pd.read_parquet(theirs)


@ladder("models", "rows", 823, 500_000)
def test_models_command(race, folder, n):
    ours, theirs = race_command(race, folder, "models", study(n, n // 500 + 52))
    np.testing.assert_allclose(ours["p_model1"], theirs["p_model1"], atol=0.03)


@ladder("variance", "rows", 823, 500_000)
def test_variance_command(race, folder, n):
    ours, theirs = race_command(race, folder, "variance", study(n, n // 500 + 52))
    assert ours["fraction_between"][0] == pytest.approx(theirs["estimate"][4])
    assert ours["p_value"][0] == pytest.approx(theirs["p_value"][0], rel=1e-6, abs=1e-300)


@ladder("power", "rows of a pilot", 823, 500_000)
def test_power_command(race, folder, n):
    ours, theirs = race_command(race, folder, "power", study(n), "--tumors", 50, "--organoids", 100)
    np.testing.assert_allclose(ours["t_test_r2"], theirs["t_test_r2"], 1e-5)


@ladder("pools", "rows", 823, 200_000)
def test_pools_command(race, folder, n):
    ours, theirs = race_command(race, folder, "pools", study(n))
    np.testing.assert_array_equal(np.sort(ours["organoid_id"]), np.sort(theirs["organoid_id"]))


@ladder("associate", "features of 5,000 organoids", 20, 2000)
def test_associate_command(race, size, folder, n):
    table, path = scores_of(shuffled_codes(size(5000, 250), 50)), folder / "genes.parquet"
    matrix = genes(len(table), n)
    pq.write_table(gene_table(matrix), path, use_dictionary=False, compression=None)
    ours, theirs = race_command(race, folder, "associate", table, "--feature-table", second=[path])
    np.testing.assert_allclose(ours[P_VALUES], theirs, 1e-6)
    if n == 20_000:
        ratio = race.peak_bytes / matrix.nbytes
        measured = f"{megabytes(race.peak_bytes)}, {ratio:.2f}x the matrix"
        race.target("`associate`, 20,000 features, peak memory", measured, "under 2x", ratio < 2)
