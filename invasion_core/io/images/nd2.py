"""Nikon ND2."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import require
from invasion_core.io.images.model import Image, name_channels, narrow_bits, stated_size
from invasion_core.io.images.planes import Planes, check_array, five_axes, five_lengths


@contextmanager
def open_nd2(path: Path) -> Iterator[Image]:
    with require("nd2", "microscopes").ND2File(path) as file:
        axes = "".join(file.sizes)
        check_array(file.shape, axes, file.dtype)
        in_frame = "".join(axis for axis in axes if axis in "CYXS")
        frame_shape = [file.sizes[axis] for axis in in_frame]
        loop_shape = [file.sizes[axis] if axis not in in_frame else 1 for axis in axes]
        frames = five_axes(np.arange(np.prod(loop_shape)).reshape(loop_shape), axes)[:, :, 0, 0, 0]

        def read(t: int, z: int) -> NDArray[Any]:
            # A copy, since the frame is a view of the open file.
            frame = np.array(file.read_frame(int(frames[t, z]))).reshape(frame_shape)
            # Colours are stored as blue, green and red.
            return five_axes(frame[..., ::-1] if file.is_rgb else frame, in_frame)[0, 0]

        data = Planes(five_lengths(file.shape, axes), file.dtype, read)
        channels = file.metadata.channels or []
        x = y = z = None
        if channels:
            volume = channels[0].volume
            stated = zip(volume.axesCalibration, volume.axesCalibrated, strict=True)
            x, y, z = (stated_size(size, "um") if calibrated else None for size, calibrated in stated)
        is_rgb = file.is_rgb and data.shape[2] == 3
        names = name_channels(data.shape[2], is_rgb, [channel.channel.name for channel in channels])
        bits = narrow_bits(file.attributes.bitsPerComponentSignificant, data.dtype)
        yield Image(data, names, (x, y, z), "nd2", is_rgb, significant_bits=bits)
