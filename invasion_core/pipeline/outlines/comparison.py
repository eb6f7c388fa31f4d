"""Comparing the arms in a file of scores."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from invasion_core.errors import blaming
from invasion_core.io.location import PathLike
from invasion_core.io.tables import iter_table, parquet_columns
from invasion_core.pipeline.outlines.over_time import TimeOptions
from invasion_core.pipeline.outlines.statistics import read_judged, streamed_columns
from invasion_core.runtime.threads import Progress
from invasion_core.stats.comparison import Comparison, Question, compare_pieces
from invasion_core.tables import widths
from invasion_core.tables.design import time_columns
from invasion_core.tables.object_rules import ObjectRules
from invasion_core.tables.objects import DEFAULT_RULES
from invasion_core.values.wording import sentence


def compare_file(
    scores: PathLike,
    question: Question,
    threads: int | None = None,
    progress: Progress | None = None,
    rules: ObjectRules = DEFAULT_RULES,
) -> Comparison:
    """Parquet is read in pieces, and only in the columns that matter, unless its times are yet to be linked."""
    pieces: Iterable[pa.Table]
    used, timing, tracking = set[int](), TimeOptions(), list[str]()
    if (marks := streamed_columns(scores, rules)) is not None and not timing.links(parquet_columns(scores)):
        names = parquet_columns(scores)
        with blaming(scores):
            question = question.for_columns(names)
            labels = [*question.keys(names), *time_columns(names)]
        marks += [name for name in widths.COLUMNS if name in names]
        pieces = iter_table(scores, expect=[*question.measures, *marks], text=labels)
    else:
        table, tracking = timing.linked(read_judged(scores, question.measures, question.labels, rules, used))
        pieces = [table]
    with blaming(scores):
        result = compare_pieces(pieces, question, threads, progress)
    sentences = [sentence(note) for note in tracking]
    return replace(result, notes=(*sentences, *result.notes, *rules.notes(used)))
