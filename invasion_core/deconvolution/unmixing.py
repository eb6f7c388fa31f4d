"""`unmix`: from bulk expression to the fractions and profiles of its populations."""

import itertools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from invasion_core.deconvolution import known_profiles, rad
from invasion_core.deconvolution.intervals import UNDETERMINED, fraction_intervals
from invasion_core.deconvolution.matrices import (
    MOST_POPULATIONS,
    MOST_SAMPLES,
    NamedMatrix,
    merge_repeats,
    named_matrix,
)
from invasion_core.deconvolution.modules import Modules, compress, marker_rows
from invasion_core.deconvolution.scales import SCALES, to_linear
from invasion_core.deconvolution.selection import choose_k
from invasion_core.deconvolution.solution import Matrix, Solution, matching
from invasion_core.errors import InputError, ParameterError, one_of, whole_number
from invasion_core.runtime.threads import Progress, thread_count
from invasion_core.tables.columns import list_names
from invasion_core.tables.left_out import left_out_notes
from invasion_core.tables.results import result_table, take
from invasion_core.values.arrays import from_strings
from invasion_core.values.wording import counted

# The RMSE between fractions that fit equally well, above which the answer rests on an assumption.
_MOST_OPEN = 0.05


@dataclass(frozen=True)
class Unmixing:
    """Populations are named C1, C2, ... from the most abundant down, unless `profiles` or `markers` name them."""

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
    intervals: pa.Table | None = None
    """A row per sample and population: the fraction, and the `lower` and `upper` end of its 90% interval."""
    undetermined: str | None = None
    """If the data do not determine the fractions, a statement of that, which is also the first note."""


def unmix(
    bulk: Any,
    k: int | None = None,
    *,
    modules: Modules | Any = None,
    profiles: Any = None,
    markers: Modules | Any = None,
    input_scale: str | None = None,
    profile_scale: str | None = None,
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
    modules : a mapping from module to genes, or a table of them. The fit then uses each module's mean
    profiles : a table of gene names and a column per known population. Only the fractions are then fitted
    markers : a mapping from each population to the genes that only it expresses, or a table of them
    input_scale : "log2" or "linear". Needed if the values look logged or any is negative
    profile_scale : that of `profiles`. By default `input_scale` if they look logged as `bulk` does, and else linear
    method : "published" is RAD (Tao et al. 2020, doi:10.1093/bioinformatics/btaa396)
    anchor : what fixes the pure populations: the most extreme "samples" or the most specific genes ("markers")
    progress : told how many folds are done

    Examples
    --------
    >>> from invasion_core.deconvolution import simulate
    >>> unmix(simulate(3, samples=20, modules=30, module_size=10).bulk).k
    3
    """
    _check_options(input_scale, method, anchor)
    _check_knowledge(profiles, markers, profile_scale, method, anchor)
    k = None if k is None else whole_number("k", k, 1, MOST_POPULATIONS)
    restarts, folds = whole_number("restarts", restarts, 1, 1000), whole_number("folds", folds, 2, 1000)
    max_k, threads = whole_number("max_k", max_k, 1, MOST_POPULATIONS), thread_count(threads)
    fold_seed, *seeds = np.random.SeedSequence(whole_number("seed", seed, 0)).spawn(restarts + 1)

    notes: list[str] = []
    genes = named_matrix(bulk, "gene", notes)
    genes = merge_repeats(genes._replace(values=to_linear(genes.values, input_scale, notes)), notes)
    if profiles is not None:
        genes, known = known_profiles.shared_genes(genes, profiles, input_scale, profile_scale, notes)
        return _unmix_known(genes, known, k, modules, notes)
    expressed = np.asarray((genes.values > 0).any(axis=1))
    notes += left_out_notes({"from the fit, for being empty or all zero": int((~expressed).sum())})
    # A copy of the matrix is spared where it can be.
    values = gene_values = genes.values if expressed.all() else genes.values[expressed]
    if modules is not None:
        values = compress(genes, modules, notes).values
        values = values[(values > 0).any(axis=1)]
    marked = {}
    if markers is not None:
        marked = marker_rows(list(itertools.compress(genes.row_names(), expressed)), markers, notes)
        k = _count_populations(list(marked), k, "markers")
    _check_size(values, genes.columns, k, "genes" if modules is None else "modules")

    curve = None
    if k is None:
        most = max(min(max_k, min(values.shape) - 1, int((~np.isnan(values)).sum(axis=0).min())), 1)
        k, curve = choose_k(values, most, folds, method == "published", fold_seed, threads, progress)
        if k == most:
            notes.append(f"k = {k} is the largest that was tried, so there may be more populations.")
    if method == "published":
        solution = rad.unmix_published(values, gene_values, k, seeds, threads)
    else:
        from invasion_core.deconvolution.anchored import unmix_anchored, unmix_by_markers
        from invasion_core.deconvolution.anchors import MOST_MARKERS

        if marked:
            solution = unmix_by_markers(values, gene_values, marked)
            if max(map(len, marked.values())) > MOST_MARKERS:
                notes.append(f"Of each population's markers, at most the {MOST_MARKERS} most specific were used.")
        else:
            solution = unmix_anchored(values, gene_values, k, anchor, seeds, threads)
    if solution.equal_totals and k > 1:
        notes.append(
            "Fractions are shares of the total expression, since depth or normalisation hides any difference "
            "between the populations' totals."
        )
    if not marked:
        solution = solution.by_abundance()
    populations = list(marked) or [f"C{number}" for number in range(1, k + 1)]
    found = _all_profiles(solution.profiles, genes._replace(columns=populations), expressed, notes)
    return _unmixing(solution, genes.columns, found, modules, curve, notes)


def _unmix_known(genes: NamedMatrix, known: NamedMatrix, k: int | None, modules: Any, notes: list[str]) -> Unmixing:
    k = _count_populations(known.columns, k, "profiles")
    values, profiles = genes.values, known.values
    if modules is not None:
        values, profiles = compress(genes, modules, notes).values, compress(known, modules, []).values
    _refuse_blank_samples(values, genes.columns, k)
    return _unmixing(known_profiles.unmix_by_profiles(values, profiles.T), genes.columns, known, modules, None, notes)


def _count_populations(names: list[str], k: int | None, keyword: str) -> int:
    if not 2 <= len(names) <= MOST_POPULATIONS:
        raise InputError(f"`{keyword}` must name 2 to {MOST_POPULATIONS} populations, not {len(names):,}")
    if k not in (None, len(names)):
        raise ParameterError(f"k is {k}, but `{keyword}` names {len(names)} populations; leave out `k`")
    if "sample" in map(str.casefold, names):
        raise InputError(f"`{keyword}` names a population 'sample', which heads the samples' names; rename it")
    return len(names)


def _all_profiles(fitted: Matrix, genes: NamedMatrix, expressed: Matrix, notes: list[str]) -> NamedMatrix:
    """The profiles of the `expressed` genes, among all genes."""
    k = len(fitted)
    profiles = np.zeros((len(genes.values), k))
    profiles[expressed] = fitted.T
    if (sparse := (~np.isnan(genes.values)).sum(axis=1) < k).any():
        profiles[sparse] = np.nan
        notes.append(f"No profile for {counted(int(sparse.sum()), 'gene')} measured in under {counted(k, 'sample')}.")
    return genes._replace(values=profiles)


def _unmixing(
    solution: Solution,
    samples: list[str],
    profiles: NamedMatrix,
    modules: Any,
    curve: pa.Table | None,
    notes: list[str],
) -> Unmixing:
    fractions = NamedMatrix(solution.fractions.T, "sample", from_strings(samples), profiles.columns)
    intervals = undetermined = None
    if solution.errors is not None:
        lower, upper = fraction_intervals(solution.fractions, solution.errors, solution.rivals)
        intervals = _by_sample_and_population(fractions, {"lower": lower, "upper": upper})
        if solution.rivals and _rmse(*solution.rivals) > _MOST_OPEN:
            undetermined = _say_undetermined(solution)
            notes.insert(0, undetermined)
    return Unmixing(
        len(profiles.columns),
        fractions.table(),
        profiles.table(),
        None if modules is None else compress(profiles, modules, []).table(),
        curve,
        *_stability(solution, fractions),
        solution.trust_in_samples,
        notes,
        intervals,
        undetermined,
    )


def _say_undetermined(solution: Solution) -> str:
    gap = np.ptp(solution.rivals, axis=0).max()
    if solution.trust_in_samples is None:
        return (
            f"{UNDETERMINED}: the brighter and the dimmer markers give answers up to {gap:.2f} apart. "
            "Go by the ranges, or give `profiles`."
        )
    if solution.trust_in_samples > 0.4:
        assumption = "each population is absent from some samples"
    else:
        assumption = "each population has genes that no other expresses"
    return (
        f"{UNDETERMINED}: answers up to {gap:.2f} apart fit equally well. "
        f"This one holds if {assumption}. Go by the ranges, or give `profiles` or `markers`."
    )


def _check_knowledge(profiles: Any, markers: Any, profile_scale: str | None, method: str, anchor: str) -> None:
    one_of("profile_scale", profile_scale, SCALES)
    if profile_scale and profiles is None:
        raise ParameterError("`profile_scale` has no meaning without `profiles`")
    if profiles is not None and markers is not None:
        raise ParameterError("give `profiles` or `markers`, not both")
    if (profiles is not None or markers is not None) and (method, anchor) != ("anchored", "auto"):
        raise ParameterError("`method` and `anchor` have no meaning with `profiles` or `markers`")


def _check_options(input_scale: str | None, method: str, anchor: str) -> None:
    one_of("input_scale", input_scale, SCALES)
    one_of("method", method, ("anchored", "published"))
    one_of("anchor", anchor, ("auto", "samples", "markers"))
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
    _refuse_blank_samples(values, samples, k or 1)


def _refuse_blank_samples(values: Matrix, samples: list[str], k: int) -> None:
    blank = ~(values > 0).any(axis=0) | ((~np.isnan(values)).sum(axis=0) < k)
    if blank.any():
        names = list_names(samples[index] for index in np.flatnonzero(blank))
        raise InputError(f"the samples {names} are all zero, or have too few values to unmix; remove them")


def _stability(solution: Solution, fractions: NamedMatrix) -> tuple[pa.Table, pa.Table, float, float | None]:
    answer = solution.fractions
    runs = np.array([run[matching(answer, run)] for run in solution.restarts])
    anchors = {name: other[matching(answer, other)] for name, other in solution.anchors.items()}
    distances = np.array([_rmse(run, answer) for run in runs])
    largest = np.abs(runs - answer).max(axis=(1, 2))
    return (
        _by_sample_and_population(fractions, {"restart_sd": runs.std(axis=0), **anchors}),
        result_table({"restart": np.arange(1, len(runs) + 1), "rmse": distances, "largest_difference": largest}),
        float(np.median(distances)),
        _rmse(*anchors.values()) if len(anchors) == 2 else None,
    )


def _by_sample_and_population(fractions: NamedMatrix, columns: dict[str, Matrix]) -> pa.Table:
    """A long table of the fractions and other (k, samples) `columns`."""
    count, k = fractions.values.shape
    names = {"sample": take(fractions.rows, np.arange(count).repeat(k)), "population": fractions.columns * count}
    others = {name: column.T.ravel() for name, column in columns.items()}
    return result_table({**names, "fraction": fractions.values.ravel(), **others})


def _rmse(first: Matrix, second: Matrix) -> float:
    return float(np.sqrt(np.square(first - second).mean()))
