"""A screen's treatments, and the wells that got each."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.screen.analysis.well_table import WellTable
from invasion_core.stats.summaries import means_by_code
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.results import take
from invasion_core.values.arrays import Codes, Flags, Floats
from invasion_core.values.labels import Labels, label_codes, read_labels
from invasion_core.values.wording import counted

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
    stands_in: Flags
    """For each measured well, whether it is a sample that also counts as a control."""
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

    def compared(self) -> tuple[Codes, Codes]:
        """The measured wells and their treatments, and then those that stand in for controls again, as controls."""
        again = np.flatnonzero(self.stands_in)
        return np.r_[np.arange(len(self.plate)), again], np.r_[self.treatment, np.full(len(again), CONTROL)]

    def replicates(self) -> str:
        """A sentence on what the tests count."""
        treated = self.treatment != CONTROL
        _, on_plates = sorted_groups(self.treatment[treated], self.plate[treated])
        n_wells = round(np.median(self.n_wells[self.n_wells > 0]))
        n_plates = round(np.median(np.unique(self.treatment[treated][on_plates], return_counts=True)[1]))
        line = f"The replicates are wells: {n_wells:,} on {counted(n_plates, 'plate')} for a typical treatment"
        if n_wells == 1:
            line = "There are no replicates, so confirm each hit: a typical treatment is a single well"
        if treated.all():
            return line
        line += f", against the controls of its plates ({(~treated).sum():,} in all)"
        if self.stands_in.any():
            line += f" and {counted(int(self.stands_in.sum()), 'sample')} that stand in for controls"
        return line

    def means(self, values: Floats) -> Floats:
        """Each treatment's mean row."""
        return means_by_code(values, self.treatment + 1, len(self.table) + 1)[1:]


def find_treatments(wells: WellTable, is_control: Flags, stands_in: Flags) -> Dosing:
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
        stands_in=stands_in[wells.measured],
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
