"""The options that the `growth` commands share, and the reading of their input."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from invasion_core.errors import ParameterError

if TYPE_CHECKING:
    import pyarrow as pa

_COLUMNS, _READINGS = "Columns, where they are not recognised", "Readings"
PRIORS = "Priors, in log10 y and the data's unit of time; by default scaled to the data"


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"
    ymd = "ymd"


class Random(StrEnum):
    slope = "slope"
    intercept = "intercept"


class Pairs(StrEnum):
    all = "all"
    control = "control"


def _column(name: str, help: str, *aliases: str) -> Any:
    return typer.Option(name, *aliases, metavar="COLUMN", help=help, rich_help_panel=_COLUMNS)


def _reading(name: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=_READINGS)


File = Annotated[Path, typer.Argument(help="A long table, or a sheet with a column per day.", readable=False)]
Folder = Annotated[Path | None, typer.Option("-o", "--output", help="A folder for the tables and the report.")]
Id = Annotated[list[str] | None, _column("--id", "What tells measured units apart. Repeatable.")]
Treatment = Annotated[str | None, _column("--treatment", "The arm.")]
Time = Annotated[str | None, _column("--time", "Numbers, labels such as 'Day 7', or dates.")]
Value = Annotated[str | None, _column("--value", "The reading. By default y.")]
Animal = Annotated[list[str] | None, _column("--animal", "The animal, if it has several units. Repeatable.")]
Cage = Annotated[str | None, _column("--cage", "The cage, or any other cluster, which may hold several arms.")]
IgnoreCages = Annotated[bool, typer.Option("--ignore-cages", help="Model no cages.", rich_help_panel=_COLUMNS)]
Start = Annotated[
    str | None, _reading("--start", "The time or date that is time 0, or 'first' for each animal's first.", "TIME")
]
Order = Annotated[DateOrder | None, _reading("--date-order", "How to read a date such as 01/02/2024.")]
Exclude = Annotated[
    list[str] | None, _reading("--exclude", "A unit or animal, or one reading as NAME@TIME. Repeatable.", "NAME")
]
Floor = Annotated[float | None, _reading("--floor", "A detection limit. Lower readings, and zeros, are raised to it.")]
AverageRepeats = Annotated[bool, _reading("--average-repeats", "Average a unit's readings at one time.")]


def read_study(file: Path, options: dict[str, Any]) -> "pa.Table":
    """`options` are those of `growth.prepare`."""
    from invasion_core.growth.labels import ORIGINS, USUAL_NAMES, listed
    from invasion_core.io.tables import read_table

    def names(*roles: str) -> list[str]:
        return [name for role in roles for name in listed(options.get(role)) or USUAL_NAMES.get(role, ())]

    labels = [*names("id", "animal", "cage", "treatment", "block"), *ORIGINS, "plate"]
    return read_table(file, expect=names("time", "value"), text=labels)


def parse_numbers(text: str, option: str) -> list[float]:
    try:
        return [float(part) for part in re.split(r"[,\s]+", text.strip())]
    except ValueError:
        raise ParameterError(f"{option} takes numbers with commas between them, not {text!r}") from None


def parse_normal(text: str | None, option: str) -> tuple[float, float] | None:
    if text is None:
        return None
    values = parse_numbers(text, option)
    if len(values) != 2:
        raise ParameterError(f"{option} takes a mean and an SD, such as 7,2, not {text!r}")
    return values[0], values[1]
