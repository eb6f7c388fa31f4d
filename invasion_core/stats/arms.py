"""Which arm each row of a table is in, which is the control, and the order in which arms are listed."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError, ParameterError
from invasion_core.tables.columns import list_names
from invasion_core.tables.groups import Rows, group_rows, sorted_groups
from invasion_core.values.arm_names import doses_with_units, in_dose_order, usual_control
from invasion_core.values.arrays import is_text
from invasion_core.values.labels import label_text, match_labels

_UNIT_IN_HEADING = re.compile(r"[(\[]\s*(\S+?)\s*[)\]]$|[\s_]([munp\u00b5\u03bc]M)$")


class Arms(NamedTuple):
    """The control is arm 0. The rest follow in natural order, with amounts by their value."""

    codes: Rows
    """Each row's arm, or -1."""
    names: list[str]
    treatments: list[str]
    doses: NDArray[np.float64]
    dose_unit: str = ""


def has_dose_series(table: pa.Table, treatment: str, dose: str) -> bool:
    """Whether an arm has several doses, which must not be averaged."""
    pairs = group_rows(table, [treatment, dose]).labels
    if len(group_rows(pairs, [treatment]).firsts) == len(pairs):
        return False
    try:
        doses = doses_with_units(pairs, dose)[0]
    except InputError as error:
        raise InputError(
            f"an arm has several entries in column {dose!r}, and they are not all amounts in one kind of unit: "
            f"{list_names(group_rows(pairs, [dose]).names())}. Write them as amounts, or give each its own arm"
        ) from error
    arms = group_rows(pairs, [treatment]).codes
    known = np.isfinite(doses)
    return len(sorted_groups(arms[known], doses[known])[1]) > len(np.unique(arms[known]))


def find_arms(table: pa.Table, treatment: str, control: object, dose: str | None, all_pairs: bool) -> Arms:
    """With `dose`, each dose of a treatment is an arm, and dose 0 of any is the control."""
    grouped = group_rows(table, [treatment], natural=True)
    codes, names = grouped.codes, grouped.names()
    if control is None:
        control = usual_control(names)
    first = -1
    if control is not None:
        first = int(match_labels([label_text(control)], names)[0])
        if first < 0:
            raise InputError(f"column {treatment!r} has no arm {control!r}; its arms are {list_names(names)}")
    elif not dose and not all_pairs:
        raise ParameterError(f"name the arm that the others are compared with in `control`: {list_names(names)}")
    if not dose:
        ordered = in_dose_order(names, names[first] if first >= 0 else None)
        order = match_labels(ordered, names)
        return Arms(np.append(np.argsort(order), -1)[codes], ordered, ordered, np.full(len(names), np.nan))

    doses, unit = doses_with_units(table, dose)
    if not unit and (in_heading := _UNIT_IN_HEADING.search(dose)):
        unit = in_heading[1] or in_heading[2]
    is_control = (doses == 0) | ((codes == first) & (control is not None))
    if not is_control.any():
        raise InputError(f"no row has a {dose} of 0. Name the untreated arm with `treatment` and `control`")
    treated = np.flatnonzero(~is_control & (codes >= 0) & np.isfinite(doses))
    alone = treatment == dose
    own, firsts = sorted_groups(np.zeros(len(treated)) if alone else codes[treated], doses[treated])
    arms = np.where(is_control, 0, -1)
    arms[treated] = own + 1
    rows = treated[firsts]
    treatments = [dose if alone else names[code] for code in codes[rows]]
    amounts = [f"{label_text(amount)} {unit}".strip() for amount in doses[rows].tolist()]
    labels = amounts if alone else [f"{name} {amount}" for name, amount in zip(treatments, amounts, strict=True)]
    untreated = f"{dose} 0" if control is None else names[first]
    if alone and (control is None or not is_text(grouped.labels[0].type)):
        untreated = f"{label_text(doses[is_control].max().item())} {unit}".strip()
    return Arms(arms, [untreated, *labels], [untreated, *treatments], np.append(0.0, doses[rows]), unit)
