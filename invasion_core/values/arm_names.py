"""What the names of a study's arms tell: which is the control, and their order by dose."""

import re
from collections.abc import Sequence

from invasion_core.values.wording import natural_key

_CONTROLS = {"control", "ctrl", "ctl", "vehicle", "veh", "dmso", "untreated", "placebo", "mock", "wt", "wildtype"}
_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "\u03bc": 1e-6, "m": 1e-3}
_AMOUNT = re.compile(r"(\d{0,30}\.?\d{1,30}(?:e-?\d{1,2})?)[\s_]*(?:([pnu\u03bcm]?)(m|g)(?![a-z]))?")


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


def _dose_key(name: str) -> tuple[str, float]:
    """The text before the first amount, and that amount, in moles or grams if it has such a unit."""
    text = name.casefold()
    if not (found := _AMOUNT.search(text)):
        return text, -1.0
    return text[: found.start()], float(found[1]) * _PREFIXES.get(found[2], 1)
