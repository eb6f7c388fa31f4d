"""Fractions of populations whose profiles the user knows."""

from typing import Any

import numpy as np

from invasion_core.deconvolution.matrices import NamedMatrix, merge_repeats, named_matrix
from invasion_core.deconvolution.scales import looks_logged, to_linear, value_range
from invasion_core.deconvolution.solution import Matrix, Solution
from invasion_core.deconvolution.solvers import NON_NEGATIVE, gram_matrices, normal_equations, solve_normal
from invasion_core.deconvolution.subspace import covariances
from invasion_core.errors import InputError, blaming
from invasion_core.tables.columns import list_names
from invasion_core.tables.results import take
from invasion_core.values.labels import match_labels
from invasion_core.values.wording import counted

_ROUNDS = 5


def shared_genes(
    genes: NamedMatrix, profiles: Any, input_scale: str | None, profile_scale: str | None, notes: list[str]
) -> tuple[NamedMatrix, NamedMatrix]:
    """The bulk matrix and the linear profiles, both cut to the genes that are in each, in one order."""
    own_notes: list[str] = []
    with blaming("in `profiles`"):
        known = named_matrix(profiles, "gene", own_notes)
        scale = profile_scale or _inherited_scale(known.values, genes.values, input_scale)
        known = known._replace(values=to_linear(known.values, scale, own_notes, "profile_scale"))
        known = merge_repeats(known, own_notes)
    notes += [f"In the profiles: {note}" for note in own_notes]
    names, known_names = genes.row_names(), known.row_names()
    places = match_labels(names, known_names)
    # A profile with a missing value sums to NaN.
    usable = known.values.sum(axis=1) > 0
    kept = np.flatnonzero((places >= 0) & usable[places] & ~np.isnan(genes.values).all(axis=1))
    if len(kept) < max(len(known.columns), 2):
        raise InputError(
            f"the matrix shares {counted(len(kept), 'gene')} with the profiles, which is too few. The profiles have "
            f"{list_names(known_names[:3])}, and the matrix has {list_names(names[:3])}"
        )
    if len(kept) < max(len(names), len(known_names)):
        notes.append(
            f"Used the {len(kept):,} genes that have values in both the matrix, of {len(names):,}, "
            f"and the profiles, of {len(known_names):,}."
        )
    genes = genes._replace(values=genes.values[kept], rows=take(genes.rows, kept))
    return genes, genes._replace(values=known.values[places[kept]], columns=known.columns)


def _inherited_scale(profiles: Matrix, linear_bulk: Matrix, input_scale: str | None) -> str | None:
    """The bulk's scale, if profiles that look logged also look like the bulk as it was given.

    Shares of a total beside logged arrays look logged too, and so do logged profiles beside counts.
    """
    if not looks_logged(profiles):
        return None
    top, bulk_top = value_range(profiles)[1], value_range(linear_bulk)[1]
    if input_scale == "log2":
        return input_scale if 2 * top > np.log2(bulk_top + 1) else None
    is_alike = looks_logged(np.array([bulk_top])) == looks_logged(np.array([top]))
    return input_scale if is_alike else None


def unmix_by_profiles(values: Matrix, profiles: Matrix) -> Solution:
    """Non-negative least squares of each sample on `profiles`, which are (k, rows), with Poisson weights.

    Profiles come from another experiment, so a gene's error is mostly theirs, and not the noise between samples.
    """
    level = profiles.mean(axis=0)[:, None]
    level = level + 0.1 * np.median(level)
    if np.linalg.matrix_rank(profiles / np.sqrt(level.T), rtol=1e-7) < len(profiles):
        raise InputError("a profile is empty, or a mixture of the others, on the genes that the matrix has; remove it")
    seen = ~np.isnan(values)
    values, weights = np.where(seen, values, 0), seen / level
    for _ in range(_ROUNDS):
        grams, targets = normal_equations(profiles, values, weights)
        amounts = solve_normal(grams, targets, NON_NEGATIVE)
        sums = amounts.sum(axis=0)
        if sums.min() <= 0:
            raise InputError(f"sample number {sums.argmin() + 1} expresses none of the profiles' genes")
        fitted = profiles.T @ amounts
        misses = np.abs(values - fitted)
        # A gene far above what any mixture explains comes from something else, and its pull is bounded.
        allowed = fitted + level * sums
        weights = seen / level * allowed / np.maximum(misses, allowed)
    fractions = amounts / sums
    # The sandwich estimate, which holds even if the weights are not the inverse variances.
    inverses = covariances(grams)
    spread = inverses @ gram_matrices(profiles, np.square(weights * misses)) @ inverses
    jacobians = (np.eye(len(profiles)) - fractions.T[:, :, None]) / sums[:, None, None]
    errors = np.sqrt(np.maximum(np.einsum("jab,jbc,jac->aj", jacobians, spread, jacobians), 0))
    return Solution(fractions, profiles, [fractions], {}, errors=errors)
