"""`cluster`: fit fingerprints to a sample, then label every row in a second pass."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from invasion_core import fingerprints
from invasion_core.errors import blaming, whole_number
from invasion_core.io.location import PathLike
from invasion_core.io.outlines.options import ReadKeywords, ReadOptions
from invasion_core.io.results import check_outputs
from invasion_core.io.writer import table_writer
from invasion_core.pipeline.report.inputs import Request, Scored
from invasion_core.pipeline.report.sample import gather
from invasion_core.runtime.keywords import spelled_out
from invasion_core.runtime.threads import Progress
from invasion_core.shape.options import CurveKeywords, ShapeOptions
from invasion_core.tables.columns import find_column
from invasion_core.tables.frames import conform, with_columns
from invasion_core.values.arrays import to_numpy


@dataclass
class Clustered:
    summary: pa.Table
    silhouette: float
    n_unlabelled: int
    skipped: dict[str, str]
    notes: list[str]


class ClusterKeywords(CurveKeywords, ReadKeywords):
    pass


@spelled_out(ShapeOptions, ReadOptions)
def cluster_files(
    inputs: Any,
    output: PathLike,
    *,
    k: int | None = None,
    seed: int = 0,
    spectrum: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[ClusterKeywords],
) -> Clustered:
    """Write the scores of any number of outlines, or a table of scores with spectra, with their fingerprints.

    `k` and `seed` are those of `fingerprints.fit`, and the other arguments those of `batch`.
    """
    if k is not None:
        whole_number("the number of clusters", k, 1, fingerprints.MOST_CLUSTERS)
    shape, reading = ShapeOptions.from_keywords(options), ReadOptions.from_keywords(options)
    source = Scored(inputs, Request(shape, reading, threads=threads, progress=progress))
    check_outputs(output, inputs=source.paths)
    gathered = gather(source, [], seed, read_all=True)
    with blaming(source.name):
        found = fingerprints.fit(gathered.spectra, k, seed, threads=threads)
    schema, counts, n_rows = gathered.schema, np.zeros(len(found.names), np.int64), len(gathered.scores.read())
    n_rows += gathered.aside.counts.total()
    parameters = {"command": "cluster", "k": len(counts), "seed": seed, **source.parameters}
    with ExitStack() as stack:
        write = None
        for scores, *_ in stack.enter_context(closing(source.pieces(spectrum=True))):
            if not len(scores):
                continue
            with blaming(source.name):
                labels = found.labels(scores.select([find_column(scores.column_names, "spectrum")]), threads=threads)
            counts += np.bincount(to_numpy(labels["cluster"].drop_null()) - 1, minlength=len(counts))
            if spectrum and find_column(schema.names, "spectrum") is None:
                schema = schema.append(scores.field("spectrum"))
            table = with_columns(
                conform(scores, schema, len(scores)), {name: labels[name] for name in labels.column_names}
            )
            write = write or stack.enter_context(table_writer(output, table.schema, parameters=parameters))
            write(table)
    return Clustered(found.summary(counts), found.silhouette, n_rows - int(counts.sum()), source.skipped, source.notes)
