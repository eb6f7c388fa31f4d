"""How often `screen analyze` calls what is inactive.

`tests.null_check` runs the real screens, and `python -m tests.screen.null_rates` the simulated ones.
"""

from itertools import product

import numpy as np
import pandas as pd

import invasion_core as ic
from invasion_core.screen.analysis.contrasts import contrast
from invasion_core.screen.analysis.hits import TESTS, treatment_tests
from tests.screen.analysis.plates import library_screen

HIT_TESTS = [f"{test}_p" for test in TESTS]


def analyze(table, control="DMSO", **options):
    return ic.screen.analyze(table, control, repeats=0, threads=1, **options)


def rates(tables, columns):
    found = pd.concat(tables)
    return {"n": len(found), **(found[columns] < 0.05).mean().round(3).to_dict()}


def with_readout(result):
    return result.hits.to_pandas().assign(readout_p=result.readout.effects["p"].to_numpy())


def shared_place(data, places=6):
    """BBBC021: the controls at one place become treatments, three plates to each."""
    table = pd.read_csv(data / "screen/bbbc021_wells.csv.gz").drop(columns="moa")
    controls, held = table[table.compound == "DMSO"], []
    for rows in list(controls.groupby("well").groups.values())[:places]:
        trial = table.copy()
        trial.loc[rows[:54], "compound"] = [f"held {number // 3}" for number in range(54)]
        held.append(analyze(trial).hits.to_pandas().query("compound.str.startswith('held')"))
    return rates(held, HIT_TESTS)


def few_places(draws=60):
    """Simulated triples at one place, with controls at 2, 3 or 6 places and a bias in 1 or 20 directions."""
    rng, found = np.random.default_rng(0), {}
    for places, directions in product((2, 3, 6), (1, 20)):
        plate, position = np.divmod(np.arange(30 * (places + 30)), places + 30)
        treatment = np.where(position < places, -1, position - places + 30 * (plate // 3))
        results = []
        for _ in range(draws):
            values = rng.normal(size=(len(plate), 20 if places > 2 else 7))
            bias = rng.normal(0, 2 / directions**0.5, (places + 30, min(directions, values.shape[1])))
            values[:, : bias.shape[1]] += bias[position]
            tests = treatment_tests(contrast(values, plate, treatment, 300), treatment, position)
            results.append(pd.DataFrame({f"{name}_p": p for name, (_, p) in tests.items()}))
        found[f"{places} places, {directions} directions"] = rates(results, HIT_TESTS)
    return pd.DataFrame(found).T


def one_place_on_many_plates(data, n_plates=12, draws=3):
    """Each place of a real screen's controls becomes a treatment, and each feature the readout."""
    table = pd.read_csv(data / "screen/sgi_controls.csv").drop(columns=["annotation", "replicate"])
    rng, found = np.random.default_rng(0), []
    for place in table.well.unique():
        trial = table.assign(compound=np.where(table.well == place, "held", "DMSO"))
        for feature in [*table.columns[2:]] * draws:
            plates = rng.choice(table.plate.unique(), n_plates, replace=False)
            found.append(with_readout(analyze(trial[trial.plate.isin(plates)], readout=feature)))
    return rates(found, ["readout_p", *HIT_TESTS])


def with_flat_curves(table, rng):
    """Breeze: 30 untreated wells of each plate, drawn at random, become series of five doses."""
    trial = table.copy()
    for (_, plate), wells in table[table.DRUG_NAME == "cells"].groupby(["SCREEN_NAME", "PLATE"]):
        rows = rng.permutation(wells.index)[:30]
        trial.loc[rows, "DRUG_NAME"] = [f"flat {plate} {number // 5}" for number in range(30)]
        trial.loc[rows, "CONCENTRATION"] = np.tile(10.0 ** np.arange(5), 6)
    return trial


def simulated(draws=12):
    """Libraries of inactive compounds, on plates with and without row, column and edge effects."""
    found = {}
    for controls in ("scattered", "sides", "two", "one"):
        for pattern in (0, 3):
            for plates in (1, 3):
                screens = (library_screen(controls, pattern=pattern, plates=plates, seed=s) for s in range(draws))
                results = [with_readout(analyze(table, readout="f0")) for table in screens]
                found[f"{controls}, pattern {pattern}, plates {plates}"] = rates(results, ["readout_p", *HIT_TESTS])
    return pd.DataFrame(found).T.to_string()


if __name__ == "__main__":
    for check in (few_places, simulated):
        print(check.__doc__, check(), sep="\n")
