"""From well profiles to hits, dose trajectories and mechanisms."""

from invasion_core.lazy import lazy_attributes

# Loaded on first use, as profiling needs only the names of a plate map's columns.
_HOMES = {"Analysis": "results", "Columns": "layout", "Normalized": "results", "analyze": "run", "normalize": "run"}
__all__ = list(_HOMES)

__getattr__ = lazy_attributes(__name__, _HOMES)
