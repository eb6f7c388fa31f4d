import json
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

from invasion_core import cellgraph
from tests.cellgraph.stacks import CENTRES, VOXEL, label_stack, noisy_stack


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(cli):
    return lambda line: cli("cellgraph", *line.split())


def write_stack(path, data, axes="ZYX"):
    metadata = {"axes": axes, "spacing": VOXEL[2], "unit": "um"}
    tifffile.imwrite(path, data, imagej=True, resolution=(2, 2), metadata=metadata)


def test_simulate_feeds_metrics_feeds_analyze(run, tmp_path):
    assert run("simulate -o nuclei.csv --cultures 2 --times 0,1,2,3").status == 0
    assert run("metrics nuclei.csv -o metrics.csv").status == 0
    table = pd.read_csv("metrics.csv")
    assert len(table) == 24 and tuple(table.columns[-20:]) == cellgraph.METRICS
    table = table[:-2].replace({"line": {"static": "<b>$x^$"}})
    table.to_csv("metrics.csv", index=False)
    done = run("analyze metrics.csv --time TIME --by LINE -o out")
    assert done.status == 0 and "masked" in done.stdout
    trends = pd.read_csv("out/trends.csv").query("metric == 'average_degree'")
    assert trends["direction"].tolist()[:2] == ["up", "down"]
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("<img") == 5 and "<b>" not in page
    record = json.loads((tmp_path / "out/parameters.json").read_text())["parameters"]
    assert (record["command"], record["by"], record["alpha"]) == ("cellgraph analyze", ["LINE"], 0.1)

    # Nuclei from another run must not be drawn as these, and an earlier run's trends must not linger.
    run("simulate -o other.csv --cultures 2 --times 0,1,2,3 --seed 1")
    run("metrics other.csv -o other_metrics.csv")
    assert run("analyze metrics.csv --by line --nodes-file other_metrics.csv.nodes.parquet -o out").status == 0
    assert "does not hold the nuclei" in (tmp_path / "out/report.html").read_text()
    assert not (tmp_path / "out/trends.csv").exists()


def test_sweep_edges_and_ids(run, tmp_path, recorded):
    (tmp_path / "in.csv").write_text(
        "Gel;Dose;Position X;Position Y;area\n007;1;0;0;5\n1.10;2;0;0;6\n007;1;30,5;0;7\n1.1;2;;0;8\n;2;1;1;9\n"
    )
    done = run("metrics in.csv --by gel --distance 20,40 -o m.parquet --edges e.parquet")
    assert "1 row without a coordinate" in done.stdout and "1 row without a value of Gel" in done.stdout
    table = pd.read_parquet("m.parquet")
    assert table["Gel"].tolist() == ["007", "1.10", "1.1"] * 2 and table["Dose"].tolist() == [1, 2, 2] * 2
    assert table["n_nodes"].tolist() == [2, 1, 0] * 2 and table["n_edges"].tolist() == [0, 0, 0, 1, 0, 0]
    assert pd.read_parquet("e.parquet").to_numpy().tolist() == [["007", 1, 0, 40, 0, 1, 30.5]]
    assert recorded("m.parquet")["parameters"]["distance"] == [20, 40]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_results_are_never_read_as_nuclei(run, tmp_path, suffix):
    pd.DataFrame({"x": [0, 1, 2], "y": 0}).to_parquet("mine.nodes.parquet")
    outputs = f"-o m.{suffix} --edges e.{suffix}"
    assert run(f"metrics . {outputs}").status == 0
    first = (tmp_path / f"m.{suffix}").read_bytes()
    for inputs in (".", " ".join(path.name for path in tmp_path.iterdir())):
        assert "passed over 3 files" in run(f"metrics {inputs} {outputs}").stdout
        assert (tmp_path / f"m.{suffix}").read_bytes() == first
    assert "only results" in run(f"metrics m.{suffix}.nodes.parquet").stderr


def test_the_nodes_replace_no_other_file(run, tmp_path):
    (tmp_path / "in.csv").write_text("x,y\n0,0\n")
    pd.DataFrame({"mine": [1]}).to_parquet("m.csv.nodes.parquet")
    assert "in the way" in run("metrics in.csv -o m.csv").stderr and not (tmp_path / "m.csv").exists()
    assert run("metrics in.csv -o m.csv --no-nodes").status == run("metrics in.csv -o m.tsv").status == 0
    assert list(pd.read_parquet("m.csv.nodes.parquet")) == ["mine"]


def test_labels_that_differ_in_case_alone_are_a_question(run, tmp_path):
    (tmp_path / "in.csv").write_text("well,x,y\nA1,0,0\na1,1,0\n")
    assert "both 'A1' and 'a1'" in run("metrics in.csv").stderr


def test_columns_that_describe_cells_do_not_split_a_sample():
    cells = {"x": [0, 1, 2, 3], "y": [0] * 4, "Tumor": [0, 1, 0, 1], "Group": list("abab"), "barcode": list("wxyz")}
    assert cellgraph.metrics_table(cells | {"Mouse ID": [1, 1, 1, 2]})["n_nodes"].to_pylist() == [3, 1]


def test_times_that_are_one_number_spelt_twice_are_a_question(run, tmp_path):
    (tmp_path / "m.csv").write_text("time,radius,diameter\n1.1,1,2\n1.10,2,4\n1.2,3,5\n")
    done = run("analyze m.csv --time time")
    assert done.status == 1 and "'1.1' and '1.10'" in done.stderr and "--time-order" in done.stderr


def test_z_follows_a_named_x_and_is_scaled(run, tmp_path):
    (tmp_path / "in.csv").write_text("nuc_x_px,nuc_y_px,nuc_z_px,well\n0,0,0,A1\n6,0,2,A2\n")
    assert run("metrics in.csv --x nuc_x_px --one-sample --voxel-size 0.5x0.5x2 -o m.csv").status == 0
    assert pd.read_csv("m.csv")["edge_length_mean"].tolist() == [5]


def test_stacks_labels_and_tables_agree(run, tmp_path):
    (tmp_path / "in").mkdir()
    write_stack("in/a_t1.tif", noisy_stack())
    write_stack("in/b_t2.tif", label_stack())
    pd.DataFrame(CENTRES * VOXEL, columns=list("XYZ")).to_csv("in/c_t10.csv", index=False)
    assert run("metrics in --pattern {line}_t{time} --by line,time --distance 19 -o m.parquet").status == 0
    table = pd.read_parquet("m.parquet")
    assert table["line"].tolist() == ["a", "b", "c"] and table["time"].tolist() == [1, 2, 10]
    expected = list(cellgraph.metrics(CENTRES * VOXEL, 19).values())
    np.testing.assert_allclose(table[list(cellgraph.METRICS)].astype(float), [expected] * 3)


def test_specks_are_left_out_and_counted_over_all_files(run):
    stack = noisy_stack()
    stack[0, 20, 20:60:4] = 1000
    for name in ("a.tif", "b.tif"):
        write_stack(name, stack)
    assert "left out 20 objects too small" in run("metrics a.tif b.tif -o m.csv").stdout
    assert pd.read_csv("m.csv")["n_nodes"].tolist() == [6, 6]
    assert "left out" not in run("metrics a.tif --min-voxels 1 -o m.csv").stdout
    assert pd.read_csv("m.csv")["n_nodes"].tolist() == [16]


def test_frames_and_channels(run):
    movie = np.stack([np.stack([noisy_stack()[::-1], frame], 1) for frame in (label_stack(), 0 * label_stack())])
    write_stack("movie.tif", movie, "TZCYX")
    assert "--nuclei-channel" in run("metrics movie.tif").stderr
    assert run("metrics movie.tif --nuclei-channel 2 -o m.csv").status == 0
    assert pd.read_csv("m.csv")[["frame", "n_nodes"]].to_numpy().tolist() == [[0, 6], [1, 0]]


def test_a_stack_without_a_voxel_size_asks(run):
    tifffile.imwrite("bare.tif", label_stack())
    tifffile.imwrite("flat.tif", label_stack(), imagej=True, resolution=(2, 2), metadata={"axes": "ZYX", "unit": "um"})
    for name in ("bare.tif", "flat.tif"):
        done = run(f"metrics {name}")
        assert done.status == 1 and name in done.stderr and "z. Give it" in done.stderr
        assert run(f"metrics {name} --voxel-size 0.5x0.5x3").status == 0


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("metrics in.csv --by gel", 1, "no column 'gel'"),
        ("metrics in.csv --distance 0", 2, "distance"),
        ("metrics in.csv --distance far", 2, "--distance"),
        ("metrics in.csv --voxel-size 1x-1x1", 2, "voxel size"),
        ("metrics in.csv --y x", 2, "column of its own"),
        ("metrics in.csv --pattern {a}_{b}", 1, "does not fit"),
        ("metrics in.csv -o in.csv", 2, "is an input"),
        ("metrics in.csv -o m.csv --edges m.csv", 2, "two outputs"),
        ("metrics in.csv -o m.csv --max-memory 1e-8", 1, "about 3 edges"),
        ("metrics in.csv -o m.csv --edges e.csv --max-memory 5e-8", 1, "about 3 edges"),
        ("analyze in.csv -o out", 1, "cellgraph metrics"),
        ("simulate -o n.csv --cells 100000000", 2, "limit"),
    ],
)
def test_refusals_write_nothing(run, tmp_path, line, status, message):
    (tmp_path / "in.csv").write_text("x,y\n0,0\n1,0\n0,1\n")
    done = run(line)
    assert done.status == status and message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_the_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorly", None)
    assert "[cellgraph]" in run("analyze metrics.csv --time time").stderr


@pytest.mark.realdata
def test_real_embryos_grow_by_stage(cli, run, real_data):
    assert cli("cellgraph", "metrics", real_data / "cellgraph/embryos.csv.gz", "-o", "m.csv").status == 0
    table = pd.read_csv("m.csv")
    assert len(table) == 139 and table["n_nodes"].sum() == 11_580
    found = cellgraph.analyze(table, time="Stage", time_order=["32_64", "64_90", "90_120", "120_150", ">150"])
    assert found.trends.to_pandas().set_index("metric")["direction"]["average_component_size"] == "up"


def test_samples_at_times_that_are_one_number_spelt_twice_stay_apart(run, tmp_path):
    (tmp_path / "in.csv").write_text("time,x,y\n1.1,0,0\n1.10,1,0\n1.10,2,0\nNA,3,0\n")
    assert run("metrics in.csv -o m.parquet").status == 0
    assert pd.read_parquet("m.parquet")[["time", "n_nodes"]].to_numpy().tolist() == [["1.1", 1], ["1.10", 2]]
