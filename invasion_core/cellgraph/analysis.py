"""Which metrics tell groups and time points apart, how they move, and which groups differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.cellgraph.comparison import MOST_GROUPS, Correction, pair_tables
from invasion_core.cellgraph.decomposition import Decomposition, fit_parafac, fit_svd, fit_tucker, standardise
from invasion_core.cellgraph.evidence import evidence
from invasion_core.cellgraph.names import METRICS
from invasion_core.cellgraph.study import Study
from invasion_core.cellgraph.study_table import read_study
from invasion_core.cellgraph.trends import trend_table
from invasion_core.errors import InputError, between_0_and_1, one_of, whole_number
from invasion_core.tables.columns import list_names
from invasion_core.tables.frames import as_table
from invasion_core.tables.left_out import left_out_notes
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import Names
from invasion_core.values.arrays import from_numpy, to_numpy
from invasion_core.values.wording import counted

_SAME_VALUE = 1e-9


@dataclass(frozen=True)
class Analysis:
    """What `analyze` found. A table that the data cannot support is None.

    Attributes
    ----------
    ranking : a row per metric, by the evidence that groups differ, with the paper's ranking beside it
    top : the first few of those
    trends : a row per group and metric
    ks_tests : a row per pair of groups, metric and period
    ks_matrix : each pair's least adjusted p-value
    models : `tucker` and `parafac`, or `svd`, of the metrics in `modelled`
    study : the replicates; `study.means` is the metric x time x group tensor, with NaN for missing cells
    """

    ranking: pa.Table
    top: list[str]
    trends: pa.Table | None
    ks_tests: pa.Table | None
    ks_matrix: pa.Table | None
    models: dict[str, Decomposition]
    modelled: list[str]
    study: Study
    alpha: float
    correction: Correction
    notes: list[str]

    @property
    def least_p(self) -> NDArray[np.float64] | None:
        """`ks_matrix` as an array, with NaN for a pair that was not tested."""
        return None if self.ks_matrix is None else np.array([to_numpy(column) for column in self.ks_matrix.columns[1:]])

    def findings(self) -> list[str]:
        """The results in a few sentences."""
        fits = [f"{_model_title(name, model)} explains {model.explained:.1%}" for name, model in self.models.items()]
        found = [f"Most influential metrics: {', '.join(self.top)}.", self.study.replicates.sentence]
        if (least := self.least_p) is not None:
            least = least[np.triu_indices(len(least), 1)]
            how = {"holm": "Holm's correction", "bh": "false discovery rate", "none": "no correction"}[self.correction]
            test = "Kolmogorov-Smirnov" if self.correction == "none" else "t tests on the replicates' means"
            found.append(
                f"Pairs of groups that differ: {(least <= self.alpha).sum():,} of {np.isfinite(least).sum():,} tested "
                f"({test} at {self.alpha * 100:g}%, {how})."
            )
        if fits:
            found.append(f"For the paper's ranking, {'; '.join(fits)}.")
        return found


def _model_title(name: str, model: Decomposition) -> str:
    if name == "tucker":
        return f"Tucker3 with a core of {' x '.join(map(str, model.ranks))}"
    return f"{name.upper()} of rank {model.ranks[0]}"


def analyze(
    table: Any,
    *,
    by: str | Sequence[str] = (),
    time: str | None = None,
    unit: Names = None,
    time_order: Sequence[str] = (),
    date_order: str | None = None,
    distance: float | None = None,
    top: int = 5,
    alpha: float = 0.1,
    correction: Correction = "holm",
    seed: int = 0,
) -> Analysis:
    """Rank the metrics of a table with a row per sample, and compare its groups.

    Parameters
    ----------
    by : the columns that name a cell line or other group
    time : the column of time points
    unit : the column of donors, gels or other replicates, if it has no usual name. `"row"` makes each sample one
    time_order : the time points from first to last, where they are not numbers
    date_order : `dmy`, `mdy` or `ymd`, for dates that could be read in two ways
    distance : which distance of a sweep to use
    correction : `holm` and `bh` test every ranked metric. `none` is the paper's rule, on its own `top` metrics
    """
    top, seed = whole_number("top", top, 1), whole_number("seed", seed, 0)
    between_0_and_1("alpha", alpha)
    one_of("correction", correction, get_args(Correction))
    study, reasons = read_study(as_table(table), by, time, time_order, distance, date_order, unit)
    notes = [*left_out_notes(reasons), *study.replicates.notes]
    n_groups, timed = len(study.group_labels), len(study.time_labels) > 1
    if time and not timed:
        notes.append("There is only one time point, so there are no trends.")
    usable = _usable_metrics(study, notes)
    modelled, models, columns = _influence(study, usable, seed, notes)
    # Rounded, so that metrics that tie keep their usual order on any machine.
    by_paper = np.argsort(-columns["influence"].round(9), kind="stable")
    columns = {"paper_rank": np.argsort(by_paper) + 1, **columns}
    paper_order = modelled[by_paper].tolist()

    strength, ratio = evidence(study)
    if np.isnan(strength).all():
        notes.append(
            "Without replicates of several groups or times there is no evidence, so the ranking is the paper's."
        )
    candidates = np.array([*paper_order, *np.setdiff1d(usable, modelled)], np.intp)
    ordered = candidates[np.lexsort((-ratio[candidates].round(9), -strength[candidates].round(9)))]
    order = ordered.tolist()
    ranked = [study.metrics[metric] for metric in order]
    places = np.where(np.isin(ordered, modelled), modelled.searchsorted(ordered), -1)
    head = {"rank": np.arange(1, len(order) + 1), "metric": ranked, "evidence": strength[ordered]}
    ranking = result_table(head | {name: take(from_numpy(values), places) for name, values in columns.items()}, reasons)

    tests = matrix = None
    if n_groups > MOST_GROUPS:
        notes.append(f"No tests between pairs: there are {n_groups:,} groups, and the limit is {MOST_GROUPS}.")
    elif n_groups > 1:
        tested = (paper_order or order)[:top] if correction == "none" else order
        tests, matrix, thinned = pair_tables(study, tested, alpha, correction, seed)
        if set(tests["different"].drop_null().to_pylist()) == {False}:
            notes.append("No pair of groups is shown to differ, so the order of the metrics may be chance.")
        if thinned:
            notes.append(f"{counted(thinned, 'test')} left out samples, to give both groups the same mix of times.")
        if study.replicates.testable and (untested := tests["p_value"].null_count):
            notes.append(f"{counted(untested, 'test')} not made: a group has under two replicates, or none vary.")
    unranked = np.setdiff1d(np.arange(len(study.metrics)), ordered).tolist()
    trends = trend_table(study, order + unranked) if timed else None
    names = [study.metrics[metric] for metric in modelled]
    return Analysis(ranking, ranked[:top], trends, tests, matrix, models, names, study, alpha, correction, notes)


def _influence(
    study: Study, usable: NDArray[np.intp], seed: int, notes: list[str]
) -> tuple[NDArray[np.intp], dict[str, Decomposition], dict[str, NDArray]]:
    """The metrics that the paper's method can rank, its models of them, and its columns of the ranking."""
    timed = len(study.time_labels) > 1
    if timed:
        data = study.means
    elif len(study.group_labels) >= 3:
        data = study.means[:, 0]
    else:
        # Two standardised group means are +-0.707 for every metric, which would rank them all alike.
        data = study.values
    scarce, constant = _flaws(data)
    modelled = usable[(np.isin(study.metrics, METRICS) & ~scarce & ~constant)[usable]]
    if len(modelled) < 2:
        return modelled[:0], {}, {"influence": np.empty(0)}
    data = standardise(data[modelled])
    if missing := int(np.isnan(data).sum()):
        notes.append(f"{missing:,} of {data.size:,} cells have no value, and are masked in the fits.")
    if not timed:
        svd = fit_svd(data, seed)
        return modelled, {"svd": svd}, {"influence": np.abs(svd.factors[0]).sum(axis=1)}
    return modelled, *_tensor_influence(data, study.signal[modelled], seed)


def _flaws(data: NDArray) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which metrics are mostly undefined, and which of the others are constant."""
    rows = data.reshape(len(data), -1)
    known = ~np.isnan(rows)
    scarce = known.sum(axis=1) < max(known.any(axis=0).sum() / 2, 2)
    high, low = np.fmax.reduce(rows, axis=1), np.fmin.reduce(rows, axis=1)
    return scarce, ~scarce & (high - low <= _SAME_VALUE * np.maximum(abs(high), abs(low)))


def _usable_metrics(study: Study, notes: list[str]) -> NDArray[np.intp]:
    scarce, constant = _flaws(study.values)
    for reason, dropped in (("undefined in most replicates", scarce), ("the same throughout", constant)):
        if dropped.any():
            notes.append(f"Not ranked, being {reason}: {list_names(np.array(study.metrics)[dropped].tolist())}.")
    usable = np.flatnonzero(~scarce & ~constant)
    if len(usable) < 2:
        raise InputError("fewer than two metrics vary between the samples. Does the distance suit their coordinates?")
    return usable


def _tensor_influence(data: NDArray, signal: NDArray, seed: int) -> tuple[dict[str, Decomposition], dict[str, NDArray]]:
    tucker = fit_tucker(data, seed)
    models = {"tucker": tucker, "parafac": fit_parafac(data, tucker, seed)}
    columns: dict[str, NDArray] = {}
    for name, model in models.items():
        columns |= {f"{name}_t_squared": model.t_squared, f"{name}_residual": model.squared_residuals}
    # The paper picks the upper right of each influence plot. The floor keeps a perfect fit's rounding out of it.
    floor = 1e-3 * data[0].size
    floors = {name: floor if "residual" in name else 0 for name in columns}
    shares = [values / max(values.max(), floors[name]) for name, values in columns.items()]
    # A metric that is pure noise resembles no other, and would otherwise come first.
    return models, {"influence": signal * np.mean(shares, axis=0), "signal_share": signal, **columns}
