"""Streaming a simulated cohort to a file."""

from contextlib import closing
from itertools import chain

from invasion_core.errors import ParameterError
from invasion_core.io.atomic import PathLike
from invasion_core.io.location import locate
from invasion_core.io.suffixes import PARQUET_SUFFIXES
from invasion_core.io.writer import table_writer
from invasion_core.simulate import cohort_pieces
from invasion_core.threads import Progress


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
    if locate(output).suffix.lower() not in PARQUET_SUFFIXES:
        raise ParameterError(f"{locate(output)}: outlines are written as Parquet, so the name must end in .parquet")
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
