"""The steps of an analysis, in order."""

from dataclasses import replace
from typing import Any

import numpy as np

from invasion_core.errors import InputError, require
from invasion_core.runtime.threads import Progress, thread_count
from invasion_core.screen.analysis.classification import Classification, choose_task, cross_validate
from invasion_core.screen.analysis.components import principal_components
from invasion_core.screen.analysis.dosing import find_treatments
from invasion_core.screen.analysis.hits import find_hits
from invasion_core.screen.analysis.layout import Columns
from invasion_core.screen.analysis.neighbors import find_neighbors
from invasion_core.screen.analysis.readout import Readout, analyze_readout
from invasion_core.screen.analysis.results import Normalized, ScreenAnalysis
from invasion_core.screen.analysis.robust_z import Scores, find_controls, robust_z, soften
from invasion_core.screen.analysis.settings import Settings
from invasion_core.screen.analysis.trajectories import Trajectories, trace_doses
from invasion_core.screen.analysis.well_table import WellTable, gather_wells
from invasion_core.tables.results import result_table, take
from invasion_core.tables.roles import find_heading, listed
from invasion_core.values.arrays import to_numpy


def normalize(
    profiles: Any,
    control: object = "DMSO",
    *,
    columns: Columns | None = None,
    plate_map: Any = None,
    threads: int | None = None,
) -> Normalized:
    """Robust z-scores of each well against the controls of its plate. The arguments are those of `analyze`."""
    wells = gather_wells(profiles, columns or Columns(), plate_map)
    return _normalized(wells, robust_z(wells, find_controls(wells, control), threads))


def analyze(
    profiles: Any,
    control: object = "DMSO",
    *,
    columns: Columns | None = None,
    plate_map: Any = None,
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
) -> ScreenAnalysis:
    """Find a screen's active treatments, their dose trajectories and their likely mechanisms.

    Parameters
    ----------
    profiles : an Arrow, pandas or polars table with a row per well, site or object
    control : the compound of the negative controls. None centres each plate on all its wells, and tests nothing
    columns : names for the columns that are not recognised
    plate_map : a table with a row per well, for profiles that do not say what each well was given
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
    )
    return run_analysis(profiles, settings, columns or Columns(), plate_map, threads, progress)


def run_analysis(
    profiles: Any, settings: Settings, columns: Columns, plate_map: Any, threads: int | None, progress: Progress | None
) -> ScreenAnalysis:
    """`analyze`, for a caller that holds its `Settings`."""
    require("sklearn", "screen")
    threads = thread_count(threads)
    wells = gather_wells(profiles, columns, plate_map, settings.class_columns, settings.readout)
    controls = find_controls(wells, settings.control)
    scores = robust_z(wells, controls, threads)
    normalized = _normalized(wells, scores)
    notes = normalized.notes + _pooled_conditions(wells, columns, settings)
    dosing = find_treatments(wells, controls)
    is_control = controls[wells.measured]
    reference = is_control if is_control.any() else ~is_control
    softened = soften(scores.z, threads)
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


def _normalized(wells: WellTable, scores: Scores) -> Normalized:
    info = take(wells.info, np.flatnonzero(wells.measured))
    return Normalized(
        table=result_table(dict(zip(scores.names, scores.z, strict=True)), base=info),
        features=scores.names,
        dropped=dict.fromkeys(wells.not_features, "a position, id or description") | scores.dropped,
        left_out=dict(wells.left_out),
        n_missing=int(np.isnan(scores.z).sum()),
        notes=wells.notes,
    )


def _pooled_conditions(wells: WellTable, columns: Columns, settings: Settings) -> list[str]:
    """Notes on wells of two cell lines or days. They are replicates only if the user says so, by naming the column."""
    named = [*settings.class_columns, *listed(columns.exclude)]
    for name in wells.mixed:
        if settings.control is not None and not find_heading([name], *named):
            raise InputError(
                f"wells differ in {name!r}, so they may not be replicates. Analyze each {name} on its own, "
                f"or pool them with `exclude` {name!r}"
            )
    return [f"wells that differ in {name!r} were analyzed together" for name in wells.mixed]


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
