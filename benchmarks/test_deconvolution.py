import numpy as np
import pandas as pd
import pytest
from invasion_core.cli.app import run

from benchmarks.peers import deconvolution as peers
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer
from invasion_core.deconvolution import simulate, tree, unmix


def matrix(table):
    return np.column_stack(table.columns[1:])


@pytest.fixture(scope="module")
def module_means(size):
    return matrix(simulate(3, samples=size(100, 40), seed=11).bulk).reshape(64, 32, -1).mean(axis=1)


def test_ten_restarts(race, module_means):
    ours, theirs = race(
        "`unmix`, published method, ten restarts on 64 modules x 100 samples",
        lambda: unmix(module_means, 3, method="published"),
        Peer("NumPy and `nnls`", lambda: peers.unmix(module_means, 3), speedup=30),
        rounds=5,
    )
    np.testing.assert_allclose(matrix(ours.fractions).T, theirs, atol=1e-5)


def test_default_method(race, module_means):
    ours, theirs = race(
        "`unmix`, default method, on that input",
        lambda: unmix(module_means, 3),
        Peer("RAD in NumPy and `nnls`", lambda: peers.unmix(module_means, 3)),
        rounds=3,
    )
    assert np.corrcoef(np.sort(matrix(ours.fractions)).ravel(), np.sort(theirs.T).ravel())[0, 1] > 0.9


@pytest.mark.parametrize("method", ["anchored", "published"])
def test_cross_validation(race, size, module_means, method):
    most = size(10, 4)
    ours, theirs = race(
        f"`unmix`, {method} method, choosing k (20 folds, k = 1 to 10) on that input",
        lambda: unmix(module_means, method=method, max_k=most),
        Peer("RAD in NumPy and `nnls`", lambda: peers.held_out_errors(module_means, most, 20), share=1 / 20),
        rounds=2,
    )
    assert len(ours.cross_validation) == len(theirs) == most
    assert ours.k == 3 or method == "published"  # Its unweighted error follows single outliers.


@pytest.mark.parametrize(
    ("genes", "samples", "k"), [(2000, 100, 4), (20_000, 100, 4), (20_000, 100, None), (20_000, 1000, 4)]
)
def test_whole_matrix(race, size, genes, samples, k):
    made = simulate(4, samples=size(samples, 30), modules=size(genes // 20, 20), module_size=20, seed=11)
    case = f"`unmix`, {genes:,} genes x {samples:,} samples, {'k = 4' if k else 'choosing k'}"
    (ours,) = race(case, lambda: unmix(made.bulk, k, max_k=size(10, 5)), rounds=1 if samples > 100 else 3)
    assert ours.k == 4


@pytest.mark.parametrize("genes", [2000, 20_000, 200_000])
def test_trees(race, size, genes):
    made = simulate(8, samples=44, modules=size(genes // 20, 10), module_size=20, seed=11)
    case = f"`tree`, 22 patients, 8 populations, {genes:,} features"
    (ours,) = race(case, lambda: tree(made.fractions, made.profiles, made.samples), rounds=3)
    assert len(ours.patients) == 22


def test_published_command(race, module_means, tmp_path):
    bulk, theirs = tmp_path / "bulk.csv", tmp_path / "peer.csv"
    pd.DataFrame(module_means).add_prefix("s").rename_axis("module").to_csv(bulk)
    race(
        "`deconvolve unmix -k 3 --method published --no-report`, 64 modules x 100 samples, whole process",
        lambda: run_command(
            "deconvolve", "unmix", bulk, "-k", 3, "--method", "published", "--no-report", "-o", tmp_path
        ),
        Peer("a script with pandas and `nnls`", lambda: run_peer("deconvolution.py", bulk, 3, theirs)),
        rounds=3,
    )
    ours = pd.read_csv(tmp_path / "fractions.csv", index_col=0)
    np.testing.assert_allclose(ours, pd.read_csv(theirs, index_col=0), atol=1e-5)


@pytest.fixture(scope="module")
def commands(size, tmp_path_factory):
    """Each command's arguments, in a folder that holds the results of those before it."""
    folder = tmp_path_factory.mktemp("deconvolve")
    common = ("--modules", folder / "modules.gmt", "-o", folder)
    lines = {
        "simulate": ("--samples", size(100, 12), "-o", folder),
        "unmix": (folder / "bulk.csv", *common),
        "tree": (*(folder / name for name in ("fractions.csv", "profiles.csv", "samples.csv")), *common),
    }
    for name in lines:
        assert run(["deconvolve", name, *map(str, lines[name])]) == 0
    return lines


@pytest.mark.parametrize("name", ["simulate", "unmix", "tree"])
def test_command(race, commands, name):
    case = f"`deconvolve {name}` with defaults, 2,048 genes in 64 modules x 100 samples, whole process"
    (finished,) = race(case, lambda: run_command("deconvolve", name, *commands[name]), rounds=2)
    assert "Wrote" in finished.stdout
