"""Choosing objects in a stream of scores, where the rows of one image may come in several pieces."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa

from invasion_core.tables.changes import changes
from invasion_core.tables.object_rules import SOURCE_COLUMNS, ObjectRules, has_default_rule

Tag = TypeVar("Tag")


def judge_stream(
    pieces: Iterable[tuple[Tag, pa.Table, str | None]], rules: ObjectRules, used: set[int]
) -> Iterator[tuple[Tag, pa.Table]]:
    """The same pieces with their column `left_out`, each as soon as its images are complete.

    A piece comes with a tag to hand back, and with the name of its file if it is only a part of that.
    """
    held, open_file = _Held[Tag](rules, used), None
    for tag, table, part_of in pieces:
        if part_of != open_file:
            yield from held.release()
        open_file, names = part_of, table.column_names
        if not rules.judge(names):
            yield tag, table
            continue
        held.add(tag, table)
        if part_of is None or not (rules.largest or has_default_rule(names)):
            yield from held.release()
        elif not rules.largest and (n_open := _last_mask(table)) < len(table):
            yield from held.release(n_open)
    yield from held.release()


def _last_mask(table: pa.Table) -> int:
    """How many rows at the end are from one file. Converted masks keep each file's rows together."""
    files = [name for name in SOURCE_COLUMNS if name in table.column_names]
    if not files or len(table) < 2:
        return len(table)
    starts = np.flatnonzero(changes(table, files)) + 1
    return len(table) - int(starts[-1]) if len(starts) else len(table)


def _sharing(table: pa.Table, earlier: pa.Table) -> pa.Table:
    """A third of a slide's columns are the same in every row, and so need their memory once."""
    if len(earlier) < len(table) or earlier.schema != table.schema:
        return table
    pairs = zip(table.columns, earlier.slice(0, len(table)).columns, strict=True)
    return pa.Table.from_arrays([old if old.equals(new) else new for new, old in pairs], schema=table.schema)


class _Held(deque[tuple[Tag, int]]):
    """The tag and length of each piece that has not been passed on."""

    def __init__(self, rules: ObjectRules, used: set[int]) -> None:
        super().__init__()
        self.rules, self.used = rules, used
        self.waiting: list[pa.Table] = []
        self.ready: list[pa.Table] = []

    def add(self, tag: Tag, table: pa.Table) -> None:
        self.append((tag, len(table)))
        self.waiting.append(_sharing(table, max(self.waiting, key=len)) if self.waiting else table)

    def release(self, n_open: int = 0) -> Iterator[tuple[Tag, pa.Table]]:
        """Judge all but the last `n_open` rows, and give the pieces that are then whole."""
        if not self.waiting:
            return
        from invasion_core.tables.objects import judged

        rows = pa.concat_tables(self.waiting)
        self.waiting = [rows.slice(len(rows) - n_open)] if n_open else []
        ready = pa.concat_tables([*self.ready, judged(rows.slice(0, len(rows) - n_open), self.rules, self.used)])
        while self and self[0][1] <= len(ready):
            tag, count = self.popleft()
            yield tag, ready.slice(0, count)
            ready = ready.slice(count)
        self.ready = [ready] if self else []
