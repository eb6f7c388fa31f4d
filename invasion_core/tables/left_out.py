"""Accounting for what an analysis leaves out. A reason reads on from its noun: 3 rows `with no group`."""

import json
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.values.wording import counted

METADATA_KEY = b"left_out"


def usable_rows(n_rows: int, checks: Mapping[str, NDArray[np.bool_]]) -> tuple[NDArray[np.bool_], Counter[str]]:
    """`checks` maps each reason to the rows that pass it. A row that fails several counts under the first."""
    usable = np.ones(n_rows, np.bool_)
    reasons = Counter[str]()
    for reason, passes in checks.items():
        if not passes.all():
            reasons[reason] = int(np.count_nonzero(usable & ~passes))
            usable &= passes
    return usable, +reasons


def left_out_notes(reasons: Mapping[str, int], noun: str = "row") -> list[str]:
    return [f"Left out {counted(int(count), noun)} {reason}." for reason, count in reasons.items() if count]


def no_usable_rows(reasons: Mapping[str, int]) -> InputError:
    listed = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    return InputError(f"no row can be used: {listed}" if listed else "the table has no rows")


def left_out(result: pa.Table) -> dict[str, int]:
    """How many input rows the analysis behind a result left out, by reason."""
    return dict(json.loads((result.schema.metadata or {}).get(METADATA_KEY, "{}")))
