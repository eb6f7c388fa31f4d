from .outlines.distributions import box_figure, histogram_figure
from .outlines.examples import example_figure, fingerprint_figure, gallery_figure
from .outlines.inference import association_figure, model_figure, power_figure
from .outlines.stacks import stack_figure
from .plates import plate_figure

__all__ = [
    "association_figure",
    "box_figure",
    "example_figure",
    "fingerprint_figure",
    "gallery_figure",
    "histogram_figure",
    "model_figure",
    "plate_figure",
    "power_figure",
    "stack_figure",
]
