"""Simulated treatment experiments."""

import numpy as np
import pandas as pd


def experiment(rng, n_units, organoids, effects, *, paired=False, between=0.15, within=0.4):
    """`effects` maps arms to ratios. If `paired`, donors differ in level, and by `between` in each arm's response."""
    arms, units = np.divmod(np.repeat(np.arange(len(effects) * n_units), organoids), n_units)
    logs = rng.normal(0, between, (len(effects), n_units)) + np.log10(list(effects.values()))[:, None]
    if paired:
        logs += rng.normal(0, 0.5, n_units)
    labels = {"donor": units} if paired else {"mouse": units + n_units * arms}
    scores = 10 ** rng.normal(logs[arms, units], within)
    return pd.DataFrame({"treatment": np.array(list(effects))[arms], **labels, "spectral_power": scores})
