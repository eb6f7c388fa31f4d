import numpy as np
import pyarrow as pa
import pytest

import invasion_core as ic
from invasion_core.pipeline.report import make_report

VALUES = np.random.default_rng(0).lognormal(size=24) * np.repeat([1, 9], 12)
COMPOSED, DECOMPOSED = "Ren\u00e9e", "Rene\u0301e"


def scores(labels):
    return pa.table({"tumor": labels, "spectral_power": VALUES, "k14": np.sin(np.arange(24))})


CALLS = {
    "compare_models": lambda labels: ic.stats.compare_models(VALUES, labels, 50).to_pylist(),
    "variance_components": lambda labels: ic.stats.variance_components(VALUES, labels, 50).to_pylist(),
    "variance_ratio": lambda labels: ic.stats.variance_ratio(VALUES, labels),
    "sum_groups": lambda labels: ic.stats.sum_groups(VALUES, labels).labels.to_pylist(),
    "sum_tables": lambda labels: ic.stats.sum_tables(scores(labels).to_batches(6)).labels.to_pylist(),
    "associate": lambda labels: ic.stats.associate(scores(labels), "k14").to_pylist(),
    "assign_pools": lambda labels: ic.stats.assign_pools(scores(labels))["input_row"].to_pylist(),
    "box_figure": lambda labels: [each.get_text() for each in ic.report.box_figure(VALUES, labels).axes[1].texts],
    "make_report": lambda labels: make_report(scores(labels), replicates=0).page.findings,
}


@pytest.mark.parametrize("name", CALLS)
def test_labels_that_differ_in_case_are_refused(name):
    with pytest.raises(ic.InputError, match="both 'T1' and 't1'"):
        CALLS[name](["T1"] * 6 + ["t1"] * 6 + ["T2"] * 12)


@pytest.mark.parametrize("name", [name for name in CALLS if name != "make_report"])
def test_accents_and_outer_spaces_make_no_new_group(name):
    mixed = [DECOMPOSED] * 6 + [COMPOSED] * 6 + ["T2", "T2 "] * 6
    assert CALLS[name](mixed) == CALLS[name]([COMPOSED] * 12 + ["T2"] * 12)


def test_the_report_counts_an_accented_name_once():
    assert "24 organoids in 2 tumors" in CALLS["make_report"]([DECOMPOSED, COMPOSED] * 6 + ["T2"] * 12)[0]


def test_a_piece_with_no_usable_value_still_shows_its_labels():
    pieces = [{"tumor": ["t1"], "spectral_power": [np.nan]}, scores(["T1", "T2"] * 12)]
    with pytest.raises(ic.InputError, match="both 't1' and 'T1'"):
        ic.stats.sum_tables(pieces)


def test_text_after_numbers_keeps_its_spellings():
    sums = ic.stats.sum_tables([scores([2.5] * 24), scores(["1.1", "1.10"] * 12)])
    assert sorted(sums.labels.to_pylist()) == ["1.1", "1.10", "2.5"]


def test_ids_find_their_features_however_accents_are_stored():
    table = scores(["a", "b"] * 12).append_column("organoid_id", [[f"{COMPOSED} {row}" for row in range(24)]])
    features = {"organoid_id": [f"{DECOMPOSED} {row}" for row in range(24)], "k14": table["k14"]}
    assert ic.stats.associate(table, feature_table=features).equals(ic.stats.associate(table, "k14"))
