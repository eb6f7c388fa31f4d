"""Growth curves as one would analyse them with pandas, NumPy, statsmodels and matplotlib.

As a script: growth.py simulate ANIMALS OUT, or growth.py explore|fit|randomize STUDY.csv OUT
"""

import sys
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

RATES = dict(zip("ABCDEF", (0.016, 0.003, -0.002, 0.014, 0.010, 0.015), strict=True))
TREATED, UNTREATED = (0, 3, 7, 10, 14, 17, 21, 24), (-21, -14, -7, 0)


def simulate(animals):
    rng, times, arm = np.random.default_rng(0), np.array(TREATED, float), np.arange(animals) * 6 // animals
    rates = rng.normal(np.array(list(RATES.values()))[arm], 0.008)
    log = rng.normal(rng.normal(2.2, 0.14, (animals, 1)) + rates[:, None] * times, 0.14)
    ids = pd.Categorical.from_codes(np.arange(animals).repeat(len(times)), [f"m{code}" for code in range(animals)])
    arms = pd.Categorical.from_codes(arm.repeat(len(times)), list(RATES))
    return pd.DataFrame({"id": ids, "treatment": arms, "time": np.tile(times, animals), "y": 10 ** log.ravel()})


def prepare(frame):
    frame = frame.dropna().astype({"id": "category", "treatment": "category"}).sort_values(["id", "time"])
    assert not frame.duplicated(["id", "time"]).any()
    assert frame.groupby("id")["treatment"].nunique().max() == 1
    return frame


def explore(frame):
    """The readings with their drops and failed grafts flagged, and each arm's means."""
    frame = prepare(frame).assign(log=lambda frame: np.log10(frame["y"]))
    units = frame.groupby("id")
    frame["drop"] = np.minimum(units["log"].shift(1), units["log"].shift(-1)) - frame["log"] > np.log10(3)
    centred = frame["time"] - units["time"].transform("mean")
    sums = pd.DataFrame({"xy": centred * frame["log"], "xx": centred**2}).groupby(frame["id"]).transform("sum")
    rate = sums["xy"] / sums["xx"]
    frame["failed"] = rate < rate.groupby(frame["treatment"]).transform("median") / 4
    return frame, frame.groupby(["treatment", "time"])[["y", "log"]].agg(["count", "mean", "sem"])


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


def gibbs_rates(frame, draws):
    """Draws of each arm's rate under conjugate priors, for complete curves in order of id and time."""
    rng, times = np.random.default_rng(0), np.unique(frame["time"])
    log, line = np.log10(frame["y"].to_numpy()).reshape(-1, len(times)), np.vander(times, 2)
    arm = frame["treatment"].factorize()[0][:: len(times)]
    sizes, gram, projected = np.bincount(arm)[:, None], line.T @ line, log @ line
    averaging, total = np.eye(len(sizes))[arm].T / sizes, np.vdot(log, log)
    lines = projected @ np.linalg.inv(gram)
    means, prior, rates = averaging @ lines, np.cov(lines.T), np.empty((draws, len(sizes)))
    for draw in range(draws):
        noise = (total - np.vdot(lines, 2 * projected - lines @ gram)) / rng.chisquare(log.size)
        apart = lines - means[arm]
        bartlett = np.diag(rng.chisquare([len(arm) + 3, len(arm) + 2]) ** 0.5)
        bartlett[1, 0] = rng.standard_normal()
        root = np.linalg.solve(bartlett, np.linalg.cholesky(prior + apart.T @ apart).T)
        means = averaging @ lines + rng.standard_normal(means.shape) @ root / np.sqrt(sizes)
        precision = np.linalg.inv(root.T @ root)
        spread = np.linalg.inv(gram / noise + precision)
        lines = (projected / noise + (means @ precision)[arm]) @ spread
        lines += rng.standard_normal(lines.shape) @ np.linalg.cholesky(spread).T
        rates[draw] = means[:, 0]
    return rates


def best_random_split(frame, groups, splits=10_000):
    """The lowest imbalance among random assignments, and that one, for complete curves in order of id and time."""
    times = np.unique(frame["time"])
    figures = np.polyfit(times - times[-1], np.log10(frame["y"].to_numpy()).reshape(-1, len(times)).T, 1).T
    scores = (figures - figures.mean(axis=0)) / figures.std(axis=0, ddof=1)
    dealt = np.random.default_rng(0).permuted(np.tile(np.arange(len(scores)) % groups, (splits, 1)), axis=1)
    summaries = []
    for group in range(groups):
        count = len(scores[group::groups])
        means = (dealt == group) @ np.hstack([scores, scores**2]) / count
        summaries.append(np.hstack([means[:, :2], np.sqrt((means[:, 2:] - means[:, :2] ** 2) * count / (count - 1))]))
    imbalances = sum(np.abs(one - other).sum(axis=1) for one, other in combinations(summaries, 2))
    return imbalances.min(), dealt[imbalances.argmin()]


def _save_panels(path, groups, column, shape, size):
    from matplotlib.figure import Figure

    figure = Figure(size, layout="constrained")
    for axes, (name, own) in zip(figure.subplots(*shape, sharex=True, sharey=True).flat, groups, strict=False):
        curves = own.pivot(index="time", columns="id", values=column).iloc[:, :300]
        axes.plot(curves.index, curves.to_numpy(), ".-", color="C0", ms=2, lw=0.7)
        axes.set_title(name)
    figure.savefig(path, dpi=130)


def explore_script(frame, folder):
    from matplotlib.figure import Figure

    frame, means = explore(frame)
    frame.to_csv(folder / "unit_curves.csv", index=False)
    means.to_csv(folder / "arm_curves.csv")
    figure = Figure((9, 3.7), layout="constrained")
    for axes, column in zip(figure.subplots(1, 2), ("log", "y"), strict=True):
        for name, own in means[column].groupby("treatment"):
            axes.errorbar(own.index.get_level_values("time"), own["mean"], own["sem"], marker="o", label=name)
        _save_panels(folder / f"{column}.png", frame.groupby("treatment"), column, (2, 3), (9, 5.5))
    axes.legend()
    figure.savefig(folder / "arms.png", dpi=130)
    _save_panels(folder / "animals.png", frame.groupby("id"), "log", (4, 7), (9, 5.9))


def fit_script(frame, folder):
    full, null = (statsmodels_fit(mixed_lm_arrays(frame, common_rate)) for common_rate in (False, True))
    pd.DataFrame({"chi2": [2 * (full.llf - null.llf)]}).to_csv(folder / "tests.csv")
    arms = frame.assign(log=np.log10(frame["y"])).groupby("treatment")
    _save_panels(folder / "curves.png", arms, "log", (2, 3), (9, 5.5))


if __name__ == "__main__":
    command, source, out = sys.argv[1:]
    if command == "simulate":
        simulate(int(source)).to_csv(out, index=False)
    elif command == "randomize":
        study = pd.read_csv(source)
        pd.DataFrame({"id": study["id"].unique(), "group": best_random_split(study, 6)[1]}).to_csv(out, index=False)
    else:
        {"explore": explore_script, "fit": fit_script}[command](pd.read_csv(source), Path(out))
