"""Reading one site: which channel shows what, and the stacks, masks and pixel size."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError
from invasion_core.io.images import Image, read_image
from invasion_core.io.images.model import VoxelSize
from invasion_core.pipeline.screen.file_names import BODY_STAINS, NUCLEAR_STAINS, USE_A_PATTERN, NamedFile
from invasion_core.screen.profiling.sites import LEAST_PIXEL_SIZE
from invasion_core.tables.columns import list_names
from invasion_core.values.labels import natural_key


class Channels(NamedTuple):
    colonies: str
    nuclei: str | None
    by_order: bool
    """Neither the user nor the channels' names said which is which."""


class WellError(InputError):
    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


def in_order(values: Iterable[str]) -> list[str]:
    """The distinct values, with 2 before 10."""
    return sorted(set(values), key=natural_key)


def choose_channels(names: Sequence[str], colonies: str | None, nuclei: str | None) -> Channels:
    def named(stains: str, options: Sequence[str]) -> str | None:
        found = [name for name in options if re.search(rf"(?<![a-z])({stains})(?![a-z])", name, re.I)]
        return found[0] if len(found) == 1 else None

    without_nuclei = nuclei is not None and nuclei.casefold() == "none"
    body = None if colonies is None else _find_channel(names, colonies)
    dna = None if nuclei is None or without_nuclei else _find_channel(names, nuclei)
    if len(names) == 1 and nuclei is None:
        raise WellError("missing_channel", "there is one channel; if no image has nuclei, pass --nuclei-channel none")
    if nuclei is None:
        dna = named(f"{NUCLEAR_STAINS}|blue", [name for name in names if name != body])
    body = body or named(BODY_STAINS, [name for name in names if name != dna])
    by_order = body is None and dna is None and not without_nuclei
    rest = [name for name in names if name not in (body, dna)]
    if len(rest) > (body is None) + (dna is None and not without_nuclei) and not (body and (dna or without_nuclei)):
        raise WellError(
            "unclear_channels",
            f"the channels are {list_names(names)}; choose with --nuclei-channel and --colony-channel",
        )
    if dna is None and not without_nuclei:
        dna = rest.pop(0)
    if body is None and not rest:
        raise WellError("missing_channel", "there is one channel, and it is the nuclei's")
    return Channels(body or rest[0], dna, by_order)


def _find_channel(names: Sequence[str], wanted: str) -> str:
    wanted = wanted.strip().casefold()
    for name in names:
        if name.casefold() == (str(int(wanted)) if wanted.isdecimal() else wanted):
            return name
    # Where file names number the channels, those numbers are the only ones.
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names) and not all(map(str.isdecimal, names)):
        return names[int(wanted) - 1]
    raise WellError("missing_channel", f"there is no channel {wanted!r}, only {list_names(names)}")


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


def read_stacks(
    files: list[NamedFile], plate_channels: list[str], wanted: tuple[str | None, str | None]
) -> tuple[NDArray[Any], NDArray[Any] | None, Channels, VoxelSize]:
    """The colony and nuclei stacks of one site, and the calibration of its first colony image."""
    depths = in_order(file.z for file in files)
    paths = {(file.channel, file.z): file.path for file in files}
    by_file = len(plate_channels) > 1
    images = [] if by_file else [_read(paths[files[0].channel, z]) for z in depths]
    if len({image.data.shape[2] for image in images}) > 1:
        raise WellError("unusable_image", f"{files[0].path}: its slices differ in their number of channels")
    names = plate_channels if by_file else _lit_channels(images)
    try:
        channels = choose_channels(names, *wanted)
    except WellError as error:
        raise WellError(error.status, f"{files[0].path}: {error}") from error

    def stack(channel: str) -> NDArray[Any]:
        if not by_file:
            parts = [image.data[0, :, images[0].channel_names.index(channel)] for image in images]
        elif lost := [z for z in depths if (channel, z) not in paths]:
            status, what = ("channel", "") if lost == depths else ("slice", f", slice {lost[0]}")
            raise WellError(f"missing_{status}", f"{files[0].path}: has no partner for channel {channel!r}{what}")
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


def _lit_channels(images: list[Image]) -> Sequence[str]:
    """A colour picture of two stains has a black channel, and a grey one has three equal channels."""
    names = images[0].channel_names
    if not images[0].is_rgb:
        return names
    if all((image.data == image.data[:, :, :1]).all() for image in images):
        return names[:1]
    return [name for index, name in enumerate(names) if any(image.data[:, :, index].any() for image in images)]


def read_mask(files: list[NamedFile], site: str, n_sites: int) -> NDArray[Any]:
    found = [
        file.path for file in files if file.site == site or (n_sites == 1 == len(files) and "" in (site, file.site))
    ]
    if len(found) != 1:
        raise WellError(
            "missing_mask", f"{len(found)} masks are named after it" + (f" and site {site}" if site else "")
        )
    image = _open(found[0])
    planes = image.data.reshape(-1, *image.data.shape[-2:])
    if (planes != planes[0]).any():
        raise WellError("unusable_image", f"{found[0]}: a mask must be one flat, grey image")
    return planes[0]


def square_pixel_size(path: Path, voxel: VoxelSize) -> float | None:
    width, height, _ = voxel
    if not (width and height and min(width, height) >= LEAST_PIXEL_SIZE):
        return None
    if not math.isclose(width, height, rel_tol=0.01):
        raise WellError(
            "unusable_image",
            f"{path}: its pixels are {width:g} x {height:g} um. Resample it, or call them square with --pixel-size",
        )
    return math.sqrt(width * height)
