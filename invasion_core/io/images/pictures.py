"""PNG and JPEG. Their headers are read here, so that the size is known before imagecodecs decodes anything."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.errors import InputError, require
from invasion_core.io.images.model import Image, VoxelSize, check_size, name_channels, real_size

PNG_SIGNATURE, JPEG_SIGNATURE = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"

_GREY, _PALETTE = 0, 3
_PNG_SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def read_png(content: bytes) -> Image:
    width, height, depth, colour = struct.unpack_from(">IIBB", content, 16)
    check_size((height, width, _PNG_SAMPLES.get(colour, 1)))
    # Without its palette and colour chunks, the decoder returns the values as stored.
    header = content[12:25] + bytes([_GREY if colour == _PALETTE else colour]) + content[26:29]
    kept = [content[:12], header, struct.pack(">I", zlib.crc32(header))]
    voxel_size: VoxelSize = (None, None, None)
    palette = None
    for name, chunk in _png_chunks(content):
        if name in (b"IDAT", b"IEND"):
            kept.append(chunk)
        elif name == b"PLTE" and colour == _PALETTE:
            palette = np.frombuffer(chunk[8:-4].ljust(768, b"\0"), np.uint8).reshape(-1, 3)
        elif name == b"acTL" and struct.unpack_from(">I", chunk, 8)[0] > 1:
            raise InputError("the PNG file is animated. Save its frames as a TIFF stack")
        elif name == b"pHYs":
            *per_metre, in_metres = struct.unpack_from(">IIB", chunk, 8)
            x, y = (real_size(1e6 / count, stated=False) if count and in_metres else None for count in per_metre)
            voxel_size = (x, y, None)
    pixels = require("imagecodecs", "formats").png_decode(b"".join(kept))
    # The decoder stretches fewer bits to eight.
    if depth < 8 and (colour == _PALETTE or depth > 1):
        pixels //= 255 // (2**depth - 1)
    bits = depth if 1 < depth < 8 and colour != _PALETTE else None
    return replace(_picture(pixels, "png", voxel_size, bits), palette=palette)


def _png_chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    start, name = len(PNG_SIGNATURE), b""
    while name != b"IEND":
        if start + 12 > len(content):
            raise InputError("the PNG file is cut short")
        length, name = struct.unpack_from(">I4s", content, start)
        chunk = content[start : start + length + 12]
        if name == b"IHDR" and struct.pack(">I", zlib.crc32(chunk[4:-4])) != chunk[-4:]:
            raise InputError("the PNG file's header is damaged")
        yield name, chunk
        start += length + 12


def read_jpeg(content: bytes) -> Image:
    start = 2
    while (marker := content[start + 1]) not in _JPEG_FRAMES:
        start += 1 if marker == 0xFF else 2 + struct.unpack_from(">H", content, start + 2)[0]
    depth, height, width, samples = struct.unpack_from(">BHHB", content, start + 4)
    check_size((height, width, samples))
    if samples not in (1, 3):
        raise InputError("the JPEG file is neither grey nor RGB")
    # The decoder would fill the rest with grey.
    if content.find(b"\xff\xd9", start) < 0:
        raise InputError("the JPEG file is cut short")
    pixels = require("imagecodecs", "formats").jpeg8_decode(content)
    return _picture(pixels, "jpeg", (None, None, None), None if depth in (8, 16) else depth)


def _picture(pixels: NDArray[Any], format_name: str, voxel_size: VoxelSize, bits: int | None) -> Image:
    data = np.atleast_3d(pixels).transpose(2, 0, 1)[np.newaxis, np.newaxis]
    alpha = None
    if data.shape[2] in (2, 4):
        data, alpha = data[:, :, :-1], data[:, :, -1:]
    is_rgb = data.shape[2] == 3
    return Image(data, name_channels(data.shape[2], is_rgb), voxel_size, format_name, is_rgb, alpha, bits)
