"""From a table of wells, sites or objects to one row per well, with what each well was given."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.screen.analysis.conditions import donor_columns, repeat_columns
from invasion_core.screen.analysis.layout import Columns, ColumnUses, assign_columns, has_objects
from invasion_core.screen.analysis.plate_map import join_plate_map
from invasion_core.tables.columns import find_column, list_names, repeated_names
from invasion_core.tables.frames import as_table
from invasion_core.tables.groups import sorted_groups
from invasion_core.tables.joins import with_wells
from invasion_core.tables.left_out import no_usable_rows, usable_rows
from invasion_core.tables.objects import judged, object_checks
from invasion_core.tables.results import OK, result_table, take
from invasion_core.tables.roles import columns_named, is_unheaded, listed
from invasion_core.values.arm_names import doses_with_units
from invasion_core.values.arrays import Codes, Flags, Floats, from_strings, repeat_string
from invasion_core.values.labels import Labels, label_codes, label_text, read_labels
from invasion_core.values.numeric import doses_of, numbers
from invasion_core.values.wording import counted

MOST_WELLS = 500_000
OBJECT_COUNT = "n_objects"
# Wells hold all sorts of numbers of objects, but the same few numbers of sites or runs.
_COUNTS_OF_OBJECTS = 5


@dataclass(frozen=True)
class WellTable:
    """The wells that have a compound. `info` has `plate`, `well`, `compound`, `concentration`, `moa` and any others."""

    info: pa.Table
    plates: Labels
    compounds: Labels
    concentrations: Floats
    measured: Flags
    """False for a well that has no usable row."""
    empty: Flags
    """True for such a well that was imaged, and holds no colony."""
    features: dict[str, Floats]
    """A value per well, which may be NaN or infinite."""
    n_pooled: Codes
    """For each well, the number of rows whose medians its features are."""
    left_out: Counter[str]
    not_features: list[str]
    notes: list[str]
    mixed: list[str]
    """The columns, such as a cell line or a day, by which the wells are not all alike."""


@dataclass(frozen=True)
class _Placement:
    """Where the table's rows belong. The labels and doses have an item for every row."""

    plates: Labels
    wells: Labels
    compounds: Labels
    doses: Floats
    rows: Codes
    """The rows that have a plate, a well and a compound."""
    well_of: Codes
    """For each of `rows`, its well's place in `firsts`."""
    firsts: Codes
    """Each well's first row."""


def describe_table(
    profiles: Any, columns: Columns, plate_map: Any, carried: Sequence[str] = (), readout: str | None = None
) -> tuple[pa.Table, ColumnUses, list[str]]:
    """The table with its plate map, the use of each column, and notes.

    `carried` names further columns that describe a well. `readout` is always a feature.
    """
    table = as_table(profiles)
    _check_shape(table)
    if not columns.well:
        table = with_wells(table)
    notes: list[str] = []
    from_plate_map: set[str] = set()
    if plate_map is not None:
        table, from_plate_map = join_plate_map(table, as_table(plate_map), columns, notes)
    uses = assign_columns(table, columns, from_plate_map, carried, readout)
    if dose := uses.roles.get("concentration"):
        doses, unit = doses_with_units(table, dose)
        if unit:
            # Converted here, so that all parts of a panel have one unit.
            table = result_table({dose: doses}, base=table)
            notes.append(f"concentrations and EC50s are in {unit}")
    excluded = columns_named(table.column_names, listed(columns.exclude))
    repeats = list(dict.fromkeys([*repeat_columns(table, uses, excluded), *donor_columns(table, uses, excluded)]))
    uses = replace(
        uses,
        descriptions=uses.descriptions | {name: name for name in repeats if name not in uses.descriptions.values()},
        conditions=uses.conditions + repeats,
        features=[name for name in uses.features if name not in repeats],
        not_features=[name for name in uses.not_features if name not in repeats],
    )
    return table, uses, notes


def gather_wells(table: pa.Table, uses: ColumnUses, columns: Columns, notes: Sequence[str] = ()) -> WellTable:
    notes = list(notes)
    placed, left_out = _place_rows(table, uses.roles)
    usable, empty = _statuses(table, placed.rows, left_out)

    checks = {reason: passes[placed.rows] | ~usable for reason, passes in object_checks(judged(table)).items()}
    are_objects, reasons = usable_rows(len(usable), checks)
    usable &= are_objects
    left_out += reasons
    n_wells = len(placed.firsts)
    sizes = np.bincount(placed.well_of[usable], minlength=n_wells)
    if n_wells == len(placed.rows):
        features = {name: numbers(table, name)[placed.rows] for name in uses.features}
    else:
        _check_rows_agree(table, uses, placed)
        _check_rows_are_parts(table, uses, columns, placed)
        features = _well_medians(table, uses.features, placed, usable)
        if has_objects(table.column_names) and not columns.features and OBJECT_COUNT not in columns.exclude:
            features.setdefault(OBJECT_COUNT, sizes.astype(np.float64))
        notes.append(f"{counted(int(sizes.sum()), 'row')} were summarised as the medians of their wells")
    has_values = np.any([np.isfinite(values) for values in features.values()], axis=0)
    left_out["without any measurement"] = int(np.count_nonzero((sizes > 0) & ~has_values))

    info = _describe_wells(table, uses, placed)
    return WellTable(
        info=info,
        plates=Labels(placed.plates.codes[placed.firsts], placed.plates.values),
        compounds=Labels(placed.compounds.codes[placed.firsts], placed.compounds.values),
        concentrations=placed.doses[placed.firsts],
        measured=(sizes > 0) & has_values,
        empty=(sizes == 0) & np.isin(np.arange(n_wells), placed.well_of[empty]),
        features={f"input_{name}" if name in info.schema.names else name: own for name, own in features.items()},
        n_pooled=sizes,
        left_out=+left_out,
        not_features=uses.not_features,
        notes=notes,
        mixed=[name for name in uses.conditions if len(read_labels(table[name], name).values) > 1],
    )


def _check_shape(table: pa.Table) -> None:
    if not len(table):
        raise InputError("the table has no rows")
    if repeated := repeated_names(table.column_names):
        raise InputError(f"more than one column is named {list_names(repeated)}")


def _place_rows(table: pa.Table, roles: dict[str, str]) -> tuple[_Placement, Counter[str]]:
    """Also returns how many rows have no place, by reason."""
    plate_column = table[roles["plate"]] if "plate" in roles else repeat_string("1", len(table))
    plates = read_labels(plate_column, roles.get("plate", "plate"))
    wells = read_labels(table[roles["well"]], roles["well"], wells=True)
    compounds = read_labels(table[roles["compound"]], roles["compound"])
    doses = doses_of(table, roles.get("concentration"))
    checks = {
        "without a plate": plates.codes >= 0,
        "without a well": wells.codes >= 0,
        "without a compound": compounds.codes >= 0,
    }
    labelled, left_out = usable_rows(len(table), checks)
    rows = np.flatnonzero(labelled)
    if not len(rows):
        raise no_usable_rows(left_out)
    well_of, firsts = sorted_groups(plates.codes[rows], wells.codes[rows])
    if len(firsts) > MOST_WELLS:
        raise InputError(f"{len(firsts):,} wells are over the limit of {MOST_WELLS:,}; analyze the plates in parts")
    if len(firsts) == len(rows):
        # A table that already has a row per well keeps its order.
        well_of = firsts = np.arange(len(rows))
    return _Placement(plates, wells, compounds, doses, rows, well_of, rows[firsts]), left_out


def _statuses(table: pa.Table, rows: Codes, left_out: Counter[str]) -> tuple[Flags, Flags]:
    """The usable rows, and the empty ones. A `status` that never says `ok` is not from our commands."""
    name = find_column(table.column_names, "status")
    written = label_codes(table[name])[1].to_pylist() if name else []
    if name is None or not any(label_text(status).casefold() == OK for status in written):
        return np.ones(len(rows), bool), np.zeros(len(rows), bool)
    statuses = read_labels(table[name], name)
    codes = statuses.codes[rows]
    usable = codes == statuses.find(OK)
    for code, count in Counter(codes[~usable].tolist()).items():
        reason = f"with status {statuses.names[code]}" if code >= 0 else "without a status"
        left_out[reason] = count
    return usable, codes == statuses.find("empty")


def _check_rows_agree(table: pa.Table, uses: ColumnUses, placed: _Placement) -> None:
    """Rows are pooled only if they really come from one well, at one time."""
    described_by: dict[str, Codes | Floats] = {uses.roles["compound"]: placed.compounds.codes}
    if "concentration" in uses.roles:
        described_by[uses.roles["concentration"]] = np.nan_to_num(placed.doses, nan=-1)
    for name in uses.descriptions.values():
        described_by[name] = read_labels(table[name], name).codes
    for name, values in described_by.items():
        differs = values[placed.rows] != values[placed.firsts][placed.well_of]
        if differs.any():
            row = placed.rows[differs.argmax()]
            well = placed.wells.names[placed.wells.codes[row]]
            plate = placed.plates.names[placed.plates.codes[row]]
            raise InputError(
                f"data row {row + 1:,}: well {well} of plate {plate!r} has more than one {name!r}. "
                "Name the plates with `plate`, or analyze one at a time"
            )
    if "plate" not in uses.roles and (not has_objects(table.column_names) or _has_several_origins(table, placed)):
        raise InputError("wells appear more than once and no column names the plates; name it with `plate`")


def _check_rows_are_parts(table: pa.Table, uses: ColumnUses, columns: Columns, placed: _Placement) -> None:
    """Runs that were pasted below each other repeat wells too, and their median would hide what differs."""
    counts = np.bincount(placed.well_of)
    if has_objects(table.column_names) or len(np.unique(counts)) >= _COUNTS_OF_OBJECTS:
        return
    measures = set(uses.features)
    for name in table.column_names:
        numbers_rows = is_unheaded(name) or name.casefold() == "index"
        if name in measures or numbers_rows or pa.types.is_nested(table[name].type):
            continue
        # A measurement that `features` passed over tells nothing apart.
        if pa.types.is_floating(table[name].type) and name in uses.not_features and columns.features:
            continue
        codes = label_codes(table[name])[0]
        if name not in uses.roles.values() and (codes[placed.rows] != codes[placed.firsts][placed.well_of]).any():
            return
    row = placed.firsts[counts.argmax()]
    well, plate = placed.wells.names[placed.wells.codes[row]], placed.plates.names[placed.plates.codes[row]]
    raise InputError(
        f"well {well} of plate {plate!r} has {counts.max():,} rows, and no column tells them apart. Add a column "
        "'site' if they are images or objects of the well, or 'run' if they are to be analyzed apart"
    )


def _has_several_origins(table: pa.Table, placed: _Placement) -> bool:
    """Whether `batch` found one well in two folders, or in two files that each hold many wells."""
    if "source" not in table.column_names:
        return False
    codes, sources = label_codes(table["source"])
    found = pd.DataFrame({"well": placed.well_of, "origin": codes[placed.rows]}).drop_duplicates()
    if found["origin"].is_unique:
        # Each file holds one well, so a plate is a folder.
        folders = {code: posixpath.dirname(label_text(source)) for code, source in enumerate(sources.to_pylist())}
        found["origin"] = found["origin"].map(folders).fillna("")
    return not found.drop_duplicates()["well"].is_unique


def _well_medians(table: pa.Table, names: Sequence[str], placed: _Placement, usable: Flags) -> dict[str, Floats]:
    """Each feature's median over a well's finite values; NaN if it has none."""
    rows = placed.rows[usable]
    values = np.empty((len(names), len(rows)))
    for index, name in enumerate(names):
        values[index] = numbers(table, name)[rows]
    values[np.isinf(values)] = np.nan
    medians = pd.DataFrame(values.T, copy=False).groupby(placed.well_of[usable]).median()
    return dict(zip(names, medians.reindex(range(len(placed.firsts))).to_numpy().T, strict=True))


def _describe_wells(table: pa.Table, uses: ColumnUses, placed: _Placement) -> pa.Table:
    firsts = placed.firsts
    info = {
        "plate": take(placed.plates.values, placed.plates.codes[firsts]),
        "well": take(from_strings(placed.wells.names), placed.wells.codes[firsts]),
        "compound": take(placed.compounds.values, placed.compounds.codes[firsts]),
        "concentration": placed.doses[firsts],
        "moa": pa.nulls(len(firsts), pa.string()),
    }
    optional = {role: uses.roles[role] for role in ("moa", "batch") if role in uses.roles}
    for name, column in (optional | uses.descriptions).items():
        info[name] = take(table[column], firsts)
    return result_table(info)
