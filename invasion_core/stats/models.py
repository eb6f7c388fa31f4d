"""Do tumors differ in mean, in variance, or not at all? Model selection by BIC, with a grouped bootstrap."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import ParameterError, whole_number
from invasion_core.runtime import elementary, simd
from invasion_core.runtime.comparisons import where_greater
from invasion_core.runtime.jit import aligned_zeros, inline, kernel, lean_kernel
from invasion_core.runtime.simd import WIDTH
from invasion_core.runtime.threads import Progress, thread_count, thread_map
from invasion_core.runtime.transposition import load_columns
from invasion_core.stats import bootstrap
from invasion_core.stats.bootstrap import CONSTANT_SIZE, LOG_SIZE, LOG_VARIANCE, MEAN_SQUARE, SIZE, TOTAL, WITHIN
from invasion_core.stats.groups import GroupSums, Moments, as_group_sums
from invasion_core.stats.observations import RELIABLE_SIZE
from invasion_core.stats.ordering import Indices
from invasion_core.tables.results import OK, result_table
from invasion_core.values.arrays import Floats

_BATCH = 256
_LOG_2_PI_E = math.log(2 * math.pi) + 1


def compare_models(
    values: Any,
    groups: Any = None,
    replicates: int = 10_000,
    min_sizes: int | Iterable[int] = range(1, 11),
    seed: int = 0,
    *,
    scale: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pa.Table:
    """Compare one mean and variance (model 0), a mean per group (1), and a mean and variance per group (2).

    Parameters
    ----------
    values, groups : the scores as measured and a label for each; or `GroupSums` alone
    replicates : bootstrap samples of whole groups. With 0, the bootstrap columns are null
    min_sizes : one size or several. A row for each, from the groups that have at least that many values
    scale : `log10` (the default) or `linear`

    Returns
    -------
    `min_size`, `n_groups`, `n_obs`, `score_model0..2`, the bootstrap means `p_model0..2` with their Monte Carlo
    errors `se_model0..2`, the data's own `posterior_model0..2`, `n_replicates`, `better_scale`,
    `log10_scale_advantage`, `biased` (the row has groups of two to four, which favour model 2) and `status`.

    >>> table = compare_models([1, 2, 3, 100, 200, 300], list("aaabbb"), min_sizes=[1])
    >>> round(table["posterior_model1"][0].as_py(), 2), table["better_scale"][0].as_py()
    (0.55, 'log10')
    """
    replicates = whole_number("replicates", replicates, 0, bootstrap.MOST_REPLICATES)
    min_sizes = min_sizes if isinstance(min_sizes, Iterable) else [min_sizes]
    sizes = np.array([whole_number("each minimum size", size, 1, 2**62) for size in min_sizes], np.int64)
    if not len(sizes):
        raise ParameterError("`min_sizes` is empty")
    key, threads = bootstrap.stream_key(seed), thread_count(threads)
    sums = as_group_sums(values, groups, scale)
    moments = sums.comparable()
    # Minimum sizes that keep the same groups share their work.
    starts, back = np.unique(np.searchsorted(moments.sizes, sizes), return_inverse=True)
    terms, obstacles, scores = _scores_from(moments, starts)
    usable = {row: start for row, start in enumerate(starts.tolist()) if not obstacles[row]}
    advantage = _log10_advantage(sums, starts, scores)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    counts, means, errors = _bootstrap(terms, usable, len(starts), replicates, key, threads, progress)
    small = (moments.sizes > 1) & (moments.sizes < RELIABLE_SIZE)
    by_model = {"score": scores, "p": means, "se": errors, "posterior": weights / weights.sum(axis=1, keepdims=True)}
    return result_table(
        {
            "min_size": sizes,
            "n_groups": len(moments.sizes) - starts[back],
            "n_obs": _sums_from(moments.sizes, starts).astype(np.int64)[back],
            **{f"{name}_model{model}": each[back, model] for name, each in by_model.items() for model in range(3)},
            "n_replicates": counts[back],
            "better_scale": list(map(_better_scale, advantage[back])),
            "log10_scale_advantage": advantage[back],
            "biased": _sums_from(small.astype(np.float64), starts)[back] > 0,
            "status": [obstacles[row] or OK for row in back],
        },
        sums.left_out,
    )


def _better_scale(log10_advantage: float) -> str | None:
    if not math.isfinite(log10_advantage):
        return None
    return "linear" if log10_advantage < 0 else "log10"


def _sums_from(values: Floats, starts: Indices) -> Floats:
    return np.append(np.cumsum(values[::-1])[::-1], 0)[starts]


def _scores_from(moments: Moments, starts: Indices) -> tuple[Floats, list[str | None], Floats]:
    """The groups' terms, and the obstacle and three scores of the groups from each start on."""
    terms, obstacles = bootstrap.group_terms(moments), moments.obstacles(starts)
    scores = _whole_scores(terms, starts)
    scores[list(map(bool, obstacles))] = np.nan
    return terms, obstacles, scores


def _log10_advantage(sums: GroupSums, starts: Indices, scores: Floats) -> Floats:
    """The natural log of the Bayes factor of the log10 scale over the linear one, each over its three models."""
    if len(sums.by_scale) < 2:
        return np.full(len(starts), np.nan)
    other = "linear" if sums.scale == "log10" else "log10"
    logs = sums.by_scale["log10"]
    by_scale = {sums.scale: scores, other: _scores_from(sums.by_scale[other], starts)[2]}
    jacobian = -_sums_from(logs.sizes * ((logs.means + logs.origin) * math.log(10) + math.log(math.log(10))), starts)
    with np.errstate(invalid="ignore"):
        return np.logaddexp.reduce(by_scale["log10"], 1) + jacobian - np.logaddexp.reduce(by_scale["linear"], 1)


def _bootstrap(
    terms: Floats,
    starts: dict[int, int],
    n_rows: int,
    replicates: int,
    key: np.uint64,
    threads: int,
    progress: Progress | None,
) -> tuple[NDArray[np.int64], Floats, Floats]:
    """Per row, from the groups after its start: the count of posteriors, their mean, and its standard error."""
    tasks = [
        (row, span)
        for row, start in starts.items()
        for span in bootstrap.split_replicates(replicates, len(terms) - start)
    ]

    def run(task: tuple[int, range]) -> Floats:
        row, span = task
        totals = aligned_zeros(7 * WIDTH).reshape(7, WIDTH)
        words, picks = bootstrap.draw_buffers(len(terms))
        _add_posteriors(
            terms[starts[row] :], key, span.start, span.stop, words, picks, aligned_zeros(_BATCH * WIDTH), totals
        )
        return totals.sum(axis=1)

    merged = np.zeros((n_rows, 7))
    for (row, _), totals in zip(tasks, thread_map(run, tasks, threads, progress), strict=True):
        merged[row] += totals
    counts = merged[:, :1]
    with np.errstate(invalid="ignore", divide="ignore"):
        means = merged[:, 1:4] / counts
        errors = np.sqrt(np.maximum(merged[:, 4:] / counts - means * means, 0) / (counts - 1))
    return counts[:, 0].astype(np.int64), means, errors


@kernel
def _whole_scores(terms: Floats, starts: Indices) -> Floats:
    sums, scores, stop = np.zeros(WIDTH), np.empty((len(starts), 3)), len(terms)
    for row in range(len(starts) - 1, -1, -1):
        for group in range(starts[row], stop):
            for term in range(WIDTH):
                sums[term] += terms[group, term]
        for model, score in enumerate(_scores(load_columns(sums, 0, 0))):
            scores[row, model] = simd.last(score)
        stop = starts[row]
    return scores


@inline
def _scores(sums: Any) -> Any:
    """The three BIC scores, from a vector for each summed term."""
    size, total, within = sums[SIZE], sums[TOTAL], sums[WITHIN]
    share = simd.splat(1.0) / size
    between = simd.at_least(sums[MEAN_SQUARE] - total * total * share, 0.0)
    log_size, log_sizes, log_within = elementary.log(size), sums[LOG_SIZE], elementary.log(within * share)
    shared = size * _LOG_2_PI_E
    return (
        (shared + size * elementary.log((within + between) * share)) * -0.5 - log_size,
        (shared + size * log_within + log_size + log_sizes) * -0.5,
        (shared + sums[LOG_VARIANCE] + sums[CONSTANT_SIZE] * log_within) * -0.5 - log_sizes,
    )


@lean_kernel
def _add_posteriors(
    terms: Floats,
    key: np.uint64,
    first: int,
    stop: int,
    words: NDArray[np.uint64],
    picks: NDArray[np.uint32],
    scratch: Floats,
    totals: Floats,
) -> None:
    """Add up the count, the three posteriors and their squares. A replicate without variance has no posterior."""
    zero = simd.splat(0.0)
    for start in range(first, stop, _BATCH):
        batch = min(_BATCH, stop - start)
        bootstrap.resample_sums(terms, key, start, batch, words, picks, scratch)
        # Each step has its own loop, which is short enough for the processor to overlap its turns.
        for at in range(0, WIDTH * batch, WIDTH * WIDTH):
            sums = load_columns(scratch, at, WIDTH)
            drawn = where_greater(simd.splat(batch - at / WIDTH), simd.lane_numbers(), sums[WITHIN], zero)
            scores = _scores(sums)
            best = simd.larger(scores[0], simd.larger(scores[1], scores[2]))
            for model in range(3):
                simd.store(scratch, at + WIDTH * model, scores[model] - best)
            simd.store(scratch, at + WIDTH * 3, drawn)
        for at in range(0, WIDTH * batch, WIDTH * WIDTH):
            for place in range(at, at + WIDTH * 3, WIDTH):
                simd.store(scratch, place, elementary.exp(simd.load(scratch, place)))
        for at in range(0, WIDTH * batch, WIDTH * WIDTH):
            weights = simd.load(scratch, at), simd.load(scratch, at + WIDTH), simd.load(scratch, at + WIDTH * 2)
            counts = where_greater(simd.load(scratch, at + WIDTH * 3), zero, simd.splat(1.0), zero)
            scale = where_greater(counts, zero, counts / (weights[0] + weights[1] + weights[2]), zero)
            _add(totals, 0, counts)
            for model in range(3):
                posterior = weights[model] * scale
                _add(totals, 1 + model, posterior)
                _add(totals, 4 + model, posterior * posterior)


@inline
def _add(totals: Floats, row: int, lanes: Any) -> None:
    simd.store(totals, WIDTH * row, simd.load(totals, WIDTH * row) + lanes)
