"""What the commands that analyse a table of scores share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import invasion_core as ic
from invasion_core.values.flags import with_flags
from invasion_core.values.wording import format_cell

from .. import options
from ..options import column, option
from ..parsing import Keywords
from ..printing import print_table
from ..terminal import progress_bar

if TYPE_CHECKING:
    import pyarrow as pa

    from invasion_core.stats import GroupSums

SCORES = "Scores and their groups"
GROUP = column("Which tumor a row is from.", unset="tumor", panel=SCORES)

Scores = Annotated[str, options.argument("A row per organoid: Parquet or Arrow (a file or folder), CSV, TSV or xlsx.")]
Output = Annotated[str | None, options.output()]
Value = Annotated[str, column("The score.", panel=SCORES)]
Scale = Annotated[
    Literal["log10", "linear"], option("The scale on which scores are analysed.", case_sensitive=False, panel=SCORES)
]
ScaleOfEffect = Annotated[
    Literal["log10", "linear"] | None,
    option(
        "The scale on which scores are analysed.",
        unset="log10; linear for counts and protrusions",
        case_sensitive=False,
        panel=SCORES,
    ),
]
Dose = Annotated[str | None, column("The dose, for a test of trend and an EC50.", unset="found by name", panel=SCORES)]
_WHICH_TIME = "Which time of a time course to use, such as a day."
At = Annotated[
    str | None,
    option(_WHICH_TIME, metavar="TIME", unset="the last; `all` takes the mean", panel=SCORES),
]
Paper = Annotated[bool, option("Use the paper's formulas, which overstate significance and power.", "--paper")]
Treatment = Annotated[str | None, column("The arm.", panel=SCORES)]
Control = Annotated[str | None, option("The arm that the others are compared with.", metavar="NAME", panel=SCORES)]
Unit = Annotated[
    list[str] | None,
    column("What groups rows into replicates, outermost first. Repeatable.", unset="found by name", panel=SCORES),
]
OneTime = Annotated[str | None, option(_WHICH_TIME, metavar="TIME", panel=SCORES)]
Replicates = Annotated[int, option("Bootstrap replicates, of whole tumors.", min=0)]
MinSize = Annotated[int, option("Feature tests leave out tumors with fewer organoids.", metavar="N", min=1)]
Fraction = Annotated[float, option("The share of a tumor's organoids in each pool.", metavar="F")]


def _columns(
    group: Annotated[str, GROUP] = "tumor", value: Value = "spectral_power", scale: Scale = "log10"
) -> Keywords:
    return {"group": group, "value": value, "scale": scale}


Columns = Annotated[Keywords, _columns]


def read_sums(scores: str, columns: Keywords, unit: list[str] | None, threads: int | None = None) -> "GroupSums":
    from invasion_core.pipeline.outlines import statistics as stats_files

    with progress_bar("Reading rows") as progress:
        return stats_files.read_sums(scores, **columns, unit=unit, threads=threads, progress=progress)


def save(results: Sequence[tuple[str | None, "pa.Table"]], command: str, settings: Mapping[str, Any]) -> None:
    """Write each result that has a path, with the rows that the first left out."""
    from invasion_core.io.results import write_files

    parameters = {"command": command, **settings, "left_out": ic.stats.left_out(results[0][1])}
    write_files([(path, table) for path, table in results if path], parameters=parameters)


def print_columns(table: "pa.Table", names: list[str], most_rows: int) -> None:
    """With `status` too, if a printed row has something to say in it."""
    if set(table["status"][:most_rows].to_pylist()) != {"ok"}:
        names = [*names, "status"]
    print_table(table.select(names), most_rows)


def print_left_out(reasons: Mapping[str, int]) -> None:
    from invasion_core.tables.left_out import left_out_notes

    for note in left_out_notes(reasons):
        print(with_flags(format_cell(note)))
