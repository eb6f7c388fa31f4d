"""The Bayesian fit: draws in the data's own units, and their summaries."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.growth.curves import Curves
from invasion_core.growth.diagnostics import Convergence, convergence
from invasion_core.growth.mixed import MixedModel
from invasion_core.growth.priors import Priors
from invasion_core.growth.sampler import sample
from invasion_core.runtime.threads import thread_map
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import Floats

Pair = tuple[int, int]
"""The reference arm, and the arm that is compared with it."""

_CURVE_POINTS = 25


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

    def summary(self, confidence: float = 0.95) -> pa.Table:
        """A row per parameter, with R-hat and effective sample sizes."""
        names = []
        for name in self.draws:
            if name in self.labels:
                names += [f"{name}[{label}]" for label in self.labels[name][1]]
            else:
                names.append(name)
        return result_table({"parameter": names} | _describe(np.dstack(list(self.draws.values())), confidence))

    def effects(self, confidence: float = 0.95) -> pa.Table:
        """A row per comparison, for the difference in growth rate."""
        columns = {"comparison": self.labels["effect"][1], "p_positive": (self.flat("effect") > 0).mean(axis=0)}
        return result_table(columns | _describe(self.draws["effect"], confidence))

    def dots(self) -> Floats:
        """(pairs, 100): each dot stands for 1% of an effect's posterior."""
        return np.quantile(self.flat("effect"), (np.arange(100) + 0.5) / 100, axis=0).T


def _describe(draws: Floats, confidence: float) -> dict[str, Floats]:
    """Columns with a row for each quantity along the third axis."""
    rows = [
        (own.mean(), own.std(ddof=1), *np.quantile(own, _middle(confidence)), *convergence(own))
        for own in np.moveaxis(draws, 2, 0)
    ]
    return dict(zip(("mean", "sd", "median", "low", "high", *Convergence._fields), np.transpose(rows), strict=True))


def _middle(confidence: float) -> list[float]:
    return [0.5, (1 - confidence) / 2, (1 + confidence) / 2]


def draw_posterior(
    curves: Curves,
    model: MixedModel,
    pairs: Mapping[Pair, tuple[Curves, MixedModel]],
    priors: Priors,
    draws: int,
    seed: int,
    threads: int | None,
) -> Posterior:
    """`pairs` holds each pair's own readings and model, and `draws` is the length of each chain."""
    reduced, shared = model.reduced, priors.scaled_to(curves)
    points, coefficients = sample(model, shared, draws, [seed, 1], threads)
    rate = coefficients[:, :, model.columns[:, 1]] / reduced.scale

    def effect(pair: Pair) -> Floats:
        # Variances pooled over all arms would let a third arm's spread decide this comparison.
        readings, own = pairs[pair]
        scaled = priors.scaled_to(readings)
        return sample(own, scaled, draws, [seed, 6, *pair], 1, thinned=False)[1] @ own.difference_weights()[0]

    named = {
        "effect": np.dstack(thread_map(effect, list(pairs), threads)) if len(curves.arms) > 2 else np.diff(rate),
        "rate": rate,
        "level": coefficients[:, :, model.columns[:, 0]] + reduced.centre,
        "noise_sd": np.exp(points[:, :, 0]),
    }
    for level, own in zip(reduced.levels, np.split(points[:, :, 1:], len(reduced.levels), axis=2), strict=True):
        name = reduced.level_names[level]
        named[f"{name}_level_sd"] = np.exp(own[:, :, 0])
        if reduced.slopes:
            named[f"{name}_rate_sd"] = np.exp(own[:, :, 1]) / reduced.scale
            named[f"{name}_correlation"] = np.tanh(own[:, :, 2])
    arms = "treatment", curves.arms
    comparisons = "comparison", [curves.pair_name(*pair) for pair in pairs]
    return Posterior(named, {"effect": comparisons, "rate": arms, "level": arms}, shared, reduced.origin)


def fitted_curves(curves: Curves, posterior: Posterior, confidence: float) -> pa.Table:
    """Each arm's mean log10 y over the times at which it was measured, with bands of 50% and `confidence`."""
    columns, shares = ("fitted", "low", "high", "low_50", "high_50"), [*_middle(confidence), 0.25, 0.75]
    tables = []
    for index, name in enumerate(curves.arms):
        own = curves.time[curves.arm == index]
        times = np.linspace(own.min(), own.max(), _CURVE_POINTS)
        rises = np.outer(times - posterior.first_time, posterior.flat("rate")[:, index])
        bands = np.quantile(posterior.flat("level")[:, index] + rises, shares, axis=1)
        tables.append(
            result_table({"treatment": [name] * len(times), "time": times} | dict(zip(columns, bands, strict=True)))
        )
    return pa.concat_tables(tables)
