"""Compound screens: from image stacks to hits, dose trajectories and mechanisms."""
