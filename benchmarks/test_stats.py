"""Statistics of scores, and the report."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import invasion_core as ic
from benchmarks import inputs
from benchmarks.peers import stats as peers
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer, row


@row("ic.stats.compare_models", "bootstrap replicates of 52 tumors", 10_000, 40_000, 400_000, headline=40_000)
def test_bootstrap(race, n):
    sizes = np.random.default_rng(3).lognormal(2.45, 0.8, 52).astype(int) + 1
    table = inputs.scores(np.repeat(np.arange(52), sizes))
    frame = table.to_pandas()
    ours, theirs = race(
        lambda: ic.stats.compare_models(table["spectral_power"], table["tumor"], replicates=n),
        Peer("batched NumPy", lambda: peers.models(frame, n)),
    )
    np.testing.assert_allclose(ours["p_model1"], theirs["p_model1"], atol=2.5 / n**0.5)


@row("variance", "rows", 823, 500_000, 5_000_000)
def test_variance(race, n, folder):
    scores, ours, theirs = (folder / f"{name}.parquet" for name in ("scores", "ours", "theirs"))
    pq.write_table(inputs.shuffled_scores(n, n // 500 + 52), scores)
    race(
        lambda: run_command("variance", scores, "-o", ours),
        Peer("a pandas script", lambda: run_peer("stats", "variance", scores, theirs)),
    )
    ours, theirs = pd.read_parquet(ours), pd.read_parquet(theirs)
    assert ours["fraction_between"][0] == pytest.approx(theirs["estimate"][4])
    assert ours["p_value"][0] == pytest.approx(theirs["p_value"][0], rel=1e-6, abs=1e-300)


@row("compare", "rows of 1,000 tumors", 2000, 1_000_000, 10_000_000)
def test_compare(race, n, folder):
    scores, ours, theirs = (folder / f"{name}.parquet" for name in ("scores", "ours", "theirs"))
    tumors = np.random.default_rng(1).permutation(np.arange(n) % 1000)
    arms = pa.array(["control", "drug"]).take(tumors % 2)
    pq.write_table(inputs.scores(tumors).append_column("treatment", arms), scores)
    race(
        lambda: run_command("compare", scores, "--control", "control", "-o", ours),
        Peer("pandas with one `groupby`", lambda: run_peer("stats", "compare", scores, theirs)),
    )
    means = pd.read_parquet(theirs)["spectral_power"]
    assert pd.read_parquet(ours)["ratio"][0] == pytest.approx(10 ** (means["drug"].mean() - means["control"].mean()))


@row("associate", "genes of 1,000 organoids", 20, 2000, 20_000)
def test_associate(race, n, folder):
    scores, genes, ours, theirs = (folder / f"{name}.parquet" for name in ("scores", "genes", "ours", "theirs"))
    pq.write_table(inputs.shuffled_scores(1000, 50), scores)
    pq.write_table(inputs.genes(1000, n), genes, use_dictionary=False, compression=None)
    race(
        lambda: run_command("associate", scores, "--feature-table", genes, "-o", ours),
        Peer("a pandas script", lambda: run_peer("stats", "associate", scores, theirs, genes)),
    )
    ours, theirs = pd.read_parquet(ours), pd.read_parquet(theirs)
    np.testing.assert_allclose(ours[theirs.columns], theirs, rtol=1e-6)


@row("associate --adjust area", "rows of 200 tumors", 2000, 400_000, 4_000_000)
def test_adjusted(race, n, folder):
    scores, adjusted = folder / "scores.parquet", folder / "adjusted.parquet"
    table, noise = inputs.shuffled_scores(n, 200), np.random.default_rng(7).lognormal(size=(2, n))
    # The feature goes with the score through the area alone.
    area = table["spectral_power"].to_numpy() * noise[0]
    pq.write_table(table.append_column("area", [area]).append_column("k14", [area * noise[1]]), scores)
    command = partial(run_command, "associate", scores, "--feature", "k14", "-o")
    race(
        partial(command, adjusted, "--adjust", "area"),
        Peer("no adjustment", partial(command, folder / "plain.parquet"), floor=True),
    )
    assert pd.read_parquet(adjusted)["within_p"][0] > 1e-3 > pd.read_parquet(folder / "plain.parquet")["within_p"][0]


@row("report", "outlines", 823, 20_000, 200_000, quick=100)
def test_report(race, n, folder):
    source = inputs.write_simulated(folder / "in.parquet", n, tumors=min(52, n // 15))
    page, theirs = folder / "ours.html", folder / "theirs.html"
    ours, _ = race(
        lambda: run_command("report", source, "--group", "tumor", "--feature", "k14", "-o", page),
        Peer("a matplotlib script", lambda: run_peer("report", source, theirs)),
    )
    assert f"of {n:,} organoids" in ours.stdout
    assert page.read_bytes().count(b"<img") >= theirs.read_bytes().count(b"<img") == 9


@row("report", "scores of 52 tumors, with one feature", 10_000, 1_000_000, 10_000_000, quick=1000)
def test_report_of_scores(race, n, folder):
    scores, tests = inputs.write_scored(folder / "scores.parquet", n), folder / "tests.parquet"
    options = scores, "--feature", "k14", "-o"
    ours, _ = race(
        partial(run_command, "report", *options, folder / "ours.html"),
        Peer("`associate`", partial(run_command, "associate", *options, tests), floor=True),
    )
    median = pq.read_table(scores, columns=["spectral_power"]).to_pandas()["spectral_power"].median()
    assert f"of {n:,} organoids in 52 tumors is {median:.3g}," in ours.stdout
    assert f"(R2 = {pd.read_parquet(tests)['within_r2'][0]:.2g}," in ours.stdout
