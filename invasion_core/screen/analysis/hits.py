"""Three tests of whether a treatment's wells differ from the controls on their plates."""

import numpy as np
import pyarrow as pa

from invasion_core.arrays import from_numpy, from_strings, validity_bitmap
from invasion_core.screen.analysis.design import CONTROL, Contrasts, Design, contrast
from invasion_core.screen.analysis.grouping import Codes, Floats, nullable
from invasion_core.stats.multiplicity import benjamini_hochberg

TESTS = ("mahalanobis", "chi_square", "wilks")

# With fewer degrees of freedom for each component, the covariance is so uncertain that little is ever found.
_DF_PER_COMPONENT = 4
_NEGLIGIBLE = 1e-12
_BLOCK = 1024


def find_hits(scores: Floats, design: Design, *, alpha: float, test: str, count: int | None) -> tuple[pa.Table, int]:
    """A row per treatment, and how many of the leading components were tested."""
    fitted = contrast(scores, design.plate, design.treatment, len(design.table))
    df = fitted.control_df
    count = min(scores.shape[1], min(count, df) if count else max(df // _DF_PER_COMPONENT, 1))
    columns = {}
    tested = fitted.weight > 0
    for name, (statistic, p) in treatment_tests(fitted, design.treatment, count).items():
        p = np.where(tested, p, np.nan)
        columns["wilks_lambda" if name == "wilks" else name] = np.where(tested, statistic, np.nan)
        columns[f"{name}_p"], columns[f"{name}_q"] = p, benjamini_hochberg(p)
    return design.with_columns(
        {
            "n_left_out": from_numpy(design.n_left_out),
            "active": from_numpy(columns[f"{test}_q"] <= alpha, validity_bitmap(tested)),
            **{name: nullable(values) for name, values in columns.items()},
            "status": from_strings(["ok" if has_wells else "no_usable_wells" for has_wells in tested]),
        }
    ), count


def treatment_tests(fitted: Contrasts, treatment: Codes, count: int) -> dict[str, tuple[Floats, Floats]]:
    """Each test's statistics and p-values, on the first `count` columns."""
    from scipy.special import fdtrc

    effect, residuals, df = fitted.effect[:, :count], fitted.residuals[:, :count], fitted.control_df
    controls = residuals[treatment == CONTROL]
    scatter = controls.T @ controls
    # A direction in which no control varies would otherwise put a treatment at infinity.
    scatter += _NEGLIGIBLE * np.trace(scatter) / count * np.eye(count)
    whitener = np.linalg.inv(np.linalg.cholesky(scatter)).T
    white = effect @ whitener
    squared = np.einsum("ij,ij->i", white, white)
    spare = df - count + 1
    mahalanobis = np.sqrt(df * squared), fdtrc(count, spare, fitted.weight * squared * spare / count)

    # The sum of squared t-values. The components are correlated among the controls, which widens its distribution.
    spread = np.sqrt(np.diag(scatter))
    chi_square = fitted.weight * df * ((effect / spread) ** 2).sum(axis=1)
    squares = ((scatter / np.outer(spread, spread)) ** 2).sum()
    by_chance = count * (count - 1) / df
    independent = count**2 / np.clip(count + (squares - count - by_chance) * df / (df - 1), count, count**2)
    chi_square_p = fdtrc(independent, df, chi_square / count)

    sizes = np.bincount(treatment[treatment != CONTROL], minlength=len(effect))
    ratio = fitted.weight * _pooled_distances(white, residuals @ whitener, treatment, sizes)
    spare_pooled = spare + np.maximum(sizes - 1, 0)
    wilks = 1 / (1 + ratio), fdtrc(count, spare_pooled, ratio * spare_pooled / count)
    return {"mahalanobis": mahalanobis, "chi_square": (chi_square, chi_square_p), "wilks": wilks}


def _pooled_distances(effect: Floats, residuals: Floats, treatment: Codes, sizes: Codes) -> Floats:
    """d' (I + R'R)^-1 d for each treatment's effect d and residuals R, where the controls' scatter is I."""
    distances = np.einsum("ij,ij->i", effect, effect)
    ordered = np.argsort(treatment, kind="stable")[(treatment == CONTROL).sum() :]
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 1]):
        same = np.flatnonzero(sizes == size)
        for block in np.array_split(same, -(-len(same) // _BLOCK)):
            own = residuals[ordered[starts[block, None] + np.arange(size)]]
            _, singular, axes = np.linalg.svd(own, full_matrices=False)
            along = np.einsum("tak,tk->ta", axes, effect[block])
            across = effect[block] - np.einsum("tak,ta->tk", axes, along)
            distances[block] = (across**2).sum(axis=1) + (along**2 / (1 + singular**2)).sum(axis=1)
    return distances
