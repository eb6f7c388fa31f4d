"""A straight line through each unit's readings."""

from dataclasses import dataclass

import numpy as np

from invasion_core.values.arrays import Codes, Floats


@dataclass(frozen=True)
class Lines:
    """Each unit's least-squares line. The slope is NaN for a unit with fewer than two readings."""

    count: Codes
    mean_time: Floats
    mean: Floats
    spread: Floats
    """The summed squares of the times about their mean."""
    slope: Floats

    def at(self, unit: Codes, time: Floats | float) -> Floats:
        return self.mean[unit] + np.where(self.count > 1, self.slope, 0)[unit] * (time - self.mean_time[unit])


def unit_lines(unit: Codes, time: Floats, log_value: Floats, n_units: int) -> Lines:
    count = np.bincount(unit, minlength=n_units)
    divisor = np.where(count > 0, count, np.nan)
    mean_time = np.bincount(unit, time, n_units) / divisor
    centred = time - mean_time[unit]
    spread = np.bincount(unit, centred**2, n_units).astype(np.float64)
    mean = np.bincount(unit, log_value, n_units) / divisor
    slope = np.bincount(unit, centred * (log_value - mean[unit]), n_units) / np.where(count > 1, spread, np.nan)
    return Lines(count, mean_time, mean, spread, slope)
