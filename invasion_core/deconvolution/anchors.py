"""Where the pure populations lie within the fitted subspace.

The fit is the same for every simplex that holds the samples and keeps profiles non-negative. The smallest such
simplex is right if some samples lack each population. The one spanned by the most specific genes is right if each
population has markers. An `unmixing` is the k x k matrix that turns points of the subspace into fractions.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, gammaln

from invasion_core.deconvolution.solution import Matrix

_EDGES = (0.05, 0.01, 0.002)
MOST_MARKERS = 25
_FEWEST_MARKERS, _GENES_PER_MARKER = 3, 400
_ROUNDS = 20
_RUNNERS_UP = 4
# Samples whose fractions all agree this closely are replicates.
_SAME_MIXTURE = 0.025
# Tissues nearly always have markers and are seldom pure, so the samples must overcome these log odds.
_ODDS_OF_MARKERS = 20.0
# How impure markers may plausibly be, in units of their spacing.
_REACH = 3.0


class Cloud(NamedTuple):
    points: Matrix
    """(k, count), on one hyperplane."""
    covariances: Matrix
    """(count, k, k)"""

    def errors(self, transform: Matrix) -> Matrix:
        """The standard error of each entry of `transform @ points`."""
        k = len(transform)
        products = (transform[:, :, None] * transform[:, None, :]).reshape(k, k * k)
        return np.sqrt(np.maximum(products @ self.covariances.reshape(-1, k * k).T, 0))


class Simplex(NamedTuple):
    unmixing: Matrix
    merit: float
    """Higher is better, among restarts of one search."""


class Markers(NamedTuple):
    corners: Matrix
    """(k, k): a column per population, the mean of its markers' points."""
    spacing: float
    """How blunt the corners are: how far the next genes lie behind the best, or others outside the simplex."""
    merit: float


def _extreme_points(points: Matrix, rng: np.random.Generator, averaged: int) -> Matrix:
    """Vertex component analysis: go furthest in a random direction that the corners so far do not span."""
    k = len(points)
    variances, axes = np.linalg.eigh(points @ points.T)
    white = (axes / np.sqrt(np.maximum(variances, 1e-14 * variances[-1]))).T @ points
    corners = np.empty((k, k))
    for corner in range(k):
        reach = rng.standard_normal(k) @ white
        order = np.argsort(reach)
        ends = max(order[:averaged], order[-averaged:], key=lambda end: abs(reach[end].sum()))
        corners[:, corner] = points[:, ends].mean(axis=1)
        spanned = white[:, ends].sum(axis=1)
        white -= np.outer(spanned, spanned @ white / max(spanned @ spanned, 1e-300))
    return corners


def smallest_simplices(samples: Cloud, generators: list[np.random.Generator]) -> list[Simplex]:
    """One from each generator's start. Many start from the same samples, and those share one search."""
    starts = [tuple(sorted(map(tuple, _extreme_points(samples.points, rng, 1).T))) for rng in generators]
    found = {start: _smallest_simplex(samples, np.transpose(start)) for start in set(starts)}
    return [found[start] for start in starts]


def _smallest_simplex(samples: Cloud, corners: Matrix) -> Simplex:
    """The likeliest simplex for samples that fill it evenly, with edges as soft as the samples are noisy."""
    k, unmixing = len(corners), np.linalg.pinv(corners)
    for least in _EDGES:
        edges = np.clip(0.6 * samples.errors(unmixing), least, _EDGES[0])
        found = minimize(
            _simplex_loss, np.zeros(k * k), (unmixing @ samples.points, edges), "L-BFGS-B", True, options={"ftol": 1e-8}
        )
        merit = np.linalg.slogdet(unmixing)[1] - found.fun
        unmixing = _sum_keeping(found.x, k) @ unmixing
    return Simplex(unmixing, float(merit))


def _sum_keeping(step: Matrix, k: int) -> Matrix:
    # The optimiser's first step has length 1, which must not turn the simplex inside out.
    change = 0.1 * step.reshape(k, k)
    return np.eye(k) + change - change.sum(axis=0) / k


def _simplex_loss(step: Matrix, fractions: Matrix, edges: Matrix) -> tuple[float, Matrix]:
    k, count = fractions.shape
    transform = _sum_keeping(step, k)
    outside = -(transform @ fractions) / edges
    loss = np.logaddexp(0, outside).sum() / count - np.linalg.slogdet(transform)[1]
    gradient = -(expit(outside) / edges) @ fractions.T / count - np.linalg.inv(transform).T
    return loss, 0.1 * (gradient - gradient.sum(axis=0) / k).ravel()


def find_markers(genes: Cloud, rng: np.random.Generator) -> Markers:
    """Move each corner to the mean of the genes that are most surely specific to it, until none moves."""
    k, count = genes.points.shape
    wanted = int(np.clip(count // _GENES_PER_MARKER, _FEWEST_MARKERS, MOST_MARKERS))
    ranked = min(_RUNNERS_UP * wanted, count)
    corners, chosen = _extreme_points(genes.points, rng, ranked), np.empty((k, 0), np.intp)
    # Among this many genes, noise alone carries one about so many standard errors.
    luck = np.sqrt(2 * np.log(count))
    for _ in range(_ROUNDS):
        inverse = np.linalg.pinv(corners)
        shares = inverse @ genes.points
        margins = luck * genes.errors(inverse)
        doubt = margins - shares
        best = np.argpartition(doubt, ranked - 1, axis=1)[:, :ranked]
        best = np.take_along_axis(best, np.argsort(np.take_along_axis(doubt, best, axis=1), axis=1), axis=1)
        if np.array_equal(np.sort(best[:, :wanted]), np.sort(chosen)):
            break
        chosen = best[:, :wanted]
        corners = genes.points[:, chosen].mean(axis=2)
    purity = np.take_along_axis(shares, best, axis=1).mean(axis=0)
    leaders = max(wanted // 2, 1)
    spacing = (purity[:leaders].mean() - purity[leaders : 3 * leaders].mean()) / (1 - 1 / k)
    # One module's genes pile up too. But true markers enclose all others, since no profile can be negative.
    overhang = -np.partition(shares + margins, wanted, axis=1)[:, wanted].mean()
    return Markers(corners, float(max(spacing, overhang)), float(np.linalg.slogdet(corners)[1]))


def most_specific(genes: Cloud, listed: list[Matrix]) -> list[Matrix]:
    """Of the genes listed for each population, the few that are most surely its own.

    A table of differential expression lists hundreds that other populations express too, which would blunt the corners.
    """
    chosen = listed
    luck = np.sqrt(2 * np.log(genes.points.shape[1]))
    for _ in range(_ROUNDS):
        inverse = np.linalg.pinv(np.column_stack([genes.points[:, rows].mean(axis=1) for rows in chosen]))
        doubts = luck * genes.errors(inverse) - inverse @ genes.points
        best = [
            np.sort(rows[np.argsort(doubt[rows])[:MOST_MARKERS]]) for rows, doubt in zip(listed, doubts, strict=True)
        ]
        if all(map(np.array_equal, best, chosen)):
            break
        chosen = best
    return chosen


def trust_in_samples(markers: Markers, unmixing: Matrix, samples: Cloud) -> float:
    """The weight of the samples' simplex, `unmixing`, in the order of the markers. The markers' has the rest.

    It is high only if the samples fill their simplex, and that would not make sharply piled markers impure.
    """
    fractions = unmixing @ samples.points
    k, count = fractions.shape
    shares = fractions.mean(axis=1, keepdims=True) * (np.linalg.pinv(unmixing).T @ markers.corners)
    # How impure the markers would be, if that simplex were right.
    gap = max((1 - np.trace(shares) / k) / (1 - 1 / k), 1e-9)
    against = _ODDS_OF_MARKERS + (gap / (_REACH * max(markers.spacing, 1e-3))) ** 2
    filled = expit(_evidence_of_filling(_distinct(fractions)) - against)
    # Even samples that fill the true simplex stop short of each edge, by about the spacing of those nearest to it.
    shortfall = np.sort(fractions)[:, min(3 * (k - 1), count // k) - 1].sum() / 2
    return float(filled * np.clip(1 - shortfall / gap, 0.5, 1))


def _distinct(fractions: Matrix) -> Matrix:
    """One sample from each set of replicates, which would else pass for samples crowding into the corners."""
    kept = []
    while fractions.size:
        kept.append(fractions[:, 0])
        fractions = fractions[:, np.abs(fractions - fractions[:, :1]).max(axis=0) > _SAME_MIXTURE]
    return np.transpose(kept)


def _evidence_of_filling(fractions: Matrix) -> float:
    """The log odds that the samples are uniform on their simplex, against a Gaussian cloud with empty corners."""
    k, count = fractions.shape
    entropy = np.linalg.slogdet(2 * np.pi * np.e * np.atleast_2d(np.cov(fractions[1:], bias=True)))[1] / 2
    # Soft edges leave samples outside, and the simplex pays for the room that they need.
    volume = (k - 1) * np.log1p(-np.minimum(fractions.min(axis=1), 0).sum()) - gammaln(k)
    # Each fitted edge parameter flatters the uniform likelihood by 1, and costs as much on new samples.
    return float(count * (entropy - volume) - 2 * k * (k - 1) + k * (k + 1) / 2)
