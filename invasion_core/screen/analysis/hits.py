"""Three tests of whether a treatment's wells differ from the controls on their plates."""

import numpy as np
import pyarrow as pa
from scipy.special import chdtri, fdtrc

from invasion_core.runtime.threads import slices
from invasion_core.screen.analysis.components import Components
from invasion_core.screen.analysis.contrasts import Contrasts, contrast
from invasion_core.screen.analysis.dosing import CONTROL, Dosing
from invasion_core.screen.analysis.wild_wells import Tail, control_tail, held_out, least_p
from invasion_core.stats.multiplicity import benjamini_hochberg
from invasion_core.stats.summaries import sums_by_code
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import OK, result_table
from invasion_core.values.arrays import Codes, Floats, from_numpy, validity_bitmap

TESTS = ("mahalanobis", "chi_square", "wilks")

# With fewer degrees of freedom for each component, the covariance is so uncertain that little is ever found.
_DF_PER_COMPONENT = 4
_NEGLIGIBLE = 1e-12
_ONE_SIDED = 1.645
_MOST_OVER_NEXT = 3
_PLACES_CONFIDENCE = 0.85
_BLOCK = 1024


def find_hits(pca: Components, dosing: Dosing, *, alpha: float, test: str, count: int | None) -> tuple[pa.Table, int]:
    """A row per treatment, and how many of the leading components were tested.

    A rare phenotype has no component of its own, so a well's distance from the tested components is tested too.
    """
    rows, treatment = dosing.compared()
    is_control = treatment == CONTROL
    df = int(is_control.sum()) - len(np.unique(dosing.plate))
    count = min(count, df) if count else max(df // _DF_PER_COMPONENT, 1)
    count = min(count, len(pca.explained))
    values, remainder = pca.scores[rows, :count], pca.remainders[rows, count - 1]
    if df >= count + _DF_PER_COMPONENT and remainder[is_control].any():
        # The cube root of a sum of squares is close to normal (Wilson and Hilferty 1931).
        values = np.c_[values, np.cbrt(remainder)]
    fitted = contrast(values, dosing.plate[rows], treatment, len(dosing.table))
    columns = {}
    tested = fitted.weight > 0
    for name, (statistic, p) in treatment_tests(fitted, treatment, dosing.position[rows]).items():
        p = np.where(tested, p, np.nan)
        columns["wilks_lambda" if name == "wilks" else name] = np.where(tested, statistic, np.nan)
        columns[f"{name}_p"] = p
        columns[f"{name}_q"] = benjamini_hochberg(p)
    # Wells without colonies have no profile to test. Losing them all is a hit, unless controls do so too often.
    emptied = ~tested & (dosing.n_empty > 0)
    killed = emptied & (len(tested) * dosing.empty_controls**dosing.n_empty <= alpha)
    summary = {
        "n_wells": dosing.n_wells,
        "n_empty": dosing.n_empty,
        "n_left_out": dosing.n_left_out,
        "active": from_numpy((columns[f"{test}_q"] <= alpha) | killed, validity_bitmap(tested | killed)),
    }
    status = np.select([tested, emptied], [OK, "no_colonies"], "no_usable_wells").tolist()
    return result_table({**summary, **columns, "status": status}, base=dosing.table), count


def treatment_tests(fitted: Contrasts, treatment: Codes, position: Codes) -> dict[str, tuple[Floats, Floats]]:
    """Each test's statistics and p-values."""
    effect, residuals, df = fitted.effect, fitted.residuals, fitted.control_df
    count = effect.shape[1]
    controls = residuals[treatment == CONTROL]
    scatter = controls.T @ controls
    # A direction in which no control varies would otherwise put a treatment at infinity.
    scatter += _NEGLIGIBLE * np.trace(scatter) / count * np.eye(count)
    whitener = np.linalg.inv(np.linalg.cholesky(scatter)).T
    white = effect @ whitener
    squared = np.einsum("ij,ij->i", white, white)
    sizes = np.bincount(treatment[treatment != CONTROL], minlength=len(effect))
    # A control that is alone on its plate has no residual.
    varies = fitted.control_shares > 0
    standard = controls[varies] @ whitener / np.sqrt(fitted.control_shares[varies, None])
    # Replicate plates usually share a layout, and what a well owes to its place does not average out.
    place, first = sorted_groups(treatment, position)
    pairs_at_one_place = np.bincount(treatment[first] + 1, np.bincount(place) ** 2, len(effect) + 1)[1:]
    sharing = pairs_at_one_place / np.maximum(sizes, 1)
    seen, unseen, unevenness = position_effects(standard, position[treatment == CONTROL][varies], df)
    inflation = np.maximum(1 - seen + sharing * unseen, 1.0)
    weight = fitted.weight / inflation
    # Averaging n wells divides their excess kurtosis by n.
    kurtosis = excess_kurtosis(standard, df) / np.maximum(sizes, 1) + (sharing * unevenness / inflation) ** 2
    spare = df - count + 1
    mahalanobis_p = _tail(weight * squared * spare / count, count, spare, kurtosis)

    chi_square = weight * df * (effect**2 / np.diag(scatter)).sum(axis=1)
    independent = _independent_components(scatter, df)
    chi_square_p = _tail(chi_square / count, independent, df, kurtosis)

    ratio = weight * _pooled_distances(white, residuals @ whitener, treatment, sizes)
    spare_pooled = spare + np.maximum(sizes - 1, 0)
    wilks_p = _tail(ratio * spare_pooled / count, count, spare_pooled, kurtosis)

    wells, owner = fitted.deviations, treatment[treatment != CONTROL]
    well_p = fdtrc(count, spare, ((wells @ whitener) ** 2).sum(axis=1) * spare / count)
    least = least_p(control_tail(np.vecdot(standard, standard), count, df), well_p, owner, len(effect))
    apart = held_out(controls[varies] ** 2 / fitted.control_shares[varies, None] / np.diag(scatter))
    tail = Tail(fdtrc(independent, df - 1, (df - 1) * apart.mean(axis=1)), df)
    well_p = fdtrc(independent, df, df * (wells**2 / np.diag(scatter)).mean(axis=1))
    least_chi_square = least_p(tail, well_p, owner, len(effect))
    return {
        "mahalanobis": (np.sqrt(df * squared), np.maximum(mahalanobis_p, least)),
        "chi_square": (chi_square, np.maximum(chi_square_p, least_chi_square)),
        "wilks": (1 / (1 + ratio), np.maximum(wilks_p, least)),
    }


def _independent_components(scatter: Floats, df: int) -> float:
    """Satterthwaite's degrees of freedom for a sum of squared t-values, which are correlated among the controls."""
    count = len(scatter)
    spread = np.sqrt(np.diag(scatter))
    squared_correlations = ((scatter / np.outer(spread, spread)) ** 2).sum() - count
    by_chance = count * (count - 1) / df
    beyond_chance = (squared_correlations - by_chance) * df / (df - 1)
    return float(count**2 / np.clip(count + beyond_chance, count, count**2))


def excess_kurtosis(white: Floats, df: int) -> float:
    """By what share Mardia's kurtosis of the controls' whitened residuals exceeds what normal wells show by chance."""
    count = white.shape[1]
    squared = df * np.vecdot(white, white)
    normal = count * (count + 2) * df / (df + 2)
    by_chance = _ONE_SIDED * np.sqrt(8 / (count * (count + 2) * len(squared)))
    return max(float((squared**2).mean() / normal - 1 - by_chance), 0.0)


def position_effects(white: Floats, position: Codes, df: int) -> tuple[float, float, float]:
    """What wells at one place on different plates have in common, as shares of a control's variance.

    Returns that share at the controls' places, at another place, and its standard deviation between places; all 0
    unless the first is beyond chance. Whitening shrinks just the directions in which the controls' own places differ,
    so a treatment's place stands out more. Taking each place's own mean out of the scatter shows by how much.
    """
    count = white.shape[1]
    total = (white**2).sum()
    sizes = np.bincount(position)
    pairs = sizes * (sizes - 1)
    if not pairs.any():
        return 0.0, 0.0, 0.0
    squares = (sums_by_code(white, position, len(sizes)) ** 2).sum(axis=1)
    seen = min((squares.sum() - total) / pairs.sum() * len(white) / total, 1.0)
    if seen <= _ONE_SIDED * np.sqrt(2 / (pairs.sum() * count)):
        return 0.0, 0.0, 0.0
    squares, sizes, pairs = squares[pairs > 0], sizes[pairs > 0], pairs[pairs > 0]
    # Hotelling's ratio for each place against the rest of the scatter, whose mean is 1 where places do not matter.
    ratios = squares / np.maximum(sizes - squares, _NEGLIGIBLE) * max(df - count - 2, 1) / count
    shares = (ratios - 1 + seen) / sizes
    # One faulty place, as under a clogged tip, says little of the others, and would otherwise hide every hit.
    runner_up = np.sort(shares)[-2:].min()
    shares = np.minimum(shares, _MOST_OVER_NEXT * max(runner_up, seen))
    unseen = np.average(shares, weights=pairs)
    unevenness = np.sqrt(np.average((shares - unseen) ** 2, weights=pairs))
    # A few places say little of all the others, so the estimate is raised to an upper confidence limit.
    places_df = max(len(shares) - 1, 1)
    caution = places_df / chdtri(places_df, _PLACES_CONFIDENCE)
    return seen, caution * max(unseen, seen), unevenness


def _tail(ratio: Floats, numerator_df: float, denominator_df: float | Codes, kurtosis: Floats) -> Floats:
    """The p-value of an F ratio, for wells from a t distribution with this excess kurtosis. Exact for none.

    Real plates have a few wild wells, and under normal theory each would make its treatment a certain hit.
    """
    inverse_df = kurtosis / (4 * kurtosis + 2)
    return fdtrc(numerator_df, 1 / (1 / denominator_df + inverse_df), ratio / (1 - 2 * inverse_df))


def _pooled_distances(effect: Floats, residuals: Floats, treatment: Codes, sizes: Codes) -> Floats:
    """d' (I + R'R)^-1 d for each treatment's effect d and residuals R, where the controls' scatter is I."""
    distances = np.einsum("ij,ij->i", effect, effect)
    ordered = np.argsort(treatment, kind="stable")[(treatment == CONTROL).sum() :]
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 1]):
        same = np.flatnonzero(sizes == size)
        for part in slices(len(same), _BLOCK):
            block = same[part]
            own = residuals[ordered[starts[block, None] + np.arange(size)]]
            _, singular, axes = np.linalg.svd(own, full_matrices=False)
            along = np.einsum("tak,tk->ta", axes, effect[block])
            across = effect[block] - np.einsum("tak,ta->tk", axes, along)
            distances[block] = (across**2).sum(axis=1) + (along**2 / (1 + singular**2)).sum(axis=1)
    return distances
