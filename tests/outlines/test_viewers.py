"""Outlines go to a viewer and come back."""

import json
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
import roifile
import shapely
import tifffile
from PIL import Image, ImageColor

import invasion_core as ic
from invasion_core.report.outlines import overlays
from tests.outlines.test_objects import binary, discs, spheroid

KEPT = ["label", "spectral_power", "area", "net_area", "n_parts", "n_holes", "centroid_x", "unit", "smooth_um", "t"]


@pytest.fixture
def mask(tmp_path):
    """Two calibrated frames, with a hole, an object in two parts and a single pixel."""
    labels = discs((100, 100, 50), (300, 300, 30), (100, 100, 10), (200, 30, 8))
    labels[labels == 3], labels[labels == 4], labels[5, 5] = 0, 2, 7
    details = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um", "axes": "TYX"}}
    tifffile.imwrite(tmp_path / "m.tif", np.array([labels, labels.T]), **details)
    return tmp_path / "m.tif"


@pytest.mark.parametrize("suffix", [".zip", ".geojson"])
def test_a_round_trip_changes_no_score(cli, mask, suffix):
    assert cli("convert", mask, "--mask-kind", "labels", "-o", mask.with_suffix(suffix)).status == 0
    before = ic.score(ic.read_contours(mask, mask_kind="labels")).to_pandas()
    after = ic.score(ic.read_contours(mask.with_suffix(suffix))).to_pandas()
    pd.testing.assert_frame_equal(after[KEPT], before[KEPT], check_dtype=False, rtol=1e-9)


@pytest.mark.parametrize("suffix", [".zip", ".geojson"])
def test_tracings_keep_their_ids(tmp_path, suffix):
    cohort = ic.simulate_cohort(3)
    labels = {"organoid_id": ["007", "a/b: \u00e9", "007"], "big": [2**63 - 1, 1, 2]}
    outlines = ic.Contours.from_arrays([cohort[0] - 9000, cohort[1], cohort[2] + 70_000], labels)
    ic.write_outlines(outlines, tmp_path / f"o{suffix}")
    again = ic.score(ic.read_contours(tmp_path / f"o{suffix}"))
    assert again.select(list(labels)).to_pydict() == labels
    np.testing.assert_allclose(again["spectral_power"], ic.score(outlines)["spectral_power"], rtol=1e-3)


def test_a_correction_in_imagej_is_scored(mask, tmp_path):
    ic.convert(mask, tmp_path / "set.zip", mask_kind="labels", min_area=5)
    rois = roifile.roiread(tmp_path / "set.zip")
    assert [roi.name for roi in rois] == ["1", "2", "7"] * 2 and "spectral_power: " in rois[0].props
    square = roifile.ImagejRoi.frompoints([[0, 0], [40, 0], [40, 40], [0, 40]], name="1")
    square.props = rois[0].props
    roifile.roiwrite(tmp_path / "set.zip", [square, *rois[1:3]], mode="w")
    scores = ic.score(ic.read_contours(tmp_path / "set.zip")).to_pydict()
    assert (scores["polygon_area"][0], scores["label"]) == (400, [1, 2, 7])
    assert scores["left_out"] == [None, None, "too_small"]


def test_labels_survive_qupath(mask, tmp_path):
    ic.convert(mask, tmp_path / "o.geojson", mask_kind="labels")
    features = json.loads((tmp_path / "o.geojson").read_text())["features"]
    assert len({UUID(feature["id"]) for feature in features}) == 6
    areas = [shapely.geometry.shape(feature["geometry"]).area for feature in features[:3]]
    assert areas == [np.sum(tifffile.imread(mask)[0] == label) for label in (1, 2, 7)]
    for feature in features:
        feature["properties"] = {key: feature["properties"][key] for key in ("name", "measurements", "metadata")}
    (tmp_path / "o.geojson").write_text(json.dumps(features))
    scores = ic.score(ic.read_contours(tmp_path / "o.geojson"))
    assert scores["label"].to_pylist() == [1, 2, 7] * 2
    np.testing.assert_allclose(scores["spectral_power"], scores["input_spectral_power"], rtol=1e-9)


def test_each_image_gets_a_file_and_a_picture(cli, tmp_path):
    folder = tmp_path / "masks"
    for day in ("day0", "day2"):
        (folder / day).mkdir(parents=True)
        labels = spheroid()
        labels[197:203, 200:330] = 1
        tifffile.imwrite(folder / day / "A1.tif", binary(labels))
    assert cli("convert", folder, "-o", tmp_path / "rois" / "{stem}.zip").status == 0
    assert sorted(path.name for path in (tmp_path / "rois").glob("[!.]*")) == ["day0_A1.zip", "day2_A1.zip"]
    for _ in range(2):
        status, printed, _ = cli("batch", folder, "--protrusions", "--overlays", folder / "drawn")
        assert status == 0 and "Scored 62 of 62" in printed
    picture, zoom = np.array(Image.open(folder / "drawn" / "day2_A1_overlay.png")), 900 / 400
    for colour, (x, y) in {
        overlays.COUNTED: (130, 200),
        overlays.LEFT_OUT: (46, 200),
        overlays.MIDDLE_LINE: (300, 200),
    }.items():
        near = picture[round(y * zoom) - 4 : round(y * zoom) + 4, round(x * zoom) - 4 : round(x * zoom) + 4]
        assert (near == ImageColor.getrgb(colour)).all(axis=2).any(), colour
