"""Compressing genes into modules, which may overlap."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from invasion_core.deconvolution.matrices import GENE_COLUMNS, Named, mean_row
from invasion_core.errors import InputError
from invasion_core.tables.columns import find_column, list_names
from invasion_core.tables.frames import as_table
from invasion_core.values.arrays import from_strings
from invasion_core.values.wording import counted

Modules: TypeAlias = Mapping[Any, Iterable[Any]]
"""The genes of each module. Functions also take a two-column table of genes and modules, in either order."""


def compress(genes: Named, modules: Modules | Any, notes: list[str]) -> Named:
    """A row per module: the mean of its genes' rows. Names match whatever their letter case."""
    names = genes.row_names()
    exact = {name: row for row, name in enumerate(names)}
    folded = {name.casefold(): row for name, row in exact.items()}
    if not isinstance(modules, Mapping):
        modules = _from_pairs(modules, set(folded))
    members: dict[str, list[int]] = {}
    absent: dict[str, None] = {}
    for module, listed in modules.items():
        rows = {gene: exact.get(gene, folded.get(gene.casefold())) for gene in map(str, listed)}
        absent.update((gene, None) for gene, row in rows.items() if row is None)
        members[str(module)] = sorted({row for row in rows.values() if row is not None})
    found = {module: rows for module, rows in members.items() if rows}
    if not found:
        raise InputError(
            f"no gene of the modules is in the matrix. The modules have {list_names(list(absent)[:3])}, "
            f"and the matrix has {list_names(names[:3])}"
        )
    if absent:
        examples = list_names(list(absent)[:5])
        notes.append(f"The matrix lacks {counted(len(absent), 'gene')} of the modules, such as {examples}.")
    if empty := [module for module in members if module not in found]:
        notes.append(f"Left out {counted(len(empty), 'module')} with no gene in the matrix: {list_names(empty)}.")
    values = np.array([mean_row(genes.values[rows]) for rows in found.values()])
    return Named(values, "module", from_strings(list(found)), genes.columns)


def _from_pairs(data: Any, known: set[str]) -> Modules:
    table = as_table(data)
    if table.num_columns != 2:
        raise InputError(f"a table of modules has two columns, gene and module, not {list_names(table.column_names)}")
    columns = [[None if cell is None else str(cell) for cell in column.to_pylist()] for column in table.columns]
    headed = find_column(table.column_names, *GENE_COLUMNS)
    matches = [len(known.intersection(cell.casefold() for cell in column if cell)) for column in columns]
    genes = table.column_names.index(headed) if headed else int(matches[1] > matches[0])
    if table.column_names[genes].casefold() in known and not headed:
        # The file had no header, so its first pair was taken for one.
        columns = [[name, *column] for name, column in zip(table.column_names, columns, strict=True)]
    modules: dict[str, list[str]] = {}
    for gene, module in zip(columns[genes], columns[1 - genes], strict=True):
        if gene and module:
            modules.setdefault(module, []).append(gene)
    return modules
