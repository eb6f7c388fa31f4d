"""What Typer has no setting for: options that commands share, which of them stand first, and `--feature a b`."""

import glob
import inspect
import os
import re
from collections.abc import Callable
from copy import copy
from typing import Annotated, Any

import typer
from typer.core import TyperCommand
from typer.models import OptionInfo

from invasion_core.errors import SIGNED_URL
from invasion_core.io.suffixes import SUFFIXES
from invasion_core.values.flags import use_flags_of

from .options import RUNNING

Keywords = dict[str, Any]
Command = Callable[..., None]


def shown_first(*names: str, others: str = "Further settings") -> Callable[[Command], Command]:
    """Open a command's help with these parameters. Those left that have no group go under the heading `others`."""

    def decorate(command: Command) -> Command:
        vars(command)["shown_first"] = names, others
        return command

    return decorate


def add_command(app: typer.Typer, command: Command, panel: str | None = None) -> None:
    """Add a function as a command of the same name.

    A parameter of the type `Annotated[T, function]` stands for all of that function's options, and gets its result.
    """
    sets, parameters = {}, list[inspect.Parameter]()
    for name, parameter in inspect.signature(command).parameters.items():
        (detail,) = parameter.annotation.__metadata__
        if inspect.isfunction(detail):
            options = inspect.signature(detail).parameters
            sets[name] = detail, options
            parameters += options.values()
        else:
            parameters.append(parameter)
    if "shown_first" in vars(command):
        parameters = _regrouped(parameters, *vars(command)["shown_first"])

    def call(**given: Any) -> None:
        made = {name: make(**{key: given.pop(key) for key in keys}) for name, (make, keys) in sets.items()}
        command(**given, **made)

    vars(call)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    app.command(command.__name__, cls=_WithLists, help=inspect.getdoc(command), rich_help_panel=panel)(call)


def _regrouped(parameters: list[inspect.Parameter], names: tuple[str, ...], others: str) -> list[inspect.Parameter]:
    """Typer prints groups in the order of their first options, so those of running go last."""
    remaining = {each.name: each for each in parameters}
    first = [_in_group(remaining.pop(name), None) for name in names]
    middle, last = list[inspect.Parameter](), list[inspect.Parameter]()
    for parameter in remaining.values():
        (detail,) = parameter.annotation.__metadata__
        if isinstance(detail, OptionInfo) and detail.rich_help_panel is None:
            parameter = _in_group(parameter, others)
        (last if detail.rich_help_panel == RUNNING else middle).append(parameter)
    return first + middle + last


def _in_group(parameter: inspect.Parameter, group: str | None) -> inspect.Parameter:
    """Other commands share the option, so it is copied."""
    detail = copy(parameter.annotation.__metadata__[0])
    detail.rich_help_panel = group
    return parameter.replace(annotation=Annotated[parameter.annotation.__origin__, detail])


class _WithLists(TyperCommand):
    """Reads `--feature a b` as `--feature a --feature b`, for each option whose metavar ends in dots."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        use_flags_of(self.params)
        args = list(map(_safe_in_a_path, args))
        lists = [name for each in self.params if (each.metavar or "").endswith("...") for name in each.opts]
        listed = _continuations(args, lists)
        given, _, order = self.make_parser(ctx).parse_args(_spelled(args, listed))
        # A folder may share a feature's name, so one is taken from a list only if there is no other input.
        if not any(given[str(each.name)] for each in order if each.param_type_name == "argument"):
            paths = [place for place in listed if "://" in args[place] or glob.glob(args[place])]
            if paths:
                del listed[paths[-1]]
        return super().parse_args(ctx, _spelled(args, listed))


def _safe_in_a_path(word: str) -> str:
    """Escape the slashes in a URL's credentials and options, since `Path` would make one of two."""
    if not re.match(r"(--[\w-]+=)?[a-z][a-z0-9+]+://", word):
        return word
    word = SIGNED_URL.sub(lambda signed: f"{signed[1]}://{signed[2].replace('/', '%2F')}@", word, count=1)
    place, mark, options = word.partition("?")
    return place + mark + options.replace("/", "%2F")


def _continuations(args: list[str], lists: list[str]) -> dict[int, str]:
    """The place of each value after a list's first, and its option. A file's name ends the list."""
    listed, option, named = dict[int, str](), "", False
    for place, word in enumerate(args):
        if word.startswith("-"):
            option, named = word.partition("=")[0], "=" in word
        elif word.lower().endswith((*SUFFIXES, ".gz", "/", os.sep)):
            option = ""
        elif option in lists:
            if named:
                listed[place] = option
            named = True
    return listed


def _spelled(args: list[str], listed: dict[int, str]) -> list[str]:
    return [f"{listed[place]}={word}" if place in listed else word for place, word in enumerate(args)]
