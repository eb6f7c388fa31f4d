import numpy as np
import pytest

import invasion_core as ic
from tests import oracle
from tests.strategies import SQUARE, star


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_from_ragged_copies_no_coordinates(dtype):
    points = SQUARE.astype(dtype)
    contours = ic.Contours.from_ragged(points[:, 0], points[:, 1], [0, 4])
    assert np.shares_memory(contours.x, points) and np.shares_memory(contours.y, points)
    oracle.assert_scores(ic.score(contours), [SQUARE])


@pytest.mark.parametrize(
    "offsets", [[], [0, 5], [-1, 4], [0, 4, 3], [0.0, 4.0], [[0, 4]], np.array([0, 2**63 + 1], "u8")]
)
def test_bad_offsets_are_refused(offsets):
    with pytest.raises(ic.InputError, match="offsets"):
        ic.Contours.from_ragged(*SQUARE.T, offsets)


def test_offsets_cannot_be_changed_after_the_check():
    offsets = np.array([0, 4])
    contours = ic.Contours.from_ragged(*SQUARE.T, offsets)
    offsets[1] = 10**9
    assert contours.offsets.tolist() == [0, 4] and not contours.offsets.flags.writeable


@pytest.mark.parametrize("outlines", [[np.zeros((2, 5))], SQUARE, [[(0, 0), (1,)]], [[("a", "b")]]])
def test_wrong_shapes_are_refused(outlines):
    with pytest.raises(ic.InputError):
        ic.Contours.from_arrays(outlines)


def test_take_concatenate_and_to_table():
    outlines = [star(n, n) for n in (5, 9, 30)]
    contours = ic.Contours.from_arrays(outlines, {"name": ["a", "b", "c"]})
    joined = ic.Contours.concatenate([contours.take([2, 0]), ic.Contours.from_arrays(np.stack([SQUARE]))])
    scores = ic.score(joined.to_table())
    assert scores["name"].to_pylist() == ["c", "a", None]
    oracle.assert_scores(scores, [outlines[2], outlines[0], SQUARE])


def test_no_outlines():
    empty = ic.Contours.from_arrays([])
    assert (len(ic.score(empty)), ic.resample(empty).shape, ic.spectrum(empty).shape) == (
        0,
        (0, 256, 2),
        (0, 129),
    )


def test_sets_are_joined_whatever_their_types():
    outlines = [np.arange(6).reshape(3, 2), np.ones((4, 2), "f4") / 3, np.full((9, 2), 0.1), np.zeros((0, 2))]
    joined = ic.Contours.concatenate(ic.Contours.from_arrays([each]) for each in outlines)
    np.testing.assert_equal(list(joined), outlines)
    assert len(joined.x) == 16 and not len(ic.Contours.concatenate([]))


def test_opencv_arrays_have_an_axis_to_spare():
    assert ic.Contours.from_arrays([np.array(SQUARE)[:, None]])[0].tolist() == np.array(SQUARE).tolist()
