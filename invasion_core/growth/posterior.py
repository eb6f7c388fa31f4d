"""The Bayesian fit: draws in the data's own units, and their summaries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.growth.curves import Curves, Floats
from invasion_core.growth.design import LEVELS
from invasion_core.growth.diagnostics import convergence
from invasion_core.growth.mixed import MixedModel
from invasion_core.growth.priors import Priors
from invasion_core.growth.sampler import sample
from invasion_core.threads import thread_map

Pair = tuple[int, int]
"""The reference arm, and the arm that is compared with it."""

_CURVE_POINTS = 25


def pair_name(arms: Sequence[str], pair: Pair) -> str:
    return f"{arms[pair[1]]} vs {arms[pair[0]]}"


@dataclass(frozen=True)
class Posterior:
    draws: dict[str, Floats]
    """Each of shape (chains, draws). `level` and `rate` have a third axis of arms, and `effect` of pairs.

    An effect comes from a fit of its two arms alone, as the pair's test does.
    """
    labels: dict[str, tuple[str, list[str]]]
    """For those three, the name of that axis and its labels."""
    priors: Priors
    first_time: float
    """The time to which levels refer."""

    def flat(self, name: str) -> Floats:
        return self.draws[name].reshape(-1, *self.draws[name].shape[2:])

    def summary(self, level: float = 0.95) -> pa.Table:
        """A row per parameter, with R-hat and effective sample sizes."""
        rows = []
        for name, draws in self.draws.items():
            if name in self.labels:
                for index, label in enumerate(self.labels[name][1]):
                    rows.append({"parameter": f"{name}[{label}]"} | _describe(draws[:, :, index], level))
            else:
                rows.append({"parameter": name} | _describe(draws, level))
        return pa.Table.from_pylist(rows)

    def effects(self, level: float = 0.95) -> pa.Table:
        """A row per comparison, for the difference in growth rate."""
        each = np.moveaxis(self.draws["effect"], 2, 0)
        return pa.Table.from_pylist(
            [
                {"comparison": name, "p_positive": float((draws > 0).mean())} | _describe(draws, level)
                for name, draws in zip(self.labels["effect"][1], each, strict=True)
            ]
        )

    def dots(self) -> Floats:
        """(pairs, 100): each dot stands for 1% of an effect's posterior."""
        return np.quantile(self.flat("effect"), (np.arange(100) + 0.5) / 100, axis=0).T


def _describe(draws: Floats, level: float) -> dict[str, float]:
    low, median, high = np.quantile(draws, [(1 - level) / 2, 0.5, (1 + level) / 2])
    described = {"mean": draws.mean(), "sd": draws.std(ddof=1), "median": median, "low": low, "high": high}
    return described | convergence(draws)._asdict()


def draw_posterior(
    curves: Curves,
    model: MixedModel,
    pairs: Mapping[Pair, MixedModel],
    priors: Priors,
    draws: int,
    seed: int,
    threads: int | None,
) -> Posterior:
    """`pairs` holds each pair's own model, and `draws` is the length of each chain."""
    design, shared = model.design, priors.scaled_to(curves)
    points, coefficients = sample(model, shared, draws, [seed, 1], threads)
    rate = coefficients[:, :, model.columns[:, 1]] / design.scale

    def effect(pair: Pair) -> Floats:
        # Variances pooled over all arms would let a third arm's spread decide this comparison.
        own, scaled = pairs[pair], priors.scaled_to(curves.of_arms(*pair))
        return sample(own, scaled, draws, [seed, 6, *pair], 1, thinned=False)[1] @ own.difference_weights()[0]

    named = {
        "effect": np.dstack(thread_map(effect, list(pairs), threads)) if len(curves.arms) > 2 else np.diff(rate),
        "rate": rate,
        "level": coefficients[:, :, model.columns[:, 0]] + design.centre,
        "noise_sd": np.exp(points[:, :, 0]),
    }
    for level, own in zip(design.levels, np.split(points[:, :, 1:], len(design.levels), axis=2), strict=True):
        named[f"{LEVELS[level]}_level_sd"] = np.exp(own[:, :, 0])
        if design.slopes:
            named[f"{LEVELS[level]}_rate_sd"] = np.exp(own[:, :, 1]) / design.scale
            named[f"{LEVELS[level]}_correlation"] = np.tanh(own[:, :, 2])
    arms, comparisons = ("treatment", curves.arms), ("comparison", [pair_name(curves.arms, pair) for pair in pairs])
    return Posterior(named, {"effect": comparisons, "rate": arms, "level": arms}, shared, design.origin)


def fitted_curves(curves: Curves, posterior: Posterior, level: float) -> pa.Table:
    """Each arm's mean log10 y over the times at which it was measured, with bands of 50% and `level`."""
    shares = {"fitted": 0.5, "low": (1 - level) / 2, "high": (1 + level) / 2, "low_50": 0.25, "high_50": 0.75}
    tables = []
    for index, name in enumerate(curves.arms):
        own = curves.time[curves.arm == index]
        times = np.linspace(own.min(), own.max(), _CURVE_POINTS)
        rises = np.outer(times - posterior.first_time, posterior.flat("rate")[:, index])
        bands = np.quantile(np.sort(posterior.flat("level")[:, index] + rises), list(shares.values()), axis=1)
        tables.append(
            pa.table({"treatment": [name] * len(times), "time": times} | dict(zip(shares, bands, strict=True)))
        )
    return pa.concat_tables(tables)
