import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from scipy.stats import spearmanr
from skimage.draw import polygon2mask

import invasion_core as ic
from invasion_core.shape.options import ShapeOptions
from invasion_core.shape.protrusions import NAMES, middle_lines
from tests.strategies import SQUARE, polygon_lists


def body_with(paths, radius, width=6):
    sprouts = [shapely.LineString(path).buffer(width / 2, cap_style="flat") for path in paths]
    whole = shapely.union_all([shapely.Point(0, 0).buffer(radius, quad_segs=64), *sprouts])
    return np.array(whole.exterior.coords)[:-1]


def straight_sprouts(lengths, radius, turn):
    angles = turn + np.arange(len(lengths)) * 2 * np.pi / max(len(lengths), 1)
    ends = (radius + lengths)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    return body_with([[(0, 0), end] for end in ends], radius)


def as_mask(outline, pixel=1.0):
    points = (outline - outline.min(axis=0)) / pixel + 3.3
    return polygon2mask(np.ceil(points.max(axis=0)[::-1]).astype(int) + 4, points[:, ::-1])


def measure(outline, traced=False, **options):
    contours = ic.imaging.trace(as_mask(outline)) if traced else ic.Contours.from_arrays([outline])
    return ic.score(contours, protrusions=True, **options).to_pylist()[0]


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(("count", "radius"), [(0, 80), (1, 60), (1, 200), (3, 100), (12, 70), (32, 150), (60, 100)])
def test_straight_sprouts(count, radius, traced):
    lengths = np.random.default_rng(count).uniform(60, 200, count)
    found = measure(straight_sprouts(lengths, radius, 0.3), traced)
    assert found["n_protrusions"] == count
    assert found["protrusion_length"] == pytest.approx(lengths.sum(), rel=0.05)
    assert found["protrusion_length_max"] == pytest.approx(lengths.max(initial=0), rel=0.05)
    assert found["body_area"] == pytest.approx(np.pi * radius**2, rel=0.05)
    assert found["protrusion_area"] == pytest.approx(6 * lengths.sum(), rel=0.25)


@pytest.mark.parametrize("traced", [False, True])
def test_bent_and_forked_sprouts_are_measured_along_their_path(traced):
    angles = np.linspace(0, np.pi, 60)
    hook = [(0, 0), *np.c_[140 + 40 * np.sin(angles), 40 - 40 * np.cos(angles)]]
    found = measure(body_with([hook], 100), traced)
    assert found["n_protrusions"] == 1
    assert found["protrusion_length"] == pytest.approx(40 + 40 * np.pi, rel=0.06)
    found = measure(body_with([[(0, 0), (180, 0), (260, 60)], [(180, 0), (228, -36)]], 100), traced)
    assert found["n_protrusions"] == 1
    assert found["protrusion_length"] == pytest.approx(80 + 100 + 60, rel=0.07)
    assert found["protrusion_length_max"] == pytest.approx(180, rel=0.05)


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("ratio", [1, 1.5, 2, 3, 5, 10])
def test_an_ellipse_has_none(ratio, traced):
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    points = 30 * (ratio * np.cos(angles) + 1j * np.sin(angles)) * np.exp(0.4j)
    found = measure(np.c_[points.real, points.imag], traced)
    assert [found[name] for name in NAMES] == [0, 0, 0, 0, found["polygon_area"]]


def test_direction_and_pixel_size():
    outline = straight_sprouts(np.array([70.0, 150.0]), 80, 1.0)
    plain, other = measure(outline), measure(outline[::-1] / (0.5, 2), pixel_size=(0.5, 2))
    assert [other[name] for name in NAMES] == pytest.approx([plain[name] for name in NAMES], rel=0.05)


@pytest.mark.parametrize("order", [1, -1])
def test_paths_run_from_the_body_to_each_tip(order):
    outline = straight_sprouts(np.array([70.0, 150.0]), 80, 1.0)[::order] + np.array([500, 300])
    contours = ic.Contours.from_arrays([SQUARE[:2], outline / (2, 4), SQUARE])
    unscored, paths, square = middle_lines(contours, ShapeOptions(pixel_size=(2.0, 4.0)))
    assert unscored == square == []
    radii = sorted(np.hypot(*(path[[-1, 0]] - (500, 300)).T).tolist() for path in paths)
    np.testing.assert_allclose(radii, [[150, 80], [230, 80]], atol=4)


@given(polygon_lists)
def test_any_outline_gives_possible_values(outlines):
    found = ic.score(ic.Contours.from_arrays([*outlines, SQUARE[:2]]), protrusions=True).to_pandas()
    assert found.loc[found["status"] != "ok", list(NAMES)].isna().all(axis=None)
    found = found[found["status"] == "ok"]
    assert (found[list(NAMES)] >= 0).all(axis=None)
    assert (found["protrusion_length_max"] <= found["protrusion_length"] * (1 + 1e-9)).all()
    np.testing.assert_allclose(found["protrusion_area"] + found["body_area"], found["polygon_area"])


@pytest.mark.realdata
def test_length_agrees_with_the_grade_by_eye(real_data):
    contours = ic.read_contours(real_data / "invasion" / "organoids_resampled.parquet")
    found = ic.score(contours, protrusions=True).to_pandas()
    relative = found["protrusion_length"] / found["effective_diameter"]
    assert spearmanr(relative, found["visual_invasion_grade"], nan_policy="omit").statistic >= 0.68


@pytest.mark.realdata
def test_half_the_resolution_changes_little(real_data):
    contours = ic.read_contours(real_data / "invasion" / "organoids_resampled.parquet")
    lengths = []
    for row in range(0, len(contours), 16):
        traced = [(ic.imaging.trace(as_mask(contours[row], pixel)), pixel) for pixel in (2.0, 4.0)]
        tables = [ic.score(pieces, protrusions=True, pixel_size=pixel).to_pandas() for pieces, pixel in traced]
        lengths.append([table["protrusion_length"][table["area"].idxmax()] for table in tables])
    fine, coarse = np.array([pair for pair in lengths if pair[0] > 0]).T
    assert len(fine) > 20 and np.median(abs(coarse / fine - 1)) < 0.15


def test_the_command(cli, fixtures, tmp_path):
    assert cli("batch", fixtures / "rois", "--protrusions", "-o", tmp_path / "s.csv").status == 0
    expected = ic.score(ic.read_contours(fixtures / "rois"), protrusions=True)["n_protrusions"].to_pylist()
    assert pd.read_csv(tmp_path / "s.csv")["n_protrusions"].tolist() == expected and max(expected) > 0
