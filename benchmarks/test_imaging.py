import math

import cv2
import numpy as np
import pyarrow as pa
from scipy import ndimage

import invasion_core as ic
from benchmarks.peers import imaging as peers
from benchmarks.race import Peer, ladder
from invasion_core import imaging


def label_image(n_labels):
    """Lobed cells of many sizes, which cover about 40% of the image: 1, 1.6 and 16 megapixels at the three sizes."""
    rng, side = np.random.default_rng(4), 100 if n_labels <= 100 else 18
    across = math.ceil(math.sqrt(n_labels))
    y, x = np.indices((side, side), np.float32) - side / 2 + 0.5
    size, lobes, phase, depth = rng.random((4, across**2, 1, 1), np.float32)
    reach = (
        side * (0.28 + 0.14 * size) * (1 + 0.15 * depth * np.cos((2 + 4 * lobes // 1) * np.arctan2(y, x) + 6 * phase))
    )
    ids = np.arange(1, across**2 + 1)
    tiles = (np.hypot(x, y) < reach) * np.where(ids <= n_labels, ids, 0).astype(np.uint16)[:, None, None]
    return tiles.reshape(across, across, side, side).swapaxes(1, 2).reshape(across * side, -1)


@ladder("ic.imaging.trace", "labels", 100, 5000)
def test_trace(race, n):
    labels = label_image(n)
    boxes = ndimage.find_objects(labels)
    ours, theirs, _ = race(
        lambda: imaging.trace(labels),
        Peer("OpenCV", lambda: peers.opencv_outlines(labels), speedup=2),
        Peer("OpenCV, given the boxes", lambda: peers.opencv_outlines(labels, boxes), floor=True),
    )
    assert ours.attributes["label"].to_pylist() == list(theirs)
    for row, (chain,) in enumerate(list(theirs.values())[:500]):
        # OpenCV runs through the boundary's pixels, and we run round them.
        np.testing.assert_array_equal(ours[row].min(axis=0), chain[:, 0].min(axis=0))
        np.testing.assert_array_equal(ours[row].max(axis=0), chain[:, 0].max(axis=0) + 1)


@ladder("ic.imaging.intensity", "labels, on one thread", 100, 5000)
def test_intensity(race, n):
    labels = label_image(n)
    image = np.random.default_rng(5).integers(0, 65_536, labels.shape, np.uint16)
    contours, ids = imaging.trace(labels), np.arange(1, n + 1)
    ours, *theirs = race(
        lambda: imaging.intensity(contours, image, threads=1),
        Peer("`scipy.ndimage`", lambda: peers.scipy_intensity(labels, image, ids), speedup=2),
        Peer("`regionprops_table`", lambda: peers.skimage_intensity(labels, image), speedup=2),
    )
    for totals, means in theirs:
        np.testing.assert_allclose(ours["c1_total"], totals, rtol=1e-9)
        np.testing.assert_allclose(ours["c1_mean"], means, rtol=1e-9)


@ladder("ic.imaging.pixel_edges", "chains", 100, 10_000)
def test_pixel_edges(race, n):
    mask, some = (label_image(1000) > 0).view(np.uint8), min(n, 20_000)
    drawn = [chain[:, 0] for chain in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]]
    rows = np.arange(n) % len(drawn)
    contours, chains = ic.Contours.from_arrays(drawn).take(rows), [drawn[row] for row in rows[:some]]
    ours, theirs = race(
        lambda: imaging.pixel_edges(contours),
        Peer("OpenCV", lambda: peers.opencv_pixel_edges(chains), share=some / n),
    )
    for row, outline in enumerate(theirs[:500]):
        assert cv2.contourArea(ours[row].astype(np.float32)) == cv2.contourArea(outline)


@ladder("ic.imaging.spheroid_summary", "rows, 100 an image", 1000, 100_000)
def test_spheroid_summary(race, n):
    scores = pa.table(ic.score(ic.simulate_cohort(1000, seed=4))).take(np.arange(n) % 1000)
    scores = scores.append_column("source", pa.array([f"image_{row // 100}.tif" for row in range(n)]))
    frame = scores.to_pandas()
    ours, theirs = race(lambda: imaging.spheroid_summary(scores), Peer("pandas", lambda: peers.pandas_spheroids(frame)))
    for name in ("detached_count", "detached_area", "detached_distance_mean", "detached_distance_max"):
        np.testing.assert_allclose(ours[name], theirs[name])
