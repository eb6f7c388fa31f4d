"""Shuffle real labels, and write how often each command finds something into the manual.

    python -m tests.null_check DATA_FOLDER [WORD...]

With words, only the rows whose command or data hold one are measured again.
"""

import re
import sys
import time
from pathlib import Path

from tests.null_check import outlines, tool_sets
from tests.null_check.checks import measure

PAGE = Path(__file__).parents[2] / "docs/methods/false-positives.md"
CHECKS = [*outlines.CHECKS, *tool_sets.CHECKS]
HEADINGS = ["Command", "Test", "Data", "What was shuffled", "Shuffles", "Level", "Rate (95% interval)"]
TOLERATED = 1.4

_TABLE = re.compile(r"^\| Command \|.*\n(?:\|.*\n)*", re.MULTILINE)


def line(cells):
    return f"| {' | '.join(cells)} |\n"


def lines(check, rates):
    for test, count, rate, low, high in rates:
        found = f"{rate:.1%} ({100 * low:.1f} to {100 * high:.1f})"
        yield line([f"`{check.command}`", test, check.data, check.shuffled, f"{count:,}", f"{check.level:.0%}", found])


def with_rows(page, check, rates):
    """The page with new rows for one check. The others keep theirs."""
    old = _TABLE.search(page)[0].splitlines(keepends=True)
    table = [line(HEADINGS), "|---" * len(HEADINGS) + "|\n"]
    for each in CHECKS:
        kept = (
            row
            for row in old
            if row.startswith(f"| `{each.command}` |") and line([each.data, each.shuffled])[:-1] in row
        )
        table += lines(check, rates) if each is check else kept
    return _TABLE.sub(lambda _: "".join(table), page, count=1)


def main(folder, *words):
    too_high = []
    for check in CHECKS:
        if words and not any(word in f"{check.command} {check.data}" for word in words):
            continue
        start = time.process_time()
        rates = measure(check, Path(folder), check.count)
        print(*lines(check, rates), f"{time.process_time() - start:.0f} s", sep="", flush=True)
        PAGE.write_text(with_rows(PAGE.read_text("utf-8"), check, rates), "utf-8")
        too_high += lines(check, [each for each in rates if round(each.rate / check.level, 6) > TOLERATED])
    return f"Over {TOLERATED} times the level:\n{''.join(too_high)}" if too_high else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
