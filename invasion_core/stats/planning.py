"""How many mice a treatment experiment needs, and how many organoids from each, by the variances of a pilot."""

import math
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import optimize, special

from invasion_core.errors import InputError, ParameterError, whole_number
from invasion_core.stats.observations import observe
from invasion_core.stats.power import check_levels, least_count, t_test_power
from invasion_core.tables.design import StudyDesign, design_columns, find_design, grouping_only
from invasion_core.tables.frames import as_table
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.left_out import no_usable_rows
from invasion_core.tables.results import OK, result_table
from invasion_core.tables.roles import Names, find_role, listed
from invasion_core.values.arrays import Floats, from_numpy, repeat_string

CAUTION = 0.8
"""The confidence that the units vary no more than the cautious answer supposes."""

_ORGANOIDS = (5, 10, 20, 50, 100)
_RATIOS = (0.5, 0.67, 0.8)
_MOST = 10**9
_QUANTILES = (np.arange(64) + 0.5) / 64


class _Variances(NamedTuple):
    between: float
    """Of a unit's true mean about its arm's. If `paired`, only the part that is not the same in all its arms."""
    within: float
    paired: bool

    def power(self, difference: float, n_units: float, organoids: float, alpha: float) -> float:
        """Of the paired t test on the units' means, or of Welch's, since real counts of organoids differ."""
        if not n_units >= 2:
            return np.nan
        noncentrality = difference**2 * n_units / (2 * (self.between + self.within / organoids))
        df = n_units - 1
        if self.paired:
            return float(t_test_power(noncentrality, df, alpha))
        # Welch's degrees of freedom depend on one arm's share of the scatter, which has a beta distribution.
        share = special.betaincinv(df / 2, df / 2, _QUANTILES)
        return float(t_test_power(noncentrality, 2 * df, alpha, df / (share**2 + (1 - share) ** 2)).mean())


def plan_experiment(
    pilot: Any,
    *,
    effect: float | None = None,
    n_units: int | None = None,
    organoids: int | None = None,
    power: float | None = None,
    alpha: float = 0.05,
    treatment: str | None = None,
    unit: Names = None,
    value: str = "spectral_power",
    scale: str = "log10",
) -> pa.Table:
    """Plan a treatment against a control, to be tested by `compare` and laid out as the pilot was.

    Solves for the first of `n_units`, `effect`, `organoids` and `power` that is not given. Power is 0.8 unless solved
    for. If more are missing, there is a row for each of some usual values.

    Parameters
    ----------
    pilot : a table with a row per organoid. It need not have a treatment
    effect : the ratio of treated to control, such as 0.5; on the linear scale, their difference
    n_units, organoids : the mice or other replicates in each arm, and the organoids from each in an arm
    treatment, unit : the pilot's columns, as in `compare`

    Returns
    -------
    `effect`, `n_units`, `organoids`, `power`, `cautious` (the answer if units vary as much as the pilot leaves likely),
    `solved_for`, `alpha`, `paired`, `var_between`, `var_within`, the pilot's `replicates`, and `status`.
    """
    given = {"n_units": n_units, "effect": effect, "organoids": organoids, "power": power}
    unknown = next((name for name, number in given.items() if number is None), None)
    if unknown is None:
        raise ParameterError("leave out one of `n_units`, `effect`, `organoids` and `power`, to solve for it")
    power = 0.8 if power is None else power
    check_levels(power, alpha)
    for name, least in ("n_units", 2), ("organoids", 1):
        if given[name] is not None:
            whole_number(f"`{name}`", given[name], least, _MOST)
    logarithmic = scale == "log10"
    if effect is not None and logarithmic and not (0 < effect < math.inf and effect != 1):
        raise ParameterError(f"`effect` is the ratio of treated to control, such as 0.5 or 2, not {effect}")
    if not logarithmic and unknown != "effect" and not 0 < abs(effect or 0) < math.inf:
        raise ParameterError("on the linear scale, give the difference between treated and control with `effect`")

    values, design, left_out = _read_pilot(as_table(pilot), treatment, unit, value, scale)
    expected, cautious = _variances(values, design)
    effects = _RATIOS if effect is None and unknown != "effect" else [effect or np.nan]
    sizes = _ORGANOIDS if organoids is None and unknown != "organoids" else [organoids or np.nan]
    rows = []
    for each_effect, size in product(effects, sizes):
        row = {"effect": each_effect, "n_units": n_units or np.nan, "organoids": size, "power": power}
        solve = partial(_solve, unknown, row, alpha, logarithmic)
        rows.append(row | {unknown: solve(expected), "cautious": solve(cautious)})
    columns: dict[str, Any] = {name: np.array([row[name] for row in rows], np.float64) for name in rows[0]}
    shared = {"solved_for": unknown, "alpha": alpha, "paired": expected.paired, "var_between": expected.between}
    shared |= {"var_within": expected.within, "replicates": design.describe()}
    columns |= {
        name: [cell] * len(rows) if isinstance(cell, str) else np.full(len(rows), cell) for name, cell in shared.items()
    }
    columns["status"] = [f"no number of {unknown} is enough" if np.isnan(row[unknown]) else OK for row in rows]
    table = result_table(columns, left_out)
    for name in ("n_units", "organoids"):
        table = table.set_column(table.column_names.index(name), name, table[name].cast(pa.int64()))
    return table


def _solve(unknown: str, row: dict[str, float], alpha: float, logarithmic: bool, variances: _Variances) -> float:
    difference = math.log10(row["effect"]) if logarithmic else row["effect"]
    n_units, organoids, power = row["n_units"], row["organoids"], row["power"]
    if unknown == "power":
        return variances.power(difference, n_units, organoids, alpha)
    if unknown == "n_units":
        return least_count(lambda count: variances.power(difference, count, organoids, alpha), power)
    if unknown == "organoids":
        return least_count(lambda count: variances.power(difference, n_units, count, alpha), power)
    reach = math.sqrt(variances.between + variances.within)
    while variances.power(reach, n_units, organoids, alpha) < power:
        reach *= 2
    least = optimize.brentq(lambda step: variances.power(step * reach, n_units, organoids, alpha) - power, 0, 1) * reach
    return float(10**-least if logarithmic else least)


def _read_pilot(
    table: pa.Table, treatment: str | None, unit: Names, value: str, scale: str
) -> tuple[Floats, StudyDesign, dict[str, int]]:
    """The usable rows' values on their scale, their design, and what was left out."""
    arm = find_role(table.column_names, "treatment", treatment)
    if arm is None:
        arm = "treatment"
        table = table.append_column(arm, repeat_string("pilot", len(table)))
    columns = [arm, *design_columns(table.column_names, unit, [arm, value])]
    labels = table.select(grouping_only(table, list(dict.fromkeys(columns)), [arm, *listed(unit)]))
    replicates = find_design(labels, arm, unit=unit).replicates()
    has_unit = {f"with no {replicates.noun}": replicates.codes >= 0}
    seen = observe(table, arm, value, scale, has_unit)
    if not len(seen.values):
        raise no_usable_rows(seen.left_out)
    design = find_design(labels.filter(from_numpy(seen.usable)), arm, unit=unit)
    return np.log10(seen.values) if scale == "log10" else seen.values, design, dict(seen.left_out)


def _variances(values: Floats, design: StudyDesign) -> tuple[_Variances, _Variances]:
    """As estimated from the units' means, and at the upper confidence limit of their scatter."""
    unit = design.replicates()
    arms, units = design.arms, unit.codes
    if design.repeated and design.repeated.codes.min() >= 0:
        objects, firsts = sorted_groups(design.repeated.codes)
        values, arms, units = np.bincount(objects, values) / np.bincount(objects), arms[firsts], units[firsts]
    cells, firsts = sorted_groups(units, arms)
    sizes = np.bincount(cells)
    means = np.bincount(cells, values) / sizes
    if len(values) == len(sizes):
        raise InputError(f"the pilot needs several organoids from a {unit.noun}, to show how much they vary")
    within = float(np.sum((values - means[cells]) ** 2) / (len(values) - len(sizes)))
    if not within > 0:
        raise InputError(f"the pilot's values are constant within every {unit.noun}")

    paired = unit.relation == "crossed"
    arm_of, unit_of = arms[firsts], units[firsts]
    terms = np.column_stack([means, arm_of[:, np.newaxis] == np.unique(arm_of)])
    df = len(means)
    if paired:
        unit_means = np.column_stack([np.bincount(unit_of, term) for term in terms.T]) / np.bincount(unit_of)[:, None]
        terms, df = terms - unit_means[unit_of], df - unit.n_units
    fitted, _, rank, _ = np.linalg.lstsq(terms[:, 1:], terms[:, 0], rcond=1e-9)
    df -= int(rank)
    if df < 1:
        raise InputError(f"the pilot needs more than one {unit.noun} in an arm, to show how much they vary")
    squares = float(np.sum((terms[:, 0] - terms[:, 1:] @ fitted) ** 2))
    noise = within * float(np.mean(1 / sizes))
    expected, cautious = (max(squares / divisor - noise, 0) for divisor in (df, special.chdtri(df, CAUTION)))
    return _Variances(expected, within, paired), _Variances(cautious, within, paired)
