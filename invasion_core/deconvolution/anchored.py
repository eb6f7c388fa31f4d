"""The default method: a noise-weighted fit, whose simplex is then anchored on samples and marker genes."""

import numpy as np

from invasion_core.deconvolution import anchors, subspace
from invasion_core.deconvolution.anchors import Cloud
from invasion_core.deconvolution.saturation import unsaturated_totals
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

_EVEN_DEPTH = 0.1
_MOST_RELATIVE_ERROR = 0.25


def unmix_anchored(
    values: Matrix, gene_values: Matrix, k: int, anchor: str, seeds: list[np.random.SeedSequence], threads: int | None
) -> Solution:
    """Fit `values`, which are modules or the genes themselves, and look for markers among the genes."""
    rows = subspace.prepare(values)
    fit = subspace.fit_subspace(rows, subspace.leading_scores(rows, rows.seen, k))
    if (rank := np.linalg.matrix_rank(fit.loadings / rows.level.T, rtol=1e-7)) < k:
        raise InputError(f"the samples are exact mixtures of {counted(int(rank), 'profile')}, not of {k}; lower `k`")
    gene_rows = rows if gene_values is values else subspace.prepare(gene_values)
    gene_fit = fit if gene_values is values else subspace.fit_subspace(gene_rows, fit.scores, 5, move_scores=False)
    plane, uneven = _unit_plane(fit.scores, gene_fit.loadings.sum(axis=1))
    depth = plane @ fit.scores

    def profiles_of(amounts: Matrix) -> Matrix:
        return solve_rows(gene_rows.values, gene_fit.weights, amounts, NON_NEGATIVE)

    if k == 1:
        whole = np.ones(fit.scores.shape)
        return Solution(whole, profiles_of(whole * depth), [whole] * len(seeds), {}, None, uneven)
    grams, targets = normal_equations(fit.loadings, rows.values, fit.weights)
    samples = _on_plane(fit.scores, subspace.covariances(grams), plane)
    centre = samples.points.mean(axis=1)
    genes = _measurable_genes(gene_fit, centre)
    if anchor == "markers" and genes is None:
        raise InputError("too few genes are measured well enough to serve as markers; leave out `anchor`")

    def blend(simplex: anchors.Simplex, markers: anchors.Markers | None) -> tuple[Matrix, Matrix, Matrix | None, float]:
        outer = None if markers is None else _marker_unmixing(markers.corners, plane)
        if markers is None or outer is None:
            return simplex.unmixing, simplex.unmixing, None, 1.0
        inner = simplex.unmixing[matching(outer @ samples.points, simplex.unmixing @ samples.points)]
        trust = {"samples": 1.0, "markers": 0.0}.get(anchor, anchors.trust_in_samples(markers, inner, samples))
        return trust * inner + (1 - trust) * outer, inner, outer, trust

    def fractions_of(unmixing: Matrix) -> Matrix:
        corners = np.linalg.pinv(unmixing)
        return solve_normal(corners.T @ grams @ corners, corners.T @ targets / depth, SIMPLEX)

    generators = [np.random.default_rng(seed) for seed in seeds]
    simplices = anchors.smallest_simplices(samples, generators)
    found = thread_map(lambda rng: genes and anchors.find_markers(genes, rng), generators, threads)
    simplex = max(simplices, key=lambda simplex: simplex.merit)
    markers = max(filter(None, found), key=lambda markers: markers.merit, default=None)
    unmixing, inner, outer, trust = blend(simplex, markers)
    if anchor == "markers" and outer is None:
        raise InputError(f"no set of markers spans {k} populations; lower `k`, or leave out `anchor`")
    amounts = fractions_of(unmixing) * depth
    profiles = profiles_of(amounts)
    totals = unsaturated_totals(gene_values, amounts, profiles)
    # The size of any point of the subspace, on the scale of the reported fractions.
    measure = plane if totals is None else totals @ unmixing / (totals @ amounts).mean()

    def sizes(unmixing: Matrix) -> Matrix:
        return np.maximum(measure @ np.linalg.pinv(unmixing), 1e-9)[:, None]

    def reported(unmixing: Matrix) -> Matrix:
        shares = fractions_of(unmixing) * sizes(unmixing)
        return shares / shares.sum(axis=0)

    return Solution(
        reported(unmixing),
        profiles / sizes(unmixing),
        [reported(blend(*pair)[0]) for pair in zip(simplices, found, strict=True)],
        {name: reported(own) for name, own in (("by_samples", inner), ("by_markers", outer)) if own is not None},
        trust,
        uneven,
        totals is not None,
    )


def _unit_plane(scores: Matrix, totals: Matrix) -> tuple[Matrix, bool]:
    """The linear form that is 1 for a whole sample, and whether samples differ too much in depth to reveal it.

    If they do, every population is taken to hold the same total, and fractions are shares of the RNA.
    """
    plane = np.linalg.lstsq(scores.T, np.ones(scores.shape[1]))[0]
    depth = plane @ scores
    degrees = max(scores.shape[1] - len(scores), 1)
    if np.sqrt(np.square(depth - 1).sum() / degrees) <= _EVEN_DEPTH and depth.min() > 0:
        return plane, False
    depth = totals @ scores
    if depth.min() <= 0:
        raise InputError(f"sample number {depth.argmin() + 1} has almost no expression in common with the others")
    return totals / depth.mean(), True


def _on_plane(points: Matrix, covariances: Matrix, plane: Matrix) -> Cloud:
    """Divide each point by `plane @ point`, and carry its covariance along."""
    sizes = plane @ points
    scaled = points / sizes
    jacobians = (np.eye(len(plane)) - scaled.T[:, :, None] * plane) / sizes[:, None, None]
    return Cloud(scaled, jacobians @ covariances @ jacobians.transpose(0, 2, 1))


def _measurable_genes(fit: subspace.Fit, centre: Matrix) -> Cloud | None:
    """Each gene's loadings over its level in the mean sample, for genes whose level is well above its error."""
    covariances = subspace.covariances(gram_matrices(fit.scores, fit.weights.T))
    usable = _MOST_RELATIVE_ERROR * (centre @ fit.loadings) > np.sqrt(np.abs(covariances @ centre @ centre))
    if usable.sum() < 4 * len(centre):
        return None
    return _on_plane(fit.loadings[:, usable], covariances[usable], centre)


def _marker_unmixing(corners: Matrix, plane: Matrix) -> Matrix | None:
    """Markers rise in proportion to their population, and the sum to one sets the proportions."""
    if np.linalg.cond(corners) > 1e8:
        return None
    sizes = np.linalg.solve(corners, plane)
    return sizes[:, None] * corners.T if sizes.min() > 0 else None
