"""Fast, statistically sound phenotypes from organoid outlines and other tumor models."""

from typing import TYPE_CHECKING

from invasion_core.errors import InputError, InvasionError, MissingExtraError, OutputError, ParameterError
from invasion_core.lazy import lazy_attributes

if TYPE_CHECKING:
    from invasion_core.contours import Contours
    from invasion_core.engines import score_batches
    from invasion_core.io.outlines.inputs import read_contours
    from invasion_core.pipeline.outlines.batch import batch, convert
    from invasion_core.shape.device import DeviceContours
    from invasion_core.shape.resampling import resample
    from invasion_core.shape.scoring import score
    from invasion_core.shape.spectra import spectrum
    from invasion_core.simulate import simulate_cohort

__version__ = "0.1.0"
__all__ = [
    "Contours",
    "DeviceContours",
    "InputError",
    "InvasionError",
    "MissingExtraError",
    "OutputError",
    "ParameterError",
    "batch",
    "convert",
    "read_contours",
    "resample",
    "score",
    "score_batches",
    "simulate_cohort",
    "spectrum",
]

# Loaded on first use, so that `--help` pays for neither Numba nor Arrow.
_HOMES = {
    "Contours": "contours",
    "DeviceContours": "shape.device",
    "batch": "pipeline.outlines.batch",
    "convert": "pipeline.outlines.batch",
    "score_batches": "engines",
    "read_contours": "io.outlines.inputs",
    "resample": "shape.resampling",
    "score": "shape.scoring",
    "simulate_cohort": "simulate",
    "spectrum": "shape.spectra",
}


__getattr__ = lazy_attributes(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
