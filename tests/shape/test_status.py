import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

import invasion_core as ic
from invasion_core import status
from tests import oracle
from tests.strategies import FAULTS, LINE, SQUARE, point_counts, star


@pytest.mark.parametrize(("cause", "outline"), FAULTS)
def test_a_fault_is_named_and_leaves_its_neighbours_alone(cause, outline):
    sound = [star(1, 30), star(2, 300)]
    contours = ic.Contours.from_arrays([sound[0], outline, sound[1]])
    scores = ic.score(contours, spectrum=True)
    row = scores.to_pylist()[1]
    assert (row.pop("status"), row.pop("n_vertices"), row.pop("smoothed")) == (cause, len(outline), False)
    assert set(row.values()) == {None}
    assert scores.take([0, 2]) == ic.score(ic.Contours.from_arrays(sound), spectrum=True)
    assert np.isnan(ic.spectrum(contours)).all(axis=1).tolist() == [False, True, False]
    assert np.isnan(ic.resample(contours)[1]).all() == (cause != "degenerate")


def test_a_line_rounded_to_float32_is_still_a_line():
    assert ic.score(ic.Contours.from_arrays([LINE.astype("f4")]))["status"].to_pylist() == ["collinear"]


def test_the_vertex_limit():
    count = status.MAX_VERTICES + 1
    contours = ic.Contours.from_ragged(np.zeros(count, "f4"), np.zeros(count, "f4"), [0, count])
    assert ic.score(contours)["status"].to_pylist() == ["too_many_vertices"]


def test_a_bow_tie_is_scored_without_an_infinite_form_factor():
    bow_tie = SQUARE[[0, 2, 1, 3]]
    (row,) = ic.score(ic.Contours.from_arrays([bow_tie])).to_pylist()
    assert row["status"] == "ok"
    assert row["spectral_power"] == pytest.approx(oracle.spectrum(oracle.resample(bow_tie)).sum())
    assert (row["polygon_area"], row["form_factor"]) == (0, None)
    assert (row["centroid_x"], row["centroid_y"]) == pytest.approx((5, 5), abs=1e-3)


@given(
    st.lists(arrays(float, st.tuples(st.integers(0, 40), st.just(2)), elements=st.floats() | st.integers(-2, 2))),
    point_counts,
    st.booleans(),
)
def test_any_numbers_give_a_finite_score_or_a_cause(outlines, n_points, resample):
    contours = ic.Contours.from_arrays([*outlines, star(3, 20)])
    scores = ic.score(contours, n_points=n_points, resample=resample)
    for row in scores.to_pylist():
        values = [row[name] for name in ("spectral_power", "area", "perimeter", "centroid_x")]
        assert np.isfinite(values).all() if row["status"] == "ok" else set(values) == {None}
    oracle.assert_scores(scores[-1:], [star(3, 20)], n_points=n_points, resampled=not resample)
    np.testing.assert_allclose(ic.resample(contours, n_points=n_points)[-1], oracle.resample(star(3, 20), n_points))
