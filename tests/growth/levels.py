"""False positives of each test in `growth fit`, with real labels shuffled, and with donors that differ in response.

`tests.null_check` runs the real studies, and `python -m tests.growth.levels COUNT` the simulated donors.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from invasion_core import growth
from invasion_core.growth import outcomes, survival

STUDIES = {
    "hamlet_vcap_psa": ("id", "treatment", "time", "y"),
    "kulgap_p10": ("id", "treatment", "time", "y"),
    "kulgap_p11": ("id", "treatment", "time", "y"),
    "synergy_4t1": ("MouseID", "Treatment", "Day", "TumVol"),
    "synergy_bv173": ("MOUSE", "Treatment", "Day", "RLU"),
    "synergy_cr1197": ("Mice.ID", "Treatment", "DaysPostT0", "Tumor.Volume"),
    "tumr_melanoma1": ("ID", "Treatment", "Day", "Volume"),
    "tumr_melanoma2": ("ID", "Treatment", "Day", "Volume"),
}


def read(folder, name):
    frame = pd.read_csv(Path(folder) / f"{name}.csv", na_values="Not measured")[list(STUDIES[name])]
    frame = frame.set_axis(["id", "treatment", "time", "y"], axis=1)
    return growth.prepare(frame[frame["time"] >= 0])


def shuffled(curves, rng):
    """Animals dealt into four arms, of which the second ends at a time drawn from the study's."""
    curves = replace(curves, unit_arm=rng.permutation(len(curves.unit_arm)) % 4, arms=list("abcd"))
    cut = rng.choice(np.unique(curves.time[curves.arm == 1])[2:])
    return curves.select((curves.arm != 1) | (curves.time <= cut))


def p_values(curves, seed, endpoint):
    """Of the second arm against the first, and of the departure from Bliss where there are four."""
    pair = replace(curves.of_arms(0, 1), arms=curves.arms[:2])
    inhibition, auc = outcomes.against_control(pair, None, 0.95)
    found = {
        "rates": growth.rate_test(pair, replicates=99, seed=seed, threads=1).p_bootstrap,
        "inhibition": inhibition["p_value"][0].as_py(),
        "auc": auc["p_value"][0].as_py(),
        "log-rank": survival.log_rank(pair, survival.find_events(pair, endpoint), 1),
    }
    if len(curves.arms) == 4:
        found["overall"] = growth.rate_test(curves, replicates=99, seed=seed, threads=1).p_bootstrap
        found["bliss"] = outcomes.bliss(curves, [(1, 2, 3)], None, 0.95)["p_value"][0].as_py()
    return found


def rejections(studies, endpoint):
    found = pd.DataFrame([p_values(study, seed, endpoint) for seed, study in enumerate(studies)], dtype=float)
    return (found <= 0.05).mean().round(3).to_dict()


def shared_donors(seed, donors=4, organoids=30, response_sd=0.02):
    """Each donor holds both arms and responds in its own way. On average the drug does nothing."""
    rng = np.random.default_rng(seed)
    donor, arm, organoid, day = np.indices((donors, 2, organoids, 4)).reshape(4, -1)
    rate = rng.normal(0.1, 0.02, donors)[donor] + rng.normal(0, response_sd, (donors, 2))[donor, arm]
    own = rng.normal(0, [0.2, 0.01], (donors, 2, organoids, 2))[donor, arm, organoid]
    log = rng.normal(3, 0.2, donors)[donor] + own[:, 0] + (rate + own[:, 1]) * 2 * day + rng.normal(0, 0.05, len(day))
    return {"donor": donor, "treatment": arm, "organoid": organoid, "day": 2 * day, "y": 10**log}


if __name__ == "__main__":
    for sd in (0.02, 0.004):
        studies = (growth.prepare(shared_donors(seed, response_sd=sd)) for seed in range(int(sys.argv[1])))
        print(sd, rejections(studies, "3x"), flush=True)
