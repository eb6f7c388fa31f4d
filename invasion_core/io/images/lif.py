"""Leica LIF."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, require
from invasion_core.io.images.model import Contents, Image, name_channels, narrow_bits, stated_size
from invasion_core.io.images.ome_zarr import MAX_FIELDS
from invasion_core.io.images.planes import Planes, check_array, five_axes, five_lengths

# Its complaints would reach the terminal beside our own message.
logging.getLogger("liffile").addHandler(logging.NullHandler())


@contextmanager
def open_lif(path: Path) -> Iterator[Contents]:
    with require("liffile", "microscopes").LifFile(path) as file:
        _number_repeats(file.xml_element)
        yield [
            (_name(image.path), partial(_image, image, tile))
            for image in file.images
            # A tile scan keeps its tiles apart, and its merged picture as another image.
            for tile in range(min(image.sizes.get("M", 1), MAX_FIELDS + 1))
        ]


def _number_repeats(root: Any) -> None:
    """liffile keeps only the last of the images that share a name."""
    for folder in root.iter("Children"):
        by_name = defaultdict(list)
        for element in folder:
            by_name[element.get("Name")].append(element)
        for name, elements in by_name.items():
            for number, element in enumerate(elements if len(elements) > 1 else [], 1):
                element.set("Name", f"{name}_field{number}")


def _name(place: str) -> str:
    """The images of a plate lie in folders by row and column: `Scan/B/3/R1`."""
    place = re.sub(r"(?<![^/])([A-Z])/(\d\d?)(?![^/])", r"\1\2", place)
    return re.sub(r"(?<=\d)/R(\d+)$", r"_site\1", place)


def _image(image: Any, tile: int) -> Image:
    sizes = {axis: length for axis, length in image.sizes.items() if axis != "M"}
    axes = "".join(axis if axis in tuple("TZCSYX") else "Q" for axis in sizes)
    check_array(list(sizes.values()), axes, image.dtype)
    # Asked to map more than a file holds, Windows blames the memory.
    if image.memory_block.offset + image.memory_block.size > os.path.getsize(image.parent.filepath):
        raise InputError("the LIF file is cut short or damaged")
    shape = five_lengths(list(sizes.values()), axes)
    in_tile = tuple(tile if axis == "M" else slice(None) for axis in image.sizes)

    def read(t: int, z: int) -> NDArray[Any]:
        # Mapped anew each time, so that the planes already read leave the memory. liffile reorders colours in place.
        return np.array(five_axes(image.asarray(out="memmap", mode="c")[in_tile], axes)[t, z])

    x, y, z = (_step(image.coords.get(axis, ())) for axis in "XYZ")
    channels = image.xml_element.findall("./Data/Image/ImageDescription/Channels/ChannelDescription")
    bits = narrow_bits(max(int(channel.attrib["Resolution"]) for channel in channels), image.dtype)
    is_rgb = sizes.get("S") == shape[2] == 3
    names = name_channels(shape[2], is_rgb)
    return Image(Planes(shape, image.dtype, read), names, (x, y, z), "lif", is_rgb, significant_bits=bits)


def _step(metres: Any) -> float | None:
    return stated_size(abs(metres[-1] - metres[0]) / (len(metres) - 1), "m") if len(metres) > 1 else None
