import numpy as np
import pytest

import invasion_core as ic
from benchmarks.peers import shape as peers
from benchmarks.race import Peer


def cohort(outlines, vertices):
    contours = ic.simulate_cohort(outlines, vertices=vertices, seed=11)
    return contours, (contours.x, contours.y, contours.offsets)


@pytest.mark.parametrize(
    ("outlines", "vertices", "target"),
    [(500_000, 25, 8), (200_000, 100, 8), (100_000, 400, 6), (1000, 100, None)],
)
def test_score(race, size, outlines, vertices, target):
    contours, (x, y, offsets) = cohort(size(outlines, 200), vertices)
    few = min(len(contours), 2000)
    ours, *theirs = race(
        f"`score`, {outlines:,} outlines of median {vertices} vertices",
        lambda: ic.score(contours),
        Peer("plain Numba", lambda: peers.numba_score(x, y, offsets), speedup=target),
        Peer(
            "batched NumPy",
            lambda: peers.numpy_score(x, y, offsets[: 10 * few + 1]),
            share=min(10 * few / outlines, 1),
        ),
        Peer("the paper's method", lambda: peers.paper_score(x, y, offsets[: few + 1]), share=few / outlines),
    )
    for scores, areas in theirs:
        np.testing.assert_allclose(ours["spectral_power"][: len(scores)], scores, rtol=1e-6)
        np.testing.assert_allclose(ours["area"][: len(areas)], areas, rtol=1e-6)


@pytest.mark.parametrize("vertices", [25, 100, 400])
@pytest.mark.parametrize(("name", "target"), [("spectrum", 2), ("resample", 1.5)])
def test_arrays(race, size, name, target, vertices):
    contours, ragged = cohort(size(100_000, 200), vertices)
    ours, theirs = race(
        f"`{name}`, 100,000 outlines of median {vertices} vertices",
        lambda: getattr(ic, name)(contours),
        Peer("plain Numba", lambda: getattr(peers, f"numba_{name}")(*ragged), speedup=target),
    )
    np.testing.assert_allclose(ours[:1000], theirs[:1000], rtol=1e-6, atol=1e-12)
