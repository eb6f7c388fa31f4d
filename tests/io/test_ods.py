"""Merged cells in OpenDocument spreadsheets."""

import zipfile

from invasion_core.io.tables import read_table


def cell(text, more=""):
    return f'<table:table-cell {more} office:value-type="string"><text:p>{text}</text:p></table:table-cell>'


def test_a_cell_merged_down_a_column_fills_its_rows(tmp_path):
    margin, covered = '<table:table-cell table:number-columns-repeated="2"/>', "<table:covered-table-cell/>"
    down = 'table:number-rows-spanned="2" table:number-columns-spanned="1"'
    rows = [cell("tumor") + cell("drug"), cell("T1", down) + cell("a"), covered + cell("b", down), cell("T2") + covered]
    body = f'<table:table-row table:number-rows-repeated="3">{margin}</table:table-row>'
    body += "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        sheet = f'<table:table table:name="s">{body}</table:table>'
        archive.writestr("content.xml", f"<office:spreadsheet>{sheet}</office:spreadsheet>")
    assert read_table(tmp_path / "a.ods").to_pydict() == {"tumor": ["T1", "T1", "T2"], "drug": ["a", "b", "b"]}
