"""The steps of an analysis, in order."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, require
from invasion_core.runtime.threads import Progress, thread_count
from invasion_core.screen.analysis.classification import Classification, choose_task, cross_validate
from invasion_core.screen.analysis.components import principal_components
from invasion_core.screen.analysis.dosing import find_treatments
from invasion_core.screen.analysis.hits import find_hits
from invasion_core.screen.analysis.layout import Columns, ColumnUses
from invasion_core.screen.analysis.neighbors import find_neighbors
from invasion_core.screen.analysis.panel import ScreenPanel
from invasion_core.screen.analysis.positions import remove_position_effects
from invasion_core.screen.analysis.readout import Readout, analyze_readout
from invasion_core.screen.analysis.references import find_controls, find_stand_ins
from invasion_core.screen.analysis.results import Normalized, ScreenAnalysis
from invasion_core.screen.analysis.robust_z import ZScores, robust_z, soften
from invasion_core.screen.analysis.settings import Settings
from invasion_core.screen.analysis.trajectories import Trajectories, trace_doses
from invasion_core.screen.analysis.well_table import WellTable, describe_table, gather_wells
from invasion_core.tables.columns import list_names
from invasion_core.tables.groups import distinct_rows, group_rows, members
from invasion_core.tables.left_out import left_out_notes, no_usable_rows
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import Names, find_heading, listed, named_column
from invasion_core.values.arrays import Flags, to_numpy
from invasion_core.values.labels import read_labels
from invasion_core.values.wording import counted, sentence


def normalize(
    profiles: Any,
    control: object = "DMSO",
    *,
    columns: Columns | None = None,
    plate_map: Any = None,
    keep_positions: bool = False,
    threads: int | None = None,
) -> Normalized:
    """Robust z-scores of each well against the controls of its plate. The arguments are those of `analyze`."""
    columns = columns or Columns()
    table, uses, notes = describe_table(profiles, columns, plate_map)
    wells = gather_wells(table, uses, columns, notes)
    wells, controls, stand_ins = _references(wells, control, keep_positions, threads)
    return _normalized(wells, robust_z(wells, controls | stand_ins, threads))


def analyze(
    profiles: Any,
    control: object = "DMSO",
    *,
    columns: Columns | None = None,
    plate_map: Any = None,
    by: Names = None,
    keep_positions: bool = False,
    alpha: float = 0.05,
    test: str = "mahalanobis",
    components: int | None = None,
    readout: str | None = None,
    positive_control: object = None,
    label: str | None = None,
    group: str | None = None,
    max_features: int = 10,
    repeats: int = 3,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> ScreenAnalysis | ScreenPanel:
    """Find a screen's active treatments, their dose trajectories and their likely mechanisms.

    Parameters
    ----------
    profiles : an Arrow, pandas or polars table with a row per well, site or object
    control : the compound of the negative controls. None centres each plate on all its wells, and tests nothing
    columns : names for the columns that are not recognised
    plate_map : a table with a row per well, for profiles that do not say what each well was given
    by : columns whose values are analyzed apart, besides the cell lines, days and runs that are found. With several
        such parts the result is a `ScreenPanel`
    keep_positions : leave row, column and edge effects in
    alpha : the false discovery rate, and 1 - the level of intervals
    test : which of `mahalanobis`, `chi_square` and `wilks` decides what is active
    components : how many principal components to keep and test. By default, those with 90% of the variance
    readout : the feature for effects and dose-response curves. By default the invasion score, if there is one
    positive_control : the compound whose highest dose gives each plate's Z'
    label : the column to classify. By default the mechanism
    group : the column whose wells stay together in cross-validation. By default the compound
    max_features : how many features forward selection takes
    repeats : how often the ten folds are dealt. 0 turns classification off

    References
    ----------
    Di et al. (2014). Ultra high content image analysis and phenotype profiling of 3D cultured micro-tissues.
    PLoS ONE 9, e109688.
    """
    settings = Settings(
        control=control,
        alpha=alpha,
        test=test,
        components=components,
        readout=readout,
        positive_control=positive_control,
        label=label,
        group=group,
        max_features=max_features,
        repeats=repeats,
        seed=seed,
        by=by,
        keep_positions=keep_positions,
    )
    return run_analysis(profiles, settings, columns or Columns(), plate_map, threads, progress)


def run_analysis(
    profiles: Any, settings: Settings, columns: Columns, plate_map: Any, threads: int | None, progress: Progress | None
) -> ScreenAnalysis | ScreenPanel:
    """`analyze`, for a caller that holds its `Settings`."""
    threads = thread_count(threads)
    carried = [*settings.class_columns, *listed(settings.by)]
    table, uses, notes = describe_table(profiles, columns, plate_map, carried, settings.readout)
    by = _columns_apart(table, uses, columns, settings)
    if not by:
        return _analyze_wells(gather_wells(table, uses, columns, notes), settings, threads, progress)

    groups = group_rows(table, by)
    unlabelled = {f"without {' or '.join(by)}": int((groups.codes < 0).sum())}
    notes = left_out_notes(unlabelled) + [sentence(note) for note in notes]
    names = groups.names(", ")
    if not names:
        raise no_usable_rows(unlabelled)
    parts, failures = {}, {}
    for name, rows in zip(names, members(groups.codes + 1, len(names) + 1)[1:], strict=True):
        try:
            parts[name] = _analyze_wells(gather_wells(take(table, rows), uses, columns), settings, threads, progress)
        except InputError as error:
            failures[name] = str(error)
    if not parts:
        raise InputError(
            f"{' and '.join(by)} {names[0]!r}: {failures[names[0]]}. Wells that differ in {list_names(by)} are "
            f"analyzed apart; to pool them, name that with `exclude`"
        )
    return ScreenPanel(take(groups.labels, np.flatnonzero([name in parts for name in names])), parts, failures, notes)


def _columns_apart(table: pa.Table, uses: ColumnUses, columns: Columns, settings: Settings) -> list[str]:
    """Wells of two cell lines or days are replicates only if the user says so, by naming the column."""
    by = [named_column(table.column_names, name, "by") for name in listed(settings.by)]
    if settings.control is None:
        return by
    pooled = [*settings.class_columns, *listed(columns.exclude)]
    for name in uses.conditions:
        if name in by or find_heading([name], *pooled):
            continue
        n_values = len(read_labels(table[name], name).values)
        compound = uses.roles["compound"]
        # A `Cell Type` that goes one to one with the compound is another name for the treatment.
        is_treatment = len(table[compound].unique()) == n_values == len(distinct_rows(table, [compound, name])[1])
        if n_values > 1 and not is_treatment:
            by.append(name)
    return by


def _references(
    wells: WellTable, control: object, keep_positions: bool, threads: int | None
) -> tuple[WellTable, Flags, Flags]:
    """The wells without position effects, the controls, and the samples that stand in for controls."""
    controls = find_controls(wells, control)
    if not keep_positions:
        wells = remove_position_effects(wells, controls, threads)
    stand_ins = find_stand_ins(wells, controls, list(wells.features.values()))
    if stand_ins.any():
        plates = counted(len(np.unique(wells.plates.codes[stand_ins])), "plate")
        note = f"{plates} with one or two controls: normalised on the samples, most of which are taken to be inactive"
        wells = replace(wells, notes=[*wells.notes, note])
    return wells, controls, stand_ins


def _analyze_wells(wells: WellTable, settings: Settings, threads: int, progress: Progress | None) -> ScreenAnalysis:
    wells, controls, stand_ins = _references(wells, settings.control, settings.keep_positions, threads)
    scores = robust_z(wells, controls | stand_ins, threads)
    normalized = _normalized(wells, scores)
    notes = normalized.notes + [f"wells that differ in {name!r} were analyzed together" for name in wells.mixed]
    dosing = find_treatments(wells, controls, stand_ins)
    is_control = controls[wells.measured]
    reference = is_control | dosing.stands_in if is_control.any() else ~is_control
    # Softening keeps one feature from ruling the rest. A lone one would only lose its strongest hits.
    softened = soften(scores.z, threads) if len(scores.names) > 1 else np.nan_to_num(scores.z.T)
    pca = principal_components(softened, dosing.plate, reference, settings.components)

    control = readout = hits = trajectories = classification = None
    n_tested = 0
    active = np.ones(len(dosing.table), bool)
    if settings.control is not None:
        control = wells.compounds.names[wells.compounds.codes[controls.argmax()]]
        readout = analyze_readout(wells, controls, settings)
        hits, n_tested = find_hits(pca, dosing, alpha=settings.alpha, test=settings.test, count=settings.components)
        active = to_numpy(hits["active"]) & (dosing.n_wells > 0)
        if active.any():
            trajectories = trace_doses(pca.scores, pca.names, dosing, active, settings.alpha)

    absent = _why_absent(settings, readout, trajectories)
    if not settings.repeats:
        absent["classification"] = "`repeats` is 0"
    elif not settings.label and (dosing.moa < 0).all():
        absent["classification"] = "there is no moa column, and no `label`"
    else:
        require("sklearn", "screen")
        task = choose_task(settings, normalized.wells, dosing, active, scores, softened, threads)
        classification = cross_validate(task, settings, threads, progress)
        if classification is None:
            absent["classification"] = (
                f"fewer than two values of {task.label} occur with more than one {task.grouped_by}, "
                "among the wells that take part"
            )

    return ScreenAnalysis(
        normalized=replace(normalized, notes=notes + _omissions(trajectories, classification, readout)),
        control=control,
        is_control=is_control,
        replicates=dosing.replicates(),
        components=pca,
        well_distances=np.sqrt(np.vecdot(softened, softened) / softened.shape[1]),
        alpha=settings.alpha,
        test=settings.test,
        hits=hits,
        n_tested_components=n_tested,
        neighbors=find_neighbors(softened, reference, dosing, normalized.wells),
        trajectories=trajectories,
        classification=classification,
        readout=readout,
        absent=absent,
    )


def _normalized(wells: WellTable, scores: ZScores) -> Normalized:
    info = take(wells.info, np.flatnonzero(wells.measured))
    return Normalized(
        table=result_table(dict(zip(scores.names, scores.z, strict=True)), base=info),
        features=scores.names,
        dropped=dict.fromkeys(wells.not_features, "a position, id or description") | scores.dropped,
        left_out=dict(wells.left_out),
        n_missing=int(np.isnan(scores.z).sum()),
        notes=wells.notes,
    )


def _why_absent(settings: Settings, readout: Readout | None, trajectories: Trajectories | None) -> dict[str, str]:
    """The reason for each missing part that compares treatments with the control."""
    if settings.control is None:
        return dict.fromkeys(("hits", "trajectories", "readout"), "there is no control to compare with")
    absent = {}
    if readout is None:
        absent["readout"] = "no feature was named with `readout`"
    if trajectories is None:
        absent["trajectories"] = "no treatment with colonies is active"
    return absent


def _omissions(
    trajectories: Trajectories | None, classification: Classification | None, readout: Readout | None
) -> list[str]:
    notes = []
    if trajectories and trajectories.n_left_out:
        notes.append(f"the {trajectories.n_left_out:,} weakest active compounds are not in the tree, which is full")
    if classification and classification.n_left_out:
        notes.append(
            f"wells not classified, because too few values of {classification.grouped_by} share their "
            f"{classification.label}: {classification.n_left_out:,}"
        )
    if readout and readout.n_missing:
        notes.append(
            f"wells without a value of {readout.name}, or without a control that has one: {readout.n_missing:,}"
        )
    return notes
