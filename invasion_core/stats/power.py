"""What a study of T tumors with n organoids each can detect."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy import special

from invasion_core.errors import ParameterError, between_0_and_1, one_of, whole_number
from invasion_core.stats.pools import BEST_FRACTION, check_fraction
from invasion_core.tables.results import OK, result_table
from invasion_core.values.arrays import Floats

TESTS = ("between", "within", "pooled")
GENES = 20_000
GENOME_WIDE = 0.05 / GENES
PUBLISHED_RATIO = 2.6
_MOST = 10**12
_ROUNDING = 1e-10
_LOG_RANGE, _BISECTIONS = 30.0, 50


def pooling_efficiency(fraction: ArrayLike) -> Floats:
    """The share of the information that two pools keep, each with this fraction of a tumor's organoids."""
    return np.exp(-(special.ndtri(fraction) ** 2)) / (np.pi * np.asarray(fraction))


def critical_r2(
    tumors: ArrayLike,
    organoids: ArrayLike,
    test: str = "within",
    *,
    power: ArrayLike = 0.8,
    alpha: ArrayLike = GENOME_WIDE,
    ratio: ArrayLike = PUBLISHED_RATIO,
    fraction: ArrayLike = BEST_FRACTION,
    t_test: bool = False,
) -> Floats:
    """The smallest share of variance that a `between`, `within` or `pooled` test detects. Arrays broadcast.

    `alpha` is the two-sided level of one test, and `ratio` is the variance within tumors over that between.
    A result above 1 means that no effect is detectable, and NaN that the design leaves no degrees of freedom.
    This is the paper's formula, which takes variances as known. With `t_test` they are estimated, as in `associate`.

    >>> critical_r2([20, 50], 100, "pooled").round(4).tolist()
    [0.0189, 0.0076]
    """
    information = _information(tumors, organoids, test, fraction)
    if t_test:
        needed = needed_noncentrality(_degrees_of_freedom(test, tumors, information), alpha, power)
    else:
        needed = (special.ndtri(power) - special.ndtri(np.divide(alpha, 2))) ** 2
    return needed * _dilution(organoids, test, ratio) / (information + needed)


def study_power(
    r2: ArrayLike,
    tumors: ArrayLike,
    organoids: ArrayLike,
    test: str = "within",
    *,
    alpha: ArrayLike = GENOME_WIDE,
    ratio: ArrayLike = PUBLISHED_RATIO,
    fraction: ArrayLike = BEST_FRACTION,
    t_test: bool = False,
) -> Floats:
    """The inverse of `critical_r2`. With `t_test`, the power once the variance has to be estimated too."""
    information = _information(tumors, organoids, test, fraction)
    noncentrality = information * np.divide(r2, _dilution(organoids, test, ratio) - np.asarray(r2))
    if t_test:
        return t_test_power(noncentrality, _degrees_of_freedom(test, tumors, information), alpha)
    return special.ndtr(np.sqrt(noncentrality) + special.ndtri(np.divide(alpha, 2)))


def _degrees_of_freedom(test: str, tumors: ArrayLike, information: Floats) -> Floats:
    return {"between": np.subtract(tumors, 2.0), "within": information, "pooled": np.subtract(tumors, 1.0)}[test]


def t_test_power(noncentrality: Any, df: ArrayLike, alpha: ArrayLike, test_df: ArrayLike | None = None) -> Floats:
    """The power of a two-sided t test. `noncentrality` is the square of the effect over its standard error.

    `test_df` are the degrees of freedom that the test assumes, if not the true ones.
    """
    with np.errstate(over="ignore"):
        threshold = special.stdtrit(df if test_df is None else test_df, np.divide(alpha, 2)) ** 2
    missed = special.ncfdtr(1, df, noncentrality, threshold)
    # SciPy gives NaN where the chance of a miss underflows.
    return np.where(np.isnan(missed) & (noncentrality > threshold), 1.0, 1 - missed)


def needed_noncentrality(df: ArrayLike, alpha: ArrayLike, power: ArrayLike) -> Floats:
    """The inverse of `t_test_power`, by bisection. SciPy's own stops short of what a few tumors need."""
    low, high = np.array(-_LOG_RANGE), np.array(_LOG_RANGE)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        enough = t_test_power(np.exp(middle), df, alpha) >= np.asarray(power)
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return np.where(high < _LOG_RANGE, np.exp(high), np.nan)


def least_count(power_of: Callable[[int], Any], power: float) -> float:
    """The first whole number at which a rising `power_of` reaches `power`, or NaN."""
    goal = power * (1 - _ROUNDING)
    count = bisect_left(range(_MOST), True, 1, key=lambda count: float(power_of(count)) >= goal)
    return count if count < _MOST else np.nan


def solve_power(
    *,
    tumors: int | None = None,
    organoids: int | None = None,
    r2: float | None = None,
    power: float | None = None,
    alpha: float = GENOME_WIDE,
    ratio: float = PUBLISHED_RATIO,
    fraction: float = BEST_FRACTION,
    paper: bool = False,
) -> pa.Table:
    """Solve for whichever of `tumors`, `organoids`, `r2` and `power` is not given. Power is 0.8 unless solved for.

    Returns a row for each of the `between`, `within` and `pooled` tests, as `associate` runs them. Counts are rounded
    up, and `t_test_power` is what the row's design achieves. `paper` answers by the paper's formulas, which take
    variances as known; the t test's answer is then only in `t_test_tumors`, `t_test_organoids` or `t_test_r2`.

    >>> solve_power(organoids=100, r2=0.01)["tumors"].to_pylist()
    [3142, 31, 49]
    >>> solve_power(organoids=100, r2=0.01, paper=True)["tumors"].to_pylist()
    [3131, 31, 39]
    """
    given = {"tumors": tumors, "organoids": organoids, "r2": r2}
    unknown = [name for name, number in given.items() if number is None]
    if not unknown and power is None:
        unknown = ["power"]
    if len(unknown) != 1:
        raise ParameterError("give two of tumors, organoids and r2 to solve for the third, or all three but no power")
    given["power"] = 0.8 if power is None else power
    _check(given, alpha, ratio, fraction)
    rows = [_solve(test, unknown[0], given, alpha, ratio, fraction, paper) for test in TESTS]
    columns: dict[str, Any] = {name: np.array([row[name] for row in rows], np.float64) for name in rows[0]}
    settings = {"alpha": [alpha] * 3, "ratio": [ratio, np.nan, np.nan], "fraction": [np.nan, np.nan, fraction]}
    columns |= {name: np.array(cells, np.float64) for name, cells in settings.items()}
    status = [_status(row, unknown[0]) for row in rows]
    table = result_table({"test": list(TESTS), **columns, "solved_for": unknown * 3, "status": status})
    for index, name in enumerate(table.column_names):
        if name.endswith(("tumors", "organoids")):
            table = table.set_column(index, name, table[name].cast(pa.int64()))
    return table


def _check(given: dict[str, Any], alpha: float, ratio: float, fraction: float) -> None:
    check_fraction(fraction)
    for name in ("tumors", "organoids"):
        if given[name] is not None:
            whole_number(name, given[name], 1, _MOST)
    if given["r2"] is not None:
        between_0_and_1("r2", given["r2"])
    check_levels(given["power"], alpha)
    if not 0 <= ratio < math.inf:
        raise ParameterError(f"ratio must be a finite number of at least 0, not {ratio}")


def check_levels(power: float, alpha: float) -> None:
    between_0_and_1("power", power)
    between_0_and_1("alpha", alpha)
    if power <= alpha:
        raise ParameterError(f"power must be greater than alpha, which is {alpha}")


def _information(tumors: ArrayLike, organoids: ArrayLike, test: str, fraction: ArrayLike) -> Floats:
    """The effective number of observations."""
    one_of("test", test, TESTS)
    count, size = np.asarray(tumors, np.float64), np.asarray(organoids, np.float64)
    if test == "between":
        return np.where(count > 1, count - 1, np.nan)
    information = count * (size - 1) - 1
    information = np.where(information > 0, information, np.nan)
    return information * pooling_efficiency(fraction) if test == "pooled" else information


def _dilution(organoids: ArrayLike, test: str, ratio: ArrayLike) -> Any:
    """The factor by which noise in tumor means dilutes an effect."""
    return 1 + np.divide(ratio, organoids) if test == "between" else 1.0


def _solve(
    test: str, unknown: str, given: dict[str, Any], alpha: float, ratio: float, fraction: float, paper: bool
) -> dict[str, float]:
    settings: dict[str, Any] = {"test": test, "alpha": alpha, "ratio": ratio, "fraction": fraction}

    def achieved(value: float, t_test: bool) -> float:
        design = given | {unknown: value}
        r2 = design["r2"] if design["r2"] < 1 else np.nan
        return float(study_power(r2, design["tumors"], design["organoids"], **settings, t_test=t_test))

    def answer(t_test: bool) -> float:
        if unknown == "power":
            return achieved(np.nan, t_test)
        if unknown == "r2":
            size = given["tumors"], given["organoids"]
            return float(critical_r2(*size, power=given["power"], **settings, t_test=t_test))
        return least_count(partial(achieved, t_test=t_test), given["power"])

    by_t_test = answer(t_test=True)
    solved = answer(t_test=False) if paper else by_t_test
    return given | {unknown: solved, "t_test_power": achieved(solved, True), f"t_test_{unknown}": by_t_test}


def _status(row: dict[str, float], unknown: str) -> str:
    if np.isnan(row[unknown]):
        return "too few tumors or organoids" if unknown in ("r2", "power") else f"no number of {unknown} is enough"
    if row["r2"] > 1:
        return "no effect is detectable"
    return "too few tumors for a t test" if np.isnan(row["t_test_power"]) else OK
