"""A screen's treatments, and the wells that got each."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.screen.analysis.arrays import Codes, Flags, Floats, group_means
from invasion_core.screen.analysis.well_table import WellTable
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import take
from invasion_core.values.labels import Labels, label_codes, read_labels

MOST_TREATMENTS = 200_000
CONTROL = -1


@dataclass(frozen=True)
class Dosing:
    """Which well got which treatment: a compound at a concentration. Treatments are sorted by compound and dose."""

    plate: Codes
    """For each measured well."""
    position: Codes
    """For each measured well, a code for its name, such as B03."""
    treatment: Codes
    """For each measured well; `CONTROL` for a control."""
    table: pa.Table
    """For each treatment: `compound`, `concentration` and `moa`."""
    compound: Codes
    concentration: Floats
    moa: Codes
    n_empty: Codes
    n_left_out: Codes
    """Wells that are neither measured nor empty."""
    empty_controls: float
    """The share of the controls that hold no colony."""

    @property
    def n_wells(self) -> Codes:
        return np.bincount(self.treatment[self.treatment != CONTROL], minlength=len(self.table))

    def means(self, values: Floats) -> Floats:
        """Each treatment's mean row."""
        return group_means(values, self.treatment + 1, len(self.table) + 1)[1:]


def find_treatments(wells: WellTable, is_control: Flags) -> Dosing:
    rows = np.flatnonzero(~is_control)
    if not wells.measured[rows].any():
        message = "every usable well is a control, so there is nothing to compare"
        if n_empty := wells.empty[rows].sum():
            message += f"; treated wells without any colony: {n_empty:,}"
        raise InputError(message)
    alphabetical = np.argsort([name.casefold() for name in wells.compounds.names], kind="stable")
    compounds = np.argsort(alphabetical)[wells.compounds.codes[rows]]
    codes, first = sorted_groups(compounds, wells.concentrations[rows])
    if len(first) > MOST_TREATMENTS:
        raise InputError(f"{len(first):,} treatments are over the limit of {MOST_TREATMENTS:,}")
    treatment = np.full(len(is_control), CONTROL)
    treatment[rows] = codes

    mechanisms = _mechanisms_of_compounds(wells, rows)
    moa = mechanisms.codes[wells.compounds.codes[rows[first]]]
    table = take(wells.info.select(["compound", "concentration"]), rows[first])
    imaged = wells.measured | wells.empty
    return Dosing(
        plate=wells.plates.codes[wells.measured].astype(np.intp),
        position=label_codes(wells.info["well"])[0][wells.measured],
        treatment=treatment[wells.measured],
        table=table.append_column("moa", take(mechanisms.values, moa)),
        compound=compounds[first],
        concentration=wells.concentrations[rows[first]],
        moa=moa,
        n_empty=np.bincount(codes[wells.empty[rows]], minlength=len(first)),
        n_left_out=np.bincount(codes[~imaged[rows]], minlength=len(first)),
        empty_controls=(wells.empty & is_control).sum() / max((imaged & is_control).sum(), 1),
    )


def _mechanisms_of_compounds(wells: WellTable, rows: Codes) -> Labels:
    """A code for each compound. A plate map often gives the mechanism in only one of a compound's `rows`."""
    mechanisms = read_labels(wells.info["moa"], "moa")
    known = rows[mechanisms.codes[rows] >= 0]
    compounds, given = wells.compounds.codes[known], mechanisms.codes[known]
    of_compound = np.full(len(wells.compounds.values), -1, np.int32)
    of_compound[compounds] = given
    differs = given != of_compound[compounds]
    if differs.any():
        compound = compounds[differs.argmax()]
        one = mechanisms.names[given[differs.argmax()]]
        other = mechanisms.names[of_compound[compound]]
        name = wells.compounds.names[compound]
        raise InputError(f"compound {name!r} has two mechanisms, {one!r} and {other!r}; give it one")
    return Labels(of_compound, mechanisms.values)
