import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely
from hypothesis import given, settings, strategies as st
from skimage.measure import regionprops

import invasion_core as ic
from invasion_core.runtime import interruption
from invasion_core.shape import descriptors
from tests.strategies import FAULTS, SQUARE, ellipse, pixel_traces, polygons, staircase, star

NAMES = ["feret", "min_feret", "feret_angle", "aspect_ratio", "roundness", "solidity", "circularity", "self_crossing"]
grid_rings = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=3, max_size=9).map(np.array)


def measure(outline, **options):
    return ic.score(ic.Contours.from_arrays([outline]), measures=True, **options).to_pylist()[0]


def turned(outline, angle):
    return outline @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]


def assert_like_shapely(row, outline):
    shape = shapely.Polygon(outline)
    hull = shapely.get_coordinates(shape.convex_hull)
    chords, edges = hull[:, None] - hull, np.diff(hull, axis=0)
    normals = edges[:, ::-1] * [1, -1] / np.hypot(*edges.T)[:, None]
    assert row["feret"] == pytest.approx(np.hypot(*chords.T).max())
    assert row["min_feret"] == pytest.approx(np.ptp(hull @ normals.T, axis=0).min())
    assert np.ptp(turned(hull, -np.radians(row["feret_angle"]))[:, 0]) == pytest.approx(row["feret"])
    assert 0 <= row["feret_angle"] < 180
    assert row["solidity"] == pytest.approx(shape.area / shape.convex_hull.area)
    assert row["circularity"] == pytest.approx(4 * np.pi * shape.area / shape.length**2)


@settings(max_examples=400)
@given(polygons | pixel_traces | grid_rings, st.sampled_from([(1, 1), (0.3, 0.7)]))
def test_against_shapely(outline, size):
    row = measure(outline, pixel_size=size, smooth="off")
    if row["status"] == "ok":
        assert_like_shapely(row, outline * size)
        assert row["self_crossing"] == (not shapely.LinearRing(outline).is_simple)


@given(st.floats(0, 7), st.integers(1, 40))
def test_vertices_that_are_collinear_but_for_rounding(angle, pieces):
    # Shapely gets only the corners: given all of these vertices, its hull sometimes loses one.
    rectangle = SQUARE / 10 * [pieces, 3]
    assert_like_shapely(measure(turned(staircase(rectangle), angle), smooth="off"), turned(rectangle, angle))


@given(polygons, st.integers(0, 2**32))
def test_two_swapped_vertices(outline, seed):
    swapped = np.random.default_rng(seed).integers(len(outline), size=2)
    outline[swapped] = outline[swapped[::-1]]
    assert measure(outline)["self_crossing"] == (not shapely.LinearRing(outline).is_simple)


def test_a_tilted_ellipse_of_many_vertices():
    row = measure(turned(ellipse(30, 10, 200_000), np.radians(25)))
    expected = [60, 20, 25, 3, 1 / 3, 1, 0.66306, False]
    assert [row[name] for name in NAMES] == pytest.approx(expected, rel=1e-4)


def test_a_mask_is_measured_on_its_pixels():
    rows, columns = np.indices((60, 60)) - 30
    mask = (rows + columns) ** 2 / 900 + (rows - columns) ** 2 / 200 < 1
    (row,) = ic.score(ic.imaging.trace(mask), measures=True).to_pylist()
    # ImageJ adds the moment of each pixel about its own centre.
    major, minor = np.array(regionprops(mask.astype(int))[0].inertia_tensor_eigvals) + 1 / 12
    assert row["aspect_ratio"] == pytest.approx(np.sqrt(major / minor))
    (block,) = ic.score(ic.imaging.trace(np.pad(np.ones((5, 5), bool), 1)), measures=True).to_pylist()
    assert (block["feret"], block["min_feret"], block["solidity"]) == pytest.approx((50**0.5, 5, 1))


def test_a_pixel_trace_may_touch_itself_but_not_cross():
    pinched = np.array([(0, 0), (9, 0), (9, 9), (14, 9), (14, 14), (9, 14), (9, 9), (0, 9)])
    crossed = pinched[[0, 1, 2, 5, 4, 3, 6, 7]]
    for outline, crosses in [(pinched, False), (crossed, True)]:
        for listing in (staircase(outline), staircase(outline)[::-1]):
            row = measure(listing)
            assert (row["smoothed"], row["self_crossing"]) == (True, crosses)


def test_rows_without_a_score_have_no_measures():
    contours = ic.Contours.from_arrays([*(outline for _, outline in FAULTS), star(0, 20)])
    scores = ic.score(contours, measures=True, spectrum=True)
    assert scores.column_names[-9:] == [*NAMES, "spectrum"]
    assert {scores[name].null_count for name in NAMES} == {len(FAULTS)}
    assert scores.drop_columns(NAMES) == ic.score(contours, spectrum=True)


def test_a_bow_tie_has_no_ellipse():
    row = measure(SQUARE[[0, 2, 1, 3]])
    assert (row["self_crossing"], row["aspect_ratio"], row["roundness"]) == (True, None, None)


def test_loops_that_cancel_but_for_rounding_have_no_ellipse():
    for angle in np.linspace(0, 3, 20):
        assert measure(turned(SQUARE[[0, 2, 1, 3]] * 0.13, angle))["aspect_ratio"] is None


def noisy_horseshoe(count, seed):
    """Simple, with no point from which all of it is in sight, and with long edges side by side."""
    angles = np.linspace(0, 5.5, count // 2)
    angles = np.r_[angles, angles[::-1]]
    radii = np.repeat([1000, 700], count // 2) + np.random.default_rng(seed).normal(0, 9, count)
    return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


@given(st.integers(15, 1500), st.integers(0, 2**32), st.integers(0, 3), st.sampled_from([1, -1]))
def test_a_noisy_horseshoe_with_a_vertex_out_of_place(pairs, seed, shift, direction):
    outline = noisy_horseshoe(2 * pairs, seed)[::direction]
    place = seed % (len(outline) - 3)
    outline[[place, place + shift]] = outline[[place + shift, place]]
    row = measure(outline)
    assert row["self_crossing"] == (not shapely.LinearRing(outline).is_simple)
    assert_like_shapely(row, outline)


def test_a_ring_that_winds_twice_crosses_itself():
    angles = np.linspace(0, 4 * np.pi, 60, endpoint=False)
    assert measure((3 + np.cos(angles / 2))[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))[NAMES[-1]]


def test_the_search_for_crossings_takes_steps_in_proportion_to_the_vertices(monkeypatch):
    rounds = []
    monkeypatch.setattr(descriptors, "stop_if_interrupted", lambda: rounds.append(1))
    monkeypatch.setattr(descriptors, "_BUDGET", 200_000)
    assert not measure(noisy_horseshoe(200_000, 0))["self_crossing"]
    assert 1 < len(rounds) < 12


def test_a_search_goes_on_where_it_paused(monkeypatch):
    outlines = [noisy_horseshoe(200, seed) for seed in range(4)]
    outlines[1][190] = outlines[2][190] = 2000, -2000
    contours = ic.Contours.from_arrays(outlines)
    whole = ic.score(contours, measures=True)
    assert whole["self_crossing"].to_pylist() == [False, True, True, False]
    monkeypatch.setattr(descriptors, "_BUDGET", 1)
    assert ic.score(contours, measures=True) == whole


def test_a_signal_stops_the_search_on_any_thread(monkeypatch):
    monkeypatch.setattr(interruption, "_interrupted", threading.Event())
    with pytest.raises(KeyboardInterrupt):
        interruption.interrupt()
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(measure, SQUARE).exception(), KeyboardInterrupt)
