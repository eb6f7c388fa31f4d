"""Growth curves as one would fit them with statsmodels and matplotlib. As a script: `STUDY.csv FOLDER`."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd


def mixed_lm_arrays(frame, common_rate=False):
    """Built once, so that no fit pays for a formula. Scaled time lets the optimiser converge sooner."""
    time = frame["time"].to_numpy() / frame["time"].std()
    line = np.column_stack([np.ones(len(time)), time])
    arms = np.eye(frame["treatment"].nunique())[frame["treatment"].factorize()[0]][:, 1:]
    fixed = np.column_stack([line, arms] if common_rate else [line, arms, arms * time[:, None]])
    return np.log10(frame["y"].to_numpy()), fixed, frame["id"].factorize()[0], line


def statsmodels_fit(arrays):
    """By maximum likelihood, with random slopes."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return MixedLM(*arrays).fit(reml=False)


def _save_panels(path, groups, column, shape, size):
    from matplotlib.figure import Figure

    figure = Figure(size, layout="constrained")
    for axes, (name, own) in zip(figure.subplots(*shape, sharex=True, sharey=True).flat, groups, strict=False):
        curves = own.pivot(index="time", columns="id", values=column).iloc[:, :300]
        axes.plot(curves.index, curves.to_numpy(), ".-", color="C0", ms=2, lw=0.7)
        axes.set_title(name)
    figure.savefig(path, dpi=130)


def fit_script(frame, folder):
    full, null = (statsmodels_fit(mixed_lm_arrays(frame, common_rate)) for common_rate in (False, True))
    pd.DataFrame({"chi2": [2 * (full.llf - null.llf)]}).to_csv(folder / "tests.csv")
    arms = frame.assign(log=np.log10(frame["y"])).groupby("treatment")
    _save_panels(folder / "curves.png", arms, "log", (2, 3), (9, 5.5))


if __name__ == "__main__":
    fit_script(pd.read_csv(sys.argv[1]), Path(sys.argv[2]))
