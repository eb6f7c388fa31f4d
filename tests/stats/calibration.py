"""How often `compare` errs, on experiments dealt from real scores.

    python -m tests.stats.calibration published.csv [DRAWS]

The table needs `tumor` and `spectral_power`. Each design is also analysed by the t test on its units' means.
"""

import sys
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import invasion_core as ic

RESPONSE_SD, WELL_SD = 0.15, 0.1


def log_scores(path):
    frame = pd.read_csv(path)
    return [np.log10(scores.to_numpy()) for _, scores in frame.groupby("tumor")["spectral_power"]]


def nested(tumors, rng, n_control, n_treated):
    """Whole tumors, dealt at random."""
    chosen = rng.choice(len(tumors), n_control + n_treated, replace=False)
    return [(unit, int(unit >= n_control), 0, tumors[tumor]) for unit, tumor in enumerate(chosen)]


def unequal(tumors, rng, n_control, n_treated):
    """Units of 1 to 100 organoids, which differ a third as much as tumors do, as inbred mice might."""
    wells = []
    for unit, arm, well, scores in nested([own for own in tumors if len(own) >= 8], rng, n_control, n_treated):
        size = rng.choice([1, 2, 5, 30, 100])
        wells.append((unit, arm, well, rng.choice(scores, size) - scores.mean() * 2 / 3))
    return wells


def paired(tumors, rng, n_pairs, n_lone=0, n_wells=1):
    """Each donor responds in its own way, and not at all on average. `n_lone` more in each arm lack the other."""
    large = [own for own in tumors if len(own) >= 4]
    wells = []
    for unit, tumor in enumerate(rng.choice(len(large), n_pairs + 2 * n_lone, replace=False)):
        scores, response = large[tumor], rng.normal(0, RESPONSE_SD)
        for arm in (0, 1) if unit < n_pairs else (unit % 2,):
            for well in range(n_wells):
                shift = arm * response + (n_wells > 1) * rng.normal(0, WELL_SD)
                wells.append((unit, arm, well, rng.choice(scores, rng.integers(2, len(scores))) + shift))
    return wells


DESIGNS = {
    **{f"nested, {n} + {n}": partial(nested, n_control=n, n_treated=n) for n in (3, 4, 6, 12)},
    **{f"unbalanced, {a} + {b}": partial(nested, n_control=a, n_treated=b) for a, b in [(3, 6), (3, 12), (5, 10)]},
    **{f"paired, {n}": partial(paired, n_pairs=n) for n in (3, 6, 12)},
    "paired, 4, with 3 wells": partial(paired, n_pairs=4, n_wells=3),
    "partly paired, 3 and 2 + 2": partial(paired, n_pairs=3, n_lone=2),
    **{f"very unequal, {n} + {n}": partial(unequal, n_control=n, n_treated=n) for n in (3, 8)},
}


class Rates(NamedTuple):
    false_positives: float
    coverage: float
    power: float
    t_false_positives: float
    t_power: float


def t_test(wells):
    """The effect and margin by Welch's test, or by the paired test on the units that have both arms."""
    units = sorted({unit for unit, *_ in wells})
    means = np.full((2, len(units)), np.nan)
    for unit, arm in {well[:2] for well in wells}:
        means[arm, unit] = np.concatenate([well[3] for well in wells if well[:2] == (unit, arm)]).mean()
    differences = (means[1] - means[0])[~np.isnan(means).any(axis=0)]
    if count := len(differences):
        return differences.mean(), stats.t.ppf(0.975, count - 1) * differences.std(ddof=1) / np.sqrt(count)
    counts = np.count_nonzero(~np.isnan(means), axis=1)
    variances = np.nanvar(means, axis=1, ddof=1) / counts
    df = variances.sum() ** 2 / np.sum(variances**2 / (counts - 1))
    return np.nanmean(means[1]) - np.nanmean(means[0]), stats.t.ppf(0.975, df) * np.sqrt(variances.sum())


def measure(design, tumors, draws, seed=0):
    """Power is at the effect that is as large as the t test's typical margin, which it finds about half the time."""
    rng = np.random.default_rng(seed)
    experiments = [design(tumors, rng) for _ in range(draws)]
    effects, margins = np.array([t_test(wells) for wells in experiments]).T
    wells = [(draw, *well) for draw, own in enumerate(experiments) for well in own]
    sizes = [len(well[4]) for well in wells]
    labels = np.repeat([well[:4] for well in wells], sizes, axis=0)
    table = dict(zip(["draw", "donor", "treatment", "well"], labels.T, strict=True))
    table["spectral_power"] = 10 ** np.concatenate([well[4] for well in wells])
    result = ic.stats.compare(table, treatment="treatment", control=0, by="draw").to_pandas()
    assert len(result) == draws and set(result["status"]) == {"ok"}
    # An effect would only shift each interval. It is taken in both directions, since scores are skewed.
    effect = np.median(margins)
    low, high = np.log10(result["ratio_low"]), np.log10(result["ratio_high"])
    return Rates(
        false_positives=np.mean(result["p_value"] < 0.05),
        coverage=np.mean((low <= 0) & (high >= 0)),
        power=np.mean([low + effect > 0, high - effect < 0]),
        t_false_positives=np.mean(np.abs(effects) > margins),
        t_power=np.mean([effects + effect > margins, effects - effect < -margins]),
    )


if __name__ == "__main__":
    scores = log_scores(sys.argv[1])
    print("design", *Rates._fields, sep=" | ")
    for name, deal in DESIGNS.items():
        rates = measure(deal, scores, int(sys.argv[2]) if sys.argv[2:] else 2000)
        print(name, *(f"{rate:.1%}" for rate in rates), sep=" | ", flush=True)
