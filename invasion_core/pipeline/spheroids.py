"""The per-image summary of a finished run."""

from collections.abc import Sequence

from invasion_core.imaging import spheroid_summary
from invasion_core.io.location import PathLike
from invasion_core.io.tables import read_table
from invasion_core.io.writer import write_table


def write_spheroid_summary(scores: PathLike, output: PathLike, inputs: Sequence[PathLike] = ()) -> None:
    summary = spheroid_summary(read_table(scores))
    write_table(summary, output, parameters={"command": "batch --summary"}, inputs=[scores, *inputs])
