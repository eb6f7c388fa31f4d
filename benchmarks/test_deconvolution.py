import numpy as np
import pandas as pd
import pytest

from benchmarks.peers import deconvolution as peers
from benchmarks.processes import run_command, run_peer
from benchmarks.race import Peer, ladder
from invasion_core.deconvolution import simulate, tree, unmix
from invasion_core.io.results import write_results


def matrix(table):
    return np.column_stack(table.columns[1:])


def module_means(modules=64):
    return matrix(simulate(3, modules=modules, seed=11).bulk).reshape(modules, 32, -1).mean(axis=1)


def tree_inputs(genes):
    made = simulate(8, samples=44, modules=genes // 20, module_size=20, seed=11)
    return {"fractions": made.fractions, "profiles": made.profiles, "samples": made.samples}


@ladder("ic.deconvolution.simulate", "genes x 100 samples", 640, 16_000)
def test_simulate(race, n):
    ours, (theirs, *_) = race(lambda: simulate(modules=n // 32), Peer("NumPy", lambda: peers.simulate(n)))
    assert ours.bulk.drop_columns("gene").shape == theirs.shape


@ladder("ic.deconvolution.unmix", "genes x 100 samples", 200, 2000)
def test_unmix(race, n):
    made = simulate(4, modules=n // 10, module_size=10, seed=11)
    values, truth = matrix(made.bulk), np.sort(matrix(made.fractions))
    ours, theirs = race(lambda: unmix(values, 4), Peer("scikit-learn NMF", lambda: peers.nmf(values, 4)))
    assert np.std(np.sort(matrix(ours.fractions)) - truth) < min(np.std(np.sort(theirs.T) - truth), 0.03)


def test_ten_restarts(race):
    values = module_means()
    ours, theirs = race(
        lambda: unmix(values, 3, method="published"),
        Peer("NumPy and `nnls`", lambda: peers.unmix(values, 3), speedup=30),
        case="`ic.deconvolution.unmix`, published method, ten restarts on 64 modules x 100 samples",
    )
    np.testing.assert_allclose(matrix(ours.fractions).T, theirs, atol=1e-5)


@pytest.mark.parametrize("method", ["anchored", "published"])
def test_cross_validation(race, size, method):
    values, most = module_means(), size(10, 4)
    ours, theirs = race(
        lambda: unmix(values, method=method, max_k=most),
        Peer("NumPy and `nnls`", lambda: peers.held_out_errors(values, most, 20), speedup=2, share=1 / 20),
        case=f"`ic.deconvolution.unmix`, {method} method, choosing k (20 folds, k = 1 to 10) on that input",
    )
    assert len(ours.cross_validation) == len(theirs) == most
    assert ours.k == 3 or method == "published"  # Its unweighted error follows single outliers.


@ladder("ic.deconvolution.tree", "genes", 2000, 20_000)
def test_tree(race, n):
    tables = tree_inputs(n)
    frames = [table.to_pandas().set_index(table.column_names[0]) for table in tables.values()]
    ours, (edges, _) = race(lambda: tree(**tables), Peer("NumPy and pandas", lambda: peers.trees(*frames)))
    np.testing.assert_allclose(np.sort(ours.edges["length"]), np.sort(edges["length"]), atol=1e-6)


def race_command(race, folder, arguments, source, name, result):
    """Returns one result file, as we and the script wrote it."""
    ours, theirs = folder / "ours", folder / "theirs"
    theirs.mkdir()
    race(
        lambda: run_command("deconvolve", *arguments, "-o", ours),
        Peer(name, lambda: run_peer("deconvolution.py", arguments[0], source, theirs)),
    )
    return [pd.read_csv(out / result, index_col=0) for out in (ours, theirs)]


@ladder("deconvolve simulate", "genes x 100 samples", 320, 2048)
def test_simulate_command(race, tmp_path, n):
    arguments = "simulate", "--module-count", n // 32
    ours, theirs = race_command(race, tmp_path, arguments, n, "NumPy and pandas", "bulk.csv")
    assert ours.shape == theirs.shape


@ladder("deconvolve unmix", "modules x 100 samples, as published", 64, 400)
def test_unmix_command(race, tmp_path, n):
    pd.DataFrame(module_means(n)).add_prefix("s").rename_axis("module").to_csv(bulk := tmp_path / "bulk.csv")
    arguments = "unmix", bulk, "-k", 3, "--method", "published", "--no-report"
    ours, theirs = race_command(race, tmp_path, arguments, tmp_path, "pandas and `nnls`", "fractions.csv")
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@ladder("deconvolve tree", "genes", 500, 4000)
def test_tree_command(race, tmp_path, n):
    paths = write_results(tmp_path, {f"{name}.csv": table for name, table in tree_inputs(n).items()})
    arguments = "tree", *paths, "--no-report"
    ours, theirs = race_command(race, tmp_path, arguments, tmp_path, "NumPy and pandas", "edges.csv")
    np.testing.assert_allclose(np.sort(ours["length"]), np.sort(theirs["length"]), atol=1e-6)
