"""Comparing the arms in a file of scores."""

from collections.abc import Iterable

import pyarrow as pa

from invasion_core.errors import blaming
from invasion_core.io.location import PathLike
from invasion_core.io.tables import is_parquet, iter_table, parquet_columns, read_table
from invasion_core.runtime.threads import Progress
from invasion_core.stats.comparison import Comparison, Question, compare_pieces
from invasion_core.tables.design import time_columns


def compare_file(
    scores: PathLike, question: Question, threads: int | None = None, progress: Progress | None = None
) -> Comparison:
    """Parquet is read in pieces, and only in the columns that matter."""
    pieces: Iterable[pa.Table]
    if is_parquet(scores):
        names = parquet_columns(scores)
        with blaming(scores):
            question = question.for_columns(names)
            labels = [*question.keys(names), *time_columns(names)]
        pieces = iter_table(scores, expect=question.measures, text=labels)
    else:
        pieces = [read_table(scores, expect=question.measures, text=question.labels)]
    with blaming(scores):
        return compare_pieces(pieces, question, threads, progress)
