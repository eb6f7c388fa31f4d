from . import (
    cellgraph,
    deconvolution,
    fingerprints,
    growth,
    imaging,
    io,
    pipeline,
    report,
    screen,
    stats,
    status,
    transformer,
    values,
)
from .contours import Contours
from .errors import InputError, InvasionError, MissingExtraError, OutputError, ParameterError
from .io.outlines.inputs import read_contours
from .pipeline.outlines.batch import batch, convert
from .shape.cohorts import simulate_cohort
from .shape.device import DeviceContours
from .shape.engines import score_batches
from .shape.resampling import resample
from .shape.scoring import score
from .shape.spectra import spectrum

__all__ = [
    "Contours",
    "DeviceContours",
    "InputError",
    "InvasionError",
    "MissingExtraError",
    "OutputError",
    "ParameterError",
    "batch",
    "cellgraph",
    "convert",
    "deconvolution",
    "fingerprints",
    "growth",
    "imaging",
    "io",
    "pipeline",
    "read_contours",
    "report",
    "resample",
    "score",
    "score_batches",
    "screen",
    "simulate_cohort",
    "spectrum",
    "stats",
    "status",
    "transformer",
    "values",
]

__version__: str
