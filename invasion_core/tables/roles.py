"""Which column plays which role: the usual headings, and the one way to look for them."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from invasion_core.errors import InputError
from invasion_core.tables.columns import find_column, fold_name, list_names, require_column

Names = str | Sequence[str] | None


def _and_ids(*names: str) -> tuple[str, ...]:
    return tuple(name + ending for name in names for ending in ("", "_id", "_name", "_number"))


def numbered_headings(*names: str) -> tuple[str, ...]:
    """Every way to head a column of donors, mice or experiments. No measurement is called so."""
    endings = ("_no", "_no.", "_nr", "_num", "_code", "#")
    return (*_and_ids(*names), *(name + ending for name in names for ending in endings))


USUAL_NAMES = {
    "origin": numbered_headings("tumor", "tumour", "patient", "donor", "person", "subject", "case"),
    "line": ("cell_line", "line"),
    "model": ("pdo", "pdo_id", "pdx", "pdx_id"),
    "animal": (*numbered_headings("animal", "mouse", "mice", "rat"), "ear_tag"),
    "cage": numbered_headings("cage"),
    "litter": numbered_headings("litter"),
    "experiment": numbered_headings("experiment"),
    "gel": _and_ids("gel", "dish"),
    "organoid": _and_ids("organoid", "spheroid", "gland", "embryo"),
    "id": ("organoid_id", "cell_id", "label_id", "id", "name", "organoid", "label"),
    "sample": _and_ids("sample"),
    "image": _and_ids("image", "file", "slide"),
    "field": (*_and_ids("fov", "roi"), "field", "site"),
    "replicate": ("replicate", "rep"),
    "batch": ("batch", "batch_number", "batch_id"),
    "plate": ("plate", "plate_id", "plate_name", "plate_barcode", "barcode", "assay_plate_barcode"),
    "well": ("well", "well_id", "well_name", "well_position"),
    "row": ("row",),
    "column": ("column", "col"),
    "treatment": ("treatment", "arm", "group", "condition", "grp", "trt", "treatment_group", "group_name"),
    "compound": (
        "compound",
        "compound_name",
        "drug",
        "drug_name",
        "treatment",
        "pert_iname",
        "broad_sample",
        "jcp2022",
    ),
    "concentration": ("concentration", "dose", "conc", "mmoles_per_liter", "pert_dose"),
    "moa": ("moa", "mechanism"),
    "time": ("time", "timepoint", "day", "days", "week", "hour", "hours", "date", "frame", "t"),
}
"""Each role's headings, the likeliest first."""

AVERAGE_WORDS = ("mean", "average", "avg", "median", "total", "totals", "sum")
SPREAD_WORDS = ("sd", "std", "stdev", "sem")
"""What a sheet calls its own rows of statistics."""

METADATA_PREFIX = re.compile(r"(image_)?metadata_", re.IGNORECASE)
_UNHEADED = re.compile(r"|column_\d+|Unnamed: \d+|__index_level_\d+__|\.\.\.\d+")
_UNIT = re.compile(r"(\s*[(\[].*[)\]]|[\s_][munp\u00b5\u03bc]m)$", re.IGNORECASE)


def listed(names: Names) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(names)


def with_parts(names: Names) -> list[str]:
    """Every column that `named_columns` could take these names for, before the table has been read."""
    return [part.strip() for name in listed(names) for part in (name, *name.split(","))]


def is_unheaded(name: str) -> bool:
    """Whether this is what our reader, pandas or R call a column without a heading, such as one of row numbers."""
    return bool(_UNHEADED.fullmatch(name))


def usual_names(*roles: str) -> list[str]:
    return [name for role in roles for name in USUAL_NAMES[role]]


@lru_cache(maxsize=2**16)
def bare_name(name: str) -> str:
    """`Metadata_Dose` and `Dose (uM)` as `dose`, and R's `Mouse.ID` as `mouseid`."""
    return fold_name(_UNIT.sub("", METADATA_PREFIX.sub("", name, count=1))).replace(".", "")


def find_heading(names: Sequence[str], *candidates: str) -> str | None:
    """`find_column`, which also looks past a `Metadata_` prefix and a unit."""
    for wanted in candidates:
        close = [name for name in names if bare_name(name) == bare_name(wanted)]
        if found := find_column(close, wanted, f"Metadata_{wanted}"):
            return found
        if len(close) > 1:
            raise InputError(f"the columns {list_names(close)} could each be {wanted!r}; name the one to use")
        if close:
            return close[0]
    return None


def named_column(names: Sequence[str], wanted: str, argument: str | None = None) -> str:
    """The column that a user named in `argument`."""
    return find_heading(names, wanted) or require_column(names, wanted, argument)


def named_columns(names: Sequence[str], wanted: Names, argument: str | None = None) -> list[str]:
    """The columns that a user named. A name that is no column may be several, with commas between them."""
    parts = []
    for name in listed(wanted):
        parts += [name] if find_heading(names, name) else name.split(",")
    return list(dict.fromkeys(named_column(names, part.strip(), argument) for part in parts))


def find_role(names: Sequence[str], role: str, given: str | None = None, argument: str | None = None) -> str | None:
    """The column that was `given`, or else the first with one of the role's usual headings."""
    if given:
        return named_column(names, given, argument or role)
    return find_heading(names, *USUAL_NAMES[role])


def columns_with_roles(names: Sequence[str], *roles: str) -> list[str]:
    """Every column with a usual heading of one of these roles, in the table's order."""
    return columns_named(names, usual_names(*roles))


def columns_named(names: Sequence[str], wanted: Iterable[str]) -> list[str]:
    """Every column that could be one of `wanted`, in the table's order."""
    bare = set(map(bare_name, wanted))
    return [name for name in names if bare_name(name) in bare]
