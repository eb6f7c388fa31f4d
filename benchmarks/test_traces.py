import numpy as np
import pytest

import invasion_core as ic
from benchmarks.race import Peer
from tests.strategies import chain, corners, staircase

LISTINGS = {"corners": lambda outline: corners(staircase(outline)), "pixel centres": chain}


def traces(count, vertices, listing):
    """Organoids digitised to about so many vertices, and the same moved off the grid to be ordinary outlines."""
    shapes, digitise = ic.simulate_cohort(100, vertices=100, seed=4), LISTINGS[listing]
    outlines = [digitise(shapes[row] * vertices / len(digitise(shapes[row]))) for row in range(len(shapes))]
    traced = ic.Contours.from_arrays(outlines).take(np.arange(count) % len(shapes))
    return traced, ic.Contours.from_ragged(traced.x + 0.1, traced.y + 0.1, traced.offsets)


@pytest.mark.parametrize("listing", LISTINGS)
@pytest.mark.parametrize(("count", "vertices"), [(200_000, 40), (100_000, 100), (30_000, 400), (6000, 2000)])
def test_pixel_traces(race, size, count, vertices, listing):
    traced, ordinary = traces(size(count, 100), vertices, listing)
    ours, theirs = race(
        lambda: ic.score(traced),
        Peer("other outlines", lambda: ic.score(ordinary), overhead=2),
        case=f"`ic.score`, {count:,} pixel traces of {vertices:,} {listing}",
    )
    assert np.all(ours["smoothed"])
    assert not np.any(theirs["smoothed"])
    np.testing.assert_allclose(ours["polygon_area"], theirs["polygon_area"])
