"""One field of view, from its stacks to its masks and a row per colony."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from invasion_core.errors import InputError, ParameterError, blaming, whole_number
from invasion_core.imaging.background import flatten, least_noise, rolling_ball
from invasion_core.imaging.components import LabelImage, label_pieces
from invasion_core.imaging.contrast import has_dark_floor, is_transmitted_light
from invasion_core.imaging.mask_values import object_ids
from invasion_core.imaging.projection import Plane, checked_stack, project
from invasion_core.imaging.segmentation.found import Segmenter
from invasion_core.imaging.segmentation.outlining import labelled_pieces, segment
from invasion_core.screen.profiling.catalog import OBJECT_FEATURES, OBJECT_NAMES, ZERNIKE_ORDER
from invasion_core.screen.profiling.classifier import DEFAULT_CLASSIFIER, Classifier
from invasion_core.screen.profiling.colonies import segment_colonies
from invasion_core.screen.profiling.moments import RegionMoments
from invasion_core.screen.profiling.morphology import edge_pixels, measure_shapes
from invasion_core.screen.profiling.nuclei import find_nuclei
from invasion_core.screen.profiling.regions import Regions, ratio
from invasion_core.screen.profiling.texture import measure_channel, pixel_pairs
from invasion_core.values.arrays import Floats

MOST_COLONIES = 100_000
LEAST_PIXEL_SIZE = 1e-12
TRANSMITTED_LIGHT = (
    "the colony image shows dark objects or shadows on a lit ground, as bright field and DIC do. "
    "The threshold needs fluorescence; give a `model` or your own masks for other images"
)


@dataclass(frozen=True)
class ProfileSettings:
    pixel_size: float = 1.0
    ball_radius: int = 100
    min_colony_area: int = 40
    nucleus_sigma: float | None = None
    classifier: Classifier = DEFAULT_CLASSIFIER

    def __post_init__(self) -> None:
        whole_number("`ball_radius`", self.ball_radius, 8, 10_000)
        whole_number("`min_colony_area`", self.min_colony_area, 1)
        for name, value, least, most in (
            ("`pixel_size`", self.pixel_size, LEAST_PIXEL_SIZE, 1e12),
            ("`nucleus_sigma`", 2 if self.nucleus_sigma is None else self.nucleus_sigma, 0.5, 50),
        ):
            if not (isinstance(value, Real) and least <= float(value) <= most):
                raise ParameterError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")


class MeasuredSite(NamedTuple):
    colony_image: Plane
    """The projection, less its background."""
    nuclei_image: Plane | None
    colonies: LabelImage
    nuclei: LabelImage | None
    objects: dict[str, NDArray[Any]]
    """`colony`, `x`, `y`, `touches_border`, `pixel_size` and the features, for the pieces of `colonies` in order."""
    branched: NDArray[np.bool_]
    n_nuclei: float
    stained_area: int
    """The pixels that the colony channel alone shows as colonies."""
    has_dark_floor: bool


def measure_site(
    colony_stack: ArrayLike,
    nuclei_stack: ArrayLike | None,
    masks: Sequence[ArrayLike | None],
    settings: ProfileSettings,
    model: Segmenter | None = None,
) -> MeasuredSite:
    """Stacks are (Z, Y, X) or (Y, X). `masks` are the user's own, of the colonies and of the nuclei."""
    colony_mask, nucleus_mask = masks
    stack = checked_stack(colony_stack, "the colony image")
    plane, shape = project(stack), stack.shape[1:]
    background = rolling_ball(plane, settings.ball_radius)
    body = flatten(plane, background)[0]
    if colony_mask is None and model is None and is_transmitted_light(plane):
        raise InputError(TRANSMITTED_LIGHT)
    dna, nuclei = _nuclei(nuclei_stack, nucleus_mask, shape, settings)
    if colony_mask is None and model is not None:
        ids = colonies = labelled_pieces(segment(plane, model=model), shape, settings.min_colony_area)
        stained_area = int(np.count_nonzero(colonies))
    elif colony_mask is None:
        noise = least_noise(stack, plane, background)
        radius, min_area = settings.ball_radius, settings.min_colony_area
        colonies, stained_area = segment_colonies(plane, background, noise, radius, min_area, nuclei)
        ids = colonies
    else:
        ids, colonies = _own_mask(colony_mask, "the colony mask", shape)
        stained_area = int(np.count_nonzero(colonies))
    regions = Regions.of(colonies)
    if len(regions) > MOST_COLONIES:
        raise InputError(f"{len(regions):,} colonies in one image; the limit is {MOST_COLONIES:,}")
    objects = _measure_colonies(regions, body, dna, nuclei, settings.pixel_size)
    objects = {"colony": ids.take(regions.index[regions.offsets[:-1]]).astype(np.int64), **objects}
    n_nuclei = np.nan if nuclei is None else float(nuclei.max())
    branched = settings.classifier.is_branched(objects)
    return MeasuredSite(body, dna, colonies, nuclei, objects, branched, n_nuclei, stained_area, has_dark_floor(plane))


def _nuclei(
    image: ArrayLike | None, mask: ArrayLike | None, shape: tuple[int, ...], settings: ProfileSettings
) -> tuple[Plane | None, LabelImage | None]:
    """The projection less its background, and the nuclei."""
    nuclei = None if mask is None else _own_mask(mask, "the nucleus mask", shape)[1]
    if image is None:
        return None, nuclei
    stack = _matching_stack(image, "the nuclei image", shape)
    plane = project(stack)
    background = rolling_ball(plane, settings.ball_radius)
    dna = flatten(plane, background)[0]
    if nuclei is None:
        nuclei = find_nuclei(stack, dna, least_noise(stack, plane, background), settings.nucleus_sigma)
    return dna, nuclei


def _measure_colonies(
    regions: Regions, body: Plane, dna: Plane | None, nuclei: LabelImage | None, pixel_size: float
) -> dict[str, NDArray[Any]]:
    moments, (height, width) = RegionMoments(regions, order=ZERNIKE_ORDER), body.shape
    found = dict.fromkeys(OBJECT_NAMES, np.full(len(regions), np.nan))
    if len(regions):
        edge, pairs = edge_pixels(regions), pixel_pairs(regions)
        found |= measure_shapes(regions, moments, edge)
        for stain, image in (("body", body), ("dna", dna)):
            if image is not None:
                measured = measure_channel(regions, image, moments.centre, edge, pairs)
                found |= {f"{stain}_{name}": values for name, values in measured.items()}
        if nuclei is not None:
            found |= _measure_nuclei(regions, Regions.of(nuclei), dna)
    on_border = (regions.y == 0) | (regions.x == 0) | (regions.y == height - 1) | (regions.x == width - 1)
    return {
        "x": moments.centre.real + 0.5,
        "y": moments.centre.imag + 0.5,
        "touches_border": regions.reduce(np.logical_or, on_border),
        "pixel_size": np.full(len(regions), float(pixel_size)),
        **{
            feature.name: found[feature.name] * float(pixel_size) ** feature.length_power for feature in OBJECT_FEATURES
        },
    }


def _measure_nuclei(colonies: Regions, nuclei: Regions, dna: Plane | None) -> dict[str, Floats]:
    slots = len(colonies) + 1
    pairs, overlap = np.unique(nuclei.owner * slots + colonies.labels.take(nuclei.index), return_counts=True)
    nucleus, colony = np.divmod(pairs, slots)
    held = 2 * overlap >= nuclei.area[nucleus]
    home = np.zeros(len(nuclei), np.intp)
    np.maximum.at(home, nucleus[held], colony[held])
    count = np.bincount(home, minlength=slots)[1:]
    traits = {"nucleus_area": nuclei.area, "nucleus_eccentricity": RegionMoments(nuclei).ellipse()["eccentricity"]}
    if dna is not None:
        traits["nucleus_intensity"] = nuclei.mean(dna.take(nuclei.index))
    return {
        "nuclei": count.astype(np.float64),
        "nuclei_density": count / colonies.area,
        "nuclei_coverage": np.bincount(colony, overlap, slots)[1:] / colonies.area,
        **{name: ratio(np.bincount(home, values, slots)[1:], count) for name, values in traits.items()},
    }


def _matching_stack(image: ArrayLike, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
    stack = checked_stack(image, name)
    _, height, width = stack.shape
    if (height, width) != shape:
        raise InputError(f"{name} is {width} x {height} pixels, and the colony image is {shape[1]} x {shape[0]}")
    return stack


def _own_mask(mask: ArrayLike, name: str, shape: tuple[int, ...]) -> tuple[NDArray[Any], LabelImage]:
    """The user's ids, and a label for each connected piece of one id. In a binary mask the two are the same."""
    stack = _matching_stack(mask, name, shape)
    if len(stack) > 1:
        raise InputError(f"{name} has {len(stack)} slices; it must be flat")
    with blaming(name):
        ids = object_ids(stack[0])
    pieces = label_pieces(ids)
    return (pieces if ids.dtype == np.bool_ else ids), pieces
