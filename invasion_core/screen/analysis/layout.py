"""Which columns of a table describe a well, and which measure it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.layouts import attributes
from invasion_core.tables.columns import find_column, fold_name, list_names, require_column
from invasion_core.tables.roles import (
    METADATA_PREFIX,
    USUAL_NAMES,
    bare_name,
    find_heading,
    find_role,
    is_unheaded,
    listed,
    named_column,
    usual_names,
)
from invasion_core.values.arrays import is_number, is_text

ROLES = ("plate", "well", "compound", "concentration", "moa", "batch")
MOST_FEATURES = 10_000
INPUT_FILE = "input_file"
"""The column that says which of several files a row came from."""

# Wells or rows that differ in one of these are not replicates.
_CONDITIONS = (
    *usual_names("line"),
    # Plates that were read on several dates are replicates.
    *(name for name in usual_names("time") if name != "date"),
    *("cell_type", "cell_id", "run", "screen_name"),
)
_BOOKKEEPING = frozenset(
    fold_name(name)
    for name in (
        *usual_names(*ROLES, "row", "column", "replicate"),
        *_CONDITIONS,
        *("x", "y", "z", "site", "field", "fov", "slice", "plane", "channel", "series", "image"),
        *("id", "index", "label", "object", "organoid", "tumor", "passage", "date"),
        *("Object No", "Number of Analyzed Fields", "Bounding Box", "Position X", "Position Y"),
        *("experiment", "n_vertices", "n_sites", "n_slices", "seeding_density", "pixel_size"),
        *(attributes.PIXEL_WIDTH, attributes.PIXEL_HEIGHT),
    )
)
_POSITION_OR_ID = re.compile(
    r"(^|_)(location|centroid|bbox|boundingbox(min|max)imum|parent|orientation|executiontime|moduleerror)(_|-|$)"
    r"|cent(er|re)_?[xyz]$|(object|image|table)_?number|[_ ](id|index|label)$|^group_"
)
# A leading zero, or sixteen digits, marks an id.
_NUMBER = re.compile(r"[-+]?(?!0\d|\d{16})\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_CELLS_PEEKED = 200


@dataclass(frozen=True)
class Columns:
    """Names for the columns that are not recognised. `features` and `exclude` take patterns such as `Nuclei_*`."""

    plate: str | None = None
    well: str | None = None
    compound: str | None = None
    concentration: str | None = None
    moa: str | None = None
    batch: str | None = None
    features: Sequence[str] = field(default=(), kw_only=True)
    exclude: Sequence[str] = field(default=(), kw_only=True)

    def given(self) -> dict[str, str]:
        """The column that was named for each role that has one."""
        return {role: getattr(self, role) for role in ROLES if getattr(self, role)}


@dataclass(frozen=True)
class ColumnUses:
    """What each column of one table is used for."""

    roles: dict[str, str]
    descriptions: dict[str, str]
    """Other columns that describe a well, by their names in the results."""
    conditions: list[str]
    """Those, such as a cell line or a day, in which replicates must agree."""
    features: list[str]
    not_features: list[str]
    """Columns of numbers that are positions, ids or descriptions of the well."""


def assign_columns(
    table: pa.Table, columns: Columns, from_plate_map: Collection[str], carried: Sequence[str], readout: str | None
) -> ColumnUses:
    """`carried` names further columns that describe a well. `readout` is always a feature."""
    names = table.column_names
    roles = _role_columns(names, columns)
    descriptions = {name: named_column(names, name) for name in carried if name not in roles}
    if table[roles["compound"]].null_count == len(table):
        raise InputError(f"column {roles['compound']!r} is empty. Name another with `compound`, or give `plate_map`")
    conditions = [name for name in _conditions(names) if name not in roles.values()]
    descriptions |= {name: name for name in conditions if name not in descriptions.values()}
    taken = {*roles.values(), *descriptions.values(), *from_plate_map}
    features, not_features = _choose_features(table, taken, columns, readout)
    return ColumnUses(roles, descriptions, conditions, features, not_features)


def _role_columns(names: Sequence[str], columns: Columns) -> dict[str, str]:
    """The column that plays each role that the table has. One that was named for a role plays no other."""
    roles = {role: named_column(names, name) for role, name in columns.given().items()}
    free = [name for name in names if name not in roles.values()]
    for role in ROLES:
        if role not in roles and (found := find_role(free, role)):
            roles[role] = found
    if "well" not in roles:
        roles["well"] = require_column(free, "well", "well")
    if "compound" not in roles:
        raise InputError(
            f"no column 'compound'; the columns are {list_names(free)}. "
            "Name another with `compound`, or give `plate_map`"
        )
    return roles


def label_headers(columns: Columns) -> list[str]:
    """The names under which a file may hold labels, which a reader must keep as typed: `1.10` is not `1.1`."""
    given = columns.given()
    names: list[str] = []
    for role in ROLES:
        if role != "concentration":
            names += [given[role]] if role in given else USUAL_NAMES[role]
    return [prefix + name for name in names for prefix in ("", "Metadata_", "Image_Metadata_")]


def has_objects(names: Sequence[str]) -> bool:
    """Whether a row is an object, as in `batch` scores and CellProfiler's object tables."""
    return any(fold_name(name) in ("spectralpower", "nvertices", "objectnumber", "objectno") for name in names)


def _conditions(names: Sequence[str]) -> list[str]:
    found = [find_heading(names, condition) for condition in _CONDITIONS]
    if find_heading(names, "timepoint"):
        # Harmony's `Time [s]` is the moment at which each well of a time point was imaged.
        found = [name for name in found if name != find_heading(names, "time")]
    # A bare `cell_id` numbers objects; `Metadata_cell_id` is the cell line of the LINCS tables.
    return [name for name in found if name and not find_column([name], "cell_id")]


def _choose_features(
    table: pa.Table, taken: set[str], columns: Columns, readout: str | None
) -> tuple[list[str], list[str]]:
    """The features, and the other columns of numbers."""
    names = table.column_names
    free = [name for name in names if name not in taken]
    numeric = [name for name in free if not METADATA_PREFIX.match(name) and _is_mostly_numbers(table[name])]
    chosen = _matching(free, columns.features, "features", numeric) or _phenotypes(numeric, names)
    excluded = set(_matching(names, columns.exclude, "exclude", names))
    chosen = [name for name in chosen if name not in excluded]
    readout_column = find_column(free, readout) if readout else None
    if readout_column and readout_column not in chosen:
        chosen.append(readout_column)
    if not chosen:
        raise InputError(f"no column holds a measurement; the columns are {list_names(names)}")
    if len(chosen) > MOST_FEATURES:
        raise InputError(f"{len(chosen):,} features are over the limit of {MOST_FEATURES:,}; choose with `features`")
    used = set(chosen) | excluded
    return chosen, [name for name in numeric if name not in used]


def _phenotypes(numeric: Sequence[str], names: Sequence[str]) -> list[str]:
    """Those of the columns of numbers that seem to measure the well."""
    likely = [name for name in numeric if _is_phenotype(name)]
    if "status" not in names or "n_vertices" in names:
        return likely
    # `screen profile` writes the plate map's columns, then `status`, then the features.
    before = set(names[: names.index("status")])
    after = [name for name in likely if name not in before]
    return after if 2 * len(after) > len(likely) else likely


def _is_phenotype(name: str) -> bool:
    return not (bare_name(name) in _BOOKKEEPING or is_unheaded(name) or _POSITION_OR_ID.search(name.lower()))


def _is_mostly_numbers(column: pa.ChunkedArray) -> bool:
    """One mistyped cell makes a feature text. It must then be reported, and not passed over as a label."""
    if not is_text(column.type):
        return is_number(column.type) or pa.types.is_decimal(column.type)
    cells = [cell for cell in column[:_CELLS_PEEKED].to_pylist() if cell]
    numeric = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    return 2 * len(numeric) > len(cells)


def _matching(names: Sequence[str], patterns: Sequence[str], argument: str, wild: Sequence[str]) -> list[str]:
    """The names that are given in full, and those of `wild` that fit a pattern."""
    found: set[str] = set()
    for pattern in listed(patterns):
        exact = find_column(names, pattern)
        matches = [exact] if exact else [name for name in wild if fnmatchcase(name.lower(), pattern.lower())]
        if not matches:
            raise InputError(f"`{argument}` {pattern!r} matches none of the columns {list_names(wild)}")
        found.update(matches)
    return [name for name in names if name in found]
