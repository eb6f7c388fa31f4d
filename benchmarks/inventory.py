"""The names of every command and public function, in the order of `--help` and of the API reference."""

import inspect
from importlib import import_module

import typer
from invasion_core.cli.app import COMMANDS, build_app

from docs.make_api import MODULES


def public_names():
    groups, names = typer.main.get_command(build_app()).commands, []
    for name in (name for panel in COMMANDS.values() for name in panel):
        names += [f"{name} {each}" for each in getattr(groups[name], "commands", ())] or [name]
    for suffix in MODULES:
        module = import_module(f"invasion_core{suffix}")
        names += [f"ic{suffix}.{name}" for name in sorted(module.__all__) if inspect.isfunction(getattr(module, name))]
    return names
