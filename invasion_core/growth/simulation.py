"""Synthetic treatment studies with known growth rates."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from invasion_core.errors import ParameterError, whole_number
from invasion_core.growth.curves import names_of
from invasion_core.growth.layout import MOST_READINGS
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import from_numpy, from_strings

USUAL_RATES = {"Control": 0.03, "Drug": 0.01}
USUAL_TIMES = (-21, -14, -7, 0, 7, 14, 21, 28, 35)


def simulate(
    rates: Mapping[str, float] = USUAL_RATES,
    *,
    animals: int = 8,
    glands: int = 1,
    cage_size: int | None = None,
    times: Sequence[float] = USUAL_TIMES,
    level: float = 7.0,
    level_sd: float = 0.25,
    rate_sd: float = 0.005,
    noise_sd: float = 0.1,
    missing: float = 0.0,
    drops: int = 0,
    failed_grafts: int = 0,
    wide: bool = False,
    seed: int = 0,
) -> pa.Table:
    """A study in which log10 y is linear in time. Before time 0 all arms grow at the first one's rate.

    Parameters
    ----------
    rates : each arm's growth rate, in log10 y per unit of time
    animals, glands, cage_size : per arm, per animal, and animals of one arm per cage
    level_sd, rate_sd : between animals. Glands and cages, where there are any, add half as much each
    missing : the chance that a reading is absent
    drops, failed_grafts : how many readings are 100 times too low, and how many units never grow
    wide : a row per unit and a column per time
    """
    whole_number("animals", animals, 1)
    whole_number("glands", glands, 1)
    time, slopes = np.unique(np.asarray(times, np.float64)), np.array(list(rates.values()), np.float64)
    n_units = whole_number("the number of units", len(rates) * animals * glands, 1)
    whole_number("the number of readings", n_units * len(time), 1, MOST_READINGS)
    if not (np.isfinite([*time, *slopes, level]).all() and all(0 <= sd < 100 for sd in (level_sd, rate_sd, noise_sd))):
        raise ParameterError("times, rates and the level must be finite, and SDs from 0 to 100")
    if not 0 <= missing < 1:
        raise ParameterError(f"`missing` must be at least 0 and under 1, not {missing!r}")
    rng = np.random.default_rng(whole_number("seed", seed, 0))

    unit = np.arange(n_units)
    animal = unit // glands
    arm = animal // animals
    labels = {"id": from_strings([f"m{code + 1}" for code in animal])}
    effects = rng.standard_normal((animal[-1] + 1, 2))[animal]
    if glands > 1:
        ids = [f"m{code // glands + 1}g{code % glands + 1}" for code in range(n_units)]
        labels = {"id": from_strings(ids), "animal": labels["id"]}
        effects += rng.standard_normal((n_units, 2)) / 2
    if cage_size is not None:
        per_arm = math.ceil(animals / whole_number("cage_size", cage_size, 1))
        cage = arm * per_arm + animal % animals // cage_size
        labels["cage"] = from_strings([f"c{code + 1}" for code in cage])
        effects += rng.standard_normal((cage[-1] + 1, 2))[cage] / 2
    arm_rate = np.where(time < 0, slopes[0], slopes[arm, None])
    log = (arm_rate + rate_sd * effects[:, 1:]) * time
    failed = rng.choice(n_units, whole_number("failed_grafts", failed_grafts, 0, n_units), replace=False)
    log[failed] = slopes[0] * time[0]
    log += level + level_sd * effects[:, :1]
    log += rng.normal(0, noise_sd, log.shape)
    most_drops = n_units if len(time) > 2 else 0
    dropped = rng.choice(n_units, whole_number("drops", drops, 0, most_drops), replace=False)
    log[dropped, 1 + rng.integers(max(len(time) - 2, 1), size=drops)] -= 2
    if np.abs(log).max() > 300:
        raise ParameterError("these rates and times give readings beyond 1e300; rates are in log10 per unit of time")
    labels["treatment"] = names_of(list(map(str, rates)), arm)
    values = 10**log
    if missing:
        values[rng.random(log.shape) < missing] = np.nan
    if wide:
        return result_table(labels | {f"day {moment:.12g}": own for moment, own in zip(time, values.T, strict=True)})
    rows = from_numpy(unit.repeat(len(time)))
    readings = {"time": np.tile(time, n_units), "y": values.ravel()}
    table = result_table({name: column.take(rows) for name, column in labels.items()} | readings)
    return table.drop_null()
