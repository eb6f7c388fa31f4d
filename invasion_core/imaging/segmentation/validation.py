"""Training a segmenter on some tracings, and trying it on the others."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from invasion_core.contours import Contours
from invasion_core.errors import InputError, ParameterError, blaming, require, whole_number
from invasion_core.imaging.projection import project
from invasion_core.imaging.segmentation.agreement import Agreement, compare_outlines
from invasion_core.imaging.segmentation.found import Picture, as_picture
from invasion_core.imaging.segmentation.grey import grey_stack
from invasion_core.imaging.segmentation.overlap import shares_inside
from invasion_core.imaging.segmentation.sam import PRETRAINED
from invasion_core.imaging.segmentation.threads import torch_threads
from invasion_core.runtime.threads import Progress, thread_count
from invasion_core.tables.groups import group_rows
from invasion_core.values.wording import counted

if TYPE_CHECKING:
    from invasion_core.imaging.segmentation.trained import TrainedSegmenter

HOLDOUT = 0.2

_MOST_HOLDOUT = 0.5
_FEWEST_TRACINGS = 3
# An organoid in a corner may be drawn whole, with a quarter of it in view.
_LEAST_INSIDE = 0.2


class TracedImage(NamedTuple):
    name: str
    read: Callable[[], NDArray[Any]]
    """Gives its grey plane."""
    tracings: Sequence[NDArray[np.float64]]


@dataclass(frozen=True)
class Validation:
    """How the segmenter did on images that it was not trained on."""

    agreement: Agreement
    table: pa.Table
    """A row per held-out tracing, as from `compare_outlines`. `image` counts all the images that were given."""
    found: dict[int, list[NDArray[np.float64]]]
    """The outlines that it found in each held-out image."""
    n_groups: int | None
    """How many groups were held out. None if the images were held out one by one."""


@dataclass(frozen=True)
class Training:
    segmenter: "TrainedSegmenter"
    validation: Validation | None
    """None if nothing was held out."""
    n_images: int
    n_tracings: int
    """This and `n_images` count what it was trained on."""
    steps: int
    seed: int

    @property
    def recorded(self) -> dict[str, Any]:
        """What a model's file says of it. Models are passed on, so that names no image or tumor."""
        held = self.validation
        return {
            "training": {name: getattr(self, name) for name in ("n_images", "n_tracings", "steps", "seed")},
            "validation": held and asdict(held.agreement) | {"n_images": len(held.found), "n_groups": held.n_groups},
        }


@dataclass(frozen=True)
class TrainingOptions:
    """`train_segmenter` describes each."""

    holdout: float = HOLDOUT
    steps: int | None = None
    pretrained: str | PathLike[str] = PRETRAINED
    seed: int = 0
    threads: int | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.holdout <= _MOST_HOLDOUT:
            raise ParameterError(f"`holdout` is a share from 0 to {_MOST_HOLDOUT}, not {self.holdout!r}")
        if self.steps is not None:
            whole_number("`steps`", self.steps, 1)
        whole_number("`seed`", self.seed, 0, 2**32 - 1)
        thread_count(self.threads)


def train_segmenter(
    images: Sequence[ArrayLike],
    outlines: Sequence[Sequence[ArrayLike] | Contours],
    *,
    groups: Sequence[Any] | None = None,
    holdout: float = HOLDOUT,
    steps: int | None = None,
    pretrained: str | PathLike[str] = PRETRAINED,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Training:
    """Learn from tracings to find organoids, and measure the agreement on images that were held out.

    Parameters
    ----------
    images : arrays as `segment` takes them: (Y, X) or a (Z, Y, X) stack, with or without a last axis of colours
    outlines : for each image its tracings, as (vertices, 2) arrays of x and y in pixels.
        Not every organoid in view has to be traced. An image with no tracing is not used
    groups : each image's tumor, so that whole tumors are held out. Without it, whole images are
    holdout : about this share of the tracings is kept from training, up to 0.5. With 0 there is no validation
    steps : how long to train. The default takes some minutes
    pretrained : the weights to start from, as a folder or a name on the Hugging Face hub

    Returns
    -------
    `segmenter` is for `segment`, and `validation.agreement` has the figures. `write_segmenter` saves both.
    """
    options = TrainingOptions(holdout, steps, pretrained, seed, threads, progress)
    for name, given in {"outlines": outlines, "groups": groups}.items():
        if given is not None and len(given) != len(images):
            raise InputError(f"`{name}` needs an entry for each of the {len(images):,} images, not {len(given):,}")
    traced = []
    for index, own in enumerate(outlines):
        with blaming(f"image {index}"):
            checked = own if isinstance(own, Contours) else Contours.from_arrays(own)
        tracings = [np.asarray(checked[row], np.float64) for row in range(len(checked))]
        traced.append(TracedImage(f"image {index}", partial(_grey, images, index), tracings))
    labels = pa.array(range(len(images)) if groups is None else groups, from_pandas=True)
    units = group_rows(pa.table({"groups": labels}), ["groups"]).codes
    if (units < 0).any():
        raise InputError(f"`groups` has no label for image {units.argmin()}")
    held = choose_held_out(traced, units, holdout, seed)
    training = train(traced, held, options)
    with torch_threads(threads):
        return validated(training, traced, held, None if groups is None else units)


def _grey(images: Sequence[ArrayLike], index: int) -> NDArray[Any]:
    return project(grey_stack(images[index]))


def train(images: Sequence[TracedImage], held: NDArray[np.bool_], options: TrainingOptions) -> Training:
    """Learn from the images that are not `held`. All are checked first, so that none can fail after the work."""
    learned = [image for image, is_held in zip(images, held, strict=True) if len(image.tracings) and not is_held]
    n_tracings = sum(len(image.tracings) for image in learned)
    if n_tracings < _FEWEST_TRACINGS:
        raise InputError(
            f"{counted(n_tracings, 'tracing')} would be left to train on, and it takes at least {_FEWEST_TRACINGS}. "
            "A useful model needs some dozens"
        )
    for image in images:
        if len(image.tracings):
            _check_tracings(image)
    require("torch", "segment")
    require("transformers", "segment")
    from invasion_core.imaging.segmentation import fitting

    steps = options.steps or fitting.STEPS
    with torch_threads(options.threads):
        segmenter = fitting.fit(
            _Pictures(learned),
            [image.tracings for image in learned],
            steps=steps,
            pretrained=str(options.pretrained),
            seed=options.seed,
            progress=options.progress,
        )
    return Training(segmenter, None, len(learned), n_tracings, steps, int(options.seed))


def validated(
    training: Training, images: Sequence[TracedImage], held: NDArray[np.bool_], groups: NDArray[np.intp] | None
) -> Training:
    """The same, with its agreement on the images that are `held`. `groups` has a code for each image."""
    if not held.any():
        return training
    pictures, places = _Pictures(images), np.flatnonzero(held)
    found = {index: [each.outline for each in training.segmenter.find(pictures[index])] for index in places.tolist()}
    table, agreement = compare_outlines([images[index].tracings for index in found], list(found.values()))
    table = table.set_column(0, "image", pa.array(places[table["image"].to_numpy()]))
    n_groups = None if groups is None else len(np.unique(groups[held]))
    return replace(training, validation=Validation(agreement, table, found, n_groups))


def choose_held_out(
    images: Sequence[TracedImage], units: NDArray[np.intp], share: float, seed: int
) -> NDArray[np.bool_]:
    """The images of random `units`, such as tumors, that have about `share` of the tracings between them."""
    counts = np.array([len(image.tracings) for image in images], np.int64)
    if share == 0 or not counts.any():
        return np.zeros(len(units), np.bool_)
    sizes = np.bincount(units, counts)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    if len(order) < 2:
        raise InputError(
            "all the tracings are of one image file or one group, which is too few to hold any out. "
            "Trace another, or train with no validation by `holdout=0`"
        )
    chosen, wanted = [], share * sizes.sum()
    for unit in order:
        if sizes[unit] <= wanted:
            chosen.append(unit)
            wanted -= sizes[unit]
    smallest = min(order[~np.isin(order, chosen)], key=lambda unit: sizes[unit])
    if not chosen or sizes[smallest] < 2 * wanted:
        chosen.append(smallest)
    return np.isin(units, chosen) & (counts > 0)


def _check_tracings(image: TracedImage) -> None:
    with blaming(image.name):
        height, width = as_picture(image.read()).shape
        shares = shares_inside(image.tracings, width, height)
        if np.isnan(shares).any():
            raise InputError(f"tracing {np.isnan(shares).argmax() + 1} encloses nothing")
        if (shares < _LEAST_INSIDE).any():
            x, y = image.tracings[int(shares.argmin())].mean(axis=0)
            raise InputError(
                f"a tracing round x = {x:.0f}, y = {y:.0f} lies outside the image's {width} x {height} pixels. "
                "It belongs to another image, or is not in this one's pixels"
            )


class _Pictures(Sequence[Picture]):
    """Each is read when it is asked for."""

    def __init__(self, images: Sequence[TracedImage]) -> None:
        self._images = images

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: Any) -> Any:
        return as_picture(self._images[index].read())
