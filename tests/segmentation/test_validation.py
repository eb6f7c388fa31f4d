"""What is held out, and what is said of the agreement there."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, strategies as st

import invasion_core as ic
from invasion_core.imaging.segmentation.agreement import Agreement
from invasion_core.imaging.segmentation.found import Found
from invasion_core.imaging.segmentation.simulation import simulate_images
from invasion_core.imaging.segmentation.validation import TracedImage, Training, choose_held_out, validated
from invasion_core.report.segmentation import verdict
from invasion_core.report.segmentation.figures import validation_figure
from invasion_core.report.style import render


def traced(counts):
    return [TracedImage("", None, [None] * count) for count in counts]


@given(
    st.lists(st.tuples(st.integers(0, 6), st.integers(1, 30)), max_size=20),
    st.floats(0.01, 0.5),
    st.integers(0, 9),
)
def test_units_are_held_out_whole_and_never_all(images, share, seed):
    units, counts = np.array([(0, 1), (1, 1), *images]).T
    held = choose_held_out(traced(counts), units, share, seed)
    assert held.any() and not held.all()
    assert not set(units[held]) & set(units[~held])
    assert abs(counts[held].sum() - share * counts.sum()) <= np.bincount(units, counts).max()


def test_the_share_and_the_seed_decide():
    held = [choose_held_out(traced([2] * 50), np.arange(50) // 5, 0.2, seed).tolist() for seed in (0, 0, 1)]
    assert held[0] == held[1] != held[2] and sum(held[0]) == sum(held[2]) == 10
    assert not choose_held_out(traced([2]), np.arange(1), 0, 0).any()


@pytest.mark.parametrize("n_found", [0, 1])
def test_only_held_out_images_are_tried_and_drawn(n_found):
    pixels, outlines, _ = simulate_images(4)
    images = [TracedImage(f"$a_{n}$", pixels[n].copy, outlines[n]) for n in range(4)]
    answers = iter([[Found(outline, 1) for outline in outlines[n][:n_found]] for n in (1, 3)])
    training = Training(SimpleNamespace(find=lambda picture: next(answers)), None, 2, 4, 1, 0)
    validation = validated(training, images, np.array([False, True] * 2), np.array([0, 1, 0, 1])).validation
    assert validation.table["image"].to_pylist() == [1, 1, 3, 3] and validation.n_groups == 1
    assert validation.table["iou"].to_pylist() == pytest.approx([n_found, 0] * 2)
    figure = validation_figure(validation, images)
    assert [axes.get_title().split("\n")[0] for axes in figure.axes[2::2]] == [
        "Worst: IoU 0.00",
        f"Best: IoU {n_found}.00",
    ]
    assert render(figure, "pdf").startswith(b"%PDF")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "Trust it to rank organoids by their score, in images like these. This rests on 40 held-out tracings."),
        ({"n_tracings": 12}, "so it is rough"),
        ({"n_tracings": 9}, "Too few to judge"),
        ({"median_iou": 0.6}, "Do not trust"),
        ({"recall": 0.6}, "Do not trust"),
        ({"spearman": 0.5}, "not for the score"),
        ({"spearman": None}, "not for the score"),
        ({"median_score_ratio": 0.6}, "do not mix"),
    ],
)
def test_verdict(changes, words):
    assert words in verdict(replace(Agreement(40, 40, 40, 0.9, 0.9, 1.0, 1.0, 1.0, 1.0), **changes))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"groups": ["a", "b"]}, "an entry for each of the 4 images"),
        ({"groups": ["a", "b", None, "b"]}, "no label for image 2"),
        ({"groups": ["a"] * 4}, "too few to hold any out"),
        ({"outlines": [[]] * 4}, "0 tracings would be left"),
        ({"images": [np.zeros((20, 20))] * 4}, "image 0: a tracing round"),
        ({"images": [np.full((222, 296), np.nan)] * 4}, "image 0: .* NaN"),
        ({"images": [np.zeros((5, 5, 222, 296))] * 4}, "image 0: .*shape"),
        ({"steps": 0}, "`steps` must be"),
    ],
)
def test_bad_arrays_are_refused_before_a_network_is_needed(change, words):
    images, outlines, _ = simulate_images(4)
    with pytest.raises(ic.InvasionError, match=words):
        ic.train_segmenter(**{"images": images, "outlines": outlines} | change)
