"""Robust z-scores: each plate's control median, and one spread for all plates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from invasion_core.errors import InputError
from invasion_core.runtime.threads import slices, thread_map
from invasion_core.screen.analysis.well_table import WellTable
from invasion_core.stats.summaries import MAD_TO_SD
from invasion_core.tables.columns import list_names
from invasion_core.values.arrays import Codes, Flags, Floats
from invasion_core.values.wording import counted

FEWEST_CONTROLS = 3
KNEE = 3.0

_MOST_MISSING = 0.2
_CACHED_VALUES = 2**17
_MEAN_DEVIATION_TO_SD = 1.2533141373155001
# A spread this far below a feature's size is the rounding of float32, and no measurement.
_ROUNDING = 2.0**-22


@dataclass(frozen=True)
class ZScores:
    """`z` has a row per feature in `names`, and a column per measured well. NaN is a missing value."""

    names: list[str]
    z: Floats
    centers: Floats
    """A row per feature and a column per plate."""
    spreads: Floats
    dropped: dict[str, str]
    """The reason for which each other feature was left out."""


def robust_z(wells: WellTable, is_control: Flags, threads: int | None) -> ZScores:
    """Score the measured wells against the controls, or against all wells if there are none."""
    names, columns = list(wells.features), list(wells.features.values())
    rows = np.flatnonzero(is_control & wells.measured if is_control.any() else wells.measured)
    controls = np.array([column[rows] for column in columns])
    controls[np.isinf(controls)] = np.nan
    missing = np.isnan(controls).mean(axis=1) > _MOST_MISSING
    centers, spreads = _centers_and_spreads(controls, wells.plates.codes[rows], len(wells.plates.values))
    kept = ~missing & (spreads > 0)
    dropped = {
        names[index]: "missing in control wells" if missing[index] else "constant in control wells"
        for index in np.flatnonzero(~kept)
    }
    if not kept.any():
        raise InputError(f"every feature is constant or missing in the control wells: {list_names(dropped)}")

    plates = wells.plates.codes[wells.measured]
    kept_rows = np.flatnonzero(kept)
    centers, spreads = centers[kept], spreads[kept]
    z = np.empty((len(kept_rows), len(plates)))

    @np.errstate(over="ignore")
    def score(part: slice) -> None:
        values = np.array([columns[index][wells.measured] for index in kept_rows[part]])
        block = (values - centers[part][:, plates]) / spreads[part, None]
        z[part] = np.where(np.isinf(block), np.nan, block)

    thread_map(score, slices(len(z), _CACHED_VALUES // len(plates)), threads)
    return ZScores([names[index] for index in kept_rows], z, centers, spreads, dropped)


def _centers_and_spreads(controls: Floats, plates: Codes, n_plates: int) -> tuple[Floats, Floats]:
    """The spread is that of each control about the median of its plate's *other* controls.

    That is what an inactive well shows. About their own median, a few controls look far too steady.
    """
    by_plate = pd.DataFrame(controls.T).groupby(plates)
    centers = by_plate.median().reindex(range(n_plates)).to_numpy().T
    deviations = [_distances_from_the_others(controls[:, rows]) for rows in by_plate.indices.values() if len(rows) > 1]
    if sum(block.shape[1] for block in deviations) < FEWEST_CONTROLS:
        raise InputError(
            f"{counted(len(plates), 'well')} of controls or low doses cannot show how much wells vary; "
            f"at least {FEWEST_CONTROLS} must share a plate with another"
        )
    pooled = np.hstack(deviations)
    spreads = MAD_TO_SD * pd.DataFrame(pooled.T).median().to_numpy()
    floor = _ROUNDING * np.fmax.reduce(np.abs(centers), axis=1)
    # A count that is the same in most controls has no MAD, but is not constant.
    flat = ~(spreads > floor)
    tied = pooled[flat]
    spreads[flat] = _MEAN_DEVIATION_TO_SD * np.nansum(tied, axis=1) / np.maximum(np.isfinite(tied).sum(axis=1), 1)
    return centers, np.where(spreads > floor, spreads, 0.0)


def _distances_from_the_others(values: Floats) -> Floats:
    """How far each value lies from the median of the rest of its row, in the values' sorted order. NaN is no value."""
    ordered = np.sort(values, axis=1)
    n_others = np.isfinite(ordered).sum(axis=1, keepdims=True) - 1
    rank = np.arange(ordered.shape[1])

    def among_others(place: Codes) -> Floats:
        # Taking a value out moves those above it down one place.
        return np.take_along_axis(ordered, np.maximum(place + (rank <= place), 0), axis=1)

    medians = (among_others((n_others - 1) // 2) + among_others(n_others // 2)) / 2
    return np.where(n_others > 0, np.abs(ordered - medians), np.nan)


def soften(z: Floats, threads: int | None) -> Floats:
    """Wells by features: z near zero, its logarithm far out so that no one feature rules, and 0 if missing."""
    profiles = np.empty(z.shape[::-1])

    def fill(wells: slice) -> None:
        block = KNEE * np.arcsinh(z[:, wells] / KNEE)
        profiles[wells] = np.where(np.isnan(block), 0.0, block).T

    thread_map(fill, slices(len(profiles), _CACHED_VALUES // len(z)), threads)
    return profiles
