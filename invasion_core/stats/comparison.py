"""Did a treatment change a score? Each arm against the control, on the study's own replicates."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, ParameterError, between_0_and_1, one_of
from invasion_core.runtime.keywords import spelled_out
from invasion_core.runtime.threads import Progress
from invasion_core.stats.arms import Arms, find_arms, has_dose_series
from invasion_core.stats.cell_sums import NO_LOGARITHM, CellSums, sum_cells
from invasion_core.stats.dose_series import describe_series
from invasion_core.stats.multiplicity import holm
from invasion_core.stats.observations import check_scale
from invasion_core.stats.replicates import Replicates, replicate_means
from invasion_core.stats.summaries import sums_by_code
from invasion_core.tables.columns import make_room
from invasion_core.tables.design import (
    StudyDesign,
    design_columns,
    find_design,
    grouping_only,
    is_each_row,
    object_noun,
)
from invasion_core.tables.endpoints import ALL_TIMES, endpoint_columns, find_endpoint
from invasion_core.tables.frames import as_table
from invasion_core.tables.groups import Rows, group_rows, members
from invasion_core.tables.left_out import left_out_notes, no_usable_rows
from invasion_core.tables.objects import AT_START, BEYOND_START, judged
from invasion_core.tables.results import OK, result_table, take
from invasion_core.tables.roles import (
    Names,
    columns_named,
    columns_with_roles,
    find_role,
    listed,
    named_column,
    named_columns,
)
from invasion_core.tables.widths import check_widths, depends_on_width
from invasion_core.values.arm_names import doses_with_units
from invasion_core.values.arrays import from_numpy
from invasion_core.values.labels import label_text

Record = dict[str, Any]

_CURVE = ("trend_per_dose", "trend_p_value", "ec50", "ec50_low", "ec50_high", "hill", "at_no_dose", "at_full_dose")
_ROW_NUMBER = "row number"
_MOST_WITHOUT_LOGARITHM = 0.1
_OF_PROTRUSIONS = ("n_protrusions", "protrusion_length", "protrusion_length_max", "protrusion_area")
_OFTEN_ZERO = (
    *_OF_PROTRUSIONS,
    *(f"core_{name}" for name in _OF_PROTRUSIONS),
    *("detached_count", "detached_area", "area_gained"),
)


def usual_scale(value: Names) -> str:
    """Zero has no logarithm, so measures that are often zero are compared as they are."""
    return "linear" if columns_named(listed(value), _OFTEN_ZERO) else "log10"


@dataclass(frozen=True)
class Question:
    """What to compare. `compare` says what each field means."""

    treatment: str | None = None
    control: object = None
    unit: Names = None
    value: Names = "spectral_power"
    adjust: Names = None
    by: Names = None
    dose: str | None = None
    pairs: Literal["control", "all"] = "control"
    scale: str | None = None
    confidence: float = 0.95
    at: object = None

    def __post_init__(self) -> None:
        check_scale(self.chosen_scale)
        one_of("pairs", self.pairs, ("control", "all"))
        between_0_and_1("confidence", self.confidence)
        if not listed(self.value):
            raise ParameterError("`value` must name a column")

    def for_columns(self, names: Sequence[str]) -> "Question":
        """The same, with each column spelled as in `names`."""
        dose = self.dose and named_column(names, self.dose, "dose")
        treatment = find_role(names, "treatment", self.treatment)
        if not treatment and (self.control is None or not dose):
            # Without it, two drugs at one dose would be pooled.
            free = [name for name in names if name not in columns_named(names, listed(self.by))]
            treatment = find_role(free, "compound")
        treatment = treatment or dose
        if not treatment:
            raise InputError("no column is called treatment. Name the one that holds the arms with `treatment`")
        value = named_columns(names, self.value, "value")
        adjust, by = named_columns(names, self.adjust, "adjust"), named_columns(names, self.by, "by")
        uses = Counter([*{treatment, dose or treatment}, *value, *adjust, *by])
        if twice := [name for name, count in uses.items() if count > 1]:
            raise ParameterError(f"column {twice[0]!r} can be only one of `treatment`, `value`, `adjust` and `by`")
        return replace(self, treatment=treatment, dose=dose, value=value, adjust=adjust, by=by)

    @property
    def chosen_scale(self) -> str:
        return usual_scale(self.value) if self.scale is None else self.scale

    def unnamed_doses(self, names: Sequence[str]) -> list[str]:
        """The columns of doses that play no part yet."""
        taken = [*self.labels, *self.measures, *columns_named(names, listed(self.unit))]
        return [] if self.dose else [name for name in columns_with_roles(names, "concentration") if name not in taken]

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys([*listed(self.treatment), *listed(self.dose), *listed(self.by)]))

    @property
    def measures(self) -> list[str]:
        return [*listed(self.value), *listed(self.adjust)]

    def keys(self, names: Sequence[str]) -> list[str]:
        """Those of `names` that tell cells apart."""
        taken = [*self.labels, *self.measures]
        found = [*design_columns(names, self.unit, taken), *endpoint_columns(names, self.at, taken)]
        return list(dict.fromkeys([*self.labels, *found, *self.unnamed_doses(names)]))


class CompareOptions(TypedDict, total=False):
    treatment: str | None
    control: object
    unit: Names
    value: Names
    adjust: Names
    by: Names
    dose: str | None
    pairs: Literal["control", "all"]
    scale: str | None
    confidence: float
    at: object


@dataclass(frozen=True)
class Comparison:
    table: pa.Table
    """A row per comparison."""
    units: pa.Table
    """A row per replicate and arm, with `value`, `arm`, `unit`, `n_obs` and `mean`, which is geometric on log10."""
    doses: pa.Table | None
    """A row per treatment that has doses: its trend and curve."""
    notes: tuple[str, ...]
    question: Question
    """With the columns and the scale that were found."""


@spelled_out(Question)
def compare(table: Any, **options: Unpack[CompareOptions]) -> pa.Table:
    """Compare each arm with the control, on the mice, donors or experiments that were its replicates.

    Parameters
    ----------
    table : an Arrow, pandas or polars table with a row per organoid
    treatment, control : the column of arms, and the arm that the others are compared with
    unit : the columns that group rows, if their names do not say so. `"row"` makes each row a replicate
    value : one or more columns to compare
    adjust : covariates to hold fixed, such as `"area"`
    by : columns whose groups are each analysed apart
    dose : a column of doses. Each is an arm, and each treatment gets a test of trend and a curve with its EC50.
        By default, a column with a dose's heading if an arm has several doses in it
    at : the time at which a time course is compared. By default the last that all arms have; `"all"` takes the mean
    pairs : `"all"` compares every arm with every other
    scale : `"log10"` gives a `ratio` of geometric means, and `"linear"` a `difference` of means. By default
        log10, but linear for protrusions, detached cells and `area_gained`

    Returns
    -------
    A row per comparison, with the effect and its interval, `p_value`, `p_adjusted` (Holm's, over the whole table),
    `n_units`, `n_obs`, and a sentence in `replicates`. `status` says why a row has no p-value.
    """
    return compare_arms(table, **options).table


@spelled_out(Question)
def compare_arms(table: Any, **options: Unpack[CompareOptions]) -> Comparison:
    """`compare`, with the replicates' means, the dose curves and the notes beside its table."""
    return compare_pieces([judged(as_table(table))], Question(**options))


def compare_pieces(
    tables: Iterable[pa.Table], question: Question, threads: int | None = None, progress: Progress | None = None
) -> Comparison:
    """`compare_arms` on the pieces of a table, in flat memory."""
    pieces = iter(tables)
    first = next(pieces)
    question = question.for_columns(first.column_names)
    scale, noun = question.chosen_scale, object_noun(first.column_names)
    keys = grouping_only(first, question.keys(first.column_names), [*listed(question.unit), *question.labels])
    # Here a faulty dose can still be named by its row.
    doses_with_units(first, question.dose)
    pieces = chain([first], pieces)
    if is_each_row(first.column_names, question.unit):
        whole = pa.concat_tables(pieces)
        pieces = iter([whole.append_column(_ROW_NUMBER, from_numpy(np.arange(len(whole))))])
        keys.append(_ROW_NUMBER)
    del first
    sums = sum_cells(pieces, keys, listed(question.value), listed(question.adjust), scale, threads, progress)
    if not sums.products[:, :, 0, 0].any():
        raise no_usable_rows(sums.left_out)
    _refuse_many_zeros(sums, listed(question.value))
    treatment = listed(question.treatment)[0]
    unnamed = question.unnamed_doses(sums.labels.column_names)
    found = next((name for name in unnamed if has_dose_series(sums.labels, treatment, name)), None)
    question = replace(question, dose=question.dose or found, scale=scale)
    arms = find_arms(sums.labels, treatment, question.control, question.dose, question.pairs == "all")
    analysis = _Analysis(question, sums, arms, noun)
    if found:
        analysis.notes.insert(0, f"Each dose in column {found!r} is an arm of its own.")
    return analysis.run()


def _refuse_many_zeros(sums: CellSums, values: Sequence[str]) -> None:
    """A drug that brings a count to zero would lose just the rows that show its effect."""
    for name, n_usable in zip(values, sums.products[:, :, 0, 0].sum(axis=0), strict=True):
        n_zeros = sums.left_out[NO_LOGARITHM.format(name)]
        zero_is_a_result = columns_named([name], _OFTEN_ZERO + BEYOND_START)
        if n_zeros > (0 if zero_is_a_result else _MOST_WITHOUT_LOGARITHM * (n_usable + n_zeros)):
            raise InputError(
                f"{n_zeros:,} rows have a {name} of zero or less, which has no logarithm, and leaving them out "
                "would bias the ratio. Add `scale='linear'`, or remove them if they are failed measurements"
            )


class _Analysis:
    """Gathers the records of each stratum and value."""

    def __init__(self, question: Question, sums: CellSums, arms: Arms, noun: str) -> None:
        self.question, self.sums, self.arms, self.noun = question, sums, arms, noun
        self.other_times: dict[tuple[int, str], int] = {}
        self.treatment = listed(question.treatment)[0]
        place = sums.labels.column_names.index(self.treatment)
        self.labels = sums.labels.set_column(place, self.treatment, from_numpy(arms.codes))
        self.strata = group_rows(sums.labels, listed(question.by), natural=True)
        self.left_out = Counter(sums.left_out)
        self.rows, self.units, self.series = list[Record](), list[Record](), list[Record]()
        self.notes = [f"Doses and EC50s are in {arms.dose_unit}."] if arms.dose_unit else []

    def run(self) -> Comparison:
        has_arm, has_stratum = self.arms.codes >= 0, self.strata.codes >= 0
        usable = self.sums.products[:, :, 0, 0].max(axis=1)
        self.left_out[f"with no {' or '.join(self.question.labels)}"] += int(usable[~(has_arm & has_stratum)].sum())
        labelled = np.flatnonzero(has_arm & has_stratum)
        for stratum, places in enumerate(members(self.strata.codes[labelled], len(self.strata.firsts))):
            for value in range(len(self.sums.origins)):
                self._analyse(stratum, value, labelled[places], self.question.at)
        for (_, reason), count in self.other_times.items():
            self.left_out[reason] += count
        if not self.rows:
            causes = [*left_out_notes(self.left_out), *self.notes]
            raise InputError(" ".join([f"column {self.treatment!r} has no two arms to compare.", *causes]))
        for row, adjusted in zip(self.rows, holm([row["p_value"] for row in self.rows]), strict=True):
            row["p_adjusted"] = adjusted
        doses = self._table(self.series) if self.series else None
        notes = tuple(dict.fromkeys(self.notes))
        return Comparison(self._table(self.rows), self._table(self.units), doses, notes, self.question)

    def _design(self, cells: Rows, value: int) -> StudyDesign:
        table = self.labels.take(from_numpy(cells))
        counts = self.sums.products[cells, value, 0, 0].astype(np.intp)
        design = find_design(table, self.treatment, unit=self.question.unit, ignore=self.question.labels, counts=counts)
        return replace(design, arms=self.arms.codes[cells], arm_names=self.arms.names)

    def _analyse(self, stratum: int, value: int, cells: Rows, at: object) -> None:
        name = listed(self.question.value)[value]
        counts = self.sums.products[:, value, 0, 0]
        cells = cells[counts[cells] > 0]
        present = np.unique(self.arms.codes[cells]).tolist()
        pairs = [pair for pair in combinations(present, 2) if pair[0] == 0 or self.question.pairs == "all"]
        if not present and self.left_out[AT_START]:
            # The first day has no invasion to compare, and its rows are accounted for.
            return
        if not pairs:
            by = "/".join(listed(self.question.by))
            place = f" at {by} {self.strata.names()[stratum]}" if by else ""
            lacking = "a treated arm" if 0 in present else "the control"
            self.notes.append(f"No usable {name}{place} is from {lacking}, so nothing is compared there.")
            return
        design = self._design(cells, value)
        unit = design.replicates()
        if (unit.codes < 0).any():
            reason = f"with no {unit.column}"
            self.left_out[reason] += int(counts[cells[unit.codes < 0]].sum()) if value == 0 else 0
            self._analyse(stratum, value, cells[unit.codes >= 0], at)
            return
        labels = self.labels.take(from_numpy(cells))
        ignore = [*self.question.labels, *columns_named(labels.column_names, listed(self.question.unit))]
        # A row that is its own replicate cannot recur, but its arm can.
        recurring = design.arms if _ROW_NUMBER in labels.column_names else unit.codes
        endpoint = find_endpoint(labels, design.arms, recurring, at, ignore)
        if endpoint and not endpoint.rows.all():
            self.other_times.setdefault((stratum, endpoint.reason), int(counts[cells[~endpoint.rows]].sum()))
            # A finer column may only say when each organoid was imaged on that day.
            self._analyse(stratum, value, cells[endpoint.rows], ALL_TIMES)
            return
        self.notes += design.notes
        if design.repeated:
            self.notes.append(f"The rows of one {design.repeated.column!r} count once, by their mean.")
        replicates = replicate_means(self.sums.products[cells, value], design)
        origin = self.sums.origins[value, 1]
        common = {"stratum": stratum, "value": name}
        self._add_units(common, cells, design, replicates, origin)
        curves = self._add_series(common, present, replicates, origin) if self.question.dose else {}
        for control, arm in pairs:
            names = self.arms.names[arm], self.arms.names[control]
            row = common | {"comparison": " vs ".join(names), "arm": names[0], "control": names[1]}
            row |= self._effect(value, cells, design, replicates, control, arm)
            if self.question.dose:
                row |= {"dose": self.arms.doses[arm]} | curves[self.arms.treatments[arm]]
            self.rows.append(row)

    def _effect(
        self, value: int, cells: Rows, design: StudyDesign, replicates: Replicates, control: int, arm: int
    ) -> Record:
        unit = design.replicates()
        before, after = (np.unique(unit.codes[design.arms == side]) for side in (control, arm))
        shared = np.intersect1d(before, after)
        if len(shared) == 1 and min(len(before), len(after)) == 1:
            # Only one donor or plate has both arms, so the evidence lies one level down, within it.
            own = cells[(unit.codes == shared[0]) & np.isin(design.arms, [control, arm])]
            within = self._design(own, value)
            if within.unit and within.unit.relation != "confounded" and (within.unit.codes >= 0).all():
                self.notes += within.notes
                means = replicate_means(self.sums.products[own, value], within)
                return self._effect(value, own, within, means, control, arm)
        if depends_on_width(listed(self.question.value)[value]):
            paired = np.isin(unit.codes, shared) | (len(shared) < min(len(before), len(after)))
            sides = [paired & (design.arms == side) for side in (control, arm)]
            widths = [sums_by_code(self.sums.widths[cells[side], value], unit.codes[side]) for side in sides]
            self.notes += check_widths(widths, [self.arms.names[control], self.arms.names[arm]])
        estimate = replicates.contrast(control, arm)
        n_units = len(before) + len(after) - len(shared)
        relation = "nested" if len(shared) < 2 else "paired" if len(shared) == n_units else "partly paired"
        if relation == "partly paired" and len(shared) == min(len(before), len(after)):
            self.notes.append(
                f"{self.arms.names[arm]} vs {self.arms.names[control]} is tested on the {unit.counted(len(shared))} "
                "with both arms."
            )
        status = OK
        if len(before) == len(after) == 1:
            relation = status = "confounded"
        elif np.isnan(estimate.variance[0]):
            status = "too_few_units"
            self.notes.append(
                f"A row marked too_few_units has no p-value: an arm has only {unit.counted(1)}, "
                "or too few to tell it from the blocks and covariates."
            )
        elif np.sqrt(estimate.variance[0]) <= 1e-12 * np.abs(replicates.means).max():
            status = "no_variation"
        known = 1.0 if status == OK else np.nan
        bounds = estimate.effect[0] + estimate.margin(self.question.confidence)[0] * np.array([-known, known])
        name = "ratio" if self.question.scale == "log10" else "difference"
        counts = self.sums.products[cells, value, 0, 0].astype(np.intp)
        return {
            name: self._unscaled(estimate.effect[0]),
            f"{name}_low": self._unscaled(bounds[0]),
            f"{name}_high": self._unscaled(bounds[1]),
            "p_value": known * estimate.p_value[0],
            "p_adjusted": np.nan,
            "df": known * estimate.df[0],
            "n_units": n_units,
            "n_obs": int(replicates.n_obs[np.isin(replicates.arms, [control, arm])].sum()),
            "unit": unit.column,
            "design": relation,
            "replicates": design.describe(counts, [arm, control], self.noun),
            "status": status,
        }

    def _add_units(
        self, common: Record, cells: Rows, design: StudyDesign, replicates: Replicates, origin: float
    ) -> None:
        column = design.replicates().column
        own = self.labels[column if column in self.labels.column_names else _ROW_NUMBER]
        names = own.take(from_numpy(cells[replicates.cells])).to_pylist()
        means = self._unscaled(origin + replicates.means)
        for arm, name, n_obs, mean in zip(replicates.arms, names, replicates.n_obs, means, strict=True):
            found = {"arm": self.arms.names[arm], "unit": label_text(name), "n_obs": int(n_obs), "mean": mean}
            self.units.append(common | found)

    def _add_series(
        self, common: Record, present: list[int], replicates: Replicates, origin: float
    ) -> dict[str, Record]:
        curves = {}
        for name in dict.fromkeys(self.arms.treatments[arm] for arm in present if arm):
            arms = [0, *(arm for arm in present if arm and self.arms.treatments[arm] == name)]
            found = describe_series(
                replicates, arms, self.arms.doses[arms], origin, self.question.chosen_scale, self.question.confidence
            )
            curves[name] = dict.fromkeys(_CURVE, np.nan) | found
            self.series.append(common | {"treatment": name, "n_doses": len(arms) - 1} | curves[name])
        return curves

    def _unscaled(self, number: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.power(10.0, number) if self.question.scale == "log10" else number

    def _table(self, records: list[Record]) -> pa.Table:
        listing = {name: [record[name] for record in records] for name in records[0]}
        columns = {name: own if isinstance(own[0], str) else np.array(own) for name, own in listing.items()}
        strata = np.asarray(columns.pop("stratum"))
        base = None
        if self.question.by:
            base = take(self.strata.labels, strata).rename_columns(make_room(listed(self.question.by), columns))
        return result_table(columns, +self.left_out, base=base)
