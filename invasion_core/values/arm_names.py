"""What the names of a study's arms tell: which is the control, their doses, and their order by dose."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.values.arrays import from_numpy, is_text
from invasion_core.values.labels import label_codes, plain_column
from invasion_core.values.numeric import MISSING_NUMBER, doses_of
from invasion_core.values.wording import natural_key

_CONTROLS = {"control", "ctrl", "ctl", "vehicle", "veh", "dmso", "untreated", "placebo", "mock", "wt", "wildtype"}
_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "\u03bc": 1e-6, "m": 1e-3}
_AMOUNT = re.compile(r"(\d{0,30}\.?\d{1,30}(?:e-?\d{1,2})?)[\s_]*(?:([pnu\u03bcm]?)(m|g)(?![a-z]))?")
_WITH_UNIT = re.compile(r"(\d*\.?\d+(?:e[-+]?\d+)?)[\s_]*(([pnu\u03bcm]?)(m|g(?:/[a-z]+)?)|%|gy)")


def usual_control(names: Sequence[str]) -> str | None:
    """The one arm that is called a control or has a dose of 0, if there is just one."""
    found = [name for name in names if name.casefold() in _CONTROLS or _dose_key(name) == ("", 0)]
    return found[0] if len(found) == 1 else None


def in_dose_order(names: Sequence[str], control: str | None = None) -> list[str]:
    """The control, and then natural order, but with amounts by their value.

    >>> in_dose_order(["1 uM", "0.25 uM", "500 nM", "DMSO"], "DMSO")
    ['DMSO', '0.25 uM', '500 nM', '1 uM']
    """
    return sorted(names, key=lambda name: (name != control, _dose_key(name), natural_key(name)))


def doses_with_units(table: pa.Table, name: str | None) -> tuple[NDArray[np.float64], str]:
    """A dose per row, and its unit if the cells name one. Of `10 nM` beside `1 uM`, that is the smaller, nM."""
    if name is None or not is_text(plain_column(table[name][:1]).type):
        return doses_of(table, name), ""
    codes, labels = label_codes(table[name])
    cells = [cell.strip() for cell in labels.to_pylist()]
    matches = {cell: found for cell in cells if (found := _WITH_UNIT.fullmatch(cell.casefold()))}
    if not matches:
        return doses_of(table, name), ""
    scales = {cell: _PREFIXES.get(found[3], 1) for cell, found in matches.items()}
    smallest = min(matches, key=lambda cell: (float(matches[cell][1]) == 0, scales[cell]))
    kinds = {cell: found[4] or found[2] for cell, found in matches.items()}
    amounts = []
    for code, cell in enumerate(cells):
        if cell.casefold() in _CONTROLS or re.fullmatch(r"0(\.0*)?", cell):
            amounts.append(0.0)
        elif cell.casefold() in ("", *MISSING_NUMBER):
            amounts.append(np.nan)
        elif kinds.get(cell) == kinds[smallest]:
            amounts.append(float(matches[cell][1]) * scales[cell] / scales[smallest])
        else:
            row = np.argmax(codes == code) + 1
            raise InputError(f"column {name!r}, data row {row:,}: {cell!r} cannot be put in the unit of {smallest!r}")
    converted = pa.table({name: from_numpy(np.append(amounts, np.nan)[codes])})
    return doses_of(converted, name), smallest[matches[smallest].start(2) :]


def _dose_key(name: str) -> tuple[str, float]:
    """The text before the first amount, and that amount, in moles or grams if it has such a unit."""
    text = name.casefold()
    if not (found := _AMOUNT.search(text)):
        return text, -1.0
    return text[: found.start()], float(found[1]) * _PREFIXES.get(found[2], 1)
