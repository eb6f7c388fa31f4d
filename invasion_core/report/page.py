"""One self-contained HTML page. Every string given to it is text, never markup."""

from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape

import pyarrow as pa
from matplotlib.figure import Figure

from invasion_core import __version__
from invasion_core.report.style import render
from invasion_core.values.flags import with_flags
from invasion_core.values.wording import format_cell

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1c2026; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d9dde3; }
p, li, h1 { overflow-wrap: anywhere; }
nav a { margin-right: 1rem; color: #0072b2; display: inline-block; }
figure { margin: 1.5rem 0; }
img { max-width: 100%; height: auto; }
figcaption, footer, .absent { color: #565d68; font-size: .9rem; text-align: left; }
.findings { background: #eef5fa; border-left: 4px solid #0072b2; padding: 1rem 1rem 1rem 2rem; }
.findings li + li { margin-top: .4rem; }
.table { overflow-x: auto; margin-bottom: .4rem; }
table { border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #e3e6ea; text-align: left; white-space: pre; }
footer { margin: 3rem 0 1rem; }
"""
_ABSENT = '<p class="absent">'


@dataclass
class _Section:
    heading: str
    introduction: str = ""
    parts: list[str] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return bool(self.parts) and all(part.startswith(_ABSENT) for part in self.parts)


def _paragraph(text: str) -> str:
    return f"<p>{escape(with_flags(text))}</p>"


def _with_empty_ones_last(sections: list[_Section]) -> list[_Section]:
    """Sections that only say why they show nothing become one, so that they do not stand between the results."""
    reasons = [
        part.replace(_ABSENT, f"{_ABSENT}<strong>{escape(section.heading)}.</strong> ")
        for section in sections
        if section.is_empty
        for part in section.parts
    ]
    filled = [section for section in sections if not section.is_empty]
    return [*filled, _Section("What these data cannot show", parts=reasons)] if reasons else filled


class Page:
    """Add findings, sections, figures and tables in reading order, then take `html()`."""

    def __init__(self, title: str, findings: Iterable[str] = ()) -> None:
        self.title, self.findings = title, list(findings)
        self.figures: dict[str, Figure] = {}
        self._sections = [_Section("")]

    def section(self, heading: str, introduction: str = "") -> None:
        self._sections.append(_Section(heading, introduction))

    @property
    def _body(self) -> list[str]:
        return self._sections[-1].parts

    def paragraph(self, text: str) -> None:
        self._body.append(_paragraph(text))

    def absent(self, reason: str) -> None:
        """Say why the data cannot support what would stand here."""
        self._body.append(f"{_ABSENT}Not shown: {escape(with_flags(reason))}</p>")

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """`name` is the figure's key in `figures`, fit for a file name."""
        self.figures[name] = figure
        picture, width = b64encode(render(figure, "png")).decode(), round(figure.get_figwidth() * 105)
        self._body.append(
            f'<figure><img width="{width}" alt="{escape(caption)}" src="data:image/png;base64,{picture}">'
            f"<figcaption>{escape(with_flags(caption))}</figcaption></figure>"
        )

    def table(self, table: pa.Table, caption: str = "", most_rows: int = 60) -> None:
        if len(table) > most_rows:
            caption = f"{caption} The first {most_rows:,} of {len(table):,} rows."
        head = "".join(f"<th>{escape(name)}</th>" for name in table.column_names)
        rows = "".join(
            "<tr>" + "".join(f"<td>{escape(format_cell(cell))}</td>" for cell in row) + "</tr>"
            for row in zip(*(column.to_pylist() for column in table[:most_rows].columns), strict=True)
        )
        self._body.append(
            f'<figure><div class="table"><table><tr>{head}</tr>{rows}</table></div>'
            f"<figcaption>{escape(with_flags(caption))}</figcaption></figure>"
        )

    def html(self) -> str:
        findings = "".join(f"<li>{escape(with_flags(finding))}</li>" for finding in self.findings)
        links, body = "", list(self._sections[0].parts)
        for number, section in enumerate(_with_empty_ones_last(self._sections[1:]), 1):
            links += f'<a href="#section-{number}">{escape(section.heading)}</a>'
            body.append(f'<h2 id="section-{number}">{escape(section.heading)}</h2>')
            if section.introduction:
                body.append(_paragraph(section.introduction))
            body += section.parts
        return "\n".join(
            [
                '<!doctype html><html lang="en"><head><meta charset="utf-8">',
                f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f"<title>{escape(self.title)}</title><style>{_STYLE}</style></head><body>",
                f"<h1>{escape(self.title)}</h1>",
                f'<ul class="findings">{findings}</ul>' if findings else "",
                f"<nav>{links}</nav>",
                *body,
                f"<footer>Made by invasion-core {__version__}</footer></body></html>\n",
            ]
        )
