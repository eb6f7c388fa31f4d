"""Sets of genes from a table: a row per gene and set, or a column of genes per set."""

from typing import Any

import pyarrow as pa

from invasion_core.deconvolution.matrices import GENE_COLUMNS
from invasion_core.errors import InputError
from invasion_core.tables.columns import find_column, fold_name, list_names
from invasion_core.tables.frames import as_table
from invasion_core.tables.roles import is_unheaded
from invasion_core.values.arrays import is_number
from invasion_core.values.labels import label_text, label_texts, match_labels
from invasion_core.values.numeric import numbers

_POPULATIONS = ("population", "cell_type", "cell_population", "cell_name", "cluster", "group")
_MODULES = ("module", "pathway", "gene_set", "gs_name", "set", "term")
# Those of Seurat, scanpy, DESeq2 and limma.
_FOLD_CHANGES = ("avg_log2FC", "avg_logFC", "logfoldchanges", "log2FoldChange", "log2FC", "logFC")
# A list may name a gene twice by accident, but a column of sets repeats most of its names.
_MOSTLY_DISTINCT = 0.8


def sets_of_table(data: Any, known: list[str], noun: str, notes: list[str]) -> dict[str, list[str]]:
    """The genes of each set. `known` are the matrix's genes, and `noun` is what the sets are."""
    table = as_table(data)
    headings = table.column_names
    if len(set(headings)) < len(headings) or len(headings) < 2:
        raise _unclear(headings, noun)
    cells = {name: label_texts(table[name]) for name in headings}
    hits = {name: int((match_labels(list(set(own)), known, shared=True) >= 0).sum()) for name, own in cells.items()}
    headed = [name for name in headings if fold_name(name) in map(fold_name, GENE_COLUMNS)]
    usual = _POPULATIONS + _MODULES if noun == "markers" else _MODULES + _POPULATIONS
    owner = find_column(headings, *usual)

    lists = {name: [gene for gene in own if gene] for name, own in cells.items() if not _is_row_names(table, name)}
    are_genes = [hits[name] and len(set(own)) > _MOSTLY_DISTINCT * len(own) for name, own in lists.items()]
    if not (headed or owner) and len(lists) > 1 and all(are_genes):
        notes.append(f"Each column of the {noun} was read as a list of genes.")
        return lists

    gene = max(headed or [name for name in headings if name != owner], key=hits.__getitem__)
    owner = owner or _only_other_column(table, gene, noun)
    if noun == "markers":
        _refuse_lowered_genes(table, cells[gene], cells[owner])
    if len(headings) > 2:
        notes.append(f"The {noun} are the genes in column {gene!r}, by {owner!r}. Other columns were not used.")
    sets: dict[str, list[str]] = {}
    if not headed and match_labels([label_text(gene)], known)[0] >= 0:
        # The file had no header, so its first pair was taken for one.
        sets[label_text(owner)] = [gene]
    for member, name in zip(cells[gene], cells[owner], strict=True):
        if member and name:
            sets.setdefault(name, []).append(member)
    return sets


def _is_row_names(table: pa.Table, name: str) -> bool:
    return name == table.column_names[0] and is_unheaded(name)


def _only_other_column(table: pa.Table, gene: str, noun: str) -> str:
    others = [name for name in table.column_names if name != gene]
    if len(others) > 1:
        others = [name for name in others if not _is_row_names(table, name) and not is_number(table[name].type)]
    if len(others) != 1:
        raise _unclear(table.column_names, noun)
    return others[0]


def _unclear(headings: list[str], noun: str) -> InputError:
    owner = "population" if noun == "markers" else "module"
    return InputError(
        f"the table of {noun} has the columns {list_names(headings)}. Head the genes 'gene', and what they belong to "
        f"{owner!r}. If the file is GMT, name it .gmt"
    )


def _refuse_lowered_genes(table: pa.Table, genes: list[str], owners: list[str]) -> None:
    """A whole table of differential expression lists genes that a population lacks, beside its markers."""
    column = find_column(table.column_names, *_FOLD_CHANGES)
    if column and (lowered := numbers(table, column) < 0).any():
        row = lowered.argmax()
        raise InputError(
            f"{genes[row]!r} is no marker of {owners[row]!r}, since its {column!r} is negative. "
            "Keep only the rows of genes that one population alone expresses"
        )
