"""Intervals for fractions. Noise is the least of their errors, so these allow for two others as well."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from invasion_core.deconvolution.solution import Matrix
from invasion_core.values.arrays import from_strings
from invasion_core.values.numeric import numbers

UNDETERMINED = "The data do not determine the fractions"

# For 90% intervals.
_STANDARD_ERRORS = 1.645
# How much expression a unit of a population yields cannot be read off mixtures. This is the standard deviation of
# its logarithm, set so that intervals cover as claimed on real mixtures with known fractions.
_YIELD_SD = 0.25
# Contamination and background, which remain where a population is absent or alone.
_LEAST_SD = 0.03


def fraction_intervals(fractions: Matrix, errors: Matrix, rivals: Sequence[Matrix]) -> tuple[Matrix, Matrix]:
    """Lower and upper limits that hold `fractions` and the `rivals` that fit as well, each with its own margin."""
    answers = np.array([fractions, *rivals])
    others = np.maximum(np.square(answers).sum(axis=1, keepdims=True) - np.square(answers), 0)
    by_yield = _YIELD_SD * answers * np.sqrt(np.square(1 - answers) + others)
    margins = _STANDARD_ERRORS * np.sqrt(np.square(errors) + np.square(by_yield) + _LEAST_SD**2)
    return np.clip((answers - margins).min(axis=0), 0, 1), np.clip((answers + margins).max(axis=0), 0, 1)


def with_ranges(fractions: pa.Table, intervals: pa.Table) -> pa.Table:
    """The table of `fractions` for reading, with cells such as "0.31 (0.22-0.40)"."""
    ends = zip(*(numbers(intervals, name) for name in ("fraction", "lower", "upper")), strict=True)
    cells = [f"{fraction:.2f} ({lower:.2f}-{upper:.2f})" for fraction, lower, upper in ends]
    k = fractions.num_columns - 1
    return pa.table([fractions[0], *(from_strings(cells[first::k]) for first in range(k))], fractions.column_names)
