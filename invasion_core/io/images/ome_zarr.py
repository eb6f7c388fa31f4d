"""OME-Zarr 0.1 to 0.5: images, their labels, and plates of them. A bare Zarr array is an image too."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from invasion_core.errors import InputError, NoOutlinesError, blaming, require
from invasion_core.io.images.model import Image, VoxelSize, decoding, name_channels, stated_size
from invasion_core.io.images.planes import bare_axes, is_plain_stack, planes_of
from invasion_core.values.wells import canonical_well, well_at
from invasion_core.values.wording import counted

logger = logging.getLogger(__name__)

MAX_FIELDS = 100_000


class InnerImage(NamedTuple):
    """An image within a store, or within a file that holds several."""

    path: Path
    names: dict[str, str]
    """Whichever of `well`, `field` and `label_name` tell it from the others."""


def read_zarr(path: Path) -> Image:
    parts = fields(path)
    if len(parts) != 1:
        example = f", such as {parts[0].path}" if parts else ""
        raise InputError(f"it holds {counted(len(parts), 'image')}. Name one of them{example}")
    path = parts[0].path
    image = _read_image(path)
    if image.voxel_size[0] is None and path.parent.name == "labels" and "multiscales" in _metadata(path.parent.parent):
        # Labels are often written without the scale of the image that they belong to.
        labelled = _read_image(path.parent.parent)
        if labelled.data.shape[3:] == image.data.shape[3:]:
            return replace(image, voxel_size=labelled.voxel_size)
    return image


def fields(path: Path) -> list[InnerImage]:
    """The images of a plate, a well or a converted file. Anything else is its own only image."""
    if not path.is_dir():
        return [InnerImage(path, {})]
    with blaming(path), decoding():
        metadata = _metadata(path)
        if "plate" in metadata:
            return _plate_fields(path, [well["path"] for well in metadata["plate"]["wells"]])
        if "well" in metadata:
            names = [image["path"] for image in metadata["well"]["images"]]
        elif "bioformats2raw.layout" in metadata:
            names = sorted((entry.name for entry in path.iterdir() if entry.name.isdecimal()), key=int)
        else:
            return [InnerImage(path, {})]
        return [InnerImage(_inside(path, name), {"field": name}) for name in names]


def _plate_fields(path: Path, wells: list[str]) -> list[InnerImage]:
    parts = []
    for place in wells:
        well = well_at(*place.split("/")) or place
        for image in _metadata(_inside(path, place))["well"]["images"]:
            parts.append(InnerImage(_inside(path / place, image["path"]), {"well": well, "field": image["path"]}))
        if len(parts) > MAX_FIELDS:
            raise InputError(f"the plate has more images than the limit of {MAX_FIELDS:,}")
    return parts


def label_images(path: Path) -> list[InnerImage]:
    """Every set of labels of every image. A lone image without labels may be a mask itself."""
    images = fields(path)
    if not path.is_dir():
        return images
    parts, bare = [], []
    with blaming(path), decoding():
        for image in images:
            folder = image.path / "labels" if (image.path / "labels").is_dir() else image.path
            names = _metadata(folder).get("labels", [])
            parts += [InnerImage(_inside(folder, name), image.names | {"label_name": name}) for name in names]
            if not names:
                bare.append(image.path)
        if not parts and len(images) != 1:
            raise NoOutlinesError(f"none of its {len(images):,} images has labels")
    if parts and bare:
        logger.warning(f"{path}: passed over {counted(len(bare), 'image')} without labels, such as {bare[0]}")
    return parts or images


def field_of_rows(path: Path, table: pa.Table, n_rows: int) -> dict[Path, NDArray[np.int64]]:
    """The rows that lie in each image of a plate, by their `well` and `field`."""
    parts = fields(path)
    if len(parts) == 1 or not n_rows:
        return {parts[0].path if parts else path: np.arange(n_rows)}
    keys = [key for key in ("well", "field") if key in table.column_names and key in parts[0].names]
    if not keys:
        raise InputError(f"{path}: it holds {len(parts):,} images, but the outlines have no 'well' or 'field'")
    places, rows = defaultdict(list), defaultdict(list)
    for part in parts:
        places[tuple(part.names[key] for key in keys)].append(part.path)
    for row, values in enumerate(zip(*(table[key].to_pylist() for key in keys), strict=True)):
        rows[values].append(row)
    found: dict[Path, list[int]] = defaultdict(list)
    for values, members in rows.items():
        names = dict(zip(keys, map(str, values), strict=True))
        if "well" in names:
            names["well"] = canonical_well(names["well"]) or names["well"]
        matches = places[tuple(names.values())]
        if len(matches) != 1:
            wanted = ", ".join(f"{key} {name}" for key, name in names.items())
            raise InputError(f"{path}: it holds {counted(len(matches), 'image')} of {wanted}")
        found[matches[0]] += members
    return {place: np.array(members) for place, members in found.items()}


def _read_image(path: Path) -> Image:
    node, metadata = _open(path), _metadata(path)
    voxel_size: VoxelSize = (None, None, None)
    if "multiscales" in metadata:
        pyramid = metadata["multiscales"][0]
        array = _open(_inside(path, pyramid["datasets"][0]["path"]))
        # Early versions have five axes without saying so, or give only their names.
        described = [
            axis if isinstance(axis, dict) else {"name": axis} for axis in pyramid.get("axes", "tczyx"[-array.ndim :])
        ]
        axes = "".join(map(_letter, described))
        voxel_size = _voxel_size(pyramid, axes, [axis.get("unit") for axis in described])
    elif hasattr(node, "shape"):
        array, axes = node, bare_axes(node.shape, node.dtype)
    else:
        raise NoOutlinesError("it is a Zarr group, but no OME-Zarr image or plate")
    data = planes_of(array, axes)
    given = [channel.get("label") for channel in metadata.get("omero", {}).get("channels", [])]
    names = name_channels(data.shape[2], False, given)
    return Image(data, names, voxel_size, "zarr", plain_stack=is_plain_stack(array.shape, axes))


def _letter(axis: dict[str, str]) -> str:
    name = {"time": "t", "channel": "c"}.get(axis.get("type", ""), axis["name"].lower())
    return name.upper() if name in tuple("tczyx") else "Q"


def _voxel_size(pyramid: dict[str, Any], axes: str, units: list[str | None]) -> VoxelSize:
    scale = np.ones(len(axes))
    steps = pyramid["datasets"][0].get("coordinateTransformations", []) + pyramid.get("coordinateTransformations", [])
    for step in steps:
        scale *= step.get("scale", 1)
    sizes = dict(zip(axes, map(stated_size, scale, units), strict=True))
    return sizes.get("X"), sizes.get("Y"), sizes.get("Z")


def _open(path: Path) -> Any:
    return require("zarr", "formats").open(path, mode="r")


def _metadata(path: Path) -> dict[str, Any]:
    attributes = dict(_open(path).attrs)
    return attributes.get("ome", attributes)


def _inside(folder: Path, name: str) -> Path:
    if Path(name).anchor or ".." in Path(name).parts:
        raise InputError(f"its metadata points outside the store, to {name!r}")
    return folder / name
