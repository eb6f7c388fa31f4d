"""The default method: a noise-weighted fit, whose simplex is then anchored on samples or on marker genes."""

import numpy as np
from scipy.special import fdtrc

from invasion_core.deconvolution import anchors, noise, subspace
from invasion_core.deconvolution.anchors import Cloud
from invasion_core.deconvolution.solution import Matrix, Solution, matching
from invasion_core.deconvolution.solvers import (
    NON_NEGATIVE,
    SIMPLEX,
    gram_matrices,
    normal_equations,
    solve_normal,
    solve_rows,
)
from invasion_core.errors import InputError
from invasion_core.runtime.threads import thread_map
from invasion_core.values.wording import counted

# Genes, unlike modules, move together, so samples scatter about an edge as if placed by only this many.
_INDEPENDENT_GENES = 25
_MOST_UNEXPLAINED = 0.2
_MOST_RELATIVE_ERROR = 0.25


class _Mixtures:
    """The fitted subspace, and what any choice of pure populations in it makes of the samples and genes."""

    def __init__(self, values: Matrix, gene_values: Matrix, k: int) -> None:
        self.gene_rows = noise.prepare(gene_values)
        rows = (self.gene_rows if gene_values is values else noise.prepare(values)).brightest(subspace.FITTED_ROWS)
        fit = subspace.fit_subspace(rows, subspace.leading_scores(rows, rows.seen, k))
        if (rank := np.linalg.matrix_rank(fit.loadings / rows.level.T, rtol=1e-7)) < k:
            found = counted(int(rank), "profile")
            raise InputError(f"the samples are exact mixtures of {found}, not of {k}; lower `k`")
        self.grams, self.targets = normal_equations(fit.loadings, rows.values, fit.weights)
        self._variance_inflation = max(len(rows.values) / _INDEPENDENT_GENES, 1) if gene_values is values else 1.0
        if rows is not self.gene_rows:
            scores = fit.scores
            del rows, fit
            fit = subspace.fit_subspace(self.gene_rows, scores, 5, move_scores=False)
        self.gene_fit = fit
        totals = fit.loadings.sum(axis=1)
        sums = totals @ fit.scores
        if sums.min() <= 0:
            raise InputError(f"sample number {sums.argmin() + 1} has almost no expression in common with the others")
        self.plane, self.depth = totals / sums.mean(), sums / sums.mean()
        self.samples = _on_plane(fit.scores, subspace.covariances(self.grams), self.plane)
        self.unit_plane = _unit_plane(fit.scores, self.depth)

    def scattered_samples(self) -> Cloud:
        """The samples on the scale of the reported fractions, which is where they may fill a simplex evenly."""
        plane = self.plane if self.unit_plane is None else self.unit_plane
        return _on_plane(self.gene_fit.scores, subspace.covariances(self.grams) * self._variance_inflation, plane)

    def in_shares(self, unmixing: Matrix) -> Matrix:
        """The same corners, as an unmixing into shares of expression."""
        return np.maximum(self.plane @ np.linalg.pinv(unmixing), 1e-9)[:, None] * unmixing

    def shares(self, unmixing: Matrix) -> Matrix:
        """Each population's share of each sample's total expression."""
        corners = np.linalg.pinv(unmixing)
        return solve_normal(corners.T @ self.grams @ corners, corners.T @ self.targets / self.depth, SIMPLEX)

    def amounts(self, unmixing: Matrix) -> tuple[Matrix, bool]:
        """How much of each population each sample holds, and whether all were taken to have the same total."""
        amounts = self.shares(unmixing) * self.depth
        if self.unit_plane is not None and (units := self.unit_plane @ np.linalg.pinv(unmixing)).min() > 0:
            return amounts * units[:, None], False
        return amounts, True

    def fractions(self, unmixing: Matrix) -> Matrix:
        amounts, _ = self.amounts(unmixing)
        return amounts / amounts.sum(axis=0)

    def solution(self, unmixing: Matrix) -> Solution:
        amounts, equal_totals = self.amounts(unmixing)
        fractions = amounts / amounts.sum(axis=0)
        profiles = solve_rows(self.gene_rows.values, self.gene_fit.weights, amounts, NON_NEGATIVE)
        errors = self.samples.errors(unmixing)
        return Solution(fractions, profiles, [fractions], {}, errors=errors, equal_totals=equal_totals)

    def gene_levels(self) -> Matrix:
        """Each gene's expression in the mean sample."""
        return self.samples.points.mean(axis=1) @ self.gene_fit.loadings

    def measurable_genes(self) -> tuple[Cloud, Matrix]:
        """Loadings over the level in the mean sample, for the genes whose level is well above its error, and which."""
        fit, centre = self.gene_fit, self.samples.points.mean(axis=1)
        covariances = subspace.covariances(gram_matrices(fit.scores, fit.weights.T))
        usable = _MOST_RELATIVE_ERROR * self.gene_levels() > np.sqrt(np.abs(covariances @ centre @ centre))
        return _on_plane(fit.loadings[:, usable], covariances[usable], centre), usable

    def marker_unmixing(self, corners: Matrix) -> Matrix | None:
        """Markers rise in proportion to their population, and the sum to one sets the proportions."""
        if np.linalg.cond(corners) > 1e8:
            return None
        sizes = np.linalg.solve(corners, self.plane)
        return sizes[:, None] * corners.T if sizes.min() > 0 else None


def unmix_anchored(
    values: Matrix, gene_values: Matrix, k: int, anchor: str, seeds: list[np.random.SeedSequence], threads: int | None
) -> Solution:
    """Fit `values`, which are modules or the genes themselves, and look for markers among the genes."""
    mixtures = _Mixtures(values, gene_values, k)
    if k == 1:
        whole = mixtures.solution(mixtures.plane[None])
        return whole._replace(restarts=whole.restarts * len(seeds), errors=None)
    samples, (genes, usable) = mixtures.scattered_samples(), mixtures.measurable_genes()
    searchable = usable.sum() >= 4 * k
    if anchor == "markers" and not searchable:
        raise InputError("too few genes are measured well enough to serve as markers; leave out `anchor`")

    def blend(simplex: anchors.Simplex, markers: anchors.Markers | None) -> tuple[Matrix, Matrix, Matrix | None, float]:
        outer = None if markers is None else mixtures.marker_unmixing(markers.corners)
        inner = mixtures.in_shares(simplex.unmixing)
        if markers is None or outer is None:
            return inner, inner, None, 1.0
        order = matching(outer @ mixtures.samples.points, inner @ mixtures.samples.points)
        inner, trust = inner[order], anchors.trust_in_samples(markers, simplex.unmixing[order], samples)
        trust = {"samples": 1.0, "markers": 0.0}.get(anchor, trust)
        return trust * inner + (1 - trust) * outer, inner, outer, trust

    generators = [np.random.default_rng(seed) for seed in seeds]
    simplices = anchors.smallest_simplices(samples, generators)
    found = thread_map(lambda rng: anchors.find_markers(genes, rng) if searchable else None, generators, threads)
    simplex = max(simplices, key=lambda simplex: simplex.merit)
    spanning = [markers for markers in found if markers and mixtures.marker_unmixing(markers.corners) is not None]
    if anchor == "markers" and not spanning:
        raise InputError(f"no set of markers spans {k} populations; lower `k`, or leave out `anchor`")
    unmixing, inner, outer, trust = blend(simplex, max(spanning, key=lambda markers: markers.merit, default=None))
    alone = {"by_samples": mixtures.fractions(inner)}
    if outer is not None:
        alone["by_markers"] = mixtures.fractions(outer)
    solution = mixtures.solution(unmixing)
    if anchor != "auto":
        rivals = []
    elif outer is None:
        # Nothing bounds the simplex from outside.
        rivals = [np.zeros_like(solution.fractions), np.ones_like(solution.fractions)]
    else:
        rivals = list(alone.values())
    restarts = [mixtures.fractions(blend(*pair)[0]) for pair in zip(simplices, found, strict=True)]
    return solution._replace(restarts=restarts, anchors=alone, trust_in_samples=trust, rivals=rivals)


def unmix_by_markers(values: Matrix, gene_values: Matrix, markers: dict[str, list[int]]) -> Solution:
    """Put each population's corner at the mean of the best of its `markers`, which are rows of `gene_values`."""
    mixtures = _Mixtures(values, gene_values, len(markers))
    genes, usable = mixtures.measurable_genes()
    levels = mixtures.gene_levels()[usable]
    listed = [np.flatnonzero(np.isin(np.flatnonzero(usable), rows)) for rows in markers.values()]
    for population, own in zip(markers, listed, strict=True):
        if not len(own):
            raise InputError(f"no marker of {population!r} is expressed above the noise; add others, or leave it out")
    corners = []
    for own in anchors.most_specific(genes, listed):
        middle = np.median(levels[own])
        choices = own, own[levels[own] >= middle], own[levels[own] <= middle]
        corners.append([genes.points[:, chosen].mean(axis=1) for chosen in choices])
    unmixing, *by_halves = (mixtures.marker_unmixing(chosen) for chosen in np.transpose(corners, (1, 2, 0)))
    if unmixing is None:
        raise InputError(
            f"the markers do not vary as {len(markers)} separate populations in these samples; "
            "merge similar populations, or give `profiles` instead"
        )
    # Background makes dim markers look impure, and saturation bright ones. The two halves show by how much.
    rivals = [mixtures.fractions(unmixing if half is None else half) for half in by_halves]
    return mixtures.solution(unmixing)._replace(rivals=rivals)


def _unit_plane(scores: Matrix, sums: Matrix) -> Matrix | None:
    """The linear form that is 1 for a whole sample, and so gives each population its own total expression.

    It shows only if the samples' `sums` follow their composition. Uneven depth and normalisation both hide it.
    """
    k, count = scores.shape
    if not 1 < k < count:
        return None
    plane = np.linalg.lstsq(scores.T, np.ones(count))[0]
    left, whole = np.square(plane @ scores - 1).sum() + 1e-20, np.square(sums - 1).sum()
    variance = left / (count - k)
    chance = fdtrc(k - 1, count - k, max(whole - left, 0) / (k - 1) / variance)
    if variance < _MOST_UNEXPLAINED * whole / (count - 1) and chance < 0.01 and (plane @ scores).min() > 0:
        return plane
    return None


def _on_plane(points: Matrix, covariances: Matrix, plane: Matrix) -> Cloud:
    """Divide each point by `plane @ point`, and carry its covariance along."""
    sizes = plane @ points
    scaled = points / sizes
    jacobians = (np.eye(len(plane)) - scaled.T[:, :, None] * plane) / sizes[:, None, None]
    return Cloud(scaled, jacobians @ covariances @ jacobians.transpose(0, 2, 1))
