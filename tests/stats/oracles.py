"""Slow, plain versions of the statistics, and simulated cohorts."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats


def cohort(sizes, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    y = rng.normal(0, 0.25, len(sizes))[codes] + rng.normal(0, 0.4, len(codes))
    area = np.exp(y + rng.normal(size=len(y)))
    return pd.DataFrame(
        {
            "organoid_id": [f"{row:04}" for row in range(len(y))],
            "tumor": [f"T{code}" for code in codes],
            "spectral_power": 10**y,
            "area": area,
            "k14": area + rng.normal(size=len(y)),
            "count": rng.poisson(3, len(y)),
        }
    )


def scores(groups):
    """BIC from the log-densities of the values themselves."""
    everything = np.concatenate(groups)
    within = np.concatenate([each - each.mean() for each in groups]).std()
    log_n, log_sizes = np.log(len(everything)), sum(np.log(len(each)) for each in groups)
    # A group without variance is scored as if its values lay one shared deviation from their mean.
    own = [
        stats.norm.logpdf(g, g.mean(), g.std()) if np.ptp(g) else stats.norm.logpdf(g, g + within, within)
        for g in groups
    ]
    return np.array(
        [
            stats.norm.logpdf(everything, everything.mean(), everything.std()).sum() - log_n,
            sum(stats.norm.logpdf(each, each.mean(), within).sum() for each in groups) - (log_n + log_sizes) / 2,
            np.concatenate(own).sum() - log_sizes,
        ]
    )


def association(frame, feature, adjust=(), rank=True, min_size=5, fraction=0.27, degree=None):
    """With a dummy column per tumor, and plain powers of the covariates' ranks."""
    data = frame.dropna(subset=[feature, *adjust]).assign(y=np.log10(frame["spectral_power"]))
    if rank:
        data[[feature, *adjust]] = (data[[feature, *adjust]].rank() - 0.5) / len(data)
    data = data.assign(**{f"{name}^{power}": data[name] ** power for name in adjust for power in range(1, 5)})
    data = data[data.groupby("tumor")["y"].transform("size") >= min_size].sort_values(["tumor", "y"])

    def degree_for(df):
        return degree or (max(math.isqrt(math.isqrt(df // len(adjust))), 1) if rank and adjust else 1)

    def terms(df, most=4):
        return [f"{name}^{power + 1}" for name in adjust for power in range(min(degree_for(df), most))]

    def fixed_effects(rows, target, columns):
        dummies = pd.get_dummies(rows["tumor"], dtype=float)
        known = rows[columns + terms(len(rows) - dummies.shape[1])]
        return sm.OLS(rows[target], pd.concat([known, dummies], axis=1)).fit()

    means = data.groupby("tumor")[["y", feature, *terms(255 * len(adjust))]].mean()
    between = sm.OLS(means["y"], sm.add_constant(means[[feature, *terms(len(means) - 1)]])).fit()
    within = fixed_effects(data, "y", [feature])
    dx, dy = (fixed_effects(data, name, []).resid for name in (feature, "y"))
    xx, xy = ((dx * other).groupby(data["tumor"]).sum() for other in (dx, dy))
    others = sm.add_constant(means[terms(len(means) - 1)])
    mean_x, mean_y = (sm.OLS(means[name], others).fit() for name in (feature, "y"))
    sampling = fixed_effects(data, "y", []).scale / data.groupby("tumor").size()
    variances = max(mean_y.scale - sampling.mean(), 0) + sampling
    unevenness = np.average(variances, weights=mean_x.resid**2) / variances.mean()
    slopes = stats.ttest_1samp((xy / np.sqrt(xx))[xx > 1e-20], 0)
    tails, differences, weights = [], [], []
    for _, rows in data.groupby("tumor"):
        count = math.ceil(Fraction(str(fraction)) * len(rows))
        lower, upper = rows[:count], rows[count:].tail(count)
        tails += [lower, upper]
        weights += [1 / (1 / len(lower) + 1 / len(upper)) if adjust else 1] if len(upper) else []
        differences.append(upper[means.columns].mean() - lower[means.columns].mean())
    differences = pd.DataFrame(differences).dropna().assign(const=1.0)
    affordable = degree or max(len(differences) // (4 * len(adjust) or 1), 1)
    pooled_terms = terms(len(data) - len(means), affordable)
    pooled = sm.WLS(differences[feature], differences[["const", *pooled_terms]], weights).fit()
    tails = pd.concat(tails)
    tail = fixed_effects(tails, "y", [feature])
    tail_x, tail_y = (fixed_effects(tails, name, []).resid for name in (feature, "y"))
    # What the covariates, beyond the tumors, say of the scatter of y.
    tails["scatter"] = tail_y**2 / np.mean(tail_y**2)
    scatter = 1 + fixed_effects(tails, "scatter", []).fittedvalues - tails.groupby("tumor")["scatter"].transform("mean")
    inflation = np.average(scatter.clip(0), weights=tail_x**2)
    return {
        "n_obs": len(data),
        "between_slope": between.params[feature],
        "between_p": 2 * stats.t.sf(abs(between.tvalues[feature]) / np.sqrt(unevenness), between.df_resid),
        "within_slope": within.params[feature],
        "within_r2": np.corrcoef(dx, dy)[0, 1] ** 2,
        "within_p": within.pvalues[feature],
        "within_robust_p": 2 * stats.t.sf(abs(slopes.statistic), slopes.df - len(adjust)),
        "tail_p": 2 * stats.t.sf(abs(tail.tvalues[feature]) / inflation**0.5, tail.df_resid),
        "pooled_difference": pooled.params["const"],
        "pooled_p": pooled.pvalues["const"],
    }
