import numpy as np
import pyarrow as pa
import pytest
from scipy.spatial import KDTree

import invasion_core as ic
from invasion_core.imaging.tracks import track


def crowded(n, *, step=3.0, drift=40.0, missed=0.02, n_frames=6, persistence=0.0, seed=0):
    """Discs of radius about 8 that cover a third of the field, push each other apart, and leave or enter the view."""
    rng = np.random.default_rng(seed)
    side = np.sqrt(n * np.pi * 64 * 3)
    points, radii = rng.uniform(0, side, (n, 2)), 8 * rng.lognormal(0, 0.15, n)
    moves, stage, frames = rng.normal(0, step, (n, 2)), np.zeros(2), []
    for t in range(n_frames):
        moves = persistence * moves + np.sqrt(1 - persistence**2) * rng.normal(0, step, (n, 2))
        points += moves
        for _ in range(5 if t else 20):
            first, second = KDTree(points).query_pairs(26, output_type="ndarray").T
            apart = points[first] - points[second]
            distance = np.linalg.norm(apart, axis=1, keepdims=True)
            push = apart / distance * np.maximum((radii[first] + radii[second])[:, None] - distance, 0) / 2
            np.add.at(points, first, push)
            np.add.at(points, second, -push)
        stage += rng.normal(0, drift, 2)
        seen = points + stage
        shown = rng.permutation(np.flatnonzero((rng.random(n) > missed) & ((seen > 0) & (seen < side)).all(axis=1)))
        area = np.pi * radii**2 * 1.05**t * rng.lognormal(0, 0.05, n)
        columns = {"centroid_x": seen[shown, 0], "centroid_y": seen[shown, 1], "area": area[shown]}
        frames.append(pa.table({"frame": np.full(len(shown), t), "truth": shown, **columns}))
    return pa.concat_tables(frames)


def share_kept(table, truth="truth", found="track"):
    """Of the pairs of successive rows with one `truth`, those that have one `found`."""
    table = table.sort_by([(truth, "ascending"), ("frame", "ascending")])
    same = np.diff(table[truth].to_numpy()) == 0
    return np.mean(np.diff(table[found].to_numpy())[same] == 0)


def discs(*frames, **columns):
    rows = [
        {"frame": t, "centroid_x": float(x), "centroid_y": float(y), "area": np.pi * r**2}
        for t, frame in enumerate(frames)
        for x, y, r in frame
    ]
    return pa.table(pa.Table.from_pylist(rows).to_pydict() | columns)


@pytest.mark.parametrize("settings", [{}, {"drift": 0.0}, {"persistence": 0.9}])
def test_links_in_a_crowded_field(settings):
    tracked = track(crowded(2000, seed=5, **settings))
    assert share_kept(tracked) > 0.99
    assert share_kept(tracked, "track", "truth") > 0.99
    assert np.mean(tracked["merged"].to_numpy()) < 0.005


def drifting(points, radii, rng, *, step, growth=0.0, n_specks=0):
    frames, rates = [], rng.normal(growth, growth / 2, len(radii))
    for t in range(4):
        points = points + rng.normal(0, step, points.shape) + rng.normal(0, 40, 2)
        specks = rng.uniform(points.min(axis=0), points.max(axis=0), (n_specks, 2))
        x, y = np.vstack([points, specks]).T
        area = np.append(np.pi * radii**2 * np.exp(rates * t), rng.lognormal(2.5, 0.8, n_specks))
        truth = np.append(np.arange(len(radii)), np.full(n_specks, -1))
        frames.append(pa.table({"frame": [t] * len(x), "truth": truth, "centroid_x": x, "centroid_y": y, "area": area}))
    tracked = track(pa.concat_tables(frames))
    return tracked.filter(tracked["truth"].to_numpy() >= 0)


def test_drift_beyond_the_spacing_of_a_nearly_regular_array():
    rng = np.random.default_rng(3)
    grid = 30.0 * np.indices((40, 40)).reshape(2, -1).T + rng.uniform(-3, 3, (1600, 2))
    assert share_kept(drifting(grid, np.full(1600, 8), rng, step=1)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_specks_do_not_lead_organoids_astray(seed):
    rng = np.random.default_rng(seed)
    points = np.array([(0, 0), (400, 90), (150, 330), (520, 480)], float)
    tracked = drifting(points, 20 * rng.lognormal(0, 0.3, 4), rng, step=6, growth=0.3, n_specks=200)
    assert share_kept(tracked) == 1
    assert not any(tracked["merged"].to_pylist())


def test_drift_a_missed_frame_and_a_newcomer():
    a, b, c, new = (50, 50, 10), (150, 60, 12), (90, 170, 9), (200, 200, 10)
    frames = [[a, b, c], [c, a], [new, b, a, c]]
    shifted = [[(x + 95 * t, y - 30 * t, r) for x, y, r in frame] for t, frame in enumerate(frames)]
    tracked = track(discs(*shifted))
    assert tracked["track"].to_pylist() == [1, 2, 3, 3, 1, 4, 2, 1, 3]
    assert not any(tracked["merged"].to_pylist())


def test_a_merge_is_marked_until_the_two_part():
    still = [(200, 30, 10), (40, 200, 10)]
    apart, joined = [(50, 50, 12), (75, 50, 10), *still], [(60, 50, np.hypot(12, 10)), *still]
    tracked = track(discs(apart, joined, joined, apart)).to_pydict()
    assert tracked["track"] == [1, 2, 3, 4, 1, 3, 4, 1, 3, 4, 1, 2, 3, 4]
    assert np.flatnonzero(tracked["merged"]).tolist() == [4, 7]
    assert tracked["merged_into"] == [None, 1, *[None] * 12]


def test_a_spheroid_that_moves_and_overgrows_specks():
    tracked = track(discs([(300, 300, 50), (380, 300, 3)], [(100, 90, 3), (700, 500, 150), (900, 500, 4)]))
    assert tracked["track"][3].as_py() == 1
    assert not any(tracked["merged"].to_pylist())


def test_labels_that_last_are_kept():
    still = [(20, 20, 8), (90, 20, 8), (20, 90, 8)]
    jumping = discs([*still, (100, 100, 8)], [*still, (400, 300, 8)], n_pixels=[200] * 8)
    assert track(jumping.append_column("label", pa.array([3, 5, 8, 9] * 2)))["track"].to_pylist() == [1, 2, 3, 4] * 2
    assert track(jumping.append_column("label", pa.array([1, 2, 3, 4] * 2)))["track"][7].as_py() == 5


@pytest.mark.parametrize(
    "labels",
    [
        {"well": ["A1", "B1", "A01", "B01", "A1", "B1"]},
        {"spot": list("pqpqpq"), "operator": list("uuvvww")},
        {"source": ["s2_d10.tif", "s10_d10.tif", "s2_d2.tif", "s10_d2.tif", "s2_d0.tif", "s10_d0.tif"]},
    ],
)
def test_places_are_kept_apart_and_times_put_in_order(labels):
    table = discs([(5, 5, 3)] * 6, source=list("abcdef"), day=np.repeat(["Day 10", "Day 2", "Day 0"], 2))
    first, second, *later = track(pa.table(table.to_pydict() | labels))["track"].to_pylist()
    assert first != second
    assert later == [first, second] * 2


def test_unclear_input_is_refused():
    table = discs([(5, 5, 3)] * 4, source=list("abcd"))
    with pytest.raises(ic.InputError, match="two or more times"):
        track(table)
    with pytest.raises(ic.InputError, match="`series`"):
        track(table.append_column("day", pa.array([0, 0, 1, 1])))
    with pytest.raises(ic.InputError, match="order of the times"):
        track(table.append_column("day", pa.array(["pre", "post"] * 2)))
