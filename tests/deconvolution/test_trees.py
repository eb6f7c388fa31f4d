import json

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from invasion_core import InputError
from invasion_core.deconvolution import simulate, tree
from invasion_core.deconvolution.trees import distances_between, infer_ancestors, join_neighbours

FRACTIONS = {"sample": ["a", "b", "c", "d"], "X": [0.9, 0.1, 0, 0], "Y": [0.1, 0.875, 1, 1], "Z": [0, 0.025, 0, 0]}
PROFILES = {"feature": ["f", "g"], "Z": [0.0, 4.0], "X": [3.0, 0.0], "Y": [0.0, 0.0]}
SHEET = {"patient": ["p", "q"], "primary": ["a", "c"], "metastasis": ["b", "d"]}


@given(st.integers(0, 2**32), st.integers(2, 9))
def test_additive_distances_give_back_their_tree(seed, count):
    # Points on a line are both Euclidean and additive.
    leaves = np.random.default_rng(seed).integers(0, 20, (count, 1)).astype(float)
    graph = nx.Graph()
    graph.add_weighted_edges_from(join_neighbours(distances_between(leaves)))
    assert nx.is_tree(graph) and len(graph) == 2 * count - 2
    np.testing.assert_allclose(
        nx.floyd_warshall_numpy(graph, sorted(graph))[:count, :count], abs(leaves - leaves.T), atol=1e-9
    )


@given(st.integers(0, 2**32), st.integers(3, 9), st.booleans())
def test_ancestors_minimise_the_potential(seed, count, with_twins):
    leaves = np.random.default_rng(seed).normal(size=(count, 4))
    leaves[1] = leaves[0] if with_twins else leaves[1]
    edges = join_neighbours(distances_between(leaves))
    values = np.vstack([leaves, infer_ancestors(leaves, edges)])
    forces, rigid = np.zeros_like(values), set()
    for a, b, length in edges:
        if length < 1e-9:
            np.testing.assert_allclose(values[a], values[b], atol=1e-6)
            rigid |= {a, b}
        else:
            forces[[a, b]] += np.outer([1, -1], values[b] - values[a]) / length
    np.testing.assert_allclose(forces[sorted(set(range(count, len(values))) - rigid)], 0, atol=1e-6)


def test_a_worked_example():
    result = tree(FRACTIONS, PROFILES, SHEET)
    assert result.trees["newick"].to_pylist() == ["((X:2,Z:3)N1:1)Y;", "Y;"]
    assert result.patients.to_pydict() == {"patient": ["p", "q"], "tree": ["tree1", "tree2"]}
    np.testing.assert_allclose(result.ancestors["tree1_N1"], [9 / 11, 8 / 11])
    changes = [(row["child"], row["kind"], row["pathway"], row["change"]) for row in result.changes.to_pylist()]
    assert changes == [("X", "gain", "f", pytest.approx(24 / 11)), ("Z", "gain", "g", pytest.approx(36 / 11))]
    assert tree(FRACTIONS, PROFILES, SHEET, pathways=["g"]).changes["pathway"].to_pylist() == ["g"]
    assert tree(FRACTIONS, PROFILES, SHEET, min_fraction=0.03).trees["newick"][0].as_py() == "(X:3)Y;"


def test_other_forms_of_the_same_input():
    expected = tree(FRACTIONS, PROFILES, SHEET)
    sheet = {"Sample": list("abcd"), "Who": list("ppqq"), "Type": ["Primary tumor", "brain metastasis", "P", "M"]}
    assert tree(FRACTIONS, PROFILES, sheet, patient="who") == expected
    linear = 2 ** pd.DataFrame(PROFILES).set_index("feature") - 1
    assert tree(FRACTIONS, linear, SHEET, input_scale="linear").edges == expected.edges


def test_names_follow_the_rule_for_labels():
    fractions = FRACTIONS | {"sample": ["\u00e9", "007", "1.1", "1.10"]}
    sheet = {"tumor": list("wxyz"), "donor": ["1E5", "1E5 ", "10E4", "10E4"], "site": ["P", "m", "p", "M"]}
    found = tree(fractions, PROFILES, sheet | {"sample": ["e\u0301", "7", "1.1", "1.10"]}, pathways=["G"])
    assert found.patients.to_pydict() == {"patient": ["1E5", "10E4"], "tree": ["tree1", "tree2"]}
    assert found.changes["pathway"].to_pylist() == ["g"]


def test_names_cannot_break_a_tree():
    names = {"X": "it's (x)", "Z": "N1"}
    fractions, profiles = (pd.DataFrame(table).rename(columns=names) for table in (FRACTIONS, PROFILES))
    assert tree(fractions, profiles, SHEET).trees["newick"][0].as_py() == "(('it''s (x)':2,N1:3)AN1:1)Y;"


@pytest.mark.parametrize(
    ("fractions", "profiles", "sheet", "message"),
    [
        (FRACTIONS | {"X": [90, 10, 0, 0]}, PROFILES, SHEET, "fractions: sample 'a'.*sum to 1"),
        (FRACTIONS, PROFILES | {"W": [1, 2]}, SHEET, "profiles: .*'W'"),
        (FRACTIONS, PROFILES, SHEET | {"primary": ["a", "e"]}, "samples: .*lack the samples 'e'"),
        (FRACTIONS, PROFILES, SHEET | {"primary": ["a", "a"]}, "'a' is listed twice"),
        (FRACTIONS, PROFILES, {"sample": ["a"], "patient": ["p"], "site": ["liver"]}, "'liver'"),
        (FRACTIONS, PROFILES, {"sample": ["a"], "patient": ["p"], "site": ["met"]}, "no sample is primary"),
        (FRACTIONS, PROFILES, SHEET | {"patient": ["p", "P"]}, "both 'p' and 'P'"),
        (FRACTIONS, PROFILES | {"x": [1, 2]}, SHEET, "both 'X' and 'x'"),
        (FRACTIONS, PROFILES, {"sample": ["a"]}, "patient, primary and metastasis"),
    ],
)
def test_unusable_input_is_named(fractions, profiles, sheet, message):
    with pytest.raises(InputError, match=message):
        tree(fractions, profiles, sheet)


@pytest.mark.realdata
def test_the_four_trees_of_brain_metastasis(real_data):
    folder = real_data / "deconvolution"
    fractions, profiles = (pd.read_csv(folder / f"brm_nnd_{name}.csv") for name in ("fractions", "profiles"))
    names = fractions["sample"]
    result = tree(fractions, profiles, {"sample": names, "patient": names.str[:4], "site": names.str[-1]}, pathways=24)
    cases = {
        " ".join(case["leaves"]): case for case in json.loads((folder / "mep_brm.json").read_text())["cases"].values()
    }
    assert len(result.trees) == len(cases) == 4
    for found in result.trees.to_pylist():
        case, name = cases[found["populations"]], found["tree"]
        assert (found["root"], found["n_patients"]) == (case["root"], case["patients"])
        lengths = {
            (row["parent"], row["child"]): row["length"] for row in result.edges.to_pylist() if row["tree"] == name
        }
        assert lengths == pytest.approx({(edge["parent"], edge["child"]): edge["length"] for edge in case["edges"]})
        for node, values in case["internal_values"].items():
            np.testing.assert_allclose(result.ancestors[f"{name}_{node}"], values, atol=1e-6)
        changes = {
            (row["child"], row["pathway"]): row["change"] for row in result.changes.to_pylist() if row["tree"] == name
        }
        expected = {
            (edge["child"], pathway): change
            for edge in case["edges"]
            for pathway, change in edge["top_gains"] + edge["top_losses"]
        }
        assert changes == pytest.approx(expected, abs=0.0051)


def test_names_in_arrow_views_as_polars_streams_them():
    made = simulate(4, samples=6, modules=8)
    names, repeated = made.profiles["gene"], pa.concat_tables([made.profiles, made.profiles[:1]])
    views = repeated.set_column(0, "gene", repeated["gene"].cast(pa.string_view()))
    found = tree(made.fractions, views, made.samples, pathways=names.to_pylist())
    assert found.changes == tree(made.fractions, made.profiles, made.samples).changes
