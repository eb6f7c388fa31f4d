import json

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster
from sklearn.metrics import adjusted_rand_score

import invasion_core as ic
from invasion_core.io.tables import read_table
from invasion_core.report.plates import plate_figure
from tests.screen.analysis.plates import synthetic_screen


def test_every_output_is_written_and_labels_stay_text(cli, tmp_path, screen, recorded):
    table = screen.replace({"m0_0": "<script>$\\frac$", "m0_1": "=1+1", "P1": "007", "P2": "1.10", "P3": "1.1"})
    table.to_csv(tmp_path / "wells.csv", index=False)
    options = ["--readout", "invasion", "--positive-control", "m1_0", "--max-features", 2, "--repeats", 1]
    outcome = cli("screen", "analyze", tmp_path / "wells.csv", "--control", "DMSO", "-o", tmp_path / "out", *options)
    assert (outcome.status, outcome.stderr) == (0, "")
    assert len(list((tmp_path / "out").glob("[!.]*"))) == 18
    record = json.loads((tmp_path / "out/parameters.json").read_text())["parameters"]
    assert (record["command"], record["control"], record["max_features"]) == ("screen analyze", "DMSO", 2)
    assert set(pd.read_parquet(tmp_path / "out/normalized.parquet").plate) == {"007", "1.10", "1.1"}
    assert recorded(tmp_path / "out/normalized.parquet")["parameters"]["readout"] == "invasion"
    neighbors = pd.read_csv(tmp_path / "out/neighbors.csv")
    assert list(neighbors)[:4] == ["compound", "concentration", "moa", "predicted_moa"]
    assert "'=1+1" in set(neighbors.compound)
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("<img") == 8
    assert "<script" not in page

    assert (
        cli("screen", "analyze", tmp_path / "wells.csv", "-o", tmp_path / "out", "--no-report", "--repeats", 0)[0] == 0
    )
    assert not {"report.html", "z_prime.csv", "confusion.csv"} & {path.name for path in (tmp_path / "out").iterdir()}


def test_the_smallest_screen_gets_a_report_that_says_what_it_lacks(cli, tmp_path):
    table = synthetic_screen(plates=1, controls=3, mechanisms=0, inert=1, doses=[1.0])
    table[["well", "compound", "f0"]].to_csv(tmp_path / "wells.csv", index=False)
    assert cli("screen", "analyze", tmp_path / "wells.csv", "-o", tmp_path / "out").status == 0
    assert (tmp_path / "out/report.html").read_text().count("Not shown") == 4


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--control", "water"], 1, "wells.csv: no well has the control 'water'"),
        (["--readout", "nothing"], 1, "no column 'nothing'"),
        (["--label", "nothing"], 1, "no column 'nothing'"),
        (["--exclude-feature", "g*"], 1, "--exclude-feature 'g*' matches none"),
        (["--alpha", "5"], 2, "--alpha must lie between 0 and 1"),
        (["--positive-control", "m0_0"], 2, "--readout"),
    ],
)
def test_a_failure_has_one_message_and_no_output(cli, tmp_path, screen, options, status, message):
    screen.to_csv(tmp_path / "wells.csv", index=False)
    outcome = cli("screen", "analyze", tmp_path / "wells.csv", "-o", tmp_path / "out", *options)
    assert outcome.status == status
    assert message in outcome.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("units", ["-,-,-,uM,-,au,1/um2,um^2", "Units,,,uM,,au,um,%", "id,name,name,uM,text,,um,um"])
def test_a_row_of_units_is_passed_over(tmp_path, units):
    table = synthetic_screen(features=2)
    table.loc[0, "f1"] = np.nan
    header, rows = table.to_csv(index=False).split("\n", 1)
    (tmp_path / "wells.csv").write_text(f"{header}\n{units}\n{rows}")
    read, clean = (ic.screen.normalize(each).table.to_pandas() for each in (read_table(tmp_path / "wells.csv"), table))
    pd.testing.assert_frame_equal(read, clean)


def test_a_grid_names_the_compounds_and_its_missing_wells_are_told(cli, tmp_path):
    (tmp_path / "map.csv").write_text(",1,2,3,4\nA,DMSO,DMSO,DMSO,DMSO\nB,x,x,y,y\n")
    (tmp_path / "wells.csv").write_text("well,area\nA1,1\nA2,2\nA3,3\nA4,2.5\nB1,90\nB2,91\n")
    outcome = cli("screen", "analyze", tmp_path / "wells.csv", "--plate-map", tmp_path / "map.csv")
    assert "Active: 1 of 1" in outcome.stdout and "emptied: 'B03', 'B04'" in outcome.stdout


def test_plate_figure_puts_wells_in_their_places():
    figure = plate_figure(["A1", "h12", "C03", "other", None], [1, 2, np.nan, 4, 5], "score")
    image = figure.axes[0].collections[0].get_array()
    assert (image.shape, image[0, 0], image[7, 11], image.count()) == ((8, 12), 1, 2, 2)
    assert plate_figure(["other"], [1], "score") is None
    assert plate_figure([], [], "score", plates=[]) is None


def test_a_simulated_plate_from_images_to_hits(cli, tmp_path):
    plate, profiles = tmp_path / "plate", tmp_path / "profiles.parquet"
    assert cli("screen", "simulate", "-o", plate, "--wells", 2, "--controls", 16, "--size", 192)[0] == 0
    assert cli("screen", "profile", plate / "images", "--plate-map", plate / "plate_map.csv", "-o", profiles)[0] == 0
    result = ic.screen.analyze(read_table(profiles), repeats=0)
    hits = result.hits.to_pandas()
    assert hits[(hits.compound != "inactive") & (hits.concentration >= 3)].active.all()
    assert not hits[hits.compound == "inactive"].active.any()
    assert result.neighbors.other_compound.right >= 22
    paths = result.trajectories
    assert adjusted_rand_score(paths.compounds["moa"].to_pylist(), fcluster(paths.linkage, 3, "maxclust")) == 1
    assert result.readout.name == "weighted_spectral_power"
