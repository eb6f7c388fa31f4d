"""Gene sets, from GMT files or tables."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pyarrow as pa

from invasion_core.errors import InputError
from invasion_core.io.failures import reading
from invasion_core.io.location import PathLike
from invasion_core.io.tables import read_table
from invasion_core.io.tables.parser import as_utf8
from invasion_core.values.labels import label_text

_COLUMNS = ("gene", "gene_id", "gene_symbol", "symbol", "module", "pathway", "gene_set", "set", "term", "population")


def read_gene_sets(path: PathLike) -> dict[str, list[str]] | pa.Table:
    """The genes of each set of a `.gmt` or `.gmt.gz` file. Any other file is read as a table."""
    if ".gmt" not in (suffix.lower() for suffix in Path(path).suffixes[-2:]):
        return read_table(path, text=_COLUMNS)
    with reading(path), pa.input_stream(Path(path)) as stream:
        return _parse_gmt(as_utf8(stream.read()).decode())


def _parse_gmt(text: str) -> dict[str, list[str]]:
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        cells = [label_text(cell).strip('"') for cell in line.split("\t")]
        if not any(cells) or line.startswith("#"):
            continue
        if len(cells) < 2 or not cells[0]:
            raise InputError(f"line {number:,}: expected a name, a description and genes, with tabs between them")
        if cells[0] in sets:
            raise InputError(f"line {number:,}: the set {cells[0]!r} is defined twice")
        sets[cells[0]] = [gene for gene in cells[2:] if gene]
    if not sets:
        raise InputError("the file is empty")
    return sets


def format_gmt(sets: Mapping[str, Iterable[str]]) -> str:
    return "".join("\t".join([name, "na", *genes]) + "\n" for name, genes in sets.items())
