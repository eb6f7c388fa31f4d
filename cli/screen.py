"""`invasion-core screen`."""

import typer

from .screen_analyze import analyze
from .screen_profile import profile, simulate, train

app = typer.Typer(
    help="Compound screens: from image stacks to hits, dose trajectories and mechanisms.", no_args_is_help=True
)
for command in (profile, analyze, train, simulate):
    app.command()(command)
