"""Unmixing with the populations' profiles or markers given."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.optimize import nnls

from invasion_core import InputError, ParameterError
from invasion_core.deconvolution import simulate, unmix
from invasion_core.deconvolution.modules import marker_rows
from tests.deconvolution.measures import matrix, rmse


@pytest.fixture(scope="module")
def made():
    return simulate(3, samples=12, modules=30, module_size=8, spikes=0, concentration=5)


@pytest.fixture
def bulk(made):
    return made.bulk.to_pandas().set_index("gene")


@pytest.fixture
def known(made):
    return made.profiles.to_pandas().set_index("gene").set_axis(["tumor", "stroma", "immune"], axis=1)


def test_profiles_give_scipys_weighted_least_squares(made, bulk, known):
    level = known.mean(axis=1)
    root = np.sqrt(level + 0.1 * level.median())
    amounts = np.array([nnls(known.div(root, axis=0), bulk[name] / root)[0] for name in bulk])
    result = unmix(bulk, profiles=known)
    np.testing.assert_allclose(matrix(result.fractions), amounts / amounts.sum(axis=1, keepdims=True), atol=1e-8)
    assert result.fractions.column_names == ["sample", *known] and rmse(result.fractions, made.fractions) < 0.02


def test_order_case_depth_scale_and_other_samples_do_not_matter(bulk, known):
    expected = matrix(unmix(bulk, profiles=known).fractions)
    extra = pd.DataFrame(9.0, pd.Index(["absent"], name="gene"), known.columns)
    for data, options in [
        (bulk, {"profiles": pd.concat([known[::-1].rename(index=str.upper), extra])}),
        (bulk * np.arange(1, 13), {"profiles": known * 1000}),
        (np.log2(bulk), {"profiles": known, "input_scale": "log2"}),
        (np.log2(bulk), {"profiles": np.log2(known), "input_scale": "log2"}),
        (bulk, {"profiles": np.log2(known), "profile_scale": "log2"}),
        (bulk.iloc[:, :1], {"profiles": known}),
    ]:
        np.testing.assert_allclose(matrix(unmix(data, **options).fractions), expected[: data.shape[1]], atol=1e-8)


def test_genes_from_an_unknown_population_and_missing_values_do_little_harm(made, bulk, known):
    bulk.iloc[:3] += 1e6
    bulk.iloc[10:60, ::2] = np.nan
    assert rmse(unmix(bulk, profiles=known).fractions, made.fractions) < 0.03


def test_markers_name_and_fix_the_populations(made, bulk, known):
    markers = {name: [f"{name}{number}" for number in range(4)] for name in known}
    noise = np.random.default_rng(0).lognormal(0, 0.05, (12, 12))
    own = pd.DataFrame(500 * matrix(made.fractions).T.repeat(4, axis=0) * noise, np.ravel([*markers.values()]), [*bulk])
    listed = {name: [*genes, "gene1", "ghost"] for name, genes in markers.items()}
    result = unmix(pd.concat([bulk, own]), markers=listed)
    assert result.fractions.column_names == ["sample", *known] and result.undetermined is None
    np.testing.assert_allclose(matrix(result.fractions), matrix(made.fractions), atol=0.04)
    assert "'ghost'" in result.notes[0] and "'gene1'" in result.notes[1]


def test_profiles_unlike_the_bulk_do_not_take_its_scale(bulk, known):
    for data, profiles, scale in [(np.log2(bulk), known / known.sum(), "log2"), (bulk, np.log2(known + 1), "linear")]:
        with pytest.raises(InputError, match="profile_scale"):
            unmix(data, profiles=profiles, input_scale=scale)
    shares = unmix(bulk / bulk.sum(), profiles=known / 1e9, input_scale="linear")
    np.testing.assert_allclose(matrix(shares.fractions), matrix(unmix(bulk, profiles=known).fractions), atol=1e-8)


GENES = ["CD3D", "CD3E", "CD19", "MS4A1", "ACTB"]
MARKERS, TYPES, CHANGES = GENES[:4], ["T", "T", "B", "B"], [3.0, 2.5, 4.0, 1.5]


@pytest.mark.parametrize(
    "columns",
    [
        {"gene": MARKERS, "lineage": TYPES, "score": CHANGES},
        {"": MARKERS, "p_val": [0.0] * 4, "avg_log2FC": CHANGES, "cluster": TYPES, "gene": MARKERS},
        {"group": TYPES, "names": MARKERS, "logfoldchanges": CHANGES},
        {"species": ["Hs"] * 4, "official gene symbol": MARKERS, "cell type": TYPES},
        {"gene_id": ["E1", "E2", "E3", "E4"], "Symbol": MARKERS, "Population": TYPES},
        {"T": ["Cd3d", "Cd3e", None], "B": ["CD19", "MS4A1", "absent"]},
        {"": [1, 2], "T": MARKERS[:2], "B": MARKERS[2:]},
        {"T": TYPES[1:], "CD3D": MARKERS[1:]},
    ],
)
def test_marker_tables_as_tools_write_them(columns):
    assert marker_rows(GENES, pa.table(columns), []) == {"T": [0, 1], "B": [2, 3]}


def test_sets_named_after_genes_are_not_lists_of_genes():
    targets = pa.table({"factor": ["ACTB", "ACTB", "CD19", "CD19"], "target": MARKERS})
    assert marker_rows(GENES, targets, []) == {"ACTB": [0, 1], "CD19": [2, 3]}


def test_doubtful_marker_tables_are_refused():
    for columns, message in [
        ({"gene": MARKERS, "cluster": TYPES, "avg_log2FC": [3, 2, -4, 1]}, "'CD19' is no marker of 'B'"),
        ({"gene": MARKERS, "lineage": TYPES, "organ": ["blood"] * 4}, "belong to 'population'"),
    ]:
        with pytest.raises(InputError, match=message):
            marker_rows(GENES, pa.table(columns), [])


def test_unusable_knowledge_is_named(bulk, known):
    for options, error, message in [
        ({"profiles": known, "k": 2}, ParameterError, "names 3 populations"),
        ({"profiles": known, "markers": {}}, ParameterError, "not both"),
        ({"profiles": known, "method": "published"}, ParameterError, "no meaning"),
        ({"profile_scale": "log2"}, ParameterError, "no meaning"),
        ({"profiles": np.log2(known + 1)}, InputError, "`profiles`.*looks logged.*`profile_scale='log2'`"),
        ({"profiles": known.rename(index="ENSG{}".format)}, InputError, "shares 0 genes"),
        ({"profiles": known.assign(twin=known["tumor"])}, InputError, "mixture of the others"),
        ({"profiles": known[["tumor"]]}, InputError, "2 to 30 populations"),
        ({"markers": {"a": ["gene1"], "b": ["ghost"]}}, InputError, "marker of 'b'"),
        ({"markers": {"a": ["ghost"]}}, InputError, "no gene of the markers"),
    ]:
        with pytest.raises(error, match=message):
            unmix(bulk, **options)
