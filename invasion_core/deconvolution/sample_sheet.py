"""Which samples belong to which patient, and which are primary."""

import re
from typing import Any, NamedTuple

import pyarrow as pa

from invasion_core.deconvolution.matrices import SAMPLE_COLUMNS
from invasion_core.errors import InputError
from invasion_core.tables.columns import find_column, fold_name, list_names, require_column
from invasion_core.tables.frames import as_table

_PATIENT = ("patient", "patient_id", "pair", "case", "subject")
_SITE = ("site", "type", "sample_type", "role", "tissue")
_PRIMARY = ("primary", "primary_sample")
_METASTASIS = ("metastasis", "metastatic", "met", "metastasis_sample", "metastatic_sample")
SHEET_COLUMNS = (*SAMPLE_COLUMNS, *_PATIENT, *_SITE, *_PRIMARY, *_METASTASIS)


class Entry(NamedTuple):
    sample: str
    patient: str
    primary: bool


def sheet_entries(data: Any, patient: str | None = None, site: str | None = None) -> list[Entry]:
    """From a row per sample (sample, patient, site) or a row per pair (patient, primary, metastasis)."""
    table = as_table(data)
    names = table.column_names
    patient = require_column(names, patient, "patient") if patient else find_column(names, *_PATIENT)
    site = require_column(names, site, "site") if site else find_column(names, *_SITE)
    sample, primary, metastasis = (find_column(names, *known) for known in (SAMPLE_COLUMNS, _PRIMARY, _METASTASIS))
    if sample and patient and site:
        rows = zip(*(_texts(table, name, required=True) for name in (sample, patient, site)), strict=True)
        entries = [Entry(name, owner, _is_primary(where, name)) for name, owner, where in rows]
    elif primary and metastasis:
        firsts, seconds = _texts(table, primary), _texts(table, metastasis)
        owners = _texts(table, patient or primary, required=True)
        entries = [
            Entry(name, owner, is_primary)
            for owner, *pair in zip(owners, firsts, seconds, strict=True)
            for name, is_primary in zip(pair, (True, False), strict=True)
            if name
        ]
    else:
        raise InputError(
            "a sample sheet has the columns sample, patient and site, or patient, primary and metastasis. "
            f"This one has {list_names(names)}. Name other columns with --patient and --site"
        )
    distinct: dict[str, Entry] = {}
    for entry in entries:
        if distinct.setdefault(entry.sample, entry) != entry:
            raise InputError(f"sample {entry.sample!r} is listed twice, with different patients or sites")
    return list(distinct.values())


def _texts(table: pa.Table, name: str, required: bool = False) -> list[str]:
    texts = ["" if cell is None else str(cell).strip() for cell in table[name].to_pylist()]
    if required and "" in texts:
        raise InputError(f"column {name!r}, data row {texts.index('') + 1:,}: the cell is empty")
    return texts


def _is_primary(site: str, sample: str) -> bool:
    folded = fold_name(site)
    primary, metastasis = re.match(r"p$|pri", folded), re.search(r"^(m|mets?)\d*$|metasta|mets?$", folded)
    if bool(primary) == bool(metastasis):
        raise InputError(f"the site of sample {sample!r} is {site!r}; write primary or metastasis")
    return bool(primary)
