"""Finding organoids in images. These rows need the segment extra."""

from importlib.util import find_spec

import numpy as np
import pytest

import invasion_core as ic
from benchmarks.peers import segmentation as peers
from benchmarks.race import Peer, row, sample_size
from invasion_core.imaging.segmentation.agreement import compare_outlines
from invasion_core.imaging.segmentation.simulation import simulate_images

pytestmark = pytest.mark.skipif(not find_spec("transformers"), reason="the segment extra is not installed")

# The network's size is fixed, so its time does not depend on how long it was trained.
STEPS = 40


@pytest.fixture(scope="module")
def segmenter():
    images, outlines, _ = simulate_images(10, seed=1)
    return ic.train_segmenter(images, outlines, holdout=0, steps=STEPS).segmenter


@row("ic.segment, with a trained model", "images of 296 x 222 pixels", 1, 3, 30)
def test_trained_model(race, n, segmenter):
    images, outlines, _ = simulate_images(n)
    sample = sample_size(n, 3)
    sam = peers.BoxedSam()
    boxes = [[[*outline.min(axis=0), *outline.max(axis=0)] for outline in own] for own in outlines[:sample]]
    ours, theirs = race(
        lambda: [ic.segment(image, model=segmenter) for image in images],
        Peer(
            "SAM 2.1 tiny through transformers at 1,024 pixels, given boxes",
            lambda: list(map(sam.outlines, images[:sample], boxes)),
            share=sample / n,
        ),
    )
    found = [[np.asarray(contours[index]) for index in range(len(contours))] for contours in ours]
    assert compare_outlines(outlines, found).summary.median_iou > 0.65
    assert compare_outlines(outlines[:sample], theirs).summary.median_iou > 0.8
