"""Nikon ND2."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, require
from invasion_core.io.images.model import Contents, Image, name_channels, narrow_bits, stated_size
from invasion_core.io.images.planes import Planes, check_array, five_axes, five_lengths


@contextmanager
def open_nd2(path: Path) -> Iterator[Contents]:
    with require("nd2", "microscopes").ND2File(path) as file:
        points = [point for loop in file.experiment if loop.type == "XYPosLoop" for point in loop.parameters.points]
        # On a plate, a well's points are named such as A1#2 or A01_0002.
        names = [re.sub(r"^([A-Z]\d\d?)[#_](\d+)$", r"\1_site\2", point.name or "") for point in points] or [""]
        yield [(name, partial(_image, file, position)) for position, name in enumerate(names)]


def _image(file: Any, position: int) -> Image:
    data = _planes(file, position)
    channels = file.metadata.channels
    stated = zip(channels[0].volume.axesCalibration, channels[0].volume.axesCalibrated, strict=True)
    x, y, z = (stated_size(size, "um") if calibrated else None for size, calibrated in stated)
    is_rgb = file.is_rgb and data.shape[2] == 3
    names = name_channels(data.shape[2], is_rgb, [channel.channel.name for channel in channels])
    bits = narrow_bits(file.attributes.bitsPerComponentSignificant, data.dtype)
    return Image(data, names, (x, y, z), "nd2", is_rgb, significant_bits=bits)


def _planes(file: Any, position: int) -> Planes:
    """The file is a sequence of frames, each with all channels, that runs through its loops."""
    sizes = {axis: length for axis, length in file.sizes.items() if axis != "P"}
    axes, shape = "".join(sizes), list(sizes.values())
    check_array(shape, axes, file.dtype)
    in_frame = {axis: length for axis, length in sizes.items() if axis in "CYXS"}
    loops = {axis: 1 if axis in in_frame else length for axis, length in file.sizes.items()}
    frames = np.arange(math.prod(loops.values())).reshape(list(loops.values()))
    if "P" in loops:
        frames = frames.take(position, axis=list(loops).index("P"))
    frames = five_axes(frames, axes)[:, :, 0, 0, 0]

    def read(t: int, z: int) -> NDArray[Any]:
        # The library would give zeros.
        if frames[t, z] >= file.attributes.sequenceCount:
            raise InputError("some of its planes are missing: the acquisition stopped early")
        # A copy, since the frame is a view of the open file.
        frame = np.array(file.read_frame(int(frames[t, z]))).reshape(list(in_frame.values()))
        # Colours are stored as blue, green and red.
        return five_axes(frame[..., ::-1] if file.is_rgb else frame, "".join(in_frame))[0, 0]

    return Planes(five_lengths(shape, axes), file.dtype, read)
