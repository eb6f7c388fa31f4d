"""Compound screens: from image stacks to hits, dose trajectories and mechanisms."""

from .screen_analyze import analyze
from .screen_profile import profile, simulate, train

SUBCOMMANDS = (profile, analyze, train, simulate)
