"""Removing what a well owes to its row, its column and the plate's edge."""

from dataclasses import replace

import numpy as np

from invasion_core.runtime.threads import thread_map
from invasion_core.screen.analysis.references import low_doses
from invasion_core.screen.analysis.well_table import WellTable
from invasion_core.stats.summaries import MAD_TO_SD
from invasion_core.tables.groups import members
from invasion_core.values.arrays import Codes, Flags, Floats
from invasion_core.values.labels import label_codes
from invasion_core.values.wells import well_position
from invasion_core.values.wording import counted

_FEWEST_WELLS = 12
_FEWEST_COMPOUNDS = 24
# The variance that a correction may add to a well, as a share of the well's own.
_MOST_ADDED_VARIANCE = 0.5
# Twice the log likelihood that a pattern must gain in predicting wells that it was not fitted to.
_LEAST_GAIN = 10.0
# Samples that scatter more than this many times as much as the controls are not mostly inactive.
_MOST_SCATTER = 2.0
_SMOOTH_PENALTY, _LINE_PENALTY = 0.1, 1.0
_CLIP, _REJECT = 2.0, 3.5
_ROUNDS, _STEPS = 3, 4


def remove_position_effects(wells: WellTable, is_control: Flags, threads: int | None) -> WellTable:
    """Level each feature on each plate whose layout can tell a pattern from the treatments, and that shows one."""
    codes, names = label_codes(wells.info["well"])
    places = np.array([well_position(name) or (-1, -1) for name in names.to_pylist()])[codes]
    if (places < 0).any() or not is_control.any():
        return wells
    likely_inactive = low_doses(wells) | is_control
    # Each control is its own group, so that the others can speak for it.
    groups = np.where(is_control, -1 - np.arange(len(codes)), wells.compounds.codes)
    by_plate = [rows[wells.measured[rows]] for rows in members(wells.plates.codes, len(wells.plates.values))]
    plates = [rows for rows in by_plate if likely_inactive[rows].sum() >= _FEWEST_WELLS]
    if not plates:
        return wells
    values = np.array(list(wells.features.values()))

    def level(rows: Codes) -> Flags:
        own, controls = values[:, rows], is_control[rows]
        changed = np.zeros(len(own), bool)
        choices = [controls]
        if len(np.unique(groups[rows][likely_inactive[rows] & ~controls])) >= _FEWEST_COMPOUNDS:
            choices.insert(0, likely_inactive[rows])
        for reference in choices:
            left = np.flatnonzero(~changed)
            if reference.sum() >= _FEWEST_WELLS and len(left):
                found, levelled = _level_plate(own[left], places[rows], reference, controls, groups[rows])
                values[np.ix_(left[found], rows)] = levelled
                changed[left[found]] = True
        return changed

    changed = np.array(thread_map(level, plates, threads))
    if not changed.any():
        return wells
    note = (
        f"row, column and edge effects were removed from {counted(int(changed.any(axis=0).sum()), 'feature')} on "
        f"{counted(int(changed.any(axis=1).sum()), 'plate')}; `keep_positions=True` leaves them in"
    )
    return replace(wells, features=dict(zip(wells.features, values, strict=True)), notes=[*wells.notes, note])


def _level_plate(
    values: Floats, places: Codes, reference: Flags, controls: Flags, groups: Codes
) -> tuple[Codes, Floats]:
    """The features that show a pattern, and their values without it. `values` has a row per feature."""
    smoothers = _smoothers(places, reference)
    if not smoothers:
        return np.zeros(0, np.intp), values[:0]
    known = values[:, reference]
    center = _medians(np.where(np.isfinite(known), known, np.nan))
    has_zero = (center > 0) & ~(values < 0).any(axis=1, keepdims=True)
    # No place halves or doubles a signal: such a well is treated, even if its whole column is like it.
    implausible = ~np.isfinite(known) | (has_zero & ((known < center / 2) | (known > 2 * center)))
    known = np.where(implausible, np.nan, known - center)

    flat = _tamed(known, _REJECT * _spreads(known))
    gains = [_gain(flat, terms[reference], solver) for terms, solver in smoothers]
    choice = np.argmax([np.full(len(flat), _LEAST_GAIN), *gains], axis=0) - 1
    found = np.flatnonzero(choice >= 0)
    pattern = np.zeros((len(found), len(places)))
    for index, (terms, solver) in enumerate(smoothers):
        if (chosen := choice[found] == index).any():
            pattern[chosen] = _pattern(known[found[chosen]], terms, solver, reference, groups)

    values, center, has_zero = values[found], center[found], has_zero[found]
    # A dim place takes its share of the signal, and so takes nothing from a dead well.
    factor = np.maximum(1 + pattern / np.where(has_zero, center, np.inf), 0.25)
    levelled = np.where(has_zero, values / factor, values - pattern)
    among_controls = values[:, controls] - _medians(values[:, controls])
    scatter = _spreads(levelled[:, reference] - center)
    # One or two controls cannot say how much inactive wells scatter.
    trusted = (scatter <= _MOST_SCATTER * _spreads(among_controls))[:, 0] | (controls.sum() < 3)
    return found[trusted], levelled[trusted]


def _smoothers(places: Codes, reference: Flags) -> list[tuple[Floats, Floats]]:
    """The terms of each pattern that the reference wells can pin down, and what takes their values to its weights."""
    low, high = places.min(axis=0), places.max(axis=0)
    scaled = (2 * places - low - high) / np.maximum(high - low, 1)
    edge = (np.abs(scaled) == 1).any(axis=1)
    smooth = np.c_[np.ones(len(places)), edge, scaled, (scaled**2).sum(axis=1)]
    lines = np.hstack([own[:, None] == np.unique(own) for own in places.T])
    penalties = np.r_[0.0, np.full(smooth.shape[1] - 1, _SMOOTH_PENALTY), np.full(lines.shape[1], _LINE_PENALTY)]
    smoothers = []
    for terms in (smooth, np.c_[smooth, lines]):
        known = terms[reference]
        inverse = np.linalg.inv(known.T @ known + np.diag(penalties[: terms.shape[1]]))
        added = np.vecdot(terms @ inverse, terms)
        if all(added[part].mean() <= _MOST_ADDED_VARIANCE for part in (reference, ~reference) if part.any()):
            smoothers.append((terms, inverse @ known.T))
    return smoothers


def _gain(values: Floats, terms: Floats, solver: Floats) -> Floats:
    """How much better than their mean a pattern predicts each well from the others."""
    leverage = np.vecdot(terms, solver.T)
    errors = (values - values @ solver.T @ terms.T) / (1 - leverage)
    count = values.shape[1]
    before = values.var(axis=1) * (count / (count - 1)) ** 2
    after = (errors**2).mean(axis=1)
    return count * np.log(np.divide(before, after, out=np.ones(len(values)), where=(before > 0) & (after > 0)))


def _pattern(known: Floats, terms: Floats, solver: Floats, reference: Flags, groups: Codes) -> Floats:
    """A robust fit at every well. A reference well's comes from other compounds, so that none erases its own effect."""
    own_terms = terms[reference]
    fitted = np.zeros_like(known)
    for _ in range(_ROUNDS):
        limit = _CLIP * _spreads(known - fitted)
        for _ in range(_STEPS):
            fitted = (fitted + _tamed(known - fitted, limit)) @ solver.T @ own_terms.T
    # Hits are now plain to see, and lose all say.
    residuals = known - fitted
    cleaned = fitted + np.where(np.abs(residuals) <= _REJECT * _spreads(residuals), residuals, 0.0)
    pattern = cleaned @ solver.T @ terms.T
    residuals = cleaned - pattern[:, reference]
    hat = own_terms @ solver
    within = hat * (groups[reference, None] == groups[reference])
    pattern[:, reference] -= residuals @ np.linalg.solve(np.eye(len(hat)) - within, within)
    return pattern


def _tamed(offsets: Floats, limit: Floats) -> Floats:
    return np.nan_to_num(np.clip(offsets, -limit, limit))


def _spreads(offsets: Floats) -> Floats:
    return MAD_TO_SD * _medians(np.abs(offsets))


def _medians(values: Floats) -> Floats:
    """Each row's median, past NaN, as a column. `np.nanmedian` takes ten times as long, and warns of an empty row."""
    ordered = np.sort(values, axis=1)
    count = (~np.isnan(values)).sum(axis=1, keepdims=True)
    return (np.take_along_axis(ordered, (count - 1) // 2, 1) + np.take_along_axis(ordered, count // 2, 1)) / 2
