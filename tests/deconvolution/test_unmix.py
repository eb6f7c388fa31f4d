import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings, strategies as st
from scipy.stats import zscore

from invasion_core import InputError, ParameterError
from invasion_core.deconvolution import simulate, unmix
from invasion_core.deconvolution.matrices import mean_row
from invasion_core.deconvolution.noise import variance_terms
from invasion_core.runtime.threads import thread_count
from tests.deconvolution.measures import coverage, matrix, rmse


def about_input(result):
    return [note for note in result.notes if note != result.undetermined]


@pytest.fixture(scope="module")
def small():
    return simulate(3, samples=24, modules=20, module_size=8, spikes=0)


@pytest.fixture
def frame(small):
    return small.bulk.to_pandas().set_index("gene")


@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_k_fractions_and_profiles_are_recovered(k):
    made, told = simulate(k, seed=k), []
    result = unmix(made.bulk, modules=made.modules, progress=lambda *counts: told.append(counts))
    assert result.k == k and rmse(result.fractions, made.fractions) < 0.025
    assert told == [(done, 20) for done in range(1, 21)]
    assert result.cross_validation["chosen"].to_pylist() == [size == k for size in range(1, 11)]
    assert np.corrcoef(matrix(result.profiles).T, matrix(made.profiles).T)[:k, k:].max(axis=0).min() > 0.99


@pytest.mark.parametrize(
    "settings",
    [{"concentration": 4}, {"contrast": 0.5, "spikes": 0, "seed": 100}, {"missing": 0.3}, {"noise": 0.5}],
    ids=["no pure samples", "no markers", "missing", "noisy"],
)
def test_whole_matrices(settings):
    made = simulate(3, **settings)
    result = unmix(made.bulk, max_k=5, folds=5)
    assert result.k == 3 and rmse(result.fractions, made.fractions) < 0.025


def test_either_anchor_can_be_chosen_and_their_gap_is_reported():
    made = simulate(3, samples=40, concentration=6)
    by_samples, by_markers = (unmix(made.bulk, 3, anchor=anchor) for anchor in ("samples", "markers"))
    assert rmse(by_markers.fractions, made.fractions) < 0.02 < 0.05 < rmse(by_samples.fractions, made.fractions)
    assert by_markers.anchor_rmse == pytest.approx(rmse(by_samples.fractions, by_markers.fractions))
    np.testing.assert_allclose(by_markers.stability["by_markers"], matrix(by_markers.fractions).ravel())


def test_noise_is_seldom_taken_for_a_second_population():
    runs = (simulate(1, samples=20, modules=40, module_size=1, seed=seed) for seed in range(40))
    assert sum(unmix(made.bulk, max_k=3).k > 1 for made in runs) <= 2


def test_sequencing_depth_is_not_a_population():
    made = simulate(3, samples=60, module_size=8)
    rng = np.random.default_rng(0)
    profiles, fractions = matrix(made.profiles), matrix(made.fractions)
    result = unmix(rng.poisson(profiles / profiles.sum(axis=0) @ fractions.T * rng.lognormal(13, 0.5, 60)), max_k=5)
    assert result.k == 3 and rmse(result.fractions, fractions) < 0.025 and "depth" in about_input(result)[0]


def test_faint_genes_in_shallow_counts_do_not_lead_the_fit():
    rng = np.random.default_rng(3)
    profiles = rng.lognormal(0, 2, (8000, 1)) * rng.gamma(0.7, 1, (8000, 3))
    fractions = rng.dirichlet(np.full(3, 2), 50)
    counts = rng.poisson(profiles / profiles.sum(axis=0) @ fractions.T * rng.lognormal(10, 0.5, 50))
    result = unmix(counts, max_k=5, folds=5)
    assert np.median(counts) == 0 and result.k == 3 and rmse(result.fractions, fractions) < 0.04


@pytest.mark.parametrize("terms", [(400, 0, 0), (0, 7, 0), (0, 0, 0.01), (100, 1, 0.02)])
def test_the_noise_of_arrays_and_of_counts_is_recognised(terms):
    rng = np.random.default_rng(0)
    expected = rng.lognormal(4, 2, 20_000)
    variances = np.polyval(terms[::-1], expected)
    found = variance_terms(expected, variances * rng.chisquare(1, len(expected)))
    np.testing.assert_allclose(np.polyval(found[::-1], [5, 50, 5000]), np.polyval(terms[::-1], [5, 50, 5000]), rtol=0.2)


def test_a_faint_batch_effect_is_not_a_population():
    rng = np.random.default_rng(0)
    shares = rng.uniform(size=30)
    batches = np.exp(rng.normal(0, 0.08, (600, 2)))[:, np.arange(30) % 2]
    result = unmix(rng.poisson(rng.lognormal(7, 1, (600, 2)) @ [shares, 1 - shares] * batches), max_k=5, folds=5)
    assert result.k == 2 and np.argmin(result.cross_validation["error"]) + 1 > 2


def test_open_fractions_are_said_first_and_get_wide_intervals():
    made = simulate(3, samples=40, contrast=0.5, spikes=0, concentration=6)
    result = unmix(made.bulk, 3)
    assert result.notes[0] == result.undetermined and "do not determine" in result.undetermined
    assert rmse(result.fractions, made.fractions) > 0.05 and coverage(result, matrix(made.fractions)) > 0.9
    assert unmix(made.bulk, 3, anchor="markers").undetermined is None
    assert unmix(simulate(3, spikes=0).bulk, 3).undetermined is None


@pytest.mark.parametrize("method", ["anchored", "published"])
def test_threads_do_not_change_the_result(small, method):
    one, three = (unmix(small.bulk, method=method, max_k=4, folds=4, threads=threads) for threads in (1, 3))
    assert one == three and one.k == 3


def test_every_kind_of_table_gives_one_result(small, frame):
    expected = matrix(unmix(small.bulk, 3).fractions)
    annotated = frame.assign(Description="a gene", Length=1500).reset_index()
    for data in (frame, frame.rename_axis(None), pl.from_arrow(small.bulk), frame.to_numpy(), annotated, frame * 1e40):
        np.testing.assert_allclose(matrix(unmix(data, 3).fractions), expected, atol=1e-4)
    np.testing.assert_allclose(matrix(unmix(np.log2(frame), 3, input_scale="log2").fractions), expected, atol=1e-4)


def test_a_doubtful_scale_must_be_stated(frame):
    with pytest.raises(InputError, match=r"looks logged.*`input_scale='log2'`"):
        unmix(np.log2(frame + 1), 3)
    with pytest.raises(InputError, match="too high for `input_scale='log2'`"):
        unmix(frame, 3, input_scale="log2")
    with pytest.raises(InputError, match="too much of the matrix is negative"):
        unmix(frame.sub(frame.mean(axis=1), axis=0), 3, input_scale="linear")
    for axis, scale in [(1, None), (1, "log2"), (1, "linear"), (0, "log2")]:
        with pytest.raises(InputError, match="z-scores"):
            unmix(zscore(np.log2(frame.to_numpy() + 1), axis=axis, ddof=axis), 3, input_scale=scale)
    less_background = frame - frame.median()
    assert (
        unmix(less_background, 3, input_scale="linear").fractions == unmix(less_background.clip(lower=0), 3).fractions
    )
    frame.iloc[0, 0] = -1
    with pytest.raises(InputError, match=r"negative.*`input_scale"):
        unmix(frame, 3)
    assert about_input(unmix(frame, 3, input_scale="linear")) == ["Set 1 negative value to 0."]


@pytest.mark.parametrize("method", ["anchored", "published"])
def test_repeated_and_empty_rows(frame, method):
    extra = pd.DataFrame([[0.0] * 24, [np.nan] * 24], pd.Index(["off", "empty"], name="gene"), frame.columns)
    result = unmix(pd.concat([frame[:1] * 0.5, frame[1:], frame[:1] * 1.5, extra]), 3, method=method)
    np.testing.assert_allclose(matrix(result.fractions), matrix(unmix(frame, 3, method=method).fractions), atol=1e-6)
    assert [list(row.values()) for row in result.profiles[-2:].to_pylist()] == [
        ["off", 0, 0, 0],
        ["empty", *[None] * 3],
    ]
    notes = about_input(result)
    assert "'gene1'" in notes[0] and "2 rows" in notes[1] and "1 gene" in notes[2]


def test_modules_may_overlap_and_name_absent_genes(small):
    modules = small.modules | {"both": ["GENE1", "gene9", "ghost"], "none": ["phantom"]}
    result = unmix(small.bulk, 3, modules=modules)
    assert "'ghost', 'phantom'" in about_input(result)[0] and "'none'" in about_input(result)[1]
    np.testing.assert_allclose(matrix(result.module_profiles)[-1], matrix(result.profiles)[[0, 8]].mean(axis=0))
    pairs = pa.Table.from_pylist([{"a": name, "b": gene} for name, genes in modules.items() for gene in genes])
    assert unmix(small.bulk, 3, modules=pairs) == result


def test_a_missing_bright_gene_does_not_drag_its_module_down():
    np.testing.assert_allclose(mean_row(np.array([[1.0, 1, 1], [99, np.nan, 99]])), 50)


def test_unusable_input_is_named(frame):
    for data, options, error, message in [
        (frame, {"k": 25}, ParameterError, "only 24 samples"),
        (frame, {"k": 0}, ParameterError, "k must be"),
        (frame, {"method": "rad"}, ParameterError, "`method`"),
        (frame, {"modules": {"m": ["ENSG1"]}}, InputError, "'ENSG1'.*'gene1'"),
        (frame.assign(blank=np.nan), {}, InputError, "'blank'"),
        (frame.assign(huge=np.inf), {}, InputError, "'gene1', column 'huge'"),
        (frame.assign(typo=["1x", *["1"] * 159]), {}, InputError, "'typo', data row 1"),
        (frame.T.rename_axis("sample").reset_index(), {}, InputError, "transpose"),
        (frame.iloc[:, :1], {}, InputError, "2 to 20,000 samples"),
        (pa.Table.from_pandas(frame, preserve_index=False), {}, InputError, "holds numbers"),
        (np.full((30, 8), 100.0), {"k": 3}, InputError, "1 profile"),
    ]:
        with pytest.raises(error, match=message):
            unmix(data, **options)


@settings(max_examples=150)
@given(st.integers(0, 2**32), st.integers(2, 30), st.integers(2, 9), st.sampled_from([None, 1, 2, 3, 5]), st.booleans())
def test_odd_matrices_give_fractions_or_a_message(seed, genes, samples, k, published):
    rng = np.random.default_rng(seed)
    values = np.round(rng.lognormal(rng.uniform(0, 5), rng.uniform(0, 3), (genes, samples)))
    values[rng.random(values.shape) < rng.choice([0, 0.3, 0.7])] = rng.choice([0, np.nan])
    try:
        result = unmix(
            values, k, input_scale="linear", method="published" if published else "anchored", restarts=2, folds=3
        )
    except (InputError, ParameterError):
        return
    np.testing.assert_allclose(matrix(result.fractions).sum(axis=1), 1, atol=1e-6)
    assert matrix(result.fractions).min() >= 0 and not (matrix(result.profiles) < 0).any()


@pytest.mark.realdata
def test_the_authors_simulation(real_data):
    bulk = pq.read_table(real_data / "deconvolution/sim_seed0_bulk.parquet")
    truth = pd.read_csv(real_data / "deconvolution/sim_seed0_fractions.csv", index_col=0).to_numpy()
    assert rmse(unmix(bulk).fractions, truth) < 0.025
    assert 0.016 < rmse(unmix(bulk, 3, method="published").fractions, truth) < 0.027


def test_the_matrix_is_made_once_and_unmixed_in_under_three_copies():
    def copies(call):
        tracemalloc.start()
        try:
            return call(), tracemalloc.get_traced_memory()[1] / (8 * 8000 * 300)
        finally:
            tracemalloc.stop()

    unmix(simulate(2, samples=10, modules=8).bulk, 2, restarts=1)
    made, simulating = copies(lambda: simulate(2, samples=300, modules=250, spikes=0))
    result, unmixing = copies(lambda: unmix(made.bulk, 2, restarts=1))
    assert simulating < 1.3 + 0.3 * min(thread_count(), 10) and unmixing < 3
    assert rmse(matrix(result.fractions), matrix(made.fractions)) < 0.025


def test_genes_of_two_species_stay_apart():
    mixed = simulate(k=2, modules=6, module_size=10, samples=12).bulk
    names = ["ACTB", "Actb", *mixed.column(0).to_pylist()[2:]]
    result = unmix(mixed.set_column(0, "gene", [names]), k=2)
    assert result.profiles.column(0).to_pylist() == names
