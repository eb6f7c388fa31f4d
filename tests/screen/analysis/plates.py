"""Well profiles with known effects."""

import numpy as np
import pandas as pd

from invasion_core.values.wells import well_name

DOSES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


def synthetic_screen(
    *, plates=3, controls=16, mechanisms=3, compounds=3, inert=2, doses=DOSES, features=40, effect=2.5, seed=0
):
    """Every treatment once on each plate. Compound k of a mechanism has an EC50 of 0.2 * 2**k and a Hill slope of 1.5.

    `invasion` falls from 10 to 4 with any mechanism. The features `f0`, `f1`, ... are correlated, and differ in scale.
    """
    rng = np.random.default_rng(seed)
    treatments = [("DMSO", 0.0, None, 0, 0.0)] * controls
    for moa in range(mechanisms):
        for k in range(compounds):
            treatments += [(f"m{moa}_{k}", d, f"moa{moa}", moa, 1 / (1 + (0.2 * 2**k / d) ** 1.5)) for d in doses]
    treatments += [(f"inert{k}", dose, None, 0, 0.0) for k in range(inert) for dose in doses]
    table = pd.DataFrame(treatments * plates, columns=["compound", "concentration", "moa", "direction", "share"])
    plate, position = np.divmod(np.arange(len(table)), len(treatments))
    table.insert(0, "plate", [f"P{number + 1}" for number in plate])
    table.insert(1, "well", [well_name(*divmod(number, 24)) for number in position])
    direction, share = table.pop("direction").to_numpy(), table.pop("share").to_numpy()
    values = rng.normal(size=(len(table), features))
    values += rng.normal(size=(len(table), 4)) @ rng.normal(0, 0.5, (4, features))
    values += rng.normal(0, 2, (plates, features))[plate]
    values += effect * share[:, None] * rng.normal(size=(max(mechanisms, 1), features))[direction]
    values = 100 + values * rng.lognormal(0, 1, features)
    table["invasion"] = 10 - 6 * share + rng.normal(0, 0.3, len(table)) + rng.normal(0, 0.5, plates)[plate]
    return pd.concat([table, pd.DataFrame(values, columns=[f"f{number}" for number in range(features)])], axis=1)


def library_screen(controls="scattered", *, pattern=0.0, plates=1, features=5, seed=0):
    """Replicate 384-well plates of inactive compounds, a well each. Features are about 100, with a noise of 3.

    `pattern` is the size of the row, column and edge effects in standard deviations, the same on every plate.
    """
    rng = np.random.default_rng(seed)
    row, column = np.divmod(np.arange(384), 24)
    sides = np.flatnonzero(np.isin(column, [0, 23]))
    chosen = {"scattered": rng.choice(384, 24, replace=False), "sides": sides, "two": [50, 200], "one": [50]}[controls]
    compound = np.where(np.isin(np.arange(384), chosen), "DMSO", [f"c{number}" for number in range(384)])
    edge = np.isin(row, [0, 15]) | np.isin(column, [0, 23])
    lines = rng.normal(size=(16, features))[row] + rng.normal(size=(24, features))[column]
    effect = pattern * (0.4 * lines - edge[:, None] + column[:, None] / 24)
    values = np.tile(100 + 3 * effect, (plates, 1)) * rng.normal(1, 0.03, (384 * plates, features))
    table = pd.DataFrame(values, columns=[f"f{number}" for number in range(features)])
    wells = [well_name(*place) for place in zip(row, column, strict=True)]
    return table.assign(plate=np.repeat(range(plates), 384), well=wells * plates, compound=np.tile(compound, plates))
