"""Sets of genes: modules, which may overlap, and the markers of populations."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from invasion_core.deconvolution.matrices import NamedMatrix, mean_row
from invasion_core.deconvolution.set_tables import sets_of_table
from invasion_core.errors import InputError
from invasion_core.tables.columns import list_names
from invasion_core.tables.left_out import left_out_notes
from invasion_core.values.arrays import from_strings
from invasion_core.values.labels import label_text, match_labels, refuse_near_twins
from invasion_core.values.wording import counted

Modules: TypeAlias = Mapping[Any, Iterable[Any]]
"""The genes of each module. Functions also take a table of genes and modules, or with a column of genes per module."""


def compress(genes: NamedMatrix, modules: Modules | Any, notes: list[str]) -> NamedMatrix:
    """A row per module: the mean of its genes' rows."""
    found, empty = rows_of_sets(genes.row_names(), modules, "modules", notes)
    notes += left_out_notes({f"with no gene in the matrix: {list_names(empty)}": len(empty)}, "module")
    values = np.array([mean_row(genes.values[rows]) for rows in found.values()])
    return NamedMatrix(values, "module", from_strings(list(found)), genes.columns)


def marker_rows(names: list[str], markers: Modules | Any, notes: list[str]) -> dict[str, list[int]]:
    """The places in `names` of the genes that mark each population and no other."""
    found, empty = rows_of_sets(names, markers, "markers", notes)
    owners = Counter(row for rows in found.values() for row in rows)
    shared = [names[row] for row, count in owners.items() if count > 1]
    notes += left_out_notes({f"listed for several populations: {list_names(shared)}": len(shared)}, "marker")
    found = {population: [row for row in rows if owners[row] == 1] for population, rows in found.items()}
    if empty := empty + [population for population, rows in found.items() if not rows]:
        raise InputError(f"no gene expressed in the matrix is a marker of {list_names(empty)} alone; add some")
    return found


def rows_of_sets(
    names: list[str], modules: Modules | Any, noun: str, notes: list[str]
) -> tuple[dict[str, list[int]], list[str]]:
    """The places in `names` of each set's genes, and the sets that have none there. `noun` is what the sets are."""
    if not isinstance(modules, Mapping):
        modules = sets_of_table(modules, names, noun, notes)
    listed = {label_text(module): [label_text(gene) for gene in own] for module, own in modules.items()}
    refuse_near_twins(from_strings(list(listed)), noun)
    wanted = list(dict.fromkeys(gene for own in listed.values() for gene in own))
    rows = match_labels(wanted, names, shared=True).tolist()
    row_of = {gene: row for gene, row in zip(wanted, rows, strict=True) if row >= 0}
    absent = [gene for gene in wanted if gene not in row_of]
    rows_of = {module: sorted({row_of[gene] for gene in own if gene in row_of}) for module, own in listed.items()}
    found = {module: rows for module, rows in rows_of.items() if rows}
    if not found:
        raise InputError(
            f"no gene of the {noun} is in the matrix. The {noun} have {list_names(absent[:3])}, "
            f"and the matrix has {list_names(names[:3])}"
        )
    if absent:
        examples = list_names(absent[:5])
        notes.append(f"The matrix lacks {counted(len(absent), 'gene')} of the {noun}, such as {examples}.")
    return found, [module for module in listed if module not in found]
