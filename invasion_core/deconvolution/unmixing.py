"""`unmix`: from bulk expression to the fractions and profiles of its populations."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from invasion_core.deconvolution import rad
from invasion_core.deconvolution.matrices import (
    MOST_POPULATIONS,
    MOST_SAMPLES,
    NamedMatrix,
    check_scale,
    merge_repeats,
    named_matrix,
    to_linear,
)
from invasion_core.deconvolution.modules import Modules, compress
from invasion_core.deconvolution.selection import cross_validate
from invasion_core.deconvolution.solution import Matrix, Solution, matching
from invasion_core.errors import InputError, ParameterError, whole_number
from invasion_core.runtime.threads import Progress, thread_count
from invasion_core.tables.columns import list_names
from invasion_core.tables.left_out import left_out_notes
from invasion_core.tables.results import result_table, take
from invasion_core.values.arrays import from_strings
from invasion_core.values.wording import counted


@dataclass(frozen=True)
class Unmixing:
    """Populations are named C1, C2, ... from the most abundant down."""

    k: int
    fractions: pa.Table
    """A row per sample: its name, then a fraction per population."""
    profiles: pa.Table
    """A row per gene, on the linear scale. Null for a gene measured in fewer than k samples."""
    module_profiles: pa.Table | None
    cross_validation: pa.Table | None
    stability: pa.Table
    """A row per sample and population: the spread over restarts, and the fraction under either anchor alone."""
    restarts: pa.Table
    """A row per restart: how far its fractions are from the answer."""
    restart_rmse: float
    """The median of those distances."""
    anchor_rmse: float | None
    """The distance between the fractions under the two anchors, which fit the data equally well."""
    trust_in_samples: float | None
    """The weight of the samples' anchor in the answer. The markers' has the rest."""
    notes: list[str]


def unmix(
    bulk: Any,
    k: int | None = None,
    *,
    modules: Modules | Any = None,
    input_scale: str | None = None,
    method: Literal["anchored", "published"] | str = "anchored",
    anchor: Literal["auto", "samples", "markers"] | str = "auto",
    restarts: int = 10,
    folds: int = 20,
    max_k: int = 10,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Unmixing:
    """Find non-negative profiles C, and fractions F that sum to 1 in each sample, so that `bulk` is about C F.

    Parameters
    ----------
    bulk : a table of gene names and a column per sample, or a (genes, samples) array. Missing entries are masked
    k : the number of populations. By default, chosen from 1 to `max_k` by masking `folds` sets of entries in turn
    modules : a mapping from module to genes, or a two-column table. The fit then uses each module's mean
    input_scale : "log2" or "linear". Needed if the values look logged or any is negative
    method : "published" is RAD (Tao et al. 2020, doi:10.1093/bioinformatics/btaa396)
    anchor : what fixes the pure populations: the most extreme "samples", the most specific genes, or both
    progress : told how many folds are done

    Examples
    --------
    >>> from invasion_core.deconvolution import simulate
    >>> unmix(simulate(3, samples=20, modules=30, module_size=10).bulk).k
    3
    """
    _check_options(input_scale, method, anchor)
    k = None if k is None else whole_number("k", k, 1, MOST_POPULATIONS)
    restarts, folds = whole_number("restarts", restarts, 1, 1000), whole_number("folds", folds, 2, 1000)
    max_k, threads = whole_number("max_k", max_k, 1, MOST_POPULATIONS), thread_count(threads)
    fold_seed, *seeds = np.random.SeedSequence(whole_number("seed", seed, 0)).spawn(restarts + 1)

    notes: list[str] = []
    genes = named_matrix(bulk, "gene", notes)
    genes = merge_repeats(genes._replace(values=to_linear(genes.values, input_scale, notes)), notes)
    expressed = np.asarray((genes.values > 0).any(axis=1))
    notes += left_out_notes({"from the fit, for being empty or all zero": int((~expressed).sum())})
    # A copy of the matrix is spared where it can be.
    values = gene_values = genes.values if expressed.all() else genes.values[expressed]
    if modules is not None:
        values = compress(genes, modules, notes).values
        values = values[(values > 0).any(axis=1)]
    _check_size(values, genes.columns, k, "genes" if modules is None else "modules")

    curve = None
    if k is None:
        most = max(min(max_k, min(values.shape) - 1, int((~np.isnan(values)).sum(axis=0).min())), 1)
        k, curve = cross_validate(values, most, folds, method == "published", fold_seed, threads, progress)
        if k == most:
            notes.append(f"k = {k} is the largest that was tried, so there may be more populations.")
    if method == "published":
        solution = rad.unmix_published(values, gene_values, k, seeds, threads)
    else:
        from invasion_core.deconvolution.anchored import unmix_anchored

        solution = unmix_anchored(values, gene_values, k, anchor, seeds, threads)
    return _unmixing(solution, genes, expressed, modules, curve, notes)


def _unmixing(
    solution: Solution, genes: NamedMatrix, expressed: Matrix, modules: Any, curve: pa.Table | None, notes: list[str]
) -> Unmixing:
    """A solution for the `expressed` genes, as tables of all genes."""
    k = len(solution.fractions)
    if solution.uneven_depth:
        notes.append("Samples differ in depth, so each was scaled, and fractions are shares of the total expression.")
    if solution.saturated:
        notes.append("Bright genes saturate, so fractions are shares of the total expression with that undone.")

    order = np.argsort(-solution.fractions.mean(axis=1), kind="stable")
    solution = solution._replace(fractions=solution.fractions[order], profiles=solution.profiles[order])
    populations = [f"C{number}" for number in range(1, k + 1)]
    profiles = genes._replace(values=np.zeros((len(genes.values), k)), columns=populations)
    profiles.values[expressed] = solution.profiles.T
    if (sparse := (~np.isnan(genes.values)).sum(axis=1) < k).any():
        profiles.values[sparse] = np.nan
        notes.append(f"No profile for {counted(int(sparse.sum()), 'gene')} measured in under {counted(k, 'sample')}.")
    fractions = NamedMatrix(solution.fractions.T, "sample", from_strings(genes.columns), populations)
    return Unmixing(
        k,
        fractions.table(),
        profiles.table(),
        None if modules is None else compress(profiles, modules, []).table(),
        curve,
        *_stability(solution, fractions),
        solution.trust_in_samples,
        notes,
    )


def _check_options(input_scale: str | None, method: str, anchor: str) -> None:
    check_scale(input_scale)
    if method not in ("anchored", "published"):
        raise ParameterError(f"`method` must be anchored or published, not {method!r}")
    if anchor not in ("auto", "samples", "markers"):
        raise ParameterError(f"`anchor` must be auto, samples or markers, not {anchor!r}")
    if method == "published" and anchor != "auto":
        raise ParameterError("`anchor` has no meaning for `method='published'`")


def _check_size(values: Matrix, samples: list[str], k: int | None, rows: str) -> None:
    if not 2 <= len(samples) <= MOST_SAMPLES:
        raise InputError(f"unmixing takes 2 to {MOST_SAMPLES:,} samples, a column each, not {len(samples):,}")
    if len(values) < 2:
        raise InputError(f"unmixing needs at least 2 {rows} with expression, not {len(values)}")
    for count, noun in ((len(samples), "samples"), (len(values), f"{rows} with expression")):
        if k is not None and k > count:
            raise ParameterError(f"k is {k}, but there are only {count} {noun}; lower `k`")
    blank = ~(values > 0).any(axis=0) | ((~np.isnan(values)).sum(axis=0) < (k or 1))
    if blank.any():
        names = list_names(samples[index] for index in np.flatnonzero(blank))
        raise InputError(f"the samples {names} are all zero, or have too few values to unmix; remove them")


def _stability(solution: Solution, fractions: NamedMatrix) -> tuple[pa.Table, pa.Table, float, float | None]:
    answer = solution.fractions
    k, count = answer.shape
    runs = np.array([run[matching(answer, run)] for run in solution.restarts])
    anchors = {name: other[matching(answer, other)] for name, other in solution.anchors.items()}
    columns = {"fraction": answer, "restart_sd": runs.std(axis=0), **anchors}
    stability = {
        "sample": take(fractions.rows, np.arange(count).repeat(k)),
        "population": fractions.columns * count,
        **{name: column.T.ravel() for name, column in columns.items()},
    }
    distances = np.sqrt(np.square(runs - answer).mean(axis=(1, 2)))
    largest = np.abs(runs - answer).max(axis=(1, 2))
    anchor_rmse = None
    if len(anchors) == 2:
        first, second = anchors.values()
        anchor_rmse = float(np.sqrt(np.square(first - second).mean()))
    return (
        result_table(stability),
        result_table({"restart": np.arange(1, len(runs) + 1), "rmse": distances, "largest_difference": largest}),
        float(np.median(distances)),
        anchor_rmse,
    )
