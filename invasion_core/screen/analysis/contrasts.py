"""Each treatment's difference from the controls on its own plates."""

from dataclasses import dataclass

import numpy as np

from invasion_core.screen.analysis.dosing import CONTROL
from invasion_core.stats.summaries import means_by_code, sums_by_code
from invasion_core.tables.groups import sorted_groups
from invasion_core.values.arrays import Codes, Floats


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
    deviations: Floats
    """For each treated well, its difference from its plate's controls, scaled to have the variance of a well."""


def shared_positions(fitted: Contrasts, treatment: Codes, position: Codes) -> tuple[Floats, Floats, int]:
    """What one variable's effects owe to wells that sit at one place on several plates, which does not average out.

    Returns the variance that this adds to each effect, the part of an effect's variance that is then known only
    from the differences between the controls' places, and the degrees of freedom of those.
    """
    is_control = treatment == CONTROL
    varies = fitted.control_shares > 0
    residuals = fitted.residuals[is_control, 0][varies]
    place, first = sorted_groups(position[is_control][varies])
    sizes, between_df = np.bincount(place), len(first) - 1
    nothing = np.zeros(len(fitted.weight))
    if not 0 < between_df < fitted.control_df:
        return nothing, nothing, 1
    between = (np.bincount(place, residuals) ** 2 / sizes).sum()
    within = ((residuals**2).sum() - between) / (fitted.control_df - between_df)
    typical_size = (len(place) - (sizes**2).sum() / len(place)) / between_df
    of_places = (between / between_df - within) / typical_size
    if of_places <= 0:
        return nothing, nothing, 1
    # The chance that two wells of one treatment, or two controls, have the same place.
    cell, cell_first = sorted_groups(treatment, position)
    count = len(nothing) + 1
    pairs = np.bincount(treatment[cell_first] + 1, np.bincount(cell) ** 2, count)
    same = pairs / np.maximum(np.bincount(treatment + 1, minlength=count), 1) ** 2
    lasting = np.maximum(same[1:] + same[0] - 1 / np.where(fitted.weight > 0, fitted.weight, np.inf), 0)
    return lasting * of_places, lasting * between / between_df / typical_size, between_df


def contrast(values: Floats, plate: Codes, treatment: Codes, n_treatments: int) -> Contrasts:
    """`values` has a row per well. Every well's plate must have a control."""
    is_control = treatment == CONTROL
    n_plates = int(plate.max()) + 1
    controls = np.bincount(plate[is_control], minlength=n_plates)
    control_means = means_by_code(values[is_control], plate[is_control], n_plates)
    residuals = values - control_means[plate]

    # A cell is one treatment's wells on one plate.
    rows = np.flatnonzero(~is_control)
    deviations = residuals[rows] / np.sqrt(1 + 1 / controls[plate[rows], None])
    cell, first = sorted_groups(treatment[rows], plate[rows])
    owner = treatment[rows[first]]
    size = np.bincount(cell)
    cell_weight = 1 / (1 / size + 1 / controls[plate[rows[first]]])
    cell_effect = means_by_code(residuals[rows], cell, len(first))
    weight = np.bincount(owner, cell_weight, n_treatments).astype(np.float64)
    divisor = np.where(weight > 0, weight, 1.0)
    effect = sums_by_code(cell_effect * cell_weight[:, None], owner, n_treatments) / divisor[:, None]
    between_plates = np.sqrt(cell_weight / size)[:, None] * (cell_effect - effect[owner])
    residuals[rows] += (between_plates - cell_effect)[cell]
    own_share = np.bincount(owner, cell_weight**2 / size, n_treatments) / divisor
    control_df = int(np.maximum(controls - 1, 0).sum())
    control_shares = 1 - 1 / controls[plate[is_control]]
    return Contrasts(effect, weight, own_share, residuals, control_df, control_means, control_shares, deviations)
