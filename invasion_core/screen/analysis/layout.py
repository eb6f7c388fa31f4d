"""Which columns of a table describe a well, and which measure it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from functools import lru_cache

import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.layouts import attributes
from invasion_core.tables.columns import find_column, fold_name, list_names, require_column
from invasion_core.values.arrays import is_number, is_text

ALIASES = {
    "plate": ("plate", "plate_id", "plate_name", "plate_barcode", "barcode", "assay_plate_barcode"),
    "well": ("well", "well_id", "well_name", "well_position"),
    "compound": ("compound", "compound_name", "drug", "treatment", "pert_iname", "broad_sample", "jcp2022"),
    "concentration": ("concentration", "dose", "conc", "mmoles_per_liter", "pert_dose"),
    "moa": ("moa", "mechanism"),
    "batch": ("batch", "batch_number", "batch_id"),
}
# Wells or rows that differ in one of these are not replicates.
CONDITIONS = ("cell_line", "cell_type", "cell_id", "day", "time", "timepoint", "hours", "frame")

_METADATA = re.compile(r"(image_)?metadata_", re.IGNORECASE)
_UNIT = re.compile(r"(\s*[(\[].*[)\]]|[\s_][munp\u00b5\u03bc]m)$", re.IGNORECASE)
_BOOKKEEPING = frozenset(
    fold_name(name)
    for name in (
        *(alias for aliases in ALIASES.values() for alias in aliases),
        *CONDITIONS,
        *("x", "y", "z", "t", "row", "col", "column", "site", "field", "fov", "slice", "channel", "series", "image"),
        *("id", "index", "label", "object", "organoid", "tumor", "replicate", "rep", "passage", "date", "week", "run"),
        *("experiment", "n_vertices", "n_sites", "n_slices", "seeding_density", "pixel_size", "Unnamed: 0"),
        *(attributes.PIXEL_WIDTH, attributes.PIXEL_HEIGHT),
    )
)
_POSITION_OR_ID = re.compile(
    r"(^|_)(location|centroid|bbox|boundingbox(min|max)imum|parent|orientation|executiontime|moduleerror)(_|-|$)"
    r"|cent(er|re)_?[xyz]$|(object|image|table)_?number|[_ ](id|index|label)$|^group_|^column_\d+$"
)
_PEEK = 200

_folded = lru_cache(maxsize=2**16)(fold_name)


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
        return {item.name: name for item in fields(self) if not item.kw_only and (name := getattr(self, item.name))}


@lru_cache(maxsize=2**16)
def _bare(name: str) -> str:
    """`Metadata_Dose` and `Dose (uM)` as `dose`."""
    return _folded(_UNIT.sub("", _METADATA.sub("", name, count=1)))


def find_metadata(names: Sequence[str], *candidates: str) -> str | None:
    """`find_column`, which here also looks past a `Metadata_` prefix and a unit."""
    for wanted in candidates:
        bare = _bare(wanted)
        if close := [name for name in names if _bare(name) == bare]:
            if found := find_column(close, wanted, f"Metadata_{wanted}"):
                return found
            if len(close) > 1:
                raise InputError(f"the columns {list_names(close)} could each be {wanted!r}; name the one to use")
            return close[0]
    return None


def named_column(names: Sequence[str], wanted: str, option: str | None = None) -> str:
    return find_metadata(names, wanted) or require_column(names, wanted, option)


def find_roles(names: Sequence[str], columns: Columns, needed: Sequence[str] = ("well", "compound")) -> dict[str, str]:
    """The column that plays each role that the table has."""
    roles = {role: named_column(names, name) for role, name in columns.given().items()}
    free = [name for name in names if name not in roles.values()]
    for role, aliases in ALIASES.items():
        if role not in roles and (found := find_metadata(free, *aliases)):
            roles[role] = found
        if role in needed and role not in roles:
            remedy = "--compound, or give --plate-map" if role == "compound" else f"--{role}"
            roles[role] = require_column(free, role, remedy)
    return roles


def label_headers(columns: Columns) -> list[str]:
    """The names under which a file may hold labels, which a reader must keep as typed: `1.10` is not `1.1`."""
    given = columns.given()
    roles = [role for role in ALIASES if role != "concentration"]
    names = [name for role in roles for name in ([given[role]] if role in given else ALIASES[role])]
    return [prefix + name for name in names for prefix in ("", "Metadata_", "Image_Metadata_")]


def has_objects(names: Sequence[str]) -> bool:
    """Whether a row is an object, as in `batch` scores and CellProfiler's object tables."""
    return not {"spectralpower", "nvertices", "objectnumber"}.isdisjoint(map(_folded, names))


def choose_features(
    table: pa.Table, taken: set[str], columns: Columns, readout: str | None
) -> tuple[list[str], list[str]]:
    """The features, and the other columns of numbers, which are positions, ids or descriptions of the well."""
    names = table.column_names
    numeric = [
        item.name
        for item in table.schema
        if item.name not in taken
        and not _METADATA.match(item.name)
        and (is_number(item.type) or _holds_numbers(table[item.name]))
    ]
    if columns.features:
        chosen = _matching([name for name in names if name not in taken], columns.features, "--feature", numeric)
    else:
        chosen = [name for name in numeric if _is_phenotype(name)]
        # `screen profile` writes the plate map's columns, then `status`, then the features.
        if "status" in names and "n_vertices" not in names:
            before = set(names[: names.index("status")])
            measured = [name for name in chosen if name not in before]
            chosen = measured if 2 * len(measured) > len(chosen) else chosen
    excluded = set(_matching(names, columns.exclude, "--exclude-feature", names))
    chosen = [name for name in chosen if name not in excluded]
    if readout and (named := find_column(names, readout)) and named not in (*chosen, *taken):
        chosen.append(named)
    if not chosen:
        raise InputError(f"no column holds a measurement; the columns are {list_names(names)}")
    used = set(chosen) | excluded
    return chosen, [name for name in numeric if name not in used]


@lru_cache(maxsize=2**16)
def _is_phenotype(name: str) -> bool:
    return _bare(name) not in _BOOKKEEPING and not _POSITION_OR_ID.search(name.lower())


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    """One mistyped cell makes a feature text. It must then be reported, and not passed over as a label."""
    if not is_text(column.type):
        return pa.types.is_decimal(column.type)
    cells = [cell for cell in column[:_PEEK].to_pylist() if cell]
    numbers = [cell for cell in cells if re.fullmatch(r"[-+]?(?!0\d|\d{16})\d[\d.,]*(e[-+]?\d+)?", cell, re.I)]
    return 2 * len(numbers) > len(cells)


def _matching(names: Sequence[str], patterns: Sequence[str], option: str, wild: Sequence[str]) -> list[str]:
    """The names that are given in full, and those of `wild` that fit a pattern."""
    found: set[str] = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        exact = find_column(names, pattern)
        matches = [exact] if exact else [name for name in wild if fnmatchcase(name.lower(), pattern.lower())]
        if not matches:
            raise InputError(f"{option} {pattern!r} matches none of the columns {list_names(wild)}")
        found.update(matches)
    return [name for name in names if name in found]
