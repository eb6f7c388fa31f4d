"""Tables of centres beside tables of vertices."""

import numpy as np
import pandas as pd
import pytest

import invasion_core as ic

RANDOM = np.random.default_rng(3)
COLUMNS = {
    "one label": {"label": ["tumor"] * 8},
    "labels in blocks": {"Name": ["a"] * 9 + ["b"] * 9, "mean": RANDOM.random(18)},
    "labels in turn": {"label": ["a", "b"] * 20},
    "unknown ids": {"TRACK": range(60), "quality": RANDOM.random(60)},
    "unknown groups": {"well": ["A1"] * 30 + ["A2"] * 30, "nucleus": range(60)},
}


@pytest.mark.parametrize("name", COLUMNS)
def test_centroids_hold_no_outlines(tmp_path, name):
    table = pd.DataFrame(COLUMNS[name])
    table[["x", "y"]] = np.random.default_rng(0).uniform(0, 500, (len(table), 2))
    table.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ic.InputError, match="centres of objects"):
        ic.read_contours(tmp_path / "a.csv")
    (tmp_path / "square.txt").write_text("0 0\n9 0\n9 9\n0 9\n")
    assert len(ic.read_contours(tmp_path)) == 1


def test_coarse_outlines_are_no_centroids(tmp_path):
    angles = np.tile(np.arange(10) * np.pi / 5, 3)
    radii = np.tile([10, 4], 15)
    stars = pd.DataFrame({"x": radii * np.cos(angles), "y": radii * np.sin(angles)})
    stars.assign(label=np.repeat(list("abc"), 10)).to_csv(tmp_path / "a.csv", index=False)
    assert ic.score(ic.read_contours(tmp_path / "a.csv"))["status"].to_pylist() == ["ok"] * 3
    stars.assign(gland=np.repeat(list("abc"), 10)).to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(ic.InputError, match="no column names its outline"):
        ic.read_contours(tmp_path)
