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

from invasion_core.errors import ParameterError, whole_number
from invasion_core.stats.observations import Floats
from invasion_core.stats.pools import BEST_FRACTION, check_fraction
from invasion_core.tables.results import OK, result_table

TESTS = ("between", "within", "pooled")
GENES = 20_000
GENOME_WIDE = 0.05 / GENES
PUBLISHED_RATIO = 2.6
_MOST = 10**12
_ROUNDING = 1e-13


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
) -> Floats:
    """The smallest share of variance that a `between`, `within` or `pooled` test detects. Arrays broadcast.

    `alpha` is the two-sided level of one test, and `ratio` is the variance within tumors over that between.
    A result above 1 means that no effect is detectable, and NaN that the design leaves no degrees of freedom.

    >>> critical_r2([20, 50], 100, "pooled").round(4).tolist()
    [0.0189, 0.0076]
    """
    needed = (special.ndtri(power) - special.ndtri(np.divide(alpha, 2))) ** 2
    dilution = _dilution(organoids, test, ratio)
    return needed * dilution / (_information(tumors, organoids, test, fraction) + needed)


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
        return _t_test(test, tumors, information, alpha)(noncentrality)
    return special.ndtr(np.sqrt(noncentrality) + special.ndtri(np.divide(alpha, 2)))


def _t_test(test: str, tumors: ArrayLike, information: ArrayLike, alpha: ArrayLike) -> Callable[[Any], Floats]:
    """The power of a design's t test, as a function of its non-centrality."""
    df = {"between": np.subtract(tumors, 2.0), "within": information, "pooled": np.subtract(tumors, 1.0)}[test]
    with np.errstate(over="ignore"):
        threshold = special.stdtrit(df, np.divide(alpha, 2)) ** 2

    def power(noncentrality: Any) -> Floats:
        missed = special.ncfdtr(1, df, noncentrality, threshold)
        # SciPy gives NaN where the chance of a miss underflows.
        return np.where(np.isnan(missed) & (noncentrality > threshold), 1.0, 1 - missed)

    return power


def solve_power(
    *,
    tumors: int | None = None,
    organoids: int | None = None,
    r2: float | None = None,
    power: float | None = None,
    alpha: float = GENOME_WIDE,
    ratio: float = PUBLISHED_RATIO,
    fraction: float = BEST_FRACTION,
) -> pa.Table:
    """Solve for whichever of `tumors`, `organoids`, `r2` and `power` is not given. Power is 0.8 unless solved for.

    Returns a row for each of the `between`, `within` and `pooled` tests. Counts are rounded up, and
    `t_test_power` is what the row's design achieves with a t test. `t_test_tumors`, `t_test_organoids` or
    `t_test_r2` is the answer to the same question for a t test.

    >>> solve_power(organoids=100, r2=0.01)["tumors"].to_pylist()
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
    rows = [_solve(test, unknown[0], given, alpha, ratio, fraction) for test in TESTS]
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
    for name, number in {"r2": given["r2"], "power": given["power"], "alpha": alpha}.items():
        if number is not None and not 0 < number < 1:
            raise ParameterError(f"{name} must be between 0 and 1, not {number}")
    if given["power"] <= alpha:
        raise ParameterError(f"power must be greater than alpha, which is {alpha}")
    if not 0 <= ratio < math.inf:
        raise ParameterError(f"ratio must be a finite number of at least 0, not {ratio}")


def _information(tumors: ArrayLike, organoids: ArrayLike, test: str, fraction: ArrayLike) -> Floats:
    """The effective number of observations."""
    if test not in TESTS:
        raise ParameterError(f"test must be between, within or pooled, not {test!r}")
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
    test: str, unknown: str, given: dict[str, Any], alpha: float, ratio: float, fraction: float
) -> dict[str, float]:
    power_of = partial(study_power, test=test, alpha=alpha, ratio=ratio, fraction=fraction)

    def achieved(value: float, t_test: bool) -> float:
        design = given | {unknown: value}
        r2 = design["r2"] if design["r2"] < 1 else np.nan
        return float(power_of(r2, design["tumors"], design["organoids"], t_test=t_test))

    def least(reaches: Callable[[int], Any]) -> float:
        """The first step with enough power."""
        goal = given["power"] * (1 - _ROUNDING)
        steps = bisect_left(range(_MOST), True, 1, key=lambda step: float(reaches(step)) >= goal)
        return steps if steps < _MOST else np.nan

    if unknown == "power":
        return given | {"power": achieved(np.nan, False), "t_test_power": achieved(np.nan, True)}
    if unknown == "r2":
        tumors, organoids = given["tumors"], given["organoids"]
        solved = float(
            critical_r2(tumors, organoids, test, power=given["power"], alpha=alpha, ratio=ratio, fraction=fraction)
        )
        information = float(_information(tumors, organoids, test, fraction))
        dilution = float(_dilution(organoids, test, ratio))
        power = _t_test(test, tumors, information, alpha)
        strict = least(lambda step: power(information * step / (dilution * _MOST - step))) / _MOST
    else:
        solved, strict = (least(partial(achieved, t_test=t_test)) for t_test in (False, True))
    return given | {unknown: solved, "t_test_power": achieved(solved, True), f"t_test_{unknown}": strict}


def _status(row: dict[str, float], unknown: str) -> str:
    if np.isnan(row[unknown]):
        return "too few tumors or organoids" if unknown in ("r2", "power") else f"no number of {unknown} is enough"
    if row["r2"] > 1:
        return "no effect is detectable"
    return "too few tumors for a t test" if np.isnan(row["t_test_power"]) else OK
