"""Turning measurements into the tables of docs/performance.md."""

import re
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


class Row(NamedTuple):
    case: str
    ours: str
    peer: str = ""
    result: str = ""
    target: str = ""
    memory: str = ""


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def megabytes(count):
    return f"{count / 1e6:,.0f} MB"


def verdict(target, met):
    return f"{target}: {'met' if met else '**missed**'}"


def table(rows):
    lines = [("Case", "Time", "Peer", "Result", "Target", "Peak memory"), ("---",) * len(Row._fields), *rows]
    used = [column for column in range(len(Row._fields)) if any(row[column] for row in rows)]
    return "\n".join("| " + " | ".join(line[column] for column in used) + " |" for line in lines)


def rewrite_page(sections):
    text = PAGE.read_text(encoding="utf-8")
    for section, rows in sections.items():
        if not rows:
            continue
        start, end = f"<!-- bench:{section} -->", "<!-- /bench -->"
        found = re.search(f"{start}.*?{end}", text, re.DOTALL)
        if not found:
            raise LookupError(f"{PAGE.name} has no '{start}' ... '{end}' for this module's table")
        text = text.replace(found[0], f"{start}\n{table(rows)}\n{end}")
    PAGE.write_text(text, encoding="utf-8")
