"""Options that mean the same in every command, and the forms in which values are typed."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from invasion_core.errors import ParameterError

COLUMNS, RUNNING = "Columns, where they are not recognised", "Running"


def argument(text: str) -> Any:
    """Whether a file can be read is for its reader to say."""
    return typer.Argument(help=text, readable=False)


def option(
    text: str,
    *names: str,
    metavar: str | None = None,
    unset: str | bool = True,
    panel: str | None = None,
    min: float | None = None,
    max: float | None = None,
    case_sensitive: bool = True,
) -> Any:
    """`unset` says what happens without the option, where its default does not."""
    return typer.Option(
        *names,
        help=text,
        metavar=metavar,
        show_default=unset,
        rich_help_panel=panel,
        min=min,
        max=max,
        case_sensitive=case_sensitive,
        readable=False,
    )


def path(text: str, *names: str, metavar: str = "FILE", unset: str | bool = True, panel: str | None = None) -> Any:
    return option(text, *names, metavar=metavar, unset=unset, panel=panel)


def output(
    text: str = "The table to write: .parquet, .arrow, .csv or .tsv.", metavar: str = "FILE", unset: str | bool = True
) -> Any:
    return path(text, "-o", "--output", metavar=metavar, unset=unset)


def column(text: str, *names: str, unset: str | bool = True, panel: str | None = COLUMNS) -> Any:
    return option(text, *names, metavar="COLUMN", unset=unset, panel=panel)


def features(text: str, unset: str | bool = True, panel: str | None = None) -> Any:
    return option(text, "--feature", metavar="COLUMN...", unset=unset, panel=panel)


Folder = Annotated[Path | None, output("The folder for the tables and report.html.", metavar="DIR")]
Report = Annotated[bool, option("Write report.html beside the tables.")]
Confidence = Annotated[float, option("The level of intervals.")]
Seed = Annotated[int, option("The same seed gives the same result, at any thread count.", min=0, panel=RUNNING)]
Threads = Annotated[int | None, option("Threads to use.", min=1, unset="every core", panel=RUNNING)]
Scheduler = Annotated[
    str | None,
    option("Run on Dask: start a cluster here, or join tcp://HOST:PORT.", metavar="local|ADDRESS", panel=RUNNING),
]


def parse_numbers(text: str, name: str) -> list[float]:
    try:
        return [float(part) for part in re.split(r"[,\s]+", text.strip())]
    except ValueError:
        raise ParameterError(f"{name} takes numbers with commas between them, not {text!r}") from None


def parse_names(text: str | None) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def parse_sizes(text: str | None, name: str, axes: int) -> tuple[float, ...] | None:
    """A size per axis, from `0.5`, `0.5x0.8` or `0.5,0.8`."""
    if text is None:
        return None
    if re.fullmatch(r"\s*\d+,\d+\s*", text):
        raise ParameterError(f"{name} {text} could be one size or two: write a decimal point, or an x between sizes")
    try:
        sizes = tuple(float(part) for part in re.split(r"[x,\s]+", text.strip().lower()))
    except ValueError:
        sizes = ()
    if len(sizes) not in (1, axes):
        example = "x".join(["0.5"] * (axes - 1) + ["0.8"])
        raise ParameterError(f"{name} takes one number, or {axes} such as {example}, not {text!r}")
    return sizes * axes if len(sizes) == 1 else sizes
