"""Robust z-scores: each plate's control median, and one spread for all plates."""

from dataclasses import dataclass

import numpy as np

from invasion_core.errors import InputError
from invasion_core.runtime.threads import thread_map
from invasion_core.screen.analysis.grouping import Codes, Flags, Floats, blocks, members, row_medians, sorted_at
from invasion_core.screen.analysis.well_table import WellTable
from invasion_core.tables.columns import list_names
from invasion_core.values.wording import counted

FEWEST_CONTROLS = 3
KNEE = 3.0

_MOST_MISSING = 0.2
_CACHED_VALUES = 2**17
_MAD_TO_SD, _MEAN_DEVIATION_TO_SD = 1.482602218505602, 1.2533141373155001
# A spread this far below a feature's size is the rounding of float32, and no measurement.
_ROUNDING = 2.0**-22


@dataclass(frozen=True)
class Scores:
    """`z` has a row per feature in `names`, and a column per measured well. NaN is a missing value."""

    names: list[str]
    z: Floats
    centers: Floats
    """A row per feature and a column per plate."""
    spreads: Floats
    dropped: dict[str, str]
    """The reason for which each other feature was left out."""


def find_controls(wells: WellTable, control: object) -> Flags:
    """Which wells are controls. Every plate with a measured well must have one."""
    if not wells.measured.any():
        raise InputError("no well has a measurement")
    if control is None:
        return np.zeros(len(wells.measured), bool)
    code = wells.compounds.find(control)
    if code is None:
        raise InputError(
            f"no well has the control {control!r}; the compounds are {list_names(wells.compounds.names)}. "
            "Name the control with --control"
        )
    is_control = wells.compounds.codes == code
    bare = np.setdiff1d(wells.plates.codes[wells.measured], wells.plates.codes[wells.measured & is_control])
    if bare.size:
        plates = list_names(wells.plates.names[plate] for plate in bare)
        raise InputError(
            f"no usable {control!r} well to normalise by on {'plates' if bare.size > 1 else 'plate'} {plates}"
        )
    return is_control


def robust_z(wells: WellTable, reference: Flags, threads: int | None) -> Scores:
    """Score the measured wells against those of `reference`, which is a flag for each well."""
    names, columns = list(wells.features), list(wells.features.values())
    rows = np.flatnonzero(reference & wells.measured)
    rows = rows[np.argsort(wells.plates.codes[rows], kind="stable")]
    controls = np.array([column[rows] for column in columns])
    controls[np.isinf(controls)] = np.nan
    missing = np.isnan(controls).mean(axis=1) > _MOST_MISSING
    centers, spreads = _centers_and_spreads(controls, wells.plates.codes[rows], len(wells.plates.names))
    kept = ~missing & (spreads > 0)
    dropped = {
        names[index]: "missing in control wells" if missing[index] else "constant in control wells"
        for index in np.flatnonzero(~kept)
    }
    if not kept.any():
        raise InputError(f"every feature is constant or missing in the control wells: {list_names(dropped)}")

    measured = slice(None) if wells.measured.all() else wells.measured
    plates, kept_rows = wells.plates.codes[measured], np.flatnonzero(kept)
    centers, spreads, z = centers[kept], spreads[kept], np.empty((len(kept_rows), len(plates)))

    @np.errstate(over="ignore")
    def score(part: slice) -> None:
        block = centers[part].take(plates, axis=1, out=z[part], mode="clip")
        for index, row in zip(kept_rows[part], block, strict=True):
            np.subtract(columns[index][measured], row, out=row)
        block *= 1 / spreads[part, None]
        np.copyto(block, np.nan, where=np.isinf(block))

    thread_map(score, blocks(len(z), 2 * _CACHED_VALUES // len(plates)), threads)
    return Scores([names[index] for index in kept_rows], z, centers, spreads, dropped)


def _centers_and_spreads(controls: Floats, plates: Codes, n_plates: int) -> tuple[Floats, Floats]:
    """The spread is that of each control about the median of its plate's *other* controls.

    That is what an inactive well shows. About their own median, a few controls look far too steady.
    """
    centers, deviations = np.full((len(controls), n_plates), np.nan), []
    for plate, rows in enumerate(members(plates, n_plates)):
        if not len(rows):
            continue
        block = controls[:, rows[0] : rows[-1] + 1]
        centers[:, plate] = row_medians(block)
        if len(rows) > 1:
            count, rank = len(rows) - np.isnan(block).sum(axis=1), np.arange(len(rows))
            low, high = (
                np.where(rank <= middle[:, None], sorted_at(block, middle + 1), sorted_at(block, middle))
                for middle in ((count - 2) // 2, (count - 1) // 2)
            )
            deviations.append(np.where(count[:, None] > 1, np.abs(block - (low + high) / 2), np.nan))
    if sum(block.shape[1] for block in deviations) < FEWEST_CONTROLS:
        raise InputError(
            f"{counted(len(plates), 'control well')} cannot show how much wells vary; "
            f"at least {FEWEST_CONTROLS} must share a plate with another"
        )
    pooled = np.hstack(deviations)
    spreads = _MAD_TO_SD * row_medians(pooled)
    floor = _ROUNDING * np.fmax.reduce(np.abs(centers), axis=1)
    # A count that is the same in most controls has no MAD, but is not constant.
    tied = pooled[flat := ~(spreads > floor)]
    spreads[flat] = _MEAN_DEVIATION_TO_SD * np.nansum(tied, axis=1) / np.maximum(np.isfinite(tied).sum(axis=1), 1)
    return centers, np.where(spreads > floor, spreads, 0.0)


def soften(z: Floats, threads: int | None) -> Floats:
    """Wells by features: z near zero, its logarithm far out so that no one feature rules, and 0 if missing."""
    profiles = np.empty(z.shape[::-1])

    def fill(wells: slice) -> None:
        block = np.multiply(z[:, wells], 1 / KNEE)
        np.arcsinh(block, out=block)
        block *= KNEE
        np.copyto(block, 0.0, where=np.isnan(block))
        profiles[wells] = block.T

    thread_map(fill, blocks(len(profiles), _CACHED_VALUES // len(z)), threads)
    return profiles
