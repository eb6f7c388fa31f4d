"""The gathered scores, with their columns found and their statistics computed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core import fingerprints
from invasion_core.contours import Contours
from invasion_core.errors import InputError, ParameterError
from invasion_core.fingerprints import Floats, Indices
from invasion_core.layouts.attributes import MICROMETRES
from invasion_core.pipeline.report.inputs import SCORE
from invasion_core.pipeline.report.sample import FLAGS, Gathered, flag, gather_again
from invasion_core.report.outlines.axes import SCORE_LABEL, measure_label, measure_name
from invasion_core.report.outlines.inference import Plot, plot_of
from invasion_core.shape.calibration import in_true_lengths
from invasion_core.shape.scoring import score_parts
from invasion_core.stats.arms import find_arms
from invasion_core.stats.association import Association
from invasion_core.stats.comparison import Comparison, Question, compare_pieces
from invasion_core.stats.grouping import is_subject, refuse_units_in_groups, units_in_groups
from invasion_core.stats.groups import sum_groups
from invasion_core.stats.models import compare_models
from invasion_core.stats.variance import variance_components
from invasion_core.tables.columns import find_column, fold_name, require_column
from invasion_core.tables.design import StudyDesign, Tier, find_design, grouping_only, is_each_row, object_noun
from invasion_core.tables.endpoints import ALL_TIMES, endpoint_columns, find_endpoint
from invasion_core.tables.groups import distinct_rows, group_rows
from invasion_core.tables.object_rules import SERIES, TRACK
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import columns_named, columns_with_roles, find_role, listed, named_column, usual_names
from invasion_core.values.arm_names import usual_control
from invasion_core.values.arrays import from_numpy, from_strings, is_text, validity_bitmap
from invasion_core.values.file_names import path_in_cell
from invasion_core.values.labels import read_labels
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import format_cell

Result = TypeVar("Result")

COLUMNS = (
    *("source", "status", "unit", "area", "effective_diameter", "n_vertices", TRACK, SERIES),
    *usual_names("well", "plate", "time"),
)
"""What a report reads, beside the columns that the user names."""
PLOTTED_FEATURES = 12
MIXED_UNITS = "mixed units"

_MOST_ARMS_IN_PAIRS = 6
# The sections make their plurals with an s.
_NOUNS = {"mouse": "animal", "person": "donor", "batch": "replicate"}
_UNITS = dict.fromkeys(MICROMETRES, "\u00b5m") | {"px": "px"}


@dataclass(frozen=True)
class ReportSettings:
    group: str | None
    features: Sequence[str]
    scale: str
    min_size: int
    replicates: int
    clusters: int | None
    seed: int
    treatment: str | None
    control: str | None
    unit: Sequence[str]
    dose: str | None
    at: object


class Associations(NamedTuple):
    tests: pa.Table
    tails: pa.Table
    plots: list[Plot | str]
    given_size: dict[str, dict[str, Any]]
    """Each feature's row of tests after adjusting for size, if sizes are known."""
    left_out: dict[str, int]


class Heterogeneity(NamedTuple):
    variance: dict[str, Any]
    models: pa.Table
    left_out: dict[str, int]


def attempt(work: Callable[[], Result]) -> Result | str:
    """The result, or the reason why the data cannot give one."""
    try:
        return work()
    except InputError as error:
        return str(error)


def _plot(study: Association, feature: str) -> Plot:
    plot = plot_of(study.points(feature))
    _release_arrow_memory()
    return plot


def _release_arrow_memory() -> None:
    """Arrow would hoard what it has used, while NumPy asks for more."""
    pa.default_memory_pool().release_unused()


class Study:
    """The data of one report. `analyse` adds the statistics."""

    def __init__(self, gathered: Gathered, settings: ReportSettings) -> None:
        self.gathered, self.settings = gathered, settings
        self.source, self.threads = gathered.source, gathered.source.request.threads
        names = list(self.source.names)
        self.value = require_column(self.scores.column_names, self.source.request.value, "value")
        self.group = require_column(names, settings.group, "group") if settings.group else find_column(names, "tumor")
        self.treatment = self._find_treatment(names)
        self.object_noun = object_noun(names)
        self.time = self._keep_one_time()
        self.n_scored = int(np.isfinite(numbers(self.scores, self.value)).sum())
        self.design: StudyDesign | None = None
        self.effects: Comparison | None = None
        self.control: str | None = None
        self._control_rows: Indices | None = None
        self.noun = "tumor" if fold_name(self.group or "") in ("tumor", "tumour") else "group"
        if self.treatment:
            self._compare_arms(self.treatment)
        self.features = list(dict.fromkeys(require_column(names, name, "feature") for name in settings.features))
        for name in self.features:
            numbers(self.scores, name)
        if not self.features and not self.treatment and self.unit != MIXED_UNITS:
            self.features = [name for name in [self.measure("area")] if name and name != self.value]
        self.groups = self._encoded_groups()
        _release_arrow_memory()
        self.well = find_role(self.scores.column_names, "well")
        self.plate = find_role(self.scores.column_names, "plate")
        self.score_name = "score" if fold_name(self.value) == fold_name(SCORE) else measure_name(self.value)
        self.score_label = SCORE_LABEL if self.score_name == "score" else measure_label(self.value, self.unit)

    @property
    def scores(self) -> pa.Table:
        return self.gathered.scores.read()

    @cached_property
    def values(self) -> Floats:
        """Not held before they are asked for, which is after the feature tests have had their memory."""
        return numbers(self.scores, self.value)

    def _encoded_groups(self) -> pa.Array:
        """Encoded once, so that no later step hashes a million names again."""
        if self.group:
            codes, labels = read_labels(self.scores[self.group], self.group)
        else:
            codes, labels = np.zeros(len(self.scores), np.int32), from_strings(["all"])
        indices = from_numpy(codes.astype(np.min_scalar_type(-1 - len(labels))), validity_bitmap(codes >= 0))
        return pa.DictionaryArray.from_arrays(indices, labels)

    def _find_treatment(self, names: list[str]) -> str | None:
        """Groups that have replicates inside or across them are the arms of a treatment, whatever they are called."""
        settings = self.settings
        treatment = named_column(names, settings.treatment, "treatment") if settings.treatment else None
        if settings.group and self.group:
            if treatment not in (None, self.group):
                refuse_units_in_groups(self.scores, self.group)
            elif treatment or settings.control is not None or units_in_groups(self.scores, self.group, settings.unit):
                return self.group
        if not treatment and settings.control is not None:
            raise ParameterError("`control` is one arm of a treatment; name that column with `treatment`")
        if not treatment and settings.dose:
            return named_column(names, settings.dose, "dose")
        if not (treatment or settings.group) and settings.unit:
            raise ParameterError("`unit` holds the replicates of a treatment; name that column with `treatment`")
        return treatment

    def _design_of(self, treatment: str) -> StudyDesign:
        unit, names = self.settings.unit, self.scores.column_names
        keys = Question(treatment, unit=unit, value=self.value).keys(names)
        labels = self.scores.select(grouping_only(self.scores, keys, [*unit, treatment]))
        return find_design(labels, treatment, unit=unit)

    def _keep_one_time(self) -> str | None:
        """Narrow a time course to its endpoint, and name that."""
        settings, scores = self.settings, self.scores
        parts = [*listed(self.group), *listed(self.treatment), *settings.unit, *settings.features, self.value]
        ignore = columns_named(scores.column_names, parts)
        is_course = self.treatment or SERIES in scores.column_names or settings.at is not None
        if not endpoint_columns(scores.column_names, settings.at, ignore) or not is_course:
            return None
        arms = group_rows(scores, listed(self.treatment or self.group)).codes
        if self.treatment:
            level = self._design_of(self.treatment).replicates()
            units = arms if is_each_row(scores.column_names, settings.unit) else level.codes
        else:
            units = group_rows(scores, columns_named(scores.column_names, [SERIES])).codes
        scored = np.isfinite(numbers(scores, self.value))
        endpoint = find_endpoint(scores, np.where(scored, arms, -1), units, settings.at, ignore)
        if endpoint is None or endpoint.rows.all():
            return None
        self.gathered = gather_again(self.gathered, endpoint, settings.seed)
        return endpoint.name

    def _compare_arms(self, treatment: str) -> None:
        """Unless other groups were named, the rest of the report is then about the replicates."""
        settings, names = self.settings, self.scores.column_names
        arms = read_labels(self.scores[treatment], treatment).names
        control = usual_control(arms) if settings.control is None else settings.control
        if control is None and not settings.dose and len(arms) > _MOST_ARMS_IN_PAIRS:
            raise InputError(
                f"column {treatment!r} has {len(arms):,} arms; name the one that the others are compared with in "
                f"`control`. If each is itself one replicate, as a tumor is, give `group={treatment!r}` and "
                f"`unit={treatment!r}`"
            )
        question = Question(treatment, control, settings.unit, self.value, scale=settings.scale)
        question = replace(question, dose=settings.dose, at=ALL_TIMES)
        if control is None and not settings.dose:
            question = replace(question, pairs="all")
        self.effects = compare_pieces([self.scores], question, self.threads)
        dose = self.effects.question.dose
        found = find_arms(self.scores, treatment, control, dose, question.pairs == "all")
        if dose or control is not None:
            self.control, self._control_rows = found.names[0], np.flatnonzero(found.codes == 0)
        if dose:
            # From here on, each dose is an arm.
            column = take(from_strings(found.names), found.codes)
            self.gathered.scores.hold(self.scores.set_column(names.index(treatment), treatment, column))
        self.design = self._design_of(treatment)
        if settings.group and self.group != treatment:
            if self.noun == "group":
                # Beside a treatment, "groups differ" would be read as its effect.
                self.noun = _NOUNS.get(str(self.group).lower(), str(self.group))
            return
        self.group = None
        subjects = [level for level in self.design.levels if is_subject(level.column) and level.n_units > 1]
        level = subjects[0] if subjects else self.design.replicates()
        if level.tier == Tier.OBJECT or self.design.repeated or level.n_units >= self.n_scored:
            return
        self.group = level.column
        self.noun = _NOUNS.get(level.noun, level.noun)
        if len(read_labels(self.scores[level.column], level.column).values) < level.n_units:
            # Replicates that only share a name, as wells do, must stay apart.
            outer = [each.column for each in takewhile(lambda each: each is not level, self.design.levels)]
            if level.tier == Tier.SUBJECT:
                outer += columns_with_roles(names, "litter", "cage")
            named = group_rows(self.scores, [*outer, treatment, level.column])
            self.group = f"{level.column} in {treatment}"
            labels = take(from_strings(named.names()), named.codes)
            self.gathered.scores.hold(self.scores.append_column(self.group, labels))

    @cached_property
    def n_tracks(self) -> int | None:
        """How many organoids the scored rows show, if they were tracked and some recur."""
        if not {TRACK, SERIES}.issubset(self.scores.column_names):
            return None
        # Tracks count from 1 in each run, so those of two runs differ only by their labels.
        labels = [name for name in (self.group, self.treatment, self.plate, self.well) if name]
        rows = self.scores.select(list(dict.fromkeys([TRACK, SERIES, *labels])))
        rows = rows.filter(from_numpy(np.isfinite(self.values)))
        tracked = rows.filter(rows[TRACK].is_valid())
        count = len(distinct_rows(tracked, tracked.column_names)[1]) + len(rows) - len(tracked)
        return count if count < len(rows) else None

    @property
    def repeated(self) -> bool:
        """Whether an organoid stands in several rows."""
        return bool(self.n_tracks or (self.design and self.design.repeated))

    def column(self, name: str) -> str | None:
        return find_column(self.gathered.scores.names, name)

    def measure(self, name: str) -> str | None:
        """The column, unless it is the user's own and holds words."""
        column = self.column(name)
        if column is None or isinstance(attempt(partial(numbers, self.scores, column)), str):
            return None
        return column

    def analyse(self) -> None:
        """Each of the first three becomes a result, or the reason why there is none."""
        no_groups = "there is no column 'tumor'; name the column of groups with `group`"
        if self.repeated:
            no_groups = "an organoid stands in several rows, so rows are not independent; give one row for each"
        group = None if self.repeated else self.group
        self.associations = attempt(partial(self._associate, group)) if group else no_groups
        self.heterogeneity = attempt(self._compare) if group else no_groups
        self.clusters = attempt(self._cluster)
        self.flags = self._flags()

    def _flags(self) -> dict[str, NDArray[np.bool_]]:
        """The scored rows that have each flag. Crossings are sought in the outlines that were kept."""
        flags = {name: flag(self.scores, name) for name in FLAGS}
        if (kept := self.gathered.outlines) is not None:
            measured = score_parts([kept], replace(self.source.request.shape, measures=True), False, self.threads)
            flags["self_crossing"][self.gathered.rows[flag(measured, "self_crossing")]] = True
        return {FLAGS[name]: rows & np.isfinite(self.values) for name, rows in flags.items()}

    def _untreated(self, table: pa.Table) -> pa.Table:
        """The rows of the control arm. With the others, a treatment's effect would pass for variance or for a link."""
        if not self.treatment:
            return table
        if self._control_rows is None:
            raise InputError("this needs a single arm, and none is the control; choose one with `control`")
        return take(table, self._control_rows)

    def _compare(self) -> Heterogeneity:
        rows = self._untreated(result_table({"value": from_numpy(self.values), "group": self.groups}))
        sums = sum_groups(rows["value"], rows["group"], scale=self.settings.scale)
        common: dict[str, Any] = {"replicates": self.settings.replicates, "seed": self.settings.seed}
        variance = variance_components(sums, threads=self.threads, **common).to_pylist()[0]
        return Heterogeneity(variance, compare_models(sums, threads=self.threads, **common), sums.left_out)

    def _associate(self, group: str) -> Associations:
        if not self.features:
            raise InputError("name one with `features`")
        given_size = {}
        if self.size and (others := [name for name in self.features if name != self.size]):
            adjusted = attempt(lambda: self._association(group, others, [str(self.size)]).tests())
            if not isinstance(adjusted, str):
                given_size = {row["feature"]: row for row in adjusted.to_pylist()}
        study = self._association(group, self.features, [])
        plots = [attempt(partial(_plot, study, name)) for name in self.features[:PLOTTED_FEATURES]]
        tails = study.tail_tests()
        return Associations(study.tests(), tails, plots, given_size, study.left_out)

    def _association(self, group: str, features: list[str], adjust: list[str]) -> Association:
        columns = {name: from_numpy(numbers(self.scores, name)) for name in [self.value, *features, *adjust]}
        columns[group] = self.groups
        settings: dict[str, Any] = {"scale": self.settings.scale, "min_size": self.settings.min_size}
        settings |= {"group": group, "unit": group, "value": self.value}
        settings["threads"] = 1 if self.gathered.scores.is_long else self.threads
        return Association(self._untreated(result_table(columns)), features, adjust=adjust, **settings)

    def _cluster(self) -> fingerprints.Fingerprints:
        spectra, earlier = self.gathered.spectra, self.column("fingerprint")
        if earlier and self.source.is_scores and self.settings.clusters is None:
            codes, labels = read_labels(self.scores[earlier].take(from_numpy(self.sampled_rows)), earlier)
            if 0 < len(labels) <= fingerprints.MOST_CLUSTERS:
                names = list(map(format_cell, labels.to_pylist()))
                return fingerprints.from_labels(spectra, codes, names, self.settings.seed, threads=self.threads)
        return fingerprints.fit(spectra, self.settings.clusters, self.settings.seed, threads=self.threads)

    @property
    def sampled_rows(self) -> Indices:
        return self.gathered.rows[self.gathered.random]

    @cached_property
    def size(self) -> str | None:
        """The column by which links are adjusted for size."""
        name = self.measure("area") or self.measure("effective_diameter")
        return None if self.unit == MIXED_UNITS or name == self.value else name

    @cached_property
    def unit(self) -> str:
        """Of lengths. A column `unit` that holds anything else is the user's own."""
        if True in self.source.in_micrometres:
            return MIXED_UNITS if False in self.source.in_micrometres else _UNITS["um"]
        column = self.column("unit")
        found = set(self.scores[column].unique().to_pylist()) if column and is_text(self.scores[column].type) else set()
        known = {_UNITS.get(each, "units") for each in found} or {"units"}
        return known.pop() if len(known) == 1 else MIXED_UNITS

    @cached_property
    def outlines(self) -> Contours | None:
        """Those that were kept, in `unit`."""
        kept = self.gathered.outlines
        return None if kept is None else in_true_lengths(kept, self.source.request.shape.pixel_size)

    def diameters(self) -> Floats | None:
        if self.unit == MIXED_UNITS:
            return None
        if name := self.measure("effective_diameter"):
            return numbers(self.scores, name)
        if name := self.measure("area"):
            return 2 * np.sqrt(np.abs(numbers(self.scores, name)) / np.pi)
        return None

    def ids(self, rows: Indices) -> list[str]:
        names = [name for name in (self._id_column, self.column("source")) if name]
        scores = self.scores
        cells = [{name: scores[name][row].as_py() for name in names} for row in rows.tolist()]
        return list(map(self.name_of, cells, self.gathered.aside.input_rows(rows).tolist()))

    def name_of(self, cells: dict[str, Any], input_row: int) -> str:
        """What a user would look a row up by: its own id, its file where that is needed, or its number."""
        own = self._id_column
        name, source = (format_cell(cells.get(column or "")) for column in (own, self.column("source")))
        file = path_in_cell(source).stem
        if file and file not in name:
            name = f"{file}: {name}" if name else file
        if own and name.isdigit():
            name = f"{own} {name}"
        return name or f"row {input_row + 1:,}"

    @cached_property
    def _id_column(self) -> str | None:
        return next(filter(None, map(self.column, self.source.request.ids)), None)

    def cells(self, name: str | None, rows: Indices) -> list[str]:
        scores = self.scores
        return [format_cell(scores[name][row].as_py()) if name else "" for row in rows.tolist()]
