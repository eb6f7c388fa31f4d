import math

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.peers import imaging as peers
from benchmarks.race import Peer
from invasion_core import imaging

# Labels, and the side of the square that each has to itself.
CASES = [(100, 100), (5000, 18), (50_000, 18)]


def label_image(n_labels, side):
    """Lobed cells of many sizes, which cover about 40% of the image."""
    rng = np.random.default_rng(4)
    across = math.ceil(math.sqrt(n_labels))
    y, x = np.indices((side, side), np.float32) - side / 2 + 0.5
    size, lobes, phase, depth = rng.random((4, across**2, 1, 1), np.float32)
    reach = (
        side * (0.28 + 0.14 * size) * (1 + 0.15 * depth * np.cos((2 + 4 * lobes // 1) * np.arctan2(y, x) + 6 * phase))
    )
    ids = np.arange(1, across**2 + 1)
    tiles = (np.hypot(x, y) < reach) * np.where(ids <= n_labels, ids, 0).astype(np.uint16)[:, None, None]
    return tiles.reshape(across, across, side, side).swapaxes(1, 2).reshape(across * side, -1)


@pytest.mark.parametrize(("n_labels", "side"), CASES)
def test_trace(race, size, n_labels, side):
    labels = label_image(size(n_labels, 30), side)
    boxes = ndimage.find_objects(labels)
    ours, theirs, _ = race(
        f"`trace`, {n_labels:,} labels in {labels.size / 1e6:.1f} megapixels",
        lambda: imaging.trace(labels),
        Peer("OpenCV `findContours` per bounding box", lambda: peers.opencv_outlines(labels), speedup=2),
        Peer("the same, given the boxes", lambda: peers.opencv_outlines(labels, boxes)),
    )
    assert ours.attributes["label"].to_pylist() == list(theirs)
    for row, (chain,) in enumerate(list(theirs.values())[:500]):
        # OpenCV runs through the boundary's pixels, and we run round them.
        np.testing.assert_array_equal(ours[row].min(axis=0), chain[:, 0].min(axis=0))
        np.testing.assert_array_equal(ours[row].max(axis=0), chain[:, 0].max(axis=0) + 1)


@pytest.mark.parametrize(("n_labels", "side"), CASES)
def test_intensity(race, size, n_labels, side):
    labels = label_image(size(n_labels, 30), side)
    image = np.random.default_rng(5).integers(0, 65_536, labels.shape, np.uint16)
    contours, ids = imaging.trace(labels), np.arange(1, int(labels.max()) + 1)
    ours, *theirs = race(
        f"`intensity` on one thread, {n_labels:,} labels in {labels.size / 1e6:.1f} megapixels",
        lambda: imaging.intensity(contours, image, threads=1),
        Peer("`scipy.ndimage`", lambda: peers.scipy_intensity(labels, image, ids), speedup=2),
        Peer("`regionprops_table`", lambda: peers.skimage_intensity(labels, image), speedup=2),
        rounds=3 if n_labels > 10_000 else 7,
    )
    for totals, means in theirs:
        np.testing.assert_allclose(ours["c1_total"], totals, rtol=1e-9)
        np.testing.assert_allclose(ours["c1_mean"], means, rtol=1e-9)
