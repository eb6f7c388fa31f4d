"""Zeiss CZI."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, require
from invasion_core.io.images.model import Contents, Image, check_one_image, name_channels, narrow_bits, stated_size
from invasion_core.io.images.planes import Planes, check_array

_ZSTD, _ZSTD_WITH_HEADER = 5, 6
_SPLIT_BYTES = b"\x03\x01\x01"


@contextmanager
def open_czi(path: Path) -> Iterator[Contents]:
    with require("czifile", "microscopes").CziFile(str(path), multifile=False) as file:
        with warnings.catch_warnings():
            # czifile warns of a lost directory, and goes on with whatever blocks it finds.
            warnings.filterwarnings("error", module="czifile", category=UserWarning)
            # Blocks that are stored smaller than they are shown belong to the pyramid.
            blocks = [block for block in file.subblock_directory if block.stored_shape == block.shape]
            root = ElementTree.fromstring(file.metadata())
        scenes = defaultdict(list)
        for block in sorted(blocks, key=lambda block: block.mosaic_index or 0):
            scenes[dict(zip(block.axes, block.start, strict=True)).get("S", 0)].append(block)
        names = {scene.get("Index"): _scene_name(scene) for scene in root.iterfind(".//Dimensions/S/Scenes/Scene")}
        yield [(names.get(str(index), ""), partial(_image, scenes[index], root)) for index in sorted(scenes)]


def _scene_name(scene: ElementTree.Element) -> str:
    """On a plate, the scene's shape is its well."""
    shape = scene.find("Shape")
    return (shape is not None and shape.get("Name")) or scene.get("Name", "")


def _image(blocks: list[Any], root: ElementTree.Element) -> Image:
    data = _planes(blocks)
    x, y, z = (stated_size(root.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value"), "m") for axis in "XYZ")
    given = [channel.get("Name") for channel in root.iterfind(".//Information/Image/Dimensions/Channels/Channel")]
    bits = narrow_bits(int(root.findtext(".//Information/Image/ComponentBitCount") or 0), data.dtype)
    is_rgb = data.shape[2] == 3 and blocks[0].shape[-1] >= 3
    return Image(data, name_channels(data.shape[2], is_rgb, given), (x, y, z), "czi", is_rgb, significant_bits=bits)


def _planes(blocks: list[Any]) -> Planes:
    """Each block is a tile of one channel of one plane. Where tiles overlap, the later one lies on top."""
    starts = [dict(zip(block.axes, block.start, strict=True)) for block in blocks]
    check_one_image(len({tuple(at for axis, at in start.items() if axis not in "TZCYX") for start in starts}))
    places = [tuple(start.get(axis, 0) for axis in "TZC") for start in starts]
    times, slices, channels = (sorted(set(along)) for along in zip(*places, strict=True))
    if len(set(places)) < len(times) * len(slices) * len(channels):
        raise InputError("some of its planes are missing: the acquisition stopped, or skipped them")
    corners = np.array([(start["Y"], start["X"]) for start in starts])
    corners -= corners.min(axis=0)
    sizes = np.array([[block.shape[block.axes.index(axis)] for axis in "YX"] for block in blocks])
    height, width = (corners + sizes).max(axis=0).tolist()
    n_samples = min(blocks[0].shape[-1], 3)
    dtype = np.result_type(*{np.dtype(block.dtype).base for block in blocks})
    shape = (len(times), len(slices), len(channels) * n_samples, height, width)
    check_array(shape, "TZCYX", dtype)
    in_plane = defaultdict(list)
    for index, place in enumerate(places):
        in_plane[place[:2]].append(index)

    def read(t: int, z: int) -> NDArray[Any]:
        plane = np.zeros((len(channels), n_samples, height, width), dtype)
        for index in in_plane[times[t], slices[z]]:
            (top, left), (rows, columns) = corners[index], sizes[index]
            tile = _decode(blocks[index]).reshape(rows, columns, -1).transpose(2, 0, 1)[:n_samples]
            plane[channels.index(places[index][2]), :, top : top + rows, left : left + columns] = tile
        return plane.reshape(shape[2:])

    return Planes(shape, dtype, read)


def _decode(block: Any) -> NDArray[Any]:
    """czifile does not know Zstandard, which is ZEN's usual compression."""
    if block.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return block.data_segment().data()
    content, dtype = block.data_segment().data(raw=True), np.dtype(block.dtype).base
    header = content[: content[0]] if block.compression == _ZSTD_WITH_HEADER else b""
    size = int(np.prod(block.shape)) * dtype.itemsize
    unpacked = np.frombuffer(require("imagecodecs", "formats").zstd_decode(content[len(header) :], out=size), np.uint8)
    if header == _SPLIT_BYTES and dtype.itemsize == 2:
        # All the low bytes come first, and then all the high ones.
        unpacked = unpacked.reshape(2, -1).T.ravel()
    pixels = unpacked.view(dtype).reshape(block.shape)
    # Colours are stored as blue, green and red.
    return pixels[..., 2::-1]
