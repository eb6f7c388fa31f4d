"""What a study of T tumors with n organoids each can detect."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy import special

from invasion_core.errors import ParameterError, whole_number
from invasion_core.stats.observations import Floats
from invasion_core.stats.output import OK, result_table
from invasion_core.stats.pools import BEST_FRACTION, check_fraction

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
    information, dilution = _design(tumors, organoids, test, ratio, fraction)
    needed = _noncentrality(alpha, power)
    return dilution * needed / (needed + information)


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
    information, dilution = _design(tumors, organoids, test, ratio, fraction)
    shift, tail = np.sqrt(information * np.divide(r2, dilution - np.asarray(r2))), np.divide(alpha, 2)
    if not t_test:
        return special.ndtr(shift + special.ndtri(tail))
    count = np.asarray(tumors, np.float64)
    df = {"between": count - 2, "within": information, "pooled": count - 1}[test]
    with np.errstate(over="ignore"):
        threshold = special.stdtrit(df, tail) ** 2
    missed = special.ncfdtr(1, df, shift**2, threshold)
    # SciPy gives NaN where the chance of a miss underflows.
    return np.where(np.isnan(missed) & (shift**2 > threshold), 1.0, 1 - missed)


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
    unknown = [name for name, number in given.items() if number is None] or ["power"] * (power is None)
    if len(unknown) != 1:
        raise ParameterError("give two of tumors, organoids and r2 to solve for the third, or all three but no power")
    given["power"] = 0.8 if power is None else power
    _check(given, alpha, ratio, fraction)
    rows = [_solve(test, unknown[0], given, alpha=alpha, ratio=ratio, fraction=fraction) for test in TESTS]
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


def _noncentrality(alpha: ArrayLike, power: ArrayLike) -> Floats:
    return (special.ndtri(power) - special.ndtri(np.divide(alpha, 2))) ** 2


def _design(
    tumors: ArrayLike, organoids: ArrayLike, test: str, ratio: ArrayLike, fraction: ArrayLike
) -> tuple[Floats, Floats]:
    """The effective number of observations, and the factor by which noise in tumor means dilutes an effect."""
    if test not in TESTS:
        raise ParameterError(f"test must be between, within or pooled, not {test!r}")
    count, size = np.broadcast_arrays(np.asarray(tumors, np.float64), np.asarray(organoids, np.float64))
    if test == "between":
        information, dilution = count - 1, 1 + np.divide(ratio, size)
    else:
        efficiency = pooling_efficiency(fraction) if test == "pooled" else 1
        information, dilution = efficiency * (count * (size - 1) - 1), np.ones_like(size)
    return np.where(information > 0, information, np.nan), dilution


def _solve(test: str, unknown: str, given: dict[str, Any], **settings: Any) -> dict[str, float]:
    def achieved(value: float, t_test: bool) -> float:
        design = given | {unknown: value}
        r2 = design["r2"] if design["r2"] < 1 else np.nan
        return float(study_power(r2, design["tumors"], design["organoids"], test, t_test=t_test, **settings))

    def least(t_test: bool) -> float:
        """The smallest count, or effect, that reaches the power."""
        unit = 1 / _MOST if unknown == "r2" else 1
        goal = given["power"] * (1 - _ROUNDING)
        steps = bisect_left(range(_MOST), True, 1, key=lambda step: achieved(step * unit, t_test) >= goal)
        return steps * unit if steps < _MOST else np.nan

    if unknown == "power":
        return given | {"power": achieved(np.nan, False), "t_test_power": achieved(np.nan, True)}
    if unknown == "r2":
        solved = float(critical_r2(given["tumors"], given["organoids"], test, power=given["power"], **settings))
    else:
        solved = least(False)
    return given | {unknown: solved, "t_test_power": achieved(solved, True), f"t_test_{unknown}": least(True)}


def _status(row: dict[str, float], unknown: str) -> str:
    if np.isnan(row[unknown]):
        return "too few tumors or organoids" if unknown in ("r2", "power") else f"no number of {unknown} is enough"
    if row["r2"] > 1:
        return "no effect is detectable"
    return "too few tumors for a t test" if np.isnan(row["t_test_power"]) else OK
