"""The layout of a screen, and each treatment's difference from the controls on its own plates."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.screen.analysis.grouping import (
    Codes,
    Flags,
    Floats,
    group_means,
    group_rows,
    group_sums,
    labels_of,
    take,
)
from invasion_core.screen.analysis.well_table import WellTable

CONTROL = -1


@dataclass(frozen=True)
class Design:
    """A treatment is a compound at a concentration. They are sorted by compound and then by dose."""

    plate: Codes
    """For each measured well."""
    position: Codes
    """For each measured well, a code for its name, such as B03."""
    treatment: Codes
    """For each measured well; `CONTROL` for a control."""
    table: pa.Table
    """For each treatment: `compound`, `concentration` and `moa`."""
    compound: Codes
    concentration: Floats
    moa: Codes
    n_empty: Codes
    n_left_out: Codes
    """Wells that are neither measured nor empty."""
    empty_controls: float
    """The share of the controls that hold no colony."""

    @property
    def n_wells(self) -> Codes:
        return np.bincount(self.treatment[self.treatment != CONTROL], minlength=len(self.table))

    def means(self, values: Floats) -> Floats:
        """Each treatment's mean row."""
        return group_means(values, self.treatment + 1, len(self.table) + 1)[1:]


def lay_out(wells: WellTable, is_control: Flags) -> Design:
    rows = np.flatnonzero(~is_control)
    if not wells.measured[rows].any():
        emptied = f"; treated wells without any colony: {wells.empty[rows].sum():,}" if wells.empty[rows].any() else ""
        raise InputError(f"every usable well is a control, so there is nothing to compare{emptied}")
    names = wells.compounds.names
    alphabetical = np.argsort(sorted(range(len(names)), key=lambda code: names[code].casefold()))
    compounds = alphabetical[wells.compounds.codes[rows]]
    codes, first = group_rows(compounds, wells.concentrations[rows])
    treatment = np.full(len(is_control), CONTROL)
    treatment[rows] = codes

    # A plate map often gives a compound's mechanism in only one of its rows.
    mechanisms = labels_of(wells.info["moa"])
    moa = mechanisms.codes[rows]
    known = np.flatnonzero(moa >= 0)
    of_compound = np.full(len(names), -1)
    of_compound[compounds[known]] = moa[known]
    if (clash := known[moa[known] != of_compound[compounds[known]]]).size:
        one, other = (mechanisms.names[code] for code in (moa[clash[0]], of_compound[compounds[clash[0]]]))
        compound = names[wells.compounds.codes[rows[clash[0]]]]
        raise InputError(f"compound {compound!r} has two mechanisms, {one!r} and {other!r}; give it one")
    spelled_at = np.full(len(mechanisms.names) + 1, -1)
    spelled_at[moa[known[::-1]]] = rows[known[::-1]]
    moa = of_compound[compounds[first]]

    imaged = wells.measured | wells.empty
    table = take(wells.info.select(["compound", "concentration"]), rows[first])
    return Design(
        plate=wells.plates.codes[wells.measured],
        position=labels_of(wells.info["well"]).codes[wells.measured],
        treatment=treatment[wells.measured],
        table=table.append_column("moa", take(wells.info["moa"], spelled_at[moa])),
        compound=compounds[first],
        concentration=wells.concentrations[rows[first]],
        moa=moa,
        n_empty=np.bincount(codes[wells.empty[rows]], minlength=len(first)),
        n_left_out=np.bincount(codes[~imaged[rows]], minlength=len(first)),
        empty_controls=(wells.empty & is_control).sum() / max((imaged & is_control).sum(), 1),
    )


@dataclass(frozen=True)
class Contrasts:
    """Least squares of each treatment and the controls, with a level for every plate."""

    effect: Floats
    """A row per treatment."""
    weight: Floats
    """For each treatment, the variance of a well over the variance of `effect`; 0 without wells."""
    own_share: Floats
    """The share of the variance of `effect` that comes from the treatment's wells, not from the controls."""
    residuals: Floats
    """A row per well. A treatment's rows have n - 1 degrees of freedom, and the controls' have `control_df`."""
    control_df: int
    control_means: Floats
    """A row per plate."""
    control_shares: Floats
    """For each control, the share of a well's variance that is left in its residual."""


def contrast(values: Floats, plate: Codes, treatment: Codes, n_treatments: int) -> Contrasts:
    """`values` has a row per well. Every well's plate must have a control."""
    is_control, n_plates = treatment == CONTROL, int(plate.max()) + 1
    controls = np.bincount(plate[is_control], minlength=n_plates)
    control_means = group_means(values[is_control], plate[is_control], n_plates)
    residuals = values - control_means[plate]

    rows = np.flatnonzero(~is_control)
    cell, first = group_rows(treatment[rows], plate[rows])
    owner, size = treatment[rows[first]], np.bincount(cell)
    cell_weight = 1 / (1 / size + 1 / controls[plate[rows[first]]])
    cell_effect = group_means(residuals[rows], cell, len(first))
    weight = np.bincount(owner, cell_weight, n_treatments).astype(np.float64)
    divisor = np.where(weight > 0, weight, 1.0)
    effect = group_sums(cell_effect * cell_weight[:, None], owner, n_treatments) / divisor[:, None]
    between_plates = np.sqrt(cell_weight / size)[:, None] * (cell_effect - effect[owner])
    residuals[rows] += (between_plates - cell_effect)[cell]
    own_share = np.bincount(owner, cell_weight**2 / size, n_treatments) / divisor
    control_df, control_shares = int(np.maximum(controls - 1, 0).sum()), 1 - 1 / controls[plate[is_control]]
    return Contrasts(effect, weight, own_share, residuals, control_df, control_means, control_shares)
