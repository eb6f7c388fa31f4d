"""Reducing a table a piece at a time, in flat memory."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from invasion_core.runtime.threads import Progress, ordered_chain, thread_count, thread_map

Reduced = TypeVar("Reduced")

PIECE_ROWS = 2**18
_PIECES_AHEAD, _MOST_AT_ONCE = 4, 16


def reduce_pieces(
    reduce: Callable[[pa.Table], Reduced],
    tables: Iterable[pa.Table],
    threads: int | None,
    progress: Progress | None,
    *,
    read_ahead: bool,
) -> Generator[Reduced, None, None]:
    """Each piece's result, in order. With `read_ahead`, the next are fetched meanwhile, until this is closed."""
    threads = thread_count(threads)
    pieces = (table.slice(start, PIECE_ROWS) for table in tables for start in range(0, len(table) or 1, PIECE_ROWS))
    if read_ahead and threads > 1:
        pieces = ordered_chain([partial(iter, pieces)], 1, len, _PIECES_AHEAD * PIECE_ROWS)
    done = 0
    with closing(pieces):
        while batch := list(islice(pieces, min(2 * threads, _MOST_AT_ONCE))):
            yield from thread_map(reduce, batch, threads)
            done += sum(map(len, batch))
            if progress:
                progress(done, None)
