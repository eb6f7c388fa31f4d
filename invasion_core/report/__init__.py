"""Figures and self-contained HTML pages. Computes no statistics."""

from importlib import import_module
from typing import Any

# Loaded on first use, since they need matplotlib.
_HOMES = {
    "association_figure": "inference",
    "box_figure": "distributions",
    "example_figure": "outlines",
    "fingerprint_figure": "outlines",
    "gallery_figure": "outlines",
    "histogram_figure": "distributions",
    "model_figure": "inference",
    "plate_figure": "plates",
    "power_figure": "inference",
    "stack_figure": "stacks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
