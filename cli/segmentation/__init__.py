"""Find organoids in images, and write their outlines."""

from .images import images
from .simulation import simulate
from .training import train

SUBCOMMANDS = (images, train, simulate)
