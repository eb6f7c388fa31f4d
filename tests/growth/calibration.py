"""Simulations behind the figures in docs/methods/growth.md. The tests run them smaller.

python -m tests.growth.calibration [level | shuffled FOLDER | coverage | posterior]
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from invasion_core import growth
from invasion_core.growth.bootstrap import intervals
from invasion_core.growth.splines import spline_contrast

TIMES = (0, 7, 14, 21, 28)
SAME = {"A": 0.02, "B": 0.02}
NULL_STUDIES = {
    "2 arms": {"rates": SAME},
    "2 arms, large SD of rates": {"rates": SAME, "rate_sd": 0.015},
    "2 arms, no SD of rates": {"rates": SAME, "rate_sd": 0},
    "4 arms, 20% missing": {"rates": dict.fromkeys("ABCD", 0.02), "missing": 0.2},
    "2 arms, 2 times": {"rates": SAME, "times": (0, 28)},
    "2 arms, 3 glands": {"rates": SAME, "glands": 3},
    "2 arms, 2 cages each": {"rates": SAME, "cage_size": 3},
}
REAL = ("hamlet_vcap_psa", "kulgap_p10", "kulgap_p11")
PRIORS = growth.Priors((7, 1), (0.02, 0.02), level_sd=0.3, rate_sd=0.01, noise_sd=0.15)


def rejections(studies, **options):
    """The shares rejected at 5% by the bootstrap and by the chi-square approximation."""
    tests = [
        growth.rate_test(one, end="all", replicates=99, seed=seed, threads=1, **options)
        for seed, one in enumerate(studies)
    ]
    return np.mean([(test.p_bootstrap <= 0.05, test.p_chi2 <= 0.05) for test in tests], axis=0)


def null_studies(name, count):
    return (growth.simulate(**{"times": TIMES} | NULL_STUDIES[name], animals=5, seed=seed) for seed in range(count))


def shuffled_studies(path, count):
    curves, rng = growth.prepare(pd.read_csv(path)), np.random.default_rng(0)
    return (replace(curves, unit_arm=rng.permutation(curves.unit_arm)) for _ in range(count))


def small_real_studies(path, count):
    """Ten animals drawn at random, in two arms of five."""
    curves, rng = growth.prepare(pd.read_csv(path)), np.random.default_rng(0)
    for _ in range(count):
        order = rng.permutation(len(curves.unit_arm))
        yield replace(curves, unit_arm=order % 2, arms=["a", "b"]).select(order[curves.unit] < 10)


def coverage(count):
    """How often 95% intervals hold a rate, a difference of rates, and a start-to-end contrast."""
    held = []
    for seed in range(count):
        curves = growth.prepare(growth.simulate({"A": 0.03, "B": 0.01}, animals=5, times=TIMES, seed=seed))
        model = growth.mixed_model(curves, control="A")
        rates = model.rate_weights()
        linear = intervals(model, np.array([rates[0], rates[1] - rates[0]]), 0.95, 99, [seed], 1)
        spline = spline_contrast(curves, "slope", 3, 0.95, 99, [seed], 1).bounds
        truth = np.array([0.03, -0.02, -0.02 * 28])
        held.append((np.r_[linear.low, spline.low[-1]] <= truth) & (truth <= np.r_[linear.high, spline.high[-1]]))
    return np.mean(held, axis=0)


def posterior_ranks(count, glands=1, arms=2):
    """Simulation-based calibration: where each true value, drawn from the prior, falls among its posterior draws."""
    rng, ranks = np.random.default_rng(1), []
    rates = dict.fromkeys("ABC"[:arms], 0.02)
    curves = growth.prepare(growth.simulate(rates, animals=4, glands=glands, times=TIMES[:4], missing=0.1, seed=2))
    groups = {"unit": curves.unit} | ({"animal": curves.unit_animal[curves.unit]} if glands > 1 else {})
    for seed in range(count):
        level, rate = rng.normal(*PRIORS.level, arms), rng.normal(*PRIORS.rate, arms)
        truth = {"effect": rate[1] - rate[0], "rate": rate[0], "level": level[0]}
        truth["noise_sd"] = abs(rng.normal(0, PRIORS.noise_sd))
        log = rng.normal(level[curves.arm] + rate[curves.arm] * curves.time, truth["noise_sd"])
        for name, group in groups.items():
            a, b = np.abs(rng.normal(0, [PRIORS.level_sd, PRIORS.rate_sd]))
            r = 2 * rng.beta(PRIORS.correlation, PRIORS.correlation) - 1
            truth |= {f"{name}_level_sd": a, f"{name}_rate_sd": b, f"{name}_correlation": r}
            lines = rng.multivariate_normal([0, 0], [[a * a, a * b * r], [a * b * r, b * b]], group.max() + 1)[group]
            log += lines[:, 0] + lines[:, 1] * curves.time
        study = replace(curves, value=10**log)
        posterior = growth.sample_posterior(
            study, control="A", end="all", pairs="control", priors=PRIORS, draws=800, seed=seed, threads=1
        )
        draws = {name: posterior.flat(name).reshape(800, -1)[:, 0] for name in truth}
        ranks.append({name: ((draws[name] < truth[name]).sum() + rng.random()) / 801 for name in truth})
    return pd.DataFrame(ranks)


def uniformity(ranks):
    return ranks.apply(lambda own: stats.kstest(own, "uniform").pvalue)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["level"]:
            for name in NULL_STUDIES:
                print(name, rejections(null_studies(name, 4000 if "missing" in name else 1000)), flush=True)
        case ["shuffled", folder]:
            for name in REAL:
                path = Path(folder) / f"{name}.csv"
                for random in ("slope", "intercept"):
                    print(name, random, rejections(shuffled_studies(path, 1000), random=random), flush=True)
                print(name, "5 an arm", rejections(small_real_studies(path, 1000)), flush=True)
        case ["coverage"]:
            print(coverage(1000))
        case ["posterior"]:
            for arms, glands in product((2, 3), (1, 2)):
                ranks = posterior_ranks(1000, glands, arms)
                print(pd.DataFrame({"p": uniformity(ranks), "95%": ((ranks - 0.5).abs() < 0.475).mean()}), flush=True)
        case _:
            sys.exit(__doc__)
