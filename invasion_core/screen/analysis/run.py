"""The steps of an analysis, in order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError, ParameterError, require, whole_number
from invasion_core.runtime.threads import Progress, thread_count
from invasion_core.screen.analysis.classification import Classification, cross_validate
from invasion_core.screen.analysis.components import MOST_COMPONENTS, principal_components
from invasion_core.screen.analysis.design import Design, lay_out
from invasion_core.screen.analysis.grouping import Flags, Floats, Labels, group_rows, labels_of, nullable_rows, take
from invasion_core.screen.analysis.hits import TESTS, find_hits
from invasion_core.screen.analysis.layout import ALIASES, Columns, find_metadata
from invasion_core.screen.analysis.neighbors import find_neighbors
from invasion_core.screen.analysis.readout import Readout, analyze_readout
from invasion_core.screen.analysis.results import Analysis, Normalized
from invasion_core.screen.analysis.robust_z import Scores, find_controls, robust_z, soften
from invasion_core.screen.analysis.trajectories import Trajectories, trace_doses
from invasion_core.screen.analysis.well_table import WellTable, gather_wells
from invasion_core.tables.columns import find_column, list_names, require_column
from invasion_core.tables.frames import as_table
from invasion_core.values.arrays import to_numpy

MOST_TREATMENTS = 200_000
INVASION_READOUTS = ("spectral_power", "all_spectral_power_mean")

_NO_CONTROL = "there is no control to compare with"


def normalize(
    profiles: Any,
    control: object = "DMSO",
    *,
    columns: Columns | None = None,
    plate_map: Any = None,
    threads: int | None = None,
) -> Normalized:
    """Robust z-scores of each well against the controls of its plate. The arguments are those of `analyze`."""
    return _normalize(profiles, control, columns, plate_map, (), None, threads)[0]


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
) -> Analysis:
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
    if not 0 < alpha < 1:
        raise ParameterError(f"alpha must lie between 0 and 1, not {alpha!r}")
    if test not in TESTS:
        raise ParameterError(f"test must be one of {list_names(TESTS)}, not {test!r}")
    if control is None and (readout or positive_control is not None):
        raise ParameterError("a readout and a positive control need a control to be compared with")
    if components is not None:
        components = whole_number("components", components, 1, 10 * MOST_COMPONENTS)
    max_features, repeats = whole_number("max_features", max_features, 1, 100), whole_number("repeats", repeats, 0, 100)
    seed, threads = whole_number("seed", seed, 0), thread_count(threads)
    label, group = (name and (find_column(list(ALIASES), name) or name) for name in (label, group))

    carried = [name for name in (label, group) if name]
    normalized, wells, is_control, scores = _normalize(profiles, control, columns, plate_map, carried, readout, threads)
    _check_conditions(wells, columns or Columns(), carried, tested=control is not None)
    design = lay_out(wells, is_control)
    if len(design.table) > MOST_TREATMENTS:
        raise InputError(f"{len(design.table):,} treatments are over the limit of {MOST_TREATMENTS:,}")
    classifies = repeats > 0 and bool(label or (design.moa >= 0).any())
    if classifies:
        require("sklearn", "screen")
    measured = None if control is None else _readout(wells, is_control, readout, positive_control, alpha)
    info, is_control = normalized.wells, is_control[wells.measured]
    reference = is_control if control is not None else ~is_control
    softened = soften(scores.z, threads)
    pca = principal_components(softened, design.plate, reference, components)

    hits = trajectories = classification = None
    absent, n_tested, active = {}, 0, np.ones(len(design.table), bool)
    if control is None:
        absent = dict.fromkeys(("hits", "trajectories", "readout"), _NO_CONTROL)
    else:
        if measured is None:
            absent["readout"] = "no feature was named with --readout"
        hits, n_tested = find_hits(pca, design, alpha=alpha, test=test, count=components)
        if (active := to_numpy(hits["active"]) & (design.n_wells > 0)).any():
            trajectories = trace_doses(pca.scores, pca.names, design, active, alpha)
        else:
            absent["trajectories"] = "no treatment with colonies is active"

    if classifies:
        values, labels, grouped_by = _task(label or "moa", info, design, is_control, active, scores, softened, threads)
        grouped_by = group or grouped_by
        classification = cross_validate(
            values,
            scores.names,
            labels,
            labels_of(info[grouped_by]).codes,
            label=label or "moa",
            grouped_by=grouped_by,
            max_features=max_features,
            repeats=repeats,
            seed=seed,
            threads=threads,
            progress=progress,
        )
        if classification is None:
            absent["classification"] = (
                f"fewer than two values of {label or 'moa'} occur with more than one {grouped_by}, "
                "among the wells that take part"
            )
    else:
        absent["classification"] = "there is no moa column, and no --label" if repeats else "--repeats is 0"

    return Analysis(
        normalized=replace(normalized, notes=normalized.notes + _omissions(trajectories, classification, measured)),
        control=None if control is None else wells.compounds.names[wells.compounds.find(control) or 0],
        is_control=is_control,
        components=pca,
        well_distances=np.sqrt(np.vecdot(softened, softened) / softened.shape[1]),
        alpha=alpha,
        test=test,
        hits=hits,
        n_tested_components=n_tested,
        neighbors=find_neighbors(softened, reference, design, info),
        trajectories=trajectories,
        classification=classification,
        readout=measured,
        absent=absent,
    )


def _normalize(
    profiles: Any,
    control: object,
    columns: Columns | None,
    plate_map: Any,
    carried: Sequence[str],
    readout: str | None,
    threads: int | None,
) -> tuple[Normalized, WellTable, Flags, Scores]:
    layout = None if plate_map is None else as_table(plate_map)
    wells = gather_wells(as_table(profiles), columns or Columns(), layout, carried, readout)
    is_control = find_controls(wells, control)
    scores = robust_z(wells, is_control if control is not None else wells.measured, threads)
    info, z = take(wells.info, np.flatnonzero(wells.measured)), nullable_rows(scores.z)
    normalized = Normalized(
        table=pa.Table.from_arrays([*info.columns, *z], [*info.column_names, *scores.names]),
        features=scores.names,
        dropped=dict.fromkeys(wells.not_features, "a position, id or description") | scores.dropped,
        left_out=dict(wells.left_out),
        n_missing=sum(column.null_count for column in z),
        notes=wells.notes,
    )
    return normalized, wells, is_control, scores


def _check_conditions(wells: WellTable, columns: Columns, carried: Sequence[str], *, tested: bool) -> None:
    """Wells of two cell lines or days are replicates only if the user says so, by naming the column."""
    for name in wells.mixed:
        if tested and not any(find_metadata([name], named) for named in (*carried, *columns.exclude)):
            raise InputError(
                f"wells differ in {name!r}, so they may not be replicates. Analyze each {name} on its own, "
                f"or pool them with --exclude-feature {name!r}"
            )
        wells.notes.append(f"wells that differ in {name!r} were analyzed together")


def _readout(wells: WellTable, is_control: Flags, wanted: str | None, positive: object, alpha: float) -> Readout | None:
    names = list(wells.features)
    name = require_column(names, wanted) if wanted else find_metadata(names, *INVASION_READOUTS)
    if name is None:
        if positive is not None:
            raise ParameterError("Z' is for one feature: name it with --readout")
        return None
    # An empty well has no shape, but its count of 0 is a reading, and the one that a toxic dose gives.
    wells = replace(wells, measured=wells.measured | (wells.empty & np.isfinite(wells.features[name])))
    design, plates = lay_out(wells, is_control), take(wells.info["plate"], np.flatnonzero(wells.measured))
    is_positive = None
    if positive is not None:
        is_positive = wells.compounds.codes[wells.measured] == wells.compounds.find(positive)
        is_positive &= design.treatment >= 0
        if not is_positive.any():
            compounds = list_names(design.table["compound"].unique().to_pylist())
            raise InputError(f"no usable well has the positive control {positive!r}; the compounds are {compounds}")
        doses = np.nan_to_num(wells.concentrations[wells.measured])
        is_positive &= doses == doses[is_positive].max()
    return analyze_readout(name, wells.features[name][wells.measured], design, plates, is_positive, alpha)


def _task(
    label: str,
    info: pa.Table,
    design: Design,
    is_control: Flags,
    active: Flags,
    scores: Scores,
    softened: Floats,
    threads: int | None,
) -> tuple[Floats, Labels, str]:
    """What to classify from, the wells' classes, and the column whose groups stay together."""
    if label == "moa":
        # An inactive dose looks like a control whatever its mechanism.
        mechanisms = labels_of(design.table["moa"])
        codes = np.where(~is_control & active[design.treatment], mechanisms.codes[design.treatment], -1)
        return softened, Labels(codes, mechanisms.names), "compound"
    labels = labels_of(info[label])
    among_controls = np.unique(labels.codes[is_control & (labels.codes >= 0)])
    in_treated = np.isin(among_controls, labels.codes[~is_control])
    codes = labels.codes if in_treated.any() else np.where(is_control, -1, labels.codes)
    n_pairs = len(group_rows(design.plate, labels.codes)[1])
    if n_pairs > len(np.unique(design.plate)) or (is_control.any() and len(among_controls) < 2):
        return softened, Labels(codes, labels.names), "compound"
    # Each plate has one label, such as its cell line, so centring the plates took away what tells labels apart.
    offsets = (scores.centers - np.nanmedian(scores.centers, axis=1, keepdims=True)) / scores.spreads[:, None]
    return soften(scores.z + offsets[:, design.plate], threads), Labels(codes, labels.names), "plate"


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
