"""Reading tables of scores for the statistics."""

from collections.abc import Sequence

import pyarrow as pa

from invasion_core import stats
from invasion_core.errors import blaming
from invasion_core.io.location import PathLike
from invasion_core.io.tables import iter_table, read_table
from invasion_core.runtime.threads import Progress


def read_sums(
    scores: PathLike, group: str, value: str, scale: str, threads: int | None = None, progress: Progress | None = None
) -> "stats.GroupSums":
    """Each group's sums, in flat memory."""
    pieces = iter_table(scores, expect=[value], text=[group])
    with blaming(scores):
        return stats.sum_tables(pieces, group=group, value=value, scale=scale, threads=threads, progress=progress)


def read_scores(scores: PathLike, group: str, numbers: Sequence[str], ids: Sequence[str], only: bool) -> pa.Table:
    """The whole table, or `only` these columns."""
    return read_table(scores, expect=numbers, text=[group, *ids], only=only)
