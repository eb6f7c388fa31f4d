"""Find organoids in images, and write their outlines."""

from .simulation import simulate
from .training import train

SUBCOMMANDS = (train, simulate)
