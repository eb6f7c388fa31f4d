"""Fast, statistically sound phenotypes from organoid outlines and other tumor models."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from invasion_core.errors import InputError, InvasionError, MissingExtraError, OutputError, ParameterError

if TYPE_CHECKING:
    from invasion_core.contours import Contours
    from invasion_core.engines import score_batches
    from invasion_core.io.inputs import read_contours
    from invasion_core.pipeline.batch import batch, convert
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
    "batch": "pipeline.batch",
    "convert": "pipeline.batch",
    "score_batches": "engines",
    "read_contours": "io.inputs",
    "resample": "shape.resampling",
    "score": "shape.scoring",
    "simulate_cohort": "simulate",
    "spectrum": "shape.spectra",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name.isidentifier() and find_spec(f"{__name__}.{name}"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
