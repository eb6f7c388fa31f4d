import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import invasion_core as ic
from invasion_core.io.outlines import parquet
from invasion_core.pipeline.outlines import summary as summary_module
from tests import oracle
from tests.strategies import SQUARE, star

MEASURES = "spectral_power area polygon_area perimeter effective_diameter form_factor centroid_x centroid_y"


def write(path, outlines, **attributes):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(ic.Contours.from_arrays(outlines, attributes or None).to_table(), path)
    return path


def test_columns_summary_and_metadata(cli, tmp_path, recorded):
    path = write(tmp_path / "a b é.parquet", [SQUARE, SQUARE[:2]], id=["007", "008"], big=[2**63 - 1, None])
    status, printed, _ = cli("batch", path, "--pixel-size", "0.5x1")
    scores = pq.read_table(tmp_path / "a b é.scores.parquet")
    assert status == 0
    last = ["n_vertices", "status", "smoothed", "smooth_px", "smooth_um"]
    assert scores.column_names == ["id", "big", *MEASURES.split(), *last]
    assert scores.select([0, 1]) == pq.read_table(path, columns=["id", "big"])
    assert (scores["polygon_area"][0].as_py(), scores["perimeter"][0].as_py()) == (50, 30)
    assert "Scored 1 of 2" in printed and "1 too_few_vertices" in printed and "50%" in printed
    assert recorded(tmp_path / "a b é.scores.parquet")["parameters"]["pixel_size"] == [0.5, 1]


@pytest.mark.parametrize(("threads", "group"), [(1, 100), (3, 100), (8, 5000)])
def test_streaming_equals_scoring_in_memory(cli, tmp_path, monkeypatch, threads, group):
    monkeypatch.setattr(parquet, "_UNIT_VALUES", 5000)
    monkeypatch.setattr(parquet, "_BATCH_VALUES", 1000)
    cohort = ic.simulate_cohort(2000, vertices=20)
    pq.write_table(cohort.to_table(), tmp_path / "c.parquet", row_group_size=group)
    options = "--spectrum", "--points", 64, "--weights", "equation", "--threads", threads
    assert cli("batch", tmp_path / "c.parquet", *options).status == 0
    assert pq.read_table(tmp_path / "c.scores.parquet") == ic.score(
        cohort, spectrum=True, n_points=64, weights="equation"
    )


def test_quantiles_are_exact_and_then_sampled(tmp_path, monkeypatch):
    cohort = ic.simulate_cohort(8000, vertices=20)
    pq.write_table(cohort.to_table(), tmp_path / "c.parquet")
    expected = np.quantile(ic.score(cohort)["spectral_power"], summary_module.QUANTILES)
    np.testing.assert_allclose(list(ic.batch(tmp_path / "c.parquet").quantiles.values()), expected)
    monkeypatch.setattr(summary_module, "_MOST_KEPT", 3000)
    monkeypatch.setattr(parquet, "_BATCH_VALUES", 10_000)
    sampled = ic.batch(tmp_path / "c.parquet")
    assert sampled.sampled_fraction == 0.25
    np.testing.assert_allclose(list(sampled.quantiles.values()), expected, rtol=0.25)


def test_a_folder_keeps_natural_order_partitions_and_every_column(cli, tmp_path):
    outlines, folder = [star(n, 9) for n in range(3)], tmp_path / "run"
    write(folder / "plate=007/day=2/part.parquet", outlines[:1], id=[1])
    write(folder / "plate=007/day=10/part.parquet", outlines[1:2], ID=[2], note=["late"])
    write(folder / "plate=010/day=1/part.parquet", outlines[2:], id=pa.array([3], pa.int8()))
    (folder / "_metadata.parquet").write_text("not data")
    for output in [[], ["-o", folder / "all.parquet"], ["-o", folder / "all.parquet"]]:
        assert cli("batch", folder, *output).status == 0
    scores = pq.read_table(tmp_path / "run.scores.parquet")
    assert scores == pq.ParquetFile(folder / "all.parquet").read()
    assert scores.select(["id", "note", "plate", "day"]).to_pydict() == {
        "id": [1, 2, 3],
        "note": [None, "late", None],
        "plate": ["007", "007", "010"],
        "day": [2, 10, 1],
    }
    assert scores["source"][1].as_py().endswith(os.path.join("day=10", "part.parquet"))
    oracle.assert_scores(scores, outlines)


def test_several_inputs_each_get_their_own_default_output(cli, tmp_path):
    assert cli("batch", write(tmp_path / "a.parquet", [SQUARE]), write(tmp_path / "b.parquet", [])).status == 0
    assert [len(pq.read_table(tmp_path / f"{name}.scores.parquet")) for name in "ab"] == [1, 0]


@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("TSV", "\t")])
def test_text_output_is_exact_and_holds_no_formula(cli, tmp_path, suffix, separator):
    names = ["=1+1", "@SUM(A1)", "-", "a,b\n", "'=x"]
    path, output = (
        write(tmp_path / "a.parquet", [star(0, 9)] * 5, **{"=name": names}),
        tmp_path / f"out.{suffix}",
    )
    assert cli("batch", path, "--spectrum", "-o", output).status == 0
    table = pd.read_csv(output, sep=separator)
    assert table["'=name"].tolist() == ["'=1+1", "'@SUM(A1)", "-", "a,b\n", "''=x"]
    assert table.spectral_power.tolist() == ic.score(ic.read_contours(path))["spectral_power"].to_pylist()


def test_dictionary_and_nested_attributes_across_row_groups(tmp_path):
    attributes = {"kind": pa.array(list("abca")).dictionary_encode(), "extra": [{"a": [1]}] * 4}
    pq.write_table(ic.Contours.from_arrays([SQUARE] * 4, attributes).to_table(), tmp_path / "a.parquet", 1)
    scores = pq.read_table(ic.batch(tmp_path / "a.parquet").output)
    assert scores.select(["kind", "extra"]).to_pydict() == pa.table(attributes).to_pydict()
