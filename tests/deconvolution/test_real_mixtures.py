"""The manual's figures for real mixtures. The method was designed on these, so they guard against getting worse."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls

from invasion_core.deconvolution import unmix
from tests.deconvolution.measures import coverage, matrix, rmse

pytestmark = pytest.mark.realdata

MOST_ERROR = {
    "cdseq40": 0.015,
    "liverkidney7": 0.02,
    "seqc40": 0.04,
    "abbas24": 0.055,
    "cellmix90": 0.07,
    "rnamix_celseq2": 0.08,
    "gse19830": 0.08,
}


def load(real_data, name):
    folder = real_data / "deconvolution"
    if name == "gse19830":
        bulk = 2 ** pd.read_parquet(folder / "gse19830_log2.parquet").set_index("gene").iloc[:, 9:]
        return bulk, pd.read_csv(folder / "gse19830_fractions.csv", index_col=0).to_numpy()[9:]
    truth = pd.read_csv(folder / f"mixtures/{name}_truth.csv", index_col=0).to_numpy()
    bulk = pd.read_parquet(folder / f"mixtures/{name}_bulk.parquet").set_index("gene")
    return bulk, truth / truth.sum(axis=1, keepdims=True)


def test_k_fractions_and_intervals(real_data):
    covered = []
    for name, most in MOST_ERROR.items():
        bulk, truth = load(real_data, name)
        result = unmix(bulk, folds=5)
        assert result.k == truth.shape[1] and rmse(result.fractions, truth) < most, name
        covered.append(coverage(result, truth))
    for name in ("abbas12", "newmanpbmc20"):
        bulk, truth = load(real_data, name)
        result = unmix(bulk, truth.shape[1])
        assert result.undetermined
        covered.append(coverage(result, truth))
    assert 0.85 < np.mean(covered) < 0.95


def test_pure_samples_as_profiles_beat_plain_nnls(real_data):
    (bulk, truth), (others, shares) = load(real_data, "abbas12"), load(real_data, "abbas24")
    known = pd.DataFrame({f"line{line}": others.loc[:, shares[:, line] == 1].mean(axis=1) for line in range(4)})
    plain = np.array([nnls(known, bulk[name])[0] for name in bulk])
    found = matrix(unmix(bulk, profiles=known).fractions)
    assert np.std(found - truth) < min(np.std(plain / plain.sum(axis=1, keepdims=True) - truth), 0.075)


def test_intervals_allow_for_markers_that_disagree(real_data):
    bulk, truth = load(real_data, "rnamix_celseq2")
    pure = pd.DataFrame({f"line{line}": bulk.loc[:, truth[:, line] == 1].mean(axis=1) for line in range(3)})
    # The plain ratio picks dim genes that the other lines happen to lack.
    ratios = {line: pure[line] / (pure.drop(columns=line).max(axis=1) + 1e-9) for line in pure}
    mixed = truth.max(axis=1) < 1
    result = unmix(bulk.loc[:, mixed], markers={line: list(ratio.nlargest(20).index) for line, ratio in ratios.items()})
    assert coverage(result, truth[mixed]) > 0.8
    assert "the brighter and the dimmer markers" in result.undetermined


@pytest.mark.parametrize(("name", "most"), [("seqc40", 0.07), ("rnamix_celseq2", 0.1)])
def test_a_whole_table_of_raised_genes_serves_as_markers(real_data, name, most):
    """The mean of all these genes gives errors of 0.14 and 0.19."""
    bulk, truth = load(real_data, name)
    pure = pd.DataFrame({f"line{line}": bulk.loc[:, own == 1].mean(axis=1) for line, own in enumerate(truth.T)})
    pure = pure / pure.sum() * 1e6 + 10
    raised = {line: list(pure.index[pure[line] > 1.2 * pure.drop(columns=line).max(axis=1)]) for line in pure}
    mixed = truth.max(axis=1) < 1
    result = unmix(bulk.loc[:, mixed], markers=raised)
    assert rmse(result.fractions, truth[mixed]) < most and "25 most specific" in " ".join(result.notes)
