"""Which features go with invasion, between tumors and within them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, ParameterError, whole_number
from invasion_core.runtime.keywords import spelled_out
from invasion_core.runtime.simd import WIDTH
from invasion_core.runtime.threads import Progress, thread_count, thread_map
from invasion_core.stats import observations
from invasion_core.stats.association_columns import Columns, corrected, describe_tails, describe_tests
from invasion_core.stats.association_regressions import Sample, SampleRegressions, scale_covariates
from invasion_core.stats.blocks import Scratch
from invasion_core.stats.covariates import Covariates, read_covariates
from invasion_core.stats.features import find_features, refuse_shared_ids
from invasion_core.stats.grouping import refuse_units_in_groups
from invasion_core.stats.one_time import refuse_repeats
from invasion_core.stats.ordering import row_type
from invasion_core.stats.pools import BEST_FRACTION, tail_sides
from invasion_core.stats.regression import HIGHEST_DEGREE, RegressionSettings, Sums
from invasion_core.tables.columns import require_column
from invasion_core.tables.frames import as_table
from invasion_core.tables.left_out import no_usable_rows
from invasion_core.tables.objects import judged
from invasion_core.tables.results import result_table
from invasion_core.tables.roles import Names, listed
from invasion_core.values.arrays import Floats, from_numpy

FRACTIONS = (0.05, 0.1, 0.15, 0.2, 0.27, 0.35, 0.5)
_CHUNK_VALUES = 2**18
_CHUNKS_PER_TASK = 16
_MANY_ROWS = 2**20


class Points(NamedTuple):
    """What the tests of one feature regress, net of any covariates."""

    between: pa.Table
    """A row per group: `group`, `n_obs`, and the means `x` and `y`."""
    within: pa.Table
    """A row per organoid: `group`, `input_row` (from 1), the deviations `x` and `y`, and `tail` (-1, 0 or 1)."""


@dataclass(frozen=True)
class AssociationOptions:
    """`Association` describes each."""

    group: str = "tumor"
    value: str = "spectral_power"
    scale: str = "log10"
    feature_table: Any = None
    id: str = "organoid_id"
    adjust: str | Sequence[str] = ()
    degree: int | None = None
    rank: bool = True
    min_size: int = 5
    paper: bool = False
    unit: Names = None
    at: object = None
    threads: int | None = None
    progress: Progress | None = None


class AssociationKeywords(TypedDict, total=False):
    group: str
    value: str
    scale: str
    feature_table: Any
    id: str
    adjust: str | Sequence[str]
    degree: int | None
    rank: bool
    min_size: int
    paper: bool
    unit: Names
    at: object
    threads: int | None
    progress: Progress | None


@spelled_out(AssociationOptions)
def associate(table: Any, features: Names = None, **options: Unpack[AssociationKeywords]) -> pa.Table:
    """A row per feature with its between and within tests. Short for `Association(...).tests()`.

    >>> scores = {"tumor": list("aaabbb"), "spectral_power": [1, 2, 4, 2, 4, 8], "k14": [1, 2, 3, 4, 5, 6]}
    >>> round(associate(scores, "k14", min_size=3)["within_r2"][0].as_py(), 6)
    1.0
    """
    return Association(table, features, **options).tests()


class Association:
    """Scores and features, ready to be tested or plotted.

    Parameters
    ----------
    table : an Arrow, pandas or polars table, with a row per organoid
    features : names of columns. With a `feature_table` they default to all of its features
    feature_table : a second table, with a column `id` or else a column per id; or an array (rows of `table`, features)
    adjust : columns of `table` whose effect is removed. Text is taken as categories
    degree : of the polynomial in each covariate; 1 is a straight line. By default it grows with the size of the study,
        and is 1 without `rank`
    rank : use the normalised ranks of features and covariates
    min_size : leave out groups with fewer organoids
    paper : use the paper's between, within and tail tests, which overstate significance
    unit : the column of replicates, which may be the `group` itself. Groups that have replicates inside or across
        them, as treatments do, are refused
    at : the time whose rows are used, in a table that has several

    A feature with missing values is tested as if those rows were not there.
    """

    @spelled_out(AssociationOptions)
    def __init__(self, table: Any, features: Names = None, **options: Unpack[AssociationKeywords]) -> None:
        given = AssociationOptions(**options)
        table = judged(as_table(table))
        min_size = whole_number("min_size", given.min_size, 1)
        features, adjust = list(map(str, listed(features))), list(map(str, listed(given.adjust)))
        degree = None if given.rank else 1
        if given.degree is not None:
            degree = whole_number("degree", given.degree, 1, HIGHEST_DEGREE)
            if not adjust:
                raise ParameterError("`degree` applies to covariates; name them with `adjust`")
        self._threads, self._progress = thread_count(given.threads), given.progress
        skipped = given.group, given.value, *adjust
        self._features = find_features(table, features, given.feature_table, given.id, skipped)
        covariates = read_covariates(table, adjust)
        counts = len(covariates.columns), degree, covariates.n_indicators
        self._sample, reference = self._draw_sample(table, covariates, min_size, given)
        del covariates
        # Arrow would hoard what reading the labels used, while NumPy asks for more.
        pa.default_memory_pool().release_unused()
        known = self._sample.known
        largest = np.maximum(known.max(axis=1), -known.min(axis=1))
        if not (largest[0] if given.rank else largest.max()) < 1e140:
            raise InputError("the values are too far apart to square")
        scale_covariates(known, given.rank)
        self._origin = observations.origin_of(reference, given.scale)
        noise = observations.rounding_noise(largest[0], reference, given.scale)
        self._settings = RegressionSettings(given.rank, min_size, given.paper, noise, *counts)
        self._tested: Columns = {}

    def _draw_sample(
        self, table: pa.Table, covariates: Covariates, min_size: int, given: AssociationOptions
    ) -> tuple[Sample, float]:
        """The usable rows, and the median from which their values are measured."""
        needs = covariates.checks | {"with no match in the feature table": self._features.rows >= 0}
        seen = observations.observe(table, given.group, given.value, given.scale, needs, given.at)
        if not len(seen.values):
            raise no_usable_rows(seen.left_out)
        refuse_units_in_groups(table, given.group, given.unit)
        refuse_repeats(table, given.group, given.value, given.unit, given.at)
        refuse_shared_ids(self._features, seen.codes, seen.usable, table, given.id)
        sizes = np.bincount(seen.codes)
        if sizes.max() < min_size:
            raise InputError(f"no group has {min_size} usable rows; the largest has {sizes.max()}. Lower `min_size`")
        small = Counter({f"in groups of fewer than {min_size}": int(sizes[sizes < min_size].sum())})
        self.left_out, self._labels = dict(seen.left_out + small), seen.labels
        reference = float(np.median(seen.values))
        order = seen.order()
        rows = np.flatnonzero(seen.usable).astype(row_type(len(table)))[order] if seen.left_out else order
        feature_rows = rows if self._features.data is table else self._features.rows[rows]
        self._features = self._features.alone()
        known = np.empty((1 + len(covariates.columns), len(rows)))
        known[0] = seen.values[order]
        known[0] = observations.from_reference(known[0], reference, given.scale)
        for place, covariate in enumerate(covariates.columns, 1):
            known[place] = covariate[rows]
        codes = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
        return Sample(rows, feature_rows, codes, known), reference

    @property
    def features(self) -> list[str]:
        return self._features.names

    def tests(self) -> pa.Table:
        """A row per feature, for the `between`, `within` and `within_robust` tests.

        Each test has `_p`, `_neg_log10_p`, `_q` (Benjamini-Hochberg) and `_p_holm`; the first two also `_slope` and
        `_r2`, and the last `_sign`. Where a test is null, `status` says why.
        `n_left_out` counts the rows lost to the feature's own gaps.
        """
        if not self._tested:
            self._run(())
        columns = self._tested.copy()
        sizes = np.bincount(self._sample.codes)
        columns["n_left_out"] = sizes[sizes >= self._settings.min_size].sum() - columns["n_obs"]
        for name in ("between", "within", "within_robust"):
            columns |= corrected(name, columns[f"{name}_p"])
        status = columns.pop("status").copy()
        status[list(self._features.faults)] = list(self._features.faults.values())
        return result_table({"feature": self.features, **columns, "status": status.tolist()}, self.left_out)

    def tail_tests(self, fractions: Sequence[float] = FRACTIONS) -> pa.Table:
        """A row per feature and fraction, for the `tail` and `pooled` tests. Each fraction is corrected on its own.

        This does the work of `tests` on the way, so call it first if you want both.
        """
        if not len(fractions):
            raise ParameterError("`fractions` is empty")
        columns = self._run(fractions)
        for name in ("tail", "pooled"):
            by_fraction = [corrected(name, p) for p in columns[f"{name}_p"].T]
            columns |= {key: np.column_stack([each[key] for each in by_fraction]) for key in by_fraction[0]}
        status = columns.pop("status").ravel().tolist()
        leading = {
            "feature": [name for name in self.features for _ in fractions],
            "fraction": np.tile(np.array(fractions, np.float64), len(self.features)),
        }
        flat = {name: column.ravel() for name, column in columns.items()}
        return result_table({**leading, **flat, "status": status}, self.left_out)

    def points(self, feature: str, fraction: float = BEST_FRACTION) -> Points:
        """The data behind one feature's between and within plots."""
        index = self.features.index(require_column(self.features, feature))
        values = self._features.values(index, index + 1, Scratch())
        regressions = self._regressions(values[0], ())
        if regressions is None:
            raise InputError(f"no group has {self._settings.min_size} values of {feature!r}")
        with np.errstate(all="ignore"):
            between_x, within_x = regressions.points(values)
        sample, starts = regressions.sample, regressions.within.offsets[:-1]
        between = {
            "group": self._labels.take(from_numpy(sample.codes[starts])),
            "n_obs": regressions.sizes,
            "x": between_x,
            "y": regressions.between.y + regressions.between.means[0] + self._origin,
        }
        within = {
            "group": self._labels.take(from_numpy(sample.codes)),
            "input_row": np.add(sample.input_rows, 1, dtype=np.int64),
            "x": within_x,
            "y": regressions.within.y,
            "tail": tail_sides(regressions.sizes, fraction),
        }
        return Points(result_table(between), result_table(within))

    def _present(self, feature: Floats) -> np.ndarray:
        return np.isfinite(feature)[self._sample.feature_rows]

    def _regressions(self, feature: Floats, fractions: Sequence[float]) -> SampleRegressions | None:
        sample = self._sample.where(self._present(feature))
        if np.bincount(sample.codes, minlength=1).max() < self._settings.min_size:
            return None
        if sample is not self._sample:
            sample = sample.rescaled(self._settings.rank)
        return SampleRegressions(sample, self._settings, fractions)

    def _run(self, fractions: Sequence[float]) -> Columns:
        """Return the columns of the tail tests, and keep those of the others."""
        count = len(self.features)
        chunk = WIDTH * max(_CHUNK_VALUES // (WIDTH * max(len(self._features.data), len(self._sample.codes))), 1)
        complete = SampleRegressions(self._sample, self._settings, fractions, reused=count > chunk)
        if count < WIDTH // 2 and len(self._sample.codes) > _MANY_ROWS:
            # Together they would take the memory of eight.
            chunk = 1
        step, scratch = min(chunk, 256) * _CHUNKS_PER_TASK, Scratch()

        def run(first: int) -> tuple[Columns, Columns]:
            stop = min(first + step, count)
            with np.errstate(all="ignore"):
                parts = [
                    self._sums(self._features.values(start, min(start + chunk, stop), scratch), complete, scratch)
                    for start in range(first, stop, chunk)
                ]
                sums = np.concatenate(parts, axis=1)
                return describe_tests(sums), describe_tails(sums) if len(fractions) else {}

        tests, tails = zip(*thread_map(run, range(0, count, step), self._threads, self._progress), strict=True)
        self._tested = _joined(tests)
        return _joined(tails)

    def _sums(self, values: Floats, complete: SampleRegressions, scratch: Scratch) -> Floats:
        """Features that turn out to have gaps are done again, together if they miss the same rows."""
        # Few features make one task, which leaves the other threads free for their tails.
        threads = self._threads if len(self.features) < WIDTH and len(self._sample.codes) > _MANY_ROWS else 1
        sums = complete.sums(values, scratch, threads)
        patterns: dict[bytes, list[int]] = {}
        for feature in np.flatnonzero(~np.isfinite(Sums(*sums[1].T).unadjusted_xx)).tolist():
            patterns.setdefault(self._present(values[feature]).tobytes(), []).append(feature)
        for alike in patterns.values():
            regressions = self._regressions(values[alike[0]], complete.fractions)
            sums[:, alike] = regressions.sums(values[alike], scratch) if regressions else 0
        return sums


def _joined(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
