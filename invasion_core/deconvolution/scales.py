"""Whether expression is logged, and how to make it linear."""

import numpy as np

from invasion_core.deconvolution.solution import Matrix
from invasion_core.errors import InputError
from invasion_core.values.wording import counted

SCALES = (None, "log2", "linear")
# log2 expression stays under about 25, and linear expression reaches hundreds at least.
_LOGGED_BELOW, _LOGGED_AT_MOST = 32, 64
# Subtracting a background leaves small negative values. Centring leaves about as much below zero as above.
_MOST_BELOW_ZERO = 0.25


def value_range(values: Matrix) -> tuple[float, float]:
    if np.isnan(least := np.fmin.reduce(values, axis=None)):
        raise InputError("every entry is missing")
    return float(least), float(np.nanmax(values))


def looks_logged(values: Matrix) -> bool:
    least, most = value_range(values)
    return least < 0 or most < _LOGGED_BELOW


def to_linear(values: Matrix, input_scale: str | None, notes: list[str], keyword: str = "input_scale") -> Matrix:
    """Mixing is linear in expression, not in its logarithm, so a doubtful scale must be stated."""
    least, most = value_range(values)
    if least < 0 and _are_z_scores(values):
        raise InputError("the matrix holds z-scores, which do not mix as expression does. Give the expression itself")
    if input_scale is None and looks_logged(values):
        cause = f"has negative values, down to {least:.4g}" if least < 0 else f"looks logged: none is above {most:.4g}"
        raise InputError(f"the matrix {cause}. State its scale with `{keyword}='log2'` or `{keyword}='linear'`")
    if input_scale == "log2":
        if most > _LOGGED_AT_MOST:
            raise InputError(f"values reach {most:.4g}, too high for `{keyword}='log2'`; use `{keyword}='linear'`")
        if least == 0:
            notes.append("The least value is exactly 0, so values were read as log2(x + 1).")
        return np.exp2(values) - (least == 0)
    if least < 0:
        negative = values[values < 0]
        if -negative.sum() > _MOST_BELOW_ZERO * values.sum(where=values > 0):
            raise InputError(
                "too much of the matrix is negative for linear expression. "
                f"If it is logged, give `{keyword}='log2'`; if it was centred, give the values from before that"
            )
        notes.append(f"Set {counted(len(negative), 'negative value')} to 0.")
        return np.maximum(values, 0)
    return values


def _are_z_scores(values: Matrix) -> bool:
    """Whether most genes, or most samples, have a mean of 0 and a standard deviation of 1."""
    for lines in (values, values.T):
        counts = np.count_nonzero(~np.isnan(lines), axis=1)
        centred = np.abs(np.nansum(lines, axis=1)) < 0.05 * counts
        # A standard deviation may have been taken over n or over n - 1.
        squares = np.nansum(np.square(lines), axis=1)
        scaled = (0.95 * (counts - 1) < squares) & (squares < 1.05 * counts)
        if np.mean(centred & scaled) > 0.5:
            return True
    return False
