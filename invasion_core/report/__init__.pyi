from .deconvolution import deconvolution_report as deconvolution_report
from .outlines.distributions import box_figure as box_figure, histogram_figure as histogram_figure
from .outlines.examples import (
    example_figure as example_figure,
    fingerprint_figure as fingerprint_figure,
    gallery_figure as gallery_figure,
)
from .outlines.inference import (
    association_figure as association_figure,
    model_figure as model_figure,
    power_figure as power_figure,
)
from .outlines.stacks import stack_figure as stack_figure
from .outlines.superplot import superplot_figure as superplot_figure
from .plates import plate_figure as plate_figure
from .screen import screen_page as screen_page
