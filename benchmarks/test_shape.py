"""Outlines in memory."""

import numpy as np
import pytest
import shapely

import invasion_core as ic
from benchmarks.peers import protrusions, shape as peers
from benchmarks.race import Peer, row, sample_size


def race_score(race, n, vertices):
    contours, some = ic.simulate_cohort(n, vertices=vertices, seed=11), sample_size(n, 1000)
    x, y, offsets = contours.x, contours.y, contours.offsets
    ours, *theirs = race(
        lambda: ic.score(contours),
        Peer("plain Numba", lambda: peers.numba_score(x, y, offsets)),
        Peer("the paper's method", lambda: peers.paper_score(x, y, offsets[: some + 1]), share=some / n),
    )
    for scores, areas in theirs:
        np.testing.assert_allclose(ours["spectral_power"][: len(scores)], scores, rtol=1e-6)
        np.testing.assert_allclose(ours["area"][: len(areas)], areas, rtol=1e-6)


@row("ic.score", "outlines of 25 vertices", 1000, 100_000, 1_000_000)
def test_score_25(race, n):
    race_score(race, n, 25)


@row("ic.score", "outlines of 100 vertices", 1000, 100_000, 1_000_000, headline=100_000)
def test_score_100(race, n):
    race_score(race, n, 100)


@row("ic.score", "outlines of 400 vertices", 1000, 20_000, 200_000)
def test_score_400(race, n):
    race_score(race, n, 400)


@row("ic.spectrum", "outlines", 1000, 20_000, 200_000, headline=20_000)
def test_spectrum(race, n):
    contours = ic.simulate_cohort(n, seed=11)
    ours, theirs = race(
        lambda: ic.spectrum(contours),
        Peer("plain Numba", lambda: peers.numba_spectrum(contours.x, contours.y, contours.offsets)),
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-12)


@row("ic.score(measures=True)", "vertices in one noisy horseshoe", 40_000, 400_000, 4_000_000)
def test_one_long_outline(race, n):
    angles = np.linspace(0.3, 6, n // 2)
    radii = np.repeat([800, 500], n // 2) + np.random.default_rng(8).normal(0, 2, n)
    outline = radii * np.exp(1j * np.r_[angles, angles[::-1]])
    contours = ic.Contours.from_ragged(outline.real.copy(), outline.imag.copy(), np.array([0, n]))
    ours, _ = race(
        lambda: ic.score(contours, measures=True), Peer("`ic.score`", lambda: ic.score(contours), floor=True)
    )
    polygon = shapely.polygons(contours[0])
    assert ours["solidity"][0].as_py() == pytest.approx(polygon.area / polygon.convex_hull.area)
    assert not ours["self_crossing"][0].as_py()


@row("ic.score(protrusions=True)", "outlines", 1000, 10_000, 100_000)
def test_protrusions(race, n):
    contours, some = ic.simulate_cohort(n, seed=11), sample_size(n, 100)
    ours, theirs = race(
        lambda: ic.score(contours, protrusions=True),
        Peer("scikit-image", lambda: [protrusions.body_area(contours[row]) for row in range(some)], share=some / n),
    )
    assert np.median(abs(ours["body_area"].to_numpy()[:some] / theirs - 1)) < 0.05
