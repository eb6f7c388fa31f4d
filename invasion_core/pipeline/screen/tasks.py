"""The work on one well: from its files to its profile, colonies and pictures."""

import io
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError, require
from invasion_core.imaging.channels import Channels
from invasion_core.imaging.segmentation.found import Segmenter
from invasion_core.pipeline.screen.file_names import NamedFile
from invasion_core.pipeline.screen.stacks import WellError, read_stacks, site_mask, sorted_names, square_pixel_size
from invasion_core.screen.profiling.catalog import CLASSES
from invasion_core.screen.profiling.profiles import pool_sites
from invasion_core.screen.profiling.sites import MeasuredSite, ProfileSettings, measure_site
from invasion_core.values.arrays import from_strings

MASK_KINDS = ("colonies", "nuclei")


class WellRequest(NamedTuple):
    """What is asked of every well."""

    settings: ProfileSettings
    use_calibration: bool
    channels: tuple[str | None, str | None]
    """Those of the colonies and of the nuclei."""
    objects: bool
    masks: bool
    overlays: bool
    model: Segmenter | None = None


class WellTask(NamedTuple):
    plate: str
    well: str
    files: list[NamedFile]
    plate_channels: list[str]
    """The channels that this plate's file names tell apart, so that a lost file is noticed."""
    masks: tuple[list[NamedFile] | None, ...]
    """The user's own, for each of `MASK_KINDS`."""
    request: WellRequest


class WellPicture(NamedTuple):
    folder: str
    """`masks` or `overlays`."""
    name: str
    content: bytes


class WellResult(NamedTuple):
    status: str
    problem: str = ""
    features: NDArray[np.float64] | None = None
    objects: pa.Table | None = None
    pictures: tuple[WellPicture, ...] = ()
    channels: Channels | None = None
    looks_swapped: bool | None = None
    """None for a well that shows nothing."""
    calibrations: tuple[float | None, ...] = ()
    """The pixel size that each site took from its file, or None."""
    surely_fluorescent: bool = False
    n_cut: int = 0
    """The colonies that the image's edge cuts."""
    n_left_out: int = 0


def run_well(task: WellTask) -> WellResult:
    """Never raises for a bad well: the result's status says what was wrong."""
    names, sites, sizes = sorted_names(file.site for file in task.files), [], []
    model = task.request.model
    try:
        for name in names:
            files = [file for file in task.files if file.site == name]
            colonies, nuclei, channels, voxel = read_stacks(
                files, task.plate_channels, task.request.channels, unstained=model is not None
            )
            sizes.append(square_pixel_size(files[0].path, voxel) if task.request.use_calibration else None)
            settings = replace(task.request.settings, pixel_size=sizes[-1] or task.request.settings.pixel_size)
            masks = [None if own is None else site_mask(own, name, len(names)) for own in task.masks]
            try:
                sites.append(measure_site(colonies, nuclei, masks, settings, model))
            except InputError as error:
                raise WellError("unusable_image", f"{files[0].path}: {error}") from error
    except WellError as error:
        return WellResult(error.status, str(error))
    profile, objects = pool_sites(sites), None
    if task.request.objects:
        site_of = [name or "1" for name, site in zip(names, sites, strict=True) for _ in site.branched]
        objects = profile.objects.add_column(0, "site", from_strings(site_of))
    pictures = tuple(
        picture for name, site in zip(names, sites, strict=True) for picture in _pictures(task, name, site)
    )
    features = np.array(list(profile.features.values()))
    swapped, fluorescent = _looks_swapped(sites), any(site.has_dark_floor for site in sites)
    result = WellResult(profile.status, "", features, objects, pictures, channels, swapped, tuple(sizes), fluorescent)
    n_cut = sum(int(site.objects["touches_border"].sum()) for site in sites)
    return result._replace(n_cut=n_cut, n_left_out=profile.n_left_out)


def _looks_swapped(sites: list[MeasuredSite]) -> bool | None:
    """Nuclei lie within cells, so they cannot cover much more than the colonies do."""
    colonies = sum(site.stained_area for site in sites)
    nuclei = sum(np.count_nonzero(site.nuclei) for site in sites if site.nuclei is not None)
    return bool(nuclei > 1.3 * colonies) if nuclei or colonies else None


def _picture_stem(task: WellTask, site: str) -> str:
    return quote(f"{task.plate}_{task.well}" + (f"_s{site}" if site else ""), safe=" ").lstrip("._")


def picture_names(tasks: Iterable[WellTask], folder: str) -> list[str]:
    """The names that the pictures of these wells can get in a `WellPicture.folder`."""
    stems = dict.fromkeys(_picture_stem(task, file.site) for task in tasks for file in task.files)
    if folder == "masks":
        return [f"{kind}/{stem}.tif" for kind in MASK_KINDS for stem in stems]
    return [f"{stem}.png" for stem in stems]


def _pictures(task: WellTask, name: str, site: MeasuredSite) -> Iterable[WellPicture]:
    stem = _picture_stem(task, name)
    if task.request.masks:
        tifffile = require("tifffile", "screen")
        ids = np.concatenate([[0], site.objects["colony"]]).take(site.colonies)
        for kind, labels in zip(MASK_KINDS, (ids, site.nuclei), strict=True):
            if labels is not None:
                file = io.BytesIO()
                tifffile.imwrite(file, labels.astype(np.uint16) if labels.max() < 2**16 else labels, compression="zlib")
                yield WellPicture("masks", f"{kind}/{stem}.tif", file.getvalue())
    if task.request.overlays:
        from invasion_core.report.screen.overlays import overlay

        classes = [CLASSES[branched] for branched in site.branched.tolist()]
        numbers = list(zip(site.objects["colony"], site.objects["x"], site.objects["y"], strict=True))
        picture = overlay(site.colony_image, site.nuclei_image, site.colonies, site.nuclei, classes, numbers)
        yield WellPicture("overlays", f"{stem}.png", picture)
