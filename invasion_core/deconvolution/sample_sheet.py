"""Which samples belong to which patient, and which are primary."""

import re
from typing import Any, NamedTuple

from invasion_core.deconvolution.matrices import SAMPLE_COLUMNS, required_labels
from invasion_core.errors import InputError
from invasion_core.tables.columns import fold_name, list_names
from invasion_core.tables.frames import as_table
from invasion_core.tables.roles import USUAL_NAMES, find_heading, find_role, named_column
from invasion_core.values.labels import label_texts

# A patient's primary and metastasis are two tumors, so a column of tumors does not pair them.
_PATIENT = ("patient", "patient_id", "pair", *(name for name in USUAL_NAMES["origin"] if not name.startswith("tumo")))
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
    patient = named_column(names, patient, "patient") if patient else find_heading(names, *_PATIENT)
    site = named_column(names, site, "site") if site else find_heading(names, *_SITE)
    sample = find_role(names, "sample")
    primary, metastasis = find_heading(names, *_PRIMARY), find_heading(names, *_METASTASIS)
    if sample and patient and site:
        # A site is read for its meaning, so `Primary` may stand beside `primary`.
        sites = label_texts(table[site])
        rows = zip(required_labels(table[sample], sample), required_labels(table[patient], patient), sites, strict=True)
        entries = [Entry(name, owner, _is_primary(where, name)) for name, owner, where in rows]
    elif primary and metastasis:
        owners = required_labels(table[patient or primary], patient or primary)
        firsts, seconds = label_texts(table[primary]), label_texts(table[metastasis])
        entries = []
        for owner, first, second in zip(owners, firsts, seconds, strict=True):
            entries += [Entry(first, owner, True), Entry(second, owner, False)]
        entries = [entry for entry in entries if entry.sample]
    else:
        raise InputError(
            "a sample sheet has the columns sample, patient and site, or patient, primary and metastasis. "
            f"This one has {list_names(names)}. Name other columns with `patient` and `site`"
        )
    distinct: dict[str, Entry] = {}
    for entry in entries:
        if distinct.setdefault(entry.sample, entry) != entry:
            raise InputError(f"sample {entry.sample!r} is listed twice, with different patients or sites")
    return list(distinct.values())


def _is_primary(site: str, sample: str) -> bool:
    folded = fold_name(site)
    primary, metastasis = re.match(r"p$|pri", folded), re.search(r"^(m|mets?)\d*$|metasta|mets?$", folded)
    if bool(primary) == bool(metastasis):
        raise InputError(f"the site of sample {sample!r} is {site!r}; write primary or metastasis")
    return bool(primary)
