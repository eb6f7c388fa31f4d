import cv2
import numpy as np
import pandas as pd
import pytest
import roifile
import shapely
from hypothesis import given, strategies as st
from scipy.stats import spearmanr

import invasion_core as ic
from tests import oracle
from tests.strategies import FAULTS, SQUARE, corners, pixel_trace, pixel_traces, polygons, staircase, star

sigmas = st.sampled_from([2.5, 2.0, 0.3, 1.0, 5.0, 1000.0])


def score(outlines, declared=None, **options):
    attributes = None if declared is None else {"pixel_trace": declared}
    return ic.score(ic.Contours.from_arrays(outlines, attributes), **options)


@given(st.lists(pixel_traces | polygons, min_size=1, max_size=5), sigmas, st.sampled_from(["f8", "f4"]))
def test_traces_among_other_outlines_match_the_oracle(outlines, sigma, dtype):
    outlines, size = [outline.astype(dtype) for outline in outlines], np.array([0.5, 1.25])
    contours, options = ic.Contours.from_arrays(outlines), {"smooth": sigma, "pixel_size": size}
    traced = [oracle.is_trace(outline) for outline in outlines]
    smooth = [(oracle.smooth(each, sigma) if oracle.is_trace(each) else each) * size for each in outlines]
    scores = ic.score(contours, **options)
    assert scores["smoothed"].to_pylist() == traced
    oracle.assert_scores(scores, [outline * size for outline in outlines], smooth)
    points = [oracle.resample(outline) for outline in smooth]
    np.testing.assert_allclose(ic.resample(contours, **options), points, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(ic.spectrum(contours, **options), list(map(oracle.spectrum, points)), **oracle.TOLERANCE)
    assert scores.filter(~np.array(traced)) == ic.score(contours, smooth="off", pixel_size=size).filter(
        ~np.array(traced)
    )


@given(st.integers(0, 2**32), st.integers(0, 50))
def test_collinear_and_repeated_vertices_and_direction_change_nothing(seed, shift):
    steps = np.roll(pixel_trace(seed, 15, "steps"), shift, axis=0)
    few = corners(steps)
    listings = [few, steps, np.repeat(steps, 2, axis=0), np.vstack([few[-1:], few]), np.roll(few[::-1], -1, axis=0)]
    oracle.assert_scores(score(listings), [few] * 5, [oracle.smooth(few)] * 5)


@pytest.mark.parametrize("place", [0, 7, 8, 20, -2, -1])
@pytest.mark.parametrize(("kind", "nudge"), [("steps", 0.25), ("chain", 3), ("corners", 0.5)])
def test_one_stray_vertex_makes_an_ordinary_outline(kind, nudge, place):
    outline = pixel_trace(1, 30, kind)
    outline[place] += nudge
    assert not oracle.is_trace(outline)
    assert score([outline]) == score([outline], smooth="off")


def test_fewer_than_16_vertices_need_a_readers_word():
    steps = staircase(SQUARE * 0.4)
    outlines = [
        steps,
        steps[(steps != [2, 0]).any(axis=1) & (steps != [0, 2]).any(axis=1)],
        SQUARE,
        SQUARE,
        star(0, 30),
    ]
    assert [len(outline) for outline in outlines[:2]] == [16, 14]
    scores = score(outlines, [None, False, None, True, True])
    assert scores["smoothed"].to_pylist() == [True, False, False, True, True]
    assert scores.column_names[-4:] == ["status", "smoothed", "smooth_px", "smooth_um"]
    assert scores["polygon_area"][3].as_py() == 100
    oracle.assert_scores(scores[3:], outlines[3:], [oracle.smooth(outline) for outline in outlines[3:]])


@pytest.mark.parametrize("options", [{"smooth": "off"}, {"smooth": 0}, {"resample": False}])
def test_smoothing_can_be_off(options):
    outline = pixel_trace(0, 20, "steps")
    scores = score([outline], [True], **options)
    assert scores["smoothed"].to_pylist() == [False]
    oracle.assert_scores(scores, [outline], resampled="resample" in options)


@pytest.mark.parametrize("smooth", ["on", -1, np.nan, 1e12, None, True, (1, 2)])
def test_bad_smoothing(smooth):
    with pytest.raises(ic.ParameterError, match="smooth"):
        score([SQUARE], smooth=smooth)


def test_faulty_traces_keep_their_cause():
    there_and_back = np.column_stack([[*range(10), *range(10, 0, -1)], np.zeros(20)])
    causes, outlines = zip(*FAULTS, ("collinear", there_and_back), strict=True)
    scores = score(outlines, [True] * len(outlines))
    assert scores["status"].to_pylist() == list(causes)
    assert not any(scores["smoothed"].to_pylist())
    assert scores["polygon_area"].null_count == len(outlines)


def test_huge_shapes_take_bounded_work():
    few = corners(pixel_trace(0, 10, "steps"))
    outlines = [few * 1e3, few, few * 1e12, few * 1e60] * 3
    scores = score(outlines)
    oracle.assert_scores(scores, outlines, [oracle.smooth(outline) for outline in outlines])
    assert scores["spectral_power"][2].as_py() == pytest.approx(oracle.measures(few)["spectral_power"], rel=0.01)


def test_many_blocks_and_threads():
    outlines = [pixel_trace(seed, 60, "corners") if seed % 3 else star(seed, 50) for seed in range(12)]
    many = ic.Contours.from_arrays(outlines * 400, {"calibration_x": np.arange(1.0, 4801)})
    scores = ic.score(many, threads=1)
    assert scores == ic.score(many, threads=3)
    assert scores[-12:] == ic.score(many.take(range(4788, 4800)))


@pytest.mark.parametrize("radius", [10, 10.5, 10.82, 12, 12.05, 13.93, 15, 20, 24, 40, 100])
def test_digitised_discs_are_round(radius):
    rows, columns = np.indices((2 * int(radius) + 8,) * 2) - int(radius) - 3
    centres = [(0, 0), (0.5, 0.5), (0, 0.5), *np.random.default_rng(0).random((20, 2))]
    for x, y in centres:
        mask = np.hypot(columns - x, rows - y) <= radius
        traced = ic.imaging.trace(mask)
        closed = shapely.get_coordinates(shapely.Polygon(traced[0]))
        for row in ic.score(traced, measures=True).to_pylist() + score([closed], measures=True).to_pylist():
            assert row["spectral_power"] < 0.005
            assert row["form_factor"] < 1.03
            assert row["circularity"] > 0.97
            assert row["area"] == pytest.approx(mask.sum(), rel=0.01)
            assert row["polygon_area"] == mask.sum()


@pytest.mark.parametrize("side", [1, 2, 3, 5])
def test_a_mask_of_a_few_pixels_is_not_invasive(side):
    (row,) = score([SQUARE * side / 10], [True]).to_pylist()
    assert row["smoothed"]
    assert row["spectral_power"] < 0.005
    assert row["area"] == pytest.approx(side**2, rel=1e-3)


@pytest.mark.parametrize("length", [10, 30, 1000])
def test_a_line_one_pixel_wide_keeps_its_length_and_area(length):
    (row,) = score([SQUARE * (length, 1) / 10], [True]).to_pylist()
    assert row["smoothed"]
    assert row["spectral_power"] == pytest.approx(0.21, abs=0.02)
    assert row["perimeter"] == pytest.approx(2 * length, rel=0.02)
    assert row["area"] == pytest.approx(length, rel=0.01)


@pytest.mark.realdata
def test_organoids_keep_their_rank_through_a_mask(real_data):
    contours = ic.read_contours(real_data / "invasion/organoids_resampled.parquet")
    published = pd.read_csv(real_data / "invasion/published.csv", index_col="organoid_id")
    traced = []
    for row in range(len(contours)):
        outline = contours[row] - np.floor(contours[row].min(axis=0)) + 2
        mask = np.zeros(np.ceil(outline.max(axis=0))[::-1].astype(int) + 3, np.uint8)
        traced.append(
            ic.imaging.trace(cv2.fillPoly(mask, [np.rint(outline * 16).astype("i4")], 1, shift=4), kind="labels")
        )
    scores = ic.score(ic.Contours.concatenate(traced))
    expected = published.loc[contours.attributes["organoid_id"].to_pylist(), "spectral_power"]
    assert len(scores) == 823
    assert spearmanr(scores["spectral_power"], expected).statistic >= 0.99


@pytest.mark.realdata
@pytest.mark.parametrize("well", ["B2", "B10", "C2", "C10"])
def test_staircases_typed_as_freehand(real_data, well):
    outline = roifile.roiread(real_data / f"formats/spheroid/ewing_{well}.roi").coordinates()
    assert 1 < score([outline])["form_factor"][0].as_py() < 1.2
    assert score([outline], smooth="off")["form_factor"][0].as_py() > 1.6
