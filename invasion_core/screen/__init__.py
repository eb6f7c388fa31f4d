"""Compound screens of 3D micro-tissues: from images to well profiles, and from profiles to hits and mechanisms."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that neither half pays for the other's libraries.
_HOMES = {
    "analyze": "analysis",
    "normalize": "analysis",
    "profile_well": "profiling",
    "simulate_plate": "profiling",
    "train_classifier": "profiling",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _HOMES.values():
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
