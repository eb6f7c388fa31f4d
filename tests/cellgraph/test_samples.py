import numpy as np
import pandas as pd
import pytest

from invasion_core import InputError, cellgraph


def tissue(seed, side=14):
    """Nuclei that keep their distance, with two types at random and integer measurements."""
    rng = np.random.default_rng(seed)
    x, y = np.indices((side, side)).reshape(2, -1) * 10 + rng.uniform(0, 4, (2, side**2)) + rng.uniform(0, 10, (2, 1))
    return pd.DataFrame(
        {"x": x, "y": y, "kind": rng.choice(["a", "b"], side**2), "area": rng.integers(30, 60, side**2)}
    )


def sizes(table, **keywords):
    return [len(points) for points in cellgraph.split_samples(table, **keywords).points]


def test_wells_of_a_plate_reader_stay_apart_and_spots_of_an_array_do_not():
    assert sizes({"Row": [2, 2, 5], "Column": [7, 8, 7], "Field": [1] * 3, "X": [1, 2, 3], "Y": [0] * 3}) == [1, 1, 1]
    assert sizes(pd.concat([tissue(well).assign(Row=1, Col=well) for well in range(2)])) == [196, 196]
    assert sizes(tissue(0).assign(row=np.arange(196) // 14, col=np.arange(196) % 14)) == [196]


def test_an_roi_splits_unless_it_is_a_kind_of_shape():
    cells = {"Image": ["i"] * 3, "Centroid X px": [0, 1, 2], "Centroid Y px": [0] * 3}
    assert sizes(cells | {"ROI": ["Ellipse", "Polygon", "Polygon"]}) == [3]
    assert sizes(cells | {"ROI": ["left", "right", "right"]}) == [1, 2]


def test_halo_and_codex():
    halo = {"Image Location": ["a", "b"], "XMin": [0, 4], "XMax": [2, 8], "YMin": [10, 0], "YMax": [20, 1]}
    assert np.array(cellgraph.split_samples(halo).points).tolist() == [[[1, 15, 0]], [[6, 0.5, 0]]]
    codex = {"region:region": [1, 2], "X:X": [3, 4], "Y:Y": [5, 6], "Z:Z": [7, 9], "x_tile:x_tile": [0, 0]}
    assert np.array(cellgraph.split_samples(codex).points).tolist() == [[[3, 5, 0]], [[4, 6, 0]]]


def test_a_place_within_a_tile_is_no_sample():
    x, y = np.random.default_rng(0).integers(0, 600, (2, 2000))
    codex = {"x:x": x, "y:y": y, "x_tile:x_tile": x % 200, "Y_withinTile:Y_withinTile": y % 200}
    assert sizes(codex) == [2000]


def test_an_unused_column_of_samples_stops_the_guess():
    table = pd.concat([tissue(seed).assign(pid=seed, mouse=1) for seed in range(3)]).sample(frac=1, random_state=0)
    with pytest.raises(InputError, match="`by='mouse,pid'`"):
        sizes(table)
    assert sizes(table, by="mouse,pid") == [196] * 3 and sizes(table, one_sample=True) == [588]


@pytest.mark.parametrize(("name", "count"), [("EmbryoIDInfo", 3), ("code", 60)])
def test_names_and_runs_show_samples_whose_nuclei_keep_no_distance(name, count):
    x, y = np.random.default_rng(0).uniform(0, 99, (2, count * 30))
    with pytest.raises(InputError, match=name):
        sizes({"x": x, "y": y, name: np.arange(count).repeat(30)})


def test_columns_that_describe_cells_stop_nothing():
    table = tissue(0, 60).assign(top=lambda cells: cells["y"].astype(int), region=lambda cells: cells["x"] > 200)
    for order in ("kind", "top", "area"):
        assert sizes(table.sort_values(order)) == [3600]


def test_density_stops_the_guess():
    with pytest.raises(InputError, match="50% of the nuclei lie exactly on another"):
        sizes(pd.concat([tissue(0)] * 2))
    crowd = pd.concat([tissue(seed, 5)[["x", "y"]] for seed in range(50)])
    with pytest.raises(InputError, match="about 1,249 others"):
        cellgraph.metrics_table(crowd)
    assert cellgraph.metrics_table(crowd, one_sample=True)["n_nodes"].to_pylist() == [1250]


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("file", "column", "axes"),
    [
        ("embryos", "Embryo_ID", ["X", "Y"]),
        ("pancreas_cells", "imageID", ["x", "y"]),
        ("tnbc_cells", "Person", ["cellx", "celly"]),
    ],
)
def test_real_samples_under_an_unknown_name_are_noticed(real_data, file, column, axes):
    table = pd.read_csv(real_data / f"cellgraph/{file}.csv.gz", nrows=15_000)
    assert len(sizes(table)) == table[column].nunique()
    with pytest.raises(InputError, match="`by='code'`"):
        sizes(table[axes].assign(code=table[column]))
