"""Commands that read `--feature a b` as `--feature a --feature b`, which Typer has no setting for."""

import glob
from typing import Any

import typer
from typer.core import TyperGroup

from invasion_core.io.suffixes import SUFFIXES

_LIST_OPTIONS = ("--feature", "--adjust", "--fraction")


def app_with_lists() -> typer.Typer:
    """An application whose callback is the command."""
    return typer.Typer(cls=_WithLists, subcommand_metavar="", context_settings={"allow_interspersed_args": True})


class _WithLists(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        listed = _continuations(args)
        given, _, order = self.make_parser(ctx).parse_args(_spelled(args, listed))
        # A folder may share a feature's name, so one is taken from a list only if there is no other input.
        if not any(given[each.name] for each in order if each.param_type_name == "argument"):
            paths = [place for place in listed if "://" in args[place] or glob.glob(args[place])]
            if paths:
                del listed[paths[-1]]
        return super().parse_args(ctx, _spelled(args, listed))


def _continuations(args: list[str]) -> dict[int, str]:
    """The place of each value after a list's first, and its option. A file's name ends the list."""
    listed, option, named = dict[int, str](), "", False
    for place, word in enumerate(args):
        if word.startswith("-"):
            option, named = word.partition("=")[0], "=" in word
        elif word.lower().endswith((*SUFFIXES, ".gz", "/")):
            option = ""
        elif option in _LIST_OPTIONS:
            if named:
                listed[place] = option
            named = True
    return listed


def _spelled(args: list[str], listed: dict[int, str]) -> list[str]:
    return [f"{listed[place]}={word}" if place in listed else word for place, word in enumerate(args)]
