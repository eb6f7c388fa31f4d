"""Find organoids in images, and write their outlines."""

from .simulation import simulate

SUBCOMMANDS = (simulate,)
