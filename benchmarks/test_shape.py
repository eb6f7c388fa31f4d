import numpy as np
import pytest
import shapely

import invasion_core as ic
from benchmarks.peers import shape as peers
from benchmarks.race import Peer, ladder


def cohort(outlines, vertices=100):
    contours = ic.simulate_cohort(outlines, vertices=vertices, seed=11)
    return contours, (contours.x, contours.y, contours.offsets)


def race_score(race, outlines, vertices, target, **naming):
    contours, (x, y, offsets) = cohort(outlines, vertices)
    some, few = min(outlines, 20_000), min(outlines, 2000)
    ours, *theirs = race(
        lambda: ic.score(contours),
        Peer("plain Numba", lambda: peers.numba_score(x, y, offsets), speedup=target),
        Peer("batched NumPy", lambda: peers.numpy_score(x, y, offsets[: some + 1]), share=some / outlines),
        Peer(
            "the paper's method",
            lambda: peers.paper_score(x, y, offsets[: few + 1]),
            speedup=1 if target and vertices == 100 else None,
            share=few / outlines,
        ),
        **naming,
    )
    for scores, areas in theirs:
        np.testing.assert_allclose(ours["spectral_power"][: len(scores)], scores, rtol=1e-6)
        np.testing.assert_allclose(ours["area"][: len(areas)], areas, rtol=1e-6)


def race_array(race, name, outlines, vertices, target, **naming):
    contours, ragged = cohort(outlines, vertices)
    ours, theirs = race(
        lambda: getattr(ic, name)(contours),
        Peer("plain Numba", lambda: getattr(peers, f"numba_{name}")(*ragged), speedup=target),
        **naming,
    )
    np.testing.assert_allclose(ours[:1000], theirs[:1000], rtol=1e-6, atol=1e-12)


@ladder("ic.score", "outlines", 1000, 200_000, quick=200)
def test_score(race, n):
    race_score(race, n, 100, 8 if n == 200_000 else None)


@ladder("ic.spectrum", "outlines", 1000, 100_000, quick=200)
def test_spectrum(race, n):
    race_array(race, "spectrum", n, 100, 2 if n == 100_000 else None)


@ladder("ic.resample", "outlines", 1000, 50_000, quick=200)
def test_resample(race, n):
    race_array(race, "resample", n, 100, 1.5 if n == 50_000 else None)


@pytest.mark.parametrize(("outlines", "vertices", "target"), [(500_000, 25, 8), (100_000, 400, 6)])
def test_score_at_other_lengths(race, size, outlines, vertices, target):
    case = f"`ic.score`, {outlines:,} outlines of median {vertices} vertices"
    race_score(race, size(outlines, 200), vertices, target, case=case)


@pytest.mark.parametrize("vertices", [25, 400])
@pytest.mark.parametrize(("name", "target"), [("spectrum", 2), ("resample", 1.5)])
def test_arrays_at_other_lengths(race, size, name, target, vertices):
    case = f"`ic.{name}`, 100,000 outlines of median {vertices} vertices"
    race_array(race, name, size(100_000, 200), vertices, target, case=case)


@ladder("ic.score", "outlines, with `measures=True`", 1000, 20_000, quick=100)
def test_familiar_measures(race, n):
    contours, some = ic.simulate_cohort(n, vertices=100, seed=4), min(n, 20_000)
    rows = np.repeat(np.arange(some), contours.n_vertices[:some])
    shapes = shapely.polygons(shapely.linearrings(contours.x[: len(rows)], contours.y[: len(rows)], indices=rows))

    def with_shapely():
        hulls = shapely.convex_hull(shapes)
        return shapely.area(shapes) / shapely.area(hulls), ~shapely.is_simple(shapes)

    ours, (solidity, crossing) = race(
        lambda: ic.score(contours, measures=True),
        Peer("shapely, for solidity and crossing alone", with_shapely, share=some / n),
    )
    np.testing.assert_allclose(ours["solidity"][:some], solidity)
    np.testing.assert_array_equal(ours["self_crossing"][:some], crossing)
