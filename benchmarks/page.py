"""Turning measurements into the tables of docs/performance.md."""

import re
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
HEADINGS = "Command or function", "Input", "Time", "Peak memory, MB", "Times as fast as", "Times as long as"


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int
    whole_process: bool
    rivals: dict[str, float]
    """The seconds of each peer that does the job."""
    floors: dict[str, float]
    """The seconds of each peer that does only part of it."""

    def memory(self):
        sign = "" if self.whole_process else "+"
        return f"{sign}{self.peak_bytes / 1e6:,.0f}"

    def speedups(self):
        return {name: seconds / self.seconds for name, seconds in self.rivals.items()}

    def overheads(self):
        return {name: self.seconds / seconds for name, seconds in self.floors.items()}


class Row(NamedTuple):
    name: str
    unit: str
    sizes: tuple[int, ...]
    quick: int
    headline: int | None = None

    def key(self):
        """The first two cells, by which the row is found on the page."""
        return f"`{self.name}`", f"{' / '.join(map(_count, self.sizes))} {self.unit}"

    def cells(self, by_size):
        found = [by_size[size] for size in self.sizes]
        return (
            *self.key(),
            " / ".join(duration(each.seconds) for each in found),
            " / ".join(each.memory() for each in found),
            _ratios([each.speedups() for each in found]),
            _ratios([each.overheads() for each in found]),
        )


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _count(n):
    return f"{n // 10**6}M" if n % 10**6 == 0 else f"{n:,}"


def _ratio(ratio):
    if ratio is None:
        return "-"
    if ratio >= 10:
        return f"{ratio:,.0f}"
    return f"{ratio:.1f}" if ratio >= 1 else f"{ratio:.2f}"


def _ratios(by_size):
    """A line for each peer, with its ratio at each size."""
    names = dict.fromkeys(name for ratios in by_size for name in ratios)
    lines = [f"{name}: " + " / ".join(_ratio(ratios.get(name)) for ratios in by_size) for name in names]
    return "<br>".join(lines)


def table(headings, rows):
    return "\n".join("| " + " | ".join(line) + " |" for line in (headings, ("---",) * len(headings), *rows))


def _block(name, text):
    return re.search(f"<!-- bench:{name} -->\n(.*?)<!-- /bench -->", text, re.DOTALL)


def write_table(name, headings, rows, page=PAGE):
    text = page.read_text(encoding="utf-8")
    start, stop = _block(name, text).span(1)
    page.write_text(f"{text[:start]}{table(headings, rows)}\n{text[stop:]}", encoding="utf-8")


def update_rows(rows, finished, page=PAGE, complete=False):
    """Write the `finished` cells of `rows`. Any other row on the page keeps its place and its figures.

    If `rows` are `complete`, the page takes their order, and loses the rows that no benchmark has any more.
    """
    lines = _block("rows", page.read_text(encoding="utf-8"))[1].splitlines()[2:]
    written = [tuple(line[2:-2].split(" | ")) for line in lines]
    by_key = {cells[:2]: cells for cells in (*written, *finished)}
    keys = [row.key() for row in rows]
    if not complete:
        keys = _merged([cells[:2] for cells in written], keys)
    write_table("rows", HEADINGS, [by_key[key] for key in keys if key in by_key], page)


def _merged(written, collected):
    """A new row follows the one before it in its file, or else comes last."""
    keys, place = list(written), len(written)
    for key in collected:
        if key not in keys:
            keys.insert(place, key)
        place = keys.index(key) + 1
    return keys
