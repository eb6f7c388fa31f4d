"""Streaming a simulated cohort to a file."""

from contextlib import closing
from itertools import chain

from invasion_core.io.atomic import PathLike
from invasion_core.io.results import check_outputs
from invasion_core.io.writer import check_outline_path, table_writer
from invasion_core.runtime.threads import Progress
from invasion_core.shape.cohorts import cohort_pieces


def write_cohort(
    output: PathLike,
    n_outlines: int = 1000,
    *,
    n_tumors: int = 20,
    vertices: int = 100,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Write what `simulate_cohort` returns, in flat memory."""
    check_outline_path(output)
    check_outputs(output)
    parameters = {
        "command": "simulate",
        "outlines": n_outlines,
        "tumors": n_tumors,
        "vertices": vertices,
        "seed": seed,
    }
    with closing(cohort_pieces(n_outlines, n_tumors, vertices, seed, threads)) as pieces:
        tables = (piece.to_table() for piece in pieces)
        first, done = next(tables), 0
        with table_writer(output, first.schema, parameters=parameters) as write:
            for table in chain([first], tables):
                write(table)
                done += len(table)
                if progress:
                    progress(done, n_outlines)
