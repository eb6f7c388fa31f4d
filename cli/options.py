"""Options that mean the same in every command."""

import re
from enum import StrEnum
from typing import Annotated

import typer

from invasion_core.errors import ParameterError

_COLUMNS = "Columns, where they are not recognised"


class Weights(StrEnum):
    published = "published"
    equation = "equation"
    none = "none"


Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result, at any thread count.")]
Threads = Annotated[int | None, typer.Option(min=1, help="Threads to use.", show_default="every core")]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="local|ADDRESS", help="Run on Dask: start a cluster here, or join tcp://HOST:PORT."),
]
Points = Annotated[int, typer.Option(help="Points placed at equal arc length along each outline.")]
WeightsOption = Annotated[Weights, typer.Option(help="How the spectrum's frequencies are weighted.")]
PixelSize = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="The length of a coordinate unit: 0.5, or 0.5x0.8 for x and y."),
]
Resample = Annotated[bool, typer.Option(help="Turn off for outlines whose points are equally spaced already.")]
XColumn = Annotated[str | None, typer.Option("--x", help="The x coordinates.", rich_help_panel=_COLUMNS)]
YColumn = Annotated[str | None, typer.Option("--y", help="The y coordinates.", rich_help_panel=_COLUMNS)]
OutlineColumn = Annotated[str | None, typer.Option(help="The lists of points.", rich_help_panel=_COLUMNS)]
IdColumns = Annotated[
    list[str] | None,
    typer.Option(
        "--id", help="With a row per vertex, what tells outlines apart. Repeatable.", rich_help_panel=_COLUMNS
    ),
]


def parse_sizes(text: str, option: str, axes: int) -> tuple[float, ...]:
    """A size per axis, from `0.5`, `0.5x0.8` or `0.5,0.8`."""
    if re.fullmatch(r"\s*\d+,\d+\s*", text):
        raise ParameterError(f"{option} {text} could be one size or two: write a decimal point, or an x between sizes")
    try:
        sizes = tuple(float(part) for part in re.split(r"[x,\s]+", text.strip().lower()))
    except ValueError:
        sizes = ()
    if len(sizes) not in (1, axes):
        example = "x".join(["0.5"] * (axes - 1) + ["0.8"])
        raise ParameterError(f"{option} takes one number, or {axes} such as {example}, not {text!r}")
    return sizes * axes if len(sizes) == 1 else sizes
