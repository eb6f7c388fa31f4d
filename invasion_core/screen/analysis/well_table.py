"""From a table of wells, sites or objects to one row per well, with what each well was given."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.screen.analysis.grouping import (
    Codes,
    Flags,
    Floats,
    Labels,
    doses_of,
    group_rows,
    labels_of,
    members,
    nullable,
    row_medians,
    take,
    well_labels,
)
from invasion_core.screen.analysis.layout import (
    CONDITIONS,
    Columns,
    choose_features,
    find_metadata,
    find_roles,
    has_objects,
    named_column,
)
from invasion_core.screen.analysis.plate_map import join_plate_map
from invasion_core.tables.columns import find_column, list_names
from invasion_core.values.arrays import from_strings, repeat_string
from invasion_core.values.numeric import numbers
from invasion_core.values.wording import counted

MOST_WELLS, MOST_FEATURES = 500_000, 10_000
OBJECT_COUNT = "n_objects"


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
    left_out: Counter[str]
    not_features: list[str]
    notes: list[str]
    mixed: list[str]
    """The columns, such as a cell line or a day, by which the wells are not all alike."""


def gather_wells(
    table: pa.Table, columns: Columns, plate_map: pa.Table | None, carried: Sequence[str], readout: str | None
) -> WellTable:
    """`carried` names further columns that describe a well, for `info`. `readout` is always a feature."""
    if not len(table):
        raise InputError("the table has no rows")
    if repeated := [name for name, count in Counter(table.column_names).items() if count > 1]:
        raise InputError(f"more than one column is named {list_names(repeated)}")
    described: set[str] = set()
    notes: list[str] = []
    left_out: Counter[str] = Counter()
    if plate_map is not None:
        table, described = join_plate_map(table, plate_map, columns, notes)
    roles = find_roles(table.column_names, columns)
    kept = {name: named_column(table.column_names, name) for name in carried if name not in roles}
    conditions = _conditions(table.column_names)
    kept |= {name: name for name in conditions if name not in (*kept.values(), *roles.values())}
    names, not_features = choose_features(table, {*roles.values(), *kept.values(), *described}, columns, readout)
    if len(names) > MOST_FEATURES:
        raise InputError(f"{len(names):,} features are over the limit of {MOST_FEATURES:,}; choose with --feature")

    plate = table[roles["plate"]] if "plate" in roles else pa.chunked_array([repeat_string("1", len(table))])
    plates, wells, compounds = labels_of(plate), well_labels(table[roles["well"]]), labels_of(table[roles["compound"]])
    doses = doses_of(table, roles.get("concentration"))
    placed = np.ones(len(table), bool)
    for what, labels in (("plate", plates), ("well", wells), ("compound", compounds)):
        left_out[f"without a {what}"] = int((placed & (labels.codes < 0)).sum())
        placed &= labels.codes >= 0
    rows = np.flatnonzero(placed)
    if not len(rows):
        raise InputError("no row has a plate, a well and a compound")
    well_of, first = group_rows(plates.codes[rows], wells.codes[rows])
    if len(first) > MOST_WELLS:
        raise InputError(f"{len(first):,} wells are over the limit of {MOST_WELLS:,}; analyze the plates in parts")
    usable, empty = _statuses(table, rows, left_out)

    features = {name: numbers(table, name) for name in names}
    if len(first) == len(rows):
        first, measured = rows, usable
        if len(rows) < len(table):
            features = {name: values[rows] for name, values in features.items()}
    else:
        first, objects = rows[first], has_objects(table.column_names)
        described_by = {
            roles["compound"]: compounds.codes,
            roles.get("concentration", ""): np.nan_to_num(doses, nan=-1),
        }
        described_by |= {name: labels_of(table[name]).codes for name in kept.values()}
        for name, values in described_by.items():
            if (clash := np.flatnonzero(values[rows] != values[first][well_of])).size:
                row = rows[clash[0]]
                raise InputError(
                    f"data row {row + 1:,}: well {wells.names[wells.codes[row]]} of plate "
                    f"{plates.names[plates.codes[row]]!r} has more than one {name!r}. "
                    "Name the plates with --plate, or analyze one at a time"
                )
        if "plate" not in roles and (not objects or _has_several_origins(table, rows, well_of)):
            raise InputError("wells appear more than once and no column names the plates; name it with --plate")
        sizes = np.bincount(well_of[usable], minlength=len(first))
        features, measured = _medians(features, rows[usable], well_of[usable], len(first)), sizes > 0
        empty = ~measured & (np.bincount(well_of[empty], minlength=len(first)) > 0)
        if objects and not columns.features and OBJECT_COUNT not in columns.exclude:
            features.setdefault(OBJECT_COUNT, sizes.astype(np.float64))
        notes.append(f"{counted(int(sizes.sum()), 'row')} were summarised as the medians of their wells")

    measured = measured & _has_values(features, measured, left_out)
    plates, compounds = Labels(plates.codes[first], plates.names), Labels(compounds.codes[first], compounds.names)
    info = {
        "plate": _one_spelling(take(plate, first), plates),
        "well": take(from_strings(wells.names), wells.codes[first]),
        "compound": _one_spelling(take(table[roles["compound"]], first), compounds),
        "concentration": nullable(doses[first]),
        "moa": pa.nulls(len(first), pa.string()),
    }
    others = {role: roles[role] for role in ("moa", "batch") if role in roles} | kept
    info |= {name: take(table[column], first) for name, column in others.items()}
    mixed = [name for name in conditions if name not in roles.values() and len(labels_of(table[name]).names) > 1]
    features = {f"input_{name}" if name in info else name: values for name, values in features.items()}
    return WellTable(
        pa.table(info),
        plates,
        compounds,
        doses[first],
        measured,
        empty,
        features,
        +left_out,
        not_features,
        notes,
        mixed,
    )


def _conditions(names: Sequence[str]) -> list[str]:
    found = [find_metadata(names, condition) for condition in CONDITIONS]
    # A bare `cell_id` numbers objects; `Metadata_cell_id` is the cell line of the LINCS tables.
    return [name for name in found if name and not find_column([name], "cell_id")]


def _has_several_origins(table: pa.Table, rows: Codes, well_of: Codes) -> bool:
    """Whether `batch` found one well in two folders, or in two files that each hold many wells."""
    if "source" not in table.column_names:
        return False
    sources = labels_of(table["source"])
    origins = sources.codes[rows]
    if len(group_rows(origins, well_of)[1]) == len(np.unique(origins)):
        origins = np.unique([*map(posixpath.dirname, sources.names), ""], return_inverse=True)[1][origins]
    return len(group_rows(origins, well_of)[1]) > well_of.max() + 1


def _statuses(table: pa.Table, rows: Codes, left_out: Counter[str]) -> tuple[Flags, Flags]:
    """The usable rows, and the empty ones. A `status` that never says `ok` is not from our commands."""
    name = find_column([name for name in table.column_names if len(name) < 10], "status")
    if name is None or (ok := (statuses := labels_of(table[name])).find("ok")) is None:
        return np.ones(len(rows), bool), np.zeros(len(rows), bool)
    codes = statuses.codes[rows]
    for code, count in Counter(codes[codes != ok].tolist()).items():
        left_out[f"with status {statuses.names[code]}" if code >= 0 else "without a status"] = count
    return codes == ok, codes == statuses.find("empty")


def _has_values(features: dict[str, Floats], measured: Flags, left_out: Counter[str]) -> Flags:
    found = ~measured
    for values in features.values():
        found = found | np.isfinite(values)
        if found.all():
            break
    left_out["without any measurement"] = int((~found).sum())
    return found


def _medians(features: dict[str, Floats], rows: Codes, well_of: Codes, count: int) -> dict[str, Floats]:
    """Wells of about one size are padded to a rectangle, so that one sort serves them all."""
    ordered = rows[np.argsort(well_of, kind="stable")]
    sizes = np.bincount(well_of, minlength=count)
    starts = np.cumsum(sizes) - sizes
    medians = {name: np.full(count, np.nan) for name in features}
    kinds = np.frexp(sizes)[1].astype(np.intp)
    for wells in filter(len, members(kinds, kinds.max() + 1)[1:]):
        places = np.arange(sizes[wells].max())
        padding = places >= sizes[wells, None]
        index = ordered[np.where(padding, 0, starts[wells, None] + places)]
        for name, values in features.items():
            block = values[index]
            block[padding | np.isinf(block)] = np.nan
            medians[name][wells] = row_medians(block)
    return medians


def _one_spelling(column: pa.ChunkedArray, labels: Labels) -> pa.ChunkedArray:
    same, first = group_rows(labels.codes)
    column = column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
    return take(column, first[same])
