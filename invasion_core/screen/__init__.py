"""Compound screens of 3D micro-tissues: from images to well profiles, and from profiles to hits and mechanisms."""

from invasion_core.lazy import lazy_attributes

# Loaded on first use, so that neither half pays for the other's libraries.
_HOMES = {
    "analyze": "analysis",
    "normalize": "analysis",
    "profile_well": "profiling",
    "simulate_plate": "profiling",
    "train_classifier": "profiling",
}
__all__ = list(_HOMES)


__getattr__ = lazy_attributes(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
