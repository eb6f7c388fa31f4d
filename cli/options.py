"""Options that mean the same in every command."""

import re
from enum import StrEnum
from typing import Annotated, Any

import typer

from invasion_core.errors import ParameterError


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
    typer.Option(metavar="SIZE", help="Micrometres per coordinate unit: 0.5, or 0.5x0.8 for x and y."),
]
Resample = Annotated[bool, typer.Option(help="Turn off for outlines whose points are equally spaced already.")]
Smooth = Annotated[
    str, typer.Option(metavar="auto|off|SIGMA", help="How outlines traced from pixels lose their staircase.")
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


def shape_arguments(
    points: int, weights: Weights, pixel_size: str | None, resample: bool, smooth: str
) -> dict[str, Any]:
    """These options as the keywords of `score`."""
    sizes = None if pixel_size is None else parse_sizes(pixel_size, "--pixel-size", 2)
    return {"n_points": points, "weights": weights.value, "pixel_size": sizes, "resample": resample, "smooth": smooth}
