import numpy as np
import pytest
import shapely
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

import invasion_core as ic
from invasion_core.imaging import trace

EIGHT = np.ones((3, 3))
label_images = arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=19), elements=st.integers(0, 3))


def inside(ring, shape):
    rows, columns = np.indices(shape) + 0.5
    return shapely.contains_xy(shapely.Polygon(ring), columns, rows)


def check_against_scipy(mask):
    contours = trace(mask, kind="labels")
    rows = contours.attributes.to_pylist()
    assert [row["label"] for row in rows] == sorted(set(mask.ravel()) - {0})
    for index, row in enumerate(rows):
        pixels = mask == row["label"]
        pieces, n_parts = ndimage.label(pixels, EIGHT)
        largest = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
        filled = ndimage.binary_fill_holes(largest)
        assert (row["n_pixels"], row["n_parts"], row["net_area"]) == (pixels.sum(), n_parts, largest.sum())
        assert row["other_area"] == pixels.sum() - largest.sum()
        assert row["n_holes"] == ndimage.label(filled & ~largest)[1]
        assert row["touches_border"] == (pixels.sum() > pixels[1:-1, 1:-1].sum())
        covered = inside(contours[index], mask.shape)
        np.testing.assert_array_equal(covered, filled)
        for ring in row["other_rings"]:
            covered ^= inside(np.reshape(ring, (-1, 2)), mask.shape)
        np.testing.assert_array_equal(covered, pixels)
        moves = np.roll(contours[index], -1, axis=0) != contours[index]
        assert (moves.sum(axis=1) == 1).all() and (moves != np.roll(moves, 1, axis=0)).all()


@settings(max_examples=150)
@given(label_images)
def test_agrees_with_scipy_and_shapely(mask):
    check_against_scipy(mask)


@pytest.mark.parametrize("density", [0.3, 0.5, 0.7, 0.9])
@pytest.mark.parametrize("n_labels", [1, 3])
def test_noise(density, n_labels):
    rng = np.random.default_rng(0)
    for _ in range(8):
        shape = rng.integers(1, 30, 2)
        check_against_scipy((rng.integers(1, n_labels + 1, shape) * (rng.random(shape) < density)).astype(np.uint8))


@given(label_images)
def test_binary_pieces_are_numbered_as_scipy_does(mask):
    pieces, count = ndimage.label(mask, EIGHT)
    for contours in (trace(mask > 0), trace(mask, kind="binary"), trace((mask > 0) * np.uint8(255))):
        assert contours.attributes["label"].to_pylist() == list(range(1, count + 1))
        assert contours.attributes["n_pixels"].to_pylist() == np.bincount(pieces.ravel())[1:].tolist()


def test_blocks_inside_and_in_the_corner():
    mask = np.zeros((12, 12), np.uint8)
    mask[:3, :3], mask[5:10, 4:9] = 1, 2
    contours = trace(mask)
    assert contours[0].tolist() == [[0, 0], [3, 0], [3, 3], [0, 3]]
    assert contours[1].tolist() == [[4, 5], [9, 5], [9, 10], [4, 10]]
    assert contours.attributes["n_pixels"].to_pylist() == [9, 25]
    assert contours.attributes["touches_border"].to_pylist() == [True, False]


def test_square_with_a_hole():
    mask = np.pad(np.ones((10, 10), bool), 1)
    mask[4:8, 4:8] = False
    (row,) = trace(mask).attributes.to_pylist()
    assert (row["n_holes"], row["net_area"], row["n_pixels"], row["pixel_trace"]) == (1, 84, 84, True)


@pytest.mark.parametrize(
    ("dtype", "label"),
    [("u4", 65_537), ("f4", 65_537), (">i4", 2**31 - 1), ("u8", 2**63 - 1), ("f2", 2048), (">u2", 65_535)],
)
def test_ids_are_exact(dtype, label):
    mask = np.array([[label, 0, 1], [label, 0, 0]], dtype)
    assert trace(mask).attributes["label"].to_pylist() == [1, label]
    assert trace(mask.T).attributes["n_pixels"].to_pylist() == [1, 2]


def test_nan_and_negative_zero_are_background():
    assert trace([[np.nan, -0.0, 0.0, 3, 4]]).attributes["label"].to_pylist() == [3, 4]


@pytest.mark.parametrize("shape", [(0, 0), (0, 4), (4, 4)])
def test_empty_masks_keep_the_schema(shape):
    contours = trace(np.zeros(shape, np.uint8))
    assert len(contours) == 0
    assert contours.attributes.schema == trace([[True]]).attributes.schema


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        ([[0, 0.25, 0.5]], "not whole numbers"),
        ([[0, 1, np.inf]], "not whole numbers"),
        ([[0, np.inf]], "infinite"),
        ([[-1, 0, 1]], "negative"),
        (np.array([[0, 1, 2**63]], np.uint64), "over the limit"),
        (np.zeros((2, 2, 2)), "2-D"),
        ([["a"]], "real numbers"),
    ],
)
def test_refusals(mask, cause):
    with pytest.raises(ic.InputError, match=cause):
        trace(mask)


def test_unknown_kind():
    with pytest.raises(ic.ParameterError, match="kind"):
        trace([[1]], kind="label")
