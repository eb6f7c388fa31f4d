"""Turning measurements into the tables of docs/performance.md."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
HEADINGS = {
    "all": ("Command or function", "Input", "Time", "Peak memory, MB", "Best peer", "Times faster", "Growth"),
    "targets": ("Case", "Measured", "Target"),
}
# Caches and sorting add this much to a job's own growth.
_SLACK = 1.5


class Ladder(NamedTuple):
    name: str
    unit: str
    sizes: tuple[int, int, int]
    quick: int
    growth: float

    def key(self):
        return f"`{self.name}`", f"{_joined(map(_count, self.sizes))} {self.unit}"


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int
    whole_process: bool
    peer: str
    peer_seconds: float | None
    peer_is_floor: bool


class Target(NamedTuple):
    case: str
    measured: str
    wanted: str
    met: bool


@dataclass
class Results:
    measurements: dict[Ladder, dict[int, Measurement]] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)

    def ladder_rows(self):
        return [_ladder_row(ladder, found) for ladder, found in self.measurements.items()]

    def target_rows(self):
        return [(it.case, it.measured, f"{it.wanted}: {'met' if it.met else '**missed**'}") for it in self.targets]


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def megabytes(count):
    return f"{count / 1e6:,.0f} MB"


def _count(n):
    return f"{n // 10**6}M" if n % 10**6 == 0 else f"{n:,}"


def _joined(cells):
    return " / ".join(cells)


def _ratio(found):
    if found.peer_seconds is None:
        return "-"
    ratio = found.peer_seconds / found.seconds
    text = f"{ratio:,.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}"
    return f"({text})" if found.peer_is_floor else text if ratio >= 1 else f"**{text}**"


def _ladder_row(ladder, by_size):
    found, growth = list(by_size.values()), ""
    if all(size in by_size for size in ladder.sizes[1:]):
        factor = by_size[ladder.sizes[2]].seconds / by_size[ladder.sizes[1]].seconds
        growth = f"{factor:.1f}x" + (f" of {ladder.growth:g}x" if ladder.growth != 10 else "")
        growth = f"**{growth}**" if factor > _SLACK * ladder.growth else growth
    return (
        *ladder.key(),
        _joined(duration(each.seconds) for each in found),
        _joined(f"{'' if each.whole_process else '+'}{each.peak_bytes / 1e6:,.0f}" for each in found),
        _joined(dict.fromkeys(each.peer for each in found if each.peer)),
        _joined(map(_ratio, found)),
        growth,
    )


def table(headings, rows):
    return "\n".join("| " + " | ".join(line) + " |" for line in (headings, ("---",) * len(headings), *rows))


def _block(name, text):
    return re.search(f"<!-- bench:{name} -->\n(.*?)<!-- /bench -->", text, re.DOTALL)


def written_rows(name):
    lines = _block(name, PAGE.read_text(encoding="utf-8"))[1].splitlines()[2:]
    return [tuple(line[2:-2].split(" | ")) for line in lines]


def write_table(name, headings, rows, page=PAGE):
    text = page.read_text(encoding="utf-8")
    start, stop = _block(name, text).span(1)
    page.write_text(f"{text[:start]}{table(headings, rows)}\n{text[stop:]}", encoding="utf-8")
