"""Reading one site: which channel shows what, and the stacks, masks and pixel size."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.imaging.channels import Channels, UnclearChannelsError, choose_channels, lit_channels
from invasion_core.imaging.contrast import is_transmitted_light
from invasion_core.imaging.projection import project
from invasion_core.io.images import Image, read_image
from invasion_core.io.images.masks import mask_labels
from invasion_core.io.images.model import VoxelSize, pages_as_channels
from invasion_core.pipeline.screen.file_names import USE_A_PATTERN, NamedFile
from invasion_core.pipeline.segmentation.pixels import grey_slices
from invasion_core.screen.profiling.sites import LEAST_PIXEL_SIZE, TRANSMITTED_LIGHT
from invasion_core.values.wording import natural_key

_MOST_PAGES_AS_CHANNELS = 8


class WellError(InputError):
    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


def sorted_names(values: Iterable[str]) -> list[str]:
    """The distinct values, with 2 before 10."""
    return sorted(set(values), key=natural_key)


def _open(path: Path) -> Image:
    try:
        return read_image(path)
    except InputError as error:
        raise WellError("unreadable", str(error)) from error


def _read(path: Path) -> Image:
    image = _open(path)
    if len(image.data) > 1:
        raise WellError("unusable_image", f"{path}: holds {len(image.data)} time points; save one, with slices as Z")
    if image.palette is not None:
        raise WellError("unusable_image", f"{path}: holds a palette's indices, not intensities")
    return image


def _grey(path: Path, image: Image) -> NDArray[Any]:
    """The (Z, Y, X) stack in a file that should hold one channel, perhaps tinted."""
    if image.is_rgb:
        return image.data[0].max(axis=1)
    if image.data.shape[2] > 1:
        raise WellError("unusable_image", f"{path}: holds {image.data.shape[2]} channels where one was expected")
    return image.data[0, :, 0]


def _in_grey(image: Image) -> Image:
    if not image.is_rgb:
        return image
    data = grey_slices(image, None)[np.newaxis, :, np.newaxis]
    return replace(image, data=data, channel_names=("grey",), is_rgb=False)


def _needs_channels(image: Image, wanted: tuple[str | None, str | None]) -> bool:
    """Whether the few pages of a plain stack must be channels, since as slices they lack the ones that are wanted."""
    if not image.plain_stack or image.data.shape[1] > _MOST_PAGES_AS_CHANNELS:
        return False
    try:
        choose_channels(image.channel_names, *wanted)
    except InputError:
        return True
    return False


def read_stacks(
    files: list[NamedFile], plate_channels: list[str], wanted: tuple[str | None, str | None], unstained: bool = False
) -> tuple[NDArray[Any], NDArray[Any] | None, Channels, VoxelSize]:
    """The colony and nuclei stacks of one site, and the calibration of its first colony image.

    With `unstained`, a lone channel or a colour picture shows the colonies, unless a channel is `wanted`.
    """
    depths = sorted_names(file.z for file in files)
    paths = {(file.channel, file.z): file.path for file in files}
    by_file = len(plate_channels) > 1
    images = [] if by_file else [_read(paths[files[0].channel, z]) for z in depths]
    if unstained and images and wanted == (None, None) and (images[0].is_rgb or images[0].data.shape[2] == 1):
        images, wanted = [_in_grey(image) for image in images], (None, "none")
    images = [pages_as_channels(image) if _needs_channels(image, wanted) else image for image in images]
    if len({image.data.shape[2] for image in images}) > 1:
        raise WellError("unusable_image", f"{files[0].path}: its slices differ in their number of channels")
    names: Sequence[str] = plate_channels if by_file else images[0].channel_names
    if not by_file and images[0].is_rgb:
        names = lit_channels(names, [image.data for image in images])
    try:
        channels = choose_channels(names, *wanted)
    except InputError as error:
        # A colour camera gives a grey scene three channels.
        if images and images[0].is_rgb and is_transmitted_light(project(_grey(files[0].path, images[0]))):
            raise WellError("unusable_image", f"{files[0].path}: {TRANSMITTED_LIGHT}") from error
        status = "unclear_channels" if isinstance(error, UnclearChannelsError) else "missing_channel"
        raise WellError(status, f"{files[0].path}: {error}") from error

    def stack(channel: str) -> NDArray[Any]:
        if not by_file:
            parts = [image.data[0, :, images[0].channel_names.index(channel)] for image in images]
        elif lost := [z for z in depths if (channel, z) not in paths]:
            problem = f"{files[0].path}: has no partner for channel {channel!r}"
            if lost == depths:
                raise WellError("missing_channel", problem)
            raise WellError("missing_slice", f"{problem}, slice {lost[0]}")
        else:
            images.extend(_read(paths[channel, z]) for z in depths)
            parts = [_grey(paths[channel, z], image) for z, image in zip(depths, images[-len(depths) :], strict=True)]
            # Only the first is needed again, and the slices are about to be copied.
            del images[1:]
        if len({part.shape[1:] for part in parts}) > 1:
            raise WellError("unusable_image", f"{files[0].path}: its slices differ in size. {USE_A_PATTERN}")
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    colonies, nuclei = stack(channels.colonies), None if channels.nuclei is None else stack(channels.nuclei)
    return colonies, nuclei, channels, images[0].voxel_size


def site_mask(files: list[NamedFile], site: str, n_sites: int) -> NDArray[Any]:
    """The one of a well's masks that belongs to this site."""
    found = [
        file.path for file in files if file.site == site or (n_sites == 1 == len(files) and "" in (site, file.site))
    ]
    if len(found) != 1:
        raise WellError(
            "missing_mask", f"{len(found)} masks are named after it" + (f" and site {site}" if site else "")
        )
    image = _open(found[0])
    try:
        planes = mask_labels(image).reshape(-1, *image.data.shape[-2:])
    except InputError as error:
        raise WellError("unusable_image", f"{found[0]}: {error}") from error
    if (planes != planes[0]).any():
        raise WellError("unusable_image", f"{found[0]}: a mask must be one flat image")
    return planes[0]


def square_pixel_size(path: Path, voxel: VoxelSize) -> float | None:
    width, height, _ = voxel
    if not (width and height and min(width, height) >= LEAST_PIXEL_SIZE):
        return None
    if not math.isclose(width, height, rel_tol=0.01):
        raise WellError(
            "unusable_image",
            f"{path}: its pixels are {width:g} x {height:g} um. Resample it, or call them square with `pixel_size`",
        )
    return math.sqrt(width * height)
