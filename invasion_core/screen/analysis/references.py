"""The wells that show what an untreated one is like: the controls and, where they are too few, samples."""

import numpy as np
import pandas as pd

from invasion_core.errors import InputError
from invasion_core.screen.analysis.robust_z import FEWEST_CONTROLS
from invasion_core.screen.analysis.well_table import WellTable
from invasion_core.stats.summaries import MAD_TO_SD
from invasion_core.tables.columns import list_names
from invasion_core.values.arrays import Flags, Floats

# Among fewer compounds, the typical well may well be an active one.
_FEWEST_COMPOUNDS = 8
_OUTLYING = 3.5


def low_doses(wells: WellTable) -> Flags:
    """The measured wells that have their compound's only dose, or one of the lower half of its doses."""
    doses = pd.Series(np.nan_to_num(wells.concentrations)).groupby(wells.compounds.codes)
    half = np.maximum(doses.transform("nunique").to_numpy() // 2, 1)
    return wells.measured & (doses.rank(method="dense").to_numpy() <= half)


def find_stand_ins(wells: WellTable, is_control: Flags, features: list[Floats]) -> Flags:
    """The samples that join the controls of plates with only one or two: those of low dose that are no outliers."""
    plate, n_plates = wells.plates.codes, len(wells.plates.values)
    controls = is_control & wells.measured
    counts = np.bincount(plate[controls], minlength=n_plates)
    sparse = (counts > 0) & (counts < FEWEST_CONTROLS)
    nobody = np.zeros(len(plate), bool)
    if not sparse.any():
        return nobody
    samples = low_doses(wells) & ~is_control & sparse[plate]
    controls_suffice = counts[counts > 1].sum() >= FEWEST_CONTROLS
    if controls_suffice:
        compounds = pd.Series(wells.compounds.codes).where(samples).groupby(plate).transform("nunique")
        samples &= compounds.to_numpy() >= _FEWEST_COMPOUNDS
    if not samples.any():
        return nobody
    rows = np.flatnonzero(samples | (controls & np.isin(plate, plate[samples])))
    typical = nobody.copy()
    typical[rows] = _are_typical(pd.DataFrame(np.array([column[rows] for column in features]).T), plate[rows])
    if controls_suffice and typical[rows][controls[rows]].mean() < 0.5:
        # The controls are the odd ones out, so most samples are active.
        return nobody
    return samples & typical


def _are_typical(values: pd.DataFrame, plate: np.ndarray) -> Flags:
    values = values.where(np.isfinite(values))
    offsets = (values - values.groupby(plate).transform("median")).abs()
    spreads = offsets.median().where(lambda spread: spread > 0, offsets.mean())
    # The cube root of a mean square is close to normal.
    distance = np.cbrt(((offsets / spreads) ** 2).mean(axis=1).fillna(0).to_numpy())
    excess = distance - np.median(distance)
    return excess <= _OUTLYING * MAD_TO_SD * np.median(np.abs(excess))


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
            "Name the control with `control`"
        )
    is_control = wells.compounds.codes == code
    bare = np.setdiff1d(wells.plates.codes[wells.measured], wells.plates.codes[wells.measured & is_control])
    if bare.size:
        names = wells.plates.names
        noun = "plates" if bare.size > 1 else "plate"
        raise InputError(f"no usable {control!r} well to normalise by on {noun} {list_names(names[at] for at in bare)}")
    return is_control
