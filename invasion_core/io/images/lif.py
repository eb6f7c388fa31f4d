"""Leica LIF."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import require
from invasion_core.io.images.model import Image, check_one_image, name_channels, narrow_bits, stated_size
from invasion_core.io.images.planes import Planes, check_array, five_axes, five_lengths

# Its complaints would reach the terminal beside our own message.
logging.getLogger("liffile").addHandler(logging.NullHandler())


@contextmanager
def open_lif(path: Path) -> Iterator[Image]:
    with require("liffile", "microscopes").LifFile(path) as file:
        check_one_image(len(file.images))
        image = file.images[0]
        axes = "".join(axis if axis in tuple("TZCSYXM") else "Q" for axis in image.dims)
        check_array(image.shape, axes, image.dtype)
        is_rgb = image.sizes.get("S") == 3 and "C" not in image.sizes

        def read(t: int, z: int) -> NDArray[Any]:
            # The file is mapped anew each time, so that the planes already read leave the memory.
            return np.array(five_axes(image.asarray(out="memmap"), axes)[t, z])

        # liffile turns the order of colours round in place, which a mapped file does not allow.
        shape = five_lengths(image.shape, axes)
        data = five_axes(image.asarray(), axes) if "S" in axes else Planes(shape, image.dtype, read)
        x, y, z = (_step(image.coords.get(axis, ())) for axis in "XYZ")
        channels = image.xml_element.findall("./Data/Image/ImageDescription/Channels/ChannelDescription")
        bits = narrow_bits(max(int(channel.attrib["Resolution"]) for channel in channels), image.dtype)
        yield Image(data, name_channels(shape[2], is_rgb), (x, y, z), "lif", is_rgb, significant_bits=bits)


def _step(metres: Any) -> float | None:
    return stated_size(abs(metres[-1] - metres[0]) / (len(metres) - 1), "m") if len(metres) > 1 else None
