import numpy as np
import pandas as pd
import pytest

import invasion_core as ic
from invasion_core.imaging.segmentation.agreement import compare_outlines
from invasion_core.imaging.segmentation.found import Found
from invasion_core.imaging.segmentation.overlap import overlaps, without_parts


def box(left, top, width, height):
    return np.array([[0, 0], [width, 0], [width, height], [0, height]], float) + np.array([left, top])


def test_overlap_is_exact_and_outlines_that_enclose_nothing_have_none():
    bow_tie = np.array([[0, 0], [10, 10], [10, 0], [0, 10]], float)
    line = np.array([[0, 0], [5, 5], [10, 10]], float)
    others = [box(5, 0, 10, 10), bow_tie, box(50, 0, 5, 5), np.empty((0, 2)), line, box(np.nan, 0, 5, 5)]
    assert overlaps([box(0, 0, 10, 10)], others)[0] == pytest.approx([1 / 3, 0.5, 0, 0, 0, 0])
    assert overlaps([line], [line]).tolist() == [[0]]


def test_missed_tracings_count_as_no_overlap_and_matching_is_one_to_one():
    tracings = [[box(0, 0, 10, 10), box(1, 0, 10, 10)], [box(0, 0, 10, 10)], []]
    found = [[box(40, 0, 9, 9), box(0, 0, 10, 10)], [], [box(0, 0, 3, 3), np.empty((0, 2))]]
    table, summary = compare_outlines(tracings, found)
    assert table["found"].to_pylist() == [1, 1, None]
    assert table["iou"].to_pylist() == pytest.approx([1, 9 / 11, 0])
    assert (summary.n_tracings, summary.n_found, summary.n_scored) == (3, 3, 2)
    assert (summary.recall, summary.precision, summary.f1) == pytest.approx((1 / 3, 1 / 3, 1 / 3))
    assert summary.median_iou == pytest.approx(9 / 11)
    assert summary.spearman is None


def test_scores_are_those_of_score():
    tracings = [[box(0, 0, 20, length)] for length in (20, 30, 40, 60, 90)]
    found = [[box(0, 0, 20, length)] for length in (35, 25, 45, 95, 70)]
    traced, own = (ic.score(ic.Contours.from_arrays([one for (one,) in each])) for each in (tracings, found))
    scores = pd.DataFrame({"traced": traced["spectral_power"], "found": own["spectral_power"]})
    table, summary = compare_outlines(tracings, found)
    assert table["found_score"].equals(own["spectral_power"])
    assert summary.spearman == pytest.approx(scores.rank().corr().iloc[0, 1])
    assert summary.median_score_ratio == pytest.approx((scores["found"] / scores["traced"]).median())


def test_parts_of_larger_outlines_go_and_neighbours_stay():
    def square(left, side, confidence):
        return Found(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * side + (left, 0), confidence)

    whole, part, neighbour, ground = square(0, 10, 0.5), square(2, 3, 0.9), square(7, 6, 0.7), square(0, 99, 1.0)
    kept = without_parts([whole, part, Found(np.empty((0, 2)), 1.0), neighbour, ground], 0.8, most_area=200)
    assert [one.confidence for one in kept] == [0.7, 0.5]
    assert without_parts([], 0.8) == []


def test_nothing_found():
    summary = compare_outlines([[box(0, 0, 5, 5)]], [[]]).summary
    assert (summary.median_iou, summary.f1, summary.precision, summary.median_score_ratio) == (0, 0, None, None)
