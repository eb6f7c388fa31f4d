"""Points that are not in outline order, against outlines that merely cross themselves."""

import cv2
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.ndimage import binary_erosion

import invasion_core as ic
from tests.strategies import star

ROWS, COLUMNS = np.indices((90, 120))
BLOB = (np.hypot(COLUMNS - 50, 1.3 * (ROWS - 44)) < 33) | (np.hypot(COLUMNS - 85, ROWS - 30) < 15)


def statuses(*outlines):
    return ic.score(ic.Contours.from_arrays(outlines))["status"].to_pylist()


@pytest.mark.parametrize("pixels", [BLOB, BLOB & ~binary_erosion(BLOB)], ids=["filled", "edge"])
def test_pixels_in_scan_order_get_no_score(pixels):
    points = np.argwhere(pixels)
    listings = [points, points[::-1], points[:, ::-1] * 0.65, np.vstack([points, points[:1]])]
    assert statuses(*listings) == ["unordered"] * 4
    assert np.isnan(ic.spectrum(ic.Contours.from_arrays(listings))).all()


def test_shuffled_points_get_no_score():
    random = np.random.default_rng(0)
    found = statuses(*(random.permutation(star(seed, 60 + 9 * seed)) for seed in range(100)))
    assert found.count("unordered") >= 98


@given(st.integers(0, 2**32), st.integers(3, 400), st.sampled_from([0.05, 2.0]))
def test_a_simple_polygon_is_in_order_however_spiky(seed, count, roughness):
    assert statuses(star(seed, count, roughness)) == ["ok"]


def test_loops_and_combs_are_outlines():
    turns = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    curly = 50 * np.exp(1j * turns) + 9 * np.exp(13j * turns)
    eight = np.column_stack([np.sin(2 * turns), np.sin(turns)])
    comb = [(x, 2 * tooth + step) for tooth in range(30) for x, step in ((1, 0), (80, 0), (80, 1), (1, 1))]
    assert statuses(np.column_stack([curly.real, curly.imag]), eight, [(0, 0), *comb, (0, 59)]) == ["ok"] * 3


@pytest.mark.parametrize("mask", [BLOB, np.hypot(COLUMNS - 9, ROWS - 9) < 3.5], ids=["large", "small"])
def test_opencvs_two_kinds_of_chain_score_alike(mask):
    modes = cv2.CHAIN_APPROX_SIMPLE, cv2.CHAIN_APPROX_NONE
    chains = [cv2.findContours(mask.astype("u1"), cv2.RETR_EXTERNAL, mode)[0][0][:, 0] for mode in modes]
    simple, full = ic.score(ic.Contours.from_arrays(chains)).to_pylist()
    assert simple["smoothed"] and simple["n_vertices"] < full["n_vertices"]
    for name in ("spectral_power", "form_factor"):
        assert simple[name] == pytest.approx(full[name], rel=1e-9)


def test_a_drawn_octagon_is_no_chain():
    octagon = [(3, 0), (7, 0), (10, 3), (10, 7), (7, 10), (3, 10), (0, 7), (0, 3)]
    assert ic.score(ic.Contours.from_arrays([octagon]))["smoothed"].to_pylist() == [False]


def test_solidity_counts_holes_out():
    frame = np.pad(np.pad(np.zeros((4, 6), bool), 3, constant_values=True), 1)
    scores = ic.score(ic.imaging.trace(frame), measures=True, pixel_size=(0.5, 3))
    assert scores["solidity"].to_pylist() == pytest.approx([1 - 24 / 120])
