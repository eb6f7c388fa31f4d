"""The options of scoring. A new one is a field of `ShapeOptions` and a key of one of the `TypedDict`s."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, InvasionError, ParameterError, require, whole_number
from invasion_core.runtime.keywords import keywords_for
from invasion_core.tables.widths import USUAL_PIXELS

PixelSize = float | Sequence[float] | None
Smoothing = str | float

LEAST_POINTS, MOST_POINTS = 4, 65_536
MOST_SIGMA = 1000
# Each weighting is that of the difference z[j + lag] - z[j]. No weighting has lag 0.
WEIGHT_LAGS = {"published": 4, "equation": 2, "none": 0}
DEVICES = ("cpu", "cuda")
_RECORDED_IF_ON = ("protrusions",)
_NAMED_SIGMAS = {"auto": USUAL_PIXELS, "off": 0.0}
_MICROMETRES = re.compile(r"([u\u00b5\u03bc]m|microns?)$")


class PointKeywords(TypedDict, total=False):
    """The options that decide where an outline's points lie."""

    n_points: int
    pixel_size: PixelSize
    smooth: Smoothing


class ResampleKeywords(PointKeywords, total=False):
    device: str


class CurveKeywords(PointKeywords, total=False):
    resample: bool


class WeightKeywords(CurveKeywords, total=False):
    weights: str


class SpectrumKeywords(WeightKeywords, ResampleKeywords):
    pass


class ScoreKeywords(SpectrumKeywords, total=False):
    measures: bool
    protrusions: bool


@dataclass(frozen=True)
class ShapeOptions:
    """How outlines are scored. `score` describes each, and outputs record them all."""

    n_points: int = 256
    weights: str = "published"
    pixel_size: tuple[float, float] | None = None
    resample: bool = True
    smooth: Smoothing = "auto"
    measures: bool = False
    protrusions: bool = False
    device: str = "cpu"

    @classmethod
    def from_keywords(cls, options: Mapping[str, Any]) -> Self:
        """Check the scoring options among a caller's keywords. `smooth` may be a number as text."""
        given = cls(**keywords_for(cls, options))
        if given.weights not in WEIGHT_LAGS:
            raise ParameterError(f"weights must be one of {', '.join(WEIGHT_LAGS)}, not {given.weights!r}")
        if given.device not in DEVICES:
            raise ParameterError(f"the device must be one of {', '.join(DEVICES)}, not {given.device!r}")
        if (given.measures or given.protrusions) and given.device != "cpu":
            raise ParameterError("`measures` and `protrusions` are computed only on the CPU; use `device='cpu'`")
        checked = replace(
            given,
            n_points=whole_number("the number of points", given.n_points, LEAST_POINTS, MOST_POINTS),
            pixel_size=None if given.pixel_size is None else _checked_pixel_size(given.pixel_size),
            resample=bool(given.resample),
            smooth=_checked_smooth(given.smooth),
            measures=bool(given.measures),
            protrusions=bool(given.protrusions),
        )
        if checked.sigma_um and not (checked.resample and checked.device == "cpu"):
            raise ParameterError("`smooth` in micrometres needs resampling, and `device='cpu'`")
        # Now, before a run makes its output folder or clears an earlier one.
        if checked.device == "cuda":
            require_gpu()
        return checked

    @property
    def recorded(self) -> dict[str, Any]:
        """For an output's metadata. Data sets are told apart by this, so an optional measure shows only if it is on."""
        return {name: value for name, value in asdict(self).items() if value or name not in _RECORDED_IF_ON}

    @property
    def lag(self) -> int:
        return WEIGHT_LAGS[self.weights]

    @property
    def sigma(self) -> float:
        """The smoothing of pixel traces, in pixels, or 0 for none."""
        sigma = _NAMED_SIGMAS.get(self.smooth, 0.0) if isinstance(self.smooth, str) else self.smooth
        return sigma if self.resample else 0.0

    @property
    def sigma_um(self) -> float:
        """The smoothing of every outline, in micrometres, or 0 for none."""
        text = str(self.smooth)
        return float(text.removesuffix("um")) if text.endswith("um") else 0.0

    def spectral_weights(self) -> NDArray[np.float64]:
        """W_k for k = 0..M/2, with zeros for the centroid and the first harmonic."""
        frequencies = np.arange(self.n_points // 2 + 1)
        step = np.pi * self.lag / self.n_points
        weights = (np.sin(step * frequencies) / step) ** 2 if self.lag else np.ones(len(frequencies))
        weights[:2] = 0.0
        return weights

    def check_spectrum_points(self, count: int) -> None:
        if count != self.n_points:
            raise InputError(
                f"spectra without resampling need {self.n_points} points in every outline, and one has {count}; "
                "set the number of points, or resample"
            )


def require_gpu() -> None:
    # Here, so that `convert` does not load Numba.
    from invasion_core.runtime.jit import require_compiler

    require_compiler()
    require("numba_cuda", "cuda")
    if not require("numba.cuda", "cuda").is_available():
        raise InvasionError("the device is cuda, but there is no NVIDIA GPU with a working driver. Use the device cpu")


def _checked_pixel_size(pixel_size: PixelSize) -> tuple[float, float]:
    sizes = np.asarray(pixel_size)
    if sizes.shape not in ((), (2,)) or sizes.dtype.kind not in "fiu" or not ((sizes > 0) & (sizes < np.inf)).all():
        raise ParameterError(f"the pixel size must be a positive number, or one each for x and y: {pixel_size!r}")
    return float(sizes.flat[0]), float(sizes.flat[-1])


def _checked_smooth(smooth: Smoothing) -> Smoothing:
    if isinstance(smooth, str) and smooth.lower() in _NAMED_SIGMAS:
        return smooth.lower()
    with suppress(TypeError, ValueError):
        if isinstance(smooth, str):
            length, in_micrometres = _MICROMETRES.subn("", smooth.strip().lower())
            if in_micrometres and 0 <= float(length) <= MOST_SIGMA:
                return f"{float(length):g}um" if float(length) else "off"
            smooth = smooth.removesuffix("px")
        if not isinstance(smooth, bool | np.bool_) and 0 <= float(smooth) <= MOST_SIGMA:
            return float(smooth)
    raise ParameterError(
        f"smooth must be auto, off or a sigma of 0 to {MOST_SIGMA:,} pixels, or micrometres as in 5um, not {smooth!r}"
    )
