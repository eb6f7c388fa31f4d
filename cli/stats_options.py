"""What the commands that analyse a table of scores share."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from invasion_core.errors import ParameterError, blaming
from invasion_core.wording import counted, format_cell

from .printing import print_written
from .terminal import progress_bar

if TYPE_CHECKING:
    import pyarrow as pa

    from invasion_core.stats import GroupSums


class Scale(StrEnum):
    log10 = "log10"
    linear = "linear"


Scores = Annotated[str, typer.Argument(help="A row per organoid: Parquet (a file or folder), CSV, TSV or xlsx.")]
Group = Annotated[str, typer.Option(metavar="NAME", help="The column that says which tumor a row is from.")]
Value = Annotated[str, typer.Option(metavar="NAME", help="The column of scores.")]
ScaleOption = Annotated[Scale, typer.Option(case_sensitive=False, help="The scale on which scores are analysed.")]
Replicates = Annotated[int, typer.Option(min=0, help="Bootstrap samples of whole tumors.")]
Output = Annotated[
    str | None, typer.Option("-o", "--output", metavar="FILE", help="Write the result as .parquet, .csv or .tsv.")
]
Fraction = Annotated[float, typer.Option(help="The share of a tumor's organoids in each pool.")]


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str]) -> None:
    """Refuse an output name before the work is done, not after."""
    from invasion_core.io.atomic import check_writable, refuse_to_overwrite
    from invasion_core.io.location import absolute, locate
    from invasion_core.io.writer import check_table_path

    places = [locate(output) for output in outputs if output is not None]
    for place in places:
        check_table_path(place)
        refuse_to_overwrite(place, inputs)
        check_writable(place)
    if len(set(map(absolute, places))) < len(places):
        raise ParameterError("each output needs a file of its own")


def read_sums(scores: str, group: str, value: str, scale: Scale, threads: int | None = None) -> "GroupSums":
    from invasion_core.io.tables import iter_table
    from invasion_core.stats import sum_tables
    from invasion_core.values import refuse_near_twins

    pieces = iter_table(scores, expect=[value], text=[group])
    with blaming(scores), progress_bar("Reading rows") as progress:
        sums = sum_tables(pieces, group=group, value=value, scale=scale.value, threads=threads, progress=progress)
        refuse_near_twins(sums.labels, group)
    return sums


def read_scores(scores: str, group: str, numbers: Sequence[str], ids: Sequence[str], only: bool) -> "pa.Table":
    from invasion_core.columns import require_column
    from invasion_core.io.tables import read_table
    from invasion_core.values import label_codes, refuse_near_twins

    table = read_table(scores, expect=numbers, text=[group, *ids], only=only)
    with blaming(scores):
        refuse_near_twins(label_codes(table[require_column(table.column_names, group, "--group")])[1], group)
    return table


def print_left_out(reasons: Mapping[str, int]) -> None:
    for reason, count in reasons.items():
        print(f"Left out {counted(count, 'row')} {format_cell(reason)}")


def finish(results: Sequence[tuple["pa.Table", str | None]], inputs: Sequence[str], **parameters: Any) -> None:
    """Say which rows were left out, and write each result that has a path: all of them or none."""
    from invasion_core.io.writer import table_writer
    from invasion_core.stats import left_out

    reasons = left_out(results[0][0])
    print_left_out(reasons)
    parameters |= {"left_out": reasons}
    with ExitStack() as writers:
        for table, path in results:
            if path:
                writers.enter_context(table_writer(path, table.schema, parameters=parameters, inputs=inputs))(table)
    if any(path for _, path in results):
        print_written(*(path for _, path in results))
