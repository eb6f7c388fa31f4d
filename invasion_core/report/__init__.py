"""Figures and self-contained HTML pages. Computes no statistics."""

from invasion_core.errors import require
from invasion_core.lazy import lazy_attributes

require("matplotlib", "report")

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


__getattr__ = lazy_attributes(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
