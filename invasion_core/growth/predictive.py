"""The posterior predictive check: would new studies from the fitted model look like this one?"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.growth.curves import Curves
from invasion_core.growth.lines import unit_lines
from invasion_core.growth.posterior import Posterior
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import Codes, Floats

_MOST_VALUES = 2_000_000


@dataclass(frozen=True)
class PredictiveCheck:
    table: pa.Table
    """A row per statistic: its observed value, its 95% range in new studies, and a two-sided p-value."""
    observed: Floats
    replicated: Floats
    """(chains, draws, readings): log10 y in the new studies that were kept."""
    draws: Codes
    """The draws that those came from."""

    def quantiles(self) -> tuple[Floats, Floats, Floats]:
        """Shares, and the quantiles at them of the readings and of each new study."""
        shares = np.linspace(0, 1, 101)
        studies = self.replicated.reshape(-1, len(self.observed))
        return shares, np.quantile(self.observed, shares), np.quantile(studies, shares, axis=1).T


def predictive_check(curves: Curves, posterior: Posterior, seed: int) -> PredictiveCheck:
    """New units, animals and cages, measured at the same times."""
    rng = np.random.default_rng([seed, 2])
    chains, length = posterior.draws["noise_sd"].shape
    affordable = _MOST_VALUES // (chains * len(curves.time))
    chosen = np.linspace(0, length - 1, min(max(affordable, 25), 100, length)).astype(np.intp)
    kept = chosen[: max(affordable, 1)]
    replicated = np.empty((chains, len(kept), len(curves.time)))
    groups = (np.arange(len(curves.unit_arm)), curves.unit_block, curves.unit_cage)
    elapsed = curves.time - posterior.first_time
    describe, statistics = _statistics(curves), []
    for chain, index in np.ndindex(chains, len(chosen)):
        draw = {name: values[chain, chosen[index]] for name, values in posterior.draws.items()}
        level, rate = draw["level"][curves.unit_arm], draw["rate"][curves.unit_arm]
        for name, group in zip(curves.level_names, groups, strict=True):
            if f"{name}_level_sd" in draw:
                first, second = rng.standard_normal((2, group.max() + 1))[:, group]
                correlation = draw.get(f"{name}_correlation", 0.0)
                level += draw[f"{name}_level_sd"] * first
                rate += draw.get(f"{name}_rate_sd", 0.0) * (correlation * first + np.sqrt(1 - correlation**2) * second)
        study = level[curves.unit] + rate[curves.unit] * elapsed + rng.normal(0, draw["noise_sd"], len(elapsed))
        statistics.append(list(describe(study).values()))
        if index < len(kept):
            replicated[chain, index] = study

    observed, simulated = describe(curves.log_value), np.array(statistics)
    values = np.array(list(observed.values()))
    tail = np.minimum((simulated >= values).sum(axis=0), (simulated <= values).sum(axis=0))
    low, high = np.quantile(simulated, [0.025, 0.975], axis=0)
    p_value = np.minimum(2 * (tail + 1) / (len(simulated) + 1), 1)
    table = result_table(
        {"statistic": list(observed), "observed": values, "low": low, "high": high, "p_value": p_value}
    )
    return PredictiveCheck(table, curves.log_value, replicated, kept)


def _statistics(curves: Curves) -> Callable[[Floats], dict[str, float]]:
    """What describes a study with these units and times."""
    unit, time, n_units = curves.unit, curves.time, len(curves.unit_arm)
    squares = (time - time.mean()) ** 2
    plain = unit_lines(unit, time, squares, n_units)
    bend = squares - plain.at(unit, time)
    sloped = plain.count > 1
    follows = unit[1:] == unit[:-1]
    arm = curves.unit_arm[sloped]

    def describe(study: Floats) -> dict[str, float]:
        lines = unit_lines(unit, time, study, n_units)
        slopes, residual = lines.slope[sloped], study - lines.at(unit, time)
        within_arms = slopes - (np.bincount(arm, slopes) / np.bincount(arm))[arm]
        found = {"spread of readings": study.std(), "spread of growth rates": within_arms.std()}
        if lines.count.max() > 2:
            found["curvature"] = residual @ bend / (bend @ bend)
            found["serial correlation"] = (residual[1:] * residual[:-1]) @ follows / (residual @ residual)
            found["largest residual"] = np.abs(residual).max() / np.sqrt(residual @ residual / len(study))
        return found

    return describe
