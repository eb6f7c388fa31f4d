"""Linking the objects of one frame to those of the frames before. docs/methods/invasion.md has the method."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from invasion_core.tables.groups import Rows
from invasion_core.values.arrays import Floats

MOST_MISSED = 2
"""Frames in a row from which an object may be absent."""

_NEIGHBOURS = 8
_VOTERS, _MOST_BINS, _N_PEAKS = 100, 400, 3
# Costs are negative log likelihoods.
_NO_LINK, _RETURN = 16.0, 2.0
# Of areas. Only an object that stays in place may change by more than the usual ratio, as an invading spheroid does.
_LEAST_RATIO, _USUAL_RATIO, _MOST_RATIO = 0.1, 4, 50
_LEAST_SIZE_NOISE = 0.1
_LEAST_MERGED_SHARE = 0.1


class Frame(NamedTuple):
    points: Floats
    """(objects, 2), or (objects, 3) with z last."""
    areas: Floats

    @property
    def radii(self) -> Floats:
        return np.sqrt(self.areas / np.pi)

    def take(self, rows: Rows | NDArray[np.bool_]) -> "Frame":
        return Frame(self.points[rows], self.areas[rows])


class _Search:
    """Finds a frame's objects that are nearest in place and in size, so that specks do not hide an organoid."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._length = 1.5 * float(np.average(frame.radii, weights=_say(frame.areas)))
        self._tree = KDTree(self._placed(frame))

    def _placed(self, frame: Frame) -> Floats:
        return np.column_stack([frame.points, self._length * np.log(frame.radii)])

    def nearest(self, others: Frame, count: int) -> Rows:
        """(others, up to `count`) objects."""
        return self._tree.query(self._placed(others), range(1, min(count, len(self.frame.areas)) + 1))[1]

    def partners(self, others: Frame) -> tuple[Rows, Floats]:
        """The nearest object to each of `others`, and the move to it."""
        nearest = self.nearest(others, 1)[:, 0]
        return nearest, self.frame.points[nearest] - others.points


class Links(NamedTuple):
    tracks: Rows
    """Each object's track, from 0 in order of appearance."""
    merged: NDArray[np.bool_]
    """The objects that hold another track as well as their own."""
    absorbed: Rows
    hosts: Rows
    """The tracks that merged in this frame, and those that they went into."""


class _Open(NamedTuple):
    """The tracks that may go on."""

    track: Rows
    point: Floats
    area: Floats
    step: Floats
    """The last move, less the stage's."""
    missed: Rows
    host: Rows
    """The track within which it lies, or -1."""


class _Motion(NamedTuple):
    spread: float
    """The standard deviation of a move along one axis."""
    growth: float
    size_noise: float
    """The centre and the spread of the changes in log area."""


def link_frames(frames: Iterable[Frame]) -> Iterator[Links]:
    """Follow objects through frames that each hold at least one."""
    known: _Open | None = None
    n_tracks, persistence = 0, 0.0
    none = np.empty(0, np.intp)
    for frame in frames:
        count = len(frame.areas)
        if known is None:
            known, n_tracks = _opened(frame, np.arange(count), np.zeros_like(frame.points)), count
            yield Links(known.track, np.zeros(count, np.bool_), none, none)
            continue
        search = _Search(frame)
        expected = Frame(known.point + persistence * known.step, known.area)
        drift = _drift(expected.take(known.host < 0), search)
        expected = Frame(expected.points + drift, known.area)
        motion = _motion(expected.take(known.host < 0), search)
        before, after = _assign(expected, known, search, motion)

        tracks = np.full(count, -1)
        tracks[after] = known.track[before]
        new = np.flatnonzero(tracks < 0)
        tracks[new] = n_tracks + np.arange(len(new))
        n_tracks += len(new)
        steps = np.zeros_like(frame.points)
        steps[after] = frame.points[after] - known.point[before] - drift
        persistence = _persistence(known.step[before], steps[after])

        lost = np.delete(np.arange(len(known.track)), before)
        gain = np.zeros(count)
        gain[after] = frame.areas[after] / np.exp(motion.growth) - known.area[before]
        holder = _holders(expected.take(lost), frame, gain, motion)
        holder[known.missed[lost] > 0] = -1
        riding = known.host[lost] >= 0
        row_of_track = np.full(n_tracks + 1, -1)
        row_of_track[tracks] = np.arange(count)
        holder[riding] = row_of_track[known.host[lost[riding]]]
        held = holder >= 0
        hosts = np.where(held, tracks[holder], -1)
        yield Links(tracks, np.isin(tracks, hosts), known.track[lost[held & ~riding]], hosts[held & ~riding])

        points = expected.points[lost] + np.where((held & riding)[:, None], steps[holder], 0)
        missed = np.where(held, 0, known.missed[lost] + 1)
        waiting = _Open(known.track[lost], points, known.area[lost], np.zeros_like(points), missed, hosts)
        steps[holder[held & ~riding]] = 0
        pairs = zip(_opened(frame, tracks, steps), waiting, strict=True)
        known = _Open._make(np.concatenate([seen, unseen[missed <= MOST_MISSED]]) for seen, unseen in pairs)


def _opened(frame: Frame, tracks: Rows, steps: Floats) -> _Open:
    return _Open(tracks, frame.points, frame.areas, steps, np.zeros_like(tracks), np.full_like(tracks, -1))


def _persistence(earlier: Floats, later: Floats) -> float:
    """The share of a move that the next repeats. The prior of a few moves keeps a handful of objects near 0."""
    energy = np.sum(earlier**2) * (1 + 5 / max(len(earlier), 1))
    return float(np.clip(np.sum(earlier * later) / energy, 0, 1)) if energy else 0.0


def _drift(before: Frame, search: _Search) -> Floats:
    """The shift of the stage: of no shift and the shifts that many pairs share, the one that fits best."""
    after = search.frame
    voters = before.take(np.argsort(-before.areas, kind="stable")[:_VOTERS])
    say = _say(voters.areas)
    radius = float(np.average(voters.radii, weights=say))
    spacing = KDTree(after.points).query(after.points[:: 1 + len(after.areas) // _VOTERS], [2])[0]
    width = max(float(np.median(spacing)) / 4, radius / 2) if len(after.areas) > 1 else radius
    largest = after.points[after.areas.argmax()] - voters.points[0]
    best, best_fit = np.zeros_like(largest), 0.0
    for index, shift in enumerate([best, largest, *_common_shifts(voters, after, width)]):
        for _ in range(3):
            nearest, moves = search.partners(voters._replace(points=voters.points + shift))
            distances = np.linalg.norm(moves, axis=1)
            reach = np.maximum(width, voters.radii)
            likeness = _likeness(voters.areas, after.areas[nearest])
            fits = say * likeness * sum((1 + (distances / scale) ** 2) ** -2 for scale in (reach, reach / 4))
            shift = shift + np.average(moves, axis=0, weights=fits)
        # Any one pair can be made to fit, so the best counts half, and a shift must fit clearly better than none.
        fit = (fits.sum() - fits.max() / 2) * (1.0 if index else 1.25)
        if fit > best_fit:
            best, best_fit = shift, fit
    return best


def _say(areas: Floats) -> Floats:
    """Weights by which a swarm of specks does not outvote the organoids, nor one clump the cells."""
    largest = np.sort(areas)[-3:]
    return np.minimum(areas, np.sqrt(largest[0] * largest[-1]))


def _likeness(first: Floats, second: Floats) -> Floats:
    return np.sqrt(np.minimum(first, second) / np.maximum(first, second))


def _common_shifts(voters: Frame, after: Frame, width: float) -> Iterator[Floats]:
    """The shifts that most pairs share. In a regular array, only fine bins tell the true one from its neighbours."""
    moves = (after.points[:, :2] - voters.points[:, None, :2]).reshape(-1, 2)
    weights = (_say(voters.areas)[:, None] * _likeness(voters.areas[:, None], after.areas) ** 2).ravel()
    lengths = np.abs(moves[:, 0]).clip(min=np.abs(moves[:, 1]))
    for side in max(width, lengths.max() / _MOST_BINS), width / 4:
        near = lengths <= side * _MOST_BINS
        half = int(lengths.max(initial=0, where=near) / side) + 1
        columns, rows = (moves[near] / side + half).astype(np.intp).T
        votes = np.bincount(columns * 2 * half + rows, weights[near], 4 * half**2).reshape(2 * half, -1)
        # A peak may lie on the corner of four bins.
        votes = votes[1:, 1:] + votes[1:, :-1] + votes[:-1, 1:] + votes[:-1, :-1]
        for _ in range(_N_PEAKS):
            column, row = np.unravel_index(votes.argmax(), votes.shape)
            votes[max(column - 1, 0) : column + 2, max(row - 1, 0) : row + 2] = 0
            yield side * np.array([column + 1 - half, row + 1 - half, 0])[: after.points.shape[1]]


def _motion(before: Frame, search: _Search) -> _Motion:
    """How objects move and grow, from the pairs that are each other's nearest."""
    after = search.frame
    nearest, moves = search.partners(before)
    distances = np.linalg.norm(moves, axis=1)
    remoteness = distances / _likeness(before.areas, after.areas[nearest])
    closest = np.full(len(after.areas), np.inf)
    np.minimum.at(closest, nearest, remoteness)
    mutual = remoteness == closest[nearest]
    # Two objects that merge have not grown.
    within = mutual | (distances < after.radii[nearest] + before.radii / 2)
    earlier = np.bincount(nearest[within], before.areas[within])
    changes = np.log(after.areas[nearest[mutual]] / earlier[nearest[mutual]])
    weights = _say(before.areas[mutual])

    def median(values: Floats) -> float:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    growth = median(changes)
    size_noise = max(1.48 * median(np.abs(changes - growth)), _LEAST_SIZE_NOISE)
    # The median distance of a normal step in a plane is 1.18 standard deviations.
    return _Motion(median(distances[mutual]) / 1.18, growth, size_noise)


def _assign(before: Frame, known: _Open, search: _Search, motion: _Motion) -> tuple[Rows, Rows]:
    """The pairs of least total cost."""
    after = search.frame
    n_before, n_after = len(before.areas), len(after.areas)
    forward, backward = search.nearest(before, _NEIGHBOURS), _Search(before).nearest(after, 2)
    pairs = [np.arange(n_before)[:, None] * n_after + forward, backward * n_after + np.arange(n_after)[:, None]]
    rows, columns = np.divmod(np.unique(np.concatenate([each.ravel() for each in pairs])), n_after)

    distances = np.linalg.norm(after.points[columns] - before.points[rows], axis=1)
    old, new = before.radii[rows], after.radii[columns]
    # A centroid also moves when an outline changes, by more in a large or growing object.
    variance = motion.spread**2 * (1 + known.missed[rows]) + (0.1 * (old + new)) ** 2 + ((new - old) / 3) ** 2
    change = 2 * np.log(new / old) - motion.growth
    costs = 4 * np.log1p(distances**2 / variance / 6) + 2 * np.log1p((change / motion.size_noise) ** 2 / 3)
    costs += _RETURN * ((known.missed[rows] > 0) | (known.host[rows] >= 0))
    in_place = (distances < np.maximum(old, new)) & (np.log(_LEAST_RATIO) < change) & (change < np.log(_MOST_RATIO))
    plausible = (costs < _NO_LINK) & (in_place | (np.abs(change) < np.log(_USUAL_RATIO)))
    rows, columns, costs = rows[plausible], columns[plausible], costs[plausible]

    # Each track may instead take a column of its own. Whole costs keep the solver from cycling on rounding errors.
    own = np.arange(n_before)
    weights = 1 + np.round(1000 * np.append(costs, np.full(n_before, _NO_LINK)))
    places = np.append(rows, own).astype(np.int32), np.append(columns, n_after + own).astype(np.int32)
    rows, columns = min_weight_full_bipartite_matching(csr_array((weights, places), (n_before, n_after + n_before)))
    return rows[columns < n_after], columns[columns < n_after]


def _holders(lost: Frame, after: Frame, gain: Floats, motion: _Motion) -> Rows:
    """For each lost object, a neighbour that gained about its area, or -1. A speck that is overgrown is no merge."""
    distances, nearest = KDTree(after.points).query(lost.points, range(1, min(_NEIGHBOURS, len(gain)) + 1))
    area, gained = lost.areas[:, None], gain[nearest]
    gaps = distances - after.radii[nearest] - lost.radii[:, None]
    possible = (gaps < 2 * motion.spread) & (gained > area / 2)
    possible &= area > _LEAST_MERGED_SHARE * after.areas[nearest] / np.exp(motion.growth)
    best = np.where(possible, gaps, np.inf).argmin(axis=1)
    return np.where(possible.any(axis=1), nearest[np.arange(len(best)), best], -1)
