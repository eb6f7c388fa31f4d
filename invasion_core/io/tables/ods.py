"""The merged cells of an OpenDocument spreadsheet, which calamine does not report."""

import zipfile
from pathlib import Path
from xml.parsers import expat

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of the first and of the last cell, counted from 0."""


def ods_merges(path: Path) -> dict[str, list[Merge]]:
    """By the name of the sheet."""
    merges: dict[str, list[Merge]] = {}
    name, row, next_row, column = "", 0, 0, 0

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal name, row, next_row, column

        def count(what: str) -> int:
            return int(attributes.get(f"table:number-{what}", 1))

        if tag == "table:table":
            name, next_row = attributes.get("table:name", ""), 0
        elif tag == "table:table-row":
            row, next_row, column = next_row, next_row + count("rows-repeated"), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            if count("rows-spanned") > 1:
                last = row + count("rows-spanned") - 1, column + count("columns-spanned") - 1
                merges.setdefault(name, []).append(((row, column), last))
            column += count("columns-repeated")

    parser = expat.ParserCreate()
    parser.StartElementHandler = enter
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        parser.ParseFile(content)
    return merges
