"""From well profiles to hits, dose trajectories and mechanisms."""

from invasion_core.screen.analysis.layout import Columns
from invasion_core.screen.analysis.results import Analysis, Normalized
from invasion_core.screen.analysis.run import analyze, normalize

__all__ = ["Analysis", "Columns", "Normalized", "analyze", "normalize"]
