"""Compound screens: from image stacks to hits, dose trajectories and mechanisms."""

from .analyze import analyze
from .profile import profile, simulate, train

SUBCOMMANDS = (profile, analyze, train, simulate)
