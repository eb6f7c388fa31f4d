"""The options of every command that reads outlines."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

import typer

_LABELS, _IMAGES, _COLUMNS = "Labels", "Masks and images", "Columns, where they are not recognised"

Inputs = Annotated[
    list[str], typer.Argument(help="Files, folders, globs or URLs: Parquet, ImageJ ROIs, GeoJSON, masks, text.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Start an output folder again, in place of resuming.")]


class MaskKind(StrEnum):
    auto = "auto"
    binary = "binary"
    labels = "labels"
    pieces = "pieces"


_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "pattern": (str, _LABELS, "Columns from file names: '{tumor}_Day{day}_{organoid}'."),
    "metadata": (str, _LABELS, "A sample sheet or plate map to join."),
    "on": (list[str], _LABELS, "The column to join on, if not all that are shared. Repeatable."),
    "image": (str, _IMAGES, "Measure intensity in this image, folder, or template: 'k14/{stem}.tif'."),
    "rim_width": (float, _IMAGES, "The rim's width in pixels, if not a quarter of the radius."),
    "saturation": (float, _IMAGES, "The value at which the detector saturates, if it is not recognised."),
    "mask_kind": (MaskKind, _IMAGES, "What makes an object in a mask, if it is not recognised."),
    "x": (str, _COLUMNS, "The x coordinates."),
    "y": (str, _COLUMNS, "The y coordinates."),
    "outline": (str, _COLUMNS, "The points or geometry, such as nucleusGeometry."),
    "id": (list[str], _COLUMNS, "With a row per vertex, what tells outlines apart. Repeatable."),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add these options to a command. Those that the user sets arrive in `**reading`, as `read_contours` takes them."""

    @wraps(command)
    def call(**arguments: Any) -> None:
        command(**{name: value for name, value in arguments.items() if name not in _OPTIONS or value not in (None, [])})

    signature = inspect.signature(command)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "reading"]
    for name, (kind, panel, text) in _OPTIONS.items():
        option = typer.Option(f"--{name.replace('_', '-')}", help=text, rich_help_panel=panel)
        annotation: Any = Annotated[kind | None, option]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    vars(call)["__signature__"] = signature.replace(parameters=parameters)
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call
